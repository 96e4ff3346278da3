"""The one convex QP that every method needs: minimise w'Pw / 2 - c'w over a polyhedral cone."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack, solve_triangular

from modalopt_solvers.arrays import Bools, Floats


class Projection(NamedTuple):
    point: Floats
    multipliers: Floats
    """Of the cone's rows."""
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
        tolerance, fewest, patience = 1e-13 * np.abs(c).max(initial=0), len(basic) + 1, 6
        while patience:
            state = self._solve(c, basic)
            wrong = ((state * np.where(basic, 1, -1)) < -tolerance) & self.constrained
            count = int(np.count_nonzero(wrong))
            if not count:
                used = np.where(basic, state, 0)
                return Projection(used[:n], np.maximum(used[n:], 0), state)
            fewest, patience = (count, 6) if count < fewest else (fewest, patience - 1)
            basic = basic ^ wrong
        return self._least_squares(c)

    def _solve(self, c: Floats, basic: Bools) -> Floats:
        """The unknowns that are basic, and minus the slacks of the others."""
        n = len(c)
        support, active = basic[:n].nonzero()[0], basic[n:].nonzero()[0]
        band, point, multipliers = self.metric.take(support, 0), c[support], np.zeros(len(active))
        if len(support):
            factor, point, failed = lapack.dposv(band.take(support, 1).T, point, lower=1, overwrite_a=1)
            if failed:
                raise np.linalg.LinAlgError("the QP is not convex")
            if len(active):
                tight = self.rows[active][:, support]
                moves = lapack.dpotrs(factor, tight.T, lower=1)[0]
                schur = tight @ moves
                # Dependent rows share their multipliers.
                np.fill_diagonal(schur, schur.diagonal() * (1 + 1e-14) + 1e-30)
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

        factor, signs = np.linalg.cholesky(self.metric), int(self.signed.sum())
        normals = np.vstack([np.eye(len(c))[self.signed], self.rows])
        whitened, target = (solve_triangular(factor, side, lower=True) for side in (normals.T, -c))
        try:
            duals = nnls(whitened, target, maxiter=20 * len(normals))[0]
        except RuntimeError as error:
            raise np.linalg.LinAlgError("the QP did not converge") from error
        point = solve_triangular(factor.T, whitened @ duals - target)
        state = np.concatenate([point, duals[signs:] - self.rows @ point])
        state[: len(c)][self.signed] -= duals[:signs]
        return Projection(point, duals[signs:], state)
