"""One timed run of one solver on one instance, in that solver's own process."""

import gc
import os
import time
from contextlib import suppress
from copy import copy
from functools import partial
from typing import Any, NamedTuple

from threadpoolctl import threadpool_info

from modalopt.bench.isolation import MIB, Worker
from modalopt.bench.records import Record, storable
from modalopt.bench.registry import Answer, Limits, RunStatus, Solver, TooLarge
from modalopt.bench.suites import LARGE, WARM_UP, Instance
from modalopt.bench.worker import Report, Stage
from modalopt_solvers.errors import InputError

OVERRUN_FACTOR = 1.2
OVERRUN_SECONDS = 3
"""A solver looks at its clock only between steps, so it is stopped from outside only this far past its limit."""
LEAST_WARM_UP_SECONDS = 10
"""A peer's imports need this much, however short the limit."""
MOST_REPEATS = 5
REPEAT_SECONDS = 1
"""A short run is repeated for up to this long, since a single short time is mostly noise."""
OUR_WARM_UP_SECONDS = 60
"""Our solvers must reach all their kernels, so that each is compiled."""
LARGE_WARM_UP_SECONDS = 2
"""A solve of a large table takes whatever time it is given."""
PEER_WARM_UP_SECONDS = (0.2, 0.2)
"""A peer may spend its first warm-up on imports, and reach its later steps only in the second."""
POLL_SECONDS = 0.05
"""Most runs are short, so a longer wait for each would add up."""


class Job(NamedTuple):
    instance: Instance
    solver: Solver
    seed: int
    limits: Limits


class Stopwatch:
    """It keeps a warm process for each solver of the present kind, until that solver fails or `close` is called."""

    def __init__(self, memory_limit: float) -> None:
        self._memory_limit = memory_limit
        self._kind = ""
        self._workers: dict[str, Worker] = {}

    def run(self, job: Job) -> Record:
        """How the run ended, its figures, and the peak memory of its process."""
        if job.solver.kind != self._kind:
            self.close()
            self._kind = job.solver.kind
        name = job.solver.name
        cold = name not in self._workers
        if cold:
            self._workers[name] = Worker(self._memory_limit, POLL_SECONDS)
        worker = self._workers[name]

        running = overrun(job.limits.seconds)
        allowances = {Stage.SOLVING: running}
        if not job.solver.ours:  # Only ours compile while they warm up, which counts as setup.
            allowances[Stage.WARMING] = max(running, LEAST_WARM_UP_SECONDS)
        worker.submit(partial(_run, job, cold))
        failure = worker.follow(allowances)
        if failure:
            self._workers.pop(name).close()
        figures = {name: fact for name, fact in worker.facts.items() if name != "stage"}
        peak = max(worker.peaks.values(), default=worker.memory)
        return figures | failure | {"peak_mib": round(peak / MIB)}

    def close(self) -> None:
        while self._workers:
            self._workers.popitem()[1].close()


def overrun(time_limit: float) -> float:
    """The seconds after which a solve is stopped from outside."""
    return OVERRUN_FACTOR * time_limit + OVERRUN_SECONDS


def _run(job: Job, cold: bool, report: Report) -> Record:
    _free_large_garbage(job)
    data = job.instance.build(job.seed)
    if cold:
        report(stage=Stage.WARMING)
        _warm_up(job)

    def measure(report: Report) -> Record:
        _free_large_garbage(job)
        report(stage=Stage.SOLVING)
        return {"outcome": RunStatus.FINISHED, **_timed(job.solver, data, job.limits)}

    try:
        if not job.solver.ours:
            return measure(report)
        from modalopt.bench.warming import without_compiling  # It loads numba.

        return without_compiling(measure, report)
    except TooLarge as reason:
        return {"outcome": RunStatus.TOO_LARGE, "detail": str(reason)}


def _free_large_garbage(job: Job) -> None:
    """An earlier solve may have left gigabytes in reference cycles, which would count against the memory limit."""
    if job.instance.kind == LARGE:
        gc.collect()


def _warm_up(job: Job) -> None:
    kind = job.instance.kind
    our_seconds = LARGE_WARM_UP_SECONDS if kind == LARGE else OUR_WARM_UP_SECONDS
    with suppress(Exception):  # A solver is judged on the instance alone.
        for seconds in [our_seconds] if job.solver.ours else PEER_WARM_UP_SECONDS:
            job.solver.solve(WARM_UP[kind](0), Limits(job.limits.gap, seconds))


def _timed(solver: Solver, data: Any, limits: Limits) -> dict[str, float | str]:
    """The median time, the processor time of that repeat, the threads, and the figures that the solver gave."""
    times: list[tuple[float, float]] = []
    while len(times) < MOST_REPEATS and sum(seconds for seconds, _ in times) < REPEAT_SECONDS:
        fresh = copy(data)  # Without the matrices that an earlier repeat has computed.
        cpu_start, start = _cpu_seconds(), time.perf_counter()
        returned = solver.solve(fresh, limits)
        times.append((time.perf_counter() - start, _cpu_seconds() - cpu_start))
    if not isinstance(returned, tuple):
        raise InputError(f"The solver returned {type(returned).__name__}. Return Answer(value, bound).")
    answer = Answer(*returned)
    seconds, cpu_seconds = sorted(times)[(len(times) - 1) // 2]
    threads = max((pool["num_threads"] for pool in threadpool_info()), default=1)
    value = answer.value() if callable(answer.value) else answer.value
    figures: dict[str, float | str] = {"seconds": seconds, "cpu_seconds": cpu_seconds, "threads": threads}
    if value is not None:
        figures["value"] = storable(float(value))
    if answer.bound is not None:
        figures["bound"] = storable(float(answer.bound))
    return figures


def _cpu_seconds() -> float:
    """Of all threads of this process, and of its children that have ended."""
    used = os.times()
    return time.process_time() + used.children_user + used.children_system
