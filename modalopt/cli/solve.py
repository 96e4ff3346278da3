"""modalopt solve"""

from argparse import Namespace

from modalopt.cli.common import add_results, save_certificate, solver_options, verify_command
from modalopt.cli.output import Output, live
from modalopt.problems.fractional import FractionalProblem


def run(options: Namespace) -> Output:
    problem = FractionalProblem.load(options.problem)
    with live("Solving") as callback:
        result = problem.solve(**solver_options(options), callback=callback)
    output = Output(result.summary() | {"x": None if result.x is None else result.x.tolist()})
    add_results(output, problem.statement()[0].text, {"ratio": result})
    if result.x is not None:
        output.add(
            "Non-zero coefficients", ["i", "x[i]"], ((i, x) for i, x in enumerate(result.x.tolist()) if x)
        )
    save_certificate(output, result.certificate, options.certificate)
    if options.report:
        from modalopt.report.runs import solve_report

        solve_report(options.report, result, output.sections, verify_command(options))
    return output
