"""The work of one k-means solve. Its proofs reach the incumbent only through the checker."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import astuple
from functools import cached_property, partial
from typing import Protocol

import numpy as np

from modalopt_solvers.arrays import EPS, Floats, Ints
from modalopt_solvers.certificate import Node
from modalopt_solvers.checker.arithmetic import Ball, Enclosure
from modalopt_solvers.checker.kmeans.claim import LEAVES, check_proof, gap_floor, needs_distances, summed
from modalopt_solvers.checker.kmeans.units import DistanceMatrix, Units
from modalopt_solvers.checker.tree import Arrays, Rejected
from modalopt_solvers.clock import Clock, until
from modalopt_solvers.forms.links import Links
from modalopt_solvers.incumbent import Incumbent, Outcome
from modalopt_solvers.kmeans.local import lloyd
from modalopt_solvers.kmeans.local.bounded import BoundedDescent, renumbered
from modalopt_solvers.kmeans.local.linked import LinkedDescent
from modalopt_solvers.result import UncheckedRelaxation

MOST_STORED = 1000
"""Up to this many units, a certificate holds all their squared distances."""
GAP_USED = 0.99
SMALLEST_GAP = 1e-9
"""A threshold takes up nearly all the gap. Rounding keeps a relaxation from a smaller gap than this."""
ALLOWANCE = 1e-12
"""This share of the total inertia is taken off each bound, so that a checker that rounds otherwise reaches it."""
SAME_INERTIA = 1e-13
"""Inertias that differ by less than this share differ only by rounding."""
ROUNDINGS = 3
ROUNDING_RESTARTS = 2
"""A relaxation's solution is nearly a partition, so a few short searches find what it suggests."""

_LeafKey = tuple[int, bytes, bytes, bytes]
"""The identity of a leaf's arrays, and the groups, the cannot-links and the bounds on sizes of its region."""


class Space(Units, Protocol):
    @property
    def points(self) -> Floats:
        """The units, or a projection of them, to guide the search."""

    @property
    def seconds_for_inertia(self) -> float:
        """About how long that of a partition takes, where that is far longer than `inertia_scale`."""

    def seconds_for_distances(self, count: int) -> float:
        """About how long the squared distances among this many units take."""


class KMeansSearch:
    """What a bound works with: the units, the `clock`, a `threshold` to prove, and `submit` for its proof."""

    def __init__(self, space: Space, links: Links, clock: Clock, seed: int, n_jobs: int | None) -> None:
        self.space, self.links, self.clock, self.n_jobs = space, links, clock, n_jobs
        self.random = np.random.default_rng(seed)
        self.stores_distances = len(space) <= MOST_STORED
        self.units: Units = DistanceMatrix(self.distances, space.weights) if self.stores_distances else space
        """The units as the checker will see them."""
        self._checked: dict[_LeafKey, tuple[Arrays, float]] = {}
        began = clock.elapsed
        total = self.units.inertia_scale
        self.offer_seconds = max(clock.elapsed - began, space.seconds_for_inertia)
        """About how long the inertia of a partition takes."""
        self.allowance = ALLOWANCE * total
        self.incumbent: Incumbent[Ints] = Incumbent(
            maximise=False,
            tolerance=clock.gap,
            value=np.inf,
            bound=0.0,
            floor=gap_floor(self.units),
            report=clock.report,
        )
        self.relaxation: Callable[[], UncheckedRelaxation] | None = None
        """Puts the latest solution of the root's relaxation into the user's units."""

    @cached_property
    def distances(self) -> Floats:
        """A table that is small enough to store them needs them whatever the time."""
        with until(np.inf if self.stores_distances else self.clock.deadline):
            return self.space.squared_distances(np.arange(len(self.space)))

    @property
    def has_distances(self) -> bool:
        return "distances" in vars(self)

    def has_time_for_distances(self) -> bool:
        """Whether they are known, or would leave half of the time for using them."""
        if self.has_distances:
            return True
        return self.clock.allows(2 * self.space.seconds_for_distances(len(self.space)))

    @cached_property
    def linked(self) -> LinkedDescent:
        descent = LinkedDescent if self.links.sizes is None else BoundedDescent
        return descent(self.space.points, self.links, self.clock, self.random)

    @property
    def labels(self) -> Ints:
        """The best partition. No bound is tried until there is one."""
        assert self.incumbent.solution is not None
        return self.incumbent.solution

    @property
    def threshold(self) -> float:
        """A bound that closes the gap, or gets as near as rounding allows."""
        value = self.incumbent.value
        room = max(GAP_USED * self.clock.gap * self.incumbent.magnitude, SMALLEST_GAP * value)
        return value - room + 2 * self.allowance

    @property
    def outcome(self) -> Outcome:
        """What a bound returns once it has done what it can."""
        return Outcome.PROVED if self.incumbent.closed else Outcome.GAVE_UP

    def within_sizes(self, labels: Ints) -> Ints | None:
        """The partition with its clusters so numbered that they meet the bounds on sizes, if they can."""
        sizes = self.links.sizes
        if sizes is None:
            return labels
        labels = renumbered(labels, sizes)
        return labels if sizes.hold_for(labels) else None

    def offer(self, labels: Ints | None, inertia: float | None = None) -> None:
        """Keep labels that obey the links, if they are better. `inertia` saves the recomputation on a large table."""
        if labels is None or (labels := self.within_sizes(labels)) is None:
            return
        if inertia is None or self.stores_distances:
            with self.clock.phase("check"):
                inertia = self.units.inertia(labels)
        if inertia < self.incumbent.value * (1 - SAME_INERTIA):
            self.incumbent.offer_solution(labels, inertia)

    def round(self, z: Floats, groups: Ints) -> None:
        """Cluster the centroids that a relaxation's solution gives the groups, and descend from there."""
        sizes = np.bincount(groups, self.links.weights).astype(float)
        shares = z * sizes
        if self.links.weights is not None:  # The row of a light group is inexact, and need not sum to 1.
            shares = np.maximum(shares, 0) + EPS * np.eye(len(z))
            shares /= shares.sum(axis=1, keepdims=True)
        centroids = shares @ lloyd.centroids(self.space.points, groups, len(z), self.links.weights)
        for _ in range(ROUNDINGS):
            self.clock.tick(self.offer_seconds)
            rough = lloyd.kmeans(
                centroids,
                self.links.k,
                weights=sizes,
                restarts=ROUNDING_RESTARTS,
                seed=self.random,
                deadline=self.clock.deadline,
            )
            self.offer(self.linked.descend(rough.labels[groups]))

    def submit(self, proof: Node, method: str) -> None:
        """Put a tree through the checker, and offer the incumbent the bound that it gives.

        A leaf that has passed in the same region is not checked again, so a large tree's last check is short.
        """
        earlier, self._checked = self._checked, {}

        def check_once(kind: str, enclosed: Enclosure, links: Links, arrays: Arrays) -> float:
            sizes = b"" if links.sizes is None else np.array(astuple(links.sizes)).tobytes()
            key = id(arrays), links.groups.tobytes(), links.apart.tobytes(), sizes
            bound = earlier[key][1] if key in earlier else LEAVES[kind](enclosed, links, arrays)
            self._checked[key] = (
                arrays,
                bound,
            )  # The arrays are kept, so that no others can take their identity.
            return bound

        checks = {kind: partial(check_once, kind) for kind in LEAVES}
        distances = self.distances if needs_distances(proof) else np.zeros((0, 0))
        with self.clock.phase("check"), suppress(Rejected):
            bound = check_proof(distances, self.links, proof, Ball, checks)
            self.incumbent.offer_bound(bound - self.allowance, proof, method)

    def submit_subsets(self, checked: list[tuple[Node, float]]) -> None:
        """Add up leaves on disjoint subsets, each with the bound that the checker found for it."""
        proof = Node("subsets", {}, tuple(leaf for leaf, _ in checked))
        bound = summed([bound for _, bound in checked])
        self.incumbent.offer_bound(bound - self.allowance, proof, "subsets")
