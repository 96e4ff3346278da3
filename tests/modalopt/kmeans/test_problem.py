from dataclasses import replace

import numpy as np
import pytest
from sklearn.datasets import load_iris

import modalopt as mo
from modalopt_solvers.certificate import Node
from modalopt_solvers.checker import check
from modalopt_solvers.checker.arithmetic import Ball
from modalopt_solvers.checker.kmeans.claim import check_proof
from modalopt_solvers.checker.tree import Rejected
from modalopt_solvers.forms.links import Links
from partitions import best_inertia, random_table
from tampering import damaged_arrays, damaged_proof

METRICS = ("wasserstein", "standardized", "mahalanobis")


def random_problem(seed):
    rng = np.random.default_rng(seed)
    n = int(rng.integers(4, 11))
    table, k = random_table(rng, n, 2), int(rng.integers(1, min(n, 4) + 1))
    must, cannot = (
        rng.permuted(np.tile(np.arange(n), (rng.integers(most) * (seed % 2), 1)), axis=1)[:, :2]
        for most in (3, 7)
    )
    problem = mo.KMeansProblem(table, k, METRICS[seed % 3], must_link=must, cannot_link=cannot)
    return problem, best_inertia(
        np.asarray(mo.pairwise_distances(table, metric=problem.metric, squared=True)), k, must, cannot
    )


@pytest.mark.parametrize("batch", range(3))
def test_small_tables_against_enumeration(batch):
    for seed in range(100 * batch, 100 * batch + 100):
        problem, optimum = random_problem(seed)
        method = {0: "subsets", 1: "subsets", 2: "sdp", 3: "spectral"}.get(seed % 11, "auto")
        result = problem.solve(method=method)
        assert result.bound <= optimum, seed
        assert result.value == pytest.approx(optimum, rel=1e-9, abs=1e-12), seed
        if optimum == np.inf:
            assert (result.status, result.labels) == ("infeasible", None), seed
        elif method in ("auto", "sdp"):
            assert result.status == "optimal", seed
        assert mo.verify(result.certificate, problem.table, exact=seed % 5 == 0).bound == result.bound, seed


@pytest.fixture(scope="module")
def proofs():
    """Leaves with cuts, trees of links, and subsets."""
    found = []
    for seed in range(60):
        problem, optimum = random_problem(seed)
        found.append(
            (problem.solve(gap=1e-8, method="subsets" if seed % 6 == 0 else "auto").certificate, optimum)
        )
    ring = mo.ModalTable.from_points(np.exp(2j * np.pi * np.arange(9) / 9).view(float).reshape(9, 2))
    found.append(
        (
            mo.KMeansProblem(ring, 2).solve().certificate,
            best_inertia(np.asarray(mo.pairwise_distances(ring, squared=True)), 2),
        )
    )
    assert {node.kind for certificate, _ in found for node in certificate.proof} >= {
        "link",
        "peng-wei",
        "empty",
        "subsets",
    }
    return found


def test_no_damaged_proof_passes_the_optimum(proofs):
    rng = np.random.default_rng(0)
    for certificate, optimum in proofs:
        arrays = {name: array for name, array in certificate.arrays.items() if name != "labels"}
        for _ in range(25 if optimum < np.inf else 0):
            proof = damaged_proof(certificate.proof, rng)
            false = replace(
                certificate, arrays=arrays, proof=proof, value=np.inf, bound=optimum * (1 + 1e-9) + 1e-12
            )
            assert not mo.verify(false).valid


def test_a_changed_problem_is_accepted_only_if_the_claim_still_holds(proofs):
    rng, accepted = np.random.default_rng(1), 0
    for certificate, _ in proofs:
        for _ in range(10 if "distances" in certificate.arrays else 0):
            arrays = damaged_arrays(certificate.arrays, rng)
            if check(replace(certificate, arrays=arrays)).valid:
                accepted += 1
                assert certificate.bound <= best_inertia(
                    arrays["distances"], int(arrays["k"]), arrays["must"], arrays["cannot"]
                )
    assert accepted > 20


def test_subsets_must_be_disjoint_and_euclidean():
    table = random_table(np.random.default_rng(1), 10, 2)
    certificate = mo.KMeansProblem(table, 2).solve(method="subsets").certificate
    assert certificate.proof.kind == "subsets"
    twice = Node("subsets", {}, certificate.proof.children[:1] * 2)
    assert "overlap" in mo.verify(replace(certificate, proof=twice)).reason
    stored = {**certificate.arrays, "distances": np.asarray(mo.pairwise_distances(table, squared=True))}
    assert "Euclidean" in mo.verify(replace(certificate, arrays=stored)).reason


def test_three_groups_that_are_not_all_apart_are_no_contradiction():
    links = Links.of(3, 2, np.zeros((0, 2), int), np.array([[0, 1], [1, 2]]))
    with pytest.raises(Rejected, match="contradictory"):
        check_proof(1 - np.eye(3), links, Node("empty", {"clique": np.arange(3)}), Ball)


def test_other_data_is_rejected_and_another_order_is_not():
    table = mo.datasets.flights()[:40]
    for method in ("auto", "subsets"):
        certificate = mo.KMeansProblem(table, 3, "standardized").solve(method=method).certificate
        assert mo.verify(certificate, table[::-1, ::-1]).valid
        assert not mo.verify(certificate, mo.datasets.flights()[1:41]).valid
        assert not mo.verify(certificate, table[:39]).valid


@pytest.mark.parametrize(
    ("k", "optimum"), [(2, 152.347951760358), (5, 46.4461820512821), (10, 25.8340548199725)]
)
def test_iris(k, optimum):
    result = mo.KMeansProblem(mo.ModalTable.from_points(load_iris().data), k).solve()
    assert result.status == "optimal" and result.value == pytest.approx(optimum, rel=1e-12)


@pytest.mark.parametrize("method", ["auto", "sdp"])
@pytest.mark.parametrize("metric", METRICS[1:])
def test_china(public_data, expected, metric, method):
    result = mo.KMeansProblem(mo.read(public_data / "china_stations.csv"), 5, metric).solve(method=method)
    assert result.status == "optimal"
    assert result.value == pytest.approx(expected["kmeans"]["china_stations"][f"{metric} k=5"], rel=1e-10)


def test_ruspini(public_data, expected):
    table = mo.read(public_data / "ruspini.csv")
    for k, optimum in expected["kmeans"]["ruspini"].items():
        result = mo.KMeansProblem(table, int(k)).solve()
        assert result.status == "optimal" and result.value == pytest.approx(optimum, rel=1e-12)


def test_a_large_table_is_embedded_and_bounded_by_subsets(tmp_path):
    rng = np.random.default_rng(0)
    table = mo.ModalTable.from_points(rng.normal(size=(2400, 3)) + 6 * np.eye(3)[rng.integers(3, size=2400)])
    result = mo.KMeansProblem(table, 3).solve(gap=0.01)
    assert (result.status, result.method) == ("optimal", "subsets")
    result.certificate.save(tmp_path / "proof.npz")
    assert mo.verify(tmp_path / "proof.npz").bound == result.bound
    assert not check(result.certificate).valid


def test_duplicates_end_at_once_with_inertia_zero():
    table = mo.ModalTable.from_intervals([[0]] * 3 + [[5]] * 3, [[1]] * 3 + [[6]] * 3)
    result = mo.KMeansProblem(table, 3).solve()
    assert (result.status, result.value, result.bound, len(set(result.labels))) == ("optimal", 0, 0, 3)


def test_an_odd_cycle_of_cannot_links_needs_three_clusters():
    table, cycle = mo.ModalTable.from_points(np.arange(3000.0)[:, None]), [(i, (i + 1) % 7) for i in range(7)]
    result = mo.KMeansProblem(table, 2, cannot_link=cycle).solve()
    assert result.status == "infeasible" and mo.verify(result.certificate).valid


def test_links_as_constraints_and_in_the_relaxation():
    table = mo.ModalTable.from_points([[0], [1], [10], [11]], units="abcd")
    problem = mo.KMeansProblem(table, 2)
    problem.subject_to(problem.together["b", "c"] == 1, problem.together["a", "b"] == 0)
    assert problem.solve().value == pytest.approx(546 / 9)
    assert problem.together.value[1].tolist() == [0, 1, 1, 1]
    assert 1 < problem.to_cvxpy().solve(solver="CLARABEL") <= 546 / 9 + 1e-5
    with pytest.raises(mo.InputError, match="only links"):
        problem.subject_to(problem.together[0].sum() <= 2)


def test_the_estimator_certifies_on_request():
    estimator = mo.WassersteinKMeans(10, n_init=1, certify=True).fit(load_iris().data)
    assert estimator.result_.status == "optimal" and estimator.inertia_ == pytest.approx(25.8340548199725)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"k": 5}, "at most 4"),
        ({"k": 0}, "k must"),
        ({"k": 2, "must_link": [(0, 9)]}, "must_link"),
        ({"k": 2, "cannot_link": [("z", 1)]}, "cannot_link"),
    ],
)
def test_bad_input(options, message):
    with pytest.raises(mo.InputError, match=message):
        mo.KMeansProblem(mo.ModalTable.from_points(np.eye(4)), **options)


@pytest.mark.parametrize(("apart", "scale"), [(100, 1), (3000, 1), (3, 1e55), (3, 1e-55)])
@pytest.mark.parametrize("method", ["auto", "subsets"])
def test_far_clusters_and_extreme_scales(apart, scale, method):
    points = np.random.default_rng(0).normal(size=(30, 2)) + apart * np.eye(3, 2)[np.arange(30) % 3]
    result = mo.KMeansProblem(mo.ModalTable.from_points(points * scale), 3).solve(method=method)
    assert result.gap < (1e-4 if method == "auto" else 0.3) and mo.verify(result.certificate).valid


def test_no_time_still_gives_a_partition_under_links():
    problem = mo.KMeansProblem(mo.datasets.flights(), 3, cannot_link=[(0, 1)])
    labels = problem.solve(time_limit=0).labels
    assert labels[0] != labels[1] and len(set(labels)) == 3
