"""What the problems that fit a score sum_j a_j Q_j(t) - b_j Q_j(1 - t), with a, b >= 0, have in common.

With u = a - b and v = a + b, the score is u times the even parts of the quantile functions plus v times their odd
parts, under |u| <= v. Real tables make that degenerate in three ways, which `Rounding` decides for the
discriminant and the regression alike:

- A part is constant if it varies by no more than its rounding. It is then made exactly 0.
- A variable is a point if its odd part is constant. Nothing then bounds its u, unless a constraint names it.
- A point repeats other points if they leave no more of it than its rounding. It can then be left out.

Each problem finds the repeats in its own way, which certificates fix: a discriminant's holds its basis, and a
regression's is checked on coordinates that are made again from the data.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from modalopt.curves.points import PointMoments
from modalopt.data.column import Column
from modalopt_solvers.arrays import EPS, Bools, Floats

CELL_ROUNDING = 2 * EPS
"""The relative error in a cell's bounds: a few units in the last place, from reading and binning them."""


@dataclass(frozen=True, eq=False)
class Rounding:
    """How much of each variable is only the rounding of its cells."""

    noise: Floats
    """Per variable, the size of the rounding in one cell."""

    @classmethod
    def of(cls, columns: Sequence[Column], weights: Floats | None = None) -> Self:
        """With the units' `weights`, it is what that many copies of each unit would give."""
        shares = None if weights is None else weights / weights.mean()
        mean_squares = []
        for column in columns:
            mass = column.weight
            is_points = column.points is not None
            if shares is not None:
                mass = shares if is_points else mass * np.repeat(shares, np.diff(column.starts))
            lower = np.einsum("i,i,i", mass, column.lower, column.lower)
            upper = lower if is_points else np.einsum("i,i,i", mass, column.upper, column.upper)
            mean_squares.append(max(lower, upper) / len(column))
        return cls(CELL_ROUNDING * np.sqrt(mean_squares))

    @classmethod
    def of_points(cls, moments: PointMoments, sizes: Floats) -> Self:
        """The same from the moments of groups with these total weights, without a pass over the cells."""
        return cls(CELL_ROUNDING * np.sqrt(moments.mean_squares(sizes)))

    def norms(self, count: float) -> Floats:
        """Per variable, the norm up to which a part is constant or repeats others, at this total weight."""
        norms: Floats = np.sqrt(count) * self.noise
        return norms

    def squares(self, count: float) -> Floats:
        """The squares of `norms`, to compare with a scatter."""
        return count * self.noise**2


def named_by(rows: Floats, p: int) -> Bools:
    """Which of p variables have a coefficient in some constraint, for `rows` that begin with (a, b)."""
    return np.asarray(rows[:, : 2 * p].reshape(-1, 2, p).any(axis=(0, 1)))


def a_and_b(u: Floats, v: Floats) -> Floats:
    """(a, b), joined along the first axis, from u = a - b and v = a + b."""
    return np.concatenate([v + u, v - u]) / 2


def named_coefficients(x: Floats, variables: Sequence[str]) -> dict[str, dict[str, float]]:
    """`a` and `b` by the names of the variables, from x = (a, b)."""
    a, b = np.split(x, 2)
    return {
        "a": dict(zip(variables, a.tolist(), strict=True)),
        "b": dict(zip(variables, b.tolist(), strict=True)),
    }
