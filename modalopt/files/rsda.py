"""RSDA's tables, in which a column of markers such as `$I` stands before the columns of each variable."""

import re
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from modalopt.files import names, symbolic, typed
from modalopt_solvers.arrays import Floats
from modalopt_solvers.errors import InputError

if TYPE_CHECKING:
    from modalopt.files.sheet import Sheet

_COPY_SUFFIX = r"(?:\.[0-9]+|_duplicated_[0-9]+|\.\.\.[0-9]+)?"
"""What R, pandas and polars add to a header that is repeated."""
_MARKER = re.compile(rf"\s*(?:\$|X\.)([CIHMS]){_COPY_SUFFIX}\s*", re.IGNORECASE)
_FIXED_WIDTHS = {"C": 1, "I": 2}
"""The columns of a point and of an interval. Other kinds state their number in a column of their own."""


@dataclass(frozen=True)
class _Variable:
    kind: str
    name: str
    positions: list[int]
    """The columns of its values."""
    start: int
    """The column of its marker."""


def aligned(header: list[str], columns: list[pl.Series]) -> list[str]:
    """The header, moved right if R left out the corner cell above the names of the units."""
    if len(header) < 2 or header[-1].strip() or not _MARKER.fullmatch(header[0]):
        return header
    is_shifted = _has_markers(columns[1]) and not _has_markers(columns[0])
    return ["", *header[:-1]] if is_shifted else header


def unmarked(sheet: "Sheet", decimal: str | None) -> "Sheet":
    """The sheet with one column for each marked variable. A sheet without markers is returned as it is."""
    starts = [j for j, name in enumerate(sheet.header) if _is_marker(name, sheet.columns[j])]
    if not starts:
        return sheet
    stops = [*starts[1:], len(sheet.header)]
    variables = [_variable(sheet, start, stop) for start, stop in zip(starts, stops, strict=True)]
    numeric = [j for variable in variables if variable.kind != "S" for j in variable.positions]
    numbers = dict(zip(numeric, _numbers(sheet, numeric, decimal), strict=True))
    found = dict(enumerate(zip(sheet.header, sheet.columns, strict=True)))
    for variable in variables:
        for j in range(variable.start + 1, variable.positions[-1] + 1):
            del found[j]
        found[variable.start] = _column(sheet, variable, numbers)
    header, columns = zip(*found.values(), strict=True)
    return replace(sheet, header=list(header), columns=list(columns))


def _is_marker(name: str, column: pl.Series) -> bool:
    return _MARKER.fullmatch(name) is not None and _has_markers(column)


def _has_markers(column: pl.Series) -> bool:
    if column.dtype not in (pl.String, pl.Categorical, pl.Enum):
        return False
    return bool(column.cast(pl.String).str.contains(r"(?i)^\s*\$[CIHMS]\s*$").any())


def _variable(sheet: "Sheet", start: int, stop: int) -> _Variable:
    """The variable whose marker is in column `start`. The next marker is in column `stop`."""
    markers = sheet.text(start).str.strip_chars().str.to_uppercase().fill_null("")
    kind = sheet.header[start].strip().upper().removeprefix("X")[1]
    if len(others := (markers != f"${kind}").arg_true()):
        raise InputError(
            f"{sheet.row(others[0])}: {markers[others[0]]!r} is in a column of ${kind} markers. Give every row "
            "the same columns."
        )
    first = start + 1 if kind in _FIXED_WIDTHS else start + 2
    width = _FIXED_WIDTHS.get(kind) or _stated_width(sheet, kind, start + 1, stop)
    is_followed = stop < len(sheet.header)
    if width < 1 or first + width > stop or (is_followed and first + width < stop):
        raise InputError(
            f"{sheet.origin}: the marker ${kind} in column {start + 1} calls for {max(width, 1)} columns of "
            f"values, but has {max(stop - first, 0)}. Correct the columns, or their stated number."
        )
    return _Variable(kind, sheet.header[start + 1], list(range(first, first + width)), start)


def _stated_width(sheet: "Sheet", kind: str, at: int, stop: int) -> int:
    """The number of bins or categories, which column `at` repeats in every row."""
    if at >= stop:
        return 0
    stated = sheet.text(at).str.replace(r"[.,]0+$", "").cast(pl.Int64, strict=False).unique()
    if len(stated) == 1 and stated[0] is not None:
        return int(stated[0])
    if kind == "S":  # Each row may state the size of its own set.
        return stop - at - 1
    raise InputError(
        f"{sheet.origin}: column {sheet.header[at]!r} must give the same number of bins or categories in every "
        "row. Correct it."
    )


def _numbers(sheet: "Sheet", positions: list[int], decimal: str | None) -> list[Floats]:
    """R writes no thousands separators, so the one sign that these columns have is their decimal mark."""
    texts = [text for j in positions if (text := typed.written(sheet.columns[j])) is not None]
    signs = [sign for sign in ".," if any(text.str.contains(sign, literal=True).any() for text in texts)]
    if decimal is None and len(signs) == 1 and signs[0] != sheet.separator:
        decimal = signs[0]
    others = sorted(set(range(len(sheet.header))) - set(positions))
    return sheet.numbers(positions, others, decimal, sheet.row)


def _column(sheet: "Sheet", variable: _Variable, numbers: dict[int, Floats]) -> tuple[str, pl.Series]:
    """The header and the column of a variable. Sets and modal values are annotations."""
    labels = [sheet.header[j] for j in variable.positions]
    if variable.kind == "S":
        return names.LABEL_PREFIX + variable.name, _sets(labels, list(map(sheet.text, variable.positions)))
    values = np.column_stack([numbers[j] for j in variable.positions])
    if variable.kind == "C":
        return variable.name, pl.Series(values[:, 0], nan_to_null=True)
    if variable.kind == "I":
        return variable.name, typed.intervals(values[:, 0], values[:, 1])
    bins = [re.sub(rf"(?<=[\])]){_COPY_SUFFIX}$", "", label) for label in labels]
    # RSDA's first versions also marked the shares of named categories as `$H`.
    if variable.kind == "M" or not any(map(symbolic.bounds_of, bins)):
        texts = [symbolic.modal_text(labels, shares) for shares in values.tolist()]
        return names.LABEL_PREFIX + variable.name, pl.Series(texts)
    try:
        lower, upper = symbolic.ranges(bins)
    except InputError as error:
        raise InputError(f"{sheet.origin}, variable {variable.name!r}: {error}") from error
    rows, width = values.shape
    cells = typed.cells(np.full(rows, width), np.tile(lower, rows), np.tile(upper, rows), values.ravel())
    return variable.name, cells


def _sets(labels: list[str], columns: list[pl.Series]) -> pl.Series:
    """The columns say with 0 and 1 which of `labels` a set has, or else they list its elements."""
    rows = list(zip(*(column.fill_null("") for column in columns), strict=True))
    if all(column.is_in(["0", "1"]).all() for column in columns):
        rows = [tuple(label for label, has in zip(labels, row, strict=True) if has == "1") for row in rows]
    return pl.Series(list(map(symbolic.set_text, rows)))
