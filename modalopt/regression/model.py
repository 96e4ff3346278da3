"""A fitted regression, which maps the predictors' distributions to the response's."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from modalopt.data.column import Column
from modalopt.data.recipe import Recipe
from modalopt.data.table import ModalTable
from modalopt.fitted.model import (
    Arrays,
    FittedModel,
    Header,
    restore_fitted_on_points,
    restore_numbers,
    restore_recipe,
    restore_variables,
)
from modalopt.geometry.prototypes import paired_squares
from modalopt.geometry.scatter import score
from modalopt.problems.scores import named_coefficients
from modalopt.regression.response import response_table
from modalopt_solvers.arrays import Floats


@dataclass(frozen=True, eq=False)
class Regression(FittedModel):
    """A fitted regression: the response is `baseline` plus the score of the predictors less their `centres`.

    It is the `model` of a `RegressionResult`, and the `model_` of a `WassersteinRegression`.

    Attributes
    ----------
    variables : tuple of str
        The p predictors.
    response : str
        The name of the predicted variable.
    a, b : ndarray of shape (p,)
        The coefficients of the quantile functions, and of their mirror images. None is negative.
    centres : ndarray of shape (p,)
        The predictors' overall means. Subtracting them first keeps the digits of data that lie far from 0.
    baseline : float
        The prediction for a unit whose predictors are points at `centres`.
    recipe : Recipe or None
        How the predictors were made from raw rows.
    fitted_on_points : bool
        Whether every cell of the predictors was a single number.

    Examples
    --------
    >>> import modalopt as mo
    >>> table = mo.ModalTable.from_points([[0, 1], [1, 3], [2, 5]], variables=["x", "y"])
    >>> mo.RegressionProblem(table, "y").solve().model.save("line.npz")
    >>> fitted = mo.load_model("line.npz").predict(mo.ModalTable.from_points([[10]], variables=["x"]))
    >>> fitted.variables, fitted.columns[0].means().round(4).tolist()
    (('y',), [21.0])
    """

    kind: ClassVar[str] = "regression"

    variables: tuple[str, ...]
    response: str
    a: Floats
    b: Floats
    centres: Floats
    baseline: float
    recipe: Recipe | None = None
    fitted_on_points: bool = False

    @property
    def intercept(self) -> float:
        """The prediction for a unit whose predictors are points at 0."""
        return float(self.baseline - (self.a - self.b) @ self.centres)

    def coefficients(self) -> dict[str, Any]:
        """`a` and `b` by the predictors' names, and `intercept`."""
        return {**named_coefficients(np.r_[self.a, self.b], self.variables), "intercept": self.intercept}

    def predict(self, table: object, *, allow_points: bool = False) -> ModalTable:
        """Predict each unit's distribution of the response.

        Parameters
        ----------
        table : ModalTable or raw rows
            The new data. Raw rows need a `recipe`.
        allow_points : bool, default False
            Accept a table of single numbers, although the model was fitted on distributions.

        Returns
        -------
        ModalTable
            The same units, with the response as their one variable.
        """
        table = self.units_of(table, allow_points=allow_points)
        return ModalTable((fitted_cells(self, table),), table.units, (self.response,), origins=table.origins)

    def residuals(self, table: ModalTable, response: ModalTable | None = None) -> Floats:
        """Compute each unit's distance from its response to its prediction.

        Parameters
        ----------
        table : ModalTable
            The predictors of n units, and perhaps the response.
        response : ModalTable, optional
            A table of one variable, matched to the units as by `align`. By default it is the variable of `table`
            with the response's name.

        Returns
        -------
        ndarray of shape (n,)
            The Wasserstein distances, in the response's unit of measurement.
        """
        observed = response_table(self.response if response is None else response, table)
        return np.sqrt(paired_squares(self.predict(table).columns[0], observed.columns[0]))

    def stored(self) -> tuple[Header, Arrays]:
        header = {"response": self.response, "fitted_on_points": self.fitted_on_points}
        arrays = {"a": self.a, "b": self.b, "centres": self.centres, "baseline": np.array(self.baseline)}
        return header, arrays

    @classmethod
    def restore(cls, header: Header, arrays: Arrays) -> Self:
        variables = restore_variables(header)
        a = restore_numbers(arrays, "a", len(variables))
        b = restore_numbers(arrays, "b", len(variables))
        if min(a.min(), b.min()) < 0:
            raise ValueError("a coefficient is negative")
        if not isinstance(header["response"], str):
            raise ValueError("its response has no name")
        return cls(
            variables=variables,
            response=header["response"],
            a=a,
            b=b,
            centres=restore_numbers(arrays, "centres", len(variables)),
            baseline=float(restore_numbers(arrays, "baseline")),
            recipe=restore_recipe(header),
            fitted_on_points=restore_fitted_on_points(header),
        )


def fitted_cells(model: Regression, table: ModalTable) -> Column:
    """The predictions for a table of the model's variables, in their order."""
    return shifted(score(table, model.a, model.b, model.centres), model.baseline)


def shifted(column: Column, shift: Floats | float) -> Column:
    """The cells moved by one number, or by one for each bin."""
    lower = column.lower + shift
    return replace(column, lower=lower, upper=lower if column.upper is column.lower else column.upper + shift)
