"""The steps that several commands share: reading the table, the solver's options, and telling its results."""

import os
from argparse import Namespace
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from modalopt.cli.output import Output
from modalopt.cli.rows import ONLY_FOR_TABLES, add_aggregation, aggregate_rows, recipe_options, recipe_words
from modalopt.data.options import flags
from modalopt_solvers.certificate import Certificate
from modalopt_solvers.result import Result

if TYPE_CHECKING:
    from modalopt.data.table import ModalTable

READING = (*ONLY_FOR_TABLES, "decimal", "encoding", "drop_incomplete")


def read_table(options: Namespace, skipped: dict[str, int] | None = None) -> "ModalTable":
    """The command's table, read or made from raw rows. `skipped` receives what was left out of raw rows."""
    from modalopt.files.reading import read

    if recipe_options(options):
        return aggregate_rows(options.table, options, _label_columns(options), skipped)
    labels = [*_label_columns(options), *options.ignore]
    return read(options.table, labels=labels, **{name: getattr(options, name) for name in READING})


def add_reading(output: Output, table: "ModalTable | None", skipped: Mapping[str, int] | None = None) -> None:
    """How the command's table, if it has one, was read or made from raw rows."""
    if table is None:
        return
    reading = table.reading
    if table.recipe is not None:
        variables, keys = ", ".join(table.variables), " and ".join(map(repr, table.recipe.by))
        reading = f"{variables}: raw rows, grouped by {keys}."
    output.data["reading"] = reading
    output.add(f"Read as {reading}")
    add_aggregation(output, table, skipped or {})


def read_labels(source: str | None, table: "ModalTable", options: Namespace) -> Any:
    from modalopt.files import labels

    return labels.read_labels(source, table, encoding=options.encoding) if source else None


def solver_options(options: Namespace) -> dict[str, Any]:
    return {
        name: getattr(options, name)
        for name in ("gap", "time_limit", "method", "seed", "solver")
        if name in options
    }


def add_results(output: Output, title: str, results: Mapping[str, Result]) -> None:
    output.add(
        title,
        ["", "status", "value", "bound", "gap", "proof", "seconds"],
        (
            [name, r.status, r.value, r.bound, f"{r.gap:.1e}", r.method, f"{r.seconds:.2f}"]
            for name, r in results.items()
        ),
    )
    for name, result in results.items():
        if result.status in ("feasible", "unknown") and result.reason:
            output.add(f"{name} is {result.status}: {result.reason}")
    for claim in filter(None, (vars(result).get("claim") for result in results.values())):
        output.add(f"The outside solver claims the bound {claim:.9g}. That is not checked.")


def save_certificate(output: Output, certificate: Certificate, path: str | None) -> None:
    if path:
        certificate.save(path)
        output.data["certificate"] = path
        output.add(f"Certificate written to {path}")


def add_labels(
    output: Output, units: tuple[str, ...], labels: list[Any], path: str | None, listed: bool
) -> None:
    """Each unit's label goes to the JSON, and to `path` or, if `listed`, to the text."""
    from modalopt.files.writing import write_results

    output.data |= {"units": units, "labels": labels}
    if path:
        write_results(path, {"unit": units, "label": labels})
        output.add(f"{len(units):,} labels written to {path}")
    elif listed:
        output.add(f"{len(units):,} units", ["unit", "label"], zip(units, labels, strict=True))
    else:
        output.add("For each unit's label, add -o FILE.csv or --json.")


def verify_command(options: Namespace) -> list[str] | None:
    """The words that check this run's certificate against its data, if it wrote one."""
    if not options.certificate:
        return None
    given = vars(options) | {"data": vars(options).get("table")}
    certificate = f"./{options.certificate}" if options.certificate.startswith("-") else options.certificate
    words = ["modalopt", "verify", certificate]
    words += [f"--{name}={given[name]}" for name in ("data", "labels") if given.get(name)]
    reading = flags({name: given.get(name) for name in READING})
    words += [flag if value is None else f"{flag}={value}" for flag, value in reading]
    if recipe_options(options):
        words += recipe_words(options)
    else:
        no_variables = [*_label_columns(options), *vars(options).get("ignore", ())]
        words += [f"--ignore={name}" for name in no_variables if name != given.get("labels")]
    return words


def _label_columns(options: Namespace) -> list[str]:
    """What --labels and --groups name, where that is no file."""
    named = dict.fromkeys(vars(options).get(name) for name in ("labels", "groups"))
    return [name for name in named if name and not os.path.isfile(name)]  # noqa: PTH113
