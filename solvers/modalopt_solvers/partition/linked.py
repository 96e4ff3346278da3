"""Local search for k-means under links, on the groups that the must-links make."""

import numpy as np
from numba import njit

from modalopt_solvers.arrays import Floats, Ints
from modalopt_solvers.checker.links import Links
from modalopt_solvers.clock import Clock
from modalopt_solvers.kmeans import lloyd


class Linked:
    def __init__(self, points: Floats, links: Links, clock: Clock, random: np.random.Generator) -> None:
        self.links, self.clock, self.random = links, clock, random
        self.weights = np.bincount(links.groups).astype(float)
        self.points = (
            points if links.count == len(points) else lloyd.centroids(points, links.groups, links.count)
        )
        self.members = np.unique(links.groups, return_index=True)[1]
        pairs = np.unique(np.vstack([links.apart, links.apart[:, ::-1]]), axis=0)
        self.starts, self.rivals = (
            np.searchsorted(pairs[:, 0], np.arange(links.count + 1)),
            pairs[:, 1].copy(),
        )

    def descend(self, labels: Ints | None = None, restarts: int = 0) -> Ints | None:
        """A local optimum from the units' `labels`, or from new starts. None if it breaks a cannot-link."""
        k, found = self.links.k, None if labels is None else labels[self.members]
        if found is None or not len(self.rivals) or len(np.unique(found)) < k:
            found = lloyd.kmeans(
                self.points,
                k,
                weights=self.weights,
                restarts=restarts,
                start=found,
                seed=self.random,
                deadline=self.clock.deadline,
            ).labels
        for _ in range(100 if len(self.rivals) else 0):
            order = self.random.permutation(len(found))
            if (
                not _moves(self.points, self.weights, found, k, order, self.starts, self.rivals)
                or self.clock.left <= 0
            ):
                break
        return found[self.links.groups] if np.not_equal(*found[self.links.apart].T).all() else None


@njit(cache=True)
def _moves(
    points: Floats, weights: Floats, labels: Ints, k: int, order: Ints, starts: Ints, rivals: Ints
) -> int:
    """Move each group in turn to where it has the fewest rivals and then adds the least inertia."""
    dimensions, moved = points.shape[1], 0
    sums, mass, clashes = np.zeros((k, dimensions)), np.zeros(k), np.zeros(k)
    for i in order:
        mass[labels[i]] += weights[i]
        for d in range(dimensions):
            sums[labels[i], d] += weights[i] * points[i, d]
    for i in order:
        own, weight = labels[i], weights[i]
        if mass[own] == weight:
            continue
        clashes[:] = 0
        for rival in rivals[starts[i] : starts[i + 1]]:
            clashes[labels[rival]] += 1
        best, least = own, (np.inf, np.inf)
        for c in range(k):
            square = 0.0
            for d in range(dimensions):
                square += (points[i, d] - sums[c, d] / mass[c]) ** 2
            cost = (
                clashes[c],
                square * mass[c] / (mass[c] - weight) * (1 - 1e-12)
                if c == own
                else square * mass[c] / (mass[c] + weight),
            )
            if cost < least:
                best, least = c, cost
        if best != own:
            labels[i], mass[own], mass[best], moved = best, mass[own] - weight, mass[best] + weight, moved + 1
            for d in range(dimensions):
                sums[own, d] -= weight * points[i, d]
                sums[best, d] += weight * points[i, d]
    return moved
