"""Class moments of intervals and of histograms without gaps, if all cells have the same weights.

Such a cell is given by the edges of its bins. Its even and its odd part are linear in them, so one matrix product
turns a whole class into the coordinates of both parts.
"""

from collections.abc import Sequence

import numpy as np

from modalopt.curves.dense import DenseRows, members
from modalopt.curves.grid import Grid
from modalopt.data.column import Column
from modalopt_solvers.arrays import Floats, Ints
from modalopt_solvers.clock import checkpoint

MOST_BINS = 128
"""The product costs the square of the bins in each cell. With more, it is no quicker than the general way."""
LEAST_WEIGHT = 1e-12
"""A grid may merge the two levels of a lighter bin, which would leave a gap in its place."""
CANCELLED = 1e-6
"""The rounding in a part follows the spread of the whole variable. A part with a smaller share of the scatter has
lost three digits to that."""
SAMPLE = 64
"""So many units show whether a variable lacks a part throughout, as points and intervals of one width do."""
SAMPLED_VALUES = 2**16
"""With fewer edges in the table, a sample would cost about as much as the attempt that it may save."""


def edge_moments(
    columns: Sequence[Column], codes: Ints, weights: Floats
) -> list[tuple[DenseRows, Floats]] | None:
    """`Rows.moments` of the even parts and of the odd parts. None if the cells do not suit, or digits were lost."""
    grid = Grid.of(columns[:1], "halves") if _share_edges(columns) else None
    if grid is None:
        return None
    n = len(codes)
    bin_weights = columns[0].weight[: columns[0].starts[1]]
    count = len(bin_weights) + 1
    basis = np.vstack([_basis(part) for part in _parts(np.eye(count)[:, None], bin_weights, grid)])

    if n > SAMPLE and n * len(columns) * count >= SAMPLED_VALUES:
        sample = _edges(columns, slice(None, None, n // SAMPLE))
        coordinates = _coordinates(sample - sample[0], basis)
        if _has_cancelled(np.square(coordinates).sum(axis=1)):
            return None

    edges = _edges(columns, slice(None))
    groups = members(codes)
    origins = edges[[rows[weights[rows].argmax()] for rows in groups]]
    means = np.empty(origins.shape)
    scatters = np.empty((2, len(groups), len(columns), len(columns)))
    for code, rows in enumerate(groups):
        checkpoint()
        mass = weights[rows]
        values = edges.take(rows, axis=0).reshape(len(rows), -1)
        values -= origins[code].ravel()  # So that an offset costs no precision.
        mean = mass @ values / mass.sum()
        values -= mean
        if np.any(mass != 1):
            values *= np.sqrt(mass)[:, None]
        coordinates = _coordinates(values.reshape(len(rows), -1, count), basis)
        for part, scatter in zip(coordinates, scatters[:, code], strict=True):
            np.matmul(part.T, part, out=scatter)
        means[code] = mean.reshape(-1, count)

    if _has_cancelled(scatters.diagonal(axis1=2, axis2=3)):
        return None
    centres = _parts(np.concatenate([origins, means]), bin_weights, grid)
    return [(_halves_added(part), scatter) for part, scatter in zip(centres, scatters, strict=True)]


def _coordinates(edges: Floats, basis: Floats) -> Floats:
    """From edges of the shape (n, p, bins + 1) to an even and an odd matrix, each with a column for each variable."""
    _, p, count = edges.shape
    coordinates: Floats = (basis @ edges.reshape(-1, count).T).reshape(2, -1, p)
    return coordinates


def _has_cancelled(squares: Floats) -> bool:
    """Whether one part is tiny beside the other. The first axis holds the even part's squares and the odd one's."""
    return bool(np.any(squares < CANCELLED * squares.sum(axis=0)))


def _share_edges(columns: Sequence[Column]) -> bool:
    """Whether all cells have the same few weights, and each bin starts where the one before it ends."""
    first = columns[0].shared_weights
    if first is None or len(first) > MOST_BINS or first.min() < LEAST_WEIGHT:
        return False
    key = first.tobytes()
    return all(
        column.shared_weights is not None and column.shared_weights.tobytes() == key and column.is_gapless
        for column in columns
    )


def _edges(columns: Sequence[Column], units: slice) -> Floats:
    """Of shape (units, p, bins + 1)."""
    n = len(columns[0])
    bins = len(columns[0].lower) // n
    edges = np.empty((len(range(n)[units]), len(columns), bins + 1))
    for j, column in enumerate(columns):
        edges[:, j, :bins] = column.lower.reshape(n, bins)[units]
        edges[:, j, bins] = column.upper.reshape(n, bins)[units, -1]
    return edges


def _parts(edges: Floats, bin_weights: Floats, grid: Grid) -> list[DenseRows]:
    """The even and the odd parts of the functions with these edges, which have the shape (rows, p, bins + 1)."""
    rows, p, _ = edges.shape
    weight = np.tile(bin_weights, rows * p)
    starts = np.arange(0, len(weight) + 1, len(bin_weights))
    cells = Column(edges[..., :-1].ravel(), edges[..., 1:].ravel(), weight, starts)

    def by_variable(values: Floats | None) -> Floats:
        """All cells went in as one column, which is quicker than one column for each variable."""
        assert values is not None
        return values.reshape(2, rows, p, -1).transpose(2, 0, 1, 3)

    parts = (DenseRows.part_of([cells], grid, parity) for parity in (1, -1))
    return [DenseRows(by_variable(part.coarse), by_variable(part.fine), part.widths) for part in parts]


def _basis(part: DenseRows) -> Floats:
    """From edges to coordinates whose dot products are integrals. Row i of `part` belongs to edge i alone."""
    assert part.fine is not None
    left, right = part.coarse[0] + part.fine[0]
    at_knots = np.concatenate([left, right[:, -1:]], axis=1)
    # These are the integrals of the products of the functions that are 1 at one knot and 0 at the others.
    neighbours = np.diag(part.widths / 6, -1) + np.diag(part.widths / 6, 1)
    integrals = neighbours + np.diag(2 * neighbours.sum(axis=1))
    basis: Floats = (at_knots @ np.linalg.cholesky(integrals)).T
    return basis


def _halves_added(part: DenseRows) -> DenseRows:
    """The first half of the rows, with the second half as small corrections to them."""
    assert part.fine is not None
    half = len(part) // 2
    corrections = part.coarse[:, :, half:] + part.fine[:, :, half:]
    return DenseRows(part.coarse[:, :, :half], part.fine[:, :, :half] + corrections, part.widths)
