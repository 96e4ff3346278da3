"""modalopt verify"""

import math
from argparse import Namespace
from collections.abc import Mapping
from typing import Any

from modalopt.cli.common import add_reading, read_labels, read_table
from modalopt.cli.output import Output, live
from modalopt.data.table import ModalTable
from modalopt.verification import verify
from modalopt_solvers.checker import Verdict
from modalopt_solvers.errors import InputError
from modalopt_solvers.result import Status

MOST_SHOWN = 20
"""A longer solution is left to --json."""


def run(options: Namespace) -> Output:
    for option in ("labels", "model"):
        if getattr(options, option) and not options.table:
            raise InputError(f"--{option} is checked against the table: give --data too.")
    table = read_table(options) if options.table else None
    labels = None if table is None else read_labels(options.labels, table, options)
    with live("Checking"):
        verdict = verify(
            options.proof, table, labels, exact=options.exact, model=options.model, gap=options.gap
        )
    output = Output(_figures(verdict) if options.json else {}, code=0 if verdict.valid else 1)
    add_verdict(output, verdict)
    add_reading(output, table)
    return output


def add_verdict(output: Output, verdict: Verdict) -> None:
    if not verdict.valid:
        output.add(f"REJECTED: {verdict.reason}.")
        return
    heading = "No solution is certified" if verdict.status == Status.UNKNOWN else "Valid"
    output.add(
        f"{heading}: {verdict.reason}.", ["The problem"], ([line] for line in verdict.claim.splitlines())
    )
    shared = set(verdict.claim.splitlines())
    for number, part in enumerate(verdict.parts, 1):
        own = [[line] for line in part.claim.splitlines() if line not in shared]
        output.add(f"Part {number}", ["The problem"], own)
        _add_solution(output, part)
    if not verdict.parts:
        _add_solution(output, verdict)


def _add_solution(output: Output, verdict: Verdict) -> None:
    figures = [verdict.status, verdict.value, verdict.bound, f"{verdict.gap:.1e}"]
    output.add("Checked figures", ["status", "value", "proven bound", "gap"], [figures])
    entries = [entry for name, part in verdict.solution.items() for entry in _entries(name, part)]
    if entries:
        title = "The solution, without its zeros" if {"a", "x"} & verdict.solution.keys() else "The solution"
        if len(entries) > MOST_SHOWN:
            title += f": {MOST_SHOWN} of {len(entries):,} entries. For all, add --json"
        output.add(title, ["entry", "value"], entries[:MOST_SHOWN])


def _entries(name: str, part: Any) -> list[tuple[str, object]]:
    if isinstance(part, ModalTable):
        return [(f"{name}[{unit}, {j}]", part[unit, j]) for unit in part.units for j in part.variables]
    if not isinstance(part, Mapping | list):
        return [(name, part)]
    items = part.items() if isinstance(part, Mapping) else enumerate(part)
    return [(f"{name}[{key}]", value) for key, value in items if value or name == "labels"]


def _figures(verdict: Verdict) -> dict[str, Any]:
    figures = {name: getattr(verdict, name) for name in ("value", "bound", "gap")}
    data = {
        "valid": verdict.valid,
        "status": str(verdict.status) if verdict.valid else None,
        **{name: figure if math.isfinite(figure) else None for name, figure in figures.items()},
        "reason": verdict.reason,
        "claim": verdict.claim,
        "solution": {name: _plain(part) for name, part in verdict.solution.items()},
        "supplied": {name: _plain(part) for name, part in verdict.supplied.items()},
    }
    if verdict.parts:
        data["parts"] = [_figures(part) for part in verdict.parts]
    return data


def _plain(part: Any) -> Any:
    """A table as its bins, by unit and then by variable."""
    if not isinstance(part, ModalTable):
        return part
    plain: dict[str, dict[str, Any]] = {unit: {} for unit in part.units}
    for variable, column in zip(part.variables, part.columns, strict=True):
        for unit, start, stop in zip(part.units, column.starts, column.starts[1:], strict=False):
            plain[unit][variable] = {
                name: getattr(column, name)[start:stop].tolist() for name in ("lower", "upper", "weight")
            }
    return plain
