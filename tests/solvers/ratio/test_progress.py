"""A solve has a bound early, improves it as it goes, and neither wastes nor overruns its time."""

import itertools
import time
import warnings

import numpy as np
import pytest

import modalopt as mo
from modalopt_solvers.checker import check
from modalopt_solvers.ratio.bounds import cover, directions, sdp
from modalopt_solvers.ratio.inputs import make_ratio
from modalopt_solvers.ratio.pencil import Pencil
from modalopt_solvers.ratio.projection import Projector
from modalopt_solvers.ratio.reductions.null_directions import NullDirections
from modalopt_solvers.ratio.solve import solve
from ratios import enumerated, random_problem


def low_rank(rank, size):
    rng = np.random.default_rng(0)
    between, within = rng.normal(size=(rank, size)), rng.normal(size=(2 * size, size))
    return make_ratio(between.T @ between, within.T @ within)


@pytest.fixture
def pivots(monkeypatch):
    """A clock on which each factorisation of a QP takes a second, and nothing else takes any time."""
    made, pivot = [], Projector._solve
    monkeypatch.setattr(Projector, "_solve", lambda *given: made.append(1) or pivot(*given))
    monkeypatch.setattr(time, "monotonic", lambda: float(len(made)))
    return made


def test_a_long_cover_reports_ever_better_bounds():
    result = solve(low_rank(7, 120), method="directions")
    bounds = sorted({step.bound for step in result.progress if step.bound < np.inf})
    assert result.status == "optimal" and len(bounds) >= 4


def test_a_short_cover_is_the_only_proof():
    result = solve(low_rank(2, 60))
    assert {step.bound for step in result.progress} == {np.inf, result.bound}


def test_a_cover_in_batches_is_accepted(monkeypatch):
    monkeypatch.setattr(cover, "CONES_AT_ONCE", 5)
    monkeypatch.setattr(directions, "QUICK_CONES", 20)
    result = solve(low_rank(4, 20), method="directions")
    assert result.status == "optimal" and check(result.certificate).valid


def test_a_solve_that_cannot_finish_uses_its_time(pivots):
    ratio = low_rank(7, 120)
    spectral = solve(ratio, time_limit=0)
    pivots.clear()
    result = solve(ratio, method="directions", time_limit=3000)
    assert result.status == "feasible" and result.gap < spectral.gap / 4
    assert 2700 < len(pivots) < 3020 and check(result.certificate).valid


def test_a_large_problem_stops_within_its_first_qp(pivots):
    ratio = low_rank(2, 400)
    result = solve(ratio, time_limit=1)
    assert len(pivots) == 2 and result.status == "feasible" and check(result.certificate).valid
    assert result.value == pytest.approx(max(ratio.B.diagonal() / ratio.W.diagonal()))


@pytest.mark.parametrize("seed", [16, 26])
def test_hyperplanes_whiten_before_they_branch(seed, monkeypatch):
    nodes, relax = itertools.count(), sdp._relax
    monkeypatch.setattr(sdp, "_relax", lambda *given: (next(nodes), relax(*given))[1])
    result = solve(make_ratio(*random_problem(seed)), method="hyperplanes")
    assert result.status == "optimal" and next(nodes) < 5
    assert result.value == pytest.approx(enumerated(*random_problem(seed)))


def test_a_thin_wedge_ends_with_its_reason():
    result = solve(make_ratio(np.diag([1.0, 9, 9]), np.eye(3), None, [[0, 1, -1], [0, -1, 1 - 1e-10]]))
    assert (result.status, result.value) == ("feasible", 1) and "misses the constraints" in result.reason


def test_steps_in_cvxpy_leave_the_warning_filters_alone(monkeypatch):
    solve(low_rank(2, 5), method="dinkelbach")  # Imports may set filters.
    added = []
    with monkeypatch.context() as patch:
        patch.setattr(warnings, "simplefilter", lambda *given, **_: added.append(given))
        solve(low_rank(2, 5), method="dinkelbach")
    assert ("ignore",) not in added


@pytest.mark.parametrize("quantiles", [2, 4])
def test_more_variables_than_units_separate_with_no_search_for_null_directions(quantiles, monkeypatch):
    cells = np.sort(np.random.default_rng(0).normal(size=(20, 150, quantiles)))
    table, labels = mo.ModalTable.from_quantiles(cells, np.linspace(0, 1, quantiles)), np.arange(20) % 2
    monkeypatch.setattr(NullDirections, "apply", None)
    result = mo.DiscriminantProblem(table, labels).solve()
    assert result.status == "unbounded" and mo.verify(result.certificate, table, labels).valid
    a, b = np.split(result.x, 2)
    scores = a @ cells - b @ cells[..., ::-1]
    first, second = scores[labels == 0], scores[labels == 1]
    assert max(np.ptp(first, axis=0).max(), np.ptp(second, axis=0).max()) < 1e-6 * abs(first - second).max()


def test_a_singular_w_whose_ridge_would_drown_in_rounding_is_proved(monkeypatch):
    rng, labels = np.random.default_rng(0), np.arange(40) % 2
    cells = np.sort(rng.normal(size=(40, 200, 11)) + 0.3 * rng.normal(size=(2, 200, 1))[labels])
    table = mo.ModalTable.from_quantiles(cells, np.linspace(0, 1, 11))
    result = mo.DiscriminantProblem(table, labels).solve(gap=1e-7)
    assert result.status == "optimal" and mo.verify(result.certificate, table, labels).valid
    monkeypatch.setattr(Pencil, "drowns", lambda *_: False)
    plain = mo.DiscriminantProblem(table, labels).solve(gap=1e-7, method="directions")
    assert plain.status == "feasible" and plain.value == pytest.approx(result.value)


def test_a_gap_that_only_rounding_keeps_open_ends_the_solve():
    from sklearn.datasets import load_wine

    x, labels = load_wine(return_X_y=True)
    problem = mo.DiscriminantProblem(mo.ModalTable.from_points(x), labels, ridge=1e-3)
    for _ in range(2):
        problem = problem.variant(after=problem.solve())
    result = problem.solve(time_limit=20)
    assert result.gap < 1e-4
    assert (result.method, result.nodes) == ("spectral", 0)
    assert result.reason.startswith("Rounding errors")
