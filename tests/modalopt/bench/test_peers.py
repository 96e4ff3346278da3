"""A peer that is wrong, or that fails for our own mistake, would flatter us."""

import itertools
import math
from dataclasses import replace

import numpy as np
import pytest

import modalopt as mo
from modalopt.bench import conic_peers, discriminants, enumeration, generators, kkt_peers, ours
from modalopt.bench.registry import Limits

LIMITS = Limits(1e-7, 60)


@pytest.mark.parametrize(
    "data", [discriminants.seeded(0, 3, 4), discriminants.seeded(0, 3, form="intervals")]
)
def test_the_peers_matrices_are_ours(data):
    ratio = mo.DiscriminantProblem(
        mo.ModalTable.from_quantiles(data.quantiles, data.levels), data.labels
    ).ratio()
    assert pytest.approx(ratio.B / ratio.W[0, 0], abs=1e-12) == data.B / data.W[0, 0]
    assert pytest.approx(ratio.W / ratio.W[0, 0], abs=1e-12) == data.W / data.W[0, 0]


@pytest.mark.parametrize("rules", [0, 1])
@pytest.mark.parametrize("peer", [conic_peers.scs_ratio, conic_peers.clarabel_ratio])
def test_a_relaxation_is_tight_on_an_easy_table(peer, rules):
    data = discriminants.seeded(0, 5, rules=rules)
    assert peer(data, LIMITS).bound == pytest.approx(ours.ratio(data, LIMITS, "auto").value, rel=1e-5)


@pytest.mark.parametrize("peer", [conic_peers.scs_ratio, conic_peers.clarabel_ratio])
def test_a_relaxation_that_proves_infeasibility_says_so(peer):
    only_zero = generators.Matrices(np.eye(2), np.eye(2), np.eye(2), np.zeros((0, 2)))
    assert peer(only_zero, LIMITS).bound == -math.inf


def test_the_relaxation_of_the_pentagon_misses_by_its_theta_number():
    bound = conic_peers.scs_ratio(generators.clique(0, "paley-5"), LIMITS).bound
    assert bound == pytest.approx(5 + math.sqrt(5) - 2, rel=1e-5)


def test_the_kmeans_peer_refines_a_bound_that_lies_above_a_partition(monkeypatch):
    solve = conic_peers._solve_in_cvxpy

    def coarse_at_first(problem, solver, accuracy, seconds):
        converged = solve(problem, solver, accuracy, seconds)
        if accuracy == 1e-4:
            problem._value *= 1.01
        return converged

    monkeypatch.setattr(conic_peers, "_solve_in_cvxpy", coarse_at_first)
    pairs = generators.Points(np.array([[0.0], [1], [9], [10]]), 2)
    assert conic_peers.kmeans(pairs, Limits(1e-4, 60), "SCS") == pytest.approx((1, 1), rel=1e-3)


@pytest.mark.parametrize(("solve", "module"), [(kkt_peers.highs, "scipy"), (kkt_peers.gurobi, "gurobipy")])
def test_the_kkt_program_improves_on_a_poor_start(monkeypatch, solve, module):
    pytest.importorskip(module)
    monkeypatch.setattr(kkt_peers, "_starts", lambda n: np.eye(1, n))
    B = np.array([[3.0, -9, -9], [-9, 2, 2], [-9, 2, 2]])  # The first coordinate is a local maximum.
    data = generators.Matrices(B, np.eye(3), np.zeros((0, 3)), np.zeros((0, 3)))
    assert kkt_peers.ratio(data, LIMITS, solve) == pytest.approx((4, 4))


@pytest.mark.parametrize(
    ("seed", "classes", "form"), [(0, 2, "intervals"), (1, 4, "shapes"), (2, 3, "histograms")]
)
def test_enumeration_finds_the_best_of_all_subsets(seed, classes, form, monkeypatch):
    monkeypatch.setattr(enumeration, "BATCH", 4)
    data = discriminants.seeded(seed, 6, classes, form)
    values = [
        ours.ratio(replace(data, quantiles=data.quantiles[:, subset]), LIMITS, "auto").value
        for subset in itertools.combinations(range(6), 3)
    ]
    found = enumeration.best_subset(replace(data, max_variables=3), LIMITS)
    assert found == pytest.approx((max(values), max(values)), rel=1e-6)


def test_enumeration_meets_each_subset_once(monkeypatch):
    monkeypatch.setattr(enumeration, "BATCH", 4)
    met = [tuple(subset) for batch in enumeration._subsets(7, 4) for subset in batch]
    assert met == [subset for size in range(1, 5) for subset in itertools.combinations(range(7), size)]
