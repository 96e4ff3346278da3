"""Solve each equality for one coordinate, its pivot, which then leaves the problem."""

import numpy as np

from modalopt_solvers.arrays import Floats
from modalopt_solvers.linalg import leading_columns
from modalopt_solvers.ratio.reductions.chain import Reduced, Reduction

IDLE_PREFERENCE = 1e10
"""Coordinates that are in neither form go first, since solving for them costs the others no conditioning."""


class Equalities(Reduction):
    def __init__(self) -> None:
        self.substitution: Floats | None = None
        """The scaled coordinates, pivots included, as a function of those that remain."""

    def apply(self, problem: Reduced) -> Reduced:
        ratio, kept = problem.ratio, problem.kept
        if not len(ratio.A):
            return problem
        _, _, equalities, _ = ratio.scaled()
        idle = (ratio.W.diagonal() == 0) & (ratio.B.diagonal() == 0)
        weighted = equalities * np.where(idle, IDLE_PREFERENCE, 1)
        steps = {"pivots": leading_columns(weighted[:, kept]), "equalities": np.arange(len(ratio.A))}
        solved = problem.with_steps(steps)
        assert solved.lift is not None
        self.substitution = solved.lift[kept] / ratio.scale[kept, None]
        return solved

    def invert(self, point: Floats) -> Floats:
        return point if self.substitution is None else self.substitution @ point
