"""The decimal mark of a file: what its cells show, and the one rule that decides it.

`1,5` is a number under one mark only, and so shows the mark. `1.234` is a number under both, and is doubtful.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import TypeAlias

import polars as pl

from modalopt.data.listing import quoted
from modalopt.data.options import pasted
from modalopt.files import typed
from modalopt_solvers.errors import InputError

Place: TypeAlias = Callable[[int], str]
"""Names entry i of a column in an error."""

MISSING = r"(?i)^(|na|n/a|#n/a|nan|null|none|<na>|\.|\?|-|\u2013|\u2014)$"
INFINITE = r"^[+-]?(?i:inf|infinity)$"
GROUPING_SPACES = " \u00a0\u202f'\u2019"
OTHER = {".": ",", ",": "."}
FIRST_CELLS = 64
"""Most columns show their mark within this many cells, which spares a search of the rest."""
SET_DECIMAL = f"the option {pasted(decimal='.')} or {pasted(decimal=',')}"
_MARK_BY_SEPARATOR = {",": ".", ";": ","}


def pattern(mark: str) -> str:
    """A whole text that is one number with this decimal mark: with grouped thousands or an exponent."""
    fraction = rf"(?:[{mark}][0-9]*)?"
    grouped = rf"[1-9][0-9]{{0,2}}(?:[{OTHER[mark]}{GROUPING_SPACES}][0-9]{{3}})+{fraction}"
    ungrouped = rf"(?:[0-9]+{fraction}|[{mark}][0-9]+)(?:[eE][+-]?[0-9]+)?"
    return rf"^[+-]?(?:{ungrouped}|{grouped})$"


def tidy(texts: pl.Series) -> pl.Series:
    """Without stray spaces and typographic minus signs, and null where the text says "missing"."""
    texts = texts.cast(pl.String)
    if (
        texts.str.contains(r"^\s").any() or texts.str.contains(r"\s$").any()
    ):  # A search is faster than a copy.
        texts = texts.str.strip_chars()
    if texts.str.contains("\u2212", literal=True).any():
        texts = texts.str.replace_all("\u2212", "-", literal=True)
    return texts.set(texts.str.contains(MISSING).fill_null(False), None)


def cited(texts: pl.Series, i: int, place: Place) -> str:
    """A cell and where it is, for a message."""
    return f"{quoted(texts[i])} ({place(i)})"


def conflict(one: str, other: str) -> InputError:
    """The error for two cited cells that no one mark can read."""
    return InputError(
        f"{one} and {other} have different decimal marks. Use one mark throughout, or, if one of the two "
        f"is a code and no number, set {SET_DECIMAL}."
    )


@dataclass(frozen=True)
class Evidence:
    """What the text of a column says about the decimal mark."""

    shown: dict[str, str] = field(default_factory=dict)
    """By mark, a cell that is a number under that mark only."""
    doubtful: dict[str, str] = field(default_factory=dict)
    """By the sign that it holds, a cell that is a different number under each mark."""
    numeric: bool = True
    """Whether every cell is a number or is missing."""

    @property
    def undecided(self) -> bool:
        """Whether the column's values depend on a mark that it does not show."""
        return bool(self.doubtful) and not self.shown


def merged(parts: Iterable[Evidence]) -> Evidence:
    """The evidence of several batches or columns together. It cites the earliest cells."""
    whole = Evidence()
    for part in parts:
        numeric = whole.numeric and part.numeric
        whole = Evidence(part.shown | whole.shown, part.doubtful | whole.doubtful, numeric)
    return whole


def examine(column: pl.Series, place: Place) -> Evidence:
    """The evidence of a column of any type. Typed values have none."""
    texts = typed.written(column)
    if texts is None:
        return Evidence()
    if texts.cast(pl.Float64, strict=False).null_count() == texts.null_count():  # So there is no comma.
        first = _search(texts.head(FIRST_CELLS), place)
        if first.shown or not texts.str.contains(".", literal=True).any():
            return Evidence(first.shown)
    return _search(texts, place)


def _search(texts: pl.Series, place: Place) -> Evidence:
    texts = tidy(texts)
    fits = {mark: texts.str.contains(pattern(mark)) for mark in OTHER}
    shown, doubtful = {}, {}
    for mark, other in OTHER.items():
        only = (fits[mark] & ~fits[other]).arg_true()
        if len(only):
            shown[mark] = cited(texts, only[0], place)
        both = (fits[mark] & fits[other] & texts.str.contains(mark, literal=True)).arg_true()
        if len(both):
            doubtful[mark] = cited(texts, both[0], place)
    return Evidence(shown, doubtful, (fits["."] | fits[","] | texts.str.contains(INFINITE)).all())


@dataclass(frozen=True)
class Survey:
    """The evidence of whole columns: those `asked` for as numbers, by name, and the file's `others`."""

    asked: dict[str, Evidence]
    others: list[Evidence]

    def decide(self, separator: str = "") -> tuple[str | None, str | None]:
        """The mark, and a cell that shows it. Without a mark, the numbers are the same under both.

        A column that shows its mark needs no other. One that is undecided takes the mark of the whole file.
        So a column has the same values whichever columns are asked for beside it.
        """
        asked = found = merged(self.asked.values())
        if any(column.undecided for column in self.asked.values()):
            found = merged([asked, *(column for column in self.others if column.numeric)])
        if len(found.shown) > 1:
            raise conflict(found.shown["."], found.shown[","])
        usual = _MARK_BY_SEPARATOR.get(separator)
        if found.shown:
            ((mark, witness),) = found.shown.items()
            if not asked.shown and usual not in (None, mark) and usual in asked.doubtful:
                # The witness may be a code, such as the answers "1,2": too little to overrule the separator.
                raise _doubt(f"{asked.doubtful[usual]}, in a file that also has {witness},")
            return mark, witness
        usual = usual or "."
        if OTHER[usual] in asked.doubtful:
            raise _doubt(asked.doubtful[OTHER[usual]])
        return (usual if asked.doubtful else None), None


def _doubt(cell: str) -> InputError:
    return InputError(
        f"{cell} may be a decimal, or a whole number with a thousands separator. Set {SET_DECIMAL}."
    )
