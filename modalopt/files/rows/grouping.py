"""Summarise rows that fit in memory: one counting sort into groups, then one short sort per group."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import pairwise

import numba
import numpy as np
import polars as pl

from modalopt.data.column import Column
from modalopt.data.table import place
from modalopt.files.names import as_text
from modalopt.files.rows.binning import Groups
from modalopt.files.rows.request import Request
from modalopt_solvers.arrays import Array, Floats, Ints

_MAX_VARIABLES_AT_ONCE = 4
_SHORT = 64
"""Groups up to this size are sorted faster by insertion than by a call to numpy."""


@dataclass(frozen=True)
class Summary:
    """Some of the groups: their keys as text, their numbers of rows, and one column per variable."""

    keys: pl.DataFrame
    rows: Ints
    columns: list[Column]


def summarise(frame: pl.DataFrame, request: Request) -> Summary:
    """Bin a non-empty frame of usable rows that holds every row of each of its groups."""
    key_columns = frame.get_columns()[: len(request.keys)]
    codes, size = _group_codes(key_columns)
    counts, example = np.zeros(size, np.int64), np.zeros(size, np.int64)
    _count(codes, counts, example)
    offsets, used = counts.cumsum() - counts, np.flatnonzero(counts)
    starts = np.r_[offsets[used], len(frame)]
    keys = pl.DataFrame([as_text(column.gather(example[used])) for column in key_columns])

    def grouped(j: int) -> Floats:
        out, cursor, done = np.empty(len(frame)), offsets.copy(), 0
        for chunk in frame.to_series(len(request.keys) + j).get_chunks():
            _scatter(codes[done : done + len(chunk)], chunk.to_numpy(), cursor, out)
            done += len(chunk)
        return out

    weights = None if request.weight is None else grouped(len(request.values))
    threads = pl.thread_pool_size()
    shares = np.searchsorted(starts, np.linspace(0, len(frame), threads + 1))
    ranges = [starts[first : last + 1].tolist() for first, last in pairwise(shares)]

    def column(j: int) -> Column:
        groups = _sorted(grouped(j), weights, starts, lambda sort: list(sorters.map(sort, ranges)))
        return request.binnings[j].column(groups, lambda g: place("_".join(keys.row(g)), request.values[j]))

    with (
        ThreadPoolExecutor(threads) as sorters,
        ThreadPoolExecutor(min(threads, _MAX_VARIABLES_AT_ONCE)) as pool,
    ):
        return Summary(keys, counts[used], list(pool.map(column, range(len(request.values)))))


def _sorted(
    values: Floats, weights: Floats | None, starts: Ints, run: Callable[[Callable[[list[int]], None]], object]
) -> Groups:
    """Sort `values` in place within groups. `run` calls its argument on ranges of `starts` that cover it."""
    if weights is None:

        def sort(bounds: list[int]) -> None:
            ends = np.array(bounds)
            _sort_short(values, ends)
            for group in np.flatnonzero(np.diff(ends) > _SHORT).tolist():
                values[bounds[group] : bounds[group + 1]].sort()

        run(sort)
        return Groups(values, starts)

    # Complex numbers sort by value, then by weight, so that no sum depends on the order of the rows.
    pairs, running = values + 1j * weights, np.empty(len(values))

    def sort_pairs(bounds: list[int]) -> None:
        for start, stop in pairwise(bounds):
            pairs[start:stop].sort()
            pairs.imag[start:stop].cumsum(out=running[start:stop])

    run(sort_pairs)
    values[:] = pairs.real
    return Groups(values, starts, pairs.imag, running)


def _group_codes(keys: list[pl.Series]) -> tuple[Array, int]:
    """A code for each row's keys, below a size that is small enough to count into. Some may be unused."""
    limit = max(len(keys[0]), 2**16)
    codes, size = _key_codes(keys[0], limit)
    for key in keys[1:]:
        digit, base = _key_codes(key, limit)
        codes, size = np.multiply(codes, base, dtype=np.int64), size * base
        codes += digit
        if size > limit:
            codes, size = _key_codes(pl.Series(codes), limit)
    return codes, size


def _key_codes(key: pl.Series, limit: int) -> tuple[Array, int]:
    if key.dtype == pl.String:
        lazy = key.to_frame().lazy().select(pl.first().cast(pl.Categorical(pl.Categories.random())))
        key = lazy.collect(engine="streaming").to_series()
    key = key.cast(pl.UInt8) if key.dtype == pl.Boolean else key.to_physical()
    if key.dtype.is_integer() and key.dtype not in (pl.Int128, pl.UInt128, pl.UInt64):
        least, most = key.to_frame().select(least=pl.first().min(), most=pl.first().max()).row(0)
        if least >= 0 and most < limit and key.dtype == pl.Int64:
            return key.to_numpy(), most + 1
        if most - least < limit:
            return np.subtract(key.to_numpy(), least, dtype=np.int64), most - least + 1
    distinct = key.unique()
    codes = key.replace_strict(distinct, pl.int_range(len(distinct), eager=True), return_dtype=pl.Int64)
    return codes.to_numpy(), len(distinct)


@numba.njit(cache=True, nogil=True)
def _count(codes: Array, counts: Ints, example: Ints) -> None:
    for i in range(len(codes)):
        counts[codes[i]] += 1
        example[codes[i]] = i


@numba.njit(cache=True, nogil=True)
def _scatter(codes: Array, values: Floats, cursor: Ints, out: Floats) -> None:
    for i in range(len(codes)):
        out[cursor[codes[i]]] = values[i]
        cursor[codes[i]] += 1


@numba.njit(cache=True, nogil=True)
def _sort_short(values: Floats, starts: Ints) -> None:
    for group in range(len(starts) - 1):
        start, stop = starts[group], starts[group + 1]
        for i in range(start + 1, stop if stop - start <= _SHORT else start):
            value, at = values[i], i
            while at > start and values[at - 1] > value:
                values[at], at = values[at - 1], at - 1
            values[at] = value
