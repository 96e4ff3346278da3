"""The work on one case of a program: its local search, and the bound that it has so far."""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from modalopt_solvers.arrays import Floats
from modalopt_solvers.certificate import Node
from modalopt_solvers.chart import Chart
from modalopt_solvers.checker.arithmetic import Ball
from modalopt_solvers.checker.program.cases import Case, homogeneous_rows
from modalopt_solvers.checker.program.claim import check_case
from modalopt_solvers.checker.tree import Rejected
from modalopt_solvers.clock import Clock, OutOfTime
from modalopt_solvers.conic import ConicChoice
from modalopt_solvers.frame import Frame
from modalopt_solvers.incumbent import Incumbent
from modalopt_solvers.linalg import null_space
from modalopt_solvers.program import sweeps
from modalopt_solvers.program.ascent import TIGHT, Ascent, Reached
from modalopt_solvers.program.exchange import exchanged
from modalopt_solvers.program.linear import maximise
from modalopt_solvers.program.points import Points, Solution
from modalopt_solvers.program.presolve import Around, Reduced, presolve
from modalopt_solvers.result import UncheckedRelaxation
from modalopt_solvers.tolerances import GAP_USED, SAME_RATIO

AT_INFINITY = 1e-7
"""A point whose t is below this share of its other scaled coordinates is taken for a ray."""
NULL = 1e-11
"""Both forms, at size 1, vanish on a direction whose singular value is below this."""
NUDGE = 1e-2
"""A start at which the objective is not defined moves this share of the way to a point at which it is."""
INWARD = (1e-12, 1e-9)
"""If no exact point is found near a solution, it is moved these shares of the way to an inner point."""


@dataclass(eq=False)
class Run:
    """What the cases of one solve share."""

    incumbent: Incumbent[Solution]
    points: Points
    clock: Clock
    random: np.random.Generator
    conic: ConicChoice
    searches: list["CaseSearch"] = field(default_factory=list)
    met_rounding: bool = False


class Relaxed(NamedTuple):
    """The relaxation of a case's whole cone, as its solver left it."""

    level: float
    """Its value, as a ratio of the case."""
    in_users_units: Callable[[], UncheckedRelaxation]


class CaseSearch:
    def __init__(self, case: Case, run: Run) -> None:
        self.case, self.run = case, run
        self.proof = Node("open")
        self.bound = case.objective(np.inf)
        self.inner: Floats | None = None
        """A point y of the region, away from its faces if it can be."""
        self.best: Floats | None = None
        """The w of the highest ratio that the local search has reached. It is unchecked."""
        self.has_unproved_flats = False
        self.relaxed: Relaxed | None = None

    @cached_property
    def reduced(self) -> Reduced:
        with self.run.clock.phase("presolve"):
            return presolve(self.case, self.run.clock)

    @cached_property
    def ascent(self) -> Ascent:
        reduced = self.reduced
        return Ascent(reduced.between, reduced.within, reduced.rows, reduced.cone.signed, self.run.clock)

    def chart(self) -> Chart:
        """Of the present reduction."""
        case, rows = self.case, homogeneous_rows(self.case.region)
        frame = self.run.clock.options.frame or Frame(rows.shape[1] - 1)
        inequalities = rows[~np.append(case.region.equality, False)]
        return Chart(frame, self.reduced.lift, inequalities, case.top.rounded, case.bottom.rounded)

    def shown(self, ratio: float) -> float:
        """A bound on the case's ratio, as one on the user's objective."""
        return self.run.points.sign * self.case.objective(ratio)

    def recentre(self) -> bool:
        """Reduce the case again, around the solution and on the scales at which the objective changes there.

        That helps where the solution is far from 0, or the bounds are far from it. False if it does not apply.
        """
        around = self.around(with_loose_rows=True)
        if around is None:
            return False
        self.reduced, self.ascent, start = around.reduced, around.ascent, around.best
        assert start is not None
        self.best = self.ascent.climb(start).point
        self.offer(Reached(self.best), is_new=True)
        return True

    def around(self, with_loose_rows: bool) -> "CaseSearch | None":
        """A search whose cone is centred on the solution, and may leave out the rows that are not tight there."""
        solution, scale = self.run.incumbent.solution, self.reduced.steps["scale"]
        if self.best is None or solution is None or solution.ray is not None or not self.case.bottom.used[-1]:
            return None
        y = np.append(solution.arrays["x"], 1)
        top, bottom, ratio = self.case.top.rounded, self.case.bottom.rounded, self.ascent.ratio(self.best)
        size = max(abs(self.threshold(1)), abs(ratio)) * (y @ bottom @ y)
        reach = np.sqrt(size / np.abs(ratio * bottom - top).diagonal())
        scale = np.where(reach > 0, np.minimum(reach, scale), scale)
        scale[-1] = 1

        rows = homogeneous_rows(self.case.region)
        wanted = (
            with_loose_rows | (rows @ y <= TIGHT * (np.abs(rows) @ np.abs(y))) | ~rows[:, :-1].any(axis=1)
        )
        other = CaseSearch(self.case, self.run)
        other.inner = self.inner
        other.reduced = presolve(self.case, self.run.clock, Around(np.append(y[:-1], 0), scale, wanted))
        other.best = other.reduced.coordinates(y)
        return other if other.ascent.ratio(other.best) > -np.inf else None

    def target(self, gap: float) -> float:
        """The bound on the objective to aim at, for this gap."""
        incumbent = self.run.incumbent
        return incumbent.value + GAP_USED * gap * incumbent.magnitude

    def threshold(self, gap: float) -> float:
        """The same for the case's ratio."""
        target = self.target(gap)
        return math.copysign(target**2, target) if self.case.root_sign else target

    def closes(self, gap: float) -> bool:
        incumbent = self.run.incumbent
        return self.bound == -np.inf or self.bound <= incumbent.value + gap * incumbent.magnitude

    def submit(self, proof: Node, method: str) -> bool:
        """Put a proof of this case through the checker, and offer the incumbent the bound of all the cases."""
        try:
            with self.run.clock.phase("check"):
                bound = check_case(self.case, proof, Ball)
        except (Rejected, ArithmeticError, np.linalg.LinAlgError):
            return False
        if bound < self.bound:
            self.proof, self.bound = proof, bound
            searches = self.run.searches
            whole = Node("cases", {}, tuple(search.proof for search in searches))
            self.run.incumbent.offer_bound(max(search.bound for search in searches), whole, method)
        return True

    def submit_on_cone(self, proof: Node, method: str) -> bool:
        return self.submit(Node("cone", self.reduced.steps, (proof,)), method)

    def climb(self, start: Floats) -> bool:
        """Search locally from near any w, and say whether the incumbent has improved."""
        with suppress(np.linalg.LinAlgError), self.run.clock.phase("search"):
            point = self._defined(self.ascent.nearest(start / (np.abs(start).max() or 1)))
            if point is None:
                return False
            try:
                reached = self.ascent.climb(point)
                if reached.end is None:
                    better = exchanged(reached.point, self.reduced, self.ascent)
                    reached = reached if better is None else self.ascent.climb(better)
            except (OutOfTime, KeyboardInterrupt):
                if self.ascent.latest is not None:
                    self.run.points.offer(self.point(self.ascent.latest), self.reduced.steps["scale"])
                raise
            return self.offer(reached)
        return False

    @property
    def can_sweep(self) -> bool:
        return sweeps.applies(self.reduced)

    def sweep(self, starts: list[Floats]) -> bool:
        """The same on a box, from many starts. Only the best of them is climbed, and only if it is new."""
        self.run.clock.tick()
        points = np.array([w / w[-1] for w in starts if w[-1] > 0])
        if not len(points):
            return False
        with self.run.clock.phase("search"):
            point = sweeps.best_of(points, self.reduced)
        if self.best is not None:
            best = self.ascent.ratio(self.best)
            if self.ascent.ratio(point) <= best + SAME_RATIO * abs(best):
                return False
        return self.climb(point)

    def climb_beside_zero(self) -> None:
        """Where both terms vanish, the ratio has a pole if the numerator rises in a feasible direction."""
        ascent = self.ascent
        if self.best is None:
            return
        zero = ascent.along(-ascent.within).climb(self.best).point
        rise = ascent.between @ zero
        if ascent.ratio(zero) == -np.inf and rise.any():
            self.climb(zero + NUDGE**2 * rise / np.abs(rise).max())

    def climb_from(self, y: Floats) -> bool:
        """The same from a point in the program's own coordinates, which need not be feasible."""
        return self.climb(self.reduced.coordinates(y / np.abs(y).max()))

    def offer(self, reached: Reached, is_new: bool = False) -> bool:
        """Offer the incumbent what a local search has reached."""
        points, reduced = self.run.points, self.reduced
        scale, w = reduced.steps["scale"], reached.point
        ratio = self.ascent.ratio(w)
        if reached.end is None and self.best is not None:
            best = self.ascent.ratio(self.best)
            is_new |= ratio > best + SAME_RATIO * abs(best)
            may_attain = ratio >= best - SAME_RATIO * abs(best) and self._is_unattained()
            if not (is_new or may_attain or self.run.incumbent.solution is None):
                return False
        if self.best is None or ratio > self.ascent.ratio(self.best):
            self.best = w

        y = self._finite(w)
        start = self._near(reduced.homogeneous(w)) if y is None else y
        ends = [] if reached.end is None else [reduced.homogeneous(reached.end)]
        if y is None:
            ends.append(reduced.homogeneous(w))
        if any(points.offer_end(start, end, scale) for end in ends):
            return True
        if points.offer(start, scale):
            return True
        inward = (self._near(start, share) for share in INWARD)
        return not points.is_feasible(start, scale) and any(points.offer(point, scale) for point in inward)

    def point(self, w: Floats) -> Floats:
        """The point y for w or, if that is a ray, one far along it."""
        y = self.reduced.homogeneous(w)
        return y if self._is_point(y) else self._near(y)

    def _is_unattained(self) -> bool:
        solution = self.run.incumbent.solution
        return solution is not None and solution.unattained

    def _defined(self, w: Floats) -> Floats | None:
        """w if the denominator is positive there, and otherwise a point near it where it is."""
        ascent = self.ascent
        if ascent.ratio(w) > -np.inf:
            return w
        if self.best is not None:
            blend = w + NUDGE * self.best
            if ascent.ratio(blend) > -np.inf:
                return blend
        if not w.any():
            return None
        w = ascent.along(ascent.within).climb(w).point
        return w if ascent.ratio(w) > -np.inf else None

    def _finite(self, w: Floats) -> Floats | None:
        """The point y for w. If that is a ray, a point with the same ratio, or None if none is found."""
        reduced = self.reduced
        y = reduced.homogeneous(w)
        if self._is_point(y):
            return y
        forms = [form / (np.abs(form).max() or 1) for form in (reduced.between, reduced.within)]
        moves = null_space(np.vstack(forms), NULL)
        if not moves.size:
            return None
        normals = reduced.normals
        slack = np.maximum(normals @ w, 0)
        found = maximise(reduced.unit @ moves, normals @ moves, slack, slack < 0, self.run.clock, (-1, 1))
        y = y if found is None else reduced.homogeneous(w + moves @ found.point)
        return y if self._is_point(y) else None

    def _is_point(self, y: Floats) -> bool:
        return bool(y[-1] > AT_INFINITY * self._size(y))

    def _near(self, y: Floats, share: float = NUDGE) -> Floats:
        """A point this share of the way from y, which may be a ray, to the inner point."""
        assert self.inner is not None
        return y / self._size(y) + share * self.inner / self._size(self.inner)

    def _size(self, y: Floats) -> float:
        steps = self.reduced.steps
        return float(np.abs((y - steps["centre"] * y[-1]) / steps["scale"]).max())
