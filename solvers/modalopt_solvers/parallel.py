"""Threads for compiled kernels that release the interpreter lock."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Output = TypeVar("Output")

WORTH_THREADS = 1_000_000


def in_threads(job: Callable[[Item], Output], items: Iterable[Item], steps: float) -> list[Output]:
    """`job` of each item, in order. `steps` estimates all the work; a little stays in this thread."""
    if steps < WORTH_THREADS:
        return list(map(job, items))
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    with ThreadPoolExecutor(min(cores, 8)) as pool:
        return list(pool.map(job, items))


def in_slices(job: Callable[[slice], Output], count: int, steps: float) -> list[Output]:
    """`job` of slices that cover `count` items. The slices do not depend on the number of cores."""
    size = max(1, count if steps < WORTH_THREADS else -(-count // 16))
    return in_threads(job, (slice(at, min(at + size, count)) for at in range(0, count, size)), steps)
