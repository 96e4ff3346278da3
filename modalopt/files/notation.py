"""Cell notation: `3.2`, `[1.5, 2]`, `155.00,157.00`, `{0, 0.77; 1, 0.23}` and `{[80, 100), 0.25; ...}`.

All cells of a table are parsed together, as one series of text.
"""

from dataclasses import dataclass
from enum import IntEnum
from itertools import compress
from typing import Self

import numpy as np
import polars as pl

from modalopt.data.column import Column
from modalopt.data.listing import quoted
from modalopt.data.options import pasted
from modalopt.files import bulk, marks, notation_numbers, typed
from modalopt.files.marks import Evidence, Place
from modalopt.files.names import as_text
from modalopt.files.numerals import Numerals
from modalopt_solvers.arrays import Array, Bools, Floats, Ints
from modalopt_solvers.errors import InputError

READINGS = ("interval", "number", "set", "atom")

_NUMBER = r"[+-]?(?:(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?|(?i:infinity|inf))"
_INTERVAL = rf"[\[(\]]\s*{_NUMBER}\s*[,;:]\s*{_NUMBER}\s*[\])\[]"
_BIN = rf"(?:{_INTERVAL}|{_NUMBER})\s*[,:]\s*{_NUMBER}"
_BARE_PAIR = rf"^{_NUMBER}\s*,\s*{_NUMBER}$"
_THREE_COMMAS = r"^(.[+-]?[0-9]+,[0-9]+),([+-]?[0-9]+,[0-9]+[\])\[])$"
"""An interval such as `[1,5,2,5]`, in which only the middle comma can part the bounds."""
_PAIR_PROBLEM = (
    "may be an interval, or one number with a decimal comma or a thousands separator. Set the option "
    f"{pasted(ambiguous='interval')} for the first. For the second, set the option {pasted(decimal=',')} if "
    f"the comma is a decimal one, and otherwise {pasted(ambiguous='number', decimal='.')}"
)


class Kind(IntEnum):
    TEXT = 0
    MISSING = 1
    NUMBER = 2
    INTERVAL = 3
    BINS = 4
    SET = 5
    NUMBER_OR_INTERVAL = 6
    SET_OR_ATOM = 7
    TYPED_NUMBER = 8
    TYPED_INTERVAL = 9


DISTRIBUTIONS = (Kind.INTERVAL, Kind.BINS, Kind.SET, Kind.SET_OR_ATOM, Kind.TYPED_INTERVAL)
"""The kinds that cannot be one number."""
_NOTATION = (Kind.INTERVAL, Kind.BINS, Kind.SET, Kind.SET_OR_ATOM)

_ENCLOSED = {  # The first match counts.
    Kind.SET_OR_ATOM: rf"^\{{\s*{_NUMBER}\s*,\s*{_NUMBER}\s*\}}$",
    Kind.BINS: rf"^\{{\s*{_BIN}(?:\s*;\s*{_BIN})*[\s;]*\}}$",
    Kind.SET: rf"^\{{\s*{_NUMBER}(?:(?:\s*,\s*{_NUMBER})*|(?:\s*;\s*{_NUMBER})*)\s*\}}$",
    Kind.INTERVAL: rf"^{_INTERVAL}$",
    Kind.MISSING: r"^(?:\{\s*\}|\[\s*\])$",
}


def _enclosed_kinds(texts: pl.Series) -> Array:
    return np.select(
        [bulk.matching(texts, pattern) for pattern in _ENCLOSED.values()], list(_ENCLOSED), Kind.TEXT
    )


@dataclass(frozen=True)
class _CommaReading:
    """The enclosed cells that can be read with decimal commas, as they would be written with points."""

    cells: Ints
    texts: pl.Series
    kinds: Array
    only: Bools
    """Whether the cell has no other reading, like `[1,5; 2]` and unlike `{1,5; 2,5}`."""

    @classmethod
    def of(cls, texts: pl.Series, cells: Ints, kinds: Array) -> Self:
        """From enclosed `texts`, their positions, and their `kinds` when read with decimal points."""
        at = np.flatnonzero(bulk.matching(texts, ",[0-9]"))  # This first search is ten times as fast.
        at = at[bulk.matching(texts.gather(at), "[0-9],[0-9]")]
        texts = texts.gather(at).str.replace(_THREE_COMMAS, "${1};${2}")
        pointed = texts.str.replace_all("([0-9]),([0-9])", "${1}.${2}")
        again = _enclosed_kinds(pointed)
        # In a run such as `1,2,5`, nothing says which commas would be the decimal ones.
        read = np.flatnonzero((again != Kind.TEXT) & ~bulk.matching(texts, r"\.|[0-9],[0-9]+,[0-9]"))
        return cls(cells[at[read]], pointed.gather(read), again[read], kinds[at[read]] == Kind.TEXT)


def _typed_cells(columns: list[pl.Series], rows: int) -> pl.DataFrame:
    """The position and bounds of each typed value. True and false are words here, as labels are."""
    parts = [pl.DataFrame(schema={"cell": pl.Int64, "lower": pl.Float64, "upper": pl.Float64})]
    for k, column in enumerate(columns):
        if column.dtype == typed.MIXED:
            cells = column.struct.unnest().with_columns(cell=pl.int_range(k * rows, (k + 1) * rows))
            is_value = pl.col("lower").is_not_null() & ~pl.col("text").is_in(["true", "false"])
            parts.append(cells.filter(is_value).select("cell", "lower", "upper"))
    return pl.concat(parts)


@dataclass(frozen=True)
class Cells:
    """Tidy texts, column after column, and their kinds in an array of shape (columns, rows)."""

    texts: pl.Series
    kinds: Array
    _typed: pl.DataFrame
    _commas: _CommaReading

    @classmethod
    def classify(cls, columns: list[pl.Series], rows: int) -> Self:
        """The kind of each cell by itself. `resolve` then decides those that depend on the others."""
        texts = marks.tidy(pl.concat([pl.Series(dtype=pl.String), *map(as_text, columns)], rechunk=True))
        values = _typed_cells(columns, rows)
        texts = texts.scatter(values["cell"], None)
        number = bulk.matching(texts, f"{marks.pattern('.')}|{marks.pattern(',')}|{marks.INFINITE}")
        pair = bulk.matching(texts, _BARE_PAIR)
        kinds = np.select(
            [texts.is_null().to_numpy(), number & pair, number, pair],
            [Kind.MISSING, Kind.NUMBER_OR_INTERVAL, Kind.NUMBER, Kind.INTERVAL],
            Kind.TEXT,
        )
        is_point = values["lower"] == values["upper"]
        kinds[values["cell"].to_numpy()] = np.where(is_point, Kind.TYPED_NUMBER, Kind.TYPED_INTERVAL)
        at = np.flatnonzero(bulk.matching(texts, r"^[\[\]({]"))
        enclosed = texts.gather(at)
        kinds[at] = _enclosed_kinds(enclosed)
        commas = _CommaReading.of(enclosed, at, kinds[at])
        kinds[commas.cells[commas.only]] = commas.kinds[commas.only]
        return cls(texts, kinds.reshape(len(columns), rows), values, commas)

    def matching(self, pattern: str) -> Bools:
        return bulk.matching(self.texts, pattern).reshape(self.kinds.shape)

    def having(self, *kinds: Kind) -> Bools:
        """Whether each column has a cell of one of these kinds."""
        return np.asarray(np.isin(self.kinds, kinds).any(axis=1))

    def resolve(self, names: list[str], ambiguous: str | None, numerals: Numerals, place: Place) -> None:
        """Decide each cell with two readings from the options and its column. Refuse what stays unread."""
        for name in compress(names, self.having(Kind.TEXT)):
            self._refuse(
                Kind.TEXT,
                place,
                "is not a number, an interval such as [1.5, 2] or bins such as {[0, 1), 0.25; [1, 3], 0.75}. "
                f"Correct it, or, if its column is no variable, set the option {pasted(labels=[name])}",
            )
        self._resolve_commas(ambiguous, numerals, place)
        if ambiguous in ("set", "atom"):
            self._decide(Kind.SET_OR_ATOM, Kind.SET if ambiguous == "set" else Kind.BINS)
        sets, bins = self.having(Kind.SET), self.having(Kind.BINS)
        self._decide(Kind.SET_OR_ATOM, Kind.SET, sets & ~bins)
        self._decide(Kind.SET_OR_ATOM, Kind.BINS, bins & ~sets)
        self._refuse(
            Kind.SET_OR_ATOM,
            place,
            "may be a set of two values, or an atom and its weight. Set the option "
            f"{pasted(ambiguous='set')} or {pasted(ambiguous='atom')}",
        )

    def _resolve_commas(self, ambiguous: str | None, numerals: Numerals, place: Place) -> None:
        """Settle the file's decimal mark, and with it what each comma between digits means."""
        pair, semicolons = Kind.NUMBER_OR_INTERVAL, numerals.separator == ";"
        if ambiguous == "interval" or (numerals.mark == "." and ambiguous != "number"):
            self._decide(pair, Kind.INTERVAL)
        elif ambiguous == "number":
            self._decide(pair, Kind.NUMBER)
        # A pair among intervals waits for the mark. The other pairs may be numbers that show it.
        apart = ~self.having(Kind.INTERVAL)
        pairs = np.flatnonzero((self.kinds == pair) & apart[:, None])
        has_commas = numerals.mark == "," or self._commas.only.any()
        if has_commas or self._commas_are_in_numbers(pairs, semicolons):
            self._decide(pair, Kind.NUMBER, apart)
        else:
            self._refuse_cells(pairs, place, _PAIR_PROBLEM)

        self._settle_mark(numerals, place)
        if numerals.mark is None and semicolons:
            self._refuse(pair, place, _PAIR_PROBLEM)
            self._refuse_cells(self._commas.cells, place, f"may have decimal commas. Set {marks.SET_DECIMAL}")
        self._decide(pair, Kind.NUMBER if numerals.mark == "," else Kind.INTERVAL)
        if numerals.mark == ",":
            self.kinds.flat[self._commas.cells] = self._commas.kinds
            self.texts.scatter(self._commas.cells, self._commas.texts)

    def _settle_mark(self, numerals: Numerals, place: Place) -> None:
        """Notation has no thousands separators, so any point or decimal comma in it shows the mark."""
        notation = np.flatnonzero(np.isin(self.kinds, _NOTATION))
        showing = {
            ".": notation[self.texts.gather(notation).str.contains(".", literal=True).to_numpy()],
            ",": self._commas.cells[self._commas.only],
        }
        if numerals.mark is not None:
            problem = (
                f"is not written with the decimal mark {numerals.mark!r}. Correct it, or set the option "
                f"{pasted(decimal=marks.OTHER[numerals.mark])}"
            )
            self._refuse_cells(showing[marks.OTHER[numerals.mark]], place, problem)
            return
        shown = {mark: marks.cited(self.texts, int(at[0]), place) for mark, at in showing.items() if len(at)}
        numbers = np.flatnonzero(self.kinds == Kind.NUMBER)
        evidence = marks.examine(self.texts.gather(numbers), lambda i: place(int(numbers[i])))
        numerals.learn(self.texts.name, marks.merged([evidence, Evidence(shown)]))

    def _commas_are_in_numbers(self, at: Ints, semicolons: bool) -> bool:
        """A few pairs that are no intervals could be typing errors; a tenth of them could not."""
        if not len(at):
            return False
        if semicolons and not (self.matching(marks.pattern(".")) & ~self.matching(marks.pattern(","))).any():
            return True
        texts = self.texts.gather(at)
        first, second = notation_numbers.intervals(texts)
        impossible = (first > second) | bulk.matching(texts, ",0[0-9]")
        return bool(10 * impossible.sum() >= len(at))

    def _decide(self, doubtful: Kind, kind: Kind, columns: Bools | bool = True) -> None:
        self.kinds[(self.kinds == doubtful) & np.reshape(columns, (-1, 1))] = kind

    def _refuse(self, kind: Kind, place: Place, problem: str) -> None:
        self._refuse_cells(np.flatnonzero(self.kinds == kind), place, problem)

    def _refuse_cells(self, at: Ints, place: Place, problem: str) -> None:
        if len(at):
            raise InputError(f"{place(int(at[0]))}: {quoted(self.texts[int(at[0])])} {problem}.")

    def bins(self, numerals: Numerals, place: Place) -> tuple[Ints, Floats, Floats, Floats]:
        """The cell, the bounds and the weight of every bin, from resolved cells."""
        at = np.flatnonzero(self.kinds == Kind.NUMBER)
        points = numerals.read(self.texts.gather(at), lambda i: place(int(at[i]))).to_numpy()
        runs = [(at, points, points, np.ones(len(at)))]
        values = self._typed
        runs.append(
            (
                values["cell"].to_numpy(),
                values["lower"].to_numpy(),
                values["upper"].to_numpy(),
                np.ones(len(values)),
            )
        )
        if len(at := np.flatnonzero(self.kinds == Kind.INTERVAL)):
            lower, upper = notation_numbers.intervals(self.texts.gather(at))
            runs.append((at, lower, upper, np.ones(len(at))))
        if len(at := np.flatnonzero(self.kinds == Kind.SET)):
            counts, atoms = notation_numbers.sets(self.texts.gather(at))
            runs.append((np.repeat(at, counts), atoms, atoms, np.ones(len(atoms))))
        if len(at := np.flatnonzero(self.kinds == Kind.BINS)):
            counts, lower, upper, weight = notation_numbers.bins(self.texts.gather(at))
            runs.append((np.repeat(at, counts), lower, upper, weight))
        filled = [run for run in runs if len(run[0])] or runs
        if len(filled) == 1:
            return filled[0]
        cell, lower, upper, weight = map(np.concatenate, zip(*filled, strict=True))
        return cell, lower, upper, weight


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
