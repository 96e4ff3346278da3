"""Regression between distributions, as a scikit-learn estimator."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_array, column_or_1d

from modalopt.data.cells import holds_cells
from modalopt.data.labels import per_unit
from modalopt.data.table import ModalTable
from modalopt.fitted.inputs import (
    beside,
    fit_table,
    fitted_model,
    has_names,
    holds_distributions,
    matrix_table,
    predict_table,
)
from modalopt.geometry.metric import unit_weights
from modalopt.geometry.observations import Observations
from modalopt.geometry.prototypes import paired_squares
from modalopt.geometry.statistics import inertia
from modalopt.regression.model import fitted_cells
from modalopt.regression.problem import RegressionProblem, explained_share
from modalopt.regression.response import response_table
from modalopt.regression.validation import with_limit
from modalopt_solvers.arrays import Floats
from modalopt_solvers.errors import InputError, ModaloptError
from modalopt_solvers.interrupts import passing_on_interrupts


class WassersteinRegression(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """Predict a distribution from others, by least squares in the Mallows distance that is proved optimal.

    Parameters
    ----------
    max_variables : int or "cv", optional
        The most predictors that the fit may use. The best subset is found and proved. "cv" chooses the number by
        cross-validation.
    gap : float, default 1e-6
        The relative gap to which each solve is proved.
    time_limit : float or None, default 60
        The limit of each solve, in seconds.
    allow_points : bool, default False
        Let a model that was fitted on distributions predict for a table of single numbers.

    Attributes
    ----------
    coef_ : ndarray of shape (2, p)
        A row of a, and then a row of b.
    standardized_coef_ : ndarray of shape (2, p)
        `coef_` times each predictor's `std`, over that of the response.
    intercept_ : float
        The constant term.
    selected_ : tuple of str
        The predictors in use.
    max_variables_ : int or None
        The limit, as it was given or chosen.
    cv_errors_ : mapping of int to float
        With "cv", the mean squared distance out of sample for each limit that was tried. Otherwise it is empty.
    fit_index_ : float
        Dias and Brito's index, the share of the response's squared distances to its overall mean that the fit
        explains. It counts a response's own spread, so it is higher than `score`.
    result_ : RegressionResult
        The result of the solve.
    certificate_ : Certificate
        Its certificate.
    model_ : Regression
        The fitted model, which can be saved.

    Examples
    --------
    >>> import modalopt as mo
    >>> mo.WassersteinRegression().fit([[0], [1], [2]], [1, 3, 5]).predict([[10]]).round(4).tolist()
    [21.0]
    """

    def __init__(
        self,
        *,
        max_variables: int | str | None = None,
        gap: float = 1e-6,
        time_limit: float | None = 60,
        allow_points: bool = False,
    ) -> None:
        self.max_variables = max_variables
        self.gap = gap
        self.time_limit = time_limit
        self.allow_points = allow_points

    @passing_on_interrupts()
    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """`y` is a table of one variable, the name of a variable of X, or one number per unit.

        A unit whose `sample_weight` is 3 counts as three copies of itself, and one of weight 0 as none. With
        max_variables="cv", units of one of `groups` share a fold.
        """
        table = fit_table(self, X, borrow=True)
        problem = RegressionProblem(table, _response(X, y, table), weights=beside(X, sample_weight))
        problem, errors = with_limit(
            problem, self.max_variables, beside(X, groups), time_limit=self.time_limit
        )
        result = problem.solve(gap=self.gap, time_limit=self.time_limit)
        if result.model is None:
            raise ModaloptError(f"No fit was found. {result.reason}")
        self.model_, self.result_, self.certificate_ = result.model, result, result.certificate
        self.coef_, self.intercept_ = np.array([result.model.a, result.model.b]), result.intercept
        self.standardized_coef_ = np.array([list(part.values()) for part in result.standardized.values()])
        self.selected_, self.max_variables_, self.cv_errors_ = result.selected, problem.max_variables, errors
        self.fit_index_ = result.fit_index
        return self

    def predict(self, X: Any) -> ModalTable | Floats:
        """The fitted distributions, as a table of one variable. A matrix of numbers gives numbers."""
        if holds_distributions(X):
            return self._fitted(X)
        model = fitted_model(self)
        return fitted_cells(model, model.units_of(self._table(X), allow_points=self.allow_points)).means()

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R^2: the share of the responses' inertia about their barycenter that the predictions explain.

        It is 0 for predicting that barycenter for every unit, and negative for anything worse.
        """
        table = self._table(X)
        weights = unit_weights(table, beside(X, sample_weight))
        columns = (*self._fitted(table).columns, *_response(X, y, table).columns)
        both = Observations(ModalTable(columns, table.units, ("fitted", "observed")), weights).counted()
        misfit = both.weights @ paired_squares(*both.table.columns)
        return explained_share(float(misfit), inertia(both.table.select(variables="observed"), both.weights))

    def _fitted(self, x: Any) -> ModalTable:
        fitted: ModalTable = fitted_model(self).predict(self._table(x), allow_points=self.allow_points)
        return fitted

    def _table(self, x: Any) -> ModalTable:
        """New data needs no column for a response that was a column of the X in `fit`."""
        predictors = fitted_model(self).variables
        if isinstance(x, ModalTable) or len(predictors) == self.n_features_in_:
            return predict_table(self, x, borrow=True)
        if np.shape(x)[1:] != (len(predictors),):
            return predict_table(self, x)
        is_named = hasattr(x, "columns") and hasattr(self, "feature_names_in_")
        return matrix_table(x, list(x.columns) if is_named else predictors)


def _response(x: Any, y: Any, table: ModalTable) -> ModalTable:
    if holds_cells(y):
        in_order = per_unit(beside(x, y), table, "responses")
        return ModalTable.from_cells(in_order[:, None].tolist(), units=table.units, variables=["y"])
    y = beside(x, y)
    try:
        if not has_names(y):
            y = check_array(column_or_1d(y, warn=True), ensure_2d=False, dtype=np.float64, input_name="y")
    except ValueError as error:
        raise InputError(str(error)) from error
    return response_table(y, table)
