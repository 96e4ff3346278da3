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
from modalopt_solvers.checker.polyhedron import Polyhedron
from modalopt_solvers.checker.quadratic import Quadratic
from modalopt_solvers.clock import Clock

TOLERANCES = {"tol_gap_abs": 1e-12, "tol_gap_rel": 1e-12, "tol_feas": 1e-12}
FAR = 1e6
"""Rows with more slack than this are drawn in for the solver, whose accuracy they would spoil."""


def model(problem: Quadratic) -> cp.Problem:
    x = cp.Variable(len(problem.centre), name="x")
    step = x - problem.centre
    squares = cp.sum_squares(cp.multiply(np.sqrt(problem.diagonal), step))
    if len(problem.target):
        squares += cp.sum_squares(problem.factor @ step - problem.target)
    return cp.Problem(cp.Minimize(problem.constant + squares), list(_rules(problem.feasible, x).values()))


def candidates(problem: Quadratic, clock: Clock) -> Iterator[tuple[Floats, Floats]]:
    """Pairs of a point and multipliers, the most accurate first."""
    rows, factor = problem.feasible, problem.factor
    hessian = 2 * (factor.T @ factor + sparse.diags_array(problem.diagonal))
    slope, slack = -2 * (factor.T @ problem.target), rows.rows @ problem.centre + rows.constants
    # Parts that share no variable are separate problems, so each gets its own weight and length of step.
    links = sparse.block_array([[hessian, rows.rows.T], [rows.rows, None]])
    count, part = connected_components(links != 0, directed=False)
    of_column, of_row = np.split(part, [len(slope)])
    weights, reach = np.zeros(count), np.ones(count)
    np.maximum.at(weights, of_column, hessian.diagonal())
    np.maximum.at(reach, of_row, np.where(rows.equality, np.abs(slack), -slack))
    weights[weights == 0] = 1
    hessian, slope = (
        sparse.diags_array(1 / weights[of_column]) @ hessian,
        slope / (weights * reach)[of_column],
    )
    moved = Polyhedron(rows.rows, slack / reach[of_row], rows.equality)

    variable = cp.Variable(len(slope))
    rules = _rules(replace(moved, constants=np.minimum(moved.constants, FAR)), variable)
    objective = cp.quad_form(variable, cp.psd_wrap((hessian + hessian.T) / 4)) + slope @ variable
    if not _solved(cp.Problem(cp.Minimize(objective), list(rules.values())), clock):
        return
    step, y = np.asarray(variable.value), np.zeros(len(rows.equality))
    for equality, rule in rules.items():
        y[rows.equality == equality] = -rule.dual_value if equality else rule.dual_value
    for point, multipliers in (_polished(hessian, slope, moved, step, y), (step, y)):
        signed = np.where(rows.equality, multipliers, np.maximum(multipliers, 0))
        yield problem.centre + point * reach[of_column], signed * (weights * reach)[of_row]


def contradiction(rows: Polyhedron, clock: Clock) -> Floats | None:
    """Multipliers y with A'y = 0 and y'b < 0, if there seem to be any."""
    y = cp.Variable(len(rows.equality), bounds=[np.where(rows.equality, -1.0, 0.0), 1])
    reach = np.where(rows.equality, np.abs(rows.constants), -rows.constants).max(initial=0) or 1
    costs = np.minimum(rows.constants / reach, FAR)
    if not _solved(cp.Problem(cp.Minimize(costs @ y), [rows.rows.T @ y == 0]), clock):
        return None
    found = np.asarray(y.value)
    return np.where(np.where(rows.equality, np.abs(found), found) > 1e-10, found, 0)


def _rules(rows: Polyhedron, x: cp.Variable) -> dict[bool, cp.Constraint]:
    """The equalities and the inequalities, where there are any."""
    sides = {
        kind: rows.rows[chosen] @ x + rows.constants[chosen]
        for kind in (True, False)
        if (chosen := rows.equality == kind).any()
    }
    return {kind: side == 0 if kind else side >= 0 for kind, side in sides.items()}


def _solved(problem: cp.Problem, clock: Clock) -> bool:
    clock.tick()
    with warnings.catch_warnings(), suppress(cp.SolverError):
        warnings.simplefilter("ignore")  # The checker judges the accuracy.
        problem.solve("CLARABEL", time_limit=max(clock.left, 0.0), accept_unknown=True, **TOLERANCES)
    found = problem.variables()[0].value
    return found is not None and bool(np.isfinite(found).all())


def _polished(
    hessian: sparse.csr_array, slope: Floats, rows: Polyhedron, x: Floats, y: Floats
) -> tuple[Floats, Floats]:
    """Solve the optimality conditions on the rows that look active, and correct that guess a few times."""
    active: Bools = rows.equality | (y > rows.rows @ x + rows.constants)
    for _ in range(12):
        tight = rows.rows[active]
        system = sparse.block_array([[hessian, tight.T], [tight, None]], format="csc")
        # The shift copes with dependent rows and flat directions, and refinement takes its effect out.
        shift = sparse.diags_array(np.r_[np.full(len(x), 1e-11), np.full(tight.shape[0], -1e-11)])
        factors = splu(sparse.csc_array(system + shift), diag_pivot_thresh=0.01)
        right, both = -np.r_[slope, rows.constants[active]], np.r_[x, -y[active]]
        for _ in range(8):
            both += factors.solve(right - system @ both)
        x, y = both[: len(x)], np.zeros(len(y))
        y[active] = -both[len(x) :]
        wrong = ~rows.equality & (np.where(active, y, rows.rows @ x + rows.constants) < -1e-14)
        if not wrong.any():
            break
        active = active ^ wrong
    return x * (np.abs(x) > 1e-20), y
