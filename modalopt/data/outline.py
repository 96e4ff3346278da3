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
_HAIRLINES = 300
"""A gap that would fit into the view this many times is about a pixel wide, and is bridged."""
_LONGEST_JOIN = 1.5
"""A stretch of up to this many steps stays one piece, so that no sliver is left at its end."""
_MIDDLE = (0.1, 0.9)
"""The levels between which every distribution is always in view."""
_VISIBLE_ATOM = 0.01
"""An atom of this mass is always in view."""
_LONGEST_TAIL = 2
"""A tail more than this many times as long as what must be in view would squeeze that into a corner."""


class View(NamedTuple):
    """The range of values that a picture shows."""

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
        """The outline of one cell. It is exact up to 2 `steps` bins, but seams between fitted bins are closed.

        Beyond that, short pieces are joined into ones of about 1 / `steps` of the range or of the mass. Every
        corner that remains is a true one.
        """
        bins = slice(column.starts[cell], column.starts[cell + 1])
        lower, upper, weight = column.lower[bins], column.upper[bins], column.weight[bins]
        fitted = are_fitted_shares(weight)
        if fitted:
            lower, upper = _seamless(lower, upper)

        # Each bin has two corners, and bins that touch share one.
        values = np.column_stack([lower, upper]).ravel()
        levels = np.append(0, weight.cumsum()).repeat(2)[1:-1]
        is_new = np.append(True, (np.diff(values) > 0) | (np.diff(levels) > 0))
        levels, values = levels[is_new], values[is_new]
        most_bins = 2 * steps
        if len(weight) <= most_bins:
            return cls(levels, values, fitted=fitted)

        inside_atom = np.r_[False, values[2:] == values[:-2], False]
        levels, values = levels[~inside_atom], values[~inside_atom]
        atoms = int(np.count_nonzero(lower == upper))
        is_sample = atoms > len(weight) / 2 and len(values) > 2 * most_bins
        levels, values = _joined(levels, values, steps)
        return cls(levels, values, pooled=atoms if is_sample else 0, fitted=fitted)

    def bars(self, view: View) -> Bars:
        """Bars and atoms, whose areas and masses sum to 1. A gap too narrow to see is bridged."""
        levels, values = self.levels, self.values
        if self.pooled:  # As many bars as the Rice rule gives a sample.
            levels, values = _joined(levels, values, self.pooled ** (1 / 3))
        elif self.fitted:
            levels, values = _blunted(levels, values)
        widths = np.diff(values)
        masses = np.diff(levels)
        extent = view.high - view.low
        is_spike = SPIKE * widths < masses * extent
        heights = np.divide(masses, widths, out=np.zeros(len(widths)), where=~is_spike & (widths > 0))

        # A hairline gap takes the height of the lower of its two neighbours.
        hairlines = np.flatnonzero((masses == 0) & (_HAIRLINES * widths < extent))
        padded = np.pad(heights, 1)
        heights[hairlines] = np.minimum(padded[hairlines], padded[hairlines + 2])

        # Each run of spikes becomes one atom.
        run_ends = np.flatnonzero(np.diff(is_spike, prepend=False, append=False))
        first = run_ends[::2]
        last = run_ends[1::2]
        return Bars(values, heights, (values[first] + values[last]) / 2, levels[last] - levels[first])


def _seamless(lower: Floats, upper: Floats) -> tuple[Floats, Floats]:
    """Fitted bins, widened until they touch: each is fitted on its own, so a gap between two is no hole in the data.

    Two bins share their gap in proportion to their widths, so an atom stays one. A gap that is wider than both
    together is a real one, and stays.
    """
    widths = upper - lower
    gaps = lower[1:] - upper[:-1]
    pairs = widths[:-1] + widths[1:]
    seams = np.flatnonzero((gaps > 0) & (gaps <= pairs))
    lower, upper = lower.copy(), upper.copy()
    meeting = upper[seams] + gaps[seams] * (widths[seams] / pairs[seams])
    upper[seams] = lower[seams + 1] = np.minimum(meeting, lower[seams + 1])
    return lower, upper


def _blunted(levels: Floats, values: Floats) -> tuple[Floats, Floats]:
    """Without the corners, within `TIP` of either end, at which a bar would tower over its inner neighbour."""
    kept = np.ones(len(levels), bool)
    kept[_towering(levels, values)] = False
    kept[::-1][_towering(levels[::-1], values[::-1])] = False
    return levels[kept], values[kept]


def _towering(levels: Floats, values: Floats) -> list[int]:
    """The corners within `TIP` of the first whose outer bar is at least as dense as their inner one."""
    mass = np.abs(levels - levels[0])
    place = np.abs(values - values[0])
    dropped = []
    outer = 0
    for corner in (np.flatnonzero(mass[1:-1] <= TIP) + 1).tolist():
        outer_mass = mass[corner] - mass[outer]
        inner_mass = mass[corner + 1] - mass[corner]
        outer_width = place[corner] - place[outer]
        inner_width = place[corner + 1] - place[corner]
        if inner_mass > 0 and outer_mass * inner_width >= inner_mass * outer_width:
            dropped.append(corner)
        else:
            outer = corner
    return dropped


def _joined(levels: Floats, values: Floats, steps: float) -> tuple[Floats, Floats]:
    """Corners about one step apart along the curve, and both ends of each piece that is longer than a step."""
    extent = (values[-1] - values[0]) or 1
    length = steps * (levels + (values - values[0]) / extent)
    long = np.flatnonzero(np.diff(length) >= 1)
    required = np.unique(np.r_[long, long + 1, len(length) - 1])
    kept = [0]
    for stop in required:
        while length[stop] - length[kept[-1]] > _LONGEST_JOIN:
            kept.append(int(length.searchsorted(length[kept[-1]] + 1)))
        if kept[-1] != stop:
            kept.append(stop)
    return levels[kept], values[kept]


def view_of(outlines: Sequence[Outline], whole: bool = False) -> View:
    """A range that shows the outlines. Unless `whole`, it leaves out a tail that would take most of the room."""
    low = min(outline.values[0] for outline in outlines)
    high = max(outline.values[-1] for outline in outlines)
    if low == high:
        margin = abs(low) / 10 or 1
        return View(low - margin, high + margin)
    needed = np.concatenate([_always_in_view(outline) for outline in outlines])
    start = needed.min()
    stop = needed.max()
    room = stop - start
    if whole or room == 0:
        return View(low, high)
    if start - low > _LONGEST_TAIL * room:
        low = start - room
    if high - stop > _LONGEST_TAIL * room:
        high = stop + room
    return View(low, high)


def _always_in_view(outline: Outline) -> Floats:
    """The ends of the middle of a distribution, and its heavy atoms."""
    middle = np.interp(_MIDDLE, outline.levels, outline.values)
    is_atom = np.diff(outline.values) == 0
    is_heavy = np.diff(outline.levels) >= (TIP if outline.fitted else _VISIBLE_ATOM)
    return np.concatenate([middle, outline.values[1:][is_atom & is_heavy]])


def silhouette(outline: Outline, view: View) -> tuple[Floats, Floats]:
    """A histogram in the unit square: the corners of its polygon, and the tips of its atoms.

    Bars and atoms share the height in proportion to their total masses.
    """
    edges, heights, places, masses = outline.bars(view)
    extent = view.high - view.low
    atom_mass = masses.sum()
    bar_mass = 1 - atom_mass
    bar_top = bar_mass / max(bar_mass, atom_mass)
    atom_top = atom_mass / max(bar_mass, atom_mass)
    tallest_bar = heights.max() or 1
    tallest_atom = masses.max(initial=0) or 1

    x = ((edges - view.low) / extent).clip(0, 1).repeat(2)
    y = np.r_[0, heights.repeat(2) * bar_top / tallest_bar, 0]
    tips = np.column_stack([(places - view.low) / extent, masses * atom_top / tallest_atom])
    in_view = (places >= view.low) & (places <= view.high)
    return np.column_stack([x, y]), tips[in_view]


def end_labels(view: View) -> tuple[str, str]:
    """The ends of a range, with enough digits to tell them apart."""
    size = max(abs(view.low), abs(view.high))
    digits = 2 + int(np.log10(10 * size / (view.high - view.low)))
    return _label(view.low, digits), _label(view.high, digits)


def _label(value: float, digits: int) -> str:
    """The value to at least three digits. One of up to five figures is written out, with no exponent."""
    rounded = float(f"{value:.{max(digits, 3)}g}") + 0  # Adding 0 drops the sign of -0.
    return f"{rounded:.{max(digits, 5)}g}"
