"""Many distributions as flat ragged arrays, and the rules that bins must obey."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Self

import numpy as np

from modalopt_solvers.arrays import EPS, Bools, Floats, Ints
from modalopt_solvers.errors import InputError

LARGEST = 1e60
"""Bounds up to this size, or down to its inverse, can be raised to the fourth power and summed."""


@dataclass(frozen=True, eq=False)
class Column:
    """Cell i owns the bins `starts[i]:starts[i + 1]`.

    Within a cell, bins are in order and do not overlap, and weights are positive and sum to 1. The
    constructor trusts that and takes over its arrays; `from_bins` establishes it.
    """

    lower: Floats
    upper: Floats
    weight: Floats
    starts: Ints

    def __post_init__(self) -> None:
        for array in (self.lower, self.upper, self.weight, self.starts):
            array.flags.writeable = False

    def __reduce__(self) -> tuple[type[Self], tuple[Floats, Floats, Floats, Ints]]:
        return type(self), (self.lower, self.upper, self.weight, self.starts)

    @classmethod
    def from_bins(
        cls, cell: Ints, lower: Floats, upper: Floats, weight: Floats, size: int, place: Callable[[int], str]
    ) -> Self:
        """Check, sort and normalise bins given in any order. The arrays are taken over, not copied.

        `cell` holds each bin's cell, below `size`, and `place(i)` names cell i in an error.
        """

        def refuse(bad: Bools, problem: str) -> None:
            if bad.any():
                at = int(bad.argmax())
                shown = f"[{lower[at]:.15g}, {upper[at]:.15g}] with weight {weight[at]:.6g}"
                raise InputError(f"{place(int(cell[at]))}: the bin {shown} {problem}.")

        if not np.all((lower >= -LARGEST) & (lower <= upper) & (upper <= LARGEST) & (weight < np.inf)):
            missing = np.isnan(lower) | np.isnan(upper) | np.isnan(weight)
            refuse(missing, "has a missing number (NaN). Fill it in, or drop the unit")
            refuse(np.isinf(lower) | np.isinf(upper), "is unbounded. Give it finite bounds")
            refuse(lower > upper, "has reversed bounds. Put the smaller bound first")
            refuse(np.isinf(weight), "has an infinite weight. Give a finite one")
            refuse(np.maximum(-lower, upper) > LARGEST, f"lies beyond {LARGEST:g}. Rescale the variable")
        if np.all(np.abs(lower[:1]) < 1 / LARGEST) and np.maximum(-lower, upper).max(initial=0) < 1 / LARGEST:
            refuse(
                (lower != 0) | (upper != 0),
                f"is, like all others, below {1 / LARGEST:g}. Rescale the variable",
            )
        if not np.all(weight > 0):
            refuse(weight < 0, "has a negative weight. Give counts or proportions of at least 0")
            kept = weight > 0
            cell, lower, upper, weight = cell[kept], lower[kept], upper[kept], weight[kept]

        same_cell = cell[1:] == cell[:-1]
        if np.any(cell[1:] < cell[:-1]) or np.any(same_cell & (lower[1:] < upper[:-1])):
            order = np.lexsort((upper, lower, cell))
            cell, lower, upper, weight = cell[order], lower[order], upper[order], weight[order]
            overlap = np.r_[0, np.where(np.diff(cell) == 0, upper[:-1] - lower[1:], 0)]
            refuse(overlap > 8 * EPS * np.abs(lower), "overlaps the one before it. Split or merge the two")
            shared_edge = np.flatnonzero(overlap > 0)  # One edge, rounded in two ways.
            upper[shared_edge - 1] = lower[shared_edge]
            same_cell = cell[1:] == cell[:-1]

        if len(cell) == size and not same_cell.any():
            starts = _one_bin_each(size)
        else:
            starts = np.flatnonzero(np.concatenate([[len(cell) > 0], ~same_cell, [True]]))
        if len(starts) <= size:
            empty = place(int(np.bincount(cell, minlength=size).argmin()))
            raise InputError(f"{empty}: no bin has a positive weight. Fill the cell in, or drop the unit.")
        return cls(lower, upper, _normalised(weight, starts), starts)

    @classmethod
    def concatenate(cls, columns: Sequence["Column"]) -> Self:
        """The cells of all `columns`, one after another."""
        counts = np.concatenate([column.counts for column in columns])
        return cls(
            np.concatenate([column.lower for column in columns]),
            np.concatenate([column.upper for column in columns]),
            np.concatenate([column.weight for column in columns]),
            np.r_[0, counts.cumsum()],
        )

    def __len__(self) -> int:
        return len(self.starts) - 1

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Column) and all(
            np.array_equal(getattr(self, name), getattr(other, name))
            for name in ("starts", "lower", "upper", "weight")
        )

    def __hash__(self) -> int:
        return hash(tuple((array + 0).tobytes() for array in (self.lower, self.upper, self.weight)))

    @property
    def counts(self) -> Ints:
        """The number of bins in each cell."""
        return np.diff(self.starts)

    @property
    def nbytes(self) -> int:
        return 3 * self.lower.nbytes + self.starts.nbytes

    @cached_property
    def shared_weights(self) -> Floats | None:
        """The weights of a cell if all cells have the same ones, which makes the column a dense matrix."""
        first = self.weight[: self.starts[1]]
        same = (self.counts == len(first)).all() and (self.weight.reshape(-1, len(first)) == first).all()
        return first if same else None

    def means(self) -> Floats:
        """The mean of each cell."""
        first = self.starts[:-1]
        origin = np.clip(0, self.lower[first], self.upper[self.starts[1:] - 1])
        shift = np.repeat(origin, self.counts)
        centres = ((self.lower - shift) + (self.upper - shift)) / 2
        means: Floats = origin + np.add.reduceat(self.weight * centres, first)
        return means

    def take(self, cells: Ints) -> Self:
        """The cells at the given non-negative positions."""
        if len(cells) == len(self) and np.array_equal(cells, np.arange(len(self))):
            return self
        counts = self.starts[cells + 1] - self.starts[cells]
        starts = np.r_[0, counts.cumsum()]
        bins = np.repeat(self.starts[cells] - starts[:-1], counts) + np.arange(starts[-1])
        return type(self)(self.lower[bins], self.upper[bins], self.weight[bins], starts)


@lru_cache(maxsize=1)
def _one_bin_each(size: int) -> Ints:
    """The `starts` of points and intervals. The columns of a table share them, since they are read-only."""
    return np.arange(size + 1)


def _normalised(weight: Floats, starts: Ints) -> Floats:
    """Weights that sum to 1 in each cell. Those that do to rounding stay, so that files read back equal."""
    if len(weight) == len(starts) - 1 and np.all(weight == 1):
        return weight
    counts = np.diff(starts)
    if weight.max() > LARGEST:
        weight = weight / np.repeat(np.maximum.reduceat(weight, starts[:-1]), counts)
    total = np.add.reduceat(weight, starts[:-1], dtype=float)
    total[np.abs(total - 1) <= EPS * np.minimum(counts - 1, 16)] = 1
    if np.all(total == 1):
        return weight
    divisor = np.repeat(total, counts)
    normalised: Floats = np.divide(weight, divisor, out=divisor)
    return normalised
