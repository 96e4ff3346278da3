"""The label of one band, such as `0-4`, `$200,000 or more`, `Y_LT5` or `(10, 20]`, taken apart.

Numbers stay text here, since what `1.000` means depends on the labels beside it. `edges` decides that.
"""

import re
import unicodedata
from dataclasses import dataclass, replace
from enum import Enum, auto

from modalopt.files.layouts.parsing.words import LONGEST_LABEL, variable_name


class Form(Enum):
    RANGE = auto()
    """`5-9` or `5 to 9`."""
    JOINED = auto()
    """`5_9`, `5 9`, or R's `X5.9`, which may as well be an ordinary name."""
    INTERVAL = auto()
    """`(5, 10]`, whose numbers are written as programs write them."""
    OPEN = auto()
    """`under 5` or `85+`."""
    SINGLE = auto()
    """`5`."""
    REST = auto()
    """Eurostat's `Y_OPEN`, for all above the other bands."""


@dataclass(frozen=True)
class Label:
    """`low` and `high` are numbers with their scale, such as `10k`, and None at an open end."""

    text: str
    form: Form
    low: str | None
    high: str | None
    includes_low: bool = True
    includes_high: bool = True
    prefix: str = ""
    suffix: str = ""
    measures: frozenset[str] = frozenset()
    """The units of measurement that it names."""

    @property
    def is_period(self) -> bool:
        """Whether it may as well be a year or a span of time, such as `2019-20` or `2019-01`."""
        if _DATE.search(self.text):
            return True
        sides = f"{self.low}-{self.high}"
        is_bare = not self.measures and not re.search(_CURRENCY, self.text)
        return is_bare and self.form != Form.INTERVAL and bool(_PERIOD.fullmatch(sides))


_YEAR = r"(?:1[89]|20)\d\d"
_PERIOD = re.compile(rf"{_YEAR}-(?:\d\d?|{_YEAR}|2100)")
_DATE = re.compile(
    rf"(?<!\d)(?:{_YEAR}([-/._])(?:0?[1-9]|1[0-2])\1[0-3]?\d|[0-3]?\d([-/.])[0-3]?\d\2(?:{_YEAR}|\d\d))(?!\d)"
)
_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"
_SPREADSHEET_DATE = re.compile(rf"\d\d?[-. ]+{_MONTH}|{_MONTH}[-. ]+\d\d", re.IGNORECASE)
"""What a spreadsheet makes of `5-9` and `10-14`. They must not pass for the single numbers 5 and 14."""
_CLOSING_YEAR = re.compile(rf"[\s(,]+({_YEAR})\)?$")

# In the patterns, an underscore has become a tab: it parts words as a space does, but never groups thousands.
_GAP = r"[\s.]*+"
_LETTER = r"[^\W\d]"
_CURRENCY = r"[$€£¥₹]"


def _any_of(phrases: str) -> str:
    """A pattern for whole words or phrases, which `phrases` parts with bars."""
    return rf"(?<!{_LETTER})(?:{phrases.replace(' ', _GAP)})(?!{_LETTER})"


_AT_MOST = "<=|≤|" + _any_of(
    "less than or equal to|up to and including|up to|at most|no more than|not over|le|lte|bis|jusqu'à|hasta"
)
_UNDER = "<|" + _any_of(
    "less than|fewer than|younger than|lower than|under|below|lt|bis unter|unter|weniger als|moins de|menos de"
)
_AT_LEAST = ">=|≥|" + _any_of("greater than or equal to|at least|ge|gte|ab")
_OVER = ">|" + _any_of("more than|greater than|older than|over|above|gt|über|mehr als|plus de|más de")
_AND = "(?:and|or|&|und|oder|et|ou|y|o) "
_UPWARD = r"\+|-$|" + _any_of(
    f"(?:{_AND})?(?:plus|over|above|more|older|up|upwards?|higher|greater|longer|mehr|älter|más)"
)
_DOWNWARD = _any_of(f"{_AND}(?:under|below|less|fewer|younger|lower|weniger|jünger|moins|menos)")
_TO = r"--?(?=\s)|-|~|\.\.|(?<=\s)a(?=\s)|" + _any_of("to|through|thru|and|but|bis|à")

_DIGITS = r"(?:\d{1,3}(?:[,.' \u2019]\d{3})+(?!\d)|\d+)(?:[.,]\d+)?(?:e[+-]?\d+)?|(?<![\w.])\.\d+"
_SCALE = rf"(?:\s?(?:k|thousand|million|mn|billion|bn)(?!{_LETTER}))?"
_SIGN = rf"(?:(?<![^\s(\[<>=≤≥~-])-(?={_CURRENCY}?[\d.]))?"
_AMOUNT = rf"(?<!\d)(?<!\d[.,]){_SIGN}(?:{_CURRENCY}\s?-?)?(?>{_DIGITS}){_SCALE}"
_UNIT = rf"(?P<unit>(?:{_GAP}(?:{_LETTER}++|[%°/]|{_CURRENCY})){{0,3}}?)"
_END = r"(?P<suffix>\D*)$"
_PLAIN = r"[+-]?(?:(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?|inf(?:inity)?)"

_INTERVAL, _RANGE, _JOINED, _BEFORE, _AFTER, _SINGLE = (
    re.compile(pattern + _END, re.IGNORECASE)
    for pattern in (
        rf"(?P<left>[\[(\]])\s*(?P<low>{_PLAIN})\s*[,;]\s*(?P<high>{_PLAIN})\s*(?P<right>[\])\[])",
        rf"(?:(?:{_AT_LEAST}|{_any_of('from|between|von|de')}|(?P<over>{_OVER})){_GAP})?(?P<low>{_AMOUNT}){_UNIT}"
        rf"(?:(?:\s*|{_GAP})(?:{_TO})|\s*(?:<=?|≤)\s*{_LETTER}+|(?={_GAP}(?:{_UNDER}|{_AT_MOST})))"
        rf"{_GAP}(?:(?P<under>(?!<=|less than or)(?:{_UNDER}))|{_AT_MOST})?{_GAP}(?P<high>{_AMOUNT})",
        rf"(?P<low>{_AMOUNT})[\t ](?P<high>{_AMOUNT})",
        rf"(?:(?P<at_most>{_AT_MOST})|(?P<at_least>{_AT_LEAST})|(?P<under>{_UNDER})|{_OVER})"
        rf"[\s.=]*+(?P<edge>{_AMOUNT}|\+?inf(?!{_LETTER}))",
        rf"(?P<edge>{_AMOUNT}){_UNIT}{_GAP}(?:(?P<downward>{_DOWNWARD})|{_UPWARD})",
        rf"(?P<edge>{_AMOUNT})",
    )
)
_MADE_NAME = re.compile(r"(?:X|(?P<prefix>[^\W\d][\w.]*?)\.)(?:(?P<low>\d+)\.(?P<high>\d*)|\.(?P<under>\d+))")
"""What R's `make.names` leaves of `5-9`, `85+` and `<1`."""

_SPELLINGS = {
    "year": "y yr yrs years jahr jahre jahren an ans año años",
    "month": "mo mos months",
    "week": "wk wks weeks",
    "day": "d days",
    "hour": "h hr hrs hours",
    "minute": "min mins minutes",
    "second": "s sec secs seconds",
    "gram": "g grams",
    "mile": "mi miles",
    "foot": "ft feet",
    **dict.fromkeys(("ms", "kg", "mg", "mm", "cm", "m", "km", "kb", "mb", "gb", "ha"), ""),
}
_MEASURES = {word: measure for measure, others in _SPELLINGS.items() for word in (measure, *others.split())}
_DASHES = dict.fromkeys([*range(0x2010, 0x2016), 0x2212], "-")


def parse_band(text: str) -> Label | None:
    """The label's parts, or None if it names no band."""
    if text.strip().upper() == "Y_OPEN":
        return Label(text, Form.REST, None, None, includes_low=False, prefix="age")
    if len(text) > LONGEST_LABEL or not re.search(r"\d|(?i:inf)", text):
        return None
    if _SPREADSHEET_DATE.fullmatch(text.strip()):
        return None
    if made := _MADE_NAME.fullmatch(text):
        prefix = variable_name(made["prefix"] or "")
        high = made["under"] or made["high"] or None
        return Label(text, Form.JOINED, made["low"], high, includes_high=not made["under"], prefix=prefix)
    plain = unicodedata.normalize("NFKC", text).translate(_DASHES).replace("_", "\t").strip()
    if year := _CLOSING_YEAR.search(plain):
        label = _parsed(text, plain[: year.start()])
        if label is not None and label.form != Form.SINGLE:
            return replace(label, suffix=f"{label.suffix} {year[1]}".strip())
    return _parsed(text, plain)


def _parsed(text: str, plain: str) -> Label | None:
    if found := _INTERVAL.search(plain):
        includes = found["left"] == "[", found["right"] == "]"
        label = Label(text, Form.INTERVAL, found["low"], found["high"], *includes)
    elif found := _RANGE.search(plain):
        label = Label(text, Form.RANGE, found["low"], found["high"], not found["over"], not found["under"])
    elif found := _BEFORE.search(plain):
        if found["at_most"] or found["under"]:
            label = Label(text, Form.OPEN, None, found["edge"], includes_high=not found["under"])
        else:
            label = Label(text, Form.OPEN, found["edge"], None, includes_low=bool(found["at_least"]))
    elif found := _AFTER.search(plain):
        sides = (None, found["edge"]) if found["downward"] else (found["edge"], None)
        label = Label(text, Form.OPEN, *sides)
    elif found := _JOINED.search(plain):
        label = Label(text, Form.JOINED, found["low"], found["high"])
    elif found := _SINGLE.search(plain):
        label = Label(text, Form.SINGLE, found["edge"], found["edge"])
    else:
        return None
    around = f"{found.groupdict().get('unit') or ''} {found['suffix']}"
    after = re.findall(r"[^\W_]+", re.sub(r"(?i)\b(old|of age)\b", "", around))
    measures = frozenset(_MEASURES[word.casefold()] for word in after if word.casefold() in _MEASURES)
    suffix = " ".join(dict.fromkeys(word for word in after if word.casefold() not in _MEASURES))
    return replace(label, prefix=_prefix(plain[: found.start()]), suffix=suffix, measures=measures)


def _prefix(text: str) -> str:
    name = variable_name(text.replace("\t", "_"))
    if name == "X":  # R puts it before a name that starts with a digit.
        return ""
    return "age" if name == "Y" or name.casefold() in ("aged", "ages") else name  # Eurostat's code for years.
