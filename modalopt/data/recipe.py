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
    """The options of `aggregate` that decide the cells. A fitted model keeps them, to treat new rows alike.

    Attributes
    ----------
    by : tuple of str
        The columns whose values name a unit.
    values : tuple of str
        The raw column of each variable, in order.
    bins : int
        The number of bins in a cell, for the binnings that take one.
    binning : {"fitted", "equal-weight", "equal-width", "interval", "distinct"}
        How the values of a cell become bins.
    edges : dict from str to tuple of float
        The fixed edges of the variables that have them.
    weight : str or None
        The column that holds the weight of each row.
    min_rows : int
        The fewest values that a cell may summarise.

    Examples
    --------
    >>> import modalopt as mo
    >>> import polars as pl
    >>> rows = pl.DataFrame({"shop": ["a", "a", "a", "b", "b"], "price": [1.0, 2.0, 6.0, 3.0, 5.0]})
    >>> table = mo.aggregate(rows, by="shop", values="price", binning="interval")
    >>> table.recipe.by, table.recipe.binning
    (('shop',), 'interval')
    """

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
        keys = column_names(by, "by")
        variables = column_names(values, "values")
        check_choice("binning", binning, BINNINGS)
        return cls(
            by=keys,
            values=variables,
            bins=as_count(bins, "bins"),
            binning=binning,
            edges=_edges_by_variable(edges, variables),
            weight=None if weight is None else str(weight),
            min_rows=as_count(min_rows, "min_rows"),
        )

    def options(self) -> dict[str, Any]:
        """Give the recipe as keywords for `aggregate` or `of`.

        Returns
        -------
        dict
            One entry for each attribute. It can be written as JSON.

        Examples
        --------
        >>> import modalopt as mo
        >>> import polars as pl
        >>> rows = pl.DataFrame({"shop": ["a", "a", "a", "b", "b"], "price": [1.0, 2.0, 6.0, 3.0, 5.0]})
        >>> table = mo.aggregate(rows, by="shop", values="price", binning="interval")
        >>> mo.aggregate(rows, **table.recipe.options()) == table
        True
        """
        return asdict(self)


@dataclass(frozen=True, eq=False)
class Aggregation:
    """How near the cells that `aggregate` made are to their raw rows. A table has it as `table.aggregation`.

    Attributes
    ----------
    recipe : Recipe
        The options that made the cells.
    columns : tuple of p Column
        The cells that are described.
    counts : ndarray of shape (n, p)
        The number of values that each cell summarises.
    distances : ndarray of shape (n, p)
        The Wasserstein distance from each cell to those values, on the variable's own scale.
    stds : ndarray of shape (n, p)
        The standard deviation of those values.

    Examples
    --------
    >>> import modalopt as mo
    >>> import polars as pl
    >>> rows = pl.DataFrame({"shop": ["a", "a", "a", "b", "b"], "price": [1.0, 2.0, 6.0, 3.0, 5.0]})
    >>> table = mo.aggregate(rows, by="shop", values="price", binning="interval")
    >>> table.aggregation.counts.tolist()
    [[3], [2]]
    >>> table.aggregation.relative_distances.round(2).tolist()
    [[0.56], [0.58]]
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
    if isinstance(given, str) or not isinstance(given, Iterable):
        given = [given]
    names = tuple(map(str, given))
    if len(names) < least or len(set(names)) < len(names):
        raise InputError(f"{option} must name at least {least} column, each once; got {list(names)}.")
    return names


def _edges_by_variable(edges: Edges, values: tuple[str, ...]) -> dict[str, tuple[float, ...]]:
    if edges is None:
        return {}
    checked = {}
    by_variable = edges if isinstance(edges, Mapping) else dict.fromkeys(values, edges)
    for name, given in by_variable.items():
        if name not in values:
            raise InputError(f"edges names {name!r}, which is not among the values {list(values)}.")
        cuts = as_finite(given, "edges", 1)
        if len(cuts) < 2 or np.any(np.diff(cuts) <= 0):
            raise InputError(f"The edges of {name!r} must be two or more increasing numbers; got {cuts}.")
        checked[name] = tuple(cuts.tolist())
    return checked
