"""`read`: a table in any layout, from any container."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import takewhile
from os import PathLike
from pathlib import Path

from modalopt.data.ends import Bounds, Ends
from modalopt.data.index import index_of
from modalopt.data.table import ModalTable
from modalopt.files import layouts, parquet
from modalopt.files.layouts.bound_rows import saved_numbers
from modalopt.files.layouts.headings import flattened
from modalopt.files.layouts.request import Request, found_columns, found_roles
from modalopt.files.names import LABEL_PREFIX, matches
from modalopt.files.notation import READINGS
from modalopt.files.sheet import PARQUET, Sheet, load
from modalopt_solvers.errors import check_choice


def read(
    source: object,
    *,
    layout: str | None = None,
    bounds: Bounds = None,
    tails: str | None = None,
    columns: Mapping[str, str | Sequence[str]] | None = None,
    unit: str | Sequence[str] | None = None,
    drop_incomplete: bool = False,
    labels: str | Iterable[str] = (),
    ambiguous: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
) -> ModalTable:
    """Read a table from a file, or from a pandas or polars frame. Its `reading` says how it was understood.

    Bands, percentiles, long tables, cell notation, column pairs and plain numbers are told apart by themselves.

    Args:
        layout: overrides the guess: "points", "cells", "intervals", "bins", "buckets", "quantiles", "counts",
            "normal", "wide" or "long".
        bounds: `(low, high)`, or a dict of them by variable, which closes open bins and missing tails. Either
            may be None.
        tails: "clip" puts the mass beyond the outer percentiles on them; "extend" continues the outer slopes.
        columns: the roles of a long table's columns, such as `{"bin": "age", "weight": "2015"}`. The other
            roles are "variable", "lower", "upper", "le", "level" and "value".
        unit: the column of unit names, or a list of columns whose values together name a unit. With an empty
            list, the units are numbered.
        drop_incomplete: leave out the units that have a missing cell, instead of refusing them.
        labels: columns to keep as annotations even if they hold numbers.
        ambiguous: whether `155,157` is an "interval" or a "number", or `{1, 2}` a "set" or an "atom".
        decimal: the decimal mark, "." or ",", where the file does not show it.
        encoding: of a text file that is not UTF-8.
        sheet: the sheet of a workbook, or the object of an R file, where there are several.
    """
    if layout is not None:
        check_choice("layout", layout, layouts.NAMES)
    if ambiguous is not None:
        check_choice("ambiguous", ambiguous, READINGS)
    if decimal is not None:
        check_choice("decimal", decimal, (".", ","))
    ends = Ends.of(bounds, tails)
    labels = [labels] if isinstance(labels, str) else list(labels)
    may_need_text = layout is not None or unit is not None or columns or labels or decimal == ","
    found = load(source, encoding, sheet, decimal, floats=None if may_need_text else saved_numbers)
    if layout != "points":
        found = flattened(found)
    request = Request(
        layout=layout,
        units=None if unit is None else found_columns(found, unit),
        roles=found_roles(found, columns),
        labels=_label_columns(found, labels),
        index=_index_width(source, found.header),
        ends=ends,
        drop_incomplete=drop_incomplete,
        decimal=decimal,
        ambiguous=ambiguous,
    )
    contents = layouts.contents(found, request)
    del found  # The text of a large file takes more room than its table.
    return contents.table(drop_incomplete, ends)


def _label_columns(sheet: Sheet, names: Iterable[str]) -> frozenset[int]:
    marked = {j for j, name in enumerate(sheet.header) if name.startswith(LABEL_PREFIX)}
    unmarked = (name for name in names if not matches(sheet.header, LABEL_PREFIX + name))
    return frozenset(marked.union(map(sheet.find, unmarked)))


def _index_width(source: object, header: list[str]) -> int:
    """How many of the first columns are the named levels of a pandas index, in a frame or a Parquet file."""
    names: Iterable[object] = ()
    if (index := index_of(source)) is not None:
        names = index.names
    elif isinstance(source, str | PathLike) and Path(source).suffix.lower() in PARQUET:
        levels, saved = parquet.pandas_index(Path(source))
        names = [level["name"] if isinstance(level, dict) else saved.get(level) for level in levels]
    named = {str(name) for name in names if name is not None}
    return len(list(takewhile(named.__contains__, header)))
