"""`read`: a table from any form, in any container."""

from collections.abc import Iterable
from os import PathLike
from pathlib import Path

from modalopt.data.table import ModalTable
from modalopt.files import histdawass
from modalopt.files.layouts.long import is_long, read_long
from modalopt.files.layouts.wide import read_wide
from modalopt.files.names import LABEL_PREFIX, matches
from modalopt.files.notation import READINGS
from modalopt.files.sheet import load
from modalopt_solvers.errors import check_choice


def read(
    source: object,
    *,
    drop_incomplete: bool = False,
    labels: str | Iterable[str] = (),
    unit: str | None = None,
    ambiguous: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
) -> ModalTable:
    """Read a table from CSV, TSV, Parquet, xlsx or RData, or from a pandas or polars frame.

    The long form, cell notation, column pairs and plain numbers are told apart by themselves.

    Args:
        drop_incomplete: leave out the units that have a missing cell, instead of refusing them.
        labels: columns to keep as annotations even if they hold numbers.
        unit: the column of unit names, where it is not found by itself.
        ambiguous: whether `155,157` is an "interval" or a "number", or `{1, 2}` a "set" or an "atom".
        decimal: the decimal mark, "." or ",", where the file does not show it.
        encoding: of a text file that is not UTF-8.
        sheet: the sheet of a workbook, or the object of an RData file, where there are several.
    """
    if ambiguous is not None:
        check_choice("ambiguous", ambiguous, READINGS)
    if isinstance(source, str | PathLike) and Path(source).suffix.lower() in histdawass.SUFFIXES:
        return histdawass.read_math(Path(source), sheet).table(drop_incomplete)
    found = load(source, encoding, sheet)
    marked = {j for j, name in enumerate(found.header) if name.startswith(LABEL_PREFIX)}
    for name in [labels] if isinstance(labels, str) else labels:
        if not matches(found.header, LABEL_PREFIX + name):
            marked.add(found.find(name))
    if is_long(found.header):
        contents = read_long(found, decimal, unit, marked)
    else:
        contents = read_wide(found, decimal, unit, marked, ambiguous)
    del found  # The text of a large file takes more room than its table.
    return contents.table(drop_incomplete)
