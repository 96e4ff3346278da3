"""The cells of a wide table, read together, since the file has one decimal mark."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from modalopt.data.bins import Bins
from modalopt.files import bulk, marks, typed
from modalopt.files.assembly import positions_by_code
from modalopt.files.layouts.amounts import SUPPRESSED
from modalopt.files.notation import DISTRIBUTIONS, Cells, Kind
from modalopt.files.numerals import Numerals
from modalopt.files.sheet import Sheet
from modalopt_solvers.arrays import Bools, Floats

_STARTS_AS_NUMBER = r"^[\[\](<>{~$€£+\-.,\s]*[0-9]"
_DATE = r"^[0-9]{1,4}[-/.][0-9]{1,2}[-/.][0-9]{1,4}\b"
_LONGEST_MISSING = 6
"""No word for a missing cell has more bytes."""


@dataclass(frozen=True)
class Grid:
    """Some columns of a sheet, sorted by what they hold. Only text that is no plain number is searched."""

    sheet: Sheet
    columns: list[int]
    plain: dict[int, Floats]
    """The text columns that hold only numbers as programs write them, as read with a decimal point."""
    written: list[int]
    """The other text columns, which `cells` classifies."""
    cells: Cells

    @classmethod
    def of(cls, sheet: Sheet, columns: list[int]) -> Self:
        plain = _plain_numbers(sheet, [j for j in columns if sheet.columns[j].dtype == pl.String])
        written = [j for j in columns if j not in plain and _is_text(sheet.columns[j])]
        return cls(sheet, columns, plain, written, _classified(sheet, written))

    def words(self) -> set[int]:
        """Columns with no readable cell, unless all their cells start as numbers do (`12 kg`, `5%`)."""
        cells = self.cells
        words, missing = cells.kinds == Kind.TEXT, cells.kinds == Kind.MISSING
        unread = (words | missing).all(axis=1)
        if not unread.any():
            return set()
        numeric = cells.matching(_STARTS_AS_NUMBER) & ~cells.matching(_DATE)
        return self._where(unread & (words & ~numeric).any(axis=1))

    def withheld(self) -> set[int]:
        """Columns that pass for words, since every figure in them is suppressed or is a margin such as `±8`."""
        missing = self.cells.kinds == Kind.MISSING
        return self._where((missing | self.cells.matching(rf"{SUPPRESSED}|^±")).all(axis=1))

    def distributions(self) -> set[int]:
        """Columns with a cell that cannot be one number."""
        typed_cells = {j for j in self.columns if self.sheet.columns[j].dtype == typed.CELLS}
        return typed_cells | self._where(self.cells.having(*DISTRIBUTIONS))

    def _where(self, chosen: Bools) -> set[int]:
        return {self.written[k] for k in np.flatnonzero(chosen)}

    def read(
        self,
        wanted: list[int],
        numeric: Collection[int],
        numerals: Numerals,
        ambiguous: str | None,
        place: Callable[[int, int], str],
    ) -> dict[int, Floats | Bins]:
        """Each wanted column, as one number per row or as bins. In `numeric` columns, `1,5` is no interval.

        `place(row, column)` names a cell in an error.
        """
        columns, n = self.sheet.columns, len(self.sheet.rows)
        found: dict[int, Floats | Bins] = {}
        for j in wanted:
            if columns[j].dtype == typed.CELLS:
                found[j] = Bins(*typed.bins(columns[j]))
            elif typed.is_quantity(columns[j]):
                found[j] = typed.numbers(columns[j]).to_numpy()
        texts = [j for j in wanted if j not in found]

        def where(at: int) -> str:
            k, i = divmod(at, n)
            return place(i, texts[k])

        if all(j in self.plain for j in texts):
            return found | self._read_plain(texts, numerals, where)
        cells = self.cells if texts == self.written else _classified(self.sheet, texts)
        is_numeric = np.array([j in numeric for j in texts])
        cells.kinds[(cells.kinds == Kind.NUMBER_OR_INTERVAL) & is_numeric[:, None]] = Kind.NUMBER
        cells.resolve([self.sheet.header[j] for j in texts], ambiguous, numerals, where)
        cell, lower, upper, weight = cells.bins(numerals, where)
        column, row = np.divmod(cell, n)
        is_points = ~cells.having(*DISTRIBUTIONS)
        for k, at in enumerate(positions_by_code(column, len(texts))):
            if is_points[k] or is_numeric[k]:
                points = np.full(n, np.nan)
                points[row[at]] = lower[at]
                found[texts[k]] = points
            else:
                found[texts[k]] = Bins(row[at], lower[at], upper[at], weight[at])
        return found

    def _read_plain(self, texts: list[int], numerals: Numerals, place: marks.Place) -> dict[int, Floats]:
        """Plain numbers keep their values, unless something speaks for a point that groups thousands."""
        may_have_commas = self.sheet.separator == ";" or len(self.columns) + 1 < len(self.sheet.header)
        if not texts or numerals.mark == "." or (numerals.mark is None and not may_have_commas):
            return {j: self.plain[j] for j in texts}
        values = numerals.read(pl.concat([self.sheet.columns[j] for j in texts]), place).to_numpy()
        return dict(zip(texts, values.reshape(len(texts), -1), strict=True))


def _is_text(column: pl.Series) -> bool:
    return not typed.is_quantity(column) and column.dtype != typed.CELLS


def _classified(sheet: Sheet, columns: list[int]) -> Cells:
    return Cells.classify([sheet.columns[j] for j in columns], len(sheet.rows))


def _plain_numbers(sheet: Sheet, columns: list[int]) -> dict[int, Floats]:
    if not columns:
        return {}
    texts = pl.concat([sheet.columns[j] for j in columns])
    values = bulk.cast(texts)
    is_plain = np.ones(len(columns), bool)
    if values.null_count() > texts.null_count():
        failed = (values.is_null() & texts.is_not_null()).arg_true()
        unread = texts.gather(failed)
        is_short = unread.str.len_bytes() <= _LONGEST_MISSING
        others = failed.filter(is_short).filter(marks.tidy(unread.filter(is_short)).is_not_null())
        for at in (failed.filter(~is_short), others):
            is_plain[at.to_numpy() // len(sheet.rows)] = False
    rows = values.to_numpy().reshape(len(columns), -1)
    return {columns[k]: rows[k] for k in np.flatnonzero(is_plain)}
