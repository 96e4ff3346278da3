"""`aggregate`: a table of distributions from raw rows."""

from collections import Counter
from collections.abc import MutableMapping
from os import PathLike

import numpy as np
import polars as pl

from modalopt.data.column import Column
from modalopt.data.construction import place
from modalopt.data.recipe import Aggregation, Edges, Names, Recipe, column_names
from modalopt.data.table import ModalTable
from modalopt.files.assembly import MISSING_SHOWN, missing_cells
from modalopt.files.forks import claim_polars
from modalopt.files.names import TOTALS
from modalopt.files.rows.binning import Binning
from modalopt.files.rows.dask_frames import summarise_dask
from modalopt.files.rows.grouping import Summary, summarise
from modalopt.files.rows.request import Request
from modalopt.files.rows.sources import Reader
from modalopt_solvers.arrays import Bools, Ints
from modalopt_solvers.errors import InputError


def aggregate(
    frame_or_path: object,
    by: Names,
    values: Names,
    bins: int = 10,
    *,
    binning: str = "fitted",
    edges: Edges = None,
    weight: str | None = None,
    label: Names = (),
    min_rows: int = 1,
    drop_incomplete: bool = False,
    decimal: str | None = None,
    encoding: str | None = None,
    skipped: MutableMapping[str, int] | None = None,
) -> ModalTable:
    """Summarise raw rows as a table with one unit per group, and a distribution in each cell.

    A value that is missing leaves its row in the other variables.

    Parameters
    ----------
    frame_or_path : str, path, list of them, or pandas, polars or Dask DataFrame
        The rows. A path may be a glob, and name any file that `read` takes. CSV and Parquet files need not
        fit in memory.
    by : str or list of str
        The columns whose values together name a unit.
    values : str or list of str
        The columns of numbers, each of which becomes a variable.
    bins : int, default=10
        The number of bins in a cell.
    binning : {"fitted", "equal-weight", "equal-width", "interval", "distinct"}, default="fitted"
        How the bins are chosen. "fitted" keeps each cell's mean exactly, and has finer bins in the tails.
        "equal-weight" cuts at numpy's default quantiles, which inflates a long tail. "equal-width" cuts each
        cell's range evenly, "interval" keeps only that range, and "distinct" keeps each value as an atom.
    edges : sequence of float, or dict of them, default=None
        Bin edges for all variables, or by variable. They take the place of `binning`.
    weight : str, default=None
        A column of row weights. A row of weight w counts as w rows.
    label : str or list of str, default=()
        Columns that are constant within each group, to carry along as annotations.
    min_rows : int, default=1
        The fewest values that a cell needs. Above 1, a group with too few in every variable is left out. Any
        other cell with too few is missing.
    drop_incomplete : bool, default=False
        Whether to leave out the units that have a missing cell, instead of refusing them.
    decimal : {".", ","}, default=None
        The decimal mark, where the file does not show it.
    encoding : str, default=None
        The encoding of a text file that is not UTF-8, such as "cp1252".
    skipped : dict, default=None
        Receives the number of rows or values that were left out, by reason.

    Returns
    -------
    ModalTable
        The table. Its `aggregation` tells how far each cell is from its rows, and its `recipe` goes into the
        models that are fitted on it.

    Examples
    --------
    >>> import modalopt as mo
    >>> import pandas as pd
    >>> pupils = pd.DataFrame({"school": ["Hill", "Hill", "Dale", "Dale"], "maths": [40, 60, 70, 90]})
    >>> schools = mo.aggregate(pupils, by="school", values="maths")
    >>> schools.units
    ('Dale', 'Hill')
    >>> float(schools["Dale", "maths"].mean())
    80.0
    """
    claim_polars()
    recipe = Recipe.of(by, values, bins, binning, edges, weight, min_rows)
    labels = column_names(label, "label", least=0)
    keys = list(dict.fromkeys(recipe.by + labels))
    request = Request(
        keys, list(recipe.values), recipe.weight, _binnings(recipe), len(recipe.by), recipe.min_rows
    )
    reader = Reader(request, decimal, encoding)
    if hasattr(frame_or_path, "__dask_graph__"):
        summaries = summarise_dask(frame_or_path, reader)
    else:
        summaries = [summarise(part, request) for part in reader.parts(frame_or_path) if len(part)]
    if not any(summary.counts.any() for summary in summaries):
        reasons = "".join(f"; {count:,} with {reason}" for reason, count in (+reader.skipped).items())
        raise InputError(f"There is no usable row{reasons}. Check the columns that you asked for.")

    groups = pl.concat([summary.keys for summary in summaries])
    rows = np.concatenate([summary.rows for summary in summaries])
    counts = np.concatenate([summary.counts for summary in summaries])
    unit_keys = pl.DataFrame(groups.get_columns()[: request.by])
    _check_distinct(unit_keys)
    order = _key_order(unit_keys)
    complete = counts.min(axis=1) >= recipe.min_rows
    if isinstance(frame_or_path, str | PathLike | list | tuple):
        _check_one_spelling(unit_keys)
        _check_no_totals(groups.to_series(0).filter(complete & (rows == 1)))

    small = _small_groups(counts, recipe.min_rows)
    if not complete[~small].all() and not (drop_incomplete and complete.any()):
        candidates = order[~small[order]]
        raise _incomplete(_unit_names(unit_keys[candidates]), counts[candidates], recipe)
    if skipped is not None:
        left_out = Counter(reader.skipped)
        left_out[f"group under {recipe.min_rows} rows"] = int(rows[small].sum())
        left_out["incomplete unit"] = int(rows[~small & ~complete].sum())
        skipped.update(sorted((+left_out).items()))

    order = order[complete[order]]
    among_binned = (complete.cumsum() - 1)[order]
    aggregation = _joined(summaries, among_binned, counts[order], recipe)
    texts = [column.gather(order) for column in groups]
    notes = {name: tuple(texts[keys.index(name)].fill_null("").to_list()) for name in labels}
    units = _unit_names(pl.DataFrame(texts[: request.by]))
    return ModalTable(aggregation.columns, units, recipe.values, notes, aggregation)


def _binnings(recipe: Recipe) -> list[Binning]:
    binnings = dict.fromkeys(recipe.values, Binning(recipe.binning, recipe.bins))
    for name, cuts in recipe.edges.items():
        binnings[name] = Binning("edges", len(cuts) - 1, np.array(cuts))
    return list(binnings.values())


def _joined(summaries: list[Summary], order: Ints, counts: Ints, recipe: Recipe) -> Aggregation:
    """The cells of all parts, in the given order."""
    columns, distances, stds = [], [], []
    for parts in zip(*(summary.binned for summary in summaries if summary.binned), strict=True):
        whole = parts[0].column if len(parts) == 1 else Column.concatenate([part.column for part in parts])
        columns.append(whole.take(order))
        distances.append(np.concatenate([part.distances for part in parts])[order])
        stds.append(np.concatenate([part.stds for part in parts])[order])
    return Aggregation(recipe, tuple(columns), counts, np.column_stack(distances), np.column_stack(stds))


def _small_groups(counts: Ints, min_rows: int) -> Bools:
    """The groups that `min_rows` leaves out. By default there is none: a group with no value is incomplete."""
    if min_rows == 1:
        return np.zeros(len(counts), bool)
    small: Bools = counts.max(axis=1) < min_rows
    if small.all():
        raise InputError(
            f"No group has {min_rows:,} usable rows; the largest has {counts.max():,}. Lower min_rows."
        )
    return small


def _incomplete(units: tuple[str, ...], counts: Ints, recipe: Recipe) -> InputError:
    thin = counts < recipe.min_rows
    shown = [place(units[i], recipe.values[j]) for i, j in np.argwhere(thin)[:MISSING_SHOWN]]
    too_few = "no value" if recipe.min_rows == 1 else f"fewer than min_rows = {recipe.min_rows:,} values"
    return missing_cells(shown, int(thin.sum()), counts.min(axis=1) >= recipe.min_rows, f", with {too_few}")


def _check_distinct(keys: pl.DataFrame) -> None:
    """Rows were grouped by their typed keys, so two groups can still have the same text."""
    if any(column.n_unique() == len(column) for column in keys):
        return
    repeated = keys.filter(keys.is_duplicated())
    if len(repeated):
        raise InputError(
            f"The key {'_'.join(repeated.row(0))!r} comes in two types. Give its column one type."
        )


def _check_one_spelling(keys: pl.DataFrame) -> None:
    """pandas writes the key 1 as 1.0 in any file whose key column has a gap, which would split its unit."""
    for column in keys:
        floats = column.filter(column.str.contains(r"^-?[0-9]+\.0$"))
        twins = floats.filter(floats.str.strip_suffix(".0").is_in(column.implode()))
        if len(twins):
            raise InputError(
                f"The rows have both the key {twins[0]!r} and the key {twins[0][:-2]!r}. Write them in one way "
                "(in pandas, give the column the type Int64), or pass a frame of text if they do differ."
            )


def _check_no_totals(lone_keys: pl.Series) -> None:
    """`lone_keys` are the first keys of the groups of one row."""
    totals = lone_keys.filter(lone_keys.str.to_lowercase().is_in(TOTALS))
    if len(totals):
        raise InputError(
            f"The one row of {totals[0]!r} looks like column sums. Delete it, or set min_rows to 2."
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
    if criteria[0].n_unique() == len(keys):  # The others have no tie to break.
        return criteria[0].arg_sort().to_numpy().astype(np.int64)
    frame = pl.DataFrame({str(k): criterion for k, criterion in enumerate(criteria)})
    return frame.select(pl.arg_sort_by(frame.columns)).to_series().cast(pl.Int64).to_numpy()


def _unit_names(keys: pl.DataFrame) -> tuple[str, ...]:
    """Keys joined by underscores. If two names would be equal, keys with an underscore go in quotes."""
    if keys.width == 1:
        return tuple(keys.to_series().to_list())
    names = keys.select(pl.concat_str(pl.all(), separator="_")).to_series()
    if names.is_duplicated().any():
        parts = (
            pl.when(key.str.contains('[_"]')).then('"' + key.str.replace_all('"', '""') + '"').otherwise(key)
            for key in map(pl.col, keys.columns)
        )
        names = keys.select(pl.concat_str(parts, separator="_")).to_series()
    return tuple(names.to_list())
