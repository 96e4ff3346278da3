"""Fitted bins: on each share of a group's sorted rows, the least-squares line through their quantile function.

A line keeps the mean of its share, so the cell keeps the mean of the rows. Where two lines would overlap, or one
would leave the rows' range, they are flattened about their means. Every step is continuous in the row weights.
"""

import numpy as np

from modalopt.curves.compensated import add_compensated
from modalopt.data.shares import fitted_levels, fitted_shares
from modalopt.files.rows.groups import Groups
from modalopt_solvers.arrays import Floats, Ints
from modalopt_solvers.deferred import kernel

# The rows of the array that describes one group's shares.
_MEAN, _RADIUS, _VARIANCE = range(3)


def fit_bins(groups: Groups, bins: int) -> tuple[Floats, Floats, Floats, Floats]:
    """The lower and upper bounds (groups, bins), each cell's distance from its rows, and the rows' deviation."""
    levels, shares = fitted_levels(bins), fitted_shares(bins)
    lower, upper = np.empty((len(groups), bins)), np.empty((len(groups), bins))
    distances, stds = np.empty(len(groups)), np.empty(len(groups))

    def fit(start: int, stop: int) -> None:
        rows = groups.values, groups.weights, groups.running, groups.starts[start : stop + 1]
        _fit(*rows, levels, shares, *(out[start:stop] for out in (lower, upper, distances, stds)))

    groups.run(fit)
    return lower, upper, distances, stds


@kernel(error_model="numpy")
def _fit(
    values: Floats,
    weights: Floats | None,
    running: Floats | None,
    starts: Ints,
    levels: Floats,
    shares: Floats,
    lower: Floats,
    upper: Floats,
    distances: Floats,
    stds: Floats,
) -> None:
    lines, radii = np.empty((3, len(shares))), np.empty(len(shares))
    for group in range(len(starts) - 1):
        start, stop = starts[group], starts[group + 1]
        least, most = values[start], values[stop - 1]
        _least_squares(values, weights, running, start, stop, levels, shares, lines)
        _flatten(lines, least, most, radii)

        edge, mean = least, 0.0
        for k in range(len(shares)):
            lower[group, k] = edge = min(max(lines[_MEAN, k] - radii[k], edge), most)
            upper[group, k] = edge = min(max(lines[_MEAN, k] + radii[k], edge), most)
            mean += shares[k] * (lines[_MEAN, k] - least)

        squared_distance, variance = 0.0, 0.0
        for k in range(len(shares)):
            # A line of radius r has the variance r^2 / 3, and the best line is orthogonal to its residual.
            residual = max(lines[_VARIANCE, k] - lines[_RADIUS, k] ** 2 / 3, 0.0)
            squared_distance += shares[k] * (residual + (lines[_RADIUS, k] - radii[k]) ** 2 / 3)
            variance += shares[k] * (lines[_VARIANCE, k] + (lines[_MEAN, k] - least - mean) ** 2)
        distances[group], stds[group] = np.sqrt(squared_distance), np.sqrt(variance)


@kernel(error_model="numpy")
def _least_squares(
    values: Floats,
    weights: Floats | None,
    running: Floats | None,
    start: int,
    stop: int,
    levels: Floats,
    shares: Floats,
    lines: Floats,
) -> None:
    """Fill `lines` with each share's mean, the radius of its best line, and its variance, in one pass.

    Equal values are taken as one step of the quantile function, so that whole weights give the very same sums as
    repeated rows. A step that crosses a level is cut there.
    """
    rows = values[start:stop]
    total = float(len(rows)) if running is None else running[stop - 1]
    origin = min(max(0.0, rows[0]), rows[-1])  # Sums are taken from here, which removes a large offset.
    k, last_share = 0, len(shares) - 1
    level, end, middle, first = 0.0, levels[1], levels[1] / 2, rows[0]
    mean_sum, mean_error, slope_sum, square_sum = 0.0, 0.0, 0.0, 0.0
    i, one_row = 0, 1 / total
    while i < len(rows):
        value, tied_from = rows[i], i
        i += 1
        while i < len(rows) and rows[i] == value:
            i += 1
        if weights is None:
            mass = one_row if i == tied_from + 1 else (i - tied_from) / total
        else:
            mass, mass_error = 0.0, 0.0
            for tied in range(start + tied_from, start + i):
                mass, mass_error = add_compensated(mass, mass_error, weights[tied])
            mass = (mass + mass_error) / total
        reached = (float(i) if running is None else running[start + i - 1]) / total
        height = value - origin

        while True:
            # The last share takes all that is left, also rows too light to move the running total.
            closes = reached >= end if k < last_share else i == len(rows)
            piece = end - level if closes and k < last_share else mass
            area = piece * height
            mean_sum, mean_error = add_compensated(mean_sum, mean_error, area)
            slope_sum += area * (level - middle + piece / 2)
            square_sum += area * height
            if not closes:
                level = reached
                break
            # The share's own range bounds each figure, which makes a share of equal values an exact atom.
            mean, span = (mean_sum + mean_error) / shares[k], value - first
            lines[_MEAN, k] = min(max(origin + mean, first), value)
            lines[_RADIUS, k] = min(max(6 * slope_sum / shares[k] ** 2, 0.0), 0.75 * span)
            lines[_VARIANCE, k] = min(max(square_sum / shares[k] - mean**2, 0.0), span**2 / 4)
            if k == last_share:
                break
            first = value if reached > end else rows[i]
            k, level, mass = k + 1, end, mass - piece
            end = levels[k + 1]
            middle = (level + end) / 2
            mean_sum, mean_error, slope_sum, square_sum = 0.0, 0.0, 0.0, 0.0


@kernel(error_model="numpy")
def _flatten(lines: Floats, least: float, most: float, radii: Floats) -> None:
    """Fill `radii` so that the bins lie in [least, most]. Two that overlap shrink in proportion until they touch."""
    last = len(radii) - 1
    for k in range(last + 1):
        radii[k] = min(lines[_RADIUS, k], lines[_MEAN, k] - least, most - lines[_MEAN, k])
    from_below = 1.0
    for k in range(last):
        room, wanted = max(lines[_MEAN, k + 1] - lines[_MEAN, k], 0.0), radii[k] + radii[k + 1]
        from_above = room / wanted if wanted > room else 1.0
        radii[k] *= min(from_below, from_above)
        from_below = from_above
    radii[last] *= from_below
