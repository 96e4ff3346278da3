"""Files in cell notation that `write` saved with bare points under names such as `0-4` or `p10`.

`write` now puts such points in brackets, but those files must open as they were saved. Nothing marks them, so a
file counts as one only if it is like them in every way that a sheet shows.
"""

from pathlib import Path

import polars as pl

from modalopt.data.options import pasted
from modalopt.files.layouts.grid import Grid
from modalopt.files.layouts.request import Request
from modalopt.files.names import LABEL_PREFIX
from modalopt.files.sheet import PARQUET, Sheet

NOTE = (
    "The file is just as modalopt.write once saved a table, so each column is one variable. If its headers name "
    f"bins, percentiles or bounds, set {pasted(layout='wide')}."
)
_SEPARATORS = {".csv": ",", ".tsv": "\t"}
_PACKED = (".gz", ".zip")


def has_saved_shape(sheet: Sheet, request: Request) -> bool:
    """Whether the container, the header and the rows are as in such a file, and no option says otherwise."""
    if request.layout is not None or request.ends.are_given or request.index or sheet.header[0] != "unit":
        return False
    is_label = [name.startswith(LABEL_PREFIX) for name in sheet.header]
    if is_label != sorted(is_label):  # Annotations come last.
        return False
    suffix = Path(sheet.origin).suffix.lower()
    if suffix in PARQUET:
        return sheet.columns[0].dtype == pl.String
    separators = list(_SEPARATORS.values()) if suffix in _PACKED else [_SEPARATORS.get(suffix)]
    has_no_other_rows = sheet.rows[-1] == len(sheet.rows) + 1  # Neither titles nor blank rows.
    return sheet.separator in separators and bool(has_no_other_rows)


def has_saved_cells(grid: Grid) -> bool:
    """Whether every cell is text as `write` gives it: in brackets, or a float as Polars prints one."""
    for column in (grid.sheet.columns[j] for j in grid.columns):
        if column.dtype != pl.String:
            return False
        is_point = column == column.cast(pl.Float64, strict=False).cast(pl.String)
        if not (is_point | column.str.contains(r"^[\[{]")).fill_null(False).all():
            return False
    return True
