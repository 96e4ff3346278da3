"""Long tables, with one row per bin, value or level. A layout finds the roles; units and variables are found here."""

from dataclasses import replace

import numpy as np
import polars as pl

from modalopt.data.construction import place
from modalopt.data.listing import listed
from modalopt.data.options import pasted
from modalopt.files import bulk
from modalopt.files.assembly import Contents, Variable, positions_by_code
from modalopt.files.layouts.amounts import check_last_row, check_one_scale, undecorated
from modalopt.files.layouts.roles import Match, Rows, Table
from modalopt.files.layouts.units import (
    encode,
    holds_whole_numbers,
    named_by,
    per_unit,
    telling_apart,
    unit_names,
    unit_question,
)
from modalopt.files.names import LABEL_PREFIX, TOTALS, matches
from modalopt.files.parquet import PANDAS_INDEX
from modalopt_solvers.arrays import Ints
from modalopt_solvers.errors import InputError

_VARIABLES = "metric|measure|indicator|feature|parameter|target|subject"
"""Headers that name the variable, where an earlier column is left to name the unit."""


def read_long(table: Table, match: Match) -> Contents:
    """Further columns are annotations if they are constant within each unit, and are otherwise left out."""
    table, match = _kept_rows(table, match)
    sheet, request, header = table.sheet, table.request, table.sheet.header
    used = [*match.positions, *match.measures, *match.other_roles]
    variable_column = _variable_column(table, match, used)
    if variable_column:
        variable, variables = encode(sheet.required_text(variable_column[0], "variable"))
    else:
        variable, variables = np.zeros(len(sheet.rows), np.int64), [match.name]
    named, question = _unit_columns(table, match, variable, [*used, *variable_column])
    unit, units = encode(unit_names(sheet, named)) if named else (np.zeros(len(sheet.rows), np.int64), ["0"])

    def where(i: int) -> str:
        return f"{sheet.row(i)}. {place(units[unit[i]], variables[variable[i]])}"

    asked = match.measures if match.codes is not None else [*match.positions, *match.measures]
    if not match.is_own_form:
        for j in match.measures:
            check_one_scale(sheet, [j])
        cleaned = [undecorated(column) if j in asked else column for j, column in enumerate(sheet.columns)]
        sheet = replace(sheet, columns=cleaned)
    names = [*named, *variable_column, *(j for j in match.positions if j not in asked)]
    numbers = dict(zip(asked, sheet.numbers(asked, names, request.decimal, where), strict=True))
    positions = [numbers[j] for j in match.positions] if match.codes is None else [match.codes]
    measures = {header[j]: numbers[j] for j in match.measures} or {"": np.ones(len(unit))}
    if not match.is_own_form and match.measures:
        check_last_row(sheet, units[unit[-1]], [numbers[j] for j in match.measures], TOTALS)
    notes = [named_by(sheet, named), *match.notes]
    annotations = _annotations(
        table, unit, units, [*used, *variable_column, *(named if len(named) == 1 else ())]
    )
    if not named and len(measures) > 1:  # The table is a wide one turned on its side.
        count, units, annotations = len(measures), list(measures), {}
        unit, variable = np.repeat(np.arange(count), len(unit)), np.tile(variable, count)
        positions = [np.tile(values, count) for values in positions]
        measures, notes[0] = {"": np.concatenate(list(measures.values()))}, "Each column is a unit."

    def read(name: str, at: Ints | slice, measure: str) -> Variable:
        if len(measures) > 1:
            name = f"{name}_{measure}" if variable_column else measure
        own = [values[at] for values in positions]
        return Variable(
            name, *match.bins(Rows(unit[at], own, measures[measure][at], lambda i: place(units[i], name)))
        )

    by_variable = zip(variables, positions_by_code(variable, len(variables)), strict=True)
    found = [read(name, at, measure) for name, at in by_variable for measure in measures]
    return Contents(found, units, annotations, notes, question)


def _kept_rows(table: Table, match: Match) -> tuple[Table, Match]:
    if match.kept is None or match.kept.all():
        return table, match
    sheet, kept = table.sheet, pl.Series(match.kept)
    sheet = replace(
        sheet, columns=[column.filter(kept) for column in sheet.columns], rows=sheet.rows.filter(kept)
    )
    codes = None if match.codes is None else match.codes[match.kept]
    return Table(sheet, table.request), replace(match, codes=codes)


def _variable_column(table: Table, match: Match, used: list[int]) -> list[int]:
    if table.given("variable"):
        return table.given("variable")
    if match.is_own_form:
        return [table.sheet.find("variable")]
    if own := [j for j in table.named("variable") if j not in used]:
        return own[:1]
    for j in table.named(_VARIABLES):
        is_named_before = table.request.units or any(
            k < j and k not in used and table.is_key(k) for k in table.free
        )
        if j not in used and is_named_before and not table.holds_numbers(j):
            return [j]
    return []


def _unit_columns(
    table: Table, match: Match, variable: Ints, used: list[int]
) -> tuple[list[int], str | None]:
    """The columns that name the units, and a question if the given or the first one leaves rows alike."""
    sheet, named = table.sheet, table.request.units
    if match.is_own_form and named is None:
        named = [sheet.find("unit")]
    if match.is_own_form and match.measures:
        return named or [], None
    others = [j for j in table.free if j not in used and not table.counts_rows(j)]
    keys = sorted(filter(table.is_key, others), key=lambda j: j not in matches(sheet.header, "unit"))
    if not keys and others[:1] == [0] and holds_whole_numbers(sheet.columns[0]) and not match.measures:
        keys = [0]
    varying = [j for j in keys if sheet.columns[j].n_unique() > 1]
    if named is None:
        named = (varying or keys)[:1]
    cells = [pl.Series("variable", variable), *(sheet.text(j).alias(str(j)) for j in named)]
    if not match.measures and not match.may_repeat:
        return _one_row_per_cell(table, match, named, pl.DataFrame(cells), varying)
    rows = pl.DataFrame([*cells, *(sheet.columns[j].alias(str(j)) for j in match.positions)])
    if bulk.all_differ(rows) or (match.may_repeat and table.request.units is not None):
        return named, None
    codes = [j for j in others if j not in keys and sheet.columns[j].n_unique() * 2 <= len(rows)]
    more = telling_apart(sheet, rows, [j for j in (*varying, *codes) if j not in named])
    if more:
        return [*named, *more], unit_question(sheet, [*named, *more])
    if match.may_repeat:
        return named, None
    raise InputError(
        f"{sheet.row(_first_repeat(rows))} has the same unit and the same "
        f"{listed([sheet.header[j] for j in match.positions])} as a row above. Delete one, or name all the "
        f"columns that tell units apart, as in {pasted(unit=['town', 'sex'])}."
    )


def _one_row_per_cell(
    table: Table, match: Match, named: list[int], cells: pl.DataFrame, varying: list[int]
) -> tuple[list[int], str | None]:
    sheet = table.sheet
    if bulk.all_differ(cells):
        return named, None
    more = None if match.is_own_form else telling_apart(sheet, cells, [j for j in varying if j not in named])
    if more:
        return [*named, *more], unit_question(sheet, [*named, *more])
    example = [sheet.header[j] for j in table.quantities(match.positions)] or ["NAME"]
    raise InputError(
        f"{sheet.row(_first_repeat(cells))}: the cell has several rows, but there is no column 'weight' among "
        f"{listed(sheet.header)}. Add one, or say which it is, as in {pasted(columns={'weight': example[0]})}, or "
        "keep one interval per cell."
    )


def _first_repeat(rows: pl.DataFrame) -> int:
    return int((~rows.select(pl.struct(pl.all()).is_first_distinct()).to_series()).arg_true()[0])


def _annotations(table: Table, unit: Ints, units: list[str], used: list[int]) -> dict[str, list[str]]:
    sheet, annotations = table.sheet, {}
    for j, name in enumerate(sheet.header):
        if name not in ("", PANDAS_INDEX) and j not in used:
            text, conflict = per_unit(unit, len(units), sheet.text(j))
            if conflict is None:
                annotations[name.removeprefix(LABEL_PREFIX)] = text
            elif j in table.request.labels:
                raise InputError(
                    f"{sheet.row(conflict)}: unit {units[unit[conflict]]!r} has more than one value of "
                    f"{name!r}. Give each unit one label."
                )
    return annotations
