"""Labels, groups, weights and responses, put in the order of a table's units."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeAlias, overload

import numpy as np
from numpy.typing import ArrayLike

from modalopt.data.index import index_of, is_numbered, rows_by_index, rows_by_name
from modalopt.data.listing import listed
from modalopt.data.table import ModalTable, as_table
from modalopt_solvers.arrays import Array, Floats, Ints, as_floats, unmasked
from modalopt_solvers.errors import InputError

PerUnit: TypeAlias = ArrayLike | Sequence[object] | Mapping[Any, object] | str
"""One entry for each unit: in the table's order, under the units' names, or as the name of an annotation.

`ArrayLike` covers a pandas Series and a frame of one column, which are matched by their index.
"""

MISSING_TEXTS = ("", "<NA>")


@overload
def align(values: ModalTable, table: ModalTable) -> ModalTable: ...
@overload
def align(values: PerUnit, table: ModalTable) -> Array: ...
def align(values: PerUnit | ModalTable, table: ModalTable) -> Array | ModalTable:
    """Put values that are given for each unit in the order of a table's units.

    Labels, groups, weights and responses are matched to the units by this rule everywhere. Call it yourself before
    you hand them to a tool that goes by position, such as scikit-learn's `train_test_split`.

    Parameters
    ----------
    values : array-like of shape (n,), str, mapping, pandas.Series, pandas.DataFrame or ModalTable
        A sequence is taken in the table's order, and a string names one of its annotations. The keys of a
        mapping, the index of a Series or of a frame of one column, and the units of a table are matched by name.
        Keys that name no unit are passed over. pandas' default index goes by position.
    table : ModalTable
        The table whose n units give the order.

    Returns
    -------
    ndarray of shape (n,) or ModalTable
        A table if `values` is one.

    Raises
    ------
    InputError
        If a unit has no entry, or more than one.

    Examples
    --------
    >>> import modalopt as mo
    >>> table = mo.ModalTable.from_points([[1], [2]], units=["a", "b"])
    >>> mo.align({"b": 20, "a": 10}, table).tolist()
    [10, 20]
    """
    if isinstance(values, ModalTable):
        return aligned_units(values, table, "cells")
    entries = per_unit(values, table, "values")
    return np.array(entries.tolist()) if entries.dtype == object else entries


def per_unit(given: PerUnit, table: ModalTable, what: str) -> Array:
    """A new array with one entry for each unit, in the table's order. `what` names the entries in an error."""
    as_table(table)
    entries, rows = _entries(given, table, what)
    # A list is read as objects, since numpy would turn a NaN among strings into the text "nan".
    values = np.array(entries, dtype=None if isinstance(entries, np.ndarray) else object)
    if rows is not None:
        values = values[rows]
    if values.shape == (len(table), 1):
        values = values[:, 0]
    if values.shape != (len(table),):
        raise InputError(
            f"Give {len(table)} {what}, one for each of the {len(table)} units; got shape {values.shape}."
        )
    return values


def _entries(given: Any, table: ModalTable, what: str) -> tuple[Any, Ints | None]:
    """The entries without their names, and each unit's position among them, or None if they are in order."""
    if isinstance(given, str):
        if given not in table.annotations:
            known = listed(list(table.annotations), most=20) or "none"
            raise InputError(f"The table has no label column {given!r}. It has: {known}.")
        return table.annotations[given], None
    if isinstance(given, Mapping):
        return list(given.values()), rows_by_name(list(given), table.units, what)
    if isinstance(given, ModalTable):
        return np.asarray(aligned_units(given, table, what)), None
    index = index_of(given)
    if index is not None:
        return given.to_numpy(), rows_by_index(index, table.units, what, table.origins)
    return unmasked(given), None


def unit_numbers(given: PerUnit, table: ModalTable, what: str) -> Floats:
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
    has_default_names = is_numbered(other.units) and set(other.units).isdisjoint(table.units)
    if not (has_default_names and len(other) == len(table)):
        rows = rows_by_name(other.units, table.units, what, table.origins)
        if rows is not None:
            other = other.select(rows)
    return replace(other, units=table.units)


def aligned_labels(labels: PerUnit, table: ModalTable, what: str = "labels") -> Array:
    """One label for each unit, in the table's order. They are all text or all numbers, and none is missing."""
    values = per_unit(labels, table, what)
    if values.dtype.kind in "biu":  # Booleans and integers cannot be missing.
        return values
    if values.dtype.kind == "U" and not np.isin(np.strings.strip(values), MISSING_TEXTS).any():
        return values
    entries = values.tolist()
    if _are_plain_labels(entries):
        return np.array(entries)
    kind = str if isinstance(entries[0], str) else int | float | np.number | np.bool_
    for unit, label in zip(table.units, entries, strict=True):
        # pandas' NA is known by its text, since it cannot be compared. Only NaN differs from itself.
        if label is None or str(label).strip() in MISSING_TEXTS or label != label:
            raise InputError(f"Unit {unit!r} has no label. Give it one, or leave the unit out.")
        if not isinstance(label, kind):
            raise InputError(
                f"Unit {unit!r} has the label {label!r}. Labels must be all text or all numbers."
            )
    return np.array(entries)


def _are_plain_labels(entries: list[Any]) -> bool:
    """Whether they are all text or all numbers, with none missing. Only the distinct ones need a look."""
    kinds = set(map(type, entries))
    if kinds == {str}:
        return not any(label.strip() in MISSING_TEXTS for label in set(entries))
    return kinds <= {int, float} and all(label == label for label in set(entries))


def are_small_integers(labels: Array, limit: int) -> bool:
    """Whether they are whole numbers from 0 to below the limit, or booleans."""
    return labels.dtype.kind in "biu" and bool(labels.min() >= 0 and labels.max() < limit)


def classes_and_codes(labels: Array) -> tuple[Array, Ints]:
    """The sorted distinct labels, and each label's position among them."""
    if not are_small_integers(labels, len(labels)):
        classes = np.unique(labels)
        return classes, classes.searchsorted(labels)
    numbers = labels.astype(np.int64)
    occurs = np.bincount(numbers) > 0
    codes = numbers if occurs.all() else (occurs.cumsum() - 1)[numbers]
    return np.flatnonzero(occurs).astype(labels.dtype), codes


def encode_labels(labels: PerUnit, table: ModalTable) -> tuple[Array, Ints]:
    """The sorted classes, of which there must be two or more, and each unit's position among them."""
    classes, codes = classes_and_codes(aligned_labels(labels, table))
    if len(classes) < 2:
        raise InputError(
            f"All units are in one class, {classes.tolist()[0]!r}; a discriminant needs two or more."
        )
    return classes, codes
