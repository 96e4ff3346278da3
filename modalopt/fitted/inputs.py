"""What estimators accept: a ModalTable, or anything that scikit-learn reads as a matrix of numbers.

scikit-learn's own tools turn a table into an array or a frame of distributions, so estimators take those too.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np
from sklearn import exceptions, get_config
from sklearn.base import OneToOneFeatureMixin
from sklearn.utils.validation import assert_all_finite, check_array, validate_data

from modalopt.data.cells import holds_cells
from modalopt.data.column import are_ordinary
from modalopt.data.index import index_of, is_default, rows_by_index, unit_names
from modalopt.data.points import BorrowedTable
from modalopt.data.table import ModalTable
from modalopt_solvers.arrays import unmasked
from modalopt_solvers.errors import InputError, ModaloptError


class NotFittedError(ModaloptError, exceptions.NotFittedError):  # type: ignore[misc]
    """An estimator was used before `fit`."""


def fit_table(estimator: Any, x: Any, *, borrow: bool = False) -> ModalTable:
    """`x` as a table. Records `n_features_in_` on the estimator, and `feature_names_in_` if x has names.

    With `borrow`, it may be a `BorrowedTable`.
    """
    if isinstance(x, ModalTable):
        estimator.n_features_in_, estimator.feature_names_in_ = x.shape[1], np.array(x.variables, object)
        return x
    return _validated(estimator, x, reset=True, borrow=borrow)


def holds_distributions(x: Any) -> bool:
    """Whether `x` is a table, or an array or a frame of its cells. What is made of it is then a table too."""
    return isinstance(x, ModalTable) or holds_cells(x)


def matrix_table(x: Any, variables: Sequence[str] | None) -> ModalTable:
    """A matrix of numbers or of distributions as a table with these variables."""
    try:
        entries = check_array(unmasked(x), dtype=object if holds_cells(x) else np.float64)
    except ValueError as error:
        raise InputError(str(error)) from error
    return _table(entries, x, variables)


def as_output(estimator: Any, table: ModalTable) -> Any:
    """A transformer's table as it is or, under `set_output(transform="pandas")`, as a frame indexed by its units."""
    chosen = getattr(estimator, "_sklearn_output_config", {})
    if chosen.get("transform", get_config()["transform_output"]) != "pandas":
        return table
    import pandas as pd

    return pd.DataFrame(np.asarray(table), index=list(table.units), columns=list(table.variables))


def beside(x: Any, given: Any) -> Any:
    """What is `given` for each row of `x`, such as labels, ready to be matched with the table of `x`.

    A matrix has no names to match, so beside one everything goes by position, as scikit-learn has it.
    """
    given = unmasked(given)
    own, index = index_of(x), index_of(given)
    if isinstance(x, ModalTable) or (own is not None and index is None):
        return given
    if isinstance(given, ModalTable):
        return replace(given, units=tuple(map(str, range(len(given)))))
    if index is None:
        return given
    if own is None or own.equals(index):
        return given.to_numpy()
    if is_default(own) and index.name is None and index.dtype.kind == "i":
        raise InputError(
            "X has pandas' default index, and what is given beside it has other row numbers. To match them by "
            "position, pass .to_numpy(); to match them by number, pass .sort_index()."
        )
    if not (own.is_unique or is_default(index)):
        raise InputError(
            "The index of X has repeats, so another index cannot be matched with it. Give both the same index, "
            "or pass a plain array in the order of X."
        )
    return given


def check_passes_on(x: Any, y: Any, table: ModalTable) -> None:
    """Refuse a `y` that is in another order than `x`, for a step that hands it on beside a matrix with no names."""
    index = index_of(beside(x, y))
    if index is not None and rows_by_index(index, table.units, "labels", table.origins) is not None:
        raise InputError(
            "This step gives a matrix with no unit names, so a pipeline's next step would match y by position, "
            "but y is in another order than the units. Pass modalopt.align(y, table) instead."
        )


def has_names(given: Any) -> bool:
    """Whether entries per unit carry names, or are named, and so are not for scikit-learn to validate."""
    return isinstance(given, str | Mapping | ModalTable) or index_of(given) is not None


def fitted_model(estimator: Any) -> Any:
    """The estimator's `model_`."""
    if not hasattr(estimator, "model_"):
        raise NotFittedError(f"This {type(estimator).__name__} is not fitted yet. Call fit first.")
    return estimator.model_


def predict_table(estimator: Any, x: Any, *, borrow: bool = False) -> ModalTable:
    """`x` as a table, as from `fit_table`. A matrix has the variables that were given to `fit`, by position."""
    fitted_model(estimator)
    if isinstance(x, ModalTable):
        return x
    if isinstance(x, np.ndarray) and x.shape[1:] == (estimator.n_features_in_,) and holds_cells(x):
        # A tool such as permutation_importance took the names off a table, so a warning would not help.
        return matrix_table(x, getattr(estimator, "feature_names_in_", None))
    return _validated(estimator, x, reset=False, borrow=borrow)


def check_feature_names(estimator: Any, given: Any) -> None:
    """Refuse `input_features` that are not those of `fit`, as scikit-learn's own transformers do."""
    try:
        OneToOneFeatureMixin.get_feature_names_out(estimator, given)
    except ValueError as error:
        raise InputError(str(error)) from error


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


def whole_seed(random_state: Any) -> int:
    """`random_state` itself if it is a whole number of any type, and otherwise one that is drawn from it."""
    generator = seed_of(random_state)
    return int(random_state if isinstance(random_state, Integral) else generator.integers(2**31))


def _validated(estimator: Any, x: Any, reset: bool, borrow: bool) -> ModalTable:
    dtype = object if holds_cells(x) else np.float64
    try:
        entries = validate_data(estimator, unmasked(x), reset=reset, dtype=dtype, ensure_all_finite=False)
        is_borrowed = borrow and dtype is not object and are_ordinary(entries)
        if not is_borrowed:  # Ordinary numbers are finite, so they need no second pass.
            assert_all_finite(entries, estimator_name=type(estimator).__name__, input_name="X")
    except ValueError as error:
        raise InputError(str(error)) from error
    variables = getattr(estimator, "feature_names_in_", None)
    if is_borrowed:
        return BorrowedTable.of(entries, unit_names(x), variables)
    return _table(entries, x, variables)


def _table(entries: Any, x: Any, variables: Sequence[str] | None) -> ModalTable:
    make = ModalTable.from_cells if entries.dtype == object else ModalTable.from_points
    return make(entries, units=unit_names(x), variables=variables)
