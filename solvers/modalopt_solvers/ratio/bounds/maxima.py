"""The local maxima of one node of the method admm. They may lie on its branches."""

from collections.abc import Iterable
from functools import cached_property

import numpy as np

from modalopt_solvers.arrays import Floats
from modalopt_solvers.ratio.bounds.anchors import Anchor, anchors_at
from modalopt_solvers.ratio.bounds.hyperplanes import longest_axis
from modalopt_solvers.ratio.dinkelbach import Step, active_set_step, ascend
from modalopt_solvers.ratio.pencil import Pencil
from modalopt_solvers.ratio.search import RatioSearch

NARROW_MARGIN = 5e-4
"""A local maximum within this share of the threshold is kept. As an anchor, a lower one would only restrict N."""
TIED = 1e-8
"""Maxima whose values differ by a smaller share can be anchors of the same node."""
ROOT_DRAWS = 4
DRAWS = 2
"""A climb starts from the best of this many draws from a node's moments."""
TRIAL_STEPS = 6
GAINS_TO_COME = 8
"""A climb is given up in its first steps if this many times a step's gain would not bring it near the threshold."""
NEAR_COSINE = 0.98
"""Two points are near if their scores have this cosine in W."""


class Maxima:
    """Those that are known in the cone with the further rows `branches`, and the search for more."""

    def __init__(self, search: RatioSearch, gap: float, branches: Floats) -> None:
        self.search, self.gap, self.branches = search, gap, branches
        self.found: list[Anchor] = []

    @property
    def anchors(self) -> list[Anchor]:
        """The highest of them, since one N cannot be tight at two different values."""
        ranked = self.ranked
        return [each for each in ranked if each.value > ranked[0].value * (1 - TIED)]

    @property
    def ranked(self) -> list[Anchor]:
        """Those that leave next to no margin, the highest first."""
        least = self._least_value
        return sorted((each for each in self.found if each.value > least), key=lambda each: -each.value)

    def add(self, maxima: Iterable[Anchor]) -> list[Anchor]:
        """Keep those that lie in the node and are new, of some maxima of the cones above it. Return those outside."""
        outside = []
        for maximum in maxima:
            inside = maximum.cut_by(self.branches[maximum.depth(self.search.pencil) :])
            if inside is None:
                outside.append(maximum)
            elif not any(each.is_at(inside.point) for each in self.found):
                self.found.append(inside)
        return outside

    def seek(self, cloud: Floats, thorough: bool) -> None:
        """Climb from the moments FF', for F = `cloud`.

        If `thorough`, the node has nearly closed. What stands in its way is then often a second maximum on a flat
        ridge through the anchor. A draw would lead back to the anchor, so the ridge is tried in both directions.
        """
        pencil = self.search.pencil
        if thorough and self.anchors:
            point = self.anchors[0].point
            image = pencil.regular @ point
            ridge = longest_axis(pencil, cloud - np.outer(point, image @ cloud / (image @ point)))
            ridge *= np.sqrt(point @ image / (ridge @ pencil.regular @ ridge or 1))
            self.climb([point + ridge])
            self.climb([point - ridge])
            return
        count = DRAWS if len(self.branches) else ROOT_DRAWS
        draws = self.search.random.normal(size=(count, cloud.shape[1])) @ cloud.T
        inner = pencil.signed + pencil.rows.sum(axis=0)
        self.climb([draw if draw @ inner >= 0 else -draw for draw in draws], thorough)

    def climb(self, starts: Iterable[Floats], thorough: bool = True) -> None:
        """Climb within the node, from the best of these points, which need not lie in it.

        Unless `thorough`, the climb ends where it comes near a known maximum.
        """
        search, pencil = self.search, self._pencil
        point = max(map(self._step_from, starts), key=pencil.ratio)
        value = pencil.ratio(point)
        for _ in range(TRIAL_STEPS):
            if not value > 0:
                return
            point = self._step_from(point / value)
            before, value = value, pencil.ratio(point)
            if value + GAINS_TO_COME * max(value - before, 0) < self._least_value:
                return
            if not thorough and value < search.local_best and self._is_near_a_maximum(point):
                return
        if path := list(ascend(pencil, self._step, point, search.clock)):
            value, maximum = path[-1]
            if value > search.local_best * (1 + TIED):
                search.climb(maximum)
            if value > self._least_value:
                self.add(anchors_at(pencil, maximum, value))

    def _is_near_a_maximum(self, point: Floats) -> bool:
        within = self.search.pencil.regular
        image = within @ point
        known = (each.point for each in self.found)
        return any(x @ image > NEAR_COSINE * np.sqrt((x @ within @ x) * (point @ image)) for x in known)

    @property
    def _least_value(self) -> float:
        return self.search.threshold(self.gap) / (1 + NARROW_MARGIN)

    @cached_property
    def _pencil(self) -> Pencil:
        return self.search.pencil.cut_by(self.branches)

    @cached_property
    def _step(self) -> Step:
        return active_set_step(self._pencil) if len(self.branches) else self.search.step

    def _step_from(self, point: Floats) -> Floats:
        self.search.clock.tick()
        return self._step(self._pencil.between @ point)
