"""The long form: one row per bin."""

import numpy as np
import polars as pl

from modalopt.data.table import place
from modalopt.files.assembly import Bins, Contents
from modalopt.files.names import LABEL_PREFIX, listed, matches
from modalopt.files.parquet import PANDAS_INDEX
from modalopt.files.sheet import Sheet
from modalopt_solvers.arrays import Ints
from modalopt_solvers.errors import InputError

COLUMNS = ("unit", "variable", "lower", "upper", "weight")


def is_long(header: list[str]) -> bool:
    """Whether the header is meant as the long form, even if it lacks a column."""
    found = {name for name in COLUMNS if matches(header, name)}
    return ("variable" in found and len(found - {"weight"}) > 1) or found >= {"lower", "upper"}


def read_long(sheet: Sheet, decimal: str | None, unit_column: str | None, labels: set[int]) -> Contents:
    """Further columns are annotations if they are constant within each unit, and are otherwise left out."""
    weighted = bool(matches(sheet.header, "weight"))
    used = [sheet.find(name) for name in (unit_column or "unit", *COLUMNS[1 : 4 + weighted])]
    unit, units = encode(sheet.required_text(used[0], "unit"))
    variable, variables = encode(sheet.required_text(used[1], "variable"))

    def where(i: int) -> str:
        return f"{sheet.row(i)}. {place(units[unit[i]], variables[variable[i]])}"

    lower, upper, *weight = sheet.numbers(used[2:], used[:2], decimal, where)
    if not weighted:
        repeats = (~pl.Series(unit * len(variables) + variable).is_first_distinct()).arg_true()
        if len(repeats):
            raise InputError(
                f"{where(repeats[0])}: the cell has several rows, but there is no column 'weight' among "
                f"{listed(sheet.header)}. Add one, or keep one interval per cell."
            )
    annotations = {}
    for j, name in enumerate(sheet.header):
        if name not in ("", PANDAS_INDEX) and j not in used:
            text, conflict = per_unit(unit, len(units), sheet.text(j))
            if conflict is None:
                annotations[name.removeprefix(LABEL_PREFIX)] = text
            elif j in labels:
                raise InputError(
                    f"{sheet.row(conflict)}: unit {units[unit[conflict]]!r} has more than one value of "
                    f"{name!r}. Give each unit one label."
                )
    bins = Bins(unit, variable, lower, upper, weight[0] if weighted else np.ones(len(unit)))
    return Contents(bins, units, variables, annotations)


def encode(texts: pl.Series) -> tuple[Ints, list[str]]:
    """Codes into the distinct texts, which are in order of first appearance."""
    distinct = texts.unique(maintain_order=True)
    codes = texts.replace_strict(distinct, pl.int_range(len(distinct), eager=True), return_dtype=pl.Int64)
    return codes.cast(pl.Int64).to_numpy(), distinct.to_list()


def per_unit(unit: Ints, size: int, texts: pl.Series) -> tuple[list[str], int | None]:
    """Each unit's text ("" if all its rows are blank), and the first row that contradicts it."""
    filled = texts.is_not_null().arg_true().to_numpy()
    source = np.full(size, len(texts))
    np.minimum.at(source, unit[filled], filled.astype(np.int64))
    chosen = texts.extend_constant("", 1).gather(source)
    conflicts = (chosen.gather(unit) != texts).arg_true()
    return chosen.to_list(), conflicts[0] if len(conflicts) else None
