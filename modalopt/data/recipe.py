"""How a table was made from raw rows, and how near to them its cells are."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from modalopt.data.column import Column
from modalopt_solvers.arrays import Floats, Ints, as_count, as_finite
from modalopt_solvers.errors import InputError, check_choice

Names: TypeAlias = str | Iterable[str]
Edges: TypeAlias = ArrayLike | Mapping[str, ArrayLike] | None

BINNINGS = ("fitted", "equal-weight", "equal-width", "interval", "distinct")


@dataclass(frozen=True)
class Recipe:
    """The options of `aggregate` that decide the cells. `values` has the raw column of each variable, in order."""

    by: tuple[str, ...]
    values: tuple[str, ...]
    bins: int
    binning: str
    edges: dict[str, tuple[float, ...]]
    weight: str | None
    min_rows: int

    @classmethod
    def of(
        cls,
        by: Names,
        values: Names,
        bins: int,
        binning: str,
        edges: Edges,
        weight: str | None,
        min_rows: int,
    ) -> Self:
        """From options as a user or a saved model gives them, checked."""
        keys, variables = column_names(by, "by"), column_names(values, "values")
        check_choice("binning", binning, BINNINGS)
        return cls(
            keys,
            variables,
            as_count(bins, "bins"),
            binning,
            _edges_by_variable(edges, variables),
            None if weight is None else str(weight),
            as_count(min_rows, "min_rows"),
        )

    def options(self) -> dict[str, Any]:
        """As keywords for `aggregate` or `of`, which can be written as JSON."""
        return asdict(self)


@dataclass(frozen=True, eq=False)
class Aggregation:
    """What `aggregate` knows of the cells in `columns`. The arrays have the table's shape.

    Attributes:
        counts: the number of values that each cell summarises.
        distances: the Wasserstein distance from each cell to those values, in the variable's own unit.
        stds: the standard deviation of those values.
    """

    recipe: Recipe
    columns: tuple[Column, ...]
    counts: Ints
    distances: Floats
    stds: Floats

    def __repr__(self) -> str:
        return f"Aggregation({self.recipe})"

    @property
    def relative_distances(self) -> Floats:
        """`distances` in standard deviations of the values. Infinite where a bin spreads equal values out."""
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.where(self.distances == 0, 0, self.distances / self.stds)

    def describes(self, columns: tuple[Column, ...]) -> bool:
        """Whether these are the very cells that were aggregated."""
        return len(columns) == len(self.columns) and all(
            given is own for given, own in zip(columns, self.columns, strict=True)
        )

    def select(self, columns: tuple[Column, ...], units: Ints | slice, variables: Ints) -> Self | None:
        """For `columns`, which hold the chosen units and variables. No recipe makes a variable twice."""
        values = tuple(self.recipe.values[j] for j in variables)
        if len(set(values)) < len(values):
            return None
        edges = {name: cuts for name, cuts in self.recipe.edges.items() if name in values}
        return type(self)(
            replace(self.recipe, values=values, edges=edges),
            columns,
            self.counts[units][:, variables],
            self.distances[units][:, variables],
            self.stds[units][:, variables],
        )


def column_names(given: Names, option: str, least: int = 1) -> tuple[str, ...]:
    """One name or several, as a tuple."""
    several = isinstance(given, Iterable) and not isinstance(given, str)
    names = tuple(map(str, given)) if several else (str(given),)
    if len(set(names)) < max(len(names), least):
        raise InputError(f"{option} must name at least {least} column, each once; got {list(names)}.")
    return names


def _edges_by_variable(edges: Edges, values: tuple[str, ...]) -> dict[str, tuple[float, ...]]:
    if edges is None:
        return {}
    checked = {}
    for name, given in (edges if isinstance(edges, Mapping) else dict.fromkeys(values, edges)).items():
        if name not in values:
            raise InputError(f"edges names {name!r}, which is not among the values {list(values)}.")
        cuts = as_finite(given, "edges", 1)
        if len(cuts) < 2 or np.any(np.diff(cuts) <= 0):
            raise InputError(f"The edges of {name!r} must be two or more increasing numbers; got {cuts}.")
        checked[name] = tuple(cuts.tolist())
    return checked
