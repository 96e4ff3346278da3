"""A table together with its units' weights and labels."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from modalopt.data.labels import PerUnit, aligned_labels, classes_and_codes
from modalopt.data.table import ModalTable
from modalopt.geometry.metric import unit_weights
from modalopt_solvers.arrays import Array, Bools, Floats, Ints


@dataclass(frozen=True, eq=False)
class Observations:
    """What a model is fitted to. The weights and the labels are in the order of the table's units.

    A weight is a frequency: a unit of weight 3 counts as three copies of itself, and one of weight 0 as none.
    """

    table: ModalTable
    weights: Floats
    labels: Array | None = None

    @classmethod
    def of(cls, table: ModalTable, weights: PerUnit | None = None, labels: PerUnit | None = None) -> Self:
        """From what a user gives, which is matched to the units as `align` does."""
        mass = unit_weights(table, weights)
        return cls(table, mass, None if labels is None else aligned_labels(labels, table))

    @property
    def is_weighted(self) -> bool:
        return bool(np.any(self.weights != 1))

    def select(self, rows: Ints | Bools) -> Self:
        labels = None if self.labels is None else self.labels[rows]
        return type(self)(self.table.select(rows), self.weights[rows], labels)

    def unnamed(self, rows: Ints) -> Self:
        """`select` for a fit that nobody sees, such as a fold's. Finding many names takes longer than such a fit."""
        columns = tuple(column.take(rows) for column in self.table.columns)
        table = ModalTable(columns, ("",) * len(rows), self.table.variables)
        return type(self)(table, self.weights[rows], None if self.labels is None else self.labels[rows])

    def coded(self) -> tuple[Array, Self]:
        """The sorted classes that have some weight, and these observations with positions among those as labels.

        A unit whose class has no weight gets the code -1.
        """
        found, codes = classes_and_codes(np.asarray(self.labels))
        if not self.weights.all():
            present = np.bincount(codes, self.weights) > 0
            found, codes = found[present], np.where(present, present.cumsum() - 1, -1)[codes]
        return found, type(self)(self.table, self.weights, codes)

    def counted(self) -> Self:
        """Without the units of weight 0."""
        return self if self.weights.all() else self.select(self.weights > 0)
