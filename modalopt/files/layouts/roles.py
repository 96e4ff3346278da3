"""What a long layout is: a rule that finds the roles of a table's columns, by their usual names or as given."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import polars as pl

from modalopt.data.bins import Bins
from modalopt.data.listing import listed
from modalopt.data.options import pasted
from modalopt.files import marks, typed
from modalopt.files.layouts.amounts import undecorated
from modalopt.files.layouts.parsing.words import UNNAMED, is_total, words
from modalopt.files.layouts.request import Request
from modalopt.files.layouts.units import ROW_NAMES, holds_whole_numbers, holds_words, is_key
from modalopt.files.marks import Place
from modalopt.files.names import as_text
from modalopt.files.sheet import Sheet
from modalopt_solvers.arrays import Bools, Floats, Ints
from modalopt_solvers.errors import InputError

COUNTS = "count|counts|frequency|freq|n|probability|prob|proportion"
WEIGHTS = (
    f"weight|weights|{COUNTS}|population|pop|share|percent|percentage|pct|number|persons|people|size|len"
)
"""The usual names of a column of weights. The first that a table has is taken."""
MOST_COLUMNS = 200
"""A table with more columns is not searched for the labels of a long one."""
_SAMPLE = 500
"""This many cells, spread over a column, show what it holds."""


class Rows(NamedTuple):
    """The rows of one variable."""

    cell: Ints
    positions: list[Floats]
    """Where each row lies: the numbers of the match's `positions`, or else its `codes`."""
    measure: Floats
    place: Place


@dataclass(frozen=True)
class Match:
    """The roles that a layout found."""

    positions: list[int]
    """The columns that say which bin, value or level a row is about."""
    measures: list[int]
    """The columns of weights or quantiles, each of which makes a variable. Without one, all weights are 1."""
    name: str
    bins: Callable[[Rows], tuple[Bins, str]]
    """Makes the bins of one variable, and says in words what they are."""
    codes: Floats | None = None
    """What the layout has read in a column of labels, for each row."""
    kept: Bools | None = None
    """The rows that are part of a distribution, if some are not."""
    notes: Sequence[str] = ()
    other_roles: list[int] = field(default_factory=list)
    may_repeat: bool = False
    """Whether two rows of a cell may have the same position."""
    is_own_form: bool = False
    """Whether this is the long form that `write` writes, in which nothing is guessed."""


@dataclass(frozen=True)
class Table:
    """A sheet that may be a long table."""

    sheet: Sheet
    request: Request

    @cached_property
    def free(self) -> list[int]:
        """The columns of which the user has said nothing."""
        request = self.request
        taken = {*request.labels, *(request.units or ()), *(j for js in request.roles.values() for j in js)}
        return [
            j for j, column in enumerate(self.sheet.columns) if j not in taken and column.dtype != typed.CELLS
        ]

    @cached_property
    def _names(self) -> dict[int, str]:
        return {j: " ".join(words(self.sheet.header[j])) for j in self.free}

    def given(self, role: str) -> list[int]:
        return self.request.roles.get(role, [])

    def named(self, usual: str) -> Iterator[int]:
        """The free columns with one of the `usual` names, which bars part, in the order of those names."""
        if len(self.free) <= MOST_COLUMNS:
            for pattern in usual.split("|"):
                yield from (j for j, name in self._names.items() if re.fullmatch(pattern, name))

    def role(self, role: str, usual: str, beside: Sequence[int] = ()) -> list[int]:
        """The columns given for a role, or else the first column of numbers with a usual name."""
        found = (j for j in self.named(usual) if j not in beside and self.holds_numbers(j))
        first = None if self.given(role) else next(found, None)
        return self.given(role) if first is None else [first]

    def sample(self, j: int) -> list[str]:
        """Some distinct cells of column j."""
        column = self.sheet.columns[j]
        ends = column.head(_SAMPLE // 4), column.tail(_SAMPLE // 4)
        spread = pl.concat([*ends, column.gather_every(len(column) // _SAMPLE + 1)])
        return marks.tidy(as_text(spread)).drop_nulls().unique(maintain_order=True).to_list()

    def holds_numbers(self, j: int) -> bool:
        return not holds_words(self._bare_sample(j))

    def _bare_sample(self, j: int) -> pl.Series:
        """Some cells without their signs. `N` and `S` mark withheld figures only beside other figures."""
        column = self.sheet.columns[j]
        spread = column.gather_every(len(column) // _SAMPLE + 1)
        bare = undecorated(spread)
        return bare if as_text(bare).str.contains(r"^[-+.,]*\d").any() else spread

    def texts(self) -> Iterator[tuple[int, list[str]]]:
        """The free columns that hold more than plain numbers, with a sample of each."""
        for j in self.free if len(self.free) <= MOST_COLUMNS else ():
            if not typed.is_quantity(self.sheet.columns[j]):
                sample = self.sample(j)
                if pl.Series(sample, dtype=pl.String).cast(pl.Float64, strict=False).has_nulls():
                    yield j, sample

    def is_key(self, j: int) -> bool:
        """Whether column j holds names or codes. `5%` and `$10` are neither."""
        sample = self._bare_sample(j)
        if is_key(self.sheet.header[j], sample, j < self.request.index):
            return True
        # Whole numbers that open a table, in runs of equal ones, number its units.
        if j != 0 or j in self.named(f"{WEIGHTS}|value") or not holds_whole_numbers(sample):
            return False
        names = self.sheet.columns[j]
        return 1 < names.n_unique() == len(names.rle()) < len(names)

    def counts_rows(self, j: int) -> bool:
        """Whether column j holds row names that all differ, and so name no unit of a long table."""
        column = self.sheet.columns[j]
        return self.sheet.header[j].casefold() in ROW_NAMES and column.n_unique() == len(column)

    def _numbers_rows(self, j: int) -> bool:
        return self.counts_rows(j) and holds_whole_numbers(self.sheet.columns[j])

    def quantities(self, beside: Sequence[int]) -> list[int]:
        """The other free columns that hold quantities, less totals."""
        others = (j for j in self.free if j not in beside and self.holds_numbers(j))
        found = [j for j in others if not self.is_key(j)]
        return [j for j in found if not is_total(self.sheet.header[j])] or found

    def has_a_row_per_unit(self, beside: Sequence[int]) -> bool:
        """Whether the columns of names, apart from those `beside`, give every row a unit of its own."""
        keys = self.request.units
        if not keys:
            named = (j for j in self.free if self.sheet.header[j] and not self._numbers_rows(j))
            others = (j for j in named if j not in beside and self.is_key(j))
            keys = [j for j in [next(others, None)] if j is not None]
        columns = pl.DataFrame({str(j): self.sheet.columns[j] for j in keys})
        return bool(keys) and columns.n_unique() == len(columns)

    def variable_name(self, j: int, generic: str = "") -> str:
        name = self.sheet.header[j]
        return UNNAMED if not name or name.casefold() in generic.split("|") else name

    def question(self, problem: str, roles: dict[str, list[int]], more: str = "") -> InputError:
        """An error that shows the option `columns` with these roles, beside those that were given."""
        names = {
            role: [self.sheet.header[j] for j in js] for role, js in {**self.request.roles, **roles}.items()
        }
        option = pasted(columns={role: own[0] if len(own) == 1 else own for role, own in names.items()})
        return InputError(f"{self.sheet.origin}: {problem} Name the columns, as in {option}. {more}".strip())

    def lacking(self, role: str) -> InputError:
        return InputError(
            f"{self.sheet.origin} has no column {role!r} among {listed(self.sheet.header, 20)}. Add one, or say "
            f"which it is, as in {pasted(columns={role: 'NAME'})}."
        )


@dataclass(frozen=True)
class LongLayout:
    name: str
    """The value of the option `layout` that asks for it, besides "long"."""
    roles: frozenset[str]
    """The roles that it knows, besides "variable"."""
    match: Callable[[Table, bool], Match | None]
    """Its second argument says whether the user asked for a long table, or for this layout."""
