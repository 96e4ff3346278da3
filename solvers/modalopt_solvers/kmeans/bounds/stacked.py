"""The leaf for a stack of small subsets: rough solutions of their relaxations, made into checked multipliers."""

import math

import numpy as np

from modalopt_solvers.arrays import EPS, Array, Floats, Ints
from modalopt_solvers.checker.arithmetic import TINY, Ball
from modalopt_solvers.checker.kmeans.batch import CAPS, Multipliers, Subsets, capped, parts
from modalopt_solvers.checker.kmeans.units import Units
from modalopt_solvers.checker.tree import Rejected
from modalopt_solvers.clock import checkpoint
from modalopt_solvers.compiled import kernel
from modalopt_solvers.kmeans.bounds.heavy_ball import FAR, REORDERED, descend, start

NOISE = 0.5
"""The length of the random columns with which U starts, beside those of the partition."""
SPARE_COLUMNS = 8
UNITS_PER_COLUMN = 16
"""U has this many columns beyond k, or one for this many units, since the rank grows with the subset."""
LANCZOS_STEPS = 3.5
"""For each root of a subset's size."""
ESTIMATE_MARGIN = 0.5
MOST_ESTIMATE_MARGIN = 0.01
"""t exceeds the estimate of its least value by the first share over the size, and at most by the second.
Small subsets need more, since many are checked at once."""
MARGIN = 1e-9
"""The share of a matrix's norm by which t exceeds its least value, so that the checker's factorisation succeeds."""


def checked_leaf(
    units: Units, rows: Ints, labels: Ints, k: int, spread: float, steps: int, random: np.random.Generator
) -> tuple[dict[str, Array], float]:
    """The arrays of a `batch` leaf, and the bound that the checker finds for them.

    `rows` has a row for each subset, and `labels` has their labels in a good partition. `spread` is about the mean
    squared distance from a unit to its centre.
    """
    order = labels.argsort(axis=1, kind="stable")
    rows, labels = np.take_along_axis(rows, order, axis=1), np.take_along_axis(labels, order, axis=1)
    found = []
    bounds: list[float] = []
    for part in parts(*rows.shape):
        checkpoint()
        subsets = Subsets.of(units, rows[part])
        multipliers = _multipliers(subsets, labels[part], k, spread, steps, random)
        try:
            bounds.extend(subsets.bounds(k, multipliers, Ball))
        except Rejected:
            multipliers = multipliers._replace(t=_sure_t(subsets, multipliers))
            bounds.extend(subsets.bounds(k, multipliers, Ball))
        found.append(multipliers._asdict())
    arrays = {name: np.concatenate([own[name] for own in found]) for name in Multipliers._fields}
    return arrays | {"rows": rows.ravel(), "caps": multipliers.caps}, math.fsum(bounds)


def _multipliers(
    subsets: Subsets, labels: Ints, k: int, spread: float, steps: int, random: np.random.Generator
) -> Multipliers:
    """Their t is an estimate, which is rarely too small."""
    count, size = labels.shape
    halves, weights = subsets.halves, subsets.weights
    roots = np.sqrt(weights)
    axis = roots / np.linalg.norm(roots, axis=1, keepdims=True)
    basis = _first_factors(weights, labels, axis, k, random)
    costs, lowered = np.empty((2, count, size, size), np.float32)
    vectors = random.normal(size=(2, count, size))
    stiffness = _solve_each(halves, weights, labels, spread, vectors[0], costs, lowered, basis, k, steps)

    y, factor = _deflation(lowered, basis, axis, k)
    y *= stiffness[:, None] * axis / weights
    factor *= (np.sqrt(stiffness[:, None]) / roots)[..., None]

    caps, choices = _caps(spread), np.empty((count, size * (size - 1) // 2), np.uint8)
    scales = roots / np.sqrt(stiffness[:, None])
    _cap(subsets.uncapped(y, factor), halves, costs, lowered, scales, spread, caps, choices)
    lowest = _lowest_eigenvalues(lowered, vectors[1].astype(np.float32))
    t = np.maximum(-lowest, 0) * (1 + min(ESTIMATE_MARGIN / size, MOST_ESTIMATE_MARGIN)) * stiffness
    return Multipliers(y, t, factor, caps, choices)


def _first_factors(weights: Floats, labels: Ints, axis: Floats, k: int, random: np.random.Generator) -> Array:
    """The factor of the partition's scaled Z, some random rows, and `axis`."""
    count, size = labels.shape
    columns = min(max(k + SPARE_COLUMNS, size // UNITS_PER_COLUMN + k - 2), size - 1)
    factors = random.random((count, columns + 1, size), np.float32)
    factors -= 0.5
    factors *= NOISE * math.sqrt(12 / size)
    shares = (labels[:, None] == np.arange(k)[:, None]) * weights[:, None]
    factors[:, :k] = np.sqrt(shares / (shares.sum(axis=2, keepdims=True) + TINY)) + EPS * factors[:, :k]
    factors[:, -1] = axis
    return factors


@kernel()
def _solve_each(
    halves: Floats, weights: Floats, labels: Ints, spread: float, vectors: Floats,
    costs: Array, lowered: Array, factors: Array, k: int, steps: int,
) -> Floats:  # fmt: skip
    """Returns the stiffnesses."""
    stiffness = np.empty(len(halves))
    for i in range(len(halves)):
        stiffness[i] = start(halves[i], weights[i], labels[i], spread, vectors[i], costs[i], lowered[i])
        descend(costs[i], lowered[i], factors[i], k, steps)
    return stiffness


def _deflation(lowered: Array, factors: Array, axis: Floats, k: int) -> tuple[Floats, Floats]:
    """The scaled y and F, which bring e and the k - 1 lowest Ritz vectors in the span of U to one eigenvalue."""
    basis = np.linalg.qr(factors[:, ::-1].mT).Q  # Its first column is e or -e.
    images = lowered @ basis
    values, vectors = np.linalg.eigh(basis[..., 1:].mT @ images[..., 1:])
    top = values[:, k - 2, None]
    factor = basis[..., 1:] @ vectors[..., : k - 1] * np.sqrt(top - values[:, : k - 1])[:, None]
    image = images[..., 0] * np.vecdot(basis[..., 0], axis)[:, None]
    return image - axis * (np.vecdot(axis, image)[:, None] + top) / 2, factor.astype(float)


def _caps(spread: float) -> Floats:
    """They are closest together near 0. The last caps nothing."""
    shares = (np.arange(CAPS - 1) + 1) / (CAPS / 2) - 1
    return np.append(spread * shares / (1 - np.abs(shares)), np.finfo(float).max)


@kernel(fastmath=REORDERED, error_model="numpy")
def _cap(
    uncapped: Floats, halves: Floats, costs: Array, lowered: Array, scales: Floats, spread: float, caps: Floats,
    choices: Array,
) -> None:  # fmt: skip
    """Choose the cap that is nearest to each lowered cost, and write the scaled M over `lowered`."""
    count, size = scales.shape
    for s in range(count):
        for i in range(size):
            chosen = choices[s, i * (i - 1) // 2 :]
            for j in range(i):
                value = lowered[s, i, j] / (scales[s, i] * scales[s, j]) + (
                    uncapped[s, i, j] - halves[s, i, j]
                )
                place = value / (abs(value) + spread) * (CAPS / 2) + (CAPS / 2 - 0.5)
                place = min(place, CAPS - 2.0) if place > 0 else 0.0
                is_lowered = (lowered[s, i, j] < costs[s, i, j]) | (costs[s, i, j] == FAR)
                chosen[j] = np.int32(place if is_lowered else CAPS - 1.0)
            for j in range(i):
                lowered[s, i, j] = min(uncapped[s, i, j], caps[chosen[j]]) * scales[s, i] * scales[s, j]
            lowered[s, i, i] = uncapped[s, i, i] * scales[s, i] ** 2
        for i in range(size):
            for j in range(i + 1, size):
                lowered[s, i, j] = lowered[s, j, i]


def _lowest_eigenvalues(matrices: Array, vectors: Array) -> Floats:
    """Estimates from above, by Lanczos's method."""
    count, size = vectors.shape
    steps = min(round(LANCZOS_STEPS * math.sqrt(size)), size)
    tridiagonals = np.zeros((count, steps + 1, steps))
    _lanczos(matrices, vectors, tridiagonals)
    lowest: Floats = np.linalg.eigvalsh(tridiagonals[:, :-1])[:, 0]
    return lowest


@kernel(fastmath=REORDERED, error_model="numpy")
def _lanczos(matrices: Array, vectors: Array, tridiagonals: Floats) -> None:
    """Fill in the lower triangles. The lowest eigenvalue needs no new orthogonalisation."""
    count, size = vectors.shape
    image = np.empty(size, np.float32)
    for s in range(count):
        vector, last = vectors[s], np.zeros(size, np.float32)
        length = np.sqrt(np.dot(vector, vector))
        for step in range(tridiagonals.shape[2]):
            if not length > 0:
                break
            for i in range(size):
                vector[i] /= length
            np.dot(matrices[s], vector, image)
            along = np.dot(image, vector)
            for i in range(size):
                vector[i], last[i] = image[i] - along * vector[i] - length * last[i], vector[i]
            length = np.sqrt(np.dot(vector, vector))
            tridiagonals[s, step, step], tridiagonals[s, step + 1, step] = along, length


def _sure_t(subsets: Subsets, multipliers: Multipliers) -> Floats:
    """From all eigenvalues, which take several times as long as the check."""
    y, _, factor, caps, choices = multipliers
    roots = np.sqrt(subsets.weights)
    matrices = capped(subsets.uncapped(y, factor), caps, choices)
    values = np.linalg.eigvalsh(matrices * roots[:, :, None] * roots[:, None])
    margin = MARGIN * np.abs(values).max(axis=1) + 2 * TINY * subsets.weights.max(axis=1)
    t: Floats = np.maximum(margin - values[:, 0], 0)
    return t
