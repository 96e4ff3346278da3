"""Wasserstein distances between two distributions, and between the units of tables."""

import os
from typing import NamedTuple

import numpy as np

from modalopt.curves.rows import distances_across, rows_of
from modalopt.data.distribution import Distribution
from modalopt.data.labels import PerUnit
from modalopt.data.table import ModalTable, as_table
from modalopt.geometry.metric import Metric, aligned, unit_weights
from modalopt.geometry.named import NamedArray, named
from modalopt_solvers.errors import InputError

_FLOAT_BYTES = 8
_GIB = 2**30
_ASSUMED_MEMORY = 16 * _GIB
"""The memory of an ordinary laptop, for systems that do not tell theirs."""


class DistanceParts(NamedTuple):
    """Three terms that sum to the squared Wasserstein distance. `distance_parts` gives them.

    Attributes
    ----------
    location : float
        The squared difference of the means.
    size : float
        The squared difference of the standard deviations s and s'.
    shape : float
        The rest, which is 2 s s' (1 - r), with r the `qq_correlation`.

    Examples
    --------
    >>> import modalopt as mo
    >>> parts = mo.distance_parts(mo.Distribution.point(1), mo.Distribution.point(4))
    >>> parts.location, sum(parts)
    (9.0, 9.0)
    """

    location: float
    size: float
    shape: float


def distance(cell: Distribution, other: Distribution) -> float:
    """Compute the L2 Wasserstein distance between two distributions, exactly.

    Parameters
    ----------
    cell : Distribution
        One distribution.
    other : Distribution
        The distribution to compare it with.

    Returns
    -------
    float
        The root of the integral of the squared difference of the two quantile functions.

    Examples
    --------
    >>> import modalopt as mo
    >>> round(mo.distance(mo.Distribution.interval(0, 2), mo.Distribution.interval(3, 5)), 4)
    3.0
    """
    _check_cells(cell, other)
    return float(np.sqrt(distances_across([cell.column], [other.column], np.ones(1))[0, 0]))


def distance_parts(cell: Distribution, other: Distribution) -> DistanceParts:
    """Split the squared Wasserstein distance into location, size and shape.

    Parameters
    ----------
    cell : Distribution
        One distribution.
    other : Distribution
        The distribution to compare it with.

    Returns
    -------
    DistanceParts
        The squared differences of the means and of the standard deviations, and the rest.

    Examples
    --------
    >>> import modalopt as mo
    >>> parts = mo.distance_parts(mo.Distribution.interval(0, 2), mo.Distribution.interval(0, 8))
    >>> round(parts.location, 4), round(parts.size, 4), round(parts.shape, 4)
    (9.0, 3.0, 0.0)
    """
    _check_cells(cell, other)
    origin = cell.mean()  # Means that are taken from here differ without the rounding of a large offset.
    location = ((cell - origin).mean() - (other - origin).mean()) ** 2
    std = cell.std()
    other_std = other.std()
    size = (std - other_std) ** 2
    if std == 0 or other_std == 0:
        return DistanceParts(location, size, 0.0)
    return DistanceParts(location, size, std * other_std * _shape_gap(cell, other))


def qq_correlation(cell: Distribution, other: Distribution) -> float:
    """Compute the correlation of two quantile functions.

    Parameters
    ----------
    cell : Distribution
        One distribution.
    other : Distribution
        The distribution to compare it with.

    Returns
    -------
    float
        1 if the shapes are equal, and NaN if either distribution is a point.

    Examples
    --------
    >>> import modalopt as mo
    >>> round(mo.qq_correlation(mo.Distribution.interval(0, 1), mo.Distribution.discrete([0, 1])), 4)
    0.866
    """
    _check_cells(cell, other)
    if cell.std() == 0 or other.std() == 0:
        return np.nan
    return 1 - _shape_gap(cell, other) / 2


def pairwise_distances(
    table: ModalTable, metric: str = "wasserstein", squared: bool = False, *, weights: PerUnit | None = None
) -> NamedArray:
    """Compute the distances among the units of a table.

    Parameters
    ----------
    table : ModalTable
        A table of n units and p variables.
    metric : {"wasserstein", "standardized", "mahalanobis"}, default "wasserstein"
        How the variables combine. "wasserstein" adds their squared distances, "standardized" first divides each by
        its variance, and "mahalanobis" uses the inverse of their covariance matrix.
    squared : bool, default False
        Whether to return the squares of the distances.
    weights : array-like of shape (n,), mapping, pandas.Series or str, optional
        The weight of each unit, matched to the units as by `align`. By default each unit has weight 1.
        The weights enter only the covariance that scales the metric.

    Returns
    -------
    NamedArray of shape (n, n)
        A symmetric matrix, with the names of the units on both axes.

    Examples
    --------
    >>> import modalopt as mo
    >>> table = mo.ModalTable.from_intervals([[0, 0], [2, 6], [4, 3]], [[2, 2], [4, 8], [6, 5]], units=["a", "b", "c"])
    >>> float(mo.pairwise_distances(table)["a", "c"].round(4))
    5.0
    """
    n = len(unit_weights(table, weights))
    check_fits(n, n)
    rows = rows_of(table.columns)
    out = rows.distances(None, Metric.of(table, metric, weights, rows).root)
    if not squared:
        np.sqrt(out, out=out)
    return named(out, table.units, table.units)


def cross_distances(
    table: ModalTable,
    reference: ModalTable,
    metric: str = "wasserstein",
    squared: bool = False,
    *,
    weights: PerUnit | None = None,
) -> NamedArray:
    """Compute the distances from the units of one table to those of another.

    Parameters
    ----------
    table : ModalTable
        A table of m units. It must have the variables of `reference`, in any order, and others are ignored.
    reference : ModalTable
        A table of n units, whose variables and covariance fix the metric.
    metric : {"wasserstein", "standardized", "mahalanobis"}, default "wasserstein"
        How the variables combine. "wasserstein" adds their squared distances, "standardized" first divides each by
        its variance, and "mahalanobis" uses the inverse of their covariance matrix.
    squared : bool, default False
        Whether to return the squares of the distances.
    weights : array-like of shape (n,), mapping, pandas.Series or str, optional
        The weight of each unit of `reference`, matched as by `align`. By default each unit has weight 1.

    Returns
    -------
    NamedArray of shape (m, n)
        A row for each unit of `table`, and a column for each unit of `reference`.

    Examples
    --------
    >>> import modalopt as mo
    >>> table = mo.ModalTable.from_intervals([[0, 0], [2, 6], [4, 3]], [[2, 2], [4, 8], [6, 5]], units=["a", "b", "c"])
    >>> mo.cross_distances(table[["a"]], table, squared=True).round(4).tolist()
    [[0.0, 40.0, 25.0]]
    """
    check_fits(len(as_table(table)), len(unit_weights(reference, weights)))
    columns = aligned(table, reference.variables).columns
    out = distances_across(columns, reference.columns, Metric.of(reference, metric, weights).root)
    if not squared:
        np.sqrt(out, out=out)
    return named(out, table.units, reference.units)


def check_fits(rows: int, columns: int) -> None:
    """Refuse a matrix that would take over half of the machine's memory."""
    needed = _FLOAT_BYTES * rows * columns
    memory = _ASSUMED_MEMORY
    if hasattr(os, "sysconf"):
        memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    if needed > memory / 2:
        raise InputError(
            f"A {rows:,} x {columns:,} result needs {needed / _GIB:,.1f} GiB, over half of this "
            f"machine's {memory / _GIB:,.1f} GiB of memory. Work on a part of the table at a time."
        )


def _shape_gap(cell: Distribution, other: Distribution) -> float:
    """2 (1 - r), as the squared distance of the standardised cells. That keeps its digits when r is near 1."""
    return distance(_standardised(cell), _standardised(other)) ** 2


def _standardised(cell: Distribution) -> Distribution:
    """The cell with mean 0 and deviation 1. It is centred twice, since the mean of a far cell is rounded."""
    centred = cell - cell.mean()
    return (centred - centred.mean()) / centred.std()


def _check_cells(*cells: object) -> None:
    if not all(isinstance(cell, Distribution) for cell in cells):
        raise InputError(
            "Give two Distribution objects, such as table[0, 0]; for tables see pairwise_distances."
        )
