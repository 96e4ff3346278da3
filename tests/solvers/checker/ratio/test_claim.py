from dataclasses import replace

import numpy as np
import pytest

from modalopt_solvers.certificate import Certificate, Node
from modalopt_solvers.checker import check
from modalopt_solvers.ratio.inputs import make_ratio
from modalopt_solvers.ratio.solve import solve
from ratios import HARD, enumerated, random_problem
from tampering import damaged_arrays, damaged_proof, with_levels


def solved(seed, method="auto"):
    return solve(make_ratio(*random_problem(seed)), method=method).certificate


def without_solution(certificate, bound, proof):
    arrays = {name: array for name, array in certificate.arrays.items() if name != "x"}
    return replace(certificate, value=-np.inf, bound=bound, arrays=arrays, proof=proof)


def changed(certificate, **arrays):
    return replace(certificate, arrays={**certificate.arrays, **arrays})


@pytest.fixture(scope="module")
def certificates():
    """Every kind of node and of reduction."""
    found = [solved(seed, method) for seed in range(1, 60) if seed % 7 for method in ("auto", "sdp")]
    horn = make_ratio(*HARD["horn"][:2])
    found += [
        solve(horn, method=method, gap=1e-2).certificate for method in ("hyperplanes", "faces", "directions")
    ]
    assert {node.kind for c in found for node in c.proof} >= {"products", "directions", "faces", "hyperplane"}
    assert {name for c in found for name in c.arrays} >= {"kept", "pivots", "basis"}
    return found


@pytest.mark.parametrize("exact", [False, True])
def test_no_damaged_proof_gives_a_level_below_the_optimum(certificates, exact):
    rng = np.random.default_rng(0)
    for certificate in certificates:
        if not 1e-6 < certificate.value < np.inf:
            continue
        for attempt in range(2 if exact else 12):
            level = certificate.value * (1 - 10 ** rng.uniform(-7, -1))
            proof = with_levels(certificate.proof, level)
            false = without_solution(certificate, level, damaged_proof(proof, rng) if attempt else proof)
            assert not check(false, exact=exact).valid


def test_a_changed_problem_is_accepted_only_if_the_claim_still_holds(certificates):
    rng, accepted = np.random.default_rng(1), 0
    for certificate in certificates:
        for _ in range(8):
            other = without_solution(certificate, certificate.bound, certificate.proof)
            other = replace(other, arrays=damaged_arrays(other.arrays, rng))
            if not check(other).valid or other.bound == np.inf:
                continue
            B, W, A, G, signed = (other.arrays[name] for name in ("B", "W", "A", "G", "signed"))
            if signed.all() and np.linalg.eigvalsh(W)[0] > -1e-14:
                accepted += 1
                assert enumerated(B, W, A, G) <= other.bound
    assert accepted > 20


def test_a_changed_claim_is_rejected(certificates):
    for certificate in certificates:
        assert check(certificate).valid
        assert not check(replace(certificate, bound=np.nan)).valid
        assert not check(replace(certificate, value=np.nan)).valid
        if 1e-6 < certificate.value < np.inf:
            assert not check(replace(certificate, bound=certificate.value * (1 - 1e-9))).valid
            assert not check(replace(certificate, value=certificate.value * (1 + 1e-7))).valid
            assert not check(replace(certificate, value=np.inf, bound=np.inf)).valid
            assert not check(changed(certificate, x=-certificate.arrays["x"])).valid


def claim(B, W, value, bound, proof, x=None, A=None, G=None, **steps):
    arrays = make_ratio(B, W, A, G).arrays() | steps | ({} if x is None else {"x": np.array(x, float)})
    return Certificate("ratio", value, bound, arrays, proof)


def leaf(**arrays):
    return Node("products", {name: np.array(array) for name, array in arrays.items()})


def test_a_small_residual_is_not_feasibility():
    near = claim(
        np.diag([1, 9, 9]), np.eye(3), 9, np.inf, Node("open"), [0, 1, 1], [[0, 1, -1], [0, 1, -1 + 1e-10]]
    )
    assert "no exactly feasible point" in check(near).reason
    assert check(changed(near, A=near.arrays["A"][:1])).valid


def test_a_broken_inequality_is_rejected():
    broken = claim(np.diag([1, 9]), np.eye(2), 9, np.inf, Node("open"), [0, 1], G=[[1, -1]])
    assert "no exactly feasible point" in check(broken).reason


def test_negative_multipliers_cannot_hide_a_better_point():
    false = claim(
        [[1, 1], [1, 1]],
        np.eye(2),
        -np.inf,
        1.5,
        leaf(level=1.5, among=[0, 1], products=[[0, -0.6], [-0.6, 0]]),
    )
    assert "negative" in check(false).reason


def test_free_coordinates_take_no_multipliers():
    signed = claim(
        [[1, -1], [-1, 1]],
        np.eye(2),
        -np.inf,
        1.5,
        leaf(level=1.5, among=[0, 1], products=[[0, 0.6], [0.6, 0]]),
    )
    assert check(signed).valid
    assert not check(changed(signed, signed=np.array([True, False]))).valid


def test_farkas_must_hold_strictly():
    """x = (1, 1) is feasible, although the rows add up to exactly 0."""
    products = 1e6 * (1 - np.eye(2))
    empty = claim(
        np.eye(2), np.eye(2), -np.inf, -np.inf, leaf(among=[2, 3], products=products), G=[[1, -1], [-1, 1]]
    )
    assert not check(empty).valid and not check(empty, exact=True).valid


def test_one_direction_does_not_stand_for_its_opposite():
    certificate = solve(make_ratio([[4, -2], [-2, 1]], np.eye(2)), method="directions").certificate
    arrays = certificate.proof.arrays
    mirrored = {**arrays, "witnesses": arrays["witnesses"][[0, 0]], "level": np.array(2.0)}
    assert check(certificate).valid
    for witnesses in (arrays["witnesses"][[0, 0]], arrays["witnesses"][[1, 1]]):
        proof = Node("directions", {**mirrored, "witnesses": witnesses})
        assert not check(without_solution(certificate, 2.0, proof)).valid


def test_a_missing_branch_is_named(certificates):
    split, faces, cover = certificates[-3:]
    assert (
        "branch is missing"
        in check(replace(split, proof=replace(split.proof, children=split.proof.children[:1]))).reason
    )
    short = {
        name: array[:-1] if name in ("ends", "middles") else array
        for name, array in cover.proof.arrays.items()
    }
    assert "branch is missing" in check(replace(cover, proof=Node("directions", short))).reason
    short = {**faces.proof.arrays, "witnesses": faces.proof.arrays["witnesses"][1:]}
    assert "face is missing" in check(replace(faces, proof=Node("faces", short))).reason


def test_a_nearly_null_direction_cannot_be_dropped():
    W = np.array([[1, -1], [-1, 1 + 1e-10]])
    steps = {
        "kept": [True, False],
        "involved": [True, True],
        "signs": [False, False],
        "inequalities": np.zeros(0, bool),
    }
    false = claim(
        np.diag([0, 1e-9]), W, -np.inf, 1, leaf(level=1.0), **{k: np.array(v) for k, v in steps.items()}
    )
    assert "not null" in check(false).reason


@pytest.mark.parametrize("exact", [False, True])
def test_the_scale_of_x_changes_no_value(exact):
    for size in (1e-162, 1e160):
        stated = claim([[2, 1], [1, 2]], np.eye(2), 3, np.inf, Node("open"), [size, size])
        assert check(stated, exact=exact).value == pytest.approx(3)
        assert not check(replace(stated, value=np.inf), exact=exact).valid
    negative = changed(replace(stated, value=np.inf), W=-np.eye(2))
    assert "negative" in check(negative, exact=exact).reason
