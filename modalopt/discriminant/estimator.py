"""The discriminant for tables of distributions, as a scikit-learn classifier."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin
from sklearn.metrics import accuracy_score
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import column_or_1d

from modalopt.data.labels import aligned_labels, are_small_integers
from modalopt.data.table import ModalTable
from modalopt.discriminant.model import Classifier
from modalopt.discriminant.priors import Priors
from modalopt.discriminant.validation import Plan, fit_by_plan
from modalopt.fitted.inputs import (
    as_output,
    beside,
    check_feature_names,
    check_passes_on,
    fit_table,
    fitted_model,
    has_names,
    holds_distributions,
    predict_table,
    whole_seed,
)
from modalopt.geometry.metric import unit_weights
from modalopt.geometry.observations import Observations
from modalopt.geometry.scatter import cell_means
from modalopt_solvers.arrays import Array, Floats
from modalopt_solvers.errors import InputError
from modalopt_solvers.interrupts import passing_on_interrupts


class WassersteinDiscriminant(ClassifierMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Classify units by the Wasserstein distance of their scores, each from a function that is proved optimal.

    Parameters
    ----------
    strategy : {"ovo", "ova", "cldf", "single"}, default "ovo"
        For several classes: a function per pair, one per class, consecutive uncorrelated ones, or one for all.
    ridge : float or "cv", default 0
        The ridge of `DiscriminantProblem`. "cv" chooses it by cross-validation.
    priors : "empirical", array-like or mapping, optional
        How likely each class is before a unit is seen. By default they are equally likely, whatever their sizes.
        "empirical" takes their shares of the training units. Positive numbers go in the order of `classes_`, or
        under the labels, and are scaled to add up to 1.
    max_variables : int or "cv", optional
        The most variables in each function, so that several functions may use more between them. "cv" chooses the
        number by cross-validation.
    gap : float, default 1e-6
        The relative gap to which each solve is proved.
    time_limit : float or None, default 60
        The limit of each solve, in seconds.
    method : str, default "auto"
        How each bound is sought, as in `DiscriminantProblem.solve`.
    random_state : int, generator or None, default 0
        The seed of the solves, the folds and the breaking of ties.
    n_jobs : int, optional
        The number of workers for independent solves. -1 uses every core.
    allow_points : bool, default False
        Let a model that was fitted on distributions predict for a table of single numbers.

    Attributes
    ----------
    classes_ : ndarray
        The sorted labels.
    results_ : list of DiscriminantResult
        One for each solve.
    certificate_ : Certificate
        Their certificates, as one.
    coef_ : ndarray of shape (2 * functions, p)
        A row of a and then a row of b for each function, scaled to unit variance within classes.
    standardized_coef_ : ndarray of shape (2 * functions, p)
        The same for variables with unit variance within classes, so that they can be compared.
    priors_ : ndarray
        The priors that are used, in the order of `classes_`.
    ridge_ : float
        The ridge that was used.
    max_variables_ : int or None
        The limit that was used. It is None if cross-validation prefers all the variables.
    selected_ : tuple of str
        The variables that any function uses.
    model_ : Classifier
        The fitted model, which can be saved.

    Examples
    --------
    >>> import modalopt as mo
    >>> table = mo.ModalTable.from_points([[0], [1], [10], [11]])
    >>> mo.WassersteinDiscriminant().fit(table, list("aabb")).predict(table).tolist()
    ['a', 'a', 'b', 'b']
    """

    def __init__(
        self,
        strategy: str = "ovo",
        *,
        ridge: float | str = 0,
        priors: Priors = None,
        max_variables: int | str | None = None,
        gap: float = 1e-6,
        time_limit: float | None = 60,
        method: str = "auto",
        random_state: Any = 0,
        n_jobs: int | None = None,
        allow_points: bool = False,
    ) -> None:
        self.strategy = strategy
        self.ridge = ridge
        self.priors = priors
        self.max_variables = max_variables
        self.gap = gap
        self.time_limit = time_limit
        self.method = method
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.allow_points = allow_points

    @passing_on_interrupts()
    def fit(self, X: Any, y: Any, groups: Any = None, sample_weight: Any = None) -> Self:
        """`y` and `sample_weight` are as the labels and weights of `DiscriminantProblem`.

        Where a setting is "cv", units of one of `groups` share a fold.
        """
        table = fit_table(self, X, borrow=True)
        observations = Observations.of(table, beside(X, sample_weight), _labels(X, y, table))
        seed = whole_seed(self.random_state)
        options = {"gap": self.gap, "time_limit": self.time_limit, "method": self.method, "seed": seed}
        plan = Plan(self.strategy, self.ridge, self.priors, options, self.max_variables)
        fit = fit_by_plan(observations, plan, beside(X, groups), self.n_jobs)
        self.ridge_, self.max_variables_ = fit.problem.ridge, fit.problem.max_variables
        self.selected_ = fit.selected
        self.model_, self.classes_, self.results_ = fit.classifier, fit.classifier.classes, list(fit.results)
        self.certificate_ = fit.certificate
        self.coef_ = np.vstack([[function.a, function.b] for function in self.model_.functions])
        self.standardized_coef_ = np.array(
            [
                [result.standardized[side].get(name, 0.0) for name in table.variables]
                for result in fit.results[: len(self.model_.functions)]
                for side in ("a", "b")
            ]
        )
        count = len(self.classes_)
        self.priors_ = np.full(count, 1 / count) if self.model_.priors is None else self.model_.priors
        return self

    def predict(self, X: Any) -> Array:
        """The class of each unit."""
        model: Classifier = fitted_model(self)
        return model.predict(predict_table(self, X, borrow=True), allow_points=self.allow_points)

    def predict_proba(self, X: Any) -> Floats:
        """Each unit's probability of being in each of `classes_`. The largest is that of its predicted class."""
        table = predict_table(self, X, borrow=True)
        return np.asarray(self.model_.predict_proba(table, allow_points=self.allow_points))

    def predict_log_proba(self, X: Any) -> Floats:
        """The logarithms of `predict_proba`, which stay finite where those round to 0."""
        table = predict_table(self, X, borrow=True)
        return np.asarray(self.model_.predict_log_proba(table, allow_points=self.allow_points))

    def decision_function(self, X: Any) -> Floats:
        """(n, classes), largest for the predicted class; for two classes (n,), positive for the second."""
        table = predict_table(self, X, borrow=True)
        decision: Floats = self.model_.decision(table, allow_points=self.allow_points)
        return decision[:, 1] - decision[:, 0] if decision.shape[1] == 2 else decision

    def transform(self, X: Any) -> Any:
        """The score distributions, one variable per function. A matrix of numbers gives one of numbers."""
        table = predict_table(self, X, borrow=True)
        scores: ModalTable = self.model_.transform(table, allow_points=self.allow_points)
        return as_output(self, scores) if holds_distributions(X) else cell_means(scores)

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """The names of the scores that `transform` gives: score1, score2 and so on."""
        count = len(fitted_model(self).functions)
        check_feature_names(self, input_features)
        return np.array([f"score{i + 1}" for i in range(count)], object)

    def fit_transform(self, X: Any, y: Any, groups: Any = None, sample_weight: Any = None) -> Any:
        """`fit`, and then `transform`."""
        self.fit(X, y, groups, sample_weight)
        if not isinstance(X, ModalTable):
            check_passes_on(X, y, predict_table(self, X, borrow=True))
        return self.transform(X)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of the units that are classified rightly. `y` and the weights meet the units as in `fit`."""
        table = predict_table(self, X, borrow=True)
        weights = unit_weights(table, beside(X, sample_weight))
        return float(accuracy_score(_labels(X, y, table), self.predict(table), sample_weight=weights))


def _labels(x: Any, y: Any, table: ModalTable) -> Array:
    y = beside(x, y)
    try:
        matched = isinstance(x, ModalTable) or has_names(y)
        labels = aligned_labels(y if matched else column_or_1d(y, warn=True), table)
        if not are_small_integers(labels, len(labels) // 2):  # These are classes, with no need of a count.
            check_classification_targets(labels)
    except ValueError as error:
        raise InputError(str(error)) from error
    return labels
