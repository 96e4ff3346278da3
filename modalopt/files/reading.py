"""`read`: a table in any layout, from any container."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import takewhile
from os import PathLike
from pathlib import Path

from modalopt.data.ends import Bounds, Ends
from modalopt.data.index import index_of
from modalopt.data.table import ModalTable
from modalopt.files import layouts, parquet
from modalopt.files.frames import level_name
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
    """Read a table of distributions from a file or a frame.

    Bands, percentiles, long tables, cell notation, pairs of bounds and plain numbers are told apart by their
    headers and cells.

    Parameters
    ----------
    source : str, path, or pandas or polars DataFrame
        A CSV, TSV, Parquet, xlsx, R, Stata, SPSS or SAS file, or a frame.
    layout : str, default=None
        Overrides the guess. One of "points", "cells", "intervals", "bins", "buckets", "quantiles", "counts",
        "normal", "wide" and "long".
    bounds : tuple or dict of tuples, default=None
        `(low, high)`, for all variables or by variable. Open bins and missing tails reach to these values.
        Either may be None.
    tails : {"clip", "extend"}, default=None
        Closes the ends that `bounds` leaves open. "clip" puts their mass on the nearest known value, and
        "extend" continues it at the density of the bin beside it.
    columns : dict, default=None
        The roles of a long table's columns, such as `{"bin": "age", "weight": "2015"}`. The other roles are
        "variable", "lower", "upper", "le", "level" and "value".
    unit : str or list of str, default=None
        The column of unit names, or the columns whose values together name a unit. With an empty list, the
        units are numbered. By default, the column `unit` or a first column of names is taken.
    drop_incomplete : bool, default=False
        Whether to leave out the units that have a missing cell, instead of refusing them. This also leaves
        out a unit whose interval or histogram object, as in an R file, has bounds that fall.
    labels : str or list of str, default=()
        Columns to keep as annotations, even if they hold numbers.
    ambiguous : {"interval", "number", "set", "atom"}, default=None
        Whether `155,157` is an interval or a number, or `{1, 2}` a set or a weighted atom.
    decimal : {".", ","}, default=None
        The decimal mark, where the file does not show it.
    encoding : str, default=None
        The encoding of a text file that is not UTF-8, such as "cp1252".
    sheet : str, default=None
        The sheet of a workbook, or the object of an R file, where there are several.

    Returns
    -------
    ModalTable
        The table. Its `reading` says how the source was understood.

    Raises
    ------
    InputError
        If the source is faulty or has two readings. The message names the place and the remedy.

    Examples
    --------
    >>> import modalopt as mo
    >>> import pandas as pd
    >>> frame = pd.DataFrame({"town": ["Alta", "Moss"], "age 0-49": [70, 50], "age 50+": [30, 50]})
    >>> table = mo.read(frame, bounds=(0, 100))
    >>> print(table.reading)
    age: 2 bins from 'age 0-49' to 'age 50+', closed above at 100. Units are named by 'town'.
    >>> float(table["Moss", "age"].mean())
    50.0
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
        label_names=tuple(labels),
    )
    contents = layouts.contents(found, request)
    del found  # The text of a large file takes more room than its table.
    return contents.table(drop_incomplete, ends)


def _label_columns(sheet: Sheet, names: Iterable[str]) -> frozenset[int]:
    marked = {j for j, name in enumerate(sheet.header) if name.startswith(LABEL_PREFIX)}
    unmarked = (name for name in names if not matches(sheet.header, LABEL_PREFIX + name))
    return frozenset(marked.union(map(sheet.find, unmarked)))


def _index_width(source: object, header: list[str]) -> int:
    """How many of the first columns are a pandas index that has a name or several levels."""
    names: Sequence[object] = ()
    if (index := index_of(source)) is not None:
        names = index.names
    elif isinstance(source, str | PathLike) and Path(source).suffix.lower() in PARQUET:
        levels, saved = parquet.pandas_index(Path(source))
        names = [level["name"] if isinstance(level, dict) else saved.get(level) for level in levels]
    if list(names) == [None]:
        return 0
    named = {level_name(name, k) for k, name in enumerate(names)}
    return len(list(takewhile(named.__contains__, header)))
