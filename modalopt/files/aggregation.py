"""`aggregate`: a table of distributions from raw rows."""

from collections.abc import Iterable, Mapping, MutableMapping
from os import PathLike
from typing import TypeAlias

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from modalopt.data.column import Column
from modalopt.data.table import ModalTable
from modalopt.files.names import TOTALS, listed
from modalopt.files.rows.binning import KINDS, Binning
from modalopt.files.rows.cluster import summarise_dask
from modalopt.files.rows.grouping import summarise
from modalopt.files.rows.request import Request
from modalopt.files.rows.sources import Reader
from modalopt_solvers.arrays import Ints, as_count, as_finite
from modalopt_solvers.errors import InputError, check_choice

Names: TypeAlias = str | Iterable[str]


def aggregate(
    frame_or_path: object,
    by: Names,
    values: Names,
    bins: int = 10,
    *,
    binning: str = "equal-weight",
    edges: ArrayLike | Mapping[str, ArrayLike] | None = None,
    weight: str | None = None,
    label: Names = (),
    min_rows: int = 1,
    decimal: str | None = None,
    encoding: str | None = None,
    skipped: MutableMapping[str, int] | None = None,
) -> ModalTable:
    """One unit for each combination of `by`, with the distribution of each of `values` over its rows.

    Args:
        frame_or_path: CSV (also .gz and .zip), Parquet or xlsx, as a path, a glob or a list of them; or a
            pandas, polars or Dask frame. Files need not fit in memory.
        binning: "equal-weight" (numpy's default quantiles), "equal-width", "interval" or "distinct".
        edges: bin edges for all variables, or by variable. They take the place of `binning`.
        weight: a column of row weights. A row of weight w counts as w rows.
        label: columns that are constant within each group, to carry along as annotations.
        min_rows: groups with fewer usable rows are left out.
        decimal, encoding: as for `read`.
        skipped: a dict that receives the number of rows left out, by reason.
    """
    by, values, label = _names(by, "by"), _names(values, "values"), _names(label, "label", least=0)
    min_rows = as_count(min_rows, "min_rows")
    keys = list(dict.fromkeys(by + label))
    request = Request(keys, values, weight, _binnings(values, binning, bins, edges))
    reader = Reader(request, decimal, encoding)
    if hasattr(frame_or_path, "__dask_graph__"):
        summaries = summarise_dask(frame_or_path, reader)
    else:
        summaries = [summarise(part, request) for part in reader.parts(frame_or_path) if len(part)]
    if not summaries:
        reasons = "".join(f"; {count:,} with {reason}" for reason, count in (+reader.skipped).items())
        raise InputError(f"There is no usable row{reasons}. Check the columns that you asked for.")

    groups = pl.concat([summary.keys for summary in summaries])
    rows = np.concatenate([summary.rows for summary in summaries])
    _check_labels(groups, keys, len(by))
    order = _key_order(groups[:, : len(by)])
    order = order[rows[order] >= min_rows]
    if not len(order):
        raise InputError(
            f"No group has {min_rows:,} usable rows; the largest has {rows.max():,}. Lower min_rows."
        )
    lone = groups.to_series(0).gather(order[rows[order] == 1])
    totals = lone.filter(lone.str.to_lowercase().is_in(TOTALS))
    if len(totals) and isinstance(frame_or_path, str | PathLike | list | tuple):
        raise InputError(
            f"The one row of {totals[0]!r} looks like column sums. Delete it, or set min_rows to 2."
        )
    reader.skipped[f"group under {min_rows} rows"] = int(rows[rows < min_rows].sum())
    if skipped is not None:
        skipped.update(sorted((+reader.skipped).items()))
    groups = groups[order]
    by_variable = zip(*(summary.columns for summary in summaries), strict=True)
    return ModalTable(
        tuple(Column.concatenate(parts).take(order) for parts in by_variable),
        _unit_names(groups[:, : len(by)]),
        tuple(values),
        {name: tuple(groups.to_series(keys.index(name)).to_list()) for name in label},
    )


def _names(given: Names, option: str, least: int = 1) -> list[str]:
    names = (
        list(map(str, given)) if isinstance(given, Iterable) and not isinstance(given, str) else [str(given)]
    )
    if len(set(names)) < max(len(names), least):
        raise InputError(f"{option} must name at least {least} column, each once; got {names}.")
    return names


def _binnings(
    values: list[str], kind: str, bins: int, edges: ArrayLike | Mapping[str, ArrayLike] | None
) -> list[Binning]:
    check_choice("binning", kind, KINDS)
    binnings = dict.fromkeys(values, Binning(kind, as_count(bins, "bins")))
    by_variable = (
        edges if isinstance(edges, Mapping) else {} if edges is None else dict.fromkeys(values, edges)
    )
    for name, given in by_variable.items():
        if name not in binnings:
            raise InputError(f"edges names {name!r}, which is not among the values {listed(values)}.")
        cuts = as_finite(given, "edges", 1)
        if len(cuts) < 2 or np.any(np.diff(cuts) <= 0):
            raise InputError(f"The edges of {name!r} must be two or more increasing numbers; got {cuts}.")
        binnings[name] = Binning("edges", len(cuts) - 1, cuts)
    return list(binnings.values())


def _check_labels(groups: pl.DataFrame, keys: list[str], by: int) -> None:
    """Rows were grouped by their labels too, so a label that varies has split its group."""
    split = groups.filter(groups[:, :by].is_duplicated()).sort(groups.columns)
    if len(split):
        one, other = split.head(2).rows()
        j = next((j for j in range(by, len(keys)) if one[j] != other[j]), None)
        if j is None:
            raise InputError(f"The key {'_'.join(one[:by])!r} comes in two types. Give its column one type.")
        raise InputError(
            f"Unit {'_'.join(one[:by])!r} has both {one[j]!r} and {other[j]!r} in {keys[j]!r}. A label "
            "must be constant within a unit: correct it, or group by that column too."
        )


def _key_order(keys: pl.DataFrame) -> Ints:
    """Keys sort as numbers in a column that holds only numbers, and otherwise as text."""
    criteria = []
    for text in keys:
        for kind in (pl.Int128, pl.Float64):
            if not (numbers := text.cast(kind, strict=False)).has_nulls():
                criteria.append(numbers)
                break
        criteria.append(text)
    frame = pl.DataFrame({str(k): criterion for k, criterion in enumerate(criteria)})
    return frame.select(pl.arg_sort_by(frame.columns)).to_series().cast(pl.Int64).to_numpy()


def _unit_names(keys: pl.DataFrame) -> tuple[str, ...]:
    """Keys joined by underscores. If two names would be equal, keys with an underscore go in quotes."""
    names = keys.select(pl.concat_str(pl.all(), separator="_")).to_series()
    if names.is_duplicated().any():
        parts = (
            pl.when(key.str.contains('[_"]')).then('"' + key.str.replace_all('"', '""') + '"').otherwise(key)
            for key in map(pl.col, keys.columns)
        )
        names = keys.select(pl.concat_str(parts, separator="_")).to_series()
    return tuple(names.to_list())
