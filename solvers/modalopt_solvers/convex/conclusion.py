"""From the checker's figures to the result of a convex solve."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from modalopt_solvers.arrays import Array
from modalopt_solvers.certificate import Certificate
from modalopt_solvers.clock import Clock
from modalopt_solvers.incumbent import Incumbent
from modalopt_solvers.result import Result

Concluded = TypeVar("Concluded", bound=Result)

INACCURATE = (
    "The solver's multipliers were not accurate enough to prove this gap. Rescale or centre the variables, "
    "or ask for a wider gap."
)
SEARCH_SHARE = 1 / 2
ALLOWANCE_SHARE = 1 / 4
"""The shares of the gap that the search may leave open, and that each of two allowances may add to it."""
ROUNDING_OF_VALUE = 1e-11
ROUNDING_OF_FLOOR = 1e-7
"""How far a bound may move, as shares of these two, when its data are summed in another order."""


def convex_incumbent(bound: float, floor: float, clock: Clock) -> Incumbent[Array]:
    """The start of a minimisation. Its bounds are provisional until `conclude`, so it reports no progress."""
    return Incumbent(
        maximise=False, tolerance=SEARCH_SHARE * clock.gap, value=np.inf, bound=bound, floor=floor
    )


def allowance(incumbent: Incumbent[Array], clock: Clock) -> float:
    """How much of a bound may be given up, so that its proof also holds on data that were rounded otherwise."""
    size = incumbent.magnitude if np.isfinite(incumbent.value) else incumbent.floor
    rounding = ROUNDING_OF_VALUE * size + ROUNDING_OF_FLOOR * incumbent.floor
    return min(ALLOWANCE_SHARE * clock.gap * size, rounding)


def conclude(
    result: type[Concluded],
    kind: str,
    arrays: Mapping[str, Array],
    incumbent: Incumbent[Array],
    clock: Clock,
    *,
    method: str,
    obstacle: str,
    **solution: Any,
) -> Concluded:
    """The result for a minimum that cannot be negative, with the allowance taken off its bound."""
    bound = max(min(incumbent.bound, incumbent.value) - allowance(incumbent, clock), 0.0)
    final = replace(incumbent, bound=bound, tolerance=clock.gap)
    clock.report(final.value, final.bound)
    certificate = Certificate(kind, final.value, final.bound, arrays, final.proof)
    return result.of(final.status, final.gap, method, certificate, clock, obstacle, **solution)
