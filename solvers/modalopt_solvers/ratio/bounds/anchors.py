"""What a known maximum says about the multipliers N.

If the relaxation is tight at x, then M - H'NH sends x to 0. With the slacks s = Hx and the multipliers m of the
local maximum, for which Mx = H'm, that is Ns = m. So N vanishes wherever both of its inequalities are slack.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from modalopt_solvers.arrays import Array, Bools, Floats
from modalopt_solvers.ratio.dinkelbach import ON_THE_FACE, face_basis
from modalopt_solvers.ratio.pencil import Pencil
from modalopt_solvers.ratio.subspace import Singles

SAME_POINT = 1e-7
"""A maximum that is this near its mirror image, as a share of its size, is its own image."""
SAME_MAXIMUM = 1e-4
"""Two climbs to one maximum end nearer than this, even if they creep."""
NEWTON_STEPS = 8
NEAR_ENOUGH = 1e-3
"""A projection of N's rows on their simplices ends after so many steps, or once no sum is too large by over this share.
The excess is then scaled away."""


class Anchor(NamedTuple):
    """A local maximum in a node. Slacks and multipliers are those of every coordinate, and then of the rows."""

    value: float
    point: Floats
    slacks: Floats
    multipliers: Floats
    freedom: Floats
    """If the tight inequalities depend on each other, any sum of these columns may be added to the multipliers."""

    def is_at(self, x: Floats) -> bool:
        return bool(np.abs(x / np.abs(x).max() - self.point).max() < SAME_MAXIMUM)

    def depth(self, pencil: Pencil) -> int:
        """The number of branches that it has slacks for."""
        return len(self.slacks) - pencil.size - len(pencil.rows)

    def cut_by(self, branches: Floats) -> "Anchor | None":
        """The same in the cone with further rows, if it lies there."""
        if not len(branches):
            return self
        slacks, tolerance = branches @ self.point, ON_THE_FACE * np.abs(self.point).max()
        if (slacks < -tolerance).any():
            return None
        slacks[slacks < tolerance] = 0
        added = (0, len(slacks))
        multipliers, freedom = np.pad(self.multipliers, added), np.pad(self.freedom, (added, (0, 0)))
        return Anchor(self.value, self.point, np.r_[self.slacks, slacks], multipliers, freedom)

    def weighted(self, weights: Floats) -> "Anchor":
        """The same where each inequality is multiplied by its weight."""
        freedom = np.linalg.qr(self.freedom / weights[:, None]).Q if self.freedom.size else self.freedom
        return Anchor(self.value, self.point, self.slacks * weights, self.multipliers / weights, freedom)

    @property
    def flexible(self) -> Bools:
        """The inequalities whose multiplier can be traded for others."""
        flexible: Bools = np.abs(self.freedom).max(axis=1, initial=0) > ON_THE_FACE
        return flexible

    def multipliers_near(self, given: Floats) -> Floats:
        """It needs the orthonormal `freedom` that `weighted` gives."""
        nearest: Floats = self.multipliers + self.freedom @ ((given - self.multipliers) @ self.freedom)
        return np.maximum(nearest, 0)


def anchors_at(pencil: Pencil, x: Floats, value: float) -> list[Anchor]:
    """The local maximum x, and its mirror image if that is another."""
    x = x / np.abs(x).max()
    slope = pencil.between @ x / value
    of_rows = pencil.project(slope).multipliers if len(pencil.rows) else np.zeros(0)
    of_signs = np.where(pencil.signed, pencil.within @ x - slope - of_rows @ pencil.rows, 0)
    slacks = np.r_[x, pencil.rows @ x]
    tight = np.abs(slacks) < ON_THE_FACE
    tight[: len(x)] &= pencil.signed
    multipliers = np.maximum(np.r_[of_signs, of_rows], 0) * tight
    anchor = Anchor(value, x, np.where(tight, 0, slacks), multipliers, _dependencies(pencil.rows, tight))
    mirror = pencil.mirror
    if mirror is None or np.abs(mirror(x) - x).max() < SAME_POINT:
        return [anchor]
    return [anchor, Anchor(value, mirror(x), mirror(anchor.slacks), mirror(multipliers), anchor.freedom)]


def _dependencies(rows: Floats, tight: Bools) -> Floats:
    """Columns that span the combinations of the tight inequalities which vanish."""
    at_zero, on_row = np.split(tight, [rows.shape[1]])
    if not on_row.any():
        return np.zeros((len(tight), 0))
    of_tight = face_basis(rows[on_row][:, ~at_zero].T)
    of_rows = np.zeros((len(rows), of_tight.shape[1]))
    of_rows[on_row] = of_tight
    return np.vstack([-(rows.T @ of_rows) * at_zero[:, None], of_rows])


def largest_products(signed: Bools, anchors: Sequence[Anchor]) -> Singles:
    """A ceiling for each entry of N, given which of the coordinates and rows are inequalities.

    No term of Ns = m can exceed the sum. The iteration would be slow to learn that where a slack is tiny.
    """
    ceilings = np.full((len(signed), len(signed)), np.inf, np.float32)
    ceilings[~signed] = 0
    for anchor in anchors:
        totals = np.where(anchor.flexible, np.inf, anchor.multipliers).astype(np.float32)
        with np.errstate(divide="ignore", invalid="ignore"):  # 0 / 0 sets no ceiling.
            np.fmin(ceilings, totals[:, None] / np.abs(anchor.slacks).astype(np.float32), out=ceilings)
    symmetric: Singles = np.minimum(ceilings, ceilings.T)
    return symmetric


class Fit:
    """The projection on the N >= 0 with Ns = m. It changes only the products of a tight and a slack inequality."""

    def __init__(self, anchor: Anchor, ceilings: Singles) -> None:
        self.anchor = anchor
        self.tight = np.flatnonzero((anchor.multipliers > 0) | anchor.flexible)
        self.slack = np.flatnonzero(anchor.slacks > 0)
        self.barred = self._block(ceilings) == 0

    def __call__(self, products: Array, given: Array) -> None:
        """Write into `products` the entries that are nearest to those `given`, which may be negative."""
        anchor = self.anchor
        totals = anchor.multipliers
        if anchor.freedom.size:
            totals = anchor.multipliers_near(products @ anchor.slacks)
        rows = self._block(given)
        rows[self.barred] = -np.inf
        weights = anchor.slacks[self.slack].astype(rows.dtype)
        rows = on_simplices(rows, weights, totals[self.tight].astype(rows.dtype))
        products[np.ix_(self.tight, self.slack)] = rows
        products[np.ix_(self.slack, self.tight)] = rows.T

    def _block(self, matrix: Array) -> Array:
        block: Array = matrix.take(self.tight, 0).take(self.slack, 1)
        return block


def on_simplices(rows: Array, weights: Array, totals: Array) -> Array:
    """The nearest rows that are at least 0, and whose weighted sums are the `totals`. An entry of -inf becomes 0.

    Each is max(row - shift * weights, 0). Its sum is convex in the shift, so Newton's method never overshoots if it
    starts from below, as it does where one entry alone makes up the total.
    """
    shifts = ((rows - totals[:, None] / weights) / weights).max(axis=1, initial=-np.inf)
    shifts[np.isinf(shifts)] = 0
    for _ in range(NEWTON_STEPS):
        near = np.maximum(rows - np.outer(shifts, weights), 0)
        sums = near @ weights
        if (sums <= totals * (1 + NEAR_ENOUGH)).all():
            break
        slopes = np.sign(near) @ np.square(weights)
        shifts += (sums - totals) / np.where(slopes > 0, slopes, np.inf)
    scaled: Array = near * (totals / np.where(sums > 0, sums, 1))[:, None]
    return scaled
