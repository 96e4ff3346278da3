"""Best-first branch and bound on hyperplanes, for any relaxation whose multipliers make a `products` leaf."""

import heapq
import itertools
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from modalopt_solvers.arrays import Floats
from modalopt_solvers.certificate import Node
from modalopt_solvers.fractional.pencil import Mirror
from modalopt_solvers.fractional.search import Search


@dataclass(eq=False)
class Branch:
    """The part of the cone where `rows` x >= 0, with the best leaf found for it."""

    rows: Floats
    leaf: Node | None = None
    level: float = np.inf
    children: Sequence["Branch"] = ()
    mirror: Mirror | None = None
    """Set if the second side of the split is the mirror image of the first, and so is not searched."""

    def offer(self, leaf: Node, level: float) -> None:
        if level < self.level:
            self.leaf, self.level = leaf, level

    def split(self, normal: Floats, mirror: Mirror | None = None) -> Sequence["Branch"]:
        """The sides that need a bound. A leaf holds on any part of its region, so they start from this one's."""
        sides = [normal] if mirror else [normal, -normal]
        self.children = [Branch(np.vstack([self.rows, side]), self.leaf, self.level) for side in sides]
        self.mirror = mirror
        return self.children

    def proof(self) -> tuple[Node, float]:
        """The smallest tree that gives this branch's best level."""
        parts = [child.proof() for child in self.children]
        level = max((level for _, level in parts), default=np.inf)
        if not level < self.level:
            return self.leaf or Node("open"), self.level
        first = parts[0][0]
        second = _mirrored(first, self.mirror) if self.mirror else parts[1][0]
        return Node("hyperplane", {"normal": self.children[0].rows[-1]}, (first, second)), level


def branch_and_bound(
    search: Search, gap: float, root: Branch, expand: Callable[[Branch], Sequence[Branch]], method: str
) -> None:
    """`expand` bounds a branch and returns the branches below it that are still open."""
    order = itertools.count()
    queue = [(0.0, next(order), root)]
    checked, cost = time.monotonic(), 0.0
    try:
        while queue:
            search.clock.tick(reserve=2 * cost)
            branch = heapq.heappop(queue)[2]
            if branch.level > search.level(gap):
                for child in expand(branch):
                    heapq.heappush(queue, (-child.level, next(order), child))
            if (now := time.monotonic()) - checked > max(1, 20 * cost):
                _submit(search, root, method)
                checked = time.monotonic()
                cost = checked - now
    finally:
        _submit(search, root, method)


def _submit(search: Search, root: Branch, method: str) -> None:
    proof, level = root.proof()
    if level < search.bound:
        search.accept(proof, method)


def _mirrored(node: Node, mirror: Mirror) -> Node:
    arrays = dict(node.arrays)
    if "normal" in arrays:
        arrays["normal"] = mirror(arrays["normal"])
    if "among" in arrays:
        signs, among = int((mirror.signs > 0).sum()), arrays["among"]
        arrays["among"] = np.where(among < signs, (among + signs // 2) % max(signs, 1), among)
    return Node(node.kind, arrays, tuple(_mirrored(child, mirror) for child in node.children))
