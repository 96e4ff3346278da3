"""The summary that `modalopt bench --markdown` writes."""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from statistics import geometric_mean

from modalopt.bench.registry import OURS, RunStatus, is_ours
from modalopt.bench.runner import Plan
from modalopt.bench.scoring import Runs, Score, SuiteScores, best_peer, every_score, instance_lead, lead
from modalopt.bench.suites import LARGE_SUITE
from modalopt.cli.bench_tables import GAP_HEADER, gap_rows, shown_factor, shown_lead, shown_spread, shown_time
from modalopt.cli.output import printable
from modalopt_solvers.archive import replacing

BEGIN = "<!-- modalopt bench: begin -->"
END = "<!-- modalopt bench: end -->"
"""In a file that has both, only what lies between them is replaced."""
CLEAR_LEAD = 2
"""An instance with a smaller lead is listed, since times vary by this much between machines."""


def write_markdown(path: Path, suites: dict[str, SuiteScores], plan: Plan) -> None:
    compared = {suite: scores for suite, scores in suites.items() if suite != LARGE_SUITE}
    paragraphs = [_setting(suites, plan)]
    if compared:
        paragraphs += [_summary(compared), *_losses(compared), *_faults(compared)]
    if LARGE_SUITE in suites:
        paragraphs += [
            "### Large k-means",
            "These tables have 5 overlapping clusters and one seed. They have no peer, and enter no lead.",
            _table(GAP_HEADER, gap_rows(suites[LARGE_SUITE])),
        ]
    section = "\n\n".join([BEGIN, *paragraphs, END]).encode()
    with replacing(path) as scratch:
        scratch.write_bytes(_with_section(path.read_bytes() if path.is_file() else b"", section))


def _with_section(page: bytes, section: bytes) -> bytes:
    """In the place of the last one, or else after the page's own text."""
    head, ended, after = page.rpartition(END.encode())
    before, begun, _ = head.rpartition(BEGIN.encode())
    if begun and ended:
        return before + section + after
    return (page + b"\n\n" if page else b"") + section + b"\n"


def _setting(suites: dict[str, SuiteScores], plan: Plan) -> str:
    scores = every_score(suites.values())
    machine = scores[0].record["machine"]
    versions = ", ".join(f"{name} {version}" for name, version in machine["versions"].items())
    seeds = sorted({run.record["seed"] for run in scores})
    threads = max(run.record.get("threads", 1) for run in scores)
    return _escaped(
        f"The limits were {plan.time_limit:g} s and {plan.memory_limit:g} GiB. "
        f"The seeds were {', '.join(map(str, seeds))}. "
        f"The machine: {machine['processor']}, {machine['cores']} cores, {machine['memory_gib']} GiB, "
        f"{machine['system']}. Threads for BLAS and OpenMP: {threads}. The versions: {versions}."
    )


def _summary(suites: dict[str, SuiteScores]) -> str:
    header = ["Suite", "Peers that ran", "Instances", "We solve", "A peer solves", "Seeds in the lead"]
    header += ["Lead", "Lead where both solve", "Its range", "The same in CPU time"]
    rows = []
    for suite, scores in suites.items():
        peers = dict.fromkeys(run.record["solver"] for run in every_score([scores]) if run.ran)
        best = [list(filter(None, map(best_peer, seeds))) for seeds in scores.values()]
        where_solved = lead(scores, solved_only=True)
        rows.append(
            [
                suite,
                ", ".join(name for name in peers if not is_ours(name)) or "none",
                len(scores),
                sum(all(runs[OURS].solved for runs in seeds) for seeds in scores.values()),
                sum(all(peer.solved for peer in seeds) for seeds in best if seeds),
                sum(map(len, best)),
                shown_lead(lead(scores)),
                shown_lead(where_solved),
                shown_spread(where_solved),
                _cpu_lead(scores),
            ]
        )
    return _table(header, rows)


def _cpu_lead(scores: SuiteScores) -> str:
    """Over the runs of the lead where both solve."""
    means = []
    for seeds in scores.values():
        pairs = [(best_peer(runs), runs[OURS]) for runs in seeds]
        times = [(_cpu(peer), _cpu(ours)) for peer, ours in pairs if peer and peer.solved and ours.solved]
        if times and all(map(all, times)):  # A coarse clock may read 0.
            means.append(geometric_mean(theirs / ours for theirs, ours in times))
    return shown_factor(geometric_mean(means)) if means else ""


def _cpu(run: Score) -> float:
    return float(run.record["cpu_seconds"])


def _losses(suites: dict[str, SuiteScores]) -> Iterator[str]:
    rows = []
    for suite, scores in suites.items():
        for instance, seeds in scores.items():
            if not _is_clear_win(seeds):
                mean = instance_lead(seeds)
                rows.append([suite, instance, *_worst(seeds), shown_lead(mean), shown_spread(mean)])
    if not rows:
        yield f"We solve every instance, we lose on no seed, and no lead is under {CLEAR_LEAD}."
        return
    yield (
        f"On these instances we fail or lose on some seed, or lead by less than {CLEAR_LEAD}. "
        "The times are of our worst seed."
    )
    yield _table(["Suite", "Instance", "Ours, s", "Best peer", "Its time, s", "Lead", "Over seeds"], rows)


def _is_clear_win(seeds: Sequence[Runs]) -> bool:
    """Neither a mean nor a peer's charge on one seed may hide how the other seeds went."""
    leads = filter(None, [instance_lead(seeds), instance_lead(seeds, solved_only=True)])
    ahead = all(mean.factor >= CLEAR_LEAD and mean.least >= 1 for mean in leads)
    return ahead and all(runs[OURS].solved for runs in seeds)


def _worst(seeds: Sequence[Runs]) -> list[str]:
    """Our time, the best peer and its time, on a seed that we fail or else on that of our least lead."""

    def standing(runs: Runs) -> tuple[bool, float]:
        mean = instance_lead([runs])
        return runs[OURS].solved, mean.factor if mean else math.inf

    runs = min(seeds, key=standing)
    peer = best_peer(runs)
    return [
        shown_time(runs[OURS]),
        peer.record["solver"] if peer and peer.solved else "none",
        shown_time(peer),
    ]


def _faults(suites: dict[str, SuiteScores]) -> Iterator[str]:
    """A peer that is charged for a crash or a wrong figure may flatter us, so each such run is named."""
    faults = dict.fromkeys(
        f"{run.record['solver']} on {run.record['instance']} ({run.verdict})"
        for run in every_score(suites.values())
        if run.verdict in (RunStatus.CONTRADICTION, RunStatus.CRASHED)
    )
    if faults:
        yield _escaped(f"These runs were charged the limit for a fault: {'; '.join(faults)}.")
    else:
        yield "No run crashed, and no claim contradicted ours."


def _table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(_escaped(str(cell)) for cell in line) + " |" for line in lines)


def _escaped(text: str) -> str:
    """The names of files and of plugins stay text."""
    return re.sub(r"[\\`*_\[\]|&${}]|<(?!\d)|~(?!\d)", lambda sign: f"&#{ord(sign[0])};", printable(text))
