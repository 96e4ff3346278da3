"""A set of partitions that is described by must-link and cannot-link pairs."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from modalopt_solvers.arrays import Ints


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
        """The partitions of `size` units into exactly k clusters, under links between units."""
        return cls(np.arange(size), cannot, k, fewest=k).merged(must)

    @classmethod
    def of_subset(cls, size: int, k: int) -> Self:
        """What any partition into k clusters does to a subset of its units."""
        return cls(np.arange(size), np.zeros((0, 2), np.int64), k, fewest=1)

    @property
    def count(self) -> int:
        """The number of groups."""
        return int(self.groups.max()) + 1

    @property
    def plainly_empty(self) -> bool:
        """Whether there are too few groups to fill the clusters, or a group must be apart from itself."""
        return self.count < self.fewest or bool((self.apart[:, 0] == self.apart[:, 1]).any())

    def merged(self, pairs: Ints) -> Self:
        """The same links with each pair of groups made one. Groups keep the order of their first members."""
        root = np.arange(self.count)
        ends = root[pairs]
        while ends.size and (ends[:, 0] != ends[:, 1]).any():
            np.minimum.at(root, ends.max(axis=1), ends.min(axis=1))
            while (root != root[root]).any():
                root = root[root]
            ends = root[pairs]
        _, renamed = np.unique(root, return_inverse=True)
        return replace(self, groups=renamed[self.groups], apart=renamed[self.apart])

    def split(self, pair: Ints) -> tuple[Self, Self]:
        """The partitions that put these two groups in one cluster, and those that do not."""
        together = self.merged(pair[None])
        parted = replace(self, apart=np.vstack([self.apart, pair]))
        return together, parted
