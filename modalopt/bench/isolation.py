"""One run in a process of its own, watched from outside, so that no solver can hang or crash the benchmark."""

import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from modalopt.bench import worker
from modalopt.bench.records import Record
from modalopt.bench.registry import RunStatus
from modalopt.bench.worker import JOB_FILE, REPORTS_FILE, Job, Stage
from modalopt_solvers.errors import require

SETUP_SECONDS = 300
"""For building an instance and for a first compilation."""
OVERRUN_FACTOR = 1.2
OVERRUN_SECONDS = 3
"""A solver looks at its clock only between steps, so it is stopped from outside only this far past its limit."""
LEAST_WARM_UP_SECONDS = 10
"""A peer's imports need this much, however short the limit."""
POLL_SECONDS = 0.1
"""Often enough to catch a run that fills the memory, and too seldom to slow it."""
LONGEST_DETAIL = 300
"""Characters of a crash's last words, enough for an error message."""
MIB = 2**20


def run_isolated(job: Job, memory_limit: float) -> Record:
    """How the run ended, its figures, and its peak memory. `memory_limit` is in bytes."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        log = folder / "log"
        reports = folder / REPORTS_FILE
        reports.touch()
        (folder / JOB_FILE).write_bytes(require("cloudpickle", "bench").dumps(job))
        with log.open("wb") as stream:
            process = require("psutil", "bench").Popen(
                [sys.executable, "-m", worker.__name__, name],
                stdin=subprocess.DEVNULL,
                stdout=stream,
                stderr=stream,
                env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
            )
            stopped, peak = _watch(process, job, reports, memory_limit)
        ending = _last_report(reports)
        if "outcome" not in ending:
            if stopped:
                ending = {"outcome": stopped}
            else:
                ending = {"outcome": RunStatus.CRASHED, "detail": _last_words(log, process.returncode)}
    return ending | {"peak_mib": round(peak / MIB)}


def _watch(process: Any, job: Job, reports: Path, memory_limit: float) -> tuple[RunStatus | None, int]:
    """Wait until the process ends or breaks a limit, and end its children too.

    Returns the limit that it broke, if any, and its peak memory in bytes.
    """
    psutil = require("psutil", "bench")
    family = [process]
    peak = 0
    allowances = _allowances(job)
    deadline = time.monotonic() + SETUP_SECONDS
    try:
        while process.poll() is None:
            time.sleep(POLL_SECONDS)
            with suppress(psutil.Error):  # A process may end while it is being measured.
                family = [process, *process.children(recursive=True)]
                peak = max(peak, sum(member.memory_info().rss for member in family))
            stage = _last_report(reports).get("stage")
            if stage in allowances:
                deadline = time.monotonic() + allowances.pop(stage)
            if peak > memory_limit:
                return RunStatus.OUT_OF_MEMORY, peak
            if time.monotonic() > deadline:
                return RunStatus.OUT_OF_TIME, peak
        return None, peak
    finally:
        for member in family:
            with suppress(psutil.Error):
                member.kill()
        process.wait()


def _allowances(job: Job) -> dict[Stage, float]:
    """The seconds for each stage that has a limit of its own."""
    running = OVERRUN_FACTOR * job.limits.seconds + OVERRUN_SECONDS
    if job.solver.ours:  # Only ours compile while they warm up, which counts as setup.
        return {Stage.RUNNING: running}
    return {Stage.WARMING: max(running, LEAST_WARM_UP_SECONDS), Stage.RUNNING: running}


def _last_report(reports: Path) -> Record:
    """The worker's last whole line. What follows the last line break may be half written."""
    *lines, _ = reports.read_text().split("\n")
    report: Record = json.loads(lines[-1]) if lines else {}
    return report


def _last_words(log: Path, exit_code: int) -> str:
    lines = log.read_text(errors="replace").strip().splitlines()
    return lines[-1][:LONGEST_DETAIL] if lines else f"exit code {exit_code}"
