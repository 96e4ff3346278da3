"""Plots of one solve: how value and bound met, and the coefficients that it found."""

import numpy as np
from matplotlib.axes import Axes

from modalopt.plots.canvas import (
    COLOURS,
    GREY,
    Style,
    Target,
    add_legend,
    add_note,
    name_ticks,
    one_axes,
    style,
)
from modalopt_solvers.errors import InputError
from modalopt_solvers.result import Result

MOST_BARS = 40


def progress(result: Result, *, ax: Target = None) -> Axes:
    """The best value and the proven bound against time. The optimum lies in the band between them.

    A line starts where it becomes finite. An axis that spans over two decades is logarithmic.
    """
    if not isinstance(result, Result):
        raise InputError(f"Expected the result of a solve; got {type(result).__name__}.")
    record = np.array([*result.progress, (result.seconds, result.value, result.bound)])
    seconds, value, bound = np.where(np.isfinite(record), record, np.nan).T
    ax, styles = one_axes(ax), dict[str, Style]()
    for i, (name, line) in enumerate({"best value": value, "proven bound": bound}.items()):
        if not np.isnan(line).all():
            styles[name] = style(i) | {
                "marker": "os"[i],
                "markersize": 4 + 2 * i,
                "fillstyle": ("full", "none")[i],
            }
            changes = np.flatnonzero(np.append(True, line[1:] != line[:-1]))
            ax.step(seconds, line, where="post", markevery=changes[-50:].tolist(), **styles[name])
    ax.fill_between(seconds, value, bound, step="post", color=GREY, alpha=0.12, linewidth=0)
    finite = record[:, 1:][np.isfinite(record[:, 1:])]
    if len(finite) and 0 < 100 * finite.min() < finite.max():
        ax.set_yscale("log")
    elif len(finite):
        ax.ticklabel_format(axis="y", useOffset=False)
        if np.ptp(finite) < 1e-3 * (size := np.abs(finite).max()):
            ax.set_ylim(finite.min() - size / 100, finite.max() + size / 100)
    else:
        ax.set(yticks=[], xlim=(0, seconds[-1] or 1))
        ax.text(0.5, 0.5, "no finite value or bound", ha="center", color=GREY, transform=ax.transAxes)
    if 0 < 100 * seconds[0] < seconds[-1]:
        ax.set_xscale("log")
    else:
        ax.ticklabel_format(axis="x", useOffset=False)
        ax.locator_params("x", nbins=5)
    ax.set(xlabel="seconds", ylabel="objective")
    add_legend(ax, styles)
    add_note(ax, f"{result.status}" + f", gap {result.gap:.1e}" * bool(np.isfinite(result.gap)))
    return ax


def coefficients(result: Result, *, ax: Target = None) -> Axes:
    """The non-zero coefficients of a ratio as bars: a and b by variable for a discriminant, and otherwise x."""
    x = getattr(result, "x", None)
    if x is None:
        raise InputError("This result has no coefficients: give that of a ratio which has a solution.")
    variables = list(getattr(result, "a", ()))
    names, series = (variables, "ab") if variables else ([f"x[{i}]" for i in range(len(x))], "x")
    values = np.reshape(x, (len(series), -1))
    sizes = np.abs(values).max(axis=0)
    used = np.count_nonzero(sizes)
    shown = np.sort(np.argsort(-sizes, kind="stable")[: min(used, MOST_BARS)])
    ax, height = one_axes(ax, 5.5, 1.2 + 0.2 * len(shown)), 0.8 / len(series)
    for i, row in enumerate(values):
        ax.barh(np.arange(len(shown)) + (i + 0.5) * height - 0.4, row[shown], height, color=COLOURS[i])
    name_ticks(ax.yaxis, [names[j] for j in shown], MOST_BARS, 28)
    ax.tick_params("y", length=0, labelsize="small")
    ax.set(xlabel="coefficient", ylim=(len(shown) - 0.4, -0.6))
    if variables:
        add_legend(ax, {name: {"color": COLOURS[i], "linewidth": 5} for i, name in enumerate(series)})
    if len(shown) < len(names):
        others = f"the other {len(names) - used:,} are 0"
        add_note(ax, others if len(shown) == used else f"the {MOST_BARS} largest of {used:,} that are not 0")
    return ax
