"""Wide tables, with one row per unit. Layouts claim groups of columns, and each column left is a variable."""

import warnings
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from modalopt.data.bins import Bins
from modalopt.data.construction import place
from modalopt.data.listing import listed
from modalopt.files import bulk, typed
from modalopt.files.assembly import Contents, Variable
from modalopt.files.layouts import saved
from modalopt.files.layouts import units as naming
from modalopt.files.layouts.amounts import check_last_row, check_one_scale, undecorated
from modalopt.files.layouts.grid import Grid
from modalopt.files.layouts.groups import Group, Header, Hint, WideLayout, claims
from modalopt.files.layouts.request import Request
from modalopt.files.marks import Survey
from modalopt.files.names import LABEL_PREFIX, TOTALS
from modalopt.files.numerals import Numerals
from modalopt.files.sheet import Sheet
from modalopt_solvers.arrays import Floats
from modalopt_solvers.errors import InputError

NOTATIONS = ("points", "cells", "intervals")
"""The values of `layout` under which no header names a bin or a percentile."""
_PUBLISHED_TOTALS = (*TOTALS, "all", "aggregated")


def read_wide(sheet: Sheet, request: Request, layouts: Sequence[WideLayout]) -> Contents:
    """Every column is the unit names, an annotation, a variable, or a part of one."""
    header = sheet.header
    if request.layout in (None, "wide", *NOTATIONS) and not sheet.verbatim and _are_numbers(header):
        raise InputError(f"{sheet.origin} starts with numbers. Add a header that names the variables.")
    named = naming.wide_unit_columns(sheet, request)
    grid = Grid.of(
        sheet, [j for j, name in enumerate(header) if name and j not in named and j not in request.labels]
    )
    words = grid.words()
    if request.units and 0 in grid.columns and header[0].casefold() in naming.ROW_NAMES:
        words.add(0)  # Other columns name the units, and row numbers are no variable.
    is_saved = _is_saved_table(grid, words, request, layouts)
    if is_saved:
        warnings.warn(f"{sheet.origin}: {saved.NOTE}", stacklevel=4)  # The caller of `read`.
        layouts = [layout for layout in layouts if layout.is_notation]
    elif request.layout in NOTATIONS:
        layouts = [layout for layout in layouts if layout.is_notation or layout.name == request.layout]
    groups, hints, is_published = _claimed(grid, words, request, layouts)
    parts = {j for group in groups for j in (*group.columns, *group.aside)}
    aside = sorted({j for group in groups for j in group.aside})
    words -= parts
    measured = [j for j in grid.columns if j not in words]
    if not measured:
        raise InputError(f"{sheet.origin} has no column of numbers or distributions among {listed(header)}.")

    question = None
    if is_published:
        named, question = _units_of_published(sheet, request, named, sorted(words), parts)
        measured = [j for j in measured if j not in named]
        if any(j in parts for j in grid.written):
            for group in groups:
                check_one_scale(sheet, group.columns)
            cleaned = [
                undecorated(column) if j in parts else column for j, column in enumerate(sheet.columns)
            ]
            grid = Grid.of(replace(sheet, columns=cleaned), grid.columns)
    names = naming.unit_names(sheet, named) if named else pl.int_range(len(sheet.rows), eager=True)
    units = names.cast(pl.String).to_list()

    def where(i: int, name: str) -> str:
        return f"{sheet.row(i)}. {place(units[i], name)}"

    numerals = Numerals(
        request.decimal, sheet.separator, lambda: Survey({}, sheet.evidence_beside([*named, *measured]))
    )
    found = grid.read(measured, parts, numerals, request.ambiguous, lambda i, j: where(i, header[j]))
    points = {j: values for j, values in found.items() if not isinstance(values, Bins)}
    check_last_row(sheet, units[-1], points.values(), _PUBLISHED_TOTALS if is_published else TOTALS)

    def numbers(columns: Sequence[int]) -> Floats:
        return np.array([points[j] for j in columns]).reshape(len(columns), len(units)).T

    hints = [hint for hint in hints if parts.isdisjoint(hint.columns)]
    for hint in hints:
        if hint.asks and not np.any(np.diff(numbers(hint.columns)) < 0):
            raise InputError(hint.text)

    def of_group(group: Group) -> Variable:
        return Variable(group.name, group.bins(numbers, lambda i: where(i, group.name)), group.description)

    variables = {group.columns[0]: of_group(group) for group in groups}
    cell, weight = np.arange(len(units)), np.ones(len(units))
    for j, values in found.items():
        if isinstance(values, Bins):
            holds_objects = sheet.columns[j].dtype == typed.CELLS
            variables[j] = Variable(header[j], values, "a distribution in each cell", holds_objects)
        elif j not in parts:
            variables[j] = Variable(header[j], Bins(cell, values, values, weight), "points")
    notes = [naming.named_by(sheet, named)]
    if aside:
        notes.append(f"Kept as annotations: {listed([header[j] for j in aside], 4)}.")
    if is_saved:
        notes.append(saved.NOTE)
    hint_text = next((hint.text for hint in hints if not hint.asks), None)
    annotated = {*request.labels, *words, *aside, *(named if len(named) > 1 else ())}
    annotations = {
        header[j].removeprefix(LABEL_PREFIX): sheet.text(j).fill_null("").to_list() for j in sorted(annotated)
    }
    are_distinct = bulk.all_differ(names.to_frame())
    in_order = [variables[j] for j in sorted(variables)]
    return Contents(in_order, units, annotations, notes, question, are_distinct, hint_text)


def _are_numbers(header: list[str]) -> bool:
    return pl.Series(header).cast(pl.Float64, strict=False).null_count() == 0


def _columns_of_numbers(grid: Grid, words: set[int]) -> dict[int, str]:
    excluded = grid.distributions() | words
    return {j: grid.sheet.header[j] for j in grid.columns if j not in excluded}


def _is_saved_table(grid: Grid, words: set[int], request: Request, layouts: Sequence[WideLayout]) -> bool:
    """Whether `write` may have saved this, with points under names that a layout would claim."""
    return (
        saved.has_saved_shape(grid.sheet, request)
        and names_distributions(Header(_columns_of_numbers(grid, words)), layouts)
        and saved.has_saved_cells(grid)
    )


def _claimed(
    grid: Grid, words: set[int], request: Request, layouts: Sequence[WideLayout]
) -> tuple[list[Group], list[Hint], bool]:
    """The groups and the hints, and whether a group has a layout of published tables and not one of ours."""
    sheet = grid.sheet
    free = _columns_of_numbers(grid, words)
    if words and any(layout.name not in NOTATIONS for layout in layouts):
        free = dict(sorted((free | {j: sheet.header[j] for j in words & grid.withheld()}).items()))
    found = claims(Header(free, request, sheet.origin, sheet.separator), layouts)
    used = [layout for layout, claim in found if isinstance(claim, Group)]
    if request.layout not in (None, "wide", *NOTATIONS) and all(one.name != request.layout for one in used):
        raise InputError(
            f"{sheet.origin} has no columns of numbers for the layout {request.layout!r} among "
            f"{listed(sheet.header)}. Name them as the manual's page on input does, or leave the option out."
        )
    groups = [claim for _, claim in found if isinstance(claim, Group)]
    hints = [claim for _, claim in found if isinstance(claim, Hint)]
    return groups, hints, any(layout.name not in NOTATIONS for layout in used)


def names_distributions(header: Header, layouts: Sequence[WideLayout]) -> bool:
    """Whether some of these headers would be taken for a published table of distributions, or be asked about."""
    try:
        found = claims(header, layouts)
    except InputError:
        return True
    return any(not layout.is_notation and (isinstance(claim, Group) or claim.asks) for layout, claim in found)


def _units_of_published(
    sheet: Sheet, request: Request, named: list[int], words: list[int], parts: set[int]
) -> tuple[list[int], str | None]:
    """The unit columns, and a question if they are a guess. A published table always names its rows."""
    is_distinct = len(named) == 1 and sheet.columns[named[0]].n_unique() == len(sheet.rows)
    if is_distinct or len(named) > 1 or request.units == []:
        return named, None
    before = (j for j in range(min(parts)) if j not in request.labels)
    others = (j for j in before if naming.is_key(sheet.header[j], sheet.columns[j], j < request.index))
    filled = [j for j in sorted({*others, *words}.difference(named)) if not sheet.text(j).has_nulls()]
    keys = naming.telling_apart(sheet, pl.DataFrame(), [*named, *filled])
    if not keys:
        first = sheet.columns[0]
        may_be_names = not named and 0 not in {*parts, *request.labels} and first.n_unique() == len(first) > 1
        if may_be_names and naming.holds_whole_numbers(first):
            raise naming.number_question(sheet)
        return named, None
    is_only_choice = len(keys) == 1 and not named and keys == words
    return keys, None if is_only_choice else naming.unit_question(sheet, keys)
