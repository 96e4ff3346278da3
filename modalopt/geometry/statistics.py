"""Verde and Irpino's statistics of a table. Variances divide by the total weight, which is n by default."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from modalopt.data.column import Column
from modalopt.data.display import distributions_html
from modalopt.data.distribution import Distribution
from modalopt.data.table import ModalTable
from modalopt.geometry.distances import check_fits
from modalopt.geometry.metric import Metric, checked_std, total_scatter, unit_weights
from modalopt.geometry.named import NamedArray, named
from modalopt.geometry.prototypes import group_barycenters
from modalopt_solvers.arrays import Floats
from modalopt_solvers.parallel import in_threads


@dataclass(frozen=True)
class Barycenter:
    """One distribution per variable, by name or by position. `table` holds them as a single unit."""

    table: ModalTable

    @property
    def variables(self) -> tuple[str, ...]:
        return self.table.variables

    def __getitem__(self, variable: str | int) -> Distribution:
        cell: Distribution = self.table[0, variable]
        return cell

    def __len__(self) -> int:
        return len(self.variables)

    def __iter__(self) -> Iterator[Distribution]:
        return map(Distribution, self.table.columns)

    def __repr__(self) -> str:
        lines = (f"\n  {name}: {cell}" for name, cell in zip(self.variables, self, strict=True))
        return f"Barycenter({''.join(lines)}\n)"

    def _repr_html_(self) -> str:
        return distributions_html("Barycenter", self.variables, list(self))


def barycenter(table: ModalTable, weights: ArrayLike | None = None) -> Barycenter:
    """The mean of each variable's quantile functions."""
    mass = unit_weights(table, weights)
    codes, bins = np.zeros(len(table), np.int64), table.nbytes / 24
    columns = in_threads(lambda column: group_barycenters(column, codes, mass), table.columns, bins)
    return Barycenter(ModalTable(tuple(columns), ("barycenter",), table.variables))


def inertia(table: ModalTable, weights: ArrayLike | None = None, *, metric: str = "wasserstein") -> float:
    """The weighted sum of squared distances from the units to their barycenter."""
    mass, scale = unit_weights(table, weights), Metric.of(table, metric, weights)
    return float(scale.trace(total_scatter(table, mass, scale.diagonal)[None])[0])


def variance(table: ModalTable, weights: ArrayLike | None = None) -> NamedArray:
    """Each variable's mean squared distance to its barycenter."""
    mass = unit_weights(table, weights)
    return named(total_scatter(table, mass / mass.max(), True) / (mass.sum() / mass.max()), table.variables)


def std(table: ModalTable, weights: ArrayLike | None = None) -> NamedArray:
    """Each variable's standard deviation."""
    return named(np.sqrt(variance(table, weights)), table.variables)


def covariance(table: ModalTable, weights: ArrayLike | None = None) -> NamedArray:
    """The mean integral of (Q_j - barycenter_j) (Q_k - barycenter_k), of shape (p, p)."""
    mass = unit_weights(table, weights)
    check_fits(table.shape[1], table.shape[1])
    scatter = total_scatter(table, mass / mass.max(), False)
    return named(scatter / (mass.sum() / mass.max()), table.variables, table.variables)


def correlation(table: ModalTable, weights: ArrayLike | None = None) -> NamedArray:
    """The covariance scaled to a unit diagonal. A constant variable is refused."""
    matrix: Floats = np.asarray(covariance(table, weights))
    scale = checked_std(table, matrix.diagonal())
    matrix = (matrix / np.outer(scale, scale)).clip(-1, 1)
    np.fill_diagonal(matrix, 1)
    return named(matrix, table.variables, table.variables)


def standardize(table: ModalTable, weights: ArrayLike | None = None) -> ModalTable:
    """Each variable less the mean of its barycenter, over its standard deviation."""
    mass, columns = unit_weights(table, weights), []
    for column, scale in zip(table.columns, Metric.of(table, "standardized", mass).root, strict=True):
        mean = np.average(column.means(), weights=mass)
        columns.append(
            Column((column.lower - mean) * scale, (column.upper - mean) * scale, column.weight, column.starts)
        )
    return replace(table, columns=tuple(columns))
