"""What the plots share: their axes, their colours, and names that stay text. Sizes are in inches."""

import math
import re
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure, FigureBase
from matplotlib.lines import Line2D

from modalopt_solvers.arrays import Array, Ints
from modalopt_solvers.errors import InputError

Target: TypeAlias = Axes | Figure | None
Style: TypeAlias = dict[str, Any]

COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
"""Okabe and Ito's palette for colour-blind readers, without its yellow."""
DASHES = ("-", (0, (4, 1.5)), (0, (1, 1)), (0, (5, 1.5, 1, 1.5)))
GREY = "#666666"
MOST_NAMED = len(COLOURS) * len(DASHES)
"""The number of curves that a legend can tell apart."""
LITERAL: Style = {"parse_math": False, "usetex": False}
"""For users' text, so that a name such as $x$ is not read as a formula."""
BESIDE: Style = {"loc": "upper left", "bbox_to_anchor": (1, 1)}
"""Puts a legend to the right of its axes."""

WIDTH = 5.5
HEIGHT = 3.4
"""A plot of this size fits the text of a printed page."""
NAME_LENGTH = 28
"""The characters of a name in a legend or on an axis. More would crowd out the plot."""
LETTER_WIDTH = 0.075
"""Of an average character in the small font."""
MOST_LARGE_PANELS = 9
"""A grid of more panels has smaller ones, with smaller text."""
MOST_INSIDE = 6
"""A legend of more entries finds no room among the curves."""
LEGEND_ROWS = 17
"""A legend beside the axes is too tall for them with this many rows."""


def style(number: int) -> Style:
    """A colour and a dash pattern. The first `MOST_NAMED` all differ, and neighbours do so in grey too."""
    turn, colour = divmod(number, len(COLOURS))
    return {"color": COLOURS[colour], "linestyle": DASHES[(turn + colour) % len(DASHES)]}


def wrapped(name: object, width: int, lines: int = 1) -> str:
    """A name in at most `lines` lines. One that is too long loses its middle, as names often differ at the end."""
    text = "".join(letter if letter.isprintable() else " " for letter in str(name))
    last_line = rf".{{1,{width}}}$"
    up_to_a_separator = rf".{{1,{width - 1}}}[ _./-]"
    full_line = rf".{{{width}}}"
    parts = re.findall(f"{last_line}|{up_to_a_separator}|{full_line}", text)
    if len(parts) > lines:
        text = _without_middle(text, width * lines)
        parts = [text[start : start + width] for start in range(0, len(text), width)]
    return "\n".join(part.rstrip() for part in parts)


def evenly(count: int, most: int) -> Ints:
    """At most `most` positions below `count`, evenly spread."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(np.int64)


def one_axes(ax: Target, width: float = WIDTH, height: float = HEIGHT) -> Axes:
    """`ax` itself, or new axes in a figure of that size."""
    if isinstance(ax, Axes):
        return ax
    new = _figure(ax, width, height).add_subplot()
    new.spines[["top", "right"]].set_visible(False)
    return new


def many_axes(ax: Any, count: int) -> Array:
    """A flat array of `count` axes: the first of those given, or a new grid."""
    if ax is None or isinstance(ax, Figure):
        return _new_grid(ax, count)
    given = np.ravel(ax)
    if len(given) < count or not all(isinstance(one, Axes) for one in given):
        raise InputError(f"ax must hold {count} matplotlib axes, one for each variable; got {len(given)}.")
    return given[:count]


def add_legend(owner: Axes | FigureBase, styles: Mapping[str, Style], **options: Any) -> None:
    """A legend, unless there are more entries than distinct styles."""
    if not 0 < len(styles) <= MOST_NAMED:
        return
    handles = [Line2D([], [], **line) for line in styles.values()]
    look: Style = {"edgecolor": "none", "fontsize": "small"}
    if isinstance(owner, Axes) and len(styles) > MOST_INSIDE:
        look |= BESIDE | {"fontsize": "x-small", "ncols": 1 + len(styles) // LEGEND_ROWS}
    # The names go in afterwards, since matplotlib takes one that starts with "_" for hidden.
    legend = owner.legend(handles, ["name"] * len(handles), **(look | options))
    for text, name in zip(legend.get_texts(), styles, strict=True):
        text.set(text=wrapped(name, NAME_LENGTH), **LITERAL)


def add_note(ax: Axes, text: str) -> None:
    """A remark above the right corner, on what the plot leaves out."""
    ax.set_title(text, loc="right", fontsize="x-small", color=GREY)


def name_ticks(axis: Axis, names: Sequence[str], most: int, width: int = NAME_LENGTH, **options: Any) -> None:
    """Label the positions 0, 1, ... of an axis, or every few of them if there are more than `most`."""
    step = max(math.ceil(len(names) / most), 1)
    shown = range(0, len(names), step)
    axis.set_ticks(shown, [wrapped(names[i], width) for i in shown], **LITERAL, **options)


def _without_middle(text: str, length: int) -> str:
    if len(text) <= length:
        return text
    head = length // 2
    tail = length - head - 1
    return f"{text[:head]}\N{HORIZONTAL ELLIPSIS}{text[-tail:]}"


def _new_grid(target: Figure | None, count: int) -> Array:
    large = count <= MOST_LARGE_PANELS
    columns = _grid_columns(count)
    rows = math.ceil(count / columns)
    panel_width, panel_height = (2.6, 2.1) if large else (1.75, 1.3)
    legend_width, legend_height = 4.5, 0.7
    figure = _figure(target, max(columns * panel_width, legend_width), rows * panel_height + legend_height)
    grid = figure.add_gridspec(rows, columns)
    axes = np.array([figure.add_subplot(grid[i]) for i in range(count)])
    for panel in axes:
        panel.spines[["top", "right"]].set_visible(False)
        panel.tick_params(labelsize="small" if large else "x-small")
        panel.locator_params(nbins=4 if large else 3)
    return axes


def _grid_columns(count: int) -> int:
    """So that the grid is about as tall as it is wide, and no wider than a page."""
    if count == 4:
        return 2
    if count <= MOST_LARGE_PANELS:
        return min(count, 3)
    return 4 if count <= 20 else 6


def _figure(given: object, width: float, height: float) -> Figure:
    if given is None:
        from matplotlib import pyplot  # It starts a backend, which a given figure does not need.

        given = pyplot.figure()
    if not isinstance(given, Figure) or given.axes:
        raise InputError(f"ax must be matplotlib axes, an empty Figure or None; got {type(given).__name__}.")
    given.set_size_inches(width, height)
    given.set_layout_engine("constrained", rect=(0, 0, 0.98, 1))  # Room for a title wider than its axes.
    return given
