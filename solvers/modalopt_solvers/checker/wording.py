"""The parts of a problem as text. Different problems get different text, and a name cannot pose as more of it."""

import hashlib
import re
from collections.abc import Callable, Iterable, Mapping, Sequence

import numpy as np

from modalopt_solvers.arrays import Array, Floats

Entries = Sequence[str] | Mapping[int, str]
"""The names of the entries of x, or of those that are in use."""

MOST_LISTED = 12
"""A longer list of things given per unit is cut short, and identified by its fingerprint."""
_PLAIN_NAME = re.compile(r"[A-Za-z0-9_.]+")


def number(value: float) -> str:
    """The shortest text that reads back as the same float."""
    return repr(float(value) + 0.0).removesuffix(".0")  # Adding 0 turns -0 into 0.


def name(text: str) -> str:
    """In quotes and with escapes, unless it is one plain word."""
    return text if _PLAIN_NAME.fullmatch(text) else repr(text)


def names(texts: Iterable[str]) -> str:
    return ", ".join(map(name, texts))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def fingerprint(*arrays: Array) -> str:
    """128 bits of the SHA-256 of the arrays' shapes and entries."""
    digest = hashlib.sha256()
    for array in arrays:
        digest.update(repr(array.shape).encode())
        digest.update(np.ascontiguousarray(array, array.dtype.newbyteorder("<")).data)
    return f"fingerprint {digest.hexdigest()[:32]}"


def abbreviated(count: int, item: Callable[[int], str], *arrays: Array) -> str:
    """The first of `count` items. If there are more, the fingerprint of the `arrays` that hold them all."""
    shown = ", ".join(map(item, range(min(count, MOST_LISTED))))
    if count <= MOST_LISTED:
        return shown
    return f"{shown} and {count - MOST_LISTED:,} more ({fingerprint(*arrays)})"


def constraint(row: Floats, entries: Entries, equality: bool, constant: float = 0) -> str:
    """The line for `row` x + `constant` = 0 or >= 0, where `entries` names the entries of x."""
    columns = np.flatnonzero(row)
    relation = "=" if equality else ">="
    if len(columns) and row[columns].max() < 0:
        row, constant = -row, -constant
        relation = "=" if equality else "<="
    terms = []
    for column, coefficient in zip(columns.tolist(), row[columns].tolist(), strict=True):
        factor = "" if abs(coefficient) == 1 else f"{number(abs(coefficient))} "
        sign = "-" if coefficient < 0 else "+"
        terms.append(f"{sign} {factor}{entries[column]}")
    left = " ".join(terms).removeprefix("+ ") or "0"
    return f"subject to {left} {relation} {number(-constant)}"


def cone(equalities: Floats, inequalities: Floats, entries: Entries) -> list[str]:
    """The lines for Ax = 0 and Gx >= 0."""
    return [
        *(constraint(row, entries, equality=True) for row in equalities),
        *(constraint(row, entries, equality=False) for row in inequalities),
    ]


def links(must: Array, cannot: Array, unit: Callable[[int], str]) -> list[str]:
    """The lines for pairs of units that must, or must not, share a cluster."""
    return [
        *(f"subject to {unit(i)} and {unit(j)} in one cluster" for i, j in must.tolist()),
        *(f"subject to {unit(i)} and {unit(j)} in different clusters" for i, j in cannot.tolist()),
    ]


def size_bounds(least: Floats, most: Floats, clusters: Iterable[str]) -> list[str]:
    return [
        f"subject to {number(low)} <= sizes[{cluster}] <= {number(high)}"
        for low, high, cluster in zip(least, most, clusters, strict=True)
    ]
