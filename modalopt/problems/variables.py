"""The registry of a problem's variables.

cvxpy takes a second to load, and most solves do not need it. So a problem only declares its variables, and each
becomes a cvxpy variable when someone first asks for it.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from modalopt_solvers.arrays import Array

if TYPE_CHECKING:
    from modalopt.problems.linear import NamedVariable


class Declaration(NamedTuple):
    shape: tuple[int, ...]
    names: tuple[Sequence[str], ...]
    """Of the entries along the first axes."""


@dataclass(eq=False)
class Registry:
    """Variables by name, in the order in which they were declared."""

    declared: dict[str, Declaration] = field(default_factory=dict)
    made: "dict[str, NamedVariable]" = field(default_factory=dict)
    values: dict[str, Array | None] = field(default_factory=dict)
    """From the latest solve."""

    def declare(self, name: str, shape: tuple[int, ...], *names: Sequence[str]) -> None:
        """Add a variable, with names for the entries along its first axes."""
        self.declared[name] = Declaration(shape, names)

    def __getitem__(self, name: str) -> "NamedVariable":
        from modalopt.problems.linear import NamedVariable  # It loads cvxpy.

        if name not in self.made:
            shape, names = self.declared[name]
            self.made[name] = NamedVariable(shape, name, *names)
            self.assign(name, self.values.get(name))
        return self.made[name]

    @property
    def size(self) -> int:
        """The number of entries in all the variables."""
        return sum(math.prod(declaration.shape) for declaration in self.declared.values())

    def assign(self, name: str, value: Array | None) -> None:
        """Give a variable its value, now or when it is made."""
        self.values[name] = value
        if name in self.made:
            self.made[name].value = None if value is None else np.array(value, float)

    def copy(self) -> "Registry":
        """A registry with values of its own. It shares the variables made so far, which constraints may use."""
        return Registry(dict(self.declared), dict(self.made))
