"""Local search for k-means on points: seeding, Lloyd's steps, then single-unit moves."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from numba import njit

from modalopt_solvers.arrays import Floats, Ints, as_count
from modalopt_solvers.errors import InputError, check_choice
from modalopt_solvers.kmeans.assignment import assign
from modalopt_solvers.parallel import in_slices, in_threads

STARTS = ("k-means++", "random")
SAMPLE = 12_000
"""With over twice as many points, the starts run on samples, and the promising ones go on with all points."""


@dataclass(frozen=True, eq=False)
class Clustering:
    """Labels that use every cluster, their inertia, and the number of sweeps that led to them."""

    labels: Ints
    inertia: float
    sweeps: int


def kmeans(
    points: Floats,
    k: int,
    *,
    weights: Floats | None = None,
    restarts: int = 10,
    init: str = "k-means++",
    start: Ints | None = None,
    sizes: tuple[Ints, Ints] | None = None,
    max_sweeps: int = 300,
    seed: int | np.random.Generator | None = 0,
    deadline: float | None = None,
) -> Clustering:
    """The best of `restarts` local searches on finite `points` (n, d), and of one from the labels `start`.

    `weights` are positive. `sizes` holds each cluster's least size, at least 1, and its greatest; it counts
    points, and excludes weights. Past `deadline`, a `time.monotonic` value, the best so far is returned.
    """
    n = len(points)
    check_options(n, k, init, max_sweeps)
    restarts = as_count(restarts, "The number of starts", int(start is None))
    if sizes is not None and weights is not None:
        raise InputError("Size bounds count points, so they cannot be combined with weights.")
    if start is not None and not (np.shape(start) == (n,) and 0 <= np.min(start) <= np.max(start) < k):
        raise InputError(f"start must hold {n} labels from 0 to {k - 1}.")
    x = np.ascontiguousarray(points, np.float64)
    w = np.ones(n) if weights is None else np.ascontiguousarray(weights, np.float64)
    random, stop = np.random.default_rng(seed), math.inf if deadline is None else deadline
    draws = random.random((restarts, k, 2 + int(math.log(k)) if init == STARTS[0] else 1))
    starts: list[Callable[[], Ints]] = [] if start is None else [lambda: np.array(start, np.int64)]
    if sizes is None and restarts and n > 2 * (size := max(SAMPLE, 200 * k)):
        centres = _promising(x, w, _samples(x, w, size, restarts + 1, random), draws, init, max_sweeps, stop)
        starts += [partial(_nearest, x, one) for one in centres]
    else:
        starts += [partial(_seed, x, w, draw, init == STARTS[0]) for draw in draws]
    best: dict[int, Clustering] = {}

    def run(attempt: int) -> None:
        if attempt and time.monotonic() >= stop:
            return
        if sizes is None:
            best[attempt] = _descend(x, w, starts[attempt](), k, max_sweeps, stop)
        else:
            best[attempt] = _descend_bounded(x, w, starts[attempt](), sizes, max_sweeps, stop)
        for _, beaten in sorted((found.inertia, at) for at, found in best.copy().items())[1:]:
            best.pop(beaten, None)

    in_threads(run, range(len(starts)), 10 * k * x.size)
    (found,) = best.values()
    return found


def _samples(
    x: Floats, w: Floats, size: int, count: int, random: np.random.Generator
) -> list[tuple[Ints, Floats]]:
    """Rows and weights that stand for all points. Half the chance goes by distance, to meet small far clusters."""
    costs = _costs(x, w, np.zeros(len(x), np.int64), 1)
    chance = w / w.sum() + costs / (costs.sum() or 1)
    # One draw in each of `size` equal stretches of the running total.
    total = chance.cumsum()
    marks = (np.arange(size) + random.random((count, size))) * (total[-1] / size)
    drawn = (np.unique(total.searchsorted(row).clip(max=len(x) - 1), return_counts=True) for row in marks)
    return [(rows, times * w[rows] / chance[rows]) for rows, times in drawn]


def _promising(
    x: Floats,
    w: Floats,
    samples: list[tuple[Ints, Floats]],
    draws: Floats,
    init: str,
    max_sweeps: int,
    stop: float,
) -> list[Floats]:
    """Run each start on a sample of its own. Returns the centres that the last sample cannot tell from the best."""
    k, jury, votes = draws.shape[1], x[samples[-1][0]], samples[-1][1]

    def run(attempt: int) -> tuple[float, Floats] | None:
        if attempt and time.monotonic() >= stop:
            return None
        points, weights = x[samples[attempt][0]], samples[attempt][1]
        if len(points) < k:
            points, weights = x, w
        end = _descend(
            points, weights, _seed(points, weights, draws[attempt], init == STARTS[0]), k, max_sweeps, stop
        )
        centres = centroids(points, end.labels, k, weights)
        return float(votes @ squared_distances(jury, centres).min(axis=1)), centres

    ends = sorted(
        filter(None, in_threads(run, range(len(draws)), 10 * k * jury.size)), key=lambda end: end[0]
    )
    return [centres for inertia, centres in ends if inertia <= 1.02 * ends[0][0]]


def _nearest(x: Floats, centres: Floats) -> Ints:
    return np.concatenate(
        in_slices(lambda rows: squared_distances(x[rows], centres).argmin(1), len(x), x.size)
    )


def check_options(n: int, k: int, init: str, max_sweeps: int) -> None:
    """Refuse options with which no search can run."""
    check_choice("init", init, STARTS)
    as_count(max_sweeps, "The number of sweeps")
    if as_count(k, "The number of clusters") > n:
        raise InputError(f"Cannot make {k} clusters of {n} units (n_samples={n}); ask for at most {n}.")


def centroids(points: Floats, labels: Ints, k: int, weights: Floats | None = None) -> Floats:
    """The mean of each cluster."""
    sums, mass, _ = _totals(points, np.ones(len(points)) if weights is None else weights, labels, k)
    means: Floats = points[0] + sums / mass[:, None]
    return means


@njit(cache=True, nogil=True)
def squared_distances(points: Floats, centres: Floats) -> Floats:
    """From each point to each centre, without cancellation."""
    out = np.empty((len(points), len(centres)))
    for i in range(len(points)):
        for c in range(len(centres)):
            out[i, c] = _square(points, i, centres, c)
    return out


def _descend(x: Floats, w: Floats, labels: Ints, k: int, max_sweeps: int, stop: float) -> Clustering:
    state, sweeps = _prepare(x, w, labels, k), 0
    for single in (False, True):
        for _ in range(max_sweeps):
            if time.monotonic() >= stop:
                break
            sweeps += 1
            if _sweep(x, w, labels, *state, single) <= (0 if single else len(x) // 500):
                break
    return Clustering(labels, _inertia(x, w, labels, k), sweeps)


def _descend_bounded(
    x: Floats, w: Floats, labels: Ints, sizes: tuple[Ints, Ints], max_sweeps: int, stop: float
) -> Clustering:
    k, prices = len(sizes[0]), None
    _prepare(x, w, labels, k)
    found = Clustering(labels, math.inf, 0)
    while found.sweeps < max_sweeps and (prices is None or time.monotonic() < stop):
        step = assign(squared_distances(x, centroids(x, found.labels, k)), *sizes, prices)
        inertia, prices = _inertia(x, w, step.labels, k), step.prices
        if not inertia < found.inertia:
            break
        found = Clustering(step.labels, inertia, found.sweeps + 1)
    return found


@njit(cache=True, nogil=True, fastmath={"reassoc", "contract"})
def _square(x: Floats, i: int, y: Floats, c: int) -> float:
    total = 0.0
    for j in range(x.shape[1]):
        step = x[i, j] - y[c, j]
        total += step * step
    return total


@njit(cache=True, nogil=True)
def _totals(x: Floats, w: Floats, labels: Ints, k: int) -> tuple[Floats, Floats, Ints]:
    """Each cluster's sum, measured from the first point, its weight and its size."""
    sums, mass, counts = np.zeros((k, x.shape[1])), np.zeros(k), np.zeros(k, np.int64)
    for i in range(len(x)):
        c, weight = labels[i], w[i]
        mass[c], counts[c] = mass[c] + weight, counts[c] + 1
        for j in range(x.shape[1]):
            sums[c, j] += weight * (x[i, j] - x[0, j])
    return sums, mass, counts


@njit(cache=True, nogil=True, error_model="numpy")
def _place(x: Floats, sums: Floats, mass: Floats, centres: Floats, c: int) -> float:
    """Put centre c at its cluster's mean, and return how far it went."""
    travel = 0.0
    for j in range(x.shape[1]):
        mean = x[0, j] + sums[c, j] / mass[c]
        travel, centres[c, j] = travel + (mean - centres[c, j]) ** 2, mean
    return math.sqrt(travel)


@njit(cache=True, nogil=True)
def _costs(x: Floats, w: Floats, labels: Ints, k: int) -> Floats:
    sums, mass, _ = _totals(x, w, labels, k)
    centres, costs = np.zeros(sums.shape), np.empty(len(x))
    for c in range(k):
        _place(x, sums, mass, centres, c)
    for i in range(len(x)):
        costs[i] = w[i] * _square(x, i, centres, labels[i])
    return costs


def _inertia(x: Floats, w: Floats, labels: Ints, k: int) -> float:
    return float(_costs(x, w, labels, k).sum())


@njit(cache=True, nogil=True)
def _seed(x: Floats, w: Floats, draws: Floats, spread: bool) -> Ints:
    """Labels by the nearest of k drawn points. Greedy k-means++ keeps the best of each row of `draws`."""
    n, (k, trials) = len(x), draws.shape
    nearest, labels, chance = np.full(n, np.inf), np.zeros(n, np.int64), np.empty(n)
    picks, tried, potential = np.empty(trials, np.int64), np.empty((n, trials)), np.empty(trials)
    for c in range(k):
        total, count = 0.0, trials if c else 1
        for i in range(n):
            total += w[i] * (nearest[i] if spread and c else 1.0 * (nearest[i] > 0))
            chance[i] = total
        for t in range(count):
            picks[t], potential[t] = min(np.searchsorted(chance, draws[c, t] * total, "right"), n - 1), 0.0
        for i in range(n):
            for t in range(count):
                tried[i, t] = _square(x, i, x, picks[t])
                potential[t] += w[i] * min(tried[i, t], nearest[i])
        chosen = potential[:count].argmin()
        for i in range(n):
            if tried[i, chosen] < nearest[i]:
                nearest[i], labels[i] = tried[i, chosen], c
    return labels


def _prepare(x: Floats, w: Floats, labels: Ints, k: int) -> tuple[Floats, Floats, Ints, Floats, Floats]:
    """Give each empty cluster the costliest point that another can spare, and set up `_sweep`'s state."""
    counts = np.bincount(labels, minlength=k)
    if not counts.all():
        costs = _costs(x, w, labels, k)
        for empty in np.flatnonzero(counts == 0):
            i = np.where(counts[labels] > 1, costs, -1).argmax()
            counts[labels[i]] -= 1
            labels[i], counts[empty] = empty, 1
    sums, mass, counts = _totals(x, w, labels, k)
    bounds = np.zeros((2, len(x)))
    bounds[0] = np.inf
    return sums, mass, counts, x[0] + sums / mass[:, None], bounds


@njit(cache=True, nogil=True, error_model="numpy")
def _sweep(
    x: Floats, w: Floats, labels: Ints, sums: Floats, mass: Floats, counts: Ints, centres: Floats,
    bounds: Floats, single: bool,
) -> int:  # fmt: skip
    """One Lloyd step, or one pass of `single` moves that shift the centres at once. Returns how many moved.

    Hamerly's `bounds`, above the distance to a point's own centre and below that to any other, skip most
    points. The last point of a cluster never leaves it.
    """
    k, moved, lightest = len(centres), 0, mass.min()
    travel, squares = np.zeros(k), np.empty(k)
    for i in range(len(x)):
        own, weight = labels[i], w[i]
        saving = mass[own] / (mass[own] - weight) if single else 1.0
        elsewhere = bounds[1, i] ** 2 * (lightest / (lightest + weight) if single else 1.0)
        if counts[own] == 1 or bounds[0, i] ** 2 * saving <= elsewhere:
            continue
        squares[own] = _square(x, i, centres, own)
        bounds[0, i] = math.sqrt(squares[own])
        best, least = own, squares[own] * saving * (1 - 1e-12)
        if least <= elsewhere:
            continue
        for c in range(k):
            if c != own:
                squares[c] = _square(x, i, centres, c)
                cost = squares[c] * (mass[c] / (mass[c] + weight) if single else 1.0)
                if cost < least:
                    best, least = c, cost
        if best != own and squares[own] <= 1e-28 * _square(x, i, x, 0):  # Only the centre's rounding.
            best = own
        second = np.inf
        for c in range(k):
            if c != best:
                second = min(second, squares[c])
        bounds[0, i], bounds[1, i] = math.sqrt(squares[best]), math.sqrt(second)
        if best != own:
            labels[i], moved = best, moved + 1
            for c, sign in ((own, -1), (best, 1)):
                mass[c], counts[c] = mass[c] + sign * weight, counts[c] + sign
                for j in range(x.shape[1]):
                    sums[c, j] += sign * weight * (x[i, j] - x[0, j])
                if single:
                    travel[c] += _place(x, sums, mass, centres, c)
    for c in range(k):
        travel[c] += _place(x, sums, mass, centres, c)
    farthest = travel.max()
    for i in range(len(x)):
        bounds[0, i], bounds[1, i] = bounds[0, i] + travel[labels[i]], max(bounds[1, i] - farthest, 0.0)
    return moved
