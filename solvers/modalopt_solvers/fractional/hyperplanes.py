"""Branching on hyperplanes through the origin. A region is the rows that it adds to the cone."""

from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np

from modalopt_solvers.arrays import Floats
from modalopt_solvers.branching import Branch, branch_and_bound
from modalopt_solvers.certificate import Node
from modalopt_solvers.fractional.pencil import Mirror
from modalopt_solvers.fractional.search import Search

Wedge: TypeAlias = Branch[Floats]


def explore(search: Search, expand: Callable[[Wedge], Sequence[Wedge]], method: str) -> None:
    def submit(proof: Node, level: float) -> None:
        if level < search.bound:
            search.accept(proof, method)

    branch_and_bound(Branch(np.zeros((0, search.pencil.size))), expand, submit, search.clock)


def split(wedge: Wedge, normal: Floats, mirror: Mirror | None = None) -> Sequence[Wedge]:
    """The sides that need a bound. With `mirror`, the second is the image of the first and takes its proof."""

    def join(proofs: tuple[Node, ...]) -> Node:
        return Node(
            "hyperplane", {"normal": normal}, (proofs[0], _mirrored(proofs[0], mirror)) if mirror else proofs
        )

    return wedge.split(
        [np.vstack([wedge.region, side]) for side in ([normal] if mirror else [normal, -normal])], join
    )


def _mirrored(node: Node, mirror: Mirror) -> Node:
    arrays = dict(node.arrays)
    if "normal" in arrays:
        arrays["normal"] = mirror(arrays["normal"])
    if "among" in arrays:
        signs, among = int((mirror.signs > 0).sum()), arrays["among"]
        arrays["among"] = np.where(among < signs, (among + signs // 2) % max(signs, 1), among)
    return Node(node.kind, arrays, tuple(_mirrored(child, mirror) for child in node.children))
