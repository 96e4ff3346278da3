"""modalopt demo"""

import tempfile
from argparse import Namespace
from pathlib import Path

import numpy as np

from modalopt.cli.common import add_results, save_certificate, solver_options, verify_command
from modalopt.cli.discriminant import add_validation
from modalopt.cli.output import Output, live
from modalopt.cli.verify import add_verdict
from modalopt.datasets import REGIONAL_CARRIERS, flights
from modalopt.discriminant.fitting import fit
from modalopt.discriminant.problem import DiscriminantProblem
from modalopt.discriminant.validation import cross_validate
from modalopt.kmeans.problem import KMeansProblem
from modalopt.verification import verify


def run(options: Namespace) -> Output:
    table, solving = flights(), solver_options(options)
    labels = np.array(table.annotations["class"])
    problem = DiscriminantProblem(table, labels)
    with live("Solving"):
        fitted = fit(problem, "single", solving)
        (result,), conic = fitted.results, problem.solve(**solving | {"method": "sdp"})
        local = problem.solve(**solving | {"method": "dinkelbach"})
        validation = cross_validate(table, labels, groups="carrier", **solving)
        clusters = KMeansProblem(table, 3, "standardized").solve(
            time_limit=options.time_limit, seed=options.seed
        )

    output = Output(
        result.summary() | {"units": len(table), "a": result.a, "b": result.b, "sdp": conic.summary()}
    )
    output.add(f"The flights that left New York in 2013 (nycflights13, CC0), as {len(table)} carrier-months.")
    output.add(
        f"Which sum of histograms best tells the regional carriers ({', '.join(REGIONAL_CARRIERS)}) from the rest?"
    )
    output.add("Dinkelbach iterations, over QPs in cvxpy", ["step", "ratio"], enumerate(local.history, 1))
    output.add(
        "Coefficients", ["variable", "a", "b"], ((name, result.a[name], result.b[name]) for name in result.a)
    )
    add_results(output, "Ratio and proven bounds", {options.method: result, "SCS": conic})
    add_validation(output, validation, "5 folds split by carrier")
    add_results(output, "The same units in 3 clusters, by standardized k-means", {"inertia": clusters})
    path = options.certificate = options.certificate or str(
        Path(tempfile.mkdtemp(prefix="modalopt-")) / "flights.npz"
    )
    save_certificate(output, result.certificate, path)
    verdict = verify(path, table, labels, exact=True)
    add_verdict(output, verdict)
    output.data["valid"], output.code = verdict.valid, 0 if verdict.valid else 1
    if options.report:
        from modalopt.report.runs import discriminant_report

        discriminant_report(
            options.report,
            table,
            labels,
            fitted,
            output.sections,
            verify_command(options),
            title="Regional carriers",
        )
    return output
