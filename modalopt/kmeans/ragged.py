"""Shortcuts for a table whose cells have their own levels.

They read the columns in place, and so spare the copy that `RaggedRows` makes, and its barycenters.
"""

from collections.abc import Sequence
from itertools import product

import numpy as np

from modalopt.curves.compensated import add_compensated
from modalopt.curves.dense import members
from modalopt.curves.roots import whitened
from modalopt.data.column import Column
from modalopt.kmeans.plain import CACHED_VALUES
from modalopt_solvers.arrays import EPS, Floats, Ints
from modalopt_solvers.compiled import kernel
from modalopt_solvers.parallel import in_slices, in_threads

TOLERANCE = 1e-10
"""A scatter is returned only if its estimated error is below this share, which is a tenth of what a check allows."""
FEW_BINS = 16
"""The sums over this many bins round about as much as the rest of a projection does."""
CACHE_LINE = 8
KNOTS_AT_ONCE = 256
"""The floats that the processor fetches as one, and the knots that are fetched ahead of their use."""
LEVEL, JUMP, BEND = 0, 1, 2
"""The entries of a knot: where it lies, and what it adds there to the value and to the slope of a sum of cells."""


def points(columns: Sequence[Column], origin: int, ends: Floats, root: Floats) -> Floats:
    """The projections of all units less the unit `origin`, as `RaggedRows.projection` lays them out."""
    shift, _ = projected(columns, np.array([origin]), origin, ends)
    out = np.empty((len(columns[0]), shift.size))
    height = 1 + CACHED_VALUES // shift.size

    def fill(part: slice) -> None:
        for start in range(part.start, part.stop, height):
            stop = min(start + height, part.stop)
            coordinates, _ = projected(columns, np.arange(start, stop), origin, ends)
            coordinates -= shift
            out[start:stop] = whitened(coordinates, root)

    in_slices(fill, len(out), sum(len(column.lower) for column in columns))
    return out


def projected(columns: Sequence[Column], rows: Ints, origin: int, ends: Floats) -> tuple[Floats, Floats]:
    """The cells' coordinates on a constant and a line in each block between two `ends`, counted from each end.

    Each variable is measured from the median of the unit `origin`. Also returns a size for each cell, to which
    its rounding is in proportion: how far it reaches from there, and more if it has many bins.
    """
    coordinates = np.empty((len(rows), len(columns), 4 * len(ends)))
    reaches = np.empty((len(rows), len(columns)))
    for j, column in enumerate(columns):
        _project(
            column.lower,
            column.upper,
            column.weight,
            column.starts,
            rows,
            origin,
            ends,
            j,
            coordinates,
            reaches,
        )
    return coordinates, reaches


@kernel()
def _median(lower: Floats, weight: Floats, at: int) -> float:
    """The lower bound of the bin that holds it, for the cell that starts `at`."""
    level = weight[at]
    while level < 0.5:
        at += 1
        level += weight[at]
    return float(lower[at])


@kernel(error_model="numpy")
def _project(
    lower: Floats, upper: Floats, weight: Floats, starts: Ints, rows: Ints, origin: int, ends: Floats, j: int,
    out: Floats, reaches: Floats,
) -> None:  # fmt: skip
    """Each half sums the weights from its own end, so thin bins keep their precision in both tails.

    The area and the moment about 0 are summed bin by bin, and those of a block are their differences.
    """
    base = _median(lower, weight, starts[origin])
    lengths = ends.copy()
    for block in range(1, len(ends)):
        lengths[block] -= ends[block - 1]
    of_areas, of_moments = 1 / np.sqrt(lengths), np.sqrt(12 / lengths) / lengths
    # This short loop waits for the memory of many cells at once, which the long one would do for each in turn.
    for i, row in enumerate(rows):
        reach = 0.0
        for at in range(starts[row], starts[row + 1], CACHE_LINE):
            reach = max(reach, abs(lower[at] - base), weight[at] * abs(upper[at] - base))
        reach = max(reach, abs(upper[starts[row + 1] - 1] - base))
        reaches[i, j] = reach * (1 + (starts[row + 1] - starts[row]) / FEW_BINS)
    for i, row in enumerate(rows):
        for half in range(2):
            at, direction = (starts[row + 1] - 1, -1) if half else (starts[row], 1)
            outer, inner = (upper, lower) if half else (lower, upper)
            level = area = moment = last_area = last_moment = 0.0
            for block in range(len(ends)):
                end = ends[block]
                while True:
                    here = np.uint64(at)
                    width, value, rise = weight[here], outer[here] - base, inner[here] - outer[here]
                    if level + width >= end:
                        break
                    mean = value + rise / 2
                    area += width * mean
                    moment += width * (mean * (level + width / 2) + rise * width * (1 / 12))
                    level += width
                    at += direction
                part = end - level
                rise *= part / width
                mean = value + rise / 2
                whole_area = area + part * mean
                whole_moment = moment + part * (mean * (level + part / 2) + rise * part * (1 / 12))
                own_area, middle = whole_area - last_area, end - lengths[block] / 2
                place = 2 * (half * len(ends) + block)
                out[i, j, place] = own_area * of_areas[block]
                out[i, j, place + 1] = (whole_moment - last_moment - middle * own_area) * of_moments[block]
                last_area, last_moment = whole_area, whole_moment


def scatters(columns: Sequence[Column], codes: Ints, weights: Floats) -> Floats | None:
    """Each variable's scatter within the clusters. None if rounding could matter, as with very thin bins.

    A cluster's scatter is the sum of its cells' squared norms, less that of their mean. The mean is never stored:
    its knots are sorted, and its square is integrated along them.
    """
    clusters = members(codes)

    def scatter(job: tuple[int, Ints]) -> tuple[float, float]:
        j, cells = job
        column, mass = columns[j], weights[cells].sum()
        counts = column.starts[cells + 1] - column.starts[cells]
        knots, keys = np.empty((counts.sum(), 3)), np.empty(counts.sum(), np.int64)
        bits, shares = len(keys).bit_length(), weights[cells] / mass
        arrays = column.lower, column.upper, column.weight, column.starts
        norms, error = _list_knots(*arrays, cells, shares, bits, knots, keys)
        keys.sort()
        square, disorder = _integrate_square(knots, keys, bits)
        return mass * (float(norms.sum()) - square), mass * (error + disorder)

    jobs = product(range(len(columns)), clusters)
    found = in_threads(scatter, jobs, sum(len(column.lower) for column in columns))
    totals, errors = np.reshape(found, (len(columns), -1, 2)).sum(axis=1).T
    return totals if np.all(errors <= TOLERANCE * totals) else None


@kernel(error_model="numpy")
def _list_knots(
    lower: Floats, upper: Floats, weight: Floats, starts: Ints, cells: Ints, shares: Floats, bits: int,
    knots: Floats, keys: Ints,
) -> tuple[Floats, float]:  # fmt: skip
    """Fill in a knot for each bin, and a key with its level above `bits` for its position.

    Returns each cell's share of its squared norm, and an estimate of what the rounding of levels and slopes does.
    """
    base = _median(lower, weight, starts[cells[shares.argmax()]])
    norms, scale = np.empty(len(cells)), 2.0 ** (62 - bits)
    count, rounded, reaches = 0, 0.0, 0.0
    for i, cell in enumerate(cells):
        first, stop, share = starts[cell], starts[cell + 1], shares[i]
        level = last_slope = norm = slopes = 0.0
        reached = base
        for at in range(first, stop):
            end = level + weight[at] if at + 1 < stop else 1.0
            left, right, width = lower[at] - base, upper[at] - base, end - level
            slope = (upper[at] - lower[at]) / width if width > 0 else np.nan
            knots[count, LEVEL] = level
            knots[count, JUMP] = share * (lower[at] - reached)
            knots[count, BEND] = share * (slope - last_slope)
            keys[count] = np.int64(level * scale) << bits | count
            norm += width * (left * left + left * right + right * right)
            slopes += slope
            count += 1
            level, last_slope, reached = end, slope, upper[at]
        norms[i] = share * norm / 3
        reach = max(abs(lower[first] - base), abs(reached - base))
        rounded += share * slopes
        reaches += share * reach**2 * (stop - first + 8)
    return norms, EPS * (reaches + rounded * np.sqrt(reaches))


@kernel()
def _integrate_square(knots: Floats, keys: Ints, bits: int) -> tuple[float, float]:
    """The integral of the square of the function that the knots make, and a bound on the effect of their disorder.

    Knots whose keys tell no levels apart may be in any order. A step back is integrated with its sign, so that only
    the products of such knots' jumps are off.
    """
    level = value = slope = total = lost_value = lost_slope = lost_total = jumps = disorder = 0.0
    block, last_rank = np.empty((KNOTS_AT_ONCE, 3)), 0
    for first in range(0, len(keys), len(block)):
        size = min(len(block), len(keys) - first)
        for i in range(size):  # On its own, this loop waits for the memory of many knots at once.
            at = keys[first + i] & ((1 << bits) - 1)
            block[i, LEVEL], block[i, JUMP], block[i, BEND] = (
                knots[at, LEVEL],
                knots[at, JUMP],
                knots[at, BEND],
            )
        for i in range(size):
            width = block[i, LEVEL] - level
            rise = (slope + lost_slope) * width
            centre = value + lost_value + rise / 2
            total, lost_total = add_compensated(
                total, lost_total, width * (centre * centre + rise * rise * (1 / 12))
            )
            value, lost_value = add_compensated(value, lost_value, rise + block[i, JUMP])
            slope, lost_slope = add_compensated(slope, lost_slope, block[i, BEND])
            level, rank = block[i, LEVEL], keys[first + i] >> bits
            if rank != last_rank:
                jumps, last_rank = 0.0, rank
            jumps += abs(block[i, JUMP])
            disorder -= min(width, 0.0) * 4 * jumps * jumps
    rise = (slope + lost_slope) * (1 - level)
    centre = value + lost_value + rise / 2
    return total + lost_total + (1 - level) * (centre * centre + rise * rise / 12), disorder
