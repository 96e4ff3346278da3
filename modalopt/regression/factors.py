"""The data of a regression, reduced to small triangular matrices with the same inner products."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple, Self

import numpy as np
from scipy.linalg import blas

from modalopt.curves.points import PointBlocks, Points, point_moments, points_of
from modalopt.data.column import Column
from modalopt.data.points import is_points
from modalopt.data.table import ModalTable
from modalopt.geometry.observations import Observations
from modalopt.geometry.scatter import ClassMoments
from modalopt.problems.scores import Rounding
from modalopt.regression.model import shifted
from modalopt_solvers.arrays import EPS, Floats, Ints
from modalopt_solvers.background import waited_for
from modalopt_solvers.clock import checkpoint

SPARE = 4
"""A sum over several variables may be off by this many times the sum of their roundings."""
SHARE_BITS = 44
"""A repeat's coefficients keep this many bits, so that simple ones, such as 3 or 1/2, come out exact."""
STEPS_AT_ONCE = 5 * 10**9
"""A tall matrix is factored in parts of about this much work, so that Ctrl-C leaves no long call running."""
BAND_BITS = 12
"""The weights in one band differ by less than 2 to this power, which costs their products under four digits."""
NULL_SHARE = 16 * EPS
"""A smaller share of a band's largest eigenvalue is rounding, whose root could outweigh a lighter band."""
BLOCK_ROWS = 256
"""The rounding errors of equal values add up, as they do in indicators. Over more rows than this, what the
factorisation leaves of a repeat can pass for a signal."""
BLOCKS_AT_ONCE = 32
"""So many go into one library call, or fewer if they are wide. It then ends in a moment."""
MOST_IN_BLOCKS = 1024
"""A block is at least twice as tall as it is wide. With more variables, it would be too tall to help."""
WELL_CONDITIONED = 1e-3
"""If no eigenvalue of the variables' correlations is smaller, their products lose less to rounding than a
certificate allows for."""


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
    count: float
    """The units' total weight."""
    inertias: Floats
    """Each variable's inertia about its barycenter. It is 0 if it is only rounding."""
    is_stiff: bool
    """Whether the weights are in several bands."""
    by_svd: bool = False
    """Whether repeats are found as for the certificates of version 0.1.0. That is slow, and misses some of them."""
    in_blocks: bool = False
    """Whether the units were factored in blocks. The certificates of version 0.1.0 rest on other rounding."""

    @classmethod
    def of(cls, observations: Observations) -> Self:
        observations = observations.counted()
        columns, weights = observations.table.columns, observations.weights
        in_blocks = len(weights) > BLOCK_ROWS and len(columns) <= MOST_IN_BLOCKS
        if in_blocks and not _are_stiff(weights) and (points := points_of(columns)):
            return cls._of_points(points, weights)
        return cls.of_cells(observations, in_blocks)

    @classmethod
    def _of_points(cls, points: Points, weights: Floats) -> Self:
        """In one pass over them, or two if they are nearly collinear."""
        counts = weights.sum(keepdims=True)
        count = float(counts[0])
        moments = point_moments(points, np.zeros(len(weights), np.int64), weights)
        noise = Rounding.of_points(moments, counts).norms(count)
        inertias = moments.scatters[0].diagonal().copy()
        means, even = moments.mean(counts), _cholesky(moments.scatters[0])
        if even is None:
            even, remainders = _centred_triangle(_deviations(points, means, weights))
            means = means + remainders
        is_constant = inertias <= noise**2
        even[:, is_constant] = inertias[is_constant] = 0
        return cls(even, np.zeros(even.shape), means, noise, count, inertias, False, in_blocks=True)

    @classmethod
    def of_cells(cls, observations: Observations, in_blocks: bool = False) -> Self:
        """By a QR factorisation of the cells' means. No unit may have the weight 0."""
        columns, weights = observations.table.columns, observations.weights
        # Equal weights are left out of every step, since saved certificates rest on the rounding of these steps.
        uneven = weights if observations.is_weighted else None
        count = float(weights.sum())
        noise = Rounding.of(columns, uneven).norms(count)
        origins = np.array([np.average(column.means(), weights=uneven) for column in columns])
        near_zero = [shifted(column, -origin) for column, origin in zip(columns, origins, strict=True)]
        cell_means = np.column_stack([column.means() for column in near_zero])
        even, odd, inertias = _shapes(near_zero, cell_means, uneven, noise)

        # The cells' means are factored directly, since nearly collinear points lose their digits in products.
        remainders = np.average(cell_means, axis=0, weights=uneven)
        cell_means -= remainders
        if uneven is not None:
            cell_means *= np.sqrt(weights)[:, None]
        is_stiff = _are_stiff(weights)
        if in_blocks:
            rows = np.column_stack([np.sqrt(weights), cell_means])
            of_means, corrections = _centred_triangle([_largest_first(rows) if is_stiff else rows])
            rows, remainders = np.vstack([of_means, even]), remainders + corrections
        else:
            rows = np.vstack([cell_means, even])
        even = _triangle(rows if uneven is None else _largest_first(rows))
        even[:, np.linalg.norm(even, axis=0) <= noise] = 0

        inertias += np.einsum("ij,ij->j", cell_means, cell_means)
        inertias[inertias <= noise**2] = 0
        return cls(even, odd, origins + remainders, noise, count, inertias, is_stiff, in_blocks=in_blocks)

    def of_predictors(self, predictors: Ints) -> Self:
        """Those of the regression on some of the predictors."""
        kept = np.r_[predictors, -1]
        return replace(
            self,
            even=_triangle(self.even[:, kept]),
            odd=_triangle(self.odd[:, kept]),
            means=self.means[kept],
            noise=self.noise[kept],
            inertias=self.inertias[kept],
        )

    @property
    def total(self) -> float:
        """The responses' summed squared distances to their overall mean."""
        return float(np.square(self.even[:, -1]).sum() + np.square(self.odd[:, -1]).sum())

    @property
    def points(self) -> Ints:
        """The predictors whose odd part is constant."""
        return np.flatnonzero(~self.odd[:, :-1].any(axis=0))

    @cached_property
    def span(self) -> Span:
        """Take the points in order. Each is a repeat if those kept before it leave only its rounding."""
        even, noise = self.even, self.noise
        shares = np.zeros((len(noise), len(noise)))
        basis = _SvdBasis(even) if self.by_svd else _Basis(even)
        sizes = np.linalg.norm(even, axis=0)
        for j in self.points:
            checkpoint()
            found, rest = basis.fit(j)
            rounding = SPARE * (noise[j] + np.abs(found) @ noise[basis.columns])
            if rest > rounding:
                basis.add(j)
            else:
                found[np.abs(found) * sizes[basis.columns] <= rounding] = 0
                shares[basis.columns, j] = _shortened(found)
        spanning = basis.columns
        order = np.r_[spanning, np.setdiff1d(np.arange(len(noise)), spanning)]
        turned = _triangle(even[:, order])[:, np.argsort(order)]
        return Span(turned, spanning, np.setdiff1d(self.points, spanning), shares)


class _Basis:
    """A QR factorisation of some columns of a triangle, which are added from left to right."""

    def __init__(self, triangle: Floats) -> None:
        self.turned = np.array(triangle, order="F")
        """Q' times the triangle."""
        self.columns = np.zeros(0, np.int64)
        self.packed = np.zeros(len(triangle) * (len(triangle) + 1) // 2)
        """R, column after column and without its zeros, so that it grows in place."""

    def fit(self, j: int) -> tuple[Floats, float]:
        """The least-squares coefficients of a later column, and the norm of what they leave."""
        rank, column = len(self.columns), self.turned[:, j]
        found = blas.dtpsv(rank, self.packed, column[:rank]) if rank else np.zeros(0)
        return found, float(np.linalg.norm(column[rank:]))

    def add(self, j: int) -> None:
        rank = len(self.columns)
        # One Householder reflection clears the column below row `rank`. It has no entry below row j.
        rest = self.turned[rank : j + 1, j:]
        if len(rest) > 1:
            normal = rest[:, 0] / np.linalg.norm(rest[:, 0])
            normal[0] += np.copysign(1, normal[0])
            rest -= np.outer(normal, normal @ rest / abs(normal[0]))
        start = rank * (rank + 1) // 2
        self.packed[start : start + rank + 1] = self.turned[: rank + 1, j]
        self.columns = np.append(self.columns, j)


class _SvdBasis:
    """The same as `_Basis`, by a fresh singular value decomposition for each column."""

    def __init__(self, triangle: Floats) -> None:
        self.triangle, self.sizes = triangle, np.linalg.norm(triangle, axis=0)
        self.columns = np.zeros(0, np.int64)

    def fit(self, j: int) -> tuple[Floats, float]:
        basis, sizes, column = self.triangle[:, self.columns], self.sizes[self.columns], self.triangle[:, j]
        found = np.linalg.lstsq(basis / sizes, column)[0] / sizes
        return found, float(np.linalg.norm(column - basis @ found))

    def add(self, j: int) -> None:
        self.columns = np.append(self.columns, j)


def _shapes(
    columns: Sequence[Column], cell_means: Floats, weights: Floats | None, noise: Floats
) -> tuple[Floats, Floats, Floats]:
    """The even factor, the odd one and the inertias, once each cell has lost its own mean."""
    if is_points(columns):
        nothing = np.zeros((len(columns), len(columns)))
        return nothing, nothing, np.zeros(len(columns))
    padded = _padded_shapes(columns, cell_means)
    # With a unit of zeros in a class of its own, the between part gives the products about 0.
    if weights is None:
        count = len(cell_means)
        between, within = ClassMoments(padded, np.arange(count + 1) == count).scatter()
        even, odd = (_root(gram, noise) for gram in within + (count + 1) * between)
        return even, odd, np.einsum("kjj->j", within)

    # A sum of products would round the light units away, so each band of weights gets a root of its own.
    _, bands = np.unique((np.log2(weights.max()) - np.log2(weights)) // BAND_BITS, return_inverse=True)
    zeros = int(bands.max()) + 1
    moments = ClassMoments(padded, np.r_[bands, zeros], np.r_[weights, 1])
    roots = []
    for band in range(zeros):
        between, within = moments.scatter([[band], [zeros]])
        grams = within + (moments.counts[band] + 1) * between
        roots.append([_root(gram, np.zeros(len(noise)), NULL_SHARE) for gram in grams])
    even, odd = (_triangle(np.vstack(part)) for part in zip(*roots, strict=True))
    for factor in (even, odd):
        factor[:, np.linalg.norm(factor, axis=0) <= noise] = 0
    _, within = moments.scatter([range(zeros)])
    return even, odd, np.einsum("kjj->j", within)


def _padded_shapes(columns: Sequence[Column], cell_means: Floats) -> ModalTable:
    """Each cell less its own mean, and then a unit of zeros."""
    shapes = []
    for column, means in zip(columns, cell_means.T, strict=True):
        centred = shifted(column, -np.repeat(means, column.counts))
        first = column.take(np.zeros(1, np.int64))
        zero = replace(first, lower=np.zeros_like(first.lower), upper=np.zeros_like(first.upper))
        shapes.append(Column.concatenate([centred, zero]))
    return ModalTable(tuple(shapes), ("",) * (len(cell_means) + 1), ("",) * len(columns))


def _are_stiff(weights: Floats) -> bool:
    return bool(weights.max() >= 2**BAND_BITS * weights.min())


def _cholesky(products: Floats) -> Floats | None:
    """A triangle whose columns have these inner products, unless they are too near to singular."""
    sizes = np.sqrt(products.diagonal())
    if not sizes.all():
        return None
    correlations = products / sizes / sizes[:, None]
    if np.linalg.eigvalsh(correlations)[0] < WELL_CONDITIONED:
        return None
    return np.asarray(np.linalg.cholesky(correlations, upper=True) * sizes)


def _deviations(points: Points, origin: Floats, weights: Floats) -> Iterator[Floats]:
    """Some units at a time, a column of ones and the points less the origin, times the roots of their weights."""
    blocks = PointBlocks(points)
    for units in blocks.slices():
        roots = np.sqrt(weights[units])
        yield np.vstack([roots, blocks.less(origin, units) * roots]).T


def _centred_triangle(parts: Iterable[Floats]) -> tuple[Floats, Floats]:
    """The factor of the later columns about their means, and those means. The first holds the weights' roots.

    A mean that is summed in floats is off by enough to hide a repeat, so the factorisation takes out what is left.
    """
    rows = np.vstack([_condensed(part) for part in parts])
    while len(rows) > rows.shape[1]:
        rows = _condensed(rows)
    triangle = _triangle(rows)
    return triangle[1:, 1:], triangle[0, 1:] / triangle[0, 0]


def _condensed(rows: Floats) -> Floats:
    """Fewer rows whose columns have the same inner products. Each block gives way to its triangle.

    So does a short last block, since its small entries would lose digits among the large ones of the triangles.
    """
    size = rows.shape[1]
    height = max(BLOCK_ROWS, 2 * size)
    at_once = height * max(min(BLOCKS_AT_ONCE, STEPS_AT_ONCE // (height * size**2)), 1)
    triangles = []
    for part in np.split(rows, range(at_once, len(rows), at_once)):
        checkpoint()
        blocks, rest = np.split(part, [len(part) // height * height])
        for stack in (blocks.reshape(-1, height, size), rest):
            triangles.append(np.asarray(np.linalg.qr(stack, mode="r")).reshape(-1, size))
    return np.vstack(triangles)


def _largest_first(rows: Floats) -> Floats:
    """In this order, a QR factorisation keeps the digits of the small rows."""
    sizes = np.abs(rows).max(axis=0)
    relative = np.abs(rows) @ (1 / np.where(sizes > 0, sizes, 1))
    return rows[np.argsort(-relative, kind="stable")]


def _triangle(matrix: Floats) -> Floats:
    """The R of its QR factorisation, with no negative entry on the diagonal."""
    size = matrix.shape[1]
    if not matrix.any():
        return np.zeros((size, size))
    at_once = max(STEPS_AT_ONCE // size**2, 4 * size)
    triangle = matrix[:0]
    for start in range(0, len(matrix), at_once):
        rows = np.vstack([triangle, matrix[start : start + at_once]]) if start else matrix[:at_once]
        triangle = np.asarray(waited_for(partial(np.linalg.qr, rows, mode="r"), rows.size * size), float)
    triangle[triangle.diagonal() < 0] *= -1
    return triangle


def _root(gram: Floats, noise: Floats, null_share: float = 0) -> Floats:
    """A triangle whose columns have these inner products, with zeros for those no larger than their noise.

    An eigenvalue of their correlations counts as 0 up to `null_share` of the largest.
    """
    sizes = np.sqrt(np.maximum(gram.diagonal(), 0))
    kept = sizes > noise
    correlations = gram[kept][:, kept] / sizes[kept] / sizes[kept, None]
    values, vectors = waited_for(partial(np.linalg.eigh, correlations), len(correlations) ** 3)
    values[values <= null_share * values.max(initial=0)] = 0
    root = np.zeros(gram.shape)
    root[: len(values), kept] = np.sqrt(values)[:, None] * vectors.T * sizes[kept]
    return _triangle(root)


def _shortened(numbers: Floats) -> Floats:
    digits, exponents = np.frexp(numbers)
    shortened: Floats = np.ldexp(np.round(digits * 2**SHARE_BITS), exponents - SHARE_BITS)
    return shortened
