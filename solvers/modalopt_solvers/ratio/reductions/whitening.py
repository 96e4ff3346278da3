"""Change to the basis in which W is the identity, so that an ill-conditioned W no longer spoils a proof."""

import numpy as np
from scipy.linalg import solve_triangular

from modalopt_solvers.arrays import Floats
from modalopt_solvers.checker.arithmetic import shifted_cholesky
from modalopt_solvers.ratio.reductions.chain import Reduced, Reduction


class Whitening(Reduction):
    """Every sign constraint becomes a dense row, so this is a last resort. A singular W is left as it is."""

    def __init__(self) -> None:
        self.basis: Floats | None = None

    def apply(self, problem: Reduced) -> Reduced:
        factor = shifted_cholesky(problem.cone.within.mid, 0)
        if factor is None or not factor.size:
            return problem
        self.basis = solve_triangular(factor.T, np.eye(len(factor)))
        return problem.with_steps({"basis": self.basis})

    def invert(self, point: Floats) -> Floats:
        return point if self.basis is None else self.basis @ point
