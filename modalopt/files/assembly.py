"""From the bins that a file holds to a checked table, which says how it was read."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import compress, pairwise

import numpy as np

from modalopt.data.bins import Bins
from modalopt.data.construction import checked_columns, place
from modalopt.data.ends import Ends, OpenEndError
from modalopt.data.listing import listed
from modalopt.data.options import pasted
from modalopt.data.table import ModalTable
from modalopt_solvers.arrays import Bools, Ints
from modalopt_solvers.errors import InputError

MISSING_SHOWN = 12
NAMES_SHOWN = 6
"""The account of a reading names this many variables that were read alike, and this many ways of reading."""


class MissingCellsError(InputError):
    """The data could be read, but some units lack a variable."""


@dataclass(frozen=True)
class Variable:
    name: str
    bins: Bins
    description: str
    """How it was read, such as "points"."""
    holds_objects: bool = False
    """Whether its cells were objects, as in an R file, which a user cannot correct as easily as text."""


@dataclass(frozen=True)
class Contents:
    """What a file holds, before its bins are checked."""

    variables: list[Variable]
    units: list[str]
    annotations: Mapping[str, list[str]]
    notes: Sequence[str] = ()
    """What else there is to say about the reading, in sentences."""
    question: str | None = None
    """What the user must still settle. It waits, so that one message can also ask about open ends."""
    has_distinct_units: bool = False
    """Whether that is already known."""
    hint: str | None = None
    """Another way to read some of the columns, and the option for it."""

    def table(self, drop_incomplete: bool, ends: Ends) -> ModalTable:
        names = [variable.name for variable in self.variables]
        bins = [variable.bins for variable in self.variables]
        if self.question:
            try:
                ends.close(names, bins, lambda i, name: place(self.units[i], name))
            except OpenEndError as error:
                raise InputError(f"{self.question} {error}") from error
            raise InputError(self.question)
        if not self.has_distinct_units:
            _check_distinct("unit", self.units)
        _check_distinct("variable", names)
        complete = self._complete_units(drop_incomplete)
        notes = [*self.notes, self.hint] if self.hint else list(self.notes)
        if not complete.all():
            notes.append(f"Left out as incomplete: {(~complete).sum():,} of {len(complete):,} units.")
        if faulty := self._faulty_units(complete, drop_incomplete):
            complete[faulty] = False
            notes.append(
                f"Left out for a bin that runs backwards: {listed([self.units[i] for i in faulty])}."
            )
        units = tuple(self.units)
        annotations = {name: tuple(text) for name, text in self.annotations.items()}
        if not complete.all():
            renumbered = complete.cumsum() - 1
            bins = [own.take(complete[own.cell]) for own in bins]
            bins = [replace(own, cell=renumbered[own.cell]) for own in bins]
            kept = complete.tolist()
            units = tuple(compress(units, kept))
            annotations = {name: tuple(compress(text, kept)) for name, text in annotations.items()}
        columns, closed = checked_columns(bins, units, names, ends)
        reading = " ".join([self._account(closed), *notes])
        return ModalTable(columns, units, tuple(names), annotations, reading=reading)

    def _account(self, closed: Mapping[str, str]) -> str:
        """Such as "age: 21 bins from '0-4' to '100+', closed above at 110; employed: points."."""
        alike: defaultdict[str, list[str]] = defaultdict(list)
        for variable in self.variables:
            how = filter(None, (variable.description, closed.get(variable.name)))
            alike[", ".join(how)].append(variable.name)
        parts = [f"{_few(names, ', ')}: {how}" for how, names in alike.items()]
        return _few(parts, "; ") + "."

    def _complete_units(self, drop_incomplete: bool) -> Bools:
        n, p = len(self.units), len(self.variables)
        cells = np.zeros(n, np.int64)
        for variable in self.variables:
            is_present = np.zeros(n, bool)
            is_present[_present(variable.bins)] = True
            cells += is_present
        complete: Bools = cells == p
        if complete.all() or (drop_incomplete and complete.any()):
            return complete
        first = np.flatnonzero(~complete)[:MISSING_SHOWN]
        absent = np.array([~np.isin(first, _present(variable.bins)) for variable in self.variables]).T
        shown = [
            place(self.units[first[i]], self.variables[j].name)
            for i, j in np.argwhere(absent)[:MISSING_SHOWN]
        ]
        error = missing_cells(shown, n * p - int(cells.sum()), complete)
        raise MissingCellsError(f"{error} {self.hint}") if self.hint else error

    def _faulty_units(self, complete: Bools, drop_incomplete: bool) -> list[int]:
        """The complete units that have an object whose breaks fall, if they may be left out."""
        faulty: set[int] = set()
        problem = None
        for variable in self.variables:
            if not variable.holds_objects:
                continue
            bins = variable.bins
            falling = np.flatnonzero((bins.lower > bins.upper) & complete[bins.cell])
            faulty.update(bins.cell[falling].tolist())
            if len(falling) and problem is None:
                at = falling[0]
                problem = (
                    f"{place(self.units[bins.cell[at]], variable.name)} has reversed bounds: they fall from "
                    f"{bins.lower[at]:.15g} to {bins.upper[at]:.15g}, so one of them is wrong."
                )
        if len(faulty) == complete.sum():
            raise InputError(f"{problem} Put the smaller bound first.")
        if faulty and not drop_incomplete:
            raise InputError(
                f"{problem} Correct it, or set the option {pasted(drop_incomplete=True)} to leave out "
                f"{len(faulty):,} of {len(complete):,} units."
            )
        return sorted(faulty)


def _check_distinct(kind: str, names: list[str]) -> None:
    if len(set(names)) < len(names):
        repeated = next(name for name, count in Counter(names).items() if count > 1)
        raise InputError(f"The {kind} name {repeated!r} is repeated. Rename or delete one.")


def _present(bins: Bins) -> Ints:
    """The cells that have bins and no NaN, some of them more than once."""
    unknown = np.isnan(bins.lower) | np.isnan(bins.upper) | np.isnan(bins.weight)
    return np.setdiff1d(bins.cell, bins.cell[unknown]) if unknown.any() else bins.cell


def _few(parts: list[str], separator: str) -> str:
    shown = separator.join(parts[:NAMES_SHOWN])
    return shown if len(parts) <= NAMES_SHOWN else f"{shown} and {len(parts) - NAMES_SHOWN:,} more"


def positions_by_code(codes: Ints, size: int) -> Sequence[Ints | slice]:
    """For each code below `size`, the positions that have it, in order: as a slice if the codes are sorted."""
    narrow = codes.astype(np.min_scalar_type(size))  # numpy sorts short integers in linear time.
    if np.all(narrow[:-1] <= narrow[1:]):
        edges = np.searchsorted(codes, np.arange(size + 1)).tolist()
        return [slice(start, stop) for start, stop in pairwise(edges)]
    return np.split(np.argsort(narrow, kind="stable"), np.bincount(codes, minlength=size).cumsum()[:-1])


def missing_cells(shown: list[str], count: int, complete: Bools, cause: str = "") -> InputError:
    """The error for `count` missing cells, of which `shown` names the first. `complete` has an entry per unit."""
    if complete.any():
        remedy = (
            f"Fill them in, or set the option {pasted(drop_incomplete=True)} to leave out "
            f"{len(complete) - complete.sum():,} of {len(complete):,} units."
        )
    else:
        remedy = "No unit is complete: fill them in, or delete the variables that are mostly missing."
    places = "; ".join([*shown, "..."] if count > len(shown) else shown)
    return MissingCellsError(
        f"{count:,} {'cell is' if count == 1 else 'cells are'} missing{cause}: {places}. {remedy}"
    )
