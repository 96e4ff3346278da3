"""Fitted models that are not the ones that their certificates prove."""

from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd

import modalopt as mo
from forgeries.rechecks_discriminant import LABELS, TABLE
from guards import arguments, forgery, malformed
from modalopt.discriminant.classes import Classes
from modalopt.discriminant.model import Function


@cache
def classifier(strategy="single"):
    return mo.WassersteinDiscriminant(strategy).fit(TABLE, LABELS)


@cache
def kmeans():
    return mo.WassersteinKMeans(2, metric="standardized", certify=True).fit(TABLE[:12])


def other_classifier(strategy="single", /, **changes):
    fitted = classifier(strategy)
    return arguments(fitted.certificate_, TABLE, LABELS, model=replace(fitted.model_, **changes))


def other_function(**changes):
    return other_classifier(functions=(replace(classifier().model_.functions[0], **changes),))


def other_clusters(**changes):
    return arguments(kmeans().result_.certificate, TABLE[:12], model=replace(kmeans().model_, **changes))


def refitted(x, centre):
    """A function that is consistent in itself."""
    return (Function.of(Classes(TABLE, LABELS), [[0], [1], [2]], x, False, centre),)


@malformed
def model_of_another_kind():
    return arguments(kmeans().result_.certificate, TABLE[:12], model=classifier())


@forgery
def variables_swapped():
    return other_classifier(variables=TABLE.variables[::-1])


@malformed
def certificate_without_a_solution():
    honest = classifier().certificate_
    arrays = {name: array for name, array in honest.arrays.items() if name != "x"}
    return arguments(replace(honest, value=-np.inf, arrays=arrays), TABLE, LABELS, model=classifier())


@forgery
def other_strategy():
    return other_classifier("ovo", strategy="ova")


@forgery
def classes_swapped():
    return other_classifier(classes=np.array([1, 0, 2]))


@forgery
def centre_that_absorbs_the_data():
    centre = np.full(3, 1e30)
    return other_classifier(centre=centre, functions=refitted(classifier().results_[0].x, centre))


@forgery
def other_coefficients():
    return other_classifier(functions=refitted(np.ones(6), classifier().model_.centre))


@forgery
def function_rescaled():
    """That changes its say among several functions."""
    return other_classifier(functions=refitted(2 * classifier().results_[0].x, classifier().model_.centre))


@forgery
def barycenters_swapped():
    return other_function(barycenters=classifier().model_.functions[0].barycenters.take(np.array([1, 0, 2])))


@forgery
def groups_swapped():
    return other_function(groups=np.array([1, 0, 2]))


@forgery
def function_that_outweighs_others():
    return other_function(importance=1e12)


@forgery
def other_recipe():
    rows = pd.DataFrame({"key": np.arange(60) // 5, "x": np.random.default_rng(0).normal(size=60)})
    table = mo.aggregate(rows, "key", "x")
    fitted = mo.WassersteinDiscriminant().fit(table, LABELS[:12])
    model = replace(fitted.model_, recipe=replace(table.recipe, binning="interval"))
    return arguments(fitted.certificate_, table, LABELS[:12], model=model)


@forgery
def other_sizes():
    return other_clusters(sizes=kmeans().model_.sizes + 1)


@forgery
def other_metric():
    return other_clusters(metric=replace(kmeans().model_.metric, root=np.ones(3)))


@forgery
def prototypes_swapped():
    return other_clusters(prototypes=kmeans().prototypes_[::-1])


@forgery
def flattering_inertia():
    split = kmeans().model_.split
    return other_clusters(split=replace(split, by_cluster=split.by_cluster * [[0.5], [1]]))


@forgery
def other_intercept():
    result = mo.RegressionProblem(TABLE, "x3").solve()
    model = replace(result.model, baseline=result.model.baseline + 0.01)
    return arguments(result.certificate, TABLE, model=model)


@forgery
def other_response_name():
    result = mo.RegressionProblem(TABLE, "x3").solve()
    return arguments(result.certificate, TABLE, model=replace(result.model, response="x1"))


@forgery
def coefficients_that_overflow():
    result = mo.RegressionProblem(TABLE, "x3").solve()
    return arguments(result.certificate, TABLE, model=replace(result.model, a=result.model.a + 1e200))


@forgery
def prototypes_swapped_beside_a_far_unit():
    table = mo.ModalTable.from_points([[0], [0.1], [1], [1.1], [1e7]])
    fitted = mo.WassersteinKMeans(3, certify=True).fit(table)
    order = np.arange(3)
    order[fitted.labels_[[0, 2]]] = fitted.labels_[[2, 0]]
    return arguments(
        fitted.result_.certificate, table, model=replace(fitted.model_, prototypes=fitted.prototypes_[order])
    )


@forgery
def metric_without_its_weakest_direction():
    x, signal = np.random.default_rng(0).normal(size=(2, 12))
    table = mo.ModalTable.from_points(np.c_[x, x + 1e-3 * signal])
    fitted = mo.WassersteinKMeans(2, metric="mahalanobis", certify=True).fit(table)
    metric = replace(fitted.model_.metric, root=fitted.model_.metric.root * [[1], [0]])
    return arguments(fitted.result_.certificate, table, model=replace(fitted.model_, metric=metric))
