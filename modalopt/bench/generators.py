"""Seeded data for the suites. Each function returns what the solvers of one kind receive."""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtri

from modalopt.data.table import ModalTable
from modalopt.discriminant.problem import DiscriminantProblem
from modalopt.problems.fractional import FractionalProblem
from modalopt_solvers.arrays import Floats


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
    rng, n = np.random.default_rng([seed, p, classes]), max(100, 6 * p)
    labels = (
        np.maximum(np.arange(n) % (10 * classes) - 9 * classes, 0)
        if form == "unbalanced"
        else np.arange(n) % classes
    )
    mixing = rng.normal(size=(3, 2 + p // 5, p)) / np.sqrt(2 + p // 5)
    shifts = rng.normal(0, 0.25, (3, classes, p)) * np.array([form != "shapes", 1, 1])[:, None, None]
    traits = (
        rng.normal(size=(3, n, mixing.shape[1])) @ mixing + rng.normal(0, 0.6, (3, n, p)) + shifts[:, labels]
    )
    location, spread, skew = traits[..., None]
    levels = np.linspace(0, 1, 2 if form == "intervals" else 11)
    z = ndtri(0.01 + 0.98 * levels)
    quantiles = np.sort(
        location + 2 * np.exp(spread / 3) * (z + 0.1 * skew * z**2) + rng.normal(0, 0.15, (n, p, len(z)))
    )
    if form == "collinear":
        quantiles[:, : p // 10] = quantiles[:, -(p // 10) :] + 1e-5 * quantiles[:, : p // 10]
    ratio = DiscriminantProblem(ModalTable.from_quantiles(quantiles, levels), labels).ratio()
    A, G = rng.normal(size=(2, rules, len(ratio.B))) * np.sqrt(ratio.W.diagonal())
    return Matrices(ratio.B, ratio.W, A, G)


def clique(seed: int, graph: str) -> Matrices:
    """By Motzkin and Straus, w (J - adjacency) - J is just copositive for the clique number w.

    The seed shuffles the vertices.
    """
    family, size = graph.split("-")
    if family == "paley":
        q = int(size)
        adjacent = np.isin(np.subtract.outer(range(q), range(q)) % q, np.arange(1, q) ** 2 % q)
        number = 2 if q == 5 else 3
    else:  # Words at Hamming distance 4 or more: all of 6 bits, or those of 8 bits with two ones.
        words = np.arange(2 ** int(size))
        words = words[np.bitwise_count(words) == 2] if family == "johnson" else words
        adjacent, number = np.bitwise_count(words[:, None] ^ words) >= 4, 4
    order = np.random.default_rng(seed).permutation(len(adjacent))
    copositive, identity = np.where(adjacent, -1.0, number - 1)[np.ix_(order, order)], np.eye(len(order))
    return Matrices(
        (np.ceil(np.linalg.eigvalsh(copositive)[-1] - 1e-9) + 1) * identity - copositive,
        identity,
        identity[:0],
        identity[:0],
    )


def from_file(seed: int, path: str) -> Matrices:
    ratio = FractionalProblem.load(path).ratio()
    return Matrices(ratio.B, ratio.W, ratio.A, ratio.G)


def iris(seed: int, k: int) -> Points:
    from sklearn.datasets import load_iris

    return Points(np.random.default_rng(seed).permutation(load_iris().data), k)


def mixture(seed: int, n: int, k: int, dimensions: int = 4) -> Points:
    """Gaussian clusters that overlap."""
    rng = np.random.default_rng([seed, n, k])
    return Points(
        rng.normal(size=(n, dimensions)) + rng.normal(0, 2, (k, dimensions))[rng.integers(k, size=n)], k
    )


def histograms(seed: int, n: int, own_weights: bool = True, k: int = 5) -> Cells:
    """Five variables of 20 bins, in overlapping clusters."""
    rng, shape = np.random.default_rng([seed, n]), (n, 5, 21)
    centres = rng.normal(size=(n, 5, 1)) + rng.normal(size=(k, 5, 1))[rng.integers(k, size=n)]
    levels = np.linspace(0, 1, 21)
    if own_weights:
        levels = (rng.gamma(3, size=shape) * (levels > 0)).cumsum(-1)
        levels /= levels[..., -1:]
    return Cells(centres + rng.gamma(2, 0.2, shape).cumsum(-1), levels, k)


def atoms(seed: int, n: int, size: int) -> Atoms:
    rng = np.random.default_rng([seed, n, size])
    return Atoms(
        np.sort(rng.normal(size=(n, size)) + rng.normal(size=(n, 1))), rng.dirichlet(np.full(size, 2), n)
    )


def raw_rows(seed: int, n: int, groups: int) -> Rows:
    import pandas as pd
    import polars as pl

    rng = np.random.default_rng([seed, n, groups])
    columns = {"group": rng.integers(groups, size=n), **{f"x{j}": rng.gamma(j, size=n) for j in (1, 2, 3)}}
    return Rows(pd.DataFrame(columns), pl.DataFrame(columns))
