"""Raw rows on the command line: the table that they make, and what there is to tell about it."""

from argparse import Namespace
from collections.abc import Mapping, Sequence

import numpy as np

from modalopt.cli.output import Output, finite_or_none
from modalopt.cli.reading_options import recipe_options, row_reading
from modalopt.data.table import ModalTable
from modalopt_solvers.errors import InputError


def aggregate_rows(
    source: object, options: Namespace, labels: Sequence[str], skipped: dict[str, int] | None
) -> ModalTable:
    from modalopt.files.aggregation import (
        aggregate,
    )  # Loads numba, which a table of distributions does not need.

    recipe = recipe_options(options)
    if "by" not in recipe or "values" not in recipe:
        raise InputError(
            "Raw rows need both --by COL, which names the units, and --values COL for each variable."
        )
    return aggregate(source, **recipe, **row_reading(options), label=labels, skipped=skipped)


def add_aggregation(output: Output, table: ModalTable, skipped: Mapping[str, int]) -> None:
    """For a table that was made from raw rows: how far its cells are from them, and what was left out."""
    if table.aggregation is None:
        return
    distances = {}
    rows = []
    for name, relative in zip(table.variables, table.aggregation.relative_distances.T, strict=True):
        # A distance is infinite where given edges spread equal values out.
        median = float(np.median(relative))
        largest = float(relative.max())
        unit = table.units[relative.argmax()]
        distances[name] = {"median": finite_or_none(median), "largest": finite_or_none(largest), "unit": unit}
        rows.append([name, f"{median:.3f}", f"{largest:.3f}", unit])
    output.data |= {"recipe": table.aggregation.recipe.options(), "distances": distances, "skipped": skipped}
    output.add(
        "Distance from the cells to their rows, in standard deviations of the rows",
        ["variable", "median", "largest", "in unit"],
        rows,
    )
    if skipped:
        output.add("Left out", ["rows", "reason"], ([f"{count:,}", why] for why, count in skipped.items()))
