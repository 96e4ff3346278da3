"""Plots of one solve: how value and bound met, and the coefficients that it found."""

import numpy as np
from matplotlib.axes import Axes

from modalopt.plots.canvas import (
    COLOURS,
    GREY,
    WIDTH,
    Style,
    Target,
    add_legend,
    add_note,
    name_ticks,
    one_axes,
    style,
)
from modalopt_solvers.arrays import Floats
from modalopt_solvers.errors import InputError
from modalopt_solvers.result import Result

MOST_BARS = 40
"""As many rows as fit on a page."""
MOST_MARKERS = 50
"""Only the last changes of a line are marked, since more markers would merge."""
LOGARITHMIC_SPAN = 100
"""An axis whose ends differ by more than this factor is logarithmic."""
FLAT_SPAN = 1e-3
"""Figures that differ by less than this share of their size are drawn as flat, and not magnified."""
ROW_FILL = 0.8
"""The share of its row that a variable's bars take."""
_VALUE: Style = style(0) | {"marker": "o", "markersize": 4, "fillstyle": "full"}
_BOUND: Style = style(1) | {"marker": "s", "markersize": 6, "fillstyle": "none"}


def progress(result: Result, *, ax: Target = None) -> Axes:
    """Draw the best value and the proven bound against time. The optimum lies in the band between them.

    A line starts where it becomes finite. An axis that spans over two decades is logarithmic.

    Parameters
    ----------
    result : Result
        What any problem's `solve` returned.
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
    >>> result = mo.DiscriminantProblem(mo.datasets.flights(), "class").solve()
    >>> ax = mo.plots.progress(result, ax=Figure())
    >>> [name.get_text() for name in ax.get_legend().get_texts()]
    ['best value', 'proven bound']
    """
    if not isinstance(result, Result):
        raise InputError(f"Expected the result of a solve; got {type(result).__name__}.")
    record = np.array([*result.progress, (result.seconds, result.value, result.bound)])
    record[~np.isfinite(record)] = np.nan  # matplotlib leaves these out.
    seconds, values, bounds = record.T
    ax = one_axes(ax)
    legend = {}
    for name, line, look in [("best value", values, _VALUE), ("proven bound", bounds, _BOUND)]:
        if not np.isnan(line).all():
            changes = np.flatnonzero(np.append(True, line[1:] != line[:-1]))
            ax.step(seconds, line, where="post", markevery=changes[-MOST_MARKERS:].tolist(), **look)
            legend[name] = look
    ax.fill_between(seconds, values, bounds, step="post", color=GREY, alpha=0.12, linewidth=0)

    figures = np.concatenate([values, bounds])
    if legend:
        _scale_objective(ax, figures[~np.isnan(figures)])
    else:
        ax.set(yticks=[], xlim=(0, seconds[-1] or 1))
        ax.text(0.5, 0.5, "no finite value or bound", ha="center", color=GREY, transform=ax.transAxes)
    _scale_time(ax, seconds)
    ax.set(xlabel="seconds", ylabel="objective")
    add_legend(ax, legend)
    note = str(result.status)
    if np.isfinite(result.gap):
        note += f", gap {result.gap:.1e}"
    add_note(ax, note)
    return ax


def coefficients(result: Result, *, ax: Target = None) -> Axes:
    """Draw the coefficients that are not 0 as bars. Of more than 40, the largest are drawn.

    Parameters
    ----------
    result : Result
        A solve that found a solution. A discriminant or a regression has bars for a and b by variable, and any
        other ratio has a bar for each entry of x.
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
    >>> result = mo.DiscriminantProblem(mo.datasets.flights(), "class").solve()
    >>> ax = mo.plots.coefficients(result, ax=Figure())
    >>> [name.get_text() for name in ax.get_legend().get_texts()]
    ['a', 'b']
    """
    names, series = _coefficients(result)
    sizes = np.abs(list(series.values())).max(axis=0)
    used = int(np.count_nonzero(sizes))
    largest_first = np.argsort(-sizes, kind="stable")
    shown = np.sort(largest_first[: min(used, MOST_BARS)])

    ax = one_axes(ax, WIDTH, height=1.2 + 0.2 * len(shown))
    thickness = ROW_FILL / len(series)
    for i, values in enumerate(series.values()):
        offset = (i + 0.5) * thickness - ROW_FILL / 2
        ax.barh(np.arange(len(shown)) + offset, values[shown], thickness, color=COLOURS[i])
    name_ticks(ax.yaxis, [names[j] for j in shown], MOST_BARS)
    ax.tick_params("y", length=0, labelsize="small")
    ax.set(xlabel="coefficient", ylim=(len(shown) - 0.4, -0.6))
    if len(series) > 1:
        add_legend(ax, {name: {"color": COLOURS[i], "linewidth": 5} for i, name in enumerate(series)})
    if len(shown) < used:
        add_note(ax, f"the {MOST_BARS} largest of {used:,} that are not 0")
    elif used < len(names):
        add_note(ax, f"the other {len(names) - used:,} are 0")
    return ax


def _coefficients(result: Result) -> tuple[list[str], dict[str, Floats]]:
    """The name of each row of bars, and the values of each series."""
    x = getattr(result, "x", None)
    if x is None:
        raise InputError("This result has no coefficients: give that of a ratio which has a solution.")
    variables = list(getattr(result, "a", ()))
    if not variables:
        return [f"x[{i}]" for i in range(len(x))], {"x": x}
    a, b = np.split(x[: 2 * len(variables)], 2)  # A regression's intercept follows them.
    return variables, {"a": a, "b": b}


def _scale_objective(ax: Axes, figures: Floats) -> None:
    low, high = figures.min(), figures.max()
    if 0 < LOGARITHMIC_SPAN * low < high:
        ax.set_yscale("log")
        return
    ax.ticklabel_format(axis="y", useOffset=False)
    size = np.abs(figures).max()
    if high - low < FLAT_SPAN * size:
        margin = size / 100
        ax.set_ylim(low - margin, high + margin)


def _scale_time(ax: Axes, seconds: Floats) -> None:
    if 0 < LOGARITHMIC_SPAN * seconds[0] < seconds[-1]:
        ax.set_xscale("log")
    else:
        ax.ticklabel_format(axis="x", useOffset=False)
        ax.locator_params("x", nbins=5)
