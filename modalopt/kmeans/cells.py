"""The arrays of a certificate that holds its table."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

from modalopt.data.column import Column
from modalopt.data.packing import pack
from modalopt_solvers.arrays import Array

PACKED = ("lower", "upper", "weight", "counts")
"""The arrays that `pack` may make."""


@dataclass(eq=False)
class PackedCells:
    """Packing copies the table, so it waits until the arrays are asked for. Several certificates may share them."""

    columns: Sequence[Column]

    def __reduce__(self) -> tuple[type[Self], tuple[Sequence[Column]]]:
        """A pickle leaves out the copy."""
        return type(self), (self.columns,)

    @cached_property
    def arrays(self) -> dict[str, Array]:
        return pack(self.columns)


class WithCells(Mapping[str, Array]):
    """A certificate's `own` arrays, and those of the `cells`."""

    def __init__(self, own: Mapping[str, Array], cells: PackedCells) -> None:
        self.own, self.cells = own, cells

    def __getitem__(self, name: str) -> Array:
        return (self.cells.arrays if name in PACKED else self.own)[name]

    def __iter__(self) -> Iterator[str]:
        return iter([*self.own, *self.cells.arrays])

    def __len__(self) -> int:
        return len(self.own) + len(self.cells.arrays)
