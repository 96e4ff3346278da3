"""The table of units by variables whose cells are distributions."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from modalopt.data.bins import Bins
from modalopt.data.column import Column
from modalopt.data.display import table_html
from modalopt.data.distribution import Distribution
from modalopt.data.ends import Bounds, Ends
from modalopt.data.index import index_of, is_renumbered, rows_by_index, selection, unit_names
from modalopt.data.recipe import Aggregation, Recipe
from modalopt_solvers.arrays import Ints, as_floats
from modalopt_solvers.errors import InputError

Names: TypeAlias = Iterable[object] | None

MOST_ORIGINS = 4
"""Enough for a split into training and test units, and cross-validation nested twice within it."""
LEVEL_ROUNDING = 1e-9
"""A level this near to 0 or 1 is that end, as it is after a cumulative sum of weights."""


class UnknownNameError(InputError, LookupError):
    """A unit or variable that the table does not have."""


@dataclass(frozen=True, repr=False)
class ModalTable:
    """An immutable table of distributions, held as one ragged `Column` per variable.

    `table[unit, variable]` is a `Distribution`; slices, lists and masks give a smaller table. Units and
    variables go by name or by position. `annotations` holds text per unit, such as class labels.

    A table from `aggregate` also has `aggregation`, which is no part of its equality. That follows a selection,
    and is dropped when the cells are replaced.
    """

    columns: tuple[Column, ...]
    units: tuple[str, ...]
    variables: tuple[str, ...]
    annotations: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    aggregation: Aggregation | None = field(default=None, compare=False)
    origins: tuple[Ints, ...] = field(default=(), compare=False)
    """The positions of these units in the tables that they were selected from, the nearest table first."""
    reading: str | None = field(default=None, compare=False)
    """How `read` understood the file that this table, or the one that it was selected from, came from."""

    def __post_init__(self) -> None:
        if self.aggregation is not None and not self.aggregation.describes(self.columns):
            object.__setattr__(self, "aggregation", None)

    @classmethod
    def from_quantiles(
        cls,
        quantiles: ArrayLike,
        levels: ArrayLike,
        *,
        units: Names = None,
        variables: Names = None,
        bounds: Bounds = None,
        tails: str | None = None,
    ) -> Self:
        """Histograms from `quantiles` of shape (n, p, m), at `levels` of shape (m,) or (n, p, m).

        Levels rise within [0, 1]. Where they stop short of an end, `bounds` or `tails` closes it, as in `read`.
        """
        quantiles, levels = as_floats(quantiles, "quantiles", 3), as_floats(levels, "levels")
        n, p, m = quantiles.shape
        if levels.shape not in (quantiles.shape, (m,)) or m < 2:
            raise InputError(
                f"levels must have shape {(m,)} or {quantiles.shape}, with at least two "
                f"levels per cell; got {levels.shape}."
            )
        if not (np.all(np.abs(levels - 0.5) <= 0.5 + LEVEL_ROUNDING) and np.all(np.diff(levels) >= 0)):
            raise InputError("levels must rise, and lie from 0 to 1. Divide percentages by 100.")
        names, ends = _names(units, variables, n, p), Ends.of(bounds, tails)
        is_whole = np.all(np.abs(levels[..., [0, -1]] - [0, 1]) <= LEVEL_ROUNDING)

        def bins(j: int) -> Bins:
            own = levels if levels.ndim == 1 else levels[:, j]
            if is_whole and np.all(quantiles[:, j, :-1] <= quantiles[:, j, 1:]):
                return Bins.of_rows(quantiles[:, j, :-1], quantiles[:, j, 1:], np.diff(own))
            own = np.where(np.abs(own - 0.5) >= 0.5 - LEVEL_ROUNDING, own.round(), own)
            return Bins.between_quantiles(
                np.repeat(np.arange(n), m),
                np.broadcast_to(own, (n, m)).ravel(),
                quantiles[:, j].ravel(),
                lambda i: place(names[0][i], names[1][j]),
            )

        return cls(checked_columns(list(map(bins, range(p))), *names, ends)[0], *names)

    @classmethod
    def from_intervals(
        cls,
        lower: ArrayLike,
        upper: ArrayLike,
        *,
        units: Names = None,
        variables: Names = None,
        bounds: Bounds = None,
        tails: str | None = None,
    ) -> Self:
        """Uniform distributions from bounds of shape (n, p). The index of a pandas frame names the units.

        `bounds` or `tails` closes an interval that has an infinite end, as in `read`.
        """
        own, index = unit_names(lower), index_of(upper)
        matched = index is not None and index_of(lower) is not None and not index.equals(index_of(lower))
        lower, upper = as_floats(lower, "lower", 2), as_floats(upper, "upper", 2)
        if matched:
            rows = rows_by_index(index, own or tuple(map(str, range(len(lower)))), "upper bounds")
            upper = upper if rows is None else upper[rows]
        units = own if units is None else units
        if lower.shape != upper.shape:
            raise InputError(f"lower and upper must have one shape; got {lower.shape} and {upper.shape}.")
        names = _names(units, variables, *lower.shape)
        cell, weight = np.arange(len(lower)), np.ones(len(lower))
        bins = [
            Bins(cell, low.copy(), high.copy(), weight) for low, high in zip(lower.T, upper.T, strict=True)
        ]
        return cls(checked_columns(bins, *names, Ends.of(bounds, tails))[0], *names)

    @classmethod
    def from_points(cls, x: ArrayLike, *, units: Names = None, variables: Names = None) -> Self:
        """Ordinary numbers, of shape (n, p). The index of a pandas frame names the units."""
        units = unit_names(x) if units is None else units
        x = as_floats(x, "x", 2)
        names = _names(units, variables, *x.shape)
        cell, weight = np.arange(len(x)), np.ones(len(x))
        bins = [Bins(cell, values, values, weight) for values in map(np.copy, x.T)]
        return cls(checked_columns(bins, *names, Ends())[0], *names)

    @classmethod
    def from_cells(
        cls,
        cells: Sequence[Sequence[object]],
        *,
        units: Names = None,
        variables: Names = None,
        bounds: Bounds = None,
        tails: str | None = None,
    ) -> Self:
        """One row per unit, of distributions or of anything else that `Distribution.of` takes, freely mixed.

        `bounds` or `tails` closes open bins, as in `read`.
        """
        names = _names(units, variables, len(cells), len(cells[0]) if len(cells) else 0)
        ends = Ends.of(bounds, tails)
        ends.check_names(names[1])
        for unit, row in zip(names[0], cells, strict=True):
            if len(row) != len(names[1]):
                raise InputError(f"Unit {unit!r} must have {len(names[1])} cells, each a Distribution.")

        def column(cell: object, unit: str, variable: str) -> Column:
            try:
                return Distribution.of(cell, ends.pair_of(variable), tails=tails).column
            except InputError as error:
                problem = str(error).removeprefix("Distribution: ")
                raise InputError(f"{place(unit, variable)}: {problem}") from error

        columns = (
            Column.concatenate(
                [column(row[j], unit, variable) for unit, row in zip(names[0], cells, strict=True)]
            )
            for j, variable in enumerate(names[1])
        )
        return cls(tuple(columns), *names)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.units), len(self.variables)

    @property
    def recipe(self) -> Recipe | None:
        """How these cells are made from raw rows, if `aggregate` made them."""
        return None if self.aggregation is None else self.aggregation.recipe

    @property
    def nbytes(self) -> int:
        """The memory that the bins take."""
        return sum(column.nbytes for column in self.columns)

    def __len__(self) -> int:
        return len(self.units)

    def __iter__(self) -> Iterator[Self]:
        return map(self.select, range(len(self)))

    def __repr__(self) -> str:
        shown = ", ".join(self.variables[:6]) + ", ..." * (len(self.variables) > 6)
        return f"ModalTable({len(self.units)} units x {len(self.variables)} variables: {shown})"

    def _repr_html_(self) -> str:
        return table_html(self)

    def __getitem__(self, key: Any) -> Any:
        units, variables = key if isinstance(key, tuple) and len(key) == 2 else (key, ...)
        part = self.select(units, variables)
        single = all(isinstance(index, str | int | np.integer) for index in (units, variables))
        if not single:
            return part
        error = 0.0 if part.aggregation is None else float(part.aggregation.distances[0, 0])
        return Distribution(part.columns[0], error)

    def select(self, units: Any = ..., variables: Any = ...) -> Self:
        """The table of the given units and variables, in that order. A repeat is renamed `name#2`."""
        chosen = _positions(variables, self.variables, self._variable_index, "variable")
        columns, names = tuple(self.columns[j] for j in chosen), _picked(self.variables, chosen)
        rows: Ints | slice
        if units is ... or (isinstance(units, slice) and units == slice(None)):
            rows, selected, notes, origins = slice(None), self.units, self.annotations, self.origins
        else:
            key = selection(units, self.units, self.origins)
            rows = positions = _positions(key, self.units, self._unit_index, "unit")
            columns = tuple(column.take(positions) for column in columns)
            selected = _picked(self.units, positions)
            origins = tuple(origin[positions] for origin in self.origins[: MOST_ORIGINS - 1])
            if not self._renumbered:
                origins = (positions, *origins)
            notes = {
                name: tuple(text[i] for i in positions.tolist()) for name, text in self.annotations.items()
            }
        aggregation = None if self.aggregation is None else self.aggregation.select(columns, rows, chosen)
        return type(self)(columns, selected, names, notes, aggregation, origins, self.reading)

    @cached_property
    def _renumbered(self) -> bool:
        return is_renumbered(self.units)

    def position(self, unit: str) -> int:
        """Of the unit with this name."""
        if unit not in self._unit_index:
            raise UnknownNameError(f"No such unit: {unit!r}.")
        return self._unit_index[unit]

    @cached_property
    def _unit_index(self) -> dict[str, int]:
        return {name: i for i, name in enumerate(self.units)}

    @cached_property
    def _variable_index(self) -> dict[str, int]:
        return {name: j for j, name in enumerate(self.variables)}


def as_table(given: object) -> ModalTable:
    """`given` itself, which must be a table."""
    if not isinstance(given, ModalTable):
        raise InputError(f"Expected a ModalTable; got {type(given).__name__}. See ModalTable.from_points.")
    return given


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


def _names(units: Names, variables: Names, n: int, p: int) -> tuple[tuple[str, ...], tuple[str, ...]]:
    if not n or not p:
        raise InputError(f"A table needs at least one unit and one variable; got {n} and {p}.")
    return (
        tuple(map(str, range(n))) if units is None else _distinct(units, n, "unit"),
        tuple(f"x{j + 1}" for j in range(p)) if variables is None else _distinct(variables, p, "variable"),
    )


def _distinct(given: Iterable[object], count: int, kind: str) -> tuple[str, ...]:
    names = tuple(map(str, given))
    if len(names) != count:
        raise InputError(f"Got {len(names)} {kind} names for {count} {kind}s; give one name for each.")
    if len(set(names)) != count:
        raise InputError(f"The {kind} name {Counter(names).most_common(1)[0][0]!r} is repeated; rename one.")
    return names


def _positions(key: Any, names: tuple[str, ...], index: Mapping[str, int], kind: str) -> Ints:
    try:
        wanted: Any = key if key is ... or isinstance(key, slice) else np.atleast_1d(key)
        if isinstance(wanted, np.ndarray) and wanted.dtype.kind in "UO":
            wanted = [index[name] for name in wanted.tolist()]
        positions: Ints = np.arange(len(names))[wanted]
    except (IndexError, KeyError) as error:
        known = ", ".join(map(repr, names[:5])) + ", ..." * (len(names) > 5)
        raise UnknownNameError(f"No such {kind}: {error}. The table has {len(names)}: {known}.") from error
    if positions.ndim != 1 or not positions.size:
        raise InputError(f"Select at least one {kind}, with a name, a position, a slice, a list or a mask.")
    return positions


def _picked(names: tuple[str, ...], positions: Ints) -> tuple[str, ...]:
    picked: dict[str, None] = {}
    repeats: Counter[str] = Counter()
    for position in positions.tolist():
        name = original = names[position]
        while name in picked:
            repeats[original] += 1
            name = f"{original}#{repeats[original] + 1}"
        picked[name] = None
    return tuple(picked)
