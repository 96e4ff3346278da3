"""Histograms and quantile functions, of one distribution or of several on common axes."""

from collections.abc import Mapping, Sequence
from typing import TypeAlias

import numpy as np
from matplotlib.axes import Axes

from modalopt.data.distribution import Distribution
from modalopt.data.outline import Outline, View, view_of
from modalopt.data.table import ModalTable
from modalopt.plots.canvas import (
    COLOURS,
    GREY,
    LITERAL,
    MOST_NAMED,
    Style,
    Target,
    add_legend,
    add_note,
    evenly,
    fitted,
    one_axes,
    style,
)
from modalopt_solvers.errors import InputError

Cells: TypeAlias = Distribution | Sequence[Distribution] | Mapping[str, Distribution] | ModalTable

MOST_CURVES = 200
_BAR: Style = {"linewidth": 1.2}
_ATOM: Style = {"linestyle": "", "marker": "o", "markersize": 4}


def histogram(cells: Cells, *, ax: Target = None, whole: bool = False) -> Axes:
    """Densities as bars, and atoms as stems with their own scale of probability.

    `cells` is a distribution, a list or a dict of them, or a table with one variable. A long tail runs off the
    axes, which an arrowhead marks, unless `whole` is set.
    """
    ax, outlines, styles, name = _prepared(cells, ax)
    ax.set_ylabel(draw_histograms(ax, outlines, styles, whole))
    ax.set_xlabel(name, **LITERAL)
    return ax


def quantiles(cells: Cells, *, ax: Target = None, whole: bool = False) -> Axes:
    """Quantile functions, flat at an atom and upright at a gap. Takes the arguments of `histogram`."""
    ax, outlines, styles, name = _prepared(cells, ax)
    ax.set_xlabel(draw_quantiles(ax, outlines, styles, whole))
    ax.set_ylabel(name, **LITERAL)
    return ax


def draw_quantiles(ax: Axes, outlines: Sequence[Outline], styles: Sequence[Style], whole: bool) -> str:
    """Returns the name of the horizontal axis."""
    for outline, line in zip(outlines, styles, strict=True):
        ax.plot(outline.levels, outline.values, **line)
    ax.set_xlim(-0.01, 1.01)
    _show_range(ax, "y", outlines, view_of(outlines, whole))
    return "quantile level"


def draw_histograms(ax: Axes, outlines: Sequence[Outline], styles: Sequence[Style], whole: bool) -> str:
    """Returns the name of the vertical axis."""
    view = view_of(outlines, whole)
    bars = [outline.bars(view) for outline in outlines]
    density, mass = max(one.heights.max() for one in bars), max(one.masses.max(initial=0) for one in bars)
    # An atom of under 1% stays short, even if it is the largest.
    scale = density / max(mass, 0.01) if density else 1
    for (edges, heights, places, masses), line in zip(bars, styles, strict=True):
        if heights.any():
            ax.stairs(heights, edges, **_BAR | line)
            if len(bars) <= 3:
                ax.stairs(heights, edges, fill=True, color=line["color"], alpha=0.2, linewidth=0)
        if len(places):
            ax.vlines(places, 0, masses * scale, **line)
            ax.plot(places, masses * scale, **line | _ATOM)
    if density and mass >= 1e-3:
        side = ax.secondary_yaxis(
            "right", functions=(lambda y: np.divide(y, scale), lambda y: np.multiply(y, scale))
        )
        side.set_ylabel("probability of an atom", fontsize="x-small")
        side.tick_params(labelsize="x-small")
    ax.set_ylim(bottom=0)
    _show_range(ax, "x", outlines, view)
    return "density" if density else "probability"


def styles_for(count: int) -> list[Style]:
    """A style of its own for each of a few curves, or one faint style for a crowd."""
    if count <= MOST_NAMED:
        return [style(i) for i in range(count)]
    return [{"color": COLOURS[0], "linewidth": 0.6, "alpha": 0.4}] * count


def _show_range(ax: Axes, axis: str, outlines: Sequence[Outline], view: View) -> None:
    """Limit an axis on each side where the view cuts a tail, and put an arrowhead there."""
    cuts = (
        min(one.values[0] for one in outlines) < view.low,
        max(one.values[-1] for one in outlines) > view.high,
    )
    limits = list(ax.get_xlim() if axis == "x" else ax.get_ylim())
    for end in np.flatnonzero(cuts):
        limits[end], limits[1 - end] = view[end], view[1 - end] + (view[1 - end] - view[end]) / 25
        place, marker = ((end, 0), "<>"[end]) if axis == "x" else ((0, end), "v^"[end])
        ax.plot(*place, marker=marker, markersize=5, color=GREY, transform=ax.transAxes, clip_on=False)
    if any(cuts):
        ax.set(**{f"{axis}lim": view if all(cuts) else limits})


def _prepared(cells: Cells, target: Target) -> tuple[Axes, list[Outline], list[Style], str]:
    """The axes with their legend, the curves with their styles, and the name of the values."""
    names: Sequence[str] = ()
    if isinstance(cells, ModalTable):
        if len(cells.variables) > 1:
            raise InputError(
                f"The table has {len(cells.variables)} variables. Choose one, as in "
                f"table[:, {cells.variables[0]!r}], or draw all with plots.profiles."
            )
        count, names, name = len(cells), cells.units, fitted(cells.variables[0], 36, 2)
        outlines = [Outline.of(cells.columns[0], i) for i in evenly(count, MOST_CURVES).tolist()]
    else:
        if isinstance(cells, Mapping):
            names, cells = list(map(str, cells)), list(cells.values())
        given = cells if isinstance(cells, Sequence) else [cells]
        if not given or not all(isinstance(cell, Distribution) for cell in given):
            raise InputError("Give a Distribution, a list or a dict of them, or a table with one variable.")
        count, name = len(given), "value"
        outlines = [Outline.of(given[i].column) for i in evenly(count, MOST_CURVES).tolist()]
    ax, styles = one_axes(target), styles_for(len(outlines))
    add_legend(ax, dict(zip(names, styles, strict=False)))
    if count > MOST_CURVES:
        add_note(ax, f"{MOST_CURVES} of {count:,} distributions")
    return ax, outlines, styles, name
