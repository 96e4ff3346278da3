"""Bands whose two numbers are written as one, as in the WHO's `m014`, `m1524` and `m65`."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from modalopt.files.layouts.parsing.bands import Form, Label
from modalopt.files.layouts.parsing.words import words

_MOST_DIGITS = 8
_FEWEST_BANDS = 3
"""Two numbers may well fit together by chance."""


def fused_bands(labels: dict[int, Label]) -> dict[int, Label]:
    """As ranges, those of the single numbers that split into neighbouring bands. The keys are columns."""
    by_name: defaultdict[tuple[tuple[str, ...], ...], dict[int, Label]] = defaultdict(dict)
    for j, label in labels.items():
        digits = label.low or ""
        if label.form == Form.SINGLE and digits.isdecimal() and len(digits) <= _MOST_DIGITS:
            by_name[words(label.prefix), words(label.suffix)][j] = label
    found = {}
    for members in by_name.values():
        edges = _edges([label.low or "" for label in members.values()])
        if edges is None:
            continue
        for (j, label), (low, high) in zip(members.items(), edges, strict=True):
            if high is None:
                found[j] = replace(label, form=Form.OPEN, low=str(low), high=None)
            else:
                found[j] = replace(label, form=Form.RANGE, low=str(low), high=str(high))
    return found


def _edges(numbers: Sequence[str]) -> list[tuple[int, int | None]] | None:
    """The edges of each band, if every one starts where an earlier one ends. The last may be open above.

    A subtotal, such as `014` after `04` and `514`, starts and ends where earlier bands do.
    """
    if len(numbers) < _FEWEST_BANDS:
        return None
    first = next(_splits(numbers[0]), None)
    if first is None:
        return None
    edges: list[tuple[int, int | None]] = [first]
    lows, highs, top = {first[0]}, {first[1]}, first[1]
    for k, digits in enumerate(numbers[1:], start=1):
        is_last = k == len(numbers) - 1
        if is_last and int(digits) in (top, top + 1):
            return [*edges, (int(digits), None)]
        for low, high in _splits(digits):
            if low in (top, top + 1) or (low in lows and high in highs):
                break
        else:
            return None
        edges.append((low, high))
        lows.add(low)
        highs.add(high)
        top = max(top, high)
    return edges


def _splits(digits: str) -> Iterator[tuple[int, int]]:
    """The ways to read the digits as a range, the most even first. Seasons such as `1920` span too little."""
    for cut in range(len(digits) // 2, 0, -1):
        low, high = int(digits[:cut]), int(digits[cut:])
        if high > low + 1:
            yield low, high
