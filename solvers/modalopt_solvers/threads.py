"""How many threads BLAS may use."""

from contextlib import AbstractContextManager, nullcontext
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController


@cache
def _controller() -> Any:
    import scipy.linalg  # noqa: F401  # The controller sees only the libraries that are loaded.

    return ThreadpoolController()


def blas_threads(size: int) -> AbstractContextManager[Any]:
    """One thread for matrices of this size unless they are large.

    numpy and scipy each bring a BLAS whose idle threads spin, and slow the other's small calls severalfold.
    """
    return _controller().limit(limits=1, user_api="blas") if size < 1500 else nullcontext()
