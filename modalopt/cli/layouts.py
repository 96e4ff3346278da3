"""The options that say what a table's columns mean, parsed into the values that `read` takes."""

import re
from argparse import Action, ArgumentError, ArgumentParser, Namespace, _ActionsContainer
from collections.abc import Sequence
from typing import Any

from modalopt.cli import choices

_NEGATIVE_NUMBER = re.compile(r"-[\d.]")


def add_layout_options(group: _ActionsContainer) -> None:
    group.add_argument(
        "--layout",
        metavar="NAME",
        help=f"overrides the guess: {choices.one_of(choices.LAYOUTS)}",
    )
    group.add_argument(
        "--bounds",
        metavar="[NAME=]LOW:HIGH",
        action=_Bounds,
        help="closes open bins and missing tails; either side may be empty; repeats, by variable",
    )
    group.add_argument(
        "--tails",
        choices=choices.TAILS,
        help="put the mass beyond the outer percentiles on them, or continue the outer slopes",
    )
    group.add_argument(
        "--column",
        dest="columns",
        metavar="ROLE=NAME",
        action=_Role,
        help=f"a column of a long table: {choices.one_of(choices.ROLES)}; repeats",
    )
    group.add_argument(
        "--unit", metavar="COL", action="append", help="a column that names the units; repeats"
    )
    group.add_argument(
        "--no-unit",
        dest="unit",
        action="store_const",
        const=[],
        help="number the units; no column names them",
    )


def attach_negative_bounds(arguments: Sequence[str]) -> list[str]:
    """The arguments with `--bounds -5:5` as one word, since argparse would take `-5:5` for an option."""
    words: list[str] = []
    for word in arguments:
        if words and words[-1] == "--bounds" and _NEGATIVE_NUMBER.match(word):
            words[-1] += f"={word}"
        else:
            words.append(word)
    return words


class _Bounds(Action):
    """Stores one pair (low, high) for all variables, or a dict of pairs by variable."""

    def __call__(
        self, parser: ArgumentParser, options: Namespace, text: Any, flag: str | None = None
    ) -> None:
        name, has_name, span = text.rpartition("=")
        try:
            low, high = (float(side) if side.strip() else None for side in span.split(":"))
        except ValueError as error:
            raise ArgumentError(self, f"write it as 0:110, :110 or age=0:110; got {text!r}") from error
        earlier = options.bounds
        if earlier is not None and not (has_name and isinstance(earlier, dict)):
            raise ArgumentError(self, "give it once for all variables, or name the variable each time")
        if has_name:
            options.bounds = (earlier or {}) | {name: (low, high)}
        else:
            options.bounds = (low, high)


class _Role(Action):
    """Stores a dict with the list of columns for each role."""

    def __call__(
        self, parser: ArgumentParser, options: Namespace, text: Any, flag: str | None = None
    ) -> None:
        role, has_name, name = text.partition("=")
        if not has_name:
            raise ArgumentError(self, f"write it as bin=age or weight=2015; got {text!r}")
        options.columns = options.columns or {}
        options.columns.setdefault(role, []).append(name)
