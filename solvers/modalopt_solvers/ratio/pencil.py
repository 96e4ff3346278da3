"""The floating-point view of a reduced problem: its spectrum, and what is done about a singular W."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.linalg import blas, lapack

from modalopt_solvers.arrays import EPS, Array, Floats
from modalopt_solvers.checker.arithmetic import shifted_cholesky
from modalopt_solvers.checker.ratio.cone import Cone
from modalopt_solvers.forms.ratio import cone_normals
from modalopt_solvers.ratio.mirror import Mirror
from modalopt_solvers.ratio.projection import Projector

INWARD = 1e-9
"""A relative step that is far above rounding, and too short to matter to a gap."""
SINGULAR = 1e-9
"""With a unit diagonal, W counts as singular if an eigenvalue is below this: a proof would drown in rounding."""
ILL_CONDITIONED = 1e-5
"""With an eigenvalue below this, rounding may already keep a proof from the usual gap."""
LOW_RANK = 1e-14
"""A pivot of B below this share of its largest diagonal entry is rounding."""
LARGEST_LOSS = 0.5
"""A regularisation never gives up more than this share of W."""


class Spectrum(NamedTuple):
    """B = sum f f' over the rows f of `directions`, which are orthogonal in W's inverse. Largest first."""

    values: Floats
    directions: Floats


class Regularisation(NamedTuple):
    """A definite matrix that is at most W on the cone, with the multipliers that prove it so."""

    within: Floats
    arrays: dict[str, Array]
    spectrum: Spectrum


def eigenvalues_exceed(matrix: Floats, floor: float) -> bool:
    """A floating-point test, on which no proof rests."""
    return shifted_cholesky(matrix.T, floor) is not None


def is_singular(within: Floats) -> bool:
    return not eigenvalues_exceed(within, SINGULAR)


class Pencil:
    """The matrices (B, W) on a cone, with what the local search and the bounds all derive from them."""

    def __init__(self, cone: Cone, singular: bool, mirror: Mirror | None) -> None:
        self.between, self.within = cone.between.mid, cone.within.mid
        self.rows, self.signed = cone.rows.mid, cone.signed
        self.size = len(cone.signed)
        self.singular = singular
        self.mirror = mirror
        self.regular = _with_least_ridge(self.within) if singular else self.within
        """W, with the least ridge that makes the search's QPs convex. No bound rests on it."""
        self.project = Projector(self.regular, self.rows, self.signed)
        self.factor = _low_rank_factor(self.between)
        self.spectrum = self._spectrum(self.regular)

    @cached_property
    def normals(self) -> Floats:
        return cone_normals(self.signed, self.rows)

    @property
    def ill_conditioned(self) -> bool:
        return not eigenvalues_exceed(self.within, ILL_CONDITIONED)

    def ratio(self, x: Floats) -> float:
        """The ratio at x, and -inf at 0."""
        image = self.factor @ x
        bottom = x @ self.regular @ x
        return float(image @ image / bottom) if bottom > 0 else -np.inf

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

    def regularised(self, loss: float) -> Regularisation:
        """Trade the fraction `loss` of a singular W for a ridge.

        If Ww = H'q with q > 0, then (q'Hx)^2 <= w'Ww x'Wx. Taking a small multiple of the products in that
        square away from W, and leaving its pure squares out, costs little and adds H' diag(q^2) H.
        """
        if self.singular and len(self.normals):
            loss = min(loss, LARGEST_LOSS)
            q, point = inner_dual(self.project, self.normals)
            # Where the inequalities force each other to be tight, w is 0 and the products cost nothing.
            cost = max(float(point @ self.regular @ point), loss)
            products = cross_products(q) * (loss / cost)
            within = self.within - self.normals.T @ products @ self.normals
            if eigenvalues_exceed(within, 0):
                return Regularisation(within, product_arrays(products), self._spectrum(within))
        return Regularisation(self.regular, {}, self.spectrum)

    def _spectrum(self, within: Floats) -> Spectrum:
        root = shifted_cholesky(within.T, 0)
        whitened = blas.dtrsm(1.0, root, self.factor.T, lower=1)
        values, vectors = np.linalg.eigh(whitened.T @ whitened)
        return Spectrum(values[::-1], vectors.T[::-1] @ self.factor)


def inner_dual(project: Projector, normals: Floats) -> tuple[Floats, Floats]:
    """q >= 1 and a point w of the cone with Pw = H'q. The point is 0 if a pointed cone holds no other."""
    point, of_rows, state = project(normals.sum(axis=0))
    of_signs = np.maximum(-state[: len(point)][project.signed], 0)
    return 1 + np.r_[of_signs, of_rows], point


def product_arrays(products: Floats) -> dict[str, Array]:
    """Multipliers N as a leaf stores them, without their rows of zeros."""
    among = np.flatnonzero(products.any(axis=1))
    return {"among": among, "products": products[np.ix_(among, among)]}


def cross_products(q: Floats) -> Floats:
    """qq' without its diagonal."""
    products = np.outer(q, q)
    np.fill_diagonal(products, 0)
    return products


def _with_least_ridge(within: Floats) -> Floats:
    """W plus a ridge of the order of its rounding, half of which already makes it definite."""
    ridge = 4 * EPS * len(within)
    while not eigenvalues_exceed(within, -ridge / 2):
        ridge *= 4
    return within + ridge * np.eye(len(within))


def _low_rank_factor(between: Floats) -> Floats:
    """F with F'F = B to rounding, and at least one row. Class means give B a low rank."""
    largest = between.diagonal().max()
    if not largest > 0:
        return np.zeros((1, len(between)))
    packed, order, rank, _ = lapack.dpstrf(between.T, tol=LOW_RANK * largest, lower=1)
    factor = np.empty((rank, len(between)))
    factor[:, order - 1] = np.triu(packed[:, :rank].T)  # LAPACK counts from 1.
    return factor
