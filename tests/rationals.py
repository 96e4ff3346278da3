"""Wasserstein geometry in exact rationals, and awkward tables to try it on."""

from bisect import bisect_right
from fractions import Fraction
from itertools import accumulate, pairwise

import numpy as np

from modalopt import Distribution, ModalTable

KINDS = ["points", "intervals", "shared", "by variable", "ragged", "tails", "nearly equal"]


def awkward_table(kind, n=7, p=2, seed=0, offset=0.0):
    """Cells with jumps and atoms."""
    rng = np.random.default_rng(seed)
    fixed = [rng.integers(1, 9, 3 + j) for j in range(p)]

    def cell(j):
        own = rng.random(rng.integers(1, 6)) + 0.01
        tails = np.r_[1e-12, own, 1e-12, own[::-1] ** 2, 3e-12]
        weights = {
            "points": [1],
            "intervals": [1],
            "shared": [1] * 5,
            "by variable": fixed[j],
            "tails": tails,
        }
        weights = weights.get(kind, own)
        steps = rng.random(2 * len(weights)) * (rng.random(2 * len(weights)) < 0.7) * (kind != "points")
        if kind == "nearly equal":
            weights, steps = np.r_[1, 2, 4, 0.5, 0.5], np.arange(10.0)
            bounds = offset + steps + 1e-4 * rng.random(10)
            if rng.random() < 0.5:
                weights, bounds = np.r_[1, 2, 2, 2, 0.5, 0.5], np.insert(bounds, 5, [offset + 4.5] * 2)
        else:
            bounds = offset + rng.normal() + steps.cumsum()
        return Distribution.from_bins(bounds[::2], bounds[1::2], weights)

    return ModalTable.from_cells([[cell(j) for j in range(p)] for _ in range(n)])


def embed(*tables):
    """(values, measure): sums of measure * f * g are integrals. Reversing the last axis mirrors."""
    rows = [[table[i, j] for j in range(table.shape[1])] for table in tables for i in range(len(table))]

    def levels(cell):
        sums = list(accumulate(map(Fraction, cell.weights), initial=Fraction(0)))
        return [level / sums[-1] for level in sums]

    knots = {t for row in rows for cell in row for t in levels(cell)}
    pieces = list(pairwise(sorted(knots | {1 - t for t in knots})))

    def simpson(cell):
        own = levels(cell)
        for start, end in pieces:
            b = bisect_right(own, start) - 1
            low, high = Fraction(cell.lower[b]), Fraction(cell.upper[b])
            for t in (start, (start + end) / 2, end):
                yield low + (high - low) * (t - own[b]) / (own[b + 1] - own[b])

    values = np.array([[list(simpson(cell)) for cell in row] for row in rows])
    return values, np.array([(end - start) * share / 6 for start, end in pieces for share in (1, 4, 1)])


def scatter(values, measure, weights=None):
    weights = np.array([Fraction(w) for w in ([1] * len(values) if weights is None else weights)])
    centred = values - np.tensordot(weights, values, 1) / weights.sum()
    return sum(w * (row * measure) @ row.T for w, row in zip(weights, centred, strict=True))
