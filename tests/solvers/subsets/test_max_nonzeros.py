"""Ratios with a limit on their non-zero coefficients, against enumeration."""

import os
from dataclasses import replace
from itertools import combinations

import cvxpy as cp
import numpy as np
import pytest
from scipy.linalg import eigh

import modalopt as mo
from modalopt_solvers.subsets import tree
from ratios import enumerated, random_problem
from tampering import damaged_arrays

PROBLEMS = int(os.environ.get("MODALOPT_RANDOM_PROBLEMS", "60"))


def best_over_subsets(B, W, A, G, most):
    def on(subset):
        return enumerated(B[np.ix_(subset, subset)], W[np.ix_(subset, subset)], A[:, subset], G[:, subset])

    return max(on(list(subset)) for subset in combinations(range(len(B)), min(most, len(B))))


def sparse_components(n, seed, rank=3):
    rng = np.random.default_rng(seed)
    between, within = rng.normal(size=(rank, n)), rng.normal(size=(2 * n, n))
    return between.T @ between, within.T @ within


@pytest.fixture
def branching(monkeypatch):
    """Small problems are then split as large ones are."""
    for name, value in {"SUBSETS_AT_THE_ROOT": 0, "SUBSETS_PER_SOLVE": 1, "SUBSETS_PER_CUBE": 0}.items():
        monkeypatch.setattr(tree, name, value)


@pytest.mark.parametrize("seed", range(PROBLEMS))
def test_the_optimum_is_that_of_enumeration(seed, request):
    if seed // 10 % 2:
        request.getfixturevalue("branching")
    B, W, A, G = random_problem(seed)
    most = 1 + seed % 3
    problem = mo.FractionalProblem(B, W, A, G, max_nonzeros=most)
    result = problem.solve()
    truth = best_over_subsets(B, W, A, G, most)

    assert result.status == {np.inf: "unbounded", -np.inf: "infeasible"}.get(truth, "optimal")
    assert result.value == pytest.approx(truth, rel=2e-6, abs=1e-9)
    assert result.x is None or np.count_nonzero(result.x) <= most
    for verdict in (
        mo.verify(result.certificate, exact=True),
        mo.verify(result.certificate, problem=problem),
    ):
        assert verdict.status == result.status, verdict.reason
        assert verdict.bound == pytest.approx(result.bound)


@pytest.mark.parametrize("sense", ["max", "min"])
@pytest.mark.parametrize("seed", range(3))
def test_free_coefficients_give_the_extreme_eigenvalue_of_a_submatrix(seed, sense, branching):
    B, W = sparse_components(9, seed, rank=9)
    B = B - 0.3 * W if seed else B
    values = [eigh(B[np.ix_(s, s)], W[np.ix_(s, s)])[0] for s in combinations(range(9), 3)]
    problem = mo.FractionalProblem(B, W, sense=sense, free=True, max_nonzeros=3)
    result = problem.solve()
    assert result.status == "optimal"
    assert result.value == pytest.approx(np.max(values) if sense == "max" else np.min(values), rel=2e-6)
    assert result.x @ B @ result.x / (result.x @ W @ result.x) == pytest.approx(result.value)
    verdict = mo.verify(result.certificate, problem=problem)
    assert verdict.status == "optimal"
    assert verdict.solution["x"] == pytest.approx(result.x)


def test_constraints_with_constants_and_auxiliaries_hold_on_the_best_subset():
    B, W = sparse_components(6, 0)

    def stated(**options):
        problem = mo.FractionalProblem(B, W, **options)
        return problem.subject_to(cp.sum(problem.x) == 1, cp.max(problem.x) <= 0.4)

    def on(subset):
        problem = stated()
        return problem.subject_to([problem.x[i] == 0 for i in range(6) if i not in subset]).solve().value

    result = stated(max_nonzeros=3).solve()
    assert result.status == "optimal"
    assert result.value == pytest.approx(max(map(on, combinations(range(6), 3))), rel=2e-6)
    assert result.x.sum() == pytest.approx(1) and result.x.max() <= 0.4 + 1e-9
    assert np.count_nonzero(result.x) == 3
    assert stated(max_nonzeros=2).solve().status == "infeasible"
    assert not mo.verify(result.certificate, problem=stated(max_nonzeros=4))
    assert not mo.verify(result.certificate, problem=stated())


@pytest.mark.parametrize("limits", [{"time_limit": 0}, {"node_limit": 2}])
def test_a_stopped_search_has_a_solution_and_a_true_finite_bound(limits, branching):
    problem = mo.FractionalProblem(*sparse_components(30, 1), max_nonzeros=4)
    result, best = problem.solve(**limits), problem.solve()
    assert (result.status, best.status) == ("feasible", "optimal")
    top = eigh(*sparse_components(30, 1))[0][-1]
    assert result.value <= best.bound and best.value <= result.bound <= 1.01 * top
    assert "limit" in result.reason
    assert mo.verify(result.certificate).bound == pytest.approx(result.bound)


def test_a_short_search_with_no_nodes_has_a_finite_bound():
    B, W = sparse_components(10, 1)
    result = mo.FractionalProblem(B, W, max_nonzeros=2).solve(node_limit=0)
    assert result.value < result.bound <= 1.01 * eigh(B, W)[0][-1]
    assert mo.verify(result.certificate).bound == result.bound


def test_an_equality_may_leave_a_subset_no_point_but_zero():
    assert mo.FractionalProblem([[1]], [[1]], [[1]], sense="min").solve().status == "infeasible"


def test_equalities_that_no_subset_meets_are_screened_and_not_solved():
    equalities = np.random.default_rng(0).normal(size=(4, 30))
    result = mo.FractionalProblem(*sparse_components(30, 1), equalities, max_nonzeros=3).solve()
    assert result.status == mo.verify(result.certificate).status == "infeasible"
    assert len(result.certificate.parts) < 100


def test_forward_selection_goes_on_past_sizes_that_cannot_meet_the_equalities():
    equalities = np.random.default_rng(59).normal(size=(3, 20))
    result = mo.FractionalProblem(*sparse_components(20, 9), equalities, max_nonzeros=5).solve(node_limit=0)
    assert result.status == "feasible" and np.abs(equalities @ result.x).max() < 1e-9


def test_a_limit_that_the_best_of_all_keeps_needs_no_tree():
    B, W = sparse_components(40, 1)
    result = mo.FractionalProblem(B, W, max_nonzeros=36).solve()
    assert (result.status, result.nodes) == ("optimal", 0)
    assert result.value == pytest.approx(mo.FractionalProblem(B, W).solve().value)


def test_a_warm_start_is_the_first_solution():
    problem = mo.FractionalProblem(*sparse_components(30, 1), max_nonzeros=4)
    best = problem.solve()
    assert problem.solve(warm_start=best).progress[0].value == pytest.approx(best.value)


@pytest.mark.parametrize("seed", range(4))
def test_no_damage_proves_a_false_claim(seed, request):
    if seed % 2:
        request.getfixturevalue("branching")
    problem = mo.FractionalProblem(*sparse_components(10, seed), max_nonzeros=3)
    result, rng = problem.solve(), np.random.default_rng(seed)
    honest, lower = result.certificate, 0.99 * result.value
    for _ in range(150):
        arrays, parts = dict(honest.arrays), list(honest.parts)
        if rng.random() < 0.8:
            arrays = damaged_arrays(arrays, rng)
        else:
            at = rng.integers(len(parts))
            parts[at] = replace(parts[at], arrays=damaged_arrays(parts[at].arrays, rng))
        damaged = replace(honest, arrays=arrays, parts=tuple(parts))
        verdict = mo.verify(damaged, problem=problem)
        assert not verdict or (verdict.value <= result.bound and verdict.bound >= result.value)
        assert not mo.verify(replace(damaged, value=lower, bound=lower), problem=problem)


def test_the_exports_keep_the_limit(tmp_path):
    scip = pytest.importorskip("pyscipopt")
    problem = mo.FractionalProblem(*sparse_components(5, 2), max_nonzeros=2)
    best = problem.solve()
    assert best.value < 0.99 * mo.FractionalProblem(*sparse_components(5, 2)).solve().value

    problem.write(tmp_path / "p.npz")
    assert mo.FractionalProblem.load(tmp_path / "p.npz").solve().value == pytest.approx(best.value)
    problem.write(tmp_path / "p.lp")
    model = scip.Model()
    model.hideOutput()
    model.readProblem(str(tmp_path / "p.lp"))
    model.setParam("limits/gap", 1e-4)
    model.optimize()
    x = problem.from_export({variable.name: model.getVal(variable) for variable in model.getVars()})
    assert x == pytest.approx(best.x, abs=0.02)


@pytest.mark.parametrize("bad", [0, -1, 1.5, "2", True])
def test_a_limit_that_is_no_count_is_refused(bad):
    with pytest.raises(mo.InputError, match="max_nonzeros must be a whole number"):
        mo.FractionalProblem(np.eye(2), np.eye(2), max_nonzeros=bad)
