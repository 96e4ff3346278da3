"""Seeded ratio problems, and their optima by enumeration of faces."""

import itertools
from fractions import Fraction

import numpy as np
from scipy.linalg import eigh, null_space

KINDS = (
    "plain",
    "equalities",
    "inequalities",
    "both",
    "singular",
    "shared null",
    "ill",
    "scaled",
    "tight",
    "mixed",
)


def random_problem(seed):
    """(B, W, A, G) of the kind KINDS[seed % 10]. Integer factors make singular matrices exactly so."""
    rng, kind = np.random.default_rng(seed), KINDS[seed % len(KINDS)]
    n = int(rng.integers(2, 11 if seed % 7 == 0 else 8))
    between, within = rng.normal(size=(rng.integers(1, n + 1), n)), rng.normal(size=(n + 2, n))
    A, G = np.zeros((0, n)), np.zeros((0, n))
    if kind in ("equalities", "both"):
        A = rng.normal(size=(rng.integers(1, max(2, n // 2 + 1)), n))
    if kind in ("inequalities", "both"):
        G = rng.normal(size=(rng.integers(1, 4 if n < 9 else 2), n))
    if kind in ("tight", "mixed"):
        A, G = (rng.integers(-1, 2, (rng.integers(0, 3), n)).astype(float) for _ in "AG")
    if kind == "singular":
        within = rng.normal(size=(rng.integers(1, n), n)) + rng.integers(0, 2)
    if kind in ("shared null", "mixed"):
        within = rng.integers(-3, 4, (rng.integers(1, n + 1), n)).astype(float)
        between = rng.integers(-2, 3, (2, len(within))) @ within
    if kind == "ill":
        within = np.logspace(0, -rng.uniform(2, 5.5), n)[:, None] * np.linalg.qr(within[:n])[0]
    if kind == "scaled":
        scale = 10.0 ** rng.uniform(-6, 6, n)
        between, within = between * scale * 10.0 ** rng.uniform(-4, 4), within * scale
    return between.T @ between, within.T @ within, A, G


def exact_ratio(B, W, x):
    x = [Fraction(value) for value in x]
    top, bottom = (
        sum(u * Fraction(m) * v for u, row in zip(x, M, strict=True) for v, m in zip(x, row, strict=True))
        for M in (B, W)
    )
    return float(top / bottom)


def enumerated(B, W, A, G):
    """The optimum: inf if unbounded, -inf if infeasible."""
    scale = np.where(W.diagonal() > 0, W.diagonal(), 1) ** -0.5
    n, b, w = len(B), B * np.outer(scale, scale), W * np.outer(scale, scale)
    rows = np.vstack([np.eye(n), G * scale])
    best, argument = -np.inf, None
    for tight in map(np.array, itertools.product([False, True], repeat=len(rows))):
        support = ~tight[:n]
        fixed = np.vstack([A * scale, rows[n:][tight[n:]]])[:, support]
        basis = np.eye(n)[:, support] @ null_space(fixed, 1e-12) if fixed.size else np.eye(n)[:, support]
        if not basis.size:
            continue
        values, vectors = np.linalg.eigh(basis.T @ w @ basis)
        flat = values[0] < 1e-14
        x = basis @ (vectors[:, 0] if flat else eigh(basis.T @ b @ basis, basis.T @ w @ basis)[1][:, -1])
        x /= x[np.abs(x).argmax()]
        if (rows @ x).min() < -1e-11:
            continue
        if flat and x @ b @ x > 1e-9 * np.abs(b).max():
            return np.inf
        if not flat and (value := x @ b @ x / (x @ w @ x)) > best:
            best, argument = value, x
    return best if argument is None else exact_ratio(B, W, argument * scale)


def clique_problem(adjacent, vertices, clique):
    """(B, W, optimum). By Motzkin and Straus, clique * (J - A) - J is copositive and has a zero on the simplex."""
    edges = np.array([[u != v and adjacent(u, v) for v in vertices] for u in vertices])
    copositive = np.where(edges, -1.0, clique - 1)
    optimum = np.ceil(np.linalg.norm(copositive, 2)) + 1
    return optimum * np.eye(len(edges)) - copositive, np.eye(len(edges)), optimum


def paley(q, clique):
    squares = {i * i % q for i in range(1, q)}
    return clique_problem(lambda u, v: (u - v) % q in squares, range(q), clique)


HARD = {
    "horn": paley(5, 2),
    "paley13": paley(13, 3),
    "paley17": paley(17, 3),
    "johnson8-2-4": clique_problem(lambda u, v: not u & v, [i for i in range(256) if i.bit_count() == 2], 4),
    "hamming6-4": clique_problem(lambda u, v: (u ^ v).bit_count() > 3, range(64), 4),
}
