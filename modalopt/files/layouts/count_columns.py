"""A column per value, with how often it occurs: the ratings `1` to `5`. Bare numbers may also be years."""

import re
from collections.abc import Sequence

import numpy as np

from modalopt.data.bins import Bins
from modalopt.data.listing import listed
from modalopt.data.options import pasted
from modalopt.files.layouts.amounts import empty_as_missing
from modalopt.files.layouts.families import Family, companions, families
from modalopt.files.layouts.groups import Group, Header, Hint, Numbers, WideLayout
from modalopt.files.layouts.parsing.words import UNNAMED
from modalopt.files.marks import Place
from modalopt_solvers.errors import InputError

_RATING = re.compile(r"rating|star|grade|score", re.IGNORECASE)
"""Words after which numbered headers are likely to be values, unlike `x1`, `x2` and `x3`."""


def claim(header: Header, asked: bool) -> Sequence[Group | Hint]:
    found = [family for family in families(header) if any(band.is_single for band in family.bands.values())]
    bare = [family for family in found if not any(band.label.prefix for band in family.bands.values())]
    if asked:
        return [_group(header, family) for family in bare or found]
    ratings = [family for family in found if family not in bare and _RATING.search(family.name)]
    hints = [_hint(header, family) for family in (*bare, *ratings) if len(family.bands) > 2]
    return hints or _frequency_hint(header)


def _frequency_hint(header: Header) -> list[Hint]:
    """For a table of one distribution, which has only a column of values and one of their frequencies."""
    if len(header.free) != 2:
        return []
    value, count = header.free.values()
    if count.casefold() not in ("count", "freq", "frequency"):
        return []
    option = pasted(columns={"value": value, "weight": count})
    return [Hint(list(header.free), f"If {count!r} says how often each {value!r} occurs, set {option}.")]


def _hint(header: Header, family: Family) -> Hint:
    shown = listed([header.free[j] for j in family.bands], 3)
    return Hint(list(family.bands), f"If {shown} count those values, set {pasted(layout='counts')}.")


def _group(header: Header, family: Family) -> Group:
    family.check(header)
    if ranges := [band.label.text for band in family.bands.values() if not band.is_single]:
        raise InputError(
            f"{header.origin}: the column {ranges[0]!r} counts a range, and no one value. Rename it, or set "
            f"{pasted(layout='bins')}."
        )
    columns = sorted(family.bands, key=lambda j: family.bands[j].low)
    values = np.array([float(family.bands[j].low) for j in columns])
    totals, unknown = companions(header, family.name, columns)

    def bins(numbers: Numbers, place: Place) -> Bins:
        return Bins.of_rows(values, values, empty_as_missing(numbers(columns), header.request, place))

    return Group(
        family.name or UNNAMED,
        columns,
        f"counts of {len(columns):,} values from {header.free[columns[0]]!r} to {header.free[columns[-1]]!r}",
        bins,
        [*totals, *unknown],
    )


LAYOUT = WideLayout("counts", claim)
