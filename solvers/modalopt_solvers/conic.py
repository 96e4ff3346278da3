"""One run of the conic solver SCS, and the way it stores a symmetric matrix."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import scs

from modalopt_solvers.arrays import Floats, Ints

SHORTEST_RUN = 1e-3
"""In seconds. SCS reads a time limit of 0 as no limit."""


class ConicSolution(NamedTuple):
    """The primal x, the dual y and the slack s of: minimise c'x subject to s = b - Ax in the cones."""

    x: Floats
    y: Floats
    s: Floats
    info: dict[str, Any]

    @property
    def converged(self) -> bool:
        """Whether it has the accuracy that was asked for."""
        return bool(self.info["status_val"] == scs.SOLVED)


def run_scs(
    data: Mapping[str, Any],
    cones: Mapping[str, Any],
    *,
    accuracy: float,
    seconds: float,
    iterations: int,
    start: ConicSolution | None = None,
    **settings: float,
) -> ConicSolution | None:
    """A solution, which may be inaccurate, or None if SCS has none. `data` holds A, b and c."""
    solver = scs.SCS(
        {name: data[name] for name in ("A", "b", "c")},
        cones,
        verbose=False,
        eps_abs=accuracy,
        eps_rel=accuracy,
        time_limit_secs=max(seconds, SHORTEST_RUN),
        max_iters=iterations,
        **settings,
    )
    if start is None:
        found = solver.solve(warm_start=False)
    else:
        found = solver.solve(warm_start=True, x=start.x, y=start.y, s=start.s)
    status = found["info"]["status_val"]
    if status == scs.SIGINT:  # SCS catches Ctrl-C itself.
        raise KeyboardInterrupt
    if status not in (scs.SOLVED, scs.SOLVED_INACCURATE):
        return None
    return ConicSolution(found["x"], found["y"], found["s"], found["info"])


def triangle(size: int) -> tuple[Ints, Ints, Floats]:
    """The rows, columns and weights of a packed matrix: one triangle, with sqrt(2) off the diagonal."""
    rows, columns = np.triu_indices(size)
    return rows, columns, np.where(rows == columns, 1, np.sqrt(2))


def packed(matrix: Floats) -> Floats:
    rows, columns, weights = triangle(len(matrix))
    entries: Floats = matrix[rows, columns] * weights
    return entries


def unpacked(entries: Floats, size: int) -> Floats:
    rows, columns, weights = triangle(size)
    matrix = np.zeros((size, size))
    matrix[rows, columns] = matrix[columns, rows] = entries / weights
    return matrix
