"""A row per quantile, with its level and its value, as forecast hubs and pandas' `describe` give them."""

import numpy as np

from modalopt.data.bins import Bins
from modalopt.data.listing import listed
from modalopt.files.layouts.parsing.levels import Certainty, Level, Style, parse_level, resolve
from modalopt.files.layouts.parsing.words import UNNAMED
from modalopt.files.layouts.request import AS_POINTS
from modalopt.files.layouts.roles import COUNTS, LongLayout, Match, Rows, Table
from modalopt.files.layouts.units import encode
from modalopt_solvers.arrays import Bools
from modalopt_solvers.errors import InputError

_PLAIN_NAMES = "quantile|quantiles|quantile level|percentile|centile|output type id"
_OTHER_NAMES = r"level|tau|q|probs?|probability|level \d|index|"
"""Headers that may be anything. The last three are what pandas calls an index without a name."""
_SUMMARIES = ("count", "null_count", "n", "mean", "std", "sd", "na's", "point")
"""Rows that stand among quantiles and are none."""
_MOST_LEVELS = 20
"""Up to this many levels may all differ, each unit having its own."""


def match(table: Table, asked: bool) -> Match | None:
    found = table.given("level") or _level_column(table, asked)
    if not found:
        return None
    sheet, (j,) = table.sheet, found
    kinds = [k for k in table.named("output type|type") if "quantile" in map(str.casefold, table.sample(k))][
        :1
    ]
    values = table.role("value", "value|values", found) or table.quantities(found)
    is_plain = j in table.named(_PLAIN_NAMES)
    if not asked and (not values or table.has_a_row_per_unit([j, *values])):
        return None
    if not asked and is_plain and _is_a_measurement(table, j):
        return None
    if not values:
        raise table.lacking("value")

    code, texts = encode(sheet.text(j).fill_null(""))
    kept: Bools = np.array([text.casefold() not in _SUMMARIES for text in texts])[code]
    for k in kinds:
        kept &= (sheet.text(k).str.to_lowercase() == "quantile").fill_null(False).to_numpy()
    labels = {}
    for k in np.unique(code[kept]).tolist():
        if (label := _parsed(texts[k])) is None:
            raise InputError(
                f"{sheet.row(int(np.argmax(kept & (code == k))))}: {texts[k]!r} under {sheet.header[j]!r} is no "
                "level, such as 0.25, 25% or p25. Correct it, or delete the row."
            )
        labels[k] = label
    levels, certainty = resolve(list(labels.values())) if labels else ([], Certainty.UNLIKELY)
    roles = {"level": found, "value": values}
    if len(levels) < 2 or max(levels) > 1:
        if not asked:
            return None
        raise InputError(
            f"{sheet.origin}: {sheet.header[j]!r} must hold two or more levels, from 0 to 1 or from 0 to 100."
        )
    is_sure = certainty == Certainty.PLAIN or (is_plain and max(levels) >= 0.5)
    if not (asked or is_sure or _are_usual(list(labels.values()))):
        raise table.question(f"{sheet.header[j]!r} may hold the levels of quantiles.", roles, AS_POINTS)

    by_code = np.full(len(texts), np.nan)
    by_code[list(labels)] = levels
    notes = []
    if not kept.all():
        left = sheet.text((kinds or found)[0]).filter(~kept).fill_null("").unique(maintain_order=True)
        notes.append(f"Left out: the rows for {listed(left.to_list(), 4)}.")
    name = table.variable_name(values[0]) if len(values) == 1 else UNNAMED
    return Match(found, values, name, _bins, by_code[code], kept, notes, kinds)


def _is_a_measurement(table: Table, j: int) -> bool:
    """Whether a column such as `percentile` has hardly a repeat, beside names that have, as a rank does."""
    column = table.sheet.columns[j]
    has_names = any(table.sheet.columns[k].n_unique() > 1 for k in table.free if k != j and table.is_key(k))
    return has_names and column.n_unique() > max(len(column) // 2, _MOST_LEVELS)


def _parsed(text: str) -> Level | None:
    """A level that is stored as a float may be printed with an exponent, or with the error of its rounding."""
    try:
        digits = np.format_float_positional(float(text), precision=12, trim="-")
    except ValueError:
        return parse_level(text)
    return parse_level(digits)


def _level_column(table: Table, asked: bool) -> list[int]:
    for j in table.named(_PLAIN_NAMES):
        if asked or any(map(_parsed, table.sample(j))):
            return [j]
    for j, sample in table.texts():
        labels = [parse_level(text) for text in sample if text.casefold() not in _SUMMARIES]
        own = [label for label in labels if label is not None and not label.name]
        # Under any header, `10%` and `50%` may be rates, so percentages alone are too little.
        is_marked = any(label.style != Style.PERCENT for label in own) or j in table.named(_OTHER_NAMES)
        if len(own) == len(labels) > 1 and is_marked and resolve(own)[1] == Certainty.PLAIN:
            return [j]
    for j in table.named(_OTHER_NAMES):
        if not asked and j in table.named(COUNTS):  # Beside a value, a probability is its weight.
            continue
        labels = list(map(_parsed, table.sample(j)))
        own = [label for label in labels if label is not None]
        if len(own) == len(labels) > 1 and (asked or _are_usual(own)):
            return [j]
    return []


def _are_usual(labels: list[Level]) -> bool:
    """Whether bare numbers would be plain percentiles, if they had a `p` before them."""
    marked = [Level(label.text, Style.P, label.number) for label in labels if label.style == Style.BARE]
    return len(marked) == len(labels) > 2 and resolve(marked)[1] == Certainty.PLAIN


def _bins(rows: Rows) -> tuple[Bins, str]:
    (level,) = rows.positions
    order = np.lexsort((level, rows.cell))
    bins = Bins.between_quantiles(rows.cell[order], level[order], rows.measure[order], rows.place)
    count = len(np.unique(level))
    return bins, f"{count:,} percentiles from {100 * level.min():.6g}% to {100 * level.max():.6g}%"


LAYOUT = LongLayout("quantiles", frozenset({"level", "value"}), match)
