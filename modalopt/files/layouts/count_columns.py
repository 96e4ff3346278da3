"""A column per value, with how often it occurs: the ratings `1` to `5`. Bare numbers may also be years."""

from collections.abc import Sequence

import numpy as np

from modalopt.data.bins import Bins
from modalopt.data.options import pasted
from modalopt.files.layouts.families import Family, companions, families
from modalopt.files.layouts.groups import Group, Header, Hint, WideLayout
from modalopt.files.layouts.parsing.words import UNNAMED
from modalopt.files.names import listed
from modalopt_solvers.errors import InputError


def claim(header: Header, asked: bool) -> Sequence[Group | Hint]:
    found = [family for family in families(header) if any(band.is_single for band in family.bands.values())]
    bare = [family for family in found if not any(band.label.prefix for band in family.bands.values())]
    if asked:
        return [_group(header, family) for family in bare or found]
    return [_hint(header, family) for family in bare if len(family.bands) > 2]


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
    return Group(
        family.name or UNNAMED,
        columns,
        f"counts of {len(columns):,} values from {header.free[columns[0]]!r} to {header.free[columns[-1]]!r}",
        lambda numbers, _: Bins.of_rows(values, values, numbers(columns)),
        [*totals, *unknown],
    )


LAYOUT = WideLayout("counts", claim)
