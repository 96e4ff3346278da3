"""Columns of equal length as a few plain arrays, for saved models and certificates."""

from collections.abc import Mapping, Sequence

import numpy as np

from modalopt.data.column import Column
from modalopt_solvers.arrays import Array, as_finite


def pack(columns: Sequence[Column]) -> dict[str, Array]:
    """All cells, column after column. What follows from the rest is left out: `upper` for atoms, and `weight`
    and `counts` for cells of one bin."""
    cells = Column.concatenate(columns)
    arrays: dict[str, Array] = {"lower": cells.lower}
    if not np.array_equal(cells.lower, cells.upper):
        arrays["upper"] = cells.upper
    if len(cells) < len(cells.lower):
        arrays |= {"weight": cells.weight, "counts": cells.counts}
    return arrays


def unpack(arrays: Mapping[str, Array], lengths: Sequence[int]) -> tuple[Column, ...]:
    """Columns of the given lengths, checked as any input is. Damage raises KeyError, TypeError or ValueError."""
    lower = as_finite(arrays["lower"], "lower", 1).copy()
    upper, weight = (
        as_finite(arrays.get(*entry), entry[0], 1).copy()
        for entry in (("upper", lower), ("weight", np.ones(len(lower))))
    )
    counts = arrays.get("counts", np.ones(len(lower), np.int64))
    fits = counts.shape == (sum(lengths),) and counts.min() > 0 and counts.sum(dtype=float) == len(lower)
    if not (fits and len(lower) == len(upper) == len(weight) and min(lengths) > 0):
        raise ValueError("its cells do not cover its bins")
    cells = Column.from_bins(
        np.repeat(np.arange(len(counts)), counts), lower, upper, weight, len(counts), "Cell {}".format
    )
    return tuple(map(cells.take, np.split(np.arange(len(counts)), np.cumsum(lengths)[:-1])))
