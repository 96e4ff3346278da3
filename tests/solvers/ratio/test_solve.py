import numpy as np
import pytest

from modalopt_solvers.checker import check
from modalopt_solvers.errors import InputError
from modalopt_solvers.ratio.inputs import make_ratio
from modalopt_solvers.ratio.projection import Projector
from modalopt_solvers.ratio.solve import solve
from ratios import HARD, enumerated, random_problem

SCALING_TRAP = np.array([[2, -1, -1], [-1, 2, 1], [-1, 1, 2]])


@pytest.mark.parametrize("batch", range(10))
def test_random_problems_against_enumeration(batch):
    for seed in range(50 * batch, 50 * batch + 50):
        _, W, A, G = problem = random_problem(seed)
        optimum = enumerated(*problem)
        for method in ("dinkelbach", "sdp", "directions", "auto"):
            result = solve(make_ratio(*problem), method=method)
            assert result.bound >= optimum * (1 - 1e-12), (seed, method)
            assert result.value <= optimum + 1e-7 * abs(optimum) + 1e-12 or result.value == optimum, (
                seed,
                method,
            )
            assert check(result.certificate).bound == result.bound, (seed, method)
        assert result.status == {np.inf: "unbounded", -np.inf: "infeasible"}.get(optimum, "optimal"), seed
        assert result.value == pytest.approx(optimum, rel=1e-6, abs=1e-12), seed
        assert check(result.certificate, exact=True).valid, seed
        if result.status == "optimal":
            x = result.x
            assert x.min() >= 0
            assert x @ W @ x == pytest.approx(1, rel=1e-4)
            assert np.all(np.abs(A @ x) <= 1e-9 * np.abs(A) @ x) and np.all(G @ x >= -1e-9 * np.abs(G) @ x)


@pytest.mark.parametrize("name", HARD)
def test_clique_problems_are_proved(name):
    B, W, optimum = HARD[name]
    result = solve(make_ratio(B, W))
    assert result.status == "optimal"
    assert result.value == pytest.approx(optimum, rel=1e-12)
    assert optimum <= result.bound <= optimum * (1 + 1e-6)


@pytest.mark.parametrize(("name", "gap"), [("johnson8-2-4", 0), ("hamming6-4", 0), ("horn", 0.0472)])
def test_doubly_nonnegative_bound(name, gap):
    result = solve(make_ratio(*HARD[name][:2]), method="sdp")
    assert result.method == "sdp"
    assert result.status == ("feasible" if gap else "optimal")
    assert result.gap == pytest.approx(gap, abs=5e-4)


def test_hyperplanes_close_what_the_relaxation_leaves():
    result = solve(make_ratio(*HARD["horn"][:2]), method="hyperplanes", gap=1e-3)
    assert result.status == "optimal" and result.bound >= 5
    assert result.certificate.proof.kind == "hyperplane"
    assert check(result.certificate, exact=True).valid


@pytest.mark.parametrize("method", ["auto", "dinkelbach", "sdp", "directions"])
@pytest.mark.parametrize("s", [1, 100, 1000])
def test_bad_scaling(method, s):
    D = np.diag([1 / s, 1, s])
    result = solve(make_ratio(D @ SCALING_TRAP @ D, D @ D), method=method)
    assert result.value == pytest.approx(3, rel=1e-12) and result.bound >= 3
    assert result.status == "optimal" or method == "dinkelbach"


def test_nearly_dependent_equalities_both_count():
    result = solve(make_ratio(np.diag([1, 9, 9]), np.eye(3), [[0, 1, -1], [0, 1, -1 + 1e-10]]))
    assert (result.status, result.value) == ("optimal", 1)


def test_an_equality_that_repeats_others_to_rounding_does_not_count():
    rows = np.array([[0.1, -0.3, 0.7, -0.2], [0.3, 0.1, -0.9, 0.4]])
    B = np.diag([1.0, 2, 3, 4])
    repeated = solve(make_ratio(B, np.eye(4), [*rows, 0.1 * rows[0] + 0.7 * rows[1]]))
    assert repeated.status == "optimal"
    assert repeated.value == pytest.approx(enumerated(B, np.eye(4), rows, rows[:0]))


def test_no_signal_is_an_optimum_of_zero():
    result = solve(make_ratio(np.zeros((3, 3)), np.eye(3)))
    assert (result.status, result.value) == ("optimal", 0)


def test_no_variance_is_infeasible():
    assert solve(make_ratio(np.zeros((2, 2)), np.zeros((2, 2)))).status == "infeasible"


def test_a_null_direction_that_is_not_exact_gets_the_value_and_no_false_bound():
    rng = np.random.default_rng(0)
    data = rng.normal(size=(9, 3))
    data = np.column_stack([data, -data @ [0.1, 0.7, 0.3]])
    result = solve(make_ratio(data[:3].T @ data[:3], data[3:].T @ data[3:]), time_limit=2)
    free = np.linalg.eigvals(
        np.linalg.solve(data[3:, :3].T @ data[3:, :3], data[:3, :3].T @ data[:3, :3])
    ).max()
    assert result.value == pytest.approx(free, rel=1e-6)
    assert result.bound >= result.value and check(result.certificate).valid


def test_no_time_still_gives_a_solution_and_a_bound():
    B, W, optimum = HARD["paley17"]
    result = solve(make_ratio(B, W), time_limit=0)
    assert result.status == "feasible" and result.value <= optimum <= result.bound < np.inf
    assert check(result.certificate).valid


def test_ctrl_c_returns_the_best_so_far(monkeypatch):
    calls, project = iter(range(30)), Projector.__call__

    def interrupted(*arguments):
        if next(calls, None) is None:
            raise KeyboardInterrupt
        return project(*arguments)

    monkeypatch.setattr(Projector, "__call__", interrupted)
    B, W, optimum = HARD["paley13"]
    result = solve(make_ratio(B, W), method="directions")
    assert result.status == "feasible" and optimum <= result.bound < np.inf
    assert check(result.certificate).valid


def test_same_seed_same_result():
    first, second = (solve(make_ratio(*HARD["johnson8-2-4"][:2]), seed=3) for _ in range(2))
    assert np.array_equal(first.x, second.x) and first.bound == second.bound


@pytest.mark.parametrize(
    ("B", "W", "message"),
    [
        ([[1, 2], [0, 9]], np.eye(2), r"B is not symmetric: B\[0, 1\]"),
        (np.eye(2), [[1, 2], [2, 1]], "W is not positive semidefinite"),
        (np.eye(2), [[0, 1e-3], [1e-3, 1]], "W is not positive semidefinite"),
        ([[1, 0], [0, -1]], np.eye(2), "B is not positive semidefinite"),
        ([[1, 0], [0, np.nan]], np.eye(2), r"B\[1, 1\] is nan"),
        (np.eye(2), np.eye(3), "of one size"),
        ("text", np.eye(2), "real numbers"),
    ],
)
def test_bad_matrices(B, W, message):
    with pytest.raises(InputError, match=message):
        make_ratio(B, W)


@pytest.mark.parametrize(
    "option",
    [{"gap": -1}, {"gap": np.nan}, {"time_limit": -1}, {"method": "best"}, {"seed": -1}, {"solver": "none"}],
)
def test_bad_options(option):
    with pytest.raises(InputError, match=next(iter(option))):
        solve(make_ratio(np.eye(2), np.eye(2)), **option)


@pytest.mark.parametrize(("A", "G"), [([[1, -0.1]], [[-10, 1]]), (None, [[1, -0.1], [-10, 1]])])
def test_inequalities_that_repeat_an_equality_to_rounding(A, G):
    result = solve(make_ratio(np.diag([1.0, 2]), np.eye(2), A, G))
    assert result.status == "optimal" and result.value == pytest.approx(2.01 / 1.01)


@pytest.mark.parametrize("method", ["auto", "dinkelbach", "sdp"])
@pytest.mark.parametrize("limits", [{"time_limit": 0}, {"gap": 1e3}])
def test_extreme_limits_still_give_a_solution_and_a_bound(method, limits):
    result = solve(make_ratio(*HARD["horn"][:2]), method=method, **limits)
    assert 0 < result.value <= 5 + 1e-9 and 5 <= result.bound < np.inf


@pytest.mark.parametrize(("b", "w"), [(1e125, 1), (1, 1e-125), (1e-125, 1), (1e125, 1e125)])
def test_extreme_scales(b, w):
    result = solve(make_ratio(SCALING_TRAP * b, np.eye(3) * w))
    assert result.status == "optimal" and result.value == pytest.approx(3 * b / w, rel=1e-12, abs=0)


def test_a_singular_w_whose_null_direction_an_inequality_rules_out():
    W = np.outer([3, -1, 2], [3, -1, 2])
    result = solve(make_ratio(W, W, None, [[0, 0, -1]]))
    assert result.status == "optimal" and result.value == pytest.approx(1)
