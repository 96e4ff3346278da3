"""Multipliers N >= 0 that leave M - N positive definite, for many matrices M at once.

A small matrix often needs no more than an elimination that drops the positive entries of each pivot's column. For
the others, Douglas-Rachford iterates between the matrices below M and those with no small eigenvalue. A set that
lies well below the level needs one or two steps.
"""

from typing import NamedTuple, Self

import numpy as np

from modalopt_solvers.arrays import Array, Bools, Floats, diagonals
from modalopt_solvers.checker.subsets.screen import ASYMMETRY, Screen, above_diagonal
from modalopt_solvers.clock import checkpoint

FIRST_MARGIN = 0.03
MARGIN_DECAY = 0.8
LEAST_MARGIN = 1e-4
"""The eigenvalues are raised to a margin, on a diagonal near 1. A wide one is quick, but may be out of reach."""
RELAXATION = 1.6
"""Over-relaxed steps, as is usual."""
SPARE = 1e-9
"""What is left must exceed this, so that the proof survives the rounding of another machine."""
LARGEST_ELIMINATED = 10
"""With more coordinates, the elimination drops too much to succeed."""
LEAST_HALVED = 10
"""With fewer coordinates, the halves of a matrix take as long as the whole."""
NEGLIGIBLE = 1e-6
"""A factor leaves out the eigenvalues below this."""


class Spectra(NamedTuple):
    """Work on eigenvalues. A matrix that `is_mirrored` has those of its two halves, in a - b and a + b."""

    is_mirrored: bool

    @classmethod
    def of(cls, screen: Screen, matrices: Floats) -> Self:
        """For these matrices on the screen's slots, and for all that an iteration makes of them."""
        if screen.width != 2 or screen.fixed or not screen.signed.all() or matrices.shape[-1] < LEAST_HALVED:
            return cls(False)
        swapped = np.arange(matrices.shape[-1]) ^ 1
        return cls(bool(np.abs(matrices[..., ::2, :] - matrices[..., 1::2, swapped]).max() <= ASYMMETRY))

    def lowest(self, matrix: Floats) -> float:
        return float(np.linalg.eigvalsh(self._parts(matrix)).min())

    def raised(self, matrices: Floats, floor: float) -> Floats:
        """The nearest matrices with no eigenvalue below the floor."""
        values, vectors = np.linalg.eigh(self._parts(matrices))
        roots = vectors * np.sqrt(np.maximum(values, floor))[..., None, :]
        parts: Floats = roots @ roots.mT
        if not self.is_mirrored:
            return parts
        even, odd = parts / 2
        whole = np.empty(matrices.shape)
        whole[..., ::2, ::2] = whole[..., 1::2, 1::2] = odd + even
        whole[..., ::2, 1::2] = whole[..., 1::2, ::2] = odd - even
        return whole

    def factor(self, matrix: Floats) -> Floats:
        """F, where FF' is the nearest semidefinite matrix."""
        values, vectors = np.linalg.eigh(self._parts(matrix))
        if self.is_mirrored:
            even, odd = vectors / np.sqrt(2)
            values, vectors = values.ravel(), np.empty(matrix.shape)
            vectors[::2], vectors[1::2] = np.hstack([even, odd]), np.hstack([-even, odd])
        kept = values > NEGLIGIBLE
        factor: Floats = vectors[:, kept] * np.sqrt(values[kept])
        return factor

    def _parts(self, matrices: Floats) -> Floats:
        if not self.is_mirrored:
            return matrices
        same, other = matrices[..., ::2, ::2], matrices[..., ::2, 1::2]
        return np.stack([same - other, same + other])


def find_multipliers(screen: Screen, matrices: Floats, signed: Bools, steps: int) -> tuple[Bools, Array]:
    """Which matrices got multipliers within so many steps, and the upper triangles of those in single precision."""
    count, order, _ = matrices.shape
    above, may_fall = above_diagonal(order), falling_entries(signed)
    found, triangles = np.zeros(count, bool), np.zeros((count, above.sum()), np.float32)
    if order <= LARGEST_ELIMINATED:
        found, products = _by_elimination(matrices, may_fall)
        triangles[found] = products[found][:, above]

    spectra, left = Spectra.of(screen, matrices), np.flatnonzero(~found)
    matrices, may_fall = matrices[left], may_fall[left]
    state = matrices
    for step in range(steps):
        if not len(left):
            break
        checkpoint()
        below = np.where(may_fall, np.minimum(state, matrices), matrices)
        definite = spectra.raised(2 * below - state, max(FIRST_MARGIN * MARGIN_DECAY**step, LEAST_MARGIN))
        state = state + RELAXATION * (definite - below)

        products = (may_fall * np.maximum(matrices - definite, 0)).astype(np.float32)
        done = are_definite(matrices - products)
        if done.any():
            found[left[done]] = True
            triangles[left[done]] = products[done][:, above]
            left, matrices, may_fall, state = left[~done], matrices[~done], may_fall[~done], state[~done]
    return found, triangles


def falling_entries(signed: Bools) -> Bools:
    """Those that N may lower."""
    return signed[..., :, None] & signed[..., None, :] & ~np.eye(signed.shape[-1], dtype=bool)


def are_definite(matrices: Floats) -> Bools:
    """With room to spare. It is no proof."""
    if len(matrices) > 1:
        return np.linalg.eigvalsh(matrices)[:, 0] > SPARE
    try:
        np.linalg.cholesky(matrices - SPARE * np.eye(matrices.shape[1]))
    except np.linalg.LinAlgError:
        return np.zeros(len(matrices), bool)
    return np.ones(len(matrices), bool)


def _by_elimination(matrices: Floats, may_fall: Bools) -> tuple[Bools, Floats]:
    """Which matrices have only positive pivots, and above the diagonal what was dropped from their rows."""
    rest, products = matrices.copy(), np.zeros(matrices.shape)
    pivots = diagonals(rest)
    pivots -= LEAST_MARGIN
    for place in range(rest.shape[1] - 1):
        later = slice(place + 1, None)
        products[:, place, later] = may_fall[:, place, later] * np.maximum(rest[:, place, later], 0)
        row = rest[:, place, later] - products[:, place, later]
        rest[:, later, later] -= row[:, :, None] * (row / pivots[:, place, None])[:, None]
    return pivots.min(axis=1) > 0, products
