"""The lowest eigenpairs of a symmetric matrix that changes a little from one call to the next."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import lapack

from modalopt_solvers.clock import checkpoint

Singles = NDArray[np.float32]
Preconditioner = Callable[[Singles], Singles]
"""Multiplies some columns by a rough inverse of the matrix."""

SPARE_VECTORS = 4
"""This many more are followed than are needed, so that an eigenvalue which falls is seen coming."""
MOST_VECTORS = 100
"""The cap keeps a step short. Tables with 20 classes need about 40."""
LARGEST_REDUCED = 1200
"""LAPACK cannot be interrupted, and takes over a tenth of a second for the eigenvectors of a larger matrix."""
FRESH_VECTORS = 16
FRESH_STEPS = 10
"""For a larger one, this many random vectors join the block instead, for this many steps."""


class Subspace:
    """A block of vectors, which each call improves by one preconditioned Rayleigh-Ritz step.

    They are orthogonal to the orthonormal columns of `excluded`.
    """

    def __init__(self, vectors: Singles, excluded: Singles, preconditioner: Preconditioner) -> None:
        self.excluded, self.preconditioner = excluded, preconditioner
        self.vectors = _beside(excluded, vectors[:, :MOST_VECTORS])
        """After a step, the Ritz vectors, lowest first."""

    def step(self, matrix: Singles) -> Singles:
        """The Ritz values, in rising order, on the span of the vectors and their residuals."""
        images = matrix @ self.vectors
        known = np.concatenate([self.excluded, self.vectors], axis=1)
        residuals = images - known @ (known.T @ images)
        further = _beside(known, self.preconditioner(residuals))
        basis = np.concatenate([self.vectors, further], axis=1)
        images = np.concatenate([images, matrix @ further], axis=1)
        values: Singles
        values, rotation, failed = lapack.ssyevd(basis.T @ images)
        if failed or not np.isfinite(values).all():
            raise np.linalg.LinAlgError("the eigenvalues did not converge")
        self.vectors = basis @ rotation
        return values

    def keep(self, needed: int) -> None:
        self.vectors = self.vectors[:, : min(needed + SPARE_VECTORS, MOST_VECTORS)]

    def renew(self, matrix: Singles) -> None:
        """Look for the lowest eigenvectors afresh, since the steps can overlook one."""
        if len(matrix) > LARGEST_REDUCED:
            self._add_random_vectors(matrix)
        else:
            self._take_true_vectors(matrix)

    def _add_random_vectors(self, matrix: Singles) -> None:
        count = self.vectors.shape[1]
        fresh = np.random.default_rng(count).standard_normal((len(matrix), FRESH_VECTORS), np.float32)
        self.vectors = _beside(self.excluded, np.concatenate([self.vectors, fresh], axis=1))
        for _ in range(FRESH_STEPS):
            checkpoint()
            self.step(matrix)
            self.vectors = self.vectors[:, : count + FRESH_VECTORS]

    def _take_true_vectors(self, matrix: Singles) -> None:
        excluded = self.excluded
        inner = matrix - excluded @ (excluded.T @ matrix)
        inner -= (inner @ excluded - np.linalg.norm(matrix) * excluded) @ excluded.T
        _, vectors, *_ = lapack.ssyevr(inner, range="I", il=1, iu=max(self.vectors.shape[1], 1))
        self.vectors = _beside(excluded, vectors)


def _beside(known: Singles, vectors: Singles) -> Singles:
    """Orthonormal columns that extend those `known` to span the vectors too, as far as there is room.

    Householder's reflections give such columns even where the vectors depend on each other.
    """
    columns = np.concatenate([known, vectors], axis=1)
    reflections, factors, *_ = lapack.sgeqrf(columns[:, : len(columns)], overwrite_a=1)
    basis: Singles = lapack.sorgqr(reflections, factors, overwrite_a=1)[0]
    return basis[:, known.shape[1] :]
