"""One run, in a process of its own. The job comes in a file, and each stage is reported as a line of another."""

import json
import math
import pickle
import statistics
import sys
import time
import warnings
from contextlib import suppress
from pathlib import Path
from typing import Any

from modalopt.bench.registry import Answer, Limits, Solver, TooLarge
from modalopt.bench.suites import WARM_UP, Instance


def _timed(solver: Solver, data: Any, limits: Limits) -> dict[str, Any]:
    """A short run is repeated for up to a second, and its median counts."""
    times: list[float] = []
    while len(times) < 9 and sum(times) < 1:
        start = time.perf_counter()
        answer = Answer(*solver.solve(data, limits))
        times.append(time.perf_counter() - start)
    figures = {"value": answer.value() if callable(answer.value) else answer.value, "bound": answer.bound}
    # JSON has no infinity, so it is stored as text.
    stored = {
        name: float(x) if math.isfinite(x) else str(float(x)) for name, x in figures.items() if x is not None
    }
    return {"outcome": "finished", "seconds": statistics.median(times), **stored}


def main(folder: Path) -> None:
    def report(**facts: Any) -> None:
        with (folder / "stages").open("a") as file:
            file.write(json.dumps(facts) + "\n")

    warnings.simplefilter("ignore")
    job: tuple[Instance, Solver, int, Limits] = pickle.loads((folder / "job").read_bytes())
    instance, solver, seed, limits = job
    data = instance.build(seed)
    with suppress(Exception):  # A solver is judged on the instance alone.
        report(stage="warming")
        solver.solve(WARM_UP[instance.kind](0), Limits(limits.gap, 60 if solver.ours else 0.2))
    report(stage="running")
    try:
        report(**_timed(solver, data, limits))
    except TooLarge as reason:
        report(outcome="too large", detail=str(reason))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
