"""The state of one solve: the best partition, and the best proof that the checker has accepted."""

from contextlib import suppress
from functools import cached_property
from typing import Protocol

import numpy as np

from modalopt_solvers.arrays import Floats, Ints
from modalopt_solvers.certificate import Node
from modalopt_solvers.checker.arithmetic import Ball
from modalopt_solvers.checker.links import Links
from modalopt_solvers.checker.partition import ZERO_LEVEL, Matrix, Units, proven, summed
from modalopt_solvers.checker.tree import Rejected
from modalopt_solvers.clock import Clock
from modalopt_solvers.kmeans import lloyd
from modalopt_solvers.partition.linked import Linked
from modalopt_solvers.standing import Standing

MOST_STORED = 1000
"""Up to this many units, a certificate holds all their squared distances."""


class Space(Units, Protocol):
    @property
    def points(self) -> Floats:
        """The units, or a projection of them, to guide the search."""


class Search(Standing):
    def __init__(self, space: Space, links: Links, clock: Clock, seed: int) -> None:
        self.space, self.links = space, links
        self.units: Units = Matrix(self.distances) if len(space) <= MOST_STORED else space
        self.total = self.units.total_inertia
        self.labels: Ints | None = None
        super().__init__(np.inf, 0.0, ZERO_LEVEL * self.total, clock, seed)

    @cached_property
    def distances(self) -> Floats:
        return self.space.squared_distances(np.arange(len(self.space)))

    @cached_property
    def linked(self) -> Linked:
        return Linked(self.space.points, self.links, self.clock, self.random)

    @property
    def incumbent(self) -> Ints:
        assert self.labels is not None
        return self.labels

    @property
    def target(self) -> float:
        """A bound that closes the gap, or gets as near as rounding allows."""
        return (
            self.value
            - max(0.99 * self.clock.gap * max(self.value, self.floor), 1e-9 * self.value)
            + 2e-12 * self.total
        )

    def offer(self, labels: Ints | None, inertia: float | None = None) -> None:
        """Keep labels that obey the links, if they are better. `inertia` saves the recomputation on a large table."""
        if labels is None:
            return
        value = self.units.inertia(labels) if inertia is None or self.units is not self.space else inertia
        if value < self.value * (1 - 1e-13):
            self.labels, self.value = labels, value
            self.clock.report(self.value, self.bound)

    def round(self, z: Floats, groups: Ints) -> None:
        """Cluster the centroids that a relaxation's solution gives the groups, and descend from there."""
        sizes, points = np.bincount(groups).astype(float), self.space.points
        centroids = z * sizes @ lloyd.centroids(points, groups, len(z))
        for _ in range(3):
            rough = lloyd.kmeans(centroids, self.links.k, weights=sizes, restarts=2, seed=self.random)
            self.offer(self.linked.descend(rough.labels[groups]))

    def accept(self, proof: Node, method: str) -> None:
        """Put a tree through the checker, and keep it if its bound is the best so far."""
        with suppress(Rejected):
            relaxed = any(node.kind == "peng-wei" for node in proof)
            self._keep(
                proof,
                proven(self.distances if relaxed else np.zeros((0, 0)), self.links, proof, Ball),
                method,
            )

    def accept_subsets(self, proved: list[tuple[Node, float]]) -> None:
        """Leaves on disjoint subsets, each with the bound that the checker found for it."""
        self._keep(
            Node("subsets", {}, tuple(leaf for leaf, _ in proved)),
            summed([bound for _, bound in proved]),
            "subsets",
        )

    def _keep(self, proof: Node, bound: float, method: str) -> None:
        bound -= 1e-12 * self.total  # So that a checker whose sums round otherwise still reaches the claim.
        if bound > self.bound:
            self.record_bound(bound, proof, method)
