"""The limits of one solve, and its record of progress."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from numbers import Real
from typing import NamedTuple

from modalopt_solvers.errors import InputError


class Progress(NamedTuple):
    """The best value and the best proven bound at a moment of a solve."""

    seconds: float
    value: float
    bound: float


Callback = Callable[[Progress], None]


class OutOfTime(Exception):
    """Unwinds a search whose best solution and bound are kept elsewhere."""


class Clock:
    def __init__(
        self,
        gap: float,
        time_limit: float | None,
        callback: Callback | None = None,
        started: float | None = None,
    ) -> None:
        if not (isinstance(gap, Real) and 0 <= gap < float("inf")):
            raise InputError(f"gap must be a finite number of at least 0, such as 1e-6; got {gap!r}.")
        if time_limit is not None and not (isinstance(time_limit, Real) and time_limit >= 0):
            raise InputError(f"time_limit must be a number of seconds, at least 0; got {time_limit!r}.")
        self.gap, self.callback = float(gap), callback
        self.start = time.monotonic() if started is None else started
        self.deadline = self.start + (1e9 if time_limit is None else min(float(time_limit), 1e9))
        self.progress: list[Progress] = []
        self.interrupted = False

    @property
    def elapsed(self) -> float:
        return time.monotonic() - self.start

    @property
    def left(self) -> float:
        return self.deadline - time.monotonic()

    def tick(self, reserve: float = 0) -> None:
        """Stop the search once less than `reserve` seconds are left."""
        if self.left <= reserve:
            raise OutOfTime

    def report(self, value: float, bound: float) -> None:
        self.progress.append(Progress(self.elapsed, value, bound))
        if self.callback:
            self.callback(self.progress[-1])

    @contextmanager
    def stoppable(self) -> Iterator[None]:
        """Leave the block quietly at the time limit or on Ctrl-C, after which no time is left."""
        try:
            yield
        except OutOfTime:
            pass
        except KeyboardInterrupt:
            self.interrupted, self.deadline = True, time.monotonic()
