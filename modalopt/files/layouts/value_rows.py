"""A row per value, with how often it occurs."""

from modalopt.data.bins import Bins
from modalopt.files.layouts.request import AS_POINTS
from modalopt.files.layouts.roles import COUNTS, WEIGHTS, LongLayout, Match, Rows, Table
from modalopt_solvers.errors import InputError


def match(table: Table, asked: bool) -> Match | None:
    weights = table.role("weight", WEIGHTS)
    values = table.role("value", "value|values", weights)
    if not weights and not table.given("value"):
        return None
    if len(values) > 1:
        raise InputError("The role 'value' takes several columns only beside 'level'. Name one column.")
    others = [j for j in table.quantities([*values, *weights]) if j not in table.named(WEIGHTS)]
    roles = [*values, *weights]
    if not asked:
        has_names = any(table.is_key(j) for j in table.free if j not in roles) or bool(table.request.units)
        is_count = weights[0] in table.named(COUNTS)
        if table.has_a_row_per_unit(roles) or not (is_count or (values and has_names)):
            return None
        if len(others) + len(values) != 1 or not (values or has_names):
            return None
        if not values:
            problem = f"each row may say how often a value of {table.sheet.header[others[0]]!r} occurs."
            raise table.question(problem, {"value": others, "weight": weights}, AS_POINTS)
    values = values or others
    if len(values) != 1:
        return None
    return Match(values, weights, table.variable_name(values[0]), _bins, may_repeat=True)


def _bins(rows: Rows) -> tuple[Bins, str]:
    (values,) = rows.positions
    return Bins(rows.cell, values, values, rows.measure), "a row per value"


LAYOUT = LongLayout("counts", frozenset({"value", "weight"}), match)
