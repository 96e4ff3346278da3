"""Carry the caller's mirror through the other reductions, so that the bounds need do only half their work."""

import numpy as np

from modalopt_solvers.arrays import Floats
from modalopt_solvers.ratio.mirror import Mirror, agree, cone_mirror
from modalopt_solvers.ratio.reductions.chain import Reduced, Reduction


class Symmetry(Reduction):
    """It comes last in a chain. The checker knows no symmetry and is given both halves of a proof, so the cone
    stays whole and its points stay as they are."""

    def __init__(self, given: Mirror | None) -> None:
        self.given = given
        self.mirror: Mirror | None = None
        """The mirror in the cone's coordinates, if the constraints and the reductions have respected it."""

    def apply(self, problem: Reduced) -> Reduced:
        cone = problem.cone
        candidate = cone_mirror(cone.signed)
        if candidate is None or len(cone.rows.mid):
            return problem
        # With no constraint at all, the candidate is x -> -x, which keeps every quadratic form.
        if not cone.signed.any() or self._descends_to(candidate, problem):
            self.mirror = candidate
        return problem

    def invert(self, point: Floats) -> Floats:
        return point

    def _descends_to(self, candidate: Mirror, problem: Reduced) -> bool:
        """Whether lifting a point and then taking the given image is the same as lifting the candidate's image."""
        given = self.given
        if given is None:
            return False
        if problem.lift is None:
            return np.array_equal(given.order, candidate.order) and np.array_equal(
                given.signs, candidate.signs
            )
        lift = problem.lift / problem.ratio.scale[:, None]
        return agree(given(lift.T).T, candidate(lift))
