"""Branching on hyperplanes through the origin, which the semidefinite and the spatial bounds share."""

from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np

from modalopt_solvers.arrays import Floats
from modalopt_solvers.branching import Branch, branch_and_bound
from modalopt_solvers.certificate import Node
from modalopt_solvers.incumbent import Outcome
from modalopt_solvers.ratio.factors import eigenpairs
from modalopt_solvers.ratio.mirror import Mirror
from modalopt_solvers.ratio.pencil import Pencil
from modalopt_solvers.ratio.search import RatioSearch

Subcone: TypeAlias = Branch[Floats]
"""A node of the search. Its region is the rows that it adds to the cone."""

CLEARANCE = 0.5
"""In standard deviations of the cloud. A cut that keeps further from a maximum takes only a thin slice off its node."""
LEAST_MASS = 1e-12
"""Keeps moments that are nearly 0 from being divided by."""


def explore(search: RatioSearch, expand: Callable[[Subcone], Sequence[Subcone]], method: str) -> Outcome:
    """Branch and bound from the whole cone."""

    def submit(proof: Node, bound: float) -> None:
        if bound < search.incumbent.bound:
            search.submit(proof, method)

    root = Branch(np.zeros((0, search.pencil.size)))
    branch_and_bound(root, expand, submit, search.clock)
    return Outcome.PROVED if search.incumbent.closed else Outcome.GAVE_UP


def split(node: Subcone, normal: Floats, mirror: Mirror | None = None) -> Sequence[Subcone]:
    """The sides that need a bound. With `mirror`, the second is the image of the first and takes its proof."""

    def join(proofs: tuple[Node, ...]) -> Node:
        if mirror:
            proofs = (proofs[0], _mirrored(proofs[0], mirror))
        return Node("hyperplane", {"normal": normal}, proofs)

    sides = [normal] if mirror else [normal, -normal]
    return node.split([np.vstack([node.region, side]) for side in sides], join)


def across_cloud(
    pencil: Pencil, branches: Floats, cloud: Floats, avoided: Floats | None = None
) -> tuple[Floats, Mirror | None]:
    """Read the moments FF', for F = `cloud`, as a cloud of points, and cut through its mean across its longest axis.

    The cut keeps clear of the point `avoided`, since a side that only just missed a maximum
    would have next to no margin.
    """
    inner = pencil.signed + pencil.rows.sum(axis=0) + branches.sum(axis=0)
    heights = inner @ cloud
    mass = max(heights @ heights, LEAST_MASS)
    mean = cloud @ heights / mass
    spread = cloud - np.outer(mean, heights)
    normal = pencil.regular @ longest_axis(pencil, spread)
    normal, mirror = with_mirror(pencil, branches, normal - inner * (normal @ mean))
    if mirror is None and avoided is not None and inner @ avoided > 0:
        deviation = np.linalg.norm(normal @ spread) / np.sqrt(mass)
        distance = normal @ avoided / (inner @ avoided)
        normal += inner * np.copysign(max(CLEARANCE * deviation - abs(distance), 0), distance)
    return normal, mirror


def longest_axis(pencil: Pencil, spread: Floats) -> Floats:
    """That of the moments FF', for F = `spread`, as W measures it."""
    _, axes = eigenpairs(spread.T @ pencil.regular @ spread)
    return spread @ axes[:, -1]


def between(pencil: Pencil, first: Floats, second: Floats) -> Floats:
    """The hyperplane that halves the angle between two points, as W measures it."""
    first, second = (x / np.sqrt(x @ pencil.regular @ x) for x in (first, second))
    return pencil.regular @ (first - second)


def with_mirror(pencil: Pencil, branches: Floats, normal: Floats) -> tuple[Floats, Mirror | None]:
    """The normal at size 1. If the mirror nearly swaps its sides, it is made to do so, and comes with the mirror."""
    normal = normal / (np.abs(normal).max() or 1)
    mirror = pencil.mirror
    if mirror and not len(branches) and mirror(normal) @ normal < 0:
        return (normal - mirror(normal)) / 2, mirror
    return normal, None


def _mirrored(proof: Node, mirror: Mirror) -> Node:
    arrays = dict(proof.arrays)
    if "normal" in arrays:
        arrays["normal"] = mirror(arrays["normal"])
    if "among" in arrays:
        # The first rows of H are the signed coordinates, whose halves trade places. The others keep theirs.
        signs = int(np.count_nonzero(mirror.signs > 0))
        among = arrays["among"]
        swapped = (among + signs // 2) % max(signs, 1)
        arrays["among"] = np.where(among < signs, swapped, among)
    return Node(proof.kind, arrays, tuple(_mirrored(child, mirror) for child in proof.children))
