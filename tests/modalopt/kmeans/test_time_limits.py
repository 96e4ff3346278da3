"""Solves that are cut short at a chosen reading of a fake clock, and the quick ways that they then take."""

import time
from itertools import count

import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment

import modalopt as mo
from modalopt.curves import dense
from modalopt.kmeans.space import GRAM_LIMIT
from modalopt_solvers import clock
from modalopt_solvers.checker.kmeans import peng_wei
from modalopt_solvers.checker.kmeans.claim import LEAVES
from modalopt_solvers.convex import assignment, flow
from modalopt_solvers.forms.links import Links
from modalopt_solvers.kmeans.bounds import admm, batches, cuts, relaxation, sdp
from modalopt_solvers.kmeans.local import lloyd, starts
from modalopt_solvers.kmeans.local.colouring import colour
from rationals import awkward_table

NO_PAIRS = np.zeros((0, 2), np.int64)


def normal(*shape):
    return np.random.default_rng(0).normal(size=shape)


def points(n, d=2):
    return mo.ModalTable.from_points(normal(n, d))


@pytest.fixture
def short_steps(monkeypatch):
    """Each reading of the clock takes 10 ms, and small problems are cut into blocks as large ones are."""
    readings = count()
    monkeypatch.setattr(time, "monotonic", lambda: next(readings) / 100)
    for module in (clock, flow):
        monkeypatch.setattr(module, "STEPS_PER_BLOCK", 5000)
    for module in (starts, lloyd):
        monkeypatch.setattr(module, "ALWAYS_DONE", 0)
    monkeypatch.setattr(batches, "PASSES", batches.PASSES[:2])  # By this clock, the finest take no longer.
    monkeypatch.setattr(assignment, "ALWAYS_FINISHED", 0)


PROBLEMS = {
    "many clusters": lambda: mo.KMeansProblem(points(3000), 400),
    "samples": lambda: mo.KMeansProblem(points(25_000), 3),
    "ragged": lambda: mo.KMeansProblem(awkward_table("ragged", n=GRAM_LIMIT + 600), 20),
    "links": lambda: mo.KMeansProblem(points(1200), 4, must_link=[(0, 1)], cannot_link=[(1, 2), (2, 3)]),
    "identical": lambda: mo.KMeansProblem(mo.ModalTable.from_points(np.ones((1200, 2))), 50),
}


@pytest.mark.parametrize("limit", [0, 0.5, 4])
@pytest.mark.parametrize("name", PROBLEMS)
def test_k_means_stops_with_a_valid_result(name, limit, short_steps):
    problem = PROBLEMS[name]()
    result = problem.solve(time_limit=limit, n_jobs=1)
    assert len(set(result.labels)) == problem.k and mo.verify(result.certificate).valid


def test_halving_is_near_a_local_optimum():
    x = normal(5000, 2)
    halved = lloyd.kmeans(x, 64, restarts=0, start=starts.halved(x, np.zeros(5000, int), 64), deadline=0)
    assert halved.inertia < 1.5 * lloyd.kmeans(x, 64, restarts=1).inertia


def test_blocks_do_not_change_a_search(monkeypatch):
    whole = lloyd.kmeans(normal(500, 3), 7)
    monkeypatch.setattr(clock, "STEPS_PER_BLOCK", 1000)
    assert np.array_equal(lloyd.kmeans(normal(500, 3), 7).labels, whole.labels)


def test_a_press_in_the_first_descent_keeps_its_labels(monkeypatch):
    def pressed(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(lloyd, "sweep", pressed)
    result = mo.KMeansProblem(points(1200), 3).solve()
    assert result.interrupted and result.status == "feasible" and mo.verify(result.certificate).valid


def test_no_leaf_of_a_tree_is_checked_twice(monkeypatch):
    checked = []
    monkeypatch.setitem(
        LEAVES, "peng-wei", lambda *leaf: checked.append(leaf[2]) or peng_wei.check_leaf(*leaf)
    )
    monkeypatch.setattr("modalopt_solvers.branching.SECONDS_BETWEEN_CHECKS", 0)
    monkeypatch.setattr("modalopt_solvers.branching.CHECKS_BETWEEN_CHECKS", 0)
    monkeypatch.setattr(admm, "STEPS", 1)  # A weak solver, which must branch.
    result = mo.KMeansProblem(points(18, 4), 5).solve(method="admm")
    assert result.certificate.proof.kind == "link"
    assert len(checked) == len(set(map(id, checked)))
    assert mo.verify(result.certificate).valid


@pytest.mark.parametrize("rank", [1, 4])
def test_a_few_eigenvectors_give_the_whole_projection(rank, monkeypatch):
    x = normal(160, 160)
    relaxed = relaxation.Relaxation(np.zeros((160, 160)), Links.of(160, 4, NO_PAIRS, NO_PAIRS))
    matrices = [(x + x.T) * scale for scale in (1, 1e-3, 0)]
    partial = [admm._nearest_projection(relaxed, matrix, rank)[0] for matrix in matrices]
    monkeypatch.setattr(relaxation, "PARTIAL_SIZE", 1000)
    for matrix, found in zip(matrices, partial, strict=True):
        assert found == pytest.approx(admm._nearest_projection(relaxed, matrix, rank)[0], abs=1e-9)


def test_the_worst_cuts_are_found(monkeypatch):
    z = np.random.default_rng(0).random((140, 140))
    z = z + z.T + 0.5 * np.eye(140)
    excess, third = np.zeros(z.shape), np.zeros(z.shape, np.int64)
    cuts._worst_thirds(z, 0, 140, excess, third)
    gains = z[:, None] - z
    each = np.arange(140)
    gains[each, :, each] = gains[:, each, each] = 0
    worst = z - z.diagonal()[:, None] + gains.max(axis=2)
    counts = (worst > 1e-3) & (z > 0.1) & ~np.eye(140, dtype=bool)
    assert counts.any() and excess[counts] == pytest.approx(worst[counts])


def test_a_large_planted_colouring_is_found():
    rng = np.random.default_rng(0)
    classes, pairs = rng.integers(3, size=600), rng.integers(600, size=(3600, 2))
    apart = pairs[classes[pairs[:, 0]] != classes[pairs[:, 1]]]
    labels = colour(Links.of(600, 3, NO_PAIRS, apart), clock.Clock(0, None))
    assert set(labels) == {0, 1, 2} and (labels[apart[:, 0]] != labels[apart[:, 1]]).all()


def test_distances_in_blocks_are_the_same_and_symmetric(monkeypatch):
    table = points(50, 7)
    whole, across = mo.pairwise_distances(table), mo.AssignmentProblem(table, table[:9]).cost
    monkeypatch.setattr(dense, "_BLOCK_PRODUCTS", 2000)
    parts = np.asarray(mo.pairwise_distances(table))
    assert np.array_equal(parts, parts.T) and parts == pytest.approx(np.asarray(whole))
    assert mo.AssignmentProblem(table, table[:9]).cost == pytest.approx(across)


def test_rounds_of_scs_in_another_process(monkeypatch):
    monkeypatch.setattr(sdp, "MOST_IN_PROCESS", 0)
    result = mo.KMeansProblem(points(12), 3).solve(method="sdp", gap=0.01)
    assert (result.status, result.method) == ("optimal", "sdp")


def test_highs_in_another_process(monkeypatch):
    monkeypatch.setattr(assignment, "MOST_COSTS_IN_PROCESS", 0)
    problem = mo.AssignmentProblem(points(30), points(5), max_size=6)
    assert problem.solve(method="cvxpy").value == pytest.approx(problem.solve().value)


@pytest.mark.parametrize("ties", [False, True])
@pytest.mark.parametrize(("n", "k"), [(2100, 3), (600, 10), (200, 50), (40, 40)])
def test_the_flow_matches_the_hungarian_method(n, k, ties):
    cost = np.square(normal(n, 1) - normal(1, k) - 1) + normal(n, k) ** 2
    cost = cost.round() if ties else cost
    copies = np.repeat(cost, n // k, axis=1)
    found = flow.assign(cost, max_size=n // k)
    assert set(np.bincount(found.labels)) == {n // k}
    assert cost[np.arange(n), found.labels].sum() == pytest.approx(
        copies[linear_sum_assignment(copies)].sum()
    )


@pytest.mark.parametrize("sizes", [{"max_size": 70}, {"min_size": 65}, {"min_size": 50, "max_size": 90}])
def test_an_unfinished_assignment_brackets_the_optimum_ever_closer(sizes, short_steps):
    problem = mo.AssignmentProblem(points(2100), mo.ModalTable.from_points(normal(30, 2) + 2), **sizes)
    *unfinished, best = results = [problem.solve(time_limit=limit) for limit in (0, 1, 10, None)]
    assert best.status == "optimal" and unfinished[0].status == "feasible"
    assert all(mo.verify(result.certificate).valid for result in results)
    assert all(result.bound <= best.value <= result.value * (1 + 1e-6) for result in unfinished)
    assert unfinished[0].bound < unfinished[-1].bound
    bounds = [report.bound for report in best.progress]
    assert len(bounds) > 2 and bounds[0] < bounds[-1]
