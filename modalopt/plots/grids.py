"""Plots with named rows and columns: a table of histograms, and a correlation matrix."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.colors import to_rgba

from modalopt.data.outline import Outline, end_labels, silhouette, view_of
from modalopt.data.table import ModalTable
from modalopt.geometry import statistics
from modalopt.plots.canvas import COLOURS, GREY, LITERAL, Target, fitted, name_ticks, one_axes
from modalopt_solvers.arrays import Floats, as_count, as_finite
from modalopt_solvers.errors import InputError


def table(
    table: ModalTable, *, ax: Target = None, max_units: int = 20, max_variables: int = 10, whole: bool = False
) -> Axes:
    """The first units and variables as a grid of histograms.

    The cells of a column share the range that is printed below it, and each is scaled to its own height.
    """
    if not isinstance(table, ModalTable):
        raise InputError(f"Expected a ModalTable; got {type(table).__name__}.")
    units = table.units[: as_count(max_units, "max_units")]
    variables = table.variables[: as_count(max_variables, "max_variables")]
    n, p = len(units), len(variables)
    width = float(np.clip(5.5 / p, 0.95, 1.8))
    ax = one_axes(ax, 0.4 + 0.075 * min(max(map(len, units)), 24) + width * p, 1.1 + 0.3 * n)
    polygons: list[Floats] = []
    stems: list[Floats] = []
    for j, column in enumerate(table.columns[:p]):
        outlines = [Outline.of(column, i) for i in range(n)]
        view = view_of(outlines, whole)
        for i, outline in enumerate(outlines):
            corners, tips = (
                points * [0.86, -0.8] + [j - 0.43, i + 0.4] for points in silhouette(outline, view)
            )
            polygons.append(corners)
            stems += [np.array([[x, i + 0.4], [x, y]]) for x, y in tips]
        ax.hlines(np.arange(n) + 0.4, j - 0.43, j + 0.43, color="#cccccc", linewidth=0.5, zorder=0)
        for side, label, align in zip((-0.43, 0.43), end_labels(view), ("left", "right"), strict=True):
            drop = 0.35 * (side > 0 and len(label) > 6)
            ax.text(j + side, n - 0.45 + drop, label, ha=align, va="top", fontsize="x-small", color=GREY)
    colour = COLOURS[0]
    ax.add_collection(
        PolyCollection(polygons, facecolor=to_rgba(colour, 0.4), edgecolor=colour, linewidth=0.5)
    )
    ax.add_collection(LineCollection(stems, color=colour, linewidth=1))
    ax.plot(*np.reshape(stems, (-1, 2, 2))[:, 1].T, "o", color=colour, markersize=2)
    ax.set(xlim=(-0.5, p - 0.5), ylim=(n + 0.2, -0.55), frame_on=False)
    ax.tick_params(length=0, labeltop=True, labelbottom=False, labelsize="small")
    ax.set_xticks(range(p), [fitted(name, int(12.5 * width), 3) for name in variables], **LITERAL)
    name_ticks(ax.yaxis, units, n, 24)
    ax.grid(False)
    cut = [
        f"the first {shown} of {count:,} {kind}"
        for shown, count, kind in zip((n, p), table.shape, ("units", "variables"), strict=True)
        if shown < count
    ]
    ax.set_xlabel(", ".join(cut), loc="right", fontsize="x-small", color=GREY)
    return ax


def correlation(matrix: Any, *, ax: Target = None) -> Axes:
    """A correlation matrix as a heat map. Given a table, its Wasserstein correlations."""
    matrix = statistics.correlation(matrix) if isinstance(matrix, ModalTable) else matrix
    values = as_finite(matrix, "matrix", 2)
    p = len(values)
    if not p or values.shape != (p, p) or np.abs(values).max() > 1 + 1e-9:
        raise InputError(
            "Give a table, or a square matrix with entries from -1 to 1 as from correlation(table)."
        )
    names = (
        matrix.names[0]
        if getattr(matrix, "names", ())
        else list(map(str, getattr(matrix, "columns", range(p))))
    )
    side, margin = np.clip(0.5 * p, 2.2, 5 if p <= 30 else 7), 0.065 * min(max(map(len, names)), 28)
    aspect: Any = "equal" if isinstance(ax, Axes) else "auto"  # A new figure is cut to fit, margins included.
    ax = one_axes(ax, side + margin + 1.3, side + margin + 0.3)
    image = ax.imshow(values, cmap="RdBu_r", vmin=-1, vmax=1, interpolation="none", aspect=aspect)
    bar = ax.figure.colorbar(image, cax=ax.inset_axes((1.03, 0, 0.15 / side, 1)), ticks=[-1, -0.5, 0, 0.5, 1])
    bar.set_label("correlation")
    bar.ax.tick_params(labelsize="small")
    ax.tick_params(length=0, labelsize="small" if p <= 30 else "x-small")
    slant = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"} if p <= 12 else {"rotation": 90}
    name_ticks(ax.xaxis, names, 64, 28, **slant)
    name_ticks(ax.yaxis, names, 64, 28)
    ax.spines[:].set_visible(False)
    ax.grid(False)
    if p <= 12:
        for (i, j), value in np.ndenumerate(values):
            text = f"{value:z.2f}".replace("-", "\N{MINUS SIGN}")
            ink = "white" if abs(value) > 0.6 else "black"
            ax.text(j, i, text, ha="center", va="center", fontsize="small", color=ink)
    return ax
