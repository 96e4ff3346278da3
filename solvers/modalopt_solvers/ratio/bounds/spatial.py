"""Spatial branch and bound in the manner of BARON, on boxes of the simplex sum |x| = 1.

There a bound x_i >= c is the hyperplane x_i >= c sum |x|, so every split, tightenings included, is a hyperplane
of the proof, and an LP's multipliers are those of a `products` leaf.
"""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from modalopt_solvers.arrays import Array, Bools, Floats, Ints
from modalopt_solvers.errors import InputError
from modalopt_solvers.incumbent import Outcome
from modalopt_solvers.ratio.bounds import spectral
from modalopt_solvers.ratio.bounds.hyperplanes import Subcone, explore, split
from modalopt_solvers.ratio.bounds.linear_relaxation import LinearRelaxation, Solution
from modalopt_solvers.ratio.search import RatioSearch

LOG = logging.getLogger("modalopt.nodes")

MOST_COEFFICIENTS = 120
"""The LP has a row for each pair of bounds, and Pyomo is too slow to build more."""
MOST_RELAXATIONS = 64
"""Each pattern of signs has an LP of its own. Only the newest are kept."""
GAP_AIMED_AT = 0.8
"""The LP aims at this share of the gap, and leaves the rest to the inaccuracy of its multipliers."""
NARROWEST_BOX = 1e-7
"""A smaller box is within the LP's tolerances, so splitting it cannot help."""
TANGENT_ROUNDS = 12
STALLED = 0.9
"""Tangents are added in rounds, and only while each leaves under this share of the deficit."""
SEMIDEFINITE = -1e-12
"""Moments with no eigenvalue below this break no tangent."""
WORTH_A_TANGENT = 0.05
"""An eigenvector gets a tangent if its eigenvalue is at least this share of the most negative one."""
TANGENTS_KEPT = 8
"""This many of the newest tangents per coordinate stay in the LP even while they are idle."""
LEAST_ERROR = 1e-9
"""Where the LP's products are exact, the widest side of the box is split."""
WORTH_TIGHTENING = 0.4
TIGHTENING = 0.99
"""A bound that can move by the first share of its side moves nearly all the way, so the part cut off can close."""
POINT_WEIGHT = 0.6
END_WEIGHT = 0.2
"""Otherwise a side is split at this blend of the LP's point and its two ends, so that neither part is a sliver."""


@dataclass(frozen=True)
class Box:
    """Bounds on |x|, with the position among the node's normals of the hyperplane that states each."""

    signs: Floats
    """The sign of each coordinate. It is 0 for a free one that has not been split yet."""
    lower: Floats
    upper: Floats
    lower_normals: Ints
    upper_normals: Ints
    """These mean something only where `capped`."""
    capped: Bools
    """Where the upper bound is stated by a hyperplane, and is not the 1 that the simplex implies."""

    @classmethod
    def whole(cls, signed: Bools) -> Self:
        n = len(signed)
        return cls(
            signs=signed.astype(float),
            lower=np.zeros(n),
            upper=np.ones(n),
            lower_normals=signed.cumsum() - 1,
            upper_normals=np.zeros(n, np.int64),
            capped=np.zeros(n, bool),
        )

    @property
    def widths(self) -> Floats:
        return self.upper - self.lower

    def with_sign(self, axis: int, sign: int, normal: int) -> Self:
        return replace(self.above(axis, 0, normal), signs=_with(self.signs, axis, sign))

    def above(self, axis: int, end: float, normal: int) -> Self:
        return replace(
            self, lower=_with(self.lower, axis, end), lower_normals=_with(self.lower_normals, axis, normal)
        )

    def below(self, axis: int, end: float, normal: int) -> Self:
        return replace(
            self,
            upper=_with(self.upper, axis, end),
            upper_normals=_with(self.upper_normals, axis, normal),
            capped=_with(self.capped, axis, True),
        )


def _with(values: Array, axis: int, value: float) -> Array:
    changed = values.copy()
    changed[axis] = value
    return changed


def prove(search: RatioSearch, gap: float) -> Outcome:
    if search.pencil.size > MOST_COEFFICIENTS:
        raise InputError(
            f"The method pyomo takes at most {MOST_COEFFICIENTS} coefficients; use the method auto."
        )
    return explore(search, _Tree(search, gap).expand, "pyomo")


class _Tree:
    def __init__(self, search: RatioSearch, gap: float) -> None:
        self.search, self.pencil, self.gap = search, search.pencil, gap
        self.nodes = 0
        self.whole = Box.whole(self.pencil.signed)
        self.boxes: dict[Subcone, Box] = {}
        self.relaxations: dict[bytes, LinearRelaxation] = {}
        LOG.info("%6s %5s %14s %14s  %s", "node", "depth", "incumbent", "node bound", "action")

    def expand(self, node: Subcone) -> Sequence[Subcone]:
        search, pencil = self.search, self.pencil
        box = self.boxes.pop(node, self.whole)
        next_normal = len(pencil.normals) + len(node.region)
        if not box.signs.all():
            axis = int(np.abs(box.signs).argmin())
            sides = [box.with_sign(axis, sign, next_normal) for sign in (1, -1)]
            return self._split(node, np.eye(pencil.size)[axis], sides, f"sign of x{axis}")

        threshold = search.threshold(GAP_AIMED_AT * self.gap)
        matrix = (pencil.within - pencil.between / threshold) * np.outer(box.signs, box.signs)
        relaxation = self._relaxation(box.signs)
        relaxation.set_box(matrix, box.lower, box.upper)
        solution = self._solve_with_tangents(relaxation)
        if solution is not None:
            self._offer_leaf(node, box, solution, threshold)
        if node.bound <= search.threshold(self.gap):
            self._log(node, "closed")
            return ()
        if solution is None or box.widths.max() < NARROWEST_BOX:
            self._log(node, "left open")
            return ()
        search.climb(np.maximum(solution.x, 0) * box.signs)

        errors = np.abs(matrix * (solution.moments - np.outer(solution.x, solution.x))).sum(axis=1)
        axis = int(((errors + LEAST_ERROR) * box.widths).argmax())
        end, action = _where_to_cut(box, relaxation, solution, axis)
        normal = (np.eye(pencil.size)[axis] - end) * box.signs
        sides = [box.above(axis, end, next_normal), box.below(axis, end, next_normal)]
        return self._split(node, normal, sides, f"{action} x{axis} at {end:.6g}")

    def _relaxation(self, signs: Floats) -> LinearRelaxation:
        key = signs.tobytes()
        if key not in self.relaxations:
            if len(self.relaxations) == MOST_RELAXATIONS:
                oldest = next(iter(self.relaxations))
                del self.relaxations[oldest]
            self.relaxations[key] = LinearRelaxation(self.pencil.size, self.pencil.rows * signs)
        return self.relaxations[key]

    def _solve_with_tangents(self, relaxation: LinearRelaxation) -> Solution | None:
        """Solve with rounds of tangents while they help, and return the last solution."""
        last = None
        for _ in range(TANGENT_ROUNDS):
            self.search.clock.tick()
            solution = relaxation.bound()
            if solution is None:
                break
            stalled = last is not None and solution.value < STALLED * last.value
            last = solution
            values, vectors = np.linalg.eigh(solution.moments)
            if solution.value >= 0 or stalled or values[0] > SEMIDEFINITE:
                break
            relaxation.drop_idle_squares(keep=TANGENTS_KEPT * self.pencil.size)
            for vector in vectors[:, values < WORTH_A_TANGENT * values[0]].T:
                relaxation.add_square(vector)
        return last

    def _offer_leaf(self, node: Subcone, box: Box, solution: Solution, threshold: float) -> None:
        """Write each of the LP's factors as a non-negative sum of the node's normals, and so its multipliers."""
        pencil = self.pencil
        normals = np.vstack([pencil.normals, node.region])
        stated = np.eye(len(normals))
        # The signs of the free coordinates are the first hyperplanes on every path, in order.
        free_signs = len(pencil.normals) + (~pencil.signed).cumsum() - 1
        signs = stated[np.where(pencil.signed, self.whole.lower_normals, free_signs)]
        implied = signs.sum(axis=0) - signs  # |x_i| <= 1 follows from the signs of the others.

        lowers = stated[box.lower_normals]
        uppers = np.where(box.capped[:, None], stated[box.upper_normals], implied)
        rows = stated[np.count_nonzero(pencil.signed) : len(pencil.normals)]
        factors = np.vstack([lowers, uppers, rows])
        products = factors.T @ solution.products @ factors * threshold
        node.offer(*spectral.leaf(self.search, self.gap, normals, (products + products.T) / 2))

    def _split(self, node: Subcone, normal: Floats, sides: list[Box], action: str) -> Sequence[Subcone]:
        self._log(node, action)
        children = split(node, normal)
        self.boxes.update(zip(children, sides, strict=True))
        return children

    def _log(self, node: Subcone, action: str) -> None:
        self.nodes += 1
        value = self.search.incumbent.value
        LOG.info("%6d %5d %14.9g %14.9g  %s", self.nodes, len(node.region), value, node.bound, action)


def _where_to_cut(box: Box, relaxation: LinearRelaxation, solution: Solution, axis: int) -> tuple[float, str]:
    """Just short of a bound that can be tightened well, or else near the LP's point. Also says which."""
    lower, upper = float(box.lower[axis]), float(box.upper[axis])
    for sign, end in ((1, lower), (-1, upper)):
        reached = relaxation.extreme(axis, sign)
        if reached is not None and sign * (reached - end) > WORTH_TIGHTENING * (upper - lower):
            return end + TIGHTENING * (reached - end), "tighten"
    point = float(np.clip(solution.x[axis], lower, upper))
    return POINT_WEIGHT * point + END_WEIGHT * (lower + upper), "branch on"
