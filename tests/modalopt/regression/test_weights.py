"""Weighted regression, against repeated units, scikit-learn and exact rationals."""

from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest
from sklearn.linear_model import LinearRegression

import modalopt as mo
from modalopt.regression.factors import SPARE, Factors

N = 12
KINDS = ["points", "intervals", "ragged", "degenerate"]


def table_of(kind, seed=0):
    """The last of the four variables, x4, is the response."""
    rng = np.random.default_rng(seed)
    low = rng.normal(size=(N, 4))
    low[:, 3] += low[:, 0] - low[:, 1]
    if kind == "points":
        return mo.ModalTable.from_points(low)
    if kind == "ragged":
        quantiles = low[..., None] + rng.random((N, 4, 4)).cumsum(axis=-1)
        levels = np.sort(rng.random((N, 4, 4)))
        levels[..., 0], levels[..., -1] = 0, 1
        return mo.ModalTable.from_quantiles(quantiles, levels)
    widths = rng.random((N, 4))
    if kind == "degenerate":  # A point, its repeat, and a constant width.
        low[:, 1], widths[:, :3] = 3 * low[:, 0] + 1, [0, 0, 1]
    return mo.ModalTable.from_intervals(low, low + widths)


def stated(table, weights=None, constrained=False):
    problem = mo.RegressionProblem(table, "x4", weights=weights)
    if constrained:
        problem.subject_to(problem.a["x1"] <= 0.25, problem.intercept >= 0.5)
    return problem


@pytest.mark.parametrize("constrained", [False, True])
@pytest.mark.parametrize("kind", KINDS)
def test_whole_weights_equal_repeated_units(kind, constrained):
    table, weights = table_of(kind), np.random.default_rng(1).integers(4, size=N)
    repeated = stated(table[np.repeat(np.arange(N), weights)], None, constrained).solve()
    for scale in (1, 1e-8, 1e8):
        result = stated(table, scale * weights, constrained).solve()
        assert result.status == "optimal"
        assert result.value == pytest.approx(scale * repeated.value, rel=2e-6, abs=0)
        assert (result.fit_index, result.r_squared) == pytest.approx(
            (repeated.fit_index, repeated.r_squared), abs=1e-5
        )
        assert result.model.residuals(table) == pytest.approx(repeated.model.residuals(table), abs=1e-3)
        verdict = mo.verify(result.certificate, table[::-1], model=result.model)
        assert verdict.status == "optimal"
        assert verdict.supplied["weights"] == dict(zip(table.units, scale * weights, strict=True))
        assert "with the weights" in verdict.claim


def test_an_outlier_of_weight_zero_is_absent():
    cells = np.random.default_rng(0).normal(size=(N, 4))
    plain = mo.WassersteinRegression().fit(cells[1:, :3], cells[1:, 3])
    lower, upper, weights = cells.copy(), cells.copy(), np.arange(N) > 0
    lower[0], upper[0] = -1e50, 1e55
    table = mo.ModalTable.from_intervals(lower, upper)
    fitted = mo.WassersteinRegression().fit(table, "x4", weights)
    assert fitted.coef_ == pytest.approx(plain.coef_)
    assert fitted.model_.fitted_on_points
    assert fitted.score(table, "x4", weights) == pytest.approx(plain.score(cells[1:, :3], cells[1:, 3]))
    assert mo.verify(fitted.certificate_, table, model=fitted)
    assert not mo.verify(fitted.certificate_, table, model=replace(fitted.model_, a=fitted.model_.a + 0.01))


def test_points_give_weighted_least_squares_and_its_standardized_slopes():
    rng = np.random.default_rng(0)
    x, y, weights = rng.normal(size=(30, 3)) * [1, 100, 0.01], rng.normal(size=30), rng.random(30)
    ours, theirs = mo.WassersteinRegression().fit(x, y, weights), LinearRegression().fit(x, y, weights)
    assert ours.predict(x) == pytest.approx(theirs.predict(x))
    assert ours.result_.r_squared == pytest.approx(theirs.score(x, y, weights))
    spreads = np.sqrt(np.cov(np.c_[x, y].T, aweights=weights).diagonal())
    assert np.subtract(*ours.standardized_coef_) == pytest.approx(theirs.coef_ * spreads[:3] / spreads[3])


@pytest.mark.parametrize("weights", [None, np.geomspace(1e-3, 1e3, N)])
def test_standardized_coefficients_use_the_standard_deviations(weights):
    table = table_of("ragged")
    result, spreads = stated(table, weights).solve(), mo.std(table, weights)
    for part in "ab":
        expected = {name: c * spreads[name] / spreads["x4"] for name, c in getattr(result, part).items()}
        assert result.standardized[part] == pytest.approx(expected)
    misfit = np.average(result.model.residuals(table) ** 2, weights=weights)
    assert result.r_squared == pytest.approx(1 - misfit / spreads["x4"] ** 2)


def exact_misfit(lower, upper, weights):
    """Without the signs. For intervals, the midpoints and the radii are two separate least-squares problems."""
    lower, upper, weights = (np.vectorize(Fraction)(array) for array in (lower, upper, weights))
    total = Fraction(0)
    for rows, share in [
        (np.c_[np.ones(N, int), (lower + upper) / 2], 1),
        ((upper - lower) / 2, Fraction(1, 3)),
    ]:
        gram = rows.T @ (rows * weights[:, None])
        while len(gram) > 1:
            gram = gram[1:, 1:] - np.outer(gram[1:, 0], gram[0, 1:]) / gram[0, 0]
        total += share * gram[0, 0]
    return float(total)


@pytest.mark.parametrize("heavy", [1, 2, 3, 6])
def test_light_units_decide_what_heavy_ones_leave_open(heavy):
    rng = np.random.default_rng(heavy)
    centres, radii = rng.normal(size=(N, 4)), rng.uniform(1, 2, (N, 4))
    centres[:, 3] = centres[:, :3] @ [1, -1, 0.5] + rng.normal(0, 0.1, N)
    radii[:, 3] = radii[:, :3] @ [3, 3, 3] + rng.normal(0, 0.01, N)  # So that the signs do not bind.
    weights = np.where(np.arange(N) >= N - heavy, 1e8, 1e-8)
    table = mo.ModalTable.from_intervals(centres - radii, centres + radii)
    result = stated(table, weights).solve()
    exact = exact_misfit(centres - radii, centres + radii, weights)
    assert result.value == pytest.approx(exact, rel=1e-5, abs=0)
    assert weights @ result.model.residuals(table) ** 2 == pytest.approx(exact, rel=1e-5, abs=0)
    assert result.bound <= exact * (1 + 1e-6)
    assert mo.verify(result.certificate, table, model=result.model).status == result.status == "optimal"


@pytest.mark.parametrize("kind", ["points", "intervals", "degenerate"])
def test_one_far_heavier_unit_leaves_the_constraints_and_the_model_exact(kind):
    """At a factor of 1e8 the heavy unit is fitted exactly already, so the light ones' misfit stays as it is."""
    table, is_heavy = table_of(kind), np.arange(N) == 0
    mild, result = (stated(table, np.where(is_heavy, w, 1e-8), constrained=True).solve() for w in (1, 1e8))
    assert result.a["x1"] <= 0.25 + 1e-9
    assert result.intercept >= 0.5 - 1e-9
    assert result.model.residuals(table) == pytest.approx(mild.model.residuals(table), abs=1e-4)
    assert mo.verify(result.certificate, table, model=result.model).status == "optimal"


def test_a_proof_holds_for_its_own_weights_only():
    table, weights = table_of("intervals"), 1.0 + np.arange(N)
    proof = stated(table, weights).solve().certificate
    for forged in (weights[::-1], np.ones(N), np.zeros(N), -weights, weights[1:], 1e300 * weights):
        assert not mo.verify(replace(proof, arrays={**proof.arrays, "weights": forged}), table)
    assert "weights" not in stated(table, np.ones(N)).solve().certificate.arrays


def test_the_export_has_the_weighted_optimum():
    problem = stated(table_of("intervals"), 1.0 + np.arange(N), constrained=True)
    assert problem.to_cvxpy().solve(solver="CLARABEL") == pytest.approx(problem.solve().value, rel=1e-5)


@pytest.mark.parametrize("apart", [False, True])
def test_a_variant_keeps_the_constraints_on_other_observations(apart):
    table, weights, rows = table_of("intervals"), 1.0 + np.arange(N), np.array([0, 0, 3, 4, 4, 5, 7, 8, 11])
    problem = mo.RegressionProblem(table[:, :3] if apart else table, table[:, 3], weights=weights)
    before = problem.subject_to(problem.a["x1"] <= 0.25, problem.intercept >= 0.5).solve()
    result = problem.variant(observations=problem.observations.select(rows)).solve()
    assert result.value == pytest.approx(stated(table[rows], weights[rows], constrained=True).solve().value)
    assert mo.verify(result.certificate, table[rows, :3] if apart else table[rows])
    assert problem.solve().value == before.value


def many_points(kind, offset=0.0):
    """Enough for several blocks. They lie on a grid, so that the offset is added exactly."""
    rng = np.random.default_rng(3)
    x = np.round(rng.normal(size=(2_500, 40)) * 256) / 256
    if kind == "collinear":
        x[:, 1], x[:, 2], x[:, 3] = 2 * x[:, 0], 0.125, x[:, 4] + rng.integers(-1, 2, len(x)) / 2**14
    y = np.round((x[:, 0] - x[:, 4] + rng.normal(size=len(x))) * 256) / 256
    return x + offset, y + offset, rng.uniform(0.1, 3, len(x))


@pytest.mark.parametrize("offset", [0, 2.0**30])
@pytest.mark.parametrize("kind", ["plain", "collinear"])
def test_many_points_give_weighted_least_squares(kind, offset):
    x, y, weights = many_points(kind)
    design = np.c_[x, np.ones(len(x))]
    expected = design @ np.linalg.lstsq(design * np.sqrt(weights)[:, None], y * np.sqrt(weights))[0]
    x, y, weights = many_points(kind, offset)
    fitted = mo.WassersteinRegression().fit(x, y, weights)
    assert fitted.predict(x) - offset == pytest.approx(expected, abs=1e-5)
    assert fitted.result_.value == pytest.approx(weights @ (y - offset - expected) ** 2, rel=1e-10)
    table = mo.ModalTable.from_points(x)
    x *= 0  # The fit keeps none of the arrays.
    y *= 0
    assert mo.verify(fitted.certificate_, table, model=fitted).status == "optimal"


@pytest.mark.parametrize("kind", ["plain", "collinear"])
def test_a_proof_on_points_that_were_not_factored_in_blocks_still_holds(kind):
    """The narrow gap leaves no allowance for other rounding."""
    x, y, _ = many_points(kind)
    table = mo.ModalTable.from_points(np.c_[x[:, :6], y])
    for response in table.variables[4:]:
        problem = mo.RegressionProblem(table, response)
        problem.factors = Factors.of_cells(problem.observations)
        assert mo.verify(problem.solve(gap=1e-15).certificate, table)


@pytest.mark.parametrize(("count", "spread"), [(1_900, 0), (6_000, 0), (100_000, 0), (100_000, 1)])
def test_a_full_set_of_indicators_has_a_repeat(count, spread):
    """The rounding errors of their equal values do not cancel. Only the last predictor may have a spread."""
    rng = np.random.default_rng(2)
    low = np.c_[np.eye(3)[rng.integers(3, size=count)], rng.normal(size=(count, 2))]
    high = low + rng.random((count, 1)) * [0, 0, 0, spread, 0]
    factors = mo.RegressionProblem(mo.ModalTable.from_intervals(low, high), "x5").factors
    assert factors.span.repeats.tolist() == [2]
    assert factors.even[2, 2] < SPARE * factors.noise[:3].sum() / 2  # With room for other machines.


@pytest.mark.parametrize(
    ("count", "others", "heavy", "tables"), [(3_000, 2, 1, 60), (6_000, 2, 1e4, 20), (3_000, 260, 1, 4)]
)
def test_both_sides_of_a_factor_have_a_repeat(count, others, heavy, tables):
    """With a short last block, with weights in several bands, and with blocks that are taller than usual."""
    rng = np.random.default_rng(5)
    for _ in range(tables):
        x = np.c_[np.eye(2)[rng.integers(2, size=count)], rng.normal(size=(count, others))]
        weights = rng.choice([1, heavy], count)
        factors = mo.RegressionProblem(mo.ModalTable.from_points(x), "x4", weights=weights).factors
        assert factors.span.repeats.tolist() == [1]


@pytest.mark.parametrize("heavy", [1, 3, 300])
def test_blocks_keep_the_digits_of_light_units(heavy):
    """The heavy units share a value of x1, so the light ones alone decide its coefficient."""
    rng = np.random.default_rng(heavy)
    x, is_heavy = rng.normal(size=(700, 3)), rng.permutation(700) < heavy
    x[is_heavy, 0] = 0.5
    x[:, 2] = 2 * x[:, 0] - x[:, 1] + 1
    table = mo.ModalTable.from_points(x)
    result = mo.RegressionProblem(table, "x3", weights=np.where(is_heavy, 1e6, 1e-6)).solve()
    assert result.x == pytest.approx([2, 0, 0, 1, 1], abs=1e-8)
    assert mo.verify(result.certificate, table, model=result.model)
