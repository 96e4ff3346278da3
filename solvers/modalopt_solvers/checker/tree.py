"""The walk over a proof, and the reading of its untrusted arrays."""

from collections.abc import Callable, Mapping, Sequence
from typing import TypeVar

import numpy as np

from modalopt_solvers.arrays import Array
from modalopt_solvers.certificate import Node

Region = TypeVar("Region")
Arrays = Mapping[str, Array]


class Rejected(Exception):
    """The certificate does not prove its claim."""


def demand(holds: object, reason: str) -> None:
    """Reject unless all of `holds` is true. Conditions are phrased so that NaN makes them false."""
    if not np.all(np.asarray(holds)):
        raise Rejected(reason)


def read(arrays: Arrays, name: str, *shape: int | None, dtype: type = np.float64) -> Array:
    """A finite array of the given type and shape, where None is any length."""
    demand(name in arrays, f"{name} is missing")
    array = np.asarray(arrays[name])
    fits = array.ndim == len(shape) and all(
        want in (None, got) for want, got in zip(shape, array.shape, strict=True)
    )
    demand(fits and array.dtype == dtype, f"{name} has the wrong shape or type")
    demand(np.isfinite(array), f"{name} is not finite")
    return array


def read_multipliers(arrays: Arrays, name: str, *shape: int | None) -> Array:
    """Like `read`, for floats that must be at least 0."""
    array = read(arrays, name, *shape)
    demand(array >= 0, f"a multiplier in {name} is negative")
    return array


def read_indices(arrays: Arrays, name: str, size: int, *shape: int | None) -> Array:
    """Like `read`, for whole numbers from 0 to `size` - 1."""
    array = read(arrays, name, *shape, dtype=np.int64)
    demand((array >= 0) & (array < size), f"an index in {name} is out of range")
    return array


def leaf_bounds(
    root: Node,
    whole: Region,
    splits: Mapping[str, Callable[[Region, Arrays], Sequence[Region]]],
    leaves: Mapping[str, Callable[[Region, Arrays], float]],
) -> list[float]:
    """The bound that each leaf proves on its region.

    A split's rule, and not the certificate, says which regions cover its own, so together the leaves'
    regions cover `whole`.
    """
    sizes = _subtree_sizes(root)
    bounds = []
    stack = [(root, whole)]
    while stack:
        node, region = stack.pop()
        if node.kind in splits:
            parts = splits[node.kind](region, node.arrays)
            demand(len(parts) == len(node.children), "a branch is missing")
            # The smaller branch is walked first, so that few regions wait in memory however deep the tree is.
            branches = zip(node.children, parts, strict=True)
            stack.extend(sorted(branches, key=lambda branch: sizes[branch[0]], reverse=True))
        else:
            demand(node.kind in leaves and not node.children, f"{node.kind!r} is not a known step of a proof")
            bounds.append(leaves[node.kind](region, node.arrays))
    demand(~np.isnan(bounds), "a bound is not a number")
    return bounds


def _subtree_sizes(root: Node) -> dict[Node, int]:
    sizes: dict[Node, int] = {}
    for node in reversed(list(root)):
        sizes[node] = 1 + sum(sizes[child] for child in node.children)
    return sizes
