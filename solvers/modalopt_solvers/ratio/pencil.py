"""The floating-point view of a reduced problem: its spectrum, and what is done about a singular W."""

import copy
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from modalopt_solvers.arrays import EPS, Array, Bools, Floats
from modalopt_solvers.checker.arithmetic import matrix_product, shifted_cholesky
from modalopt_solvers.checker.ratio.cone import Cone
from modalopt_solvers.forms.ratio import cone_normals
from modalopt_solvers.ratio.factors import (
    LARGEST_DENSE,
    cholesky,
    leading_pairs,
    pivoted_cholesky,
    triangular_solve,
)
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
IDLE_LOSS = 0.05
"""The loss on coordinates that the solution leaves at 0. More could lift another local maximum above it."""
REMEMBERED = 8
"""The regularisations of this many losses are kept for a small problem, whose leaves ask for them again."""
LEADING = 14
"""If B has a high rank, only this many eigenvalues are found. That is more than a cover can have directions."""


class Spectrum(NamedTuple):
    """The leading terms of B = sum f f', largest first. The f are `directions`, orthogonal in W's inverse."""

    values: Floats
    directions: Floats


class Regularisation(NamedTuple):
    """A definite matrix that is at most W on the cone, with the multipliers that prove it so."""

    within: Floats
    arrays: dict[str, Array]
    spectrum: Spectrum
    loss: float = 0
    """The largest share of W that it gives up."""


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
        self._regularisations: dict[float, Regularisation] = {}
        self._on_idle: dict[bytes, Regularisation] = {}

    @cached_property
    def spectrum(self) -> Spectrum:
        return self._spectrum(self.regular)

    @cached_property
    def normals(self) -> Floats:
        return cone_normals(self.signed, self.rows)

    @cached_property
    def ill_conditioned(self) -> bool:
        return not eigenvalues_exceed(self.within, ILL_CONDITIONED)

    def cut_by(self, branches: Floats) -> Self:
        """For a local search in the cone with these further rows. It shares the matrices with this one."""
        if not len(branches):
            return self
        pencil = copy.copy(self)
        pencil.rows, pencil.mirror = np.vstack([self.rows, branches]), None
        pencil.normals = np.vstack([self.normals, branches])
        pencil.project = Projector(self.regular, pencil.rows, self.signed)
        return pencil

    def ratio(self, x: Floats) -> float:
        """The ratio at x, and -inf at 0."""
        image = self.factor @ x
        bottom = x @ self.regular @ x
        return float(image @ image / bottom) if bottom > 0 else -np.inf

    def multiplied(self, products: Floats, branches: Floats) -> Floats:
        """H'NH on the cone with the further rows `branches`. The rows of H that are coordinates cost no product."""
        rows, signs = np.vstack([self.rows, branches]), np.count_nonzero(self.signed)
        if signs == self.size:
            form = products[:signs, :signs].copy()
        else:
            form = np.zeros((self.size, self.size))
            form[np.ix_(self.signed, self.signed)] = products[:signs, :signs]
        if len(rows):
            half = matrix_product(rows.T, products[signs:, signs:]) / 2
            half[self.signed] += products[:signs, signs:]
            mixed = matrix_product(half, rows)
            form += mixed + mixed.T
        return form

    def inner_neighbour(self, x: Floats) -> Floats | None:
        """A point just inside the inequalities that are tight at x, if they have an interior.

        Where more rounded rows meet than there are coordinates, no exactly feasible point need lie on them all.
        """
        if not len(self.rows):
            return None
        step = INWARD * np.abs(x).max()
        tight = self.normals[self.normals @ x < step]
        if not len(tight):
            return None
        direction = _inward_by_projection(tight) if self.project.is_large else _inward(tight)
        size = np.abs(direction).max()
        return x + step * direction / size if size > INWARD else None

    def regularised(self, loss: float) -> Regularisation:
        """Trade the fraction `loss` of a singular W for a ridge.

        If Ww = H'q with q > 0, then (q'Hx)^2 <= w'Ww x'Wx. Taking a small multiple of the products in that
        square away from W, and leaving its pure squares out, costs little and adds H' diag(q^2) H.
        """
        if not self.singular or not (self.signed.any() or len(self.rows)):
            return Regularisation(self.regular, {}, self.spectrum)
        loss = min(loss, LARGEST_LOSS)
        if loss not in self._regularisations:
            if len(self._regularisations) == REMEMBERED or self.project.is_large:
                self._regularisations.clear()
            self._regularisations[loss] = self._regularised(loss, *self._inner_dual)
        return self._regularisations[loss]

    def drowns(self, loss: float) -> bool:
        """Whether the ridge for this loss is below the rounding that the checker allows for."""
        _, point = self._inner_dual
        return bool(loss < self.size**2 * EPS * (point @ self.regular @ point))

    def regularised_on(self, idle: Bools) -> Regularisation:
        """The same with q = 0 outside some signed coordinates, on a cone with no rows.

        It costs nothing at a point that is 0 on them, and little nearby. So the loss need not shrink with the gap.
        """
        key = idle.tobytes()
        if key not in self._on_idle:
            of_idle, point = inner_dual(Projector(self.regular, self.rows, idle))
            q = np.zeros(np.count_nonzero(self.signed))
            q[idle[self.signed]] = of_idle
            self._on_idle = {key: self._regularised(IDLE_LOSS, q, point)}
        return self._on_idle[key]

    def _regularised(self, loss: float, q: Floats, point: Floats) -> Regularisation:
        # Where the inequalities force each other to be tight, w is 0 and the products cost nothing.
        share = loss / max(float(point @ self.regular @ point), loss)
        of_signs, of_rows = np.split(q, [np.count_nonzero(self.signed)])
        weighted = self.rows * of_rows[:, None]
        total = weighted.sum(axis=0)
        total[self.signed] += of_signs
        within = self.within - np.outer(share * total, total)
        if len(weighted):
            within += matrix_product(share * weighted.T, weighted)
        within[self.signed, self.signed] += share * of_signs**2
        try:
            spectrum = self._spectrum(within)
        except np.linalg.LinAlgError:
            return Regularisation(self.regular, {}, self.spectrum)
        return Regularisation(within, product_arrays(cross_products(q) * share), spectrum, loss)

    @cached_property
    def _inner_dual(self) -> tuple[Floats, Floats]:
        return inner_dual(self.project)

    def _spectrum(self, within: Floats) -> Spectrum:
        root = cholesky(within)
        if len(self.factor) > LARGEST_DENSE:
            values, vectors = leading_pairs(root, self.factor, LEADING)
            return Spectrum(values, vectors @ self.factor)
        whitened = triangular_solve(root, self.factor.T)
        values, vectors = np.linalg.eigh(whitened.T @ whitened)
        return Spectrum(values[::-1], vectors.T[::-1] @ self.factor)


def inner_dual(project: Projector) -> tuple[Floats, Floats]:
    """q >= 1 and a point w of the cone with Pw = H'q. The point is 0 if a pointed cone holds no other."""
    point, of_rows, state = project(project.signed + project.rows.sum(axis=0))
    of_signs = np.maximum(-state[: len(point)][project.signed], 0)
    return 1 + np.r_[of_signs, of_rows], point


def _inward(normals: Floats) -> Floats:
    """The shortest convex combination of the normals, which makes a positive product with each of them, or 0."""
    from scipy.optimize import nnls

    count, size = normals.shape
    try:
        shares, _ = nnls(np.c_[normals, np.ones(count)].T, np.r_[np.zeros(size), 1])
    except RuntimeError:
        return np.zeros(size)
    direction: Floats = shares @ normals
    return direction


def _inward_by_projection(normals: Floats) -> Floats:
    """The same up to scale, for many normals: the d in the point of the cone Hd >= t that is nearest to (0, 1)."""
    count, size = normals.shape
    project = Projector(np.eye(size + 1), np.c_[normals, -np.ones(count)], np.zeros(size + 1, bool))
    return project(np.r_[np.zeros(size), 1]).point[:size]


def product_arrays(products: Floats) -> dict[str, Array]:
    """Multipliers N as a leaf stores them, without their rows of zeros."""
    among = np.flatnonzero(products.any(axis=1))
    if len(among) == len(products):
        return {"among": among, "products": products}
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
    regular = within.copy()
    np.fill_diagonal(regular, within.diagonal() + ridge)
    return regular


def _low_rank_factor(between: Floats) -> Floats:
    """F with F'F = B to rounding, and at least one row. Class means give B a low rank."""
    largest = between.diagonal().max()
    if not largest > 0:
        return np.zeros((1, len(between)))
    factor, _ = pivoted_cholesky(between, LOW_RANK * largest)
    return factor
