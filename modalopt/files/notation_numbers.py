"""The numbers in cells whose notation is already known to be valid, and to have decimal points.

The cells are rewritten byte by byte as a CSV with a line per number, which Polars parses far faster than any
pattern could find them. Brackets become the separator, so that a number after one lands in a second column.
"""

import io
import string

import numpy as np
import polars as pl

from modalopt_solvers.arrays import Bools, Floats, Ints
from modalopt_solvers.parallel import in_slices

_PUNCTUATION = b",;:[]()"
_AS_CSV = bytes.maketrans(_PUNCTUATION, b"\n\n\n,,,,")
_KEPT = _PUNCTUATION + (string.digits + string.ascii_letters + "+-.").encode()
_DROPPED = bytes(byte for byte in range(256) if byte not in _KEPT)
"""Braces, and spaces of any script."""
_END_OF_CELL = ";nan;"
"""No number in the notation is NaN."""
_BYTES_PER_STEP = 8
"""Each slice starts a query of its own, so threads pay only from several megabytes of text."""


def intervals(texts: pl.Series) -> tuple[Floats, Floats]:
    """The bounds in cells such as `[1.5, 2]` and `155,157`."""
    numbers, _ = _numbers(texts)
    lower, upper, _ = numbers.reshape(-1, 3).T.copy()
    return lower, upper


def sets(texts: pl.Series) -> tuple[Ints, Floats]:
    """How many values each cell such as `{1, 2, 5}` has, and all those values."""
    numbers, _ = _numbers(texts)
    is_end = np.isnan(numbers)
    return np.diff(np.flatnonzero(is_end), prepend=-1) - 1, numbers[~is_end]


def bins(texts: pl.Series) -> tuple[Ints, Floats, Floats, Floats]:
    """How many bins each cell such as `{0, 0.25; [1, 3], 0.75}` has, and their bounds and weights."""
    steps = int(texts.str.len_bytes().sum()) // _BYTES_PER_STEP
    parts = in_slices(lambda at: _bins(texts[at]), len(texts), steps)
    counts, lower, upper, weight = map(np.concatenate, zip(*parts, strict=True))
    return counts, lower, upper, weight


def _bins(texts: pl.Series) -> tuple[Ints, Floats, Floats, Floats]:
    numbers, opens_interval = _numbers(texts)
    is_end = np.isnan(numbers)
    closes_interval = np.roll(opens_interval, 1)
    # Without the ends of cells and of intervals, lower bounds and weights alternate.
    lower, weight = np.flatnonzero(~(is_end | closes_interval)).reshape(-1, 2).T
    upper = weight - 1
    counts = np.diff(np.searchsorted(weight, np.flatnonzero(is_end)), prepend=0)
    return counts, numbers[lower], numbers[upper], numbers[weight]


def _numbers(texts: pl.Series) -> tuple[Floats, Bools]:
    """All numbers in order, with a NaN after each cell, and whether each stands right after a bracket."""
    joined = io.BytesIO()
    texts.to_frame().write_csv(
        joined, include_header=False, quote_style="never", line_terminator=_END_OF_CELL
    )
    lines = pl.scan_csv(
        joined.getvalue().translate(_AS_CSV, _DROPPED),
        has_header=False,
        schema={"bare": pl.Float64, "bracketed": pl.Float64},
        missing_columns="insert",
        quote_char=None,
    )
    found = lines.select(number=pl.coalesce(pl.all()), opens=pl.col("bracketed").is_not_null())
    numbers, opens = found.drop_nulls().collect(engine="streaming")
    return numbers.to_numpy(), opens.to_numpy()
