"""Which columns name the units, and the names that they give."""

import re
from collections.abc import Sequence

import numpy as np
import polars as pl

from modalopt.data.options import pasted
from modalopt.files import bulk, typed
from modalopt.files.layouts.amounts import undecorated
from modalopt.files.layouts.parsing.bands import parse_band
from modalopt.files.layouts.parsing.levels import parse_level
from modalopt.files.layouts.request import Request
from modalopt.files.names import as_text, matches
from modalopt.files.notation import Cells, Kind
from modalopt.files.parquet import PANDAS_INDEX
from modalopt.files.sheet import Sheet
from modalopt_solvers.arrays import Ints
from modalopt_solvers.errors import InputError

ROW_NAMES = ("", "rownames", "rowname", "row.names", "unnamed: 0", PANDAS_INDEX)
"""What R and pandas put above the names of rows, which often only count them."""
_NAME_HEADERS = ("", "id", "name", "units", "unnamed: 0", PANDAS_INDEX)
_CODE = re.compile(
    r"(.*[\W_])?(id|code|key|fips|geoid|zip|zipcode|postcode|zcta|uid|identifier|serial|wmo|wban)|"
    r"(id|code)[\W_].*|(?-i:.*[a-z](ID|Id|Code))|row\.?names?|index|no\.?|nr\.?|#|"
    r"(station|site|school|subject|patient|participant|respondent|household|person|customer|user|store|plot|"
    r"sensor|device|machine|county|tract|district|region|country|state|city|town|municipality|ward|hospital|firm|"
    r"company|product|item|location|case|record|row|obs|observation)([\W_]*(id|code|no|nr|num|number)\.?)?",
    re.IGNORECASE,
)
"""Headers under which whole numbers are names."""
_CODE_OR_QUANTITY = re.compile(
    r"year|month|week|day|date|period|time.period|horizon|wave|sample|batch|run|trial|group|cluster|zone|number|.*[\W_](no|nr|number|index)\.?",
    re.IGNORECASE,
)
_FIRST_NAMES = 1000
"""This many cells show whether a column holds words."""


def encode(texts: pl.Series) -> tuple[Ints, list[str]]:
    """Codes into the distinct texts, which are in order of first appearance."""
    starts = bulk.run_starts(texts)
    runs = texts.filter(starts)
    distinct = runs.unique(maintain_order=True)
    codes = runs.replace_strict(distinct, pl.int_range(len(distinct), eager=True), return_dtype=pl.Int64)
    lengths = np.diff(np.flatnonzero(starts.to_numpy()), append=len(texts))
    return np.repeat(codes.cast(pl.Int64).to_numpy(), lengths), distinct.to_list()


def per_unit(unit: Ints, size: int, texts: pl.Series) -> tuple[list[str], int | None]:
    """Each unit's text ("" if all its rows are blank), and the first row that contradicts it."""
    filled = texts.is_not_null().arg_true().to_numpy()
    source = np.full(size, len(texts))
    np.minimum.at(source, unit[filled], filled.astype(np.int64))
    chosen = texts.extend_constant("", 1).gather(source)
    conflicts = (chosen.gather(unit) != texts).arg_true()
    return chosen.to_list(), conflicts[0] if len(conflicts) else None


def unit_names(sheet: Sheet, columns: Sequence[int]) -> pl.Series:
    """Each row's unit. The values of several columns are joined by underscores, as `aggregate` joins them."""
    parts = pl.DataFrame({str(j): sheet.required_text(j, "unit") for j in columns})
    if len(columns) == 1:
        return parts.to_series()
    names = parts.select(pl.concat_str(pl.all(), separator="_")).to_series()
    distinct = names.filter(parts.to_struct().is_first_distinct())
    if distinct.n_unique() < len(distinct):
        shared = distinct.filter(distinct.is_duplicated())[0]
        raise InputError(f"{sheet.origin}: two different units would both be named {shared!r}. Rename one.")
    return names


def named_by(sheet: Sheet, columns: Sequence[int]) -> str:
    """How the units got their names, in words."""
    if not columns:
        return "Units are numbered from 0."
    headers = (repr(sheet.header[j]) if sheet.header[j] else "the first column" for j in columns)
    return f"Units are named by {' and '.join(headers)}."


def telling_apart(sheet: Sheet, rows: pl.DataFrame, candidates: Sequence[int]) -> list[int] | None:
    """The first `candidates` that, beside the columns of `rows`, leave no two rows alike. None if none do."""
    chosen, distinct = [], rows.n_unique() if rows.width else 1
    for j in candidates:
        if distinct == len(sheet.rows):
            break
        wider = pl.DataFrame([*rows, sheet.text(j).alias(f"key {j}")])
        if (count := wider.n_unique()) > distinct:
            rows, distinct = wider, count
            chosen.append(j)
    return chosen if distinct == len(sheet.rows) else None


def unit_question(sheet: Sheet, columns: Sequence[int]) -> str:
    names = [sheet.header[j] for j in columns]
    option = pasted(unit=names if len(names) > 1 else names[0])
    return f"{sheet.origin}: it is unclear which columns name a unit. These tell the rows apart: {option}."


def holds_whole_numbers(column: pl.Series) -> bool:
    if column.dtype == typed.CELLS:
        return False
    if column.dtype.is_integer():
        return True
    texts = as_text(column).str.strip_chars()
    if texts.head(1).str.ends_with(".0").any():  # As pandas writes whole numbers that were once floats.
        texts = texts.str.strip_suffix(".0")
    return texts.cast(pl.Int128, strict=False).null_count() == 0


def holds_words(column: pl.Series) -> bool:
    """Whether the column is mostly text that is no number and no cell notation, or has codes such as `007`."""
    if column.dtype.is_numeric() or column.dtype == typed.CELLS:
        return False
    texts = as_text(column)
    if texts.str.contains(r"^\s*0[0-9]+\s*$").any():
        return True
    texts = texts.gather_every(len(texts) // _FIRST_NAMES + 1)
    cells = Cells.classify([texts], len(texts))
    words = (cells.kinds == Kind.TEXT) & ~cells.matching(r"^[\[{]")
    return bool(2 * words.sum() > np.count_nonzero(cells.kinds != Kind.MISSING))


def is_key(name: str, column: pl.Series, is_index: bool) -> bool:
    """Whether the column with this header holds names or codes, and no quantity."""
    if is_index or name.casefold() in ("unit", *_NAME_HEADERS) or holds_words(column):
        return column.dtype != typed.CELLS
    return bool(_CODE.fullmatch(name) or _CODE_OR_QUANTITY.fullmatch(name)) and holds_whole_numbers(column)


def wide_unit_columns(sheet: Sheet, request: Request) -> list[int]:
    """Those that were given, or the column `unit`, or the first if it holds names. There may be none."""
    if request.units is not None:
        return request.units
    if matches(sheet.header, "unit"):
        return [sheet.find("unit")]
    header, first = sheet.header[0], sheet.columns[0]
    if 0 in request.labels or first.dtype == typed.CELLS:
        return []
    takes_numbers = request.layout != "points"
    if header.casefold() in _NAME_HEADERS and not (takes_numbers and request.index > 1):
        return [0]
    if first.n_unique() < len(first):
        index = list(range(request.index if takes_numbers else 0))
        return index if index and telling_apart(sheet, pl.DataFrame(), index) is not None else []
    if holds_words(first):
        is_label = takes_numbers and (parse_band(header) or parse_level(header))
        return [] if is_label and not holds_words(undecorated(first)) else [0]  # As `25%` under `0-4`.
    if not takes_numbers or len(sheet.header) == 1 or not holds_whole_numbers(first):
        return []
    if request.index or _CODE.fullmatch(header):
        return [0]
    if _CODE_OR_QUANTITY.fullmatch(header):
        raise number_question(sheet)
    return []


def number_question(sheet: Sheet) -> InputError:
    header = sheet.header[0]
    return InputError(
        f"{sheet.origin}: the whole numbers under {header!r} may name the units, or be a variable. Set "
        f"{pasted(unit=header)} for the first, or {pasted(unit=[])} for the second."
    )
