"""The tables that `modalopt bench` prints."""

import math
from collections.abc import Sequence

from modalopt.bench.isolation import GIB, MIB
from modalopt.bench.registry import OURS, RunStatus
from modalopt.bench.scoring import SHIFT, Lead, Score, SuiteScores, instance_lead, lead, shifted_mean
from modalopt.cli.output import Output

GAP_HEADER = ("Table", "Limit, s", "Time, s", "Peak memory, GiB", "Proven gap")


def add_suite(output: Output, suite: str, scores: SuiteScores) -> None:
    """A row for each instance, a column for each solver's time on the first seed, and the means below."""
    solvers = list(dict.fromkeys(name for runs, *_ in scores.values() for name in runs))
    rows = []
    for instance, seeds in scores.items():
        times = [shown_time(seeds[0].get(name)) for name in solvers]
        over_seeds = instance_lead(seeds)
        rows.append([instance, *times, shown_lead(over_seeds), shown_spread(over_seeds)])
    overall = lead(scores)
    where_solved = lead(scores, solved_only=True)
    means = [_mean_time(scores, name) for name in solvers]
    rows.append([f"geometric mean, shift {SHIFT:g}", *means, shown_lead(overall), ""])
    if where_solved and where_solved != overall:
        blanks = [""] * len(solvers)
        rows.append(["where both sides solved it", *blanks, shown_lead(where_solved), ""])
    output.add(
        f"Suite {suite}, in seconds on the first seed", ["instance", *solvers, "our lead", "over seeds"], rows
    )


def add_gaps(output: Output, large: SuiteScores) -> None:
    output.add("Large k-means, which has no peer", GAP_HEADER, gap_rows(large))


def gap_rows(large: SuiteScores) -> list[list[str]]:
    """A run that gave no gap has its verdict in that place."""
    rows = []
    for table, (runs,) in large.items():
        run = runs[OURS]
        gap = f"{shown_factor(100 * run.gap)}%" if math.isfinite(run.gap) else run.verdict
        seconds = f"{run.spent:.1f}" if "seconds" in run.record else ""
        memory = f"{run.record['peak_mib'] * MIB / GIB:.1f}"
        rows.append([table, f"{run.record['time_limit']:g}", seconds, memory, gap])
    return rows


def add_failures(output: Output, scores: Sequence[Score]) -> None:
    for title, verdict in [
        ("Claims that contradict our proven interval", RunStatus.CONTRADICTION),
        ("Crashes", RunStatus.CRASHED),
    ]:
        rows = [_failure(one) for one in scores if one.verdict == verdict]
        if rows:
            output.add(title, ["instance", "solver", "what"], rows)


def _failure(run: Score) -> list[str]:
    record = run.record
    what = record.get("detail") or f"value {record.get('value')}, bound {record.get('bound')}"
    return [record["instance"], record["solver"], what]


def shown_time(run: Score | None) -> str:
    if run is None:
        return ""
    return f"{run.seconds:.3g}" if run.solved else run.verdict


def _mean_time(scores: SuiteScores, solver: str) -> str:
    times = [runs[solver].seconds for runs, *_ in scores.values() if solver in runs and runs[solver].ran]
    if not times:
        return ""
    mean = f"{shifted_mean(times):.3g}"
    if len(times) < len(scores):
        mean += f" (of {len(times)})"
    return mean


def shown_lead(mean: Lead | None) -> str:
    """Marked with > if a peer was charged the limit, with < if we were, and with ~ if both were."""
    if mean is None:
        return ""
    marks = {(False, False): "", (True, False): ">", (False, True): "<", (True, True): "~"}
    return marks[mean.peer_failed, mean.we_failed] + shown_factor(mean.factor)


def shown_spread(mean: Lead | None) -> str:
    return (
        f"{shown_factor(mean.least)} to {shown_factor(mean.most)}" if mean and mean.least < mean.most else ""
    )


def shown_factor(factor: float) -> str:
    """Two digits, or more if they stand before the point."""
    return f"{factor:,.0f}" if factor >= 10 else f"{factor:#.2g}".rstrip(".")
