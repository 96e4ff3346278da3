"""The local maxima of one node of the method admm. They may lie on its branches."""

import copy
from collections.abc import Iterable
from functools import cached_property

import numpy as np

from modalopt_solvers.arrays import Floats
from modalopt_solvers.ratio.bounds.anchors import Anchor, anchors_at
from modalopt_solvers.ratio.dinkelbach import Step, active_set_step, ascend
from modalopt_solvers.ratio.pencil import Pencil
from modalopt_solvers.ratio.projection import Projector
from modalopt_solvers.ratio.search import RatioSearch

NARROW_MARGIN = 5e-4
"""A local maximum within this share of the threshold is kept. As an anchor, a lower one would only restrict N."""
TIED = 1e-8
"""Maxima whose values differ by a smaller share can be anchors of the same node."""
TRIAL_STEPS = 3
GAINS_TO_COME = 8
"""A climb is given up in its first steps if this many times a step's gain would not bring it near the threshold."""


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

    def climb(self, starts: Iterable[Floats]) -> None:
        """Climb within the node, from the best of these points, which need not lie in it."""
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
        if path := list(ascend(pencil, self._step, point, search.clock)):
            value, maximum = path[-1]
            if value > search.local_best * (1 + TIED):
                search.climb(maximum)
            if value > self._least_value:
                self.add(anchors_at(pencil, maximum, value))

    @property
    def _least_value(self) -> float:
        return self.search.threshold(self.gap) / (1 + NARROW_MARGIN)

    @cached_property
    def _pencil(self) -> Pencil:
        """It shares the matrices with the whole cone's."""
        whole = self.search.pencil
        if not len(self.branches):
            return whole
        pencil = copy.copy(whole)
        pencil.rows, pencil.mirror = np.vstack([whole.rows, self.branches]), None
        pencil.normals = np.vstack([whole.normals, self.branches])
        pencil.project = Projector(whole.regular, pencil.rows, whole.signed)
        return pencil

    @cached_property
    def _step(self) -> Step:
        return active_set_step(self._pencil) if len(self.branches) else self.search.step

    def _step_from(self, point: Floats) -> Floats:
        self.search.clock.tick()
        return self._step(self._pencil.between @ point)
