"""The principal components of a table.

Cells on a few common levels have exact coordinates, whose singular vectors are the components. Otherwise a small
table has exact components from its Gram matrix, and a large one is projected on coarse levels first.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.linalg import eigh
from scipy.sparse.linalg import svds

from modalopt.curves.ragged import RaggedRows
from modalopt.data.column import Column
from modalopt.data.table import ModalTable
from modalopt.embedding.lines import Lines, walk_steps
from modalopt.embedding.mixing import mixed_squares, named_metric
from modalopt.geometry.metric import aligned, total_scatter
from modalopt.geometry.observations import Observations
from modalopt.geometry.statistics import lost_share
from modalopt_solvers.arrays import EPS, Floats
from modalopt_solvers.background import waited_for
from modalopt_solvers.clock import checkpoint

MOST_GRAM_UNITS = 3000
MOST_GRAM_STEPS = 10**9
"""Up to these sizes, the Gram matrix and its eigenvectors take some seconds."""
_FULL_SVD_STEPS = 10**9
"""A larger matrix is left to ARPACK, unless over a tenth of its singular vectors are wanted."""
_MOST_UNSTOPPABLE = 1500
"""The leading eigenvectors of this many units take a few tenths of a second."""
_ROUNDING = 64 * EPS
"""A singular value, or an eigenvalue of the Gram matrix, below this share of the largest is taken for 0."""
_TIED = 1e-6
"""Entries of a component that are this close in proportion are equally large when its sign is chosen."""
_BLOCK_DISTANCES = 2**22
"""New units are compared with the fitted ones this many pairs at a time."""


class Expansion(NamedTuple):
    """Exact components, as combinations of the fitted `rows` with `factors` (n, k) that sum to 0."""

    rows: RaggedRows
    factors: Floats
    mean_squares: Floats
    """The mean squared distance from each fitted unit to all of them."""

    def scores(self, rows: RaggedRows, root: Floats) -> Floats:
        """Gower's formula, which needs only the distances to the fitted units."""
        parts = []
        for block in np.array_split(np.arange(len(rows)), 1 + len(rows) * len(self.rows) // _BLOCK_DISTANCES):
            checkpoint()
            products = (self.mean_squares - rows.take(block).distances(self.rows, root)) / 2
            parts.append((products - products.mean(axis=1, keepdims=True)) @ self.factors)
        return np.concatenate(parts)

    def squares(self, root: Floats) -> Floats:
        """The squared norm of each component in each mixed variable, up to a factor for the component: (k, p).

        The factors sum to 0, so a component is a multiple of the difference of two barycenters.
        """
        squares = np.zeros((self.factors.shape[1], len(root)))
        for k in np.flatnonzero(self.factors.any(axis=0)):
            checkpoint()
            used = np.flatnonzero(self.factors[:, k])
            factors = self.factors[used, k]
            sides = self.rows.take(used).centres((factors > 0).astype(np.int64), np.abs(factors))
            (products,) = sides.take(np.array([0])).gaps(sides.take(np.array([1])), root.ndim == 1)
            squares[k] = mixed_squares(products, root)
        return np.maximum(squares, 0)


@dataclass(frozen=True, eq=False)
class Components:
    """The barycenter and the components (k, d) in the coordinates of `lines`, and any exact `expansion`."""

    variables: tuple[str, ...]
    lines: Lines
    centre: Floats
    directions: Floats
    expansion: Expansion | None

    @property
    def names(self) -> list[str]:
        return [f"pc{k + 1}" for k in range(len(self.directions))]

    @cached_property
    def shares(self) -> Floats:
        """The share of each component's squared norm that lies in each variable, (k, p)."""
        if self.expansion is None:
            directions = self.directions.reshape(len(self.directions), len(self.variables), -1)
            squares = np.square(directions).sum(axis=2)
        else:
            squares = self.expansion.squares(self.lines.root)
        totals = squares.sum(axis=1, keepdims=True)
        shares: Floats = squares / np.where(totals > 0, totals, 1)
        return shares

    def scores(self, table: ModalTable) -> Floats:
        rows = RaggedRows.of(aligned(table, self.variables).columns)
        if self.expansion is not None:
            return self.expansion.scores(rows, self.lines.root)
        return (self.lines.points(rows) - self.centre) @ self.directions.T

    def columns(self, scores: Floats) -> tuple[Column, ...]:
        """Valid cells for any scores."""
        return self.lines.columns(self.centre + scores @ self.directions, self.variables)


class Fit(NamedTuple):
    components: Components
    scores: Floats
    total_variance: float
    error: float


def principal_components(data: Observations, count: int | None, metric: str) -> Fit:
    """The first `count` components of units of positive weight, or all that have some variance."""
    table = data.table
    shares = data.weights / data.weights.sum()
    rows = RaggedRows.of(table.columns)
    scale = named_metric(data, metric, rows)
    lines = Lines.of(rows, scale.root)
    is_small = len(rows) <= MOST_GRAM_UNITS and walk_steps(rows, scale.root) <= MOST_GRAM_STEPS
    uses_gram = is_small and not lines.is_exact
    if uses_gram:
        lines = lines.with_tails_of(rows)
    points = lines.points(rows)
    centre = shares @ points
    points -= centre
    total = kept = float(shares @ np.einsum("ij,ij->i", points, points))

    expansion = None
    if not uses_gram:
        directions = _padded(_singular_vectors(points * np.sqrt(shares)[:, None], count), count)
        directions *= _signs(directions)[:, None]
        scores = points @ directions.T
        if not lines.is_exact:
            total = float(scale.trace(total_scatter(table, shares, scale.diagonal, rows)[None])[0])
    else:
        squares = rows.distances(None, scale.root)
        mean_squares = squares @ shares
        total = kept = float(shares @ mean_squares / 2)
        gram = (mean_squares + mean_squares[:, None] - squares) / 2 - total
        factors = _padded(_gram_factors(gram, shares, count), count).T
        factors *= _signs(factors.T @ points)
        directions = factors.T @ points
        scores = gram @ factors
        expansion = Expansion(rows, factors, mean_squares)
    components = Components(table.variables, lines, centre, directions, expansion)
    return Fit(components, scores, total, float(lost_share(total, kept)))


def _singular_vectors(matrix: Floats, count: int | None) -> Floats:
    """The leading right singular vectors, as rows, without those of no variance."""
    is_used = np.asarray(matrix.any(axis=0))
    if not is_used.any():
        return np.zeros((0, len(is_used)))
    used = matrix if is_used.all() else matrix.compress(is_used, axis=1)
    side = min(used.shape)
    steps = used.size * side
    if count is None or steps <= _FULL_SVD_STEPS or 10 * count > side:
        _, values, vectors = waited_for(lambda: np.linalg.svd(used, full_matrices=False), steps)
    else:
        _, values, vectors = svds(used, count, rng=0)
    order = np.argsort(-values, kind="stable")[:count]
    order = order[values[order] > _ROUNDING * values.max()]
    directions = np.zeros((len(order), len(is_used)))
    directions[:, is_used] = vectors[order]
    return directions


def _gram_factors(gram: Floats, shares: Floats, count: int | None) -> Floats:
    """The combinations of the units, as rows, that are the leading components and have norm 1."""
    roots = np.sqrt(shares)
    values, vectors = _leading_eigenpairs(gram * roots * roots[:, None], min(count or len(gram), len(gram)))
    order = np.flatnonzero(values > _ROUNDING * abs(values[-1]))[::-1]
    factors: Floats = vectors[:, order].T * roots / np.sqrt(values[order, None])
    factors -= factors.sum(axis=1, keepdims=True) * shares  # They sum to 0 but for rounding.
    return factors


def _leading_eigenpairs(matrix: Floats, count: int) -> tuple[Floats, Floats]:
    """In rising order. scipy's `eigh` holds the interpreter lock, which would make Ctrl-C wait."""
    n = len(matrix)
    if n <= _MOST_UNSTOPPABLE:
        values, vectors = eigh(matrix, subset_by_index=(n - count, n - 1))
    else:
        values, vectors = waited_for(lambda: np.linalg.eigh(matrix))
    return values[-count:], vectors[:, -count:]


def _padded(vectors: Floats, count: int | None) -> Floats:
    """With rows of zeros for the components that the table lacks. There is always one row."""
    return np.pad(vectors, [(0, max((count or 1) - len(vectors), 0)), (0, 0)])


def _signs(directions: Floats) -> Floats:
    """Those that make each component's largest entry positive. Of equal ones the last counts, in an upper tail."""
    backwards = directions[:, ::-1]
    sizes = np.abs(backwards)
    largest = (sizes >= (1 - _TIED) * sizes.max(axis=1, keepdims=True)).argmax(axis=1)
    return np.where(backwards[np.arange(len(backwards)), largest] < 0, -1.0, 1.0)
