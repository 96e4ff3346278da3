"""Wide tables, with one row per unit. Layouts claim groups of columns, and each column left is a variable."""

import warnings
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from modalopt.data.bins import Bins
from modalopt.data.options import pasted
from modalopt.data.table import place
from modalopt.files import bulk
from modalopt.files.assembly import Contents, Variable
from modalopt.files.layouts import units as naming
from modalopt.files.layouts.amounts import check_one_scale, undecorated
from modalopt.files.layouts.grid import Grid
from modalopt.files.layouts.groups import Group, Header, Hint, WideLayout, claims
from modalopt.files.layouts.request import Request
from modalopt.files.marks import Survey
from modalopt.files.names import LABEL_PREFIX, TOTALS, listed
from modalopt.files.numerals import Numerals
from modalopt.files.sheet import Sheet
from modalopt_solvers.arrays import Floats
from modalopt_solvers.errors import InputError

NOTATIONS = ("points", "cells", "intervals")
"""The values of `layout` under which no header names a bin or a percentile."""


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
    _check_last_row(sheet, units, points, (*TOTALS, "all") if is_published else TOTALS)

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
            variables[j] = Variable(header[j], values, "a distribution in each cell")
        elif j not in parts:
            variables[j] = Variable(header[j], Bins(cell, values, values, weight), "points")
    notes = [naming.named_by(sheet, named)]
    if aside:
        notes.append(f"Kept as annotations: {listed([header[j] for j in aside], 4)}.")
    notes += [hint.text for hint in hints if not hint.asks][:1]
    annotated = {*request.labels, *words, *aside, *(named if len(named) > 1 else ())}
    annotations = {
        header[j].removeprefix(LABEL_PREFIX): sheet.text(j).fill_null("").to_list() for j in sorted(annotated)
    }
    are_distinct = bulk.all_differ(names.to_frame())
    in_order = [variables[j] for j in sorted(variables)]
    return Contents(in_order, units, annotations, notes, question, are_distinct)


def _are_numbers(header: list[str]) -> bool:
    return pl.Series(header).cast(pl.Float64, strict=False).null_count() == 0


def _claimed(
    grid: Grid, words: set[int], request: Request, layouts: Sequence[WideLayout]
) -> tuple[list[Group], list[Hint], bool]:
    """The groups and the hints, and whether a group has a layout of published tables and not one of ours."""
    sheet = grid.sheet
    notations = [layout for layout in layouts if layout.is_notation]
    if request.layout in NOTATIONS:
        layouts = notations
    excluded = grid.distributions() | words
    free = {j: sheet.header[j] for j in grid.columns if j not in excluded}
    if _may_be_saved(sheet, request) and names_distributions(Header(dict(free)), layouts) and _is_saved(grid):
        warnings.warn(
            f"{sheet.origin} is just as modalopt.write once saved a table, so each column is one variable. If "
            f"its headers name bins or percentiles, set {pasted(layout='wide')}.",
            stacklevel=2,
        )
        layouts = notations
    if layouts is not notations and words:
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
    return groups, hints, not all(layout.is_notation for layout in used)


def names_distributions(header: Header, layouts: Sequence[WideLayout]) -> bool:
    """Whether some of these headers would be taken for a published table of distributions, or be asked about."""
    try:
        found = claims(header, layouts)
    except InputError:
        return True
    return any(not layout.is_notation and (isinstance(claim, Group) or claim.asks) for layout, claim in found)


def _may_be_saved(sheet: Sheet, request: Request) -> bool:
    """Whether the sheet starts as a saved table does, and no option speaks of distributions."""
    is_our_container = sheet.verbatim or sheet.separator in (",", "\t")
    return (
        sheet.header[0] == "unit"
        and is_our_container
        and request.layout is None
        and not request.ends.are_given
    )


def _is_saved(grid: Grid) -> bool:
    """Whether every cell is text as `write` gives it: in brackets, or a float as Polars prints one.

    `write` puts points in brackets where their names could be misread, but files without those must open too.
    """
    for column in (grid.sheet.columns[j] for j in grid.columns):
        if column.dtype not in (pl.String, pl.Categorical):
            return False
        texts = column.cast(pl.String)
        is_point = texts == texts.cast(pl.Float64, strict=False).cast(pl.String)
        if not (is_point | texts.str.contains(r"^[\[{]")).fill_null(False).all():
            return False
    return True


def _units_of_published(
    sheet: Sheet, request: Request, named: list[int], words: list[int], parts: set[int]
) -> tuple[list[int], str | None]:
    """The unit columns, and a question if they are a guess. A published table always names its rows."""
    is_distinct = len(named) == 1 and sheet.columns[named[0]].n_unique() == len(sheet.rows)
    if is_distinct or len(named) > 1 or request.units == []:
        return named, None
    before = (j for j in range(min(parts)) if j not in request.labels)
    others = (j for j in before if naming.is_key(sheet.header[j], sheet.columns[j], j < request.index))
    keys = naming.telling_apart(sheet, pl.DataFrame(), [*named, *sorted({*others, *words}.difference(named))])
    if not keys:
        first = sheet.columns[0]
        may_be_names = not named and 0 not in {*parts, *request.labels} and first.n_unique() == len(first) > 1
        if may_be_names and naming.holds_whole_numbers(first):
            raise naming.number_question(sheet)
        return named, None
    is_only_choice = len(keys) == 1 and not named and keys == words
    return keys, None if is_only_choice else naming.unit_question(sheet, keys)


def _check_last_row(sheet: Sheet, units: list[str], points: dict[int, Floats], totals: Sequence[str]) -> None:
    if len(units) > 2 and units[-1].casefold() in totals:
        for values in points.values():
            if values[-1] != 0 and np.isclose(values[-1], np.nansum(values[:-1]), rtol=1e-3, atol=0):
                raise InputError(
                    f"{sheet.row(len(units) - 1)}: {units[-1]!r} is the sum of the rows above. Delete the row."
                )
