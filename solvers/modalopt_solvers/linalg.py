"""Floating-point linear algebra that several solvers need. No proof rests on it."""

import numpy as np
from scipy.linalg import qr

from modalopt_solvers.arrays import EPS, Floats, Ints


def null_space(rows: Floats, tolerance: float) -> Floats:
    """Orthonormal columns on which `rows` vanish. Singular values up to the absolute `tolerance` count as 0."""
    _, values, vectors = np.linalg.svd(rows)
    rank = np.count_nonzero(values > tolerance)
    basis: Floats = vectors[rank:].T
    return basis


def leading_columns(rows: Floats) -> Ints:
    """The positions of as many well-separated columns as there are rows."""
    _, order = qr(rows, mode="r", pivoting=True)
    return np.asarray(order[: len(rows)], np.int64)


def independent_rows(rows: Floats) -> Ints:
    """The positions of some rows that give the others to rounding, whatever the scales of the columns."""
    if len(rows) < 2:
        return np.arange(len(rows))
    matrix = equilibrated(rows[:, rows.any(axis=0)])
    triangle, order = qr(matrix.T, mode="r", pivoting=True)
    pivots = np.abs(triangle.diagonal())
    rounding = 4 * EPS * max(matrix.shape) * pivots[0]
    rank = np.count_nonzero(pivots > rounding)
    return np.sort(order[:rank]).astype(np.int64)


def equilibrated(rows: Floats) -> Floats:
    """The matrix scaled so that the largest entry of each row, and then of each column, has size 1."""
    matrix: Floats = rows / np.abs(rows).max(axis=1, keepdims=True)
    matrix /= np.abs(matrix).max(axis=0)
    return matrix
