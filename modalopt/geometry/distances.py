"""Wasserstein distances between two distributions, and between the units of tables."""

import os
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from modalopt.curves.rows import distances_across, rows_of
from modalopt.data.distribution import Distribution
from modalopt.data.table import ModalTable, as_table
from modalopt.geometry.metric import Metric, aligned, unit_weights
from modalopt.geometry.named import NamedArray, named
from modalopt_solvers.errors import InputError


class DistanceParts(NamedTuple):
    """Three terms that sum to the squared distance."""

    location: float
    size: float
    shape: float


def distance(cell: Distribution, other: Distribution) -> float:
    """The L2 Wasserstein distance, not squared."""
    _check_cells(cell, other)
    return float(np.sqrt(distances_across([cell.column], [other.column], np.ones(1))[0, 0]))


def distance_parts(cell: Distribution, other: Distribution) -> DistanceParts:
    """The squared differences of the means and of the standard deviations, and the rest."""
    _check_cells(cell, other)
    origin, spreads = cell.mean(), (cell.std(), other.std())
    location = ((cell - origin).mean() - (other - origin).mean()) ** 2
    shape = spreads[0] * spreads[1] * _shape_gap(cell, other) if all(spreads) else 0.0
    return DistanceParts(location, (spreads[0] - spreads[1]) ** 2, shape)


def qq_correlation(cell: Distribution, other: Distribution) -> float:
    """The correlation of two quantile functions: 1 for equal shapes, and NaN if either cell is a point."""
    _check_cells(cell, other)
    return 1 - _shape_gap(cell, other) / 2 if cell.std() and other.std() else np.nan


def pairwise_distances(
    table: ModalTable, metric: str = "wasserstein", squared: bool = False, *, weights: ArrayLike | None = None
) -> NamedArray:
    """Distances among the units, (n, n). `weights` enter the covariance that scales the metric."""
    n = len(unit_weights(table, weights))
    check_fits(n, n)
    rows = rows_of(table.columns)
    out = rows.distances(None, Metric.of(table, metric, weights, rows).root)
    return named(out if squared else np.sqrt(out, out=out), table.units, table.units)


def cross_distances(
    table: ModalTable,
    reference: ModalTable,
    metric: str = "wasserstein",
    squared: bool = False,
    *,
    weights: ArrayLike | None = None,
) -> NamedArray:
    """From each unit of `table` to each of `reference`, whose variables and `weights` fix the metric."""
    check_fits(len(as_table(table)), len(unit_weights(reference, weights)))
    columns = aligned(table, reference.variables).columns
    out = distances_across(columns, reference.columns, Metric.of(reference, metric, weights).root)
    return named(out if squared else np.sqrt(out, out=out), table.units, reference.units)


def check_fits(rows: int, columns: int) -> None:
    """Refuse a matrix that would take over half of the machine's memory (of 16 GiB where that is unknown)."""
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") if hasattr(os, "sysconf") else 2**34
    if 8 * rows * columns > memory / 2:
        raise InputError(
            f"A {rows:,} x {columns:,} result needs {rows * columns / 2**27:,.1f} GiB, over half of this "
            f"machine's {memory / 2**30:,.1f} GiB of memory. Work on a part of the table at a time."
        )


def _shape_gap(*cells: Distribution) -> float:
    centred = [cell - cell.mean() for cell in cells]
    return distance(*((cell - cell.mean()) / cell.std() for cell in centred)) ** 2


def _check_cells(*cells: object) -> None:
    if not all(isinstance(cell, Distribution) for cell in cells):
        raise InputError(
            "Give two Distribution objects, such as table[0, 0]; for tables see pairwise_distances."
        )
