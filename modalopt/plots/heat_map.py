"""A correlation matrix as a heat map."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from modalopt.data.table import ModalTable
from modalopt.geometry import statistics
from modalopt.plots.canvas import NAME_LENGTH, Style, Target, name_ticks, one_axes
from modalopt_solvers.arrays import Floats, as_finite
from modalopt_solvers.errors import InputError

ROUNDING = 1e-9
"""How far a computed correlation may lie beyond 1."""
MOST_PRINTED = 12
"""With up to this many variables, a cell has room for its number, and the names for a slant."""
MOST_IN_SMALL_MAP = 30
"""A map of more variables is larger, and has smaller names."""
MOST_TICKS = 64
"""More names would overlap even on the larger map."""
DARK = 0.6
"""The colour of a stronger correlation needs white print."""


def correlation(matrix: Any, *, ax: Target = None) -> Axes:
    """Draw a correlation matrix as a heat map.

    Parameters
    ----------
    matrix : ModalTable or array-like of shape (n_variables, n_variables)
        A table, whose Wasserstein correlations are drawn, or a matrix with entries from -1 to 1. The result of
        `modalopt.correlation` and a data frame bring their names.
    ax : matplotlib Axes, empty Figure or None, default None
        Where to draw. An empty figure is sized and filled, and None makes a new pyplot figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that hold the plot.

    Examples
    --------
    >>> import modalopt as mo
    >>> from matplotlib.figure import Figure
    >>> table = mo.datasets.flights()
    >>> ax = mo.plots.correlation(table, ax=Figure())
    >>> tuple(name.get_text() for name in ax.get_yticklabels()) == table.variables
    True
    """
    if isinstance(matrix, ModalTable):
        matrix = statistics.correlation(matrix)
    values = as_finite(matrix, "matrix", 2)
    p = len(values)
    if not p or values.shape != (p, p) or np.abs(values).max() > 1 + ROUNDING:
        raise InputError(
            "Give a table, or a square matrix with entries from -1 to 1 as from correlation(table)."
        )
    names = _names(matrix, p)
    small = p <= MOST_IN_SMALL_MAP

    # These sizes are in inches.
    side = np.clip(0.5 * p, 2.2, 5 if small else 7)
    names_width = 0.065 * min(max(map(len, names)), NAME_LENGTH)
    bar_width, bar_room, title_room = 0.15, 1.3, 0.3
    aspect: Any = "equal" if isinstance(ax, Axes) else "auto"  # A new figure is cut to fit, margins included.
    ax = one_axes(ax, side + names_width + bar_room, side + names_width + title_room)

    image = ax.imshow(values, cmap="RdBu_r", vmin=-1, vmax=1, interpolation="none", aspect=aspect)
    bar_axes = ax.inset_axes((1.03, 0, bar_width / side, 1))
    bar = ax.figure.colorbar(image, cax=bar_axes, ticks=[-1, -0.5, 0, 0.5, 1])
    bar.set_label("correlation")
    bar.ax.tick_params(labelsize="small")

    ax.tick_params(length=0, labelsize="small" if small else "x-small")
    slant: Style = {"rotation": 90}
    if p <= MOST_PRINTED:
        slant = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
        _print_values(ax, values)
    name_ticks(ax.xaxis, names, MOST_TICKS, **slant)
    name_ticks(ax.yaxis, names, MOST_TICKS)
    ax.spines[:].set_visible(False)
    ax.grid(False)
    return ax


def _names(matrix: Any, count: int) -> Sequence[str]:
    """Those of our own named matrix or of a data frame, or else numbers."""
    if getattr(matrix, "names", None):
        return list(matrix.names[0])
    return [str(name) for name in getattr(matrix, "columns", range(count))]


def _print_values(ax: Axes, values: Floats) -> None:
    for (i, j), value in np.ndenumerate(values):
        text = f"{value:z.2f}".replace("-", "\N{MINUS SIGN}")
        ink = "white" if abs(value) > DARK else "black"
        ax.text(j, i, text, ha="center", va="center", fontsize="small", color=ink)
