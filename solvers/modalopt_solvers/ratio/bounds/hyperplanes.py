"""Branching on hyperplanes through the origin, which the semidefinite and the spatial bounds share."""

from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np

from modalopt_solvers.arrays import Floats
from modalopt_solvers.branching import Branch, branch_and_bound
from modalopt_solvers.certificate import Node
from modalopt_solvers.incumbent import Outcome
from modalopt_solvers.ratio.mirror import Mirror
from modalopt_solvers.ratio.search import RatioSearch

Subcone: TypeAlias = Branch[Floats]
"""A node of the search. Its region is the rows that it adds to the cone."""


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
