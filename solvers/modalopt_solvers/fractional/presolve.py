"""Choose the reductions that the checker carries out, and map their solutions back."""

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.linalg import qr, solve_triangular, svd

from modalopt_solvers.arrays import EPS, Array, Bools, Floats, Ints
from modalopt_solvers.checker.arithmetic import Ball, cholesky
from modalopt_solvers.checker.cone import Cone, Ratio, reduce
from modalopt_solvers.checker.tree import Rejected

NOISE = 1e-7
"""Entries of computed null vectors below this are taken as zeros. The checker then tests that exactly."""


@dataclass(frozen=True, eq=False)
class Reduction:
    ratio: Ratio
    steps: dict[str, Array]
    cone: Cone
    back: Floats | None
    ray: Floats | None = None
    """A null direction along which the constraints that were given up come to hold again."""

    @classmethod
    def of(cls, ratio: Ratio) -> Self:
        """With the equalities solved for."""
        steps = _pivots(ratio, np.ones(len(ratio.B), bool))
        return cls(ratio, steps, *reduce(ratio, steps, Ball))

    def without_null_directions(self) -> Self:
        """Also drop the feasible directions on which the ratio is exactly 0 / 0, if there are any."""
        ratio, scale, signs = self.ratio, self.ratio.scale, int(self.ratio.signed.sum())
        between, within, equalities, inequalities = ratio.scaled()
        values, vectors = np.linalg.eigh(within + between / (between.diagonal().max() or 1))
        null = vectors[:, values <= 8 * EPS * len(values) * max(values[-1], 1)]
        null = _restricted(null, equalities)
        rows = np.vstack([np.eye(len(scale))[ratio.signed], inequalities])
        ray = null @ _inner_ray(rows @ null)
        binding = rows @ ray < 0.5
        null = _restricted(null, rows[binding])
        if not null.size:
            return self
        kept, kept_signs = np.ones(len(scale), bool), ratio.signed.copy()
        kept[_leading_columns(null.T)], kept_signs[ratio.signed] = False, binding[:signs]
        involved = np.abs(null).max(axis=1) > NOISE
        steps = {"kept": kept, "involved": involved, "signs": kept_signs, "inequalities": binding[signs:]}
        steps |= _pivots(ratio, kept)
        with suppress(Rejected, ZeroDivisionError):
            return type(self)(ratio, steps, *reduce(ratio, steps, Ball), ray * involved * scale)
        return self

    def whitened(self) -> Self | None:
        """In the basis where W is the identity, which an ill-conditioned W needs. None if W is singular."""
        factor = cholesky(self.cone.within.mid, 0)
        if factor is None or not factor.size:
            return None
        steps = {**self.steps, "basis": solve_triangular(factor.T, np.eye(len(factor)))}
        cone, back = reduce(self.ratio, steps, Ball)
        return replace(self, steps=steps, cone=cone, back=back)

    def slope(self, gradient: Floats) -> Floats:
        """A linear function of the problem's own x, as one on the cone."""
        return gradient * self.ratio.scale if self.back is None else gradient @ self.back

    def restore(self, point: Floats) -> Floats:
        """The problem's own x for a point of the cone, with rounding noise set to 0."""
        ratio, scale = self.ratio, self.ratio.scale
        x = point * scale if self.back is None else self.back @ point
        if self.ray is not None:
            have, gain = (np.r_[v[ratio.signed], ratio.G @ v] for v in (x, self.ray))
            given_up = ~np.r_[self.steps["signs"][ratio.signed], self.steps["inequalities"]]
            x = x + self.ray * np.max(-have[given_up] / gain[given_up], initial=0)
        size = np.where(ratio.signed, x, np.abs(x)) / scale
        return np.where(size > 1e-11 * size.max(), x, 0)


def _leading_columns(rows: Floats) -> Ints:
    """As many well-separated columns as there are rows."""
    return np.asarray(qr(rows, mode="r", pivoting=True)[1][: len(rows)], np.int64)


def _pivots(ratio: Ratio, kept: Bools) -> dict[str, Array]:
    """Coordinates that are in neither form go first, since solving for them costs the others no conditioning."""
    if not len(ratio.A):
        return {}
    idle = (ratio.W.diagonal() == 0) & (ratio.B.diagonal() == 0)
    weighted = (ratio.scaled()[2] * np.where(idle, 1e10, 1))[:, kept]
    return {"pivots": _leading_columns(weighted), "equalities": np.arange(len(ratio.A))}


def _restricted(basis: Floats, rows: Floats) -> Floats:
    """The part of an orthonormal basis's span on which `rows` vanish."""
    if not basis.size or not len(rows):
        return basis
    _, values, vectors = svd(rows @ basis)
    part: Floats = basis @ vectors[np.sum(values > NOISE) :].T
    return part


def _inner_ray(rows: Floats) -> Floats:
    """A c with `rows` c >= 0 that is at least 1 in as many rows as can be."""
    rows = np.where(np.abs(rows) > NOISE, rows, 0)
    rows = rows[rows.any(axis=1)]
    count, size = rows.shape
    if not count:
        return np.zeros(size)
    from scipy.optimize import linprog

    limits = [(-1e4, 1e4)] * size + [(0, 1)] * count
    cost = np.r_[np.zeros(size), -np.ones(count)]
    found = linprog(cost, np.hstack([-rows, np.eye(count)]), np.zeros(count), bounds=limits)
    return np.asarray(found.x[:size] if found.success else np.zeros(size))
