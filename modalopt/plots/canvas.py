"""What the plots share: their axes, their colours, and names that stay text."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
from matplotlib.axes import Axes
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
LITERAL: Style = {"parse_math": False, "usetex": False}
MOST_NAMED = len(COLOURS) * len(DASHES)


def style(number: int) -> Style:
    """A colour and a dash pattern. The first `MOST_NAMED` all differ, and neighbours do so in grey too."""
    turn, colour = divmod(number, len(COLOURS))
    return {"color": COLOURS[colour], "linestyle": DASHES[(turn + colour) % len(DASHES)]}


def fitted(name: object, width: int, lines: int = 1) -> str:
    """A name in at most `lines` lines. One that is too long loses its middle, as names often differ at the end."""
    text = "".join(c if c.isprintable() else " " for c in str(name))
    # A line ends after a separator if it can, and otherwise where it is full.
    pattern = rf".{{1,{width}}}$|.{{1,{width - 1}}}[ _./-]|.{{{width}}}"
    if len(wrapped := re.findall(pattern, text)) > lines:
        if len(text) > (room := width * lines):
            text = f"{text[: room // 2]}\N{HORIZONTAL ELLIPSIS}{text[room // 2 + 1 - room :]}"
        wrapped = [text[at : at + width] for at in range(0, len(text), width)]
    return "\n".join(line.rstrip() for line in wrapped)


def evenly(count: int, most: int) -> Ints:
    """At most `most` positions below `count`, evenly spread."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(np.int64)


def one_axes(ax: Target, width: float = 5.5, height: float = 3.4) -> Axes:
    """`ax` itself, or new axes in a figure of that many inches."""
    if isinstance(ax, Axes):
        return ax
    new = _figure(ax, width, height).add_subplot()
    new.spines[["top", "right"]].set_visible(False)
    return new


def many_axes(ax: Any, count: int) -> Array:
    """A flat array of `count` axes: the first of those given, or a new grid."""
    if ax is not None and not isinstance(ax, Figure):
        given = np.ravel(ax)
        if len(given) < count or not all(isinstance(one, Axes) for one in given):
            raise InputError(
                f"ax must hold {count} matplotlib axes, one for each variable; got {len(given)}."
            )
        return given[:count]
    columns = 2 if count == 4 else min(count, 3) if count <= 9 else 4 if count <= 20 else 6
    rows, (width, height) = -(-count // columns), (2.6, 2.1) if count <= 9 else (1.75, 1.3)
    figure = _figure(ax, max(columns * width, 4.5), rows * height + 0.7)
    grid = figure.add_gridspec(rows, columns)
    axes = np.array([figure.add_subplot(grid[i]) for i in range(count)])
    for one in axes:
        one.spines[["top", "right"]].set_visible(False)
        one.tick_params(labelsize="small" if count <= 9 else "x-small")
        one.locator_params(nbins=4 if count <= 9 else 3)
    return axes


def add_legend(owner: Axes | FigureBase, styles: Mapping[str, Style], **options: Any) -> None:
    """A legend, unless there are more entries than distinct styles."""
    if not 0 < len(styles) <= MOST_NAMED:
        return
    handles = [Line2D([], [], **line) for line in styles.values()]
    look: Style = {"edgecolor": "none", "fontsize": "small"}
    if isinstance(owner, Axes) and len(styles) > 6:  # Too large to find room among the curves.
        look |= {
            "loc": "upper left",
            "bbox_to_anchor": (1, 1),
            "fontsize": "x-small",
            "ncols": 1 + len(styles) // 17,
        }
    # The names go in afterwards, since matplotlib takes one that starts with "_" for hidden.
    legend = owner.legend(handles, ["name"] * len(handles), **(look | options))
    for text, name in zip(legend.get_texts(), styles, strict=True):
        text.set(text=fitted(name, 28), **LITERAL)


def add_note(ax: Axes, text: str) -> None:
    """A remark above the right corner, on what the plot leaves out."""
    ax.set_title(text, loc="right", fontsize="x-small", color=GREY)


def name_ticks(axis: Any, names: Sequence[str], most: int, width: int, **options: Any) -> None:
    """Label the positions 0, 1, ... of an axis, or every few of them if there are more than `most`."""
    shown = range(0, len(names), -(-len(names) // most))
    axis.set_ticks(shown, [fitted(names[i], width) for i in shown], **LITERAL, **options)


def _figure(given: object, width: float, height: float) -> Figure:
    if given is None:
        from matplotlib import pyplot

        given = pyplot.figure()
    if not isinstance(given, Figure) or given.axes:
        raise InputError(f"ax must be matplotlib axes, an empty Figure or None; got {type(given).__name__}.")
    given.set_size_inches(width, height)
    given.set_layout_engine("constrained", rect=(0, 0, 0.98, 1))  # Room for a title wider than its axes.
    return given
