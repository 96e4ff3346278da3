"""Columns as floats. Typed values stay as they are, and text is read with the file's one decimal mark."""

from collections.abc import Callable
from dataclasses import dataclass, field

import polars as pl

from modalopt.data.listing import quoted
from modalopt.files import bulk, marks, typed
from modalopt.files.marks import Evidence, Place, Survey
from modalopt_solvers.errors import InputError, check_choice


@dataclass
class Numerals:
    """Reads the numbers of one file, in any order of its columns and batches, with the same result."""

    mark: str | None = None
    """The decimal mark, once it is given or known."""
    separator: str = ""
    """What separates the fields, if the file is delimited."""
    survey: Callable[[], Survey] = lambda: Survey({}, [])
    """Examines the whole file. It is called at most once, when a column is undecided."""
    _seen: dict[str, Evidence] = field(default_factory=dict, init=False)
    _witness: str | None = field(default=None, init=False)
    _final: bool = field(default=False, init=False)

    def __post_init__(self) -> None:
        if self.mark is not None:
            check_choice("decimal", self.mark, (".", ","))
            self._final = True

    def read(self, column: pl.Series, place: Place) -> pl.Series:
        """Floats, null or NaN where missing. A column's batches share a name that no other column has."""
        texts, numbers = typed.written(column), typed.numbers(column)
        if texts is None:
            return numbers
        values = self._parse(texts, place)
        return values.fill_null(numbers) if column.dtype == typed.MIXED else values

    def learn(self, name: str, evidence: Evidence) -> None:
        """Take in what a batch of the column `name` shows. After that, `mark` is right for the batch."""
        if self._final:
            return
        self._seen[name] = marks.merged([self._seen.get(name, Evidence()), evidence])
        known = Survey(self._seen, [])
        if self._seen[name].undecided:
            whole = self.survey()
            known = Survey(self._seen | whole.asked, whole.others)
            self._final = True
        self.mark, self._witness = known.decide(self.separator)

    def _parse(self, texts: pl.Series, place: Place) -> pl.Series:
        first = texts.head(marks.FIRST_CELLS)
        if _cast(first, pl.Int64) is not None and (whole := _cast(texts, pl.Int64)) is not None:
            return whole.cast(pl.Float64)
        # Once a column has shown its mark, a cell with the other mark fails below, so no search is needed.
        if not self._final and not self._seen.get(texts.name, Evidence()).shown:
            evidence = marks.examine(first, place)
            if not evidence.shown and texts.str.contains("[.,]").any():
                evidence = marks.examine(texts, place)
            self.learn(texts.name, evidence)
        if self.mark != "," and (values := _cast(texts, pl.Float64)) is not None:
            return values
        texts = marks.tidy(texts)
        values = _convert(texts, self.mark or ".")
        bad = (values.is_null() & texts.is_not_null()).arg_true()
        if len(bad):
            raise self._refusal(texts, bad[0], place)
        return values

    def _refusal(self, texts: pl.Series, i: int, place: Place) -> InputError:
        mark = self.mark or "."
        if self._witness and texts.slice(i, 1).str.contains(marks.pattern(marks.OTHER[mark])).item():
            return marks.conflict(self._witness, marks.cited(texts, i, place))
        return InputError(
            f"{place(i)}: {quoted(texts[i])} is not a number with the decimal mark {mark!r}. Correct it, or "
            "leave it empty if it is missing."
        )


def _cast(texts: pl.Series, kind: type[pl.DataType]) -> pl.Series | None:
    """The texts as numbers, if every one is written as programs write them."""
    values = bulk.cast(texts, kind)
    return values if values.null_count() == texts.null_count() else None


def _convert(texts: pl.Series, mark: str) -> pl.Series:
    """Tidy texts as floats, null where they are no number."""
    text = pl.first()
    ungrouped = text.str.replace_all(f"[{marks.OTHER[mark]}{marks.GROUPING_SPACES}]", "")
    is_number = text.str.contains(f"{marks.pattern(mark)}|{marks.INFINITE}")
    number = pl.when(is_number).then(ungrouped.str.replace(",", ".", literal=True))
    return texts.to_frame().select(number.cast(pl.Float64, strict=False).alias(texts.name)).to_series()
