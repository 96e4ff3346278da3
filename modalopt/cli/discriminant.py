"""modalopt discriminant"""

from argparse import Namespace

from modalopt.cli.common import (
    add_reading,
    add_results,
    read_labels,
    read_table,
    save_certificate,
    solver_options,
    verify_command,
)
from modalopt.cli.output import Output, live
from modalopt.data.table import ModalTable
from modalopt.discriminant.fitting import Fit
from modalopt.discriminant.problem import DiscriminantResult
from modalopt.discriminant.validation import CrossValidation, cross_validate, fit_with_ridge
from modalopt_solvers.arrays import Array
from modalopt_solvers.errors import InputError


def run(options: Namespace) -> Output:
    if options.groups and options.cv is None and options.ridge != "cv":
        raise InputError("--groups says how to split the folds: give --cv or --ridge cv with it.")
    skipped: dict[str, int] = {}
    table = read_table(options, skipped)
    labels, groups = (read_labels(source, table, options) for source in (options.labels, options.groups))
    solving, validation = solver_options(options), None
    with live("Fitting") as callback:
        if options.cv is not None:
            shared = {"strategy": options.strategy, "ridge": options.ridge, "n_jobs": options.jobs}
            validation = cross_validate(table, labels, folds=options.cv, groups=groups, **shared, **solving)
        solving["callback"] = None if options.jobs else callback
        fit, ridge = fit_with_ridge(
            table, labels, options.strategy, options.ridge, solving, groups, options.jobs
        )
    output = describe_fit(table, labels, fit, ridge)
    if validation:
        add_validation(output, validation, f"{options.cv} folds")
    add_reading(output, table, skipped)
    save_certificate(output, fit.certificate, options.certificate)
    if options.save:
        fit.classifier.save(options.save)
        output.add(f"Model written to {options.save}")
    if options.report:
        from modalopt.report.runs import discriminant_report

        discriminant_report(options.report, table, labels, fit, output.sections, verify_command(options))
    return output


def describe_fit(table: ModalTable, labels: Array, fit: Fit, ridge: float) -> Output:
    classifier = fit.classifier
    results = {_name(i, result, classifier.strategy): result for i, result in enumerate(fit.results, 1)}
    solves = [
        result.summary()
        | {
            "classes": result.groups,
            "a": result.a,
            "b": result.b,
            "history": [r for r in result.history if r < float("inf")],
        }
        for result in fit.results
    ]
    # The solve that is furthest from its proof speaks for all.
    worst = max(
        fit.results[: len(classifier.functions)],
        key=lambda r: (r.status in ("feasible", "unknown"), r.status == "optimal" and round(r.gap, 12)),
    )
    accuracy = float((classifier.predict(table) == labels).mean())
    facts = {"strategy": classifier.strategy, "classes": classifier.classes.tolist(), "ridge": ridge}
    output = Output(worst.summary() | facts | {"results": solves, "training_accuracy": accuracy})
    title = f"{len(table):,} units, {len(table.variables)} variables, {len(classifier.classes)} classes"
    add_results(output, title + (f", ridge {ridge:g}" if ridge else ""), results)
    if (
        classifier.strategy == "cldf"
        and len(fit.results) > len(classifier.functions)
        and fit.results[-1].x is None
    ):
        proved = fit.results[-1].status == "infeasible"
        output.add("No further function exists." if proved else "No further function was found.")
    for name, result in results.items():
        used = [(j, result.a[j], result.b[j]) for j in result.a if result.a[j] or result.b[j]]
        if used:
            unused = len(table.variables) - len(used)
            output.add(
                f"Coefficients, {name}" + f" (0 for {unused} more)" * bool(unused),
                ["variable", "a", "b"],
                used,
            )
    output.add(f"Accuracy on the training units: {accuracy:.3f}")
    return output


def add_validation(output: Output, validation: CrossValidation, how: str) -> None:
    classes, confusion = validation.classes.tolist(), validation.confusion.tolist()
    output.data |= {"cv_accuracy": validation.accuracy, "confusion": confusion}
    output.add(
        f"Cross-validated accuracy, {how}: {validation.accuracy:.3f}",
        ["true \\ predicted", *classes],
        ([name, *row] for name, row in zip(classes, confusion, strict=True)),
    )


def _name(number: int, result: DiscriminantResult, strategy: str) -> str:
    sides = [group[0] if len(group) == 1 else "the rest" for group in result.groups]
    return f"{number}: {sides[0]} against {sides[1]}" if strategy in ("ovo", "ova") else f"function {number}"
