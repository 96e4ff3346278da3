"""Sparse linear constraints."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from modalopt_solvers.arrays import Bools, Floats


@dataclass(frozen=True, eq=False)
class Polyhedron:
    """The x for which `rows` x + `constants` is 0 wherever `equality`, and at least 0 elsewhere."""

    rows: csr_array
    constants: Floats
    equality: Bools

    def slack(self, x: Floats) -> Floats:
        """The value of each row at x, in floating point."""
        slack: Floats = self.rows @ x + self.constants
        return slack

    def violation(self, slack: Floats) -> Floats:
        """By how much each row fails if it has this slack. It is negative for an inequality with room."""
        return np.where(self.equality, np.abs(slack), -slack)
