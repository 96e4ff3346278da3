"""A leaf for the Peng-Wei relaxation of k-means, with triangle cuts.

Over groups of sizes s, a partition has Z_ab = 1 / (units in the cluster) if a and b share a cluster, and else 0.
Its inertia is <C, Z>, with C_ab half the sum of squared distances between the two groups. Z satisfies Z s = 1,
sum s_a Z_aa = the number of clusters, 0 <= Z <= diag(1 / s) in the semidefinite order, Z >= 0, and the cuts

    Z_ab + Z_ac <= Z_aa + Z_bc   for all a, b and c, where c may also be a dummy with a row of zeros.

Let S be C less the multiples of these. If S + (sF)(sF)' - t diag(s) is positive definite, the inertia is at least
2 sum y + t (the number of clusters) - sum s_a |F_a|^2.
"""

import numpy as np

from modalopt_solvers.arrays import Floats, Ints
from modalopt_solvers.checker.arithmetic import Enclosure
from modalopt_solvers.checker.links import Links
from modalopt_solvers.checker.tree import Arrays, demand, read, read_indices, read_multipliers

LARGEST_WEIGHT, MOST_CUTS = 2**30, 2**20
"""The cuts' multipliers are whole multiples of one unit, small enough for their sums to be exact."""


def cut_matrix(cuts: Ints, weights: Floats | Ints, size: int) -> Floats:
    """The symmetric A with <A, Z> = twice the weighted sum of the cuts' slacks."""
    a, b, c = cuts.T * np.array([[size + 1], [size + 1], [1]])
    places = np.concatenate([a + cuts[:, 0], b + c, a + cuts[:, 1], a + c])
    half = np.bincount(places, np.concatenate([weights, weights, -weights, -weights]), (size + 1) ** 2)
    square = half.reshape(size + 1, size + 1)[:size, :size].astype(np.float64)
    return square + square.T


def group_costs(distances: Enclosure, links: Links) -> Enclosure:
    if links.count == len(links.groups):
        return distances * 0.5
    members: Floats = (links.groups[:, None] == np.arange(links.count)).astype(float)
    return (distances @ members).T @ members * 0.5


def prove(distances: Enclosure, links: Links, arrays: Arrays) -> float:
    number, size, sizes = type(distances), links.count, np.bincount(links.groups).astype(float)
    y, t, factor = read(arrays, "y", size), float(read(arrays, "t")), read(arrays, "factor", size, None)
    rows = number.of(y[:, None]) * sizes
    slack = group_costs(distances, links) - rows - rows.T
    if "entries" in arrays:
        entries, vanishes = np.zeros((size, size)), np.zeros((size, size), bool)
        entries[np.triu_indices(size, 1)] = read(arrays, "entries", size * (size - 1) // 2)
        vanishes[tuple(np.sort(links.apart, axis=1).T)] = True
        demand((entries >= 0) | vanishes, "a multiplier of Z >= 0 is negative")
        cuts = read_indices(arrays, "cuts", size + 1, None, 3)
        demand(len(cuts) <= MOST_CUTS and (cuts[:, :2] < size).all(), "a cut is not valid")
        weights = read_indices(arrays, "weights", LARGEST_WEIGHT + 1, len(cuts))
        priced = number.of(cut_matrix(cuts, weights, size)) * read_multipliers(arrays, "unit")
        slack = slack - (entries + entries.T) - priced
    stretched = number.of(factor) * sizes[:, None]
    matrix = slack + stretched @ stretched.T - number.of(np.diag(sizes)) * t
    demand(matrix.exceeds(0), "the matrix left by the multipliers is not positive definite")
    clusters = links.k if t < 0 else links.fewest
    return float((number.of(y).sum() * 2 + number.of(t) * clusters - (stretched * factor).sum().sum()).lower)
