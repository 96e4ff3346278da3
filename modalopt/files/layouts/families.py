"""The headers that are labels of bands, sorted by the variable that they belong to."""

from collections import defaultdict
from dataclasses import dataclass

from modalopt.files.layouts.groups import Header
from modalopt.files.layouts.parsing.bands import Form, Label
from modalopt.files.layouts.parsing.edges import Band, resolve
from modalopt.files.layouts.parsing.tiling import follows
from modalopt.files.layouts.parsing.words import is_total, is_unknown, variable_name, without, words
from modalopt_solvers.errors import InputError

NEAR = 4
"""A total is looked for within this many columns of its bands, which keeps the search linear."""


@dataclass(frozen=True)
class Family:
    """Columns whose labels have the same words around their numbers. `name` is empty if there are none."""

    name: str
    bands: dict[int, Band]
    problem: str | None
    """What must be settled before the bands' numbers can be used."""

    def check(self, header: Header) -> None:
        if self.problem:
            raise InputError(f"{header.origin}: {self.problem}")


def families(header: Header) -> list[Family]:
    """A prefix tells variables apart. So does a suffix, where the same band comes with several."""
    labels = header.bands()
    by_prefix: defaultdict[tuple[str, ...], dict[int, Label]] = defaultdict(dict)
    for j, label in labels.items():
        by_prefix[words(label.prefix)][j] = label
    _adopt_lone_bands(by_prefix, labels, header)
    found = []
    for members in by_prefix.values():
        is_split = len({(label.low, label.high) for label in members.values()}) < len(members)
        by_suffix: defaultdict[tuple[str, ...], dict[int, Label]] = defaultdict(dict)
        for j, label in sorted(members.items()):
            by_suffix[words(label.suffix) if is_split else ()][j] = label
        for part in (part for part in by_suffix.values() if len(part) > 1):
            own = list(part.values())
            bands, problem = resolve(own, header.request.decimal, header.separator)
            name = variable_name(max((label.prefix for label in own), key=len), own[-1].suffix)
            found.append(Family(name, dict(zip(part, bands, strict=True)), problem))
    return found


def _adopt_lone_bands(
    by_prefix: dict[tuple[str, ...], dict[int, Label]], labels: dict[int, Label], header: Header
) -> None:
    """Join `Under 5` to `Aged 5 to 9` beside it, and `Age 0-4` to `5-9`."""
    for prefix, members in by_prefix.items():
        if len(members) != 1:
            continue
        ((j, label),) = members.items()
        for k in (k for k in (j - 1, j + 1) if k in labels and label.form != Form.SINGLE):
            other = words(labels[k].prefix)
            if k in by_prefix[other] and not (prefix and other):
                one, two = resolve([label, labels[k]], header.request.decimal, header.separator)[0]
                if follows(one, two) or follows(two, one):
                    by_prefix[other][j] = members.pop(j)
                    break


def companions(header: Header, name: str, columns: list[int]) -> tuple[list[int], list[int]]:
    """The columns beside a variable's bands that hold their total, and those that count unknown values."""
    near = {j + offset for j in columns for offset in range(-NEAR, NEAR + 1)}.difference(columns)
    totals, unknown = [], []
    for j in sorted(j for j in near if j in header.free):
        rest = without(header.free[j], name)
        if rest is None and len(words(header.free[j])) > 2:  # It speaks of something else.
            continue
        text = header.free[j] if rest is None else rest
        if is_unknown(text) and (rest is not None or _touches(j, columns)):
            unknown.append(j)
        elif (name and rest == "") or (is_total(text) and (rest is not None or len(words(text)) == 1)):
            totals.append(j)
    return totals, unknown


def _touches(j: int, columns: list[int]) -> bool:
    return j in (min(columns) - 1, max(columns) + 1)
