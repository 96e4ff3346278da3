"""The scores by which a discriminant tells classes apart."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patheffects import withStroke

from modalopt.data.labels import aligned_labels
from modalopt.data.outline import Outline
from modalopt.data.table import ModalTable
from modalopt.discriminant.model import Classifier
from modalopt.geometry.metric import aligned
from modalopt.geometry.scatter import score
from modalopt.plots.canvas import GREY, Style, Target, add_legend, add_note, evenly, one_axes, style
from modalopt.plots.drawing import MOST_CURVES, draw_quantiles
from modalopt_solvers.arrays import as_count
from modalopt_solvers.errors import InputError

UNIT_DETAIL = 20
"""How finely the outline of one unit is kept. Its faint line could not show more."""
_UNIT: Style = {"linewidth": 0.5, "alpha": 0.35}
_BARYCENTER: Style = {"linewidth": 2.2, "zorder": 3}
_HALO: Style = {"path_effects": [withStroke(linewidth=3.8, foreground="white")]}


def scores(
    model: Any, table: ModalTable, labels: Any, *, function: int = 0, ax: Target = None, whole: bool = False
) -> Axes:
    """Draw the quantile functions of the units' scores, under the fitted barycenters of their classes.

    Parameters
    ----------
    model : WassersteinDiscriminant, or a discriminant from `load_model`
        The fitted model.
    table : ModalTable
        The units to score. They need not be those that the model was fitted on. Of many, about 200 are drawn.
    labels : array-like of shape (n_units,) or str
        Each unit's class, or the name of an annotation that holds it. Units of a class that the function does
        not concern are left out.
    function : int, default 0
        Which of the model's discriminant functions to draw, counted from 0.
    ax : matplotlib Axes, empty Figure or None, default None
        Where to draw. An empty figure is sized and filled, and None makes a new pyplot figure.
    whole : bool, default False
        Show every tail to its end. Otherwise a long tail runs off the axes, where an arrowhead marks it.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that hold the plot.

    Examples
    --------
    >>> import modalopt as mo
    >>> from matplotlib.figure import Figure
    >>> table = mo.datasets.flights()
    >>> model = mo.WassersteinDiscriminant().fit(table, "class")
    >>> ax = mo.plots.scores(model, table, "class", ax=Figure())
    >>> [name.get_text() for name in ax.get_legend().get_texts()]
    ['mainline', 'regional']
    """
    classifier = _classifier(model)
    if as_count(function, "function", 0) >= len(classifier.functions):
        raise InputError(f"function must be below {len(classifier.functions)}; got {function}.")
    chosen = classifier.functions[function]
    labels = aligned_labels(labels, table).astype(str)
    classes = classifier.classes.astype(str)
    table = aligned(table, classifier.variables)
    if not np.isin(labels, classes).any():
        raise InputError(f"No label is one of the model's classes, such as {str(classes[0])!r}.")

    # A function compares groups, each of which is one class or all the rest.
    groups = [np.flatnonzero(chosen.groups == group) for group in range(len(chosen.barycenters))]
    units = [np.flatnonzero(np.isin(labels, classes[members])) for members in groups]
    total = sum(map(len, units))
    most_per_group = total if total <= MOST_CURVES else max(MOST_CURVES // len(groups), 1)
    curves: list[Outline] = []
    styles: list[Style] = []
    legend: dict[str, Style] = {}
    for group, (members, rows) in enumerate(zip(groups, units, strict=True)):
        if len(members) == 1:
            name, line = classes[members[0]], style(members[0])
        else:
            name, line = "the rest", {"color": GREY}
        legend[name] = line | _BARYCENTER
        curves.append(Outline.of(chosen.barycenters, group))
        styles.append(line | _BARYCENTER | _HALO)
        if len(rows):
            sample = table.select(rows[evenly(len(rows), most_per_group)])
            column = score(sample, chosen.a, chosen.b, classifier.centre)
            curves += [Outline.of(column, i, UNIT_DETAIL) for i in range(len(sample))]
            styles += [_UNIT | {"color": line["color"]}] * len(sample)

    ax = one_axes(ax)
    ax.set_xlabel(draw_quantiles(ax, curves, styles, whole))
    ax.set_ylabel("score")
    add_legend(ax, legend)
    drawn = len(curves) - len(groups)
    if drawn < total:
        add_note(ax, f"{drawn} of {total:,} units")
    return ax


def _classifier(model: Any) -> Classifier:
    classifier = getattr(model, "model_", model)
    if not isinstance(classifier, Classifier):
        raise InputError("model must be a fitted WassersteinDiscriminant, or a discriminant from load_model.")
    return classifier
