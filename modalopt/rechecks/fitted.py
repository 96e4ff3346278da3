"""Confirm that a fitted model is the one that a certificate proves.

All that decides a model's predictions is compared with what the certified solution and the data give. The one
exception is the seed that breaks exact ties.
"""

import os
from dataclasses import replace
from typing import Any

import numpy as np

from modalopt.data.column import Column
from modalopt.data.points import is_points
from modalopt.data.table import ModalTable
from modalopt.discriminant.coordinates import Classes
from modalopt.discriminant.fitting import function_of, separates
from modalopt.discriminant.model import Classifier, Function
from modalopt.discriminant.recheck import DiscriminantAccount
from modalopt.discriminant.recheck_bundle import BundleAccount
from modalopt.geometry.prototypes import paired_squares
from modalopt.geometry.scatter import cell_means
from modalopt.kmeans.model import KMeansModel
from modalopt.kmeans.recheck import KMeansAccount
from modalopt.kmeans.space import Partition, UnitSpace
from modalopt.models import load_model
from modalopt.rechecks.account import Account, with_variables
from modalopt.rechecks.notes import distrusting
from modalopt.regression.model import Regression
from modalopt.regression.recheck import RegressionAccount
from modalopt_solvers.arrays import EPS, Floats
from modalopt_solvers.checker import Verdict
from modalopt_solvers.checker.tree import demand
from modalopt_solvers.errors import InputError
from modalopt_solvers.result import Status

Fitted = Classifier | KMeansModel | Regression

SAME = 1e-6
"""Two models are the same if they differ by less than this share of the spread of what they compute."""
SAME_METRIC = 1e-5
"""The Mahalanobis metric may have a condition number of 1e9, and so be known only to about 1e-6."""
ROUNDING = 64 * EPS
"""They may also differ by this share of the terms that they add up, which matters where those cancel."""

ACCOUNTS: dict[type, Any] = {
    Classifier: DiscriminantAccount | BundleAccount,
    KMeansModel: KMeansAccount,
    Regression: RegressionAccount,
}


def fitted_model(given: Any) -> Fitted:
    """From a path, a model, or an estimator that has been fitted."""
    model = load_model(given) if isinstance(given, str | os.PathLike) else getattr(given, "model_", given)
    if not isinstance(model, Fitted):
        raise InputError(
            f"model must be a fitted model, or the path of a saved one; got {type(given).__name__}."
        )
    return model


def confirmed(model: Fitted, account: Any, verdict: Verdict, table: ModalTable, labels: Any) -> Verdict:
    """The valid `verdict` of an `Account` on the data, with the further claim that `model` is its solution."""
    demand(isinstance(account, ACCOUNTS[type(model)]), "the model is of another kind than the certificate")
    first = account.first if isinstance(account, BundleAccount) else account
    variables = first.predictors if isinstance(first, RegressionAccount) else first.variables
    demand(model.variables == variables, "the model has other variables")
    demand((verdict.parts or [verdict])[0].solution != {}, "the certificate holds no solution")
    data = with_variables(table, first.variables)
    data = data.select(variables=[first.variables.index(name) for name in variables])
    with distrusting():
        if isinstance(model, Classifier):
            _confirm_classifier(model, account, verdict, first.classified(table, labels))
        elif isinstance(model, KMeansModel):
            _confirm_clusters(model, account.metric, verdict, data)
        else:
            _confirm_regression(model, account, verdict, data)

    lines = [verdict.claim, "the given model is the certified solution"]
    if model.recipe is not None and data.recipe is None:
        lines.append(
            "not checked: the model's recipe for raw rows, since the data did not come from raw rows"
        )
    elif model.recipe is not None:
        demand(model.recipe == data.recipe, "the model aggregates raw rows in another way than the data were")
    return replace(
        verdict, claim="\n".join(lines), reason=f"{verdict.reason}; the model is the certified one"
    )


def _confirm_classifier(model: Classifier, account: Account, verdict: Verdict, classes: Classes) -> None:
    parts: list[Any] = account.parts if isinstance(account, BundleAccount) else [account]
    proved = list(zip(parts, verdict.parts or [verdict], strict=True))
    strategy = account.strategy if isinstance(account, BundleAccount) else "cldf"
    if strategy == "cldf":
        proved = [pair for pair in proved if separates(pair[1].value, proved[0][1].value)] or proved[:1]
    # One function over all classes is the strategy "single", or the first of consecutive ones.
    whole = len(parts[0].groups) == len(parts[0].classes) and not len(parts[0].earlier)
    demand(
        model.strategy.replace("single", "cldf") == strategy
        and len(model.functions) == len(proved)
        and (whole or strategy != "cldf"),
        "the model's functions are not those of the certificate",
    )
    demand(tuple(map(str, model.classes)) == parts[0].classes, "the model has other classes")
    spreads, means = _spreads(classes.table), cell_means(classes.table).mean(axis=0)
    demand(
        np.abs(model.centre - means) <= SAME * spreads + ROUNDING * np.abs(means),
        "the model has another centre",
    )
    for number, (function, (part, proof)) in enumerate(zip(model.functions, proved, strict=True), 1):
        x, groups = _coefficients(proof), part.group_codes
        count = np.isin(classes.codes, np.concatenate(groups)).sum()
        own = np.r_[function.a, function.b] / np.sqrt(count)
        demand(
            _same_coefficients(own, x, np.tile(spreads, 2) * np.sqrt(count)),
            f"the model's function {number} has other coefficients",
        )
        certified = function_of(classes, groups, own, proof.status == Status.UNBOUNDED, model.centre)
        demand(
            _same_classes(function, certified, float((function.a + function.b) @ spreads))
            and (is_points([certified.barycenters]) or not model.fitted_on_points),
            f"the model's function {number} has other class barycenters",
        )


def _same_coefficients(own: Floats, certified: Floats, sizes: Floats) -> bool:
    """For coefficients that give a score of unit size, on terms of these `sizes`.

    Where the terms cancel, the size of the score is known to few digits, so that common factor is fitted first.
    """
    own, certified = own * sizes, certified * sizes
    factor, terms = own @ certified / (certified @ certified), certified.sum()
    same_factor = abs(factor - 1) <= SAME + min(ROUNDING * terms**2, 0.01)
    return bool(same_factor and np.abs(own - factor * certified).sum() <= (SAME + ROUNDING * terms))


def _same_classes(own: Function, certified: Function, terms: float) -> bool:
    return (
        own.importance == certified.importance
        and np.array_equal(own.groups, certified.groups)
        and _distance(own.barycenters, certified.barycenters) <= SAME + ROUNDING * terms
    )


def _confirm_clusters(model: KMeansModel, metric: str, verdict: Verdict, table: ModalTable) -> None:
    space = UnitSpace(table, metric)
    labels = np.array([verdict.solution["labels"][unit] for unit in table.units])
    certified = KMeansModel.of(space, Partition.of(space, labels))
    demand(np.array_equal(model.sizes, certified.sizes), "the model has other clusters")
    # The two roots measure alike if they differ by a rotation.
    turn = _matrix(model.metric.root) @ np.linalg.inv(_matrix(certified.metric.root))
    same_metric = np.abs(turn.T @ turn - np.eye(len(turn))).max() <= SAME_METRIC
    demand(model.metric.name == metric and same_metric, "the model has another metric")
    demand(
        list(map(_same_prototypes, model.prototypes.columns, certified.prototypes.columns, table.columns)),
        "the model has other prototypes",
    )
    demand(
        _same_inertias(model.split.by_cluster, certified.split.by_cluster)
        and _same_inertias(model.split.by_cell, certified.split.by_cell),
        "the model states other inertias",
    )


def _matrix(root: Floats) -> Floats:
    return np.diag(root) if root.ndim == 1 else root


def _same_prototypes(own: Column, certified: Column, cells: Column) -> bool:
    """Each is measured against its own width, so that one far unit cannot hide a change in the others."""
    widths = certified.upper[certified.starts[1:] - 1] - certified.lower[certified.starts[:-1]]
    rounding = ROUNDING * max(np.abs(cells.lower).max(), np.abs(cells.upper).max())
    return bool(np.all(np.sqrt(paired_squares(own, certified)) <= SAME * widths + rounding))


def _same_inertias(own: Floats, certified: Floats) -> bool:
    """For parts within and between clusters, by cluster and perhaps by variable."""
    return bool(np.all(np.abs(own - certified) <= SAME * certified.sum(axis=(0, 1))))


def _confirm_regression(
    model: Regression, account: RegressionAccount, verdict: Verdict, table: ModalTable
) -> None:
    demand(model.response == account.response, "the model has another response")
    x, means = _coefficients(verdict), cell_means(table).mean(axis=0)
    spreads, (a, b) = np.tile(_spreads(table), 2), np.split(x, 2)
    at_means = verdict.solution["intercept"] + (a - b) @ means
    own_at_means = model.baseline + (model.a - model.b) @ (means - model.centres)
    difference = np.abs(np.r_[model.a, model.b] - x) @ spreads + abs(own_at_means - at_means)
    spread = np.sqrt(account.total / len(table))
    terms = x @ (spreads + np.tile(np.abs(means), 2)) + abs(at_means)
    demand(difference <= SAME * spread + ROUNDING * terms, "the model has other coefficients")


def _coefficients(verdict: Verdict) -> Floats:
    return np.array([*verdict.solution["a"].values(), *verdict.solution["b"].values()])


def _spreads(table: ModalTable) -> Floats:
    """Each variable's range or, for a constant one, its size: new data may differ there."""
    return np.array(
        [column.upper.max() - column.lower.min() or abs(column.lower[0]) or 1 for column in table.columns]
    )


def _distance(column: Column, other: Column) -> float:
    """The largest between two cells at the same position."""
    return float(np.sqrt(paired_squares(column, other).max()))
