"""The quantiles, the cdf and the moments of one distribution, which is a `Column` of one cell.

A bin with centre c and radius r has the moments c, c^2 + r^2 / 3, c^3 + c r^2 and c^4 + 2 c^2 r^2 + r^4 / 5.
Centres are measured from the mean before any power is taken, so a large offset costs no precision.
"""

import math

import numpy as np

from modalopt.data.column import Column
from modalopt_solvers.arrays import EPS, Floats

_JUMP_FROM_BELOW = 4 * EPS
"""A level that passes a jump by no more than this share is at the jump: a sum of weights rounds that much."""
_JUMP_FROM_ABOVE = 2 * EPS
"""The same allowance for 1 - level. It is absolute, since a level near 1 is itself rounded absolutely."""
_TAIL_SHARE = 1e-9
"""That allowance never exceeds this share of 1 - level, or it would skip the bins far out in the upper tail."""


def quantiles(cell: Column, levels: Floats) -> Floats:
    """The least values whose cdf reaches `levels`.

    Levels up to 1/2 are counted from the bottom, and the others from the top, so both tails keep their precision.
    """
    last = len(cell.weight) - 1
    rest = 1 - levels
    mass_below = np.append(0, cell.weight.cumsum())
    mass_above = np.append(0, cell.weight[::-1].cumsum())
    nudged_levels = levels * (1 - _JUMP_FROM_BELOW)
    nudged_rest = rest + np.minimum(_JUMP_FROM_ABOVE, _TAIL_SHARE * rest)
    bins_below = (mass_below.searchsorted(nudged_levels) - 1).clip(0, last)
    bins_above = (mass_above.searchsorted(nudged_rest, "right") - 1).clip(0, last)

    is_low = levels <= 0.5
    at = np.where(is_low, bins_below, last - bins_above)
    lower, upper, weight = cell.lower[at], cell.upper[at], cell.weight[at]
    width = upper - lower
    upward = lower + width * ((levels - mass_below[bins_below]) / weight)
    downward = upper - width * ((rest - mass_above[bins_above]) / weight)
    return np.asarray(np.where(is_low, upward, downward).clip(lower, upper))


def cdf(cell: Column, x: Floats) -> Floats:
    """The probability of a value of at most `x`. It is exactly 1 from the maximum on."""
    passed = cell.upper.searchsorted(x, "right")
    at = np.minimum(passed, len(cell.weight) - 1)
    lower, upper = cell.lower[at], cell.upper[at]
    width = np.where(upper > lower, upper - lower, 1)  # No part of an atom is reached before it is passed.
    share = (x.clip(lower, upper) - lower) / width
    reached = np.append(0, cell.weight.cumsum())[at] + share * cell.weight[at]
    return np.where(passed > at, 1, np.minimum(reached, 1))


def mean(cell: Column) -> float:
    return float(cell.means()[0])


def std(cell: Column) -> float:
    """The bins are scaled to [-1, 1] before they are squared, so that tiny ones do not underflow."""
    centres, radii = _centred(cell)
    scale = (np.abs(centres) + radii).max()
    if scale == 0:
        return 0.0
    squares = (centres / scale) ** 2 + (radii / scale) ** 2 / 3
    return float(scale * np.sqrt(cell.weight @ squares))


def skewness(cell: Column) -> float:
    centres, radii = _standardised(cell)
    return float(cell.weight @ (centres * (centres**2 + radii**2)))


def excess_kurtosis(cell: Column) -> float:
    centres, radii = _standardised(cell)
    return float(cell.weight @ (centres**4 + 2 * (centres * radii) ** 2 + radii**4 / 5) - 3)


def _centred(cell: Column) -> tuple[Floats, Floats]:
    """Each bin's centre, measured from the mean, and its radius. A second pass removes the mean's rounding."""
    origin = mean(cell)
    centres = ((cell.lower - origin) + (cell.upper - origin)) / 2
    radii = (cell.upper - cell.lower) / 2
    return centres - cell.weight @ centres, radii


def _standardised(cell: Column) -> tuple[Floats, Floats]:
    """The centres and radii in standard deviations. They are NaN for a point, which has none."""
    centres, radii = _centred(cell)
    deviation = std(cell) or math.nan
    return centres / deviation, radii / deviation
