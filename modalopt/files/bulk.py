"""Steps over long columns of text, on all cores and without repeated work."""

import numpy as np
import polars as pl

from modalopt_solvers.arrays import Bools

WORTH_STREAMING = 20_000
"""Fewer cells than this take about as long as starting Polars' streaming engine."""


def evaluated(column: pl.Series, expression: pl.Expr) -> pl.Series:
    """An expression of `pl.first()`, cell by cell. A method of the series would use only one core."""
    query = column.to_frame().lazy().select(expression.alias(column.name))
    return query.collect(engine="streaming" if len(column) >= WORTH_STREAMING else "in-memory").to_series()


def cast(texts: pl.Series, kind: type[pl.DataType] = pl.Float64) -> pl.Series:
    """The texts as numbers, null where one is not written as programs write them."""
    return evaluated(texts, pl.first().cast(kind, strict=False))


def matching(texts: pl.Series, pattern: str) -> Bools:
    """Whether each text holds the pattern. A null does not."""
    return evaluated(texts, pl.first().str.contains(pattern).fill_null(False)).to_numpy()


def all_differ(rows: pl.DataFrame) -> bool:
    """Whether no two rows are alike. If their hashes differ, so do they, and that is the quicker to see."""
    hashes = np.sort(rows.hash_rows().to_numpy())
    return bool(np.all(hashes[:-1] < hashes[1:])) or rows.n_unique() == len(rows)


def run_starts(column: pl.Series) -> pl.Series:
    """Whether each cell differs from the one above. The names in a long table mostly come in runs."""
    if column.is_empty():
        return pl.Series(dtype=pl.Boolean)
    return pl.Series([True]).append(column[1:].ne_missing(column[:-1]))
