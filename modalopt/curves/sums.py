"""Kernels that make curves: from bins, from other curves, and back into bins.

A curve is a function on [0, 1/2], held as rows (end, value, slope): each piece runs from the end of the
one before, where it has that value. The last end is exactly 1/2. A span is a curve's range of rows.
"""

import numpy as np
from numba import njit

from modalopt_solvers.arrays import EPS, Bools, Floats, Ints

THINNEST = 1e-150
"""Tail mass below this is left out, which keeps slopes finite."""


@njit(cache=True, nogil=True, error_model="numpy")
def fold(
    lower: Floats,
    upper: Floats,
    weight: Floats,
    starts: Ints,
    pieces: Floats,
    at: int,
    spans: Ints,
    base: Floats,
) -> None:
    """Write each cell's Q(t) and Q(1 - t), less a `base` whose subtraction is exact, from row `at` on."""
    for i in range(len(starts) - 1):
        first, last = starts[i], starts[i + 1] - 1
        least, most = lower[first], upper[last]
        base[i] = shift = least if most <= 2 * least else most if least >= 2 * most else 0.0
        for half in range(2):
            spans[i, half, 0] = at
            level, exact, b = 0.0, 0.0, last if half else first
            while level < 0.5:
                exact += weight[b]
                if exact > max(level, THINNEST):
                    end = 0.5 if exact > 0.5 - 2 * EPS else exact
                    pieces[at, 0], pieces[at, 1] = end, (upper[b] if half else lower[b]) - shift
                    width = weight[b] if end == 0.5 else end - level
                    pieces[at, 2] = (upper[b] - lower[b]) / width * (1 - 2 * half)
                    level, at = end, at + 1
                b += 1 - 2 * half
            spans[i, half, 1] = at


@njit(cache=True, nogil=True)
def unfold(pieces: Floats, spans: Ints, base: Floats) -> tuple[Floats, Floats, Floats, Ints]:
    """Bins in order from pairs of halves. A line that runs on through 1/2 becomes one bin."""
    size = (spans[:, :, 1] - spans[:, :, 0]).sum()
    lower, upper, weight = np.empty(size), np.empty(size), np.empty(size)
    starts, at = np.zeros(len(spans) + 1, np.int64), 0
    for i in range(len(spans)):
        reached = -np.inf
        for half in range(2):
            first, stop = spans[i, half]
            for step in range(stop - first):
                row = stop - 1 - step if half else first + step
                width = pieces[row, 0] - (pieces[row - 1, 0] if row > first else 0.0)
                near, far = base[i] + pieces[row, 1], base[i] + (pieces[row, 1] + pieces[row, 2] * width)
                low = max(reached, far if half else near)
                high = max(low, near if half else far)
                if half and step == 0:
                    joint = weight[at - 1] + width
                    middle = lower[at - 1] + (high - lower[at - 1]) * weight[at - 1] / joint
                    if max(low - middle, middle - reached) <= 2 * EPS * max(abs(high), abs(lower[at - 1])):
                        at, low, width = at - 1, lower[at - 1], joint
                lower[at], upper[at], weight[at], reached = low, high, width, high
                at += 1
        starts[i + 1] = at
    return lower[:at], upper[:at], weight[:at], starts


@njit(cache=True, nogil=True, inline="always")
def merge(f: Floats, i: int, g: Floats, k: int, sign: float, shift: float, out: Floats, at: int) -> int:
    """Write f + sign g + shift from row `at` on, for curves that start at rows i and k. Returns the stop."""
    one, a, b, to = np.uint64(1), np.uint64(i), np.uint64(k), np.uint64(at)  # Unsigned: no wraparound test.
    level = f_start = g_start = 0.0
    while level < 0.5:
        f_end, g_end, f_slope, g_slope = f[a, 0], g[b, 0], f[a, 2], sign * g[b, 2]
        inside = f_slope * (level - f_start) + g_slope * (level - g_start)
        value = (f[a, 1] + sign * g[b, 1]) + shift + inside
        level = min(f_end, g_end)
        out[to, 0], out[to, 1], out[to, 2] = level, value, f_slope + g_slope
        f_done, g_done = f_end <= g_end, g_end <= f_end
        f_start, g_start = max(f_start, f_end * f_done), max(g_start, g_end * g_done)
        a, b, to = a + np.uint64(f_done), b + np.uint64(g_done), to + one
    return int(np.int64(to))


@njit(cache=True, nogil=True)
def add_up(pieces: Floats, terms: Ints, factors: Floats, groups: Ints, out: Floats, spans: Ints) -> None:
    """Sum each group of the curves `terms`, times `factors`, into `out` from `spans[:, 0]` on.

    Curves are merged in a balanced tree, depth first. No slope is ever taken out of a running sum, so thin
    pieces do no harm, and levels that cells share collapse at once.
    """
    count = (groups[1:] - groups[:-1]).max()
    first, stop = np.empty(count + 1, np.int64), np.empty(count, np.int64)
    spare = np.empty(((spans[:, 1] - spans[:, 0]).max(), 3))
    for group in range(len(spans)):
        begin, count = groups[group], groups[group + 1] - groups[group]
        home, height, first[0] = out[spans[group, 0] : spans[group, 1]], 0, 0
        while 1 << height < count:
            height += 1
        leaves, other = (spare, home) if height % 2 else (home, spare)
        for leaf in range(count):
            at, factor = first[leaf], factors[begin + leaf]
            for row in range(terms[begin + leaf, 0], terms[begin + leaf, 1]):
                leaves[at, 0] = pieces[row, 0]
                leaves[at, 1], leaves[at, 2] = factor * pieces[row, 1], factor * pieces[row, 2]
                at += 1
            stop[leaf] = first[leaf + 1] = at
            source, target, size = leaves, other, 1
            while size < count and ((leaf + 1) & size == 0 or leaf == count - 1):
                left = leaf & -2 * size
                if left + size <= leaf:
                    stop[left] = merge(
                        source, first[left], source, first[left + size], 1.0, 0.0, target, first[left]
                    )
                else:
                    for row in range(first[left], stop[left]):
                        for entry in range(3):
                            target[row, entry] = source[row, entry]
                source, target, size = target, source, 2 * size
        spans[group, 1] = spans[group, 0] + stop[0]


@njit(cache=True, nogil=True)
def differences(f: Floats, spans: Ints, g: Floats, start: int, out: Floats, into: Ints) -> None:
    """Subtract the curve of g at row `start` from each curve of f, into `out` from `into[:, 0]` on."""
    for i in range(len(spans)):
        into[i, 1] = merge(f, spans[i, 0], g, start, -1.0, 0.0, out, into[i, 0])


@njit(cache=True, nogil=True)
def alike(pieces: Floats, terms: Ints, groups: Ints) -> Bools:
    """Whether the curves of each group are all the same."""
    same = np.ones(len(groups) - 1, np.bool_)
    for group in range(len(same)):
        first, stop = terms[groups[group]]
        for term in range(groups[group] + 1, groups[group + 1]):
            if not np.array_equal(pieces[first:stop], pieces[terms[term, 0] : terms[term, 1]]):
                same[group] = False
                break
    return same


@njit(cache=True, nogil=True)
def raise_by(pieces: Floats, spans: Ints, amounts: Floats) -> None:
    """Add a constant to each curve, in place."""
    for i in range(len(spans)):
        for row in range(spans[i, 0], spans[i, 1]):
            pieces[row, 1] += amounts[i]
