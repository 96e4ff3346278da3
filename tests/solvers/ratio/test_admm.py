"""Our own splitting for the relaxation: its parts against linear algebra, and its proofs against other methods."""

import itertools
import time
from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import brentq

import modalopt as mo
from modalopt.bench.discriminants import seeded
from modalopt_solvers.checker import check
from modalopt_solvers.clock import OutOfTime, until
from modalopt_solvers.options import Options
from modalopt_solvers.ratio import subspace as subspaces
from modalopt_solvers.ratio.bounds import admm, sdp
from modalopt_solvers.ratio.bounds.anchors import on_simplices
from modalopt_solvers.ratio.bounds.splitting import Blocks, Splitting
from modalopt_solvers.ratio.inputs import make_ratio
from modalopt_solvers.ratio.solve import solve
from modalopt_solvers.ratio.subspace import Subspace
from ratios import HARD, clique_problem, enumerated, random_problem


def discriminant(data):
    return mo.DiscriminantProblem(mo.ModalTable.from_quantiles(data.quantiles, data.levels), data.labels)


@pytest.fixture
def no_scs(monkeypatch):
    monkeypatch.setattr(sdp, "_relax", None)


@pytest.fixture
def steps(monkeypatch):
    made, step = [], Splitting.step
    monkeypatch.setattr(Splitting, "step", lambda *given, **named: made.append(1) or step(*given, **named))
    return made


@pytest.mark.parametrize("renewed", [False, True])
def test_a_subspace_finds_the_lowest_eigenvalues_beside_those_excluded(renewed):
    rng = np.random.default_rng(0)
    axes = np.linalg.qr(rng.normal(size=(60, 60))).Q.astype(np.float32)
    values = np.r_[-5, -1, -0.5, np.linspace(1, 3, 57)].astype(np.float32)
    matrix = axes * values @ axes.T
    # Other eigenvectors have no residual, so steps alone would not be sure to leave them.
    start = axes[:, -6:] if renewed else rng.normal(size=(60, 6)).astype(np.float32)
    subspace = Subspace(start, axes[:, :1], np.copy)
    if renewed:
        subspace.renew(matrix)
    for _ in range(1 if renewed else 15):
        found = subspace.step(matrix)
        subspace.keep(2)
    assert found[:2] == pytest.approx([-1, -0.5], abs=1e-4)


def test_a_large_subspace_is_renewed_in_steps_that_can_be_stopped():
    values = np.r_[-1, -0.1, np.linspace(0.01, 3, subspaces.LARGEST_REDUCED)].astype(np.float32)
    matrix, axes = np.diag(values), np.eye(len(values), 8, dtype=np.float32)
    subspace = Subspace(axes[:, 2:], axes[:, :1], np.copy)
    subspace.renew(matrix)
    assert subspace.step(matrix)[0] == pytest.approx(-0.1, abs=5e-3)
    with until(0), pytest.raises(OutOfTime):
        subspace.renew(matrix)


def test_blocks_act_as_the_whole_matrix():
    rng, blocks = np.random.default_rng(0), Blocks(mirrored=True)
    parts = rng.normal(size=(2, 4, 4))
    whole = blocks.whole(parts + parts.mT)
    pairs = [np.linalg.eigh(block) for block in blocks.of(blocks.parts(whole))]
    vectors = blocks.unfold([pair.eigenvectors for pair in pairs])
    assert vectors * np.concatenate([pair.eigenvalues for pair in pairs]) @ vectors.T == pytest.approx(whole)


def test_random_problems_against_enumeration():
    proved = 0
    for seed in range(30):
        problem = random_problem(seed)
        optimum = enumerated(*problem)
        result = solve(make_ratio(*problem), method="admm", options=Options(node_limit=4))
        assert result.bound >= optimum * (1 - 1e-12), seed
        assert check(result.certificate, exact=True).valid, seed
        proved += result.status != "feasible"
    assert proved >= 27


def test_branching_closes_what_the_relaxation_leaves():
    result = solve(make_ratio(*HARD["horn"][:2]), method="admm", gap=1e-2)
    assert result.status == "optimal" and result.bound >= 5
    assert result.certificate.proof.kind == "hyperplane" and check(result.certificate, exact=True).valid


@pytest.mark.parametrize("seed", range(6))
def test_the_optimum_is_that_of_a_cover(seed):
    problem = discriminant(seeded(seed, 20, classes=5))
    result, covered = problem.solve(method="admm"), problem.solve(method="directions")
    assert result.status == covered.status == "optimal"
    assert result.value == pytest.approx(covered.value, rel=1e-6)


def test_many_classes_are_proved_in_few_steps(no_scs, steps):
    kinds = set()
    for seed in range(8):
        data = seeded(seed, 60, classes=12)
        table = mo.ModalTable.from_quantiles(data.quantiles, data.levels)
        result = mo.DiscriminantProblem(table, data.labels).solve()
        assert (result.status, result.method) == ("optimal", "admm")
        assert mo.verify(result.certificate, table, data.labels).valid
        kinds.add(result.certificate.proof.kind)
    assert kinds == {"products", "hyperplane"} and len(steps) < 3000


def test_equalities_and_inequalities(no_scs):
    result = solve(make_ratio(*seeded(0, 50, classes=10, rules=3)))
    assert (result.status, result.method) == ("optimal", "admm") and check(result.certificate).valid


def test_tight_inequalities_that_depend_on_each_other(no_scs):
    problem = discriminant(seeded(0, 50, classes=10))
    problem.subject_to(problem.a[1:] <= problem.a[:-1])
    result = problem.solve(method="admm")
    assert (result.status, result.nodes) == ("optimal", 1) and not result.x[48:50].any()


@pytest.mark.parametrize("change", ["points", "repeats"])
def test_free_coordinates_and_a_singular_w(change):
    data = seeded(0, 80, classes=10)
    data.quantiles[:, :5] = data.quantiles[:, :5, 5:6] if change == "points" else data.quantiles[:, -5:]
    result = discriminant(data).solve(method="admm", node_limit=20)
    assert (result.status, result.method) == ("optimal", "admm")


def test_the_moments_lead_to_a_maximum_that_the_first_climb_missed():
    problems = (discriminant(seeded(seed, 30, classes=12)) for seed in itertools.count())
    pairs = ((each.solve(method="admm", node_limit=0), each.solve(method="admm")) for each in problems)
    assert any(final.value > 1.001 * first.value for first, final in itertools.islice(pairs, 20))


def test_a_solve_that_is_cut_short_keeps_a_bound_from_its_multipliers(steps, monkeypatch):
    ratio = make_ratio(*HARD["paley17"][:2])
    spectral = solve(ratio, time_limit=0)
    monkeypatch.setattr(time, "monotonic", lambda: float(len(steps)))
    result = solve(ratio, method="admm", time_limit=300)
    assert result.status == "feasible" and len(steps) <= 300
    assert HARD["paley17"][2] <= result.bound < spectral.bound and check(result.certificate).valid


def test_a_solve_that_runs_out_of_time_in_the_root_keeps_a_bound_from_its_multipliers(steps, monkeypatch):
    problem = discriminant(seeded(207, 170, classes=10))
    spectral, whole = problem.solve(node_limit=0), problem.solve()
    steps.clear()
    monkeypatch.setattr(time, "monotonic", lambda: float(len(steps)))
    cut = problem.solve(time_limit=35)
    assert (cut.status, cut.method, cut.nodes) == ("feasible", "admm", 1)
    assert whole.value <= cut.bound < spectral.bound / 1.5 and check(cut.certificate).valid


def test_a_long_root_has_a_bound_by_the_time_of_ctrl_c(monkeypatch):
    def interrupt(progress):
        if progress.bound < 1.2 * progress.value:
            raise KeyboardInterrupt

    monkeypatch.setattr(admm, "ROUNDS_PER_SECOND", 0)
    monkeypatch.setattr(admm._Tree, "_searching", None)  # It would follow the root's rounds.
    result = solve(make_ratio(*HARD["hamming6-4"][:2]), method="admm", callback=interrupt)
    assert (result.status, result.method, result.nodes) == ("feasible", "admm", 1)
    assert result.bound >= HARD["hamming6-4"][2] and check(result.certificate).valid


@pytest.mark.parametrize("name", ["hamming6-4", "johnson8-2-4", "johnson8-4-4"])
def test_many_tied_maxima_need_no_split(name):
    words = [word for word in range(256) if word.bit_count() == 4]
    B, W, optimum = HARD.get(name) or clique_problem(lambda u, v: (u ^ v).bit_count() > 3, words, 14)
    result = solve(make_ratio(B, W), method="admm", options=Options(node_limit=1))
    assert result.status == "optimal" and result.value == pytest.approx(optimum, rel=1e-12)


def test_a_long_tree_proves_wider_gaps_on_its_way(monkeypatch):
    monkeypatch.setattr(admm, "ROUNDS_PER_SECOND", 0)
    monkeypatch.setattr(admm, "GROWTH", 2)
    result = solve(make_ratio(*HARD["horn"][:2]), method="admm", gap=1e-3)
    bounds = {step.bound for step in result.progress if step.bound < 5.5}
    assert result.status == "optimal" and len(bounds) >= 3 and min(bounds) >= 5


def test_a_named_conic_solver_gets_the_relaxations(steps):
    result = discriminant(seeded(0, 30, classes=20)).solve(conic_solver="SCS", gap=1e-3)
    assert result.status == "optimal" and not steps


def test_rows_are_projected_on_their_simplices():
    rng = np.random.default_rng(0)
    rows, weights, totals = rng.normal(size=(8, 6)), rng.uniform(1e-2, 1, 6), rng.uniform(0, 2, 8)
    rows[0, :3] = rows[1] = -np.inf
    totals[2] = 0
    found = on_simplices(rows, weights, totals)
    assert not found[0, :3].any() and not found[1].any()
    for index in [0, *range(2, 8)]:
        shift = brentq(
            lambda t, i=index: np.maximum(rows[i] - t * weights, 0) @ weights - totals[i] - 1e-14, -1e4, 1e4
        )
        assert found[index] == pytest.approx(np.maximum(rows[index] - shift * weights, 0), abs=1e-2)
        assert found[index] @ weights == pytest.approx(totals[index], abs=1e-12)


def test_a_flat_ridge_with_tiny_slacks(no_scs):
    result = discriminant(seeded(2, 250, classes=10)).solve(node_limit=15)
    assert (result.status, result.method) == ("optimal", "admm")


@pytest.mark.parametrize(("seed", "classes"), [(11, 8), (12, 12)])
def test_nearly_collinear_variables(no_scs, seed, classes):
    result = discriminant(seeded(seed, 100, classes, "collinear")).solve(method="admm", node_limit=8)
    assert result.status == "optimal" and check(result.certificate).valid


def test_far_more_variables_than_units(no_scs):
    data = seeded(0, 100, classes=8)
    result = discriminant(replace(data, quantiles=data.quantiles[:26], labels=data.labels[:26])).solve(
        node_limit=8
    )
    assert (result.status, result.method) == ("optimal", "admm") and check(result.certificate).valid


def test_a_continuum_of_maxima():
    result = solve(make_ratio(*HARD["horn"][:2]), method="admm", options=Options(node_limit=200))
    assert result.status == "optimal" and check(result.certificate, exact=True).valid


def test_a_node_limit_leaves_the_bound_of_the_open_nodes():
    problem = discriminant(seeded(207, 170, classes=10))
    cut, whole = problem.solve(node_limit=2), problem.solve()
    assert cut.status == "feasible" and whole.status == "optimal"
    assert whole.value <= cut.bound < 1.1 * whole.value and check(cut.certificate).valid


def test_the_path_does_not_depend_on_the_clock(monkeypatch):
    problem = discriminant(seeded(207, 170, classes=10))
    first, ticks = problem.solve(time_limit=None), itertools.count()
    monkeypatch.setattr(time, "monotonic", lambda: float(next(ticks)))
    second = problem.solve(time_limit=None)
    assert first.nodes == second.nodes > 2 and np.array_equal(first.x, second.x)


@pytest.mark.parametrize("seed", [2, 4])
def test_a_tiny_gap_is_not_lost_to_a_leaf_without_room_for_rounding(seed):
    result = discriminant(seeded(seed, 100, classes=10)).solve(gap=1e-10, method="admm", node_limit=10)
    assert result.status == "optimal" and check(result.certificate).valid
