"""The solve of certified k-means: a search for partitions, then bounds until the gap is closed."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from modalopt_solvers.arrays import Ints, as_count
from modalopt_solvers.certificate import Certificate, Node
from modalopt_solvers.checker.kmeans.claim import MOST_UNITS
from modalopt_solvers.clock import Clock, OutOfTime
from modalopt_solvers.conic import ConicChoice
from modalopt_solvers.errors import InputError, check_choice
from modalopt_solvers.forms.links import Links, Sizes
from modalopt_solvers.incumbent import Outcome
from modalopt_solvers.kmeans.bounds import batches, proposals
from modalopt_solvers.kmeans.bounds.subsets import UNITS_PER_CLUSTER
from modalopt_solvers.kmeans.local.bounded import any_partition
from modalopt_solvers.kmeans.local.colouring import colour
from modalopt_solvers.kmeans.methods import BRANCHING_METHODS, METHODS, most_units
from modalopt_solvers.kmeans.search import KMeansSearch, Space
from modalopt_solvers.parallel import limited_threads, one_blas_thread
from modalopt_solvers.result import Result

FEWEST_RESTARTS = 10
MOST_RESTARTS = 50
UNITS_IN_ALL_RESTARTS = 100_000
"""A small table gets more restarts, since they cost little beside a bound that a poor partition would delay."""
PROOF_SHARE = 0.7
"""The restarts leave this share of the time to the bounds."""
BATCH_SECONDS_PER_UNIT = 2e-5
MOST_BATCH_SECONDS = 30
"""Until the batches have had so long, their bound gains far more than the search's last sweeps would."""
LARGE_PROOF_SHARE = 0.93
LEAST_SEARCH_SECONDS = 1
"""To give them that time, the search leaves up to this share, but it keeps this many seconds."""

LATE_SHARE = 0.1
"""If the bounds give up with more than this share of the time left, a search that was cut short goes on."""
LONGEST_WRAP_UP = 1.5
"""In seconds. After Ctrl-C, the labels of an unfinished search are dropped if their inertia would take longer."""


class Heuristic(Protocol):
    def __call__(
        self, restarts: int, deadline: float, start: Ints | None, keep: Callable[[Ints], None]
    ) -> tuple[Ints, float]:
        """Labels and their exact inertia, within the sizes but blind to links. `keep` gets the best on the way."""


@dataclass(frozen=True, eq=False, kw_only=True)
class KMeansResult(Result):
    """The result of a `KMeansProblem`. It has the attributes of a `Result`.

    Attributes
    ----------
    labels : ndarray or None
        The cluster of each unit, from 0.

    Examples
    --------
    >>> import modalopt as mo
    >>> table = mo.ModalTable.from_points([[0], [1], [10], [11]])
    >>> labels = mo.KMeansProblem(table, 2).solve().labels
    >>> (labels == labels[0]).tolist()
    [True, True, False, False]
    """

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
    sizes: Sizes | None = None,
    method: str,
    seed: int,
    n_jobs: int | None,
) -> KMeansResult:
    """Find the best partition into k clusters under the links and the sizes, and prove it to the clock's gap."""
    check_choice("method", method, METHODS)
    n = len(space)
    if n > (most := most_units(method, k, sizes is not None)):
        raise InputError(
            f"One relaxation takes at most {most:,} units, not {n:,}; use the method auto or subsets."
        )
    clock.options.check_branching(method, BRANCHING_METHODS)
    ConicChoice.of(clock.options).check()
    seed = as_count(seed, "seed", 0)
    clock.announce(f"minimise the inertia of {n} units in {k} clusters", method)
    with limited_threads(n_jobs):
        with clock.phase("presolve"):
            search = KMeansSearch(
                space, Links.of(n, k, must, cannot, space.weights, sizes), clock, seed, n_jobs
            )
        best = search.incumbent
        partitions = _Partitions(search, heuristic)
        with clock.stoppable():
            if clock.options.start is not None:
                with suppress(OutOfTime):  # The first partition of our own may still be better.
                    proposals.offer(search, clock.options.start, "warm_start")
            partitions.find(_proof_share(search))
            proposals.try_heuristic(search, search.links)
            if best.solution is not None and not best.closed:
                _try_bounds(search, method)
            has_time = clock.left > max(LATE_SHARE * clock.limit, 2 * search.offer_seconds)
            if partitions.cut_short and not best.closed and has_time:
                partitions.find(LATE_SHARE)
            if method == "sdp" and best.solution is not None:
                _finish_relaxation(search)
        if search.offer_seconds <= LONGEST_WRAP_UP:
            search.offer(partitions.pending)

    arrays = {"k": np.array(k), "must": must, "cannot": cannot}
    if sizes is not None:
        arrays |= {"least": sizes.least, "most": sizes.most}
    if space.weights is not None:
        arrays["weights"] = space.weights
    if best.solution is not None:
        arrays["labels"] = best.solution
    if search.stores_distances and best.proof.kind != "subsets":
        arrays["distances"] = search.distances
    certificate = Certificate("partition", best.value, best.bound, arrays, best.proof)
    obstacle = _obstacle(search, method)
    relaxation = search.relaxation() if search.relaxation else None
    return KMeansResult.of(
        best.status,
        best.gap,
        best.method,
        certificate,
        clock,
        obstacle,
        labels=best.solution,
        relaxation=relaxation,
    )


def _proof_share(search: KMeansSearch) -> float:
    """The share of the time that the first search leaves to the bounds."""
    links, left = search.links, search.clock.left
    is_free = links.count == len(search.space) and not len(links.apart) and links.sizes is None
    if not (is_free and batches.are_quick(links.count, links.k) and left > 0):
        return PROOF_SHARE
    seconds = min(BATCH_SECONDS_PER_UNIT * links.count, MOST_BATCH_SECONDS, left - LEAST_SEARCH_SECONDS)
    return float(np.clip(seconds / left, PROOF_SHARE, LARGE_PROOF_SHARE))


def _obstacle(search: KMeansSearch, method: str) -> str:
    """What kept the gap open, if time did not."""
    if len(search.space) > MOST_UNITS and search.links.k * UNITS_PER_CLUSTER > MOST_UNITS:
        return (
            f"One relaxation takes at most {MOST_UNITS:,} units, which is too few to bound {search.links.k:,} "
            "clusters closely. Ask for a wider gap, or for fewer clusters."
        )
    if search.links.sizes is not None and search.incumbent.method == "subsets":
        return "The bound by subsets ignores the bounds on sizes, so it cannot close this gap. Ask for a wider one."
    if method in ("spectral", "subsets"):
        return f"The method {method} has no tighter bound for this table. Use the method auto."
    if search.incumbent.method == "subsets" and len(search.space) > MOST_UNITS:
        return (
            f"The subsets have reached the {MOST_UNITS:,} units that one relaxation takes, so the bound "
            "cannot rise further. Ask for a wider gap."
        )
    return "Rounding errors did not let the proof reach this gap. Ask for a wider one."


@dataclass
class _Partitions:
    """The search for a good partition, which can be taken up again."""

    search: KMeansSearch
    heuristic: Heuristic
    pending: Ints | None = None
    """The best labels of a heuristic that has not returned."""
    cut_short: bool = False

    def find(self, share_kept: float) -> None:
        """Search, and leave this share of the time."""
        search = self.search
        links, clock, n = search.links, search.clock, len(search.space)
        restarts = int(np.clip(UNITS_IN_ALL_RESTARTS // n, FEWEST_RESTARTS, MOST_RESTARTS))
        kept = max(share_kept * clock.left, search.offer_seconds)
        with clock.phase("search"):
            clock.note("k-means: up to %d restarts", restarts)
            if links.count == n and not len(links.apart):
                found = self.heuristic(restarts, clock.deadline - kept, search.incumbent.solution, self._keep)
                search.offer(*found)
                self.pending = None
            else:
                self._find_linked(restarts, kept)
        self.cut_short = clock.left <= kept

    def _keep(self, labels: Ints) -> None:
        clock = self.search.clock
        if clock.log and (self.pending is None or (labels != self.pending).any()):
            clock.note("k-means: a better partition, not yet checked")
        self.pending = labels

    def _find_linked(self, restarts: int, kept: float) -> None:
        search = self.search
        links, clock = search.links, search.clock
        if search.incumbent.solution is None:
            found = colour(links, clock)
            if isinstance(found, Node):
                search.submit(found, "links")
                return
            search.offer(found)
        if search.incumbent.solution is None:
            self._find_within_sizes(restarts, kept)
        if search.incumbent.solution is None:
            return
        if search.stores_distances:
            search.offer(search.linked.descend(search.labels))
        else:
            # A colouring ignores the distances, and on a large table it is far from any good partition.
            clock.tick(search.offer_seconds)
            search.offer(search.linked.descend(restarts=1, reserve=kept))
            clock.tick(search.offer_seconds)
            search.offer(search.linked.descend(search.labels, reserve=kept))
        for _ in range(restarts):
            if clock.left <= kept:
                break
            search.offer(search.linked.descend(restarts=1, reserve=kept))
            if search.stores_distances:
                # Cannot-links can put the optimum far from where starts by distance lead.
                search.offer(search.linked.descend(search.random.integers(links.k, size=len(links.groups))))

    def _find_within_sizes(self, restarts: int, kept: float) -> None:
        """A first partition under both links and sizes, or the proof that there is none."""
        search = self.search
        for _ in range(restarts):
            search.offer(search.linked.descend(restarts=1, reserve=kept))
            if search.incumbent.solution is not None:
                return
            search.clock.tick()
        found = any_partition(search.links, search.clock)
        if isinstance(found, Node):
            search.submit(found, "links")
        else:
            search.offer(found)


def _try_bounds(search: KMeansSearch, method: str) -> None:
    users = (proposals.prove,) if search.clock.options.hooks.bound else ()
    with one_blas_thread(), search.clock.phase("bound"):
        for prove in (*users, *METHODS[method]):
            if prove(search) is Outcome.PROVED:
                return


def _finish_relaxation(search: KMeansSearch) -> None:
    """The method sdp owes its caller the relaxation. It comes last, so that the proof has had its time."""
    from modalopt_solvers.kmeans.bounds import sdp  # Loads cvxpy and SCS.

    with one_blas_thread(), search.clock.phase("bound"):
        sdp.solve_to_the_end(search)
