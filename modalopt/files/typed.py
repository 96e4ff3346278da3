"""Values that come with a type, as in a workbook or a frame. No decimal mark applies to them."""

import datetime
import math
import sys
from collections.abc import Callable, Sequence
from decimal import Decimal
from numbers import Integral, Real
from typing import Any, TypeVar

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from modalopt.data.foreign import RawBins
from modalopt.data.index import key_name
from modalopt.files.names import as_text
from modalopt_solvers.arrays import Floats, Ints
from modalopt_solvers.errors import InputError

MIXED = pl.Struct({"text": pl.String, "lower": pl.Float64, "upper": pl.Float64})
"""A column that has text and typed values side by side, or values that no one polars type holds exactly.

`text` is each cell as a name. A typed value also has bounds, which are equal unless it is an interval.
"""
CELLS = pl.List(pl.Struct({"lower": pl.Float64, "upper": pl.Float64, "weight": pl.Float64}))
"""A column of distributions, which is one variable. Each cell lists its bins, or is null where it is missing.

The bins are not checked yet: weights are relative, and an open end is an infinite bound.
"""
_EXACT_INTEGERS = 2**53
"""A float holds every whole number up to this size."""
_Value = TypeVar("_Value")


def is_quantity(column: pl.Series) -> bool:
    """Whether the column's type is one of numbers, durations or clock times."""
    return column.dtype.is_numeric() or column.dtype in (pl.Duration, pl.Time)


def written(column: pl.Series) -> pl.Series | None:
    """The text that is still to be read as numbers, null at typed numbers. None if the type rules it out."""
    if is_quantity(column) or column.dtype in (pl.Boolean, pl.Null, CELLS):
        return None
    texts = as_text(column).alias(column.name)
    return texts.set(numbers(column).is_not_null(), None) if column.dtype == MIXED else texts


def numbers(column: pl.Series) -> pl.Series:
    """The typed numbers of a column as floats, and null at its other cells. Times are in seconds."""
    if column.dtype == MIXED:
        lower, upper = column.struct["lower"], column.struct["upper"]
        return lower.set((lower != upper).fill_null(False), None).alias(column.name)
    if column.dtype == pl.Time:
        column = column.cast(pl.Duration("ns"))
    if column.dtype == pl.Duration:
        return column.dt.total_seconds(fractional=True)
    if column.dtype.is_numeric() or column.dtype == pl.Boolean:
        return column.cast(pl.Float64)
    return pl.Series(column.name, [None], pl.Float64).new_from_index(0, len(column))


def from_values(values: Sequence[Any]) -> pl.Series:
    """Python's values as a column: of one type if that loses nothing, and otherwise `MIXED`."""
    kinds = set(map(type, values)) - {type(None)}
    if kinds <= {str}:
        return pl.Series(values, dtype=pl.String)
    if kinds <= {bool, np.bool_}:
        return pl.Series([None if value is None else bool(value) for value in values], dtype=pl.Boolean)
    if kinds <= {int, float}:
        largest = max((abs(value) for value in values if type(value) is int), default=0)
        if largest <= _EXACT_INTEGERS:
            return pl.Series(values, dtype=pl.Float64 if float in kinds else pl.Int64)
    texts, lower, upper = zip(*map(_cell, values), strict=True)
    return mixed(texts, lower, upper)


def mixed(
    texts: Sequence[str | None], lower: Sequence[float | None], upper: Sequence[float | None]
) -> pl.Series:
    """A column from the fields of `MIXED`. A number with no text of its own is named by its value."""
    cells = pl.DataFrame({"text": texts, "lower": lower, "upper": upper}, schema=MIXED.to_schema())
    if cells["lower"].null_count() == len(cells):
        return cells["text"]
    return cells.with_columns(cells["text"].fill_null(as_text(cells["lower"]))).to_struct()


def cells(counts: ArrayLike, lower: ArrayLike, upper: ArrayLike, weight: ArrayLike) -> pl.Series:
    """A `CELLS` column from the bins of all rows in order, and how many each row has: 0 if missing."""
    counts = np.asarray(counts, dtype=np.int64)
    sides = {"lower": lower, "upper": upper, "weight": weight}
    bins = pl.DataFrame({name: np.asarray(values, dtype=np.float64) for name, values in sides.items()})
    row = pl.Series("row", np.repeat(np.arange(len(counts)), counts))
    filled = bins.select(row, bin=pl.struct(pl.all())).group_by("row", maintain_order=True).agg("bin")["bin"]
    position = pl.Series(np.cumsum(counts > 0) - 1).set(pl.Series(counts == 0), None)
    return filled.gather(position).alias("")


def intervals(lower: Floats, upper: Floats) -> pl.Series:
    """A `CELLS` column with one bin in each row, and missing where a bound is NaN."""
    known = ~(np.isnan(lower) | np.isnan(upper))
    return cells(known, lower[known], upper[known], np.ones(np.count_nonzero(known)))


def distributions(
    values: Sequence[_Value | None], read: Callable[[_Value], RawBins], place: Callable[[int], str]
) -> pl.Series:
    """A `CELLS` column of the bins that `read` finds in each value. `place(i)` names value i in an error."""
    nothing = RawBins(np.empty(0), np.empty(0), np.empty(0))
    found = []
    for i, value in enumerate(values):
        try:
            found.append(nothing if value is None else read(value))
        except InputError as error:
            raise InputError(f"{place(i)}: {error}") from error
    lower, upper, weight = (np.concatenate(parts) for parts in zip(nothing, *found, strict=True))
    return cells([len(cell.weight) for cell in found], lower, upper, weight)


def bins(column: pl.Series) -> tuple[Ints, Floats, Floats, Floats]:
    """The row, lower bound, upper bound and weight of each bin of a `CELLS` column. A null number is NaN."""
    counts = column.list.len().fill_null(0).to_numpy()
    fields = column.filter(pl.Series(counts > 0)).explode().struct.unnest()
    lower, upper, weight = (fields[name].to_numpy() for name in ("lower", "upper", "weight"))
    return np.repeat(np.arange(len(column)), counts), lower, upper, weight


def _cell(value: Any) -> tuple[str | None, float | None, float | None]:
    """The fields of `MIXED` for one value."""
    if value is None or isinstance(value, str):
        return value, None, None
    if isinstance(value, datetime.datetime):
        return key_name(value), None, None
    if "pandas" in sys.modules and isinstance(value, sys.modules["pandas"].Interval):
        return str(value), _number(value.left), _number(value.right)
    number = _number(value)
    if number is not None and math.isnan(number):
        return None, None, None
    if isinstance(value, bool | np.bool_ | Decimal):
        return key_name(value), number, number
    if isinstance(value, float | datetime.timedelta | np.timedelta64):
        return None, number, number
    return str(value), number, number


def _number(value: Any) -> float | None:
    if isinstance(value, datetime.time):  # How a workbook holds a duration of less than a day.
        return value.hour * 3600 + value.minute * 60 + value.second + value.microsecond / 1e6
    if isinstance(value, datetime.timedelta):
        return value / datetime.timedelta(seconds=1)
    if isinstance(value, np.timedelta64):
        return float(value / np.timedelta64(1, "s"))
    if isinstance(value, Integral):
        return float(Decimal(int(value)))  # Infinite past the largest float, where `float` would raise.
    return float(value) if isinstance(value, Real | Decimal | np.bool_) else None
