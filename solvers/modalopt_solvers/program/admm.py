"""The relaxation of a large cone by the alternating direction method, with every product at once.

In a basis where the matrix H of normals has orthonormal columns, both halves of the problem are projections: of Y
on the semidefinite matrices of trace 1, and of the products P = HYH' on those that satisfy the cuts. An iteration
then costs one eigendecomposition, and nothing has to be factored when the cuts change.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.linalg import lapack, solve_triangular

from modalopt_solvers.arrays import Floats, Ints
from modalopt_solvers.background import waited_for
from modalopt_solvers.checker.arithmetic import shifted_cholesky
from modalopt_solvers.clock import Clock
from modalopt_solvers.program.ascent import Ascent, stoppable_eigh
from modalopt_solvers.program.cuts import Multipliers, Ranges, broken_triangles
from modalopt_solvers.program.relaxation import Round

STAGES = (5, 10, 10, 10, 15)
"""The iterations of one round. Where there are triangles, it stops after each stage to renew them, or to end early."""
RESERVED_ITERATIONS = 15
"""Making a proof of the multipliers, and checking it, takes about as long as this many iterations."""
PENALTY = 6.0
TRIANGLE_PENALTY = 24.0
"""Without triangles and with them, where the most negative eigenvalue of M is -1."""
BALANCE = 0.85
DAMPING = 0.35
"""After a stage, the penalty is multiplied by (`BALANCE` times the multipliers' movement over the products') to this
power. Otherwise one side can creep along an edge for hundreds of iterations while the other waits."""
MOST_CHANGE = 2.0
MOST_DRIFT = 100.0
"""The factors by which the penalty may change in one stage, and in all."""
OVERSHOOT = 1.8
"""Over-relaxation, which converges below 2."""
TRIANGLE_STEPS = 2
"""The projection on the triangles is only approached, from where the last iteration left it."""
TRIANGLE_STEP = 1.5
"""Projected gradient steps converge below 2."""
TRIANGLES_PER_COORDINATE = 3
"""How many a stage adds at most. More only make the iterations dearer."""
LEAST_WEIGHT = 0.1
"""A normal's weight is the root of its multiplier at the solution, over that of a typical one, and at least this.
With hundreds of assets under caps, that takes a fifth of the iterations that equal weights do."""
LEAST_COST = 1e-9
"""This share of M's size stands in for its most negative eigenvalue if it has none."""
LEAST_VIOLATION = 1e-5
"""As a share of the largest product."""
AT_AN_END = 1e-2
"""A range is left out of new triangles if its mean is this much nearer to an end than some other range's is."""
SETTLED = 1e-11
"""An iteration that moves the products by less than this has converged."""
POINTED = 1e-6
"""Below this least eigenvalue of H'H, the cone is taken to hold a line, and the method does not apply."""
DENSE = 0.1
FEW_COORDINATES = 64
"""Normals with more than this share of entries, or no more coordinates than this, are held as a dense matrix."""
SPARE_EIGENVALUES = 2
FEW_EIGENVALUES = 1 / 8
"""Only as many eigenvalues as the last rank and these spare ones are computed, if they are below this share of all."""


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
    return shifted_cholesky(normals.T @ normals, POINTED) is not None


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
        rows = normals * weights[:, None]
        root = np.linalg.cholesky(rows.T @ rows)
        self.basis = solve_triangular(root, np.eye(len(root)), lower=True).T
        self.whitened = rows @ self.basis
        is_dense = len(root) <= FEW_COORDINATES or np.count_nonzero(rows) > DENSE * rows.size
        self.products: Floats | None = None
        """Those that the last stage ended with."""
        self.rank = len(root)
        self.is_short_of_time = False
        self.columns = None if is_dense else sparse.csr_array(rows.T)

    def round(self, matrix: Floats) -> Round | None:
        """Iterate for a while, and renew the triangles now and then."""
        self.clock.tick()
        cost = self.basis.T @ matrix @ self.basis
        has_triangles = self.ranges.have_triangles
        size = max(-np.linalg.eigvalsh(cost)[0], LEAST_COST * np.abs(cost).max())
        usual = size * (TRIANGLE_PENALTY if has_triangles else PENALTY)
        if not self.start.penalty:
            self.start = self.start._replace(penalty=usual)
        stages = STAGES if has_triangles else (sum(STAGES),)
        added = 0
        for count, iterations in enumerate(stages, 1):
            before = self.start.split, self.products
            multipliers, factor, movement = self._stage(cost, iterations)
            is_hopeful = np.sum(cost @ factor * factor) > 0
            if count < len(stages) and is_hopeful and self.closes(multipliers):
                break
            if has_triangles:
                self._balance(*before, usual)
                added += self._renew_triangles(self.whitened @ factor)
            if self.is_short_of_time:
                break
        remainder = self.basis.T @ (matrix - multipliers.form(self.normals, self.ranges)) @ self.basis
        surplus = float(np.linalg.eigvalsh(remainder)[0])
        factor = self.basis @ factor
        return Round(multipliers, surplus, factor @ factor.T, added, not added and movement < SETTLED)

    def _stage(self, cost: Floats, iterations: int) -> tuple[Multipliers, Floats, float]:
        """The multipliers, the factor of the moments, and how far the last iteration moved the products."""
        weights, split, triangles, of_triangles, penalty = self.start
        cuts = _Triangles(triangles, self.ranges, len(split))
        split, cost = split.copy(), cost / penalty
        began = self.clock.elapsed
        for done in range(iterations):
            products, of_triangles = cuts.project(split, of_triangles)
            factor = self._nearest_moments(2 * products - split, cost)
            image = self.whitened @ factor
            step = image @ image.T - products
            split += OVERSHOOT * step
            seconds_each = (self.clock.elapsed - began) / (done + 1)
            self.is_short_of_time = self.clock.left <= RESERVED_ITERATIONS * seconds_each
            if self.is_short_of_time:
                break
        self.products, of_triangles = cuts.project(split, of_triangles)

        scales = penalty * np.outer(weights, weights)
        of_products = np.maximum(-cuts.shifted(split, of_triangles), 0) * scales
        np.fill_diagonal(of_products, 0)
        used = of_triangles > 0
        triangles, of_triangles = triangles[used], of_triangles[used]
        self.start = State(weights, split, triangles, of_triangles, penalty)
        multipliers = Multipliers((of_products + of_products.T) / 2, triangles, 2 * penalty * of_triangles)
        return multipliers, factor, float(np.abs(step).max())

    def _nearest_moments(self, products: Floats, cost: Floats) -> Floats:
        """F in the `basis`, for which FF' is the Y of trace 1 whose products are nearest to these, at this cost."""
        if self.columns is None:
            target = self.whitened.T @ products @ self.whitened
        else:
            target = self.basis.T @ (self.columns @ (self.columns @ products).T) @ self.basis
        target -= cost
        for count in (self.rank + SPARE_EIGENVALUES, len(target)):
            values, vectors = _leading(target, count)
            shifts = (values.cumsum() - 1) / np.arange(1, len(values) + 1)
            rank = self.rank = int(np.count_nonzero(values > shifts))
            if rank < len(values) or len(values) == len(target):
                break
        factor: Floats = vectors[:, :rank] * np.sqrt(values[:rank] - shifts[rank - 1])
        return factor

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


def _leading(matrix: Floats, count: int) -> tuple[Floats, Floats]:
    """At least this many of the highest eigenvalues, in falling order, and their vectors."""
    size = len(matrix)
    if count <= FEW_EIGENVALUES * size:
        values, vectors, found, _, failed = waited_for(
            lambda: lapack.dsyevr(matrix, range="I", il=size - count + 1, iu=size), size**3
        )
        if found == count and not failed:
            return values[count - 1 :: -1], vectors[:, count - 1 :: -1]
    values, vectors = stoppable_eigh(matrix)
    return values[::-1], vectors[:, ::-1]


class _Triangles:
    """Triangle inequalities, each on three entries of the symmetric matrix of products."""

    SIGNS = np.array([1.0, 1.0, -1.0])

    def __init__(self, triangles: Ints, ranges: Ranges, normals: int) -> None:
        sides = ranges.normals.ravel()
        a, c, d = triangles.T
        first, second = sides[np.column_stack([a, a ^ 1, c])], sides[np.column_stack([c, d, d])]
        low, high = np.minimum(first, second), np.maximum(first, second)
        self.entries, places = np.unique(low * normals + high, return_inverse=True)
        self.mirrored = self.entries % normals * normals + self.entries // normals
        self.places = places.reshape(-1, 3)
        # With these lengths of step, all the triangles can move at once.
        self.steps = TRIANGLE_STEP / np.bincount(self.places.ravel())[self.places].sum(axis=1)

    def project(self, split: Floats, multipliers: Floats) -> tuple[Floats, Floats]:
        """Nearly the nearest products that are at least 0 and satisfy the triangles, with better multipliers."""
        if len(multipliers):
            given = split.ravel()[self.entries]
            for _ in range(TRIANGLE_STEPS):
                values = np.maximum(given + self._pull(multipliers), 0)
                multipliers = np.maximum(multipliers - self.steps * (values[self.places] @ self.SIGNS), 0)
        return np.maximum(self.shifted(split, multipliers), 0), multipliers

    def shifted(self, split: Floats, multipliers: Floats) -> Floats:
        if not len(multipliers):
            return split
        shifted, pull = split.ravel().copy(), self._pull(multipliers)
        shifted[self.entries] += pull
        shifted[self.mirrored] += pull
        return shifted.reshape(split.shape)

    def _pull(self, multipliers: Floats) -> Floats:
        pulls = (multipliers[:, None] * self.SIGNS).ravel()
        return np.asarray(np.bincount(self.places.ravel(), pulls, len(self.entries)), float)
