"""The choice of the steps that reduce a case to a cone, and the way back from that cone's points."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from modalopt_solvers.arrays import Array, Bools, Floats, Ints
from modalopt_solvers.checker.arithmetic import Ball
from modalopt_solvers.checker.program.cases import Case, homogeneous_rows
from modalopt_solvers.checker.program.reduction import reduce
from modalopt_solvers.checker.ratio.cone import Cone
from modalopt_solvers.clock import Clock
from modalopt_solvers.forms.ratio import cone_normals
from modalopt_solvers.linalg import independent_rows, leading_columns
from modalopt_solvers.program.cuts import Ranges
from modalopt_solvers.program.linear import loosest_ray
from modalopt_solvers.program.scaling import implied_widths, limits, natural_scale

UNCERTAIN = 1e-6
"""A row of size 1 that is known less well than this is what rounding left of a row of zeros."""
LOOSE = 1e-3
"""If the other rows leave a variable less than this share of its scale, they set the scale."""
RELUCTANCE = 1e-6
PREFERENCE = 1e6
"""Weights in the choice of pivots."""


@dataclass(frozen=True, eq=False)
class Reduced:
    """A case as a ratio on a cone, in floating point. Its coordinates are called w."""

    case: Case
    steps: dict[str, Array]
    cone: Cone
    lift: Floats
    """From w to y = (x, t)."""
    given_up: Floats
    """The inequalities on y that the cone leaves out."""
    ray: Floats
    """A direction of y that changes neither form, and along which they all come to hold."""
    defined: Ints
    """The coordinates of y that the cone leaves out because one equality gives each, and nothing else holds it."""

    @property
    def size(self) -> int:
        return len(self.cone.signed)

    @cached_property
    def between(self) -> Floats:
        return _symmetric(self.cone.between.mid)

    @cached_property
    def within(self) -> Floats:
        return _symmetric(self.cone.within.mid)

    @cached_property
    def rows(self) -> Floats:
        rows = self.cone.rows
        known = (rows.upper - rows.lower).max(axis=1, initial=0, keepdims=True) < UNCERTAIN
        return np.where(known, rows.mid, 0)

    @cached_property
    def normals(self) -> Floats:
        return cone_normals(self.cone.signed, self.rows)

    @cached_property
    def ranges(self) -> Ranges:
        return Ranges.of(self.normals, self.unit)

    @property
    def is_bounded(self) -> bool:
        """Whether each coordinate but t has two bounds of its own."""
        return len(self.ranges.coordinates) == self.size - 1 > 0

    @property
    def unit(self) -> Floats:
        """t as a function of w. It is 0 if the cone has left t out."""
        unit: Floats = self.lift[-1]
        return unit

    def normal_along(self, form: Floats) -> int:
        """The position of the normal that is nearest in direction to a linear form of w."""
        lengths = np.linalg.norm(self.normals, axis=1)
        return int((self.normals @ form / np.where(lengths > 0, lengths, np.inf)).argmax())

    def homogeneous(self, w: Floats) -> Floats:
        """The point y for w. If its scale is free, x gets the denominator 1, or as near to that as it can."""
        y = self.lift @ w
        if not len(self.given_up):
            return y
        distance = np.max(-(self.given_up @ y) / (self.given_up @ self.ray))
        if self.ray[-1] > 0:
            norm = np.sqrt(max(float(w @ self.within @ w), 0))
            distance = max(distance, (norm - y[-1]) / self.ray[-1])
        point: Floats = y + distance * self.ray
        return point

    def coordinates(self, y: Floats) -> Floats:
        """The w for y. The pivots of y are ignored, so it need not satisfy the equalities."""
        w = np.asarray((y - self.steps["centre"] * y[-1]) / self.steps["scale"], float)
        is_own = np.count_nonzero(self.lift, axis=1) > 0
        is_own[self.steps["pivots"]] = False
        is_own[self.defined] = False
        return w.compress(is_own)


class Around(NamedTuple):
    """A centre and a scale to use in place of the natural ones, and the inequalities to keep."""

    centre: Floats
    scale: Floats
    wanted: Bools


def presolve(case: Case, clock: Clock, around: Around | None = None) -> Reduced:
    rows = homogeneous_rows(case.region)
    equality = np.append(case.region.equality, False)
    idle = ~(case.top.used | case.bottom.used)
    ray = np.zeros(len(idle))
    ray[idle], loose = loosest_ray(rows[:, idle], equality, clock)

    kept = ~loose & ~equality & rows.any(axis=1)
    definitions, defined = _definitions(rows, equality, idle)
    equalities = np.setdiff1d(np.flatnonzero(equality & rows.any(axis=1)), definitions)
    equalities = equalities[independent_rows(rows[equalities])]
    kept[equalities] = True
    inequalities = rows[kept & ~equality]
    solves_for_t = around is None and _t_is_best_solved_for(rows[equalities], inequalities, idle)

    centre = np.zeros(len(idle))
    lower, upper = limits(inequalities)
    boxed = np.append(np.isfinite(lower) & np.isfinite(upper) & (lower < upper), False)
    if not (idle[-1] or solves_for_t):
        centre[:-1] = np.where(np.isfinite(lower), lower, np.where(np.isfinite(upper), upper, 0))
    scale = natural_scale(case, rows[kept], centre)
    scale[boxed] = (upper - lower)[boxed[:-1]]
    widths = np.append(implied_widths(inequalities), np.inf)
    is_loose = (widths > 0) & (widths < LOOSE * scale)
    scale[is_loose] = widths[is_loose]
    if around is not None:
        centre, scale = around.centre, around.scale
        kept &= around.wanted | equality

    weights = np.where(idle, PREFERENCE, 1)
    weights[-1] = PREFERENCE**2 if solves_for_t else RELUCTANCE
    pivots = np.zeros(0, np.int64)
    if len(equalities):
        shifted = rows[equalities] * scale
        shifted[:, -1] += rows[equalities] @ centre
        pivots = leading_columns(shifted / np.abs(shifted).max(axis=1, keepdims=True) * weights)
    if len(idle) - 1 in pivots:  # The equalities leave no choice, as when they allow only rays.
        centre = np.zeros(len(idle))
    steps = {"constraints": kept, "scale": scale, "centre": centre, "pivots": pivots}
    cone, lift = reduce(case, steps, Ball)
    lift[defined] = -(rows[definitions] @ lift) / rows[definitions, defined][:, None]
    return Reduced(case, steps, cone, lift, rows[loose], ray, defined)


def _definitions(rows: Floats, equality: Bools, idle: Bools) -> tuple[Ints, Ints]:
    """The equalities that restrict nothing, and for each an idle entry of x that stands in no other row."""
    private = np.flatnonzero((idle & (np.count_nonzero(rows, axis=0) == 1))[:-1])
    holders, first = np.unique((rows[:, private] != 0).argmax(axis=0), return_index=True)
    return holders[equality[holders]], private[first][equality[holders]]


def _t_is_best_solved_for(equalities: Floats, inequalities: Floats, idle: Bools) -> bool:
    """Solving a budget for t leaves a simplex as an orthant. But it fills in any other row with a constant."""
    others = inequalities[inequalities[:, :-1].any(axis=1)]
    if not equalities[:, -1].any() or others[:, -1].any():
        return False
    lower, _ = limits(others)
    return bool(idle[-1] or (len(equalities) == 1 and len(others) == len(lower) and (lower == 0).all()))


def _symmetric(matrix: Floats) -> Floats:
    return (matrix + matrix.T) / 2
