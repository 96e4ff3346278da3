"""modalopt aggregate"""

from argparse import Namespace

from modalopt.cli.output import Output, live
from modalopt.files.aggregation import aggregate
from modalopt.files.writing import write


def run(options: Namespace) -> Output:
    skipped: dict[str, int] = {}
    keywords = (
        "by",
        "values",
        "bins",
        "binning",
        "edges",
        "weight",
        "label",
        "min_rows",
        "decimal",
        "encoding",
    )
    with live("Aggregating"):
        table = aggregate(
            options.rows, skipped=skipped, **{name: getattr(options, name) for name in keywords}
        )
        write(table, options.output, form=options.form)
    output = Output(
        {"units": len(table), "variables": len(table.variables), "skipped": skipped, "output": options.output}
    )
    output.add(f"{len(table):,} units and {len(table.variables)} variables written to {options.output}")
    if skipped:
        output.add(
            "Rows skipped", ["rows", "reason"], ([f"{count:,}", reason] for reason, count in skipped.items())
        )
    return output
