"""A column per upper bound, with cumulative counts: `le_0.1`, `le_0.5`, `le_inf`."""

from collections.abc import Sequence

import numpy as np

from modalopt.data.bins import Bins
from modalopt.files.layouts.bucket_rows import from_cumulative
from modalopt.files.layouts.families import Family, families
from modalopt.files.layouts.groups import Group, Header, Numbers, WideLayout
from modalopt.files.layouts.parsing.tiling import described
from modalopt.files.layouts.parsing.words import UNNAMED
from modalopt.files.marks import Place


def claim(header: Header, asked: bool) -> Sequence[Group]:
    """`<10`, `<20` and `<30` may also be meant as separate bins, so only an infinite bound makes it plain."""
    groups = []
    for family in families(header):
        bands = family.bands.values()
        are_upper_bounds = all(band.label.low is None for band in bands)
        is_plain = are_upper_bounds and any(band.high.is_infinite() for band in bands)
        are_bare = not family.name and all(band.is_single for band in bands)
        if is_plain or (asked and (are_upper_bounds or are_bare)):
            family.check(header)
            groups.append(_group(family))
    return groups


def _group(family: Family) -> Group:
    columns = sorted(family.bands, key=lambda j: family.bands[j].high)
    bands = [family.bands[j] for j in columns]
    upper = np.array([float(band.high) for band in bands])

    def bins(numbers: Numbers, place: Place) -> Bins:
        rows = Bins.of_rows(upper, upper, numbers(columns))
        return from_cumulative(rows.cell, rows.upper, rows.weight, place)

    return Group(family.name or UNNAMED, columns, f"{described(bands, range(len(bands)))}, cumulative", bins)


LAYOUT = WideLayout("buckets", claim)
