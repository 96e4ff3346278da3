"""The lowest eigenpairs of a symmetric matrix that changes a little from one call to the next."""

from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import lapack

from modalopt_solvers.background import waited_for

Singles = NDArray[np.float32]
Preconditioner = Callable[[Singles], Singles]
"""Multiplies some columns by a rough inverse of the matrix."""

SPARE_VECTORS = 4
"""This many more are followed than are needed, so that an eigenvalue which falls is seen coming."""
MOST_VECTORS = 100
"""The cap keeps a step short. Tables with 20 classes need about 40."""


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

    def renew(self, matrix: Singles) -> None:
        """Start again from the true eigenvectors, since the steps can overlook one."""
        excluded = self.excluded
        inner = matrix - excluded @ (excluded.T @ matrix)
        inner -= (inner @ excluded - np.linalg.norm(matrix) * excluded) @ excluded.T
        lowest = partial(lapack.ssyevr, inner, range="I", il=1, iu=max(self.vectors.shape[1], 1))
        _, vectors, *_ = waited_for(lowest, len(matrix) ** 3 / 8)
        self.vectors = _beside(excluded, vectors)

    def keep(self, needed: int) -> None:
        self.vectors = self.vectors[:, : min(needed + SPARE_VECTORS, MOST_VECTORS)]


def _beside(known: Singles, vectors: Singles) -> Singles:
    """Orthonormal columns that extend those `known` to span the vectors too, as far as there is room.

    Householder's reflections give such columns even where the vectors depend on each other.
    """
    columns = np.concatenate([known, vectors], axis=1)
    reflections, factors, *_ = lapack.sgeqrf(columns[:, : len(columns)], overwrite_a=1)
    basis: Singles = lapack.sorgqr(reflections, factors, overwrite_a=1)[0]
    return basis[:, known.shape[1] :]
