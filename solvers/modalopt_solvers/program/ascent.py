"""Local search for a ratio of any two quadratic forms on a cone.

At a point of ratio f, the points of higher ratio are those with w'Mw < 0, where M = f W - B. Each round takes a
projected step, which can change many tight rows at once, and then Newton steps on the face that it reached. Every
step ends at the best point of its line.
"""

from typing import NamedTuple

import numpy as np
from scipy.optimize import nnls

from modalopt_solvers.arrays import Bools, Floats
from modalopt_solvers.background import waited_for
from modalopt_solvers.checker.arithmetic import matrix_product
from modalopt_solvers.clock import Clock
from modalopt_solvers.forms.ratio import cone_normals
from modalopt_solvers.linalg import null_space
from modalopt_solvers.ratio.projection import ITERATIONS_PER_NORMAL, Projector

MOST_ROUNDS = 100
"""This only keeps the search from creeping on for ever."""
TIME_SHARE = 0.5
"""One climb leaves the rest of the time for a bound."""
FACE_STEPS = 3
"""Each makes one more row tight, so after a few it is quicker to project again."""
LEAST_GAIN = 1e-14
"""A round that lowers w'Mw by less than this share of its terms has met rounding."""
TIGHT = 1e-9
"""On a point of size 1, a row of size 1 is tight below this."""
DEPENDENT = 1e-11
FLAT = 1e-12
"""Shares of the largest singular value, and of the largest curvature or slope, below which one counts as 0."""
RIDGE = 1e-6
"""The share of M's size that keeps the projection's metric definite."""
VANISHING = 1e-14
"""A denominator below this share of its terms is 0."""
NEARLY_VANISHING = 1e-4
"""A climb that ends with a denominator below this share of its terms may be on its way to a pole."""
SHORT_OF_THE_END = 1e-2
"""Where the ratio rises until the denominator vanishes, the search stops this share of the way before that."""
MOST_FOR_NNLS = 1e9
"""scipy's `nnls` cannot be stopped, since it holds the interpreter lock. This many steps take a quarter of a second."""


class Reached(NamedTuple):
    point: Floats
    end: Floats | None = None
    """If the ratio rises from `point` until the denominator vanishes, where that is."""


class Ascent:
    def __init__(self, between: Floats, within: Floats, rows: Floats, signed: Bools, clock: Clock) -> None:
        self.between, self.within, self.rows, self.signed, self.clock = between, within, rows, signed, clock
        self.normals = cone_normals(signed, rows)
        self.latest: Floats | None = None
        """Where a climb had got to, in case it is stopped."""
        self.sizes = np.abs(between).max(initial=0), np.abs(within).max(initial=0)

    def ratio(self, w: Floats) -> float:
        """It is -inf where the denominator is not positive."""
        bottom = w @ self.within @ w
        return float(w @ self.between @ w / bottom) if bottom > self._vanishing(w) else -np.inf

    def nearest(self, w: Floats) -> Floats:
        """The point of the cone that is nearest to w."""
        point = Projector(np.eye(len(w)), self.rows, self.signed)(w).point
        return point if np.abs(point).max() > TIGHT * np.abs(w).max() else np.zeros(len(w))

    def climb(self, start: Floats) -> Reached:
        """From a point of the cone at which the denominator is positive."""
        reached = self._climb(start)
        w = reached.point
        if reached.end is None and 0 < w @ self.within @ w < NEARLY_VANISHING * self.sizes[1]:
            # The ratio may have a pole where the denominator only touches 0, which no line quite meets.
            end = self.along(-self.within)._climb(w).point
            if self.ratio(end) == -np.inf:
                return Reached(w, end)
        return reached

    def along(self, form: Floats) -> "Ascent":
        """The search for the highest value of one form, on the points of length 1."""
        return Ascent(form, np.eye(len(form)), self.rows, self.signed, self.clock)

    def _climb(self, start: Floats) -> Reached:
        reached = Reached(start / np.abs(start).max())
        value = self.ratio(reached.point)
        kept_for_bounds = (1 - TIME_SHARE) * self.clock.left
        for _ in range(MOST_ROUNDS):
            if value == -np.inf or self.clock.left < kept_for_bounds:
                break
            reached, before = self._round(reached.point), value
            w = reached.point
            value = self.ratio(w)
            gain = (value - before) * (w @ self.within @ w) / self._size(value)
            if reached.end is not None or not gain > LEAST_GAIN:
                break
        return reached

    def _round(self, w: Floats) -> Reached:
        for count in range(1 + FACE_STEPS):
            self.latest = w
            self.clock.tick()
            value = self.ratio(w)
            if value == -np.inf:
                break
            matrix = (value * self.within - self.between) / self._size(value)
            is_projected = count == 0
            w, direction = self._projected_step(w, matrix) if is_projected else self._face_step(w, matrix)
            reached, gain = self._best_on_line(w, direction, matrix, is_projected)
            if reached.end is not None:
                return reached
            w = reached.point / np.abs(reached.point).max()
            if gain <= LEAST_GAIN and not is_projected:
                break
        return Reached(w)

    def _size(self, value: float) -> float:
        """That of the entries of M at this ratio, before they cancel."""
        return float(abs(value) * self.sizes[1] + self.sizes[0]) or 1.0

    def multipliers(self, w: Floats) -> Floats:
        """At a local maximum, those of the normals H in Mw = H'q."""
        tight = self.normals @ w < TIGHT * np.abs(w).max()
        found = np.zeros(len(tight))
        if tight.any() and self.ratio(w) > -np.inf:
            found[tight] = least_multipliers(
                self.normals[tight], (self.ratio(w) * self.within - self.between) @ w
            )
        return found

    def _projected_step(self, w: Floats, matrix: Floats) -> tuple[Floats, Floats]:
        """Minimise a convex model of w'Mw, whose curvatures have the sizes of M's and which holds w's scale."""
        values, vectors = stoppable_eigh(matrix)
        scale = self._scale_of(w)
        metric = matrix_product(vectors * (np.abs(values) + RIDGE), vectors.T) + np.outer(scale, scale)
        target = Projector(metric, self.rows, self.signed)(metric @ w - matrix @ w).point
        return w, target - w

    def _face_step(self, w: Floats, matrix: Floats) -> tuple[Floats, Floats]:
        """w moved onto its face, and a direction there: of negative curvature, or else Newton's."""
        tight = self.normals[self.normals @ w < TIGHT]
        face = _face(tight)
        on_face = face @ (w @ face)
        if np.abs(on_face - w).max() < np.sqrt(TIGHT) and self.ratio(on_face) > -np.inf:
            w = on_face
        if face.shape[1] < 2:
            return w, np.zeros(len(w))
        basis = face @ null_space((self._scale_of(w) @ face)[None], 0)
        curvatures, axes = stoppable_eigh(basis.T @ matrix @ basis)
        slopes = (matrix @ w) @ basis @ axes
        flat = curvatures <= FLAT
        if curvatures[0] < -FLAT:
            move = axes[:, 0] if slopes[0] < 0 else -axes[:, 0]
        elif np.abs(slopes[flat]).max(initial=0) > FLAT:
            move = -axes[:, flat] @ slopes[flat]
        else:
            move = -axes[:, ~flat] @ (slopes[~flat] / curvatures[~flat])
        return w, basis @ move

    def _scale_of(self, w: Floats) -> Floats:
        """A linear form of length 1 that measures the scale of points near w."""
        normal = self.within @ w
        return normal / np.linalg.norm(normal)

    def _best_on_line(
        self, w: Floats, direction: Floats, matrix: Floats, is_feasible: bool
    ) -> tuple[Reached, float]:
        """The best point from w to where the line leaves the cone, and by how much it lowers w'Mw.

        `is_feasible` says that w + `direction` is in the cone, although rounding may make a row seem to block it.
        """
        length = np.abs(direction).max()
        if not length > 0:
            return Reached(w), 0.0
        falls = self.normals @ direction / length
        blocking = falls < -DEPENDENT
        room = np.min(np.maximum(self.normals[blocking] @ w, 0) / -falls[blocking], initial=np.inf)
        if is_feasible:
            room = max(room, length)
        if length < TIGHT:  # The direction is mostly rounding, so it may not be followed far.
            room = min(room, length)
        # The line is w + s d for s from 0 to 1, which with no row in the way ends at the direction itself.
        d = direction / length * room if room < 1 / FLAT else direction / length - w
        slope, curvature = d @ matrix @ w, d @ matrix @ d
        bottom = np.array([d @ self.within @ d, 2 * d @ self.within @ w, w @ self.within @ w])

        last, vanishes = self._reach(w, d, bottom)
        farthest = last * (1 - SHORT_OF_THE_END) if vanishes else last
        stationary = _real_roots(
            curvature * bottom[1] - 2 * slope * bottom[0], 2 * curvature * bottom[2], 2 * slope * bottom[2]
        )
        shares = np.array([0, farthest, *(s for s in stationary if 0 < s < last * (1 - TIGHT))])
        gains = -(2 * slope + curvature * shares) * shares
        bottoms = np.polyval(bottom, shares)
        rises = np.where(bottoms > self._vanishing(w), gains / bottoms, -np.inf)
        best = int(rises.argmax())
        point = w + shares[best] * d
        if not np.abs(point).max() > TIGHT:
            return Reached(w), 0.0
        at_the_end = vanishes and best == 1 and gains[best] > LEAST_GAIN
        return Reached(point, w + last * d if at_the_end else None), float(gains[best])

    def _reach(self, w: Floats, d: Floats, bottom: Floats) -> tuple[float, bool]:
        """How far along the line the denominator stays positive, and whether it vanishes there."""
        least = min(max(-bottom[1] / (2 * bottom[0]), 0), 1) if bottom[0] > 0 else 1.0
        noise = max(self._vanishing(w), self._vanishing(w + d))
        lowest = np.polyval(bottom, least)
        if lowest > noise:
            return 1.0, False
        if lowest > -noise:
            return (1.0 if np.polyval(bottom, 1) <= noise else least), True
        return min(s for s in _real_roots(*bottom) if s > 0), True

    def _vanishing(self, w: Floats) -> float:
        return float(VANISHING * self.sizes[1] * (w @ w))


def stoppable_eigh(matrix: Floats) -> tuple[Floats, Floats]:
    return waited_for(lambda: np.linalg.eigh(matrix), len(matrix) ** 3)


def _face(tight: Floats) -> Floats:
    """Orthonormal columns on which the rows vanish. A row with one entry, as most have, only rules out a coordinate."""
    size = tight.shape[1]
    free = ~tight[np.count_nonzero(tight, axis=1) == 1].any(axis=0)
    rest = tight[:, free]
    rest = rest[rest.any(axis=1)]
    within = waited_for(lambda: null_space(rest, DEPENDENT), size**3) if len(rest) else np.eye(free.sum())
    face = np.zeros((size, within.shape[1]))
    face[free] = within
    return face


def _real_roots(a: float, b: float, c: float) -> list[float]:
    """Those of a s^2 + b s + c, by the formula that does not cancel."""
    discriminant = b * b - 4 * a * c
    if discriminant < 0:
        return []
    half = -(b + np.copysign(np.sqrt(discriminant), b)) / 2
    return [float(top / bottom) for top, bottom in ((half, a), (c, half)) if bottom]


def least_multipliers(rows: Floats, gradient: Floats) -> Floats:
    """The q >= 0 for which `rows`' q is nearest to the gradient."""
    count, size = rows.shape
    try:
        if count * size * min(count, size) <= MOST_FOR_NNLS:
            return np.asarray(nnls(rows.T, gradient, maxiter=ITERATIONS_PER_NORMAL * count)[0])
        # They are also the multipliers of the point of the rows' cone that is nearest to minus the gradient.
        projector = Projector(np.eye(size), rows, np.zeros(size, bool))
        return projector(-gradient, guess=np.ones(size + count)).multipliers
    except (RuntimeError, np.linalg.LinAlgError):
        return np.zeros(count)
