"""Each record held against our proven interval, and the means over a suite."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import geometric_mean
from typing import NamedTuple, TypeAlias

from modalopt.bench.records import Record
from modalopt.bench.registry import OURS, RunStatus, is_ours
from modalopt.bench.suites import GAPS, LARGE

SHIFT = 0.01
"""Seconds. It keeps the shortest runs from ruling a mean."""
LENIENCE = 10
"""A peer's figures contradict ours only if they are off by this many gaps, since its tolerances are not ours."""
GAP_ROUNDING = 1.01
"""Solvers differ in what they divide a gap by, and some stop exactly at it."""
STOPPED_BY_CLOCK = 0.5
"""An unsolved run that took this share of its limit ran out of time. Some stop early to hand back what they have."""
PROVED_KINDS = ("ratio", "subsets", "kmeans", "program", LARGE)
SEARCHED_KINDS = ("search", "points")
ABSOLUTE_SLACK = 1e-6
"""The peers' absolute tolerance. We get it only on a program and at a value of 0, where no relative gap is met."""


@dataclass(frozen=True)
class Score:
    record: Record
    verdict: RunStatus

    @property
    def solved(self) -> bool:
        return self.verdict == RunStatus.SOLVED

    @property
    def ran(self) -> bool:
        """Whether the solver took the instance on. If not, it is not counted as beaten."""
        return self.verdict not in (RunStatus.ABSENT, RunStatus.TOO_LARGE, RunStatus.NOT_RUN)

    @property
    def spent(self) -> float:
        """The seconds that the run took. One that was stopped, or that crashed, may have taken the whole limit."""
        return float(self.record["seconds" if "seconds" in self.record else "time_limit"])

    @property
    def timed_out(self) -> bool:
        return self.ran and not self.solved and self.spent >= STOPPED_BY_CLOCK * self.record["time_limit"]

    @property
    def gap(self) -> float:
        """Between the run's own value and bound, relative to the value. It is NaN without either."""
        value, bound = _as_maximisation(self.record)
        return (bound - value) / abs(value) if value else math.nan

    @property
    def seconds(self) -> float:
        """A run that did not solve its instance is charged the time limit."""
        return float(self.record["seconds"] if self.solved else self.record["time_limit"])


Runs: TypeAlias = dict[str, Score]
"""Those on one seed of one instance, by solver."""
SuiteScores: TypeAlias = dict[str, list[Runs]]
"""By instance, then by seed. Only the first seed has every solver."""


class Lead(NamedTuple):
    """The best peer's time over ours, as a geometric mean."""

    factor: float
    least: float
    most: float
    """The extremes of what the mean is over."""
    peer_failed: bool
    we_failed: bool
    """Whether a time in it is only the limit that was charged."""

    @classmethod
    def mean(cls, leads: Iterable["Lead | None"]) -> "Lead | None":
        known = [one for one in leads if one]
        if not known:
            return None
        factors = [one.factor for one in known]
        peer_failed = any(one.peer_failed for one in known)
        we_failed = any(one.we_failed for one in known)
        return cls(geometric_mean(factors), min(factors), max(factors), peer_failed, we_failed)


def score(records: Iterable[Record]) -> dict[str, SuiteScores]:
    """The scores of each suite."""
    grouped = defaultdict(list)
    for record in records:
        grouped[record["suite"], record["instance"], record["seed"]].append(record)
    suites: defaultdict[str, SuiteScores] = defaultdict(dict)
    for (suite, instance, _), on_seed in grouped.items():
        suites[suite].setdefault(instance, []).append(judged(on_seed))
    return dict(suites)


def judged(records: Sequence[Record]) -> Runs:
    """The records of one seed of one instance, of which one is ours."""
    (ours,) = (record for record in records if record["solver"] == OURS)
    values = [_as_maximisation(record)[0] for record in records if not _contradicts(record, ours)]
    best = max((value for value in values if not math.isnan(value)), default=math.nan)
    return {record["solver"]: Score(record, _verdict(record, ours, best)) for record in records}


def every_score(suites: Iterable[SuiteScores]) -> list[Score]:
    return [run for scores in suites for seeds in scores.values() for runs in seeds for run in runs.values()]


def shifted_mean(seconds: Sequence[float]) -> float:
    return geometric_mean([value + SHIFT for value in seconds]) - SHIFT


def best_peer(runs: Runs) -> Score | None:
    """The fastest of the peers that took the instance on. If none solved it, its time is only the limit."""
    peers = [run for name, run in runs.items() if run.ran and not is_ours(name)]
    return min(peers, key=lambda run: run.seconds, default=None)


def instance_lead(seeds: Sequence[Runs], solved_only: bool = False) -> Lead | None:
    """Over the seeds that a peer took on or, with `solved_only`, that both we and a peer solved."""
    leads = []
    for runs in seeds:
        peer, ours = best_peer(runs), runs[OURS]
        if peer and ((peer.solved and ours.solved) or not solved_only):
            factor = peer.seconds / ours.seconds
            leads.append(Lead(factor, factor, factor, not peer.solved, not ours.solved))
    return Lead.mean(leads)


def lead(scores: SuiteScores, solved_only: bool = False) -> Lead | None:
    """Each instance counts once, however many seeds it has."""
    return Lead.mean(instance_lead(seeds, solved_only) for seeds in scores.values())


def is_near(record: Record, ours: Record, share: float) -> bool:
    """Whether the run's bound is within this share of our value."""
    return math.isclose(_as_maximisation(record)[1], _as_maximisation(ours)[0], rel_tol=share)


def _verdict(record: Record, ours: Record, best: float) -> RunStatus:
    """`best` is the best value that any solver found. Our bound has to meet our own value, as our status does."""
    if record["outcome"] != RunStatus.FINISHED:
        return RunStatus(record["outcome"])
    if _contradicts(record, ours):
        return RunStatus.CONTRADICTION
    value, bound = _as_maximisation(record)
    slack = GAP_ROUNDING * _slack(record["kind"], best)
    if record["kind"] in PROVED_KINDS:
        if is_ours(record["solver"]):
            closed = bound <= value + slack
        else:
            closed = bound <= best + slack or bound <= value + slack + ABSOLUTE_SLACK
    else:
        closed = value >= best - slack if record["kind"] in SEARCHED_KINDS else not math.isnan(value)
    if not closed:
        return RunStatus.OPEN
    return RunStatus.OUT_OF_TIME if record["seconds"] > record["time_limit"] else RunStatus.SOLVED


def _contradicts(record: Record, ours: Record) -> bool:
    value, bound = _as_maximisation(record)
    our_value, our_bound = _as_maximisation(ours)
    slack = LENIENCE * _slack(record["kind"], our_value)
    if record["kind"] in PROVED_KINDS:
        return value > our_bound + slack or bound < our_value - slack
    return record["kind"] not in SEARCHED_KINDS and abs(value - our_value) > slack


def _slack(kind: str, value: float) -> float:
    """The kind's gap at this value, in absolute terms."""
    slack = GAPS[kind] * abs(value) if math.isfinite(value) else 0.0
    return max(slack, ABSOLUTE_SLACK) if kind == "program" or value == 0 else slack


def _as_maximisation(record: Record) -> tuple[float, float]:
    """The value and the bound, signed so that the optimum lies above the first and below the second.

    A figure that the run did not give is NaN, with which every comparison is false.
    """
    maximise = record["maximise"] if record["kind"] == "program" else record["kind"] in ("ratio", "subsets")
    sign = 1 if maximise else -1
    value = float(record.get("value", math.nan))
    bound = float(record.get("bound", math.nan))
    return sign * value, sign * bound
