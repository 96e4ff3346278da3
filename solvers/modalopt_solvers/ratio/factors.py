"""Factorisations that pass a `checkpoint` every few tenths of a second, however large the matrix."""

from functools import partial

import numpy as np
from scipy.linalg import blas, lapack

from modalopt_solvers.arrays import EPS, Floats, Ints
from modalopt_solvers.background import waited_for
from modalopt_solvers.checker.arithmetic import FEW_STEPS, LARGEST_WHOLE, matrix_product, shifted_cholesky
from modalopt_solvers.clock import checkpoint
from modalopt_solvers.linalg import leading_columns

PIVOTS_AT_ONCE = 128
"""The pivoted factorisation updates the rest of the matrix after this many pivots."""
LARGEST_DENSE = 600
"""From more rows than this, a few eigenvectors are found sooner by Lanczos's iteration than by a reduction."""
LANCZOS_ACCURACY = 1e-12


def cholesky(matrix: Floats) -> Floats:
    """The lower factor of a symmetric matrix, in the order that LAPACK reads without a copy."""
    root = shifted_cholesky(matrix.T, 0)
    if root is None:
        raise np.linalg.LinAlgError("the matrix is not positive definite")
    return np.asfortranarray(root)


def triangular_solve(root: Floats, right: Floats, *, transposed: bool = False) -> Floats:
    """The X with `root` X = `right` for a lower triangle, or with its transpose in its place."""
    width = 1 + int(2 * FEW_STEPS / max(root.size, 1))
    if right.shape[1] <= width:
        whole: Floats = blas.dtrsm(1.0, root, right, lower=1, trans_a=transposed)
        return whole
    solution = np.empty(right.shape, order="F")
    for start in range(0, right.shape[1], width):
        checkpoint()
        columns = slice(start, start + width)
        solution[:, columns] = blas.dtrsm(1.0, root, right[:, columns], lower=1, trans_a=transposed)
    return solution


def stoppable_eigenvalues(matrix: Floats) -> Floats:
    """Those of a symmetric matrix, in rising order."""
    return np.asarray(waited_for(partial(np.linalg.eigvalsh, matrix), len(matrix) ** 3 / 4))


def generalized_eigenvalues(matrix: Floats, metric: Floats) -> Floats:
    """The same for the pencil of a symmetric matrix and a positive definite one."""
    root = cholesky(metric)
    return stoppable_eigenvalues(triangular_solve(root, triangular_solve(root, matrix).T))


def pivoted_cholesky(matrix: Floats, least_pivot: float) -> tuple[Floats, Ints]:
    """F with F'F near a semidefinite matrix, and its pivots. Their columns of F are an upper triangle."""
    if len(matrix) > LARGEST_WHOLE:
        return _pivoted_by_panels(matrix, least_pivot)
    packed, order, rank, _ = lapack.dpstrf(matrix.T, tol=least_pivot, lower=1)
    factor = np.empty((rank, len(matrix)))
    factor[:, order - 1] = np.triu(packed[:, :rank].T)  # LAPACK counts from 1.
    return factor, order[:rank] - 1


def _pivoted_by_panels(matrix: Floats, least_pivot: float) -> tuple[Floats, Ints]:
    """A matrix of low rank is done within the first panel, and only a few of its rows are read."""
    n = len(matrix)
    rest, diagonal, left = matrix, matrix.diagonal().copy(), np.arange(n)
    panels: list[Floats] = []
    pivots: list[int] = []
    while True:
        checkpoint()
        panel = np.zeros((PIVOTS_AT_ONCE, len(left)))
        is_open = np.ones(len(left), bool)
        count = 0
        while count < PIVOTS_AT_ONCE and diagonal.max(initial=0) > least_pivot:
            pivot = int(diagonal.argmax())
            root = np.sqrt(diagonal[pivot])
            panel[count] = np.where(is_open, rest[pivot] - panel[:count, pivot] @ panel[:count], 0) / root
            panel[count, pivot] = root
            diagonal -= panel[count] ** 2
            diagonal[pivot], is_open[pivot] = 0, False
            pivots.append(left[pivot])
            count += 1
        panels.append(np.zeros((count, n)))
        panels[-1][:, left] = panel[:count]
        if count < PIVOTS_AT_ONCE:
            return np.vstack(panels), np.array(pivots, np.int64)
        still = np.flatnonzero(is_open)
        left, diagonal, panel = left[still], diagonal[still], panel[:, still]
        rest = rest.take(still, 0).take(still, 1)
        rest -= matrix_product(panel.T.copy(), panel)


def kernel(semidefinite: Floats) -> Floats:
    """Orthonormal columns on which the matrix vanishes to rounding. They are sparse where that is possible."""
    n = len(semidefinite)
    factor, pivots = pivoted_cholesky(semidefinite, 8 * EPS * n * semidefinite.diagonal().max(initial=0))
    free = np.setdiff1d(np.arange(n), pivots)
    basis = np.zeros((n, len(free)))
    basis[free, np.arange(len(free))] = 1
    if not len(free) or not len(pivots):
        return basis
    basis[pivots] = -triangular_solve(factor[:, pivots].T, factor[:, free], transposed=True)
    return triangular_solve(cholesky(matrix_product(basis.T, basis)), basis.T).T


def leading_pairs(root: Floats, factor: Floats, count: int) -> tuple[Floats, Floats]:
    """The largest eigenvalues of F (LL')^-1 F', in falling order, and their eigenvectors as rows."""
    from scipy.sparse.linalg import ArpackError, LinearOperator, eigsh

    def times(vector: Floats) -> Floats:
        checkpoint()
        whitened = blas.dtrsv(root, vector @ factor, lower=1)
        image: Floats = factor @ blas.dtrsv(root, whitened, lower=1, trans=1)
        return image

    rank = len(factor)
    root = np.asfortranarray(root)
    operator = LinearOperator((rank, rank), times, dtype=float)
    start = np.cos(np.arange(rank) ** 2)  # It has no pattern, and is the same in every run.
    try:
        values, vectors = eigsh(operator, count, which="LA", v0=start, tol=LANCZOS_ACCURACY)
    except ArpackError as error:
        raise np.linalg.LinAlgError("Lanczos's iteration did not converge") from error
    return values[::-1], vectors.T[::-1]


def separated_columns(rows: Floats) -> Ints:
    """`leading_columns`, for which the time limit does not wait."""
    return waited_for(partial(leading_columns, rows), rows.size * len(rows))


def eigenpairs(symmetric: Floats) -> tuple[Floats, Floats]:
    """`np.linalg.eigh`, for which the time limit does not wait."""
    values, vectors = waited_for(partial(np.linalg.eigh, symmetric), len(symmetric) ** 3 / 4)
    return values, vectors
