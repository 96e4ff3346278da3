"""The methods for certified k-means: a search for partitions, then the bound that suits the size and the time."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from modalopt_solvers.arrays import Ints, as_count
from modalopt_solvers.certificate import Certificate, Node
from modalopt_solvers.checker.links import Links
from modalopt_solvers.checker.partition import MOST_UNITS
from modalopt_solvers.clock import Clock
from modalopt_solvers.errors import InputError, check_choice
from modalopt_solvers.partition import admm, subsets, tree
from modalopt_solvers.partition.colouring import colour
from modalopt_solvers.partition.duals import Relaxation
from modalopt_solvers.partition.search import MOST_STORED, Search, Space
from modalopt_solvers.result import Result, Status
from modalopt_solvers.workers import blas_threads

METHODS = ("auto", "spectral", "sdp", "admm", "subsets")

Heuristic = Callable[[int, float], tuple[Ints, float]]
"""From a number of restarts and a deadline to labels and their exact inertia, with no regard for links."""


@dataclass(frozen=True, eq=False, kw_only=True)
class KMeansResult(Result):
    labels: Ints | None = field(repr=False)
    """The cluster of each unit, from 0."""


def solve(
    space: Space,
    k: int,
    must: Ints,
    cannot: Ints,
    heuristic: Heuristic,
    clock: Clock,
    *,
    method: str,
    seed: int,
    n_jobs: int | None,
) -> KMeansResult:
    check_choice("method", method, METHODS)
    n = len(space)
    if method in ("sdp", "admm") and n > MOST_UNITS:
        raise InputError(
            f"One relaxation takes at most {MOST_UNITS:,} units, not {n:,}; use the method auto or subsets."
        )
    search = Search(space, Links.of(n, k, must, cannot), clock, as_count(seed, "seed", 0))
    with clock.stoppable():
        _find_partition(search, heuristic)
        if search.labels is not None and not search.closed:
            with blas_threads(0):
                _prove(search, method, n_jobs)
    arrays = {"k": np.array(k), "must": must, "cannot": cannot}
    if search.labels is not None:
        arrays["labels"] = search.labels
    if n <= MOST_STORED and search.proof.kind != "subsets":
        arrays["distances"] = search.distances
    certificate = Certificate("partition", search.value, search.bound, arrays, search.proof)
    status = Status.of(search.labels is not None, search.closed)
    obstacle = _obstacle(search, method)
    return KMeansResult.of(
        status, search.gap, search.method, certificate, clock, obstacle, labels=search.labels
    )


def _obstacle(search: Search, method: str) -> str:
    """What kept the gap open, if time did not."""
    if method in ("spectral", "subsets"):
        return f"The method {method} has no tighter bound for this table. Use the method auto."
    if search.method == "subsets" and len(search.space) > MOST_UNITS:
        return (
            f"The subsets have reached the {MOST_UNITS:,} units that one relaxation takes, so the bound "
            "cannot rise further. Ask for a wider gap."
        )
    return "Rounding errors did not let the proof reach this gap. Ask for a wider one."


def _find_partition(search: Search, heuristic: Heuristic) -> None:
    links, clock, n = search.links, search.clock, len(search.space)
    restarts = int(np.clip(100_000 // n, 10, 50))
    if links.count == n and not len(links.apart):
        search.offer(*heuristic(restarts, clock.deadline - 0.7 * clock.left))
        return
    found = colour(links, clock)
    if isinstance(found, Node):
        search.accept(found, "links")
        return
    search.offer(found)
    search.offer(search.linked.descend(found))
    stop = 0.7 * clock.left
    for _ in range(restarts):
        if clock.left <= stop:
            break
        search.offer(search.linked.descend(restarts=1))
        if n <= MOST_STORED:  # Cannot-links can put the optimum far from where starts by distance lead.
            search.offer(search.linked.descend(search.random.integers(links.k, size=n)))


def _prove(search: Search, method: str, n_jobs: int | None) -> None:
    n, clock = len(search.space), search.clock

    def affords(steps: int) -> bool:
        return n <= MOST_UNITS and steps * admm.seconds_per_step(n) <= clock.left

    if method != "subsets" and (n <= 300 or affords(20)):
        search.accept(Relaxation(search.distances, search.links).leaf()[0], "spectral")
    if search.closed:
        return
    if method == "sdp":
        from modalopt_solvers.partition import conic

        tree.close(search, conic.iterate, 2, "sdp")
    elif method == "spectral":
        if search.method != "spectral":
            subsets.close(search, n_jobs, relax=False)
    else:
        if method == "subsets" or (method == "auto" and n > 100 and not affords(1000)):
            subsets.close(search, n_jobs)
        if search.closed or method == "subsets" or n > MOST_UNITS:
            return
        if method == "admm" or n <= 100 or clock.allows(100 * admm.seconds_per_step(n)):
            tree.close(search, admm.iterate, 4, "admm")
