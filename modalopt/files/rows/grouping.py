"""Summarise rows that fit in memory: one counting sort into groups, then one short sort per group."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, cast

import numpy as np
import polars as pl

from modalopt.data.construction import place
from modalopt.files.names import as_text
from modalopt.files.rows.binning import Binned
from modalopt.files.rows.groups import Groups
from modalopt.files.rows.request import Request
from modalopt_solvers.arrays import Array, Bools, Floats, Ints
from modalopt_solvers.deferred import kernel
from modalopt_solvers.errors import InputError
from modalopt_solvers.parallel import thread_count, thread_pool

_MAX_VARIABLES_AT_ONCE = 4
_WORTH_THREADS = 50_000
"""Fewer values than this are binned in about the time that it takes to start the threads."""


@dataclass(frozen=True)
class Summary:
    """Some of the groups.

    Attributes:
        keys: as text, the grouping columns and then the labels. A label that no row gives is null.
        rows: the number of rows of each group.
        counts: the number of values of each group and variable.
        binned: by variable, the cells of the groups that have `min_rows` values in every variable. It is empty if
            there is no such group.
    """

    keys: pl.DataFrame
    rows: Ints
    counts: Ints
    binned: list[Binned]


def summarise(frame: pl.DataFrame, request: Request) -> Summary:
    """Bin a non-empty frame of usable rows that holds every row of each of its groups."""
    columns = frame.get_columns()
    by, labels = columns[: request.by], columns[request.by : len(request.keys)]
    variables = columns[len(request.keys) : len(request.keys) + len(request.values)]
    row_weights = None if request.weight is None else columns[-1].to_numpy()

    codes, size = _group_codes(by)
    rows, example = np.zeros(size, np.int64), np.zeros(size, np.int64)
    _count(codes, rows, example)
    used = np.flatnonzero(rows)
    keys = pl.DataFrame([as_text(column.gather(example[used])) for column in by])

    def unit(code: int) -> str:
        return "_".join(keys.row(int(used.searchsorted(code)))[: request.by])

    for name, column in zip(request.keys[request.by :], labels, strict=True):
        keys = keys.with_columns(_group_labels(column, name, codes, size, unit).gather(used))

    counts = np.array([rows - _count_missing(column, codes, size) for column in variables])
    complete = counts.min(axis=0) >= request.min_rows
    kept = np.flatnonzero(complete)
    if not len(kept):
        return Summary(keys, rows[used], counts.T[used], [])
    threads = 1
    if len(frame) * len(variables) >= _WORTH_THREADS:
        threads = thread_count(pl.thread_pool_size())  # polars follows POLARS_MAX_THREADS.

    def bin_variable(j: int) -> Binned:
        values, weights, starts = _grouped(variables[j], row_weights, codes, counts[j], complete)
        cuts = starts.searchsorted(np.arange(threads + 1) * len(values) // threads).tolist()
        groups = Groups.sorted(values, weights, starts, lambda job: list(over_groups(job, cuts, cuts[1:])))
        return request.binnings[j].apply(groups, lambda g: place(unit(kept[g]), request.values[j]))

    with _mapping(threads) as over_groups, _mapping(min(threads, _MAX_VARIABLES_AT_ONCE)) as over_variables:
        binned = list(over_variables(bin_variable, range(len(variables))))
    return Summary(keys, rows[used], counts.T[used], binned)


@contextmanager
def _mapping(threads: int) -> Iterator[Callable[..., Iterator[Any]]]:
    """`map` in a pool of so many threads, or in this one."""
    if threads == 1:
        yield map
        return
    with thread_pool(threads) as pool:
        yield pool.map


def _count_missing(column: pl.Series, codes: Array, size: int) -> Ints | int:
    if not column.has_nulls():
        return 0
    return np.bincount(codes[column.is_null().arg_true().to_numpy()], minlength=size)


def _group_labels(
    column: pl.Series, name: str, codes: Array, size: int, unit: Callable[[int], str]
) -> pl.Series:
    """As text, the one label that the rows of each code give, or null if none of them gives one."""
    if column.has_nulls():
        column, codes = column.drop_nulls(), codes[column.is_not_null().to_numpy()]
    if not len(column):
        return pl.repeat(None, size, dtype=pl.String, eager=True).alias(column.name)
    counts, example = np.zeros(size, np.int64), np.zeros(size, np.int64)
    _count(codes, counts, example)
    label_codes, _ = _group_codes([column])
    differs = label_codes != label_codes[example][codes]
    if differs.any():
        row = int(differs.argmax())
        one, other = sorted(as_text(column.gather([row, example[codes[row]]])))
        raise InputError(
            f"Unit {unit(codes[row])!r} has both {one!r} and {other!r} in {name!r}. A label "
            "must be constant within a unit: correct it, or group by that column too."
        )
    return as_text(column.gather(example)).set(pl.Series(counts == 0), None)


def _grouped(
    column: pl.Series, row_weights: Floats | None, codes: Array, counts: Ints, wanted: Bools
) -> tuple[Floats, Floats | None, Ints]:
    """The values of the `wanted` codes, group after group, with their weights and where each group starts."""
    starts = np.append(0, counts[wanted].cumsum())
    cursor = np.full(len(counts), -1)
    cursor[wanted] = starts[:-1]
    values = np.empty(starts[-1])
    weights = None if row_weights is None else np.empty(starts[-1])
    for rows, chunk in _chunks(column):
        _scatter(
            codes[rows], chunk, None if row_weights is None else row_weights[rows], cursor, values, weights
        )
    return values, weights, starts


def _chunks(column: pl.Series) -> Iterator[tuple[slice, Floats]]:
    """The pieces in which a column is stored, which need no copy unless a null has to become NaN."""
    done = 0
    for chunk in column.get_chunks():
        yield slice(done, done + len(chunk)), chunk.to_numpy()
        done += len(chunk)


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
        least, most = cast(int, key.min()), cast(int, key.max())
        if least >= 0 and most < limit and key.dtype == pl.Int64:
            return key.to_numpy(), most + 1
        if most - least < limit:
            return np.subtract(key.to_numpy(), least, dtype=np.int64), most - least + 1
    distinct = key.unique()
    codes = key.replace_strict(distinct, pl.int_range(len(distinct), eager=True), return_dtype=pl.Int64)
    return codes.to_numpy(), len(distinct)


@kernel()
def _count(codes: Array, counts: Ints, example: Ints) -> None:
    for i in range(len(codes)):
        counts[codes[i]] += 1
        example[codes[i]] = i


@kernel()
def _scatter(
    codes: Array,
    values: Floats,
    weights: Floats | None,
    cursor: Ints,
    values_out: Floats,
    weights_out: Floats | None,
) -> None:
    """Append each value to its group. NaN is left out, and so is a group whose cursor is negative."""
    for i in range(len(codes)):
        code, value = codes[i], values[i]
        at = cursor[code]
        if at < 0 or np.isnan(value):
            continue
        values_out[at] = value
        cursor[code] = at + 1
        if weights is not None and weights_out is not None:
            weights_out[at] = weights[i]
