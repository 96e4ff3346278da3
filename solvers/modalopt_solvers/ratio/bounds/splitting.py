"""Douglas-Rachford splitting for the multipliers N >= 0 that give M - H'NH its largest least eigenvalue, the margin.

The state is N - P, where P stands for the products HXH' of the relaxation's moments X, and N and P are never both
positive. A step projects on the semidefinite X of a fixed trace. These have a low rank, so it needs only a few
eigenpairs, and costs the square of the size. The margin is taken away from the anchors, which M - H'NH sends to 0.

H holds every coordinate here, and a free one gets no multiplier. Single precision is enough, since N is fitted to
the anchors in double precision, and the margin absorbs all other errors.
"""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.linalg import blas, lapack

from modalopt_solvers.arrays import Array, Floats
from modalopt_solvers.clock import checkpoint
from modalopt_solvers.ratio.bounds.anchors import SAME_POINT, Anchor, Fit, largest_products
from modalopt_solvers.ratio.factors import cholesky
from modalopt_solvers.ratio.pencil import Pencil
from modalopt_solvers.ratio.subspace import MOST_VECTORS, SPARE_VECTORS, Preconditioner, Singles, Subspace

TRACE = 1.5
"""That of X at first, where W has a unit diagonal. It is the method's penalty: 0.5 and 4 take far more steps."""
SHRINKAGE = 0.3
LEAST_TRACE = 0.01
"""A smaller trace lets N settle sooner, but says less about the best margin."""
HEADROOM = 4e-3
SLIGHT_MASS = 0.05
"""An eigenvalue on which X has less than the second figure is lifted above the margin, by up to the first. Otherwise
one direction with a tiny margin would bring dozens down to its level, and the least error would make one negative."""
HEADROOM_SHARE = 0.05
"""The headroom is at most this share of W's mean on X."""
CROWDED = 0.5
"""With a regular W, only ties give X over this share of the full rank. Tables stay below a third."""
FEWEST_NEEDED = 20
"""A hard node follows this many eigenvectors even if X has a lower rank, since many then lie near the margin."""
FLAT = 0.01
"""If that mean is below this, W's null space has many eigenvalues near the margin, and all that can be are followed."""
BRANCH_LENGTH = 0.6
"""That of a branch's row. From about 2 on, the iteration stalls."""
DIVERGED = 100
"""Anchors that contradict each other can drive the state to over this many times M. It is then no use as a start."""
SWEEPS = 4
"""Two anchors share entries of N, so their fits take this many turns."""
OVERSHOOT = 1.75
"""Over-relaxation, which converges below 2."""
RIDGE = 0.1
"""The preconditioner is the inverse of W with this ridge, since N lifts W's smallest eigenvalues."""


class State(NamedTuple):
    """Where the method left off, on the whole matrix. It also serves a cone with further rows."""

    split: Singles
    vectors: Singles
    """The lowest eigenvectors, on the coordinates."""


class Blocks:
    """A matrix that the mirror keeps is [[E, F], [F, E]]. It is stored as its parts E and F, and it acts as the
    blocks E + F on the even vectors and E - F on the odd ones. Otherwise it is its only part, and its only block."""

    def __init__(self, mirrored: bool) -> None:
        self.mirrored = mirrored

    def parts(self, matrix: Array) -> Array:
        half = len(matrix) // 2
        return np.array([matrix[:half, :half], matrix[:half, half:]]) if self.mirrored else matrix[None]

    def whole(self, parts: Array) -> Array:
        whole: Array = parts[0]
        if self.mirrored:
            whole = np.concatenate([np.concatenate(parts, axis=1), np.concatenate(parts[::-1], axis=1)])
        return whole

    def of(self, parts: Array | Sequence[Array]) -> Sequence[Array]:
        """The blocks. Applied to the blocks, it gives the parts times their number."""
        return (parts[0] + parts[1], parts[0] - parts[1]) if self.mirrored else (parts[0],)

    def factors_of_parts(self, factors: Sequence[tuple[Array, Array]]) -> Sequence[tuple[Array, Array]]:
        """From a pair L, R for each block LR', such a pair for each part."""
        if not self.mirrored:
            return factors
        (even_left, even_right), (odd_left, odd_right) = factors
        left = np.concatenate([even_left, odd_left], axis=1) / 2
        return [(left, np.concatenate([even_right, odd], axis=1)) for odd in (odd_right, -odd_right)]

    def fold(self, columns: Array) -> Sequence[Array]:
        """The components of some vectors in each block. Applied to these, stacked, it gives the vectors back."""
        half = len(columns) // 2
        return (
            self.of([columns[:half] * 0.5**0.5, columns[half:] * 0.5**0.5]) if self.mirrored else (columns,)
        )

    def unfold(self, columns: Sequence[Array]) -> Array:
        """The vectors of all the blocks, side by side."""
        if not self.mirrored:
            return columns[0]
        even, odd = columns
        whole: Array = np.block([[even, odd], [even, -odd]]) * 0.5**0.5
        return whole


class Scaled:
    """A pencil with a unit diagonal in W, and what all of its nodes share."""

    def __init__(self, pencil: Pencil) -> None:
        self.pencil = pencil
        diagonal = pencil.within.diagonal()
        self.weights: Floats = np.sqrt(np.where(diagonal > 0, diagonal, 1))
        """A point's coordinates are multiplied by these."""
        self.root_blocks = Blocks(pencil.mirror is not None and bool(pencil.signed.all()))
        if self.root_blocks.mirrored:
            self.weights = np.tile(self.weights[: pencil.size // 2], 2)
        self.within = self._scaled(pencil.within)
        self.between = self._scaled(pencil.between)
        blocks = self.root_blocks
        self.inverses = [_regular_inverse(block) for block in blocks.of(blocks.parts(self.within))]

    def solve(self, columns: Singles) -> Singles:
        """The preconditioner of any node. It costs half as much by blocks, and leaves the entries for rows alone."""
        blocks, size = self.root_blocks, self.pencil.size
        solved = [
            inverse @ folded
            for inverse, folded in zip(self.inverses, blocks.fold(columns[:size]), strict=True)
        ]
        return np.concatenate([*blocks.fold(np.concatenate(solved)), columns[size:]])

    def first_vectors(self, level: float) -> Singles:
        """Nearly the generalized eigenvectors on which M is negative, and a few more."""
        values, directions = self.pencil.spectrum
        leading = directions[: np.count_nonzero(values > level) + SPARE_VECTORS] / self.weights
        return self.solve(leading.T.astype(np.float32))

    def _scaled(self, form: Floats) -> Singles:
        scaled: Singles = (form / self.weights / self.weights[:, None]).astype(np.float32)
        return scaled


class _Block:
    """One block's share of the projection on the semidefinite matrices."""

    def __init__(
        self, vectors: Singles, outside: Singles, slacks: Floats, preconditioner: Preconditioner
    ) -> None:
        self.outside = outside
        """A basis of the vectors that are no Hx."""
        axes, lengths, _ = np.linalg.svd(slacks, full_matrices=False)
        self.anchored: Singles = axes[:, lengths > SAME_POINT].astype(np.float32)
        """A basis of the anchors' slacks. X may have any products with these."""
        self.subspace = Subspace(vectors, np.hstack([outside, self.anchored]), preconditioner)
        self.factor, self.cross = vectors[:, :0], np.zeros_like(self.anchored)

    def lift(self, matrix: Singles, masses: Singles) -> tuple[Singles, Singles]:
        """L and R, for which adding LR' raises the lowest eigenvalues by the `masses`, and sends the anchors to 0."""
        self.factor = self.subspace.vectors[:, : len(masses)] * np.sqrt(masses)
        anchored = self.anchored
        cross = matrix @ anchored
        cross -= self.outside @ (self.outside.T @ cross)
        self.cross = anchored @ (anchored.T @ cross) / 2 - cross
        left = np.concatenate([self.factor, anchored, self.cross], axis=1)
        return left, np.concatenate([self.factor, self.cross, anchored], axis=1)

    def cloud(self) -> Floats:
        """A factor of the least moments that have these products with the anchors."""
        factor = self.factor.astype(float)
        cloud: Floats = factor + self.anchored @ (self.cross.T @ factor / np.square(factor).sum(axis=0))
        return cloud


class Splitting:
    """The iteration for M = W - B / `level` on the cone that the rows of `branches` cut out."""

    def __init__(
        self, scaled: Scaled, branches: Floats, level: float, anchors: Sequence[Anchor], start: State | None
    ) -> None:
        pencil = scaled.pencil
        self.scaled, self.size = scaled, pencil.size
        rows = np.vstack([pencil.rows, branches]) / scaled.weights
        lengths = np.linalg.norm(rows, axis=1)
        lengths[lengths == 0] = 1
        lengths[len(pencil.rows) :] /= BRANCH_LENGTH
        rows /= lengths[:, None]
        self.weights = np.r_[scaled.weights, 1 / lengths]
        """The factor of each inequality."""
        self.signed = np.r_[pencil.signed, np.ones(len(rows), bool)]
        anchors = [anchor.weighted(self.weights) for anchor in anchors]
        ceilings = largest_products(self.signed, anchors)
        self.fits = [Fit(anchor, ceilings) for anchor in anchors]
        self.layout = layout = Blocks(False) if len(rows) else scaled.root_blocks
        self.ceilings = layout.parts(ceilings)
        self.floors = np.zeros(self.ceilings.shape[-1], np.float32)
        """numpy takes a maximum with a row three times as fast as with a number."""
        self.trace, self.headroom = TRACE, HEADROOM
        self.fewest_needed = FEWEST_NEEDED if len(branches) else 0
        self.is_fitted = False
        """Whether each step projects N on Ns = m. That is slower, but rows that rest on tiny slacks may need it."""
        self.margin = -np.inf
        """An estimate, which tends to the best margin."""
        self.aim_at(level)

        count = len(self.signed)
        if start and not np.abs(start.split).max() < DIVERGED * max(np.abs(self.cost).max(), 1):
            start = None
        split, vectors = start or State(np.zeros((0, 0), np.float32), scaled.first_vectors(level))
        self.split = layout.parts(_padded(split, count))
        vectors = np.vstack([vectors, rows @ vectors]).astype(np.float32)
        outside = np.linalg.qr(np.vstack([-rows.T, np.eye(len(rows))])).Q.astype(np.float32)
        slacks = np.reshape([anchor.slacks for anchor in anchors], (-1, count)).T
        solves = [partial(np.matmul, each) for each in scaled.inverses] if layout.mirrored else [scaled.solve]
        self.blocks = [
            _Block(*given)
            for given in zip(*map(layout.fold, (vectors, outside, slacks)), solves, strict=True)
        ]

    def aim_at(self, level: float) -> None:
        # Only the form on the vectors Hx counts, so the rows can have zeros.
        self.level = level
        matrix = self.scaled.within - self.scaled.between / np.float32(level)
        self.cost = self.layout.parts(_padded(matrix, len(self.signed)))

    def step(self, renew: bool = False) -> None:
        """If `renew`, the eigenvectors are sought afresh."""
        multipliers = self._multipliers()
        products = multipliers - self.split
        reflected = np.subtract(self.cost, multipliers, out=multipliers)
        reflected -= products
        blas.saxpy(products.ravel(), self.split.ravel(), a=OVERSHOOT)  # In place.

        matrices = self.layout.of(reflected)
        if renew:
            for block, matrix in zip(self.blocks, matrices, strict=True):
                block.subspace.renew(matrix)
        values = [block.subspace.step(matrix) for block, matrix in zip(self.blocks, matrices, strict=True)]
        pooled = np.sort(np.concatenate(values))
        level = _water_level(pooled, self.trace)
        self.margin = float((pooled[:1] + self._masses(level - pooled[:1])).min(initial=np.inf))
        lifts = []
        for block, matrix, lowest in zip(self.blocks, matrices, values, strict=True):
            masses = self._masses(level - lowest)
            lifts.append(block.lift(matrix, masses))
            block.subspace.keep(max(len(masses), self.fewest_needed))
        for part, (left, right) in zip(self.split, self.layout.factors_of_parts(lifts), strict=True):
            blas.sgemm(-OVERSHOOT, left.T, right.T, 1, part.T, trans_a=1, overwrite_c=1)

    def steady(self) -> None:
        """Turn from finding the best margin to finding an N that has it."""
        self.fewest_needed = max(self.fewest_needed, FEWEST_NEEDED)
        if self.trace > LEAST_TRACE:
            self.split = self._with_products_times(SHRINKAGE)
            self.trace *= SHRINKAGE

    def scale_headroom(self) -> None:
        """Where X lies in directions that W barely sees, as with few units, no margin can be large."""
        factor = self.layout.unfold([block.factor for block in self.blocks])[: self.size].astype(np.float32)
        if factor.any():
            scale = np.vdot(factor, self.scaled.within @ factor) / np.vdot(factor, factor)
            self.headroom = min(self.headroom, HEADROOM_SHARE * max(float(scale), 0))
            if scale < FLAT and self.scaled.pencil.singular:
                self.fewest_needed = MOST_VECTORS

    @property
    def is_crowded(self) -> bool:
        """Whether so many maxima tie that most eigenvalues stay at the margin, and cannot be lifted."""
        rank = sum(block.factor.shape[1] for block in self.blocks)
        return rank > CROWDED * self.size and not self.scaled.pencil.singular

    def fit_each_step(self) -> None:
        """Only for a single anchor, since the projection for several has no closed form."""
        self.is_fitted = len(self.fits) == 1

    def least_eigenvalue(self) -> float:
        """That of M - H'NH on the vectors that are followed, and so no less than the true one beside the anchors."""
        least = np.inf
        for block, matrix in zip(self.blocks, self.layout.of(self.cost - self._multipliers()), strict=True):
            vectors = block.subspace.vectors
            least = np.linalg.eigvalsh(vectors.T @ (matrix @ vectors)).min(initial=least)
        return float(least)

    def products(self) -> Floats:
        """N, for the cone's own inequalities. It has Ns = m, since the square of an error there goes into the bound."""
        whole = self.layout.whole(self._multipliers())
        products: Floats = (np.maximum(whole, whole.T)).astype(float)
        for fit in self.fits * (SWEEPS if len(self.fits) > 1 else 1):
            fit(products, products)
        products *= np.outer(self.weights, self.weights)
        return products if self.signed.all() else products[np.ix_(self.signed, self.signed)]

    def cloud(self) -> Floats:
        """F for which FF' is near the relaxation's moments."""
        cloud: Floats = self.layout.unfold([block.cloud() for block in self.blocks])[: self.size]
        return cloud / self.scaled.weights[:, None]

    def state(self) -> State:
        vectors = self.layout.unfold([block.subspace.vectors for block in self.blocks])
        return State(self.layout.whole(self._with_products_times(TRACE / self.trace)), vectors[: self.size])

    def _multipliers(self) -> Singles:
        """The N that is nearest to the state, in parts."""
        multipliers: Singles = np.maximum(self.split, self.floors)
        np.minimum(multipliers, self.ceilings, out=multipliers)
        if not self.is_fitted:
            return multipliers
        whole = self.layout.whole(multipliers)
        self.fits[0](whole, self.layout.whole(self.split))
        return self.layout.parts(whole)

    def _with_products_times(self, factor: float) -> Singles:
        multipliers = self._multipliers()
        split: Singles = multipliers + (self.split - multipliers) * factor
        return split

    def _masses(self, shortfalls: Singles) -> Singles:
        """The positive eigenvalues of X, from how far those of the matrix lie below the water level."""
        slight = (shortfalls + self.headroom) * (SLIGHT_MASS / (SLIGHT_MASS + self.headroom))
        masses: Singles = np.maximum(shortfalls, slight)[slight > 0]
        return masses


def _water_level(rising: Singles, trace: float) -> float:
    """The level that the values below it miss by `trace` in all."""
    return float(((rising.cumsum(dtype=float) + trace) / np.arange(1, len(rising) + 1)).min(initial=np.inf))


def _padded(matrix: Singles, size: int) -> Singles:
    padded = np.zeros((size, size), np.float32)
    padded[: len(matrix), : len(matrix)] = matrix
    return padded


def _regular_inverse(within: Singles) -> Singles:
    root = cholesky(within + RIDGE * np.eye(len(within))).astype(np.float32)
    checkpoint()
    half = lapack.strtri(root, lower=1, overwrite_c=1)[0]
    checkpoint()
    lower = np.tril(lapack.slauum(half, lower=1, overwrite_c=1)[0])
    inverse: Singles = lower + np.tril(lower, -1).T
    return inverse
