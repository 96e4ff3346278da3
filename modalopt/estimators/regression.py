"""Regression between distributions, as a scikit-learn estimator."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_array, column_or_1d

from modalopt.curves.ragged import RaggedRows
from modalopt.data.column import Column
from modalopt.data.table import ModalTable
from modalopt.estimators.inputs import fit_table, fitted_model, predict_table
from modalopt.problems.regression import RegressionProblem, fit_index, split_response
from modalopt_solvers.arrays import Floats
from modalopt_solvers.errors import InputError, ModaloptError


class WassersteinRegression(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """Predict a distribution from others, by least squares in the Mallows distance that is proved optimal.

    Parameters
    ----------
    gap, time_limit : the options of the solve.

    Attributes
    ----------
    coef_ : (2p,) the coefficients (a, b).
    intercept_ : the intercept.
    fit_index_ : the share of the response's squared distances to its overall mean that the fit explains.
    result_ : the `RegressionResult`.
    certificate_ : its certificate.
    model_ : the fitted `Regression`.
    """

    def __init__(self, *, gap: float = 1e-6, time_limit: float | None = 60) -> None:
        self.gap = gap
        self.time_limit = time_limit

    def fit(self, X: Any, y: Any) -> Self:
        """`y` is a table of one variable, the name of a variable of X, or one number per unit."""
        table = fit_table(self, X)
        result = RegressionProblem(table, _response(y, table)).solve(gap=self.gap, time_limit=self.time_limit)
        if result.model is None:
            raise ModaloptError(f"No fit was found in {result.seconds:.3g} s. Raise time_limit.")
        self.model_, self.result_, self.certificate_ = result.model, result, result.certificate
        self.coef_, self.intercept_ = np.r_[result.model.a, result.model.b], result.intercept
        self.fit_index_ = result.fit_index
        return self

    def predict(self, X: Any) -> ModalTable | Floats:
        """The fitted distributions, as a table of one variable. A matrix of numbers gives numbers."""
        fitted = self._fitted(X)
        return fitted if isinstance(X, ModalTable) else fitted.columns[0].means()

    def score(self, X: Any, y: Any) -> float:
        """The fit index on these units, which is R^2 for numbers."""
        fitted = self._fitted(X)
        given = split_response(X if isinstance(X, ModalTable) else fitted, _response(y, fitted))[1]
        overall = ModalTable.from_points(np.full((len(given), 1), given.columns[0].means().mean())).columns[0]
        return fit_index(_misfit(fitted.columns[0], given.columns[0]), _misfit(overall, given.columns[0]))

    def _fitted(self, x: Any) -> ModalTable:
        model = fitted_model(self)
        fitted: ModalTable = model.predict(predict_table(self, x, model.variables))
        return fitted


def _misfit(fitted: Column, given: Column) -> float:
    """The summed squared distances between cells at the same position."""
    rows = RaggedRows.of([fitted])
    return float(rows.squares(RaggedRows.of([given]), np.arange(len(rows)), np.ones(1)).sum())


def _response(y: Any, table: ModalTable) -> str | ModalTable:
    if isinstance(y, str | ModalTable):
        return y
    try:
        numbers = check_array(column_or_1d(y, warn=True), ensure_2d=False, dtype=np.float64, input_name="y")
    except ValueError as error:
        raise InputError(str(error)) from error
    if len(numbers) != len(table):
        raise InputError(f"Give one response for each of the {len(table)} units; got {len(numbers)}.")
    return ModalTable.from_points(numbers[:, None], units=table.units, variables=["y"])
