"""Bins for many groups at once, from values that are sorted within each group."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from modalopt.data.column import LARGEST, Column
from modalopt_solvers.arrays import Floats, Ints
from modalopt_solvers.errors import InputError

KINDS = ("equal-weight", "equal-width", "interval", "distinct")
MAX_BINS = 100_000_000
"""For one variable, over all groups."""


@dataclass(frozen=True)
class Groups:
    """Group g owns `values[starts[g]:starts[g + 1]]`, in increasing order.

    With row weights, `running` is their running total within each group.
    """

    values: Floats
    starts: Ints
    weights: Floats | None = None
    running: Floats | None = None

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


@dataclass(frozen=True)
class Binning:
    """One of `KINDS` with its number of bins, unless `edges` are given."""

    kind: str
    bins: int
    edges: Floats | None = None

    def column(self, groups: Groups, place: Callable[[int], str]) -> Column:
        """One distribution per group."""
        size = len(groups.starts) - 1
        least, most = groups.values[groups.first], groups.values[groups.last]
        floor, ceiling = (-LARGEST, LARGEST) if self.edges is None else self.edges[[0, -1]]
        outside = np.flatnonzero((least < floor) | (most > ceiling))
        if len(outside):
            g = int(outside[0])
            raise InputError(
                f"{place(g)}: the values run from {least[g, 0]:.15g} to {most[g, 0]:.15g}, beyond "
                f"[{floor:.15g}, {ceiling:.15g}]. "
                f"{'Rescale them' if self.edges is None else 'Widen the edges'}."
            )
        if self.kind == "distinct":
            return _atoms(groups, place)
        bins = 1 if self.kind == "interval" else self.bins
        if size * bins > MAX_BINS:
            raise InputError(
                f"{size:,} groups of {bins:,} bins pass the limit of {MAX_BINS:,}. Use fewer bins."
            )
        if self.edges is not None:
            edges = np.broadcast_to(self.edges, (size, bins + 1))
            weight = groups.masses(edges)
        elif self.kind == "equal-width":
            edges = np.minimum(least + np.arange(bins + 1) * ((most - least) / bins), most)
            edges[:, -1:] = most
            weight = groups.masses(edges)
        else:
            edges, weight = groups.quantiles(np.linspace(0, 1, bins + 1)), np.ones((size, bins))
        cell = np.repeat(np.arange(size), bins)
        return Column.from_bins(
            cell, edges[:, :-1].flatten(), edges[:, 1:].flatten(), weight.ravel(), size, place
        )


def _atoms(groups: Groups, place: Callable[[int], str]) -> Column:
    values = groups.values
    is_new = np.r_[True, values[1:] != values[:-1]]
    is_new[groups.starts[:-1]] = True
    runs = np.flatnonzero(is_new)
    if groups.weights is None:
        weight = np.diff(runs, append=len(values)).astype(np.float64)
    else:
        weight = np.add.reduceat(groups.weights, runs)
    cell = np.searchsorted(groups.starts, runs, side="right") - 1
    return Column.from_bins(cell, values[runs], values[runs], weight, len(groups.starts) - 1, place)
