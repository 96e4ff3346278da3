"""The subsets that a node of the tree stands for, and the split that divides them."""

import math
from enum import IntEnum
from typing import NamedTuple, Self

from modalopt_solvers.forms.subsets import Members


class Step(IntEnum):
    """What a node of the tree does. Each has one operand."""

    SPLIT = 0
    """The operand is an undecided variable. The subsets that hold it come first, and then the others."""
    WITHIN = 1
    """The operand numbers a proved set that holds all the node's variables."""
    EACH = 2
    """The operand numbers a level, which each of the node's subsets keeps unless it is itself a proved set."""
    OPEN = 3
    """Nothing is proved."""
    TOGETHER = 4
    """The operand numbers a level, which one matrix proves for all the node's subsets."""


class Branch(NamedTuple):
    """The subsets that hold the `chosen` variables, and `room` of the `undecided` ones.

    Any smaller subset lies within one of the full size, so only those need a bound.
    """

    chosen: Members
    undecided: Members
    room: int

    @classmethod
    def of(cls, chosen: Members, undecided: Members, room: int) -> Self:
        """With nothing left undecided if there is only one subset."""
        if room == 0:
            return cls(chosen, (), 0)
        if len(undecided) <= room:
            return cls(tuple(sorted(chosen + undecided)), (), 0)
        return cls(chosen, undecided, room)

    @classmethod
    def root(cls, count: int, most: int) -> Self:
        return cls.of((), tuple(range(count)), most)

    @property
    def members(self) -> Members:
        """The variables that are not ruled out."""
        return tuple(sorted(self.chosen + self.undecided))

    @property
    def size(self) -> int:
        """The number of subsets."""
        return math.comb(len(self.undecided), self.room)

    def split(self, variable: int) -> tuple[Self, Self]:
        """The subsets with an undecided variable, and those without it."""
        rest = tuple(other for other in self.undecided if other != variable)
        holding = self.of(tuple(sorted((*self.chosen, variable))), rest, self.room - 1)
        return holding, self.of(self.chosen, rest, self.room)
