"""The merged levels of variables whose cells share their weights."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Protocol, Self, TypeAlias

import numpy as np

from modalopt_solvers.arrays import EPS, Floats, Ints

Arrays: TypeAlias = tuple[Floats, Floats, Floats, Ints]
"""The lower bounds, upper bounds and weights of bins, and where each cell's bins start."""


class Bins(Protocol):
    """Distributions as flat ragged arrays."""

    @property
    def lower(self) -> Floats: ...
    @property
    def upper(self) -> Floats: ...
    @property
    def weight(self) -> Floats: ...
    @property
    def starts(self) -> Ints: ...
    @property
    def shared_weights(self) -> Floats | None: ...


@dataclass(frozen=True, eq=False)
class Grid:
    """Pieces of [0, 1] on which every quantile function is linear.

    For each set of weights, `places` holds each piece's bin and, unless pieces and bins coincide, how far
    the piece's two ends lie from those of the bin, as shares of the bin.
    """

    widths: Floats
    places: dict[bytes, tuple[Ints, Floats] | None]

    @classmethod
    def of(
        cls, columns: Sequence[Bins], symmetry: Literal["none", "mirror", "halves"] = "none"
    ) -> Self | None:
        """The grid, if a small one exists. "mirror" makes it symmetric; "halves" also splits it at 1/2."""
        distinct = {}
        for column in columns:
            if (weights := column.shared_weights) is None:
                return None
            distinct[weights.tobytes()] = weights
        # Each half counts its levels from its own end, so that both tails keep their relative precision.
        levels = {key: np.minimum([w.cumsum(), w[::-1].cumsum()], 0.5) for key, w in distinct.items()}
        ends = np.unique(np.concatenate([*levels.values(), [[0.5], [0.5]]], axis=None))
        ends = ends[np.append(np.diff(ends) > np.minimum(4 * EPS, 1e-12 * ends[:-1]), True)]
        cells, bins = (sum(len(c.starts) - 1 for c in columns), sum(len(c.lower) for c in columns))
        if len(ends) * cells > max(2 * bins, min(128 * cells, 2**22)):
            return None

        before, middle = np.append(0, ends[:-1]), np.full(len(ends), 0.5)
        from_low, from_high = np.concatenate([[0], ends, middle]), np.concatenate([middle, ends[::-1], [0]])

        def span(first: Ints, last: Ints) -> Floats:
            width: Floats = (from_low[last] - from_low[first]) + (from_high[first] - from_high[last])
            return width

        owners = {}
        for key, (low, high) in levels.items():
            upward, downward = low.searchsorted(before, "right"), high.searchsorted(before, "right")
            owners[key] = np.maximum.accumulate(np.append(upward, len(high) - 1 - downward[::-1]))
        needed = np.ones(len(from_low), bool)
        if symmetry != "halves":
            needed[1:-1] = np.diff(list(owners.values())).any(0)
        knots = np.flatnonzero(needed | needed[::-1] if symmetry == "mirror" else needed)

        def place(key: bytes) -> tuple[Ints, Floats] | None:
            owner = owners[key][knots[:-1]]
            if np.array_equal(owner, np.arange(len(distinct[key]))):
                return None
            first, last = owners[key].searchsorted(owner), owners[key].searchsorted(owner, "right")
            return owner, np.array([span(first, knots[:-1]), -span(knots[1:], last)]) / span(first, last)

        return cls(span(knots[:-1], knots[1:]), {key: place(key) for key in distinct})

    def values(self, column: Bins) -> tuple[Floats, Floats | None]:
        """Quantiles at both ends of each piece, (2, n, pieces), as bin bounds plus any interpolation."""
        shape = len(column.starts) - 1, -1
        bounds = np.array([column.lower.reshape(shape), column.upper.reshape(shape)])
        place = self.places[column.weight[: column.starts[1]].tobytes()]
        if place is None:
            return bounds, None
        bounds = bounds.take(place[0], axis=2)
        return bounds, place[1][:, None] * (bounds[1] - bounds[0])
