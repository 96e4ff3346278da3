"""Users' text in a CSV: guarded so that a spreadsheet runs none of it, and restored on reading."""

import polars as pl

from modalopt.data.listing import listed
from modalopt_solvers.errors import InputError

TOTALS = ("total", "totals", "grand total", "sum")
"""What spreadsheets call a row of column sums."""
LABEL_PREFIX = "label:"
"""A header that starts with this marks an annotation, whatever the column holds."""
MAY_NEED_RESTORING = r"^$|^[ ']| $|[^ -~]"
"""`restored` changes no other text."""


def _is_fragile(text: pl.Expr) -> pl.Expr:
    """Formulas behind any number of apostrophes, and text that reading would trim or normalise."""
    formula_or_padded = text.str.contains(r"^'*[=+\-@\s]|\s'*$") & ~text.str.contains(
        r"^'*-[0-9.]+(e[+-]?[0-9]+)?$"
    )
    return formula_or_padded | (text != text.str.normalize("NFC"))


def guarded(texts: pl.Series) -> pl.Series:
    """An apostrophe before fragile text, and another after a trailing space."""
    text = pl.first()
    closed = text.str.replace(r"(\s'*)$", "${1}'")
    return texts.to_frame().select(pl.when(_is_fragile(text)).then("'" + closed).otherwise(text)).to_series()


def restored(texts: pl.Series) -> pl.Series:
    """The inverse of `guarded`, less stray spaces and with accents composed. Blank text becomes null."""
    text = pl.first().cast(pl.String).str.strip_chars()
    inner = text.str.slice(1)
    was_guarded = text.str.starts_with("'") & _is_fragile(inner)
    unguarded = inner.str.replace(r"(\s'*)'$", "${1}")
    plain = pl.when(was_guarded).then(unguarded).when(text != "").then(text.str.normalize("NFC"))
    return texts.to_frame().select(plain.alias(texts.name)).to_series()


def as_text(column: pl.Series) -> pl.Series:
    """A column of any type as names. Equal values get the same name, whatever their types.

    So whole numbers have no `.0`, since a gap turns integers into floats, and midnight has no time.
    """
    if column.dtype == pl.Struct:  # `typed.MIXED`
        return column.struct["text"].alias(column.name)
    if column.dtype == pl.Duration:
        column = column.dt.total_seconds(fractional=True)
    if column.dtype.is_float():
        column = column.fill_nan(None)
        digits = column.cast(pl.Int64, strict=False).cast(pl.String)
        is_whole = (column == column.floor()) & digits.is_not_null()
        return digits.zip_with(is_whole, column.cast(pl.String))
    if column.dtype.is_decimal():
        return column.cast(pl.String).str.replace(r"\.0*$|(\.[0-9]*[1-9])0+$", "${1}")
    if isinstance(column.dtype, pl.Datetime):
        offset = "%:z" if column.dtype.time_zone else ""
        return column.dt.to_string(f"%Y-%m-%d %H:%M:%S%.f{offset}").str.strip_suffix(" 00:00:00")
    return column.cast(pl.String)


def matches(header: list[str], name: str) -> list[int]:
    """The columns called `name`: exactly if there are any, and otherwise in any letter case."""
    exact = [j for j, found in enumerate(header) if found == name]
    wanted = name.strip().casefold()
    return exact or [j for j, found in enumerate(header) if found.casefold() == wanted]


def find(header: list[str], name: str, origin: str) -> int:
    """The position of the one column called `name`."""
    found = matches(header, name)
    if not found:
        raise InputError(
            f"{origin} has no column {name!r}. Its columns are {listed(list(filter(None, header)), 20)}."
        )
    if len(found) > 1:
        raise InputError(f"{origin} has {len(found)} columns called {name!r}. Rename all but one.")
    return found[0]
