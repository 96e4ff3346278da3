"""Columns that a statistics program declares to be categories: R's factors, and codes with value labels."""

import re
from collections import Counter
from collections.abc import Mapping

import polars as pl

from modalopt.files import typed
from modalopt.files.names import LABEL_PREFIX, as_text

_NO_ANSWER = re.compile(
    r"\W*(?:[0-9]+\W+)?(?:missing(?: data| values?)?|refus(?:ed|al)|(?:don.?t|do not) know|dk|unknown|"
    r"no (?:answer|response)|not (?:applicable|answered|asked|stated|available|known|in universe)|"
    r"inapplicable|n/?a|niu)\W*",
    re.IGNORECASE,
)
"""The labels of codes such as 99 or -9, which stand for no value even where they are not declared missing."""
_ROLES = ("unit", "variable", "value", "id", "name")
"""Columns whose header says what they are for, whatever their type."""


def labelled(codes: pl.Series, labels: Mapping[float, str]) -> pl.Series:
    """A `typed.MIXED` column whose names are the labels and whose numbers are the codes.

    Codes that share a label keep apart as `label (code)`.
    """
    numbers = codes.cast(pl.Float64).fill_nan(None)
    present = set(numbers.drop_nulls().unique())
    used = {float(code): label for code, label in labels.items() if code in present and label.strip()}
    if not used:
        return codes
    repeats = Counter(used.values())
    titles = {
        code: label if repeats[label] == 1 else f"{label} ({code:.15g})" for code, label in used.items()
    }
    texts = numbers.replace_strict(titles, default=None, return_dtype=pl.String).fill_null(as_text(codes))
    unanswered = [code for code, label in used.items() if _NO_ANSWER.fullmatch(label)]
    values = numbers.set(numbers.is_in(pl.Series(unanswered, dtype=pl.Float64).implode()), float("nan"))
    return pl.DataFrame({"text": texts, "lower": values, "upper": values}).to_struct()


def as_annotations(header: list[str], columns: list[pl.Series]) -> tuple[list[str], list[pl.Series]]:
    """Keep the codes of categories from becoming variables of a table.

    A column whose codes all have labels becomes its labels. Categories that are numbers are marked as an
    annotation, unless they may name the units.
    """
    header, columns = list(header), list(columns)
    for j, column in enumerate(columns):
        if column.dtype == typed.MIXED and _is_all_labelled(column):
            column = columns[j] = as_text(column).cast(pl.Categorical)
        if column.dtype != pl.Categorical or header[j].casefold() in _ROLES:
            continue
        may_name_units = j == 0 and column.n_unique() == len(column)
        are_numbers = as_text(column).drop_nulls().cast(pl.Float64, strict=False).is_not_null().all()
        if are_numbers and not may_name_units:
            header[j] = LABEL_PREFIX + header[j].removeprefix(LABEL_PREFIX)
    return header, columns


def _is_all_labelled(column: pl.Series) -> bool:
    """Whether some cell has a number, and no such cell is named by it."""
    cells = column.struct.unnest().filter(pl.col("lower").is_not_nan())
    return len(cells) > 0 and bool((cells["text"] != as_text(cells["lower"])).all())
