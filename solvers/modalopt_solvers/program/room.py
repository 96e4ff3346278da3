"""One loose proof with room to spare, which makes a proof of any inexact multipliers.

Suppose that `level` W - B, less some cuts, has eigenvalues a little below 0. Adding a little of a matrix
a W - b B - H'NH that is positive definite mends that, and raises the level a little. If b is 0, the room also
proves that the denominator is positive.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from modalopt_solvers.arrays import Floats
from modalopt_solvers.clock import Clock
from modalopt_solvers.conic import ConicChoice
from modalopt_solvers.program.ascent import Ascent
from modalopt_solvers.program.cuts import Multipliers, Ranges, congruent
from modalopt_solvers.program.presolve import Reduced
from modalopt_solvers.program.relaxation import Relaxation
from modalopt_solvers.ratio.factors import generalized_eigenvalues
from modalopt_solvers.ratio.pencil import cross_products, eigenvalues_exceed

AMPLE = 1e-9
"""A room's least eigenvalue is at least this share of its largest entry, or rounding would use it up."""
MOST_ROUNDS = 8
"""A room needs no accuracy. If the relaxation has not found one after this many rounds, there is none."""


class Room(NamedTuple):
    of_within: float
    of_between: float
    products: Floats
    matrix: Floats
    """`of_within` W - `of_between` B - H'NH, where N is `products`."""

    def shortfall(self, remainder: Floats) -> float:
        """How much of the room makes the remainder semidefinite. It is negative if the remainder is definite."""
        return -float(generalized_eigenvalues(remainder, self.matrix)[0])

    def level(self, level: float, amount: float) -> float:
        """The level that is proved once this amount of the room is added."""
        return (level + amount * self.of_within) / (1 + amount * self.of_between)

    def amount(self, level: float, target: float) -> float:
        """The amount that takes a level to the target."""
        return (target - level) / (self.of_within - self.of_between * target)

    def added(self, multipliers: Multipliers, amount: float) -> Multipliers:
        """The multipliers of the mended proof. A node's cone may have more normals than the room knows."""
        more = len(multipliers.products) - len(self.products)
        total = 1 + amount * self.of_between
        products = (multipliers.products + amount * np.pad(self.products, (0, more))) / total
        return multipliers._replace(products=products, of_triangles=multipliers.of_triangles / total)


def find_room(reduced: Reduced, best: Floats, high: float, clock: Clock, conic: ConicChoice) -> Room | None:
    """`high` is a level well above the ratio at `best`. None if the cone has a flat ray, or needs branching."""
    normals = reduced.normals
    for of_within, of_between, products in _candidates(reduced, best, high, clock, conic):
        matrix = of_within * reduced.within - of_between * reduced.between
        cuts = congruent(products, normals)
        if matrix.any() and _is_ample(matrix, cuts):
            return Room(of_within, of_between, products, matrix - cuts)
    return None


def _is_ample(matrix: Floats, cuts: Floats) -> bool:
    """Whether the cuts leave room, as the coordinates stand or with each scaled by the size of its own terms."""
    sizes = np.abs(matrix.diagonal()) + np.abs(cuts.diagonal())
    for scale in (np.ones(len(sizes)), np.where(sizes > 0, sizes, 1) ** -0.5):
        whole, left = (form * scale * scale[:, None] for form in (matrix, matrix - cuts))
        if eigenvalues_exceed(left, AMPLE * max(np.abs(whole).max(), np.abs(left).max())):
            return True
    return False


def _candidates(
    reduced: Reduced, best: Floats, high: float, clock: Clock, conic: ConicChoice
) -> Iterator[tuple[float, float, Floats]]:
    """The cheapest first."""
    normals, within = reduced.normals, reduced.within
    none = np.zeros((len(normals), len(normals)))
    yield 1, 0, none

    if len(normals) and (products := _by_least_denominator(reduced, best, clock)) is not None:
        yield 1, 0, products
    yield high, 1, none

    no_triangles = Ranges.none()
    for of_within, of_between in ((1, 0), (high, 1)):
        matrix = of_within * within - of_between * reduced.between
        relaxation = Relaxation(normals, no_triangles, np.eye(reduced.size), clock, conic)
        for _ in range(MOST_ROUNDS):
            found = relaxation.round(matrix)
            if found is None:
                break
            yield of_within, of_between, found.multipliers.products
            if found.settled:
                break


def _square_of_sum(reduced: Reduced, ranges: Ranges) -> tuple[Floats, Floats]:
    """The weights of normals that add up to a form u, and products that take all but pure squares from u^2.

    On a box u is t, whose square is the mean of the squares of each range's two sides and twice their product.
    """
    count = len(reduced.normals)
    if len(ranges.coordinates) < reduced.size - 1 or not len(ranges.coordinates):
        return np.ones(count), cross_products(np.ones(count))
    row = reduced.normal_along(reduced.unit)
    weights = np.eye(1, count, row)[0] / reduced.normals[row, -1]
    products = np.zeros((count, count))
    products[tuple(ranges.normals.T)] = ranges.weights.prod(axis=1) / len(ranges.normals)
    return weights, products + products.T


def _by_least_denominator(reduced: Reduced, start: Floats, clock: Clock) -> Floats | None:
    """If W is semidefinite, the least W / u^2 is a convex problem, whose multipliers prove that W >= c u^2."""
    normals, within = reduced.normals, reduced.within
    weights, products = _square_of_sum(reduced, reduced.ranges)
    square = np.outer(weights @ normals, weights @ normals)
    if not within[:-1].any() and not square[:-1].any():  # Both are multiples of t^2.
        return products * float(within[-1, -1] / square[-1, -1])
    ascent = Ascent(square, within, reduced.rows, reduced.cone.signed, clock)
    w = ascent.climb(start).point
    highest = ascent.ratio(w)
    if not highest > 0:
        return None
    of_solution = np.outer(ascent.multipliers(w), weights) / (weights @ normals @ w)
    # Half of W stays, for its own directions.
    return (of_solution + of_solution.T + products) / (2 * highest)
