"""The state of one solve: the incumbent, and the best proof that the checker has accepted."""

from contextlib import suppress

import numpy as np

from modalopt_solvers.arrays import Array, Floats
from modalopt_solvers.certificate import Certificate, Node
from modalopt_solvers.checker.arithmetic import Ball
from modalopt_solvers.checker.cone import Ratio
from modalopt_solvers.checker.ratio import attained, proven, zero_level
from modalopt_solvers.checker.rational import Rational
from modalopt_solvers.checker.tree import Rejected
from modalopt_solvers.clock import Clock
from modalopt_solvers.fractional.dinkelbach import Step, active_set_step, ascend
from modalopt_solvers.fractional.pencil import INWARD, Pencil
from modalopt_solvers.fractional.presolve import Reduction
from modalopt_solvers.standing import Standing
from modalopt_solvers.tightness import independent


class Improved(Exception):
    """A proof under way has found a better solution, so its level is out of date."""


def _meets_rounded_rows(ratio: Ratio, x: Floats) -> bool:
    """Whether the rows that are tight at x depend on each other, but only to rounding. Whether an exactly
    feasible point is found near x then turns on its last digits, which scaling it would change."""
    tight = ratio.G[np.abs(ratio.G @ x) <= INWARD * (np.abs(ratio.G) @ np.abs(x))]
    if not len(tight):
        return False
    rows = np.vstack([ratio.A, tight])[:, x != 0]
    rows = rows[rows.any(axis=1)]
    rank = len(independent(rows))
    return rank < len(rows) and rank < len(Rational.of(rows).echelon().values)


class Search(Standing):
    def __init__(self, ratio: Ratio, clock: Clock, seed: int) -> None:
        super().__init__(-np.inf, np.inf, 1.0, clock, seed)
        self.ratio, self.steps = ratio, dict[str, Array]()
        self.x: Floats | None = None
        self.history: list[float] = []
        self.hint: Floats | None = None
        """An unchecked x from outside, to start from."""
        self.singular = False
        """Whether W is singular to rounding on the reduced cone."""
        self.widened = False
        """Whether rounding has forced some bound to a wider gap than was asked for."""

    def work_on(self, reduction: Reduction, pencil: Pencil, step: Step | None = None) -> None:
        self.reduction, self.pencil, self.step = reduction, pencil, step or active_set_step(pencil)
        self.point, self.summit = np.zeros(pencil.size), -np.inf

    def level(self, gap: float) -> float:
        """The level whose proof leaves most of `gap`, and so the most room for rounding."""
        return self.value + 0.95 * gap * max(self.value, self.floor)

    def climb(self, x: Floats) -> bool:
        """Run the local search from x, and keep its end if the checker finds that better."""
        path: list[tuple[float, Floats]] = []
        try:
            path.extend(ascend(self.pencil, self.step, x, self.clock))
        finally:
            better = bool(path) and path[-1][0] > self.summit * (1 + 1e-12) and self._keep(path)
        return better

    def consider(self, x: Floats) -> None:
        """Raise `Improved` if the local search from x beats the incumbent."""
        if self.climb(x):
            raise Improved

    def _keep(self, path: list[tuple[float, Floats]]) -> bool:
        found = self._checked(path[-1][1])
        if found is None:
            return False
        value, x = found
        self.summit, self.point = path[-1]
        if not value > self.value:
            return False
        self.x, self.value, self.floor = x, value, zero_level(self.ratio, x)
        self.history = [ratio for ratio, _ in path[:-1] if ratio < value * (1 - 1e-12)] + [value]
        self.clock.report(self.value, self.bound)
        return True

    def _checked(self, point: Floats) -> tuple[float, Floats] | None:
        """The checker's value for a point of the cone, or for one just inside it, and the problem's own x."""
        x = self.reduction.restore(point)
        found = None if _meets_rounded_rows(self.ratio, x) else self._attained(x)
        if found is None and (inner := self.pencil.inner_neighbour(point)) is not None:
            found = self._attained(self.reduction.restore(inner))
        return found or self._attained(x)

    def _attained(self, x: Floats) -> tuple[float, Floats] | None:
        try:
            return attained(self.ratio, x, Ball)[0], x
        except Rejected:
            return None

    def accept(self, proof: Node, method: str) -> bool:
        """Put a proof through the checker, and keep it if its bound is the best so far."""
        with suppress(Rejected, np.linalg.LinAlgError):
            bound = proven(self.reduction.cone, proof)
            if bound < self.bound:
                self.steps = self.reduction.steps
                self.record_bound(bound, proof, method)
            return True
        return False

    def certificate(self) -> Certificate:
        """With x scaled to x'Wx = 1, or to x'Bx = 1 where the ratio is unbounded."""
        arrays = vars(self.ratio) | self.steps
        if self.x is not None:
            arrays["x"] = self.x / np.sqrt(
                self.x @ (self.ratio.W if self.value < np.inf else self.ratio.B) @ self.x
            )
        return Certificate("ratio", self.value, self.bound, arrays, self.proof)
