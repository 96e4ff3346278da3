"""Exact rational arrays, on python-flint."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
from flint import fmpq, fmpq_mat

from modalopt_solvers.arrays import Array, Floats
from modalopt_solvers.checker.arithmetic import Enclosure, cholesky_error, shifted_cholesky

_to_rational = np.frompyfunc(lambda value: fmpq(*value.as_integer_ratio()), 1, 1)
_to_nearest_float = np.frompyfunc(lambda value: int(value.p) / int(value.q), 1, 1)


class Rational(Enclosure):
    """An enclosure of width 0. `values` is an array of flint's rationals."""

    def __init__(self, values: Any) -> None:
        self.values: Array = np.asarray(values, dtype=object)

    @classmethod
    def of(cls, values: Any) -> Self:
        return values if isinstance(values, cls) else cls(_to_rational(np.asarray(values, np.float64)))

    @property
    def mid(self) -> Floats:
        return np.asarray(_to_nearest_float(self.values), np.float64)

    @property
    def upper(self) -> Floats:
        nearest = self.mid
        return np.where(self.of(nearest).values >= self.values, nearest, np.nextafter(nearest, np.inf))

    def rearranged(self, move: Callable[[Array], Array]) -> Self:
        return type(self)(move(self.values))

    def __neg__(self) -> Self:
        return type(self)(-self.values)

    def __add__(self, other: Any) -> Self:
        return type(self)(self.values + self.of(other).values)

    def __mul__(self, other: Any) -> Self:
        return type(self)(self.values * self.of(other).values)

    def __matmul__(self, other: Any) -> Self:
        left, right = self.values, self.of(other).values
        rows = np.prod(left.shape[:-1], dtype=int)
        inner = len(right)
        columns = np.prod(right.shape[1:], dtype=int)
        product = _matrix(left.reshape(rows, inner)) * _matrix(right.reshape(inner, columns))
        return type(self)(_array(product).reshape(left.shape[:-1] + right.shape[1:]))

    def exceeds(self, floor: float) -> bool:
        # What is left beside a floating-point factor must be diagonally dominant.
        mid = self.mid
        factor = shifted_cholesky(mid, floor + cholesky_error(mid, floor))
        if factor is None:
            return False
        rest = (self - self.of(factor) @ factor.T - floor * np.eye(len(mid))).values
        return bool(np.all(2 * rest.diagonal() > np.abs(rest).sum(axis=1)))

    def echelon(self) -> Self:
        """Independent rows with the same span."""
        reduced, rank = _matrix(self.values).rref()
        return type(self)(_array(reduced)[:rank])

    def solve(self, right: Self) -> Self:
        """The matrix X with `self` X = `right`. Raises ZeroDivisionError if `self` is singular."""
        return type(self)(_array(_matrix(self.values).solve(_matrix(right.values))))


def _matrix(values: Array) -> Any:
    return fmpq_mat(values.shape[0], values.shape[1], values.ravel().tolist())


def _array(matrix: Any) -> Array:
    return np.array(matrix.entries(), dtype=object).reshape(matrix.nrows(), matrix.ncols())
