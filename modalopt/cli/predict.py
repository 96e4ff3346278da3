"""modalopt predict"""

from argparse import Namespace

from modalopt.cli.common import add_labels, read_table
from modalopt.cli.output import Output
from modalopt.models import load_model


def run(options: Namespace) -> Output:
    model, table, output = load_model(options.model), read_table(options), Output({})
    add_labels(output, table.units, model.predict(table).tolist(), options.output, listed=True)
    return output
