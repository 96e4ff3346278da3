"""The solve of certified k-means: a search for partitions, then bounds until the gap is closed."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from modalopt_solvers.arrays import Ints, as_count
from modalopt_solvers.certificate import Certificate, Node
from modalopt_solvers.checker.kmeans.claim import MOST_UNITS
from modalopt_solvers.clock import Clock
from modalopt_solvers.errors import InputError, check_choice
from modalopt_solvers.forms.links import Links
from modalopt_solvers.incumbent import Outcome
from modalopt_solvers.kmeans.local.colouring import colour
from modalopt_solvers.kmeans.methods import METHODS
from modalopt_solvers.kmeans.search import KMeansSearch, Space
from modalopt_solvers.parallel import limited_threads, one_blas_thread
from modalopt_solvers.result import Result

FEWEST_RESTARTS = 10
MOST_RESTARTS = 50
UNITS_IN_ALL_RESTARTS = 100_000
"""A small table gets more restarts, since they cost little beside a bound that a poor partition would delay."""
PROOF_SHARE = 0.7
"""The restarts leave this share of the time to the bounds."""

Heuristic = Callable[[int, float], tuple[Ints, float]]
"""From a number of restarts and a deadline to labels and their exact inertia, with no regard for links."""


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
    method: str,
    seed: int,
    n_jobs: int | None,
) -> KMeansResult:
    """Find the best partition into k clusters under the links, and prove it to the clock's gap."""
    check_choice("method", method, METHODS)
    n = len(space)
    if method in ("sdp", "admm") and n > MOST_UNITS:
        raise InputError(
            f"One relaxation takes at most {MOST_UNITS:,} units, not {n:,}; use the method auto or subsets."
        )
    with limited_threads(n_jobs):
        search = KMeansSearch(space, Links.of(n, k, must, cannot), clock, as_count(seed, "seed", 0), n_jobs)
        best = search.incumbent
        with clock.stoppable():
            _find_partition(search, heuristic)
            if best.solution is not None and not best.closed:
                _try_bounds(search, method)

    arrays = {"k": np.array(k), "must": must, "cannot": cannot}
    if best.solution is not None:
        arrays["labels"] = best.solution
    if search.stores_distances and best.proof.kind != "subsets":
        arrays["distances"] = search.distances
    certificate = Certificate("partition", best.value, best.bound, arrays, best.proof)
    obstacle = _obstacle(search, method)
    return KMeansResult.of(
        best.status, best.gap, best.method, certificate, clock, obstacle, labels=best.solution
    )


def _obstacle(search: KMeansSearch, method: str) -> str:
    """What kept the gap open, if time did not."""
    if method in ("spectral", "subsets"):
        return f"The method {method} has no tighter bound for this table. Use the method auto."
    if search.incumbent.method == "subsets" and len(search.space) > MOST_UNITS:
        return (
            f"The subsets have reached the {MOST_UNITS:,} units that one relaxation takes, so the bound "
            "cannot rise further. Ask for a wider gap."
        )
    return "Rounding errors did not let the proof reach this gap. Ask for a wider one."


def _find_partition(search: KMeansSearch, heuristic: Heuristic) -> None:
    links, clock, n = search.links, search.clock, len(search.space)
    restarts = int(np.clip(UNITS_IN_ALL_RESTARTS // n, FEWEST_RESTARTS, MOST_RESTARTS))
    if links.count == n and not len(links.apart):
        search.offer(*heuristic(restarts, clock.deadline - PROOF_SHARE * clock.left))
        return
    found = colour(links, clock)
    if isinstance(found, Node):
        search.submit(found, "links")
        return
    search.offer(found)
    search.offer(search.linked.descend(found))
    kept = PROOF_SHARE * clock.left
    for _ in range(restarts):
        if clock.left <= kept:
            break
        search.offer(search.linked.descend(restarts=1))
        if search.stores_distances:
            # Cannot-links can put the optimum far from where starts by distance lead.
            search.offer(search.linked.descend(search.random.integers(links.k, size=n)))


def _try_bounds(search: KMeansSearch, method: str) -> None:
    with one_blas_thread():
        for prove in METHODS[method]:
            if prove(search) is Outcome.PROVED:
                return
