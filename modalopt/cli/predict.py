"""modalopt predict"""

from argparse import Namespace
from contextlib import suppress

from modalopt.cli.common import add_labels, add_reading, read_table
from modalopt.cli.output import Output
from modalopt.cli.rows import recipe_options, row_reading
from modalopt.data.table import ModalTable
from modalopt.files.assembly import MissingCellsError
from modalopt.files.layouts.bound_rows import COLUMNS
from modalopt.files.names import listed
from modalopt.fitted.model import FittedModel
from modalopt.models import load_model
from modalopt_solvers.errors import InputError


def run(options: Namespace) -> Output:
    model, output = load_model(options.model), Output({})
    skipped: dict[str, int] = {}
    table = _new_units(model, options, skipped)
    labels = model.predict(table, allow_points=options.allow_points)
    add_labels(output, table.units, labels.tolist(), options.output, listed=True)
    add_reading(output, table, skipped)
    return output


def _new_units(model: FittedModel, options: Namespace, skipped: dict[str, int]) -> ModalTable:
    """The file as raw rows under the model's recipe, or else as a table of distributions."""
    given = recipe_options(options)
    if model.recipe is None:
        if given and options.values is None:
            options.values = list(model.variables)
        return read_table(options, skipped)

    def as_rows() -> ModalTable:
        return model.aggregate(options.table, **given, **row_reading(options), skipped=skipped)

    if given:
        return as_rows()
    if all(name.casefold() in COLUMNS for name in model.recipe.values):
        # The bins of a long table would pass for raw rows of a variable that is called "weight".
        with suppress(InputError):
            return model.units_of(read_table(options))
    try:
        return as_rows()
    except MissingCellsError:
        raise  # The file is raw rows, since it could be grouped.
    except InputError as not_rows:
        try:
            return model.units_of(read_table(options), allow_points=options.allow_points)
        except InputError as not_table:
            keys = listed(list(model.recipe.by))
            raise InputError(
                f"As raw rows to group by {keys}: {not_rows} As a table of distributions: {not_table}"
            ) from not_rows
