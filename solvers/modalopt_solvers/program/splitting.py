"""What a relaxation's moments say when read as a cloud of points: where to search, and where to split."""

import numpy as np

from modalopt_solvers.arrays import Floats
from modalopt_solvers.program.ascent import stoppable_eigh
from modalopt_solvers.program.cuts import Ranges
from modalopt_solvers.program.presolve import Reduced
from modalopt_solvers.program.scaling import limits

RANDOM_DRAWS = 2
LEAST_MASS = 1e-6
"""Moments with less than this share of their size on a linear form lie on its hyperplane."""
LEAST_SPREAD = 1e-13
"""A cloud with less variance than this is one point."""
OFF_CENTRE = 0.2
"""A range is cut no nearer to its end than this share of its length, so that both parts shrink."""


def draws(
    moments: Floats, reduced: Reduced, random: np.random.Generator, count: int = RANDOM_DRAWS
) -> list[Floats]:
    """The cloud's mean and its main axis, then `count` normal draws that have its moments."""
    values, vectors = stoppable_eigh(moments)
    root = vectors * np.sqrt(np.maximum(values, 0))
    inner = _measure(moments, reduced.normals, reduced.unit)
    points = [moments @ inner, root[:, -1], *random.normal(size=(count, len(root))) @ root.T]
    return [point if point @ inner >= 0 else -point for point in points]


def hyperplane(moments: Floats, normals: Floats, reduced: Reduced, matrix: Floats) -> Floats | None:
    """A cut through the cloud's mean, across the direction in which its spread lowers <M, Y> most."""
    inner = _measure(moments, normals, reduced.unit)
    mass = inner @ moments @ inner
    if not mass > 0:
        return np.linalg.eigh(moments)[1][:, -1]
    mean = moments @ inner / mass
    spread = moments / mass - np.outer(mean, mean)
    if np.abs(spread).max() < LEAST_SPREAD:
        return None

    ranges = Ranges.of(normals, reduced.unit)
    if len(ranges.coordinates) == reduced.size - 1 > 0:  # A box is cut along an axis, which keeps it a box.
        coordinate = int(np.abs(matrix * spread).sum(axis=1)[:-1].argmax())
        low, high = (ends[coordinate] for ends in limits(normals))
        margin = OFF_CENTRE * (high - low)
        normal = np.zeros(reduced.size)
        normal[[coordinate, -1]] = 1, -np.clip(mean[coordinate] / mean[-1], low + margin, high - margin)
        return normal

    values, vectors = np.linalg.eigh(spread)
    root = vectors * np.sqrt(np.maximum(values, 0))
    axis = root @ np.linalg.eigh(root.T @ matrix @ root)[1][:, 0]
    normal = axis - inner * (axis @ mean)
    size = np.abs(normal).max()
    return normal / size if size > 0 else None


def _measure(moments: Floats, normals: Floats, unit: Floats) -> Floats:
    """A linear form that is positive on the cloud: t or, if the cloud lies at infinity, the sum of the normals."""
    if unit @ moments @ unit > LEAST_MASS * np.abs(moments).max() * (unit @ unit):
        return unit
    total: Floats = normals.sum(axis=0)
    return total
