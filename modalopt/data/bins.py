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
        # Each quantile starts a bin, and each cell has one more bin before those: its lower tail.
        firsts = np.flatnonzero(np.r_[True, ~same_cell])
        lower_tails = firsts + np.arange(len(firsts))
        upper_tails = lower_tails - 1  # The first of these is -1, which is the last cell's.
        size = len(cell) + len(lower_tails)
        starts_at_quantile = np.ones(size, bool)
        starts_at_quantile[lower_tails] = False

        lower = np.full(size, -np.inf)
        lower[starts_at_quantile] = value
        upper = np.roll(lower, -1)
        upper[upper_tails] = np.inf

        start_level = np.zeros(size)
        start_level[starts_at_quantile] = level
        weight = np.roll(start_level, -1)  # The level at which each bin ends, until its start is subtracted.
        weight[upper_tails] = 1.0
        weight -= start_level

        cells = np.repeat(cell[firsts], np.diff(lower_tails, append=size))
        return cls(cells, lower, upper, weight, are_quantiles=True)

    def take(self, at: Ints | Bools) -> Self:
        """The bins at these positions, or under this mask."""
        return replace(
            self, cell=self.cell[at], lower=self.lower[at], upper=self.upper[at], weight=self.weight[at]
        )
