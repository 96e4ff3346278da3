"""What a reduction is, and a chain of them.

A reduction only chooses. It writes its choice into `steps`, and the checker carries the steps out exactly, both
for the solver and when the certificate is verified. So both see the same cone.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from modalopt_solvers.arrays import Array, Bools, Floats
from modalopt_solvers.checker.arithmetic import Ball
from modalopt_solvers.checker.ratio.cone import Cone
from modalopt_solvers.checker.ratio.reductions import reduce
from modalopt_solvers.forms.ratio import Ratio


@dataclass(frozen=True, eq=False)
class Reduced:
    """A problem, with the steps that the checker is to take on it."""

    ratio: Ratio
    steps: Mapping[str, Array] = field(default_factory=dict)

    def with_steps(self, steps: Mapping[str, Array]) -> Self:
        return replace(self, steps={**self.steps, **steps})

    @property
    def kept(self) -> Bools:
        """The coordinates that were not dropped with a null direction."""
        return self.steps.get("kept", np.ones(len(self.ratio.B), bool))

    @property
    def cone(self) -> Cone:
        return self._carried_out[0]

    @property
    def lift(self) -> Floats | None:
        """The matrix from the cone's coordinates to the problem's, or None if that is only `ratio.scale`."""
        return self._carried_out[1]

    def slope(self, gradient: Floats) -> Floats:
        """A linear function of the problem's own x, as one on the cone."""
        if self.lift is None:
            return gradient * self.ratio.scale
        return gradient @ self.lift

    @cached_property
    def _carried_out(self) -> tuple[Cone, Floats | None]:
        return reduce(self.ratio, self.steps, Ball)


class Reduction(ABC):
    """One restatement of a problem. It remembers from `apply` what `invert` needs, so it serves one chain."""

    @abstractmethod
    def apply(self, problem: Reduced) -> Reduced:
        """The problem restated, or the same one if there is nothing to do."""

    @abstractmethod
    def invert(self, point: Floats) -> Floats:
        """A point of the restated problem, as a point of the one that was given to `apply`."""


class Chain(Reduction):
    """Reductions that apply in order, and invert in the opposite order."""

    def __init__(self, *reductions: Reduction) -> None:
        self.reductions = reductions

    def apply(self, problem: Reduced) -> Reduced:
        for reduction in self.reductions:
            problem = reduction.apply(problem)
        return problem

    def invert(self, point: Floats) -> Floats:
        for reduction in reversed(self.reductions):
            point = reduction.invert(point)
        return point
