"""One distribution with a piecewise linear quantile function."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from modalopt.data.column import Column
from modalopt_solvers.arrays import Floats, as_floats
from modalopt_solvers.errors import InputError


@dataclass(frozen=True)
class Distribution:
    """A mixture of uniform bins and atoms. Build one with the class methods."""

    column: Column

    @classmethod
    def from_bins(cls, lower: ArrayLike, upper: ArrayLike, weights: ArrayLike) -> Self:
        """Bins in any order, with relative weights. Gaps, empty bins and zero-width bins are ordinary."""
        given = {"lower": lower, "upper": upper, "weights": weights}
        lower, upper, weights = (as_floats(values, name, 1).copy() for name, values in given.items())
        if not len(lower) == len(upper) == len(weights):
            raise InputError(
                f"Got {len(lower)} lower bounds, {len(upper)} upper bounds and {len(weights)} weights; "
                "give one of each for every bin."
            )
        cell = np.zeros(len(lower), np.int64)
        return cls(Column.from_bins(cell, lower, upper, weights, 1, lambda _: "Distribution"))

    @classmethod
    def point(cls, value: float) -> Self:
        """All mass at one value."""
        return cls.from_bins([value], [value], [1])

    @classmethod
    def interval(cls, lower: float, upper: float) -> Self:
        """Uniform on an interval."""
        return cls.from_bins([lower], [upper], [1])

    @classmethod
    def discrete(cls, values: ArrayLike, weights: ArrayLike | None = None) -> Self:
        """Atoms in any order, equally likely unless `weights` are given."""
        values = as_floats(values, "values", 1)
        return cls.from_bins(values, values, np.ones(len(values)) if weights is None else weights)

    @classmethod
    def histogram(cls, edges: ArrayLike, weights: ArrayLike, *, density: bool = False) -> Self:
        """Adjacent bins. `weights` are counts or proportions, or bar heights if `density` is set."""
        edges, weights = as_floats(edges, "edges", 1), as_floats(weights, "weights", 1)
        if len(edges) != len(weights) + 1:
            raise InputError(
                f"Got {len(edges)} edges and {len(weights)} weights; give one more edge than weights."
            )
        return cls.from_bins(edges[:-1], edges[1:], weights * np.abs(np.diff(edges)) if density else weights)

    @property
    def lower(self) -> Floats:
        """The lower bound of each bin."""
        return self.column.lower

    @property
    def upper(self) -> Floats:
        """The upper bound of each bin."""
        return self.column.upper

    @property
    def weights(self) -> Floats:
        """The probability of each bin."""
        return self.column.weight
