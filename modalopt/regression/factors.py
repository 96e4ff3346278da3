"""The data of a regression, reduced to small triangular matrices with the same inner products."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from modalopt.data.column import Column
from modalopt.data.table import ModalTable
from modalopt.geometry.scatter import ClassMoments
from modalopt.problems.scores import Rounding
from modalopt.regression.model import shifted
from modalopt_solvers.arrays import Floats, Ints

SPARE = 4
"""A sum over several variables may be off by this many times the sum of their roundings."""
SHARE_BITS = 44
"""A repeat's coefficients keep this many bits, so that simple ones, such as 3 or 1/2, come out exact."""


class Span(NamedTuple):
    """The point variables, as those that span the others and those that repeat them."""

    even: Floats
    """The even factor, turned so that its first rows hold the spanning points."""
    spanning: Ints
    repeats: Ints
    shares: Floats
    """Entry (i, j) is the coefficient of the spanning point i in the repeat j."""


@dataclass(frozen=True, eq=False)
class Factors:
    """Each array has a column, or an entry, for each predictor and then one for the response."""

    even: Floats
    """Its columns have the inner products of the even parts, about the overall means."""
    odd: Floats
    """Its columns have those of the odd parts."""
    means: Floats
    noise: Floats
    """The norm of each variable's rounding. A part that is no larger is exactly 0 in the factors."""
    count: int
    """Of the units."""

    @classmethod
    def of(cls, columns: Sequence[Column]) -> Self:
        count = len(columns[0])
        noise = Rounding.of(columns).norms(count)
        origins = np.array([column.means().mean() for column in columns])
        near_zero = [shifted(column, -origin) for column, origin in zip(columns, origins, strict=True)]
        cell_means = np.column_stack([column.means() for column in near_zero])
        even, odd = (_root(gram, noise) for gram in _shape_products(near_zero, cell_means))
        # The cells' means are factored directly, since nearly collinear points lose their digits in products.
        remainders = cell_means.mean(axis=0)
        even = _triangle(np.vstack([cell_means - remainders, even]))
        even[:, np.linalg.norm(even, axis=0) <= noise] = 0
        return cls(even, odd, origins + remainders, noise, count)

    @property
    def total(self) -> float:
        """The responses' summed squared distances to their overall mean."""
        return float(np.square(self.even[:, -1]).sum() + np.square(self.odd[:, -1]).sum())

    @property
    def points(self) -> Ints:
        """The predictors whose odd part is constant."""
        return np.flatnonzero(~self.odd[:, :-1].any(axis=0))

    def span(self) -> Span:
        """Take the points in order. Each is a repeat if those kept before it leave only its rounding."""
        even, noise = self.even, self.noise
        sizes = np.linalg.norm(even, axis=0)
        spanning = np.zeros(0, np.int64)
        shares = np.zeros((len(noise), len(noise)))
        for j in self.points:
            found = np.linalg.lstsq(even[:, spanning] / sizes[spanning], even[:, j])[0] / sizes[spanning]
            rounding = SPARE * (noise[j] + np.abs(found) @ noise[spanning])
            if np.linalg.norm(even[:, j] - even[:, spanning] @ found) > rounding:
                spanning = np.append(spanning, j)
            else:
                found[np.abs(found) * sizes[spanning] <= rounding] = 0
                shares[spanning, j] = _shortened(found)
        order = np.r_[spanning, np.setdiff1d(np.arange(len(noise)), spanning)]
        turned = _triangle(even[:, order])[:, np.argsort(order)]
        return Span(turned, spanning, np.setdiff1d(self.points, spanning), shares)


def _shape_products(columns: Sequence[Column], cell_means: Floats) -> Floats:
    """The inner products of the even and of the odd parts, (2, p, p), once each cell has lost its own mean."""
    count = len(cell_means)
    shapes = []
    for column, means in zip(columns, cell_means.T, strict=True):
        centred = shifted(column, -np.repeat(means, column.counts))
        first = column.take(np.zeros(1, np.int64))
        zero = replace(first, lower=np.zeros_like(first.lower), upper=np.zeros_like(first.upper))
        shapes.append(Column.concatenate([centred, zero]))
    # With a unit of zeros in a class of its own, the between part gives the products about 0.
    padded = ModalTable(tuple(shapes), ("",) * (count + 1), ("",) * len(columns))
    between, within = ClassMoments(padded, np.arange(count + 1) == count).scatter()
    return within + (count + 1) * between


def _triangle(matrix: Floats) -> Floats:
    """The R of its QR factorisation, with no negative entry on the diagonal."""
    triangle = np.asarray(np.linalg.qr(matrix, mode="r"), float)
    triangle[triangle.diagonal() < 0] *= -1
    return triangle


def _root(gram: Floats, noise: Floats) -> Floats:
    """A triangle whose columns have these inner products, with zeros for those no larger than their noise."""
    sizes = np.sqrt(np.maximum(gram.diagonal(), 0))
    kept = sizes > noise
    values, vectors = np.linalg.eigh(gram[kept][:, kept] / sizes[kept] / sizes[kept, None])
    root = np.zeros(gram.shape)
    root[: len(values), kept] = np.sqrt(np.maximum(values, 0))[:, None] * vectors.T * sizes[kept]
    return _triangle(root)


def _shortened(numbers: Floats) -> Floats:
    digits, exponents = np.frexp(numbers)
    shortened: Floats = np.ldexp(np.round(digits * 2**SHARE_BITS), exponents - SHARE_BITS)
    return shortened
