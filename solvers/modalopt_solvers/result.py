"""What every solve returns."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, NamedTuple

import numpy as np

from modalopt_solvers.certificate import Certificate


class Status(StrEnum):
    OPTIMAL = "optimal"
    """The checked gap is within the request."""
    FEASIBLE = "feasible"
    """A solution, and a valid but wider bound."""
    INFEASIBLE = "infeasible"
    UNBOUNDED = "unbounded"
    UNKNOWN = "unknown"
    """Stopped with no solution."""


class Progress(NamedTuple):
    """The best value and the best proven bound at a moment of a solve."""

    seconds: float
    value: float
    bound: float


@dataclass(frozen=True, eq=False, kw_only=True)
class Result:
    """`value` is recomputed from the solution, and `bound` is the number that the checker proves."""

    status: Status
    value: float
    bound: float
    gap: float
    method: str
    """The method that gave the bound."""
    seconds: float
    certificate: Certificate = field(repr=False)
    progress: tuple[Progress, ...] = field(default=(), repr=False)
    interrupted: bool = field(default=False, repr=False)
    """Whether Ctrl-C ended the solve."""

    def summary(self) -> dict[str, Any]:
        """The figures as JSON values, with None for those that are not finite."""
        figures = {name: getattr(self, name) for name in ("value", "bound", "gap", "seconds")}
        finite = {name: float(figure) if np.isfinite(figure) else None for name, figure in figures.items()}
        return {"status": str(self.status), **finite, "method": self.method}


def relative_gap(value: float, bound: float, floor: float) -> float:
    """The distance from value to bound, relative to the value or, near zero, to `floor`."""
    if not (np.isfinite(value) and np.isfinite(bound)):
        return np.inf
    return 0.0 if value == bound else abs(bound - value) / max(abs(value), floor)
