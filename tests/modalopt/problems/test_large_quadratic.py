"""Large convex models close without the checker's slow search, at optima that are known otherwise."""

from dataclasses import replace

import cvxpy as cp
import numpy as np
import pytest
from scipy.optimize import isotonic_regression, lsq_linear, nnls

import modalopt as mo
from modalopt.barycenters import quantiles
from modalopt.problems import quadratic
from modalopt_solvers.checker import nearby
from modalopt_solvers.clock import OutOfTime
from modalopt_solvers.convex import interior


@pytest.fixture(autouse=True)
def no_slow_search(monkeypatch):
    monkeypatch.setattr(nearby, "exact_point_near", lambda *_: pytest.fail("The slow search was needed."))


def optimum(problem, table):
    result = problem.solve(time_limit=None)
    assert result.status == "optimal", result.reason
    assert mo.verify(result.certificate, table).status == "optimal"
    return result


def regression(n, p, noise=1.0):
    """A table, and its centred predictors and response. With little `noise`, the predictors have rank near 3."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, 3)) @ rng.normal(size=(3, p)) + noise * rng.normal(size=(n, p))
    y = X @ rng.normal(size=p) + rng.normal(size=n)
    table = mo.ModalTable.from_points(np.c_[X, y], variables=[*map(str, range(p)), "y"])
    return table, X - X.mean(axis=0), y - y.mean()


@pytest.mark.parametrize(("n", "p"), [(700, 600), (40, 300)])
def test_least_squares_on_many_points(n, p):
    table, X, y = regression(n, p)
    least = np.square(X @ np.linalg.lstsq(X, y)[0] - y).sum()
    assert optimum(mo.RegressionProblem(table, "y"), table).value == pytest.approx(least, abs=1e-9)


@pytest.mark.parametrize(("n", "p"), [(300, 120), (90, 120)])
def test_nonnegative_least_squares(n, p):
    table, X, y = regression(n, p)
    problem = mo.RegressionProblem(table, "y")
    result = optimum(problem.subject_to(problem.b == 0), table)
    assert result.value == pytest.approx(nnls(X, y)[1] ** 2)
    assert mo.verify(result.certificate, exact=True).status == "optimal"


def test_nearly_collinear_points_in_a_box():
    table, X, y = regression(300, 100, noise=1e-5)
    problem = mo.RegressionProblem(table, "y")
    result = optimum(problem.subject_to(problem.a <= 0.5, problem.b <= 0.5), table)
    assert result.value == pytest.approx(2 * lsq_linear(X, y, (-0.5, 0.5), "bvls", tol=1e-14).cost)


@pytest.mark.parametrize("seed", range(6))
def test_every_repeat_is_found(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(150, 40)) * 10.0 ** rng.integers(-2, 3, 40)
    table = mo.ModalTable.from_points(np.c_[X, X[:, ::2], X[:, 0] / 3 - X[:, 1], rng.normal(size=150)])
    assert mo.RegressionProblem(table, table.variables[-1]).factors.span.spanning.tolist() == list(range(40))


def test_a_thousand_centroids_in_order(tmp_path):
    values = np.random.default_rng(0).normal(size=1000) + np.linspace(0, 9, 1000)
    table = mo.ModalTable.from_points(values[:, None])
    problem = mo.CentroidProblem(table, np.arange(1000))
    result = optimum(problem.subject_to(problem.mean[1:] >= problem.mean[:-1]), table)
    assert result.value == pytest.approx(np.square(isotonic_regression(values).x - values).sum())
    assert result.certificate.arrays["model_rows"].shape == (2 * 999,)
    result.certificate.save(tmp_path / "proof.npz")
    assert "mean[998, x1] + mean[999, x1] >= 0" in mo.verify(tmp_path / "proof.npz", table).claim


def test_a_barycenter_of_many_bins():
    """The uniform on [0, 1], with a mean of 1/2 and a cap of 3/4, rises by s until it meets the cap."""
    table = mo.ModalTable.from_intervals([[0]], [[1]])
    problem = mo.BarycenterProblem(table, levels=np.linspace(0, 1, 6001))
    result = optimum(problem.subject_to(problem.maximum <= 0.75, problem.mean == 0.5), table)
    knee = 0.5**0.5
    s = 0.75 - knee
    assert result.value == pytest.approx(knee * s**2 + (s**3 + 0.25**3) / 3)


def test_many_dense_constraints():
    rng = np.random.default_rng(0)
    centre, G = rng.normal(size=80), rng.normal(size=(160, 80))
    G *= np.sign(G.sum(axis=1, keepdims=True))
    table = mo.ModalTable.from_points([centre])
    problem = mo.BarycenterProblem(table)
    result = optimum(problem.subject_to(G @ problem.mean >= 0), table)
    assert result.value == pytest.approx(centre @ centre - nnls(G.T, -centre)[1] ** 2)


def test_no_time_still_gives_the_closed_form_and_otherwise_a_valid_certificate():
    table = mo.ModalTable.from_points([[0], [4]])
    problem = mo.BarycenterProblem(table)
    assert problem.solve(time_limit=0).status == "optimal"
    result = problem.subject_to(problem.mean >= 3).solve(time_limit=0)
    assert (
        result.status == "unknown" and "time limit" in result.reason and mo.verify(result.certificate, table)
    )


def test_sizes_past_the_limits_are_refused(monkeypatch):
    wide = mo.ModalTable.from_points(np.zeros((2, 5002)))
    with pytest.raises(mo.InputError, match="5,001 predictors"):
        mo.RegressionProblem(wide, wide.variables[0]).solve()
    table, *_ = regression(9, 2)
    monkeypatch.setattr(quantiles, "MOST_TIES", 8)
    with pytest.raises(mo.InputError, match="3 bins to 3 variables"):
        mo.BarycenterProblem(table, metric="mahalanobis").solve()
    monkeypatch.setattr(quadratic, "MOST_COEFFICIENTS", 2)
    problem = mo.BarycenterProblem(table)
    with pytest.raises(mo.InputError, match="3 coefficients"):
        problem.subject_to(cp.sum(problem.mean) >= 0).solve()


def test_a_proof_in_the_coordinates_of_the_first_release_holds(monkeypatch):
    """Its search for repeats could miss some, depending on rounding, and those then had coordinates of their own."""
    # The first try is in today's coordinates. Where it misses the value only narrowly, the slow search is right to run.
    monkeypatch.undo()
    for seed in range(8):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(150, 30)) * 10.0 ** rng.integers(-2, 3, 30)
        table = mo.ModalTable.from_points(np.c_[X, X, rng.normal(size=150)])
        problem = mo.RegressionProblem(table, table.variables[-1])
        problem.factors = replace(problem.factors, by_svd=True)
        assert mo.verify(problem.solve().certificate, table)


def test_constraints_that_there_was_no_time_to_restate_are_not_called_contradictory(monkeypatch):
    monkeypatch.setattr(quadratic, "EXTRA_SECONDS", 0)
    problem = mo.BarycenterProblem(mo.ModalTable.from_points([[1, 1]]))
    problem.subject_to(problem.mean >= [0.1, 0.2], cp.sum(problem.mean) <= 0.3)
    assert problem.solve(time_limit=0).status == "unknown"
    assert problem.solve().status == "optimal"


def out_of_time(*_):
    raise OutOfTime


def capped_barycenter(variables):
    rng = np.random.default_rng(0)
    quantiles = rng.uniform(size=(200, variables, 6)).cumsum(axis=2)
    table = mo.ModalTable.from_quantiles(quantiles, np.linspace(0, 1, 6))
    problem = mo.BarycenterProblem(table, metric="mahalanobis")
    return problem.subject_to(problem.maximum[0] <= 1), table


def test_a_polish_that_runs_out_of_time_leaves_the_solvers_point(monkeypatch):
    problem, table = capped_barycenter(3)
    best = optimum(problem, table).value
    monkeypatch.setattr(interior, "_polished", out_of_time)
    assert optimum(problem, table).value == pytest.approx(best, rel=1e-6)


def test_a_heavy_objective_that_runs_out_of_time_leaves_a_solution(monkeypatch):
    problem, table = capped_barycenter(110)
    gram = interior._gram
    monkeypatch.setattr(interior, "_gram", lambda factor: out_of_time() if factor.nnz else gram(factor))
    result = problem.solve(time_limit=None)
    assert result.status == "feasible" and problem.maximum.value[0] <= 1 + 1e-9
    assert mo.verify(result.certificate, table).valid


def test_an_assignment_that_highs_has_no_time_for_still_meets_its_sizes():
    table = mo.ModalTable.from_points([[0], [1], [2], [11]])
    result = mo.AssignmentProblem(table, table[[0, 3]], min_size=2).solve(method="cvxpy", time_limit=0)
    assert result.status == "feasible" and result.labels.tolist() == [0, 0, 1, 1]
    assert mo.verify(result.certificate, table).valid
