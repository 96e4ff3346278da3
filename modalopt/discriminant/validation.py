"""Cross-validation, and the choice of a ridge and of the number of variables by it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Self

import numpy as np

from modalopt.data.labels import PerUnit, aligned_labels
from modalopt.data.table import ModalTable
from modalopt.discriminant.accuracy import Agreement, confusion_matrix
from modalopt.discriminant.classes import coded_classes
from modalopt.discriminant.fitting import Fit, SolveOptions, finished, fit
from modalopt.discriminant.priors import Priors, class_priors
from modalopt.discriminant.problem import DiscriminantProblem
from modalopt.discriminant.tuning import Fold, Setting
from modalopt.fitted.folds import grouped_folds
from modalopt.geometry.metric import unit_weights
from modalopt.geometry.observations import Observations
from modalopt_solvers.arrays import Array, Floats, Ints, as_amount, as_count
from modalopt_solvers.clock import Callback
from modalopt_solvers.errors import InputError
from modalopt_solvers.interrupts import passing_on_interrupts
from modalopt_solvers.parallel import run_jobs
from modalopt_solvers.quiet import ignoring_warnings

RIDGES = (1.0, 0.1, 0.01, 1e-3, 1e-4, 0.0)
"""What `ridge="cv"` chooses from. The largest wins a tie."""
MOST_TRIED = 10
"""`max_variables="cv"` tries each number up to this, and then all the variables. The smallest wins a tie."""
TUNING_FOLDS = 5
"""The choice of a setting uses this many folds, or as many as the classes and groups allow."""
TIED_ACCURACY = 1e-12
"""Settings whose weighted hits are within this share differ by the rounding of those sums alone."""
SKLEARN_SEEDS = 2**32
"""scikit-learn takes only seeds below this."""


@dataclass(frozen=True, eq=False)
class Plan:
    """How a classifier is fitted to any observations."""

    strategy: str
    ridge: float | str
    priors: Priors
    options: SolveOptions
    max_variables: int | str | None = None


@dataclass(frozen=True, eq=False)
class CrossValidation(Agreement):
    """What `cross_validate` found.

    Attributes
    ----------
    accuracy : float
        The share of the units that were classified rightly. All shares are weighted if the units are.
    balanced_accuracy : float
        The mean of that share over the classes. Guessing gives 1 / c.
    majority_rate : float
        The accuracy of always naming the largest class.
    classes : ndarray of shape (c,)
        The sorted labels.
    confusion : ndarray of shape (c, c)
        Counts of units or their total weights, with a row for each true class and a column for each predicted one.
    predictions : ndarray of shape (n,)
        Each unit's class according to the classifier that was fitted without its fold.
    probabilities : ndarray of shape (n, c)
        That classifier's probabilities for the unit.
    labels, weights : ndarray of shape (n,)
        Each unit's true class, and its weight.
    priors : ndarray of shape (c,)
        The classes' priors. Empirical ones are those of the whole table.

    Examples
    --------
    >>> import modalopt as mo
    >>> table = mo.ModalTable.from_points([[0], [1], [2], [10], [11], [12]])
    >>> mo.cross_validate(table, list("aaabbb"), folds=3).confusion.tolist()
    [[3, 0], [0, 3]]
    """

    predictions: Array = field(repr=False)
    probabilities: Floats = field(repr=False)
    labels: Array = field(repr=False)
    weights: Floats = field(repr=False)
    priors: Floats = field(repr=False)


@passing_on_interrupts()
def cross_validate(
    table: ModalTable,
    labels: Any,
    *,
    folds: int = 5,
    weights: PerUnit | None = None,
    groups: Any = None,
    strategy: str = "ovo",
    ridge: float | str = 0,
    priors: Priors = None,
    max_variables: int | str | None = None,
    n_jobs: int | None = None,
    gap: float = 1e-6,
    time_limit: float | None = 60,
    method: str = "auto",
    seed: int = 0,
    solver: str | None = None,
    callback: Callback | None = None,
    on_fold: Callable[[], None] | None = None,
    **further: Any,
) -> CrossValidation:
    """Estimate the discriminant's accuracy on new units, by stratified cross-validation.

    Parameters
    ----------
    table : ModalTable
        The data.
    labels : array-like, mapping or str
        The classes: one for each unit, a mapping from unit names, or the name of an annotation of the table.
    folds : int, default 5
        The number of folds.
    weights : array-like, mapping or str, optional
        How many times each unit counts, in the fits and in the accuracy. A unit is never split between folds.
    groups : array-like, mapping or str, optional
        Given as the labels are. The units of one group stay in one fold.
    strategy : {"ovo", "ova", "cldf", "single"}, default "ovo"
        How more than two classes are told apart, as in `WassersteinDiscriminant`.
    ridge : float or "cv", default 0
        The ridge of `DiscriminantProblem`. With "cv", it is chosen anew inside each training set.
    priors : "empirical", array-like or mapping, optional
        How likely each class is, as in `WassersteinDiscriminant`. By default they are equally likely.
    max_variables : int or "cv", optional
        The most variables in each function. They are selected anew inside each training set, as is their number
        with "cv".
    n_jobs : int, optional
        The number of workers that share the folds. -1 uses every core.
    gap : float, default 1e-6
        The relative gap to which each function is proved.
    time_limit : float or None, default 60
        The limit of each solve, in seconds.
    method : str, default "auto"
        How each bound is sought, as in `DiscriminantProblem.solve`.
    seed : int, default 0
        The seed of the folds, the solves and the breaking of ties.
    solver : str, optional
        The solver of each solve, as in `DiscriminantProblem.solve`.
    callback : callable, optional
        Accepted so that the options of a solve can be passed on whole. It is never called, since the folds
        may run in other processes.
    on_fold : callable, optional
        Called without arguments, in this process, after each fold.
    **further
        Those of `SolveOptions`, for each solve.

    Returns
    -------
    CrossValidation
        The accuracy beside that of guessing, the confusion matrix, and each unit's prediction and probabilities.

    Examples
    --------
    >>> import modalopt as mo
    >>> table = mo.ModalTable.from_points([[0], [1], [2], [10], [11], [12]])
    >>> mo.cross_validate(table, list("aaabbb"), folds=3).accuracy
    1.0
    """
    observations = Observations(table, unit_weights(table, weights), aligned_labels(labels, table))
    options = {"gap": gap, "time_limit": time_limit, "method": method, "seed": seed, "solver": solver}
    trial = _Trial.of(observations, Plan(strategy, ridge, priors, options | further, max_variables), groups)
    classes, coded = trial.classes, trial.coded
    tests = trial.folds(folds)
    tests[0] = np.union1d(tests[0], np.flatnonzero(coded.weights == 0))  # No fit has seen these.
    probabilities = np.empty((len(table), len(classes)))
    for test, found in zip(tests, run_jobs(trial.held_out, tests, n_jobs), strict=True):
        probabilities[test] = found
        if on_fold:
            on_fold()
    predicted = probabilities.argmax(axis=1)
    confusion = confusion_matrix(coded, predicted, len(classes))
    shares = class_priors(priors, classes, confusion.sum(axis=1))
    return CrossValidation(
        classes,
        confusion,
        predictions=classes[predicted],
        probabilities=probabilities,
        labels=np.asarray(observations.labels),
        weights=observations.weights,
        priors=np.full(len(classes), 1 / len(classes)) if shares is None else shares,
    )


def fit_by_plan(
    observations: Observations,
    plan: Plan,
    groups: Any = None,
    n_jobs: int | None = None,
    starts: Sequence[Any] = (),
) -> Fit:
    """Cross-validation first chooses each setting that is "cv": the ridge, and then the number of variables.

    The `starts` are those of `fit`. No fold gets them, since they have seen its held-out units.
    """
    ridge, most = plan.ridge, plan.max_variables
    if isinstance(most, str) and most != "cv":
        raise InputError(f"max_variables must be a whole number, 'cv' or None; got {most!r}.")
    if "cv" in (ridge, most):
        trial = _Trial.of(observations, replace(plan, options={**plan.options, "callback": None}), groups)
        if ridge == "cv":
            limit = None if isinstance(most, str) else most
            ridge = trial.best([Setting(ridge, limit) for ridge in RIDGES], n_jobs).ridge
        if most == "cv":
            count = observations.table.shape[1]
            limits = [*range(1, min(count - 1, MOST_TRIED) + 1), None]
            settings = [Setting(as_amount(ridge, "ridge"), limit) for limit in limits]
            most = trial.best(settings, n_jobs).max_variables
    assert not isinstance(most, str)
    problem = DiscriminantProblem.of(observations, as_amount(ridge, "ridge"), most)
    return fit(problem, plan.strategy, plan.options, n_jobs, starts, plan.priors)


@dataclass(frozen=True, eq=False)
class _Trial:
    """What all the folds of one cross-validation share. The `coded` labels are positions among the `classes`."""

    classes: Array
    coded: Observations
    groups: Array | None
    plan: Plan

    @classmethod
    def of(cls, observations: Observations, plan: Plan, groups: Any) -> Self:
        classes, coded = coded_classes(observations)
        if not isinstance(plan.priors, str):  # Numbers go by code, since a fold may lack a class.
            shares = class_priors(plan.priors, classes)
            plan = replace(plan, priors=None if shares is None else dict(enumerate(shares)))
        groups = None if groups is None else aligned_labels(groups, observations.table, "groups")
        return cls(classes, coded, groups, plan)

    @property
    def rows(self) -> Ints:
        """The units that count, which are those that the folds share."""
        return np.flatnonzero(self.coded.weights)

    @property
    def codes(self) -> Ints:
        return np.asarray(self.coded.labels)

    @property
    def most_folds(self) -> int:
        largest_class = int(np.bincount(self.codes[self.rows]).max())
        if self.groups is None:
            return largest_class
        return min(largest_class, len(np.unique(self.groups[self.rows])))

    def folds(self, count: int) -> list[Ints]:
        """The units that each fold holds out."""
        from sklearn.model_selection import StratifiedKFold

        if as_count(count, "The number of folds", 2) > self.most_folds:
            raise InputError(f"These classes and groups allow at most {self.most_folds} folds; got {count}.")
        seed = as_count(self.plan.options.get("seed", 0), "seed", 0)
        rows = self.rows
        codes = self.codes[rows]
        if self.groups is None:
            splitter = StratifiedKFold(count, shuffle=True, random_state=seed % SKLEARN_SEEDS)
            with ignoring_warnings():  # A class smaller than the number of folds is ordinary.
                tests = [test for _, test in splitter.split(codes, codes) if len(test)]
        else:
            tests = grouped_folds(self.groups[rows], count, seed, codes)
        if any(len(np.unique(np.delete(codes, test))) < 2 for test in tests):
            raise InputError(
                "One fold leaves a single class to train on. Each class needs two units, in two groups."
            )
        return [rows[test] for test in tests]

    def held_out(self, test: Ints) -> Floats:
        """The probabilities that a fit on the other units gives the `test` units."""
        train = np.setdiff1d(self.rows, test)
        groups = None if self.groups is None else self.groups[train]
        fitted = fit_by_plan(self.coded.select(train), self.plan, groups)
        classifier = finished(fitted)
        probabilities = np.zeros((len(test), len(self.classes)))
        unseen = self.coded.table.select(test)
        probabilities[:, classifier.classes] = classifier.predict_proba(unseen, allow_points=True)
        return probabilities

    def best(self, settings: Sequence[Setting], n_jobs: int | None) -> Setting:
        """The first of those that are most accurate."""
        tests = self.folds(max(2, min(self.most_folds, TUNING_FOLDS)))
        hits = np.sum(list(run_jobs(partial(self._hits, settings), tests, n_jobs)), axis=0)
        return settings[int(np.argmax(hits >= hits.max() * (1 - TIED_ACCURACY)))]

    def _hits(self, settings: Sequence[Setting], test: Ints) -> list[float]:
        """For each setting, the weight of the `test` units that a fit on the others gets right."""
        problem = DiscriminantProblem.of(
            self.coded.unnamed(np.setdiff1d(self.rows, test, assume_unique=True))
        )
        plan, unseen = self.plan, self.coded.unnamed(test)
        fold = Fold(problem, unseen.table, plan.strategy, plan.options, plan.priors)
        return [
            float(unseen.weights @ (predicted == unseen.labels)) for predicted in fold.predictions(settings)
        ]
