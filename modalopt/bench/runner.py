"""A series of runs, of which those that the results file holds are not done again."""

import hashlib
import os
import platform
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, suppress
from importlib import metadata
from pathlib import Path
from typing import Any, NamedTuple

from joblib import cpu_count

import modalopt
import modalopt_solvers
from modalopt import __version__
from modalopt.bench.isolation import GIB
from modalopt.bench.records import Record, append_record, key_of, read_records
from modalopt.bench.registry import OURS, Limits, RunStatus, Solver, is_ours
from modalopt.bench.scoring import Runs, best_peer, is_near, judged
from modalopt.bench.suites import FOLDER, GAPS, LARGE_SUITE, Instance
from modalopt.bench.timing import Job, Stopwatch
from modalopt_solvers.archive import PathLike
from modalopt_solvers.errors import require

PACKAGES = (
    "numpy",
    "scipy",
    "numba",
    "cvxpy",
    "scs",
    "clarabel",
    "highspy",
    "pyomo",
    "pyscipopt",
    "gurobipy",
    "scikit-learn",
    "pot",
    "pandas",
    "polars",
)
"""Those whose versions can change a time."""
THREAD_VARIABLES = ("_NUM_THREADS", "_MAX_THREADS", "_MAXIMUM_THREADS")
"""The endings of the environment variables that set the threads of BLAS, OpenMP, numba and Polars."""
CONTENDING = 2
"""A peer runs on a further seed if its time on the first is at most this many times the time to beat."""
SLOW = 0.3
"""A peer that takes this share of the limit is spared larger instances, unless it is the best of its suite."""
NEVER_REUSED = (RunStatus.CRASHED, RunStatus.TOO_LARGE)
"""Their cause may be one that no record shows, such as a licence."""
NEAR_TOLERANCES = 100
"""A relaxation that misses by more than this many of its tolerances is not tight, so no finer one is tried."""
DIGEST_LENGTH = 16
"""Hexadecimal digits."""


class Plan(NamedTuple):
    seeds: Sequence[int]
    time_limit: float
    """In seconds."""
    memory_limit: float
    """In GiB."""
    exhaustive: bool = False
    """Whether every solver runs on every instance and seed, whatever it did on the others."""


def run_all(
    instances: Iterable[Instance], solvers: Sequence[Solver], path: PathLike, plan: Plan
) -> Iterator[list[Record]]:
    """The records of each instance. A run that `path` holds for this code, limits and machine is not done again."""
    with closing(Stopwatch(plan.memory_limit * GIB)) as stopwatch:
        series = _Series(stopwatch, Path(path), plan)
        ours_first = sorted(solvers, key=lambda solver: solver.name != OURS)
        for instance in instances:
            yield series.on(instance, [solver for solver in ours_first if solver.kind == instance.kind])


class _History:
    """How the peers have done so far on the instances of one suite and kind."""

    def __init__(self) -> None:
        self._wins: Counter[str] = Counter()
        self._slow_from: dict[str, int] = {}
        self._lost_from: dict[str, int] = {}

    def note_win(self, runs: Runs) -> None:
        best = best_peer(runs)
        if best and best.solved:
            self._wins[best.record["solver"]] += 1

    def note_times(self, size: int, seeds: Sequence[Runs]) -> None:
        for name, first in seeds[0].items():
            if first.ran and first.spent >= SLOW * first.record["time_limit"]:
                self._slow_from[name] = min(size, self._slow_from.get(name, size))
            if all(name in runs and runs[name].timed_out for runs in seeds):
                self._lost_from[name] = min(size, self._lost_from.get(name, size))

    def is_best(self, name: str) -> bool:
        """Whether no peer has been the fastest more often. That holds for all until one has solved something."""
        return not is_ours(name) and self._wins[name] == max(self._wins.values(), default=0)

    def spares(self, name: str, size: int) -> bool:
        """We are never spared, since the others are held against our interval."""
        return name != OURS and not self.is_best(name) and size > self._slow_from.get(name, size)

    def is_beyond(self, name: str, size: int) -> bool:
        """Whether the solver has run out of time on every seed of a smaller instance."""
        return size > self._lost_from.get(name, size)


class _Series:
    def __init__(self, stopwatch: Stopwatch, path: Path, plan: Plan) -> None:
        self._stopwatch = stopwatch
        self._path = path
        self._plan = plan
        kept = (record for record in read_records(path) if record["outcome"] not in NEVER_REUSED)
        self._done = {key_of(record): record for record in kept}
        self._machine = machine()
        packages = (Path(package.__path__[0]) for package in (modalopt, modalopt_solvers))
        self._code = digest(file for package in packages for file in package.rglob("*.py"))
        self._histories: defaultdict[tuple[str, str], _History] = defaultdict(_History)

    def on(self, instance: Instance, solvers: Sequence[Solver]) -> list[Record]:
        """All seeds of one instance. `solvers` begins with ours."""
        first, *further = self._plan.seeds
        # A file is the same for every seed, and a large table takes its whole limit.
        if instance.suite in (FOLDER, LARGE_SUITE):
            return self._on_seed(instance, solvers, first)
        if self._plan.exhaustive:
            return [record for seed in self._plan.seeds for record in self._on_seed(instance, solvers, seed)]

        history = self._histories[instance.suite, instance.kind]
        spared = [solver for solver in solvers if history.spares(solver.name, instance.size)]
        seeds = [judged(self._on_seed(instance, solvers, first, spared))]
        history.note_win(seeds[0])
        if any(run.solved for run in seeds[0].values()):
            for seed in further:
                seeds.append(self._on_further_seed(instance, solvers, seed, seeds[0], history))
                history.note_win(seeds[-1])
        history.note_times(instance.size, seeds)
        return [run.record for runs in seeds for run in runs.values()]

    def _on_further_seed(
        self, instance: Instance, solvers: Sequence[Solver], seed: int, first: Runs, history: _History
    ) -> Runs:
        """Our run, that of the suite's best peer, and those of the peers that may be faster on this seed."""
        ours, *others = (solver for solver in solvers if first[solver.name].ran or solver.name == OURS)
        records = self._on_seed(instance, [ours], seed)
        out_of_reach = all(
            first[solver.name].timed_out and history.is_beyond(solver.name, instance.size)
            for solver in others
        )
        if out_of_reach and judged(records)[OURS].solved:  # With no peer, the seed enters no lead.
            return judged(records)
        for solver in sorted(others, key=lambda solver: first[solver.name].spent):
            best, before = best_peer(judged(records)), first[solver.name]
            to_beat = best.seconds if best else self._plan.time_limit
            if history.is_best(solver.name) or (
                not before.timed_out and before.spent <= CONTENDING * to_beat
            ):
                records.append(self._record(instance, solver, seed, records))
        return judged(records)

    def _on_seed(
        self, instance: Instance, solvers: Sequence[Solver], seed: int, spared: Sequence[Solver] = ()
    ) -> list[Record]:
        records: list[Record] = []
        for solver in solvers:
            records.append(self._record(instance, solver, seed, records, solver in spared))
        return records

    def _record(
        self, instance: Instance, solver: Solver, seed: int, earlier: list[Record], spared: bool = False
    ) -> Record:
        """`earlier` holds the records on this seed so far, of which the first is ours."""
        heading = {
            "suite": instance.suite,
            "instance": instance.name,
            "kind": instance.kind,
            "size": instance.size,
            "maximise": instance.maximise,
            "solver": solver.name,
            "seed": seed,
            "time_limit": instance.limit_factor * self._plan.time_limit,
            "memory_limit": self._plan.memory_limit,
            "machine": self._machine,
            "code": self._code + solver.code,
        }
        if solver.missing:
            return heading | {"outcome": RunStatus.ABSENT, "detail": f"needs {', '.join(solver.missing)}"}
        key = key_of(heading)
        if key not in self._done:
            if spared:
                return heading | {"outcome": RunStatus.NOT_RUN}
            self._done[key] = self._measured(instance, solver, heading, earlier)
            append_record(self._path, self._done[key])
        return self._done[key]

    def _measured(self, instance: Instance, solver: Solver, heading: Record, earlier: list[Record]) -> Record:
        """The run at the loosest of the solver's tolerances that meets the gap."""
        for multiple in solver.tolerances:
            limits = Limits(multiple * GAPS[instance.kind], heading["time_limit"])
            figures = self._stopwatch.run(Job(instance, solver, heading["seed"], limits))
            record = heading | figures | {"tolerance": limits.gap}
            runs = judged([*earlier, record])
            run = runs[solver.name]
            in_reach = run.spent < limits.seconds and is_near(
                record, runs[OURS].record, NEAR_TOLERANCES * limits.gap
            )
            if run.solved or not in_reach:
                break
        return record


def digest(files: Iterable[Path], text: str = "") -> str:
    """It changes with the content of any of the files, and with the text."""
    total = hashlib.sha256(text.encode())
    for file in sorted(files):
        total.update(hashlib.sha256(file.read_bytes()).digest())
    return total.hexdigest()[:DIGEST_LENGTH]


def machine() -> dict[str, Any]:
    """The hardware and the software that a time depends on."""
    versions = {"python": platform.python_version(), "modalopt": __version__}
    for name in PACKAGES:
        with suppress(metadata.PackageNotFoundError):
            versions[name] = metadata.version(name)
    memory = require("psutil", "bench").virtual_memory().total
    processor = require("cpuinfo", "bench").get_cpu_info().get("brand_raw", platform.machine())
    return {
        "processor": processor,
        "cores": cpu_count(),  # Those that this process may use.
        "thread_settings": {name: os.environ[name] for name in os.environ if name.endswith(THREAD_VARIABLES)},
        "memory_gib": round(memory / GIB),
        "system": platform.system(),
        "versions": versions,
    }
