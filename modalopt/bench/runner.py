"""Runs under limits of time and memory, and the file that keeps their results."""

import json
import os
import platform
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from importlib import metadata
from pathlib import Path
from typing import Any, TypeAlias

from modalopt import __version__
from modalopt.bench.registry import Limits, Solver
from modalopt.bench.suites import GAPS, Instance
from modalopt_solvers.archive import PathLike
from modalopt_solvers.errors import InputError, require

Record: TypeAlias = dict[str, Any]

KEY = ("suite", "instance", "solver", "seed", "time_limit", "memory_limit", "machine")
PACKAGES = (
    "numpy scipy numba cvxpy scs clarabel highspy pyomo pyscipopt gurobipy scikit-learn pot pandas polars"
)
SETUP_SECONDS = 300
"""For building an instance and for a first compilation."""


def machine() -> dict[str, Any]:
    versions = {"python": platform.python_version(), "modalopt": __version__}
    for name in PACKAGES.split():
        with suppress(metadata.PackageNotFoundError):
            versions[name] = metadata.version(name)
    memory = round(require("psutil", "bench").virtual_memory().total / 2**30)
    processor = require("cpuinfo", "bench").get_cpu_info().get("brand_raw", platform.machine())
    return {
        "processor": processor,
        "cores": os.cpu_count(),
        "memory_gib": memory,
        "system": platform.system(),
        "versions": versions,
    }


def run_all(
    runs: Iterable[tuple[Instance, Solver]], path: PathLike, seed: int, time_limit: float, memory_limit: float
) -> Iterator[Record]:
    """Each run's record. One that `path` holds for these limits and this machine is not run again."""
    done, here = {_key(record): record for record in _read(Path(path))}, machine()
    for instance, solver in runs:
        record = {
            "suite": instance.suite,
            "instance": instance.name,
            "kind": instance.kind,
            "size": instance.size,
        }
        record |= {
            "solver": solver.name,
            "seed": seed,
            "time_limit": time_limit,
            "memory_limit": memory_limit,
            "machine": here,
        }
        if solver.missing:
            yield record | {"outcome": "absent", "detail": f"needs {', '.join(solver.missing)}"}
            continue
        if _key(record) not in done:
            limits = Limits(GAPS[instance.kind], time_limit)
            done[_key(record)] = record | _isolated(instance, solver, seed, limits, memory_limit * 2**30)
            _append(Path(path), done[_key(record)])
        yield done[_key(record)]


def _key(record: Record) -> str:
    return json.dumps([record[name] for name in KEY], sort_keys=True)


def _read(path: Path) -> Iterator[Record]:
    try:
        lines = path.read_bytes().splitlines() if path.exists() else []
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    for number, line in enumerate(lines, 1):
        if line.strip() and not (line.startswith(b'{"suite": ') or b'{"suite": '.startswith(line)):
            raise InputError(
                f"{path}, line {number}, is no benchmark result. Name another file for --results."
            )
        with suppress(ValueError):  # A line that an interruption cut short is run again.
            if (record := json.loads(line)).keys() >= {*KEY, "outcome", "kind", "size"}:
                yield record


def _append(path: Path, record: Record) -> None:
    try:
        cut_short = path.exists() and path.read_bytes()[-1:] not in (b"", b"\n")
        with path.open("a") as file:
            file.write("\n" * cut_short + json.dumps(record) + "\n")
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. Choose another path.") from error


def _isolated(instance: Instance, solver: Solver, seed: int, limits: Limits, memory: float) -> Record:
    psutil = require("psutil", "bench")
    with tempfile.TemporaryDirectory() as name, Path(name, "log").open("w+", errors="replace") as log:
        stages, peak, stopped = Path(name, "stages"), 0, None
        Path(name, "job").write_bytes(require("cloudpickle", "bench").dumps((instance, solver, seed, limits)))
        stages.touch()
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
        process = psutil.Popen(
            [sys.executable, "-m", "modalopt.bench.worker", name],
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            env=environment,
        )
        family, allowed, deadline = [process], 1.2 * limits.seconds + 3, time.monotonic() + SETUP_SECONDS
        # Only our own solvers compile while they warm up, so others get no longer for it than for the run.
        begun = "running" if solver.ours else "warming"
        try:
            while process.poll() is None and not stopped:
                time.sleep(0.1)
                with suppress(psutil.Error):
                    family = [process, *process.children(recursive=True)]
                    peak = max(peak, sum(member.memory_info().rss for member in family))
                if begun and begun in stages.read_text():
                    deadline = time.monotonic() + (allowed if begun == "running" else max(allowed, 10))
                    begun = "" if begun == "running" else "running"
                stopped = (
                    "out of memory"
                    if peak > memory
                    else "out of time"
                    if time.monotonic() > deadline
                    else None
                )
        finally:
            for member in family:
                with suppress(psutil.Error):
                    member.kill()
            process.wait()
        last = json.loads(("{}\n" + stages.read_text()).rpartition("\n")[0].splitlines()[-1])
        if "outcome" not in last:
            log.seek(0)
            detail = (log.read().strip().splitlines() or [f"exit code {process.returncode}"])[-1][:300]
            last = {"outcome": stopped} if stopped else {"outcome": "crashed", "detail": detail}
        record: Record = last | {"peak_mib": round(peak / 2**20)}
        return record
