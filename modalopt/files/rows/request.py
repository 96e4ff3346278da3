"""What an aggregation asks for, and which rows it can use."""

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
    """`keys` are the grouping columns, then the labels. There is one binning for each of `values`."""

    keys: list[str]
    values: list[str]
    weight: str | None
    binnings: list[Binning]

    @property
    def columns(self) -> list[str]:
        """The columns to read. In a frame of usable rows, they are named by their position here."""
        return [*self.keys, *self.values, *([] if self.weight is None else [self.weight])]

    def usable(
        self, columns: list[pl.Series], numerals: Numerals, row: Callable[[int], str], skipped: Counter[str]
    ) -> pl.DataFrame:
        """The complete rows, with values as floats. Each other row is counted under its first fault."""
        parsed: dict[str, pl.Series] = {}
        faults: list[tuple[str, pl.Series]] = []
        for j, (name, column) in enumerate(zip(self.columns, columns, strict=True)):
            check_type(name, column)
            if j >= len(self.keys):

                def place(i: int, name: str = name) -> str:
                    return f"{row(i)}, column {name!r}"

                column = numerals.read(column, place)
            elif column.dtype in (pl.String, pl.Categorical) and (blank := column == "").any():
                column = column.cast(pl.String).set(blank.fill_null(False), None)
            if column.dtype.is_float() and (column.has_nulls() or not column.is_finite().all()):
                faults.append((f"missing {name}", column.is_nan().fill_null(True)))
                faults.append((f"infinite {name}", column.is_infinite().fill_null(False)))
            elif column.has_nulls():
                faults.append((f"missing {name}", column.is_null()))
            parsed[str(j)] = column
        if self.weight is not None:
            negative = (column < 0).arg_true()
            if len(negative):
                raise InputError(f"{place(negative[0])}: the weight is negative. Give weights of at least 0.")
            faults.append((f"zero {self.weight}", (column == 0).fill_null(False)))
        frame = pl.DataFrame(parsed)
        if not faults:
            return frame
        kept = pl.repeat(True, len(frame), eager=True)
        for reason, fault in faults:
            skipped[reason] += int((fault & kept).sum())
            kept &= ~fault
        return frame.filter(kept)
