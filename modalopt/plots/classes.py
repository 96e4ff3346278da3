"""Classes and clusters side by side: their barycenters, and the scores that tell them apart."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patheffects import withStroke

from modalopt.data.labels import aligned_labels
from modalopt.data.outline import Outline
from modalopt.data.table import ModalTable
from modalopt.discriminant.model import Classifier
from modalopt.geometry.metric import aligned
from modalopt.geometry.prototypes import group_barycenters
from modalopt.geometry.scatter import score
from modalopt.plots.canvas import (
    GREY,
    LITERAL,
    Style,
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
_REST = "the rest", {"color": GREY}
MOST_PANELS = 120
MOST_IN_FIGURE = 3600


def profiles(table: ModalTable, *, kind: str = "quantiles", ax: Any = None, whole: bool = False) -> Array:
    """A panel for each variable with a curve for each unit, such as the prototypes of k-means.

    `kind` is "quantiles" or "histogram". `ax` holds one axes per variable, and comes back as a flat array.
    """
    _check(table, kind)
    axes, ours = many_axes(ax, len(table.variables)), ax is None or isinstance(ax, Figure)
    units, few = evenly(len(table), min(MOST_CURVES, MOST_IN_FIGURE // len(axes))).tolist(), len(axes) <= 9
    styles = [line if few else {"linewidth": 1} | line for line in styles_for(len(units))]
    shared = set()
    for panel, name, column in zip(axes, table.variables, table.columns, strict=True):
        outlines = [Outline.of(column, i, 60 if few else 20) for i in units]
        shared.add(label := KINDS[kind](panel, outlines, styles, whole))
        panel.set_title(fitted(name, 24 if few else 19, 2), fontsize="medium" if few else "small", **LITERAL)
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
    groups = [np.flatnonzero(chosen.groups == group) for group in range(len(chosen.barycenters))]
    units = [np.flatnonzero(np.isin(labels, classes[members])) for members in groups]
    total = sum(map(len, units))
    share = total if total <= MOST_CURVES else max(MOST_CURVES // len(groups), 1)
    curves: list[Outline] = []
    styles: list[Style] = []
    named: dict[str, Style] = {}
    for group, (members, rows) in enumerate(zip(groups, units, strict=True)):
        name, line = (classes[members[0]], style(members[0])) if len(members) == 1 else _REST
        named[name] = line | {"linewidth": 2.2, "zorder": 3}
        curves.append(Outline.of(chosen.barycenters, group))
        styles.append(named[name] | {"path_effects": [withStroke(linewidth=3.8, foreground="white")]})
        if len(rows):
            sample = table.select(rows[evenly(len(rows), share)])
            column = score(sample, chosen.a, chosen.b, classifier.centre)
            curves += [Outline.of(column, i, 20) for i in range(len(sample))]
            styles += [{"color": line["color"], "linewidth": 0.5, "alpha": 0.35}] * len(sample)
    ax = one_axes(ax)
    ax.set(xlabel=draw_quantiles(ax, curves, styles, whole), ylabel="score")
    add_legend(ax, named)
    if (drawn := len(curves) - len(groups)) < total:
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
