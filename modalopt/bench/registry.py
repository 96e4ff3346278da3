"""What a benchmarked solver is, and the list of them."""

import importlib.util
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

from modalopt_solvers.errors import InputError, check_choice

KINDS = ("ratio", "kmeans", "search", "distances", "aggregation")
OURS = "modalopt"


class Limits(NamedTuple):
    gap: float
    seconds: float


class Answer(NamedTuple):
    """The value of a solution and a bound on the optimum; either may be None. A computation has only a value.

    `value` may be a function without arguments, which is called after the clock has stopped.
    """

    value: float | Callable[[], float] | None = None
    bound: float | None = None


class TooLarge(Exception):
    """Raised by a solver that does not take an instance of this size. It is then not counted as beaten."""


Solve: TypeAlias = Callable[[Any, Limits], Answer]


@dataclass(frozen=True)
class Solver:
    name: str
    kind: str
    solve: Solve
    needs: tuple[str, ...]

    @property
    def ours(self) -> bool:
        return self.name.partition("-")[0] == OURS

    @property
    def missing(self) -> list[str]:
        return [name for name in self.needs if not (importlib.util.find_spec(name) or shutil.which(name))]


SOLVERS: dict[tuple[str, str], Solver] = {}


def register(name: str, solve: Solve, *, kind: str = "ratio", needs: tuple[str, ...] = ()) -> None:
    """Add `solve(data, limits) -> Answer` for one kind of instance. `needs` names modules or programs."""
    check_choice("kind", kind, KINDS)
    if not (isinstance(name, str) and name and callable(solve)):
        raise InputError("register takes a name and a function solve(data, limits) that returns an Answer.")
    SOLVERS[kind, name] = Solver(name, kind, solve, tuple(needs))
