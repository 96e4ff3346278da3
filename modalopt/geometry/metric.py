"""The three metrics on rows of distributions, each fixed by a table."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from modalopt.curves.rows import Rows, rows_of
from modalopt.data.labels import unit_numbers
from modalopt.data.table import ModalTable, as_table
from modalopt_solvers.arrays import EPS, Floats
from modalopt_solvers.errors import InputError, check_choice

METRICS = ("wasserstein", "standardized", "mahalanobis")


@dataclass(frozen=True, eq=False)
class Metric:
    """The squared distance is the integral of |root D(t)|^2, with D the difference of the quantiles.

    `root` has shape (p, p), or (p,) where it is diagonal.
    """

    name: str
    root: Floats

    @classmethod
    def of(
        cls, table: ModalTable, name: str, weights: ArrayLike | None = None, rows: Rows | None = None
    ) -> Self:
        """The metric that `table` fixes. `rows` saves converting the table again."""
        check_choice("metric", name, METRICS)
        mass = unit_weights(table, weights)
        if name == "wasserstein":
            return cls(name, np.ones(table.shape[1]))
        spread = total_scatter(table, mass, name == "standardized", rows) / mass.sum()
        std = checked_std(table, spread if spread.ndim == 1 else spread.diagonal())
        if name == "standardized":
            return cls(name, 1 / std)
        values, vectors = np.linalg.eigh(spread / std / std[:, None])
        if values[0] <= 1e-9 * values[-1]:
            involved = np.flatnonzero(np.abs(vectors[:, 0]) > 1e-3 * np.abs(vectors[:, 0]).max())
            raise InputError(
                f"The covariance is singular: {_listed([table.variables[j] for j in involved])} depend "
                "linearly on each other. Drop one of them, or use the standardized metric."
            )
        return cls(name, vectors.T / np.sqrt(values)[:, None] / std)

    @property
    def diagonal(self) -> bool:
        """Whether variables add up separately, so that their cross products are not needed."""
        return self.root.ndim == 1

    def trace(self, scatters: Floats) -> Floats:
        """The inertia in each of k scatters, which are (k, p) if the metric is `diagonal`, else (k, p, p)."""
        form = self.root**2 if self.diagonal else self.root.T @ self.root
        return np.maximum(scatters.reshape(len(scatters), -1) @ form.ravel(), 0)


def unit_weights(table: ModalTable, weights: ArrayLike | None) -> Floats:
    """One weight per unit of what is checked to be a table, matched to the units as `align` does; 1 by default."""
    as_table(table)
    if weights is None:
        return np.ones(len(table))
    mass = unit_numbers(weights, table, "weights")
    if mass.min() < 0 or not 0 < mass.sum() < np.inf:
        raise InputError(f"Give {len(table)} weights, one per unit, none negative and not all 0.")
    return mass


def total_scatter(table: ModalTable, mass: Floats, diagonal: bool, rows: Rows | None = None) -> Floats:
    """The weighted sum of products about the barycenter: (p, p), or (p,) if `diagonal`."""
    rows = rows_of(table.columns) if rows is None else rows
    scatter: Floats = rows.moments(np.zeros(len(table), np.int64), mass, diagonal)[1][0]
    return scatter


def checked_std(table: ModalTable, variances: Floats) -> Floats:
    """Standard deviations to divide by. One that is only the rounding of the bounds is refused."""
    std, first = np.sqrt(np.maximum(variances, 0)), table.select(0).columns
    size = np.array([np.sqrt(cell.weight @ (cell.lower**2 + cell.upper**2)) for cell in first])
    if constant := [table.variables[j] for j in np.flatnonzero(std <= 2 * EPS * size)]:
        raise InputError(
            f"Every unit has the same distribution of {_listed(constant)}, so there is no standard "
            "deviation to divide by. Drop what is constant."
        )
    return std


def aligned(table: ModalTable, variables: Sequence[str]) -> ModalTable:
    """`table` with just these variables, in this order. Letter case may differ where that leaves one choice."""
    if table.variables == tuple(variables):
        return table
    return replace(table.select(..., variable_positions(table, variables)), variables=tuple(variables))


def variable_positions(table: ModalTable, variables: Sequence[str]) -> list[int]:
    """Where the table has these variables. Letter case may differ where that leaves one choice."""
    places, spare = {name: j for j, name in enumerate(table.variables)}, defaultdict(list)
    for name in places.keys() - set(variables):
        spare[name.casefold()].append(name)
    found = [[name] if name in places else spare.pop(name.casefold(), []) for name in variables]
    if missing := [name for name, options in zip(variables, found, strict=True) if len(options) != 1]:
        raise InputError(
            f"The table lacks {_listed(missing)}; it has {_listed(table.variables)}. Add what is missing."
        )
    return [places[name] for (name,) in found]


def _listed(names: Sequence[str]) -> str:
    return ", ".join(map(repr, names[:8])) + f" and {len(names) - 8} more" * (len(names) > 8)
