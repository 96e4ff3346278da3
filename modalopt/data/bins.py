"""The bins of one variable as they were given: in any order, unchecked, and perhaps open at an end."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from modalopt_solvers.arrays import Bools, Floats, Ints
from modalopt_solvers.errors import InputError


@dataclass(frozen=True)
class Bins:
    """An infinite bound marks an open bin. A cell with no bin, or with a NaN, is missing."""

    cell: Ints
    lower: Floats
    upper: Floats
    weight: Floats
    are_quantiles: bool = False
    """Whether the bins lie between quantiles, so that the open ones are tails."""
    labels: Mapping[tuple[float, float], str] = field(default_factory=dict)
    """What the user calls the bin with these bounds, for messages."""

    @classmethod
    def of_rows(cls, lower: Floats, upper: Floats, weight: Floats | float = 1.0) -> Self:
        """From arrays that broadcast to the shape (cells, bins)."""
        arrays = np.broadcast_arrays(lower, upper, weight)
        cells, bins = arrays[0].shape
        low, high, mass = (array.flatten() for array in arrays)
        return cls(np.repeat(np.arange(cells), bins), low, high, mass)

    @classmethod
    def between_quantiles(cls, cell: Ints, level: Floats, value: Floats, place: Callable[[int], str]) -> Self:
        """From quantiles in order of cell and level. The mass beyond the outer ones goes into open bins."""
        same_cell = cell[1:] == cell[:-1]
        crossings = np.flatnonzero(same_cell & (value[1:] < value[:-1]))
        if len(crossings):
            at = crossings[0]
            raise InputError(
                f"{place(int(cell[at]))}: the quantiles cross, with {value[at]:.15g} at {100 * level[at]:.6g}% "
                f"and {value[at + 1]:.15g} at {100 * level[at + 1]:.6g}%. Correct them so that they never fall."
            )
        firsts, is_last = np.flatnonzero(np.r_[True, ~same_cell]), np.r_[~same_cell, True]
        upper = np.where(is_last, np.inf, np.roll(value, -1))
        weight = np.where(is_last, 1.0, np.roll(level, -1)) - level
        return cls(
            np.insert(cell, firsts, cell[firsts]),
            np.insert(value, firsts, -np.inf),
            np.insert(upper, firsts, value[firsts]),
            np.insert(weight, firsts, level[firsts]),
            are_quantiles=True,
        )

    def take(self, at: Ints | Bools) -> Self:
        return replace(
            self, cell=self.cell[at], lower=self.lower[at], upper=self.upper[at], weight=self.weight[at]
        )
