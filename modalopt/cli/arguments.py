"""The commands' arguments."""

import os
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any, NoReturn

from modalopt import __version__
from modalopt.cli.layouts import add_layout_options
from modalopt_solvers.errors import InputError

INPUTS = ("table", "rows", "problem", "model", "labels", "groups", "plugin")
OUTPUTS = ("output", "save", "certificate", "report", "results")


class _Parser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message}. See '{self.prog} --help'.\n")


def parser() -> ArgumentParser:
    top = _Parser(prog="modalopt", description="Certified optimization models for distribution-valued data.")
    top.add_argument("--version", action="version", version=f"modalopt {__version__}")
    commands = top.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str, **positional: str) -> Any:
        sub = commands.add_parser(name, help=summary, description=summary[0].upper() + summary[1:] + ".")
        for argument, meaning in positional.items():
            sub.add_argument(argument, metavar=argument.upper(), help=meaning)
        sub.add_argument("--json", action="store_true", help="print one JSON object")
        return sub

    table = "a table of distributions (CSV, Parquet, xlsx, R, Stata, SPSS or SAS), or raw rows with --by and --values"
    labels = {
        "metavar": "FILE_OR_COLUMN",
        "help": "a file with the columns unit and label, or a column of the table",
    }

    _solving(command("demo", "fit, prove and verify a discriminant on the 2013 New York flights"), ratio=True)

    sub = command("aggregate", "make a table of distributions from raw rows")
    sub.add_argument("rows", metavar="ROWS", nargs="+", help="CSV, Parquet or xlsx files, or a glob")
    _grouping(sub, required=True)
    sub.add_argument(
        "--label", metavar="COL", action="append", default=[], help="a column to carry along; repeats"
    )
    _incomplete(sub)
    sub.add_argument("-o", "--output", metavar="TABLE", required=True, help="a .csv, .tsv or .parquet file")
    sub.add_argument("--form", choices=["long", "cells"], default="long", help="the layout of the output")
    _text(sub)

    sub = command("describe", "print a table's barycenters, variances and correlations", table=table)
    sub.add_argument("--report", metavar="FILE.html", help="write a self-contained page")
    _reading(sub)

    sub = command("discriminant", "fit discriminant functions and prove them optimal", table=table)
    sub.add_argument("--labels", required=True, **labels)
    sub.add_argument(
        "--strategy",
        choices=["single", "ovo", "ova", "cldf"],
        default="ovo",
        help="for three or more classes (default ovo)",
    )
    sub.add_argument(
        "--ridge", type=_ridge, default=0, help="a number, or cv to choose it by cross-validation"
    )
    sub.add_argument("--cv", metavar="K", type=int, help="cross-validate over K stratified folds")
    sub.add_argument("--groups", metavar="FILE_OR_COLUMN", help="units that must share a fold")
    _fitting(sub, ratio=True)

    sub = command(
        "predict",
        "apply a saved model to a table or to raw rows",
        model="a file written by --save",
        table="a table of distributions, or raw rows, which are grouped as the model's own were",
    )
    sub.add_argument(
        "--allow-points",
        action="store_true",
        help="take cells that are single numbers, although the model was fitted on distributions",
    )
    sub.add_argument("-o", "--output", metavar="FILE.csv", help="write the predictions")
    _reading(sub)

    sub = command("cluster", "run k-means and prove how far it is from the optimum", table=table)
    sub.add_argument("-k", type=int, required=True, help="the number of clusters")
    sub.add_argument(
        "--metric", choices=["wasserstein", "standardized", "mahalanobis"], default="wasserstein"
    )
    sub.add_argument("-o", "--output", metavar="FILE.csv", help="write each unit's cluster")
    _fitting(sub, ratio=False)

    sub = command(
        "solve",
        "maximise x'Bx / x'Wx over x >= 0, Ax = 0, Gx >= 0",
        problem="an .npz file with B, W and optionally A, G",
    )
    _solving(sub, ratio=True)

    sub = command("verify", "check a certificate without a solver")
    sub.add_argument("proof", metavar="CERTIFICATE")
    sub.add_argument(
        "--data", dest="table", metavar="TABLE", help="also check that the proof is about this table"
    )
    sub.add_argument("--labels", **labels)
    sub.add_argument("--model", metavar="MODEL", help="also check that this saved model is the certified one")
    sub.add_argument(
        "--gap", type=float, help="the gap within which the status is optimal (default 1e-06; k-means 0.0001)"
    )
    sub.add_argument("--exact", action="store_true", help="use rational arithmetic")
    _reading(sub)

    sub = command("bench", "time our methods beside the peers that are installed")
    sub.add_argument("--quick", action="store_true", help="a few small instances, with a limit of 5 s")
    sub.add_argument(
        "--suite",
        action="append",
        default=[],
        help="two-class, multiclass, constrained, copositive, k-means, geometry or aggregation; repeats",
    )
    sub.add_argument("--folder", metavar="DIR", help="your own .npz problems, as for solve")
    sub.add_argument(
        "--solver",
        metavar="NAME",
        action="append",
        default=[],
        help="run only these beside modalopt; repeats",
    )
    sub.add_argument(
        "--plugin",
        metavar="FILE.py",
        action="append",
        default=[],
        help="a script that registers solvers; repeats",
    )
    sub.add_argument("--seed", type=int, default=0)
    sub.add_argument("--time-limit", metavar="SECONDS", type=float, help="per run (default 60)")
    sub.add_argument("--memory-limit", metavar="GIB", type=float, default=8, help="per run (default 8)")
    sub.add_argument(
        "--results",
        metavar="FILE",
        default="bench.jsonl",
        help="appended to, and resumed from (default bench.jsonl)",
    )
    sub.add_argument("--report", metavar="FILE.html", help="write a self-contained page")
    sub.add_argument("--export", metavar="DIR", help="write the instances instead of running them")
    sub.add_argument(
        "--format", choices=["npz", "dat-s", "nl", "lp", "gms", "bar"], default="npz", help="of --export"
    )
    return top


def _solving(sub: Any, ratio: bool) -> None:
    gap = 1e-6 if ratio else 1e-4
    methods = (
        "dinkelbach, sdp, directions, hyperplanes, faces or pyomo"
        if ratio
        else "spectral, sdp, admm or subsets"
    )
    group = sub.add_argument_group("solving")
    group.add_argument("--gap", type=float, default=gap, help=f"the relative gap to prove (default {gap:g})")
    group.add_argument(
        "--time-limit", metavar="SECONDS", type=float, default=60, help="per solve (default 60)"
    )
    group.add_argument("--method", default="auto", help=f"auto (the default), {methods}")
    if ratio:
        group.add_argument(
            "--solver", metavar="NAME", help="a cvxpy solver; with --method pyomo, scip, gurobi or baron"
        )
        group.add_argument("--log", action="store_true", help="with --method pyomo, show each node")
    group.add_argument("--seed", type=int, default=0)
    group.add_argument("--certificate", metavar="FILE", help="write the proof")
    group.add_argument("--report", metavar="FILE.html", help="write a self-contained page")


def _fitting(sub: Any, ratio: bool) -> None:
    sub.add_argument("--save", metavar="MODEL", help="write the model for predict")
    sub.add_argument("--jobs", metavar="N", type=int, help="workers for independent solves; -1 for all cores")
    _solving(sub, ratio)
    _reading(sub)


def _reading(sub: Any) -> None:
    group = sub.add_argument_group("reading the table")
    _incomplete(group)
    add_layout_options(group)
    group.add_argument(
        "--ignore", metavar="COL", action="append", default=[], help="a column that is no variable; repeats"
    )
    group.add_argument(
        "--ambiguous", metavar="READING", help="interval or number for 155,157; set or atom for {1, 2}"
    )
    group.add_argument(
        "--sheet", metavar="NAME", help="the sheet of a workbook, or the object of an RData file"
    )
    _text(group)
    _grouping(sub.add_argument_group("reading raw rows, as aggregate does"), required=False)


def _grouping(group: Any, required: bool) -> None:
    """The options of a recipe. Those not given stay None, so that a saved recipe can fill them in."""
    repeated = {"metavar": "COL", "action": "append", "required": required}
    group.add_argument("--by", **repeated, help="a column that names the units; repeats")
    group.add_argument("--values", **repeated, help="a column to summarise; repeats")
    group.add_argument("--bins", metavar="N", type=int, help="bins per cell (default 10)")
    group.add_argument(
        "--binning",
        choices=["fitted", "equal-weight", "equal-width", "interval", "distinct"],
        help="fitted (the default) keeps each cell's mean; equal-weight inflates a long tail",
    )
    group.add_argument(
        "--edges", metavar="X", type=float, nargs="+", help="bin edges, in the place of --binning"
    )
    group.add_argument("--weight", metavar="COL", help="a column of row weights")
    group.add_argument(
        "--min-rows",
        metavar="N",
        type=int,
        help="the fewest values that a cell needs; a unit with fewer in every cell is left out",
    )


def _incomplete(group: Any) -> None:
    group.add_argument("--drop-incomplete", action="store_true", help="leave out units with a missing cell")


def _text(group: Any) -> None:
    group.add_argument(
        "--decimal",
        choices=[".", ","],
        metavar="MARK",
        help="the decimal mark, where the file does not show it",
    )
    group.add_argument("--encoding", metavar="NAME", help="of a text file that is not UTF-8")


def _ridge(text: str) -> float | str:
    return text if text == "cv" else float(text)


def check_outputs(options: Namespace) -> None:
    """Before any work, refuse an output that cannot be written or that would replace an input or another output."""
    given = vars(options)
    named = filter(None, map(given.get, INPUTS))
    inputs = [path for paths in named for path in (paths if isinstance(paths, list) else [paths])]
    taken = {os.path.realpath(path) for path in inputs if os.path.lexists(path)}
    for path in filter(None, map(given.get, OUTPUTS)):
        real = Path(os.path.realpath(path))
        if str(real) in taken:
            raise InputError(
                f"{path} is also an input or another output of this command. Choose another name."
            )
        if os.path.isdir(real) or not os.path.isdir(real.parent):  # noqa: PTH112
            raise InputError(f"Cannot write {path}. Name a file in a folder that exists.")
        taken.add(str(real))
