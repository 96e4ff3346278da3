"""The limits of one solve, and its record of progress."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from modalopt_solvers.arrays import as_amount
from modalopt_solvers.errors import InputError

LONGEST = 1e9
"""In seconds. It stands in for no limit, since outside solvers need a finite one."""


class Progress(NamedTuple):
    """The best value and the best proven bound at a moment of a solve.

    Attributes
    ----------
    seconds : float
        Since the solve began.
    value : float
        Of the best solution so far.
    bound : float
        The best that is proved so far.

    Examples
    --------
    >>> import modalopt as mo
    >>> result = mo.FractionalProblem([[2, 0], [0, 1]], [[1, 0], [0, 1]]).solve()
    >>> round(float(result.progress[-1].value), 4)
    2.0
    """

    seconds: float
    value: float
    bound: float


Callback = Callable[[Progress], None]


class OutOfTime(Exception):
    """Unwinds a search whose best solution and bound are kept elsewhere."""


class Clock:
    """The gap and the time that a solve is given. `started` is the `time.monotonic` from which that counts."""

    def __init__(
        self,
        gap: float,
        time_limit: float | None,
        callback: Callback | None = None,
        started: float | None = None,
    ) -> None:
        self.gap, self.callback = as_amount(gap, "gap"), callback
        if not (callback is None or callable(callback)):
            raise InputError(f"callback must be a function of one argument; got {callback!r}.")
        limit = math.inf if time_limit is None else as_amount(time_limit, "time_limit", math.inf)
        self.start = time.monotonic() if started is None else started
        self.deadline = self.start + min(limit, LONGEST)
        self.progress: list[Progress] = []
        self.limit = limit
        self.interrupted = False
        self.ran_out = False
        """Whether some step was given up for lack of time."""

    @property
    def elapsed(self) -> float:
        return time.monotonic() - self.start

    @property
    def left(self) -> float:
        return self.deadline - time.monotonic()

    def tick(self, reserve: float = 0) -> None:
        """Stop the search once less than `reserve` seconds are left."""
        if self.left <= reserve:
            self.ran_out = True
            raise OutOfTime

    def allows(self, seconds: float) -> bool:
        """Whether to begin a step of about this length."""
        if seconds > self.left:
            self.ran_out = True
            return False
        return True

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
            self.interrupted = True
            self.deadline = time.monotonic()
