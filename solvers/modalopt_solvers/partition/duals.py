"""Multipliers of the Peng-Wei relaxation, and the leaf and bound that any of them give."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from modalopt_solvers.arrays import EPS, Array, Floats, Ints
from modalopt_solvers.certificate import Node
from modalopt_solvers.checker.arithmetic import Ball
from modalopt_solvers.checker.links import Links
from modalopt_solvers.checker.peng_wei import LARGEST_WEIGHT, cut_matrix, group_costs


@dataclass(frozen=True, eq=False)
class Iterate:
    """An approximate solution Z, with multipliers for its entries and for `cuts` (rows a, b, c)."""

    z: Floats
    entries: Floats
    cuts: Ints
    weights: Floats

    def within(self, parent: Links, child: Links) -> Self:
        """As a warm start for a region in which some groups are merged."""
        if child.count == parent.count:
            return self
        renamed = np.full(parent.count + 1, child.count)
        renamed[parent.groups] = child.groups
        members = (renamed[:-1] == np.arange(child.count)[:, None]).astype(float)
        shares = members * np.bincount(parent.groups) / np.bincount(child.groups)[:, None]
        entries, cuts = members @ self.entries @ members.T, renamed[self.cuts]
        np.fill_diagonal(entries, 0)
        proper = (cuts != np.roll(cuts, 1, axis=1)).all(axis=1)
        return type(self)(shares @ self.z @ shares.T, entries, cuts[proper], self.weights[proper])


class Relaxation:
    """One region's relaxation. With r the roots of the group sizes, Y = r Z r is a projection that keeps r."""

    def __init__(self, distances: Floats, links: Links) -> None:
        self.links, self.size, self.k = links, links.count, min(links.k, links.count)
        self.costs = group_costs(Ball(distances), links).mid
        self.sizes = np.bincount(links.groups).astype(float)
        self.roots = np.sqrt(self.sizes)
        self.stretch = np.outer(self.roots, self.roots)
        self.axis = self.roots / np.linalg.norm(self.roots)

    @cached_property
    def apart(self) -> Array:
        """Where Z vanishes."""
        apart = np.zeros((self.size, self.size), bool)
        apart[tuple(self.links.apart.T)] = True
        return apart | apart.T

    def start(self, labels: Ints) -> Iterate:
        """From a partition of the units that keeps the groups whole.

        The multipliers take away most of the distance between clusters, as they must if the partition is optimal.
        """
        own = labels[np.unique(self.links.groups, return_index=True)[1]]
        together, size = own[:, None] == own, np.bincount(labels)[own]
        z, mean_costs = together / size, self.costs / self.stretch**2
        shares = z * self.sizes
        reach = (mean_costs * shares).sum(axis=1)
        reach -= shares @ reach / 2
        lifts = mean_costs - reach - reach[:, None] - 2 * (reach @ self.sizes) / self.sizes.sum()
        entries = np.where(together, 0, np.maximum(lifts, 0)) * self.stretch**2
        return Iterate(z, (entries + entries.T) / 2, np.zeros((0, 3), np.int64), np.zeros(0))

    def deflated(self, matrix: Floats, value: float) -> tuple[Floats, Floats]:
        """`matrix` - ur' - ru' for the u that makes r an eigenvector with the given value, and that u."""
        image = matrix @ self.axis
        u = image - self.axis * (self.axis @ image + value) / 2
        half = np.outer(u, self.axis)
        return matrix - half - half.T, u / np.linalg.norm(self.roots)

    def leaf(self, iterate: Iterate | None = None) -> tuple[Node, float]:
        """The best y, t and F for these multipliers, and the bound that the checker should find.

        Without multipliers it is the spectral bound.
        """
        slack, arrays = self.costs, dict[str, Array]()
        if iterate is not None:
            unit = iterate.weights.max(initial=0) / LARGEST_WEIGHT
            weights = np.floor(iterate.weights / (unit or 1)).astype(np.int64)
            cuts, weights = iterate.cuts[weights > 0], np.minimum(weights[weights > 0], LARGEST_WEIGHT)
            entries = np.triu(np.where(self.apart, iterate.entries, np.maximum(iterate.entries, 0)), 1)
            slack = slack - entries - entries.T - cut_matrix(cuts, weights, self.size) * unit
            arrays = {
                "entries": entries[np.triu_indices(self.size, 1)],
                "cuts": cuts,
                "weights": weights,
                "unit": np.array(unit),
            }
        # With r put below all other eigenvalues, F takes the k lowest up to t.
        scaled = slack / self.stretch
        depth = 2 * np.linalg.norm(scaled) + 1e-145
        matrix, u = self.deflated(scaled, -depth)
        values, vectors = np.linalg.eigh(matrix)
        top = values[self.k - 1]
        # The margin covers the checker's rounding, and distances that are rebuilt on another machine.
        t = top - 8 * self.size * (self.size + 4) * EPS * self.sizes.max() * depth - 1e-13 * depth
        t -= 4 * (len(self.links.groups) + 8) * EPS * np.linalg.norm(self.costs)
        factor = vectors[:, : self.k] * np.sqrt(top - values[: self.k]) / self.roots[:, None]
        y = u * self.roots
        bound = (
            2 * y.sum() + t * (self.links.k if t < 0 else self.links.fewest) - (top - values[: self.k]).sum()
        )
        return Node("peng-wei", arrays | {"y": y, "t": np.array(t), "factor": factor}), max(float(bound), 0)
