"""Best-first branch and bound, for any kind of region. A lower level is a better bound."""

import heapq
import itertools
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np

from modalopt_solvers.certificate import Node
from modalopt_solvers.clock import Clock

Region = TypeVar("Region")


@dataclass(eq=False)
class Branch(Generic[Region]):
    """A region with the best leaf found for it and, once it is split, its children."""

    region: Region
    leaf: Node | None = None
    level: float = np.inf
    children: Sequence["Branch[Region]"] = ()
    join: Callable[[tuple[Node, ...]], Node] | None = None

    def offer(self, leaf: Node, level: float) -> None:
        if level < self.level:
            self.leaf, self.level = leaf, level

    def split(
        self, regions: Sequence[Region], join: Callable[[tuple[Node, ...]], Node]
    ) -> Sequence["Branch[Region]"]:
        """`join` makes this branch's proof from those of `regions`."""
        self.children, self.join = [Branch(region) for region in regions], join
        return self.children

    def proof(self) -> tuple[Node, float]:
        """The smallest tree that gives this branch's best level."""
        parts = [child.proof() for child in self.children]
        level = max((level for _, level in parts), default=np.inf)
        if self.join and level < self.level:
            return self.join(tuple(node for node, _ in parts)), level
        return self.leaf or Node("open"), self.level


def branch_and_bound(
    root: Branch[Region],
    expand: Callable[[Branch[Region]], Sequence[Branch[Region]]],
    submit: Callable[[Node, float], None],
    clock: Clock,
    cost: float = 0,
) -> None:
    """`expand` bounds a branch and returns the open ones below it. `submit` checks the tree, now and then and
    at the end, for which time is kept; `cost` is a first guess at it."""
    order = itertools.count()
    queue, deadline = [(0.0, next(order), root)], clock.deadline
    checked, clock.deadline = time.monotonic(), deadline - 2 * cost
    try:
        while queue:
            clock.tick()
            branch = heapq.heappop(queue)[2]
            for child in expand(branch):
                heapq.heappush(queue, (-branch.level, next(order), child))
            if queue and (now := time.monotonic()) - checked > max(0.5, 20 * cost):
                submit(*root.proof())
                checked = time.monotonic()
                cost = max(cost, checked - now)
                clock.deadline = deadline - 2 * cost
    finally:
        clock.deadline = deadline
        submit(*root.proof())
