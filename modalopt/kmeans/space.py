"""The units of a table as points of a Hilbert space."""

from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from modalopt.curves.dense import DenseRows
from modalopt.curves.ragged import RaggedRows
from modalopt.curves.rows import Rows, rows_of
from modalopt.data.table import ModalTable
from modalopt.geometry.distances import check_fits
from modalopt.geometry.metric import Metric
from modalopt_solvers.arrays import EPS, Floats, Ints

GRAM_LIMIT = 500
"""Up to this many units with their own levels are embedded exactly, through their Gram matrix."""

BLOCK_ENDS = np.array([0.04, 0.2, 0.5])
"""Larger tables are projected on lines between these levels, counted from each end."""


class UnitSpace:
    """A table under a metric that the whole table fixes, and that subsets of its units keep."""

    def __init__(self, table: ModalTable, metric: str = "wasserstein") -> None:
        self.table, self.rows = table, rows_of(table.columns)
        self.metric = Metric.of(table, metric, rows=self.rows)

    def __len__(self) -> int:
        return len(self.table)

    @property
    def exact(self) -> bool:
        """Whether `points` keeps every distance, to rounding. If not, it is an orthogonal projection."""
        return isinstance(self.rows, DenseRows) or len(self) <= GRAM_LIMIT

    @cached_property
    def points(self) -> Floats:
        """The units as the rows of a matrix with few columns."""
        if isinstance(self.rows, DenseRows):
            points = self.rows.points(self.metric.root)
            varying = np.asarray(points.any(0))
            varying[0] = True
            return points if varying.all() else points.compress(varying, axis=1)
        if isinstance(self.rows, RaggedRows) and not self.exact:
            return self.rows.projection(self.rows.typical(), BLOCK_ENDS, self.metric.root)
        gram = self.squared_distances() / -2
        gram -= gram.mean(0)
        values, vectors = np.linalg.eigh(gram - gram.mean(1)[:, None])
        kept = values >= 4 * EPS * abs(values[-1])
        return np.ascontiguousarray(vectors[:, kept] * np.sqrt(values[kept]))

    @cached_property
    def total_inertia(self) -> float:
        return self.inertia(np.zeros(len(self), np.int64))

    def squared_distances(self, units: ArrayLike | None = None) -> Floats:
        """Among the units at these positions, or among all: symmetric, and each accurate at its own size."""
        rows = self.rows if units is None else self.rows.take(np.asarray(units, np.int64))
        check_fits(len(rows), len(rows))
        return rows.distances(None, self.metric.root)

    def inertia(self, labels: ArrayLike) -> float:
        """The sum of squared distances from the units to the barycenters of their clusters."""
        return float(self.metric.trace(self.moments(np.unique(labels, return_inverse=True)[1])[1]).sum())

    def moments(self, codes: Ints) -> tuple[Rows, Floats]:
        """The barycenter of each cluster, none empty, and the scatters that `metric.trace` takes."""
        return self.rows.moments(codes, np.ones(len(self)), self.metric.diagonal)
