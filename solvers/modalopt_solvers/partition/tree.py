"""Branch and bound on pairs of units, over the whole table."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from modalopt_solvers.arrays import Floats, Ints
from modalopt_solvers.branching import Branch, branch_and_bound
from modalopt_solvers.certificate import Node
from modalopt_solvers.checker.links import Links
from modalopt_solvers.clock import Clock
from modalopt_solvers.partition.admm import seconds_per_step
from modalopt_solvers.partition.colouring import contradiction
from modalopt_solvers.partition.duals import Iterate, Relaxation
from modalopt_solvers.partition.search import Search

Solver = Callable[[Relaxation, Iterate, float, Clock], Iterator[Iterate]]


@dataclass
class Region:
    links: Links
    start: Iterate | None


def close(search: Search, solver: Solver, patience: int, method: str) -> None:
    """A relaxation is left for branching once `patience` rounds have closed little of its gap."""
    distances = search.distances

    def expand(branch: Branch[Region]) -> Sequence[Branch[Region]]:
        links, start, branch.region.start = branch.region.links, branch.region.start, None
        if leaf := contradiction(links):
            branch.offer(leaf, -np.inf)
            return ()
        relaxation = Relaxation(distances, links)
        if links.count == links.k:
            search.offer(links.groups)
        last = start = start or relaxation.start(search.incumbent)
        leaf, bound = relaxation.leaf(start)
        branch.offer(leaf, -bound)
        if bound >= search.target or links.count == links.k:
            return ()
        bounds = [bound]
        for last in solver(relaxation, start, max(search.value, search.floor), search.clock):
            leaf, bound = relaxation.leaf(last)
            branch.offer(leaf, -bound)
            bounds.append(-branch.level)
            if links is search.links and bound < search.target and len(bounds) % 4 == 0:
                submit(*branch.proof())
            stalled = stalls(bounds, search.target, patience)
            if stalled or (len(bounds) % patience == 0 and bound < search.target):
                search.round(last.z, links.groups)
            if bounds[-1] >= search.target:
                return ()
            if stalled:
                break
        pair = _most_fractional(last.z, relaxation)
        if pair is None:
            return ()
        sides = [Region(side, last.within(links, side)) for side in links.split({"pair": pair})]
        return branch.split(sides, partial(Node, "link", {"pair": pair}))

    def submit(proof: Node, level: float) -> None:
        if -level > search.bound:
            search.accept(proof, method)

    branch_and_bound(
        Branch(Region(search.links, None)), expand, submit, search.clock, 4 * seconds_per_step(len(distances))
    )


def stalls(bounds: list[float], target: float, patience: int) -> bool:
    """Whether the last `patience` rounds raised the best bound by under a fifth of what is still missing."""
    if len(bounds) <= 2 * patience:
        return False
    return bounds[-1] - bounds[-1 - patience] < 0.2 * (target - bounds[-1])


def _most_fractional(z: Floats, relaxation: Relaxation) -> Ints | None:
    """The pair of groups whose rows of Z overlap and yet differ most, if any pair is undecided."""
    gram = z * relaxation.sizes @ z
    apart = gram.diagonal() + gram.diagonal()[:, None] - 2 * gram
    score = np.where(relaxation.apart | np.eye(len(z), dtype=bool), -np.inf, np.minimum(z, apart))
    return np.array(np.unravel_index(score.argmax(), score.shape)) if score.max() > -np.inf else None
