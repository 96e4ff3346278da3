"""The progress bars themselves, drawn by rich. Commands reach them through `progress.py`."""

import math
import time
from collections.abc import Iterable

import rich.progress
from rich.console import Console, RenderableType
from rich.text import Text

from modalopt_solvers.clock import Progress
from modalopt_solvers.result import relative_gap

BAR_WIDTH = 30
"""With its task and its count, a bar then fits in 80 columns."""


class Bars(rich.progress.Progress):
    """A display that vanishes when its work is done. A solve's figures have a line of their own."""

    def __init__(self) -> None:
        self.solve: SolveBar | None = None
        super().__init__(
            rich.progress.TextColumn("{task.description}", markup=False),
            rich.progress.BarColumn(BAR_WIDTH),
            rich.progress.TextColumn("{task.fields[share]}", markup=False),
            rich.progress.TimeElapsedColumn(),
            console=Console(stderr=True),
            transient=True,
            redirect_stdout=False,
        )

    def get_renderables(self) -> Iterable[RenderableType]:
        """rich calls this for each frame, so the time moves on while the solver reports nothing."""
        if self.solve:
            self.solve.tick()
        yield from super().get_renderables()
        if self.solve and self.solve.latest:
            yield Text(_figures(self.solve.latest))


class CountBar:
    """How many of `total` things are done. Without a total, the bar only moves."""

    def __init__(self, bars: Bars, task: str, total: int | None, things: str) -> None:
        self.bars = bars
        self.total = total
        self.things = things
        self.done = 0
        self.task = bars.add_task(task, total=total, share=self._share())

    def advance(self) -> None:
        self.done += 1
        self.bars.update(self.task, completed=self.done, share=self._share())

    def _share(self) -> str:
        if self.total is not None:
            return f"{self.done} of {self.total} {self.things}"
        return f"{self.done} done" if self.done else ""


class SolveBar:
    """The share of its time limit that a solve has used, and its latest report."""

    def __init__(self, bars: Bars, task: str, time_limit: float) -> None:
        self.bars = bars
        self.limit = time_limit if 0 < time_limit < math.inf else None
        self.started = time.monotonic()
        self.latest: Progress | None = None
        self.task = bars.add_task(task, total=self.limit, share="")
        bars.solve = self

    def show(self, now: Progress) -> None:
        self.started = time.monotonic() - now.seconds
        self.latest = now

    def tick(self) -> None:
        if self.limit is not None:
            used = min(time.monotonic() - self.started, self.limit)
            share = f"{used / self.limit:.0%} of {self.limit:g} s"
            self.bars.update(self.task, completed=used, share=share)


class FitBars:
    """The functions of a discriminant that are done, over the solve of the next one."""

    def __init__(self, bars: Bars, functions: int | None, time_limit: float) -> None:
        self.functions = CountBar(bars, "Fitting", functions, "functions")
        self.solve = SolveBar(bars, "Solving", time_limit)

    def show(self, now: Progress) -> None:
        if self.solve.latest and _starts_anew(self.solve.latest, now):
            self.functions.advance()
        self.solve.show(now)


def _starts_anew(before: Progress, now: Progress) -> bool:
    """Within one maximisation, the time and the value only rise, and the bound only falls."""
    return now.seconds < before.seconds or now.value < before.value or now.bound > before.bound


def _figures(now: Progress) -> str:
    gap = relative_gap(now.value, now.bound, floor=0)
    return f"value {now.value:.9g}   bound {now.bound:.9g}   gap {gap:.1e}"
