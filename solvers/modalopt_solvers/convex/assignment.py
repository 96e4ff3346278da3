"""The assignment LP, with its prices or its contradiction as a certificate."""

from contextlib import suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from modalopt_solvers.arrays import Array, Floats, Ints
from modalopt_solvers.certificate import Node
from modalopt_solvers.checker.arithmetic import Ball
from modalopt_solvers.checker.assignment import check_proof, gap_floor
from modalopt_solvers.clock import Clock
from modalopt_solvers.convex.conclusion import INACCURATE, conclude, convex_incumbent
from modalopt_solvers.errors import check_choice
from modalopt_solvers.result import Result

if TYPE_CHECKING:
    import cvxpy as cp

METHODS = ("auto", "cvxpy")


@dataclass(frozen=True, eq=False, kw_only=True)
class AssignmentResult(Result):
    """The result of an `AssignmentProblem`. It has the attributes of a `Result`.

    Attributes
    ----------
    labels : ndarray or None
        The position of each unit's prototype.
    sizes : ndarray or None
        The number of units that each prototype has.

    Examples
    --------
    >>> import modalopt as mo
    >>> table = mo.ModalTable.from_points([[0], [1], [10], [11]])
    >>> mo.AssignmentProblem(table, table[[0, 3]]).solve().sizes.tolist()
    [2, 2]
    """

    labels: Ints | None = field(repr=False)
    """The position of each unit's prototype."""
    sizes: Ints | None


class _Found(NamedTuple):
    labels: Ints | None
    prices: Floats
    """Positive for a cluster that its least size holds up, and negative for one that its greatest holds down."""
    method: str


def model(cost: Floats, least: Floats, most: Floats) -> "cp.Problem":
    import cvxpy as cp

    shares = cp.Variable(cost.shape, nonneg=True, name="shares")
    sizes = cp.sum(shares, axis=0)
    rules = [sizes >= least, sizes <= most, cp.sum(shares, axis=1) == 1]
    return cp.Problem(cp.Minimize(cp.sum(cp.multiply(cost, shares))), rules)


def solve(cost: Floats, least: Floats, most: Floats, clock: Clock, method: str = "auto") -> AssignmentResult:
    """Assign at the least cost, for a cost (n, k) of at least 0 and whole numbers with `least` >= 0 and `most` <= n."""
    check_choice("method", method, METHODS)
    n, k = cost.shape
    incumbent = convex_incumbent(0.0, gap_floor(cost), clock)
    arrays: dict[str, Array] = {"cost": cost, "least": least, "most": most}
    labels = None
    if proof := _contradiction(n, least, most):
        method = "farkas"
    else:
        proof = Node("open")
        with clock.stoppable():
            found = _simplex(cost, least, most, clock) if method == "cvxpy" else _flow(cost, least, most)
            labels, method = found.labels, found.method
            proof = _leaf("prices", np.maximum(found.prices, 0), np.maximum(-found.prices, 0))
    if labels is not None:
        arrays["labels"] = labels
        incumbent.offer_solution(labels, float(cost[np.arange(n), labels].sum()))
    # This is the only proof, so it is kept even where it gives no more than 0.
    incumbent.bound, incumbent.proof = check_proof(cost, least, most, proof, Ball), proof
    return conclude(
        AssignmentResult,
        "transport",
        arrays,
        incumbent,
        clock,
        method=method,
        obstacle="HiGHS found no optimal assignment. Use the method auto." if labels is None else INACCURATE,
        labels=labels,
        sizes=None if labels is None else np.bincount(labels, minlength=k),
    )


def _leaf(kind: str, lower_prices: Floats, upper_prices: Floats) -> Node:
    return Node(kind, {"rewards": lower_prices, "tolls": upper_prices})


def _contradiction(n: int, least: Floats, most: Floats) -> Node | None:
    """The proof that n units cannot meet the size bounds, if they cannot."""
    ones, zeros = np.ones(len(least)), np.zeros(len(least))
    if (least > most).any():
        crossed = np.where(least > most, ones, zeros)
        return _leaf("farkas", crossed, crossed)
    if least.sum() > n:
        return _leaf("farkas", ones, zeros)
    if most.sum() < n:
        return _leaf("farkas", zeros, ones)
    return None


def _flow(cost: Floats, least: Floats, most: Floats) -> _Found:
    nearest = cost.argmin(axis=1)
    sizes = np.bincount(nearest, minlength=len(least))
    if np.all((least <= sizes) & (sizes <= most)):
        return _Found(nearest, np.zeros(len(least)), "closed form")
    from modalopt_solvers.convex.flow import assign  # Loads numba.

    found = assign(cost, least, most)
    return _Found(found.labels, found.prices, "flow")


def _simplex(cost: Floats, least: Floats, most: Floats, clock: Clock) -> _Found:
    """The constraints are totally unimodular, so a vertex assigns whole units."""
    import cvxpy as cp

    magnitude = cost.mean() or 1.0
    problem = model(cost / magnitude, least, most)
    clock.tick()
    with suppress(cp.SolverError):
        problem.solve("HIGHS", time_limit=max(clock.left, 0.0))
    if problem.status != cp.OPTIMAL:
        return _Found(None, np.zeros(len(least)), "cvxpy")
    lower_prices, upper_prices = (rule.dual_value for rule in problem.constraints[:2])
    labels = np.asarray(problem.variables()[0].value).argmax(axis=1)
    return _Found(labels, magnitude * (lower_prices - upper_prices), "cvxpy")
