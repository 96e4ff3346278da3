"""A row per bin, with its two bounds and its weight. The package's own long form is one such table."""

import re
from dataclasses import replace
from functools import partial

import numpy as np

from modalopt.data.bins import Bins
from modalopt.files.layouts.parsing.words import UNNAMED, variable_name
from modalopt.files.layouts.roles import WEIGHTS, LongLayout, Match, Rows, Table
from modalopt.files.names import LABEL_PREFIX, matches
from modalopt_solvers.arrays import Floats, Ints

COLUMNS = ("unit", "variable", "lower", "upper", "weight")
"""The header of the package's own long form."""
_SIDES = {
    "lower": "upper",
    "low": "high",
    "lo": "hi",
    "from": "to",
    "left": "right",
    "start": "end",
    "min": "max",
}
_SIDES |= {"lb": "ub", "bottom": "top"}
_FILLERS = re.compile(r"(?i)(?<![^\W_])(bin|bound|limit|edge|class|band|bracket)(?![^\W_])")


def is_long(header: list[str]) -> bool:
    """Whether the header is meant as the package's own long form, even if it lacks a column."""
    found = {name for name in COLUMNS if matches(header, name)}
    return ("variable" in found and len(found - {"weight"}) > 1) or found >= {"lower", "upper"}


def saved_numbers(header: list[str]) -> list[int]:
    """The bounds and the weight, under a header of our own form that leaves them no other reading."""
    own, others = header[: len(COLUMNS)], header[len(COLUMNS) :]
    # Any further column but a marked annotation would have a say in the decimal mark.
    if tuple(own) != COLUMNS or any(name and not name.startswith(LABEL_PREFIX) for name in others):
        return []
    return [own.index(name) for name in ("lower", "upper", "weight")]


def match(table: Table, asked: bool) -> Match | None:
    header, request = table.sheet.header, table.request
    sides = [table.given(side) or _called(table, side) for side in ("lower", "upper")]
    name, is_plain = UNNAMED, all(sides)
    if not is_plain:
        if table.given("lower") or table.given("upper"):
            raise table.lacking("upper" if sides[0] else "lower")
        if (pair := _usual_pair(table)) is None:
            return None
        name, sides = pair
    positions = [sides[0][0], sides[1][0]]
    is_own_form = bool(
        is_plain and matches(header, "variable") and (request.units or matches(header, "unit"))
    )
    weights = table.given("weight") or _called(table, "weight") or table.role("weight", WEIGHTS, positions)
    if not (is_plain or asked):
        is_wide = not weights or table.has_a_row_per_unit([*positions, *weights])
        if is_wide or not _share_their_bins(table, positions):
            return None
    # In our own form, `drop_incomplete` is about every blank, unless an option says how to close one.
    blanks_are_open = not (is_own_form and request.drop_incomplete) or request.ends.are_given
    bins = partial(_bins, blanks_are_open=blanks_are_open and bool(weights), is_own_form=is_own_form)
    return Match(positions, weights, name, bins, is_own_form=is_own_form)


def _called(table: Table, name: str) -> list[int]:
    return [table.sheet.find(name)] if matches(table.sheet.header, name) else []


def _usual_pair(table: Table) -> tuple[str, list[list[int]]] | None:
    """The variable's name and the two columns, for headers such as `age_from` and `age_to`."""
    for low, high in _SIDES.items():
        for j in table.named(rf"(.* )?{low}( .*)?"):
            side = re.compile(rf"(?i)(?<![^\W_]){low}(?![^\W_])")
            header = table.sheet.header[j]
            other = matches(table.sheet.header, side.sub(high, header))
            if other and other[0] in table.free and other[0] != j:
                return variable_name(_FILLERS.sub("", side.sub("", header))) or UNNAMED, [[j], other[:1]]
    return None


def _share_their_bins(table: Table, positions: list[int]) -> bool:
    """Whether most bins end where another starts, as those of a histogram do and separate intervals do not."""
    lower, upper = ({text.removesuffix(".0") for text in table.sample(j)} for j in positions)
    ends = [end in lower or (end.isdecimal() and str(int(end) + 1) in lower) for end in upper]
    return 2 * sum(ends) >= len(ends) > 0


def _bins(rows: Rows, blanks_are_open: bool, is_own_form: bool) -> tuple[Bins, str]:
    lower, upper = rows.positions
    if blanks_are_open and (np.isnan(lower).any() or np.isnan(upper).any()):
        lower, upper = -_opened(rows.cell, -lower, -upper), _opened(rows.cell, upper, lower)
    bins = Bins(rows.cell, lower, upper, rows.measure)
    if not is_own_form and _leave_steps(lower, upper):
        return replace(bins, upper=upper + 1), "a row per bin, each up to the next whole number"
    return bins, "a row per bin"


def _opened(cell: Ints, outer: Floats, inner: Floats) -> Floats:
    """Upper bounds in which a blank is infinite, if no other bin of its cell lies above it."""
    blank = np.flatnonzero(np.isnan(outer))
    if not len(blank):
        return outer
    highest = np.full(cell.max() + 1, -np.inf)
    np.fmax.at(highest, cell, np.fmax(outer, inner))
    opened = outer.copy()
    opened[blank[inner[blank] >= highest[cell[blank]]]] = np.inf
    return opened


def _leave_steps(lower: Floats, upper: Floats) -> bool:
    """Whether these are whole-number bands such as 0 to 4 and 5 to 9, all with a gap of 1."""
    starts, ends = np.unique(lower), np.unique(upper)
    if len(starts) != len(ends) or len(starts) < 2 or not np.any(ends - starts > 0):
        return False
    return bool(np.all(starts[1:] == ends[:-1] + 1) and np.all(starts[1:] == starts[1:].round()))


LAYOUT = LongLayout("bins", frozenset({"lower", "upper", "weight"}), match)
