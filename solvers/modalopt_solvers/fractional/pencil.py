"""The floating-point view of a reduced problem: its spectrum, its symmetry and its singularity."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.linalg import blas, lapack

from modalopt_solvers.arrays import EPS, Array, Floats, Ints
from modalopt_solvers.checker.cone import Cone
from modalopt_solvers.fractional.projection import Projector

INWARD = 1e-9
"""A relative step that is far above rounding, and too short to matter to a gap."""


class Spectrum(NamedTuple):
    """B = sum f f' over the rows f of `directions`, which are orthogonal in W's inverse. Largest first."""

    values: Floats
    directions: Floats


class Shield(NamedTuple):
    """A definite matrix that is at most W on the cone, with the multipliers that prove it so."""

    within: Floats
    arrays: dict[str, Array]
    spectrum: Spectrum


class Mirror(NamedTuple):
    """A signed permutation that keeps the cone and, to rounding, both forms."""

    order: Ints
    signs: Floats

    def __call__(self, x: Floats) -> Floats:
        return x.take(self.order, -1) * self.signs


def definite_factor(matrix: Floats, shift: float = 0) -> Floats | None:
    """The lower Cholesky factor of `matrix` + `shift` I, with junk above the diagonal, or None."""
    shifted = matrix.copy()
    np.fill_diagonal(shifted, matrix.diagonal() + shift)
    factor, failed = lapack.dpotrf(shifted.T, lower=1, clean=0, overwrite_a=1)
    return None if failed else factor


def is_singular(within: Floats) -> bool:
    return definite_factor(within, -1e-9) is None


class Pencil:
    def __init__(self, cone: Cone, singular: bool) -> None:
        self.between, self.within, self.rows = cone.between.mid, cone.within.mid, cone.rows.mid
        self.signed, self.size, self.singular = cone.signed, len(cone.signed), singular
        ridge = 4 * EPS * self.size if singular else 0
        while singular and definite_factor(self.within, ridge / 2) is None:
            ridge *= 4
        self.regular = self.within + ridge * np.eye(self.size) if singular else self.within
        """W, with the least ridge that makes the search's QPs convex. No bound rests on it."""
        self.project = Projector(self.regular, self.rows, self.signed)
        self.factor = _low_rank_factor(self.between)
        self.spectrum = self._spectrum(self.regular)

    @cached_property
    def normals(self) -> Floats:
        """Every inequality as a row: the signed coordinates, then the cone's rows."""
        return np.vstack([np.eye(self.size)[self.signed], self.rows])

    @cached_property
    def mirror(self) -> Mirror | None:
        """The swap of the two halves of the signed coordinates, with the free ones negated, if it is a symmetry."""
        signed = np.flatnonzero(self.signed)
        if len(self.rows) or len(signed) % 2:
            return None
        order = np.arange(self.size)
        order[signed] = np.roll(signed, len(signed) // 2)
        mirror, probe = Mirror(order, np.where(self.signed, 1.0, -1.0)), np.cos(np.arange(self.size) ** 2)
        for form in (self.between, self.within):
            image = form @ probe
            if np.abs(form @ mirror(probe) - mirror(image)).max() > 1e-11 * np.abs(image).max():
                return None
        return mirror

    def ratio(self, x: Floats) -> float:
        """The ratio at x, and -inf at 0."""
        bottom, top = x @ self.regular @ x, self.factor @ x
        return float(top @ top / bottom) if bottom > 0 else -np.inf

    def inner_neighbour(self, x: Floats) -> Floats | None:
        """A point just inside the inequalities that are tight at x, if they have an interior.

        Where more rounded rows meet than there are coordinates, no exactly feasible point need lie on them all.
        """
        if not len(self.rows):
            return None
        from scipy.optimize import nnls

        step = INWARD * np.abs(x).max()
        tight = self.normals[self.normals @ x < step]
        if not len(tight):
            return None
        # The shortest convex combination of the normals makes a positive product with each of them.
        try:
            shares, _ = nnls(np.c_[tight, np.ones(len(tight))].T, np.r_[np.zeros(self.size), 1])
        except RuntimeError:
            return None
        direction: Floats = shares @ tight
        size = np.abs(direction).max()
        return x + step * direction / size if size > INWARD else None

    def shield(self, loss: float) -> Shield:
        """Trade the fraction `loss` of a singular W for a ridge.

        If Ww = H'q with q > 0, then (q'Hx)^2 <= w'Ww x'Wx. Taking a small multiple of the products in that
        square away from W, and leaving its pure squares out, costs little and adds H' diag(q^2) H.
        """
        if self.singular and len(self.normals):
            q, point = inner_dual(self.project, self.normals)
            # Where the inequalities force each other to be tight, w is 0 and the products cost nothing.
            products = cross_products(q) * (loss / max(float(point @ self.regular @ point), loss))
            within = self.within - self.normals.T @ products @ self.normals
            if definite_factor(within) is not None:
                return Shield(within, product_arrays(products), self._spectrum(within))
        return Shield(self.regular, {}, self.spectrum)

    def _spectrum(self, within: Floats) -> Spectrum:
        whitened = blas.dtrsm(1.0, definite_factor(within), self.factor.T, lower=1)
        values, vectors = np.linalg.eigh(whitened.T @ whitened)
        return Spectrum(values[::-1], vectors.T[::-1] @ self.factor)


def inner_dual(project: Projector, normals: Floats) -> tuple[Floats, Floats]:
    """q >= 1 and a point w of the cone with Pw = H'q. The point is 0 if a pointed cone holds no other."""
    point, multipliers, state = project(normals.sum(axis=0))
    return 1 + np.r_[np.maximum(-state[: len(point)][project.signed], 0), multipliers], point


def product_arrays(products: Floats) -> dict[str, Array]:
    """Multipliers N as a leaf stores them, without their rows of zeros."""
    among = np.flatnonzero(products.any(axis=1))
    return {"among": among, "products": products[np.ix_(among, among)]}


def cross_products(q: Floats) -> Floats:
    products = np.outer(q, q)
    np.fill_diagonal(products, 0)
    return products


def _low_rank_factor(between: Floats) -> Floats:
    """F with F'F = B to rounding, and at least one row. Class means give B a low rank."""
    largest = between.diagonal().max()
    if not largest > 0:
        return np.zeros((1, len(between)))
    packed, order, rank, _ = lapack.dpstrf(between.T, tol=1e-14 * largest, lower=1)
    factor = np.empty((rank, len(between)))
    factor[:, order - 1] = np.triu(packed[:, :rank].T)
    return factor
