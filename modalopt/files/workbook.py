"""One sheet of an Excel workbook, as text."""

import warnings
from contextlib import closing
from itertools import zip_longest
from pathlib import Path
from typing import Any

import polars as pl

from modalopt.files.delimited import TOP_ROWS, header_row
from modalopt.files.names import listed
from modalopt_solvers.archive import check_unpacked_size
from modalopt_solvers.errors import InputError

MAX_UNPACKED = 2**28
MAX_CELLS = 10_000_000


def read_sheet(path: Path, name: str | None) -> tuple[list[str], list[pl.Series], int]:
    """The header, the columns and the number of their first row. Formulas give their saved values."""
    import openpyxl

    check_unpacked_size(path, MAX_UNPACKED)
    try:
        with (
            warnings.catch_warnings(action="ignore"),  # About styles and extensions, which we do not use.
            closing(openpyxl.load_workbook(path, read_only=True, data_only=True)) as book,
        ):
            rows = _rows(_chosen(book.worksheets, name, path), path)
    except InputError:
        raise
    except (AttributeError, LookupError, SyntaxError, TypeError, ValueError) as error:
        raise InputError(f"{path} is damaged or is not an xlsx workbook ({error}). Save it again.") from error
    at = header_row(rows[:TOP_ROWS], str(path))
    columns = list(zip_longest(*rows[at:]))
    return [cells[0] or "" for cells in columns], [pl.Series(c[1:], dtype=pl.String) for c in columns], at + 2


def _chosen(sheets: list[Any], name: str | None, path: Path) -> Any:
    for sheet in sheets:
        sheet.reset_dimensions()  # Some programs write wrong ones.
    if name is None:
        visible = (sheet for sheet in sheets if sheet.sheet_state == "visible")
        found = [s for s in visible if any(map(any, s.iter_rows(max_row=TOP_ROWS, values_only=True)))]
        found = found or sheets[:1]
    else:
        found = [sheet for sheet in sheets if sheet.title.casefold() == name.casefold()]
    if len(found) != 1:
        titles = listed([sheet.title for sheet in sheets])
        raise InputError(f"{path} has the sheets {titles}. Set the option sheet to one of them.")
    return found[0]


def _rows(sheet: Any, path: Path) -> list[list[str | None]]:
    rows: list[list[str | None]] = []
    width = 1
    for row in sheet.iter_rows(values_only=True):
        width = max(width, len(row))
        if width * (len(rows) + 1) > MAX_CELLS:
            raise InputError(f"{path} spans over the limit of {MAX_CELLS:,} cells. Save the table as CSV.")
        rows.append([None if cell is None else str(cell) for cell in row])
    return rows
