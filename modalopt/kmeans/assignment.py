"""The assignment of units to given prototypes, as a linear program."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from modalopt.data.index import index_of
from modalopt.data.labels import per_unit
from modalopt.data.packing import pack
from modalopt.data.table import ModalTable, as_table
from modalopt.geometry.distances import check_fits
from modalopt.geometry.metric import METRICS, Metric, aligned
from modalopt.geometry.prototypes import squared_distances
from modalopt.problems.base import Line, Problem
from modalopt_solvers.arrays import Floats, as_count, as_sizes
from modalopt_solvers.clock import Callback, Clock
from modalopt_solvers.convex.assignment import AssignmentResult, model, solve
from modalopt_solvers.errors import check_choice

if TYPE_CHECKING:
    import cvxpy as cp

    from modalopt.problems.linear import NamedVariable, Row


class AssignmentProblem(Problem):
    """One of the `prototypes` for each unit, with the least sum of squared distances.

    `table` fixes the metric. `min_size` and `max_size` bound every cluster's size, or each one's.
    """

    def __init__(
        self,
        table: ModalTable,
        prototypes: ModalTable,
        metric: str = "wasserstein",
        *,
        min_size: ArrayLike | None = None,
        max_size: ArrayLike | None = None,
    ) -> None:
        super().__init__()
        check_choice("metric", metric, METRICS)
        n, k = len(as_table(table)), len(as_table(prototypes))
        check_fits(n, k)
        self.table, self.prototypes, self.metric = table, aligned(prototypes, table.variables), metric
        self._least = _sizes(0 if min_size is None else min_size, prototypes, "min_size")
        self._most = _sizes(n if max_size is None else max_size, prototypes, "max_size")

    @cached_property
    def cost(self) -> Floats:
        """The squared distances, units by prototypes."""
        root = Metric.of(self.table, self.metric).root
        cost = squared_distances(self.table.columns, self.prototypes.columns, root)
        cost.flags.writeable = False
        return cost

    @cached_property
    def sizes(self) -> "NamedVariable":
        """The number of units in each cluster, by its prototype's name or position."""
        from modalopt.problems.linear import NamedVariable

        return NamedVariable((len(self.prototypes),), "sizes", self.prototypes.units)

    @property
    def variables(self) -> "tuple[cp.Variable, ...]":
        return (self.sizes,)

    def refusal(self, row: "Row") -> str | None:
        if len(row.columns) == 1:
            return None
        return (
            "only with bounds on single sizes is the LP sure to assign whole units; bound each cluster on its "
            "own, as in sizes[0] <= 10"
        )

    def size_bounds(self) -> tuple[Floats, Floats]:
        """The least and the greatest whole size that each cluster may have."""
        n, least, most = len(self.table), self._least.copy(), self._most.copy()
        for (c,), (coefficient,), constant, equality, _ in self.rows():
            limit = np.round(np.clip(-constant / coefficient, -1, n + 1), 9)
            if equality or coefficient > 0:
                least[c] = max(least[c], np.ceil(limit))
            if equality or coefficient < 0:
                most[c] = min(most[c], np.floor(limit))
        return np.minimum(least, n + 1), np.minimum(most, n)

    def statement(self) -> list[Line]:
        n, k = len(self.table), len(self.prototypes)
        least, most = (
            f"{sizes[0]:g}" if np.ptp(sizes) == 0 else f"({', '.join(f'{size:g}' for size in sizes)})"
            for sizes in (self._least, self._most)
        )
        return [
            Line(f"AssignmentProblem: {n} units, {k} prototypes, {self.metric} metric", ""),
            Line(
                "minimize   sum_i sum_c z_ic d^2(x_i, g_c)",
                r"\text{minimize} \quad & \sum_i \sum_c z_{ic} \, d^2(x_i, g_c)",
            ),
            Line("z >= 0, sum_c z_ic = 1", r"z \ge 0, \quad \sum_c z_{ic} = 1"),
            Line(
                f"{least} <= sizes = sum_i z_i <= {most}",
                rf"{least} \le \text{{sizes}} = \sum_i z_i \le {most}",
            ),
        ]

    def solve(  # type: ignore[override]
        self,
        *,
        gap: float = 1e-6,
        time_limit: float | None = 60,
        method: str = "auto",
        seed: int = 0,
        callback: Callback | None = None,
    ) -> AssignmentResult:
        """Takes the options of `QuadraticProblem.solve`."""
        clock = Clock(gap, time_limit, callback)
        as_count(seed, "seed", 0)
        result = solve(self.cost, *self.size_bounds(), clock, method)
        if "sizes" in vars(self):
            self.sizes.value = result.sizes
        notes = {"model": "assignment", "metric": self.metric, "variables": list(self.table.variables)}
        notes |= {"units": self.table.units, "clusters": self.prototypes.units}
        arrays = {**result.certificate.arrays, **pack(self.prototypes.columns)}
        return replace(result, certificate=replace(result.certificate, arrays=arrays, notes=notes))

    def to_cvxpy(self) -> "cp.Problem":
        """The LP. Its variable `shares` is z, and its solution also gives `sizes` a value."""
        import cvxpy as cp

        own = model(self.cost, *self.size_bounds())
        return cp.Problem(own.objective, [*own.constraints, self.sizes == cp.sum(own.variables()[0], axis=0)])


def _sizes(given: Any, prototypes: ModalTable, name: str) -> Floats:
    """One for each prototype, by name if `given` has names."""
    if isinstance(given, Mapping) or index_of(given) is not None:
        given = per_unit(given, prototypes, f"entries of {name}")
    return as_sizes(given, name, len(prototypes))
