"""The use of several cores: independent solves, and the threads of BLAS."""

import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from functools import cache
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

from modalopt_solvers.errors import InputError

Job = TypeVar("Job")
Outcome = TypeVar("Outcome")


def run_jobs(
    function: Callable[[Job], Outcome], jobs: Iterable[Job], n_jobs: int | None, prefer: str | None = None
) -> Iterator[Outcome]:
    """`map`, on joblib's active backend, which may be a Dask cluster. Jobs are drawn as workers come free."""
    if n_jobs is not None and (not isinstance(n_jobs, int) or n_jobs == 0):
        raise InputError(f"n_jobs must be a number of workers, or -1 for all cores; got {n_jobs!r}.")
    if worker_count(n_jobs) == 1:
        return map(function, jobs)
    from joblib import Parallel, delayed
    from joblib.parallel import get_active_backend

    streaming = get_active_backend(prefer=prefer)[0].supports_return_generator
    run = Parallel(n_jobs, prefer=prefer, batch_size=1, return_as="generator" if streaming else "list")
    outcomes: Iterable[Outcome] = run(map(delayed(function), jobs))
    return iter(outcomes)


def worker_count(n_jobs: int | None) -> int:
    if n_jobs == 1 or (n_jobs is None and "joblib" not in sys.modules):  # Then no backend is active.
        return 1
    from joblib import effective_n_jobs

    return int(effective_n_jobs(n_jobs))


@cache
def _controller() -> Any:
    import scipy.linalg  # noqa: F401  # The controller sees only the libraries that are loaded.

    return ThreadpoolController()


def blas_threads(size: int) -> AbstractContextManager[Any]:
    """One thread for matrices of this size unless they are large.

    numpy and scipy each bring a BLAS whose idle threads spin, and slow the other's small calls severalfold.
    """
    return _controller().limit(limits=1, user_api="blas") if size < 1500 else nullcontext()
