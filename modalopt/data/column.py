"""Many distributions as flat ragged arrays, and the rules that bins must obey."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple, Self

import numpy as np

from modalopt_solvers.arrays import EPS, Bools, Floats, Ints
from modalopt_solvers.errors import InputError

LARGEST = 1e60
"""Bounds up to this size, or down to its inverse, can be raised to the fourth power and summed."""
_SAME_EDGE = 8 * EPS
"""Bins that overlap by no more than this share of the bound have one edge, which was rounded in two ways."""
_MOST_ROUNDINGS = 16
"""A sum of weights may miss 1 by one rounding for each addition. Past this many, they mostly cancel."""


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
        bins = _Unchecked(cell, lower, upper, weight, place)
        bins.check_numbers()
        bins = bins.without_empty()
        same_cell = bins.cell[1:] == bins.cell[:-1]
        if not bins.are_in_order(same_cell):
            bins = bins.in_order()
            same_cell = bins.cell[1:] == bins.cell[:-1]
        starts = bins.cell_starts(same_cell, size)
        return cls(bins.lower, bins.upper, _normalised(bins.weight, starts), starts)

    @classmethod
    def of_points(cls, values: Floats) -> Self:
        """Cells that are single numbers. The array is trusted and taken over."""
        return cls(values, values, _ones(len(values)), _one_bin_each(len(values)))

    @classmethod
    def gapless(cls, lower: Floats, upper: Floats, weights: Floats) -> tuple[Self, ...] | None:
        """A column for each variable, from bounds of the shape (n, p, bins). All cells have these weights.

        The bounds are copied, and each bin is trusted to start where the one before it ends. The result is None
        unless a quick test shows that `from_bins` would find nothing to refuse, drop or sort.
        """
        if not np.all(weights > 0):
            return None
        n, p, bins = lower.shape
        lower, upper = (bounds.transpose(1, 0, 2).copy().reshape(p, -1) for bounds in (lower, upper))
        sizes = np.maximum(-lower.min(axis=1), upper.max(axis=1))
        if not (are_ordinary(sizes[None]) and np.all(lower <= upper)):
            return None
        starts = np.arange(0, n * bins + 1, bins)
        weight = np.tile(_normalised(weights, starts[:2]), n)
        columns = tuple(cls(*bounds, weight, starts) for bounds in zip(lower, upper, strict=True))
        for column in columns:  # These are known, and would take a pass over the bins to find again.
            vars(column).update(shared_weights=weight[:bins], is_gapless=True)
        return columns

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
        # Adding 0 turns -0.0 into 0.0, which is equal to it but has other bytes.
        return hash(tuple((array + 0).tobytes() for array in (self.lower, self.upper, self.weight)))

    @property
    def counts(self) -> Ints:
        """The number of bins in each cell."""
        return np.diff(self.starts)

    @property
    def nbytes(self) -> int:
        """The memory that the four arrays take."""
        return 3 * self.lower.nbytes + self.starts.nbytes

    @cached_property
    def shared_weights(self) -> Floats | None:
        """The weights of a cell if all cells have the same ones, which makes the column a dense matrix."""
        first = self.weight[: self.starts[1]]
        if len(self.weight) == len(self):  # Each cell is one bin, whose weight is 1.
            return first
        if not (self.counts == len(first)).all():
            return None
        by_cell = self.weight.reshape(-1, len(first))
        return first if (by_cell == first).all() else None

    @cached_property
    def is_gapless(self) -> bool:
        """Whether each bin starts where the one before it in its cell ends."""
        is_joined = self.lower[1:] == self.upper[:-1]
        is_joined[self.starts[1:-1] - 1] = True
        return bool(is_joined.all())

    @cached_property
    def points(self) -> Floats | None:
        """The values of the cells, if each is one bin of no width."""
        if len(self.lower) != len(self):
            return None
        return self.lower if self.lower is self.upper or np.array_equal(self.lower, self.upper) else None

    def means(self) -> Floats:
        """The mean of each cell. Bins are measured from the cell's value nearest to 0, so an offset rounds once."""
        if self.points is not None:
            return self.points + 0.0
        firsts = self.starts[:-1]
        lasts = self.starts[1:] - 1
        origin = np.clip(0, self.lower[firsts], self.upper[lasts])
        shift = np.repeat(origin, self.counts)
        centres = ((self.lower - shift) + (self.upper - shift)) / 2
        means: Floats = origin + np.add.reduceat(self.weight * centres, firsts)
        return means

    def take(self, cells: Ints) -> Self:
        """The cells at the given non-negative positions."""
        if len(cells) == len(self) and np.array_equal(cells, np.arange(len(self))):
            return self
        if self.points is not None:
            return self.of_points(self.points[cells])
        counts = self.starts[cells + 1] - self.starts[cells]
        starts = np.concatenate([[0], counts.cumsum()])
        bins = np.repeat(self.starts[cells] - starts[:-1], counts) + np.arange(starts[-1])
        return type(self)(self.lower[bins], self.upper[bins], self.weight[bins], starts)


class _Unchecked(NamedTuple):
    """Bins on their way into a `Column`. Each step first tests whether it has anything to do, as it rarely has."""

    cell: Ints
    lower: Floats
    upper: Floats
    weight: Floats
    place: Callable[[int], str]

    def refuse(self, bad: Bools, problem: str) -> None:
        """Raise an error for the first bad bin, if there is one."""
        if bad.any():
            at = int(bad.argmax())
            shown = f"[{self.lower[at]:.15g}, {self.upper[at]:.15g}] with weight {self.weight[at]:.6g}"
            raise InputError(f"{self.place(int(self.cell[at]))}: the bin {shown} {problem}.")

    def check_numbers(self) -> None:
        """Refuse numbers that are missing, infinite, reversed, or too large or small to compute with."""
        lower, upper, weight = self.lower, self.upper, self.weight
        if not np.all((lower >= -LARGEST) & (lower <= upper) & (upper <= LARGEST) & (weight < np.inf)):
            missing = np.isnan(lower) | np.isnan(upper) | np.isnan(weight)
            self.refuse(missing, "has a missing number (NaN). Fill it in, or drop the unit")
            self.refuse(np.isinf(lower) | np.isinf(upper), "is unbounded. Give it finite bounds")
            self.refuse(lower > upper, "has reversed bounds. Put the smaller bound first")
            self.refuse(np.isinf(weight), "has an infinite weight. Give a finite one")
            self.refuse(np.maximum(-lower, upper) > LARGEST, f"lies beyond {LARGEST:g}. Rescale the variable")
        smallest = 1 / LARGEST
        first_is_tiny = np.all(np.abs(lower[:1]) < smallest)
        if first_is_tiny and np.maximum(-lower, upper).max(initial=0) < smallest:
            nonzero = (lower != 0) | (upper != 0)
            self.refuse(nonzero, f"is, like all others, below {smallest:g}. Rescale the variable")

    def without_empty(self) -> Self:
        """The bins of positive weight."""
        kept = self.weight > 0
        if kept.all():
            return self
        self.refuse(self.weight < 0, "has a negative weight. Give counts or proportions of at least 0")
        return self._take(kept)

    def are_in_order(self, same_cell: Bools) -> bool:
        """Whether they are sorted, and do not overlap. `same_cell` tells which bins share a cell with the next."""
        if np.any(self.cell[1:] < self.cell[:-1]):
            return False
        return not np.any(same_cell & (self.lower[1:] < self.upper[:-1]))

    def in_order(self) -> Self:
        """Sorted by cell and position. An overlap that is only rounding is removed, and any other is refused."""
        bins = self._take(np.lexsort((self.upper, self.lower, self.cell)))
        same_cell = np.diff(bins.cell) == 0
        overlap = np.r_[0, np.where(same_cell, bins.upper[:-1] - bins.lower[1:], 0)]
        bins.refuse(
            overlap > _SAME_EDGE * np.abs(bins.lower), "overlaps the one before it. Split or merge the two"
        )
        shared_edge = np.flatnonzero(overlap > 0)
        bins.upper[shared_edge - 1] = bins.lower[shared_edge]
        return bins

    def cell_starts(self, same_cell: Bools, size: int) -> Ints:
        """The `starts` of sorted bins. Each of the `size` cells must have a bin."""
        if len(self.cell) == size and not same_cell.any():
            return _one_bin_each(size)
        has_bins = len(self.cell) > 0
        starts = np.flatnonzero(np.concatenate([[has_bins], ~same_cell, [True]]))
        if len(starts) <= size:
            empty = self.place(int(np.bincount(self.cell, minlength=size).argmin()))
            raise InputError(f"{empty}: no bin has a positive weight. Fill the cell in, or drop the unit.")
        return starts

    def _take(self, at: Ints | Bools) -> Self:
        return type(self)(self.cell[at], self.lower[at], self.upper[at], self.weight[at], self.place)


@lru_cache(maxsize=1)
def _one_bin_each(size: int) -> Ints:
    """The `starts` of points and intervals. The columns of a table share them, since they are read-only."""
    return np.arange(size + 1)


@lru_cache(maxsize=1)
def _ones(size: int) -> Floats:
    """The weights of points, which are shared in the same way."""
    return np.ones(size)


def are_ordinary(x: Floats) -> bool:
    """A quick test that `Column.from_bins` would take each column of the matrix as points. It errs towards no."""
    flat = x.ravel(order="K")
    with np.errstate(all="ignore"):
        if not (flat.size and flat @ flat < LARGEST**2):
            return False
    sizes = np.abs(x[:, np.abs(x[0]) < 1 / LARGEST]).max(axis=0)
    return bool(np.all((sizes == 0) | (sizes >= 1 / LARGEST)))


def _normalised(weight: Floats, starts: Ints) -> Floats:
    """Weights that sum to 1 in each cell. Those that do to rounding stay, so that files read back equal."""
    if len(weight) == len(starts) - 1 and np.all(weight == 1):
        return weight
    counts = np.diff(starts)
    if weight.max() > LARGEST:  # Their sum might overflow.
        weight = weight / np.repeat(np.maximum.reduceat(weight, starts[:-1]), counts)
    total = np.add.reduceat(weight, starts[:-1], dtype=float)
    rounding = EPS * np.minimum(counts - 1, _MOST_ROUNDINGS)
    total[np.abs(total - 1) <= rounding] = 1
    if np.all(total == 1):
        return weight
    divisor = np.repeat(total, counts)
    normalised: Floats = np.divide(weight, divisor, out=divisor)
    return normalised
