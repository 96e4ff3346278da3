"""The units of a table as points of a Hilbert space, and their partitions."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from modalopt.curves.dense import DenseRows
from modalopt.curves.grid import Grid
from modalopt.curves.roots import whitened
from modalopt.curves.rows import Rows, rows_of
from modalopt.data.column import Column
from modalopt.data.table import ModalTable
from modalopt.geometry.distances import check_fits
from modalopt.geometry.metric import Metric, checked_std
from modalopt.geometry.observations import Observations
from modalopt.geometry.prototypes import squared_distances
from modalopt.kmeans.cells import PackedCells
from modalopt_solvers.arrays import EPS, Floats, Ints

GRAM_LIMIT = 500
"""Up to this many units with their own levels are embedded exactly, through their Gram matrix."""

PLAIN_UNITS = 20_000
"""From this many units, a table is read in place: by `plain` if all cells have the same weights, or by `ragged`."""

BLOCK_ENDS = np.array([0.04, 0.2, 0.5])
"""Larger tables are projected on lines between these levels, counted from each end."""
PROOF_ENDS = np.array([0.01, 0.04, 0.1, 0.18, 0.26, 0.34, 0.42, 0.5])
"""A proof loses what its projection misses, so that is finer. It is made for a few units at a time."""

SECONDS_PER_PIECE = 4e-9
SECONDS_PER_PRODUCT = 5e-11
"""About how long a distance takes for each piece of a ragged row, and for each coordinate of a dense one."""

SECONDS_PER_SORTED_BIN = 2e-8
SECONDS_PER_MERGED_BIN = 1.5e-7
"""About how long the inertia of a large ragged table takes for each bin: by one sort, and through its barycenters."""

COORDINATE_ERROR = 1e-12
"""Coordinates are taken to be this accurate, as a share of the numbers that they are computed from."""

EIGENVALUE_ROUNDING = 4 * EPS
"""An eigenvalue of the Gram matrix below this share of the largest is only rounding."""


class UnitSpace:
    """A table under a metric that the whole table fixes, and that subsets of its units keep.

    Units of weight 0 are no part of it. Only `observations` still has them.
    """

    def __init__(self, data: Observations | ModalTable, metric: str = "wasserstein") -> None:
        self.observations = data if isinstance(data, Observations) else Observations.of(data)
        counted = self.observations.counted()
        self.table, self.masses = counted.table, counted.weights
        self.weights = self.masses if counted.is_weighted else None
        self._widths = _common_weights(self.table) if len(self) >= PLAIN_UNITS else None
        self.metric = self._fixed_metric(metric)
        self.cells = PackedCells(self.observations.table.columns)

    def _fixed_metric(self, name: str) -> Metric:
        if name == "standardized" and (total := self._scatters_in_place(self._one_cluster)) is not None:
            return Metric(name, 1 / checked_std(self.table, total / self.masses.sum()))
        return Metric.of(self.table, name, self.weights, None if name == "wasserstein" else self.rows)

    @property
    def _one_cluster(self) -> Ints:
        return np.zeros(len(self), np.int64)

    @cached_property
    def rows(self) -> Rows:
        return rows_of(self.table.columns)

    def __len__(self) -> int:
        return len(self.table)

    @cached_property
    def is_ragged(self) -> bool:
        """Whether the cells have too many levels for one grid."""
        return self._widths is None and Grid.of(self.table.columns) is None

    @property
    def is_read_in_place(self) -> bool:
        return self._widths is not None or (len(self) >= PLAIN_UNITS and self.is_ragged)

    @property
    def exact(self) -> bool:
        """Whether `points` keeps every distance, to rounding. If not, it is an orthogonal projection."""
        return not self.is_ragged or len(self) <= GRAM_LIMIT

    @cached_property
    def points(self) -> Floats:
        """The units as the rows of a matrix with few columns."""
        if self._widths is not None:
            from modalopt.kmeans import plain  # It loads the compiler.

            return plain.coordinates(self.table.columns, self._widths, self.metric.root)
        if not self.is_ragged:
            assert isinstance(self.rows, DenseRows)
            return _without_zero_columns(self.rows.points(self.metric.root))
        if self.exact:
            return _embedding(self.squared_distances())
        return self.projection(BLOCK_ENDS)

    def projection(self, ends: Floats) -> Floats:
        """Of ragged units less the `typical` one, on lines between these levels."""
        from modalopt.kmeans import ragged  # It loads the compiler.

        return ragged.points(self.table.columns, self.typical, ends, self.metric.root)

    @cached_property
    def typical(self) -> int:
        """A unit of few bins and middling spread, from which those of a ragged table are measured."""
        sample = np.arange(0, len(self), 1 + len(self) // PLAIN_UNITS)
        bins = sum(column.starts[sample + 1] - column.starts[sample] for column in self.table.columns)
        short = sample[bins <= 2 * np.mean(bins)]
        spreads = np.sum([_ranges(column, short) for column in self.table.columns], axis=0)
        return int(short[np.argsort(spreads)[len(short) // 2]])

    def projected(self, rows: Ints) -> tuple[Floats, Floats]:
        """These units in an orthonormal system, and how far rounding may have moved each, beyond a shared shift."""
        root = self.metric.root
        if self.is_ragged:
            from modalopt.kmeans import ragged

            # Such cells are projected before they are subtracted, so even a tail that all share is rounded.
            coordinates, reaches = ragged.projected(self.table.columns, rows, self.typical, PROOF_ENDS)
            sizes = np.linalg.norm(whitened(reaches[..., None], np.abs(root)), axis=1)
            return whitened(coordinates, root), COORDINATE_ERROR * sizes
        points = self.points[rows]
        return points, COORDINATE_ERROR * self._growth * np.sqrt(np.vecdot(points, points))

    @cached_property
    def _growth(self) -> float:
        """A root that mixes the variables cancels their coordinates, but not their errors."""
        root = self.metric.root
        return (
            1 if self.metric.diagonal else float(np.linalg.norm(np.abs(root) @ np.abs(np.linalg.inv(root))))
        )

    @cached_property
    def total_inertia(self) -> float:
        return self.inertia(self._one_cluster)

    @cached_property
    def inertia_scale(self) -> float:
        """The total inertia of the `points` if the table is large. That of a projection falls short of the table's."""
        if self.is_read_in_place:
            from modalopt_solvers.kmeans.local.kernels import point_costs

            return float(point_costs(self.points, self.masses, self._one_cluster, 1).sum())
        return self.total_inertia

    def squared_distances(self, units: ArrayLike | None = None) -> Floats:
        """Among the units at these positions, or among all: symmetric, and each accurate at its own size."""
        is_small = len(self) <= GRAM_LIMIT
        if is_small and (units is None or np.array_equal(units, np.arange(len(self)))):
            return self._all_distances.copy()
        rows = self.rows if units is None else self._rows_at(np.asarray(units, np.int64))
        check_fits(len(rows), len(rows))
        return rows.distances(None, self.metric.root)

    def _rows_at(self, units: Ints) -> Rows:
        if not self.is_read_in_place:
            return self.rows.take(units)
        return rows_of([column.take(units) for column in self.table.columns])

    @cached_property
    def _all_distances(self) -> Floats:
        """Both the embedding of a small table and its proof need them."""
        return self.rows.distances(None, self.metric.root)

    def seconds_for_distances(self, count: int) -> float:
        """About how long the squared distances among this many units take."""
        if not self.is_ragged:
            return count**2 * len(self.points[0]) * SECONDS_PER_PRODUCT
        pieces = self.bins / len(self)
        products = 1 if self.metric.diagonal else len(self.table.variables)
        return count**2 * pieces * products * SECONDS_PER_PIECE

    @property
    def seconds_for_inertia(self) -> float:
        """About how long that of a partition takes, where that is far longer than `inertia_scale`."""
        if not (self.is_read_in_place and self.is_ragged):
            return 0
        return self.bins * (SECONDS_PER_SORTED_BIN if self.metric.diagonal else SECONDS_PER_MERGED_BIN)

    @property
    def bins(self) -> int:
        return sum(len(column.lower) for column in self.table.columns)

    def inertia(self, labels: ArrayLike) -> float:
        """The weighted sum of squared distances from the units to the barycenters of their clusters."""
        _, codes = np.unique(labels, return_inverse=True)
        if self.metric.diagonal and (scatters := self._scatters_in_place(codes)) is not None:
            return float(self.metric.trace(scatters[None])[0])
        return Partition.of(self, codes).inertia

    def _scatters_in_place(self, codes: Ints) -> Floats | None:
        """Each variable's scatter within the clusters, if there is a shortcut to it."""
        if not self.is_read_in_place:
            return None
        from modalopt.kmeans import plain, ragged

        if self._widths is None:
            return ragged.scatters(self.table.columns, codes, self.masses)
        _, by_cluster = plain.moments(self.table.columns, self._widths, codes, self.masses)
        scatters: Floats = by_cluster.sum(axis=0)
        return scatters

    def moments(self, codes: Ints) -> tuple[Rows, Floats]:
        """The barycenter of each cluster, none empty, and the scatters that `metric.trace` takes."""
        if self._widths is not None and self.metric.diagonal:
            from modalopt.kmeans import plain

            return plain.moments(self.table.columns, self._widths, codes, self.masses)
        return self.rows.moments(codes, self.masses, self.metric.diagonal)

    def for_all_units(self, labels: Ints) -> Ints:
        """These labels, and among them that of the nearest prototype for each unit of weight 0."""
        is_counted = self.observations.weights > 0
        if is_counted.all():
            return labels
        centres, _ = self.moments(labels)
        prototypes = tuple(Column(*centres.bins(j)) for j in range(len(self.table.variables)))
        absent = self.observations.table.select(~is_counted)
        check_fits(len(absent), len(centres))
        found = np.empty(len(is_counted), np.int64)
        found[is_counted] = labels
        found[~is_counted] = squared_distances(absent.columns, prototypes, self.metric.root).argmin(axis=1)
        return found


@dataclass(frozen=True, eq=False)
class Partition:
    """Labels that use every cluster, with their exact inertia, barycenters and scatters."""

    labels: Ints
    inertia: float
    centres: Rows
    scatters: Floats
    sweeps: int

    @classmethod
    def of(cls, space: UnitSpace, labels: Ints, sweeps: int = 0) -> Self:
        centres, scatters = space.moments(labels)
        return cls(labels, float(space.metric.trace(scatters).sum()), centres, scatters, sweeps)


def prototype_costs(table: ModalTable, prototypes: ModalTable, metric: str) -> Floats:
    """The squared distances, units by prototypes, in the metric that `table` fixes."""
    check_fits(len(table), len(prototypes))
    return squared_distances(table.columns, prototypes.columns, Metric.of(table, metric).root)


def _common_weights(table: ModalTable) -> Floats | None:
    first, *others = (column.shared_weights for column in table.columns)
    if first is None or any(other is None or not np.array_equal(first, other) for other in others):
        return None
    return first


def _ranges(column: Column, cells: Ints) -> Floats:
    ranges: Floats = column.upper[column.starts[cells + 1] - 1] - column.lower[column.starts[cells]]
    return ranges


def _without_zero_columns(points: Floats) -> Floats:
    varying = np.asarray(points.any(axis=0))
    varying[0] = True  # Identical units still need one coordinate.
    return points if varying.all() else points.compress(varying, axis=1)


def _embedding(squares: Floats) -> Floats:
    """Points with these squared distances, by classical multidimensional scaling."""
    gram = squares / -2
    gram -= gram.mean(axis=0)
    gram -= gram.mean(axis=1)[:, None]
    values, vectors = np.linalg.eigh(gram)
    kept = values >= EIGENVALUE_ROUNDING * abs(values[-1])
    return np.ascontiguousarray(vectors[:, kept] * np.sqrt(values[kept]))
