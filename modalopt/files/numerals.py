"""Numbers written as text, with either decimal mark."""

from collections.abc import Callable
from dataclasses import dataclass

import polars as pl

from modalopt.files.names import quoted
from modalopt_solvers.errors import InputError, check_choice

MISSING = r"(?i)^(|na|n/a|#n/a|nan|null|none|<na>|\.|\?|-|\u2013|\u2014)$"
INFINITE = r"^[+-]?(?i:inf|infinity)$"
_SPACES = " \u00a0\u202f'\u2019"
_OTHER = {".": ",", ",": "."}


def pattern(mark: str) -> str:
    """A whole text that is one number with this decimal mark, its thousands grouped or not."""
    grouped = rf"[1-9][0-9]{{0,2}}(?:[{_OTHER[mark]}{_SPACES}][0-9]{{3}})+"
    return rf"^[+-]?(?:(?:[0-9]+|{grouped})(?:[{mark}][0-9]*)?|[{mark}][0-9]+)(?:[eE][+-]?[0-9]+)?$"


def tidy(texts: pl.Series) -> pl.Series:
    """Without stray spaces and typographic minus signs, and null where the text says "missing"."""
    texts = texts.cast(pl.String).str.strip_chars().str.replace_all("\u2212", "-", literal=True)
    return texts.set(texts.str.contains(MISSING).fill_null(False), None)


@dataclass
class Numerals:
    """Reads the numbers of one file. `mark` is its decimal mark, once given or seen."""

    mark: str | None = None
    semicolons: bool = False

    def __post_init__(self) -> None:
        if self.mark is not None:
            check_choice("decimal", self.mark, (".", ","))

    def read(self, column: pl.Series, place: Callable[[int], str]) -> pl.Series:
        """Floats, null where missing. `place(i)` names entry i in an error."""
        if column.dtype.is_numeric() or column.dtype in (pl.Boolean, pl.Null):
            return column.cast(pl.Float64)
        column = column.cast(pl.String)
        values = column.cast(pl.Float64, strict=False)
        if not self.semicolons and self.mark != "," and values.null_count() == column.null_count():
            return values
        texts = tidy(column)
        self.settle(texts, place)
        values = self.convert(texts)
        bad = (values.is_null() & texts.is_not_null()).arg_true()
        if len(bad):
            raise InputError(
                f"{place(bad[0])}: {quoted(texts[bad[0]])} is not a number with the decimal mark "
                f"{self.mark or '.'!r}. Correct it, or leave it empty if it is missing."
            )
        return values

    def settle(self, texts: pl.Series, place: Callable[[int], str]) -> None:
        """Learn the decimal mark from the tidy texts that are numbers under one mark only."""
        if self.mark is not None:
            return
        point, comma = (texts.str.contains(pattern(mark)) for mark in ".,")
        points, commas = (point & ~comma).arg_true(), (comma & ~point).arg_true()
        if len(points) and len(commas):
            rare, usual = sorted((points, commas), key=len)
            raise InputError(
                f"{place(rare[0])}: {quoted(texts[rare[0]])} and {quoted(texts[usual[0]])} have different "
                "decimal marks. Use one mark throughout."
            )
        if len(points) or len(commas):
            self.mark = "." if len(points) else ","
            return
        usual_mark = "," if self.semicolons else "."
        doubtful = (point & texts.str.contains(_OTHER[usual_mark], literal=True)).arg_true()
        if len(doubtful):
            raise InputError(
                f"{place(doubtful[0])}: {quoted(texts[doubtful[0]])} may be a decimal, or a whole number "
                "with a thousands separator. Set the option decimal to '.' or ','."
            )
        if (point & texts.str.contains(usual_mark, literal=True)).any():
            self.mark = usual_mark

    def convert(self, texts: pl.Series) -> pl.Series:
        """Tidy texts as floats, null where they are no number."""
        mark, text = self.mark or ".", pl.first()
        bare = text.str.replace_all(f"[{_OTHER[mark]}{_SPACES}]", "").str.replace(",", ".", literal=True)
        number = pl.when(text.str.contains(f"{pattern(mark)}|{INFINITE}")).then(bare)
        return texts.to_frame().select(number.cast(pl.Float64, strict=False).alias(texts.name)).to_series()
