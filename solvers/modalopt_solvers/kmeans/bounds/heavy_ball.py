"""The Peng-Wei relaxation of one small subset, solved roughly and in single precision.

With s the roots of the weights and e = s / |s|, the scaled Z is ee' + UU', where U has few columns, e'U = 0 and
|U|^2 = k - 1. The multipliers of Z >= 0 are kept as the costs that they lower. Each step is one of the augmented
Lagrangian method, with a single heavy-ball step on U. It takes two thin products.

A `factor` holds the columns of U as its rows, and then e.
"""

import numpy as np

from modalopt_solvers.arrays import EPS, Array, Floats, Ints
from modalopt_solvers.compiled import kernel

STEP = (0.75, 2.1)
PENALTY = (3.6, 0.6)
MOMENTUM = (0.05, 0.83)
DUAL_STEP = (0.82, 0.13)
"""At the first step and at the last, in units of the stiffness. An evolution strategy chose them, for 10 to 100
steps on mixtures of 2 to 20 clusters in 1 to 200 dimensions."""
FEW_CLUSTERS = 5
STEP_POWER = 0.14
PENALTY_POWER = 0.67
"""With more clusters, both fall by these powers of k, since the penalty's curvature grows with the norm of U."""
TURN = 0.7
BACKTRACK = 0.85
"""A step that turns U back with such a cosine is too long, and the next ones shrink by this factor."""
STIFFNESS = 1.3
"""The multiplier of the trace is about this many times the largest eigenvalue of a cluster's scatter."""
LEAST_STIFFNESS = 1e-3
"""For a subset with hardly any scatter, as a share of the inertia that its weight would have on average."""
POWER_STEPS = 6
FAR = 1e6
"""Costs are cut off at this many times the stiffness, so that single precision holds them."""

REORDERED = {"reassoc", "contract", "nsz"}
"""What lets the compiler use vectors for a sum."""


@kernel(fastmath=REORDERED, error_model="numpy")
def start(
    halves: Floats, weights: Floats, labels: Ints, spread: float, vector: Floats, costs: Array, lowered: Array
) -> float:
    """Fill in the scaled costs, and what they are lowered to if the partition is optimal. Returns the stiffness.

    That estimates the multiplier of the trace, which is the scale of the gradient. `labels` are in order, and
    `vector` is a random one, which is overwritten.
    """
    size = len(weights)
    reach, masses, image = np.empty(size), np.empty(size), np.empty(size)
    stiffness = LEAST_STIFFNESS * spread * weights.sum()
    first = 0
    for stop in range(1, size + 1):
        if stop < size and labels[stop] == labels[first]:
            continue
        within, own, mass = halves[first:stop, first:stop], weights[first:stop], weights[first:stop].sum()
        # `reach` is half of each unit's squared distance to its centre.
        _multiply(within, own, image)
        half_inertia = _inner(own, image) / mass / 2
        for i in range(len(own)):
            reach[first + i], masses[first + i] = (image[i] - half_inertia) / mass, mass
        stiffness = max(stiffness, STIFFNESS * _widest_scatter(within, own, vector[first:stop], image))
        first = stop

    roots = np.empty(size)
    for i in range(size):
        reach[i] += stiffness / masses[i] / 2
        roots[i] = np.sqrt(weights[i] / stiffness)
    for i in range(size):
        for j in range(size):
            scale = roots[i] * roots[j]
            cost = min(max(halves[i, j] * scale, 0.0), FAR)
            costs[i, j] = cost
            lowered[i, j] = cost if labels[i] == labels[j] else min(cost, (reach[i] + reach[j]) * scale)
    return float(stiffness)


@kernel(fastmath=REORDERED, error_model="numpy")
def _widest_scatter(within: Floats, weights: Floats, vector: Floats, image: Floats) -> float:
    """The power method, on the products of a cluster's deviations from its centre."""
    mass, eigenvalue = weights.sum(), 0.0
    for _ in range(POWER_STEPS):
        mean, square = _inner(weights, vector) / mass, 0.0
        for i in range(len(vector)):
            square += weights[i] * (vector[i] - mean) ** 2
        if not square > 0:
            return 0.0
        for i in range(len(vector)):
            vector[i] = weights[i] * (vector[i] - mean) / np.sqrt(square)
        _multiply(within, vector, image)
        eigenvalue = -_inner(vector, image)
        if not eigenvalue > 0:
            return 0.0
        for i in range(len(vector)):
            vector[i] = image[i] / eigenvalue
    return eigenvalue


@kernel(fastmath=REORDERED)
def _multiply(matrix: Floats, vector: Floats, out: Floats) -> None:
    for i in range(len(vector)):
        total = 0.0
        for j in range(len(vector)):
            total += matrix[i, j] * vector[j]
        out[i] = total


@kernel(fastmath=REORDERED)
def _inner(first: Floats, second: Floats) -> float:
    total = 0.0
    for i in range(len(first)):
        total += first[i] * second[i]
    return total


@kernel(fastmath=True, error_model="numpy")
def descend(costs: Array, lowered: Array, factor: Array, k: int, steps: int) -> None:
    """Improve `lowered` and `factor` in place."""
    size = len(costs)
    trial, gradient, ahead = np.empty_like(costs), np.empty_like(factor), factor.copy()
    trials, limits, lows = trial.reshape(-1), costs.reshape(-1), lowered.reshape(-1)
    u, slope, moved = factor.reshape(-1)[:-size], gradient.reshape(-1)[:-size], ahead.reshape(-1)[:-size]
    move = np.zeros_like(u)
    few = min(FEW_CLUSTERS / k, 1.0)
    caution = few**STEP_POWER
    _make_feasible(factor, k)
    for step in range(steps):
        done = (step + 0.5) / steps
        length = np.float32(caution * STEP[0] * (STEP[1] / STEP[0]) ** done)
        penalty = np.float32(few**PENALTY_POWER * PENALTY[0] * (PENALTY[1] / PENALTY[0]) ** done)
        momentum = np.float32(MOMENTUM[0] + (MOMENTUM[1] - MOMENTUM[0]) * done)
        dual_step = np.float32(DUAL_STEP[0] + (DUAL_STEP[1] - DUAL_STEP[0]) * done)

        for a in range(len(factor)):
            for i in range(size):
                gradient[a, i] = factor[a, i]  # On one array twice, the product takes a slower way.
        np.dot(gradient.T, factor, trial)
        for i in range(len(trials)):
            trials[i] = min(limits[i], lows[i] + penalty * trials[i])
            lows[i] += dual_step * (trials[i] - lows[i])
        np.dot(factor, trial, gradient)

        along = np.float32(np.dot(u, slope) / (k - 1))
        for i in range(len(u)):
            moved[i] = u[i] + momentum * move[i] + length * (along * u[i] - slope[i])
        _make_feasible(ahead, k)
        turn = now = before = np.float32(0)
        for i in range(len(u)):
            change = moved[i] - u[i]
            turn += change * move[i]
            now += change * change
            before += move[i] * move[i]
            move[i], u[i] = change, moved[i]
        if turn < -TURN * np.sqrt(now * before):
            caution *= BACKTRACK


@kernel(fastmath=True, error_model="numpy")
def _make_feasible(factor: Array, k: int) -> None:
    columns, size = len(factor) - 1, factor.shape[1]
    square = np.float32(EPS)
    for a in range(columns):
        along = np.float32(0)
        for i in range(size):
            along += factor[a, i] * factor[columns, i]
        for i in range(size):
            factor[a, i] -= along * factor[columns, i]
            square += factor[a, i] * factor[a, i]
    scale = np.float32(np.sqrt((k - 1) / square))
    for a in range(columns):
        for i in range(size):
            factor[a, i] *= scale
