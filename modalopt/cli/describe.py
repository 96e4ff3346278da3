"""modalopt describe"""

from argparse import Namespace

import numpy as np

from modalopt.cli.common import add_reading, read_table
from modalopt.cli.output import Output, live
from modalopt.geometry.statistics import barycenter, covariance

MOST_SHOWN = 12
"""A wider matrix of correlations is left to --json and --report."""


def run(options: Namespace) -> Output:
    skipped: dict[str, int] = {}
    with live("Describing"):
        table = read_table(options, skipped)
        centres, matrix = barycenter(table), np.asarray(covariance(table))
    names, spread = table.variables, np.sqrt(np.maximum(matrix.diagonal(), 0))
    means, sizes = [cell.mean() for cell in centres], [cell.std() for cell in centres]
    varying = spread > 4 * np.spacing(np.hypot(means, sizes))
    scale = np.where(varying, spread, np.nan)
    correlation = [
        [None if np.isnan(r) else r for r in row]
        for row in (matrix / scale / scale[:, None]).clip(-1, 1).tolist()
    ]
    output = Output(
        {"units": len(table), "variables": names, "covariance": matrix.tolist(), "correlation": correlation}
        | {"barycenter_means": means, "barycenter_stds": sizes}
    )
    bins = [f"{len(column.lower) / len(column):.3g}" for column in table.columns]
    output.add(
        f"{len(table):,} units, {len(names)} variables",
        ["variable", "bins per cell", "barycenter mean", "barycenter std", "variance", "std"],
        (
            [name, count, *(f"{figure:.6g}" for figure in figures)]
            for name, count, *figures in zip(names, bins, means, sizes, spread**2, spread, strict=True)
        ),
    )
    if 1 < len(names) <= MOST_SHOWN:
        rows = (
            [f"{j} {name}", *("-" if r is None else f"{r:5.2f}" for r in row)]
            for j, (name, row) in enumerate(zip(names, correlation, strict=True), 1)
        )
        output.add("Correlations", ["", *(f"{j + 1:5}" for j in range(len(names)))], rows)
    add_reading(output, table, skipped)
    if options.report:
        from modalopt.report.runs import describe_report

        describe_report(options.report, table, output.sections)
    return output
