"""The k-means search: restarts on the units' points, then an exact finish where those are a projection."""

import math
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from modalopt.curves.ragged import RaggedRows
from modalopt.kmeans.space import BLOCK_ENDS, PROOF_ENDS, SECONDS_PER_MERGED_BIN, Partition, UnitSpace
from modalopt_solvers.arrays import Floats, Ints
from modalopt_solvers.clock import OutOfTime, blocks, until
from modalopt_solvers.convex.flow import assign, size_bounds
from modalopt_solvers.kmeans.local import lloyd
from modalopt_solvers.kmeans.local.hartigan import joining_factor, leaving_factor
from modalopt_solvers.kmeans.local.kernels import NEARLY_ALL, squared_distances

LEAST_GAIN = 1e-11
"""A move that saves less than this share of the mean squared distance may be rounding, and could cycle."""
ROUNDING = 1e-14
"""The relative error allowed for in a squared distance."""
LLOYD_STEP_COST = 20
"""A Lloyd step costs about as much as this many distances for each unit of the table."""
SWEEP_BUDGET = 100
"""A sweep's single moves may cost this many distances for each unit, before the doubtful ones are chosen anew."""
SPARE_UNITS = 50
"""Moves make further units doubtful, so at least this many of those next in line are taken along."""
STEPS_PER_DOUBT = 100
"""What the bound for one unit and one centre costs, beside their distance."""
MOST_DISTANCES = 2**25
"""The most distances from doubtful units to centres that are held at a time, which is 256 MiB."""
MOST_SWEEPS = 300
BARYCENTERS_TO_FINISH = 2
"""The exact finish gains nothing until it has had the time for the barycenters of this many partitions."""
SECONDS_TO_REFINE_BIN = 4e-8
"""About how long the finer projection and a few sweeps on it take, for each bin of the table."""


def search(
    space: UnitSpace,
    k: int,
    *,
    restarts: int = 10,
    init: str = "k-means++",
    min_size: ArrayLike | None = None,
    max_size: ArrayLike | None = None,
    max_sweeps: int = MOST_SWEEPS,
    seed: int | np.random.Generator | None = 0,
) -> Partition:
    """The best partition that `restarts` local searches find."""
    lloyd.check_options(len(space), k, init, max_sweeps)
    sizes = cluster_sizes(len(space), k, min_size, max_size)
    rough = lloyd.kmeans(
        space.points,
        k,
        weights=space.weights,
        restarts=restarts,
        init=init,
        sizes=sizes,
        max_sweeps=max_sweeps,
        seed=seed,
    )
    return _finished(space, rough, sizes, max_sweeps, math.inf, lambda _: None)


def search_until(
    space: UnitSpace,
    k: int,
    sizes: tuple[Ints, Ints] | None,
    seed: int,
    restarts: int,
    deadline: float,
    start: Ints | None,
    keep: Callable[[Ints], None],
) -> tuple[Ints, float]:
    """The best labels and their inertia, from `restarts` local searches and one more from the labels `start`.

    Past `deadline`, a `time.monotonic` value, the best so far is returned. `keep` is given the best labels so
    far, which is what is left if Ctrl-C ends the search.
    """
    rough = lloyd.kmeans(
        space.points,
        k,
        weights=space.weights,
        restarts=restarts,
        start=start,
        sizes=sizes,
        seed=seed,
        deadline=deadline,
        keep=keep,
    )
    labels, seconds_per_bin = rough.labels, (deadline - time.monotonic()) / space.bins
    has_time_to_finish = seconds_per_bin >= BARYCENTERS_TO_FINISH * SECONDS_PER_MERGED_BIN
    if not space.is_read_in_place or (not space.exact and has_time_to_finish):
        best = _finished(space, rough, sizes, MOST_SWEEPS, deadline, keep)
        return best.labels, best.inertia
    if not space.exact and sizes is None and seconds_per_bin >= SECONDS_TO_REFINE_BIN:
        labels = _descended(space.projection(PROOF_ENDS), space.weights, labels, MOST_SWEEPS, deadline)
        keep(labels)
    return labels, space.inertia(labels)


def _descended(
    points: Floats, weights: Floats | None, labels: Ints, max_sweeps: int, deadline: float
) -> Ints:
    k = int(labels.max()) + 1
    return lloyd.kmeans(
        points, k, weights=weights, restarts=0, start=labels, max_sweeps=max_sweeps, deadline=deadline
    ).labels


def _finished(
    space: UnitSpace,
    rough: lloyd.Clustering,
    sizes: tuple[Ints, Ints] | None,
    max_sweeps: int,
    deadline: float,
    keep: Callable[[Ints], None],
) -> Partition:
    if space.exact or not rough.labels.any():
        return Partition.of(space, rough.labels, rough.sweeps)
    labels, points, ends = rough.labels, space.points, BLOCK_ENDS
    if space.is_read_in_place and sizes is None:
        # After a descent on a finer projection, there is seldom an exact move left, which would take new barycenters.
        points, ends = space.projection(PROOF_ENDS), PROOF_ENDS
        labels = _descended(points, space.weights, labels, max_sweeps, deadline)
        keep(labels)
    best = Partition.of(space, labels, rough.sweeps)
    finish = _Finish(space, points, ends, deadline)
    with suppress(OutOfTime), until(finish.deadline):
        for _ in range(max_sweeps):
            if time.monotonic() >= finish.deadline:
                break
            labels = finish.improved(best) if sizes is None else finish.reassigned(best, sizes)
            if np.array_equal(labels, best.labels):
                break
            step = Partition.of(space, labels, best.sweeps + 1)
            if not step.inertia < best.inertia:
                break
            best = step
            keep(labels)
    return best


def cluster_sizes(
    n: int, k: int, min_size: ArrayLike | None, max_size: ArrayLike | None
) -> tuple[Ints, Ints] | None:
    """Each cluster's least size, which is at least 1, and its greatest. None if neither is given."""
    if min_size is None and max_size is None:
        return None
    least, most = size_bounds(n, k, min_size, max_size)
    return size_bounds(n, k, np.maximum(least, 1), most)


class _Finish:
    """Exact moves, among the few units that the projection leaves in doubt."""

    def __init__(self, space: UnitSpace, points: Floats, ends: Floats, deadline: float) -> None:
        assert isinstance(space.rows, RaggedRows)
        self.rows, self.points, self.ends = space.rows, points, ends
        self.masses, self.is_weighted = space.masses, space.weights is not None
        self.root = space.metric.root
        self.deadline = deadline
        self.origin = self.rows.take(np.array([space.typical]))

    @cached_property
    def residuals(self) -> Floats:
        """For each unit, the length of what the projection misses."""
        return self._residuals(self.rows, self.points)

    def reassigned(self, partition: Partition, sizes: tuple[Ints, Ints]) -> Ints:
        """The best labels for the partition's centres, within the bounds on the clusters' sizes."""
        assert isinstance(partition.centres, RaggedRows)
        cost = self.rows.distances(partition.centres, self.root)
        cost *= self.masses[:, None]
        return assign(cost, *sizes).labels

    def improved(self, partition: Partition) -> Ints:
        """Labels after one exact sweep, which are the same if no single move lowers the inertia."""
        centres, labels = partition.centres, partition.labels.copy()
        assert isinstance(centres, RaggedRows)
        mass = np.bincount(labels, self.masses).astype(float)
        doubtful = self._doubtful(centres, labels, mass)
        if not len(doubtful):
            return labels
        rows = self.rows.take(doubtful)
        own = labels[doubtful]
        squares = rows.distances(centres, self.root)
        least_gain = LEAST_GAIN * partition.inertia / mass.sum()

        has_nearer = squares.min(1) < squares[np.arange(len(own)), own] - least_gain
        labels[doubtful] = np.where(has_nearer, squares.argmin(1), own)
        # A single move costs one distance for each doubtful unit.
        is_cheaper = np.count_nonzero(has_nearer) * len(doubtful) > LLOYD_STEP_COST * len(labels)
        if is_cheaper and np.bincount(labels, minlength=len(mass)).all():
            return labels
        most_moves = 1 + SWEEP_BUDGET * len(labels) // len(doubtful)
        self._move_singly(doubtful, rows, own, mass, squares, least_gain, most_moves)
        labels[doubtful] = own
        # Very unequal weights can hide a cluster's last unit.
        return labels if np.bincount(labels, minlength=len(mass)).all() else partition.labels

    def _joining(self, mass: Floats, units: Ints | slice) -> Floats:
        """Hartigan's factors for these units and each cluster. Without weights, one row serves all units."""
        return joining_factor(mass, self.masses[units, None] if self.is_weighted else 1)

    def _move_singly(
        self,
        units: Ints,
        rows: RaggedRows,
        own: Ints,
        mass: Floats,
        squares: Floats,
        least_gain: float,
        most_moves: int,
    ) -> None:
        """Make Hartigan's best move among `units`, whose `rows` these are, again and again.

        Their labels `own`, the clusters' `mass` and their `squares` to the centres are kept up to date in place.
        """
        each, weights = np.arange(len(own)), self.masses[units]
        for _ in range(most_moves):
            costs = squares * self._joining(mass, units)
            costs[each, own] = np.inf
            gains = squares[each, own] * _savings(mass[own], weights) - costs.min(1)
            unit = int(gains.argmax())
            if gains[unit] <= least_gain or time.monotonic() >= self.deadline:
                return
            to_unit = rows.squares(rows, np.full(len(rows), unit), self.root)
            target = int(costs[unit].argmin())
            # A centre moves along the line to the unit, so Stewart's theorem gives the new distances to it.
            for cluster, added in ((own[unit], -weights[unit]), (target, weights[unit])):
                before = mass[cluster]
                after = before + added
                change = added * (to_unit - before / after * squares[unit, cluster])
                squares[:, cluster] = (before * squares[:, cluster] + change) / after
                mass[cluster] = after
            own[unit] = target

    def _doubtful(self, centres: RaggedRows, labels: Ints, mass: Floats) -> Ints:
        """The units that might gain by a move, and as many again of those next in line.

        With r the part that the projection misses, d^2(x, c) - d^2(x, o) is its projected value plus
        |r_c - r_o|^2 - 2 <r_x - r_o, r_c - r_o>, and the last term is bounded by norms.
        """
        projected = centres.projection(self.origin, self.ends, self.root)
        # These are |r_c - r_o| and a bound on |r_x - r_o|, for each unit x and its own centre o.
        between = _missed(centres.distances(None, self.root), squared_distances(projected, projected))
        reaches = self.residuals + self._residuals(centres, projected)[labels]
        savings = np.maximum(_savings(mass[labels], self.masses), 1)

        least = np.empty(len(labels))
        for rows in blocks(len(labels), len(mass) * (self.points.shape[1] + STEPS_PER_DOUBT)):
            own_labels, joining = labels[rows], self._joining(mass, rows)
            each = np.arange(len(own_labels))
            apart, reach = between[own_labels], reaches[rows, None]
            squares = squared_distances(self.points[rows], projected)
            own = squares[each, own_labels][:, None]
            least_costs = joining * (squares - own + apart * (apart - 2 * reach))
            least_costs -= (savings[rows, None] - joining) * (own + reach**2)
            least_costs[each, own_labels] = np.inf
            least[rows] = least_costs.min(1)
        unsure = np.count_nonzero(least < 0)
        if not unsure:
            return labels[:0]
        most = max(MOST_DISTANCES // len(mass), 1)
        return np.sort(np.argsort(least)[: min(2 * unsure + SPARE_UNITS, most)])

    def _residuals(self, rows: RaggedRows, projected: Floats) -> Floats:
        whole = rows.squares(self.origin, np.zeros(len(rows), np.int64), self.root)
        return _missed(whole, np.einsum("ij,ij->i", projected, projected))


def _missed(whole: Floats, projected: Floats) -> Floats:
    """The length of what a projection leaves out, rounded up."""
    return np.sqrt(np.maximum(whole - projected, 0) + ROUNDING * whole)


def _savings(mass: Floats, weights: Floats) -> Floats:
    """What each unit's cluster saves when it leaves, per weight and squared distance. The last unit cannot leave."""
    can_leave = weights <= NEARLY_ALL * mass
    return np.where(can_leave, leaving_factor(mass, np.where(can_leave, weights, 0)), 0)
