"""A local search for the ratio, and a mixed-integer program that proves its value or improves on it.

The ratio is at most L if Q = LW - B is copositive, which is if x'Qx has no negative minimum on the simplex. That
minimum is the least multiplier among the KKT points, and binaries for the support make those a linear model.
"""

import time
from collections.abc import Callable
from importlib import import_module
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.linalg import eigh, solve_triangular
from scipy.optimize import Bounds, LinearConstraint, milp, nnls

from modalopt.bench.generators import Matrices
from modalopt.bench.program_peers import optimize
from modalopt.bench.registry import Answer, Limits, TooLarge
from modalopt_solvers.arrays import Bools, Floats
from modalopt_solvers.forms.ratio import Ratio

STARTS = 8
"""The search climbs from this many points, so that one program is usually enough."""
UNEVENNESS = 4
"""A start is uniform numbers to this power. An even one, or a single coordinate, stalls on a symmetric graph."""
MOST_STEPS = 30
"""Of one climb. They have only to find the support, on which an eigenvector then gives the value."""
RIDGE = 1e-12
"""On W's unit diagonal, so that the search can factorise a singular one."""
ABSOLUTE_GAP = 1e-6
"""HiGHS's default. No relative gap can be met at a minimum of 0."""


class Milp(NamedTuple):
    """Minimise the last entry of z subject to `rows` z <= `right` and the bounds. The last row is an equality."""

    rows: sparse.csr_array
    right: Floats
    lower: Floats
    upper: Floats
    binary: Bools

    @property
    def costs(self) -> Floats:
        return np.append(np.zeros(len(self.lower) - 1), 1)


def ratio(data: Matrices, limits: Limits, solve: Callable[[Milp, float], Floats | None]) -> Answer:
    """`solve` returns a program's optimum, or None if it did not prove one within the seconds."""
    deadline = time.monotonic() + limits.seconds
    if len(data.A) or len(data.G):
        raise TooLarge("the KKT model takes no rows, whose multipliers would have no bounds")
    n = len(data.B)
    B, W, _, _ = Ratio(*data, np.ones(n, bool)).scaled()
    definite = W + RIDGE * np.eye(n)
    value = max(_climbed(B, definite, start) for start in _starts(n))
    while (seconds := deadline - time.monotonic()) > 0:
        level = value + limits.gap * abs(value)
        z = solve(_kkt_points(level * W - B), seconds)
        if z is None:
            break
        found = _climbed(B, definite, np.maximum(z[:n], 0))
        if found <= level:
            return Answer(value, level)
        value = found
    return Answer(value)


def highs(program: Milp, seconds: float) -> Floats | None:
    left = np.append(np.full(len(program.right) - 1, -np.inf), program.right[-1])
    result = milp(
        program.costs,
        constraints=LinearConstraint(program.rows, left, program.right),
        integrality=program.binary,
        bounds=Bounds(program.lower, program.upper),
        options={"time_limit": seconds},
    )
    return result.x if result.success else None


def gurobi(program: Milp, seconds: float) -> Floats | None:
    gurobipy = import_module("gurobipy")  # No extra installs it, so a type checker may not find it.

    settings = {"OutputFlag": 0, "MIPGapAbs": ABSOLUTE_GAP, "TimeLimit": seconds}
    with gurobipy.Env(params=settings) as environment, gurobipy.Model(env=environment) as model:
        types = np.where(program.binary, "B", "C")
        z = model.addMVar(len(types), program.lower, program.upper, program.costs, types)
        senses = np.repeat(["<", "="], [len(program.right) - 1, 1])
        model.addMConstr(program.rows, z, senses, program.right)
        optimize(model)
        return z.X if model.Status == gurobipy.GRB.OPTIMAL else None


def _kkt_points(Q: Floats) -> Milp:
    """In z = (x, y, m): x is on the simplex, x <= y, and 0 <= Qx - m <= reach (1 - y)."""
    n = len(Q)
    Q = Q / (np.abs(Q).max() or 1)
    least = min(Q.min(), 0)
    reach = Q.max(axis=1) - least
    ones, identity = np.ones((n, 1)), sparse.eye_array(n)
    rows = sparse.block_array(
        [
            [-Q, None, ones],
            [Q, sparse.diags_array(reach), -ones],
            [identity, -identity, None],
            [ones.T, None, None],
        ],
        format="csr",
    )
    right = np.r_[np.zeros(n), reach, np.zeros(n), 1]
    binary = np.repeat([False, True, False], [n, n, 1])
    lower = np.r_[np.zeros(2 * n), least]
    upper = np.r_[np.ones(2 * n), Q.diagonal().min()]
    return Milp(rows, right, lower, upper, binary)


def _starts(n: int) -> Floats:
    return np.random.default_rng(0).random((STARTS, n)) ** UNEVENNESS


def _climbed(B: Floats, W: Floats, x: Floats) -> float:
    """The best ratio on the way of a power iteration that is projected on the orthant, in the metric of W."""
    factor = np.linalg.cholesky(W)
    pull = solve_triangular(factor, B, lower=True)
    best = x @ B @ x / (x @ W @ x)
    for _ in range(MOST_STEPS):
        last = x > 0
        x, _ = nnls(factor.T, pull @ x / np.linalg.norm(x), maxiter=MOST_STEPS * len(x))
        if not x.any():
            break
        best = max(best, x @ B @ x / (x @ W @ x))
        if np.array_equal(x > 0, last):
            values, vectors = eigh(B[np.ix_(last, last)], W[np.ix_(last, last)])
            if abs(np.sign(vectors[:, -1]).sum()) == len(values):
                return float(max(best, values[-1]))
    return float(best)
