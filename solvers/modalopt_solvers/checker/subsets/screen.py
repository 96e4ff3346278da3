"""The quick bound on a set of variables, which needs only a principal submatrix.

Let M = level W - B + sum_k penalty_k a_k a_k', over the rows a_k of the equalities, with -B for B in a minimum.
Let N >= 0 be 0 outside the signed coordinates. If M - N is positive definite on a set's coordinates, then
x'Bx < level x'Wx for every feasible x on that set. The other constraints are left out, which only weakens the bound.

A branch has room for r of its undecided variables. By Cauchy-Schwarz, the square of a sum of r vectors is at most r
times the sum of their squares. So for any Z = FF' on those variables, r D - Z is at least 0 on each of the branch's
subsets, where D keeps each variable's own block of Z. That form may be subtracted from M too.

At the level -inf, M has only its last term, and shows that no x but 0 is feasible.
"""

from collections.abc import Iterator
from itertools import combinations
from typing import NamedTuple

import numpy as np

from modalopt_solvers.arrays import EPS, Bools, Floats, Ints, diagonals
from modalopt_solvers.checker.arithmetic import TINY, Ball, Enclosure
from modalopt_solvers.checker.subsets.branches import Branch
from modalopt_solvers.checker.subsets.enumeration import indefinite_subsets
from modalopt_solvers.clock import blocks, checkpoint
from modalopt_solvers.forms.subsets import UNCOUNTED, Subsets

MOST_EXPONENT = 240
"""Scales stay within this power of 2, so that their products are exact."""
LARGEST_IN_BATCH = 200
"""Larger matrices are factored one at a time."""
MOST_ROOM = 48
"""So are the subsets of a branch with more room. The enumeration holds a matrix for each variable of a subset."""
STEPS_PER_MEMBER = 300
"""About what it costs to list one variable of an exception and to look it up."""
ASYMMETRY = 1e-12
"""A matrix that is this close to its mirror image is enumerated in halves, and the difference is charged to them."""


class Multipliers(NamedTuple):
    """For a branch, on the coordinates of its variables in rising order."""

    products: Floats | None = None
    """The upper triangle of N >= 0."""
    factor: Floats | None = None
    """F, with a row for each coordinate of an undecided variable."""


class Screen:
    """The matrices M of one problem. A variable with fewer coordinates than the others is padded with an identity."""

    def __init__(self, problem: Subsets, penalties: Floats, number: type[Enclosure] = Ball) -> None:
        self.number, ratio, owners = number, problem.ratio, problem.owners
        self.rounding = problem.rounding
        self.fixed = int(np.sum(owners == UNCOUNTED))
        widths = np.bincount(owners[owners != UNCOUNTED])
        self.width = int(widths.max())

        # The uncounted coordinates come first, and then each variable's. A pad repeats one, and is then cleared.
        starts = self.fixed + np.cumsum(widths) - widths
        within = np.arange(self.width)
        places = np.r_[np.arange(self.fixed), (starts[:, None] + within % widths[:, None]).ravel()]
        order = np.argsort(owners, kind="stable")[places]
        self.is_pad = np.r_[np.zeros(self.fixed, bool), (within >= widths[:, None]).ravel()]
        is_real = ~self.is_pad & ~self.is_pad[:, None]

        self.between = np.where(is_real, problem.sign * ratio.B.take(order, 0).take(order, 1), 0)
        self.within = np.where(is_real, ratio.W.take(order, 0).take(order, 1), 0)
        self.signed: Bools = ratio.signed[order] & ~self.is_pad
        self.penalty = None
        if len(ratio.A):
            rows = number.of(np.where(self.is_pad, 0, ratio.A[:, order]))
            self.penalty = (rows.T * penalties) @ rows

    def order(self, count: int) -> int:
        """The number of coordinates of so many variables."""
        return self.fixed + self.width * count

    def slots(self, sets: Ints) -> Ints:
        """The coordinates here of each row of variables."""
        own = (self.fixed + self.width * sets[:, :, None] + np.arange(self.width)).reshape(len(sets), -1)
        return np.hstack([np.tile(np.arange(self.fixed), (len(sets), 1)), own]) if self.fixed else own

    def matrices(self, slots: Ints, level: Floats | float) -> Enclosure:
        """M on each row of `slots`, scaled by powers of 2 to a diagonal near 1 in size, less the problem's rounding."""
        square = len(self.is_pad) * slots[:, :, None] + slots[:, None, :]
        levels = np.reshape(level, (-1, 1, 1))
        is_finite = levels > -np.inf
        loss, within = self.between.take(square) * (-1.0 * is_finite), self.within.take(square)
        finite_levels = np.where(is_finite, levels, 0)
        sizes = np.abs(diagonals(within) * finite_levels[:, 0]) + np.abs(diagonals(loss))
        diagonals(loss)[...] += self.is_pad[slots]
        matrices = self.number.of(within) * finite_levels + loss
        if self.penalty is not None:
            penalty = self.penalty.rearranged(lambda entries: entries.take(square))
            matrices = matrices + penalty
            sizes = np.where(is_finite[:, 0], sizes, diagonals(penalty.mid))
        _, exponents = np.frexp(sizes)
        scale = np.ldexp(1.0, np.clip(-(exponents // 2), -MOST_EXPONENT, MOST_EXPONENT))
        scaled: Enclosure = matrices * (scale[:, :, None] * scale[:, None, :])
        return scaled - self.rounding * np.eye(slots.shape[1]) if self.rounding else scaled

    def weights(self, branch: Branch) -> Floats:
        """What each entry of Z is multiplied by in r D - Z. They are 0 outside the undecided variables."""
        members = np.array(branch.members)
        owners = np.r_[np.full(self.fixed, UNCOUNTED), np.repeat(members, self.width)]
        is_undecided = np.isin(owners, branch.undecided)
        weights: Floats = (branch.room * (owners == owners[:, None]) - 1.0) * np.outer(
            is_undecided, is_undecided
        )
        return weights

    def proves(self, sets: Ints, level: Floats | float, products: Floats | None = None) -> bool:
        """Whether no set passes its level. `products` has a row for each set: the upper triangle of its N >= 0."""
        slots = self.slots(sets)
        matrices = self._left(slots, level, products)
        if not isinstance(matrices, Ball) or slots.shape[1] > LARGEST_IN_BATCH:
            return all(matrices[k].exceeds(0) for k in range(len(sets)))
        try:
            factors = np.linalg.cholesky(_lowered(matrices, slots.shape[1]))
        except np.linalg.LinAlgError:
            return False
        return bool(np.isfinite(factors).all())

    def proves_together(self, branch: Branch, level: float, multipliers: Multipliers) -> bool:
        """Whether no subset of a branch passes the level, by one matrix for them all."""
        return self._left_on(branch, level, multipliers).exceeds(0)

    def exceptions(
        self, branch: Branch, level: float, multipliers: Multipliers, spare: float = 0
    ) -> Iterator[Ints]:
        """The subsets of a branch on which its multipliers do not prove the level, as the sorted rows of some batches.

        Some may come twice. With a `spare` margin, they include all that other rounding could make exceptions.
        """
        chosen, undecided = np.array(branch.chosen, np.int64), np.array(branch.undecided, np.int64)
        matrix = self._left_on(branch, level, multipliers)
        if branch.chosen:
            (chosen_first,) = self.slots(np.searchsorted(branch.members, [branch.chosen + branch.undecided]))
            matrix = matrix.rearranged(lambda entries: entries.take(chosen_first, 0).take(chosen_first, 1))
        if isinstance(matrix, Ball) and branch.room <= MOST_ROOM:
            failures = self._at_once(matrix, branch, spare)
        else:
            failures = self._one_by_one(matrix, branch, spare)
        for places in failures:
            for block in blocks(len(places), STEPS_PER_MEMBER * (len(chosen) + branch.room)):
                others = undecided[places[block]]
                yield np.sort(np.hstack([np.tile(chosen, (len(others), 1)), others]))

    def _left(self, slots: Ints, level: Floats | float, products: Floats | None) -> Enclosure:
        """M - N."""
        matrices = self.matrices(slots, level)
        if products is None:
            return matrices
        signed = self.signed[slots]
        return matrices - _symmetric(products, slots.shape[1]) * (signed[:, :, None] & signed[:, None, :])

    def _left_on(self, branch: Branch, level: float, multipliers: Multipliers) -> Enclosure:
        """M - N - (r D - Z)."""
        checkpoint()
        products, factor = multipliers
        slots = self.slots(np.array([branch.members]))
        matrix = self._left(slots, level, None if products is None else products[None])[0]
        if factor is None:
            return matrix
        rows = np.zeros((slots.size, factor.shape[1]))
        rows[self.slots(np.searchsorted(branch.members, [branch.undecided]))[0, self.fixed :]] = factor
        return matrix - (self.number.of(rows) @ rows.T) * self.weights(branch)

    def _at_once(self, matrix: Ball, branch: Branch, spare: float) -> Iterator[Ints]:
        """In a - b and a + b, a discriminant's matrix is two of half the size, which are much less work.

        The block between the two halves has entries of at most `across`, so on a subset its norm is at most `size`
        times that. The change of coordinates doubles every eigenvalue, and so the `spare` margin.
        """
        chosen, size = len(branch.chosen), len(branch.chosen) + branch.room
        if self.width == 2 and not self.fixed:
            aa, ab, ba, bb = (matrix[first::2, second::2] for first in (0, 1) for second in (0, 1))
            across = float(((aa - bb) + (ab - ba)).size.max())
            if across <= ASYMMETRY:
                same, other = aa + bb, ab + ba
                for half in (same - other, same + other):
                    (lowered,) = _lowered(half[None], size, 2 * (spare + size * across))
                    yield from indefinite_subsets(lowered, chosen, 1, branch.room)
                return
        (lowered,) = _lowered(matrix[None], self.order(size), spare)
        yield from indefinite_subsets(lowered, self.order(chosen), self.width, branch.room)

    def _one_by_one(self, matrix: Enclosure, branch: Branch, spare: float) -> Iterator[Ints]:
        fixed = self.order(len(branch.chosen))
        for subset in combinations(range(len(branch.undecided)), branch.room):
            checkpoint()
            places = np.array([subset])
            kept = np.r_[np.arange(fixed), (fixed + self.width * places.T + np.arange(self.width)).ravel()]
            if not matrix[np.ix_(kept, kept)].exceeds(spare):
                yield places


def triangle_size(order: int) -> int:
    """The number of entries above the diagonal of a matrix."""
    return order * (order - 1) // 2


def above_diagonal(order: int) -> Bools:
    """The entries of an upper triangle, which are stored row by row."""
    return ~np.tri(order, dtype=bool)


def _symmetric(triangles: Floats, order: int) -> Floats:
    upper = np.zeros((len(triangles), order, order))
    upper[:, above_diagonal(order)] = triangles
    symmetric: Floats = upper + upper.mT
    return symmetric


def _lowered(matrices: Ball, order: int, spare: float = 0) -> Floats:
    """Floats with a lower diagonal. A true submatrix of this order is definite if it lies within a computed factor."""
    assert matrices.radius is not None
    centres = matrices.centre.copy()
    diagonal = diagonals(centres)
    # Only one triangle is factored, so the radius counts twice.
    spread = 2 * order * matrices.radius.max(axis=(1, 2)) + spare
    largest = np.abs(diagonal).max(axis=1) + spread
    # This is `cholesky_error`, for sums as long as the whole matrix and the trace of a submatrix.
    error = (centres.shape[1] + 4) * EPS * order * largest * (1 + EPS) + TINY
    diagonal -= (spread + error)[:, None]
    return centres
