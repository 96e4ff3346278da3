"""modalopt aggregate"""

from argparse import Namespace

from modalopt.cli import progress
from modalopt.cli.output import Output
from modalopt.cli.reading import add_reading
from modalopt.cli.rows import aggregate_rows
from modalopt.files.writing import write
from modalopt_solvers.checker.wording import counted


def run(options: Namespace) -> Output:
    skipped: dict[str, int] = {}
    with progress.working("Aggregating"):
        table = aggregate_rows(options.rows, options, options.label, skipped)
        write(table, options.output, form=options.form)
    output = Output({"units": len(table), "variables": len(table.variables), "output": options.output})
    output.add(
        f"{len(table):,} units and {counted(len(table.variables), 'variable')} written to {options.output}"
    )
    add_reading(output, table, skipped)
    return output
