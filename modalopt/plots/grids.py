"""A table as a grid of small histograms. The cell of unit i and variable j is centred on (j, i)."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.colors import to_rgba

from modalopt.data.outline import Outline, View, end_labels, silhouette, view_of
from modalopt.data.table import ModalTable
from modalopt.plots.canvas import (
    COLOURS,
    GREY,
    LETTER_WIDTH,
    LITERAL,
    WIDTH,
    Style,
    Target,
    name_ticks,
    one_axes,
    wrapped,
)
from modalopt_solvers.arrays import Floats, as_count
from modalopt_solvers.errors import InputError

HALF_WIDTH = 0.43
HALF_HEIGHT = 0.4
"""Of a histogram, in cells. The rest is the space between two."""
COLUMN_INCHES = (0.95, 1.8)
"""The narrowest column that has room for the two ends of its range, and the widest that still looks like a cell."""
ROW_INCHES = 0.3
MARGIN_INCHES = (0.4, 1.1)
"""The width and the height that the figure needs beside its cells and the names of the units."""
LETTERS_PER_INCH = 12.5
"""In the name above a column."""
UNIT_NAME_LENGTH = 24
LONG_END_LABEL = 6
"""The upper end of a range is printed one line lower if it has more characters, so that the two do not meet."""
_SMALL_PRINT: Style = {"fontsize": "x-small", "color": GREY}


def table(
    table: ModalTable, *, ax: Target = None, max_units: int = 20, max_variables: int = 10, whole: bool = False
) -> Axes:
    """Draw the first units and variables as a grid of histograms.

    The cells of a column share the range that is printed below it, and each is scaled to its own height.

    Parameters
    ----------
    table : ModalTable
        The table to draw.
    ax : matplotlib Axes, empty Figure or None, default None
        Where to draw. An empty figure is sized and filled, and None makes a new pyplot figure.
    max_units : int, default 20
        The most rows.
    max_variables : int, default 10
        The most columns.
    whole : bool, default False
        Let a column's range hold every tail to its end. Otherwise it may leave out long tails.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that hold the plot.

    Examples
    --------
    >>> import modalopt as mo
    >>> from matplotlib.figure import Figure
    >>> ax = mo.plots.table(mo.datasets.flights(), max_units=5, ax=Figure())
    >>> ax.get_xlabel()
    'the first 5 of 174 units'
    """
    if not isinstance(table, ModalTable):
        raise InputError(f"Expected a ModalTable; got {type(table).__name__}.")
    units = table.units[: as_count(max_units, "max_units")]
    variables = table.variables[: as_count(max_variables, "max_variables")]
    n, p = len(units), len(variables)
    column_width = float(np.clip(WIDTH / p, *COLUMN_INCHES))
    names_width = LETTER_WIDTH * min(max(map(len, units)), UNIT_NAME_LENGTH)
    margin_width, margin_height = MARGIN_INCHES
    ax = one_axes(ax, margin_width + names_width + column_width * p, margin_height + ROW_INCHES * n)

    _draw_cells(ax, table, n, p, whole)
    ax.set(xlim=(-0.5, p - 0.5), ylim=(n + 0.2, -0.55), frame_on=False)
    ax.tick_params(length=0, labeltop=True, labelbottom=False, labelsize="small")
    headings = [wrapped(name, int(LETTERS_PER_INCH * column_width), lines=3) for name in variables]
    ax.set_xticks(range(p), headings, **LITERAL)
    name_ticks(ax.yaxis, units, n, UNIT_NAME_LENGTH)
    ax.grid(False)

    left_out = []
    if n < len(table):
        left_out.append(f"the first {n} of {len(table):,} units")
    if p < len(table.variables):
        left_out.append(f"the first {p} of {len(table.variables):,} variables")
    ax.set_xlabel(", ".join(left_out), loc="right", **_SMALL_PRINT)
    return ax


def _draw_cells(ax: Axes, table: ModalTable, n: int, p: int, whole: bool) -> None:
    """The shapes are gathered into collections, which matplotlib draws far faster than single ones."""
    cell_size = np.array([2 * HALF_WIDTH, -2 * HALF_HEIGHT])  # The vertical axis points down.
    baselines = np.arange(n) + HALF_HEIGHT
    polygons: list[Floats] = []
    stems: list[Floats] = []
    for j, column in enumerate(table.columns[:p]):
        outlines = [Outline.of(column, i) for i in range(n)]
        view = view_of(outlines, whole)
        for outline, baseline in zip(outlines, baselines, strict=True):
            origin = np.array([j - HALF_WIDTH, baseline])
            corners, atoms = silhouette(outline, view)
            polygons.append(corners * cell_size + origin)
            stems += [np.array([[x, baseline], [x, y]]) for x, y in atoms * cell_size + origin]
        ax.hlines(baselines, j - HALF_WIDTH, j + HALF_WIDTH, color="#cccccc", linewidth=0.5, zorder=0)
        _print_range(ax, view, j, below=n - 0.45)
    colour = COLOURS[0]
    ax.add_collection(
        PolyCollection(polygons, facecolor=to_rgba(colour, 0.4), edgecolor=colour, linewidth=0.5)
    )
    ax.add_collection(LineCollection(stems, color=colour, linewidth=1))
    tips = np.reshape([tip for _, tip in stems], (-1, 2))
    ax.plot(tips[:, 0], tips[:, 1], "o", color=colour, markersize=2)


def _print_range(ax: Axes, view: View, column: int, below: float) -> None:
    low, high = end_labels(view)
    ax.text(column - HALF_WIDTH, below, low, ha="left", va="top", **_SMALL_PRINT)
    if len(high) > LONG_END_LABEL:
        below += 0.35
    ax.text(column + HALF_WIDTH, below, high, ha="right", va="top", **_SMALL_PRINT)
