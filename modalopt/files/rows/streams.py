"""The rows of one file or frame, as batches of the columns that are asked for."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from modalopt.files import delimited, frames, marks, names, parquet, typed
from modalopt.files.rows.paths import File
from modalopt.files.sheet import Sheet, check_type
from modalopt_solvers.errors import InputError

_TEXT_TYPES = (pl.String, pl.Categorical, pl.Enum, pl.Object, typed.MIXED)
_SMALL_FILE_BYTES = 2**20
"""A Parquet file up to this size is read in one step, which costs less than to start a stream."""


@dataclass(frozen=True)
class Stream:
    """Rows that can be read more than once."""

    origin: str
    header: list[str]
    batches: Callable[[list[int]], Iterator[list[pl.Series]]]
    """Gives the columns at some positions of the header, batch by batch."""
    row: Callable[[int], str]
    """How errors name row i."""
    types: list[pl.DataType] | None = None
    """The type of each column, where that is known before it is read."""
    separator: str = ""

    def find(self, wanted: list[str]) -> list[int]:
        return [names.find(self.header, name, self.origin) for name in wanted]

    def type_of(self, name: str) -> pl.DataType | None:
        return None if self.types is None else self.types[names.find(self.header, name, self.origin)]

    def evidence(self, positions: list[int]) -> list[marks.Evidence]:
        """What each of these whole columns says about the decimal mark."""
        found = dict.fromkeys(positions, marks.Evidence())
        textual = [j for j in found if self.types is None or self.types[j] in _TEXT_TYPES]
        start = 0
        for batch in self.batches(textual) if textual else ():
            for j, column in zip(textual, batch, strict=True):

                def place(i: int, j: int = j, start: int = start) -> str:
                    return f"{self.row(start + i)}, column {self.header[j]!r}"

                check_type(self.header[j], column)
                found[j] = marks.merged([found[j], marks.examine(column, place)])
            start += len(batch[0])
        return [found[j] for j in positions]

    def survey(self, asked: dict[str, int]) -> marks.Survey:
        """The evidence of every column. `asked` has the name and position of those wanted as numbers."""
        positions = [j for j, name in enumerate(self.header) if name]
        if self.types is None:  # A frame, in which a column that nobody asked for may hold anything.
            found = dict(zip(asked.values(), self.evidence(list(asked.values())), strict=True))
            for j in sorted(set(positions) - set(found)):
                found[j] = marks.Evidence(numeric=False)
                with suppress(InputError):
                    (found[j],) = self.evidence([j])
        else:
            found = dict(zip(positions, self.evidence(positions), strict=True))
        others = [evidence for j, evidence in found.items() if j not in asked.values()]
        return marks.Survey({name: found[j] for name, j in asked.items()}, others)


def of_frame(frame: object) -> Stream:
    """A pandas or polars frame in memory, as one batch."""
    header, column = frames.opened(frame)
    return Stream("The frame", header, lambda at: iter([list(map(column, at))]), "Row {}".format)


def of_sheet(sheet: Sheet) -> Stream:
    """A workbook's sheet, as one batch."""
    types = [column.dtype for column in sheet.columns]
    return Stream(
        sheet.origin, sheet.header, lambda at: iter([[sheet.columns[j] for j in at]]), sheet.row, types
    )


def of_scan(origin: str, header: list[str], rows: pl.LazyFrame, size: int | None) -> Stream:
    """A lazy frame, in batches of `size` rows, or else as one."""

    def batches(positions: list[int]) -> Iterator[list[pl.Series]]:
        chosen = rows.select(pl.nth(j).alias(str(k)) for k, j in enumerate(positions))
        for batch in [chosen.collect()] if size is None else chosen.collect_batches(chunk_size=size):
            yield list(map(frames.from_polars, batch))

    return Stream(origin, header, batches, lambda i: f"{origin}, row {i + 1}", rows.collect_schema().dtypes())


def of_parquet(file: File, size: int) -> Stream:
    """A Parquet file, and after its own columns the partition keys that are not among them."""
    header, rows = parquet.scan(file.path)
    for name, value in file.partitions.items():
        if not names.matches(header, name):
            rows = rows.with_columns(_partition_cell(value).alias(str(len(header))))
            header = [*header, name]
    is_small = file.path.stat().st_size <= _SMALL_FILE_BYTES
    return of_scan(str(file.path), header, rows, None if is_small else size)


def _partition_cell(value: str | None) -> pl.Expr:
    """Text as a key. As a value it is typed, since a program wrote it, and with a decimal point."""
    text = pl.lit(value, pl.String)
    number = text.cast(pl.Float64, strict=False)
    return pl.struct(text=text, lower=number, upper=number)


def of_text(text: delimited.Delimited, path: Path, size: int) -> Stream:
    """A delimited file in batches of `size` rows, without stray spaces, and null where blank."""
    header = names.restored(pl.Series(text.header)).fill_null("").to_list()
    last = max(j for j, name in enumerate(header) if name)
    spare = [pl.nth(j).str.strip_chars() != "" for j in range(last + 1, len(header))]

    def row(i: int) -> str:
        return f"{path}, row {text.first_row + i}"

    def batches(positions: list[int]) -> Iterator[list[pl.Series]]:
        cells = (pl.nth(j).str.strip_chars().replace("", None).alias(str(k)) for k, j in enumerate(positions))
        rows = text.rows.select(*cells, overflow=pl.any_horizontal(False, *spare))
        start = 0
        for batch in rows.collect_batches(chunk_size=size):
            if len(overflow := batch["overflow"].arg_true()):
                raise InputError(
                    f"{row(start + overflow[0])}: there are more fields than the header has. Put double "
                    "quotes around cells that hold the separator."
                )
            yield batch.drop("overflow").get_columns()
            start += len(batch)

    return Stream(str(path), header, batches, row, [pl.String()] * len(header), text.separator)
