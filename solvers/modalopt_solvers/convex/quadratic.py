"""Solve a convex QP, keeping only what the checker accepts."""

from contextlib import suppress
from dataclasses import dataclass, field, replace

import numpy as np

from modalopt_solvers.arrays import Floats
from modalopt_solvers.certificate import Node
from modalopt_solvers.checker.arithmetic import Ball
from modalopt_solvers.checker.quadratic import Quadratic, attained, proven
from modalopt_solvers.checker.tree import Rejected
from modalopt_solvers.clock import Clock
from modalopt_solvers.convex.conclusion import INACCURATE, allowance, conclude
from modalopt_solvers.errors import check_choice
from modalopt_solvers.result import NO_EXACT_POINT, Result

METHODS = ("auto", "cvxpy")
MARGINS = (1e-10, 1e-7, 1e-4)
"""Where more rounded rows meet than there are coordinates, no exact point need lie at the optimum. The solve is
then repeated this far inside the inequalities."""


@dataclass(frozen=True, eq=False, kw_only=True)
class QuadraticResult(Result):
    x: Floats | None = field(repr=False)


class Search:
    """The best checked point and the best checked proof."""

    def __init__(self, problem: Quadratic, clock: Clock) -> None:
        self.problem, self.clock = problem, clock
        self.x: Floats | None = None
        self.value, self.bound, self.proof = np.inf, problem.constant, Node("open")

    @property
    def closed(self) -> bool:
        room = self.clock.gap / 2 * max(self.value, self.problem.zero_level)
        return self.x is not None and self.value - self.bound <= room

    def offer_point(self, x: Floats) -> None:
        with suppress(Rejected, ArithmeticError):
            if np.isfinite(x).all() and (value := attained(self.problem, x, Ball)[0]) < self.value:
                self.x, self.value = x, value

    def offer_proof(self, proof: Node) -> None:
        with suppress(Rejected, ArithmeticError):
            if (bound := proven(self.problem, proof, Ball)) > self.bound:
                self.proof, self.bound = proof, bound


def solve(
    problem: Quadratic, clock: Clock, method: str = "auto", inward: tuple[Floats, Floats] | None = None
) -> QuadraticResult:
    """`inward` is a change of the point and of the multipliers that keeps them balanced and makes the
    multipliers positive. A singular problem needs one, since rounding alone can unbalance multipliers of 0."""
    check_choice("method", method, METHODS)
    search = Search(problem, clock)
    with np.errstate(all="ignore"), clock.stoppable():
        if method == "auto" or not len(problem.centre):
            slack = problem.feasible.rows @ problem.centre + problem.feasible.constants
            if np.all(np.where(problem.feasible.equality, np.abs(slack), -slack) <= 1e-12):
                search.offer_point(problem.centre)
        method = "closed form" if search.closed and not problem.target.any() else "cvxpy"
        if method == "cvxpy":
            _iterate(search, inward)
    arrays = problem.arrays() | ({} if search.x is None else {"x": search.x})
    fields = conclude(
        "quadratic", arrays, search.proof, search.value, search.bound, problem.zero_level, clock
    )
    return QuadraticResult.of(
        **fields,
        obstacle=NO_EXACT_POINT if search.x is None else INACCURATE,
        method="farkas" if search.bound == np.inf else method,
        x=search.x,
    )


def _iterate(search: Search, inward: tuple[Floats, Floats] | None) -> None:
    from modalopt_solvers.convex import interior

    problem, clock, rows = search.problem, search.clock, search.problem.feasible
    for x, y in interior.candidates(problem, clock):
        search.offer_point(x)
        duals = [(x, y)]
        if inward is not None and (cost := inward[1] @ (rows.rows @ x + rows.constants + 1)) > 0:
            step = allowance(search.value, problem.zero_level, clock.gap) / cost
            duals.insert(0, (x + step * inward[0], y + step * inward[1]))
        for point, multipliers in duals:
            search.offer_proof(Node("dual", {"point": point, "multipliers": multipliers}))
            if search.closed:
                return
    if search.x is None and (found := interior.contradiction(rows, clock)) is not None:
        search.offer_proof(Node("farkas", {"multipliers": found}))
    for margin in MARGINS:
        if search.x is None and search.bound < np.inf:
            inner = replace(rows, constants=rows.constants - margin * ~rows.equality)
            for x, _ in interior.candidates(replace(problem, feasible=inner), clock):
                search.offer_point(x)
