"""The relaxation by ADMM, between the spectral set of Y and the polyhedron of its entries and cuts.

The polyhedral projection is only improved, by a few sweeps from its last multipliers. Those are always valid,
so every iterate gives a bound, and cuts can come and go without a restart.
"""

from collections.abc import Iterator

import numpy as np
from numba import njit

from modalopt_solvers.arrays import Bools, Floats, Ints
from modalopt_solvers.checker.peng_wei import cut_matrix
from modalopt_solvers.clock import Clock
from modalopt_solvers.partition.cuts import refreshed
from modalopt_solvers.partition.duals import Iterate, Relaxation

STEPS = 10
"""Between two rounds of cuts."""


def iterate(relaxation: Relaxation, start: Iterate, value: float, clock: Clock) -> Iterator[Iterate]:
    """Rounds of steps, with new cuts before each. `value` is near the optimum, and sets the step size."""
    size, stretch = relaxation.size, relaxation.stretch
    costs, y = relaxation.costs / stretch, start.z * stretch
    cuts, weights, entries = start.cuts, start.weights, start.entries
    inverse = np.pad(1 / stretch, (0, 1))
    # A high penalty first moves the multipliers into range, and a lower one then lets Y leave its start.
    stiffness = 0.8 if len(cuts) else 2.0
    while True:
        penalty, stiffness = stiffness * value / relaxation.k, max(0.9 * stiffness, 0.5)
        cuts, weights = refreshed(y / stretch, cuts, weights, 20 * size)
        lifts, weights, slope = entries / stretch / penalty, weights / penalty, costs / penalty
        push = lifts + cut_matrix(cuts, weights, size) / stretch
        for _ in range(STEPS):
            clock.tick()
            y = y + 1.8 * (_nearest_projection(relaxation, y + push - slope) - y)
            push -= y
            _sweeps(y, lifts, relaxation.apart, cuts, weights, inverse)
            push += y
        entries, weights = lifts * stretch * penalty, weights * penalty
        yield Iterate(y / stretch, entries, cuts, weights)


def seconds_per_step(size: int) -> float:
    """A rough figure for one core, for planning."""
    return 1.5e-4 + 7e-8 * size**2 + 1e-10 * size**3


def _nearest_projection(relaxation: Relaxation, matrix: Floats) -> Floats:
    """The nearest Y with Yr = r, trace k and eigenvalues in [0, 1]."""
    deflated = relaxation.deflated(matrix, -2 * np.linalg.norm(matrix) - 2)[0]
    values, vectors = np.linalg.eigh(deflated)
    values, vectors = values[1:], vectors[:, 1:]
    knots = np.sort(np.r_[values - 1, values])
    shift = np.interp(1 - relaxation.k, -np.clip(values - knots[:, None], 0, 1).sum(axis=1), knots)
    kept = np.clip(values - shift, 0, 1)
    root = np.column_stack([vectors[:, kept > 0] * np.sqrt(kept[kept > 0]), relaxation.axis])
    nearest: Floats = root @ root.T
    return nearest


@njit(cache=True, nogil=True)
def _sweeps(start: Floats, lifts: Floats, apart: Bools, cuts: Ints, weights: Floats, inverse: Floats) -> None:
    """Hildreth's method in place, from a `start` that includes the multipliers `lifts` and `weights`."""
    size = len(start)
    y = np.zeros((size + 1, size + 1))
    for a in range(size):
        for b in range(a, size):
            y[a, b] = start[a, b]
    for _ in range(2):
        for i in range(len(cuts)):
            a, b, c = cuts[i, 0], cuts[i, 1], cuts[i, 2]
            ab, ac, bc = (min(a, b), max(a, b)), (min(a, c), max(a, c)), (min(b, c), max(b, c))
            p, q, r, s = inverse[a, a], inverse[bc], inverse[ab], inverse[ac]
            slack = p * y[a, a] + q * y[bc] - r * y[ab] - s * y[ac]
            step = max(-slack / (2 * p * p + q * q + r * r + s * s), -weights[i])
            weights[i] += step
            y[a, a] += 2 * p * step
            y[bc] += q * step
            y[ab] -= r * step
            y[ac] -= s * step
        for a in range(size):
            for b in range(a + 1, size):
                step = -y[a, b] if apart[a, b] else max(-y[a, b], -lifts[a, b])
                lifts[a, b] += step
                y[a, b] += step
    for a in range(size):
        for b in range(a, size):
            start[a, b] = start[b, a] = y[a, b]
            lifts[b, a] = lifts[a, b]
