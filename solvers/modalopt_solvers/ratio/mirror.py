"""The symmetry of a discriminant: swapping a and b mirrors every score, and so keeps the ratio."""

from typing import NamedTuple, Self

import numpy as np

from modalopt_solvers.arrays import Bools, Floats, Ints
from modalopt_solvers.forms.ratio import Ratio

ASYMMETRY = 1e-11
"""Sums over the data may differ from their mirror images by this share, through rounding alone."""


class Mirror(NamedTuple):
    """A signed permutation that is its own inverse, and keeps both forms of a ratio to rounding.

    It acts on x / `Ratio.scale`. It only saves work: a wrong one can cost the proof, but never its truth.
    """

    order: Ints
    signs: Floats

    @classmethod
    def swapping(cls, paired: Bools, negated: Bools) -> Self:
        """The mirror that swaps the two halves of the `paired` coordinates, and negates others."""
        pairs = np.flatnonzero(paired)
        order = np.arange(len(paired))
        order[pairs] = np.roll(pairs, len(pairs) // 2)
        return cls(order, np.where(negated, -1.0, 1.0))

    def __call__(self, x: Floats) -> Floats:
        """The image of a point, or of each row of a matrix."""
        return x.take(self.order, -1) * self.signs


def cone_mirror(signed: Bools) -> Mirror | None:
    """The one mirror that the bounds can use: it swaps the halves of the signed coordinates and negates the rest."""
    if np.count_nonzero(signed) % 2:
        return None
    return Mirror.swapping(paired=signed, negated=~signed)


def recognised_mirror(ratio: Ratio) -> Mirror | None:
    """The mirror of matrices that come with no word of their origin, if they have one."""
    mirror = cone_mirror(ratio.signed)
    if mirror is None:
        return None
    scale = ratio.scale
    generic = np.cos(np.arange(len(scale)) ** 2)  # One vector with no pattern stands for all.
    for form in (ratio.B, ratio.W):
        image = scale * (form @ (scale * generic))
        mirrored_first = scale * (form @ (scale * mirror(generic)))
        if not agree(mirror(image), mirrored_first):
            return None
    return mirror


def agree(first: Floats, second: Floats) -> bool:
    """Whether two arrays that a symmetry would make equal are so, to rounding."""
    return bool(np.abs(first - second).max() <= ASYMMETRY * np.abs(first).max())
