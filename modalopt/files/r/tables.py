"""The tables in an R file: data frames, matrices, and the classes of HistDAWass, MAINT.Data and RSDA."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import TypeAlias

import numpy as np
import polars as pl

from modalopt.data.construction import place
from modalopt.data.listing import listed
from modalopt.data.options import pasted
from modalopt.files import typed
from modalopt.files.names import LABEL_PREFIX, matches
from modalopt.files.r import columns, objects
from modalopt.files.r.objects import RObject
from modalopt_solvers.errors import InputError

SUFFIXES = (".rdata", ".rda", ".rds")
Table: TypeAlias = tuple[list[str], list[pl.Series]]
"""A header and its columns."""
_STARTS_AS_VALUE = r"^\s*[\[\]({]|^\s*[-+.0-9]+\s*,\s*[-+.0-9]+\s*$"


def read(path: Path, name: str | None, encoding: str | None) -> Table:
    """The table called `name`, or the only one in the file. Row names come first, under an empty header."""
    try:
        tables = dict(_tables(objects.parse(path, encoding)))
        table = tables[_chosen(tables, name, path)]
        reader = _reader(table)
        assert reader is not None
        return reader(table)
    except (InputError, UnicodeError):
        raise
    except (AttributeError, LookupError, TypeError, ValueError) as error:  # An object is unlike its class.
        raise objects.damaged(path, error) from error


def _reader(value: RObject) -> Callable[[RObject], Table] | None:
    """How to read a value, if it is a table."""
    if value.inherits("MatH"):
        return _of_math
    if value.inherits("IData"):
        return _of_idata
    if value.inherits("data.frame"):
        return _of_frame
    if {"meta", "sym.var.types"} <= set(
        value.members()
    ):  # RSDA's `sym.data.table`, which may lack its class.
        return _of_sym_data_table
    if len(value.attribute_texts("dim")) == 2:
        return _of_matrix
    return None


def _tables(found: dict[str, RObject]) -> Iterator[tuple[str, RObject]]:
    """The tables among these objects, and as `list$member` those in their named lists."""
    for name, value in found.items():
        if _reader(value):
            yield name, value
        else:
            yield from ((f"{name}${key}", part) for key, part in value.members().items() if _reader(part))


def _chosen(tables: dict[str, RObject], name: str | None, path: Path) -> str:
    if not tables:
        raise InputError(
            f"{path} holds no data frame, matrix, MatH, IData or sym.data.table. In R, convert the object to a "
            "data frame with a row per unit, and save that."
        )
    if name is None:
        # A workspace often keeps the raw data beside the histograms that were made from them.
        candidates = [key for key, table in tables.items() if table.inherits("MatH")] or list(tables)
    else:
        candidates = [key for key in tables if key == name] or [
            key for key in tables if key.partition("$")[2] == name
        ]
    if len(candidates) != 1:
        example = pasted(sheet=(candidates or list(tables))[0])
        raise InputError(
            f"{path} holds the tables {listed(list(tables), 20)}. Name one, as with the option {example}."
        )
    return candidates[0]


def _of_frame(frame: RObject) -> Table:
    row_names = frame.attributes["row.names"]
    is_compact = row_names.kind == "INT" and len(row_names) == 2 and np.isnan(row_names.numbers()[0])
    count = abs(int(row_names.numbers()[1])) if is_compact else len(row_names)
    units = [] if is_compact else row_names.names()
    concepts = frame.attribute_texts("concept")  # Where RSDA keeps the row names of a tibble.
    if _only_count(units) and len(concepts) == count:
        units = concepts
    return _converted(list(_flattened(frame, "")), units, count)


def _flattened(frame: RObject, prefix: str) -> Iterator[tuple[str, RObject]]:
    """The vectors of a frame. Those of a frame or matrix inside it are named `outer.inner`, as R prints them."""
    for name, vector in zip(frame.attribute_texts("names"), frame.items(), strict=True):
        if vector.inherits("data.frame"):
            yield from _flattened(vector, f"{prefix}{name}.")
        elif len(vector.attribute_texts("dim")) == 2:
            parts = _matrix_columns(vector, "")
            for inner, part in parts:
                yield prefix + name if len(parts) == 1 else f"{prefix}{name}.{inner}", part
        else:
            yield prefix + name, vector


def _of_matrix(matrix: RObject) -> Table:
    return _converted(_matrix_columns(matrix, "V"), _dimnames(matrix, 0), _shape(matrix)[0])


def _of_math(table: RObject) -> Table:
    matrix = table.attributes["M"]
    count = _shape(matrix)[0]
    units = _dimnames(matrix, 0) or [f"I{i + 1}" for i in range(count)]
    return _converted(_matrix_columns(matrix, "X"), units, count, always_named=True)


def _of_idata(table: RObject) -> Table:
    """MAINT.Data keeps each interval as its midpoint and the logarithm of its range."""
    midpoints, log_ranges = (table.attributes[slot].items() for slot in ("MidP", "LogR"))
    found = [pl.Series(table.attribute_texts("ObsNames"), dtype=pl.String)]
    for midpoint, log_range in zip(midpoints, log_ranges, strict=True):
        radius = np.exp(log_range.numbers()) / 2
        found.append(typed.intervals(midpoint.numbers() - radius, midpoint.numbers() + radius))
    header = ["", *table.attribute_texts("VarNames")]
    if len(header) != len(found) or len(set(map(len, found))) != 1:
        raise ValueError("the slots of an IData object differ in size")
    return header, found


def _of_sym_data_table(table: RObject) -> Table:
    """Its `meta` is the table as in RSDA's CSV, with the marker columns."""
    return _of_frame(table.members()["meta"])


def _shape(matrix: RObject) -> tuple[int, int]:
    rows, width = map(int, matrix.attributes["dim"].numbers())
    if rows * width != len(matrix):
        raise ValueError("a matrix does not fill its dimensions")
    return rows, width


def _dimnames(matrix: RObject, axis: int) -> list[str]:
    sides = matrix.attributes.get("dimnames")
    return [] if sides is None else sides.items()[axis].names()


def _matrix_columns(matrix: RObject, stem: str) -> list[tuple[str, RObject]]:
    """Columns that have no name are numbered after `stem`."""
    rows, width = _shape(matrix)
    if not rows:
        return []
    given = _dimnames(matrix, 1) or [""] * width
    return [(given[j] or f"{stem}{j + 1}", matrix.part(j * rows, (j + 1) * rows)) for j in range(width)]


def _converted(
    vectors: list[tuple[str, RObject]], units: list[str], count: int, always_named: bool = False
) -> Table:
    """The table of these vectors, each of `count` rows. `units` are its row names, if it has any."""

    def where(name: str, i: int) -> str:
        return place(units[i] if units else str(i + 1), name)

    header, found = [], []
    for name, vector in vectors:
        title, column = columns.convert(name, vector, partial(where, name))
        if len(column) != count:
            raise InputError(
                f"Column {name!r} has {len(column):,} values for {count:,} rows. Remove it in R."
            )
        header.append(title)
        found.append(column)
    if not found or (_only_count(units) and not always_named and _may_name_units(header, found[0])):
        return header, found
    names = pl.Series(units, dtype=pl.String) if units else pl.int_range(1, count + 1, eager=True)
    return ["", *header], [names, *found]


def _only_count(row_names: list[str]) -> bool:
    """Whether these are the row names that R gives by itself."""
    return all(name == str(i) for i, name in enumerate(row_names, start=1))


def _may_name_units(header: list[str], first: pl.Series) -> bool:
    """Whether the table may have names of its own, which R's row numbers must not displace."""
    if matches(header, "unit"):
        return True
    if first.dtype in (typed.CELLS, pl.Boolean) or header[0].startswith(LABEL_PREFIX):
        return False
    if first.dtype.is_float():
        return bool((first == first.round()).all())
    if first.dtype in (pl.String, pl.Categorical):
        return not first.cast(pl.String).str.contains(_STARTS_AS_VALUE).any()
    return True
