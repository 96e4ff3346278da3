"""Tables whose cells are all single numbers, which is what raw rows look like when they are read as units."""

from collections.abc import Sequence
from functools import cached_property
from typing import Self

import numpy as np

from modalopt.data.cells import is_points as is_points
from modalopt.data.column import Column
from modalopt.data.index import numbered
from modalopt.data.table import ModalTable
from modalopt_solvers.arrays import Floats
from modalopt_solvers.errors import InputError


class BorrowedTable(ModalTable):
    """A view of a user's matrix of numbers, for the length of one call. Nothing that outlives the call may keep it.

    Copying the matrix, and naming its rows, would each take about as long as a fit.
    """

    @classmethod
    def of(cls, x: Floats, units: tuple[str, ...] | None, variables: Sequence[str] | None) -> Self:
        """For a matrix whose numbers `are_ordinary`, and units that are distinct."""
        checked_names = ModalTable.from_points(np.zeros((1, x.shape[1])), variables=variables).variables
        table = cls(tuple(map(Column.of_points, x.T)), units or (), checked_names)
        if units is None:
            del vars(table)["units"]  # The field would hide the property below.
        return table

    @cached_property
    def units(self) -> tuple[str, ...]:
        """The default names, which are made only when something asks for them."""
        return numbered(len(self))

    @property
    def shape(self) -> tuple[int, int]:
        return len(self), len(self.variables)

    def __len__(self) -> int:
        return len(self.columns[0])


def check_not_points(table: ModalTable) -> None:
    """Refuse a table of single numbers, on behalf of a model that was fitted on distributions."""
    if is_points(table.columns):
        raise InputError(
            "The model was fitted on distributions, but every cell of this table is a single number. If these "
            "are raw rows, group them into units first, with aggregate (--by COL on the command line). If each "
            "row really is a unit, set allow_points=True (--allow-points)."
        )
