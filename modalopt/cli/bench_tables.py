"""The tables that `modalopt bench` prints."""

from collections.abc import Sequence

from modalopt.bench.registry import OURS, RunStatus
from modalopt.bench.scoring import SHIFT, Score, SuiteScores, best_peer, lead, shifted_mean
from modalopt.cli.output import Output


def add_suite(output: Output, suite: str, scores: SuiteScores) -> None:
    """A row for each instance, a column for each solver, and the means below."""
    solvers = list(dict.fromkeys(name for runs in scores.values() for name in runs))
    rows = []
    for instance, runs in scores.items():
        times = [_time(runs.get(name)) for name in solvers]
        rows.append([instance, *times, _instance_lead(runs)])
    overall = lead(scores)
    where_solved = lead(scores, solved_only=True)
    means = [_mean_time(scores, name) for name in solvers]
    rows.append(
        [f"geometric mean, shift {SHIFT:g}", *means, _lead(overall, at_least=overall != where_solved)]
    )
    if where_solved and where_solved != overall:
        blanks = [""] * len(solvers)
        rows.append(["where a peer solved it", *blanks, _lead(where_solved, at_least=False)])
    output.add(f"Suite {suite}, in seconds", ["instance", *solvers, "our lead"], rows)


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


def _time(run: Score | None) -> str:
    if run is None:
        return ""
    return f"{run.seconds:.3g}" if run.solved else run.verdict


def _mean_time(scores: SuiteScores, solver: str) -> str:
    times = [runs[solver].seconds for runs in scores.values() if solver in runs and runs[solver].counts]
    if not times:
        return ""
    mean = f"{shifted_mean(times):.3g}"
    if len(times) < len(scores):
        mean += f" (of {len(times)})"
    return mean


def _instance_lead(runs: dict[str, Score]) -> str:
    peer = best_peer(runs)
    if peer is None:
        return ""
    return _lead(peer.seconds / runs[OURS].seconds, at_least=not peer.solved)


def _lead(factor: float | None, at_least: bool) -> str:
    """`at_least` marks a factor that rests on a peer which was stopped at the limit."""
    if not factor:
        return ""
    return f">{factor:,.1f}" if at_least else f"{factor:,.1f}"
