"""Long calls into compiled libraries, made so that Ctrl-C and the time limit need not wait for them."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextvars import copy_context
from typing import TypeVar

from modalopt_solvers.clock import checkpoint
from modalopt_solvers.interrupts import LONG_CALL

Output = TypeVar("Output")

BRIEF = 1e8
"""A call of fewer arithmetic steps than this ends within about a tenth of a second, and is simply made."""
POLL_SECONDS = 0.02


def waited_for(call: Callable[[], Output], steps: float = BRIEF) -> Output:
    """The result of a call that releases the interpreter lock.

    numpy's linear algebra, SuperLU, Clarabel and scipy's `qr` and `lu_factor` do. scipy's `eigh`, `svd`, `lstsq`,
    `nnls` and `solve_triangular` do not, nor do most routines of its `lapack`, so nothing is gained for those.

    The call runs in a thread, while this one passes a `checkpoint` now and then. If that raises, it is left to
    end by itself, so it must change nothing that others use.
    """
    if steps < BRIEF:
        return call()
    outcome: Future[Output] = Future()

    def run() -> None:
        try:
            outcome.set_result(call())
        except BaseException as error:
            outcome.set_exception(error)

    checkpoint()
    thread = threading.Thread(target=copy_context().run, args=(run,), name=LONG_CALL)
    thread.start()
    while not outcome.done():
        thread.join(POLL_SECONDS)
        checkpoint()
    return outcome.result()
