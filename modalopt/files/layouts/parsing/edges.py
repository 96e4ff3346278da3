"""The numbers that a set of band labels stands for. They are exact decimals, so that edges can be compared."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from decimal import Decimal

from modalopt.data.options import pasted
from modalopt.files.layouts.parsing.bands import Form, Label

INFINITY = Decimal("Infinity")
_SCALES = {"k": 3, "thousand": 3, "million": 6, "mn": 6, "billion": 9, "bn": 9}
_LARGEST_EXPONENT = 400
"""Past the range of floats, and far within that of decimals."""
_PARTS = re.compile(r"(?P<digits>[\d.][\d.,' \u2019]*?)(?:e(?P<exponent>[+-]?\d+))?\s?(?P<scale>[a-z]*)$")
_EITHER_MARK = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")


@dataclass(frozen=True)
class Band:
    """A label with its edges as written, which are infinite at an open end."""

    label: Label
    low: Decimal
    high: Decimal
    step: Decimal = Decimal(1)
    """The place value of its last digit: 1 for `5-9`, and 0.1 for `18.5-24.9`."""

    @property
    def is_single(self) -> bool:
        return self.label.form == Form.SINGLE


def resolve(labels: Sequence[Label], decimal: str | None, separator: str) -> tuple[list[Band], str | None]:
    """The bands, and what is doubtful about their numbers, if anything is."""
    mark, problem = _mark(labels, decimal, separator)
    measured = {measure: label.text for label in labels for measure in label.measures}
    has_millions = any(re.search(r"(?i)[$€£]|\d\s?k\b", label.text) for label in labels)
    if has_millions:
        measured.pop("m", None)
    if len(measured) > 1:
        one, other, *_ = measured.values()
        problem = f"the bands {one!r} and {other!r} mix units of measurement. Write all in one unit."
    bands = [_band(label, mark, has_millions) for label in labels]
    top = max((band.high for band in bands if band.high.is_finite()), default=-INFINITY)
    return [replace(band, low=top) if band.label.form == Form.REST else band for band in bands], problem


def _mark(labels: Sequence[Label], decimal: str | None, separator: str) -> tuple[str, str | None]:
    """The decimal mark of the labels, and a question if they do not settle it."""
    doubtful = []
    for label in labels:
        for side in (label.low, label.high) if label.form != Form.INTERVAL else ():
            found = _PARTS.search((side or "").casefold())
            if found is None or not (signs := re.findall("[.,]", found["digits"])):
                continue
            if _EITHER_MARK.fullmatch(found["digits"]):
                doubtful.append((found["digits"], label.text))
            elif signs.count(signs[-1]) > 1:
                return ("." if signs[-1] == "," else ","), None
            else:
                return signs[-1], None
    if not doubtful:
        return ".", None
    has_commas = all("," in digits for digits, _ in doubtful)
    if has_commas and any(re.search("[$£]", label.text) for label in labels):
        return ".", None
    if decimal is not None:
        return decimal, None
    if has_commas and (separator != ";" or any(digits.endswith(",000") for digits, _ in doubtful)):
        return ".", None
    question = (
        f"the band {doubtful[0][1]!r} may have decimals, or thousands separators. Give the decimal mark, with "
        f"{pasted(decimal='.')} or {pasted(decimal=',')}."
    )
    return ("." if has_commas else ","), question


def _band(label: Label, mark: str, has_millions: bool) -> Band:
    mark = "." if label.form == Form.INTERVAL else mark
    low, low_scale = _number(label.low or "-inf", mark)
    high, high_scale = _number(label.high or "inf", mark)
    if has_millions and "m" in label.measures:
        low_scale, high_scale = (low_scale, 6) if high.is_finite() else (6, 0)
    if not low_scale and low <= high:  # As in `10-20k`.
        low_scale = high_scale
    if label.is_period and high < low and high > low % 100:  # As in `2019-20`.
        high += low - low % 100
    low, high = low.scaleb(low_scale), high.scaleb(high_scale)
    places = [int(edge.as_tuple().exponent) for edge in (low, high) if edge.is_finite() and edge]
    return Band(label, low, high, Decimal(1).scaleb(min(places, default=0)))


def _number(text: str, mark: str) -> tuple[Decimal, int]:
    """The number, and the power of ten that a word such as `k` stands for."""
    sign = "-" if re.match(r"[^\d.]*-", text) else ""
    found = _PARTS.search(text.casefold())
    if found is None:
        return Decimal(f"{sign}Infinity"), 0
    whole, _, fraction = found["digits"].partition(mark)
    whole, fraction = re.sub(r"\D", "", whole), re.sub(r"\D", "", fraction)
    exponent = max(-_LARGEST_EXPONENT, min(int(found["exponent"] or 0), _LARGEST_EXPONENT))
    return Decimal(f"{sign}{whole or 0}.{fraction}e{exponent}"), _SCALES.get(found["scale"], 0)
