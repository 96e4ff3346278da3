"""What estimators accept: a ModalTable, or anything that scikit-learn reads as a matrix of numbers."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn import exceptions
from sklearn.utils.validation import validate_data

from modalopt.data.table import ModalTable
from modalopt.geometry.metric import aligned
from modalopt_solvers.errors import InputError, ModaloptError


class NotFittedError(ModaloptError, exceptions.NotFittedError):  # type: ignore[misc]
    """An estimator was used before `fit`."""


def fit_table(estimator: Any, x: Any) -> ModalTable:
    """`x` as a table. Records `n_features_in_` on the estimator, and `feature_names_in_` if x has names."""
    if isinstance(x, ModalTable):
        estimator.n_features_in_, estimator.feature_names_in_ = x.shape[1], np.array(x.variables, object)
        return x
    points = _numbers(estimator, x, reset=True)
    return ModalTable.from_points(points, variables=getattr(estimator, "feature_names_in_", None))


def fitted_model(estimator: Any) -> Any:
    """The estimator's `model_`."""
    if not hasattr(estimator, "model_"):
        raise NotFittedError(f"This {type(estimator).__name__} is not fitted yet. Call fit first.")
    return estimator.model_


def predict_table(estimator: Any, x: Any, variables: Sequence[str]) -> ModalTable:
    """`x` as a table of the fitted `variables`: by name for a table, and by position for a matrix."""
    if isinstance(x, ModalTable):
        return aligned(x, variables)
    return ModalTable.from_points(_numbers(estimator, x, reset=False), variables=variables)


def seed_of(random_state: Any) -> np.random.Generator:
    """A generator from None, a whole number, or either of numpy's kinds of generator."""
    if isinstance(random_state, np.random.RandomState):
        random_state = random_state.randint(2**31)
    try:
        return np.random.default_rng(random_state)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"random_state must be None or a whole number from 0 up; got {random_state!r}."
        ) from error


def _numbers(estimator: Any, x: Any, reset: bool) -> Any:
    try:
        return validate_data(estimator, x, reset=reset, dtype=np.float64)
    except ValueError as error:
        raise InputError(str(error)) from error
