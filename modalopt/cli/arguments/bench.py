"""The arguments of `modalopt bench`."""

from argparse import ArgumentParser

from modalopt.cli import choices
from modalopt.cli import option_groups as shared

BENCH_SECONDS = 60
QUICK_BENCH_SECONDS = 5
SWEEP_SECONDS = 2
"""The limits on one run of a benchmark, unless --time-limit gives another."""
SEEDS = 3
"""The fewest that show a spread around a middle."""
INTERRUPTS = 200
"""How many are sent, unless --interrupts gives a number."""


def add_arguments(command: ArgumentParser) -> None:
    command.add_argument(
        "--quick", action="store_true", help=f"a few small instances, with a limit of {QUICK_BENCH_SECONDS} s"
    )
    suites = f"{choices.one_of(choices.SUITES)}; or large-k-means, which has no peer"
    shared.add_repeated(command, "--suite", "SUITE", suites)
    command.add_argument("--folder", metavar="DIR", help="your own problems, in files as for solve")
    shared.add_repeated(command, "--solver", "NAME", "run only these beside modalopt")
    shared.add_repeated(command, "--plugin", "FILE.py", "a script that registers solvers")
    shared.add_seed(command)
    command.add_argument(
        "--seeds", metavar="N", type=int, help=f"how many, from --seed on (default {SEEDS}; with --quick 1)"
    )
    command.add_argument(
        "--exhaustive", action="store_true", help="run every solver on every instance and seed, however slow"
    )
    command.add_argument(
        "--time-limit",
        metavar="SECONDS",
        type=float,
        help=f"per run (default {BENCH_SECONDS}; in the sweep {SWEEP_SECONDS})",
    )
    command.add_argument(
        "--memory-limit", metavar="GIB", type=float, default=8, help="per run (default %(default)g)"
    )
    command.add_argument(
        "--results",
        metavar="FILE",
        default="bench.jsonl",
        help="appended to, and resumed from (default %(default)s)",
    )
    shared.add_report(command)
    command.add_argument(
        "--markdown", metavar="FILE", help="write a summary, with the instances that we lose"
    )
    command.add_argument("--export", metavar="DIR", help="write the instances instead of running them")
    command.add_argument("--format", choices=choices.PROBLEM_FORMATS, default="npz", help="of --export")
    limits = command.add_argument_group("time limits and Ctrl-C, in the place of the suites")
    limits.add_argument("--sweep", action="store_true", help="take each model along each of its dimensions")
    limits.add_argument(
        "--interrupts",
        metavar="N",
        type=int,
        nargs="?",
        const=INTERRUPTS,
        help=f"interrupt N solves at random moments (default {INTERRUPTS})",
    )
    models = f"{choices.one_of(choices.BENCH_MODELS)}, or one with a method, as kmeans-admm"
    shared.add_repeated(limits, "--only", "MODEL", models)
    shared.add_repeated(limits, "--dimension", "NAME", f"of the sweep: {choices.one_of(choices.DIMENSIONS)}")
