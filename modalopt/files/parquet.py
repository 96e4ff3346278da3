"""One Parquet file, with the index that pandas saved in it as its first columns."""

import json
from pathlib import Path
from typing import Any

import polars as pl

from modalopt.files.frames import from_polars, level_name
from modalopt_solvers.errors import InputError

MAX_CELLS = 500_000_000
PANDAS_INDEX = "__index_level_0__"
"""The field in which pandas saves an index that has no name."""
_DASK_INDEX = "__null_dask_index__"
"""The name that Dask gives to such an index."""


def read(path: Path) -> tuple[list[str], list[pl.Series]]:
    """The header and the columns, as the frame that was saved would give them."""
    header, rows = scan(path)
    if _length(rows) * len(header) > MAX_CELLS:
        raise InputError(f"{path} is over the limit of {MAX_CELLS:,} cells. Aggregate it first.")
    columns = list(map(from_polars, rows.collect()))
    has_plain_index = header[:1] == [""] and header[1:2] != [level_name(None, 1)]
    if has_plain_index and columns[0].equals(pl.int_range(len(columns[0]), eager=True)):
        return header[1:], columns[1:]  # An index that only counts the rows.
    return header, columns


def scan(path: Path) -> tuple[list[str], pl.LazyFrame]:
    """The header, and a scan whose columns are named by their position in it."""
    rows = pl.scan_parquet(path.resolve(), glob=False, hive_partitioning=False)
    fields = rows.collect_schema().names()
    try:
        index, saved_names = pandas_index(path)
        own = [(name, pl.nth(j)) for j, name in enumerate(fields) if name not in index]
        levels = []
        for k, level in enumerate(index):
            if isinstance(level, dict):
                levels += _range_level(level, rows)
            elif level in fields:
                levels.append((level_name(saved_names.get(level), k), pl.nth(fields.index(level))))
    except (LookupError, TypeError, ValueError) as error:
        raise InputError(f"{path} has damaged pandas metadata ({error!r}). Save it again.") from error
    taken = {name for name, _ in own}
    columns = [(name, level) for name, level in levels if name not in taken] + own
    header = ["" if name in (None, _DASK_INDEX) else str(name) for name, _ in columns]
    return header, rows.select(column.alias(str(j)) for j, (_, column) in enumerate(columns))


def pandas_index(path: Path) -> tuple[list[Any], dict[str, Any]]:
    """The levels of the index, each a field or the description of a range, and the name of each field."""
    with path.open("rb") as stream:
        saved = pl.read_parquet_metadata(stream).get("pandas")
    if saved is None:
        return [PANDAS_INDEX], {}
    metadata = json.loads(saved)
    names = {column.get("field_name", column["name"]): column["name"] for column in metadata["columns"]}
    return metadata["index_columns"], names


def _range_level(level: dict[str, Any], rows: pl.LazyFrame) -> list[tuple[Any, pl.Expr]]:
    """A RangeIndex, unless it only counts the rows or describes a larger frame of which this is a part."""
    values = range(level["start"], level["stop"], level["step"])
    if (level["name"] is None and values == range(len(values))) or len(values) != _length(rows):
        return []
    return [(level["name"], pl.int_range(pl.len()) * values.step + values.start)]


def _length(rows: pl.LazyFrame) -> int:
    return int(rows.select(pl.len()).collect().item())
