"""A panel for each variable, with a curve for each unit or for the barycenter of each class."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from modalopt.data.labels import aligned_labels
from modalopt.data.outline import Outline
from modalopt.data.table import ModalTable
from modalopt.geometry.prototypes import group_barycenters
from modalopt.plots.canvas import (
    GREY,
    LETTER_WIDTH,
    LITERAL,
    MOST_LARGE_PANELS,
    NAME_LENGTH,
    Style,
    add_legend,
    evenly,
    many_axes,
    wrapped,
)
from modalopt.plots.drawing import MOST_CURVES, draw_histograms, draw_quantiles, styles_for
from modalopt_solvers.arrays import Array
from modalopt_solvers.errors import InputError, check_choice
from modalopt_solvers.parallel import in_threads

KINDS = {"quantiles": draw_quantiles, "histogram": draw_histograms}
MOST_PANELS = 120
"""Twenty rows of the smallest panels, which is already more than a page."""
MOST_IN_FIGURE = 3600
"""Curves in all panels together. More take too long to draw."""
LARGE_PANEL_DETAIL = 60
SMALL_PANEL_DETAIL = 20
"""How finely an outline is kept. A panel could not show more."""
LEGEND_KEY_WIDTH = 0.7
"""The inches of a legend's entry beside its name."""


def profiles(table: ModalTable, *, kind: str = "quantiles", ax: Any = None, whole: bool = False) -> Array:
    """Draw a panel for each variable, with a curve for each unit.

    Parameters
    ----------
    table : ModalTable
        Usually a few units, such as the prototypes of k-means. It may have up to 120 variables. Of many units,
        up to 200 are taken at even steps.
    kind : {"quantiles", "histogram"}, default "quantiles"
        Whether to draw quantile functions or densities.
    ax : array of matplotlib Axes, empty Figure or None, default None
        One axes for each variable. An empty figure is sized and filled, and None makes a new pyplot figure.
    whole : bool, default False
        Show every tail to its end. Otherwise a long tail runs off the axes, where an arrowhead marks it.

    Returns
    -------
    numpy.ndarray of matplotlib Axes, shape (n_variables,)
        The panel of each variable.

    Examples
    --------
    >>> import modalopt as mo
    >>> from matplotlib.figure import Figure
    >>> table = mo.datasets.flights()
    >>> panels = mo.plots.profiles(table[:4, ["air_time"]], ax=Figure())
    >>> [panel.get_title() for panel in panels]
    ['air_time']
    """
    _check(table, kind)
    axes = many_axes(ax, len(table.variables))
    figure = axes[0].figure
    own_figure = ax is None or isinstance(ax, Figure)
    large = len(axes) <= MOST_LARGE_PANELS
    units = evenly(len(table), min(MOST_CURVES, MOST_IN_FIGURE // len(axes))).tolist()
    styles = styles_for(len(units))
    if not large:
        styles = [{"linewidth": 1} | line for line in styles]

    detail = LARGE_PANEL_DETAIL if large else SMALL_PANEL_DETAIL
    axis_labels = []
    for panel, name, column in zip(axes, table.variables, table.columns, strict=True):
        outlines = [Outline.of(column, i, detail) for i in units]
        axis_labels.append(KINDS[kind](panel, outlines, styles, whole))
        title = wrapped(name, 24 if large else 19, lines=2)
        panel.set_title(title, fontsize="medium" if large else "small", **LITERAL)
    _label_axes(axes, kind, axis_labels, shared=own_figure and not large)

    named = dict(zip(table.units, styles, strict=False)) if len(table) > 1 else {}
    if own_figure:
        _add_legend_above(figure, named)
    else:
        add_legend(axes[0], named)
    if len(units) < len(table):
        figure.suptitle(f"{len(units)} of {len(table):,} units", fontsize="small", color=GREY)
    return axes


def barycenters(
    table: ModalTable, labels: Any = None, *, kind: str = "quantiles", ax: Any = None, whole: bool = False
) -> Array:
    """Draw a panel for each variable, with the barycenter of each class or cluster.

    Parameters
    ----------
    table : ModalTable
        The units, with up to 120 variables.
    labels : array-like of shape (n_units,), str or None, default None
        Each unit's class or cluster, or the name of an annotation that holds it. None draws the barycenter of
        the whole table.
    kind : {"quantiles", "histogram"}, default "quantiles"
        Whether to draw quantile functions or densities.
    ax : array of matplotlib Axes, empty Figure or None, default None
        One axes for each variable. An empty figure is sized and filled, and None makes a new pyplot figure.
    whole : bool, default False
        Show every tail to its end. Otherwise a long tail runs off the axes, where an arrowhead marks it.

    Returns
    -------
    numpy.ndarray of matplotlib Axes, shape (n_variables,)
        The panel of each variable.

    Examples
    --------
    >>> import modalopt as mo
    >>> from matplotlib.figure import Figure
    >>> table = mo.datasets.flights()
    >>> panels = mo.plots.barycenters(table, "class", kind="histogram", ax=Figure())
    >>> len(panels) == len(table.variables)
    True
    """
    _check(table, kind)
    labels = np.zeros(len(table), int) if labels is None else aligned_labels(labels, table)
    classes, codes = np.unique(labels, return_inverse=True)
    bins = sum(len(column.lower) for column in table.columns)
    columns = in_threads(lambda column: group_barycenters(column, codes), table.columns, steps=bins)
    centres = ModalTable(tuple(columns), tuple(map(str, classes)), table.variables)
    return profiles(centres, kind=kind, ax=ax, whole=whole)


def _label_axes(axes: Array, kind: str, labels: list[str], shared: bool) -> None:
    """Name the axis that does not hold the values: in each panel, or once for the figure if `shared`."""
    if shared:
        figure = axes[0].figure
        set_label = figure.supxlabel if kind == "quantiles" else figure.supylabel
        set_label("density" if "density" in labels else labels[0], fontsize="medium")
        return
    for panel, label in zip(axes, labels, strict=True):
        set_label = panel.set_xlabel if kind == "quantiles" else panel.set_ylabel
        set_label(label)


def _add_legend_above(figure: Figure, styles: dict[str, Style]) -> None:
    longest = max((len(wrapped(name, NAME_LENGTH)) for name in styles), default=0)
    entry_width = LEGEND_KEY_WIDTH + LETTER_WIDTH * longest
    add_legend(figure, styles, loc="outside upper center", ncols=int(figure.get_figwidth() / entry_width))


def _check(table: ModalTable, kind: str) -> None:
    check_choice("kind", kind, KINDS)
    if not isinstance(table, ModalTable):
        raise InputError(f"Expected a ModalTable; got {type(table).__name__}.")
    if len(table.variables) > MOST_PANELS:
        raise InputError(
            f"One figure holds at most {MOST_PANELS} variables, not {len(table.variables)}. "
            "Choose some, as in table[:, :60]."
        )
