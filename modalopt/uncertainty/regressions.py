"""A regression problem on redrawn units."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from modalopt.data.labels import PerUnit
from modalopt.data.points import is_points
from modalopt.geometry.observations import Observations
from modalopt.regression.direct import Estimate, estimate
from modalopt.regression.problem import RegressionProblem, RegressionResult
from modalopt.uncertainty.design import Design, Draw
from modalopt.uncertainty.repeating import uninterrupted
from modalopt_solvers.arrays import Floats

DEFAULT_GAP = 1e-6
"""That of `RegressionProblem.solve`."""
PERFECT = 1e-12
"""A misfit below this share of the responses' inertia is rounding, whose logarithm would be noise."""


class Regressions:
    """The counterpart of `Discriminants`. A regression has no classes, and no mirror symmetry."""

    measure = "r_squared"

    def __init__(self, problem: RegressionProblem, groups: PerUnit | None) -> None:
        one_class = np.zeros(len(problem.table), np.int64)
        self.design = Design.of(replace(problem.observations, labels=one_class), groups)
        self.problem = problem.variant(observations=self.design.observations)
        # On points the intercept alone has an R^2 of 0. It cannot match a barycenter that has a spread.
        has_floor = not problem.constraints and is_points(self.problem.response.columns)
        self.least_separation = 0.0 if has_floor else -np.inf

    def remarks(self) -> Iterator[str]:
        repeats = self.problem.factors.span.repeats
        if len(repeats):
            yield (
                f"Some predictors, such as {self.problem.table.variables[repeats[0]]!r}, are constants or "
                "combinations of others. Among those, the data may not decide the coefficients or the selection."
            )

    def on(self, draw: Draw) -> RegressionProblem:
        table = self.design.observations.unnamed(draw.rows).table
        return self.problem.variant(observations=Observations(table, draw.weights))

    @staticmethod
    def solved(problem: RegressionProblem, options: Mapping[str, Any]) -> RegressionResult | Estimate:
        """Directly if that will do, and if the `options` ask for no particular solver."""
        is_plain = not problem.constraints and problem.max_variables is None
        if is_plain and options.get("method", "auto") == "auto" and not options.get("solver_options"):
            found = estimate(problem.factors, problem.table.variables, options.get("gap", DEFAULT_GAP))
            if found is not None:
                return found
        return uninterrupted(problem.solve(**options))

    @staticmethod
    def coefficients(result: RegressionResult | Estimate) -> Floats | None:
        """(a, b, intercept)."""
        return result.x

    @staticmethod
    def separation(problem: RegressionProblem, x: Floats) -> float:
        """-log(1 - R^2) of these coefficients on the data of a problem."""
        factors = problem.factors
        a, b = np.split(x[:-1], 2)
        on_even, on_odd = np.r_[a - b, -1], np.r_[a + b, -1]
        misfit = np.square(factors.even @ on_even).sum() + np.square(factors.odd @ on_odd).sum()
        misfit += factors.count * (factors.means @ on_even + x[-1]) ** 2
        misfit = max(misfit, PERFECT * factors.inertias[-1])
        with np.errstate(divide="ignore", invalid="ignore"):
            return float(np.log(factors.inertias[-1] / misfit))

    @staticmethod
    def attained(result: RegressionResult) -> float:
        return result.r_squared

    @staticmethod
    def measured(separation: float) -> float:
        return float(-np.expm1(-separation))

    @staticmethod
    def is_mirrored(x: Floats, fitted: Floats) -> bool:
        return False
