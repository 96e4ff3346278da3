"""Drop the feasible directions on which the ratio is exactly 0 / 0, which make W singular."""

from typing import NamedTuple

import numpy as np

from modalopt_solvers.arrays import EPS, Bools, Floats
from modalopt_solvers.forms.ratio import cone_normals
from modalopt_solvers.linalg import leading_columns, null_space
from modalopt_solvers.ratio.reductions.chain import Reduced, Reduction

NOISE = 1e-7
"""Entries of computed null vectors below this are taken as zeros. The checker then tests that exactly."""
LONGEST_RAY = 1e4
"""A row that only a longer null vector can raise to 1 is nearly 0 on them all, and is kept as a constraint."""


class _Dropped(NamedTuple):
    kept: Bools
    given_up: Floats
    """The inequalities that the reduced problem ignores."""
    ray: Floats
    """A null direction along which they all come to hold again."""


class NullDirections(Reduction):
    """Moving along a null direction changes neither form. So the inequalities that such a move can always
    repair are given up, and then one coordinate is dropped for each null direction that the others allow."""

    def __init__(self) -> None:
        self.dropped: _Dropped | None = None

    def apply(self, problem: Reduced) -> Reduced:
        signed = problem.ratio.signed
        between, within, equalities, inequalities = problem.ratio.scaled()
        null = _restricted(_common_null_space(between, within), equalities)
        normals = cone_normals(signed, inequalities)
        ray = null @ _inner_ray(normals @ null)
        binding = normals @ ray < 0.5  # Each product is 0, or at least 1.
        null = _restricted(null, normals[binding])
        if not null.size:
            return problem

        kept = np.ones(len(signed), bool)
        kept[leading_columns(null.T)] = False
        involved = np.abs(null).max(axis=1) > NOISE
        binding_signs, binding_rows = np.split(binding, [np.count_nonzero(signed)])
        signs = signed.copy()
        signs[signed] = binding_signs
        self.dropped = _Dropped(kept, normals[~binding], np.where(involved, ray, 0))
        steps = {"kept": kept, "involved": involved, "signs": signs, "inequalities": binding_rows}
        return problem.with_steps(steps)

    def invert(self, point: Floats) -> Floats:
        if self.dropped is None:
            return point
        kept, given_up, ray = self.dropped
        whole = np.zeros(len(kept))
        whole[kept] = point
        distance: float = np.max(-(given_up @ whole) / (given_up @ ray), initial=0)
        return whole + distance * ray


def _common_null_space(between: Floats, within: Floats) -> Floats:
    """Both forms are semidefinite, so both vanish where their sum does."""
    values, vectors = np.linalg.eigh(within + between / (between.diagonal().max() or 1))
    rounding = 8 * EPS * len(values) * max(values[-1], 1)
    basis: Floats = vectors[:, values <= rounding]
    return basis


def _restricted(basis: Floats, rows: Floats) -> Floats:
    """The part of an orthonormal basis's span on which `rows` vanish."""
    if not basis.size or not len(rows):
        return basis
    return basis @ null_space(rows @ basis, NOISE)


def _inner_ray(rows: Floats) -> Floats:
    """A c with `rows` c >= 0 that is at least 1 in as many rows as can be."""
    rows = np.where(np.abs(rows) > NOISE, rows, 0)
    rows = rows[rows.any(axis=1)]
    count, size = rows.shape
    if not count:
        return np.zeros(size)
    from scipy.optimize import linprog

    # The variables are c, then for each row a number from 0 to 1 that its product with c must reach.
    limits = [(-LONGEST_RAY, LONGEST_RAY)] * size + [(0, 1)] * count
    cost = np.r_[np.zeros(size), -np.ones(count)]
    found = linprog(cost, np.hstack([-rows, np.eye(count)]), np.zeros(count), bounds=limits)
    return np.asarray(found.x[:size] if found.success else np.zeros(size))
