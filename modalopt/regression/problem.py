"""Least squares in the Mallows distance: Dias and Brito's DSD regression, with a free intercept."""

from collections.abc import Mapping
from copy import copy
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from modalopt.data.column import LARGEST
from modalopt.data.labels import PerUnit
from modalopt.data.packing import pack
from modalopt.data.points import is_points
from modalopt.data.table import ModalTable
from modalopt.geometry.metric import aligned, unit_weights
from modalopt.geometry.observations import Observations
from modalopt.problems.base import Line, extended, with_account
from modalopt.problems.duals import assign_duals
from modalopt.problems.path import Sizes, SubsetPath, solved_path
from modalopt.problems.quadratic import Added, Formulation, QuadraticProblem
from modalopt.problems.rows import Row
from modalopt.rechecks.weights import WEIGHTS
from modalopt.regression.coefficients import nonnegative, selected, standardized
from modalopt.regression.factors import Factors
from modalopt.regression.formulation import least_squares
from modalopt.regression.model import Regression
from modalopt.regression.response import split_response
from modalopt.regression.subsets import MOST_CANDIDATES, LimitedRegression
from modalopt_solvers.arrays import Array, Bools, Floats, Ints, as_count
from modalopt_solvers.checker.wording import counted
from modalopt_solvers.clock import Clock
from modalopt_solvers.convex.quadratic import QuadraticResult
from modalopt_solvers.errors import InputError

if TYPE_CHECKING:
    import cvxpy as cp

    from modalopt.problems.linear import NamedVariable

MOST_PREDICTORS = 5_000
"""The QP is built from many dense matrices with a row and a column for each, of 200 MB at this size."""


@dataclass(frozen=True, eq=False, kw_only=True)
class RegressionResult(QuadraticResult):
    """The result of a `RegressionProblem`. It has the attributes of a `Result`, and x = (a, b, intercept).

    Attributes
    ----------
    a : mapping of str to float
        The coefficients of the quantile functions, by predictor.
    b : mapping of str to float
        The coefficients of the mirrored quantile functions.
    intercept : float
        The constant term.
    selected : tuple of str
        The predictors in use, which are those whose a or b is more than rounding.
    standardized : mapping of str to mapping of str to float
        Under "a" and "b", each coefficient times its predictor's `std`, over that of the response. These do not
        depend on the units of measurement. They are NaN if all units have the same response.
    r_squared : float
        1 less the value over the responses' inertia about their barycenter.
    fit_index : float
        1 less the value over the responses' summed squared distances to their overall mean.
    model : Regression or None
        The fitted model, which predicts and can be saved. It is None if no solution was found.

    Examples
    --------
    >>> import modalopt as mo
    >>> table = mo.ModalTable.from_points([[0, 0], [1, 2], [2, 1]], variables=["x", "y"])
    >>> round(mo.RegressionProblem(table, "y").solve().fit_index, 4)
    0.25
    """

    a: Mapping[str, float] = field(default_factory=dict)
    b: Mapping[str, float] = field(default_factory=dict)
    intercept: float = np.nan
    selected: tuple[str, ...] = ()
    standardized: Mapping[str, Mapping[str, float]] = field(default_factory=dict)
    r_squared: float = np.nan
    fit_index: float = np.nan
    model: Regression | None = field(default=None, repr=False)


class RegressionProblem(QuadraticProblem[RegressionResult]):
    """Find the fit intercept + sum_j a_j Q_j(t) - b_j Q_j(1 - t), with a, b >= 0, nearest to the response.

    Parameters
    ----------
    table : ModalTable
        The predictors, and perhaps the response.
    response : str or ModalTable
        The name of a variable of `table`, whose other variables are then the predictors, or a table of one
        variable with the same units.
    weights : array-like of shape (n,), mapping, pandas.Series or str, optional
        The weight of each unit, matched to the units as by `align`. A unit of weight 3 counts as three copies of
        itself, and one of weight 0 as none. By default each has weight 1.
    max_variables : int, optional
        The most predictors that the fit may use. A predictor's a and b count once, and the intercept does not
        count. The certificate then covers every subset of the predictors.

    Attributes
    ----------
    observations : Observations
        The weights, and a table of the predictors and then the response.

    Examples
    --------
    >>> import modalopt as mo
    >>> table = mo.ModalTable.from_points([[0, 1], [1, 3], [2, 5]], variables=["x", "y"])
    >>> problem = mo.RegressionProblem(table, "y")
    >>> result = problem.subject_to(problem.a["x"] <= 1.5).solve()
    >>> print(result.status, round(result.a["x"], 4), round(result.intercept, 4))
    optimal 1.5 1.5
    """

    def __init__(
        self,
        table: ModalTable,
        response: str | ModalTable,
        *,
        weights: PerUnit | None = None,
        max_variables: int | None = None,
    ) -> None:
        super().__init__()
        self.max_variables = None if max_variables is None else as_count(max_variables, "max_variables")
        self.table, self.response = split_response(table, response)
        self._response_was_in_table = self.table.shape != table.shape
        names = (*self.table.variables, *self.response.variables)
        if self._response_was_in_table:
            both = aligned(table, names)
        else:
            both = ModalTable((*table.columns, *self.response.columns), table.units, names, table.annotations)
        self.observations = _checked(Observations(both, unit_weights(table, weights).copy()))
        for name in ("a", "b"):
            self.registry.declare(name, (len(self.table.variables),), self.table.variables)
        self.registry.declare("intercept", ())

    def variant(self, *, observations: Observations | None = None, max_variables: int | None = None) -> Self:
        """Make another problem with the same constraints.

        Parameters
        ----------
        observations : Observations, optional
            Other units or weights, with the variables of this problem's `observations`. Their `select` makes a
            resample.
        max_variables : int, optional
            Another limit on the number of predictors.

        Returns
        -------
        RegressionProblem
            The new problem. It shares the cvxpy variables and constraints, which show the latest solve of either.
        """
        other = copy(self)
        other.constraints = list(self.constraints)
        other.registry = self.registry.copy()
        if max_variables is not None:
            other.max_variables = as_count(max_variables, "max_variables")
        if observations is not None:
            both = aligned(observations.table, self.observations.table.variables)
            other.observations = _checked(Observations.of(both, observations.weights))
            other.table = both.select(variables=slice(-1))
            other.response = both.select(variables=slice(-1, None))
            vars(other).pop("factors", None)
        return other

    def path(self, sizes: Sizes, **options: Any) -> SubsetPath:
        """Find and prove the best subset of the predictors for each of several limits on its size.

        Parameters
        ----------
        sizes : int or iterable of int
            The limits. A single number stands for 1 up to itself.
        **options
            Those of `solve`, for each limit.

        Returns
        -------
        SubsetPath
            A result for each limit, with its own certificate.

        Examples
        --------
        >>> import modalopt as mo
        >>> mo.RegressionProblem(mo.datasets.flights(), "arr_delay").path(2).selected
        (('dep_delay',), ('air_time', 'dep_delay'))
        """
        self.variant(max_variables=1).check_size()
        _ = self.factors  # Computed once, for all the variants.

        def solve(size: int, _: object) -> RegressionResult:
            return self.variant(max_variables=size).solve(**options)

        return solved_path(solve, sizes, self.table.variables, "misfit")

    @property
    def a(self) -> "NamedVariable":
        """The coefficients of the quantile functions, by variable name or position."""
        return self.registry["a"]

    @property
    def b(self) -> "NamedVariable":
        """The coefficients of the mirrored quantile functions."""
        return self.registry["b"]

    @property
    def intercept(self) -> "NamedVariable":
        """The constant term."""
        return self.registry["intercept"]

    @cached_property
    def factors(self) -> Factors:
        """All that the problem needs of the data."""
        return Factors.of(self.observations)

    def implied(self) -> tuple[Bools, Ints]:
        signed = np.ones(self.size, bool)
        signed[-1] = False  # The intercept.
        return signed, np.zeros((0, 2), np.int64)

    def statement(self) -> list[Line]:
        n, p = self.table.shape
        units, weight = ("weighted units", "w_i ") if self.observations.is_weighted else ("units", "")
        lines = [
            Line(
                f"RegressionProblem: {self.response.variables[0]} on {counted(p, 'variable')}, {n} {units}",
                "",
            ),
            Line(
                f"minimize   sum_i {weight}d^2(y_i, intercept + sum_j a_j Q_ij(t) - b_j Q_ij(1 - t))",
                rf"\text{{minimize}} \quad & \sum_i {weight}d^2 \Big(y_i, \text{{intercept}} + "
                r"\sum_j a_j Q_{ij}(t) - b_j Q_{ij}(1 - t) \Big)",
            ),
            Line("a, b >= 0", r"a, b \ge 0"),
        ]
        if self.max_variables is not None:
            limit = f"at most {counted(self.max_variables, 'variable')} in use"
            lines.append(Line(limit, rf"\text{{{limit}}}"))
        return lines

    def check_size(self) -> None:
        most, case = MOST_PREDICTORS, ""
        if self.max_variables is not None:
            most, case = MOST_CANDIDATES, " for best subsets"
        if self.table.shape[1] > most:
            raise InputError(
                f"The regression has {self.table.shape[1]:,} predictors, and the limit{case} is {most:,}. "
                "Select fewer variables."
            )

    def _solved(self, rows: list[Row], added: Added, clock: Clock, method: str) -> RegressionResult:
        if self.max_variables is None:
            return super()._solved(rows, added, clock, method)
        from modalopt.regression.subset_solve import best_subset  # It loads the solvers of ratios.

        most = min(self.max_variables, self.table.shape[1])
        found, formulation, auxiliaries = best_subset(
            LimitedRegression(self.factors, added, most), clock, method
        )
        notes, arrays = self.account()
        found = replace(found, certificate=with_account(found.certificate, notes, arrays | added.arrays()))
        result = (
            extended(found, RegressionResult) if formulation is None else self.interpret(found, formulation)
        )
        self.assign(result.x)
        self.assign_auxiliaries(auxiliaries)
        assign_duals(self.constraints, rows, None)
        return result

    def to_cvxpy(self) -> "cp.Problem":
        """The QP in scaled coordinates. It leaves out any `max_variables`, and is then a relaxation."""
        return super().to_cvxpy()

    def to_pyomo(self) -> Any:
        """The QP in scaled coordinates `z`. With `max_variables`, each predictor has a binary in `used`."""
        model = super().to_pyomo()
        if self.max_variables is not None:
            from modalopt.regression.formats import limit_predictors

            limit_predictors(model, self.formulate(self.added(), True), self.max_variables)
        return model

    def _is_stiff(self) -> bool:
        return self.factors.is_stiff

    def formulate(self, added: Added, whole: bool) -> Formulation:
        return least_squares(self.factors, added, keep_repeats=self.max_variables is not None)

    def account(self) -> tuple[dict[str, Any], dict[str, Array]]:
        (response,) = self.response.variables
        variables = list(self.table.variables)
        arrays = {}
        if self._response_was_in_table:
            variables.append(response)
        else:
            arrays = pack(self.response.columns)
        if self.observations.is_weighted:
            arrays[WEIGHTS] = self.observations.weights
        notes = {
            "model": "regression",
            "variables": variables,
            "response": response,
            "units": self.table.units,
        }
        return notes, arrays

    def coordinate_names(self, formulation: Formulation) -> list[str]:
        """u = a - b and v = a + b of each predictor, then the mean of the fit."""
        return [*(f"{kind}_{name}" for kind in "uv" for name in self.table.variables), "mean"]

    def interpret(self, result: QuadraticResult, formulation: Formulation) -> RegressionResult:
        if result.x is None:
            return extended(result, RegressionResult)
        model = self.fitted(result.x, formulation)
        return extended(
            result,
            RegressionResult,
            x=np.r_[model.a, model.b, model.intercept],
            selected=selected(self.factors, model.a, model.b, model.variables),
            standardized=standardized(self.factors, model.a, model.b, model.variables),
            r_squared=explained_share(result.value, float(self.factors.inertias[-1])),
            fit_index=explained_share(result.value, self.factors.total),
            model=model,
            **model.coefficients(),
        )

    def fitted(self, x: Floats, formulation: Formulation) -> Regression:
        """The model that a point of the QP stands for."""
        a, b = nonnegative(*np.split((formulation.readout @ x)[:-1], 2))
        means = self.factors.means
        return Regression(
            variables=self.table.variables,
            response=self.response.variables[0],
            a=a,
            b=b,
            centres=means[:-1],
            baseline=float(means[-1] + formulation.readout[-1, -1] * x[-1]),
            recipe=self.table.recipe,
            fitted_on_points=is_points(self.observations.counted().table.columns[:-1]),
        )


def explained_share(misfit: float, total: float) -> float:
    """1 less the misfit over the total. Against a total of 0, that is 1 for a perfect fit and 0 for any other."""
    return 1 - misfit / total if total else float(misfit == 0)


def _checked(observations: Observations) -> Observations:
    if not 1 / LARGEST <= observations.weights.max() <= LARGEST:
        raise InputError(
            f"The largest weight must be from {1 / LARGEST:g} to {LARGEST:g}. Rescale the weights."
        )
    return observations
