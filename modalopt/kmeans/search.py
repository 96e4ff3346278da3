"""The k-means search: restarts on the units' points, then an exact finish where those are a projection."""

import math
import time

import numpy as np
from numpy.typing import ArrayLike

from modalopt.curves.ragged import RaggedRows
from modalopt.kmeans.space import BLOCK_ENDS, Partition, UnitSpace
from modalopt_solvers.arrays import Floats, Ints
from modalopt_solvers.convex.flow import assign, size_bounds
from modalopt_solvers.kmeans.local import lloyd
from modalopt_solvers.kmeans.local.hartigan import joining_factor, leaving_factor
from modalopt_solvers.kmeans.local.kernels import squared_distances


def search(
    space: UnitSpace,
    k: int,
    *,
    restarts: int = 10,
    init: str = "k-means++",
    start: Ints | None = None,
    min_size: ArrayLike | None = None,
    max_size: ArrayLike | None = None,
    max_sweeps: int = 300,
    seed: int | np.random.Generator | None = 0,
    deadline: float | None = None,
) -> Partition:
    """The best partition that `restarts` local searches find, and one more from the labels `start`.

    Past `deadline`, a `time.monotonic` value, no further restart or sweep begins.
    """
    lloyd.check_options(len(space), k, init, max_sweeps)
    sizes = None
    if min_size is not None or max_size is not None:
        least, most = size_bounds(len(space), k, min_size, max_size)
        sizes = size_bounds(len(space), k, np.maximum(least, 1), most)
    rough = lloyd.kmeans(
        space.points,
        k,
        restarts=restarts,
        init=init,
        start=start,
        sizes=sizes,
        max_sweeps=max_sweeps,
        seed=seed,
        deadline=deadline,
    )
    best = Partition.of(space, rough.labels, rough.sweeps)
    if space.exact or k == 1 or not isinstance(space.rows, RaggedRows):
        return best
    finish = _Finish(space, space.rows, math.inf if deadline is None else deadline)
    for _ in range(max_sweeps):
        if time.monotonic() >= finish.deadline:
            break
        if sizes is None:
            labels = finish.improved(best)
        else:
            labels = assign(space.rows.distances(best.centres, space.metric.root), *sizes).labels  # type: ignore[arg-type]
        if np.array_equal(labels, best.labels):
            break
        step = Partition.of(space, labels, best.sweeps + 1)
        if not step.inertia < best.inertia:
            break
        best = step
    return best


class _Finish:
    """Exact moves, among the few units that the projection leaves in doubt."""

    def __init__(self, space: UnitSpace, rows: RaggedRows, deadline: float) -> None:
        self.rows, self.points, self.root, self.deadline = rows, space.points, space.metric.root, deadline
        self.origin = rows.typical()
        self.residuals: Floats | None = None

    def improved(self, partition: Partition) -> Ints:
        """Labels after one exact sweep, which are the same if no single move lowers the inertia."""
        centres, labels = partition.centres, partition.labels.copy()
        assert isinstance(centres, RaggedRows)
        counts = np.bincount(labels)
        doubtful = self._doubtful(centres, labels, counts)
        if not len(doubtful):
            return labels
        rows, own = self.rows.take(doubtful), labels[doubtful]
        squares, each = rows.distances(centres, self.root), np.arange(len(doubtful))
        noise = 1e-11 * partition.inertia / len(labels)

        labels[doubtful] = np.where(squares.min(1) < squares[each, own] - noise, squares.argmin(1), own)
        movers = np.count_nonzero(labels[doubtful] != own)
        if movers * len(doubtful) > 20 * len(labels) and np.bincount(labels, minlength=len(counts)).all():
            return labels  # With so many to move, a Lloyd step is cheaper than single moves.
        for _ in range(1 + 100 * len(labels) // len(doubtful)):
            costs = squares * joining_factor(counts, 1)
            costs[each, own] = np.inf
            gains = squares[each, own] * _savings(counts)[own] - costs.min(1)
            unit = int(gains.argmax())
            if gains[unit] <= noise or time.monotonic() >= self.deadline:
                break
            apart = rows.squares(rows, np.full(len(rows), unit), self.root)
            target = int(costs[unit].argmin())
            for c, sign in ((own[unit], -1), (target, 1)):
                size = counts[c] + sign
                total = counts[c] * squares[:, c] + sign * (apart - counts[c] / size * squares[unit, c])
                squares[:, c], counts[c] = total / size, size
            own[unit] = target
        labels[doubtful] = own
        return labels

    def _doubtful(self, centres: RaggedRows, labels: Ints, counts: Ints) -> Ints:
        """The units that might gain by a move, and a margin of those next in line.

        With r the part that the projection misses, d^2(x, c) - d^2(x, o) is its projected value plus
        |r_c - r_o|^2 - 2 <r_x - r_o, r_c - r_o>, and the last term is bounded by norms.
        """
        if self.residuals is None:
            self.residuals = self._residuals(self.rows, self.points)
        projected = centres.projection(self.origin, BLOCK_ENDS, self.root)
        apart = _missed(centres.distances(None, self.root), squared_distances(projected, projected))[labels]
        reach = (self.residuals + self._residuals(centres, projected)[labels])[:, None]
        squares, each = squared_distances(self.points, projected), np.arange(len(labels))
        own, joining = squares[each, labels][:, None], joining_factor(counts, 1)
        margins = joining * (squares - own + apart * (apart - 2 * reach))
        margins -= (np.maximum(_savings(counts), 1)[labels, None] - joining) * (own + reach**2)
        margins[each, labels] = np.inf
        least = margins.min(1)
        unsure = np.count_nonzero(least < 0)
        return np.sort(np.argsort(least)[: 2 * unsure + 50 if unsure else 0])

    def _residuals(self, rows: RaggedRows, projected: Floats) -> Floats:
        whole = rows.squares(self.origin, np.zeros(len(rows), np.int64), self.root)
        return _missed(whole, np.einsum("ij,ij->i", projected, projected))


def _missed(whole: Floats, projected: Floats) -> Floats:
    """The length of what a projection leaves out, rounded up."""
    return np.sqrt(np.maximum(whole - projected, 0) + 1e-14 * whole)


def _savings(counts: Ints) -> Floats:
    """What a cluster saves when a unit leaves, per squared distance. Its last unit cannot leave."""
    return np.where(counts > 1, leaving_factor(np.maximum(counts, 2), 1), 0)
