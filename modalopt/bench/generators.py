"""Seeded data for the suites. Each function returns what the solvers of one kind receive."""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtri

from modalopt.data.table import ModalTable
from modalopt.discriminant.problem import DiscriminantProblem
from modalopt.problems.fractional import FractionalProblem
from modalopt_solvers.arrays import Bools, Floats, Ints

ROW_VARIABLES = ("x1", "x2", "x3")
CLIQUE_NUMBERS = {"paley-5": 2, "paley-13": 3, "paley-17": 3, "johnson-8": 4, "hamming-6": 4}
LEAST_HAMMING_DISTANCE = 4
"""Between two words that are joined, as in the DIMACS graphs johnson8-2-4 and hamming6-4."""
EIGENVALUE_ROUNDING = 1e-9
"""It keeps an eigenvalue that is a whole number from being rounded up to the next."""


class Matrices(NamedTuple):
    """Maximise x'Bx / x'Wx subject to x >= 0, Ax = 0 and Gx >= 0."""

    B: Floats
    W: Floats
    A: Floats
    G: Floats


class Points(NamedTuple):
    points: Floats
    k: int


class Cells(NamedTuple):
    """The arguments of `ModalTable.from_quantiles`, and a number of clusters."""

    quantiles: Floats
    levels: Floats
    k: int


class Atoms(NamedTuple):
    """Discrete distributions, one per row, with the values in order."""

    values: Floats
    weights: Floats


class Rows(NamedTuple):
    """The same raw rows as a pandas and a polars frame, with the columns group, x1, x2 and x3."""

    pandas: Any
    polars: Any


def discriminant(seed: int, p: int, classes: int = 2, form: str = "histograms", rules: int = 0) -> Matrices:
    """Correlated variables whose classes differ a little in location, spread and skew.

    The forms are "histograms", "shapes" (no difference in location), "intervals", "unbalanced" (one class in ten
    is small) and "collinear" (a tenth of the variables nearly repeat others). `rules` adds that many equalities
    and as many inequalities.
    """
    rng = np.random.default_rng([seed, p, classes])
    n = max(100, 6 * p)
    labels = _labels(n, classes, unbalanced=form == "unbalanced")

    # Each cell has three traits: location, spread and skew. Common factors correlate the variables.
    factors = 2 + p // 5
    loadings = rng.normal(size=(3, factors, p)) / np.sqrt(factors)
    class_shifts = rng.normal(0, 0.25, (3, classes, p))
    if form == "shapes":
        class_shifts[0] = 0
    common = rng.normal(size=(3, n, factors)) @ loadings
    own = rng.normal(0, 0.6, (3, n, p))
    location, spread, skew = (common + own + class_shifts[:, labels])[..., None]

    levels = np.linspace(0, 1, 2 if form == "intervals" else 11)
    normal = ndtri(0.01 + 0.98 * levels)  # Cut at the outer percentiles, so that the ends are finite.
    shapes = 2 * np.exp(spread / 3) * (normal + 0.1 * skew * normal**2)
    noise = rng.normal(0, 0.15, (n, p, len(levels)))
    quantiles = np.sort(location + shapes + noise)
    if form == "collinear":
        repeats = p // 10
        quantiles[:, :repeats] = quantiles[:, -repeats:] + 1e-5 * quantiles[:, :repeats]

    ratio = DiscriminantProblem(ModalTable.from_quantiles(quantiles, levels), labels).ratio()
    A, G = rng.normal(size=(2, rules, len(ratio.B))) * np.sqrt(ratio.W.diagonal())
    return Matrices(ratio.B, ratio.W, A, G)


def _labels(n: int, classes: int, unbalanced: bool) -> Ints:
    """Classes in turn. If unbalanced, the first class takes nine further units for each class in each turn."""
    if not unbalanced:
        return np.arange(n) % classes
    place_in_turn = np.arange(n) % (10 * classes)
    return np.maximum(place_in_turn - 9 * classes, 0)


def clique(seed: int, graph: str) -> Matrices:
    """By Motzkin and Straus, w (J - adjacency) - J is just copositive for the clique number w.

    Taking it from a whole multiple of the identity gives a definite B, whose maximum is that multiple.
    The seed shuffles the vertices.
    """
    adjacent = _adjacency(graph)
    order = np.random.default_rng(seed).permutation(len(adjacent))
    copositive = np.where(adjacent, -1.0, CLIQUE_NUMBERS[graph] - 1)[np.ix_(order, order)]
    optimum = np.ceil(np.linalg.eigvalsh(copositive)[-1] - EIGENVALUE_ROUNDING) + 1
    identity = np.eye(len(order))
    no_rows = np.zeros((0, len(order)))
    return Matrices(optimum * identity - copositive, identity, no_rows, no_rows)


def _adjacency(graph: str) -> Bools:
    family, size = graph.split("-")
    if family == "paley":  # Residues are joined if they differ by a square.
        q = int(size)
        differences = np.subtract.outer(range(q), range(q)) % q
        return np.isin(differences, np.arange(1, q) ** 2 % q)
    words = np.arange(2 ** int(size))
    if family == "johnson":
        words = words[np.bitwise_count(words) == 2]
    adjacent: Bools = np.bitwise_count(words[:, None] ^ words) >= LEAST_HAMMING_DISTANCE
    return adjacent


def from_file(seed: int, path: str) -> Matrices:
    ratio = FractionalProblem.load(path).ratio()
    return Matrices(ratio.B, ratio.W, ratio.A, ratio.G)


def iris(seed: int, k: int) -> Points:
    from sklearn.datasets import load_iris

    return Points(np.random.default_rng(seed).permutation(load_iris().data), k)


def mixture(seed: int, n: int, k: int, dimensions: int = 4) -> Points:
    """Gaussian clusters that overlap."""
    rng = np.random.default_rng([seed, n, k])
    noise = rng.normal(size=(n, dimensions))
    centres = rng.normal(0, 2, (k, dimensions))
    clusters = rng.integers(k, size=n)
    return Points(noise + centres[clusters], k)


def histograms(seed: int, n: int, own_weights: bool = True, k: int = 5) -> Cells:
    """Five variables of 20 bins, in overlapping clusters. Without `own_weights`, all bins weigh the same."""
    rng = np.random.default_rng([seed, n])
    variables, bins = 5, 20
    shape = (n, variables, bins + 1)
    noise = rng.normal(size=(n, variables, 1))
    centres = rng.normal(size=(k, variables, 1))
    locations = noise + centres[rng.integers(k, size=n)]
    if own_weights:
        weights = rng.gamma(3, size=shape)
        weights[..., 0] = 0  # The first level is 0.
        levels = weights.cumsum(-1)
        levels /= levels[..., -1:]
    else:
        levels = np.linspace(0, 1, bins + 1)
    widths = rng.gamma(2, 0.2, shape)
    return Cells(locations + widths.cumsum(-1), levels, k)


def atoms(seed: int, n: int, size: int) -> Atoms:
    """`n` distributions of `size` atoms each."""
    rng = np.random.default_rng([seed, n, size])
    values = np.sort(rng.normal(size=(n, size)) + rng.normal(size=(n, 1)))
    weights = rng.dirichlet(np.full(size, 2), n)
    return Atoms(values, weights)


def raw_rows(seed: int, n: int, groups: int) -> Rows:
    """Gamma variables of decreasing skew, in groups of about equal size."""
    import pandas as pd
    import polars as pl

    rng = np.random.default_rng([seed, n, groups])
    columns: dict[str, Any] = {"group": rng.integers(groups, size=n)}
    for shape, name in enumerate(ROW_VARIABLES, 1):
        columns[name] = rng.gamma(shape, size=n)
    return Rows(pd.DataFrame(columns), pl.DataFrame(columns))
