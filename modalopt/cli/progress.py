"""Progress bars on standard error. Where that is no terminal, nothing is shown and rich is not loaded."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from modalopt_solvers.clock import Callback


@contextmanager
def working(task: str) -> Iterator[None]:
    """A moving bar and the time so far, for a step whose length is not known."""
    with counting(task, None, ""):
        yield


@contextmanager
def counting(task: str, total: int | None, things: str) -> Iterator[Callable[[], None]]:
    """A bar for `total` things. Call what it yields once each of them is done."""
    if not sys.stderr.isatty():
        yield lambda: None
        return
    from modalopt.cli.bars import Bars, CountBar

    with Bars() as bars:
        yield CountBar(bars, task, total, things).advance


@contextmanager
def solving(task: str, time_limit: float) -> Iterator[Callback | None]:
    """The `callback` of one solve. It shows the value, the bound, the gap and the share of the time limit."""
    if not sys.stderr.isatty():
        yield None
        return
    from modalopt.cli.bars import Bars, SolveBar

    with Bars() as bars:
        yield SolveBar(bars, task, time_limit).show


@contextmanager
def fitting(functions: int | None, time_limit: float) -> Iterator[Callback | None]:
    """The `callback` of a discriminant's solves, which run in turn. It also counts the functions."""
    if not sys.stderr.isatty():
        yield None
        return
    from modalopt.cli.bars import Bars, FitBars

    with Bars() as bars:
        yield FitBars(bars, functions, time_limit).show
