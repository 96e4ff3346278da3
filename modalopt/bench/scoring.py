"""Each record held against our proven interval, and the means over a suite."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import geometric_mean

from modalopt.bench.registry import OURS
from modalopt.bench.runner import Record
from modalopt.bench.suites import GAPS

SHIFT = 0.01
"""Seconds. It keeps the shortest runs from ruling a mean."""
LENIENCE = 10
"""A peer's figures may be off by this many gaps, since its tolerances are not ours."""


@dataclass(frozen=True)
class Score:
    record: Record
    verdict: str
    """"solved", "open" (it ended short of the optimum), "contradiction", or how the run failed."""

    @property
    def counts(self) -> bool:
        return self.verdict not in ("absent", "too large")

    @property
    def seconds(self) -> float:
        """A run that did not solve its instance is charged the time limit."""
        return float(self.record["seconds"] if self.verdict == "solved" else self.record["time_limit"])


Table = dict[str, dict[str, Score]]
"""By instance, then by solver."""


def score(records: Iterable[Record]) -> dict[str, Table]:
    """A table for each suite."""
    grouped: defaultdict[tuple[str, str], dict[str, Record]] = defaultdict(dict)
    for record in records:
        grouped[record["suite"], record["instance"]][record["solver"]] = record
    suites: defaultdict[str, Table] = defaultdict(dict)
    for (suite, instance), runs in grouped.items():
        suites[suite][instance] = {
            name: Score(record, _verdict(record, runs[OURS])) for name, record in runs.items()
        }
    return dict(suites)


def _verdict(record: Record, ours: Record) -> str:
    if record["outcome"] != "finished":
        return str(record["outcome"])
    kind = record["kind"]
    # With the sign, values are at most the optimum and bounds at least it. A figure that is absent is NaN.
    sign = 1 if kind == "ratio" else -1
    value, bound, low, high = (
        sign * float(run.get(name, "nan")) for run in (record, ours) for name in ("value", "bound")
    )
    slack = GAPS[kind] * (abs(low) if math.isfinite(low) else 0) * (1 if record is ours else LENIENCE)
    if kind in ("ratio", "kmeans"):
        if value > high + slack or bound < low - slack:
            return "contradiction"
        return "solved" if bound <= low + slack or bound <= value + slack else "open"
    if kind == "search":
        return "open" if value < low - slack or math.isnan(value) else "solved"
    return "contradiction" if abs(value - low) > slack or math.isnan(value) else "solved"


def shifted_mean(seconds: Sequence[float]) -> float:
    return geometric_mean([value + SHIFT for value in seconds]) - SHIFT


def best_peer(runs: dict[str, Score]) -> Score | None:
    """The fastest of the peers that ran. If none solved the instance, its time is only the limit."""
    peers = [run for name, run in runs.items() if name.partition("-")[0] != OURS and run.counts]
    return min(peers, key=lambda run: run.seconds, default=None)


def lead(table: Table, solved_only: bool = False) -> float | None:
    """The geometric mean of the best peer's time over ours, on the instances where a peer ran, or solved."""
    pairs = [(best_peer(runs), runs[OURS]) for runs in table.values()]
    ratios = [
        peer.seconds / ours.seconds
        for peer, ours in pairs
        if peer and (peer.verdict == "solved" or not solved_only)
    ]
    return geometric_mean(ratios) if ratios else None
