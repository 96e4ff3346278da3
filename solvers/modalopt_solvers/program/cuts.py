"""The inequalities that a relaxation adds on Y, its stand-in for ww': products of two rows, and triangles.

There are too many to hold them all, so those that Y breaks are added and those that have no multiplier leave.
"""

import math
from dataclasses import dataclass, field
from functools import cache
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse

from modalopt_solvers.arrays import Array, Floats, Ints
from modalopt_solvers.checker.arithmetic import matrix_product
from modalopt_solvers.checker.ratio.triangles import collected
from modalopt_solvers.clock import checkpoint
from modalopt_solvers.program.scaling import limits
from modalopt_solvers.ratio.pencil import product_arrays

MOST_RANGES = 150
"""There are cubically many triangles, and with more ranges it would take seconds to go through them."""
MANY_ENTRIES = 100_000
SPARSE = 0.02
"""Normals with more entries, of which less than this share are not 0, are multiplied as a sparse matrix."""
BLOCK = 50
"""The triples are listed for the next multiple of this many ranges."""


@dataclass(frozen=True, eq=False)
class Cuts:
    """Products are pairs of normals. Triangles are three sides, as `checker.ratio.triangles` numbers them."""

    pairs: Ints = field(default_factory=lambda: np.zeros((0, 2), np.int64))
    triangles: Ints = field(default_factory=lambda: np.zeros((0, 3), np.int64))

    def __len__(self) -> int:
        return len(self.pairs) + len(self.triangles)

    def chosen(self, kept: Array) -> Self:
        """`kept` has one entry for each pair, then one for each triangle."""
        return type(self)(self.pairs[kept[: len(self.pairs)]], self.triangles[kept[len(self.pairs) :]])

    def __add__(self, other: Self) -> Self:
        return type(self)(np.vstack([self.pairs, other.pairs]), np.vstack([self.triangles, other.triangles]))


class Ranges(NamedTuple):
    """For each coordinate that has two bounds, the normals that give them. Once weighted, those add up to t."""

    coordinates: Ints
    normals: Ints
    weights: Floats

    @classmethod
    def none(cls) -> Self:
        return cls(np.zeros(0, np.int64), np.zeros((0, 2), np.int64), np.zeros((0, 2)))

    @classmethod
    def of(cls, normals: Floats, unit: Floats) -> Self:
        """There are none unless t is the last coordinate."""
        if not len(unit) or unit[:-1].any() or not unit[-1]:
            return cls.none()
        lower, upper = limits(normals)
        coordinates = np.flatnonzero(np.isfinite(lower) & np.isfinite(upper) & (lower < upper))
        if not len(coordinates):
            return cls.none()
        single = np.count_nonzero(normals[:, :-1], axis=1) == 1
        slopes = np.where(single[:, None], normals[:, coordinates], 0)
        values = -normals[:, -1:] / np.where(slopes == 0, 1, slopes)
        from_below = np.where(slopes > 0, values, -np.inf).argmax(axis=0)
        from_above = np.where(slopes < 0, values, np.inf).argmin(axis=0)
        ends = np.column_stack([from_below, from_above])
        widths = (upper - lower)[coordinates, None]
        return cls(coordinates, ends, 1 / (widths * np.abs(normals[ends, coordinates[:, None]])))

    @property
    def have_triangles(self) -> bool:
        return 3 <= len(self.coordinates) <= MOST_RANGES

    def sides(self, normals: Floats) -> Floats:
        sides: Floats = normals[self.normals.ravel()] * self.weights.reshape(-1, 1)
        return sides


class Multipliers(NamedTuple):
    """N, which is symmetric, and the multipliers of some triangles."""

    products: Floats
    triangles: Ints = np.zeros((0, 3), np.int64)
    of_triangles: Floats = np.zeros(0)

    @classmethod
    def of(cls, cuts: Cuts, values: Floats, normals: int) -> Self:
        products = np.zeros((normals, normals))
        np.add.at(products, tuple(cuts.pairs.T), values[: len(cuts.pairs)] / 2)
        of_triangles = values[len(cuts.pairs) :]
        used = of_triangles > 0
        return cls(products + products.T, cuts.triangles[used], of_triangles[used])

    def form(self, normals: Floats, ranges: Ranges) -> Floats:
        """The sum of the cuts, as a symmetric matrix."""
        total = congruent(self.products, normals)
        if len(self.triangles):
            sides = ranges.sides(normals)
            added, taken = collected(self.triangles, self.of_triangles, len(sides))
            total += sides.T @ (added - taken) @ sides
        symmetric: Floats = (total + total.T) / 2
        return symmetric

    def arrays(self, ranges: Ranges) -> dict[str, Array]:
        """As a leaf stores them."""
        arrays = product_arrays(self.products)
        if len(self.triangles):
            arrays |= {"ranges": ranges.normals, "range_weights": ranges.weights}
            arrays |= {"triangles": self.triangles, "triangle_multipliers": self.of_triangles}
        return arrays


def congruent(form: Floats, columns: Floats) -> Floats:
    """C'FC for a symmetric F and these columns C, in steps that can be stopped."""
    if columns.size > MANY_ENTRIES and np.count_nonzero(columns) < SPARSE * columns.size:
        checkpoint()
        rows = sparse.csr_array(columns.T)
        return np.asarray(rows @ (rows @ form).T)
    return matrix_product(columns.T, matrix_product(form, columns))


def cut_rows(cuts: Cuts, normals: Floats, ranges: Ranges) -> Any:
    """Each cut as a sparse row on the packed Y."""
    rows = _products(sparse.csr_array(normals), *cuts.pairs.T)
    if not len(cuts.triangles):
        return rows
    sides = sparse.csr_array(ranges.sides(normals))
    a, c, d = cuts.triangles.T
    triangles = _products(sides, a, c) + _products(sides, a ^ 1, d) - _products(sides, c, d)
    return sparse.vstack([rows, triangles], format="csr")


def _products(rows: Any, first: Ints, second: Ints) -> Any:
    """For each pair of sparse rows h and g, the packed row of h'Yg."""
    size, counts = rows.shape[1], np.diff(rows.indptr)
    entries = counts[first] * counts[second]
    cut = np.repeat(np.arange(len(first)), entries)
    within_cut = np.arange(len(cut)) - np.repeat(entries.cumsum() - entries, entries)
    left, right = np.divmod(within_cut, counts[second][cut])
    left, right = rows.indptr[first][cut] + left, rows.indptr[second][cut] + right
    i, j = rows.indices[left].astype(np.int64), rows.indices[right].astype(np.int64)
    low, high = np.minimum(i, j), np.maximum(i, j)
    places = low * size - low * (low - 1) // 2 + high - low
    values = rows.data[left] * rows.data[right] * np.where(i == j, 1, np.sqrt(0.5))
    return sparse.csr_array((values, (cut, places)), shape=(len(first), size * (size + 1) // 2))


def broken_products(products: Floats, allowed: Array, count: int, tolerance: float) -> Ints:
    """The pairs of normals whose `products` are furthest below 0."""
    values = np.where(np.triu(allowed, 1), products, 0).ravel()
    return np.column_stack(np.divmod(_lowest(values, count, tolerance), len(products)))


def broken_triangles(products: Floats, count: int, tolerance: float) -> Ints:
    """The triangles that are furthest below 0, given the `products` of all the sides."""
    # With u, v and w for the differences between the sides of three ranges, and t for their sum, the four triangles
    # are t^2 + uv -+ (uw + vw) and t^2 - uv -+ (uw - vw), over 4. No more than one of them can be below 0.
    size = len(products) // 2
    differences = products[0::2] - products[1::2]
    side = -(-size // BLOCK) * BLOCK
    padded = np.zeros((side, side))
    padded[:size, :size] = differences[:, 0::2] - differences[:, 1::2]
    places = _triples(side)[:, : math.comb(size, 3)]
    uv, uw, vw = (padded.take(pairs) for pairs in places)
    first, second = uv - np.abs(uw + vw), -uv - np.abs(uw - vw)
    found = _lowest(products[:2, :2].sum() + np.minimum(first, second), count, 4 * tolerance)
    is_second = second[found] < first[found]
    is_swapped = uw[found] + np.where(is_second, -vw[found], vw[found]) < 0
    i, j = np.divmod(places[0, found], side)
    return np.column_stack([2 * i, 2 * j + is_second, 2 * (places[1, found] % side) + is_swapped])


@cache
def _triples(size: int) -> Ints:
    """For each i < j < k, by rising k, the places of (i, j), (i, k) and (j, k) in a flattened matrix."""
    order = np.arange(size)
    k, j, i = np.nonzero((order[:, None, None] > order[:, None]) & (order[:, None] > order))
    return np.array([i * size + j, i * size + k, j * size + k])


def _lowest(values: Floats, count: int, tolerance: float) -> Ints:
    broken = np.flatnonzero(values < -tolerance)
    if len(broken) > count:
        broken = broken[np.argpartition(values[broken], count)[:count]]
    return broken[np.argsort(values[broken])]
