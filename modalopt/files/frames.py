"""The columns of pandas and polars frames, with their types."""

import json
import sys
from collections.abc import Callable
from typing import Any

import numpy as np
import polars as pl

from modalopt.data import foreign
from modalopt.data.distribution import Distribution
from modalopt.data.foreign import RawBins
from modalopt.files import typed
from modalopt_solvers.errors import InputError


def opened(frame: Any) -> tuple[list[str], Callable[[int], pl.Series]]:
    """The header of a frame in memory, and a function that gives column j. An index comes first."""
    if isinstance(frame, pl.DataFrame):
        return frame.columns, lambda j: from_polars(frame.to_series(j))
    if "pandas" not in sys.modules or not isinstance(frame, sys.modules["pandas"].DataFrame):
        raise InputError(f"Expected a path, or a pandas or polars frame; got {type(frame).__name__}.")
    index = frame.index
    counts_rows = index.names == [None] and index.equals(sys.modules["pandas"].RangeIndex(len(index)))
    levels = [] if counts_rows else [k for k, name in enumerate(index.names) if name not in frame.columns]
    header = [level_name(index.names[k], k) for k in levels]

    def column(j: int) -> pl.Series:
        if j < len(levels):
            return _from_pandas(index.get_level_values(levels[j]))
        return _from_pandas(frame.iloc[:, j - len(levels)])

    return header + list(map(str, frame.columns)), column


def level_name(name: object, position: int) -> str:
    """The header of a level of an index. Only the first may be blank: others are named as `reset_index` does."""
    if name is not None:
        return str(name)
    return f"level_{position}" if position else ""


def from_polars(column: pl.Series) -> pl.Series:
    """Python objects as typed values, and pandas' periods and intervals as pandas gives them."""
    kind = column.dtype
    if kind == pl.Object:
        return _from_objects(column.name, column.to_list())
    if _lists_bins(kind):
        fields = (pl.element().struct[side].cast(pl.Float64) for side in RawBins._fields)
        bins = pl.first().list.eval(pl.struct(fields))
        return column.to_frame().select(pl.when(pl.first().list.len() > 0).then(bins)).to_series()
    if not isinstance(kind, pl.BaseExtension):
        return column
    stored = column.ext.storage()
    if kind.ext_name() not in ("pandas.period", "pandas.interval"):
        return stored
    import pandas as pd

    details = json.loads(kind.ext_metadata() or "{}")
    if kind.ext_name() == "pandas.period":
        ordinals = stored.fill_null(np.iinfo(np.int64).min).to_numpy()  # How pandas stores a missing period.
        return _from_pandas(pd.PeriodIndex.from_ordinals(ordinals, freq=details["freq"]))
    left, right = (side.to_numpy() for side in stored.struct.unnest())
    return _from_pandas(pd.IntervalIndex.from_arrays(left, right, closed=details["closed"]))


def _lists_bins(kind: pl.DataType) -> bool:
    """Whether this is `typed.CELLS`, but for the order and the numeric types of its fields."""
    if not (isinstance(kind, pl.List) and isinstance(kind.inner, pl.Struct)):
        return False
    fields = kind.inner.to_schema()
    return set(fields) == set(RawBins._fields) and all(field.is_numeric() for field in fields.values())


def _from_pandas(column: Any) -> pl.Series:
    """Through numpy, so that pyarrow is not needed."""
    import pandas as pd

    kind = column.dtype
    if isinstance(kind, np.dtype) and kind.kind in "biuf":
        return pl.Series(column.to_numpy())
    if isinstance(kind, np.dtype) and kind.kind == "m":
        return pl.Series(column.to_numpy() / np.timedelta64(1, "s"))
    if kind.kind in "biuf" and hasattr(kind, "numpy_dtype"):  # A nullable type.
        filled = column.to_numpy(kind.numpy_dtype, na_value=kind.numpy_dtype.type(0))
        return pl.Series(filled).set(pl.Series(np.asarray(column.isna())), None)
    if kind == np.dtype(object) and pd.api.types.infer_dtype(column).startswith(("mixed", "unknown")):
        # Cell by cell, since `factorize` takes True and 1 for the same value.
        objects = [None if gap else value for value, gap in zip(column, column.isna(), strict=True)]
        return _from_objects(column.name, objects)
    try:
        codes, distinct = column.factorize()
    except (TypeError, NotImplementedError) as error:
        raise InputError(f"Column {column.name!r} must hold numbers or text ({error}).") from error
    values = _from_objects(column.name, [*distinct.tolist(), None])  # A missing value has the code -1.
    return (values.cast(pl.Categorical) if values.dtype == pl.String else values).gather(codes)


def _from_objects(name: object, values: list[Any]) -> pl.Series:
    """A column with a distribution or a histogram in it is `typed.CELLS`. Only a pair's type does not tell."""
    kinds = set(map(type, values))
    samples = values if kinds & {tuple, list} else dict(zip(map(type, values), values, strict=True)).values()
    if any(isinstance(value, Distribution) or foreign.is_histogram(value) for value in samples):
        return typed.distributions(values, _bins, lambda i: f"The frame, row {i}, column {name!r}")
    for kind in kinds:
        if issubclass(kind, list | dict | set | np.ndarray):
            raise InputError(f"Column {name!r} must hold numbers or text, but holds a {kind.__name__}.")
    return typed.from_values(values)


def _bins(value: Any) -> RawBins:
    if isinstance(value, Distribution):
        return RawBins(value.lower, value.upper, value.weights)
    return foreign.bins_of(value)
