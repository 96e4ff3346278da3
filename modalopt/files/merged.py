"""A header of two rows with merged cells, in a workbook or in the CSV that was saved from one."""

from collections import Counter
from collections.abc import Sequence
from typing import TypeAlias

import polars as pl

from modalopt.files import marks

Row: TypeAlias = Sequence[str | None]
_VALUE = r"^[-+]?[0-9.,]+$|^[\[{].*[\]}]$"
"""A number, or a cell in our notation."""


def _is_faulty(rows: Sequence[Row], at: int) -> bool:
    """Whether row `at` is no header by itself, since it repeats a name or has none above a cell."""
    header = [(text or "").strip() for text in rows[at]]
    names = list(filter(None, header))
    if len(set(names)) < len(names):
        return True
    below = rows[at + 1] if at + 1 < len(rows) else ()
    named = {j for j, name in enumerate(header) if name}
    return any(j > 0 and j not in named and (text or "").strip() for j, text in enumerate(below))


def joined_header(rows: Sequence[Row], at: int) -> tuple[list[str], int] | None:
    """The header that row `at` makes with the row above or below it, and the last row of that header.

    Only the first of some merged cells holds their text, so `Male`, blank above `0-4`, `5-9` gives `Male 0-4`
    and `Male 5-9`. None is returned unless this gives every column a name of its own.
    """
    if at >= len(rows) or not _is_faulty(rows, at):
        return None
    width = max(map(len, rows))
    texts = [[(text or "").strip() for text in row] + [""] * (width - len(row)) for row in rows]
    corner = next(j for j in range(width) if any(row[j] for row in texts[at:]))
    for top in (at - 1, at):
        if top < 0 or top + 2 >= len(texts):
            continue
        upper, lower, after = (row[corner:] for row in texts[top : top + 3])
        if top == at and _may_be_data(upper, lower):
            continue
        header = _joined(upper, lower)
        if header is None:
            continue
        last = top + 1
        if not header[0] and after[0] and not any(after[1:]):  # pandas gives the index's name its own row.
            header[0] = after[0]
            last += 1
        return [""] * corner + header, last
    return None


def _may_be_data(upper: list[str], lower: list[str]) -> bool:
    """Whether the lower row may be a unit's, under a header that just lacks a name."""
    if upper[0] and lower[0]:
        return True
    cells = marks.tidy(pl.Series([text for text in lower if text], dtype=pl.String))
    return cells.has_nulls() or bool(cells.str.contains(_VALUE).any())


def _joined(upper: list[str], lower: list[str]) -> list[str] | None:
    counts = Counter(lower)
    header = [lower[0] or upper[0]]
    group, is_merged = "", False
    for above, below in zip(upper[1:], lower[1:], strict=True):
        if not below:
            group = ""
            header.append(above)
            continue
        if above:
            group = above
        elif group:
            is_merged = True
        elif counts[below] > 1:  # The upper names are centred, so it is unknown where each starts.
            return None
        header.append(f"{group} {below}".strip())
    names = list(filter(None, header))
    return header if is_merged and len(set(names)) == len(names) else None
