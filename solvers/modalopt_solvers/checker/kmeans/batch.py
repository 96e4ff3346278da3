"""A leaf for many small subsets of one size, which are checked together on the units' coordinates.

A partition of a subset has Z_ij = 1 / (the cluster's weight) if i and j share a cluster, and else 0. Take any y and F,
and a symmetric M with

    M_ij <= d_ij^2 / 2 - y_i - y_j + <F_i, F_j>.

If M + t diag(1 / w) is positive definite for some t >= 0, the inertia is at least sum w_i (2 y_i - |F_i|^2) - k t.
That is the dual of the Peng-Wei relaxation, with the multipliers of Z >= 0 in the room that M leaves. The leaf gives
a cap for each pair, as one byte, and M is the lesser of the cap and the right side. A projection only shortens the
distances, so its coordinates will do.

M is computed in floats and then taken as exact. What rounding may have added to M_ij is at most e_i + e_j, which is
the same as a smaller y, and is charged to the bound.
"""

import math
from functools import lru_cache
from typing import NamedTuple, Protocol, Self, runtime_checkable

import numpy as np

from modalopt_solvers.arrays import EPS, Array, Floats, Ints, diagonals
from modalopt_solvers.checker.arithmetic import TINY, Ball, Enclosure
from modalopt_solvers.checker.kmeans.units import Units
from modalopt_solvers.checker.tree import Arrays, demand, read, read_multipliers
from modalopt_solvers.clock import checkpoint

LARGEST = 1024
"""The most units in a subset."""
CAPS = 256
"""A byte chooses among this many caps."""
CACHED_ENTRIES = 2**17
"""Subsets are taken with about this many pairs at a time, which stay in the processor's cache."""


@runtime_checkable
class Projected(Protocol):
    def projected(self, rows: Ints) -> tuple[Floats, Floats]:
        """Coordinates of these units, or of an orthogonal projection of them, and how far off each may be."""


class Multipliers(NamedTuple):
    """All but `caps` have an entry or a row for each subset."""

    y: Floats
    t: Floats
    factor: Floats
    caps: Floats
    choices: Array


class Subsets(NamedTuple):
    """A few subsets of one size. Each array has an entry for each."""

    halves: Floats
    """Half the squared distances."""
    weights: Floats
    errors: Floats
    dimension: int

    @classmethod
    def of(cls, units: Units, rows: Ints) -> Self:
        assert isinstance(units, Projected)
        points, errors = units.projected(rows.ravel())
        weights = np.ones(rows.shape) if units.weights is None else units.weights[rows]
        halves = _half_squares(points.reshape(*rows.shape, -1))
        return cls(halves, weights, errors.reshape(rows.shape), points.shape[1])

    def bounds(self, k: int, multipliers: Multipliers, number: type[Enclosure]) -> Floats:
        y, t, factor, caps, choices = multipliers
        matrices = capped(self.uncapped(y, factor), caps, choices)
        diagonals(matrices)[:] += t[:, None] / self.weights
        demand(_are_definite(matrices, number), "a matrix of a batch is not positive definite")
        lengths = np.abs(self.halves[:, 0]) * 2  # The squared distances to the first unit.
        found = _bounds(self.dimension, lengths, self.weights, y, factor, k * t)
        return _before_moving(found, self.weights, self.errors)

    def uncapped(self, y: Floats, factor: Floats) -> Floats:
        """The right sides. The terms <F_i, F_j> - y_i - y_j are one product."""
        ones = np.ones(y.shape)
        matrices: Floats = np.dstack([factor, -y, ones]) @ np.dstack([factor, ones, -y]).mT
        matrices += self.halves
        return matrices


def check_leaf(units: Units, rows: Ints, k: int, arrays: Arrays, number: type[Enclosure]) -> float:
    """The sum of the bounds on the subsets, which follow each other in `rows`."""
    y = read(arrays, "y", None, None)
    count, size = y.shape
    demand(y.size == len(rows) and size <= LARGEST, "the subsets of a batch have the wrong size")
    t = read_multipliers(arrays, "t", count)
    factor = read(arrays, "factor", count, size, None)
    caps = read(arrays, "caps", CAPS)
    choices = read(arrays, "choices", count, size * (size - 1) // 2, dtype=np.uint8)

    subsets = rows.reshape(count, size)
    bounds = np.empty(count)
    for part in parts(count, size):
        checkpoint()
        multipliers = Multipliers(y[part], t[part], factor[part], caps, choices[part])
        bounds[part] = Subsets.of(units, subsets[part]).bounds(k, multipliers, number)
    return float(np.nextafter(math.fsum(bounds), 0))


def parts(count: int, size: int) -> list[slice]:
    step = 1 + CACHED_ENTRIES // size**2
    return [slice(start, start + step) for start in range(0, count, step)]


def _half_squares(points: Floats) -> Floats:
    """Half the squared distances within each subset, from its units less the first."""
    x = points - points[:, :1]
    halves: Floats = x @ x.mT
    own = diagonals(halves) / 2
    np.subtract(own[:, None], halves, out=halves)
    halves += own[..., None]
    return halves


def capped(matrices: Floats, caps: Floats, choices: Array) -> Floats:
    """Turn the right sides into M, in place. Its lower triangle counts, and `choices` runs along the rows of that."""
    if choices.size:
        limits = caps.take(choices.take(_pairs(matrices.shape[1]), axis=1))
        diagonals(limits)[:] = np.inf
        np.minimum(matrices, limits, out=matrices)
    return matrices


@lru_cache(maxsize=8)
def _pairs(size: int) -> Ints:
    """The place of each pair among the choices."""
    places = np.zeros((size, size), np.int64)
    places[np.tril_indices(size, -1)] = np.arange(size * (size - 1) // 2)
    return places + places.T


def _are_definite(matrices: Floats, number: type[Enclosure]) -> bool:
    """Overwrites the diagonals.

    The backward error of Cholesky's method is at most (size + 1) EPS sqrt(a_ii a_jj) in each entry, so `size` times
    that share of the diagonal covers it, however the weights differ. The rest covers the diagonal's last addition.
    """
    size = matrices.shape[1]
    diagonal = diagonals(matrices)
    diagonal -= size * (size + 4) * EPS * np.abs(diagonal) + TINY
    if not np.isfinite(matrices).all():
        return False
    if number is not Ball:
        return all(_balanced(matrix, number).exceeds(0) for matrix in matrices)
    try:
        return bool(np.isfinite(diagonals(np.linalg.cholesky(matrices))).all())
    except np.linalg.LinAlgError:
        return False


def _balanced(matrix: Floats, number: type[Enclosure]) -> Enclosure:
    """The symmetric matrix of the lower triangle, scaled so that light units do not drown the others."""
    _, exponents = np.frexp(matrix.diagonal())
    return number.scaled(np.tril(matrix) + np.tril(matrix, -1).T, np.ldexp(1.0, -exponents // 2))


def _bounds(
    dimension: int, lengths: Floats, weights: Floats, y: Floats, factor: Floats, charge: Floats
) -> Floats:
    """Each subset's bound, less all rounding. It is -inf or NaN where anything overflows."""
    lifts = np.vecdot(factor, factor)
    # The terms of M_ij, and those of the bound, have absolute values that sum to no more than these.
    magnitudes = 2 * (lengths + lifts + np.abs(y))
    terms = 2 * (dimension + factor.shape[2] + y.shape[1] + 8)
    rounding = terms * EPS * (np.vecdot(weights, magnitudes) + charge) + TINY * (1 + weights.sum(axis=1))
    bounds: Floats = np.vecdot(weights, 2 * y - lifts) - charge - rounding
    return bounds


def _before_moving(bounds: Floats, weights: Floats, errors: Floats) -> Floats:
    """The bounds, from 0 up, for the exact projection. The root of an inertia moves by no more than the units do."""
    moved = np.sqrt(np.vecdot(weights, np.square(errors)))
    roots = np.sqrt(np.fmax(bounds, 0)) * (1 - 4 * EPS) - moved
    found: Floats = np.square(np.fmax(roots, 0))
    return found
