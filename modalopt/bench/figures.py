"""Performance profiles, and time against size. Both show the first seed, which every solver has."""

import math
from collections import defaultdict
from collections.abc import Iterator

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from modalopt.bench.scoring import SuiteScores
from modalopt.plots.canvas import BESIDE, Style, Target, add_legend, evenly, one_axes, style

MOST_SIZE_TICKS = 5
"""More labels of long numbers would overlap."""


def figures(suites: dict[str, SuiteScores]) -> Iterator[tuple[str, Figure]]:
    """Both plots of each suite, with their captions."""
    for suite, scores in suites.items():
        for caption, plot in (
            ("performance profile", performance_profile),
            ("time against size; a cross is unsolved", time_against_size),
        ):
            figure = Figure()
            plot(scores, figure)
            yield f"Suite {suite}: {caption}.", figure


def performance_profile(scores: SuiteScores, ax: Target = None) -> Axes:
    """Dolan and More's: the share of its instances that each solver solves within a factor of the fastest."""
    axes = one_axes(ax)
    styles = _styles(scores)
    factors = _factors(scores)
    finite = {name: sorted(filter(math.isfinite, own)) for name, own in factors.items()}
    slowest = max((own[-1] for own in finite.values() if own), default=1)
    end = 2 * slowest  # Room to see the height at which each curve ends.
    for name, own in factors.items():
        steps = np.array([1, *finite[name], end])
        shares = np.less_equal.outer(own, steps).mean(axis=0)
        axes.step(steps, shares, where="post", **styles[name])
    axes.set(xscale="log", xlim=(1, end), xlabel="time / the fastest solver's time")
    axes.set(ylim=(-0.03, 1.03), ylabel="share solved")
    add_legend(axes, styles, **BESIDE)
    return axes


def time_against_size(scores: SuiteScores, ax: Target = None) -> Axes:
    """A dot for each solved run, and a cross at the time limit for each other."""
    axes = one_axes(ax)
    styles = _styles(scores)
    for runs, *_ in scores.values():
        for name, run in runs.items():
            if run.ran:
                marker = "o" if run.solved else "x"
                axes.plot(run.record["size"], run.seconds, marker, color=styles[name]["color"])
    axes.set(
        xscale="log", yscale="log", xlabel="size (coefficients, subsets, units or rows)", ylabel="seconds"
    )
    sizes = sorted({run.record["size"] for runs, *_ in scores.values() for run in runs.values()})
    shown = [sizes[i] for i in evenly(len(sizes), MOST_SIZE_TICKS)]
    axes.set_xticks(shown, [f"{size:,}" for size in shown], fontsize="small", rotation=30)
    axes.set_xticks([], minor=True)
    dots = {name: {"color": line["color"], "marker": "o", "linestyle": ""} for name, line in styles.items()}
    add_legend(axes, dots, **BESIDE)
    return axes


def _factors(scores: SuiteScores) -> dict[str, list[float]]:
    """For each solver, its time over the fastest one's on each instance. That is infinite where it failed."""
    factors = defaultdict(list)
    for runs, *_ in scores.values():
        fastest = min((run.seconds for run in runs.values() if run.solved), default=math.inf)
        for name, run in runs.items():
            if run.ran:
                factors[name].append(run.seconds / fastest if run.solved else math.inf)
    return factors


def _styles(scores: SuiteScores) -> dict[str, Style]:
    names = dict.fromkeys(name for runs, *_ in scores.values() for name, run in runs.items() if run.ran)
    return {name: style(number) for number, name in enumerate(names)}
