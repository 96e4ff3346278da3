"""From the checker's figures to the fields of a result."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from modalopt_solvers.arrays import Array
from modalopt_solvers.certificate import Certificate, Node
from modalopt_solvers.clock import Clock
from modalopt_solvers.result import Status, relative_gap

INACCURATE = (
    "The solver's multipliers were not accurate enough to prove this gap. Rescale or centre the variables, "
    "or ask for a wider gap."
)


def allowance(value: float, floor: float, gap: float) -> float:
    """How much of a bound may be given up, so that its proof also holds on data that were rounded otherwise."""
    size = max(value, floor) if np.isfinite(value) else floor
    return min(gap / 4 * size, 1e-11 * size + 1e-7 * floor)


def conclude(
    kind: str,
    arrays: Mapping[str, Array],
    proof: Node,
    value: float,
    bound: float,
    floor: float,
    clock: Clock,
) -> dict[str, Any]:
    """The arguments of `Result.of` but the method and the obstacle, for a minimum that cannot be negative."""
    bound = max(min(bound, value) - allowance(value, floor, clock.gap), 0.0)
    gap = relative_gap(value, bound, floor or np.finfo(float).tiny)
    clock.report(value, bound)
    return {
        "status": Status.of(value < np.inf, gap <= clock.gap or bound == np.inf),
        "gap": gap,
        "certificate": Certificate(kind, value, bound, arrays, proof),
        "clock": clock,
    }
