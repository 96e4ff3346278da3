"""Good points on many sets of variables at once, by eigenvectors on faces. They keep the signs, and are no proof."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from modalopt_solvers.arrays import Array, Bools, Floats, Ints, diagonals
from modalopt_solvers.checker.subsets.screen import Screen
from modalopt_solvers.clock import blocks

RIDGE = 1e-8
"""Added to a unit diagonal of W, only so that subsets can be put in order."""
STEPS_PER_CUBE = 300
"""About what the eigenvalues of a small matrix cost, over the cube of its order."""


class Points(NamedTuple):
    """One on each set, whose variables stand in any order."""

    sets: Ints
    x: Floats
    """On the set's slots, with x'Wx = 1 unless it is 0."""
    values: Floats

    def at(self, places: Array | slice) -> "Points":
        return Points(self.sets[places], self.x[places], self.values[places])

    def best(self, count: int) -> "Points":
        return self.at(np.argsort(-self.values, kind="stable")[:count])


class Ascent:
    """The screen's two forms at a unit diagonal of W, with any penalty in the numerator."""

    def __init__(self, screen: Screen) -> None:
        self.screen = screen
        within = screen.within.diagonal()
        sizes = np.where(within > 0, within, np.abs(screen.between.diagonal()))
        scale = np.where(sizes > 0, sizes, 1) ** -0.5
        scale = scale * scale[:, None]
        penalty = 0 if screen.penalty is None else screen.penalty.mid
        self.between = scale * (screen.between - penalty)
        self.within = scale * screen.within
        diagonals(self.within)[...] += RIDGE

    def ceilings(self, sets: Ints) -> Floats:
        """The top eigenvalues, which would be the optima if the signs were free."""
        tops = np.empty(len(sets))
        for block in set_blocks(self.screen, sets):
            slots = self.screen.slots(sets[block])
            try:
                whitened, _ = _whitened(*self._forms(slots), ~self.screen.is_pad[slots])
                tops[block] = np.linalg.eigvalsh(whitened)[:, -1]
            except np.linalg.LinAlgError:  # W is indefinite by more than rounding should make it.
                tops[block] = np.inf
        return tops

    def climbed(self, sets: Ints, steps: int, start: Floats | None = None) -> Points:
        """Each step takes the best point of a face. The first face is where `start` is not 0, or else the whole."""
        order = self.screen.order(sets.shape[1])
        points = Points(sets, np.zeros((len(sets), order)), np.full(len(sets), -np.inf))
        for block in set_blocks(self.screen, sets, steps):
            try:
                self._climb(points.at(block), steps, None if start is None else start[block])
            except np.linalg.LinAlgError:
                continue
        return points

    def extended(self, points: Points, count: int, steps: int) -> Points:
        """Points on so many sets that each have one more variable, and promise the most."""
        screen = self.screen
        slots = screen.slots(points.sets)
        values = np.where(points.values > -np.inf, points.values, 0)[:, None]
        x = np.zeros((len(slots), len(self.within)))
        np.put_along_axis(x, slots, points.x, 1)
        overlaps, images = x @ self.within, x @ self.between
        slopes = images - values * overlaps
        slopes = np.where(screen.signed, np.maximum(slopes, 0), slopes)

        # The top eigenvalue in the plane of x and the part of each axis that is orthogonal to it.
        lengths = np.maximum(self.within.diagonal() - overlaps**2, RIDGE)
        numerators = self.between.diagonal() - overlaps * (2 * images - values * overlaps)
        lead = (numerators / lengths - values) / 2
        gains = np.where(slopes != 0, lead + np.sqrt(lead**2 + slopes**2 / lengths), 0)
        promise = values + sum(gains[:, screen.fixed + k :: screen.width] for k in range(screen.width))
        promise[~np.isfinite(promise)] = 0
        np.put_along_axis(promise, points.sets, -np.inf, 1)

        parents, added = _distinct_best(promise, points.sets, count)
        sets = np.column_stack([points.sets[parents], added])
        entering = slopes[parents[:, None], screen.slots(added[:, None])[:, screen.fixed :]]
        return self.climbed(sets, steps, np.hstack([points.x[parents], entering]))

    def exchanged(self, points: Points, count: int, steps: int) -> Points:
        """The same, but in the place of one of their variables."""
        size = points.sets.shape[1]
        kept = np.nonzero(~np.eye(size, dtype=bool))[1].reshape(size, size - 1)
        sets = points.sets[:, kept].reshape(-1, size - 1)
        starts = points.x[:, self.screen.slots(kept)].reshape(len(sets), -1)
        return self.extended(self.climbed(sets, 1, starts), count, steps)

    def _forms(self, slots: Ints) -> tuple[Floats, Floats]:
        square = len(self.within) * slots[:, :, None] + slots[:, None, :]
        return self.between.take(square), self.within.take(square)

    def _climb(self, best: Points, steps: int, start: Floats | None) -> None:
        """Write the best points into `best`. A negative coordinate leaves the face, and one that gains enters."""
        slots = self.screen.slots(best.sets)
        between, within = self._forms(slots)
        signed, is_real = self.screen.signed[slots], ~self.screen.is_pad[slots]
        free = is_real if start is None else is_real & ((start != 0) | ~signed)
        for step in range(steps):
            whitened, whitening = _whitened(between, within, free)
            x = np.vecmat(np.linalg.eigh(whitened)[1][:, :, -1], whitening) * free
            x *= np.copysign(1, np.vecdot(x * signed, np.abs(x)))[:, None]
            x[signed & (x < 0)] = 0
            overlaps, images = np.matvec(within, x), np.matvec(between, x)
            squares = np.vecdot(x, overlaps)
            values = np.vecdot(x, images) / squares
            is_better = values > best.values
            best.x[is_better] = (x / np.sqrt(squares)[:, None])[is_better]
            best.values[is_better] = values[is_better]
            if step == steps - 1:
                return
            stays, enters = (x > 0) | ~signed, images > values[:, None] * overlaps
            next_face = is_real & np.where(free, stays, enters)
            if np.array_equal(next_face, free):
                return
            free = next_face


def set_blocks(screen: Screen, sets: Ints, repeats: int = 1) -> Iterator[slice]:
    """Slices of sets whose eigenvalues are short work, even if they are taken so many times."""
    order = screen.order(sets.shape[1])
    return blocks(len(sets), repeats * (STEPS_PER_CUBE * order**2 + order**3))


def _whitened(between: Floats, within: Floats, free: Bools) -> tuple[Floats, Floats]:
    """T B T' and T, where T W T' = I on the `free` coordinates. The others get the lowest eigenvalues."""
    are_free = free[:, :, None] & free[:, None, :]
    whitening: Array = np.linalg.inv(np.linalg.cholesky(np.where(are_free, within, np.eye(free.shape[1]))))
    whitened = whitening @ (between * are_free) @ whitening.mT
    diagonal = diagonals(whitened)
    diagonal += ~free * (diagonal.min(axis=1, keepdims=True) - 1)
    return whitened, whitening


def _distinct_best(promise: Floats, sets: Ints, count: int) -> tuple[Ints, Ints]:
    """The rows and columns of the best entries, with one for each union of a row's set and a column."""
    losses = -promise.ravel()
    enough = min(count * (sets.shape[1] + 1), promise.size - sets.size)
    places = np.argpartition(losses, enough - 1)[:enough]
    members, seen = sets.tolist(), dict[frozenset[int], tuple[int, int]]()
    for place in places[np.argsort(losses[places], kind="stable")].tolist():
        row, column = divmod(place, promise.shape[1])
        seen.setdefault(frozenset([*members[row], column]), (row, column))
        if len(seen) == count:
            break
    rows, columns = np.array(list(seen.values())).T
    return rows, columns
