"""modalopt solve"""

from argparse import Namespace

from modalopt.cli import progress
from modalopt.cli.output import Output
from modalopt.cli.reading_options import verify_command
from modalopt.cli.results import add_results, save_certificate, solver_options
from modalopt.problems.fractional import FractionalProblem


def run(options: Namespace) -> Output:
    problem = FractionalProblem.load(options.problem)
    with progress.solving("Solving", options.time_limit) as callback:
        result = problem.solve(**solver_options(options), callback=callback)
    x = None if result.x is None else result.x.tolist()

    output = Output(result.summary() | {"x": x})
    add_results(output, problem.statement()[0].text, {"ratio": result})
    if x is not None:
        nonzero = [(i, coefficient) for i, coefficient in enumerate(x) if coefficient]
        output.add("Non-zero coefficients", ["i", "x[i]"], nonzero)
    save_certificate(output, result.certificate, options.certificate)
    if options.report:
        from modalopt.report.runs import solve_report  # Loads matplotlib.

        solve_report(options.report, result, output.sections, verify_command(options))
    return output
