"""An orthogonal basis for collinear variables whose cells differ by a shift alone, as points do.

The signal may lie in the difference of such variables, which B and W would round away. So the basis is found on
the data, before anything is squared.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.linalg import qr, solve_triangular

from modalopt.data.table import ModalTable
from modalopt.geometry.scatter import cell_means
from modalopt_solvers.arrays import EPS, Bools, Floats, Ints
from modalopt_solvers.checker.rational import Rational

COLLINEAR = 1e-4
"""A basis is taken below this eigenvalue of the variables' correlations."""
LEADING_BITS = 20
"""Products of two numbers of this many bits, and sums of up to 4,096 of them, are exact in floats."""
ACCURACY = 1e-9
"""The most error in the norm of a column of `in_basis`. Those columns have a size of about 1."""


@dataclass(frozen=True, eq=False)
class Shifts:
    """The candidates for a basis, among the `flat` variables: those with little or no odd part.

    `scatter` is the total scatter of the even parts over the `rows` of `table`. `noise` is the size of the
    rounding in each variable's cells.
    """

    table: ModalTable
    rows: Ints
    flat: Bools
    scatter: Floats
    noise: Floats

    @cached_property
    def least_eigenvalue(self) -> float:
        """Of the correlations of the flat variables."""
        scatter = self.scatter[self.flat][:, self.flat]
        scale = scatter.diagonal() ** -0.5
        return float(np.linalg.eigvalsh(scatter * scale * scale[:, None]).min(initial=1))

    @cached_property
    def means(self) -> Floats:
        return cell_means(self.table.select(self.rows))

    @cached_property
    def centred(self) -> Floats:
        centred: Floats = self.means - self.means[0]
        centred -= centred.mean(axis=0)
        return centred

    @cached_property
    def variables(self) -> Ints:
        """The flat variables whose means have all of their scatter."""
        floor = len(self.rows) * self.noise**2
        explained = np.square(self.centred).sum(axis=0) >= self.scatter.diagonal() * (1 - 1e-12) - floor
        return np.flatnonzero(self.flat & explained)

    @property
    def rounding(self) -> float:
        """The norm, in units of its noise, of what a variable that repeats the others leaves over."""
        return float(np.sqrt(len(self.rows) * len(self.variables)))


class Basis(NamedTuple):
    """A triangular `matrix` that turns the means of the variables `order` into `points`.

    The first `rank` columns of the points are orthonormal once centred, and the others are only rounding.
    """

    order: Ints
    matrix: Floats
    rank: int
    points: Floats


BasisRule = Callable[[Shifts], Basis | None]


def chosen_basis(shifts: Shifts) -> Basis | None:
    """From a pivoted QR factorisation, if the variables are collinear."""
    if shifts.least_eigenvalue >= COLLINEAR or not len(shifts.variables):
        return None
    variables, rounding = shifts.variables, shifts.rounding
    triangle, pivots = qr(shifts.centred[:, variables] / shifts.noise[variables], mode="r", pivoting=True)
    rank = min(int(np.sum(np.abs(triangle.diagonal()) > rounding)), len(shifts.rows) - 1)
    lengths, matrix = np.linalg.norm(triangle, axis=0), np.eye(len(variables))
    matrix[:rank] = solve_triangular(
        triangle[:rank, :rank], np.hstack([np.eye(rank), -triangle[:rank, rank:]])
    )
    shares = matrix[:rank, rank:]
    shares[np.abs(shares) * lengths[:rank, None] <= rounding / len(variables)] = 0
    matrix[:, rank:] /= lengths[rank:]
    order = variables[pivots]
    matrix /= shifts.noise[order, None]
    return Basis(order, matrix, rank, in_basis(shifts.means[:, order], matrix))


def in_basis(points: Floats, matrix: Floats) -> Floats:
    """(points - points[0]) @ matrix, to `ACCURACY` however much its terms cancel."""
    moved = points - points[0]
    part = moved - points
    lost = (points - (moved - part)) - (points[0] + part)  # Knuth's exact error of the subtraction.
    scale = 2.0 ** np.frexp(np.abs(moved).max(axis=0))[1]
    moved, lost, scaled = moved / scale, lost / scale, matrix * scale[:, None]
    unit = 2.0 ** (np.frexp(np.abs(scaled).max(axis=0, initial=0))[1] - LEADING_BITS)
    head = np.round(moved * 2**LEADING_BITS) / 2**LEADING_BITS
    lead = np.round(scaled / unit) * unit
    product: Floats = head @ lead + (head @ (scaled - lead) + (moved - head + lost) @ scaled)

    # The first product is exact. The others round in proportion to their terms, whose sums are at most these.
    tails = np.abs(scaled - lead).sum(axis=0) + np.abs(scaled).sum(axis=0) / 2**LEADING_BITS
    doubtful = ~(np.sqrt(len(points)) * (len(matrix) + 2) * EPS * tails <= ACCURACY)
    if doubtful.any():
        product[:, doubtful] = ((Rational.of(points) - points[0]) @ matrix[:, doubtful]).mid
    return product
