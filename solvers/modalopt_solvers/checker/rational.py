"""Exact rational arrays, on python-flint."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from flint import fmpq, fmpq_mat, fmpz

from modalopt_solvers.arrays import Array, Floats
from modalopt_solvers.checker.arithmetic import Enclosure, cholesky_error, shifted_cholesky
from modalopt_solvers.clock import checkpoint

if TYPE_CHECKING:
    from scipy.sparse import csr_array

ENTRIES_AT_ONCE = 20_000
"""A sparse product takes about this many entries between checkpoints, which is some hundredths of a second."""
LONG_DENOMINATOR = 1_100
"""In bits. No float has a longer one."""
MOST_GROWTH = 4
"""Denominators have too little in common to be cleared, if their multiple is this many times as long."""
MANTISSA_BITS = 53

_to_rational = np.frompyfunc(lambda value: fmpq(*value.as_integer_ratio()), 1, 1)
_to_nearest_float = np.frompyfunc(lambda value: int(value.p) / int(value.q), 1, 1)


class Rational(Enclosure):
    """An enclosure of width 0. `values` is an array of flint's rationals."""

    def __init__(self, values: Any) -> None:
        self.values: Array = np.asarray(values, dtype=object)

    @classmethod
    def of(cls, values: Any) -> Self:
        if isinstance(values, cls):
            return values
        floats = np.asarray(values, np.float64)
        return cls(_to_rational(floats, out=np.full(floats.shape, fmpq(0), object), where=floats != 0))

    @property
    def mid(self) -> Floats:
        nearest = np.zeros(self.values.shape)
        nonzero = self.values.astype(bool)  # Most entries are 0, and need no division.
        nearest[nonzero] = _to_nearest_float(self.values[nonzero])
        return nearest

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


def exact_product(matrix: "csr_array", vector: Rational) -> Rational:
    """A sparse matrix of floats times the vector. Whole numbers are summed, since fractions reduce at each step."""
    if not np.isfinite(matrix.data).all():
        raise OverflowError("only a finite float is a rational")
    used = np.flatnonzero(np.bincount(matrix.indices, minlength=matrix.shape[1]))
    values = np.zeros(matrix.shape[1], object)
    values[used], denominator = _cleared(vector.values[used])
    nonzero = values.astype(bool)
    sums = np.full(matrix.shape[0], fmpq(0), object)
    for start in range(0, matrix.nnz, ENTRIES_AT_ONCE):
        checkpoint()
        places = np.arange(start, min(start + ENTRIES_AT_ONCE, matrix.nnz))
        places = places[nonzero[matrix.indices[places]]]
        if not len(places):
            continue
        # Each entry is a whole number times `unit`.
        mantissas, exponents = np.frexp(matrix.data[places])
        whole = np.ldexp(mantissas, MANTISSA_BITS).astype(np.int64).astype(object)
        entries = whole << (exponents - exponents.min()).astype(object)
        unit = fmpq(2) ** (int(exponents.min()) - MANTISSA_BITS)
        rows, firsts = np.unique(matrix.indptr.searchsorted(places, "right") - 1, return_index=True)
        sums[rows] += np.add.reduceat(entries * values[matrix.indices[places]], firsts) * unit
    return Rational(sums if denominator == 1 else sums / denominator)


def _cleared(values: Array) -> tuple[Array, Any]:
    """Whole numerators and one denominator, if a short one will do. Otherwise the values themselves, and 1."""
    denominators = [value.q for value in values]
    longest = max([LONG_DENOMINATOR, *(denominator.bit_length() for denominator in denominators)])
    multiple = fmpz(1)
    for denominator in denominators:
        multiple = multiple.lcm(denominator)
        if multiple.bit_length() > MOST_GROWTH * longest:
            return values, 1
    numerators = [int(value.p * (multiple // value.q)) for value in values]
    return np.array(numerators, object), multiple


def _matrix(values: Array) -> Any:
    return fmpq_mat(values.shape[0], values.shape[1], values.ravel().tolist())


def _array(matrix: Any) -> Array:
    return np.array(matrix.entries(), dtype=object).reshape(matrix.nrows(), matrix.ncols())
