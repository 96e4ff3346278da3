"""Rows of functions on one small grid, where all geometry is matrix algebra."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from modalopt.curves.grid import Arrays, Bins, Grid
from modalopt_solvers.arrays import Floats, Ints


@dataclass(frozen=True, eq=False)
class DenseRows:
    """Values at both ends of each piece, of shape (p, 2, n, pieces), as the sum `coarse + fine`.

    The two terms are differenced apart, so that offsets cost no precision. `fine` may be absent.
    """

    coarse: Floats
    fine: Floats | None
    widths: Floats

    @classmethod
    def of(cls, columns: Sequence[Bins], grid: Grid, parity: int = 0) -> Self:
        """The functions Q(t), or (Q(t) + parity Q(1 - t)) / 2 on the lower half of a grid of halves."""
        pieces = len(grid.widths) // (2 if parity else 1)
        coarse = np.empty((len(columns), 2, len(columns[0].starts) - 1, pieces))
        fine = np.zeros(coarse.shape) if parity or any(grid.places.values()) else None
        for j, column in enumerate(columns):
            bounds, inside = grid.values(column)
            if parity:
                low, high = bounds[..., :pieces] / 2, _mirrored(bounds)[..., :pieces] * (parity / 2)
                bounds = low + high
                rest = bounds - low
                error = (low - (bounds - rest)) + (high - rest)
                inside = (
                    error
                    if inside is None
                    else error + (inside + parity * _mirrored(inside))[..., :pieces] / 2
                )
            coarse[j] = bounds
            if fine is not None and inside is not None:
                fine[j] = inside
        return cls(coarse, fine, grid.widths[:pieces] * (2 if parity else 1))

    def __len__(self) -> int:
        return int(self.coarse.shape[2])

    def take(self, rows: Ints) -> Self:
        fine = None if self.fine is None else self.fine.take(rows, axis=2)
        return type(self)(self.coarse.take(rows, axis=2), fine, self.widths)

    def centres(self, codes: Ints, weights: Floats) -> Self:
        return self.moments(codes, weights, diagonal=True)[0]

    def moments(self, codes: Ints, weights: Floats, diagonal: bool = False) -> tuple[Self, Floats]:
        groups = np.split(np.argsort(codes, kind="stable"), np.bincount(codes).cumsum()[:-1])
        origins = self.take(np.array([rows[weights[rows].argmax()] for rows in groups]))
        fine = np.zeros(origins.coarse.shape) if origins.fine is None else origins.fine.copy()
        scatters = []
        for code, rows in enumerate(groups):
            values, mass = self._minus(origins.take(np.array([code])), rows), weights[rows]
            mean = mass @ values / mass.sum()
            fine[:, :, code] += mean
            values -= mean[:, :, None]
            flat = _orthonormal(values, mass[:, None] * self.widths).reshape(len(values), -1)
            scatters.append(np.einsum("ij,ij->i", flat, flat) if diagonal else flat @ flat.T)
        return type(self)(origins.coarse, fine, self.widths), np.array(scatters)

    def gaps(self, origin: Self, diagonal: bool = False) -> Floats:
        flat = self._coordinates(origin, np.arange(len(self)))
        products: Floats = np.square(flat).sum(2) if diagonal else flat @ flat.swapaxes(1, 2)
        return products

    def points(self, root: Floats, origin: Self | None = None) -> Floats:
        """Coordinates, from the first row of `origin` or of these rows, that keep all distances."""
        first = (self if origin is None else origin).take(np.zeros(1, np.int64))
        return whitened(self._coordinates(first, np.arange(len(self))), root)

    def distances(self, other: Self | None, root: Floats) -> Floats:
        x = self.points(root, other)
        y = x if other is None else other.points(root)
        centre = y.mean(0)
        x -= centre
        y = x if other is None else y - centre
        norms, other_norms, squared = np.einsum("ij,ij->i", x, x), np.einsum("ij,ij->i", y, y), x @ y.T
        block, batch = 1 + 2**16 // len(y), 1 + 2**18 // x.shape[1]
        for start in range(0, len(x), block):
            part, scale = squared[start : start + block], norms[start : start + block, None] + other_norms
            part *= -2
            part += scale
            rows, others = np.nonzero(part < 1e-4 * scale)  # These lost digits, and are done directly.
            for at in range(0, len(rows), batch):
                i, k = rows[at : at + batch], others[at : at + batch]
                flat = self._coordinates((self if other is None else other).take(k), start + i)
                part[i, k] = np.square(whitened(flat, root)).sum(1)
        return squared

    def bins(self, variable: int) -> Arrays:
        return _bins(self.coarse[variable] + (0 if self.fine is None else self.fine[variable]), self.widths)

    def _coordinates(self, other: Self, rows: Ints) -> Floats:
        values = _orthonormal(self._minus(other, rows), self.widths)
        return values.transpose(2, 0, 1, 3).reshape(len(rows), len(values), -1)

    def _minus(self, other: Self, rows: Ints) -> Floats:
        values = self.coarse.take(rows, axis=2)
        values -= other.coarse
        for j in range(len(values)):
            if self.fine is not None:
                values[j] += self.fine[j].take(rows, axis=1) - (0 if other.fine is None else other.fine[j])
            elif other.fine is not None:
                values[j] -= other.fine[j]
        return values


def whitened(coordinates: Floats, root: Floats) -> Floats:
    """Coordinates of shape (n, p, d) with their variables mixed by `root`, as points (n, p d)."""
    mixed = (
        root @ coordinates
        if root.ndim == 2
        else coordinates
        if np.all(root == 1)
        else coordinates * root[:, None]
    )
    return mixed.reshape(len(mixed), -1)


def weighted_sum_on(grid: Grid, columns: Sequence[Bins], a: Floats, b: Floats, centre: Floats) -> Arrays:
    """Each row's sum_j a_j (Q_j(t) - centre_j) - b_j (Q_j(1 - t) - centre_j)."""
    total = np.zeros((2, len(columns[0].starts) - 1, len(grid.widths)))
    for j, column in enumerate(columns):
        values, inside = grid.values(column)
        values -= centre[j]
        if inside is not None:
            values += inside
        total += a[j] * values - b[j] * _mirrored(values)
    return _bins(total, grid.widths)


def _mirrored(values: Floats) -> Floats:
    return values[::-1, :, ::-1]


def _orthonormal(values: Floats, widths: Floats) -> Floats:
    """Turn the ends of each piece into its scaled centre and slope, in place."""
    centre, rise, scale = values[:, 0], values[:, 1], np.sqrt(widths)
    for left, right in zip(centre, rise, strict=True):
        step = right - left
        left += right
        left *= scale / 2
        np.multiply(step, scale / np.sqrt(12), out=right)
    return values


def _bins(values: Floats, widths: Floats) -> Arrays:
    _, n, pieces = values.shape
    ordered = np.maximum.accumulate(values.transpose(1, 2, 0).reshape(n, -1), axis=1)
    return (
        ordered[:, ::2].flatten(),
        ordered[:, 1::2].flatten(),
        np.tile(widths, n),
        np.arange(n + 1) * pieces,
    )
