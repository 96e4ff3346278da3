"""Branching on hyperplanes, with the doubly non-negative bound of each node from our own `Splitting`.

A node is not solved to its optimum. It is asked only for multipliers that prove the threshold, and is split as soon
as its margin is seen to be negative.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from itertools import zip_longest
from typing import NamedTuple

import numpy as np

from modalopt_solvers.arrays import EPS, Floats
from modalopt_solvers.incumbent import Outcome
from modalopt_solvers.ratio.bounds import proposals, spectral
from modalopt_solvers.ratio.bounds.anchors import Anchor, anchors_at
from modalopt_solvers.ratio.bounds.hyperplanes import (
    Subcone,
    across_cloud,
    between,
    explore,
    split,
    with_mirror,
)
from modalopt_solvers.ratio.bounds.maxima import Maxima
from modalopt_solvers.ratio.bounds.rounds import MOST_ROUNDS, NOISE, Rounds, Target
from modalopt_solvers.ratio.bounds.splitting import Scaled, Splitting, State
from modalopt_solvers.ratio.mirror import Mirror
from modalopt_solvers.ratio.search import RatioSearch

PROMISING = -1e-3
"""A node with a lower margin needs a split, whatever its anchors."""
LEAST_COSINE = 0.5
"""A cut of the root parts a maximum from its image well enough if it has this cosine with their bisector."""
LONG_STEP = 600
"""With more coefficients, the spectral bound comes before the first step."""
ROUNDS_PER_SECOND = 2e7
STEP_OVERHEAD = 3e4
"""The rounds in a second are about the first figure, over the second plus the size squared. The clock is not asked,
so that a solve within its limits always takes the same path."""
GROWTH = 8
"""The open nodes get a bound after about a second, whenever the rounds have grown by this factor, and near a limit."""
LONG_ROOT = 8
"""In rounds. Far from a limit, the root gets no bound sooner, since it would delay the many that close by then."""
FIRST_GAP = 0.05
"""The root's early margin may promise too much, so its first bound asks for no less. That takes a round or two."""
LEAST_NARROWING = 8
"""Whatever its margin, a node is first asked for a gap that is this much narrower than the one proved so far."""
ROUNDS_PER_BOUND = 4
ROUNDS_PER_CHECK = 2
"""Generous estimates of the time to bound a node and to check a leaf."""
ROUNDS_PER_FIRST_BOUND = 8
"""The same for the root's first bound with its check, whose gap may have to be widened."""
LEAST_PROGRESS = 0.05
"""A node has stalled if its margin is noise, or has gained less than this share on its parent's."""
MOST_STALLED = 6
MOST_DEPTH = 20
"""The iteration does not suit a problem if the stalled nodes outnumber the closed ones by more than the first
figure, or if the tree grows deeper than the second."""
MOST_ENTRIES = 2**27
"""A tree is given up when its leaves and states would hold more numbers than this."""


def prove(search: RatioSearch, gap: float, budget: float = np.inf, patience: float = np.inf) -> Outcome:
    """Give up after `budget` rounds of steps or, if the iteration seems not to suit the problem, `patience` seconds."""
    pencil = search.pencil
    if (pencil.size + len(pencil.rows)) ** 2 > MOST_ENTRIES / 2 or not search.local_best > 0:
        return Outcome.GAVE_UP
    if gap < EPS * pencil.size**2:
        return Outcome.SPOILED_BY_ROUNDING
    if pencil.size > LONG_STEP:
        spectral.secure(search)
    tree = _Tree(search, gap, budget, patience)
    outcome = explore(search, tree.expand, "admm")
    if outcome is Outcome.GAVE_UP and tree.is_finished:
        return Outcome.SPOILED_BY_ROUNDING
    return outcome


class _Attempt(NamedTuple):
    """Where the iteration on a node ended without a proof."""

    node: Subcone
    margin: float
    state: State
    maxima: list[Anchor]


class _Tree:
    """What the nodes for one gap share. A better solution raises the threshold, and leaves their proofs valid."""

    def __init__(self, search: RatioSearch, gap: float, budget: float, patience: float) -> None:
        self.search, self.gap, self.budget = search, gap, budget
        self.pencil, self.clock = search.pencil, search.clock
        self.begun = self.clock.elapsed
        self.patient_until = self.begun + patience
        self.scaled, self.rounds = Scaled(self.pencil), Rounds(self.clock)
        self._aim()
        self.root: Subcone | None = None
        self.open: dict[Subcone, _Attempt] = {}
        """The attempt that each open node starts from, which is as a rule its parent's."""
        self.closed = self.stalled = self.depth = 0
        self.next_bound = ROUNDS_PER_SECOND / (STEP_OVERHEAD + self.pencil.size**2)
        """In rounds."""
        self.has_first_bound = self.has_last_bound = False

    @property
    def is_finished(self) -> bool:
        return self.closed > 0 and not self.open

    def expand(self, node: Subcone) -> Sequence[Subcone]:
        self.root = self.root or node
        self.depth = max(self.depth, node.depth)
        if self.search.incumbent.closed or self.rounds.count >= self.budget:
            return ()
        if self._is_hopeless:
            self._bound_for_the_last_time()
            return ()
        children = self._try(node, self.open.pop(node, None))
        if not children:
            self.closed += 1
        if self._is_near_a_limit:
            self._bound_for_the_last_time()
        elif self.rounds.count >= self.next_bound and self._seconds < self.clock.left:
            self._bound(self._attempts)
        return children

    def _try(self, node: Subcone, earlier: _Attempt | None) -> Sequence[Subcone]:
        """Close the node, or return what is left to do."""
        search = self.search
        hooks = proposals.hooks_at(search, self.gap, node.region)
        if node.depth and (proposed := proposals.proposed_leaf(search, self.gap, hooks)):
            node.offer(*proposed)
        if node.bound <= self.target.threshold:
            return ()
        maxima = self._maxima(node, earlier)
        anchors, threshold = maxima.anchors, self.target.threshold
        level = anchors[0].value if anchors else threshold
        splitting = Splitting(self.scaled, node.region, level, anchors, earlier.state if earlier else None)
        if self.rounds.decide(node, splitting, self.target, partial(self._bound_long_root, node, splitting)):
            return ()

        if self.rounds.count >= self.next_bound or self._is_near_a_limit:
            # The climbs of a large root take many rounds' time.
            self._bound_for_the_first_time(node, splitting)
        margin, cloud = splitting.margin, splitting.cloud()
        if abs(margin) < NOISE or (earlier and margin < earlier.margin * (1 - LEAST_PROGRESS) < 0):
            self.stalled += 1
        with self._searching(maxima):
            if self.clock.options.hooks.heuristic:
                proposals.try_heuristic(search, hooks, cloud @ cloud.T)
            maxima.seek(cloud, thorough=margin > PROMISING)
        has_new_anchor = any(each is not known for each, known in zip_longest(maxima.anchors, anchors))
        is_second_attempt = earlier is not None and earlier.node is node
        has_changed = self.target.threshold > threshold or (has_new_anchor and not is_second_attempt)
        # A better solution raises the margin by about its own share.
        may_close = margin + self.target.threshold / threshold - 1 > PROMISING
        children: Sequence[Subcone] = [node]
        if not (has_changed and may_close):
            children = split(node, *self._cut(node, maxima, cloud, margin))
        self.open.update(dict.fromkeys(children, _Attempt(node, margin, splitting.state(), maxima.ranked)))
        return children

    def _aim(self) -> None:
        """At the best solution."""
        search = self.search
        self.target = Target.of(search, self.gap)
        self.best = anchors_at(self.pencil, search.best_point, search.local_best)

    def _maxima(self, node: Subcone, earlier: _Attempt | None) -> Maxima:
        """A node that has just missed a maximum of its parent may have one of its own on the cut."""
        maxima = Maxima(self.search, self.gap, node.region)
        maxima.add(self.best)
        missed = maxima.add(earlier.maxima if earlier else ())
        if missed and not maxima.anchors and node.depth > 1:  # The first cut misses a mirror image by far.
            with self._searching(maxima):
                maxima.climb(each.point for each in missed)
        return maxima

    @contextmanager
    def _searching(self, maxima: Maxima) -> Iterator[None]:
        """A climb may find a better solution. One that fails in a thin node costs only an anchor."""
        with self.clock.phase("search"), suppress(np.linalg.LinAlgError):
            yield
        if self.target.threshold < self.search.threshold(self.gap) < np.inf:
            self._aim()
            maxima.add(self.best)

    def _cut(
        self, node: Subcone, maxima: Maxima, cloud: Floats, margin: float
    ) -> tuple[Floats, Mirror | None]:
        """Two maxima in a node ask too much of one N, so the cut parts them, and passes close to neither."""
        pencil = self.pencil
        points = [each.point for each in (maxima.ranked if margin > PROMISING else maxima.anchors)]
        normal, mirror = across_cloud(pencil, node.region, cloud, *points[:1])
        if len(points) < 2:
            return normal, mirror
        parting = between(pencil, *points[:2])
        if mirror and abs(normal @ parting) > LEAST_COSINE * np.linalg.norm(normal) * np.linalg.norm(parting):
            return normal, mirror
        return with_mirror(pencil, node.region, parting)

    @property
    def _seconds(self) -> float:
        return self.clock.elapsed - self.begun

    @property
    def _is_hopeless(self) -> bool:
        is_stuck = self.stalled - self.closed > MOST_STALLED or self.depth > MOST_DEPTH
        leaves = self.closed + len(self.open) / 4  # Two open nodes share a state, in single precision.
        is_too_large = leaves * (self.pencil.size + len(self.pencil.rows)) ** 2 > MOST_ENTRIES
        return is_too_large or (is_stuck and self.clock.elapsed > self.patient_until)

    @property
    def _is_near_a_limit(self) -> bool:
        """Whether the next node could leave too little time to bound the open ones, or would be one too many."""
        rounds = MOST_ROUNDS + ROUNDS_PER_BOUND * len(self._attempts) + ROUNDS_PER_CHECK * self.closed
        return not self._has_time_for(rounds) or self.clock.nodes == self.clock.options.node_limit

    def _has_time_for(self, rounds: int) -> bool:
        return self.clock.left * self.rounds.count >= self._seconds * rounds

    @property
    def _attempts(self) -> list[_Attempt]:
        """Those that cover the open nodes, the worst first."""
        distinct = {attempt.node: attempt for attempt in self.open.values()}
        return sorted(distinct.values(), key=lambda attempt: attempt.margin)

    def _bound_long_root(self, node: Subcone, splitting: Splitting) -> None:
        """Until the root's first attempt ends, no node is open that could give a stopped solve its bound."""
        is_long = self.rounds.count >= max(self.next_bound, LONG_ROOT)
        if is_long or not self._has_time_for(ROUNDS_PER_FIRST_BOUND):
            self._bound_for_the_first_time(node, splitting)

    def _bound_for_the_first_time(self, node: Subcone, splitting: Splitting) -> None:
        if not (node.depth or self.has_first_bound):
            self._bound([_Attempt(node, min(splitting.margin, -FIRST_GAP), splitting.state(), [])])

    def _bound_for_the_last_time(self) -> None:
        if not self.has_last_bound:
            self.has_last_bound = True
            self._bound(self._attempts)

    def _bound(self, attempts: list[_Attempt]) -> None:
        """Prove a wider gap on the tree as it stands. The worst node sets that gap, so the others close at once."""
        search, gap = self.search, self.gap
        if not (self.root and attempts):
            return
        self.has_first_bound = True
        spectral.secure(search)
        for node, margin, state, _ in attempts:
            gap = max(gap, min(-margin, search.incumbent.gap / LEAST_NARROWING), NOISE)
            if node.bound > search.threshold(gap):
                splitting = Splitting(self.scaled, node.region, search.threshold(gap), (), state)
                gap = self.rounds.widen(search, node, splitting, gap)
            if gap == np.inf:
                break
        proof, bound = self.root.proof()
        if bound < search.incumbent.bound:
            search.submit(proof, "admm")
        self.next_bound = GROWTH * self.rounds.count
