"""The ways in which a sheet can hold distributions. Each is a module with a `LAYOUT`, and a line in `LAYOUTS`.

A long layout takes the whole table (see `roles`). A wide one takes groups of columns (see `groups`), and a column
that none takes is a variable of points or of cell notation. Layouts know of no container.
"""

from modalopt.files.assembly import Contents
from modalopt.files.layouts import (
    band_columns,
    band_rows,
    bound_rows,
    bucket_columns,
    bucket_rows,
    count_columns,
    interval_columns,
    normal_columns,
    quantile_columns,
    quantile_rows,
    value_rows,
)
from modalopt.files.layouts.groups import Group, Header, WideLayout, claims
from modalopt.files.layouts.long import read_long
from modalopt.files.layouts.request import Request
from modalopt.files.layouts.roles import MOST_COLUMNS, LongLayout, Match, Table
from modalopt.files.layouts.wide import NOTATIONS, names_distributions, read_wide
from modalopt.files.names import matches
from modalopt.files.sheet import Sheet
from modalopt_solvers.errors import InputError

LAYOUTS: tuple[LongLayout | WideLayout, ...] = (
    bound_rows.LAYOUT,
    bucket_rows.LAYOUT,
    quantile_rows.LAYOUT,
    band_rows.LAYOUT,
    value_rows.LAYOUT,
    bucket_columns.LAYOUT,
    band_columns.LAYOUT,
    quantile_columns.LAYOUT,
    interval_columns.LAYOUT,
    interval_columns.INITIALS_LAYOUT,
    normal_columns.LAYOUT,
    count_columns.LAYOUT,
)
"""In the order in which they are tried."""

NAMES = tuple(dict.fromkeys([*NOTATIONS, *(layout.name for layout in LAYOUTS), "wide", "long"]))
"""The values of the option `layout`."""
_WIDE = [layout for layout in LAYOUTS if isinstance(layout, WideLayout)]


def contents(sheet: Sheet, request: Request) -> Contents:
    """What the sheet holds, in the layout that it has or that the user asked for."""
    table = Table(sheet, request)
    match = _long_match(table)
    return read_wide(sheet, request, _WIDE) if match is None else read_long(table, match)


def are_claimed(names: list[str]) -> bool:
    """Whether columns of numbers with these names would be anything but one variable each."""
    if names_distributions(Header(dict(enumerate(names))), _WIDE):
        return True
    return any(isinstance(claim, Group) for _, claim in claims(Header(dict(enumerate(names))), _WIDE))


def _long_match(table: Table) -> Match | None:
    sheet, request = table.sheet, table.request
    roles = set(request.roles) - {"variable"}
    must_be_long = bool(request.roles) or request.layout == "long"
    is_own_form = bound_rows.is_long(sheet.header)
    if request.layout in (*NOTATIONS, "wide", "normal") and not request.roles:
        return None
    if not (must_be_long or is_own_form) and _is_plainly_wide(table):
        return None
    for layout in LAYOUTS:
        is_named = request.layout in (None, "long", layout.name)
        if isinstance(layout, LongLayout) and is_named and roles <= layout.roles:
            is_asked = request.layout is not None or bool(roles)
            if (match := layout.match(table, is_asked)) is not None:
                return match
    if must_be_long or (is_own_form and request.layout is None):
        raise _incomplete(table, roles)
    return None


def _is_plainly_wide(table: Table) -> bool:
    """Whether each row has a `unit` of its own, as in a saved table, or the headers name distributions."""
    sheet, request = table.sheet, table.request
    if sheet.header[0] == "unit" and request.units is None and sheet.columns[0].n_unique() == len(sheet.rows):
        return True
    if len(table.free) > MOST_COLUMNS:
        return True
    free = {j: sheet.header[j] for j in table.free}
    return names_distributions(Header(free, request, sheet.origin, sheet.separator), _WIDE)


def _incomplete(table: Table, roles: set[str]) -> InputError:
    known = [layout.roles for layout in LAYOUTS if isinstance(layout, LongLayout)]
    if roles - {"weight"}:
        sets = "; ".join(", ".join(sorted(own)) for own in known)
        return InputError(
            f"The roles {', '.join(sorted(roles))} do not suit the layout, or one another. A long table has one of "
            f"these sets: {sets}."
        )
    return table.lacking("upper" if matches(table.sheet.header, "lower") else "lower")
