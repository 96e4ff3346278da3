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
    size = len(lower)
    upper = as_finite(arrays.get("upper", lower), "upper", 1).copy()
    weight = as_finite(arrays.get("weight", np.ones(size)), "weight", 1).copy()
    counts = arrays.get("counts", np.ones(size, np.int64))
    cell_count = sum(lengths)
    is_consistent = (
        counts.shape == (cell_count,)
        and counts.min() > 0
        and counts.sum(dtype=float) == size  # As integers, huge counts could wrap around to the right sum.
        and len(upper) == len(weight) == size
        and min(lengths) > 0
    )
    if not is_consistent:
        raise ValueError("its cells do not cover its bins")
    cells = np.arange(cell_count)
    joined = Column.from_bins(
        np.repeat(cells, counts), lower, upper, weight, cell_count, lambda i: f"Cell {i}"
    )
    return tuple(joined.take(own) for own in np.split(cells, np.cumsum(lengths)[:-1]))
