"""What the checker needs to know of the units that are clustered."""

from typing import Protocol

import numpy as np

from modalopt_solvers.arrays import Floats, Ints


class Units(Protocol):
    """Points of a Euclidean space, of which any small block of squared distances can be had."""

    @property
    def total_inertia(self) -> float:
        """The inertia about their mean."""

    def __len__(self) -> int: ...

    def squared_distances(self, rows: Ints) -> Floats: ...

    def inertia(self, labels: Ints) -> float: ...


class DistanceMatrix:
    """Units given by all their squared distances."""

    def __init__(self, distances: Floats) -> None:
        self.distances = distances

    @property
    def total_inertia(self) -> float:
        return self.inertia(np.zeros(len(self), np.int64))

    def __len__(self) -> int:
        return len(self.distances)

    def squared_distances(self, rows: Ints) -> Floats:
        return self.distances[np.ix_(rows, rows)]

    def inertia(self, labels: Ints) -> float:
        together = labels[:, None] == labels
        within = np.where(together, self.distances, 0).sum(axis=1)
        return float((within / np.bincount(labels)[labels]).sum() / 2)
