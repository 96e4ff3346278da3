"""What RSDA and dataSDA write as text: the labels of bins, histograms with open bins, sets and modal values."""

import re
from collections.abc import Callable, Iterable, Sequence

import numpy as np
import polars as pl

from modalopt.data.foreign import RawBins
from modalopt.data.listing import quoted
from modalopt.files import marks, typed
from modalopt_solvers.arrays import Floats
from modalopt_solvers.errors import InputError

_NUMBER = r"[+-]?(?:(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?|[iI]nf)"
_RANGES = [
    re.compile(pattern)
    for pattern in (
        rf"[\[(]\s*(?P<lower>{_NUMBER})\s*[,:]\s*(?P<upper>{_NUMBER})\s*[\])]",
        rf"[\[(]?\s*(?:<=?|\u2264)\s*(?P<upper>{_NUMBER})\s*[\])]?",
        rf"[\[(]?\s*(?:>=?|\u2265)\s*(?P<lower>{_NUMBER})\s*[\])]?",
        rf"(?P<lower>{_NUMBER})\s*\+",
    )
]
_HAS_OPEN_BIN = r"^\s*\{(?:.*;)?\s*[\[(]?\s*(?:[<>\u2264\u2265]=?\s*[-+.0-9]|[.0-9]+\s*\+\s*,)"
_WEIGHTED = re.compile(rf"\s*(.*?)\s*,\s*({_NUMBER})\s*")


def bounds_of(label: str) -> tuple[float, float] | None:
    """The bounds of a bin such as `[1, 2)`, `[1 : 2]`, `<5`, `>=30` or `30+`, and None for other text."""
    for pattern in _RANGES:
        if found := pattern.fullmatch(label.strip()):
            sides = found.groupdict()
            return float(sides.get("lower", "-inf")), float(sides.get("upper", "inf"))
    return None


def ranges(labels: Sequence[str]) -> tuple[Floats, Floats]:
    """The lower and upper bounds of bins that must all be ranges."""
    found = list(map(bounds_of, labels))
    if None in found:
        label = labels[found.index(None)]
        raise InputError(f"The bin {quoted(label)} is not a range such as [1, 2), <5 or >=30. Correct it.")
    lower, upper = np.array(found, dtype=np.float64).reshape(-1, 2).T
    return lower, upper


def open_histograms(texts: pl.Series, place: Callable[[int], str]) -> pl.Series | None:
    """A column with cells such as `{<5, 0.2; [5, 10), 0.8}` as `typed.CELLS`, and None for any other.

    Histograms whose bins are all closed are plain cell notation, and stay text.
    """
    if not texts.str.contains(_HAS_OPEN_BIN).any():
        return None
    return typed.distributions(marks.tidy(texts).to_list(), _histogram, place)


def _histogram(text: str) -> RawBins:
    labels, weights = [], []
    for item in filter(str.strip, text.removeprefix("{").removesuffix("}").split(";")):
        found = _WEIGHTED.fullmatch(item)
        if found is None:
            raise InputError(
                f"{quoted(item)} is not a bin and its weight, such as '[1, 2), 0.25'. Correct it."
            )
        is_atom = re.fullmatch(_NUMBER, found[1])
        labels.append(f"[{found[1]}, {found[1]}]" if is_atom else found[1])
        weights.append(float(found[2]))
    return RawBins(*ranges(labels), np.array(weights))


def set_text(elements: Iterable[str]) -> str:
    """A set of categories as an annotation. Equal sets get the same text, and a single category is itself."""
    return ", ".join(sorted(set(filter(None, elements))))


def modal_text(categories: Sequence[str], shares: Sequence[float]) -> str:
    """Categories and their shares as an annotation. A category that has all the weight is itself."""
    held = [(category, share) for category, share in zip(categories, shares, strict=True) if share != 0]
    if len(held) == 1 and held[0][1] > 0:
        return held[0][0]
    return "; ".join(f"{category}: {share:.15g}" for category, share in held)
