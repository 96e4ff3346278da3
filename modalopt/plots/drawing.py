"""The outlines of distributions, drawn on given axes as quantile functions or as histograms."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
from matplotlib.axes import Axes

from modalopt.data.outline import Outline, View, view_of
from modalopt.plots.canvas import COLOURS, GREY, MOST_NAMED, Style, style

MOST_CURVES = 200
"""More curves only hide each other, and make the file large."""
MOST_FILLED = 3
"""More filled histograms would blend into one colour."""
SMALL_ATOM = 0.01
"""An atom of less probability has a short stem, even if it is the largest."""
NEGLIGIBLE_ATOM = 1e-3
"""If no atom has this probability, the atoms get no axis of their own."""
MARGIN_SHARE = 1 / 25
"""Of the range in view. It is left free on the side where no tail is cut."""
_BAR: Style = {"linewidth": 1.2}
_ATOM: Style = {"linestyle": "", "marker": "o", "markersize": 4}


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
    top_density = max(one.heights.max() for one in bars)
    top_mass = max(one.masses.max(initial=0) for one in bars)
    stem_scale = top_density / max(top_mass, SMALL_ATOM) if top_density else 1
    for (edges, heights, places, masses), line in zip(bars, styles, strict=True):
        if heights.any():
            ax.stairs(heights, edges, **(_BAR | line))
            if len(bars) <= MOST_FILLED:
                ax.stairs(heights, edges, fill=True, color=line["color"], alpha=0.2, linewidth=0)
        if len(places):
            ax.vlines(places, 0, masses * stem_scale, **line)
            ax.plot(places, masses * stem_scale, **(line | _ATOM))
    if top_density and top_mass >= NEGLIGIBLE_ATOM:
        _add_atom_axis(ax, stem_scale)
    ax.set_ylim(bottom=0)
    _show_range(ax, "x", outlines, view)
    return "density" if top_density else "probability"


def styles_for(count: int) -> list[Style]:
    """A style of its own for each of a few curves, or one faint style for a crowd."""
    if count <= MOST_NAMED:
        return [style(i) for i in range(count)]
    return [{"color": COLOURS[0], "linewidth": 0.6, "alpha": 0.4}] * count


def _add_atom_axis(ax: Axes, stem_scale: float) -> None:
    conversions = (lambda height: np.divide(height, stem_scale), lambda mass: np.multiply(mass, stem_scale))
    side = ax.secondary_yaxis("right", functions=conversions)
    side.set_ylabel("probability of an atom", fontsize="x-small")
    side.tick_params(labelsize="x-small")


def _show_range(ax: Axes, axis: Literal["x", "y"], outlines: Sequence[Outline], view: View) -> None:
    """If the view cuts a tail, limit the axis of the values to it, and put an arrowhead on that side."""
    low_is_cut = min(one.values[0] for one in outlines) < view.low
    high_is_cut = max(one.values[-1] for one in outlines) > view.high
    if not (low_is_cut or high_is_cut):
        return
    margin = MARGIN_SHARE * (view.high - view.low)
    low = view.low if low_is_cut else view.low - margin
    high = view.high if high_is_cut else view.high + margin
    arrowhead: Style = {"markersize": 5, "color": GREY, "transform": ax.transAxes, "clip_on": False}
    if low_is_cut:
        ax.plot(0, 0, marker="<" if axis == "x" else "v", **arrowhead)
    if high_is_cut and axis == "x":
        ax.plot(1, 0, marker=">", **arrowhead)
    elif high_is_cut:
        ax.plot(0, 1, marker="^", **arrowhead)
    set_limits = ax.set_xlim if axis == "x" else ax.set_ylim
    set_limits(low, high)
