"""Kernels that integrate products of curves, which are laid out as in `sums`."""

import numpy as np
from numba import njit

from modalopt.curves.sums import merge
from modalopt_solvers.arrays import Floats, Ints


@njit(cache=True, nogil=True, inline="always")
def _integral(f: Floats, i: int, g: Floats, k: int, gap: bool, shift: float) -> float:
    """Of (f - g + shift)^2 if `gap`, and else of f g, for curves that start at rows i and k."""
    a, b = np.uint64(i), np.uint64(k)
    level = f_start = g_start = total = 0.0
    while level < 0.5:
        f_end, g_end, f_slope, g_slope = f[a, 0], g[b, 0], f[a, 2], g[b, 2]
        end = min(f_end, g_end)
        width = end - level
        f_inside, g_inside = f_slope * (level - f_start + width / 2), g_slope * (level - g_start + width / 2)
        if gap:
            centre, rise = (f[a, 1] - g[b, 1]) + shift + (f_inside - g_inside), (f_slope - g_slope) * width
            total += width * (centre * centre + rise * rise * (1 / 12))
        else:
            rises = (f_slope * width) * (g_slope * width)
            total += width * ((f[a, 1] + f_inside) * (g[b, 1] + g_inside) + rises * (1 / 12))
        f_done, g_done = f_end <= g_end, g_end <= f_end
        f_start, g_start = max(f_start, f_end * f_done), max(g_start, g_end * g_done)
        a, b, level = a + np.uint64(f_done), b + np.uint64(g_done), end
    return total


@njit(cache=True, nogil=True)
def gap_products(
    f: Floats, f_spans: Ints, f_base: Floats, g: Floats, g_spans: Ints, g_base: Floats,
    rows: Ints, others: Ints, weights: Floats, slots: Ints, out: Floats, scratch: Floats,
) -> None:  # fmt: skip
    """Add weight times the integral of D D' to `out[slot]`, with D a row of f less a row of g.

    `out` has shape (slots, p, p), of which the lower triangles are filled, or (slots, p, 1) for diagonals.
    """
    p = f_spans.shape[1]
    first = np.zeros(p + 1, np.int64)
    for pair in range(len(rows)):
        i, k, weight, slot = rows[pair], others[pair], weights[pair], slots[pair]
        for half in range(f_spans.shape[2]):
            for j in range(p):
                a, b, shift = f_spans[i, j, half, 0], g_spans[k, j, half, 0], f_base[i, j] - g_base[k, j]
                if out.shape[2] == 1:
                    out[slot, j, 0] += weight * _integral(f, a, g, b, True, shift)
                    continue
                first[j + 1] = merge(f, a, g, b, -1.0, shift, scratch, first[j])
                for h in range(j + 1):
                    out[slot, j, h] += weight * _integral(scratch, first[j], scratch, first[h], False, 0.0)


@njit(cache=True, nogil=True, inline="always")
def _squared_steps(f: Floats, i: int, g: Floats, k: int, shift: float) -> float:
    a, b, level, total = np.uint64(i), np.uint64(k), 0.0, 0.0
    while level < 0.5:
        f_end, g_end, step = f[a, 0], g[b, 0], (f[a, 1] - g[b, 1]) + shift
        end = min(f_end, g_end)
        total += (end - level) * step * step
        a, b, level = a + np.uint64(f_end <= g_end), b + np.uint64(g_end <= f_end), end
    return total


@njit(cache=True, nogil=True)
def gap_squares(
    f: Floats, f_spans: Ints, f_base: Floats, g: Floats, g_spans: Ints, g_base: Floats,
    scale: Floats, flat: bool, stops: Ints, out: Floats,
) -> None:  # fmt: skip
    """Sums of scaled squared distances from row i of f to `stops[i]` rows of g. `flat`: no piece slopes."""
    for i in range(len(f_spans)):
        for k in range(stops[i]):
            total = 0.0
            for j in range(len(scale)):
                shift = f_base[i, j] - g_base[k, j]
                for half in range(f_spans.shape[2]):
                    a, b = f_spans[i, j, half, 0], g_spans[k, j, half, 0]
                    part = _squared_steps(f, a, g, b, shift) if flat else _integral(f, a, g, b, True, shift)
                    total += scale[j] * part
            out[i, k] = total


@njit(cache=True, nogil=True, error_model="numpy")
def project(pieces: Floats, starts: Ints, shifts: Floats, ends: Floats, out: Floats) -> None:
    """Each shifted curve's coordinates on an orthonormal constant and line between each two `ends`."""
    for i in range(len(starts)):
        row, level, start = starts[i], 0.0, 0.0
        for block in range(len(ends)):
            length, middle, area, moment = ends[block] - level, (ends[block] + level) / 2, 0.0, 0.0
            while level < ends[block]:
                end = min(pieces[row, 0], ends[block])
                width, slope = end - level, pieces[row, 2]
                centre = pieces[row, 1] + slope * (level - start + width / 2)
                area += width * centre
                moment += width * (centre * (level + width / 2 - middle) + slope * width * width * (1 / 12))
                if end == pieces[row, 0]:
                    row, start = row + 1, end
                level = end
            out[i, 2 * block] = (area + shifts[i] * length) / np.sqrt(length)
            out[i, 2 * block + 1] = moment * np.sqrt(12 / length) / length


@njit(cache=True, nogil=True, inline="always")
def _plus(high: float, low: float, term: float) -> tuple[float, float]:
    total = high + term
    rest = total - high
    return total, low + ((high - (total - rest)) + (term - rest))


@njit(cache=True, nogil=True)
def long_products(pieces: Floats, spans: Ints, long: Floats) -> Floats:
    """The integral of each curve times the `long` one, from its first two antiderivatives G and H.

    A piece c + s (t - a) on [a, b] gives c (G(b) - G(a)) + s ((b - a) G(b) - (H(b) - H(a))). H is summed
    with compensation and differenced high and low apart, since thin pieces have huge slopes.
    """
    size = len(long)
    table, index = np.empty((size, 6)), np.empty(size + 2, np.int64)
    level = g_high = g_low = h_high = h_low = 0.0
    filled = 0
    for row in range(size):
        width, value, slope, area = long[row, 0] - level, long[row, 1], long[row, 2], g_high + g_low
        table[row, 0], table[row, 1], table[row, 2] = level, value, slope
        table[row, 3], table[row, 4], table[row, 5] = area, h_high, h_low
        h_high, h_low = _plus(h_high, h_low, width * (area + width * (value / 2 + slope * width * (1 / 6))))
        g_high, g_low = _plus(g_high, g_low, width * (value + slope * width / 2))
        level = long[row, 0]
        while filled <= int(level * 2 * size):  # The first piece that reaches each of `size` equal bands.
            index[filled], filled = row, filled + 1
    index[filled:] = size - 1

    out = np.empty(len(spans))
    for i in range(len(spans)):
        level = total = area = 0.0
        before, inside = 0, table[min(1, size - 1), 4]
        for row in range(spans[i, 0], spans[i, 1]):
            end = pieces[row, 0]
            band = int(end * 2 * size)
            at, last = index[band], index[band + 1]
            while at < last:
                middle = (at + last + 1) >> 1
                at, last = (middle, last) if table[middle, 0] < end else (at, middle - 1)
            value, slope, width = table[at, 1], table[at, 2], end - level
            step = end - table[at, 0]
            new_area = table[at, 3] + step * (value + slope * step / 2)
            partial = step * (table[at, 3] + step * (value / 2 + slope * step * (1 / 6)))
            if at == before:  # Both ends lie on one long piece, where H's difference would cancel.
                centre = value + slope * (step - width / 2)
                moment = width * width * (centre / 2 + slope * width * (1 / 12))
            else:
                whole = (table[at, 4] - table[before + 1, 4]) + (table[at, 5] - table[before + 1, 5])
                moment = width * new_area - (inside + whole + partial)
            total += pieces[row, 1] * (new_area - area) + pieces[row, 2] * moment
            rest = long[at, 0] - end  # H's growth from here to the end of this long piece is `inside`.
            inside = rest * (new_area + rest * ((value + slope * step) / 2 + slope * rest * (1 / 6)))
            level, area, before = end, new_area, at
        out[i] = total
    return out


@njit(cache=True, nogil=True)
def flat(pieces: Floats, spans: Ints) -> bool:
    """Whether every curve is a step function."""
    for i in range(len(spans)):
        for row in range(spans[i, 0], spans[i, 1]):
            if pieces[row, 2] != 0:
                return False
    return True
