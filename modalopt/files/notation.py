"""Cell notation: `3.2`, `[1.5, 2]`, `155.00,157.00`, `{0, 0.77; 1, 0.23}` and `{[80, 100), 0.25; ...}`.

All cells of a table are parsed together, as one series of text.
"""

from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum
from typing import Self

import numpy as np
import polars as pl

from modalopt.data.column import Column
from modalopt.files import numerals as plain
from modalopt.files.names import quoted
from modalopt.files.numerals import Numerals
from modalopt_solvers.arrays import Array, Bools, Floats, Ints
from modalopt_solvers.errors import InputError

READINGS = ("interval", "number", "set", "atom")

_NUMBER = r"[+-]?(?:(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?|(?i:infinity|inf))"
_INTERVAL = rf"[\[(\]]\s*{_NUMBER}\s*[,;:]\s*{_NUMBER}\s*[\])\[]"
_BIN = rf"(?:{_INTERVAL}|{_NUMBER})\s*[,:]\s*{_NUMBER}"
_BARE_PAIR = rf"^{_NUMBER}\s*,\s*{_NUMBER}$"


class Kind(IntEnum):
    TEXT = 0
    MISSING = 1
    NUMBER = 2
    INTERVAL = 3
    BINS = 4
    SET = 5
    NUMBER_OR_INTERVAL = 6
    SET_OR_ATOM = 7


_ENCLOSED = {  # The first match counts.
    Kind.SET_OR_ATOM: rf"^\{{\s*{_NUMBER}\s*,\s*{_NUMBER}\s*\}}$",
    Kind.BINS: rf"^\{{\s*{_BIN}(?:\s*;\s*{_BIN})*[\s;]*\}}$",
    Kind.SET: rf"^\{{\s*{_NUMBER}(?:(?:\s*,\s*{_NUMBER})*|(?:\s*;\s*{_NUMBER})*)\s*\}}$",
    Kind.INTERVAL: rf"^{_INTERVAL}$",
    Kind.MISSING: r"^(?:\{\s*\}|\[\s*\])$",
}


def _has(texts: pl.Series, pattern: str) -> Bools:
    return texts.str.contains(pattern).fill_null(False).to_numpy()


def _enclosed_kinds(texts: pl.Series) -> Array:
    return np.select([_has(texts, pattern) for pattern in _ENCLOSED.values()], list(_ENCLOSED), Kind.TEXT)


@dataclass(frozen=True)
class Cells:
    """Tidy texts, column after column, and their kinds in an array of shape (columns, rows)."""

    texts: pl.Series
    kinds: Array

    @classmethod
    def classify(cls, columns: list[pl.Series], rows: int, decimal: str | None) -> Self:
        stacked = [pl.Series(dtype=pl.String), *(column.cast(pl.String) for column in columns)]
        texts = plain.tidy(pl.concat(stacked, rechunk=True))
        number = _has(texts, f"{plain.pattern('.')}|{plain.pattern(',')}|{plain.INFINITE}")
        pair = _has(texts, _BARE_PAIR)
        kinds = np.select(
            [texts.is_null().to_numpy(), number & pair, number, pair],
            [Kind.MISSING, Kind.NUMBER_OR_INTERVAL, Kind.NUMBER, Kind.INTERVAL],
            Kind.TEXT,
        )
        at = np.flatnonzero(_has(texts, r"^[\[\]({]"))
        kinds[at] = _enclosed_kinds(texts.gather(at))
        if decimal != ".":  # Inside brackets, a comma between digits may be a decimal mark.
            at = at if decimal == "," else at[kinds[at] == Kind.TEXT]
            pointed = texts.gather(at).str.replace_all(r"([0-9]),([0-9])", "${1}.${2}")
            again = _enclosed_kinds(pointed)
            parsed = np.flatnonzero(again != Kind.TEXT)
            kinds[at[parsed]] = again[parsed]
            texts = texts.scatter(at[parsed], pointed.gather(parsed))
        return cls(texts, kinds.reshape(len(columns), rows))

    def matching(self, pattern: str) -> Bools:
        return _has(self.texts, pattern).reshape(self.kinds.shape)

    def having(self, *kinds: Kind) -> Bools:
        """Whether each column has a cell of one of these kinds."""
        return np.asarray(np.isin(self.kinds, kinds).any(axis=1))

    def resolve(self, ambiguous: str | None, numerals: Numerals, place: Callable[[int], str]) -> None:
        """Decide each cell with two readings from the options and its column. Refuse what stays unread."""
        self._refuse(
            Kind.TEXT,
            place,
            "is not a number, an interval such as [1.5, 2] or bins such as {[0, 1), 0.25; [1, 3], 0.75}. "
            "Correct it, or name its column in the option labels if it is no variable",
        )
        if ambiguous in ("set", "atom"):
            self._decide(Kind.SET_OR_ATOM, Kind.SET if ambiguous == "set" else Kind.BINS)
        sets, bins = self.having(Kind.SET), self.having(Kind.BINS)
        self._decide(Kind.SET_OR_ATOM, Kind.SET, sets & ~bins)
        self._decide(Kind.SET_OR_ATOM, Kind.BINS, bins & ~sets)
        self._refuse(
            Kind.SET_OR_ATOM,
            place,
            "may be a set of two values, or an atom and its weight. Set the option ambiguous to 'set' or "
            "'atom'",
        )
        if ambiguous == "interval" or (numerals.mark == "." and ambiguous != "number"):
            self._decide(Kind.NUMBER_OR_INTERVAL, Kind.INTERVAL)
        if numerals.mark != ",":
            self._decide(Kind.NUMBER_OR_INTERVAL, Kind.INTERVAL, self.having(Kind.INTERVAL))
        if ambiguous == "number" or numerals.mark == "," or self._commas_are_in_numbers(numerals.semicolons):
            self._decide(Kind.NUMBER_OR_INTERVAL, Kind.NUMBER)
        self._refuse(
            Kind.NUMBER_OR_INTERVAL,
            place,
            "may be an interval, or one number with a decimal comma or a thousands separator. Set the option "
            "ambiguous to 'interval' or 'number', or the option decimal to ','",
        )

    def _commas_are_in_numbers(self, semicolons: bool) -> bool:
        """A few pairs that are no intervals could be typing errors; a tenth of them could not."""
        at = np.flatnonzero(self.kinds == Kind.NUMBER_OR_INTERVAL)
        if not len(at):
            return False
        if semicolons and not (self.matching(plain.pattern(".")) & ~self.matching(plain.pattern(","))).any():
            return True
        texts = self.texts.gather(at)
        first, second = _numbers(texts, 0, -1)
        impossible = (first > second) | _has(texts, ",0[0-9]")
        return bool(10 * impossible.sum() >= len(at))

    def _decide(self, doubtful: Kind, kind: Kind, columns: Bools | bool = True) -> None:
        self.kinds[(self.kinds == doubtful) & np.reshape(columns, (-1, 1))] = kind

    def _refuse(self, kind: Kind, place: Callable[[int], str], problem: str) -> None:
        at = np.flatnonzero(self.kinds == kind)
        if len(at):
            raise InputError(f"{place(int(at[0]))}: {quoted(self.texts[int(at[0])])} {problem}.")

    def bins(
        self, numerals: Numerals, place: Callable[[int], str]
    ) -> list[tuple[Ints, Floats, Floats, Floats]]:
        """Runs of (cell, lower, upper, weight), from resolved cells."""
        at = np.flatnonzero(self.kinds == Kind.NUMBER)
        points = numerals.read(self.texts.gather(at), lambda i: place(int(at[i]))).to_numpy()
        runs = [(at, points, points, np.ones(len(at)))]
        for kind, item in ((Kind.INTERVAL, None), (Kind.SET, _NUMBER), (Kind.BINS, _BIN)):
            cell = np.flatnonzero(self.kinds == kind)
            if not len(cell):
                continue
            items = self.texts.gather(cell)
            if item is not None:
                lists = items.str.extract_all(item)
                cell, items = np.repeat(cell, lists.list.len().to_numpy()), lists.explode()
            numbers = _numbers(items, 0, -2, -1) if kind == Kind.BINS else _numbers(items, 0, -1)
            runs.append(
                (cell, numbers[0], numbers[1], numbers[2] if kind == Kind.BINS else np.ones(len(cell)))
            )
        return runs


def _numbers(texts: pl.Series, *positions: int) -> list[Floats]:
    found = texts.str.extract_all(_NUMBER)
    return [found.list.get(k).cast(pl.Float64).to_numpy() for k in positions]


def format_cells(column: Column, bare_points: bool) -> pl.Series:
    """The shortest notation that reads back exactly, and has one reading."""
    counts = column.counts
    cell = np.repeat(np.arange(len(column)), counts)
    closed = np.r_[(np.diff(cell) > 0) | (column.upper[:-1] < column.lower[1:]), True]
    bins = pl.DataFrame(
        {
            "cell": cell,
            "lower": column.lower,
            "upper": column.upper,
            "weight": column.weight,
            "closed": closed,
        }
    )
    lower, upper, alone = pl.col("lower"), pl.col("upper"), pl.lit(pl.Series(counts[cell] == 1))
    end = pl.when(pl.col("closed") | (lower == upper)).then(pl.lit("]")).otherwise(pl.lit(")"))
    bare = (lower == upper) & (~alone | bare_points)
    support = pl.when(bare).then(lower.cast(pl.String)).otherwise(pl.format("[{}, {}{}", lower, upper, end))
    item = pl.when(alone).then(support).otherwise(pl.format("{}, {}", support, "weight"))
    joined = (
        bins.with_columns(item=item).group_by("cell", maintain_order=True).agg(pl.col("item").str.join("; "))
    )
    return joined["item"].zip_with(pl.Series(counts == 1), "{" + joined["item"] + "}")
