"""modalopt bench"""

import runpy
import sys
from argparse import Namespace
from pathlib import Path

from modalopt.bench import ours, peers  # noqa: F401  # Importing them registers their solvers.
from modalopt.bench.registry import OURS, SOLVERS, Solver
from modalopt.bench.runner import run_all
from modalopt.bench.scoring import SHIFT, Table, best_peer, lead, score, shifted_mean
from modalopt.bench.suites import INSTANCES, SUITES, Instance, from_folder
from modalopt.cli.output import Output, printable
from modalopt.data.table import ModalTable
from modalopt.kmeans.problem import KMeansProblem
from modalopt.problems.fractional import FractionalProblem
from modalopt_solvers.arrays import as_amount, as_count
from modalopt_solvers.errors import InputError, check_choice
from modalopt_solvers.export import FORMATS


def run(options: Namespace) -> Output:
    instances, seed = _instances(options), as_count(options.seed, "--seed", 0)
    if options.export:
        return _export(instances, Path(options.export), f".{options.format}", seed)
    solvers = _solvers(options)
    runs = [
        (instance, solver) for instance in instances for solver in solvers if solver.kind == instance.kind
    ]
    seconds = as_amount(
        (5 if options.quick else 60) if options.time_limit is None else options.time_limit, "--time-limit"
    )
    records = []
    for record in run_all(
        runs, options.results, seed, max(seconds, 1e-3), as_amount(options.memory_limit, "--memory-limit")
    ):
        records.append(record)
        if sys.stderr.isatty():
            line = f"{len(records)}/{len(runs)} {record['instance']}, {record['solver']}: {record['outcome']}"
            print(printable(line), file=sys.stderr)
    suites = score(records)
    scores = [one for table in suites.values() for runs in table.values() for one in runs.values()]
    output = Output({"runs": [one.record | {"verdict": one.verdict} for one in scores]})
    output.data["leads"] = {suite: lead(table) for suite, table in suites.items()}
    for suite, table in suites.items():
        _add_suite(output, suite, table)
    for title, kinds in (
        ("Claims that contradict our proven interval", ["contradiction"]),
        ("Crashes", ["crashed"]),
    ):
        if found := [one.record for one in scores if one.verdict in kinds]:
            output.add(
                title,
                ["instance", "solver", "what"],
                (
                    [
                        r["instance"],
                        r["solver"],
                        r.get("detail") or f"value {r.get('value')}, bound {r.get('bound')}",
                    ]
                    for r in found
                ),
            )
    machine = records[0]["machine"]
    output.add(
        f"{machine['processor']}, {machine['cores']} cores. Limit {seconds:g} s. Results are in {options.results}."
    )
    if options.report:
        from modalopt.bench.figures import figures
        from modalopt.report.page import write_page

        write_page(options.report, "Benchmarks", output.sections, figures(suites))
    return output


def _instances(options: Namespace) -> list[Instance]:
    for suite in options.suite:
        check_choice("--suite", suite, SUITES)
    suites = options.suite or (() if options.folder else SUITES)
    chosen = [
        instance
        for instance in INSTANCES
        if instance.suite in suites and (instance.quick or not options.quick)
    ]
    return chosen + (from_folder(options.folder) if options.folder else [])


def _solvers(options: Namespace) -> list[Solver]:
    """Our `auto` always runs, since the others are held against it. Our other methods run when they are named."""
    for plugin in options.plugin:
        try:
            runpy.run_path(plugin)
        except Exception as error:
            raise InputError(f"The plugin {plugin} failed: {error!r}.") from error
    for name in options.solver:
        check_choice("--solver", name, dict.fromkeys(name for _, name in SOLVERS))
    wanted = {OURS, *(options.solver or (solver.name for solver in SOLVERS.values() if not solver.ours))}
    return [solver for solver in SOLVERS.values() if solver.name in wanted]


def _add_suite(output: Output, suite: str, table: Table) -> None:
    names = list(dict.fromkeys(name for runs in table.values() for name in runs))
    rows = []
    for instance, runs in table.items():
        cells = [
            ""
            if name not in runs
            else f"{runs[name].seconds:.3g}"
            if runs[name].verdict == "solved"
            else runs[name].verdict
            for name in names
        ]
        peer = best_peer(runs)
        rows.append(
            [
                instance,
                *cells,
                f"{'>' * (peer.verdict != 'solved')}{peer.seconds / runs[OURS].seconds:,.1f}" if peer else "",
            ]
        )
    times = [
        [runs[name].seconds for runs in table.values() if name in runs and runs[name].counts]
        for name in names
    ]
    means = [
        f"{shifted_mean(found):.3g}" + f" (of {len(found)})" * (len(found) < len(table)) if found else ""
        for found in times
    ]
    overall, solved = lead(table), lead(table, solved_only=True)
    rows.append(
        [
            f"geometric mean, shift {SHIFT:g}",
            *means,
            f"{'>' * (overall != solved)}{overall:,.1f}" if overall else "",
        ]
    )
    if solved and solved != overall:
        rows.append(["where a peer solved it", *[""] * len(names), f"{solved:,.1f}"])
    output.add(f"Suite {suite}, in seconds", ["instance", *names, "our lead"], rows)


def _export(instances: list[Instance], folder: Path, suffix: str, seed: int) -> Output:
    if not folder.is_dir():
        raise InputError(f"Cannot export to {folder}. Name a folder that exists.")
    written = []
    for instance in instances:
        if instance.kind == "ratio" or (instance.kind == "kmeans" and suffix in FORMATS):
            data = instance.build(seed)
            problem = (
                FractionalProblem(*data)
                if instance.kind == "ratio"
                else KMeansProblem(ModalTable.from_points(data.points), data.k)
            )
            words = "".join(c if c.isalnum() else " " for c in f"{instance.suite} {instance.name}").split()
            problem.write(path := folder / ("-".join(words) + suffix))
            written.append(str(path))
    output = Output({"files": written})
    output.add(f"{len(written)} instances written to {folder}")
    return output
