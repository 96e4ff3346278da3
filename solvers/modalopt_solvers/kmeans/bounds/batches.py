"""Bounds for very large tables: thousands of subsets, each bounded roughly, in passes that grow finer.

The units are dealt into batches that each resemble the table. A pass cuts every batch into subsets of one size, and
a batch keeps the best leaf that any pass has given it. So the bound covers all units after the first pass, and then
rises steadily.
"""

import math
import time
from contextlib import suppress
from functools import partial
from typing import NamedTuple

import numpy as np

from modalopt_solvers.arrays import Ints
from modalopt_solvers.certificate import Node
from modalopt_solvers.checker.kmeans.batch import LARGEST
from modalopt_solvers.checker.tree import Rejected
from modalopt_solvers.clock import OutOfTime, until
from modalopt_solvers.incumbent import Outcome
from modalopt_solvers.kmeans.bounds.anticlustering import Traits, dealt
from modalopt_solvers.kmeans.bounds.stacked import checked_leaf
from modalopt_solvers.kmeans.search import KMeansSearch
from modalopt_solvers.parallel import WORTH_THREADS, in_threads, thread_count

FEWEST_UNITS = 10_000
"""A smaller table has time for a full solve of each subset."""
FEW_CLUSTERS = 20
"""Up to this many, the starts on samples take a fraction of a second."""
BATCH = 8192
"""About so many units are in a batch. Its centroids are then very near those of the table."""
BATCHES_PER_THREAD = 3
"""A round gives each thread this many batches. Then the bound is reported, and the pass is fitted to the time."""
UNITS_PER_CLUSTER = 6
"""With fewer units of each cluster, a subset's own optimum is far below its share of the whole."""
MOST_PAIRS = 2**29
"""A certificate takes a byte for each pair in a subset, and so no more than 512 MiB for them."""
QUICK_SHARE = 0.12
"""A pass that takes less than this share of the time left is made before any finer one, as it may close the gap."""
STALLED = 0.7
"""If another bound is waiting for its turn, the passes end once one leaves this share of the gap."""
SHORTEST_STRIDE = 1.5
LONGEST_STRIDE = 5
"""A quick pass is between these multiples of the work of the last."""
TIME_USED = 0.97
"""A last pass aims at this share of the time, since a batch that it misses stays at a far weaker bound."""
LEAST_SIZE_SHARE = 7 / 8
"""The subsets may be this much smaller than their pass says."""
UNITS_PER_EXCHANGE = 16
"""The anticlustering makes one pass for this many units of a subset, which is a small share of the work."""
STEPS_TO_FINISH = 25
"""The multipliers and the check of a subset take about as long as this many steps."""
WORK_TO_DEAL = 1500
"""What dealing and reading a unit take, whatever the pass."""
CLOCK_TICK = 1e-3
"""A coarse clock may show no time at all for a round."""
LEEWAY = 1e-9
"""This share is taken off each bound, so that a checker whose coordinates have another origin reaches it."""


class Pass(NamedTuple):
    size: int
    steps: int

    @property
    def work(self) -> float:
        """For each unit."""
        return self.size * (self.steps + STEPS_TO_FINISH) + WORK_TO_DEAL


PASSES = (
    Pass(32, 10),
    Pass(48, 14),
    Pass(64, 16),
    Pass(96, 20),
    Pass(128, 22),
    Pass(160, 24),
    Pass(192, 26),
    Pass(224, 28),
    Pass(224, 36),
    Pass(256, 40),
    Pass(256, 52),
    Pass(320, 54),
    Pass(384, 64),
    Pass(512, 80),
    Pass(768, 100),
    Pass(LARGEST, 100),
)

Checked = tuple[Node, float]
"""A leaf, and the bound that the checker has found for it."""


def are_quick(n: int, k: int) -> bool:
    """Whether the table is one for batches, with so few clusters that a search is quick too."""
    return n >= FEWEST_UNITS and k <= FEW_CLUSTERS


def prove(search: KMeansSearch, share: float) -> Outcome:
    """Make passes for this share of the time that is left."""
    n, k, clock = len(search.space), search.links.k, search.clock
    waiting = [p for p in PASSES if p.size >= UNITS_PER_CLUSTER * k and n * p.size / 2 <= MOST_PAIRS]
    if n < FEWEST_UNITS or k == 1 or not waiting or clock.left <= 0:
        return search.outcome
    stop = time.monotonic() + share * clock.left
    with suppress(OutOfTime), until(stop):
        batches = _Batches(search, stop)
        while waiting and not search.incumbent.closed:
            gap = search.incumbent.gap
            finest = batches.make_pass(waiting)
            clock.note("subsets of %d units: bound %.9g", finest.size, search.incumbent.bound)
            waiting = waiting[waiting.index(finest) + 1 :]
            if share < 1 and search.incumbent.gap > STALLED * gap:
                break
    clock.tick()
    return search.outcome


class _Batches:
    """The batches' units, and the best leaf of each."""

    def __init__(self, search: KMeansSearch, stop: float) -> None:
        space, labels, random = search.space, search.labels, search.random
        self.search, self.stop = search, stop
        self.spread = search.incumbent.value / (len(space) if space.weights is None else space.weights.sum())
        self.traits = Traits(space.points, space.weights, labels, random)
        shuffled = random.permutation(len(space))
        by_cluster = shuffled[np.argsort(labels[shuffled].astype(np.uint16), kind="stable")]
        count = math.ceil(len(space) / BATCH)
        self.rows = [np.sort(by_cluster[i::count]) for i in range(count)]
        self.leaves: dict[int, Checked] = {}
        self.last: Pass | None = None
        self.pace = math.inf
        """The recent seconds for one batch and one unit of work."""

    def make_pass(self, waiting: list[Pass]) -> Pass:
        """Until the gap is closed, with each round the finest that lets the pass end in time. Returns the last."""
        search, at_once = self.search, BATCHES_PER_THREAD * thread_count()
        jobs = list(enumerate(search.random.spawn(len(self.rows))))
        waiting = self._up_to_a_quick_one(waiting)
        for first in range(0, len(jobs), at_once):
            work = TIME_USED * self._work_left(len(jobs) - first)
            chosen = max((p for p in waiting if p.work <= work), key=lambda p: p.work, default=waiting[0])
            began, own = time.monotonic(), jobs[first : first + at_once]
            try:
                in_threads(partial(self._improve, chosen), own, WORTH_THREADS)
            finally:
                search.submit_subsets([self.leaves[i] for i in sorted(self.leaves)])
            pace = max(time.monotonic() - began, CLOCK_TICK) / (len(own) * chosen.work)
            self.pace = (self.pace + pace) / 2 if first else pace
            if search.incumbent.closed:
                break
        self.last = chosen
        return chosen

    def _up_to_a_quick_one(self, waiting: list[Pass]) -> list[Pass]:
        """The passes to choose from: the first at first, then up to a quick one that is worth it, or else all."""
        if self.last is None:
            return waiting[:1]
        most = min(QUICK_SHARE * self._work_left(len(self.rows)), LONGEST_STRIDE * self.last.work)
        quick = [p for p in waiting if p.work <= most]
        return quick if quick and quick[-1].work >= SHORTEST_STRIDE * self.last.work else waiting

    def _work_left(self, batches: int) -> float:
        """For each unit, if this many batches share the time."""
        return (self.stop - time.monotonic()) / (batches * self.pace)

    def _improve(self, chosen: Pass, job: tuple[int, np.random.Generator]) -> None:
        index, random = job
        search = self.search
        rows = self._subsets(self.rows[index], chosen.size, random)
        with suppress(Rejected, np.linalg.LinAlgError), np.errstate(all="ignore"):
            arrays, bound = checked_leaf(
                search.space, rows, search.labels[rows], search.links.k, self.spread, chosen.steps, random
            )
            bound *= 1 - LEEWAY
            if index not in self.leaves or bound > self.leaves[index][1]:
                self.leaves[index] = Node("batch", arrays), bound

    def _subsets(self, rows: Ints, most: int, random: np.random.Generator) -> Ints:
        """They have one size, which is chosen so that few units are left out."""
        size = min(range(most, int(most * LEAST_SIZE_SHARE), -1), key=lambda size: len(rows) % size)
        rows = np.delete(rows, random.choice(len(rows), len(rows) % size, replace=False))
        labels, count = self.search.labels[rows], len(rows) // size
        passes = size // UNITS_PER_EXCHANGE
        return rows[np.array(dealt(self.traits.of(rows), labels, count, random, self.search.clock, passes))]
