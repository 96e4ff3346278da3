"""The assignment LP, with its prices or its contradiction as a certificate."""

from contextlib import suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from modalopt_solvers.arrays import Array, Floats, Ints
from modalopt_solvers.certificate import Node
from modalopt_solvers.checker.arithmetic import Ball
from modalopt_solvers.checker.transport import proven, zero_level
from modalopt_solvers.clock import Clock
from modalopt_solvers.convex.conclusion import INACCURATE, conclude
from modalopt_solvers.errors import check_choice
from modalopt_solvers.result import Result

if TYPE_CHECKING:
    import cvxpy as cp

METHODS = ("auto", "cvxpy")


@dataclass(frozen=True, eq=False, kw_only=True)
class AssignmentResult(Result):
    labels: Ints | None = field(repr=False)
    """The position of each unit's prototype."""
    sizes: Ints | None


def model(cost: Floats, least: Floats, most: Floats) -> "cp.Problem":
    import cvxpy as cp

    shares = cp.Variable(cost.shape, nonneg=True, name="shares")
    sizes = cp.sum(shares, axis=0)
    rules = [sizes >= least, sizes <= most, cp.sum(shares, axis=1) == 1]
    return cp.Problem(cp.Minimize(cp.sum(cp.multiply(cost, shares))), rules)


def solve(cost: Floats, least: Floats, most: Floats, clock: Clock, method: str = "auto") -> AssignmentResult:
    """For a cost (n, k) of at least 0, and whole numbers with `least` >= 0 and `most` <= n."""
    check_choice("method", method, METHODS)
    (n, k), labels, value, proof = cost.shape, None, np.inf, Node("open")
    arrays: dict[str, Array] = {"cost": cost, "least": least, "most": most}
    crossed, short, over = least > most, most.sum() < n, least.sum() > n
    if crossed.any() or short or over:
        rewards, tolls = (crossed, crossed) if crossed.any() else (np.full(k, over), np.full(k, short))
        proof, method = Node("farkas", {"rewards": 1.0 * rewards, "tolls": 1.0 * tolls}), "farkas"
    else:
        with clock.stoppable():
            labels, prices, method = (
                _simplex(cost, least, most, clock) if method == "cvxpy" else _flow(cost, least, most)
            )
            proof = Node("prices", {"rewards": np.maximum(prices, 0), "tolls": np.maximum(-prices, 0)})
    if labels is not None:
        arrays["labels"], value = labels, float(cost[np.arange(n), labels].sum())
    bound = proven(cost, least, most, proof, Ball)
    return AssignmentResult.of(
        **conclude("transport", arrays, proof, value, bound, zero_level(cost), clock),
        obstacle="HiGHS found no optimal assignment. Use the method auto." if labels is None else INACCURATE,
        method=method,
        labels=labels,
        sizes=None if labels is None else np.bincount(labels, minlength=k),
    )


def _flow(cost: Floats, least: Floats, most: Floats) -> tuple[Ints | None, Floats, str]:
    nearest = cost.argmin(axis=1)
    sizes = np.bincount(nearest, minlength=len(least))
    if np.all((least <= sizes) & (sizes <= most)):
        return nearest, np.zeros(len(least)), "closed form"
    from modalopt_solvers.kmeans.assignment import assign

    found = assign(cost, least, most)
    return found.labels, found.prices, "flow"


def _simplex(cost: Floats, least: Floats, most: Floats, clock: Clock) -> tuple[Ints | None, Floats, str]:
    """The constraints are totally unimodular, so a vertex assigns whole units."""
    import cvxpy as cp

    unit = cost.mean() or 1.0
    problem = model(cost / unit, least, most)
    clock.tick()
    with suppress(cp.SolverError):
        problem.solve("HIGHS", time_limit=max(clock.left, 0.0))
    if problem.status != cp.OPTIMAL:
        return None, np.zeros(len(least)), "cvxpy"
    rewards, tolls = (rule.dual_value for rule in problem.constraints[:2])
    return np.argmax(np.asarray(problem.variables()[0].value), axis=1), unit * (rewards - tolls), "cvxpy"
