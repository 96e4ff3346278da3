"""What was sampled independently, and so what is drawn again or relabelled: units, their copies, or groups."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from modalopt.data.labels import PerUnit, aligned_labels
from modalopt.geometry.observations import Observations
from modalopt_solvers.arrays import Floats, Ints
from modalopt_solvers.errors import InputError

MOST_COPIES = 10**9 - 1
"""numpy deals out no more than this from one urn."""
FEW_DRAWS = 20
"""With fewer units or groups to draw from in a class, the intervals are known to be too short."""
FEW_ARRANGEMENTS = 200
"""With fewer, the true labels or their mirror image alone can make up a p-value of 0.01."""
OWN_GROUPS = (
    "If they say how much each unit matters, make each unit a group of its own, as with groups=table.units, or a "
    "file for --groups that repeats each unit's name."
)


class Draw(NamedTuple):
    """Units of a design, each with a class and a positive weight. A unit may appear once in each class."""

    rows: Ints
    codes: Ints
    weights: Floats


@dataclass(frozen=True, eq=False)
class Design:
    """The units that count, in an order that depends on their cells and not on their places in the table."""

    observations: Observations
    """Their labels are codes from 0. Those of a regression are all 0."""
    groups: Ints | None
    """Codes from 0, in the order in which the groups first appear."""

    @classmethod
    def of(cls, observations: Observations, groups: PerUnit | None) -> Self:
        """The `observations` have whole numbers as labels. Units with a negative one are left out."""
        table, weights, codes = observations.table, observations.weights, np.asarray(observations.labels)
        names = None if groups is None else aligned_labels(groups, table, "groups")
        keys = [np.array(table.units), weights, codes]
        if (
            names is not None
        ):  # Units that are alike go by their groups, since their own names may be positions.
            keys.insert(1, np.unique(names, return_inverse=True)[1])
        for column in table.columns:
            keys += [column.lower[column.starts[:-1]], column.upper[column.starts[1:] - 1], column.means()]
        order = np.lexsort(keys)
        order = order[(weights[order] > 0) & (codes[order] >= 0)]
        if names is None:
            return cls(observations.select(order), None)
        _, firsts, found = np.unique(names[order], return_index=True, return_inverse=True)
        if len(firsts) < 2:
            raise InputError("All units are in one group. Give two or more groups, or none.")
        return cls(observations.select(order), firsts.argsort().argsort()[found])

    @property
    def codes(self) -> Ints:
        return np.asarray(self.observations.labels)

    @cached_property
    def copies(self) -> Ints:
        """The weights, where they must be counts."""
        weights = self.observations.weights
        if np.any(weights != weights.round()) or weights.sum() > MOST_COPIES:
            raise InputError(
                "A weight counts independent copies of its unit, so the weights must be whole numbers that add up "
                f"to at most {MOST_COPIES:,}. {OWN_GROUPS}"
            )
        return weights.astype(np.int64)

    @cached_property
    def group_codes(self) -> Ints | None:
        """Each group's class, if there are groups and each lies in one class."""
        if self.groups is None:
            return None
        codes = np.zeros(self.groups.max() + 1, np.int64)
        codes[self.groups] = self.codes
        return codes if np.array_equal(codes[self.groups], self.codes) else None

    @cached_property
    def strata(self) -> list[tuple[Ints, Ints]]:
        """The units, or groups, that are drawn from together, and the number of copies of each."""
        if self.groups is None:
            return [(members, self.copies[members]) for members in _members(self.codes)]
        codes = np.zeros(self.groups.max() + 1, np.int64) if self.group_codes is None else self.group_codes
        return [(members, np.ones(len(members), np.int64)) for members in _members(codes)]

    @property
    def resampling(self) -> str:
        """What `resampled` draws, in words."""
        things = "groups"
        if self.groups is None:
            things = "copies of the units" if self.observations.is_weighted else "units"
        count = sum(int(copies.sum()) for _, copies in self.strata)
        return f"{count:,} {things}" + (" within their classes" if len(self.strata) > 1 else "")

    def resampled(self, random: np.random.Generator) -> Draw:
        """With replacement. The total weight stays as it is, since the scale of the coefficients rests on it."""
        counts = np.zeros(sum(len(members) for members, _ in self.strata))
        for members, copies in self.strata:
            counts[members] = random.multinomial(copies.sum(), copies / copies.sum())
        weights = counts
        if self.groups is not None:
            weights = counts[self.groups] * self.observations.weights
            weights *= self.observations.weights.sum() / weights.sum()
        rows = np.flatnonzero(weights)
        return Draw(rows, self.codes[rows], weights[rows])

    @property
    def permuting(self) -> str:
        """How `permuted` moves the labels, in words."""
        if self.group_codes is not None:
            return f"among {len(self.group_codes):,} whole groups"
        if self.groups is None:
            things = "copies of the units" if self.observations.is_weighted else "units"
            return f"among {self.copies.sum():,} {things}"
        return f"within {self._mixed:,} of {len(self._blocks):,} groups"

    @property
    def log_arrangements(self) -> float:
        """The logarithm of the number of labellings that `permuted` draws from."""
        if self.group_codes is not None:
            return _log_multinomial(np.bincount(self.group_codes))
        weights = self.observations.weights
        return sum(_log_multinomial(np.bincount(self.codes[own], weights[own])) for own in self._blocks)

    def resampling_remarks(self) -> Iterator[str]:
        if self.groups is None:
            yield from self._remarks_on_copies()
        fewest = min(int(copies.sum()) for _, copies in self.strata)
        if fewest < FEW_DRAWS:
            place = " in one class" if len(self.strata) > 1 else ""
            yield f"With only {fewest} to draw from{place}, the intervals tend to be too short."

    def permuting_remarks(self) -> Iterator[str]:
        if self.group_codes is None:
            yield from self._remarks_on_copies()
            if 2 * self._mixed < len(self._blocks):
                yield (
                    "Most groups have one class, but not all, so labels move only within the others. "
                    "The test cannot see a difference between groups."
                )
        if self.log_arrangements < math.log(FEW_ARRANGEMENTS):
            count = round(math.exp(self.log_arrangements))
            yield (
                f"The labels have only {count} arrangements, so an exact test could give no p-value below "
                f"{1 / count:.2g}, however far apart the classes are."
            )

    def _remarks_on_copies(self) -> Iterator[str]:
        if self.observations.is_weighted:
            yield (
                f"The weights count as {self.copies.sum():,} independent copies of the {len(self.codes):,} units. "
                f"{OWN_GROUPS}"
            )

    @cached_property
    def _mixed(self) -> int:
        """The number of `_blocks` that have several classes."""
        return sum(len(set(self.codes[members])) > 1 for members in self._blocks)

    def permuted(self, random: np.random.Generator) -> Draw:
        rows, weights = np.arange(len(self.codes)), self.observations.weights
        if self.group_codes is not None:
            return Draw(rows, random.permutation(self.group_codes)[self.groups], weights)
        if self.observations.is_weighted:
            return self._dealt(random)
        codes = self.codes.copy()
        for members in self._blocks:
            codes[members] = random.permutation(codes[members])
        return Draw(rows, codes, weights)

    @cached_property
    def _blocks(self) -> list[Ints]:
        """The units among which labels may move."""
        return _members(np.zeros(len(self.codes), np.int64) if self.groups is None else self.groups)

    def _dealt(self, random: np.random.Generator) -> Draw:
        """Each class takes as many copies as it had, so the copies of one unit may go to several classes."""
        dealt = np.zeros((len(self.codes), self.codes.max() + 1))
        for members in self._blocks:
            left = self.copies[members]
            for code, size in enumerate(np.bincount(self.codes[members], left)):
                taken = random.multivariate_hypergeometric(left, int(size))
                dealt[members, code] = taken
                left = left - taken
        rows, codes = np.nonzero(dealt)
        return Draw(rows, codes, dealt[rows, codes])


def _log_multinomial(counts: Floats | Ints) -> float:
    return math.lgamma(counts.sum() + 1) - sum(math.lgamma(count + 1) for count in counts)


def _members(codes: Ints) -> list[Ints]:
    """The positions of each code that occurs."""
    order = np.argsort(codes, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(codes[order])) + 1)
