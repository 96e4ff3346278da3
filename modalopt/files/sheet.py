"""Any container of rows and columns, as one `Sheet`."""

import csv
import lzma
import sys
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from modalopt.files import delimited, names, workbook
from modalopt_solvers.archive import MAX_BYTES
from modalopt_solvers.errors import InputError

MAX_CELLS = 500_000_000
PARQUET = (".parquet", ".pq")
PANDAS_INDEX = "__index_level_0__"
WORKBOOK = (".xlsx", ".xlsm")


@dataclass(frozen=True)
class Sheet:
    """Columns under a header, without blank rows. `rows` numbers the rows as the user sees them."""

    origin: str
    header: list[str]
    columns: list[pl.Series]
    rows: pl.Series
    typed: bool
    """Whether text is exact, as in a frame, or may carry stray spaces and guards, as in a CSV."""
    semicolons: bool = False

    def text(self, j: int) -> pl.Series:
        """Column j as names, null where blank."""
        column = names.as_text(self.columns[j])
        if self.typed:
            return column.replace("", None)
        distinct = column.drop_nulls().unique()
        clean = names.restored(distinct)
        return column if clean.equals(distinct) else column.replace(distinct, clean)

    def required_text(self, j: int, what: str) -> pl.Series:
        """Column j as names, none of them blank."""
        column = self.text(j)
        if column.has_nulls():
            at = self.row(column.is_null().arg_true()[0])
            raise InputError(f"{at}: the {what} name is blank. Fill it in, or delete the row.")
        return column

    def find(self, name: str) -> int:
        return names.find(self.header, name, self.origin)

    def row(self, i: int) -> str:
        """How errors name row i."""
        return f"{self.origin}, row {self.rows[i]}"


@contextmanager
def reporting(origin: object) -> Iterator[None]:
    """Turn the readers' complaints about a file into an `InputError`."""
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot read {origin}: {error.strerror or error}.") from error
    except (UnicodeError, pl.exceptions.PolarsError, pl.exceptions.PanicException, csv.Error) as error:
        reason = str(error).partition("\n")[0][:200]
        if isinstance(error, UnicodeError) or "utf-8" in reason.lower().replace("utf8", "utf-8"):
            raise InputError(
                f"{origin} is not text in the expected encoding (UTF-8 by default). Save it as CSV UTF-8, or "
                "set the option encoding, such as cp1252 for Excel's CSV or utf-16 for its Unicode text."
            ) from error
        raise InputError(
            f"Cannot read {origin} as a table ({reason}). In a CSV, give every row as many fields as the "
            "header, and put double quotes around cells that hold the separator."
        ) from error
    except (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, NotImplementedError) as error:
        raise InputError(f"{origin} is damaged, or is not what its suffix says ({error}).") from error


def load(source: object, encoding: str | None = None, sheet: str | None = None) -> Sheet:
    """A path to CSV, TSV, Parquet or xlsx, or a pandas or polars frame."""
    if not isinstance(source, str | PathLike):
        with reporting("the frame"):
            return _trimmed("The frame", *frame_columns(source), first_row=0, typed=True)
    path = Path(source)
    origin, suffix = str(path), path.suffix.lower()
    with reporting(origin):
        check_size(path, MAX_BYTES)
        if suffix in WORKBOOK:
            return _trimmed(origin, *workbook.read_sheet(path, sheet), typed=False)
        if suffix in PARQUET:
            scan = pl.scan_parquet(path.resolve(), glob=False)
            if scan.select(pl.len()).collect().item() * len(scan.collect_schema()) > MAX_CELLS:
                raise InputError(f"{path} is over the limit of {MAX_CELLS:,} cells. Aggregate it first.")
            index_first = scan.select(pl.col(f"^{PANDAS_INDEX}$"), pl.exclude(PANDAS_INDEX))
            return _trimmed(origin, *frame_columns(index_first), first_row=1, typed=True)
        if suffix in (".xls", ".xlsb", ".ods", ".numbers"):
            raise InputError(f"{path}: {suffix} workbooks cannot be read. Save it as .xlsx or CSV.")
        with delimited.scan(path, encoding, MAX_BYTES) as found:
            columns = found.rows.collect().get_columns()
        return _trimmed(origin, found.header, columns, found.first_row, False, found.separator == ";")


def check_size(path: Path, limit: int) -> None:
    """Refuse a file of over `limit` bytes, and anything that is no file."""
    if path.stat().st_size > limit:
        raise InputError(f"{path} is over the limit of {limit >> 20:,} MiB. Use fewer units or bins.")
    if not path.is_file():
        raise InputError(f"{path} is not a regular file. Give the path of a saved table.")


def check_type(name: str, column: pl.Series) -> None:
    """Refuse a column that can be neither numbers nor names."""
    if column.dtype.is_nested() or column.dtype in (pl.Object, pl.Binary, pl.Duration):
        raise InputError(f"Column {name!r} holds {column.dtype}. Convert it to numbers or text.")


def frame_columns(frame: Any, wanted: list[str] | None = None) -> tuple[list[str], list[pl.Series]]:
    """The header and columns of a pandas or polars frame: all, or the `wanted` ones in that order."""
    if isinstance(frame, pl.DataFrame | pl.LazyFrame):
        header = frame.collect_schema().names()
        if wanted is not None:
            header = [header[names.find(header, name, "The frame")] for name in wanted]
            frame = frame.select(pl.nth(frame.collect_schema().names().index(name)) for name in set(header))
        frame = frame.collect() if isinstance(frame, pl.LazyFrame) else frame
        return header, [frame[name] for name in header]
    if "pandas" not in sys.modules or not isinstance(frame, sys.modules["pandas"].DataFrame):
        raise InputError(f"Expected a path, or a pandas or polars frame; got {type(frame).__name__}.")
    index = frame.index
    counts_rows = index.names == [None] and index.equals(sys.modules["pandas"].RangeIndex(len(index)))
    levels = [] if counts_rows else [index.get_level_values(k) for k in range(index.nlevels)]
    levels = [level for level in levels if level.name not in frame.columns]
    header = ["" if level.name is None else str(level.name) for level in levels] + list(
        map(str, frame.columns)
    )
    chosen = (
        range(len(header)) if wanted is None else [names.find(header, name, "The frame") for name in wanted]
    )
    columns = (levels[j] if j < len(levels) else frame.iloc[:, j - len(levels)] for j in chosen)
    return [header[j] for j in chosen], list(map(_from_pandas, columns))


def _from_pandas(column: Any) -> pl.Series:
    """Through numpy, so that pyarrow is not needed."""
    if column.dtype.kind in "biuf" and isinstance(column.dtype, np.dtype):
        return pl.Series(column.to_numpy())
    if column.dtype.kind == "f":
        return pl.Series(column.to_numpy(np.float64, na_value=np.nan))
    try:
        codes, distinct = column.factorize()
    except TypeError as error:
        raise InputError(f"Column {column.name!r} must hold numbers or text ({error}).") from error
    texts = [str(value) for value in distinct.tolist()]
    if column.dtype.kind == "M":
        texts = [text.removesuffix(" 00:00:00") for text in texts]
    return pl.Series([*texts, None], dtype=pl.Categorical).gather(codes)


def _trimmed(
    origin: str,
    header: list[str],
    columns: list[pl.Series],
    first_row: int,
    typed: bool,
    semicolons: bool = False,
) -> Sheet:
    """Drop blank rows, and blank columns that have no name."""
    if not typed:
        header = names.restored(pl.Series(header, dtype=pl.String)).fill_null("").to_list()
    for name, column in zip(header, columns, strict=True):
        check_type(name, column)
    kept = [j for j, name in enumerate(header) if name or not _is_blank(columns[j]).all()]
    header, columns = [header[j] for j in kept], [columns[j] for j in kept]
    rows = pl.int_range(len(columns[0]) if columns else 0, eager=True)
    blank = rows
    for column in columns:
        if len(blank):
            blank = blank.filter(_is_blank(column if len(blank) == len(rows) else column.gather(blank)))
    if len(blank) == len(rows):
        raise InputError(f"{origin} has no rows below its header.")
    if len(blank):
        filled = ~rows.is_in(blank.implode())
        rows, columns = rows.filter(filled), [column.filter(filled) for column in columns]
    sheet = Sheet(origin, header, columns, rows + first_row, typed, semicolons)
    if "" in header[1:]:
        j = header.index("", 1)
        i = (~_is_blank(columns[j])).arg_true()[0]
        raise InputError(
            f"{sheet.row(i)}: {names.quoted(str(columns[j][i]))} is in a column with no header. Name the "
            "column, and put double quotes around cells that hold the separator."
        )
    return sheet


def _is_blank(column: pl.Series) -> pl.Series:
    if column.dtype.is_float():
        return column.is_nan().fill_null(True)
    return (column.str.strip_chars() == "").fill_null(True) if column.dtype == pl.String else column.is_null()
