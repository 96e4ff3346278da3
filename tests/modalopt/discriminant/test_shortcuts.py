"""Points, screened ragged tables and the folds of a tuning each agree with the general way."""

import pickle
import time

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_wine
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

import modalopt as mo
from modalopt.curves.rows import ragged_rows
from modalopt.data.column import Column
from modalopt.discriminant import margins, screen
from modalopt.discriminant.climbing import LocalSearch
from modalopt.discriminant.fitting import fit
from modalopt.discriminant.model import STRATEGIES
from modalopt.discriminant.tuning import Fold, Setting
from modalopt.geometry.scatter import ClassMoments


def points(n, p=4, classes=3):
    random = np.random.default_rng(0)
    labels = np.arange(n) % classes
    return random.normal(size=(n, p)) + random.normal(size=(classes, p))[labels], labels


def histograms(n, ragged, offset=0.0):
    random = np.random.default_rng(1)
    centres, labels = points(n, 3)
    quantiles = centres[..., None] / 2 + random.gamma(2, 0.2 + labels[:, None, None] / 30, (n, 3, 5)).cumsum(
        -1
    )
    levels = np.linspace(0, 1, 5)
    if ragged:
        levels = np.sort(random.random((n, 3, 5)))
        levels[..., 0], levels[..., -1] = 0, 1
    return mo.ModalTable.from_quantiles(quantiles + offset, levels), labels


def in_two_bins(x):
    """The same points, in a form that takes the general way."""
    n, p = x.shape
    columns = [Column(v.repeat(2), v.repeat(2), np.full(2 * n, 0.5), 2 * np.arange(n + 1)) for v in x.T]
    return mo.ModalTable(tuple(columns), tuple(map(str, range(n))), tuple(f"x{j + 1}" for j in range(p)))


@pytest.mark.parametrize("offset", [0, 1e12])
def test_moments_of_points_in_many_blocks(offset):
    x, labels = points(60_000)
    x = np.round(x * 256) / 256  # So that the offset is added exactly.
    weights = np.random.default_rng(2).uniform(0, 2, len(x))
    weights[:50_000][labels[:50_000] == 0] = 0  # A whole block of this class has no weight.
    found = ClassMoments(mo.ModalTable.from_points(x + offset), labels, weights).scatter()
    expected = ClassMoments(in_two_bins(x), labels, weights).scatter()
    np.testing.assert_allclose(found, expected, rtol=1e-10, atol=1e-8)


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_an_array_is_predicted_as_its_table(strategy):
    x, labels = points(300)
    estimator = mo.WassersteinDiscriminant(strategy, priors=[1, 2, 4]).fit(x + 1e9, labels)
    general = in_two_bins(x + 1e9)
    assert np.array_equal(estimator.predict(x + 1e9), estimator.predict(general))
    np.testing.assert_allclose(estimator.predict_proba(x + 1e9), estimator.predict_proba(general), atol=1e-9)


def test_many_points_agree_with_lda():
    x, labels = points(40_000, classes=2)
    expected = LinearDiscriminantAnalysis().fit(x, labels).predict(x)
    assert np.array_equal(mo.WassersteinDiscriminant().fit(x, labels).predict(x), expected)


def test_ties_in_an_array_are_broken_as_in_a_table():
    x = np.zeros((4, 12))  # By name, x10 comes before x2.
    x[:, 0] = [-2, -1, 1, 2]
    estimator = mo.WassersteinDiscriminant().fit(x, list("aabb"))
    tied = np.random.default_rng(0).normal(size=(40, 12))
    tied[:, 0] = 0
    predicted = estimator.predict(tied)
    assert set(predicted) == {"a", "b"}
    assert np.array_equal(predicted, estimator.predict(mo.ModalTable.from_points(tied)))


@pytest.mark.parametrize(("bad", "message"), [(np.nan, "NaN"), (1e61, "beyond"), (1e-70, "below")])
def test_bad_arrays_are_still_refused(bad, message):
    x, labels = points(30)
    estimator = mo.WassersteinDiscriminant().fit(x, labels)
    x[:, 1] = 0
    x[7, 1] = bad
    with pytest.raises(mo.InputError, match=message):
        estimator.predict(x)


@pytest.mark.parametrize("strategy", STRATEGIES)
@pytest.mark.parametrize(("priors", "offset", "lines"), [(None, 0, 1), ([1, 2, 4], 0, 1), (None, 1e9, 16)])
def test_the_screen_gives_the_exact_classes(strategy, priors, offset, lines, monkeypatch):
    """With one line for each half, the estimates alone would get some units wrong."""
    monkeypatch.setattr(screen, "ENDS", np.linspace(0, 0.5, lines + 1)[1:])
    table, labels = histograms(1500, ragged=True, offset=offset)
    model = mo.WassersteinDiscriminant(strategy, priors=priors).fit(table[:30], labels[:30]).model_
    sure = screen.screened(table, model.functions, model.centre, model._rule) >= 0
    assert sure.any()
    assert lines > 1 or not sure.all()
    assert np.array_equal(model.predict(table), model.decision(table).argmax(axis=1))


@pytest.mark.parametrize("strategy", STRATEGIES)
@pytest.mark.parametrize(
    ("priors", "offset", "ragged"), [(None, 0, True), ([1, 2, 4], 1e9, True), (None, 0, False)]
)
def test_margins_give_the_exact_probabilities(strategy, priors, offset, ragged, monkeypatch):
    monkeypatch.setattr(margins, "BLOCK_VALUES", 2_000)
    table, _ = histograms(1000, ragged=True, offset=offset)
    seen, labels = histograms(60, ragged, offset)
    model = mo.WassersteinDiscriminant(strategy, priors=priors).fit(seen, labels).model_
    assert np.mean(margins.posterior(table, model.functions, model.centre, model._rule)[0] >= 0) > 0.99
    in_parts = np.vstack([model.predict_log_proba(part) for part in (table[:500], table[500:])])
    np.testing.assert_allclose(model.predict_log_proba(table), in_parts, rtol=0, atol=1e-10)


@pytest.mark.parametrize("lines", [8, 512])
def test_projected_barycenters_stay_within_their_bound(lines, monkeypatch):
    table, labels = histograms(1000, ragged=True, offset=1e6)
    model = mo.WassersteinDiscriminant("single").fit(table, labels).model_
    arguments = ragged_rows(table.columns), model.functions[0], model.centre
    exact, rounding = margins._margins(*arguments)
    monkeypatch.setattr(margins, "ENDS", np.linspace(0, 1, lines + 1)[1:] ** 2 / 2)
    monkeypatch.setattr(margins, "LONG", 0)
    assert np.array_equal(margins._margins(*arguments)[1], rounding)  # So few lines are not accurate enough.
    monkeypatch.setattr(margins, "SMOOTHING_ERROR", np.inf)
    found, errors = margins._margins(*arguments)
    differences = np.abs(found.squares - exact.squares)
    assert np.all(differences <= 2 * errors) and 0 < differences.max() < 1 / lines**2


@pytest.mark.parametrize("kind", ["tied", "perfect"])
def test_margins_leave_ties_and_perfect_functions_to_the_exact_distances(kind):
    table, _ = histograms(1000, ragged=True)
    seen = table[[0, 1, 1, 0] if kind == "tied" else [0, 0, 1, 1]]
    model = mo.WassersteinDiscriminant().fit(seen, list("aabb")).model_
    in_parts = np.vstack([model.predict_log_proba(part) for part in (table[:500], table[500:])])
    np.testing.assert_allclose(model.predict_log_proba(table), in_parts, rtol=1e-12, atol=0)
    assert np.array_equal(model.predict(table), model.classes[in_parts.argmax(axis=1)])


@pytest.mark.parametrize("strategy", ["ovo", "ova", "single"])
@pytest.mark.parametrize("kind", ["dense", "ragged", "points", "repeated"])
def test_a_fold_predicts_as_a_proved_fit(strategy, kind):
    table, labels = histograms(150, ragged=kind == "ragged", offset=1e6)
    if kind == "points":
        table = mo.ModalTable.from_points(points(150)[0])
    if kind == "repeated":
        table = table.select(..., [0, 1, 1])
    problem = mo.DiscriminantProblem(table[:60], labels[:60], weights=1 + np.arange(60) % 4)
    settings = [Setting(1, None), Setting(0.01, None), Setting(0, None), Setting(0, 1)]
    found = Fold(problem, table[60:], strategy, {}, [1, 2, 4]).predictions(settings)
    for (ridge, most), predicted in zip(settings, found, strict=True):
        proved = fit(problem.variant(ridge=ridge, max_variables=most), strategy, {}, priors=[1, 2, 4])
        assert np.array_equal(predicted, proved.classifier.predict(table[60:]))


@pytest.mark.parametrize("kind", ["histograms", "points"])
def test_local_subsets_keep_their_limits_and_come_near_the_best(kind):
    x, labels = points(90, p=7)
    table = mo.ModalTable.from_points(x)
    if kind == "histograms":
        table = mo.ModalTable.from_intervals(x, x + np.exp(x[:, ::-1] / 2))
    problem = mo.DiscriminantProblem(table, labels)
    search = LocalSearch(problem.classes, problem.groups, None, afresh=True)
    between, within = ClassMoments(table, labels).scatter()
    for most in range(1, 5):
        a, b = np.split(search.solution(0, most), 2)
        top, bottom = ((a - b) @ even @ (a - b) + (a + b) @ odd @ (a + b) for even, odd in (between, within))
        assert np.count_nonzero(a + b) <= most
        assert bottom == pytest.approx(1)
        assert top == pytest.approx(problem.variant(max_variables=most).solve().value, rel=0.02)


LAYOUTS = {
    "rows": np.ascontiguousarray,
    "columns": np.asfortranarray,
    "backwards": lambda x: x[::-1].copy()[::-1],
    "mirrored": lambda x: x[:, ::-1].copy()[:, ::-1],
    "part of a wider matrix": lambda x: np.c_[x, x][:, : x.shape[1]],
    "every other row": lambda x: x.repeat(2, axis=0)[::2],
    "frame": pd.DataFrame,
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_no_layout_changes_a_fit_and_no_fit_keeps_the_array(layout):
    x, labels = points(5_000, p=40)  # Each class fills two blocks.
    x += 1e9
    table, weights = mo.ModalTable.from_points(x), 1.0 + np.arange(len(x)) % 5
    expected = mo.WassersteinDiscriminant("single").fit(table, labels, sample_weight=weights)
    given = LAYOUTS[layout](x.copy())
    estimator = mo.WassersteinDiscriminant("single").fit(given, labels, sample_weight=weights)
    assert np.array_equal(estimator.coef_, expected.coef_)
    assert np.array_equal(estimator.predict(given), expected.predict(table))
    saved = pickle.dumps(estimator)
    given *= 0
    weights *= 0
    assert pickle.dumps(estimator) == saved
    assert mo.verify(estimator.certificate_, table, labels, model=estimator)


def test_the_means_of_points_give_the_barycenters_and_the_rounding():
    x, labels = points(300)
    weights = np.random.default_rng(2).uniform(0, 2, len(x))
    found, expected = (
        fit(mo.DiscriminantProblem(table, labels, weights=weights), "ova", {})
        for table in (mo.ModalTable.from_points(x + 1e9), in_two_bins(x + 1e9))
    )
    assert found.problem.classes.centre == pytest.approx(expected.problem.classes.centre, rel=1e-15)
    noise = expected.problem.classes.rounding.noise
    assert found.problem.classes.rounding.noise == pytest.approx(noise, rel=1e-12, abs=0)
    decisions = [each.classifier.decision(mo.ModalTable.from_points(x + 1e9)) for each in (found, expected)]
    np.testing.assert_allclose(*decisions, atol=1e-10)


def test_labels_and_weights_may_change_after_the_call():
    x, labels = points(30)
    table, given, weights = mo.ModalTable.from_points(x), labels.copy(), np.ones(30)
    problem = mo.DiscriminantProblem(table, given)
    found = mo.cross_validate(table, given, weights=weights, folds=2)
    given[:], weights[:] = 0, 7
    assert np.array_equal(problem.observations.labels, labels)
    assert np.array_equal(found.labels, labels) and np.all(found.weights == 1)


@pytest.mark.parametrize(
    "names",
    [np.uint8([9, 0, 4]), np.array([2, 0, 1]), np.array([-1, 5, 10**12]), np.array([True, False, True])],
)
def test_whole_labels_keep_their_values_and_their_type(names):
    x, codes = points(30)
    estimator = mo.WassersteinDiscriminant().fit(x + 100 * np.eye(3, 4)[codes], names[codes])
    assert estimator.classes_.dtype == names.dtype and np.array_equal(estimator.classes_, np.unique(names))
    assert np.array_equal(estimator.predict(x + 100 * np.eye(3, 4)[codes]), names[codes])


def test_a_fold_does_not_spend_its_time_limit_on_a_weak_consecutive_function():
    """With a small ridge, the third function on these points has a ratio that rounding keeps from a narrow gap."""
    x, labels = load_wine(return_X_y=True)
    table, seen = mo.ModalTable.from_points(x), np.arange(len(x)) % 5 > 0
    problem = mo.DiscriminantProblem(table[seen], labels[seen])
    started = time.process_time()
    (predicted,) = Fold(problem, table[~seen], "cldf", {"time_limit": 60}, None).predictions(
        [Setting(1e-3, None)]
    )
    assert time.process_time() - started < 5
    assert np.mean(predicted == labels[~seen]) > 0.9
