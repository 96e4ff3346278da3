"""Candidate solutions and multipliers of a QP, from cvxpy and then from the equations of its active rows."""

import warnings
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import cvxpy as cp
import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import splu

from modalopt_solvers.arrays import Bools, Floats
from modalopt_solvers.clock import Clock
from modalopt_solvers.forms.polyhedron import Polyhedron
from modalopt_solvers.forms.quadratic import Quadratic

TOLERANCES = {"tol_gap_abs": 1e-12, "tol_gap_rel": 1e-12, "tol_feas": 1e-12}
"""Clarabel goes about as far as double precision lets it, so that the active rows can be told from the others."""
FAR = 1e6
"""Rows with more slack than this are drawn in for the solver, whose accuracy they would spoil."""
LEAST_MULTIPLIER = 1e-10
"""An interior-point method never quite reaches 0. A smaller multiplier of a contradiction is taken as 0."""
MOST_GUESSES = 12
"""The guess at the active rows is corrected at most this often."""
KKT_SHIFT = 1e-11
REFINEMENTS = 8
"""The shift copes with dependent rows and flat directions, and iterative refinement takes its effect out."""
PIVOT_THRESHOLD = 0.01
"""SuperLU keeps a diagonal pivot of this share of the largest, which keeps the factors sparse."""
WRONG_SIGN = -1e-14
"""A slack or a multiplier below this shows the guess to be wrong, and is not just rounding."""
RESIDUE = 1e-20
"""What refinement leaves of a coordinate that is exactly 0."""


def model(problem: Quadratic) -> cp.Problem:
    """The QP as it is stated."""
    x = cp.Variable(len(problem.centre), name="x")
    step = x - problem.centre
    squares = cp.sum_squares(cp.multiply(np.sqrt(problem.diagonal), step))
    if len(problem.target):
        squares += cp.sum_squares(problem.factor @ step - problem.target)
    return cp.Problem(cp.Minimize(problem.constant + squares), _Rules(problem.feasible, x).constraints)


def candidates(problem: Quadratic, clock: Clock) -> Iterator[tuple[Floats, Floats]]:
    """Pairs of a point and multipliers, the most accurate first."""
    feasible, factor = problem.feasible, problem.factor
    hessian = 2 * (factor.T @ factor + sparse.diags_array(problem.diagonal))
    slope = -2 * (factor.T @ problem.target)
    slack = feasible.slack(problem.centre)

    # Parts that share no variable are separate problems, so each gets its own weight and length of step.
    links = sparse.block_array([[hessian, feasible.rows.T], [feasible.rows, None]])
    count, part = connected_components(links != 0, directed=False)
    of_column, of_row = np.split(part, [len(slope)])
    weights, reach = np.zeros(count), np.ones(count)
    np.maximum.at(weights, of_column, hessian.diagonal())
    np.maximum.at(reach, of_row, feasible.violation(slack))
    weights[weights == 0] = 1
    hessian = sparse.diags_array(1 / weights[of_column]) @ hessian
    slope = slope / (weights * reach)[of_column]
    scaled = Polyhedron(feasible.rows, slack / reach[of_row], feasible.equality)

    variable = cp.Variable(len(slope))
    rules = _Rules(replace(scaled, constants=np.minimum(scaled.constants, FAR)), variable)
    objective = cp.quad_form(variable, cp.psd_wrap((hessian + hessian.T) / 4)) + slope @ variable
    if not _solved(cp.Problem(cp.Minimize(objective), rules.constraints), clock):
        return
    rough = np.asarray(variable.value), rules.multipliers()
    for step, multipliers in (_polished(hessian, slope, scaled, *rough), rough):
        signed = np.where(feasible.equality, multipliers, np.maximum(multipliers, 0))
        yield problem.centre + step * reach[of_column], signed * (weights * reach)[of_row]


def contradiction(feasible: Polyhedron, clock: Clock) -> Floats | None:
    """Multipliers y with A'y = 0 and y'b < 0, if there seem to be any."""
    y = cp.Variable(len(feasible.equality), bounds=[np.where(feasible.equality, -1.0, 0.0), 1])
    reach = feasible.violation(feasible.constants).max(initial=0) or 1
    costs = np.minimum(feasible.constants / reach, FAR)
    if not _solved(cp.Problem(cp.Minimize(costs @ y), [feasible.rows.T @ y == 0]), clock):
        return None
    found = np.asarray(y.value)
    size = np.where(feasible.equality, np.abs(found), found)
    return np.where(size > LEAST_MULTIPLIER, found, 0)


class _Rules:
    """A polyhedron as cvxpy's constraints on x: the equalities and the inequalities, where there are any."""

    def __init__(self, polyhedron: Polyhedron, x: cp.Variable) -> None:
        rows, constants, equality = polyhedron.rows, polyhedron.constants, polyhedron.equality
        self.equality = equality
        self.constraints: list[cp.Constraint] = []
        if equality.any():
            self.constraints.append(rows[equality] @ x + constants[equality] == 0)
        if not equality.all():
            self.constraints.append(rows[~equality] @ x + constants[~equality] >= 0)

    def multipliers(self) -> Floats:
        """One for each row, after a solve. cvxpy gives those of equalities the other sign."""
        y = np.zeros(len(self.equality))
        if self.equality.any():
            y[self.equality] = -self.constraints[0].dual_value
        if not self.equality.all():
            y[~self.equality] = self.constraints[-1].dual_value
        return y


def _solved(problem: cp.Problem, clock: Clock) -> bool:
    clock.tick()
    with warnings.catch_warnings(), suppress(cp.SolverError):
        warnings.simplefilter("ignore")  # The checker judges the accuracy.
        problem.solve("CLARABEL", time_limit=max(clock.left, 0.0), accept_unknown=True, **TOLERANCES)
    found = problem.variables()[0].value
    return found is not None and bool(np.isfinite(found).all())


def _polished(
    hessian: sparse.csr_array, slope: Floats, feasible: Polyhedron, x: Floats, y: Floats
) -> tuple[Floats, Floats]:
    """Solve the optimality conditions on the rows that look active, and correct that guess a few times."""
    n = len(x)
    active: Bools = feasible.equality | (y > feasible.slack(x))
    for _ in range(MOST_GUESSES):
        tight = feasible.rows[active]
        system = sparse.block_array([[hessian, tight.T], [tight, None]], format="csc")
        shift = sparse.diags_array(np.r_[np.full(n, KKT_SHIFT), np.full(tight.shape[0], -KKT_SHIFT)])
        factors = splu(sparse.csc_array(system + shift), diag_pivot_thresh=PIVOT_THRESHOLD)
        right_side = -np.r_[slope, feasible.constants[active]]
        unknowns = np.r_[x, -y[active]]
        for _ in range(REFINEMENTS):
            unknowns += factors.solve(right_side - system @ unknowns)
        x = unknowns[:n]
        y = np.zeros(len(y))
        y[active] = -unknowns[n:]
        wrong = ~feasible.equality & (np.where(active, y, feasible.slack(x)) < WRONG_SIGN)
        if not wrong.any():
            break
        active = active ^ wrong
    return np.where(np.abs(x) <= RESIDUE, 0, x), y
