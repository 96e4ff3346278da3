"""The solves of k-means on one table for rising k, which share their distances, their starts and their time."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from modalopt.kmeans.frame import LabelFrame
from modalopt.kmeans.problem import KMeansProblem, KMeansResult
from modalopt.kmeans.space import UnitSpace
from modalopt_solvers.arrays import Floats, Ints
from modalopt_solvers.checker.kmeans.claim import MOST_UNITS
from modalopt_solvers.clock import Clock
from modalopt_solvers.interrupts import watching
from modalopt_solvers.kmeans.local.lloyd import centroids

RETRY_FACTOR = 2
"""A second solve begins its proof anew, so it is worth it only with this many times the first one's time."""


class Series:
    """`problems` differ only in k, which rises. `options` are keywords for each `solve`.

    If it `splits`, each solve also starts from the partition before it, with clusters cut in two.
    """

    def __init__(
        self, problems: Mapping[int, KMeansProblem], options: Mapping[str, Any], splits: bool
    ) -> None:
        self.problems, self.options, self.splits = problems, options, splits
        first = problems[min(problems)]
        self.space = _SharedSpace(first.observations, first.metric)
        for problem in problems.values():
            problem.space = self.space
        self.results: dict[int, KMeansResult] = {}
        self.out_of_time: dict[int, float] = {}
        """The k whose solves were stopped by their share of the time, with that share."""

        self.given: dict[int, Ints] = {}
        """The user's warm start, under the k that it is for."""
        start = options.get("warm_start")
        labels = None if start is False else LabelFrame(first, first.observations).read(start, "warm_start")
        if labels is not None:
            clusters = int(labels.max()) + 1
            self.given[clusters if clusters in problems else first.k] = labels

    def solve(
        self, clock: Clock, on_result: Callable[[int, KMeansResult], None] | None
    ) -> dict[int, KMeansResult]:
        """The result for each k or, after Ctrl-C, for the first of them."""
        with watching() as watch:
            try:
                for k in self.problems:
                    start = self._start(k)
                    self.results[k] = self._solve(k, start, clock, len(self.problems) - len(self.results))
                    if on_result:
                        on_result(k, self.results[k])
                self._use_the_rest(clock)
            except KeyboardInterrupt:
                if not self.results:
                    raise
                watch.answer()
        return self.results

    def _start(self, k: int) -> Ints | None:
        starts = [self.given[k]] if k in self.given else []
        if self.splits and self.results:
            previous = self.results[max(self.results)]
            starts.append(_split(self.space, counted_labels(previous, self.space), k))
        return min(starts, key=self.space.inertia) if len(starts) > 1 else next(iter(starts), None)

    def _solve(self, k: int, start: Ints | None, clock: Clock, waiting: int) -> KMeansResult:
        """With an equal share of the time that is left for the `waiting` solves, which include this one."""
        share = max(clock.left, 0) / waiting
        result = self.problems[k].solve(
            **{**self.options, "warm_start": start}, gap=clock.gap, time_limit=share
        )
        # The user knows the limit of all solves, and not this share of it.
        own_limit = f"time limit of {share:g} s"
        if own_limit in result.reason:
            self.out_of_time[k] = share
            result = replace(
                result, reason=result.reason.replace(own_limit, f"time limit of {clock.limit:g} s")
            )
        return _sharing_distances(result, next(iter(self.results.values()), None))

    def _use_the_rest(self, clock: Clock) -> None:
        """Give the time that the later solves did not need to those that ran out of it."""
        unfinished = dict(self.out_of_time)
        for position, (k, share) in enumerate(unfinished.items()):
            waiting = len(unfinished) - position
            if clock.left <= RETRY_FACTOR * share * waiting:
                continue
            first = self.results[k]
            second = self._solve(k, counted_labels(first, self.space), clock, waiting)
            later = [result.value for other, result in self.results.items() if other > k]
            keeps_order = not self.splits or second.value >= max(later, default=0)
            if second.gap < first.gap and keeps_order:
                self.results[k] = second
            elif second.interrupted:
                self.results[k] = replace(first, interrupted=True)


class _SharedSpace(UnitSpace):
    """It keeps the distances of any table that one relaxation takes, since each k asks for them again."""

    def squared_distances(self, units: ArrayLike | None = None) -> Floats:
        is_whole = units is None or np.array_equal(units, np.arange(len(self)))
        if is_whole and len(self) <= MOST_UNITS:
            return self._whole.copy()
        return super().squared_distances(units)

    @cached_property
    def _whole(self) -> Floats:
        return super().squared_distances()


def counted_labels(result: KMeansResult, space: UnitSpace) -> Ints:
    """Those of the units in `space`, which leaves out the units of weight 0."""
    assert result.labels is not None  # Without links, a solve that returns has a partition.
    return result.labels[space.observations.weights > 0]


def _split(space: UnitSpace, labels: Ints, k: int) -> Ints:
    """`labels` with the widest clusters cut in two, until there are k. No such cut raises the inertia."""
    points, weights, labels = space.points, space.masses, labels.copy()
    for new in range(int(labels.max()) + 1, k):
        offsets = points - centroids(points, labels, new, weights)[labels]
        squares = np.einsum("ij,ij->i", offsets, offsets)
        is_divisible = np.bincount(labels) > 1
        widest = np.where(is_divisible, np.bincount(labels, weights * squares), -1).argmax()
        members = np.flatnonzero(labels == widest)
        farthest = members[squares[members].argmax()]
        leaving = members[offsets[members] @ offsets[farthest] > 0]
        # Identical units have no sides.
        labels[leaving if 0 < len(leaving) < len(members) else farthest] = new
    return labels


def _sharing_distances(result: KMeansResult, earlier: KMeansResult | None) -> KMeansResult:
    """In memory, one copy of them serves all certificates."""
    own, known = result.certificate.arrays, {} if earlier is None else earlier.certificate.arrays
    if "distances" not in own or "distances" not in known:
        return result
    arrays = {**own, "distances": known["distances"]}
    return replace(result, certificate=replace(result.certificate, arrays=arrays))
