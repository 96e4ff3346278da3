from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import nnls

import modalopt as mo
from convex_checks import assert_proved, summed_squares
from rationals import KINDS, awkward_table, embed


def joined(*tables):
    columns = tuple(column for table in tables for column in table.columns)
    return mo.ModalTable(columns, tables[0].units, (*(f"x{j + 1}" for j in range(len(columns) - 1)), "y"))


def least_squares(table):
    """(the minimum, the total) by Lawson and Hanson's method on the exactly centred quantile functions."""
    values, measure = embed(table)
    values = (values - (values @ measure).sum(axis=0)[:, None] / len(values)).astype(float)
    values = (values * np.sqrt(measure.astype(float))).swapaxes(0, 1)
    design = np.concatenate([values[:-1], -values[:-1, :, ::-1]]).reshape(2 * len(values) - 2, -1).T
    x = nnls(design, values[-1].ravel(), maxiter=1000)[0]
    return np.square(design @ x - values[-1].ravel()).sum(), np.square(values[-1]).sum()


def assert_fits(table, tolerance=1e-9):
    result = assert_proved(mo.RegressionProblem(table, "y").solve(), table)
    assert min(*result.a.values(), *result.b.values()) >= 0
    total = least_squares(table[:, [-1, -1]])[1]
    misfit = summed_squares(table[:, "y"], result.model.predict(table))
    assert result.value == pytest.approx(misfit, abs=tolerance * total + 1e-25)
    return result


def test_hematocrit_on_hemoglobin(public_data):
    table = mo.read(public_data / "blood_regression.csv")
    result = assert_proved(mo.RegressionProblem(table, "Hematocrit").solve(), table)
    found = [result.intercept, result.a["Hemoglobin"], result.b["Hemoglobin"], result.fit_index]
    assert found == pytest.approx([-1.95278, 3.55980, 0.41286, 0.96311], abs=6e-6)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("offset", [0, 1e9])
def test_the_minimum_matches_an_independent_one(kind, offset):
    table = joined(awkward_table(kind, n=6, p=3, offset=offset))
    result, (least, total) = assert_fits(table, 1e-6 if offset else 1e-9), least_squares(table)
    assert result.value == pytest.approx(least, abs=1e-9 * total)
    assert result.fit_index == pytest.approx(1 - least / total, abs=1e-9)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("offset", [0, 1e9])
def test_degenerate_predictors_add_nothing(seed, offset):
    rng = np.random.default_rng(seed)
    x = np.round(rng.normal(size=(8, 3)) * 1024) / 1024 + offset
    shaped, response = (awkward_table("shared", 8, 1, seed + k, offset) for k in (0, 9))
    points, bands = mo.ModalTable.from_points(x[:, :2]), mo.ModalTable.from_intervals(x, x + 0.5)
    repeats = mo.ModalTable.from_points(np.c_[x[:, 0], x[:, 0] / 3 - 0.7 * x[:, 1], np.full(8, 0.1 + offset)])
    plain = joined(points, bands[:, 2], shaped, response)
    padded = joined(points, bands[:, 2], shaped, repeats, shaped, bands[:, 2], response)
    least, total = least_squares(plain)
    values = [assert_fits(table, 1e-6 if offset else 1e-9).value for table in (plain, padded)]
    assert values[1] == pytest.approx(values[0], rel=1e-6 if offset else 1e-9)
    assert values[0] == pytest.approx(least, abs=1e-9 * total)


def test_points_give_ordinary_least_squares_even_if_nearly_collinear():
    rng = np.random.default_rng(0)
    x, signal, noise = rng.normal(size=(3, 40))
    y = 2 - 3 * x + signal + 0.1 * noise
    (_, slope, _), (least,), *_ = np.linalg.lstsq(np.c_[np.ones(40), x, signal], y)
    result = assert_fits(joined(mo.ModalTable.from_points(np.c_[x, signal, y])))
    assert (result.a["x1"], result.b["x1"], result.value) == pytest.approx((0, -slope, least))
    close = assert_fits(joined(mo.ModalTable.from_points(np.c_[x, x + 1e-6 * signal, y])))
    assert close.value == pytest.approx(least)


@pytest.mark.parametrize("kind", ["points", "intervals", "ragged"])
def test_a_perfect_fit(kind):
    predictors = awkward_table(kind)
    cells = [[row[0, 0] * 2 + row[0, 1] * -0.5 + 7] for row in predictors]
    result = assert_fits(joined(predictors, mo.ModalTable.from_cells(cells)))
    assert result.x == pytest.approx([2, 0, 0, 0.5, 7], abs=1e-6)
    assert result.fit_index == pytest.approx(1, abs=1e-12)


def test_constants_thin_intervals_and_more_predictors_than_units():
    shaped, constant = awkward_table("intervals", p=12), mo.ModalTable.from_points(np.full((7, 1), 0.1))
    result = assert_fits(joined(shaped[:, :2], constant))
    assert (result.value, result.intercept, result.fit_index) == pytest.approx((0, 0.1, 1))
    assert assert_fits(joined(constant, shaped[:, 0])).fit_index == pytest.approx(0, abs=1e-12)
    x, widths = np.random.default_rng(0).random((2, 7, 2))
    thin = mo.ModalTable.from_intervals(x, x + 1e-7 * widths)
    for table in (joined(shaped), joined(shaped[:1]), joined(thin, shaped[:, 0])):
        least, total = least_squares(table)
        assert assert_fits(table, 1e-7).value == pytest.approx(least, abs=1e-7 * total)


@pytest.mark.parametrize("kind", ["points", "intervals", "ragged"])
def test_constraints(kind):
    table = joined(awkward_table(kind, p=3), awkward_table(kind, p=1, seed=3)).select(variables=[0, 0, 1, 3])
    problem = mo.RegressionProblem(table, "y")
    problem.subject_to(problem.intercept == 0, problem.b["x1"] == 0, problem.a["x1"] + problem.a["x2"] >= 1.1)
    result = assert_proved(problem.solve(), table)
    assert (result.intercept, result.b["x1"]) == pytest.approx((0, 0), abs=1e-9)
    assert result.a["x1"] + result.a["x2"] >= 1.1 - 1e-9 and problem.a.value[0] == result.a["x1"]
    assert result.value == pytest.approx(summed_squares(table[:, "y"], result.model.predict(table)))
    assert problem.to_cvxpy().solve("CLARABEL") == pytest.approx(result.value, rel=1e-6)
    assert "intercept = 0" in repr(problem)
    assert (
        assert_proved(problem.subject_to(problem.a["x2"] <= -1).solve(), table, status="infeasible").model
        is None
    )


def test_a_response_of_its_own_is_matched_by_name_and_checked():
    table = joined(awkward_table("shared", p=3))
    predictors, response = table[:, :2], table[::-1, 2]
    result = assert_proved(mo.RegressionProblem(predictors, response).solve(), predictors, response)
    assert result.value == pytest.approx(mo.RegressionProblem(table, "y").solve().value)
    assert "as the certificate holds it" in mo.verify(result.certificate, predictors).claim
    assert not mo.verify(result.certificate, predictors, replace(response, units=table.units))
    for given in ((table, "z"), (table[:, "y"], "y"), (table, predictors), (table, [1] * 7)):
        with pytest.raises(mo.InputError):
            mo.RegressionProblem(*given)
