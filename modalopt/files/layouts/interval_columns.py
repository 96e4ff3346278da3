"""Two columns that bound an interval: `temp_min` and `temp_max`."""

import re
from collections.abc import Iterator, Sequence

from modalopt.data.bins import Bins
from modalopt.files.layouts.groups import Group, Header, WideLayout

_SIDES = (
    (r"(.+)[_. ]min", r"(.+)[_. ]max"),
    (r"(.+)[_. ]lower", r"(.+)[_. ]upper"),
    (r"lb[_. ](.+)", r"ub[_. ](.+)"),
)
_INITIALS = ((r"(.+)_l", r"(.+)_u"),)
"""As dataSDA names them. Saved tables may have two variables of points with such names."""


def claim(header: Header, asked: bool) -> Sequence[Group]:
    return [_group(*pair) for pair in column_pairs(header.free, _SIDES)]


def claim_initials(header: Header, asked: bool) -> Sequence[Group]:
    return [_group(*pair) for pair in column_pairs(header.free, _INITIALS)]


def column_pairs(header: dict[int, str], sides: Sequence[tuple[str, str]]) -> Iterator[tuple[str, int, int]]:
    """The name and the columns of each pair of headers that match two patterns with the same name in them."""
    taken: set[int] = set()
    for patterns in sides:
        firsts, seconds = (
            {
                (found[1] or "").casefold(): (j, found[1] or "")
                for j, name in header.items()
                if j not in taken and (found := side.fullmatch(name))
            }
            for side in (re.compile(pattern, re.IGNORECASE) for pattern in patterns)
        )
        for key, (j, name) in firsts.items():
            if key in seconds:
                taken |= {j, seconds[key][0]}
                yield name, j, seconds[key][0]


def _group(name: str, low: int, high: int) -> Group:
    return Group(
        name, [low, high], "intervals", lambda numbers, _: Bins.of_rows(numbers([low]), numbers([high]))
    )


LAYOUT = WideLayout("intervals", claim, is_notation=True)
INITIALS_LAYOUT = WideLayout("intervals", claim_initials)
