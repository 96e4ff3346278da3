"""The two projections that the alternating direction method takes in turn: on the moments, and on the cuts."""

import numpy as np
from scipy import sparse
from scipy.linalg import get_lapack_funcs

from modalopt_solvers.arrays import Array, Floats, Ints
from modalopt_solvers.background import waited_for
from modalopt_solvers.checker.arithmetic import matrix_product
from modalopt_solvers.program.ascent import stoppable_eigh
from modalopt_solvers.program.cuts import Ranges

DENSE = 0.1
FEW_COORDINATES = 64
"""Normals with more than this share of entries, or no more coordinates than this, are held as a dense matrix."""
SPARE_EIGENVALUES = 2
FEW_EIGENVALUES = 0.22
"""Only as many eigenvalues as the last rank and these spare ones are computed, if they are below this share of all."""
MOST_UNSTOPPABLE = 600
"""scipy's routines are quicker than numpy's but hold the interpreter lock, for a tenth of a second at this size."""
STEPS_AT_ONCE = 40
"""A matrix product makes about this many multiplications in the time of one step of an eigenproblem."""
TRIANGLE_STEPS = 3
"""The projection on the triangles is only approached, from where the last iteration left it."""
TRIANGLE_STEP = 1.5
"""Projected gradient steps converge below 2."""


class Moments:
    """The semidefinite matrices Y of trace 1, in a `basis` where the `rows` have orthonormal columns."""

    def __init__(self, rows: Floats, basis: Floats, precision: type[np.floating]) -> None:
        self.precision = precision
        self.basis, self.whitened = basis.astype(precision), matrix_product(rows, basis).astype(precision)
        is_dense = len(basis) <= FEW_COORDINATES or np.count_nonzero(rows) > DENSE * rows.size
        self.columns = None if is_dense else sparse.csr_array(rows.T.astype(precision))
        self.rank = len(basis)

    def nearest(self, products: Array, cost: Array) -> Array:
        """F, for which FF' is the Y whose products are nearest to these, at this cost."""
        target = waited_for(lambda: self._pulled_back(products), products.size * len(cost) / STEPS_AT_ONCE)
        target -= cost
        for count in (self.rank + SPARE_EIGENVALUES, len(target)):
            values, vectors = _leading(target, count)
            shifts = (values.cumsum() - 1) / np.arange(1, len(values) + 1, dtype=self.precision)
            rank = self.rank = int(np.count_nonzero(values > shifts))
            if rank < len(values) or len(values) == len(target):
                break
        factor: Array = vectors[:, :rank] * np.sqrt(values[:rank] - shifts[rank - 1])
        return factor

    def products(self, factor: Array) -> Array:
        image = self.whitened @ factor
        return np.asarray(waited_for(lambda: image @ image.T, image.size * len(image) / STEPS_AT_ONCE))

    def _pulled_back(self, products: Array) -> Array:
        """H'PH, for the whitened rows H."""
        if self.columns is None:
            return np.asarray(self.whitened.T @ products @ self.whitened)
        return np.asarray(self.basis.T @ (self.columns @ (self.columns @ products).T) @ self.basis)


def _leading(matrix: Array, count: int) -> tuple[Array, Array]:
    """At least this many of the highest eigenvalues, in falling order, and their vectors."""
    size = len(matrix)
    if size > MOST_UNSTOPPABLE:
        values, vectors = stoppable_eigh(matrix)
        return values[::-1], vectors[:, ::-1]
    some, every = get_lapack_funcs(("syevr", "syevd"), dtype=matrix.dtype)
    if count <= FEW_EIGENVALUES * size:
        values, vectors, found, _, failed = some(matrix, range="I", il=size - count + 1, iu=size)
        if found == count and not failed:
            return values[count - 1 :: -1], vectors[:, count - 1 :: -1]
    values, vectors, failed = every(matrix)
    if failed:
        raise np.linalg.LinAlgError("the eigenvalues did not converge")
    return values[::-1], vectors[:, ::-1]


class Triangles:
    """Triangle inequalities, each on three entries of the symmetric matrix of products."""

    SIGNS = np.array([1.0, 1.0, -1.0])

    def __init__(self, triangles: Ints, ranges: Ranges, normals: int) -> None:
        sides = ranges.normals.ravel()
        a, c, d = triangles.T
        first, second = sides[np.column_stack([a, a ^ 1, c])], sides[np.column_stack([c, d, d])]
        low, high = np.minimum(first, second), np.maximum(first, second)
        self.entries, places = np.unique(low * normals + high, return_inverse=True)
        self.mirrored = self.entries % normals * normals + self.entries // normals
        self.places = places.reshape(-1, 3)
        # With these lengths of step, all the triangles can move at once.
        self.steps = TRIANGLE_STEP / np.bincount(self.places.ravel())[self.places].sum(axis=1)

    def project(self, split: Floats, multipliers: Floats) -> tuple[Floats, Floats]:
        """Nearly the nearest products that are at least 0 and satisfy the triangles, with better multipliers."""
        if len(multipliers):
            given = split.ravel()[self.entries]
            for _ in range(TRIANGLE_STEPS):
                values = np.maximum(given + self._pull(multipliers), 0)
                multipliers = np.maximum(multipliers - self.steps * (values[self.places] @ self.SIGNS), 0)
        return np.maximum(self.shifted(split, multipliers), 0), multipliers

    def shifted(self, split: Floats, multipliers: Floats) -> Floats:
        if not len(multipliers):
            return split
        shifted, pull = split.ravel().copy(), self._pull(multipliers)
        shifted[self.entries] += pull
        shifted[self.mirrored] += pull
        return shifted.reshape(split.shape)

    def _pull(self, multipliers: Floats) -> Floats:
        pulls = (multipliers[:, None] * self.SIGNS).ravel()
        return np.asarray(np.bincount(self.places.ravel(), pulls, len(self.entries)), float)
