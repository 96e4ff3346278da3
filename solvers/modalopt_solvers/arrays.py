"""Array types, and the conversion of what users pass into them."""

import sys
from numbers import Integral, Real
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from modalopt_solvers.errors import InputError

Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.int64]
Bools: TypeAlias = NDArray[np.bool_]
Array: TypeAlias = NDArray[Any]

EPS = 2.0**-52


def diagonals(matrices: Array) -> Array:
    """Those of a matrix or of a stack of them, as a view that can be written to."""
    view: Array = np.einsum("...ii->...i", matrices)
    return view


def unmasked(values: Any) -> Any:
    """With NaN for the masked entries of a masked array. numpy and scikit-learn would take them for data."""
    if not isinstance(values, np.ma.MaskedArray) or not np.ma.is_masked(values):
        return values
    return np.ma.filled(values.astype(np.float64 if values.dtype.kind in "biuf" else object), np.nan)


def as_floats(values: object, name: str, ndim: int | None = None) -> Floats:
    """`values` as a float array with `ndim` axes, sharing memory where it can. NaN is let through."""
    try:
        if np.iscomplexobj(values):  # type: ignore[arg-type]
            raise TypeError("Complex data not supported")
        array = np.asarray(unmasked(values), dtype=np.float64)
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"{name} must be a regular array of real numbers ({error}).") from error
    if ndim is not None and array.ndim != ndim:
        raise InputError(f"{name} must be a {ndim}-dimensional array; got shape {array.shape}.")
    return array


def as_finite(values: object, name: str, ndim: int | None = None) -> Floats:
    """Like `as_floats`, and names the first entry that is NaN or infinite."""
    array = as_floats(values, name, ndim)
    if not np.isfinite(array).all():
        place = np.argwhere(~np.isfinite(array))[0].tolist()
        raise InputError(f"{name}{place or ''} is {array[tuple(place)]}; give a finite number.")
    return array


def as_count(value: object, name: str, least: int = 1) -> int:
    """`value` as a whole number of at least `least`."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{name} must be a whole number of at least {least}; got {value!r}.")
    return int(value)


def as_amount(value: object, name: str, most: float = sys.float_info.max) -> float:
    """`value` as a real number from 0 to `most`, which by default leaves out only infinity."""
    if not isinstance(value, Real) or not 0 <= float(value) <= most:
        raise InputError(f"{name} must be a finite number of at least 0; got {value!r}.")
    return float(value)


def as_sizes(given: object, name: str, k: int) -> Floats:
    """A size for each of k clusters, from one whole number or k of them. Infinity counts as whole."""
    sizes = as_floats(given, name)
    if sizes.shape not in ((), (k,)) or not np.all((sizes >= 0) & (sizes == np.floor(sizes))):
        raise InputError(f"{name} must be a whole number of at least 0, or {k} of them; got {given!r}.")
    return np.full(k, sizes)
