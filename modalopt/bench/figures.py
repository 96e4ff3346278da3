"""Performance profiles, and time against size."""

from collections.abc import Iterator

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from modalopt.bench.scoring import Table
from modalopt.plots.canvas import Style, Target, add_legend, evenly, one_axes, style


def performance_profile(table: Table, ax: Target = None) -> Axes:
    """Dolan and More's: the share of its instances that each solver solves within a factor of the fastest."""
    axes, styles, factors = one_axes(ax), _styles(table), dict[str, list[float]]()
    for runs in table.values():
        fastest = min((run.seconds for run in runs.values() if run.verdict == "solved"), default=np.inf)
        for name, run in runs.items():
            if run.counts:
                factors.setdefault(name, []).append(
                    run.seconds / fastest if run.verdict == "solved" else np.inf
                )
    end = 2 * max((factor for found in factors.values() for factor in found if factor < np.inf), default=1)
    for name, found in factors.items():
        steps = np.array([1, *sorted(factor for factor in found if factor < np.inf), end])
        axes.step(steps, np.less_equal.outer(found, steps).mean(axis=0), where="post", **styles[name])
    axes.set(
        xscale="log",
        xlim=(1, end),
        ylim=(-0.03, 1.03),
        xlabel="time / the fastest solver's time",
        ylabel="share solved",
    )
    add_legend(axes, styles, loc="upper left", bbox_to_anchor=(1, 1))
    return axes


def time_against_size(table: Table, ax: Target = None) -> Axes:
    """A dot for each solved run, and a cross at the time limit for each other."""
    axes, styles = one_axes(ax), _styles(table)
    for runs in table.values():
        for name, run in runs.items():
            if run.counts:
                axes.plot(
                    run.record["size"],
                    run.seconds,
                    "o" if run.verdict == "solved" else "x",
                    color=styles[name]["color"],
                )
    axes.set(xscale="log", yscale="log", xlabel="size (coefficients, units or rows)", ylabel="seconds")
    sizes = sorted({run.record["size"] for runs in table.values() for run in runs.values()})
    shown = [sizes[i] for i in evenly(len(sizes), 5)]
    axes.set_xticks(shown, [f"{size:,}" for size in shown], fontsize="small", rotation=30)
    axes.set_xticks([], minor=True)
    dots = {name: {"color": line["color"], "marker": "o", "linestyle": ""} for name, line in styles.items()}
    add_legend(axes, dots, loc="upper left", bbox_to_anchor=(1, 1))
    return axes


def figures(suites: dict[str, Table]) -> Iterator[tuple[str, Figure]]:
    for suite, table in suites.items():
        for caption, plot in (
            ("performance profile", performance_profile),
            ("time against size; a cross is unsolved", time_against_size),
        ):
            plot(table, figure := Figure())
            yield f"Suite {suite}: {caption}.", figure


def _styles(table: Table) -> dict[str, Style]:
    names = dict.fromkeys(name for runs in table.values() for name, run in runs.items() if run.counts)
    return {name: style(number) for number, name in enumerate(names)}
