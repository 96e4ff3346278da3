"""Spatial branch and bound in the manner of BARON, on boxes of the simplex sum |x| = 1.

There a bound x_i >= c is the hyperplane x_i >= c sum |x|, so every split, tightenings included, is a hyperplane
of the proof, and an LP's multipliers are those of a `products` leaf.
"""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from modalopt_solvers.arrays import Floats, Ints
from modalopt_solvers.errors import InputError
from modalopt_solvers.fractional import spectral
from modalopt_solvers.fractional.hyperplanes import Wedge, explore, split
from modalopt_solvers.fractional.linear_relaxation import LinearRelaxation, Solution
from modalopt_solvers.fractional.search import Search

LOG = logging.getLogger("modalopt.nodes")
MOST_COEFFICIENTS = 120


@dataclass(frozen=True)
class Box:
    signs: Floats
    """Of the coordinates; 0 for a free one that has not been split yet."""
    ends: Floats
    """(2, n): the lower and the upper bounds on |x|."""
    normals: Ints
    """(2, n): which of the region's normals states each bound; -1 for the upper bound 1."""

    def with_end(self, side: int, axis: int, end: float, normal: int) -> "Box":
        ends, normals = self.ends.copy(), self.normals.copy()
        ends[side, axis], normals[side, axis] = end, normal
        return replace(self, ends=ends, normals=normals)


def branch(search: Search, gap: float) -> None:
    if search.pencil.size > MOST_COEFFICIENTS:
        raise InputError(
            f"The method pyomo takes at most {MOST_COEFFICIENTS} coefficients; use the method auto."
        )
    explore(search, _Tree(search, gap).expand, "pyomo")


class _Tree:
    def __init__(self, search: Search, gap: float) -> None:
        self.search, self.gap, self.nodes = search, gap, 0
        self.boxes: dict[Wedge, Box] = {}
        self.relaxations: dict[bytes, LinearRelaxation] = {}
        signed = search.pencil.signed
        ends, normals = (
            np.outer([0.0, 1], np.ones(len(signed))),
            np.array([signed.cumsum() - 1, np.full(len(signed), -1)]),
        )
        self.whole = Box(signed.astype(float), ends, normals)
        LOG.info("%6s %5s %14s %14s  %s", "node", "depth", "incumbent", "node bound", "action")

    def expand(self, wedge: Wedge) -> Sequence[Wedge]:
        search, box, size = self.search, self.boxes.pop(wedge, self.whole), self.search.pencil.size
        new = len(search.pencil.normals) + len(wedge.region)
        if not box.signs.all():
            axis = int(np.abs(box.signs).argmin())
            unit = np.eye(size)[axis]
            sides = [
                replace(box.with_end(0, axis, 0, new), signs=box.signs + sign * unit) for sign in (1, -1)
            ]
            return self._split(wedge, unit, sides, f"sign of x{axis}")

        key = box.signs.tobytes()
        if key not in self.relaxations:
            self.relaxations = {
                key: LinearRelaxation(size, search.pencil.rows * box.signs),
                **dict(list(self.relaxations.items())[:63]),
            }
        relaxation, level = self.relaxations[key], search.level(0.8 * self.gap)
        matrix = (search.pencil.within - search.pencil.between / level) * np.outer(box.signs, box.signs)
        relaxation.set_box(matrix, *box.ends)
        solution = self._bound(wedge, box, relaxation, level)
        if (
            wedge.level <= search.level(self.gap)
            or solution is None
            or np.diff(box.ends, axis=0).max() < 1e-7
        ):
            self._log(wedge, "closed" if wedge.level <= search.level(self.gap) else "left open")
            return ()
        search.climb(np.maximum(solution.x, 0) * box.signs)

        error = np.abs(matrix * (solution.moments - np.outer(solution.x, solution.x))).sum(axis=1) + 1e-9
        axis = int((error * np.diff(box.ends, axis=0)[0]).argmax())
        end, action = self._cut(box, relaxation, solution, axis)
        sides = [box.with_end(side, axis, end, new) for side in (0, 1)]
        return self._split(
            wedge, (np.eye(size)[axis] - end) * box.signs, sides, f"{action} x{axis} at {end:.6g}"
        )

    def _bound(self, wedge: Wedge, box: Box, relaxation: LinearRelaxation, level: float) -> Solution | None:
        """Solve with rounds of tangents while they help, and offer the last multipliers as a leaf."""
        search, size, last = self.search, self.search.pencil.size, None
        for _ in range(12):
            search.clock.tick()
            solution = relaxation.bound()
            if solution is None:
                break
            slow, last = last is not None and solution.value < 0.9 * last.value, solution
            values, vectors = np.linalg.eigh(solution.moments)
            if solution.value >= 0 or slow or values[0] > -1e-12:
                break
            relaxation.drop_idle_squares(keep=8 * size)
            for vector in vectors[:, values < 0.05 * values[0]].T:
                relaxation.add_square(vector)
        if last is not None:
            normals, signs = np.vstack([search.pencil.normals, wedge.region]), int(search.pencil.signed.sum())
            # Each of the LP's factors as a non-negative sum of the region's normals.
            # The bound x_i <= 1 follows from the signs of the others.
            stated = np.eye(len(normals))
            own_signs = np.where(
                search.pencil.signed,
                self.whole.normals[0],
                len(search.pencil.normals) + (~search.pencil.signed).cumsum() - 1,
            )
            implied = stated[own_signs].sum(axis=0) - stated[own_signs]
            uppers = np.where(box.normals[1, :, None] < 0, implied, stated[box.normals[1]])
            factors = np.vstack([stated[box.normals[0]], uppers, stated[signs : len(search.pencil.normals)]])
            products = factors.T @ last.products @ factors * level
            wedge.offer(*spectral.leaf(search, self.gap, normals, (products + products.T) / 2))
        return last

    def _cut(
        self, box: Box, relaxation: LinearRelaxation, solution: Solution, axis: int
    ) -> tuple[float, str]:
        """Where to split: just short of a bound that can be tightened well, or else near the LP's point."""
        lower, upper = box.ends[:, axis].tolist()
        for sign, end in ((1, lower), (-1, upper)):
            reached = relaxation.extreme(axis, sign)
            if reached is not None and sign * (reached - end) > 0.4 * (upper - lower):
                return end + 0.99 * (reached - end), "tighten"
        return 0.6 * float(np.clip(solution.x[axis], lower, upper)) + 0.2 * (lower + upper), "branch on"

    def _split(self, wedge: Wedge, normal: Floats, sides: list[Box], action: str) -> Sequence[Wedge]:
        self._log(wedge, action)
        children = split(wedge, normal)
        self.boxes.update(zip(children, sides, strict=True))
        return children

    def _log(self, wedge: Wedge, action: str) -> None:
        self.nodes += 1
        LOG.info(
            "%6d %5d %14.9g %14.9g  %s", self.nodes, len(wedge.region), self.search.value, wedge.level, action
        )
