"""Two columns with the mean and the standard deviation of a normal law. Only the user can say that it is one."""

from collections.abc import Sequence
from functools import cache

import numpy as np

from modalopt.data.bins import Bins
from modalopt.data.distribution import Distribution
from modalopt.data.options import pasted
from modalopt.files.layouts.groups import Group, Header, Hint, Numbers, WideLayout
from modalopt.files.layouts.interval_columns import column_pairs
from modalopt.files.layouts.parsing.words import UNNAMED
from modalopt.files.marks import Place
from modalopt_solvers.errors import InputError

_MEAN = "(?:mean|avg|average|mu)"
_DEVIATION = r"(?:sd|std|st[_. ]*dev|std[_. ]*dev|sigma|standard[_. ]deviation)\.?"
_SIDES = (
    (rf"(?:(.+)[_. ])?{_MEAN}", rf"(?:(.+)[_. ])?{_DEVIATION}"),
    (rf"{_MEAN}[_. ](.+)", rf"{_DEVIATION}[_. ](.+)"),
)


def claim(header: Header, asked: bool) -> Sequence[Group | Hint]:
    pairs = list(column_pairs(header.free, _SIDES))
    if asked:
        return [_group(header, *pair) for pair in pairs]
    return [
        Hint(
            [mean, deviation],
            f"To read {header.free[mean]!r} and {header.free[deviation]!r} as a normal law, set "
            f"{pasted(layout='normal')}.",
        )
        for _, mean, deviation in pairs[:1]
    ]


def _group(header: Header, name: str, mean: int, deviation: int) -> Group:
    def bins(numbers: Numbers, place: Place) -> Bins:
        centre, spread, law = numbers([mean]), numbers([deviation]), _standard_normal()
        if len(wrong := np.flatnonzero((spread < 0) | np.isinf(spread) | np.isinf(centre))):
            raise InputError(
                f"{place(int(wrong[0]))}: the mean must be finite, and the standard deviation finite and at "
                "least 0. Correct them."
            )
        return Bins.of_rows(centre + spread * law.lower, centre + spread * law.upper, law.weights)

    description = f"normal laws from {header.free[mean]!r} and {header.free[deviation]!r}"
    return Group(name or UNNAMED, [mean, deviation], description, bins)


@cache
def _standard_normal() -> Distribution:
    """Bins near the normal law, with exactly its mean and its deviation."""
    from scipy.stats import norm

    law = Distribution.from_scipy(norm())
    return (law - law.mean()) / law.std()


LAYOUT = WideLayout("normal", claim)
