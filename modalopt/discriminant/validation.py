"""Cross-validation, and the choice of a ridge by it."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from modalopt.data.labels import aligned_labels, encode_labels
from modalopt.data.table import ModalTable
from modalopt.discriminant.fitting import Fit, fit
from modalopt.discriminant.problem import DiscriminantProblem
from modalopt_solvers.arrays import Array, Ints, as_count
from modalopt_solvers.errors import InputError
from modalopt_solvers.parallel import run_jobs

RIDGES = (1.0, 0.1, 0.01, 1e-3, 1e-4, 0.0)
"""What `ridge="cv"` chooses from. The largest wins a tie."""


@dataclass(frozen=True, eq=False)
class CrossValidation:
    classes: Array
    confusion: Ints
    """Counts of units, with a row for each true class and a column for each predicted one."""
    predictions: Array = field(repr=False)
    """Each unit's class according to the classifier that was fitted without its fold."""

    @property
    def accuracy(self) -> float:
        return float(self.confusion.trace() / self.confusion.sum())


def cross_validate(
    table: ModalTable,
    labels: Any,
    *,
    folds: int = 5,
    groups: Any = None,
    strategy: str = "ovo",
    ridge: float | str = 0,
    n_jobs: int | None = None,
    **options: Any,
) -> CrossValidation:
    """Stratified folds, which keep the units of each of `groups` together. `options` go to each solve.

    With `ridge="cv"` the ridge is chosen anew inside each training set.
    """
    classes, codes = encode_labels(labels, table)
    groups = None if groups is None else aligned_labels(groups, table, "groups")
    tests = _folds(codes, groups, folds, options.get("seed", 0))
    job = partial(
        _held_out, table=table, codes=codes, groups=groups, strategy=strategy, ridges=[ridge], options=options
    )
    predicted = np.empty_like(codes)
    for test, (guess,) in zip(tests, run_jobs(job, tests, n_jobs), strict=True):
        predicted[test] = guess
    confusion = np.bincount(codes * len(classes) + predicted, minlength=len(classes) ** 2)
    return CrossValidation(classes, confusion.reshape(len(classes), -1), classes[predicted])


def fit_with_ridge(
    table: ModalTable,
    labels: Any,
    strategy: str,
    ridge: float | str,
    options: Mapping[str, Any],
    groups: Any = None,
    n_jobs: int | None = None,
) -> tuple[Fit, float]:
    """The fit and its ridge. With "cv", that is the one of `RIDGES` that is most accurate over up to 5 folds."""
    if ridge == "cv":
        codes = encode_labels(labels, table)[1]
        groups = None if groups is None else aligned_labels(groups, table, "groups")
        tests = _folds(codes, groups, int(np.clip(_most_folds(codes, groups), 2, 5)), options.get("seed", 0))
        job = partial(
            _held_out,
            table=table,
            codes=codes,
            groups=groups,
            strategy=strategy,
            ridges=RIDGES,
            options=options,
        )
        guesses = np.hstack(list(run_jobs(job, tests, n_jobs)))
        ridge = RIDGES[(guesses == codes[np.concatenate(tests)]).sum(axis=1).argmax()]
    problem = DiscriminantProblem(table, labels, ridge=ridge)  # type: ignore[arg-type]
    return fit(problem, strategy, options, n_jobs), problem.ridge


def _most_folds(codes: Ints, groups: Array | None) -> int:
    largest = int(np.bincount(codes).max())
    return largest if groups is None else min(largest, len(np.unique(groups)))


def _folds(codes: Ints, groups: Array | None, count: int, seed: int) -> list[Ints]:
    from sklearn.model_selection import StratifiedGroupKFold, StratifiedKFold

    most = _most_folds(codes, groups)
    if as_count(count, "The number of folds", 2) > most:
        raise InputError(f"These classes and groups allow at most {most} folds; got {count}.")
    kind = StratifiedKFold if groups is None else StratifiedGroupKFold
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # A class smaller than the number of folds is ordinary.
        splits = kind(count, shuffle=True, random_state=as_count(seed, "seed", 0) % 2**32).split(
            codes, codes, groups
        )
        tests = [test for _, test in splits if len(test)]
    if any(len(np.unique(np.delete(codes, test))) < 2 for test in tests):
        raise InputError(
            "One fold leaves a single class to train on. Each class needs two units, in two groups."
        )
    return tests


def _held_out(
    test: Ints,
    table: ModalTable,
    codes: Ints,
    groups: Array | None,
    strategy: str,
    ridges: Sequence[float | str],
    options: Mapping[str, Any],
) -> Ints:
    """For each ridge, the codes predicted for the `test` units."""
    train, options = np.delete(np.arange(len(codes)), test), {**options, "callback": None}
    known = table.select(train)
    if len(ridges) == 1:
        fits = [
            fit_with_ridge(
                known, codes[train], strategy, ridges[0], options, None if groups is None else groups[train]
            )[0]
        ]
    else:
        problem = DiscriminantProblem(known, codes[train])
        fits = [fit(problem.variant(ridge=float(ridge)), strategy, options) for ridge in ridges]
    if any(result.interrupted for one in fits for result in one.results):
        raise KeyboardInterrupt
    return np.array([one.classifier.predict(table.select(test), allow_points=True) for one in fits])
