"""SCS and Clarabel on the semidefinite relaxations."""

import time
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from modalopt.bench.generators import Matrices, Points
from modalopt.bench.registry import Answer, Limits, TooLarge
from modalopt_solvers.arrays import Floats, Ints
from modalopt_solvers.forms.links import Links
from modalopt_solvers.forms.ratio import Ratio

MIRROR_TOLERANCE = 1e-9
"""Entries that are equal in theory differ by the rounding of the sums that made them."""
LARGEST_INTERIOR_SIDE = 100
"""An interior-point step on a larger semidefinite matrix needs gigabytes."""
STOPPED_EARLY = 0.9
"""A solve that used less than this share of its time limit ended by itself."""
ACTIVE_MULTIPLIER = 1e-9
"""A cut with a smaller multiplier does nothing for the bound, and is dropped."""
MOST_STEPS = 10**9
"""Only the time limit stops SCS."""
REFINEMENT = 10
"""Where no cut is left to add, or its bound is plainly wrong, the k-means peer makes its tolerance this much finer."""
MOST_RESTARTS = 64
"""The k-means peer makes one start, and twice as many again after each round that leaves a gap, up to this number."""


class Relaxation(NamedTuple):
    """Maximise `between` x subject to `within` x = 1, `zero` x = 0 and `positive` x >= 0.

    x holds the triangles of semidefinite matrices with these `sides`.
    """

    between: Floats
    within: Floats
    zero: sparse.csr_array
    positive: sparse.csr_array
    sides: list[int]

    def standard_form(self) -> tuple[sparse.csc_matrix, Floats, Floats]:
        """A, b and c, to minimise c'x with b - Ax in the cones."""
        rows = [
            sparse.csr_array([self.within]),
            self.zero,
            -self.positive,
            -sparse.eye_array(len(self.within)),
        ]
        A = sparse.csc_matrix(sparse.vstack(rows))
        b = np.zeros(A.shape[0])
        b[0] = 1
        return A, b, -self.between


def scs_ratio(data: Matrices, limits: Limits) -> Answer:
    import scs

    relaxation = _relaxation(data, np.triu_indices)
    A, b, c = relaxation.standard_form()
    cones = {"z": 1 + relaxation.zero.shape[0], "l": relaxation.positive.shape[0], "s": relaxation.sides}
    settings = {"eps_abs": limits.gap, "eps_rel": limits.gap, "time_limit_secs": limits.seconds}
    info = scs.solve({"A": A, "b": b, "c": c}, cones, verbose=False, max_iters=MOST_STEPS, **settings)["info"]
    return Answer(bound={"solved": -info["pobj"], "infeasible": -np.inf}.get(info["status"]))


def clarabel_ratio(data: Matrices, limits: Limits) -> Answer:
    import clarabel

    relaxation = _relaxation(data, np.tril_indices)
    _check_interior(relaxation.sides[0])
    A, b, c = relaxation.standard_form()
    cones = [
        clarabel.ZeroConeT(1 + relaxation.zero.shape[0]),
        clarabel.NonnegativeConeT(relaxation.positive.shape[0]),
        *map(clarabel.PSDTriangleConeT, relaxation.sides),
    ]
    settings = clarabel.DefaultSettings()
    settings.verbose = False
    settings.time_limit = limits.seconds
    settings.tol_gap_abs = settings.tol_gap_rel = settings.tol_feas = limits.gap
    solution = clarabel.DefaultSolver(sparse.csc_matrix((len(c), len(c))), c, A, b, cones, settings).solve()
    bounds = {"Solved": -solution.obj_val, "AlmostSolved": -solution.obj_val, "PrimalInfeasible": -np.inf}
    return Answer(bound=bounds.get(str(solution.status)))


def kmeans(data: Points, limits: Limits, solver: str) -> Answer:
    """scikit-learn's starts, and the Peng-Wei relaxation in cvxpy with rounds of pair and triangle cuts."""
    from sklearn.cluster import KMeans

    from modalopt_solvers.kmeans.bounds import cuts, relaxation, sdp

    deadline = time.monotonic() + limits.seconds
    n = len(data.points)
    if solver == "CLARABEL":
        _check_interior(n)
    restarts, accuracy = 1, limits.gap
    value = KMeans(data.k, n_init=restarts, random_state=0).fit(data.points).inertia_
    squares = np.square(data.points[:, None] - data.points).sum(axis=2)
    peng_wei = relaxation.Relaxation(squares, Links.of_subset(n, data.k))
    chosen = np.zeros((0, 3), np.int64)
    bound = None
    while (seconds := deadline - time.monotonic()) > 0:
        problem = sdp.model(peng_wei, chosen, value)
        if not _solve_in_cvxpy(problem, solver, accuracy, seconds):
            break
        bound = problem.value * value
        z = problem.variables()[0].value
        if bound < value * (1 - limits.gap):
            restarts = min(2 * restarts, MOST_RESTARTS)
            search = KMeans(data.k, n_init=restarts, random_state=len(chosen))
            rounded = KMeans(data.k, init=search.fit(z @ data.points).cluster_centers_).fit(data.points)
            value = min(value, rounded.inertia_, search.fit(data.points).inertia_)
        if bound > value * (1 + REFINEMENT * limits.gap):  # No true bound lies above a partition's inertia.
            bound, accuracy = None, accuracy / REFINEMENT
            continue
        if bound >= value * (1 - limits.gap):
            break
        active = np.zeros(len(chosen))
        if len(chosen):
            active[np.atleast_1d(problem.constraints[-1].dual_value) > ACTIVE_MULTIPLIER] = 1
        chosen, _ = cuts.refreshed(z, chosen, active)
        if len(chosen) == active.sum():
            if accuracy < limits.gap:
                break
            accuracy /= REFINEMENT
    return Answer(value, bound)


def is_mirrored(data: Matrices) -> bool:
    """Whether swapping a and b keeps the problem. A peer is given only the matrices, so it has to look."""
    half, odd = divmod(len(data.B), 2)
    if odd or len(data.A) or len(data.G):
        return False
    return all(
        np.allclose(form, np.roll(form, (half, half), (0, 1)), rtol=MIRROR_TOLERANCE, atol=0)
        for form in (data.B, data.W)
    )


def _relaxation(data: Matrices, triangle: Any) -> Relaxation:
    """The doubly non-negative relaxation at a unit diagonal. `triangle` lists the entries in the solver's order.

    A mirrored ratio gets two matrices of half the side, one for a - b and one for a + b.
    """
    n = len(data.B)
    B, W, A, G = Ratio(*data, np.ones(n, bool)).scaled()
    if is_mirrored(data):
        p = n // 2
        unfold = _unfolding(p, *triangle(p))
        between, within = (
            np.concatenate([(form[:p, :p] + sign * form[:p, p:]).ravel() @ unfold for sign in (-1, 1)])
            for form in (B, W)
        )
        positive = sparse.kron([[1.0, 1], [-1, 1]], sparse.eye_array(unfold.shape[1]), format="csr")
        return Relaxation(between, within, sparse.csr_array((0, len(within))), positive, [p, p])

    unfold = _unfolding(n, *triangle(n))
    normals = sparse.vstack([sparse.eye_array(n), sparse.csr_array(G)])
    pairs = np.flatnonzero(np.tri(normals.shape[0], k=-1))
    positive = sparse.kron(normals, normals, format="csr")[pairs] @ unfold
    zero = sparse.kron(sparse.csr_array(A), sparse.eye_array(n), format="csr") @ unfold
    return Relaxation(B.ravel() @ unfold, W.ravel() @ unfold, zero, positive, [n])


def _unfolding(side: int, rows: Ints, columns: Ints) -> sparse.csr_array:
    """From a triangle, whose entries off the diagonal are scaled by the root of 2, to all entries of the matrix."""
    halves = np.tile(np.where(rows == columns, 0.5, np.sqrt(0.5)), 2)
    places = np.r_[rows * side + columns, columns * side + rows]
    return sparse.csr_array((halves, (places, np.tile(np.arange(len(rows)), 2))))


def _check_interior(side: int) -> None:
    if side > LARGEST_INTERIOR_SIDE:
        largest = f"{LARGEST_INTERIOR_SIDE} x {LARGEST_INTERIOR_SIDE}"
        raise TooLarge(f"an interior-point step on a matrix over {largest} needs gigabytes")


def _solve_in_cvxpy(problem: Any, solver: str, accuracy: float, seconds: float) -> bool:
    """Whether the solve converged. One that ended by itself counts even at reduced accuracy."""
    if solver == "SCS":
        problem.solve(solver=solver, eps=accuracy, time_limit_secs=seconds)
    else:
        problem.solve(solver=solver, tol_gap_rel=accuracy / REFINEMENT, time_limit=seconds)
    if problem.status == "optimal_inaccurate":
        return bool(problem.solver_stats.solve_time < STOPPED_EARLY * seconds)
    return bool(problem.status == "optimal")
