"""Variables whose cells are single numbers, where the geometry is that of ordinary vectors.

The units are taken in blocks, so that each number comes from memory once and stays in the processor's cache.
"""

from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.lib.stride_tricks import as_strided

from modalopt.curves.dense import DenseRows, members
from modalopt.curves.grid import Cells
from modalopt_solvers.arrays import Floats, Ints
from modalopt_solvers.clock import checkpoint

Points: TypeAlias = Sequence[Floats]
"""The n values of each of p variables."""

_BLOCK_VALUES = 2**16
"""A block of this many values takes 512 KiB."""
_FEWEST_UNITS = 2**10
"""With many variables a block still has this many units, or the loop over the variables would take the time."""


def points_of(columns: Sequence[Cells]) -> list[Floats] | None:
    """The values of the columns, if every cell is one bin of no width."""
    points = []
    for column in columns:
        if column.points is None:
            return None
        points.append(column.points)
    return points


class PointMoments(NamedTuple):
    """Of k groups: their means, as constant functions, and their scatters (k, p, p) about those."""

    centres: DenseRows
    scatters: Floats

    def means_less(self, origin: Floats) -> Floats:
        """Of shape (p, k), for an origin of shape (p,)."""
        assert self.centres.fine is not None
        return (self.centres.coarse[:, 0, :, 0] - origin[:, None]) + self.centres.fine[:, 0, :, 0]

    def mean(self, sizes: Floats) -> Floats:
        """That of each variable, for groups of these total weights."""
        origin = self.centres.coarse[:, 0, sizes.argmax(), 0]
        return np.asarray(origin + self.means_less(origin) @ (sizes / sizes.sum()))

    def mean_squares(self, sizes: Floats) -> Floats:
        """Likewise, the mean of each variable's squares."""
        means = self.means_less(np.zeros(self.scatters.shape[1]))
        squares: Floats = np.einsum("kjj->j", self.scatters) + means**2 @ sizes
        return squares / float(sizes.sum())


class PointBlocks:
    """Hands out the values of up to `size` units at a time, in a buffer that is used again.

    Where the leading variables are the columns of one matrix, its rows are read whole. A block has the same layout
    either way, so no rounding depends on how the values are stored.
    """

    def __init__(self, points: Points) -> None:
        self.matrix = _leading_matrix(points)
        self._others = points[self.matrix.shape[1] :]
        self._count = len(points[0])
        self.size = max(_BLOCK_VALUES // len(points), _FEWEST_UNITS)
        self._buffer = np.empty(min(self.size, self._count) * len(points))

    def slices(self) -> list[slice]:
        """All the units, in blocks."""
        return [slice(at, min(at + self.size, self._count)) for at in range(0, self._count, self.size)]

    def less(self, origin: Floats, units: Ints | slice) -> Floats:
        """The values of these units less one number for each variable, of shape (p, units)."""
        count = units.stop - units.start if isinstance(units, slice) else len(units)
        values = self._buffer[: len(origin) * count].reshape(len(origin), count)
        leading, others = values[: self.matrix.shape[1]], values[self.matrix.shape[1] :]
        if len(leading):
            leading[:] = (self.matrix[units] if isinstance(units, slice) else self.matrix.take(units, 0)).T
        for variable, taken in zip(self._others, others, strict=True):
            if isinstance(units, slice) or not variable.flags.c_contiguous:  # `take` would copy all of it.
                taken[:] = variable[units]
            else:
                variable.take(units, out=taken, mode="clip")  # The default mode would copy them twice.
        values -= origin[:, None]
        return values


def point_sums(points: Points, factors: Floats, centre: Floats) -> Floats:
    """factors @ (points - centre), of shape (k, n) for factors of shape (k, p)."""
    blocks = PointBlocks(points)
    is_matrix = blocks.matrix.shape[1] == len(points)
    sums = np.empty((len(factors), len(points[0])))
    for units in blocks.slices():
        # No certificate rests on these sums, so a whole matrix can keep its layout.
        values = (blocks.matrix[units] - centre).T if is_matrix else blocks.less(centre, units)
        np.matmul(factors, values, out=sums[:, units])
    return sums


def point_moments(points: Points, codes: Ints, weights: Floats) -> PointMoments:
    """As `Rows.moments`. Each group is measured from its heaviest unit, so an offset costs no precision."""
    blocks = PointBlocks(points)
    uneven = None if np.all(weights == 1) else weights
    origins, means, scatters = [], [], []
    for rows in members(codes):
        heaviest = rows[0 if uneven is None else uneven[rows].argmax()]
        origins.append(np.array([variable[heaviest] for variable in points]))
        mean, scatter = _group_moments(blocks, rows, uneven, origins[-1])
        means.append(mean)
        scatters.append(scatter)
    return PointMoments(constant_rows(np.transpose(origins), np.transpose(means)), np.array(scatters))


def constant_rows(coarse: Floats, fine: Floats) -> DenseRows:
    """The constant functions `coarse + fine`, each of shape (p, n)."""
    coarse, fine = (np.repeat(values[:, None, :, None], 2, axis=1) for values in (coarse, fine))
    return DenseRows(coarse, fine, np.ones(1))


def _group_moments(
    blocks: PointBlocks, rows: Ints, weights: Floats | None, origin: Floats
) -> tuple[Floats, Floats]:
    """The mean less `origin`, and the scatter: that within the blocks, plus that between their means."""
    ones = np.ones(min(blocks.size, len(rows)))
    masses, means = [], []
    scatter = np.zeros((len(origin), len(origin)))
    for start in range(0, len(rows), blocks.size):
        checkpoint()
        units = rows[start : start + blocks.size]
        mass = ones[: len(units)] if weights is None else weights[units]
        if not (total := mass.sum()):
            continue
        values = blocks.less(origin, units)
        mean = values @ (mass / total)
        values -= mean[:, None]
        if weights is not None:
            values *= np.sqrt(mass)
        scatter += values @ values.T
        masses.append(total)
        means.append(mean)
    mean = (masses / np.sum(masses)) @ means
    between = (means - mean) * np.sqrt(masses)[:, None]
    return mean, scatter + between.T @ between


def _leading_matrix(points: Points) -> Floats:
    """The matrix in C order whose columns are the first of these variables. It has no column if there is none."""
    first = points[0]
    width, remainder = divmod(first.strides[0], first.itemsize)
    columns = points[:width]
    if (
        1 < width <= len(points)
        and not remainder
        and all(each.strides == first.strides and each.base is first.base for each in columns)
        and np.all(np.diff([each.ctypes.data for each in columns]) == first.itemsize)
    ):
        return as_strided(first, (len(first), width), (first.strides[0], first.itemsize), writeable=False)
    return np.empty((len(first), 0))
