"""What there is to draw of a distribution, in a few hundred points however many bins it has."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from modalopt.data.column import Column
from modalopt.data.shares import are_fitted_shares
from modalopt_solvers.arrays import Floats

SPIKE = 100
"""A bin that is this many times denser than a uniform law on the whole view is drawn as an atom."""
TIP = 0.02
"""The mass at either end of fitted bins that is often a single row, and should not set the scale of a picture."""


class View(NamedTuple):
    low: float
    high: float


class Bars(NamedTuple):
    """A histogram: `heights` are densities between `edges`, and atoms of `masses` stand at `places`."""

    edges: Floats
    heights: Floats
    places: Floats
    masses: Floats


@dataclass(frozen=True, eq=False)
class Outline:
    """The corners of a quantile function. An atom is a flat piece, and a gap an upright one."""

    levels: Floats
    values: Floats
    pooled: int = 0
    """The number of atoms, if they are too many to draw one by one, as in a sample."""
    fitted: bool = False
    """Whether the bins have the shares of `aggregate`'s default."""

    @classmethod
    def of(cls, column: Column, cell: int = 0, steps: int = 60) -> Self:
        """Exact up to 2 `steps` bins. Beyond, short pieces are joined into ones of about 1 / `steps` of the
        range or of the mass; every corner that remains is a true one. Seams between fitted bins are closed."""
        bins = slice(column.starts[cell], column.starts[cell + 1])
        lower, upper = column.lower[bins], column.upper[bins]
        if fitted := are_fitted_shares(column.weight[bins]):
            lower, upper = _seamless(lower, upper)
        values = np.column_stack([lower, upper]).ravel()
        levels = np.append(0, column.weight[bins].cumsum()).repeat(2)[1:-1]
        across, up = np.diff(values), np.diff(levels)
        moved = np.append(True, (across > 0) | (up > 0))
        levels, values = levels[moved], values[moved]
        if len(moved) <= 4 * steps:
            return cls(levels, values, fitted=fitted)
        atoms = np.count_nonzero(across[::2] == 0)
        inside_atom = np.r_[False, values[2:] == values[:-2], False]
        levels, values = levels[~inside_atom], values[~inside_atom]
        sample = atoms > len(moved) / 4 and len(values) > 4 * steps
        return cls(*_joined(levels, values, steps), int(atoms * sample), fitted)

    def bars(self, view: View) -> Bars:
        """Bars and atoms, whose areas and masses sum to 1. A gap too narrow to see is bridged."""
        levels, values = self.levels, self.values
        if self.pooled:  # As many bars as the Rice rule gives a sample.
            levels, values = _joined(levels, values, self.pooled ** (1 / 3))
        elif self.fitted:
            levels, values = _blunted(levels, values)
        widths, masses = np.diff(values), np.diff(levels)
        thin = SPIKE * widths < masses * (view.high - view.low)
        heights = np.divide(masses, widths, out=np.zeros(len(widths)), where=~thin & (widths > 0))
        hairline = np.flatnonzero((masses == 0) & (300 * widths < view.high - view.low))
        padded = np.pad(heights, 1)
        heights[hairline] = np.minimum(padded[hairline], padded[hairline + 2])
        first, last = np.flatnonzero(np.diff(thin, prepend=False, append=False)).reshape(-1, 2).T
        return Bars(values, heights, (values[first] + values[last]) / 2, levels[last] - levels[first])


def _seamless(lower: Floats, upper: Floats) -> tuple[Floats, Floats]:
    """Fitted bins, widened until they touch: each is fitted on its own, so a gap between two is no hole in the data.

    Two bins share their gap in proportion to their widths, so an atom stays one. A gap that is wider than both
    together is a real one, and stays.
    """
    widths, gaps = upper - lower, lower[1:] - upper[:-1]
    pairs = widths[:-1] + widths[1:]
    seams = np.flatnonzero((gaps > 0) & (gaps <= pairs))
    lower, upper = lower.copy(), upper.copy()
    meeting = upper[seams] + gaps[seams] * (widths[seams] / pairs[seams])
    upper[seams] = lower[seams + 1] = np.minimum(meeting, lower[seams + 1])
    return lower, upper


def _blunted(levels: Floats, values: Floats) -> tuple[Floats, Floats]:
    """Without the corners, within `TIP` of either end, at which a bar would tower over its inner neighbour."""
    kept = np.ones(len(levels), bool)
    for inward in (slice(None), slice(None, None, -1)):
        mass, place = (np.abs(axis[inward] - axis[inward][0]) for axis in (levels, values))
        outer = 0
        for corner in (np.flatnonzero(mass[1:-1] <= TIP) + 1).tolist():
            outer_mass, inner_mass = mass[corner] - mass[outer], mass[corner + 1] - mass[corner]
            outer_width, inner_width = place[corner] - place[outer], place[corner + 1] - place[corner]
            if inner_mass > 0 and outer_mass * inner_width >= inner_mass * outer_width:
                kept[inward][corner] = False
            else:
                outer = corner
    return levels[kept], values[kept]


def _joined(levels: Floats, values: Floats, steps: float) -> tuple[Floats, Floats]:
    """Corners about one step apart along the curve, and both ends of each piece that is longer than a step."""
    length = steps * (levels + (values - values[0]) / (values[-1] - values[0] or 1))
    long, kept = np.flatnonzero(np.diff(length) >= 1), [0]
    for stop in np.unique(np.r_[long, long + 1, len(length) - 1]):
        while length[stop] - length[kept[-1]] > 1.5:
            kept.append(int(length.searchsorted(length[kept[-1]] + 1)))
        kept += [stop] * bool(kept[-1] != stop)
    return levels[kept], values[kept]


def view_of(outlines: Sequence[Outline], whole: bool = False) -> View:
    """A range that shows the outlines. Unless `whole`, it leaves out a tail that would take most of the room,
    but never the middle 80% of a distribution nor an atom of 1% or more (of `TIP`, in fitted bins)."""
    low, high = min(one.values[0] for one in outlines), max(one.values[-1] for one in outlines)
    if low == high:
        return View(low - (abs(low) / 10 or 1), high + (abs(low) / 10 or 1))
    middles = np.array([np.interp([0.1, 0.9], one.levels, one.values) for one in outlines])
    atoms = [
        one.values[1:][(np.diff(one.values) == 0) & (np.diff(one.levels) >= (TIP if one.fitted else 0.01))]
        for one in outlines
    ]
    needed = np.concatenate([middles.ravel(), *atoms])
    start, stop, room = needed.min(), needed.max(), np.ptp(needed)
    if whole or not room:
        return View(low, high)
    return View(
        start - room if start - low > 2 * room else low, stop + room if high - stop > 2 * room else high
    )


def silhouette(outline: Outline, view: View) -> tuple[Floats, Floats]:
    """A histogram in the unit square: the corners of its polygon, and the tips of its atoms.

    Bars and atoms share the height in proportion to their total masses."""
    edges, heights, places, masses = outline.bars(view)
    across, share = view.high - view.low, masses.sum()
    tops = np.array([1 - share, share]) / max(1 - share, share)
    x = ((edges - view.low) / across).clip(0, 1).repeat(2)
    y = np.r_[0, heights.repeat(2) * tops[0] / (heights.max() or 1), 0]
    tips = np.column_stack([(places - view.low) / across, masses * tops[1] / (masses.max(initial=0) or 1)])
    return np.column_stack([x, y]), tips[(places >= view.low) & (places <= view.high)]


def end_labels(view: View) -> tuple[str, str]:
    """The ends of a range, with enough digits to tell them apart."""
    digits = 2 + int(np.log10(10 * max(map(abs, view)) / (view.high - view.low)))
    low, high = (f"{float(f'{end:.{max(digits, 3)}g}') + 0:.{max(digits, 5)}g}" for end in view)
    return low, high
