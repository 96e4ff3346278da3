"""Class labels for the units of a table."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from modalopt.data.table import ModalTable, as_table
from modalopt_solvers.arrays import Array, Ints
from modalopt_solvers.errors import InputError


def aligned_labels(labels: Any, table: ModalTable) -> Array:
    """One label per unit, from a sequence in the table's order, the name of an annotation, or by unit name
    from a mapping or from a pandas Series that is indexed by text."""
    as_table(table)
    if isinstance(labels, str):
        if labels not in table.annotations:
            known = ", ".join(map(repr, table.annotations)) or "none"
            raise InputError(f"The table has no label column {labels!r}. It has: {known}.")
        labels = table.annotations[labels]
    elif isinstance(labels, Mapping) or (
        hasattr(labels, "iloc") and labels.ndim == 1 and _names_units(labels.index, table)
    ):
        by_name = {str(unit): label for unit, label in labels.items()}
        labels = [by_name.get(unit) for unit in table.units]
    # A list is read as objects first, since numpy would turn a NaN among strings into the text "nan".
    values = np.asarray(labels, dtype=None if isinstance(labels, np.ndarray) else object)
    values = values[:, 0] if values.shape == (len(table), 1) else values
    if values.shape != (len(table),):
        raise InputError(
            f"Give one label for each of the {len(table)} units; got labels of shape {values.shape}."
        )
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


def _names_units(index: Any, table: ModalTable) -> bool:
    return index.inferred_type == "string" and bool(index.isin(table.units).any())
