"""The values of many groups in one array, sorted within each group."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import Self, TypeAlias

import numpy as np

from modalopt.curves.compensated import add_compensated
from modalopt_solvers.arrays import Floats, Ints
from modalopt_solvers.deferred import kernel

Runner: TypeAlias = Callable[[Callable[[int, int], None]], object]
"""Calls a job, in threads, with the start and the stop of ranges of groups that cover them all."""

_SHORT = 64
"""Groups up to this size are sorted faster by insertion than by a call to numpy."""


@dataclass(frozen=True)
class Groups:
    """Group g owns `values[starts[g]:starts[g + 1]]`, which is not empty, in increasing order.

    With row weights, `running` is their running total within each group.
    """

    values: Floats
    starts: Ints
    run: Runner
    weights: Floats | None = None
    running: Floats | None = None

    @classmethod
    def sorted(cls, values: Floats, weights: Floats | None, starts: Ints, run: Runner) -> Self:
        """From values that are grouped, but in any order within a group. `values` is sorted in place."""
        if weights is None:

            def sort(start: int, stop: int) -> None:
                ends = starts[start : stop + 1]
                _sort_short(values, ends)
                long = np.flatnonzero(np.diff(ends) > _SHORT)
                for first, end in zip(ends[long].tolist(), ends[long + 1].tolist(), strict=True):
                    values[first:end].sort()

            run(sort)
            return cls(values, starts, run)

        # Complex numbers sort by value, then by weight, so that no sum depends on the order of the rows.
        pairs, running = values + 1j * weights, np.empty(len(values))

        def sort_pairs(start: int, stop: int) -> None:
            ends = starts[start : stop + 1]
            for first, end in pairwise(ends.tolist()):
                pairs[first:end].sort()
            _accumulate(pairs.imag, ends, running)

        run(sort_pairs)
        values[:] = pairs.real
        return cls(values, starts, run, pairs.imag.copy(), running)

    def __len__(self) -> int:
        return len(self.starts) - 1

    @property
    def first(self) -> Ints:
        return self.starts[:-1, None]

    @property
    def last(self) -> Ints:
        return self.starts[1:, None] - 1

    def search(self, array: Floats, targets: Floats) -> Ints:
        """For each group's row of `targets`, the first of the group's positions with `array >= target`."""
        low, high = (np.broadcast_to(end, targets.shape) for end in (self.first, self.last + 1))
        for _ in range(int(np.diff(self.starts).max()).bit_length()):
            middle = (low + high) >> 1
            below = (array.take(middle, mode="clip") < targets) & (low < high)
            low, high = np.where(below, middle + 1, low), np.where(below, high, middle)
        return low

    def quantiles(self, levels: Floats) -> Floats:
        """numpy's linear quantiles, one row per group. A row of weight w stands for w copies of it.

        Where a group's smallest weight is below 1, that weight stands for one copy.
        """
        if self.weights is None or self.running is None:
            rank = (self.last - self.first) * levels
            whole = rank.astype(np.int64)
            left, fraction = self.first + whole, rank - whole
        else:
            copy = np.minimum(np.minimum.reduceat(self.weights, self.starts[:-1]), 1)[:, None]
            rank = (self.running[self.last] - copy) * levels
            left = np.minimum(self.search(self.running, rank), self.last)
            fraction = np.clip((rank - (self.running[left] - copy)) / copy, 0, 1)
        low, high = self.values[left], self.values[np.minimum(left + 1, self.last)]
        edges = np.where(fraction < 0.5, low + (high - low) * fraction, high - (high - low) * (1 - fraction))
        edges[:, -1:] = self.values[self.last]
        return np.maximum.accumulate(edges, axis=1)

    def masses(self, edges: Floats) -> Floats:
        """The weight in each bin. As in `numpy.histogram`, only the last bin includes its upper edge."""
        cuts = np.hstack([self.first, self.search(self.values, edges[:, 1:-1]), self.last + 1])
        if self.running is None:
            return np.diff(cuts).astype(np.float64)
        return np.diff(np.where(cuts > self.first, self.running[cuts - 1], 0))


@kernel()
def _accumulate(weights: Floats, starts: Ints, running: Floats) -> None:
    for group in range(len(starts) - 1):
        total, error = 0.0, 0.0
        for i in range(starts[group], starts[group + 1]):
            total, error = add_compensated(total, error, weights[i])
            running[i] = total + error


@kernel()
def _sort_short(values: Floats, starts: Ints) -> None:
    for group in range(len(starts) - 1):
        start, stop = starts[group], starts[group + 1]
        if stop - start > _SHORT:
            continue
        rows = values[start:stop]
        for i in range(1, len(rows)):
            # Each place takes the median of its old value, the one below and the new one. That inserts the new
            # value with no branch for the processor to mispredict.
            new, below = rows[i], -np.inf
            for at in range(i):
                old = rows[at]
                rows[at] = max(below, min(old, new))
                below = old
            rows[i] = max(below, new)
