"""Classes and clusters side by side: their barycenters, and the scores that tell them apart."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from modalopt.classification.classifier import Classifier
from modalopt.data.labels import aligned_labels
from modalopt.data.outline import Outline
from modalopt.data.table import ModalTable
from modalopt.geometry.metric import aligned
from modalopt.geometry.prototypes import group_barycenters
from modalopt.geometry.scatter import score
from modalopt.plots.canvas import (
    GREY,
    LITERAL,
    Target,
    add_legend,
    add_note,
    evenly,
    fitted,
    many_axes,
    one_axes,
    style,
)
from modalopt.plots.distributions import MOST_CURVES, draw_histograms, draw_quantiles, styles_for
from modalopt_solvers.arrays import Array, as_count
from modalopt_solvers.errors import InputError, check_choice
from modalopt_solvers.parallel import in_threads

KINDS = {"quantiles": draw_quantiles, "histogram": draw_histograms}
MOST_PANELS = 120


def profiles(table: ModalTable, *, kind: str = "quantiles", ax: Any = None, whole: bool = False) -> Array:
    """A panel for each variable with a curve for each unit, such as the prototypes of k-means.

    `kind` is "quantiles" or "histogram". `ax` holds one axes per variable, and comes back as a flat array.
    """
    _check(table, kind)
    axes, units = many_axes(ax, len(table.variables)), evenly(len(table), MOST_CURVES).tolist()
    styles, ours, few = styles_for(len(units)), ax is None or isinstance(ax, Figure), len(axes) <= 9
    styles = styles if few else [{"linewidth": 1} | line for line in styles]
    shared = set()
    for panel, name, column in zip(axes, table.variables, table.columns, strict=True):
        shared.add(label := KINDS[kind](panel, [Outline.of(column, i) for i in units], styles, whole))
        panel.set_title(fitted(name, 26 if few else 21, 2), fontsize="medium" if few else "small", **LITERAL)
        if few or not ours:
            (panel.set_xlabel if kind == "quantiles" else panel.set_ylabel)(label)
    figure = axes[0].figure
    if ours and not few:
        (figure.supxlabel if kind == "quantiles" else figure.supylabel)(min(shared), fontsize="medium")
    named = dict(zip(table.units, styles, strict=False)) if len(table) > 1 else {}
    if ours:
        entry = 0.7 + 0.075 * max((len(fitted(name, 28)) for name in named), default=0)
        add_legend(figure, named, loc="outside upper center", ncols=int(figure.get_figwidth() / entry))
    else:
        add_legend(axes[0], named)
    if len(units) < len(table):
        figure.suptitle(f"{len(units)} of {len(table):,} units", fontsize="small", color=GREY)
    return axes


def barycenters(
    table: ModalTable, labels: Any = None, *, kind: str = "quantiles", ax: Any = None, whole: bool = False
) -> Array:
    """The `profiles` of the barycenter of each class or cluster in `labels`, or of the whole table."""
    _check(table, kind)
    labels = np.zeros(len(table), int) if labels is None else aligned_labels(labels, table)
    classes, codes = np.unique(labels, return_inverse=True)
    columns = in_threads(lambda column: group_barycenters(column, codes), table.columns, table.nbytes / 24)
    centres = ModalTable(tuple(columns), tuple(map(str, classes)), table.variables)
    return profiles(centres, kind=kind, ax=ax, whole=whole)


def scores(
    model: Any, table: ModalTable, labels: Any, *, function: int = 0, ax: Target = None, whole: bool = False
) -> Axes:
    """The quantile functions of the units' scores, under the fitted barycenters of their classes.

    `model` is a fitted `WassersteinDiscriminant` or a loaded model, and `function` counts from 0. Units of a
    class that the function does not concern are left out.
    """
    classifier = getattr(model, "model_", model)
    if not isinstance(classifier, Classifier):
        raise InputError("model must be a fitted WassersteinDiscriminant, or a discriminant from load_model.")
    if as_count(function, "function", 0) >= len(classifier.functions):
        raise InputError(f"function must be below {len(classifier.functions)}; got {function}.")
    chosen, labels = classifier.functions[function], aligned_labels(labels, table).astype(str)
    classes, table = classifier.classes.astype(str), aligned(table, classifier.variables)
    if not np.isin(labels, classes).any():
        raise InputError(f"No label is one of the model's classes, such as {str(classes[0])!r}.")
    ax, styles, drawn, total = one_axes(ax), {}, 0, 0
    count = len(chosen.barycenters)
    for group in range(count):
        members = np.flatnonzero(chosen.groups == group)
        line = style(members[0]) if len(members) == 1 else {"color": GREY}
        styles[classes[members[0]] if len(members) == 1 else "the rest"] = line | {
            "linewidth": 2,
            "zorder": 3,
        }
        units = np.flatnonzero(np.isin(labels, classes[members]))
        if len(units):
            sample = table.select(units[evenly(len(units), max(MOST_CURVES // count, 1))])
            column = score(sample, chosen.a, chosen.b, classifier.centre)
            curves = [Outline.of(column, i) for i in range(len(sample))]
            points = [np.column_stack([one.levels, one.values]) for one in curves]
            ax.add_collection(LineCollection(points, colors=line["color"], linewidths=0.5, alpha=0.3))
            drawn, total = drawn + len(sample), total + len(units)
    centres = [Outline.of(chosen.barycenters, group) for group in range(count)]
    ax.set(xlabel=draw_quantiles(ax, centres, list(styles.values()), whole), ylabel="score")
    add_legend(ax, styles)
    if drawn < total:
        add_note(ax, f"{drawn} of {total:,} units")
    return ax


def _check(table: ModalTable, kind: str) -> None:
    check_choice("kind", kind, KINDS)
    if not isinstance(table, ModalTable):
        raise InputError(f"Expected a ModalTable; got {type(table).__name__}.")
    if len(table.variables) > MOST_PANELS:
        raise InputError(
            f"One figure holds at most {MOST_PANELS} variables, not {len(table.variables)}. "
            "Choose some, as in table[:, :60]."
        )
