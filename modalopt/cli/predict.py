"""modalopt predict"""

from argparse import Namespace

from modalopt.cli.common import read_table
from modalopt.cli.output import Output
from modalopt.files.writing import write_results
from modalopt.models import load_model


def run(options: Namespace) -> Output:
    model, table = load_model(options.model), read_table(options)
    return labelled_units(Output({}), table.units, model.predict(table).tolist(), options.output)


def labelled_units(output: Output, units: tuple[str, ...], labels: list[object], path: str | None) -> Output:
    """Write each unit's label to `path`, or list them."""
    output.data |= {"units": units, "labels": labels}
    if path:
        write_results(path, {"unit": units, "label": labels})
        output.add(f"{len(units):,} labels written to {path}")
    else:
        output.add(f"{len(units):,} units", ["unit", "label"], zip(units, labels, strict=True))
    return output
