"""The barycenter of a table, as a model."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from modalopt.barycenters.centroid import QuantileProblem
from modalopt.data.table import ModalTable, as_table
from modalopt.geometry.statistics import Barycenter
from modalopt.problems.base import Line
from modalopt.problems.quadratic import Formulation
from modalopt_solvers.arrays import Array
from modalopt_solvers.convex.quadratic import QuadraticResult


@dataclass(frozen=True, eq=False, kw_only=True)
class BarycenterResult(QuadraticResult):
    barycenter: Barycenter | None = field(repr=False)


class BarycenterProblem(QuantileProblem):
    """One distribution per variable, with the least weighted sum of squared distances to the units.

    `levels` fixes its cumulative weights, from 0 to 1. `mean`, `minimum`, `maximum` and `quantiles(level)`
    are indexed by variable.
    """

    def __init__(
        self,
        table: ModalTable,
        weights: ArrayLike | None = None,
        *,
        levels: ArrayLike | None = None,
        metric: str = "wasserstein",
    ) -> None:
        codes = np.zeros(len(as_table(table)), np.int64)
        super().__init__(table, codes, (table.variables,), metric, weights, levels)

    def statement(self) -> list[Line]:
        n, p = self.table.shape
        return [
            Line(f"BarycenterProblem: {n} units, {p} variables, {self.metric} metric", ""),
            Line("minimize   sum_i w_i d^2(x_i, Q)", r"\text{minimize} \quad & \sum_i w_i \, d^2(x_i, Q)"),
            self.shape_rule(),
        ]

    def solve(self, **options: Any) -> BarycenterResult:
        """Takes the options of `QuadraticProblem.solve`."""
        return super().solve(**options)  # type: ignore[return-value]

    def account(self) -> tuple[dict[str, Any], dict[str, Array]]:
        notes, arrays = super().account()
        return notes | {"model": "barycenter"}, arrays

    def interpret(self, result: QuadraticResult, formulation: Formulation) -> BarycenterResult:
        fields, table = self.solution(result, formulation, ("barycenter",))
        return BarycenterResult(**fields, barycenter=None if table is None else Barycenter(table))
