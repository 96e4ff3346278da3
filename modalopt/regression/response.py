"""A regression's response, in the forms in which users give it, and the predictors that remain."""

from typing import Any

from modalopt.data.column import Column, are_ordinary
from modalopt.data.labels import aligned_units, unit_numbers
from modalopt.data.table import ModalTable, as_table
from modalopt.geometry.metric import variable_positions
from modalopt_solvers.errors import InputError


def response_table(response: Any, table: ModalTable) -> ModalTable:
    """A table of one variable with the units of `table`, from a variable's name, a table or a number per unit."""
    as_table(table)
    if isinstance(response, str):
        return table.select(variables=variable_positions(table, [response]))
    if not isinstance(response, ModalTable):
        numbers = unit_numbers(response, table, "responses")
        if are_ordinary(numbers[:, None]):  # The names of the units need no second check.
            return ModalTable((Column.of_points(numbers),), table.units, ("y",))
        return ModalTable.from_points(numbers[:, None], units=table.units, variables=["y"])
    if response.shape[1] != 1:
        raise InputError(f"The response must be a table of one variable; got {response!r}.")
    return aligned_units(response, table, "responses")


def split_response(table: ModalTable, response: str | ModalTable) -> tuple[ModalTable, ModalTable]:
    """The predictors and the response. A variable with the response's name and cells is no predictor."""
    if not isinstance(response, str | ModalTable):
        raise InputError(
            f"The response must be a variable's name, or a ModalTable of one variable; got {response!r:.80}."
        )
    chosen = response_table(response, table)
    (name,), (cells,) = chosen.variables, chosen.columns
    own = [
        j
        for j, (other, column) in enumerate(zip(table.variables, table.columns, strict=True))
        if other.casefold() == name.casefold() and column == cells
    ]
    if not own:
        return table, chosen
    if table.shape[1] == 1:
        raise InputError(f"The table has no variable but the response {name!r}. Add a predictor.")
    place = table.variables.index(name) if isinstance(response, str) else own[0]
    others = [j for j in range(table.shape[1]) if j != place]
    return table.select(variables=others), table.select(variables=[place])
