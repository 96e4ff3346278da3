"""Seeded data for the suites. Each function returns what the solvers of one kind receive."""

from typing import Any, NamedTuple

import numpy as np

from modalopt.data.table import ModalTable
from modalopt.problems.fractional import FractionalProblem
from modalopt_solvers.arrays import Bools, Floats, Ints
from modalopt_solvers.errors import InputError

ROW_VARIABLES = ("x1", "x2", "x3")
RESTARTS = 3
"""Of a k-means without proof, on both sides. They are enough for the clusters of these generators."""
CLIQUE_NUMBERS = {
    "johnson-8": 4,
    "hamming-6": 4,
    "paley-5": 2,
    "paley-13": 3,
    "paley-17": 3,
    "paley-29": 4,
    "paley-37": 4,
    "paley-41": 5,
    "paley-53": 5,
}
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


class LabelledPoints(NamedTuple):
    points: Floats
    labels: Ints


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
    problem = FractionalProblem.load(path)
    ratio = problem.ratio()
    if problem.max_nonzeros or not ratio.signed.all():
        raise InputError("The benchmark takes only ratios over x >= 0, without free or max_nonzeros.")
    return Matrices(ratio.B, ratio.W, ratio.A, ratio.G)


def bundled(seed: int, name: str, k: int) -> Points:
    """One of the tables that come with scikit-learn, as it is. The seed shuffles its rows."""
    from sklearn import datasets

    return Points(np.random.default_rng(seed).permutation(getattr(datasets, f"load_{name}")().data), k)


def unstructured(seed: int, n: int, k: int, dimensions: int) -> Points:
    """One Gaussian, in which no partition stands out."""
    return Points(np.random.default_rng([seed, n, k]).normal(size=(n, dimensions)), k)


def two_classes(seed: int, n: int, p: int) -> LabelledPoints:
    """Correlated Gaussians that overlap, with as many units in each class."""
    rng = np.random.default_rng([seed, n, p])
    labels = np.arange(n) % 2
    mixing = np.eye(p) + rng.normal(0, 0.5 / np.sqrt(p), (p, p))
    return LabelledPoints(rng.normal(size=(n, p)) @ mixing + rng.normal(0, 0.25, (2, p))[labels], labels)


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
        levels = weights.cumsum(-1, out=weights)  # In place, since a million units take 0.8 GiB.
        levels /= levels[..., -1:].copy()
    else:
        levels = np.linspace(0, 1, bins + 1)
    widths = rng.gamma(2, 0.2, shape)
    quantiles = widths.cumsum(-1, out=widths)
    quantiles += locations
    return Cells(quantiles, levels, k)


def clustered_table(seed: int, n: int, cells: str, k: int = 5) -> tuple[ModalTable, int]:
    """A table in `k` overlapping clusters, and `k`. `cells` is "points" or, for histograms, "shared" or "own"."""
    if cells == "points":
        return ModalTable.from_points(mixture(seed, n, k).points), k
    quantiles, levels, _ = histograms(seed, n, cells == "own", k)
    return ModalTable.from_quantiles(quantiles, levels), k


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
