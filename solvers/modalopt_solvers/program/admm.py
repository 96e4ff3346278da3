"""The relaxation of a large cone by the alternating direction method, with every product at once.

In a basis where the matrix H of normals has orthonormal columns, both halves of the problem are projections: of Y
on the semidefinite matrices of trace 1, and of the products P = HYH' on those that satisfy the cuts. An iteration
then costs one eigendecomposition, and nothing has to be factored when the cuts change.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from modalopt_solvers.arrays import Floats, Ints
from modalopt_solvers.checker.arithmetic import matrix_product, shifted_cholesky
from modalopt_solvers.clock import Clock
from modalopt_solvers.program.ascent import Ascent
from modalopt_solvers.program.cuts import Multipliers, Ranges, broken_triangles, congruent
from modalopt_solvers.program.projections import Moments, Triangles
from modalopt_solvers.program.relaxation import Round
from modalopt_solvers.ratio.factors import cholesky, stoppable_eigenvalues, triangular_solve

STAGES = (5, 10, 10, 10, 15)
"""The iterations of one round. Where there are triangles, it stops after each stage to renew them, or to end early."""
RESERVED_ITERATIONS = 15
"""Making a proof of the multipliers, and checking it, takes about as long as this many iterations."""
PENALTY = 6.0
TRIANGLE_PENALTY = 24.0
"""Without triangles and with them, where the most negative eigenvalue of M is -1."""
BALANCE = 0.85
DAMPING = 0.5
"""After a stage, the penalty is multiplied by (`BALANCE` times the multipliers' movement over the products') to this
power. Otherwise one side can creep along an edge for hundreds of iterations while the other waits."""
MOST_CHANGE = 2.0
MOST_DRIFT = 100.0
"""The factors by which the penalty may change in one stage, and in all."""
FIRST_SHARE = 0.5
"""Of each cross term, the first multipliers take this share. On a sparse form that saves a quarter of the work."""
OVERSHOOT = 1.8
"""Over-relaxation, which converges below 2."""
TRIANGLES_PER_COORDINATE = 3
"""How many a stage adds at most. More only make the iterations dearer."""
LEAST_WEIGHT = 0.1
"""A normal's weight is the root of its multiplier at the solution, over that of a typical one, and at least this.
With hundreds of assets under caps, that takes a fifth of the iterations that equal weights do."""
LEAST_COST = 1e-9
"""This share of M's size stands in for its most negative eigenvalue if it has none."""
LEAST_VIOLATION = 1e-5
"""As a share of the largest product."""
AT_AN_END = 1e-3
"""A range is left out of new triangles if its mean is this much nearer to an end than some other range's is."""
SETTLED = 1e-11
"""An iteration that moves the products by less than this has converged."""
POINTED = 1e-6
"""Below this least eigenvalue of H'H, the cone is taken to hold a line, and the method does not apply."""
SINGLE_NOISE = 30 * float(np.finfo(np.float32).eps)
"""Single precision takes half the time. It serves while an iteration moves the products by more than this share of
the matrix that it decomposes."""
FIRST_MOVEMENT = 1e-4
"""The first stage is taken to end with a movement of about this."""


class State(NamedTuple):
    """Where the method left off. It also serves a cone with further normals."""

    weights: Floats
    """The factor of each normal."""
    split: Floats
    """The weighted products, less their scaled multipliers and those of the triangles."""
    triangles: Ints
    of_triangles: Floats
    penalty: float
    """0 until the first round has chosen it."""


def applies(normals: Floats) -> bool:
    return shifted_cholesky(matrix_product(normals.T, normals), POINTED) is not None


def first_state(normals: Floats, ranges: Ranges, ascent: Ascent, solution: Floats | None) -> State:
    """At the solution, if there is one, and with weights that say how much each normal matters there."""
    weights, slack = np.ones(len(normals)), np.zeros(len(normals))
    if solution is not None and not ranges.have_triangles:
        multipliers = ascent.multipliers(solution)
        if multipliers.any():
            shares = multipliers / np.median(multipliers[multipliers > 0])
            weights = np.maximum(np.sqrt(shares), LEAST_WEIGHT)
    if solution is not None:
        slack = weights * (normals @ solution)
    return State(
        weights, np.outer(slack, slack) / (slack @ slack or 1), np.zeros((0, 3), np.int64), np.zeros(0), 0
    )


class Admm:
    """`closes` says whether multipliers are good enough, so that a round can end early."""

    def __init__(
        self,
        normals: Floats,
        ranges: Ranges,
        clock: Clock,
        start: State,
        closes: Callable[[Multipliers], bool],
    ) -> None:
        self.normals, self.ranges, self.clock, self.closes = normals, ranges, clock, closes
        more = (0, len(normals) - len(start.weights))
        weights = np.pad(start.weights, more, constant_values=1)
        # All the sides get one scale, so that a triangle's coefficients are 1 and -1.
        if ranges.have_triangles:
            weights[ranges.normals] = ranges.weights
        self.start = start._replace(weights=weights, split=np.pad(start.split, more))
        self.rows = normals * weights[:, None]
        root = cholesky(matrix_product(self.rows.T, self.rows))
        self.basis = triangular_solve(root, np.eye(len(root))).T
        self.moments = Moments(self.rows, self.basis, np.float32)
        self.products: Floats | None = None
        """Those that the last stage ended with."""
        self.movement = FIRST_MOVEMENT
        """How far the last iteration moved the products."""
        self.is_short_of_time = False

    def round(self, matrix: Floats) -> Round | None:
        """Iterate for a while, and renew the triangles now and then."""
        self.clock.tick()
        cost = congruent(matrix, self.basis)
        has_triangles = self.ranges.have_triangles
        values = stoppable_eigenvalues(cost)
        size = max(-values[0], LEAST_COST * np.abs(cost).max())
        usual = size * (TRIANGLE_PENALTY if has_triangles else PENALTY)
        if not self.start.penalty:
            # A nearly semidefinite M needs few multipliers, and would take thousands of iterations to shed more.
            need = size / max(size, np.median(values))
            split = self.start.split - need * self._first_multipliers(matrix) / usual
            self.start = self.start._replace(split=split, penalty=usual)
        stages = STAGES if has_triangles else (sum(STAGES),)
        added = 0
        for count, iterations in enumerate(stages, 1):
            before = self.start.split, self.products
            noise = SINGLE_NOISE * max(np.abs(values).max() / self.start.penalty, 1)
            if self.moments.precision is np.float32 and not self.movement > noise:
                self.moments = Moments(self.rows, self.basis, np.float64)
            multipliers, factor = self._stage(cost, iterations)
            is_hopeful = np.sum(cost @ factor * factor) > 0
            if count < len(stages) and is_hopeful and self.closes(multipliers):
                break
            if has_triangles:
                self._balance(*before, usual)
                added += self._renew_triangles(self.moments.whitened @ factor)
            if self.is_short_of_time:
                break
        remainder = congruent(matrix - multipliers.form(self.normals, self.ranges), self.basis)
        surplus = float(stoppable_eigenvalues(remainder)[0])
        factor = self.basis @ factor
        return Round(multipliers, surplus, factor @ factor.T, added, not added and self.movement < SETTLED)

    def _first_multipliers(self, matrix: Floats) -> Floats:
        """Products that vanish at the solution's nearest corner, and take a part of each of M's cross terms."""
        multipliers = np.zeros_like(self.start.split)
        if not self.ranges.have_triangles:
            return multipliers
        sides, coordinates = self.ranges.normals, self.ranges.coordinates
        near, far = np.take_along_axis(sides, self.start.split.diagonal()[sides].argsort(axis=1), axis=1).T
        slopes = self.rows[near, coordinates]
        terms = FIRST_SHARE * matrix[np.ix_(coordinates, coordinates)] / np.outer(slopes, slopes)
        np.fill_diagonal(terms, 0)
        multipliers[np.ix_(near, near)] = np.maximum(terms, 0)
        multipliers[np.ix_(near, far)] = multipliers[np.ix_(far, near)] = np.maximum(-terms, 0) / 2
        return multipliers

    def _stage(self, cost: Floats, iterations: int) -> tuple[Multipliers, Floats]:
        """The multipliers that these iterations end with, and the factor of the moments."""
        weights, split, triangles, of_triangles, penalty = self.start
        cuts = Triangles(triangles, self.ranges, len(split))
        moments = self.moments
        split, cost = split.astype(moments.precision), (cost / penalty).astype(moments.precision)
        began = self.clock.elapsed
        for done in range(iterations):
            products, of_triangles = cuts.project(split, of_triangles)
            factor = moments.nearest(2 * products - split, cost)
            step = moments.products(factor) - products
            split += OVERSHOOT * step
            seconds_each = (self.clock.elapsed - began) / (done + 1)
            self.is_short_of_time = self.clock.left <= RESERVED_ITERATIONS * seconds_each
            if self.is_short_of_time:
                break
        split, self.movement = split.astype(float), float(np.abs(step).max())
        self.products, of_triangles = cuts.project(split, of_triangles)

        scales = penalty * np.outer(weights, weights)
        of_products = np.maximum(-cuts.shifted(split, of_triangles), 0) * scales
        np.fill_diagonal(of_products, 0)
        used = of_triangles > 0
        triangles, of_triangles = triangles[used], of_triangles[used]
        self.start = State(weights, split, triangles, of_triangles, penalty)
        multipliers = Multipliers((of_products + of_products.T) / 2, triangles, 2 * penalty * of_triangles)
        return multipliers, factor.astype(float)

    def _balance(self, old_split: Floats, old_products: Floats | None, usual: float) -> None:
        """Change the penalty, so that the products and their multipliers move about as far as each other."""
        start, products = self.start, self.products
        if old_products is None or products is None:
            return
        moved = products - old_products
        primal, dual = np.linalg.norm(moved), np.linalg.norm(start.split - old_split - moved)
        if not primal > 0:
            return
        change = np.clip((BALANCE * dual / primal) ** DAMPING, 1 / MOST_CHANGE, MOST_CHANGE)
        penalty = float(np.clip(start.penalty * change, usual / MOST_DRIFT, usual * MOST_DRIFT))
        shrink = start.penalty / penalty
        split = products + (start.split - products) * shrink
        self.start = start._replace(split=split, of_triangles=start.of_triangles * shrink, penalty=penalty)

    def _renew_triangles(self, image: Floats) -> int:
        """Add those that the products of the rows of `image` break most, and return their number."""
        sides = image[self.ranges.normals]
        # Where a range is at one end, its triangles say no more than the products do.
        nearer = (sides @ sides[0].sum(axis=0)).min(axis=1)
        inside = np.flatnonzero(nearer >= AT_AN_END * nearer.max())
        if len(inside) < 3:
            return 0
        sides = sides[inside].reshape(2 * len(inside), -1)
        products = sides @ sides.T
        count = TRIANGLES_PER_COORDINATE * len(self.basis)
        broken = broken_triangles(products, count, LEAST_VIOLATION * products.max())
        broken = 2 * inside[broken // 2] + broken % 2
        places, start = len(image) ** np.arange(3), self.start
        more = broken[~np.isin(broken @ places, start.triangles @ places)]
        of_triangles = np.append(start.of_triangles, np.zeros(len(more)))
        self.start = start._replace(triangles=np.vstack([start.triangles, more]), of_triangles=of_triangles)
        return len(more)
