import os
import signal
from collections import Counter
from dataclasses import replace

import cvxpy as cp
import numpy as np
import pytest
from matplotlib.figure import Figure

import modalopt as mo
from modalopt.geometry.observations import Observations
from modalopt.uncertainty.design import Design
from modalopt.uncertainty.discriminants import Discriminants
from modalopt.uncertainty.intervals import percentiles
from modalopt.uncertainty.regressions import Regressions

FLIGHTS = mo.datasets.flights()[::2]


def opposed(n=60):
    """Two variables of equal and opposite influence, so that either may orient a solution."""
    random, labels = np.random.default_rng(0), np.arange(n) % 2
    centres = random.normal(size=(n, 2)) + 1.5 * np.outer(labels, [1, -1])
    return mo.ModalTable.from_intervals(centres, centres + random.uniform(1, 2, (n, 2))), labels


def test_points_give_fishers_coefficients_on_each_resample():
    points = np.random.default_rng(1).normal(size=(40, 3))
    labels = np.arange(40) % 2
    points[labels == 1] += [2, -2, 0]
    problem = mo.DiscriminantProblem(mo.ModalTable.from_points(points), labels)
    found, design = mo.bootstrap(problem, resamples=8, seed=3), Discriminants(problem, None).design
    ordered = np.column_stack([column.means() for column in design.observations.table.columns])
    side = np.sign(found.intervals["a - b"]["x1"].estimate)
    for number, sample in enumerate(found.samples["a - b"]):
        draw = design.resampled(np.random.default_rng([3, number]))
        rows = np.repeat(draw.rows, draw.weights.astype(int))
        first, second = (ordered[rows[design.codes[rows] == code]] for code in (0, 1))
        assert len(first) == len(second) == 20
        within = 19 * (np.cov(first.T) + np.cov(second.T))
        fisher = np.linalg.solve(within, second.mean(0) - first.mean(0))
        assert sample == pytest.approx(side * fisher / np.sqrt(fisher @ within @ fisher), abs=1e-5)


@pytest.mark.parametrize("ridge", [0, 0.1])
def test_shared_moments_give_the_fit_of_a_fresh_problem(ridge):
    family = Discriminants(mo.DiscriminantProblem(FLIGHTS, "class", ridge=ridge), "carrier")
    draw = family.design.resampled(np.random.default_rng(0))
    problem = family.on(draw)
    fresh = mo.DiscriminantProblem(problem.table, draw.codes, weights=draw.weights, ridge=ridge).solve()
    assert problem.solve().value == pytest.approx(fresh.value)
    assert np.expm1(family.separation(problem, fresh.x)) == pytest.approx(fresh.value)


def test_the_separation_of_a_regression_is_that_of_its_residuals():
    problem = mo.RegressionProblem(FLIGHTS, "arr_delay")
    other = mo.RegressionProblem(FLIGHTS[::3], "arr_delay").solve()
    misfit = np.square(other.model.residuals(problem.table, problem.response)).sum()
    inertia = problem.solve().value / (1 - problem.solve().r_squared)
    assert Regressions.separation(problem, other.x) == pytest.approx(np.log(inertia / misfit))


@pytest.mark.parametrize(
    "rule",
    [
        lambda a, b: [],
        lambda a, b: [cp.sum(a + b) == 1],
        lambda a, b: [cp.norm1(a - b) <= 2 * cp.sum(a + b), a[0] + b[0] >= 0.1 * (a[1] + b[1])],
    ],
)
def test_mirror_images_are_aligned_wherever_the_constraints_allow_both(rule):
    problem = mo.DiscriminantProblem(*opposed())
    found = mo.bootstrap(problem.subject_to(rule(problem.a, problem.b)), resamples=15)
    for kind in ("a - b", "standardized a - b"):
        assert np.all(found.samples[kind] * [one.estimate for one in found.intervals[kind].values()] > 0)
    assert problem.a.value.tolist() == list(found.result.a.values())


def test_no_mirror_image_breaks_a_constraint():
    table, labels = opposed()
    problem = mo.DiscriminantProblem(table, np.random.default_rng(2).permutation(labels))
    found = mo.bootstrap(problem.subject_to(problem.b[0] == 0), resamples=30)
    assert found.samples["a"][:, 0].any() and not found.samples["b"][:, 0].any()


@pytest.mark.parametrize("groups", [None, "carrier"])
@pytest.mark.parametrize(
    "make", [lambda t: mo.DiscriminantProblem(t, "class"), lambda t: mo.RegressionProblem(t, "arr_delay")]
)
def test_neither_workers_nor_the_order_or_names_of_the_units_matter(make, groups):
    from joblib import parallel_config

    shuffled = FLIGHTS[np.random.default_rng(0).permutation(len(FLIGHTS))]
    shuffled = replace(shuffled, units=FLIGHTS.units)
    expected = mo.bootstrap(make(FLIGHTS), resamples=4, groups=groups)
    with parallel_config("threading"):
        found = mo.bootstrap(make(shuffled), resamples=4, groups=groups, n_jobs=2)
    np.testing.assert_equal(found.samples, expected.samples)
    assert found.fit == pytest.approx(expected.fit)


def test_whole_weights_are_drawn_as_repeated_units():
    table = mo.ModalTable.from_points([[0], [1], [2]])
    design = Design.of(Observations(table, np.array([1.0, 3, 0]), np.zeros(3, int)), None)
    random = np.random.default_rng(0)
    draws = [design.resampled(random) for _ in range(4000)]
    counts = Counter(int(draw.weights[draw.rows == 0].sum()) for draw in draws)
    binomial = np.array([81, 108, 54, 12, 1]) / 256
    assert [counts[k] / 4000 for k in range(5)] == pytest.approx(binomial, abs=0.025)


def test_copies_in_one_group_give_the_intervals_of_the_originals():
    table, labels = opposed(30)
    twice = np.repeat(np.arange(30), 2)
    expected = mo.bootstrap(mo.DiscriminantProblem(table, labels), resamples=9)
    found = mo.bootstrap(mo.DiscriminantProblem(table[twice], labels[twice]), resamples=9, groups=twice)
    assert found.fit == pytest.approx(expected.fit, rel=1e-4)


def test_the_interval_of_a_ratio_that_is_all_optimism_reaches_zero():
    table = mo.ModalTable.from_points(np.random.default_rng(0).normal(size=(40, 10)))
    fit = mo.bootstrap(mo.DiscriminantProblem(table, np.arange(40) % 2), resamples=39).fit
    assert fit.lower == 0 and 0.1 < fit.estimate < fit.upper


def test_a_perfect_fit_has_no_spread():
    table = mo.ModalTable.from_points([[x, 2 * x] for x in range(9)])
    assert mo.bootstrap(mo.RegressionProblem(table, "x2"), resamples=3).fit == pytest.approx((1, 1, 1))


def test_a_pair_of_classes_ignores_the_others():
    table, labels = opposed()[0], np.arange(60) % 3
    pair = mo.DiscriminantProblem(table, labels).variant(groups=[[0], [2]])
    alone = mo.DiscriminantProblem(table[labels != 1], labels[labels != 1])
    assert mo.bootstrap(pair, resamples=5).fit == pytest.approx(mo.bootstrap(alone, resamples=5).fit)


def test_resamples_without_coefficients_widen_the_intervals():
    table = mo.ModalTable.from_points(np.random.default_rng(0).normal(size=(8, 4)))
    found = mo.bootstrap(mo.DiscriminantProblem(table, np.arange(8) % 2), resamples=12)
    assert found.outcomes["unbounded"] == np.isnan(found.samples["a"][:, 0]).sum() > 0
    assert found.intervals["a"]["x1"][1:] == (0, np.inf) and "unbounded" in " ".join(found.remarks)
    assert found.summary()["intervals"]["a"]["x1"]["upper"] is None
    assert ">" in [line.get_marker() for line in mo.plots.intervals(found, ax=Figure()).lines]


def test_a_resample_of_groups_may_lack_a_class():
    table, labels = opposed(12)
    found = mo.bootstrap(mo.DiscriminantProblem(table, labels), resamples=20, groups=list("ababacacacaa"))
    assert found.outcomes["lacking a class"] > 0 and sum(found.outcomes.values()) == 20


def test_the_limits_are_order_statistics():
    assert percentiles(np.arange(1.0, 1000), 0.95) == (25, 975)
    assert percentiles(np.r_[np.arange(1.0, 998), np.nan, np.nan], 0.9) == (48, 950)


def test_ctrl_c_keeps_what_is_done():
    problem, done = mo.DiscriminantProblem(*opposed()), []

    def press():
        done.append(1)
        if len(done) == 3:
            os.kill(os.getpid(), signal.SIGINT)

    found = mo.bootstrap(problem, resamples=500, on_resample=press)
    assert found.interrupted and found.resamples == 3 and "Ctrl-C" in found.remarks[0]
    np.testing.assert_equal(found.samples, mo.bootstrap(problem, resamples=3).samples)


def test_bad_input_is_refused():
    table, labels = opposed(12)
    problem = mo.DiscriminantProblem(table, labels)
    fractional = mo.DiscriminantProblem(table, labels, weights=np.linspace(1, 2, 12))
    separated = mo.DiscriminantProblem(mo.ModalTable.from_points(labels[:, None]), labels)
    for given, options, words in [
        (table, {}, "Expected a DiscriminantProblem"),
        (problem, {"level": 95}, "level"),
        (problem, {"resamples": 0}, "resamples"),
        (problem, {"groups": [1] * 12}, "one group"),
        (problem, {"groups": labels}, "would be the same"),
        (problem.variant(after=problem.solve()), {}, "first function"),
        (fractional, {}, "whole numbers"),
        (separated, {}, "ridge"),
    ]:
        with pytest.raises(mo.InputError, match=words):
            mo.bootstrap(given, **options)
    assert mo.bootstrap(fractional, resamples=2, groups=table.units).drawn == "12 groups within their classes"


def point_regression(points, **keywords):
    table = mo.ModalTable.from_points(points)
    return mo.RegressionProblem(table, table.variables[-1], **keywords)


def test_the_order_of_equal_units_in_different_groups_does_not_matter():
    random = np.random.default_rng(0)
    points, groups = random.integers(3, size=(40, 2)), random.integers(8, size=40)
    first, second = (
        mo.bootstrap(point_regression(points[order]), groups=groups[order], resamples=5).samples["a - b"]
        for order in (np.arange(40), random.permutation(40))
    )
    assert first == pytest.approx(second)


def test_weights_that_count_copies_are_remarked_on():
    problem = point_regression(np.random.default_rng(0).normal(size=(30, 2)), weights=np.full(30, 1000))
    assert "30,000 independent copies of the 30 units" in mo.bootstrap(problem, resamples=2).remarks[-1]
    assert "copies" not in str(mo.bootstrap(problem, resamples=2, groups=problem.table.units).remarks)


def test_more_points_than_units_leave_the_fit_open_and_say_so():
    found = mo.bootstrap(point_regression(np.random.default_rng(0).normal(size=(5, 8))), resamples=10)
    assert found.fit.lower == 0
    assert found.fit.upper >= found.fit.estimate
    assert "combinations of others" in found.remarks[-1]


def test_an_unproved_fit_is_remarked_on():
    problem = mo.RegressionProblem(mo.datasets.flights(), "arr_delay", max_variables=1)
    assert "fit itself was not proved" in mo.bootstrap(problem, resamples=2, time_limit=0).remarks[-1]


@pytest.mark.parametrize("kind", ["points", "mixed", "ragged", "repeated"])
def test_resamples_of_a_regression_are_solved_directly_as_by_the_proved_solve(kind, monkeypatch):
    random = np.random.default_rng(4)
    low = random.normal(size=(30, 4))
    low[:, 3] += low[:, 0] - low[:, 1]
    if kind == "repeated":
        low[:, 2] = 2 * low[:, 0]
    widths = random.random((30, 4)) * ([0, 1, 1, 1] if kind == "mixed" else 0)
    table = mo.ModalTable.from_intervals(low + 1e3, low + 1e3 + widths)
    if kind == "ragged":
        levels = np.sort(random.random((30, 4, 4)))
        levels[..., 0], levels[..., -1] = 0, 1
        table = mo.ModalTable.from_quantiles(low[..., None] + random.random((30, 4, 4)).cumsum(-1), levels)
    problem = mo.RegressionProblem(table, "x4")
    proved = mo.bootstrap(problem, resamples=8, method="cvxpy")
    solves, solve = [], mo.RegressionProblem.solve
    monkeypatch.setattr(mo.RegressionProblem, "solve", lambda *a, **k: solves.append(1) or solve(*a, **k))
    direct = mo.bootstrap(problem, resamples=8)
    assert len(solves) == (9 if kind == "repeated" else 1)
    assert (direct.selection, direct.outcomes) == (proved.selection, proved.outcomes)
    assert (*direct.fit, *direct.intercept) == pytest.approx((*proved.fit, *proved.intercept))
    for name, samples in proved.samples.items():
        np.testing.assert_allclose(direct.samples[name], samples, atol=1e-8)


def test_no_resample_fits_the_rounding_of_a_repeat_that_is_far_from_zero():
    points = np.random.default_rng(0).normal(size=(60, 3))
    points[:, 2] += points[:, 0]
    points[:, 1] = 1.8 * points[:, 0] + 1e13
    found = mo.bootstrap(mo.RegressionProblem(mo.ModalTable.from_points(points), "x3"), resamples=8)
    assert found.selection == {"x1": 1, "x2": 0}


def test_rounding_in_a_fit_that_is_its_own_mirror_image_turns_no_resample():
    family = Discriminants(mo.DiscriminantProblem(*opposed()), None)
    for fitted in ([1, 1, 1 + 1e-15, 1], [1 + 1e-15, 1, 1, 1]):
        assert not family.is_mirrored(np.array([1.0, 0, 0, 0]), np.array(fitted))
    assert family.is_mirrored(np.array([1.0, 0, 0, 0]), np.array([1, 1, 1.001, 1]))
