"""Constraints that are tight up to rounding mean what they would in exact arithmetic."""

import cvxpy as cp
import numpy as np
import pytest

import modalopt as mo
from rationals import awkward_table
from ratios import enumerated, random_problem


def optimum(problem, *data):
    result = problem.solve()
    assert result.status == "optimal", result.reason
    assert mo.verify(result.certificate, *data, exact=True).status == "optimal"
    return result


def test_thirds_keep_their_optimum_and_the_certificate_states_equalities():
    B = np.diag([1, 1, 1, 0.1])
    B[:3, :3] += 1
    problem = mo.FractionalProblem(B, np.eye(4))
    x = problem.x
    result = optimum(problem.subject_to(x[:3] <= cp.sum(x[:3]) / 3))
    assert result.value == pytest.approx(4) and result.x == pytest.approx(np.r_[np.full(3, 3**-0.5), 0])
    assert mo.verify(result.certificate).claim.count(" = 0") == 2


@pytest.mark.parametrize("seed", range(60))
def test_shares_that_sum_to_one_fix_the_ray(seed):
    rng = np.random.default_rng(seed)
    n, spare = int(rng.integers(2, 25)), int(seed % 2)
    sizes = [np.ones(n), rng.random(n), 10 ** rng.uniform(-3, 0, n)][seed % 3]
    shares = sizes / sizes.sum()
    B, W = (root.T @ root for root in rng.normal(size=(2, n + 4, n + spare)))
    problem = mo.FractionalProblem(B, W)
    x, total = problem.x[:n], cp.sum(problem.x)
    rules = [x <= shares * (2 * cp.sum(x) - total), x == shares * total, x >= shares * total]
    ray = np.r_[shares, np.zeros(spare)]
    result = optimum(problem.subject_to(rules[seed // 6 % 3]))
    assert result.value == pytest.approx(ray @ B @ ray / (ray @ W @ ray), rel=1e-9)


@pytest.mark.parametrize("shares", [[0.1] * 10, [0.1, 0.2, 0.7], [0.25] * 4, [0.999, 0.001]])
@pytest.mark.parametrize("side", [1, -1])
def test_decimal_caps_and_floors_as_matrices(shares, side):
    n, ray = len(shares), np.array(shares)
    B = np.diag(np.arange(1.0, n + 1))
    result = optimum(mo.FractionalProblem(B, np.eye(n), inequalities=side * (np.eye(n) - ray[:, None])))
    assert result.value == pytest.approx(ray @ B @ ray / (ray @ ray))


@pytest.mark.parametrize("seed", [seed for seed in range(200) if seed % 10 == 8 and seed % 7])
def test_rounded_multiples_of_whole_rows_change_nothing(seed):
    B, W, *_ = random_problem(seed)
    rng = np.random.default_rng(seed)
    inside = rng.integers(0, 3, len(B)) + (np.arange(len(B)) == 0)
    G = rng.integers(-3, 4, (2, len(B)))
    G = G * (inside @ inside) - np.outer(G @ inside, inside)
    G = np.vstack([G, -G.sum(axis=0)]).astype(float)
    result = optimum(mo.FractionalProblem(B, W, inequalities=G * rng.uniform(0.1, 9, (3, 1))))
    assert result.value == pytest.approx(enumerated(B, W, G[:0], G), rel=1e-6)


def test_more_than_rounding_is_taken_as_written():
    B = np.diag([1.0, 9, 9])
    wedge = mo.FractionalProblem(B, np.eye(3), inequalities=[[0, 1, -1], [0, -1, 1 - 1e-10]])
    assert len(wedge.ratio().A) == 0 and wedge.solve(time_limit=0.3).value <= 1 + 1e-9
    units = mo.FractionalProblem(
        np.diag([1e36, 1]), np.diag([1e34, 1]), inequalities=[[-1, 1e-17], [1, -1e-18]]
    )
    assert optimum(units).value == pytest.approx(101 / 2)


def test_plain_contradictions_are_left_for_the_checker_to_prove():
    problem = mo.FractionalProblem(np.eye(3), np.eye(3))
    result = problem.subject_to(problem.x <= 0.3 * cp.sum(problem.x)).solve()
    assert result.status == "infeasible" and len(result.certificate.arrays["G"]) == 3


def test_a_discriminant_with_equal_coefficients():
    table = mo.datasets.flights()
    capped, equal = (mo.DiscriminantProblem(table, "class") for _ in range(2))
    capped.subject_to(capped.a <= cp.sum(capped.a) / 3, capped.b == 0)
    sums = mo.ModalTable.from_cells([[row[0, 0] + row[0, 1] + row[0, 2]] for row in table])
    split = mo.huygens(sums, table.annotations["class"])
    assert optimum(capped, table, "class").value == pytest.approx(split.between / split.within)
    equal.subject_to(equal.a + equal.b >= cp.sum(equal.a + equal.b) / 3)
    result = optimum(equal, table, "class")
    assert np.ptp(result.x[:3] + result.x[3:]) < 1e-12


@pytest.mark.parametrize(
    "rules",
    [
        lambda a: [a >= [0.1, 0.2, 0], a[0] + a[1] + a[2] <= 0.3],
        lambda a: [a[:2] == [0.1, 0.2], cp.sum(a) == 0.3],
        lambda a: [a == [0.1, 0.2, 0], a[0] + a[1] == 0.3],
        lambda a: [a[0] >= 0.3 / 3, a[0] <= 0.1, a[1] >= 0.1 + 0.1, 3 * a[1] <= 0.6, a[2] == 0],
    ],
)
def test_a_regression_with_a_budget(rules):
    table = awkward_table("ragged", n=12, p=4)
    tight, fixed = (mo.RegressionProblem(table, "x4") for _ in range(2))
    result = optimum(tight.subject_to(rules(tight.a)), table)
    assert result.value == pytest.approx(optimum(fixed.subject_to(fixed.a == [0.1, 0.2, 0]), table).value)


def test_a_barycenter_squeezed_to_a_point():
    table = awkward_table("shared")
    problem = mo.BarycenterProblem(table)
    result = optimum(problem.subject_to(problem.minimum[0] >= 0.1 + 0.2, problem.maximum[0] <= 0.3), table)
    assert mo.distance(result.barycenter[0], mo.Distribution.point(0.3)) < 1e-9
    means = mo.BarycenterProblem(table)
    result = optimum(means.subject_to(means.mean >= [0.1, 0.2], cp.sum(means.mean) <= 0.3), table)
    assert [cell.mean() for cell in result.barycenter] == pytest.approx([0.1, 0.2])


def test_a_narrow_band_at_a_large_offset_is_no_equality():
    start = 1.7e12
    table = mo.ModalTable.from_points(start + np.array([[-6], [9]]))
    band, crossed = mo.BarycenterProblem(table), mo.BarycenterProblem(table)
    assert optimum(band.subject_to(band.mean >= start, band.mean <= start + 3), table).value == 2 * 7.5**2
    assert crossed.subject_to(crossed.mean <= start, crossed.mean >= start + 3).solve().status == "infeasible"


@pytest.mark.parametrize(
    ("rules", "mean"),
    [(lambda m: [m + 100.1 >= 100.2, m <= 0.1], 0.1), (lambda m: [m + 0.1 + 0.2 <= 0.3, m >= 0], 0)],
)
def test_constants_carry_the_rounding_of_both_sides(rules, mean):
    problem = mo.BarycenterProblem(table := awkward_table("shared", p=1))
    assert optimum(problem.subject_to(rules(problem.mean)), table).barycenter[0].mean() == pytest.approx(
        mean, abs=1e-12
    )


@pytest.mark.parametrize("seed", range(40))
def test_many_rounded_rows_through_one_solution(seed):
    """More rows meet at the optimum than there are coordinates, but the feasible set is wide."""
    rng, ray = np.random.default_rng(seed), np.array([1.0, 2, 3])
    G = np.cross(ray, rng.integers(1, 9, (6, 3)) * [1, -1, 1]) / rng.choice([3, 7, 1.1], (6, 1))
    G = G[np.abs(G @ [1, 2.1, 3]) > 1e-9]
    G *= np.sign(G @ [1, 2.1, 3])[:, None]
    towards = ray - 0.1 * (G / np.linalg.norm(G, axis=1, keepdims=True)).mean(axis=0)
    result = optimum(mo.FractionalProblem(np.outer(towards, towards), np.eye(3), inequalities=G))
    assert result.value == pytest.approx((towards @ ray) ** 2 / (ray @ ray))
    problem = mo.BarycenterProblem(table := mo.ModalTable.from_points([towards]))
    result = optimum(problem.subject_to(G @ (problem.mean - 0.1 * ray) >= 0), table)
    assert result.value == pytest.approx(towards @ towards - (towards @ ray) ** 2 / (ray @ ray))
