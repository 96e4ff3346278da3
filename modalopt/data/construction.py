"""The checked columns and names of a table, from arrays or from cells. `ModalTable` documents the arguments."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from modalopt.data.bins import Bins
from modalopt.data.column import Column, are_ordinary
from modalopt.data.distribution import Distribution
from modalopt.data.ends import Ends
from modalopt.data.index import index_of, numbered, rows_by_index, unit_names
from modalopt_solvers.arrays import Floats, as_floats
from modalopt_solvers.errors import InputError

AxisNames: TypeAlias = Iterable[object] | None
"""The names of the units or of the variables, which are turned into text. None stands for the default names."""

LEVEL_ROUNDING = 1e-9
"""A level this near to 0 or 1 is that end, as it is after a cumulative sum of weights."""
_BLOCK_UNITS = 1024
"""One line of the processor's cache for each of this many units fits its second level."""


class Contents(NamedTuple):
    """The first three fields of a `ModalTable`."""

    columns: tuple[Column, ...]
    units: tuple[str, ...]
    variables: tuple[str, ...]


def from_quantiles(
    quantiles: ArrayLike, levels: ArrayLike, units: AxisNames, variables: AxisNames, ends: Ends
) -> Contents:
    quantiles = as_floats(quantiles, "quantiles", 3)
    levels = as_floats(levels, "levels")
    n, p, m = quantiles.shape
    if levels.shape not in (quantiles.shape, (m,)) or m < 2:
        raise InputError(
            f"levels must have shape {(m,)} or {quantiles.shape}, with at least two "
            f"levels per cell; got {levels.shape}."
        )
    are_probabilities = np.all(np.abs(levels - 0.5) <= 0.5 + LEVEL_ROUNDING)
    if not (are_probabilities and np.all(np.diff(levels) >= 0)):
        raise InputError("levels must rise, and lie from 0 to 1. Divide percentages by 100.")
    units, variables = _names(units, variables, n, p)
    reach_both_ends = np.all(np.abs(levels[..., [0, -1]] - [0, 1]) <= LEVEL_ROUNDING)
    if reach_both_ends and levels.ndim == 1:
        columns = Column.gapless(quantiles[..., :-1], quantiles[..., 1:], np.diff(levels))
        if columns is not None:
            ends.check_names(variables)
            return Contents(columns, units, variables)

    bins = []
    for j, variable in enumerate(variables):
        values = quantiles[:, j]
        own_levels = levels if levels.ndim == 1 else levels[:, j]
        if reach_both_ends and np.all(values[:, :-1] <= values[:, 1:]):
            bins.append(Bins.of_rows(values[:, :-1], values[:, 1:], np.diff(own_levels)))
        else:
            bins.append(_bins_with_tails(values, own_levels, units, variable))
    return _checked(bins, units, variables, ends)


def from_intervals(
    lower: ArrayLike, upper: ArrayLike, units: AxisNames, variables: AxisNames, ends: Ends
) -> Contents:
    lower_index = index_of(lower)
    upper_index = index_of(upper)
    indexed_units = unit_names(lower)
    lower = as_floats(lower, "lower", 2)
    upper = as_floats(upper, "upper", 2)
    if lower_index is not None and upper_index is not None and not upper_index.equals(lower_index):
        rows = rows_by_index(upper_index, indexed_units or numbered(len(lower)), "upper bounds")
        if rows is not None:
            upper = upper[rows]
    if lower.shape != upper.shape:
        raise InputError(f"lower and upper must have one shape; got {lower.shape} and {upper.shape}.")
    n, p = lower.shape
    units, variables = _names(indexed_units if units is None else units, variables, n, p)
    if columns := Column.gapless(lower[..., None], upper[..., None], np.ones(1)):
        ends.check_names(variables)
        return Contents(columns, units, variables)
    cell = np.arange(n)
    weight = np.ones(n)
    bins = [Bins(cell, lower[:, j].copy(), upper[:, j].copy(), weight) for j in range(p)]
    return _checked(bins, units, variables, ends)


def from_points(x: ArrayLike, units: AxisNames, variables: AxisNames) -> Contents:
    if units is None:
        units = unit_names(x)
    x = as_floats(x, "x", 2)
    n, p = x.shape
    units, variables = _names(units, variables, n, p)
    by_variable = _transposed(x)
    if are_ordinary(x):
        return Contents(tuple(map(Column.of_points, by_variable)), units, variables)
    cell = np.arange(n)
    weight = np.ones(n)
    return _checked([Bins(cell, values, values, weight) for values in by_variable], units, variables, Ends())


def from_cells(
    cells: Sequence[Sequence[object]], units: AxisNames, variables: AxisNames, ends: Ends
) -> Contents:
    n = len(cells)
    p = len(cells[0]) if n else 0
    units, variables = _names(units, variables, n, p)
    ends.check_names(variables)
    for unit, row in zip(units, cells, strict=True):
        if len(row) != p:
            raise InputError(f"Unit {unit!r} must have {p} cells, each a Distribution.")
    columns = []
    for j, variable in enumerate(variables):
        parts = [_one_cell(row[j], unit, variable, ends) for unit, row in zip(units, cells, strict=True)]
        columns.append(Column.concatenate(parts))
    return Contents(tuple(columns), units, variables)


def checked_columns(
    bins: Sequence[Bins], units: Sequence[str], variables: Sequence[str], ends: Ends
) -> tuple[tuple[Column, ...], dict[str, str]]:
    """A column from each variable's bins, and what was done to the variables that had open ends."""

    def column(own: Bins, name: str) -> Column:
        return Column.from_bins(
            own.cell, own.lower, own.upper, own.weight, len(units), lambda i: place(units[i], name)
        )

    closed, done = ends.close(variables, bins, lambda i, name: place(units[i], name))
    return tuple(map(column, closed, variables)), done


def place(unit: str, variable: str) -> str:
    """How errors name a cell."""
    return f"Unit {unit!r}, variable {variable!r}"


def _checked(
    bins: Sequence[Bins], units: tuple[str, ...], variables: tuple[str, ...], ends: Ends
) -> Contents:
    columns, _ = checked_columns(bins, units, variables, ends)
    return Contents(columns, units, variables)


def _transposed(x: Floats) -> Floats:
    """A copy with a row for each column of x. In blocks, x is read from memory once, and not once for each column."""
    rows = np.empty(x.shape[::-1])
    for start in range(0, len(x), _BLOCK_UNITS):
        rows[:, start : start + _BLOCK_UNITS] = x[start : start + _BLOCK_UNITS].T
    return rows


def _bins_with_tails(quantiles: Floats, levels: Floats, units: Sequence[str], variable: str) -> Bins:
    """The bins of one variable, with open ones for the mass beyond its outer levels."""
    n, m = quantiles.shape
    is_end = np.abs(levels - 0.5) >= 0.5 - LEVEL_ROUNDING
    levels = np.where(is_end, levels.round(), levels)
    return Bins.between_quantiles(
        np.repeat(np.arange(n), m),
        np.broadcast_to(levels, (n, m)).ravel(),
        quantiles.ravel(),
        lambda i: place(units[i], variable),
    )


def _one_cell(value: object, unit: str, variable: str, ends: Ends) -> Column:
    try:
        return Distribution.of(value, ends.pair_of(variable), tails=ends.tails).column
    except InputError as error:
        problem = str(error).removeprefix("Distribution: ")
        raise InputError(f"{place(unit, variable)}: {problem}") from error


def _names(units: AxisNames, variables: AxisNames, n: int, p: int) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The checked names of n units and p variables. By default they are 0, 1, ... and x1, x2, ..."""
    if not n or not p:
        raise InputError(f"A table needs at least one unit and one variable; got {n} and {p}.")
    units = numbered(n) if units is None else _distinct(units, n, "unit")
    if variables is None:
        return units, tuple(f"x{j + 1}" for j in range(p))
    return units, _distinct(variables, p, "variable")


def _distinct(given: Iterable[object], count: int, kind: str) -> tuple[str, ...]:
    names = tuple(map(str, given))
    if len(names) != count:
        raise InputError(f"Got {len(names)} {kind} names for {count} {kind}s; give one name for each.")
    if len(set(names)) != count:
        repeated, _ = Counter(names).most_common(1)[0]
        raise InputError(f"The {kind} name {repeated!r} is repeated; rename one.")
    return names
