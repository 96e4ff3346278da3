"""The wide forms: one row per unit, with a cell or a pair of columns per variable."""

import re

import numpy as np
import polars as pl

from modalopt.data.table import place
from modalopt.files import typed
from modalopt.files.assembly import Bins, Contents
from modalopt.files.marks import Survey
from modalopt.files.names import LABEL_PREFIX, TOTALS, as_text, listed, matches
from modalopt.files.notation import DISTRIBUTIONS, Cells, Kind
from modalopt.files.numerals import Numerals
from modalopt.files.parquet import PANDAS_INDEX
from modalopt.files.sheet import Sheet
from modalopt_solvers.arrays import Bools
from modalopt_solvers.errors import InputError

_NAME_HEADERS = ("", "id", "name", "units", "unnamed: 0", PANDAS_INDEX)
_SIDES = (
    (r"(.+)[_. ]min", r"(.+)[_. ]max"),
    (r"(.+)[_. ]lower", r"(.+)[_. ]upper"),
    (r"lb[_. ](.+)", r"ub[_. ](.+)"),
)
_STARTS_AS_NUMBER = r"^[\[\](<>{~$€£+\-.,\s]*[0-9]"
_DATE = r"^[0-9]{1,4}[-/.][0-9]{1,2}[-/.][0-9]{1,4}\b"


def read_wide(
    sheet: Sheet, decimal: str | None, unit_column: str | None, labels: set[int], ambiguous: str | None
) -> Contents:
    """Every column is the unit names, an annotation, a variable, or one side of a variable."""
    header, n = sheet.header, len(sheet.rows)
    if not sheet.verbatim and pl.Series(header).cast(pl.Float64, strict=False).null_count() == 0:
        raise InputError(f"{sheet.origin} starts with numbers. Add a header that names the variables.")
    named = _unit_column(sheet, unit_column, labels)
    units = list(map(str, range(n))) if named is None else sheet.required_text(named, "unit").to_list()
    candidates = [j for j, name in enumerate(header) if name and j != named and j not in labels]
    textual = [j for j in candidates if not typed.is_quantity(sheet.columns[j])]
    cells = Cells.classify([sheet.columns[j] for j in textual], n)
    is_text = _is_text(cells)
    cells.kinds[is_text] = Kind.MISSING
    notes = {*labels, *(j for j, text in zip(textual, is_text, strict=True) if text)}
    measured = [j for j in candidates if j not in notes]
    if not measured:
        raise InputError(f"{sheet.origin} has no column of numbers or distributions among {listed(header)}.")

    def where(at: int) -> str:
        k, i = divmod(at, n)
        return f"{sheet.row(i)}. {place(units[i], header[textual[k]])}"

    enclosed = set(np.compress(cells.having(*DISTRIBUTIONS), textual))
    pairs = column_pairs({j: header[j] for j in measured if j not in enclosed})
    sides = {j for pair in pairs for j in pair}
    in_pair = np.array([j in sides for j in textual], dtype=bool)
    cells.kinds[(cells.kinds == Kind.NUMBER_OR_INTERVAL) & in_pair[:, None]] = Kind.NUMBER
    used = measured if named is None else [named, *measured]
    numerals = Numerals(decimal, sheet.separator, lambda: Survey({}, sheet.evidence_beside(used)))
    cells.resolve(ambiguous, numerals, where)

    offsets = np.array(textual, dtype=np.int64) * n
    runs = [(offsets[cell // n] + cell % n, *numbers) for cell, *numbers in cells.bins(numerals, where)]
    for j in sorted(set(measured) - set(textual)):
        points = typed.numbers(sheet.columns[j]).to_numpy()
        runs.append((j * n + np.arange(n), points, points, np.ones(n)))
    cell, lower, upper, weight = (np.concatenate(parts) for parts in zip(*runs, strict=True))
    column, unit = np.divmod(cell, n)

    if n > 2 and units[-1].casefold() in TOTALS:
        last, rest = (
            np.bincount(column[rows], lower[rows], len(header)) for rows in (unit == n - 1, unit < n - 1)
        )
        if np.any((last != 0) & np.isclose(last, rest, rtol=1e-3, atol=0)):
            raise InputError(
                f"{sheet.row(n - 1)}: {units[-1]!r} is the sum of the rows above. Delete the row."
            )

    # A pair's interval is the bin of its lower column, with the point of its upper column as the bound.
    partner = np.full(len(header), -1)
    titles = {j: header[j] for j in measured}
    for (low, high), name in pairs.items():
        partner[low], titles[low] = high, name
        del titles[high]
    if pairs:
        bounds = np.full(len(header) * n, np.nan)
        bounds[cell] = upper
        upper = np.where(partner[column] < 0, upper, bounds[partner[column] * n + unit])
    position = np.full(len(header), -1)
    position[list(titles)] = np.arange(len(titles))
    kept = position[column] >= 0
    bins = Bins(unit[kept], position[column[kept]], lower[kept], upper[kept], weight[kept])
    annotations = {
        header[j].removeprefix(LABEL_PREFIX): sheet.text(j).fill_null("").to_list() for j in sorted(notes)
    }
    return Contents(bins, units, list(titles.values()), annotations)


def column_pairs(header: dict[int, str]) -> dict[tuple[int, int], str]:
    """The name of each variable that is given by a lower and an upper column."""
    pairs: dict[tuple[int, int], str] = {}
    for patterns in _SIDES:
        lows, highs = (
            {
                found[1].casefold(): (j, found[1])
                for j, name in header.items()
                if (found := side.fullmatch(name))
            }
            for side in (re.compile(pattern, re.IGNORECASE) for pattern in patterns)
        )
        found_pairs = {(j, highs[key][0]): name for key, (j, name) in lows.items() if key in highs}
        pairs |= found_pairs
        taken = {j for pair in found_pairs for j in pair}
        header = {j: name for j, name in header.items() if j not in taken}
    return pairs


def _unit_column(sheet: Sheet, given: str | None, labels: set[int]) -> int | None:
    """The column `unit`; or else the first, if it is headed like names or is mostly distinct text."""
    if given is not None or matches(sheet.header, "unit"):
        return sheet.find("unit" if given is None else given)
    if 0 in labels:
        return None
    if sheet.header[0].casefold() in _NAME_HEADERS:
        return 0
    if sheet.columns[0].dtype.is_numeric():
        return None
    first = as_text(sheet.columns[0])
    if first.n_unique() < len(first):
        return None
    cells = Cells.classify([first], len(first))
    words = (cells.kinds == Kind.TEXT) & ~cells.matching(r"^[\[{]")
    filled = np.count_nonzero(cells.kinds != Kind.MISSING)
    return 0 if 2 * words.sum() > filled or cells.matching(r"^0[0-9]+$").any() else None


def _is_text(cells: Cells) -> Bools:
    """Columns with no readable cell, unless all their cells start as numbers do (`12 kg`, `5%`)."""
    words, missing = cells.kinds == Kind.TEXT, cells.kinds == Kind.MISSING
    numeric = cells.matching(_STARTS_AS_NUMBER) & ~cells.matching(_DATE)
    return np.asarray((words | missing).all(axis=1) & (words & ~numeric).any(axis=1))
