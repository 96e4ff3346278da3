"""Arrays of numbers that are known to lie between `lower` and `upper`: floating-point balls, or rationals.

The rest of the checker is written against `Enclosure` and runs on either. A plain float array that meets
an enclosure is taken as exact.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, Self

import numpy as np

from modalopt_solvers.arrays import EPS, Array, Floats

TINY = 2.0**-500
"""Covers underflow, with room to stay clear of slow subnormal numbers."""
UP = 1 + 4 * EPS
"""Covers the few roundings made while a radius is computed."""


class Enclosure(ABC):
    """An array whose true entries lie between `lower` and `upper`, through every operation."""

    __array_ufunc__ = None  # numpy must not treat an enclosure as an array of objects.

    @classmethod
    @abstractmethod
    def of(cls, values: Any) -> Self:
        """Enclose floats, or another enclosure."""

    @property
    @abstractmethod
    def mid(self) -> Floats:
        """A nearby float array, with no guarantee."""

    @property
    @abstractmethod
    def upper(self) -> Floats:
        """Floats that are at least the true entries."""

    @abstractmethod
    def rearranged(self, move: Callable[[Array], Array]) -> Self:
        """Apply a function that only selects or moves entries."""

    @abstractmethod
    def __neg__(self) -> Self: ...

    @abstractmethod
    def __add__(self, other: Any) -> Self: ...

    @abstractmethod
    def __mul__(self, other: Any) -> Self: ...

    @abstractmethod
    def __matmul__(self, other: Any) -> Self: ...

    @abstractmethod
    def exceeds(self, floor: float) -> bool:
        """Whether the symmetric matrix inside is proved to have all its eigenvalues above `floor`."""

    @property
    def lower(self) -> Floats:
        return -(-self).upper

    @property
    def T(self) -> Self:
        return self.rearranged(np.transpose)

    def __getitem__(self, key: Any) -> Self:
        return self.rearranged(lambda array: array[key])

    def __sub__(self, other: Any) -> Self:
        return self.__add__(-other)

    def sum(self) -> Self:
        """The sums along the last axis."""
        return self @ np.ones(self.mid.shape[-1])


def shifted_cholesky(matrix: Floats, shift: float) -> Floats | None:
    """The computed lower factor of `matrix` - `shift` I, if there is a finite one.

    There is one if, to rounding, every eigenvalue is above `shift`. Only the lower triangle is read.
    """
    shifted = matrix.copy(order="K")
    np.fill_diagonal(shifted, matrix.diagonal() - shift)
    try:
        factor = np.asarray(np.linalg.cholesky(shifted), np.float64)
    except np.linalg.LinAlgError:
        return None
    return factor if np.isfinite(factor.diagonal()).all() else None


def cholesky_error(matrix: Floats, floor: float) -> float:
    """A bound on the norm of the backward error in factoring `matrix` - `floor` I.

    From Rump, "Verification of positive definiteness" (2006), with a factor of 2 to spare.
    """
    return float((len(matrix) + 4) * EPS * (np.abs(matrix.diagonal()) + abs(floor)).sum() + TINY)


class Ball(Enclosure):
    """Midpoints and radii in double precision, valid for any order of summation."""

    def __init__(self, centre: Floats, radius: Floats | None = None) -> None:
        self.centre, self.radius = centre, radius

    @classmethod
    def of(cls, values: Any) -> Self:
        if isinstance(values, cls):
            return values
        if isinstance(values, Enclosure):
            centre = values.mid
            return cls(centre, EPS * np.abs(centre) + TINY)
        return cls(np.asarray(values, np.float64))

    @property
    def mid(self) -> Floats:
        return self.centre

    @property
    def upper(self) -> Floats:
        return self.centre if self.radius is None else np.nextafter(self.centre + self.radius, np.inf)

    def rearranged(self, move: Callable[[Array], Array]) -> Self:
        return type(self)(move(self.centre), None if self.radius is None else move(self.radius))

    def __neg__(self) -> Self:
        return type(self)(-self.centre, self.radius)

    def __add__(self, other: Any) -> Self:
        other = self.of(other)
        centre = self.centre + other.centre
        radius = np.abs(centre)
        radius *= EPS
        for part in (self.radius, other.radius):
            if part is not None:
                radius += part
        radius *= UP
        return type(self)(centre, radius)

    def __mul__(self, other: Any) -> Self:
        return self._product(self.of(other), np.multiply, 1)

    def __matmul__(self, other: Any) -> Self:
        return self._product(self.of(other), np.matmul, self.centre.shape[-1])

    def _product(self, other: Self, times: Callable[[Floats, Floats], Floats], terms: int) -> Self:
        """A product in which each entry is a sum of this many `terms`."""
        size = np.abs(other.centre)
        error = (terms + 1) * EPS
        # `error` comes last: on a tiny factor it would underflow, however large the other factor is.
        radius = times(np.abs(self.centre), size if other.radius is None else size + other.radius / error)
        radius *= error
        if self.radius is not None:
            radius += times(self.radius, size if other.radius is None else size + other.radius)
        radius *= UP + error
        radius += TINY
        return type(self)(times(self.centre, other.centre), radius)

    def exceeds(self, floor: float) -> bool:
        # Only one triangle is factored, so the radius counts twice.
        spread = 0.0 if self.radius is None else 2 * float(np.linalg.norm(self.radius))
        shift = floor + spread + cholesky_error(self.centre, abs(floor) + spread)
        return bool(np.isfinite(shift)) and shifted_cholesky(self.centre, shift) is not None
