"""Headers of two levels, such as pandas gives for `groupby(...).describe()`, made into one."""

import re
from dataclasses import replace

from modalopt.files import typed
from modalopt.files.layouts.parsing.bands import Form, parse_band
from modalopt.files.layouts.parsing.levels import Style, parse_level
from modalopt.files.names import as_text
from modalopt.files.sheet import Sheet

_TUPLE = re.compile(r"\('([^']*)', (?:'([^']*)'|([\d.]+))\)")
"""How a pair of names is printed, in a frame and in a Parquet file."""


def flattened(sheet: Sheet) -> Sheet:
    """The sheet with `pay` above `25%` as the one header `pay 25%`, if its lower names are bands or levels."""
    pairs = list(map(_TUPLE.fullmatch, sheet.header))
    if _are_labels([pair[2] or "" for pair in pairs if pair]):
        header = [
            f"{pair[1]} {pair[2] or pair[3] or ''}".strip() if pair else name
            for pair, name in zip(pairs, sheet.header, strict=True)
        ]
        return replace(sheet, header=header)
    if len(set(sheet.header)) == len(sheet.header) or len(sheet.rows) < 2:
        return sheet
    if any(column.dtype == typed.CELLS for column in sheet.columns):
        return sheet
    second, third = ([as_text(column[i : i + 1])[0] or "" for column in sheet.columns] for i in (0, 1))
    if not _are_labels(second):
        return sheet
    header = [f"{upper} {lower}".strip() for upper, lower in zip(sheet.header, second, strict=True)]
    skipped = 1
    if third[0] and not any(third[1:]):  # pandas puts the name of the index on a row of its own.
        header[0], skipped = third[0], 2
    columns = [column[skipped:] for column in sheet.columns]
    return replace(sheet, header=header, columns=columns, rows=sheet.rows[skipped:])


def _are_labels(texts: list[str]) -> bool:
    """Whether most of these name a band or a level, in a way that no number and no pair of bounds does."""
    bands = [band for band in map(parse_band, texts) if band and band.form in (Form.RANGE, Form.OPEN)]
    levels = [level for level in map(parse_level, texts) if level and level.style != Style.BARE]
    has_inner_level = any(level.style != Style.FIXED for level in levels)
    return 2 * len(bands) > len(texts) or (has_inner_level and 2 * len(levels) >= len(texts) - 1)
