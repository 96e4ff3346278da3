"""What linear programming settles about a case: a point of it, that it has none, or its optimum if it is linear."""

import numpy as np

from modalopt_solvers.arrays import Bools, Floats
from modalopt_solvers.certificate import Node
from modalopt_solvers.checker.program.cases import homogeneous_rows
from modalopt_solvers.program.linear import contradiction, maximise
from modalopt_solvers.program.scaling import limits, natural_scale
from modalopt_solvers.program.search import CaseSearch

AMPLE = 1e-6
"""A point with this much slack in each scaled row shows that there is no use in seeking a contradiction."""
BINDING = 1e-9
"""A row with a smaller multiplier than this share of the largest does not hold the optimum."""


def find_point_or_prove_empty(search: CaseSearch) -> None:
    """Give the search its `inner` point, which has as much slack as it can in every row, up to 1."""
    case, clock = search.case, search.run.clock
    rows, equality = homogeneous_rows(case.region), np.append(case.region.equality, False)
    scale = natural_scale(case, rows, np.zeros(rows.shape[1]))
    rows *= scale
    sizes = np.where(equality, 0, np.abs(rows).max(axis=1))
    if (middle := _middle_of_box(rows, equality, sizes)) is not None:
        search.inner = middle * scale
        return
    bounds = [(None, None)] * (len(scale) - 1) + [(None, 1)]
    objective = np.eye(1, len(scale), len(scale) - 1)[0]
    found = maximise(objective, np.c_[rows[:, :-1], -sizes], rows[:, -1], equality, clock, bounds)
    if found is None or found.point[-1] < AMPLE:
        for positive_row in (-1, -2) if case.strict else (-1,):
            multipliers = contradiction(rows, equality, positive_row, clock)
            if multipliers is not None and search.submit(
                Node("empty", {"multipliers": multipliers}), "farkas"
            ):
                return
    if found is not None:
        search.inner = np.append(found.point[:-1], 1) * scale


def _middle_of_box(rows: Floats, equality: Bools, sizes: Floats) -> Floats | None:
    """It needs no linear program. None unless the rows bound each entry on both sides, and do nothing else."""
    if equality.any() or np.count_nonzero(rows[:, :-1], axis=1).max() > 1:
        return None
    middle = np.append(np.mean(limits(rows), axis=0), 1)
    return middle if np.isfinite(middle).all() and (rows @ middle >= AMPLE * sizes).all() else None


def solve_linear(search: CaseSearch) -> None:
    """Charnes and Cooper's linear program: the highest numerator on the cone where the denominator is 1."""
    case, clock, reduced = search.case, search.run.clock, search.reduced
    scale = reduced.steps["scale"]
    rows = np.vstack([homogeneous_rows(case.region), -case.bottom.coefficients]) * scale
    equality = np.append(case.region.equality, [False, True])
    constants = np.eye(1, len(rows), len(rows) - 1)[0] * np.abs(rows[-1]).max()
    found = maximise(case.top.coefficients * scale, rows, constants, equality, clock)
    if found is None:
        return
    *of_rows, of_bottom = found.multipliers
    search.submit(Node("linear", {"multipliers": np.array([*of_rows, 1, of_bottom])}), "linear")

    # Among the optima, the one with the largest t is a point if any of them is.
    shares = np.abs(found.multipliers) * np.abs(rows).max(axis=1)
    binding = equality | (shares > BINDING * shares.max())
    unit: Floats = np.eye(1, len(scale), len(scale) - 1)[0]
    bounds = [(None, None)] * (len(scale) - 1) + [(0, max(found.point[-1], 1))]
    finite = maximise(unit, rows, constants, binding, clock, bounds) or found
    search.climb(reduced.coordinates(finite.point * scale))
