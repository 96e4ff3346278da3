"""The distribution of f(X) for an increasing f, as a histogram.

f takes a uniform bin to a curved quantile function. Bins are halved until the chords follow it closely enough.
A convex or concave curve is nowhere further from its chord than twice as far as at the middle, which bounds the error.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from modalopt.data.column import LARGEST, Column
from modalopt_solvers.arrays import EPS, Floats, Ints, as_floats
from modalopt_solvers.clock import checkpoint
from modalopt_solvers.deferred import kernel
from modalopt_solvers.errors import InputError

MOST_ROUNDS = 100
"""Of halving. A bin's weight has then fallen by 1e-30, which no steep end or jump outlasts."""
MOST_BINS = 10**8
"""In one variable of the result, which then takes 2.4 GB."""
_PROBES = np.array([0, 1 - np.sqrt(0.5), 0.5, np.pi / 4, 1])
"""Where a bin is tried. The irrational places catch a curve that meets its chord in the middle, as stairs may."""
_ROUNDING = 8 * EPS
"""Values of f that differ by less than this share are equal but for rounding."""
_BLOCK_BINS = 2**12
"""Cells are taken in blocks of about this many bins, whose halves stay in the processor's cache."""
_LOWER, _UPPER, _WEIGHT, _LEFT, _RIGHT, _ERROR = range(6)
"""The entries of a piece, which is a part of a bin: its own, the values of f at its ends, and the chord's error."""


class Increasing(NamedTuple):
    """A function of arrays, its name in errors, and the remedy for a value outside its domain."""

    function: Callable[[Floats], Floats]
    name: str
    remedy: str = "Give a function that is finite on all values of the variable"


def pushforward(
    column: Column, f: Increasing, tol: float, place: Callable[[int], str]
) -> tuple[Column, Floats]:
    """The cells' images, and a bound on each one's distance from the exact image: at most `tol` of its own std."""
    if column.points is not None:
        values = _values(f, column.points[:, None], place).ravel()
        cells = np.arange(len(column))
        return Column.from_bins(cells, values, values, column.weight, len(cells), place), np.zeros(len(cells))
    size = 1 + _BLOCK_BINS * len(column) // len(column.lower)
    images = []
    errors = []
    bins = 0
    for start in range(0, len(column), size):
        cells = np.arange(start, min(start + size, len(column)))
        image, error = _Refinement(column.take(cells), f, place, start).run(tol)
        images.append(image)
        errors.append(error)
        bins += len(image.lower)
        if bins * len(column) / (cells[-1] + 1) > MOST_BINS:
            raise InputError(f"{f.name} would need over {MOST_BINS:,} bins for tol={tol:g}. Raise tol.")
    return Column.concatenate(images), np.concatenate(errors)


class _Refinement:
    """The cells from number `first` on. Cell i has the `pieces` from `starts[i]` to `starts[i + 1]`, in order."""

    def __init__(self, column: Column, f: Increasing, place: Callable[[int], str], first: int) -> None:
        self.f = f
        self.place: Callable[[int], str] = lambda cell: place(first + cell)
        self.starts = column.starts.copy()
        self.pieces = np.empty((len(column.lower), _ERROR + 1))
        self.pieces[:, :_LEFT] = np.transpose([column.lower, column.upper, column.weight])

    def run(self, tol: float) -> tuple[Column, Floats]:
        errors = np.empty(len(self.starts) - 1)
        fresh = np.arange(len(self.pieces))
        for _ in range(MOST_ROUNDS):
            checkpoint()
            self._measure(fresh)
            self.pieces, self.starts, fresh = _halved(self.pieces, self.starts, tol, errors)
            if not len(fresh):
                return self._column(), errors
        raise InputError(
            f"{self._place_of(fresh[0])}: {self.f.name} is too irregular to follow to tol={tol:g}. Raise tol."
        )

    def _measure(self, rows: Ints) -> None:
        x = _probed(self.pieces, rows, _PROBES)
        y = _values(self.f, x, lambda i: self._place_of(rows[i]))
        if (row := _note_chords(self.pieces, rows, x, y)) >= 0:
            raise self._falling(row, *self.pieces[row, [_LOWER, _UPPER]])

    def _column(self) -> Column:
        pieces, n = self.pieces, len(self.starts) - 1
        if (row := _level(pieces, self.starts)) >= 0:
            raise self._falling(row, pieces[row - 1, _UPPER], pieces[row, _LOWER])
        lower, upper, weight = (pieces[:, entry].copy() for entry in (_LEFT, _RIGHT, _WEIGHT))
        return Column.from_bins(
            np.arange(n).repeat(np.diff(self.starts)), lower, upper, weight, n, self.place
        )

    def _place_of(self, row: int) -> str:
        return self.place(int(self.starts.searchsorted(row, side="right")) - 1)

    def _falling(self, row: int, lower: float, upper: float) -> InputError:
        return InputError(
            f"{self._place_of(row)}: {self.f.name} falls between {lower:.6g} and {upper:.6g}. "
            "Give a function that never falls."
        )


def _values(f: Increasing, x: Floats, place: Callable[[int], str]) -> Floats:
    """f of a matrix, whose row i lies in the cell `place(i)`."""
    try:
        with np.errstate(all="ignore"):
            y = as_floats(f.function(x.flatten()), f"The values of {f.name}")
    except TypeError as error:
        raise InputError(f"{f.name} must take a numpy array, as numpy.log does ({error}).") from error
    if y.shape != (x.size,):
        raise InputError(f"{f.name} must give one number for each entry of an array; got shape {y.shape}.")
    y = y.reshape(x.shape)
    if not (y.min() >= -LARGEST and y.max() <= LARGEST):
        row, probe = np.argwhere(~(np.abs(y) <= LARGEST))[0]
        raise InputError(
            f"{place(row)} reaches {x[row, probe]:.6g}, where {f.name} is {y[row, probe]:.6g}. {f.remedy}."
        )
    return y


@kernel()
def _probed(pieces: Floats, rows: Ints, probes: Floats) -> Floats:
    """For each of these pieces, the values at which it is tried."""
    x = np.empty((len(rows), len(probes)))
    for i in range(len(rows)):
        lower, upper = pieces[rows[i], _LOWER], pieces[rows[i], _UPPER]
        for k in range(len(probes) - 1):
            x[i, k] = lower + probes[k] * (upper - lower)
        x[i, len(probes) - 1] = upper
    return x


@kernel(error_model="numpy")
def _note_chords(pieces: Floats, rows: Ints, x: Floats, y: Floats) -> int:
    """Fill in the rest of these pieces from y = f(x). Returns the first on which f falls, or -1."""
    last = x.shape[1] - 1
    for i in range(len(rows)):
        left, right = y[i, 0], y[i, last]
        rounding = _ROUNDING * max(abs(left), abs(right))
        width = x[i, last] - x[i, 0]
        off_chord, least_rise = 0.0, right - y[i, last - 1]
        for k in range(1, last):
            share = (x[i, k] - x[i, 0]) / width if width > 0 else 0.0  # Of the probe as it was rounded.
            off_chord = max(off_chord, abs(y[i, k] - left - share * (right - left)))
            least_rise = min(least_rise, y[i, k] - y[i, k - 1])
        if least_rise < -rounding:
            return int(rows[i])
        pieces[rows[i], _LEFT] = left
        pieces[rows[i], _RIGHT] = right
        pieces[rows[i], _ERROR] = 2 * off_chord if off_chord > rounding else 0.0
    return -1


@kernel()
def _halved(pieces: Floats, starts: Ints, tol: float, errors: Floats) -> tuple[Floats, Ints, Ints]:
    """Fill in each cell's error, and halve the worst pieces of the cells that miss `tol`.

    Returns the new pieces, their starts, and the rows of the halves, which are yet to be measured.
    """
    finer = np.empty((2 * len(pieces), _ERROR + 1))
    finer_starts = np.zeros(len(starts), np.int64)
    fresh = np.empty(len(finer), np.int64)
    at = count = 0
    for cell in range(len(errors)):
        start, stop = starts[cell], starts[cell + 1]
        square, variance = _error_and_variance(pieces, start, stop)
        errors[cell] = np.sqrt(square)
        # Half of the average, so that rounding cannot leave a cell of equal pieces with none to halve.
        least = square / (stop - start) / 2 if square > tol**2 * variance else np.inf
        for row in range(start, stop):
            for entry in range(_ERROR + 1):
                finer[at, entry] = pieces[row, entry]
            if pieces[row, _WEIGHT] * pieces[row, _ERROR] ** 2 >= least:
                finer[at, _UPPER] = finer[at + 1, _LOWER] = (pieces[row, _LOWER] + pieces[row, _UPPER]) / 2
                finer[at + 1, _UPPER] = pieces[row, _UPPER]
                finer[at, _WEIGHT] = finer[at + 1, _WEIGHT] = pieces[row, _WEIGHT] / 2
                fresh[count], fresh[count + 1] = at, at + 1
                count += 2
                at += 1
            at += 1
        finer_starts[cell + 1] = at
    return finer[:at], finer_starts, fresh[:count]


@kernel(inline="always")
def _error_and_variance(pieces: Floats, start: int, stop: int) -> tuple[float, float]:
    """Of the chords in these rows: a bound on their squared distance from the image, and their own variance."""
    square = mean = variance = 0.0
    for row in range(start, stop):
        square += pieces[row, _WEIGHT] * pieces[row, _ERROR] ** 2
        mean += pieces[row, _WEIGHT] * ((pieces[row, _LEFT] + pieces[row, _RIGHT]) / 2)
    for row in range(start, stop):
        left, right = pieces[row, _LEFT], pieces[row, _RIGHT]
        variance += pieces[row, _WEIGHT] * (((left + right) / 2 - mean) ** 2 + (right - left) ** 2 * (1 / 12))
    return square, variance


@kernel()
def _level(pieces: Floats, starts: Ints) -> int:
    """Level what falls only by rounding, so that no bins overlap. Returns a piece before which f falls, or -1."""
    for cell in range(len(starts) - 1):
        before = reached = -np.inf
        for row in range(starts[cell], starts[cell + 1]):
            left = pieces[row, _LEFT]
            if left - before < -2 * _ROUNDING * abs(left):
                return row
            before = pieces[row, _RIGHT]
            pieces[row, _LEFT] = reached = max(reached, left)
            pieces[row, _RIGHT] = reached = max(reached, before)
    return -1
