"""A set of partitions that is described by must-link and cannot-link pairs."""

from dataclasses import dataclass, replace
from itertools import combinations
from typing import Self

import numpy as np

from modalopt_solvers.arrays import Ints
from modalopt_solvers.checker.tree import Arrays, demand, read_indices


@dataclass(frozen=True, eq=False)
class Links:
    """The partitions into `fewest` to `k` clusters that keep each group whole and each pair in `apart` apart.

    `groups` numbers each unit's group from 0, and `apart` holds pairs of groups.
    """

    groups: Ints
    apart: Ints
    k: int
    fewest: int

    @classmethod
    def of(cls, size: int, k: int, must: Ints, cannot: Ints) -> Self:
        """Exactly k clusters of `size` units, under links between units."""
        return cls(np.arange(size), cannot, k, k).merged(must)

    @classmethod
    def of_subset(cls, size: int, k: int) -> Self:
        """What any partition into k clusters does to a subset of its units."""
        return cls(np.arange(size), np.zeros((0, 2), np.int64), k, 1)

    @property
    def count(self) -> int:
        return int(self.groups.max()) + 1

    def merged(self, pairs: Ints) -> Self:
        """With each pair of groups made one. Groups keep the order of their first members."""
        root = np.arange(self.count)
        while (ends := root[pairs]).size and (ends[:, 0] != ends[:, 1]).any():
            np.minimum.at(root, ends.max(axis=1), ends.min(axis=1))
            while (root != root[root]).any():
                root = root[root]
        renamed = np.unique(root, return_inverse=True)[1]
        return replace(self, groups=renamed[self.groups], apart=renamed[self.apart])

    def split(self, arrays: Arrays) -> list[Self]:
        """Two groups are in one cluster, or they are not."""
        pair = read_indices(arrays, "pair", self.count, 2)[None]
        return [self.merged(pair), replace(self, apart=np.vstack([self.apart, pair]))]

    def prove_empty(self, arrays: Arrays) -> float:
        """A leaf: too few groups, a group apart from itself, or k + 1 groups that are all apart."""
        if self.count >= self.fewest and (self.apart[:, 0] != self.apart[:, 1]).all():
            clique = np.sort(read_indices(arrays, "clique", self.count, self.k + 1)).tolist()
            apart = set(map(tuple, np.sort(self.apart, axis=1).tolist()))
            demand(apart.issuperset(combinations(clique, 2)), "the links are not shown to be contradictory")
        return np.inf
