"""The page for each kind of run. `verify` holds the words of the command that checks its certificate, if any."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from modalopt import plots
from modalopt.data.table import ModalTable
from modalopt.discriminant.fitting import Fit
from modalopt.geometry.statistics import std
from modalopt.kmeans.model import KMeansModel
from modalopt.plots.canvas import evenly
from modalopt.report.page import Captioned, Section, write_page
from modalopt_solvers.archive import PathLike
from modalopt_solvers.arrays import EPS, Bools
from modalopt_solvers.ratio.solve import FractionalResult
from modalopt_solvers.result import Result

MOST_VARIABLES = 60
"""Ten rows of small panels, which fill a page."""
MOST_FUNCTIONS = 4
"""Many classes have hundreds of functions, whose figures would make the page slow to write and to open."""
MOST_FITTED_UNITS = 6
"""Units whose response and fit are drawn. Each has a colour of its own."""
ROUNDING_STEPS = 4
"""A spread within this many roundings of a variable's largest value is no spread."""
_TAILS = " An arrowhead marks an axis that a long tail runs off."


def describe_report(
    path: PathLike, table: ModalTable, sections: Iterable[Section], *, title: str = "Table of distributions"
) -> None:
    part, which = _leading(table)
    grid = "Histograms of the first units. A column has one range, which may leave out long tails."
    figures = [
        _drawn(grid, plots.table, table, max_units=12, max_variables=8),
        _drawn(f"The barycenter of {which}.{_TAILS}", plots.barycenters, part, kind="histogram"),
    ]
    varying = _varying(part)
    if varying.sum() > 1:
        caption = f"Wasserstein correlations of {which} with the others"
        if not varying.all():
            caption += ", constant ones aside"
        figures.append(_drawn(f"{caption}.", plots.correlation, part.select(variables=varying)))
    write_page(path, title, sections, figures)


def discriminant_report(
    path: PathLike,
    table: ModalTable,
    labels: Any,
    fit: Fit,
    sections: Iterable[Section],
    verify: Sequence[str] | None,
    *,
    title: str = "Discriminant analysis",
) -> None:
    figures = _discriminant_figures(table, labels, fit)
    write_page(path, title, sections, figures, verify=verify, certified=True)


def cluster_report(
    path: PathLike,
    model: KMeansModel,
    result: Result,
    sections: Iterable[Section],
    verify: Sequence[str] | None,
    *,
    title: str = "Wasserstein k-means",
) -> None:
    names = (
        f"cluster {name} (n = {size:,})"
        for name, size in zip(model.prototypes.units, model.sizes, strict=True)
    )
    part, which = _leading(replace(model.prototypes, units=tuple(names)))
    figures = [
        _drawn(f"The clusters' barycenters in {which}, as quantile functions.{_TAILS}", plots.profiles, part),
        _progress(result, "The inertia within clusters, and its proven lower bound"),
    ]
    write_page(path, title, sections, figures, verify=verify, certified=True)


def regression_report(
    path: PathLike,
    response: ModalTable,
    fitted: ModalTable,
    result: Result,
    sections: Iterable[Section],
    verify: Sequence[str] | None,
    *,
    title: str = "Wasserstein regression",
) -> None:
    """`response` and `fitted` are tables of one variable, with the same units."""
    both = ModalTable((*response.columns, *fitted.columns), response.units, ("observed", "fitted"))
    sample = both.select(evenly(len(both), MOST_FITTED_UNITS))
    figure = Figure(figsize=(6.5, 3), layout="constrained")
    plots.profiles(sample, ax=figure.subplots(1, 2, sharey=True), whole=True)
    caption = f"The quantile functions of {response.variables[0]}, for {len(sample)} of {len(both):,} units."
    figures = [_drawn("The coefficients.", plots.coefficients, result), (caption, figure)]
    write_page(path, title, sections, figures, verify=verify, certified=True)


def solve_report(
    path: PathLike,
    result: FractionalResult,
    sections: Iterable[Section],
    verify: Sequence[str] | None,
    *,
    title: str = "Ratio of quadratic forms",
) -> None:
    figures = []
    if result.x is not None:
        figures.append(_drawn("The solution.", plots.coefficients, result))
    figures.append(_progress(result, "The ratio and its proven upper bound"))
    write_page(path, title, sections, figures, verify=verify, certified=True)


def _discriminant_figures(table: ModalTable, labels: Any, fit: Fit) -> Iterator[Captioned]:
    part, which = _leading(table)
    caption = f"The classes' barycenters in {which}, as quantile functions.{_TAILS}"
    yield _drawn(caption, plots.barycenters, part, labels)
    count = len(fit.classifier.functions)
    for i in range(min(count, MOST_FUNCTIONS)):
        subject = "The scores" if count == 1 else f"The scores of function {i + 1} of {count}"
        caption = f"{subject}: a thin quantile function for each unit, and a bold one for each barycenter."
        yield _drawn(caption, plots.scores, fit.classifier, table, labels, function=i)
    slowest = max(range(count), key=lambda i: fit.results[i].seconds)
    subject = "The ratio" if count == 1 else f"The ratio of function {slowest + 1} of {count} (the slowest)"
    yield _progress(fit.results[slowest], f"{subject} and its proven upper bound")


def _varying(table: ModalTable) -> Bools:
    """Which variables differ between units by more than rounding."""
    largest = np.array([np.abs([column.lower, column.upper]).max() for column in table.columns])
    varying: Bools = np.asarray(std(table)) > ROUNDING_STEPS * EPS * largest
    return varying


def _progress(result: Result, subject: str) -> Captioned:
    return _drawn(f"{subject}, against time.", plots.progress, result)


def _drawn(caption: str, plot: Callable[..., object], *data: Any, **options: Any) -> Captioned:
    figure = Figure()
    plot(*data, ax=figure, **options)
    return caption, figure


def _leading(table: ModalTable) -> tuple[ModalTable, str]:
    """As many variables as one figure can show, and the words for them."""
    count = len(table.variables)
    if count <= MOST_VARIABLES:
        return table, "each variable"
    return table.select(variables=slice(MOST_VARIABLES)), f"the first {MOST_VARIABLES} of {count:,} variables"
