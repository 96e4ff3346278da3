"""modalopt bench"""

import runpy
import sys
from argparse import Namespace
from contextlib import redirect_stdout
from dataclasses import replace
from importlib import metadata
from pathlib import Path

from modalopt.bench import ours, peers
from modalopt.bench.registry import OURS, SOLVERS, Solver
from modalopt.bench.runner import Plan, digest, run_all
from modalopt.bench.scoring import every_score, lead, score
from modalopt.bench.suites import INSTANCES, LARGE_SUITE, LARGE_TABLES, SUITES, Instance, from_folder
from modalopt.cli import progress
from modalopt.cli.arguments.bench import BENCH_SECONDS, QUICK_BENCH_SECONDS, SEEDS
from modalopt.cli.bench_markdown import write_markdown
from modalopt.cli.bench_tables import add_failures, add_gaps, add_suite
from modalopt.cli.output import Output, finite_or_none
from modalopt.data.table import ModalTable
from modalopt.kmeans.problem import KMeansProblem
from modalopt.problems.fractional import FractionalProblem
from modalopt_solvers.arrays import as_amount, as_count
from modalopt_solvers.errors import InputError, check_choice
from modalopt_solvers.export import FORMATS

SHORTEST_LIMIT = 1e-3
"""In seconds. An unsolved run is charged the limit, and the ratios of times need that to be above 0."""


def run(options: Namespace) -> Output:
    if options.markdown and (options.sweep or options.interrupts is not None or options.export):
        raise InputError(
            "--markdown sums up a run against peers. Leave out --sweep, --interrupts and --export."
        )
    if options.sweep or options.interrupts is not None:
        from modalopt.cli import bench_limits  # It loads numba and every model.

        output = bench_limits.run(options)
        if options.report:
            from modalopt.report.page import write_page  # It loads matplotlib.

            write_page(options.report, "Time limits and interrupts", output.sections, [])
        return output
    if options.only or options.dimension:
        raise InputError("--only and --dimension choose among the cases of --sweep or --interrupts. Add one.")
    return _compare(options)


def _compare(options: Namespace) -> Output:
    """Our methods beside the peers."""
    instances, left_out = _instances(options)
    seed = as_count(options.seed, "--seed", 0)
    if options.export:
        return _export(instances, Path(options.export), f".{options.format}", seed)
    solvers = _solvers(options)
    seconds = _time_limit(options)
    gibibytes = as_amount(options.memory_limit, "--memory-limit")
    seeds = range(seed, seed + _seed_count(options))
    plan = Plan(seeds, max(seconds, SHORTEST_LIMIT), gibibytes, options.exhaustive)
    records = []
    with progress.counting("Benchmarking", len(instances), "instances") as advance:
        for of_instance in run_all(instances, solvers, options.results, plan):
            records += of_instance
            advance()

    all_suites = score(records)
    scores = every_score(all_suites.values())
    suites = dict(all_suites)
    large = suites.pop(LARGE_SUITE, {})
    leads = {suite: lead(suite_scores) for suite, suite_scores in suites.items()}
    output = Output(
        {
            "runs": [one.record | {"verdict": one.verdict} for one in scores],
            "leads": {suite: mean.factor if mean else None for suite, mean in leads.items()},
            "large_gaps": {table: finite_or_none(runs[OURS].gap) for table, (runs,) in large.items()},
            "left_out": left_out,
        }
    )
    for suite, suite_scores in suites.items():
        add_suite(output, suite, suite_scores)
    if large:
        add_gaps(output, large)
    add_failures(output, scores)
    if left_out:
        output.add("Files that were left out", ["file", "why"], left_out.items())
    machine = records[0]["machine"]
    output.add(
        f"{machine['processor']}, {machine['cores']} cores. Limit {seconds:g} s. Results are in {options.results}."
    )
    if options.markdown:
        write_markdown(Path(options.markdown), all_suites, plan)
    if options.report:
        from modalopt.bench.figures import figures  # These load matplotlib.
        from modalopt.report.page import write_page

        write_page(options.report, "Benchmarks", output.sections, figures(suites))
    return output


def _time_limit(options: Namespace) -> float:
    if options.time_limit is not None:
        return as_amount(options.time_limit, "--time-limit")
    return float(QUICK_BENCH_SECONDS if options.quick else BENCH_SECONDS)


def _seed_count(options: Namespace) -> int:
    if options.seeds is not None:
        return as_count(options.seeds, "--seeds")
    return 1 if options.quick else SEEDS


def _instances(options: Namespace) -> tuple[list[Instance], dict[str, str]]:
    """Those of the named suites and of the folder, or else of all suites. Also the files that were left out."""
    known = (*SUITES, LARGE_SUITE)
    for suite in options.suite:
        check_choice("--suite", suite, known)
    suites = options.suite
    if not suites and not options.folder:
        suites = known
    chosen = [instance for instance in (*INSTANCES, *LARGE_TABLES) if instance.suite in suites]
    if options.quick:
        chosen = [instance for instance in chosen if instance.quick]
        if LARGE_SUITE in options.suite:
            raise InputError(f"The suite {LARGE_SUITE} has no small instance. Leave out --quick.")
    if not options.folder:
        return chosen, {}
    own, left_out = from_folder(options.folder)
    return chosen + own, left_out


def _solvers(options: Namespace) -> list[Solver]:
    """Our `auto` always runs, since the others are held against it. Our other methods run when they are named."""
    ours.register_all()
    peers.register_all()
    for plugin in options.plugin:
        _load(Path(plugin))
    known = dict.fromkeys(solver.name for solver in SOLVERS.values())
    for name in options.solver:
        check_choice("--solver", name, known)
    others = options.solver or [solver.name for solver in SOLVERS.values() if not solver.ours]
    return [solver for solver in SOLVERS.values() if solver.name == OURS or solver.name in others]


def _load(plugin: Path) -> None:
    """Run the script, and mark its solvers with a digest of all that it may import."""
    before = dict(SOLVERS)
    folder = plugin.resolve().parent
    sys.path.append(str(folder))  # The workers get this path too.
    try:
        with redirect_stdout(sys.stderr):  # Standard output may have to be JSON.
            runpy.run_path(str(plugin))
        packages = [marker.parent for marker in folder.glob("*/__init__.py")]
        files = {
            plugin.resolve(),
            *folder.glob("*.py"),
            *(one for top in packages for one in top.rglob("*.py")),
        }
        installed = sorted(f"{one.name} {one.version}" for one in metadata.distributions())
        code = digest(filter(Path.is_file, files), " ".join(installed))
    except (Exception, SystemExit) as error:
        raise InputError(f"The plugin {plugin} failed: {error!r}.") from error
    for key, solver in SOLVERS.items():
        if solver is not before.get(key):
            SOLVERS[key] = replace(solver, code=code)


def _export(instances: list[Instance], folder: Path, suffix: str, seed: int) -> Output:
    if not folder.is_dir():
        raise InputError(f"Cannot export to {folder}. Name a folder that exists.")
    written = []
    left_out = []
    for instance in instances:
        problem: FractionalProblem | KMeansProblem
        if instance.kind == "ratio":
            problem = FractionalProblem(*instance.build(seed))
        elif instance.kind == "kmeans" and suffix in FORMATS:
            points, k = instance.build(seed)
            problem = KMeansProblem(ModalTable.from_points(points), k)
        else:
            left_out.append(instance.name)
            continue
        path = folder / f"{_file_stem(instance)}{suffix}"
        problem.write(path)
        written.append(str(path))
    output = Output({"files": written, "left_out": left_out})
    output.add(f"{len(written)} instances written to {folder}")
    if left_out:
        formats = ", ".join(known.removeprefix(".") for known in FORMATS)
        output.add(f"{len(left_out)} left out. Only ratios are written, and k-means as {formats}.")
    return output


def _file_stem(instance: Instance) -> str:
    """The words of the suite and the name, joined by hyphens."""
    spaced = "".join(letter if letter.isalnum() else " " for letter in f"{instance.suite} {instance.name}")
    return "-".join(spaced.split())
