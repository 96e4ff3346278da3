"""Tables and results as files and pandas frames."""

import csv
import io
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from modalopt.data.column import Column
from modalopt.data.table import ModalTable
from modalopt.files.layouts import are_claimed
from modalopt.files.layouts.bound_rows import COLUMNS, is_long
from modalopt.files.names import LABEL_PREFIX, guarded, listed
from modalopt.files.notation import format_cells
from modalopt.files.sheet import PARQUET
from modalopt_solvers.archive import PathLike, replacing
from modalopt_solvers.errors import InputError, check_choice

if TYPE_CHECKING:
    import pandas as pd

_SEPARATORS = {".csv": ",", ".tsv": "\t"}


def write(table: ModalTable, path: PathLike, *, form: str = "long") -> None:
    """Write `table` atomically as .csv, .tsv or .parquet, as "long" or "cells". It reads back equal."""
    suffix = Path(path).suffix.lower()
    if suffix not in (*_SEPARATORS, *PARQUET):
        raise InputError(f"Cannot write {path}: end the name in .csv, .tsv or .parquet.")
    frame = _frame(table, form)
    if suffix in PARQUET:
        with replacing(path) as scratch:
            frame.write_parquet(scratch)
    else:
        _write_text(frame, path)


def write_results(path: PathLike, columns: Mapping[str, Any]) -> None:
    """Write columns of equal length atomically as CSV (TSV for .tsv), with text guarded from spreadsheets."""
    _write_text(pl.DataFrame(dict(columns)), path)


def to_pandas(table: ModalTable, *, form: str = "long") -> "pd.DataFrame":
    """The columns that `write` would write, as a pandas frame. `read` turns it back into the table."""
    import pandas as pd

    return pd.DataFrame({column.name: column.to_numpy() for column in _frame(table, form)})


def _write_text(frame: pl.DataFrame, path: PathLike) -> None:
    separator = _SEPARATORS.get(Path(path).suffix.lower(), ",")
    safe = frame.select(
        guarded(column).alias(column.name) if column.dtype == pl.String else column for column in frame
    )
    header = guarded(pl.Series(frame.columns))
    # Quotes keep a name with another separator in it whole, in a spreadsheet of any locale.
    quote = any(text.str.contains(r"[,;|\t\r\n]").any() for text in (header, *safe.select(pl.col(pl.String))))
    line = io.StringIO()
    quoting: Any = csv.QUOTE_ALL if quote else csv.QUOTE_MINIMAL
    csv.writer(line, delimiter=separator, lineterminator="\n", quoting=quoting).writerow(header)
    with replacing(path) as scratch, scratch.open("wb", buffering=0) as stream:
        stream.write(line.getvalue().encode())
        style: Any = "non_numeric" if quote else "necessary"
        safe.write_csv(stream, include_header=False, separator=separator, quote_style=style)


def _frame(table: ModalTable, form: str) -> pl.DataFrame:
    check_choice("form", form, ("long", "cells"))
    return _long(table) if form == "long" else _cells(table)


def _long(table: ModalTable) -> pl.DataFrame:
    n, p = table.shape
    cells = Column.concatenate(table.columns).take(np.arange(n * p).reshape(p, n).T.ravel())
    unit, variable = np.divmod(np.repeat(np.arange(n * p), cells.counts), p)
    names = pl.Series(table.units).gather(unit), pl.Series(table.variables).gather(variable)
    columns: dict[str, Any] = dict(
        zip(COLUMNS, (*names, cells.lower, cells.upper, cells.weight), strict=True)
    )
    for name, text in table.annotations.items():
        reserved = name.casefold() in ("", *COLUMNS) or name.startswith(LABEL_PREFIX)
        columns[LABEL_PREFIX * reserved + name] = pl.Series(text).gather(unit)
    return pl.DataFrame(columns)


def _cells(table: ModalTable) -> pl.DataFrame:
    header = ["unit", *table.variables]
    if is_long(header) or any(name in ("", "unit") or name.startswith(LABEL_PREFIX) for name in header[1:]):
        raise InputError(
            f"The variable names {listed(header[1:])} would be misread as cells. Use the long form."
        )
    # No layout takes a column of intervals for a bin, a percentile or a bound, whatever it is called.
    bare_points = not are_claimed(list(table.variables))
    cells = (format_cells(column, bare_points) for column in table.columns)
    notes = {LABEL_PREFIX + name: pl.Series(text) for name, text in table.annotations.items()}
    return pl.DataFrame(
        {"unit": pl.Series(table.units), **dict(zip(table.variables, cells, strict=True)), **notes}
    )
