"""The program that does one run. Its job comes in a file, and it reports each stage as a line of another."""

import json
import math
import pickle
import statistics
import sys
import time
import warnings
from contextlib import suppress
from enum import StrEnum
from pathlib import Path
from typing import Any, NamedTuple

from modalopt.bench.registry import Answer, Limits, RunStatus, Solver, TooLarge
from modalopt.bench.suites import WARM_UP, Instance

JOB_FILE = "job"
REPORTS_FILE = "stages"
MOST_REPEATS = 9
REPEAT_SECONDS = 1
"""A short run is repeated for up to this long, since a single short time is mostly noise."""
OUR_WARM_UP_SECONDS = 60
"""Our solvers must reach all their kernels, so that each is compiled."""
PEER_WARM_UP_SECONDS = 0.2
"""A peer only needs to load its libraries."""


class Job(NamedTuple):
    instance: Instance
    solver: Solver
    seed: int
    limits: Limits


class Stage(StrEnum):
    WARMING = "warming"
    RUNNING = "running"


def main(folder: Path) -> None:
    def report(**facts: Any) -> None:
        with (folder / REPORTS_FILE).open("a") as file:
            file.write(json.dumps(facts) + "\n")

    warnings.simplefilter("ignore")
    job: Job = pickle.loads((folder / JOB_FILE).read_bytes())
    data = job.instance.build(job.seed)
    report(stage=Stage.WARMING)
    _warm_up(job)
    report(stage=Stage.RUNNING)
    try:
        report(outcome=RunStatus.FINISHED, **_timed(job.solver, data, job.limits))
    except TooLarge as reason:
        report(outcome=RunStatus.TOO_LARGE, detail=str(reason))


def _warm_up(job: Job) -> None:
    seconds = OUR_WARM_UP_SECONDS if job.solver.ours else PEER_WARM_UP_SECONDS
    with suppress(Exception):  # A solver is judged on the instance alone.
        data = WARM_UP[job.instance.kind](0)
        job.solver.solve(data, Limits(job.limits.gap, seconds))


def _timed(solver: Solver, data: Any, limits: Limits) -> dict[str, float | str]:
    """The median time, and the figures that the solver gave."""
    times: list[float] = []
    while len(times) < MOST_REPEATS and sum(times) < REPEAT_SECONDS:
        start = time.perf_counter()
        answer = Answer(*solver.solve(data, limits))
        times.append(time.perf_counter() - start)
    value = answer.value() if callable(answer.value) else answer.value
    figures: dict[str, float | str] = {"seconds": statistics.median(times)}
    if value is not None:
        figures["value"] = _storable(float(value))
    if answer.bound is not None:
        figures["bound"] = _storable(float(answer.bound))
    return figures


def _storable(figure: float) -> float | str:
    """JSON has no infinity, so that is stored as text."""
    return figure if math.isfinite(figure) else str(figure)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
