"""Counts, shares and percentiles as published tables print them: with signs of percent, currency or secrecy."""

from collections.abc import Iterable, Sequence

import numpy as np
import polars as pl

from modalopt.data.options import pasted
from modalopt.files import bulk, typed
from modalopt.files.layouts.request import AS_POINTS, Request
from modalopt.files.marks import Place
from modalopt.files.names import as_text
from modalopt.files.sheet import Sheet
from modalopt_solvers.arrays import Floats
from modalopt_solvers.errors import InputError

SUPPRESSED = (
    r"(?i)^(\*+|#+|\.{2,3}|\u2026|:( \w)?|~|[xcsdfn]|[\[(][a-z]{1,4}[\])]|<\s?\d+|suppressed|np|n\.[ap]\.)$"
)
"""What offices print for a figure that they withhold. Such a cell is missing."""
_DECORATED = r"^(-?)[$€£¥₹±]?\s*([\d.,][\d.,\s']*?)\s*[%€]?$"


def undecorated(column: pl.Series) -> pl.Series:
    """The column without signs of percent and currency, and null where a figure is withheld."""
    if column.dtype == typed.MIXED:
        cells = column.struct.unnest()
        return cells.with_columns(undecorated(cells["text"])).to_struct(column.name)
    if column.dtype not in (pl.String, pl.Categorical):
        return column
    texts = column.cast(pl.String)
    if bulk.cast(texts).null_count() == texts.null_count():
        return texts
    texts = texts.str.strip_chars()
    return texts.set(texts.str.contains(SUPPRESSED).fill_null(False), None).str.replace(
        _DECORATED, "${1}${2}"
    )


def check_one_scale(sheet: Sheet, columns: Sequence[int]) -> None:
    """Refuse `25%` beside `0.75` in one variable, since without its sign the first would be on another scale."""
    if not any(
        as_text(sheet.columns[j]).str.contains("%", literal=True).any() for j in columns if _is_text(sheet, j)
    ):
        return
    texts = pl.concat([as_text(sheet.columns[j]) for j in columns])
    is_bare = undecorated(texts).str.contains("[1-9]") & ~texts.str.contains("%", literal=True)
    if len(bare := is_bare.fill_null(False).arg_true()):
        k, i = divmod(bare[0], len(sheet.rows))
        raise InputError(
            f"{sheet.row(i)}, column {sheet.header[columns[k]]!r}: {texts[bare[0]]!r} has no % sign, but other "
            "cells of its variable have one. Write all with the sign, or all without."
        )


def empty_as_missing(weights: Floats, request: Request, place: Place) -> Floats:
    """The counts, with a row per unit. A unit that counts nothing, such as an empty tract, has no distribution."""
    unsure = np.flatnonzero(weights[:, 0] == 0)
    empty = unsure[~weights[unsure].any(axis=1)]
    if not len(empty):
        return weights
    problem = f"{place(int(empty[0]))}: no bin has a positive weight."
    if not np.any(weights.sum(axis=1) > 1) and not np.any((weights > 0) & (weights < 1)):
        raise InputError(f"{problem} The columns hold only 0 and 1, as indicators do. {AS_POINTS}")
    if not request.drop_incomplete:
        raise InputError(
            f"{problem} Fill the cell in, or set the option {pasted(drop_incomplete=True)} to leave out such units."
        )
    weights = weights.copy()
    weights[empty] = np.nan
    return weights


def check_last_row(sheet: Sheet, unit: str, columns: Iterable[Floats], totals: Sequence[str]) -> None:
    """Refuse a closing row of sums. `unit` is that row's name, and `totals` are the names of such rows."""
    if len(sheet.rows) < 3 or unit.casefold() not in totals:
        return
    for values in columns:
        if values[-1] != 0 and np.isclose(values[-1], np.nansum(values[:-1]), rtol=1e-3, atol=0):
            raise InputError(
                f"{sheet.row(len(values) - 1)}: {unit!r} is the sum of the rows above. Delete the row."
            )


def _is_text(sheet: Sheet, j: int) -> bool:
    return typed.written(sheet.columns[j]) is not None
