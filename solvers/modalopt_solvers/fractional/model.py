"""From a user's matrices to a checked ratio problem."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from modalopt_solvers.arrays import EPS, Floats, as_finite
from modalopt_solvers.checker.arithmetic import TINY, cholesky
from modalopt_solvers.checker.cone import Ratio
from modalopt_solvers.errors import InputError
from modalopt_solvers.tightness import Constraints, as_meant, independent

MOST_COEFFICIENTS = 6000
MOST_COMPARED = 3000
"""Inequalities are searched for opposite pairs up to this number, since that takes quadratic time."""


def make_ratio(
    B: ArrayLike,
    W: ArrayLike,
    equalities: ArrayLike | None = None,
    inequalities: ArrayLike | None = None,
) -> Ratio:
    """The problem as its author meant it: without asymmetry, redundancy or tightness that is only rounding."""
    return as_ratio(*checked(B, W, equalities, inequalities))


def as_ratio(B: Floats, W: Floats, A: Floats, G: Floats) -> Ratio:
    """The same for matrices that have been `checked`."""
    return constrained(Ratio(B, W, A[:0], G[:0], np.ones(len(B), bool)), *cone_as_meant(A, G))


def cone_as_meant(A: Floats, G: Floats) -> tuple[Floats, Floats]:
    """Ax = 0 and Gx >= 0 on x >= 0, with the constraints that are tight up to rounding as equalities."""
    rows = np.vstack([A, G])
    given = Constraints(rows, np.zeros(len(rows)), np.arange(len(rows)) < len(A))
    meant = as_meant(given, signed=np.ones(rows.shape[1], bool))
    return meant.rows[meant.equality], meant.rows[~meant.equality]


def checked(
    B: ArrayLike, W: ArrayLike, equalities: ArrayLike | None, inequalities: ArrayLike | None
) -> tuple[Floats, Floats, Floats, Floats]:
    """Validated copies of B, W, A and G."""
    B, W = as_finite(B, "B", 2), as_finite(W, "W", 2)
    n = len(B)
    if not n or B.shape != (n, n) or W.shape != (n, n):
        raise InputError(f"B and W must be square, of one size and not empty; got {B.shape} and {W.shape}.")
    check_size(n)
    # B is often found as a difference, total - W, and so carries rounding of W's size.
    b, w = np.abs(B.diagonal()), np.abs(W.diagonal())
    if not all(1e-130 <= size <= 1e130 for size in (b.max(), w.max(), *w[w > 0]) if size):
        raise InputError("The diagonals of B and W must be 0 or from 1e-130 to 1e130; rescale them.")
    B, W = _semidefinite(B, "B", b + 1e-3 * w), _semidefinite(W, "W", w + 1e-5 * b * (w < 1e-15 * b))
    return B, W, _rows(equalities, "equalities", n), _rows(inequalities, "inequalities", n)


def constrained(ratio: Ratio, equalities: Floats, inequalities: Floats) -> Ratio:
    """With more constraints. Two inequalities that are opposite to rounding become an equality, and a row that
    the equalities give to rounding is left out."""
    if not len(equalities) and not len(inequalities):
        return ratio
    A, G = (
        np.vstack([old, new[new.any(axis=1)]])
        for old, new in ((ratio.A, equalities), (ratio.G, inequalities))
    )
    units = G / np.abs(G).max(axis=1, keepdims=True)
    probes = units @ np.cos(np.arange(units.shape[1]))
    opposite = []
    for i in range(len(G) if len(G) <= MOST_COMPARED else 0):
        later = units[i + 1 :][np.abs(probes[i] + probes[i + 1 :]) < 1e-9]
        if len(later) and np.isclose(units[i], -later, rtol=8 * EPS, atol=0).all(axis=1).any():
            opposite.append(i)
    A = np.vstack([A, G[opposite]])
    A = A[independent(A)]
    if len(A):
        G = G[[len(independent(np.vstack([A, row]))) > len(A) for row in G]]
    return replace(ratio, A=A, G=G)


def check_size(n: int) -> None:
    if n > MOST_COEFFICIENTS:
        raise InputError(
            f"The problem has {n:,} coefficients, over the limit of {MOST_COEFFICIENTS:,}; use fewer."
        )


def _semidefinite(matrix: Floats, name: str, size: Floats) -> Floats:
    scale = np.where(size > 0, size, TINY) ** -0.5
    if not np.array_equal(matrix, matrix.T):
        skew = np.abs(matrix - matrix.T) * scale * scale[:, None]
        i, j = np.unravel_index(skew.argmax(), skew.shape)
        if skew[i, j] > 1e-8:
            raise InputError(
                f"{name} is not symmetric: {name}[{i}, {j}] is {matrix[i, j]:.10g} but {name}[{j}, {i}] is "
                f"{matrix[j, i]:.10g}. If that is intended, pass ({name} + {name}.T) / 2."
            )
    symmetric: Floats = (matrix + matrix.T) / 2
    if cholesky(symmetric * scale * scale[:, None], -1e-9) is None:
        raise InputError(
            f"{name} is not positive semidefinite: its least eigenvalue is {np.linalg.eigvalsh(symmetric)[0]:.3g}. "
            "Pass a matrix of sums of squares and products, at full precision."
        )
    return symmetric


def _rows(given: ArrayLike | None, name: str, n: int) -> Floats:
    rows = as_finite([] if given is None else given, name)
    rows = np.atleast_2d(rows) if rows.size else np.zeros((0, n))
    if rows.ndim != 2 or rows.shape[1] != n:
        raise InputError(f"{name} must have one row per constraint and {n} columns; got shape {rows.shape}.")
    return rows.copy()
