"""modalopt verify"""

import math
from argparse import Namespace
from typing import Any

from modalopt.cli.common import read_labels, read_table
from modalopt.cli.output import Output, live
from modalopt.verification import verify
from modalopt_solvers.checker import Verdict
from modalopt_solvers.errors import InputError


def run(options: Namespace) -> Output:
    if options.labels and not options.table:
        raise InputError("--labels are checked with their table: give --data too.")
    table = read_table(options) if options.table else None
    labels = None if table is None else read_labels(options.labels, table, options)
    with live("Checking"):
        verdict = verify(options.proof, table, labels, exact=options.exact)
    output = Output(_figures(verdict), code=0 if verdict.valid else 1)
    add_verdict(output, verdict)
    return output


def add_verdict(output: Output, verdict: Verdict) -> None:
    if not verdict.valid:
        output.add(f"REJECTED: {verdict.reason}.")
        return
    rows = ([part.claim, part.value, part.bound] for part in verdict.parts or [verdict])
    output.add(f"Valid: {verdict.reason}.", ["about", "value", "proven bound"], rows)


def _figures(verdict: Verdict) -> dict[str, Any]:
    value, bound = (figure if math.isfinite(figure) else None for figure in (verdict.value, verdict.bound))
    parts = {"parts": [_figures(part) for part in verdict.parts]} if verdict.parts else {}
    return {
        "valid": verdict.valid,
        "value": value,
        "bound": bound,
        "reason": verdict.reason,
        "claim": verdict.claim,
    } | parts
