"""What a benchmarked solver is, and the list of them."""

import importlib.util
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, NamedTuple, TypeAlias

from modalopt_solvers.errors import InputError, check_choice

KINDS = (
    "ratio",
    "kmeans",
    "search",
    "distances",
    "aggregation",
    "program",
    "subsets",
    "points",
    "classification",
)
"""The kinds of instance. In "kmeans" a partition must be proved, and in "search" and "points" only found."""
OURS = "modalopt"
"""The name of our default method. Our other methods have it as a prefix, as in modalopt-sdp."""


class Limits(NamedTuple):
    """What a benchmarked solver is asked for. It is the second argument of each registered function.

    Parameters
    ----------
    gap : float
        The relative gap between value and bound at which the solver may stop.
    seconds : float
        The time limit. A solver that runs well past it is stopped from outside.

    Examples
    --------
    >>> import modalopt as mo
    >>> mo.bench.Limits(gap=1e-6, seconds=60).seconds
    60
    """

    gap: float
    seconds: float


class Answer(NamedTuple):
    """What a benchmarked solver returns.

    Parameters
    ----------
    value : float, callable or None, default None
        The objective of the best solution, or the result of a computation. A function without arguments is
        called after the clock has stopped, so that work which only serves the comparison is not timed.
    bound : float or None, default None
        The solver's bound on the optimum. It is compared with the interval that modalopt proves.

    Examples
    --------
    A relaxation gives a bound and no solution:

    >>> import modalopt as mo
    >>> mo.bench.Answer(bound=2.5)
    Answer(value=None, bound=2.5)
    """

    value: float | Callable[[], float] | None = None
    bound: float | None = None


class TooLarge(Exception):
    """Raised by a solver that does not take an instance of this size. It is then not counted as beaten.

    Parameters
    ----------
    reason : str
        The solver's limit, in words. It is kept in the record of the run.

    Examples
    --------
    >>> import modalopt as mo
    >>> def enumerate_faces(data, limits):
    ...     if len(data.B) > 20:
    ...         raise mo.bench.TooLarge("at most 20 coefficients")
    >>> str(mo.bench.TooLarge("at most 20 coefficients"))
    'at most 20 coefficients'
    """


class RunStatus(StrEnum):
    """How a run ended, in the words of the results file. Scoring turns `FINISHED` into one of the last three."""

    ABSENT = "absent"
    TOO_LARGE = "too large"
    NOT_RUN = "not run"
    """The solver was spared the run, since it was slow on a smaller instance. It is not counted as beaten."""
    OUT_OF_TIME = "out of time"
    OUT_OF_MEMORY = "out of memory"
    CRASHED = "crashed"
    FINISHED = "finished"
    SOLVED = "solved"
    OPEN = "open"
    """It ended short of the optimum."""
    CONTRADICTION = "contradiction"
    """Its figures lie outside the interval that we prove."""


Solve: TypeAlias = Callable[[Any, Limits], Answer]


@dataclass(frozen=True)
class Solver:
    name: str
    kind: str
    solve: Solve
    needs: tuple[str, ...]
    tolerances: tuple[float, ...] = (1,)
    """The multiples of the gap that it is asked for in turn, until it meets the gap. Only its last run counts."""
    code: str = ""
    """A digest of the plugin that registered it."""

    @property
    def ours(self) -> bool:
        return is_ours(self.name)

    @property
    def missing(self) -> list[str]:
        """Those of `needs` that are neither an installed module nor a program."""
        return [name for name in self.needs if not (importlib.util.find_spec(name) or shutil.which(name))]


SOLVERS: dict[tuple[str, str], Solver] = {}
"""By kind and name."""


def is_ours(name: str) -> bool:
    return name == OURS or name.startswith(f"{OURS}-")


def register(name: str, solve: Solve, *, kind: str = "ratio", needs: tuple[str, ...] = ()) -> None:
    """Add a solver to the benchmarks. Call this in a script, and give that to ``modalopt bench --plugin``.

    Parameters
    ----------
    name : str
        The solver's name in the tables and for ``--solver``. It replaces a solver of the same name and kind.
    solve : callable
        ``solve(data, limits)`` gets an instance and its `Limits`, and returns an `Answer`.
    kind : str, default "ratio"
        The instances that it takes, which decide the fields of `data`:

        - "ratio": ``B, W, A, G``. A discriminant also has ``quantiles, levels, labels``, from which B and W are
          computed on the clock.
        - "subsets": those of a discriminant, and ``max_variables``.
        - "kmeans", with proof, and "points", without: ``points, k``.
        - "search": ``quantiles, levels, k``.
        - "classification": ``points, labels``.
        - "distances": ``values, weights``.
        - "aggregation": ``pandas, polars``.
        - "program": ``problem, program``.
    needs : tuple of str, default ()
        Modules or programs. Where one is not installed, the solver is reported as absent.

    Raises
    ------
    InputError
        If the kind is unknown, the name is empty, or `solve` is no function.

    Examples
    --------
    The largest generalized eigenvalue bounds any ratio:

    >>> import modalopt as mo
    >>> from scipy.linalg import eigh
    >>> def eigenvalue(data, limits):
    ...     return mo.bench.Answer(bound=eigh(data.B, data.W, eigvals_only=True)[-1])
    >>> mo.bench.register("eigenvalue", eigenvalue, kind="ratio", needs=("scipy",))
    """
    check_choice("kind", kind, KINDS)
    if not (isinstance(name, str) and name and callable(solve)):
        raise InputError("register takes a name and a function solve(data, limits) that returns an Answer.")
    SOLVERS[kind, name] = Solver(name, kind, solve, tuple(needs))
