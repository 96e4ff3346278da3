"""Raw rows from files and frames, in parts that each fit in memory and hold whole groups."""

import glob
import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

from modalopt.files import delimited, names, sheet
from modalopt.files.numerals import Numerals
from modalopt.files.rows.request import Request
from modalopt_solvers.errors import InputError

MEMORY_BYTES = 2**30
"""Rows past this size are spilled to temporary files."""
_BATCH_ROWS = 2**19
_BUCKETS = 128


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
            yield from self._by_group(self._typed_batches(source, "The frame"))
        elif isinstance(source, str | PathLike | list | tuple):
            yield from self._by_group(self._file_batches(_paths(source)))
        else:
            _, columns = sheet.frame_columns(source, self.request.columns)
            yield self.request.usable(columns, Numerals(self.decimal), "Row {}".format, self.skipped)

    def _file_batches(self, paths: list[Path]) -> Iterator[pl.DataFrame]:
        if all(path.suffix.lower() in sheet.PARQUET for path in paths):
            origin = str(paths[0]) + " and the other files" * (len(paths) > 1)
            with sheet.reporting(origin):
                rows = pl.scan_parquet([path.resolve() for path in paths], glob=False, hive_partitioning=True)
                yield from self._typed_batches(rows, origin)
            return
        for path in paths:
            if path.suffix.lower() in sheet.PARQUET:
                raise InputError(f"{path} is Parquet, but other files are not. Give files of one kind.")
            if path.suffix.lower() in sheet.WORKBOOK:
                found = sheet.load(path)
                rows = pl.LazyFrame({str(j): column for j, column in enumerate(found.columns)})
                yield from self._text_batches(
                    delimited.Delimited(found.header, rows, found.rows[0], ""), path
                )
            else:
                with sheet.reporting(path), delimited.scan(path, self.encoding, math.inf) as text:
                    yield from self._text_batches(text, path)

    def _typed_batches(self, rows: pl.LazyFrame, origin: str) -> Iterator[pl.DataFrame]:
        header = rows.collect_schema().names()
        chosen = (pl.nth(names.find(header, name, origin)) for name in self.request.columns)
        rows = rows.select(column.alias(str(j)) for j, column in enumerate(chosen))
        numerals, start = Numerals(self.decimal), 1
        for batch in rows.collect_batches(chunk_size=_BATCH_ROWS):
            yield self._usable(batch, numerals, origin, range(start, start + len(batch)))
            start += len(batch)

    def _text_batches(self, text: delimited.Delimited, path: Path) -> Iterator[pl.DataFrame]:
        header = names.restored(pl.Series(text.header)).fill_null("").to_list()
        chosen = (pl.nth(names.find(header, name, str(path))) for name in self.request.columns)
        cells = [column.str.strip_chars().replace("", None).alias(str(j)) for j, column in enumerate(chosen)]
        keys = len(self.request.keys)
        cells[:keys] = [key.str.normalize("NFC") for key in cells[:keys]]
        last = max(j for j, name in enumerate(header) if name)
        spare = [pl.nth(j).str.strip_chars() != "" for j in range(last + 1, len(header))]
        rows = text.rows.select(*cells, overflow=pl.any_horizontal(False, *spare))
        numerals, start = Numerals(self.decimal, text.separator == ";"), text.first_row
        for batch in rows.collect_batches(chunk_size=_BATCH_ROWS):
            if len(overflow := batch["overflow"].arg_true()):
                raise InputError(
                    f"{path}, row {start + overflow[0]}: there are more fields than the header has. Put "
                    "double quotes around cells that hold the separator."
                )
            yield self._usable(batch.drop("overflow"), numerals, str(path), range(start, start + len(batch)))
            start += len(batch)

    def _usable(self, batch: pl.DataFrame, numerals: Numerals, origin: str, rows: range) -> pl.DataFrame:
        return self.request.usable(
            batch.get_columns(), numerals, lambda i: f"{origin}, row {rows[i]}", self.skipped
        )

    def _by_group(self, batches: Iterator[pl.DataFrame]) -> Iterator[pl.DataFrame]:
        """All rows at once if they fit. If not, they go to disk by the hash of their keys, in one pass."""
        held, ended = _take(batches, MEMORY_BYTES)
        if ended:
            if held:
                yield pl.concat(held, rechunk=False)
            return
        keys = [pl.nth(j) for j in range(len(self.request.keys))]
        bucket = (pl.struct(keys).hash() % _BUCKETS).cast(pl.UInt8)
        files: dict[int, list[Path]] = {}
        try:
            with TemporaryDirectory(prefix="modalopt-") as folder:
                while held:
                    rows = pl.concat(_take(_drained(held), MEMORY_BYTES // 4)[0])
                    rows = rows.with_columns(pl.col(pl.Categorical).cast(pl.String)).with_columns(
                        bucket=bucket
                    )
                    for (k,), part in rows.partition_by("bucket", as_dict=True, include_key=False).items():
                        paths = files.setdefault(k, [])
                        paths.append(Path(folder, f"{k}-{len(paths)}.arrow"))
                        part.write_ipc(paths[-1])
                    held = held or _take(batches, MEMORY_BYTES // 4)[0]
                for paths in files.values():
                    yield pl.concat([pl.read_ipc(path.read_bytes()) for path in paths], rechunk=False)
        except OSError as error:
            raise InputError(
                f"Cannot spill rows to disk ({error}). Set TMPDIR to a folder with room."
            ) from error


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


def _paths(source: object) -> list[Path]:
    """The files that paths, folders of Parquet files and glob patterns name, each once."""
    paths: dict[Path, Path] = {}
    for entry in source if isinstance(source, list | tuple) else [source]:
        if not isinstance(entry, str | PathLike):
            raise InputError(f"Expected paths, or one frame; got a list with {type(entry).__name__} in it.")
        path = Path(entry)
        if path.is_dir():
            found = sorted(path.rglob("*.parquet"))
        else:
            found = [path] if path.exists() else sorted(map(Path, glob.glob(str(path), recursive=True)))  # noqa: PTH207
        found = [match for match in found if match.is_file()]
        if not found:
            raise InputError(f"Cannot read {entry}: no such file, and no file matches it.")
        paths |= {match.resolve(): match for match in found}
    if not paths:
        raise InputError("The list of files is empty. Give at least one path.")
    return list(paths.values())
