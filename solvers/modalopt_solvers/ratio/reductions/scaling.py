"""Measure each coordinate so that W has a unit diagonal."""

import numpy as np

from modalopt_solvers.arrays import Floats
from modalopt_solvers.ratio.reductions.chain import Reduced, Reduction

NEGLIGIBLE = 1e-11
"""A scaled coordinate below this share of the largest is rounding noise, and is returned as 0."""


class Scaling(Reduction):
    """It comes first in every chain. The checker always scales, so there is no step to record."""

    def apply(self, problem: Reduced) -> Reduced:
        self.scale, self.signed = problem.ratio.scale, problem.ratio.signed
        return problem

    def invert(self, point: Floats) -> Floats:
        size = np.where(self.signed, point, np.abs(point))
        return np.where(size > NEGLIGIBLE * size.max(), point * self.scale, 0)
