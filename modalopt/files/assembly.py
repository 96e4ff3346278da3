"""From the bins that a file holds to a checked table."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl

from modalopt.data.column import Column
from modalopt.data.table import ModalTable, place
from modalopt_solvers.arrays import Bools, Floats, Ints
from modalopt_solvers.errors import InputError

MISSING_SHOWN = 12


class MissingCellsError(InputError):
    """The data could be read, but some units lack a variable."""


@dataclass(frozen=True)
class Bins:
    """Bins in any order. A cell with no bin, or with a NaN, is missing."""

    unit: Ints
    variable: Ints
    lower: Floats
    upper: Floats
    weight: Floats


@dataclass(frozen=True)
class Contents:
    """What a file holds, before its bins are checked."""

    bins: Bins
    units: list[str]
    variables: list[str]
    annotations: Mapping[str, list[str]]

    def table(self, drop_incomplete: bool) -> ModalTable:
        for kind, found in (("unit", self.units), ("variable", self.variables)):
            if len(set(found)) < len(found):
                series = pl.Series(found)
                repeated = series.filter(series.is_duplicated())[0]
                raise InputError(f"The {kind} name {repeated!r} is repeated. Rename or delete one.")
        bins, p = self.bins, len(self.variables)
        narrow = bins.variable.astype(np.min_scalar_type(p))  # numpy sorts short integers in linear time.
        order = np.argsort(narrow, kind="stable")
        by_variable = np.split(order, np.bincount(bins.variable, minlength=p).cumsum()[:-1])
        complete = self._complete_units(by_variable, drop_incomplete)
        kept, renumbered = np.flatnonzero(complete).tolist(), complete.cumsum() - 1
        units = tuple(self.units[i] for i in kept)
        columns = []
        for name, at in zip(self.variables, by_variable, strict=True):
            at = at if len(kept) == len(complete) else at[complete[bins.unit[at]]]
            numbers = bins.lower[at], bins.upper[at], bins.weight[at]
            where = partial(_place, units, name)
            columns.append(Column.from_bins(renumbered[bins.unit[at]], *numbers, len(units), where))
        notes = {name: tuple(text[i] for i in kept) for name, text in self.annotations.items()}
        return ModalTable(tuple(columns), units, tuple(self.variables), notes)

    def _complete_units(self, by_variable: list[Ints], drop_incomplete: bool) -> Bools:
        bins, n, p = self.bins, len(self.units), len(self.variables)
        unknown = np.isnan(bins.lower) | np.isnan(bins.upper) | np.isnan(bins.weight)
        cells = np.zeros(n, np.int64)

        def present(at: Ints) -> Ints:
            units = bins.unit[at]
            runs = units[np.diff(units, prepend=-1) != 0]
            return np.setdiff1d(runs, units[unknown[at]]) if unknown[at].any() else runs

        for at in by_variable:
            cells[present(at)] += 1  # A repeated index counts once.
        complete: Bools = cells == p
        if complete.all() or (drop_incomplete and complete.any()):
            return complete
        first = np.flatnonzero(~complete)[:MISSING_SHOWN]
        absent = np.array([~np.isin(first, present(at)) for at in by_variable]).T
        shown = [
            place(self.units[first[i]], self.variables[j]) for i, j in np.argwhere(absent)[:MISSING_SHOWN]
        ]
        raise missing_cells(shown, n * p - int(cells.sum()), complete)


def missing_cells(shown: list[str], count: int, complete: Bools, cause: str = "") -> InputError:
    """The error for `count` missing cells, of which `shown` names the first. `complete` has an entry per unit."""
    if complete.any():
        remedy = (
            "Fill them in, or set the option drop_incomplete (--drop-incomplete) to leave out "
            f"{len(complete) - complete.sum():,} of {len(complete):,} units."
        )
    else:
        remedy = "No unit is complete: fill them in, or delete the variables that are mostly missing."
    places = "; ".join([*shown, "..."] if count > len(shown) else shown)
    return MissingCellsError(
        f"{count:,} {'cell is' if count == 1 else 'cells are'} missing{cause}: {places}. {remedy}"
    )


def _place(units: tuple[str, ...], variable: str, i: int) -> str:
    return place(units[i], variable)
