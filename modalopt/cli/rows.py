"""Raw rows on the command line: the options of a recipe, and what there is to tell about the table they make."""

from argparse import Namespace
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from modalopt.cli.output import Output
from modalopt.data.options import flags
from modalopt_solvers.errors import InputError

if TYPE_CHECKING:
    from modalopt.data.table import ModalTable

RECIPE = ("by", "values", "bins", "binning", "edges", "weight", "min_rows")
ONLY_FOR_TABLES = ("layout", "bounds", "tails", "columns", "unit", "ambiguous", "sheet")


def recipe_options(options: Namespace) -> dict[str, Any]:
    """The options of a recipe that were given, as keywords for `aggregate`."""
    given = vars(options)
    return {name: given[name] for name in RECIPE if given.get(name) is not None}


def recipe_words(options: Namespace) -> list[str]:
    """Those options as the words of another command."""
    words = []
    for name, value in recipe_options(options).items():
        flag = "--" + name.replace("_", "-")
        if name == "edges":
            # With an exponent, a negative number would be taken for an option.
            words += [flag, *(np.format_float_positional(edge, trim="-") for edge in value)]
        else:
            words += [f"{flag}={one}" for one in (value if isinstance(value, list) else [value])]
    return words


def row_reading(options: Namespace) -> dict[str, Any]:
    """The options for reading raw rows that are no part of a recipe, as keywords for `aggregate`."""
    for name in ONLY_FOR_TABLES:
        for flag, _ in flags({name: vars(options).get(name)}):
            raise InputError(f"{flag} is for a table of distributions, and not for raw rows. Leave it out.")
    return {name: getattr(options, name) for name in ("drop_incomplete", "decimal", "encoding")}


def aggregate_rows(
    source: object, options: Namespace, labels: Sequence[str], skipped: dict[str, int] | None
) -> "ModalTable":
    from modalopt.files.aggregation import aggregate

    recipe = recipe_options(options)
    if "by" not in recipe or "values" not in recipe:
        raise InputError(
            "Raw rows need both --by COL, which names the units, and --values COL for each variable."
        )
    return aggregate(source, **recipe, **row_reading(options), label=labels, skipped=skipped)


def add_aggregation(output: Output, table: "ModalTable", skipped: Mapping[str, int]) -> None:
    """For a table that was made from raw rows: how far its cells are from them, and what was left out."""
    if table.aggregation is None:
        return
    distances = {
        name: _distance_summary(relative, table.units)
        for name, relative in zip(table.variables, table.aggregation.relative_distances.T, strict=True)
    }
    output.data |= {"recipe": table.aggregation.recipe.options(), "distances": distances, "skipped": skipped}
    output.add(
        "Distance from the cells to their rows, in standard deviations of the rows",
        ["variable", "median", "largest", "in unit"],
        (
            [name, _shown(found["median"]), _shown(found["largest"]), found["unit"]]
            for name, found in distances.items()
        ),
    )
    if skipped:
        output.add("Left out", ["rows", "reason"], ([f"{count:,}", why] for why, count in skipped.items()))


def _distance_summary(relative: Any, units: tuple[str, ...]) -> dict[str, Any]:
    """JSON has no infinity, which is the distance where given edges spread equal values out."""
    figures = {"median": float(np.median(relative)), "largest": float(relative.max())}
    finite = {name: figure if np.isfinite(figure) else None for name, figure in figures.items()}
    return finite | {"unit": units[relative.argmax()]}


def _shown(figure: float | None) -> str:
    return "inf" if figure is None else f"{figure:.3f}"
