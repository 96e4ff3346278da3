"""Bins for many groups at once, from values that are sorted within each group."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from modalopt.data.column import LARGEST, Column
from modalopt.data.shares import fitted_shares
from modalopt.files.rows.fitted import fit_bins
from modalopt.files.rows.groups import Groups
from modalopt.files.rows.misfit import misfit
from modalopt_solvers.arrays import Floats
from modalopt_solvers.errors import InputError

MAX_BINS = 100_000_000
"""For one variable, over all groups."""


class Binned(NamedTuple):
    """One cell per group, its Wasserstein distance from the group's rows, and the rows' standard deviation."""

    column: Column
    distances: Floats
    stds: Floats


@dataclass(frozen=True)
class Binning:
    """One of the recipe's `BINNINGS` with its number of bins, or the kind "edges" with those edges."""

    kind: str
    bins: int
    edges: Floats | None = None

    def apply(self, groups: Groups, place: Callable[[int], str]) -> Binned:
        """One distribution per group. `place(g)` names the cell of group g in an error."""
        least, most = groups.values[groups.first], groups.values[groups.last]
        self._check_range(least, most, place)
        if groups.running is not None and not np.isfinite(totals := groups.running[groups.last]).all():
            raise InputError(
                f"{place(int(np.isfinite(totals).argmin()))}: the weights overflow. Rescale them."
            )
        if self.kind == "distinct":
            column = _atoms(groups, place)
            return Binned(column, np.zeros(len(groups)), misfit(groups, column)[1])
        bins = 1 if self.kind == "interval" else self.bins
        if len(groups) * bins > MAX_BINS:
            raise InputError(
                f"{len(groups):,} groups of {bins:,} bins pass the limit of {MAX_BINS:,}. Use fewer bins."
            )
        if self.kind == "fitted":
            lower, upper, distances, stds = fit_bins(groups, bins)
            weight, starts = np.tile(fitted_shares(bins), len(groups)), bins * np.arange(len(groups) + 1)
            return Binned(Column(lower.ravel(), upper.ravel(), weight, starts), distances, stds)

        if self.edges is not None:
            edges = np.broadcast_to(self.edges, (len(groups), bins + 1))
            weight = groups.masses(edges)
        elif self.kind == "equal-width":
            edges = np.minimum(least + np.arange(bins + 1) * ((most - least) / bins), most)
            edges[:, -1:] = most
            weight = groups.masses(edges)
        else:
            edges, weight = groups.quantiles(np.linspace(0, 1, bins + 1)), np.ones((len(groups), bins))
        cell = np.repeat(np.arange(len(groups)), bins)
        column = Column.from_bins(
            cell, edges[:, :-1].flatten(), edges[:, 1:].flatten(), weight.ravel(), len(groups), place
        )
        return Binned(column, *misfit(groups, column))

    def _check_range(self, least: Floats, most: Floats, place: Callable[[int], str]) -> None:
        floor, ceiling = (-LARGEST, LARGEST) if self.edges is None else self.edges[[0, -1]]
        outside = np.flatnonzero((least < floor) | (most > ceiling))
        if len(outside):
            g = int(outside[0])
            raise InputError(
                f"{place(g)}: the values run from {least[g, 0]:.15g} to {most[g, 0]:.15g}, beyond "
                f"[{floor:.15g}, {ceiling:.15g}]. "
                f"{'Rescale them' if self.edges is None else 'Widen the edges'}."
            )
        sizes = np.maximum(-least, most)
        if self.edges is None and 0 < sizes.max() < 1 / LARGEST:
            raise InputError(
                f"{place(int(sizes.argmax()))}: the values are, like all others, below {1 / LARGEST:g}. "
                "Rescale the variable."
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
    return Column.from_bins(cell, values[runs], values[runs], weight, len(groups), place)
