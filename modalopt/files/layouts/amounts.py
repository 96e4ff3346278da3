"""Counts, shares and percentiles as published tables print them: with signs of percent, currency or secrecy."""

import polars as pl

from modalopt.files import typed

SUPPRESSED = (
    r"(?i)^(\*+|#+|\.{2,3}|\u2026|:( \w)?|~|[xcsdfn]|[\[(][a-z]{1,4}[\])]|<\s?\d+|suppressed|np|n\.[ap]\.)$"
)
"""What offices print for a figure that they withhold. Such a cell is missing."""
_DECORATED = r"^(-?)[$€£¥₹]?\s*([\d.,][\d.,\s']*?)\s*[%€]?$"


def undecorated(column: pl.Series) -> pl.Series:
    """The column without signs of percent and currency, and null where a figure is withheld."""
    if column.dtype == typed.MIXED:
        cells = column.struct.unnest()
        return cells.with_columns(undecorated(cells["text"])).to_struct(column.name)
    if column.dtype not in (pl.String, pl.Categorical):
        return column
    texts = column.cast(pl.String)
    if texts.cast(pl.Float64, strict=False).null_count() == texts.null_count():
        return texts
    texts = texts.str.strip_chars()
    return texts.set(texts.str.contains(SUPPRESSED).fill_null(False), None).str.replace(
        _DECORATED, "${1}${2}"
    )
