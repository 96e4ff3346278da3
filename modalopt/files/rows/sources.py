"""Raw rows from files and frames, in parts that each fit in memory and hold whole groups."""

import math
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypeAlias

import polars as pl

from modalopt.files import delimited, names, sheet, typed
from modalopt.files.numerals import Numerals
from modalopt.files.rows import paths, streams
from modalopt.files.rows.request import Request
from modalopt_solvers.errors import InputError

MEMORY_BYTES = 2**30
"""Rows past this size are spilled to temporary files."""
_BATCH_ROWS = 2**19
_BUCKETS = 128
_KeyReader: TypeAlias = Callable[[pl.Series], pl.Series]


@dataclass
class Reader:
    """Reads the usable rows of a request, and counts the others in `skipped`."""

    request: Request
    decimal: str | None = None
    encoding: str | None = None
    skipped: Counter[str] = field(default_factory=Counter)

    def parts(self, source: object) -> Iterator[pl.DataFrame]:
        """Frames of usable rows, of which no two share a group."""
        if isinstance(source, pl.LazyFrame):
            stream = streams.of_scan("The frame", source.collect_schema().names(), source, _BATCH_ROWS)
            yield from self._by_group(self._batches(stream, self._key_readers([stream])))
        elif isinstance(source, str | PathLike | list | tuple):
            yield from self._by_group(self._file_batches(paths.files(source)))
        else:
            yield from self._batches(streams.of_frame(source), [_flat] * len(self.request.keys))

    def _file_batches(self, files: list[paths.File]) -> Iterator[pl.DataFrame]:
        parquet = [file for file in files if file.path.suffix.lower() in sheet.PARQUET]
        if len(parquet) == len(files):
            yield from self._parquet_batches(files)
            return
        if parquet:
            raise InputError(
                f"{parquet[0].path} is Parquet, but other files are not. Give files of one kind."
            )
        keys = len(self.request.keys)
        for path in (file.path for file in files):
            if path.suffix.lower() in sheet.WORKBOOK:
                yield from self._batches(streams.of_sheet(sheet.load_rows(path)), [_cleaned] * keys)
            elif path.suffix.lower() in sheet.STATISTICAL:
                stream = streams.of_sheet(sheet.load_rows(path, self.encoding))
                # One file may label a code or store it as text where another does not.
                yield from self._batches(stream, [_flat if len(files) == 1 else names.as_text] * keys)
            else:
                with sheet.reporting(path), delimited.scan(path, self.encoding, math.inf) as text:
                    stream = streams.of_text(text, path, _BATCH_ROWS)
                    yield from self._batches(stream, [_composed] * keys)

    def _parquet_batches(self, files: list[paths.File]) -> Iterator[pl.DataFrame]:
        """Each file is read by its own schema."""
        opened = []
        for file in files:
            with sheet.reporting(file.path):
                opened.append(streams.of_parquet(file, _BATCH_ROWS))
            paths.check_partitions(file, opened[-1].header, self.request.columns)
        key_readers = self._key_readers(opened)
        for stream in opened:
            with sheet.reporting(stream.origin):
                yield from self._batches(stream, key_readers)

    def _key_readers(self, opened: list[streams.Stream]) -> list[_KeyReader]:
        """A key keeps its type, which groups faster, if that is the same throughout. If not, it is its name."""
        readers: list[_KeyReader] = []
        for key in self.request.keys:
            first, *others = (stream.type_of(key) for stream in opened)
            is_uniform = all(kind == first for kind in others) and first != pl.Object
            readers.append(_flat if is_uniform else names.as_text)
        return readers

    def _batches(self, stream: streams.Stream, key_readers: list[_KeyReader]) -> Iterator[pl.DataFrame]:
        """The usable rows of one file or frame, which has a decimal mark of its own."""
        positions, keys = stream.find(self.request.columns), len(key_readers)
        numerals = Numerals(self.decimal, stream.separator, lambda: stream.survey(self.numbers_in(stream)))
        start = 0
        for batch in stream.batches(positions):
            for name, column in zip(self.request.columns, batch, strict=True):
                sheet.check_flat(name, column)
            batch[:keys] = [read(column) for read, column in zip(key_readers, batch, strict=False)]
            columns = [column.alias(str(j)) for j, column in enumerate(batch)]

            def row(i: int, start: int = start) -> str:
                return stream.row(start + i)

            yield self.request.usable(columns, numerals, row, self.skipped)
            start += len(batch[0])

    def numbers_in(self, stream: streams.Stream) -> dict[str, int]:
        """The position of each column of values or weights, by its name in a batch."""
        positions = stream.find(self.request.columns)
        return {str(j): positions[j] for j in range(len(self.request.keys), len(positions))}

    def _by_group(self, batches: Iterator[pl.DataFrame]) -> Iterator[pl.DataFrame]:
        """All rows at once if they fit. If not, they go to disk by the hash of their keys, in one pass."""
        held, ended = _take(batches, MEMORY_BYTES)
        if ended:
            if held:
                yield _joined(held)
            return
        keys = [pl.nth(j) for j in range(self.request.by)]
        bucket = (pl.struct(keys).hash() % _BUCKETS).cast(pl.UInt8)
        files: dict[int, list[Path]] = {}
        try:
            with TemporaryDirectory(prefix="modalopt-") as folder:
                while held:
                    rows = _joined(_take(_drained(held), MEMORY_BYTES // 4)[0])
                    rows = rows.with_columns(pl.col(pl.Categorical).cast(pl.String)).with_columns(
                        bucket=bucket
                    )
                    for (k,), part in rows.partition_by("bucket", as_dict=True, include_key=False).items():
                        spilled = files.setdefault(k, [])
                        spilled.append(Path(folder, f"{k}-{len(spilled)}.arrow"))
                        part.write_ipc(spilled[-1])
                    held = held or _take(batches, MEMORY_BYTES // 4)[0]
                for spilled in files.values():
                    yield pl.concat([pl.read_ipc(path.read_bytes()) for path in spilled], rechunk=False)
        except OSError as error:
            raise InputError(
                f"Cannot spill rows to disk ({error}). Set TMPDIR to a folder with room."
            ) from error


def _flat(key: pl.Series) -> pl.Series:
    """A key of mixed types as its names, and any other as it is."""
    return names.as_text(key) if key.dtype == typed.MIXED else key


def _composed(key: pl.Series) -> pl.Series:
    """Text with its accents composed, so that what looks the same is the same key."""
    return key.str.normalize("NFC")


def _cleaned(key: pl.Series) -> pl.Series:
    """A workbook's key as a CSV would give it."""
    return _composed(names.as_text(key).str.strip_chars())


def _joined(batches: list[pl.DataFrame]) -> pl.DataFrame:
    """A categorical key is text in the batches where it had blanks."""
    return pl.concat(batches, how="vertical_relaxed", rechunk=False)


def _take(batches: Iterator[pl.DataFrame], budget: int) -> tuple[list[pl.DataFrame], bool]:
    """Batches up to about `budget` bytes, and whether those were all."""
    taken = []
    for batch in batches:
        taken.append(batch)
        budget -= int(batch.estimated_size()) + 16 * len(batch) * batch.dtypes.count(pl.String())
        if budget < 0:
            return taken, False
    return taken, True


def _drained(held: list[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    while held:
        yield held.pop()
