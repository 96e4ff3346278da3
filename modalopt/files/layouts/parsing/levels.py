"""The labels of quantile levels, such as `p10`, `H_PCT90`, `25%`, `q1`, `lower quartile` and `max`."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto

from modalopt.files.layouts.parsing.words import LONGEST_LABEL, variable_name


class Style(Enum):
    FIXED = auto()
    """`median` or `lower quartile`, whose number is the level."""
    PERCENTILE = auto()
    """`10th percentile`."""
    QUANTILE = auto()
    """`quantile 0.1`, which may also count in percent."""
    PERCENT = auto()
    """`10%`, which may as well be a rate."""
    P = auto()
    """`p10`, which may as well be an ordinary name."""
    Q = auto()
    """`q1`, `q25` or `q0.25`, which may as well be a quarter or a question."""
    DECILE = auto()
    BARE = auto()
    """`0.1` or `10`."""


class Certainty(Enum):
    PLAIN = auto()
    DOUBTFUL = auto()
    """They may be percentiles, if their values rise."""
    UNLIKELY = auto()


@dataclass(frozen=True)
class Level:
    text: str
    style: Style
    number: str
    name: str = ""
    """The variable that it names, if any."""


_NAMED_QUARTILES = {
    "(?:lower|first|1st)[ _.]*(?:quartile|qu)|quartile[ _.]*1|lq": "0.25",
    "(?:second|2nd)[ _.]*quartile|quartile[ _.]*2": "0.5",
    "(?:upper|third|3rd)[ _.]*(?:quartile|qu)|quartile[ _.]*3|uq": "0.75",
}
_WORDS = {"min|minimum": "0", "median|med": "0.5", "max|maximum": "1"}
"""These are looked for last, since they may be part of a variable's name, as in `max_temp_p90`."""
_NUMBER = r"(?P<number>\d+(?:[.,]\d+)?|\.\d+)"
_GAP, _ORDINAL = r"[ _.\-(=]*?", r"(?:st|nd|rd|th)"
_NUMBERED = (
    (Style.PERCENTILE, rf"{_NUMBER}{_ORDINAL}?{_GAP}(?:(?:per)?centile|pctl|%ile)"),
    (Style.PERCENTILE, rf"(?:(?:per)?centile|pctl|pctile){_GAP}{_NUMBER}"),
    (Style.QUANTILE, rf"quantile{_GAP}{_NUMBER}%?"),
    (Style.QUANTILE, rf"{_NUMBER}%?{_GAP}quantile"),
    (Style.DECILE, rf"(?:decile{_GAP}|d){_NUMBER}"),
    (Style.DECILE, rf"{_NUMBER}{_ORDINAL}{_GAP}decile"),
    (Style.PERCENTILE, rf"p{_NUMBER}{_ORDINAL}"),
    (Style.PERCENTILE, rf"{_NUMBER}% line"),  # As JMeter writes it.
    (Style.PERCENT, rf"{_NUMBER}(?: ?%|{_ORDINAL}|{_GAP}pct)"),
    (Style.PERCENT, rf"^X{_NUMBER}\.$"),  # What R's `make.names` leaves of `25%`.
    (Style.P, rf"(?:p|pc|pct|perc){_GAP}{_NUMBER}"),
    (Style.Q, rf"q{_GAP}{_NUMBER}"),
)


def _whole(pattern: str) -> re.Pattern[str]:
    """The pattern where no letter or digit adjoins it, but for a capital that starts a word in `payP10`."""
    return re.compile(rf"(?:(?<![^\W_])|(?<=[a-z])(?=[A-Z]))(?i:{pattern})(?![^\W_])")


_PATTERNS = [
    *((Style.FIXED, _whole(pattern), level) for pattern, level in _NAMED_QUARTILES.items()),
    *((style, _whole(pattern), None) for style, pattern in _NUMBERED),
    *((Style.FIXED, _whole(pattern), level) for pattern, level in _WORDS.items()),
]
_BARE = re.compile(rf"X?{_NUMBER}")
_USUAL_TAILS = (0.001, 0.01, 0.1, 0.5, 1, 2, 2.3, 2.5, 3, 16, 17, 33)
"""The percentiles in use beside the multiples of 5, counted from the nearer end."""
_QUARTILES, _DECILES = 4, 10


def parse_level(text: str) -> Level | None:
    """The label's parts, or None if it names no level."""
    if len(text) > LONGEST_LABEL:
        return None
    if bare := _BARE.fullmatch(text.strip()):
        return Level(text, Style.BARE, bare["number"].replace(",", "."))
    for style, pattern, level in _PATTERNS:
        if found := pattern.search(text):
            name = variable_name(text[: found.start()], text[found.end() :])
            return Level(text, style, level or found["number"].replace(",", "."), "" if name == "X" else name)
    return None


def resolve(labels: Sequence[Level]) -> tuple[list[float], Certainty]:
    """The levels from 0 to 1 that the labels of one variable stand for, and how sure it is that they do."""
    numbers = {style: [label.number for label in labels if label.style == style] for style in Style}
    by_style = {style: _levels(style, texts) for style, texts in numbers.items() if texts}
    levels = [by_style[label.style][label.number] for label in labels]
    return levels, _certainty(labels, levels)


def _levels(style: Style, texts: list[str]) -> dict[str, float]:
    values = {text: float(text) for text in texts}
    largest, are_whole = max(values.values()), all(map(str.isdecimal, texts))
    may_be_fractions = style in (Style.QUANTILE, Style.Q, Style.P, Style.BARE) and not are_whole
    if style == Style.FIXED or (may_be_fractions and largest <= 1):
        return values
    if style == Style.DECILE:
        return {text: value / _DECILES for text, value in values.items()}
    if style == Style.Q and largest <= _QUARTILES and all(len(text) == 1 for text in texts):
        return {text: value / _QUARTILES for text, value in values.items()}
    if style not in (Style.P, Style.Q):
        return {text: _shifted(text, 2) for text in texts}
    # Without a point, `p975` is 97.5% and `p025` 2.5%. The WHO writes `P01` for 0.1% beside `P1` and `P999`.
    is_padded = len(set(map(len, texts))) == 1 and largest <= 100
    has_tenths = "1" in texts or ("999" in texts and "99" not in texts)

    def level(text: str) -> float:
        if not text.isdecimal() or is_padded or (text == "100" and min(map(len, texts)) < 3):
            return _shifted(text, 2)
        if len(text) == 2 and text[0] == "0" and has_tenths:
            return _shifted(text, 3)
        return _shifted(text, max(2, len(text)))

    return {text: level(text) for text in texts}


def _shifted(text: str, places: int) -> float:
    """The number over a power of ten, rounded once, so that `2.5%` equals `0.025`."""
    return float(f"{text}e-{places}")


def _certainty(labels: Sequence[Level], levels: list[float]) -> Certainty:
    numbered = [
        (label, level) for label, level in zip(labels, levels, strict=True) if label.style != Style.FIXED
    ]
    fixed = {level for label, level in zip(labels, levels, strict=True) if label.style == Style.FIXED}
    styles = {label.style for label, _ in numbered}
    if len(set(levels)) < 2 or max(levels) > 1:
        return Certainty.UNLIKELY
    if not numbered:  # A minimum and a maximum alone are an interval.
        return Certainty.PLAIN if len(fixed) > 2 or fixed & {0.25, 0.75} else Certainty.UNLIKELY
    are_usual = all(_is_usual(level) for _, level in numbered) or len(numbered) >= 99
    spans_middle = min(levels) <= 0.5 <= max(levels)
    if styles == {Style.PERCENTILE} or (styles == {Style.QUANTILE} and (spans_middle or are_usual)):
        return Certainty.PLAIN if max(levels) >= 0.5 or styles == {Style.PERCENTILE} else Certainty.DOUBTFUL
    if Style.BARE in styles:
        is_typical = (
            0.5 in fixed or {0.25, 0.75} <= set(levels) or all(float(n.number) < 1 for n, _ in numbered)
        )
        return Certainty.DOUBTFUL if is_typical and spans_middle and len(levels) > 2 else Certainty.UNLIKELY
    counted = sorted(float(label.number) for label, _ in numbered)
    is_counting = counted[0] <= 1 and counted == [counted[0] + k for k in range(len(counted))]
    if styles == {Style.DECILE} or (styles == {Style.Q} and counted[-1] in range(1, _QUARTILES + 1)):
        if any(level == 1 for _, level in numbered):  # Four quarters, or ten tenths of a population.
            return Certainty.DOUBTFUL if counted[0] == 0 else Certainty.UNLIKELY
        inner = [level for level in levels if 0 < level < 1]
        is_symmetric = sorted(inner) == sorted(round(1 - level, 12) for level in inner)
        if not is_symmetric:
            return Certainty.UNLIKELY
        return Certainty.PLAIN if fixed else Certainty.DOUBTFUL
    if is_counting and len(counted) > 1 and counted[-1] != 99:
        return Certainty.UNLIKELY
    if 0.975 in levels and 0.25 in levels and not {0.025, 0.75} & set(levels):  # `q25` may be 2.5% here.
        return Certainty.DOUBTFUL
    if are_usual and max(levels) >= 0.5 and not is_counting:
        return Certainty.PLAIN
    return Certainty.DOUBTFUL if len(levels) > 2 and spans_middle else Certainty.UNLIKELY


def _is_usual(level: float) -> bool:
    percent = round(100 * min(level, 1 - level), 6)
    return percent % 5 == 0 or percent in _USUAL_TAILS


def described(texts: Sequence[str]) -> str:
    """The levels with these labels, which are in rising order, in words."""
    return f"{len(texts):,} percentiles from {texts[0]!r} to {texts[-1]!r}"
