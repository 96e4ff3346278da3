"""What the checker needs to know of the units that are clustered."""

from typing import Protocol

import numpy as np

from modalopt_solvers.arrays import Floats, Ints


class Units(Protocol):
    """Points of a Euclidean space, of which any small block of squared distances can be had."""

    @property
    def weights(self) -> Floats | None:
        """They are positive, or None if all are 1."""

    @property
    def inertia_scale(self) -> float:
        """The inertia about their mean, or that of a projection of them. It only sets the scale of gaps."""

    def __len__(self) -> int: ...

    def squared_distances(self, rows: Ints) -> Floats: ...

    def inertia(self, labels: Ints) -> float: ...


class DistanceMatrix:
    """Units given by all their squared distances."""

    def __init__(self, distances: Floats, weights: Floats | None = None) -> None:
        self.distances, self.weights = distances, weights

    @property
    def inertia_scale(self) -> float:
        return self.inertia(np.zeros(len(self), np.int64))

    def __len__(self) -> int:
        return len(self.distances)

    def squared_distances(self, rows: Ints) -> Floats:
        return self.distances[np.ix_(rows, rows)]

    def inertia(self, labels: Ints) -> float:
        together = labels[:, None] == labels
        within = np.where(together, self.distances, 0)
        masses = np.bincount(labels, self.weights)[labels]
        if self.weights is None:
            return float((within.sum(axis=1) / masses).sum() / 2)
        return float(self.weights @ (within * (self.weights / masses[:, None])).sum(axis=1) / 2)


def weights_of(units: Units, rows: Ints) -> Floats | None:
    return None if units.weights is None else units.weights[rows]
