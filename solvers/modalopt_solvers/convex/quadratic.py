"""Solve a convex QP, keeping only what the checker accepts."""

from contextlib import suppress
from dataclasses import dataclass, field, replace

import numpy as np

from modalopt_solvers.arrays import Floats
from modalopt_solvers.certificate import Node
from modalopt_solvers.checker.arithmetic import Ball
from modalopt_solvers.checker.quadratic import check_proof, check_solution
from modalopt_solvers.checker.tree import Rejected
from modalopt_solvers.clock import Clock
from modalopt_solvers.convex.conclusion import INACCURATE, allowance, conclude, convex_incumbent
from modalopt_solvers.errors import check_choice
from modalopt_solvers.forms.quadratic import Quadratic
from modalopt_solvers.result import NO_EXACT_POINT, Result

METHODS = ("auto", "cvxpy")
NEARLY_FEASIBLE = 1e-12
"""If the centre breaks no row by more than this, the checker may find an exactly feasible point beside it."""
MARGINS = (1e-10, 1e-7, 1e-4)
"""Where more rounded rows meet than there are coordinates, no exact point need lie at the optimum. The solve is
then repeated this far inside the inequalities."""


@dataclass(frozen=True, eq=False, kw_only=True)
class QuadraticResult(Result):
    x: Floats | None = field(repr=False)


class QuadraticSearch:
    """Points and proofs reach the incumbent only through the checker."""

    def __init__(self, problem: Quadratic, clock: Clock) -> None:
        self.problem, self.clock = problem, clock
        self.incumbent = convex_incumbent(problem.constant, problem.gap_floor, clock)

    def offer(self, x: Floats) -> None:
        if not np.isfinite(x).all():
            return
        with suppress(Rejected, ArithmeticError):
            value, _ = check_solution(self.problem, x, Ball)
            self.incumbent.offer_solution(x, value)

    def submit(self, proof: Node) -> None:
        with suppress(Rejected, ArithmeticError):
            self.incumbent.offer_bound(check_proof(self.problem, proof, Ball), proof, proof.kind)


def solve(
    problem: Quadratic, clock: Clock, method: str = "auto", inward: tuple[Floats, Floats] | None = None
) -> QuadraticResult:
    """Find the minimum, and prove it by weak duality.

    `inward` is a change of the point and of the multipliers that keeps them balanced and makes the multipliers
    positive. A singular problem needs one, since rounding alone can unbalance multipliers of 0.
    """
    check_choice("method", method, METHODS)
    search = QuadraticSearch(problem, clock)
    incumbent, feasible = search.incumbent, problem.feasible
    with np.errstate(all="ignore"), clock.stoppable():
        try_centre = method == "auto" or not len(problem.centre)
        if try_centre and np.all(feasible.violation(feasible.slack(problem.centre)) <= NEARLY_FEASIBLE):
            search.offer(problem.centre)
        if incumbent.closed and not problem.target.any():
            method = "closed form"
        else:
            method = "cvxpy"
            _solve_with_cvxpy(search, inward)

    x = incumbent.solution
    arrays = problem.arrays()
    if x is not None:
        arrays["x"] = x
    if incumbent.bound == np.inf:
        method = "farkas"
    obstacle = NO_EXACT_POINT if x is None else INACCURATE
    return conclude(
        QuadraticResult, "quadratic", arrays, incumbent, clock, method=method, obstacle=obstacle, x=x
    )


def _solve_with_cvxpy(search: QuadraticSearch, inward: tuple[Floats, Floats] | None) -> None:
    from modalopt_solvers.convex import interior  # Loads cvxpy.

    problem, clock, incumbent = search.problem, search.clock, search.incumbent
    feasible = problem.feasible
    for x, y in interior.candidates(problem, clock):
        search.offer(x)
        for point, multipliers in _dual_points(search, x, y, inward):
            search.submit(Node("dual", {"point": point, "multipliers": multipliers}))
            if incumbent.closed:
                return

    if incumbent.solution is None and (found := interior.contradiction(feasible, clock)) is not None:
        search.submit(Node("farkas", {"multipliers": found}))
    for margin in MARGINS:
        if incumbent.solution is not None or incumbent.bound == np.inf:
            return
        inner = replace(feasible, constants=feasible.constants - np.where(feasible.equality, 0, margin))
        for x, _ in interior.candidates(replace(problem, feasible=inner), clock):
            search.offer(x)


def _dual_points(
    search: QuadraticSearch, x: Floats, y: Floats, inward: tuple[Floats, Floats] | None
) -> list[tuple[Floats, Floats]]:
    """The pair moved as far inward as the allowance pays for, if it can be, and then the pair itself."""
    if inward is None:
        return [(x, y)]
    point_change, multiplier_change = inward
    cost = multiplier_change @ (search.problem.feasible.slack(x) + 1)
    if not cost > 0:
        return [(x, y)]
    step = allowance(search.incumbent, search.clock) / cost
    return [(x + step * point_change, y + step * multiplier_change), (x, y)]
