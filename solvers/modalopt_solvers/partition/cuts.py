"""The search for violated pair and triangle cuts."""

import numpy as np
from numba import njit

from modalopt_solvers.arrays import Floats, Ints


def refreshed(z: Floats, cuts: Ints, weights: Floats, most: int) -> tuple[Ints, Floats]:
    """The cuts whose multipliers are in use, and then up to `most` new ones that z breaks worst."""
    cuts, weights, size = cuts[weights > 0], weights[weights > 0], len(z)
    excess, third = _worst_thirds(z)
    a, b = np.nonzero(excess > 1e-4 * z.diagonal()[:, None])
    c = third[a, b]
    order = np.argsort(-excess[a, b] / z.diagonal()[a])
    keys = ((a * (size + 1) + np.minimum(b, c)) * (size + 1) + np.maximum(b, c))[order]
    keys = keys[np.sort(np.unique(keys, return_index=True)[1])]
    keys = keys[
        ~np.isin(
            keys, (cuts[:, 0] * (size + 1) + cuts[:, 1:].min(axis=1)) * (size + 1) + cuts[:, 1:].max(axis=1)
        )
    ]
    new = np.column_stack(np.unravel_index(keys[:most], (size + 1,) * 3))
    return np.vstack([cuts, new]), np.r_[weights, np.zeros(len(new))]


@njit(cache=True, nogil=True)
def _worst_thirds(z: Floats) -> tuple[Floats, Ints]:
    """For each a and b, the c that most breaks Z_ab + Z_ac <= Z_aa + Z_bc, and by how much. c = size is the dummy."""
    size = len(z)
    excess, third = np.zeros((size, size)), np.zeros((size, size), np.int64)
    for a in range(size):
        for b in range(size):
            if a == b or z[a, b] < 0.02 * z[a, a]:
                continue
            best, where = 0.0, size
            for c in range(size):
                gain = z[a, c] - z[b, c]
                if gain > best and c != a and c != b:
                    best, where = gain, c
            excess[a, b], third[a, b] = z[a, b] - z[a, a] + best, where
    return excess, third
