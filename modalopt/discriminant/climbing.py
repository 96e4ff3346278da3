"""A discriminant function from the local search alone, along a series of ridges or of limits on its variables.

Nothing here is proved, so it serves only to compare settings.
"""

from contextlib import suppress
from functools import partial
from typing import NamedTuple

import numpy as np

from modalopt.discriminant.classes import Classes, Groups
from modalopt.discriminant.coordinates import Coordinates, ridged
from modalopt_solvers.arrays import Bools, Floats, Ints
from modalopt_solvers.checker.arithmetic import Ball
from modalopt_solvers.checker.ratio.cone import Cone
from modalopt_solvers.clock import Clock
from modalopt_solvers.ratio import dinkelbach
from modalopt_solvers.ratio.mirror import cone_mirror
from modalopt_solvers.ratio.pencil import SINGULAR, Pencil, is_singular
from modalopt_solvers.tolerances import SAME_RATIO

TRIED_ADDITIONS = 3
"""Of the variables that promise most, this many are tried as the next one."""


class Degenerate(Exception):
    """The problem needs the reductions of a whole solve."""


class _Maximum(NamedTuple):
    ratio: float
    x: Floats
    """In the coordinates of `_Scaled`, with x'Wx = 1."""


class _Scaled:
    """The problem with one ridge, in coordinates that give W a unit diagonal."""

    def __init__(self, coordinates: Coordinates, within: Floats, ridge: float, clock: Clock) -> None:
        problem = coordinates.problem
        if len(problem.A) or len(problem.G) or not within.diagonal().min() > 0:
            raise Degenerate
        self.coordinates, self.ridge, self.clock, self.signed = coordinates, ridge, clock, problem.signed
        self.scale: Floats = within.diagonal() ** -0.5
        scales = np.outer(self.scale, self.scale)
        self.between, self.within = problem.B * scales, within * scales

    def climbed(self, start: Floats | None, afresh: bool, kept: Bools | None = None) -> _Maximum:
        """On the `kept` coordinates or on all, from a nearby maximum and, if `afresh`, from the usual starts."""
        at = slice(None) if kept is None else kept
        between, within, signed = self.between[at][:, at], self.within[at][:, at], self.signed[at]
        if self.ridge < 2 * SINGULAR and is_singular(within):
            raise Degenerate
        cone = Cone(Ball(between), Ball(within), Ball(np.zeros((0, len(signed)))), signed)
        starts: list[Floats | None] = [] if start is None else [start[at]]
        if afresh or not starts:
            starts.append(None)
        pencil = Pencil(cone, False, cone_mirror(signed) if starts[-1] is None else None)
        ends = [end for each in starts if (end := _climb(pencil, each, self.clock)) is not None]
        if not ends:
            raise Degenerate
        best, x = max(ends, key=pencil.ratio), np.zeros(len(self.scale))
        x[at] = best / np.sqrt(best @ within @ best)
        return _Maximum(pencil.ratio(best), x)

    def grown(self, before: _Maximum | None, most: int, whole: _Maximum | None) -> _Maximum:
        """On at most so many variables: one more than `before`, or those that lead in the maximum on the `whole`.

        The least influential is then exchanged for as long as that gains.
        """
        best = self._added(before, TRIED_ADDITIONS)
        if whole is not None:
            best = max(best, self._pruned(whole, most), key=lambda maximum: maximum.ratio)
        while best is not before:
            exchanged = self._pruned(self._added(best, 1), most)
            if not exchanged.ratio > best.ratio * (1 + SAME_RATIO):
                break
            best = exchanged
        return best

    def _pruned(self, wider: _Maximum, most: int) -> _Maximum:
        """On the variables that weigh most in a maximum."""
        source = self.coordinates.source
        influence = np.bincount(source, np.abs(wider.x))
        if np.count_nonzero(influence) <= most:
            return wider
        return self.climbed(wider.x, False, np.isin(source, np.argsort(-influence)[:most]))

    def _added(self, before: _Maximum | None, tries: int) -> _Maximum:
        source = self.coordinates.source
        start = None if before is None else before.x
        used = np.zeros(len(source), bool) if start is None else np.isin(source, source[start != 0])
        found = [] if before is None else [before]
        for variable in self._promising(before, used)[:tries]:
            found.append(self.climbed(start, tries > 1, used | (source == variable)))
        return max(found, key=lambda maximum: maximum.ratio)

    def _promising(self, before: _Maximum | None, used: Bools) -> Ints:
        """The other variables, by what a Dinkelbach step gains along their a, their b or both, best first."""
        source = self.coordinates.source
        others = np.unique(source[~used])
        directions = np.vstack([np.eye(len(source))[~used], source == others[:, None]])
        owners = np.concatenate([source[~used], others])
        images = directions @ self.within
        curvatures = np.einsum("ij,ij->i", images, directions)
        if before is None:
            gains = np.einsum("ij,ij->i", directions @ self.between, directions)
        else:
            ratio, x = before
            slopes = directions @ (self.between @ x / ratio - self.within @ x)
            is_free = directions @ self.signed == 0
            gains = np.where(is_free | (slopes > 0), slopes**2, 0)
            # The coordinates in use follow the new one, which takes their share from its curvature.
            cross = images[:, x != 0]
            curvatures -= np.einsum(
                "ij,ji->i", cross, np.linalg.solve(self.within[x != 0][:, x != 0], cross.T)
            )
        promise = np.zeros(source.max() + 1)
        np.maximum.at(promise, owners, gains / np.maximum(curvatures, SINGULAR))
        ordered: Ints = others[np.argsort(-promise[others], kind="stable")]
        return ordered


class LocalSearch:
    """One function under a series of settings. Each climb starts where the one before it ended.

    With `afresh`, it also takes the usual starts.
    """

    def __init__(self, classes: Classes, groups: Groups, time_limit: float | None, afresh: bool) -> None:
        self.classes, self.groups, self.time_limit, self.afresh = classes, groups, time_limit, afresh
        self._stated: tuple[Coordinates, float] | None = None
        self._last: Floats | None = None
        self._paths: dict[float, tuple[_Maximum | None, list[_Maximum]]] = {}
        """For each ridge, the maximum on all the variables, and those on at most 1, 2 and so on."""

    def solution(self, ridge: float, most: int | None) -> Floats:
        """(a, b) at a local maximum, with x'Wx = 1. It raises `Degenerate`."""
        scaled = self._scaled(ridge)
        if most is None:
            # With no free coordinate they are a and b, as they are for every positive ridge.
            last = self._last if scaled.signed.all() else None
            start = last / scaled.scale if last is not None and len(last) == len(scaled.scale) else None
            x = self._last = scaled.climbed(start, self.afresh).x * scaled.scale
            return scaled.coordinates.coefficients(x)
        if len(scaled.coordinates.shifts):  # A basis mixes the variables.
            raise Degenerate
        if ridge not in self._paths:
            self._paths[ridge] = None, []
            with suppress(Degenerate):  # W may be singular only on all the variables together.
                self._paths[ridge] = scaled.climbed(None, True), []
        whole, path = self._paths[ridge]
        while len(path) < most:
            path.append(scaled.grown(path[-1] if path else None, len(path) + 1, whole))
        return scaled.coordinates.coefficients(path[most - 1].x * scaled.scale)

    def _scaled(self, ridge: float) -> _Scaled:
        clock = Clock(0, self.time_limit)
        if self._stated is None or bool(self._stated[1]) != bool(ridge):
            no_rows = np.zeros((0, 2 * self.classes.table.shape[1]))
            self._stated = Coordinates.of(self.classes, self.groups, no_rows, no_rows, ridge), ridge
        coordinates, stated = self._stated  # All positive ridges have the same coordinates.
        problem = coordinates.problem
        within = ridged(problem.B, problem.W.copy(), (ridge - stated) / (1 + stated))
        return _Scaled(coordinates, within, ridge, clock)


def _climb(pencil: Pencil, start: Floats | None, clock: Clock) -> Floats | None:
    """The best point of positive ratio that is reached in the time, from a nearby maximum if there is one."""
    step = dinkelbach.active_set_step(pencil)
    best, reached = None, 0.0

    def gaining_step(slope: Floats) -> Floats:
        """A step that gains nothing gives 0, which ends the climb without another look at the same face."""
        point = step(slope)
        return point if pencil.ratio(point) > reached * (1 + SAME_RATIO) else np.zeros(len(point))

    with np.errstate(all="ignore"), clock.stoppable(), suppress(np.linalg.LinAlgError):
        if start is None:
            start = max(map(step, dinkelbach.starts(pencil, thorough=False)), key=pencil.ratio)
        else:
            step = partial(_step_from, pencil, start.copy())
            start = step(pencil.between @ start)
        for ratio, point in dinkelbach.ascend(pencil, gaining_step, start, clock):
            best, reached = point if ratio > 0 else None, ratio
    if clock.interrupted:
        raise KeyboardInterrupt
    return best


def _step_from(pencil: Pencil, active: Floats, slope: Floats) -> Floats:
    """A Dinkelbach step whose pivoting starts from the positive entries of `active`, which it brings up to date."""
    point, _, active[:] = pencil.project(slope, active)
    return point
