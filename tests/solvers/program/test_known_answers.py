"""Programs whose optimum is known from enumeration, a theorem or a convex solver."""

from itertools import combinations, product

import cvxpy as cp
import numpy as np
import pytest
from scipy.linalg import block_diag

from modalopt_solvers.checker import check
from modalopt_solvers.checker.program.cases import cases
from modalopt_solvers.clock import Clock
from modalopt_solvers.forms.program import Form
from modalopt_solvers.program.ascent import Ascent
from modalopt_solvers.program.exchange import exchanged
from modalopt_solvers.program.presolve import presolve
from modalopt_solvers.program.solve import solve
from programs_by_hand import affine, form, program


def box(size, lower, upper):
    identity, ones = np.eye(size), np.ones((size, 1))
    return np.block([[identity, -lower * ones], [-identity, upper * ones]])


def budget(size):
    return [np.append(np.ones(size), -1)]


def squares(rows, rest=None):
    """The sum of the squares of these rows on (x, 1), and any `rest`."""
    matrix = np.zeros((rows.shape[1],) * 2) if rest is None else rest.matrix
    return Form(matrix, rows, rows, np.ones(len(rows)))


def proved(problem, optimum, **options):
    """The result, once its value, its bound and its certificate are found to fit the optimum."""
    result = solve(problem, **options)
    assert result.status == check(result.certificate).status == "optimal", result.reason
    assert result.value == pytest.approx(optimum, rel=1e-6, abs=1e-9)
    sign = 1 if problem.maximise else -1
    assert sign * (result.bound - optimum) >= -1e-7 * abs(optimum)
    return result


def best_vertex(matrix, lower, upper):
    vertices = np.array([[*corner, 1] for corner in product([lower, upper], repeat=len(matrix) - 1)])
    return np.einsum("pi,ij,pj->p", vertices, matrix, vertices).max()


def largest_cut(size):
    matrix = np.pad(size * np.eye(size) - 1, (0, 1))
    return program(form(matrix), rows=box(size, 0, 1)), best_vertex(matrix, 0, 1)


def test_triangles_close_a_box_without_branching():
    """The relaxation of a triangle's largest cut is 9/4 without them."""
    result = proved(*largest_cut(3), method="sdp")
    assert result.value == pytest.approx(2)
    assert any("triangles" in node.arrays for node in result.certificate.proof)


def test_branching_closes_what_triangles_leave():
    problem, optimum = largest_cut(5)
    relaxed = solve(problem, method="sdp")
    assert relaxed.status == "feasible"
    assert relaxed.bound == pytest.approx(25 / 4, rel=1e-2)
    assert any(node.kind == "hyperplane" for node in proved(problem, optimum).certificate.proof)


@pytest.mark.parametrize("seed", range(4))
def test_a_form_that_is_convex_in_each_variable_is_largest_at_a_vertex(seed):
    matrix = np.random.default_rng(seed).normal(size=(9, 9))
    matrix += matrix.T
    np.fill_diagonal(matrix, np.abs(matrix.diagonal()))
    proved(program(form(matrix), rows=box(8, -1, 2)), best_vertex(matrix, -1, 2))


def graph(name):
    if name == "five-cycle":
        edges = np.roll(np.eye(5), 1, axis=1)
    elif name == "Petersen":
        pairs = list(combinations(range(5), 2))
        edges = np.triu([[float(set(first).isdisjoint(second)) for second in pairs] for first in pairs])
    else:
        edges = np.triu(np.random.default_rng(name).random((8, 8)) < 0.5, 1).astype(float)
    return edges + edges.T


@pytest.mark.parametrize("name", ["five-cycle", "Petersen", 0, 1, 2])
def test_motzkin_straus(name):
    """On the simplex, the maximum of x'Ax is 1 - 1 / (the size of the largest clique)."""
    adjacency = graph(name)
    size = len(adjacency)
    subsets = (list(chosen) for count in range(1, size + 1) for chosen in combinations(range(size), count))
    clique = max(len(s) for s in subsets if adjacency[np.ix_(s, s)].sum() == len(s) * (len(s) - 1))
    proved(
        program(form(np.pad(adjacency, (0, 1))), None, np.eye(size, size + 1), budget(size)), 1 - 1 / clique
    )


@pytest.mark.parametrize(("units", "size"), [(5, 8), (20, 6)])
def test_lasso(units, size):
    rng = np.random.default_rng(0)
    A, b = rng.normal(size=(units, size)), rng.normal(size=units)
    x = cp.Variable(size)
    optimum = cp.Problem(cp.Minimize(cp.sum_squares(A @ x - b) + cp.norm1(x))).solve(solver=cp.CLARABEL)

    identity, zeros = np.eye(size), np.zeros((size, 1))
    rows = np.block([[identity, identity, zeros], [-identity, identity, zeros]])
    residuals = np.column_stack([A, np.zeros_like(A), -b])
    penalty = affine(*np.zeros(size), *np.ones(size), 0)
    result = proved(program(squares(residuals, penalty), rows=rows, maximise=False), optimum)
    assert result.x[:size] == pytest.approx(x.value, abs=1e-4)


def test_wide_least_squares_fit_exactly():
    rows = np.random.default_rng(0).normal(size=(3, 7))
    result = proved(program(squares(rows), maximise=False), 0)
    assert rows @ np.append(result.x, 1) == pytest.approx(0, abs=1e-7)


def test_wide_least_squares_in_a_small_box():
    rows = np.random.default_rng(0).normal(size=(3, 7))
    x = cp.Variable(6)
    convex = cp.Problem(cp.Minimize(cp.sum_squares(rows[:, :-1] @ x + rows[:, -1])), [cp.abs(x) <= 0.05])
    proved(program(squares(rows), rows=box(6, -0.05, 0.05), maximise=False), convex.solve(solver=cp.CLARABEL))


@pytest.mark.parametrize("offset", [1e3, 1e6])
def test_least_squares_far_from_the_origin(offset):
    rng = np.random.default_rng(0)
    A, b = rng.normal(size=(20, 5)), rng.normal(size=20)
    near, (optimum,), *_ = np.linalg.lstsq(A, b)
    rows = np.column_stack([A, -b - offset * A.sum(axis=1)])
    assert proved(program(squares(rows), maximise=False), optimum).x - offset == pytest.approx(near, abs=1e-3)


@pytest.mark.parametrize("offset", [1e2, 1e4, 1e6])
def test_a_far_box_is_not_solved_by_its_rounding(offset):
    proved(program(form([[1, -1, 0], [-1, 1, 0], [0, 0, 0]]), rows=box(2, offset, offset + 1)), 1)


@pytest.mark.parametrize("bound", [1e6, 1e9])
def test_huge_bounds_change_nothing(bound):
    factor = np.random.default_rng(0).normal(size=(8, 6))
    matrix = factor.T @ factor
    optimum = 1 / np.linalg.inv(matrix)[-1, -1]
    proved(program(form(matrix), rows=box(5, -bound, bound), maximise=False), optimum)


def singular_market(assets, periods):
    rng = np.random.default_rng(0)
    returns = rng.normal(size=(periods, assets)) + rng.normal(size=(periods, 1))
    return rng.uniform(0.01, 0.1, assets), (returns - returns.mean(axis=0)) / np.sqrt(periods)


@pytest.mark.parametrize("as_matrix", [False, True])
def test_sharpe_with_a_singular_covariance(as_matrix):
    """With y = x / mean, it is the least risk of a unit of mean. The caps leave no portfolio without risk."""
    means, factor = singular_market(20, 15)
    y = cp.Variable(20, nonneg=True)
    convex = cp.Problem(cp.Minimize(cp.norm(factor @ y)), [means @ y == 1, y <= 0.15 * cp.sum(y)])
    rows = np.pad(factor, ((0, 0), (0, 1)))
    risk = form(rows.T @ rows) if as_matrix else squares(rows)
    problem = program(affine(*means, 0), risk, box(20, 0, 0.15), budget(20), root=True)
    proved(problem, 1 / convex.solve(solver=cp.CLARABEL))


@pytest.mark.parametrize("as_matrix", [False, True])
def test_sharpe_is_unbounded_if_short_sales_remove_all_risk(as_matrix):
    means, factor = singular_market(10, 4)
    rows = np.pad(factor[1:], ((0, 0), (0, 1)))
    risk = form(rows.T @ rows) if as_matrix else squares(rows)
    result = solve(program(affine(*means, 0), risk, box(10, -1, 1), budget(10), root=True))
    assert result.status == check(result.certificate).status == "unbounded"


def test_sharpe_is_unbounded_if_its_factor_is_singular_only_to_rounding():
    returns = np.random.default_rng(0).normal(0.001, 0.02, (20, 50))
    means = returns.mean(axis=0)
    risk = squares(np.pad(returns - means, ((0, 0), (0, 1))))
    result = solve(program(affine(*means, 0), risk, box(50, 0, 1), budget(50), root=True))
    assert result.status == check(result.certificate).status == "unbounded"


@pytest.mark.parametrize("size", [8, 22])
def test_sharpe_with_negative_means_is_best_at_a_vertex(size):
    """With caps of a quarter, each vertex holds four assets. The larger problem goes to the first-order method."""
    rng = np.random.default_rng(size)
    means, loadings = -rng.uniform(0.01, 0.1, size), rng.normal(0, 0.1, (size, 3))
    covariance = loadings @ loadings.T + np.diag(rng.uniform(0.01, 0.09, size))
    vertices = map(list, combinations(range(size), 4))
    best = max(means[held].sum() / np.sqrt(covariance[np.ix_(held, held)].sum()) for held in vertices)
    risk = form(np.pad(covariance, (0, 1)))
    proved(program(affine(*means, 0), risk, box(size, 0, 0.25), budget(size), root=True), best)


def highest_by_faces(matrix, low, high):
    """The maximum of (x, 1)'M(x, 1) on a box, from the stationary point of every face."""
    size, best = len(matrix) - 1, -np.inf
    for places in product([low, high, np.nan], repeat=size):
        y = np.array([*places, 1])
        free = np.isnan(y)
        y[free] = np.linalg.solve(matrix[np.ix_(free, free)], -matrix[np.ix_(free, ~free)] @ y[~free])
        if (low <= y[:-1]).all() and (y[:-1] <= high).all():
            best = max(best, y @ matrix @ y)
    return best


def separable(seed, blocks, concavity, low, high):
    """A program whose blocks of five variables share no term, and its maximum."""
    rng = np.random.default_rng(seed)
    parts = [part + part.T - concavity * np.eye(6) for part in rng.normal(size=(blocks, 6, 6))]
    matrix = block_diag(*(part[:5, :5] for part in parts), sum(part[5, 5] for part in parts))
    matrix[-1, :-1] = matrix[:-1, -1] = np.concatenate([part[5, :5] for part in parts])
    optimum = sum(highest_by_faces(part, low, high) for part in parts)
    return program(form(matrix), rows=box(5 * blocks, low, high)), optimum


@pytest.mark.parametrize(("blocks", "concavity", "low", "high"), [(5, 0, 0, 1), (6, 3, -2, 1), (14, 1, 1, 3)])
def test_a_sparse_box_has_the_maximum_of_its_blocks(blocks, concavity, low, high):
    proved(*separable(blocks, blocks, concavity, low, high))


@pytest.mark.parametrize("seed", range(3))
def test_the_maximum_of_a_box_is_found_before_any_relaxation(seed):
    problem, optimum = separable(seed, 4, 1, -1, 2)
    assert solve(problem, method="faces").value == pytest.approx(optimum, rel=1e-9)


def test_a_box_too_large_for_an_interior_point_method():
    """With no negative square a corner is optimal, and two halves that share no term can be enumerated apart."""
    rng = np.random.default_rng(0)
    corners = np.array(list(product([0, 1], repeat=12)))
    matrix, optimum = np.zeros((25, 25)), 0
    for half in (slice(0, 12), slice(12, 24)):
        block = np.triu(rng.integers(-50, 51, (12, 12)), 1)
        block = block + block.T + np.diag(rng.integers(0, 50, 12))
        matrix[half, half] = block
        optimum += np.einsum("ci,ij,cj->c", corners, block, corners).max()
    proved(program(form(matrix), rows=box(24, 0, 1)), optimum)


@pytest.mark.parametrize(
    ("rows", "maximise", "optimum"),
    [(box(2, 1e9, 1e9 + 1), True, 1), (box(2, -1, 1e6), False, 0), (box(2, -1e12, 1e12), False, 0)],
    ids=["far box", "one loose side", "loose bounds"],
)
def test_a_squared_difference_on_an_awkward_box(rows, maximise, optimum):
    proved(program(squares(np.array([[1.0, -1, 0]])), rows=rows, maximise=maximise), optimum)


def test_a_pole_where_both_terms_vanish():
    """(x^2 + x) / x^2 falls without end as x rises to 0, far from the only bound."""
    top, bottom = form(np.array([[1, 0.5], [0.5, 0]])), form(np.diag([1.0, 0]))
    result = solve(program(top, bottom, [[-1, 168]], maximise=False))
    assert result.status == check(result.certificate).status == "unbounded"


def test_a_linear_program_with_many_dense_tight_rows():
    rng = np.random.default_rng(0)
    rows, costs = rng.normal(size=(150, 60)), rng.normal(size=60)
    x = cp.Variable(60)
    optimum = cp.Problem(cp.Maximize(costs @ x), [rows @ x >= -1]).solve(solver=cp.HIGHS)
    proved(program(affine(*costs, 0), rows=np.c_[rows, np.ones(150)]), optimum)


def test_a_convex_problem_with_many_dense_equalities():
    rng = np.random.default_rng(0)
    rows, targets = rng.normal(size=(30, 40)), rng.normal(size=30)
    shortest = np.linalg.lstsq(rows, targets)[0]
    problem = program(squares(np.eye(40, 41)), equalities=np.c_[rows, -targets], maximise=False)
    proved(problem, shortest @ shortest)


def test_a_solution_far_below_the_scale_of_a_distant_pole():
    problem = program(affine(1e12, 0, 0), affine(-1, 0, 1e9), [[1, 0, 0], [0, 1, 0], [-1, -1, 1e-3]])
    proved(problem, 1)


def test_exchanges_leave_a_vertex_that_no_small_step_improves():
    """Each vertex of the simplex is a local maximum of this sum of squares, and the last is the highest."""
    (case,) = cases(program(form(np.diag([1.0, 2, 3, 4, 0])), rows=box(4, 0, 1), equalities=budget(4)))
    clock = Clock(1e-6, None)
    reduced = presolve(case, clock)
    ascent = Ascent(reduced.between, reduced.within, reduced.rows, reduced.cone.signed, clock)
    stuck = ascent.climb(reduced.coordinates(np.array([0.0, 1, 0, 0, 1]))).point
    assert ascent.ratio(stuck) == pytest.approx(2)
    assert ascent.ratio(exchanged(stuck, reduced, ascent)) == pytest.approx(4)


@pytest.mark.parametrize("seed", range(3))
def test_a_box_whose_terms_are_all_negative_needs_no_relaxation(seed):
    half = np.abs(np.random.default_rng(seed).normal(size=(25, 25)))
    np.fill_diagonal(half, 0)
    problem = program(form(np.pad(-half - half.T, (0, 1))), rows=box(25, 0, 1))
    assert proved(problem, 0).method == "multipliers"


@pytest.mark.parametrize("seed", range(3))
def test_a_loose_bound_does_not_end_the_sweeps_early(seed):
    """One more variable, whose square is subtracted, changes nothing."""
    problem, optimum = separable(seed, 4, 1, -1, 2)
    matrix = block_diag(-1, problem.numerator.matrix)
    rows = np.vstack([np.pad(box(20, -1, 2), ((0, 0), (1, 0))), np.insert(box(1, -1e3, 1e3), [1] * 20, 0, 1)])
    assert solve(program(form(matrix), rows=rows), method="faces").value == pytest.approx(optimum, rel=1e-6)
