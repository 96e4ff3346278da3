"""The one convex QP that every method needs: minimise w'Pw / 2 - c'w over a polyhedral cone."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack, solve_triangular

from modalopt_solvers.arrays import Bools, Floats
from modalopt_solvers.forms.ratio import cone_normals

WRONG_SIGN = 1e-13
"""An unknown is on the wrong side of 0 if it is so by over this share of c."""
PATIENCE = 6
"""Block pivoting can cycle. It is given up after this many rounds with no new low in the count of wrong signs."""
RELATIVE_RIDGE = 1e-14
ABSOLUTE_RIDGE = 1e-30
"""These let dependent rows share their multipliers, and keep a row of zeros from dividing by 0."""
ITERATIONS_PER_NORMAL = 20
"""For Lawson and Hanson's method. scipy's default of 3 is too few on a degenerate cone."""


class Projection(NamedTuple):
    point: Floats
    multipliers: Floats
    """One for each of the cone's rows."""
    state: Floats
    """Per coordinate and then per row: positive where the coordinate, or the row's multiplier, is in use."""


class Projector:
    """Block principal pivoting, which changes many active constraints at once and so takes few factorisations."""

    def __init__(self, metric: Floats, rows: Floats, signed: Bools) -> None:
        self.metric, self.rows, self.signed = metric, rows, signed
        self.constrained = np.concatenate([signed, np.ones(len(rows), bool)])

    def __call__(self, c: Floats, guess: Floats | None = None) -> Projection:
        """`guess` is the `state` of a nearby solution."""
        n, rows = len(c), self.rows
        state = np.concatenate([c, -rows @ c]) if guess is None else guess
        basic = (state > 0) | ~self.constrained
        tolerance = WRONG_SIGN * np.abs(c).max(initial=0)
        fewest, patience = len(basic) + 1, PATIENCE
        while patience:
            state = self._solve(c, basic)
            wrong = (np.where(basic, state, -state) < -tolerance) & self.constrained
            count = int(np.count_nonzero(wrong))
            if not count:
                used = np.where(basic, state, 0)
                return Projection(used[:n], np.maximum(used[n:], 0), state)
            if count < fewest:
                fewest, patience = count, PATIENCE
            else:
                patience -= 1
            basic = basic ^ wrong
        return self._least_squares(c)

    def _solve(self, c: Floats, basic: Bools) -> Floats:
        """The unknowns that are basic, and minus the slacks of the others."""
        n = len(c)
        support, active = basic[:n].nonzero()[0], basic[n:].nonzero()[0]
        band = self.metric.take(support, 0)
        point = c[support]
        multipliers = np.zeros(len(active))
        if len(support):
            factor, point, failed = lapack.dposv(band.take(support, 1).T, point, lower=1, overwrite_a=1)
            if failed:
                raise np.linalg.LinAlgError("the QP is not convex")
            if len(active):
                tight = self.rows[active][:, support]
                moves = lapack.dpotrs(factor, tight.T, lower=1)[0]
                schur = tight @ moves
                np.fill_diagonal(schur, schur.diagonal() * (1 + RELATIVE_RIDGE) + ABSOLUTE_RIDGE)
                multipliers = np.linalg.solve(schur, -tight @ point)
                point = point + moves @ multipliers
        state = c - point @ band
        if len(self.rows):
            state = np.concatenate([state + multipliers @ self.rows[active], -self.rows[:, support] @ point])
            state[n + active] = multipliers
        state[support] = point
        return state

    def _least_squares(self, c: Floats) -> Projection:
        """The dual QP by Lawson and Hanson's method, which is slower but cannot cycle."""
        from scipy.optimize import nnls

        factor = np.linalg.cholesky(self.metric)
        normals = cone_normals(self.signed, self.rows)
        whitened = solve_triangular(factor, normals.T, lower=True)
        target = solve_triangular(factor, -c, lower=True)
        try:
            duals, _ = nnls(whitened, target, maxiter=ITERATIONS_PER_NORMAL * len(normals))
        except RuntimeError as error:
            raise np.linalg.LinAlgError("the QP did not converge") from error
        point = solve_triangular(factor.T, whitened @ duals - target)
        of_signs, of_rows = np.split(duals, [np.count_nonzero(self.signed)])
        state = np.concatenate([point, of_rows - self.rows @ point])
        state[: len(c)][self.signed] -= of_signs
        return Projection(point, of_rows, state)
