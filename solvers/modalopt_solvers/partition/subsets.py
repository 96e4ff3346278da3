"""Bounds for large tables: the sum of the bounds on disjoint subsets that each resemble the whole."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from numba import njit

from modalopt_solvers.arrays import Floats, Ints
from modalopt_solvers.certificate import Node
from modalopt_solvers.checker.arithmetic import Ball
from modalopt_solvers.checker.links import Links
from modalopt_solvers.checker.partition import MOST_UNITS, Matrix, proven
from modalopt_solvers.checker.tree import Rejected
from modalopt_solvers.clock import Clock
from modalopt_solvers.partition import admm
from modalopt_solvers.partition.duals import Relaxation
from modalopt_solvers.partition.search import Search
from modalopt_solvers.partition.tree import stalls
from modalopt_solvers.workers import run_jobs, worker_count

STEPS = 60
"""About what a subset needs."""


@dataclass(frozen=True)
class Job:
    index: int
    rows: Ints
    distances: Floats
    labels: Ints
    k: int
    gap: float
    seconds: float
    until: float
    """By `time.time`, which the machines of a cluster share."""


Proved = tuple[Node, float]


def close(search: Search, n_jobs: int | None, relax: bool = True) -> None:
    """Bound small subsets, then their unions two by two while time lasts, until the next union is everything.

    Unless `relax` is set, there is one pass, with no iterations.
    """
    workers, clock, n = worker_count(n_jobs), search.clock, len(search.units)
    size = 96
    while size > 24 and n / size * STEPS * admm.seconds_per_step(size) > clock.left * workers / 8:
        size //= 2
    size = min(max(size, 6 * search.links.k), MOST_UNITS)
    # Small subsets hold the interpreter lock for most of their time, so many of them pay for starting processes.
    prefer = "processes" if size < 96 and min(n / 10_000, clock.left / 4) > 2 else "threads"
    subsets = _resembling(search, max(2, -(-n // size)))
    proofs: list[list[Proved]] = [[] for _ in subsets]
    shown = clock.elapsed
    while len(subsets) > 1 and len(subsets[0]) <= MOST_UNITS and not search.closed:
        try:
            jobs = _jobs(search, subsets, bool(proofs[0]), workers * relax)
            for i, proved in run_jobs(_bound, jobs, n_jobs, prefer):
                if proved[1] > sum(bound for _, bound in proofs[i]):
                    proofs[i] = [proved]
                if clock.elapsed > shown + 1:
                    search.accept_subsets([proved for part in proofs for proved in part])
                    shown = clock.elapsed
        finally:
            search.accept_subsets([proved for part in proofs for proved in part])
        if not relax or clock.left <= 0:
            return
        subsets = [np.concatenate(subsets[i : i + 2]) for i in range(0, len(subsets), 2)]
        proofs = [[proved for part in proofs[i : i + 2] for proved in part] for i in range(0, len(proofs), 2)]


def _jobs(search: Search, subsets: list[Ints], again: bool, workers: int) -> Iterator[Job]:
    """The first pass must reach every subset, so they share the time. Later passes go as far as they can."""
    clock = search.clock
    gap = max(clock.gap / 2, min(search.gap / 10, 1e-3))
    for i, rows in enumerate(subsets):
        if not clock.allows((STEPS if again else 4) * admm.seconds_per_step(len(rows))):
            return
        seconds = clock.left if again else clock.left * workers / (len(subsets) - i + 2 * workers)
        labels = np.unique(search.incumbent[rows], return_inverse=True)[1]
        until = time.time() + clock.left - 4 * admm.seconds_per_step(len(rows))
        yield Job(i, rows, search.units.squared_distances(rows), labels, search.links.k, gap, seconds, until)


def _bound(job: Job) -> tuple[int, Proved]:
    """A subset's leaf, and the bound that the checker finds for it."""
    clock = Clock(
        job.gap, max(min(job.seconds - 4 * admm.seconds_per_step(len(job.rows)), job.until - time.time()), 0)
    )
    links, value = Links.of_subset(len(job.rows), job.k), Matrix(job.distances).inertia(job.labels)
    leaf = Node("open")
    if len(job.rows) > job.k and value > 0:
        relaxation = Relaxation(job.distances, links)
        start, target = relaxation.start(job.labels), value * (1 - job.gap)
        leaf, bound = max(relaxation.leaf(), relaxation.leaf(start), key=lambda found: found[1])
        bounds = [bound]
        with clock.stoppable():
            for iterate in admm.iterate(relaxation, start, value, clock) if bound < target else ():
                candidate, bound = relaxation.leaf(iterate)
                leaf = candidate if bound > bounds[-1] else leaf
                bounds.append(max(bound, bounds[-1]))
                if bounds[-1] >= target or stalls(bounds, target, 3):
                    break
        if clock.interrupted:
            raise KeyboardInterrupt
    try:
        bound = proven(job.distances, links, leaf, Ball)
    except Rejected:
        leaf, bound = Node("open"), 0
    return job.index, (replace(leaf, arrays={**leaf.arrays, "rows": job.rows}), bound)


def _resembling(search: Search, count: int) -> list[Ints]:
    """Subsets with an even share of each cluster, and with their own centroids near the cluster's.

    What a subset's centroids are off by is lost from the bound.
    """
    points, labels, sizes = search.space.points, search.incumbent, np.bincount(search.incumbent)
    sample = search.random.permutation(len(points))[:4000]
    centres = np.column_stack([np.bincount(labels, column) for column in points.T]) / sizes[:, None]
    axes = np.linalg.svd(points[sample] - centres[labels[sample]], full_matrices=False)[2][:16].T
    residuals = points @ axes - (centres @ axes)[labels]
    order = np.lexsort((residuals[:, 0], labels))
    subset, starts = np.arange(len(order)) % count, np.r_[0, sizes.cumsum()]
    residuals, stop = np.ascontiguousarray(residuals[order]), search.clock.left * 0.9
    for _ in range(100):
        if search.clock.left < stop:
            break
        for start, end in pairwise(starts):
            _swap(
                residuals[start:end],
                subset[start:end],
                count,
                search.random.integers(end - start, size=(4, end - start)),
            )
    return np.split(order[np.argsort(subset, kind="stable")], np.bincount(subset).cumsum()[:-1])


@njit(cache=True)
def _swap(residuals: Floats, subset: Ints, count: int, partners: Ints) -> None:
    """Exchange each unit's subset with its partners' where that shortens the subsets' sums of residuals."""
    size, dimensions = residuals.shape
    sums = np.zeros((count, dimensions))
    for i in range(size):
        for d in range(dimensions):
            sums[subset[i], d] += residuals[i, d]
    for row in partners:
        for i in range(size):
            j = row[i]
            s, t, change = subset[i], subset[j], 0.0
            for d in range(dimensions):
                step = residuals[j, d] - residuals[i, d]
                change += step * (sums[s, d] - sums[t, d] + step)
            if change < 0:
                subset[i], subset[j] = t, s
                for d in range(dimensions):
                    sums[s, d] += residuals[j, d] - residuals[i, d]
                    sums[t, d] -= residuals[j, d] - residuals[i, d]
