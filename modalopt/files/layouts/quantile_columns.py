"""A column per percentile: `pay_p10`, `pay_median`, `pay_p90`, or what pandas' `describe` gives."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from modalopt.data.bins import Bins
from modalopt.data.listing import listed
from modalopt.data.options import pasted
from modalopt.files.layouts.groups import Group, Header, Hint, Numbers, WideLayout
from modalopt.files.layouts.parsing.levels import Certainty, Level, Style, described, parse_level, resolve
from modalopt.files.layouts.parsing.words import UNNAMED, without, words
from modalopt.files.layouts.request import AS_POINTS
from modalopt.files.marks import Place
from modalopt_solvers.errors import InputError

SUMMARIES = ("count", "mean", "std")
"""What `describe` puts before the minimum."""


def claim(header: Header, asked: bool) -> Sequence[Group | Hint]:
    by_name: defaultdict[tuple[str, ...], dict[int, Level]] = defaultdict(dict)
    for j, text in header.free.items():
        if label := parse_level(text):
            by_name[words(label.name)][j] = label
    found: list[Group | Hint] = []
    for members in (members for members in by_name.values() if len(members) > 1):
        # A bare number or a `q1` beside plain percentiles may be a year or a quarter, and spoils nothing.
        choices = [members, *(_less(members, styles) for styles in ({Style.BARE}, {Style.BARE, Style.Q}))]
        readings = [(labels, *resolve(list(labels.values()))) for labels in choices if len(labels) > 1]
        plain = [reading for reading in readings if reading[2] == Certainty.PLAIN]
        labels, levels, certainty = (
            readings[0] if asked and max(readings[0][1]) <= 1 else (plain or readings)[0]
        )
        order = sorted(zip(levels, labels, strict=True))
        if certainty == Certainty.PLAIN or (asked and max(levels) <= 1 and len(set(levels)) > 1):
            found.append(_group(header, next(iter(labels.values())).name, order))
        elif certainty == Certainty.DOUBTFUL:
            shown = listed([header.free[j] for _, j in order], 5)
            question = (
                f"{header.origin}: the columns {shown} may be percentiles, from {100 * order[0][0]:.6g}% to "
                f"{100 * order[-1][0]:.6g}%. If they are, set {pasted(layout='quantiles')}. {AS_POINTS}"
            )
            found.append(Hint([j for _, j in order], question, asks=True))
    return found


def _less(members: dict[int, Level], styles: set[Style]) -> dict[int, Level]:
    return {j: label for j, label in members.items() if label.style not in styles}


def _group(header: Header, name: str, order: list[tuple[float, int]]) -> Group:
    by_level: dict[float, int] = {}
    twins = [(by_level[level], j) for level, j in order if by_level.setdefault(level, j) != j]
    columns, levels = list(by_level.values()), np.array(list(by_level))
    texts = {j: header.free[j] for _, j in order}

    def bins(numbers: Numbers, place: Place) -> Bins:
        for first, second in twins:
            if not np.array_equal(numbers([first]), numbers([second]), equal_nan=True):
                raise InputError(
                    f"{header.origin}: the columns {texts[first]!r} and {texts[second]!r} name one percentile, "
                    "and differ. Put each variable's name before its percentiles, as in 'pay_p10', or "
                    f"leave one out with {header.request.labels_with([texts[second]])}."
                )
        rows = Bins.of_rows(levels, numbers(columns))
        try:
            return Bins.between_quantiles(rows.cell, rows.lower, rows.upper, place)
        except InputError as error:
            raise InputError(f"{error} {AS_POINTS}") from error

    before = range(min(columns) - len(SUMMARIES), min(columns))
    is_described = tuple(without(header.free.get(j, ""), name) for j in before) == SUMMARIES
    aside = [*(before if is_described else ()), *(second for _, second in twins)]
    return Group(name or UNNAMED, columns, described([texts[j] for j in columns]), bins, aside)


LAYOUT = WideLayout("quantiles", claim)
