"""What an aggregation asks for, and which rows it can use."""

import math
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

import polars as pl

from modalopt.files.numerals import Numerals
from modalopt.files.rows.binning import Binning
from modalopt.files.sheet import check_type
from modalopt_solvers.errors import InputError


@dataclass(frozen=True)
class Request:
    """`keys` are the `by` grouping columns, then the labels. There is one binning for each of `values`."""

    keys: list[str]
    values: list[str]
    weight: str | None
    binnings: list[Binning]
    by: int
    min_rows: int

    @property
    def columns(self) -> list[str]:
        """The columns to read. In a frame of usable rows, they are named by their position here."""
        return [*self.keys, *self.values, *([] if self.weight is None else [self.weight])]

    def usable(
        self, columns: list[pl.Series], numerals: Numerals, row: Callable[[int], str], skipped: Counter[str]
    ) -> pl.DataFrame:
        """The rows that have their keys and a positive weight, with values as floats that are finite or null.

        Each other row is counted in `skipped` once, under its first fault. Of the rows that stay, each missing or
        infinite value is counted under its column.
        """
        parsed = []
        for j, (name, column) in enumerate(zip(self.columns, columns, strict=True)):

            def place(i: int, name: str = name) -> str:
                return f"{row(i)}, column {name!r}"

            check_type(name, column)
            parsed.append(_names(column) if j < len(self.keys) else numerals.read(column, place))
        frame = pl.DataFrame({str(j): column for j, column in enumerate(parsed)})

        row_faults = [fault for j in range(self.by) for fault in _faults(self.keys[j], parsed[j])]
        if self.weight is not None:
            weights = parsed[-1]
            if len(negative := (weights < 0).arg_true()):
                raise InputError(f"{place(negative[0])}: the weight is negative. Give weights of at least 0.")
            row_faults += _faults(self.weight, weights)
            row_faults.append((f"zero {self.weight}", (weights == 0).fill_null(False)))
        if row_faults:
            kept = pl.repeat(True, len(frame), eager=True)
            for reason, fault in row_faults:
                skipped[reason] += int((fault & kept).sum())
                kept &= ~fault
            frame = frame if kept.all() else frame.filter(kept)

        for j in range(self.by, len(self.keys) + len(self.values)):
            column = frame.to_series(j)
            if faults := _faults(self.columns[j], column):
                if column.dtype.is_float():
                    frame = frame.with_columns(pl.when(pl.nth(j).is_finite()).then(pl.nth(j)))
                if j >= len(self.keys):
                    skipped.update({reason: int(fault.sum()) for reason, fault in faults})
        return frame


def _names(column: pl.Series) -> pl.Series:
    """A column of keys or labels, in which empty text is missing."""
    if column.dtype in (pl.String, pl.Categorical) and (blank := column == "").any():
        return column.cast(pl.String).set(blank.fill_null(False), None)
    return column


def _is_finite(column: pl.Series) -> bool:
    """A finite sum shows it soonest."""
    return math.isfinite(column.sum()) or column.is_finite().all()


def _faults(name: str, column: pl.Series) -> list[tuple[str, pl.Series]]:
    """The reasons for which entries cannot be used, each with its mask. The list is empty for a clean column."""
    if column.dtype.is_float() and (column.has_nulls() or not _is_finite(column)):
        return [
            (f"missing {name}", column.is_nan().fill_null(True)),
            (f"infinite {name}", column.is_infinite().fill_null(False)),
        ]
    return [(f"missing {name}", column.is_null())] if column.has_nulls() else []
