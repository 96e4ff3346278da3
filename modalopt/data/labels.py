"""Labels, groups, weights and responses, put in the order of a table's units."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from modalopt.data.index import index_of, is_numbered, rows_by_index, rows_by_name
from modalopt.data.table import ModalTable, as_table
from modalopt_solvers.arrays import Array, Floats, Ints, as_floats
from modalopt_solvers.errors import InputError


def align(values: Any, table: ModalTable) -> Any:
    """`values`, one for each unit, in the table's order: as an array, or as a table if they are one.

    They may be a sequence in that order, the name of an annotation, or a mapping, a pandas Series, a frame of
    one column or a table whose keys name the units. pandas' default index goes by position.
    """
    if isinstance(values, ModalTable):
        return aligned_units(values, table, "cells")
    entries = per_unit(values, table, "values")
    return np.array(entries.tolist()) if entries.dtype == object else entries


def per_unit(given: Any, table: ModalTable, what: str) -> Array:
    """One entry for each unit, in the table's order. `what` names the entries in an error."""
    as_table(table)
    rows = None
    if isinstance(given, str):
        if given not in table.annotations:
            known = ", ".join(map(repr, table.annotations)) or "none"
            raise InputError(f"The table has no label column {given!r}. It has: {known}.")
        given = table.annotations[given]
    elif isinstance(given, Mapping):
        rows, given = rows_by_name(list(given), table.units, what), list(given.values())
    elif (index := index_of(given)) is not None:
        rows, given = rows_by_index(index, table.units, what, table.origins), given.to_numpy()
    # A list is read as objects, since numpy would turn a NaN among strings into the text "nan".
    values = np.asarray(given, dtype=None if isinstance(given, np.ndarray) else object)
    if rows is not None:
        values = values[rows]
    if values.shape == (len(table), 1):
        values = values[:, 0]
    if values.shape != (len(table),):
        raise InputError(
            f"Give {len(table)} {what}, one for each of the {len(table)} units; got shape {values.shape}."
        )
    return values


def unit_numbers(given: Any, table: ModalTable, what: str) -> Floats:
    """One finite number for each unit, in the table's order."""
    numbers = as_floats(per_unit(given, table, what), f"The {what}")
    if not np.isfinite(numbers).all():
        at = int(np.isfinite(numbers).argmin())
        raise InputError(
            f"Unit {table.units[at]!r} has {numbers[at]} among the {what}. Give a finite number."
        )
    return numbers


def aligned_units(other: ModalTable, table: ModalTable, what: str) -> ModalTable:
    """`other` with the units of `table`. Numbered units are its default index, unless they name some of those."""
    as_table(table)
    if other.units == table.units:
        return other
    unnamed = (
        len(other) == len(table) and is_numbered(other.units) and set(other.units).isdisjoint(table.units)
    )
    rows = None if unnamed else rows_by_name(other.units, table.units, what, table.origins)
    return replace(other if rows is None else other.select(rows), units=table.units)


def aligned_labels(labels: Any, table: ModalTable, what: str = "labels") -> Array:
    """One label for each unit, in the table's order. They are all text or all numbers, and none is missing."""
    values = per_unit(labels, table, what)
    if values.dtype.kind in "biu":
        return values
    listed = values.tolist()
    for unit, label in zip(table.units, listed, strict=True):
        if label is None or str(label).strip() in ("", "<NA>") or label != label:
            raise InputError(f"Unit {unit!r} has no label. Give it one, or leave the unit out.")
        if not isinstance(label, str if isinstance(listed[0], str) else int | float | np.number | np.bool_):
            raise InputError(
                f"Unit {unit!r} has the label {label!r}. Labels must be all text or all numbers."
            )
    return np.array(listed)


def encode_labels(labels: Any, table: ModalTable) -> tuple[Array, Ints]:
    """The sorted classes, of which there must be two or more, and each unit's position among them."""
    classes, codes = np.unique(aligned_labels(labels, table), return_inverse=True)
    if len(classes) < 2:
        raise InputError(
            f"All units are in one class, {classes.tolist()[0]!r}; a discriminant needs two or more."
        )
    return classes, codes
