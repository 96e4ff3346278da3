"""Best subsets against enumeration. MODALOPT_RANDOM_PROBLEMS=150 runs that many random tables."""

import json
import os
import time
from dataclasses import replace
from itertools import combinations

import cvxpy as cp
import numpy as np
import pytest
from scipy.optimize import nnls

import modalopt as mo
from modalopt.cli import main
from modalopt_solvers.subsets import tree
from modalopt_solvers.subsets.search import SubsetSearch

PROBLEMS = int(os.environ.get("MODALOPT_RANDOM_PROBLEMS", "24"))
LEVELS = np.linspace(0, 1, 5)
KINDS = ["histogram", "histogram", "interval", "point", "point", "band", "constant", "twin", "sum"]


def named(quantiles):
    """From an array of units, variables and `LEVELS`. The last variable is the response."""
    names = [*(f"x{j}" for j in range(quantiles.shape[1] - 1)), "y"]
    return mo.ModalTable.from_quantiles(quantiles, LEVELS, variables=names)


def random_quantiles(rng, n, kinds, noise):
    columns = []
    for kind in kinds:
        centre = np.round(rng.normal(size=(n, 1)) * 64) / 16
        if kind == "twin" and columns:
            column = 3 * columns[rng.integers(len(columns))] + 1
        elif kind == "sum" and columns:
            column = columns[rng.integers(len(columns))] + columns[-1]
        elif kind == "histogram":
            column = centre + rng.exponential(size=(n, 5)).cumsum(axis=1)
        elif kind == "interval":
            column = centre + rng.exponential(size=(n, 1)) * LEVELS
        elif kind == "band":
            column = centre + LEVELS
        else:
            column = np.full((n, 5), 0.1) if kind == "constant" else centre + 0 * LEVELS
        columns.append(column)
    response = noise * (rng.normal(size=(n, 1)) + rng.integers(2) * rng.exponential(size=(n, 1)) * LEVELS)
    for j in rng.choice(len(columns), 3):
        response = response + rng.exponential() * (columns[j] if rng.integers(2) else -columns[j][:, ::-1])
    return np.stack([*columns, response], axis=1)


def at_nodes(quantiles):
    """Two Gauss nodes in each bin integrate the squares exactly. Each has the weight 1/8."""
    shares = 0.5 + np.array([-1, 1]) / np.sqrt(12)
    values = quantiles[..., :-1, None] + np.diff(quantiles)[..., None] * shares
    return values.reshape(*quantiles.shape[:2], -1).swapaxes(0, 1)


def enumerated(quantiles, most, weights=None):
    """The least misfit of any subset by Lawson and Hanson's method, and the misfit of none."""
    weights = np.ones(len(quantiles)) if weights is None else weights
    values = at_nodes(quantiles)
    values = values - np.average(values.mean(axis=2), axis=1, weights=weights)[:, None, None]
    values[np.abs(values) < 1e-13] = 0
    values = values * np.sqrt(weights / 8)[:, None]
    response, misfits = values[-1].ravel(), []
    for subset in map(list, combinations(range(len(values) - 1), most)):
        design = np.concatenate([values[subset], -values[subset, :, ::-1]]).reshape(2 * most, -1).T
        # The ridge keeps the rounding of dependent columns from being fitted.
        ridged = np.vstack([design, 1e-7 * np.diag(np.linalg.norm(design, axis=0))])
        x = nnls(ridged, np.pad(response, (0, 2 * most)), maxiter=10_000)[0]
        misfits.append(np.square(design @ x - response).sum())
    return min(misfits), response @ response


def assert_best(result, table, least, total, most):
    assert result.status == "optimal", result.reason
    assert result.value == pytest.approx(least, rel=2e-6, abs=1e-9 * total + 1e-20)
    assert result.bound <= least + 1e-9 * total
    assert len(result.selected) <= sum(result.a[name] + result.b[name] > 0 for name in result.a) <= most
    assert mo.verify(result.certificate).status == "optimal"
    verdict = mo.verify(result.certificate, table, model=result.model)
    assert verdict.status == "optimal", verdict.reason


@pytest.mark.parametrize("seed", range(PROBLEMS))
def test_the_best_subset_is_that_of_enumeration(seed, monkeypatch):
    rng = np.random.default_rng(seed)
    if seed % 2:  # So small a table then needs a tree too.
        monkeypatch.setattr(tree, "SUBSETS_AT_THE_ROOT", 0)
        monkeypatch.setattr(tree, "SUBSETS_PER_SOLVE", 0.3)
        monkeypatch.setattr(tree, "SUBSETS_PER_CUBE", 0)
    n, p, most = rng.choice([3, 6, 15, 40]), rng.integers(4, 10), int(rng.integers(1, 5))
    kinds = rng.choice(KINDS if seed % 3 else ["point", "point", "point", "constant", "twin", "sum"], p)
    quantiles = random_quantiles(rng, n, kinds, noise=rng.choice([0, 1e-4, 1, 10]))
    weights = np.r_[1, 2, rng.integers(4, size=n - 2)] if rng.integers(2) else None
    table = named(quantiles)
    result = mo.RegressionProblem(table, "y", weights=weights, max_variables=most).solve()
    assert_best(result, table, *enumerated(quantiles, most, weights), most)


CONSTRAINTS = [
    lambda a, b, intercept: [intercept == 0],
    lambda a, b, intercept: [a[0] >= 0.5, intercept <= -1],
    lambda a, b, intercept: [cp.sum(a) + cp.sum(b) <= 0.7],
    lambda a, b, intercept: [cp.norm1(a - b) <= 0.5, b[1] == 0],
    lambda a, b, intercept: [a[0] <= a[1], a[2] + b[3] == 1],
    lambda a, b, intercept: [cp.max(a) <= 0.2, b[0] + b[4] >= 0.1],
]


@pytest.mark.parametrize("seed", range(PROBLEMS // 4))
def test_constrained_subsets_are_those_of_enumeration(seed):
    rng, constraints = np.random.default_rng(seed), CONSTRAINTS[seed % len(CONSTRAINTS)]
    quantiles = random_quantiles(rng, 12, rng.choice(KINDS, 5), noise=1)
    values = at_nodes(quantiles)
    direct, mirrored = (part.reshape(5, -1).T for part in (values[:-1], values[:-1, :, ::-1]))
    a, b, intercept, unused = (
        cp.Variable(5, nonneg=True),
        cp.Variable(5, nonneg=True),
        cp.Variable(),
        cp.Parameter(5),
    )
    misfit = cp.sum_squares(intercept + direct @ a - mirrored @ b - values[-1].ravel()) / 8
    reference = cp.Problem(
        cp.Minimize(misfit), [*constraints(a, b, intercept), cp.multiply(unused, a + b) == 0]
    )
    misfits = []
    for subset in combinations(range(5), 2):
        unused.value = 1.0 - np.isin(range(5), subset)
        misfits.append(reference.solve(solver="CLARABEL"))

    table = named(quantiles)
    problem = mo.RegressionProblem(table, "y", max_variables=2)
    result = problem.subject_to(constraints(problem.a, problem.b, problem.intercept)).solve()
    assert_best(result, table, min(misfits), 100 * min(misfits), 2)
    assert max(np.max(constraint.violation()) for constraint in problem.constraints) < 1e-8


@pytest.fixture(scope="module")
def quantiles():
    return random_quantiles(np.random.default_rng(5), 30, ["histogram", "interval", "point"] * 2, noise=1)


@pytest.fixture(scope="module")
def table(quantiles):
    return named(quantiles)


@pytest.fixture(scope="module")
def result(table):
    return mo.RegressionProblem(table, "y", max_variables=2).solve()


def noise_table(n, p):
    return named(np.random.default_rng(0).normal(size=(n, p + 1, 1)) + 0 * LEVELS)


def test_a_saved_proof_holds_exactly_and_states_its_limit(table, result, tmp_path):
    result.certificate.save(tmp_path / "proof.npz")
    assert mo.verify(tmp_path / "proof.npz", exact=True).status == "optimal"
    verdict = mo.verify(tmp_path / "proof.npz", table[::-1, ::-1], exact=True, model=result.model)
    assert verdict.status == "optimal"
    assert "with at most 2 predictors in use" in verdict.claim
    assert verdict.solution["a"] == pytest.approx(result.a)


def test_a_limit_that_cannot_bind_changes_nothing(table):
    free, limited = (mo.RegressionProblem(table, "y", max_variables=most).solve() for most in (None, 10**30))
    assert limited.x == pytest.approx(free.x, abs=1e-7)
    assert limited.selected == free.selected


def test_an_ordinary_fit_names_the_predictors_in_use(quantiles):
    exact = quantiles.copy()
    exact[:, -1] = 2 * exact[:, 1] - exact[:, 2]
    assert mo.RegressionProblem(named(exact), "y").solve().selected == ("x1", "x2")


def test_constraints_that_need_too_many_predictors_are_infeasible(table):
    problem = mo.RegressionProblem(table, "y", max_variables=2)
    found = problem.subject_to(problem.a[:3] >= 1).solve()
    assert (found.status, found.model, found.selected) == ("infeasible", None, ())
    assert mo.verify(found.certificate, table).status == "infeasible"


@pytest.mark.parametrize("scale", [1e-40, 1e40])
def test_the_units_of_measurement_do_not_matter(quantiles, result, scale):
    table = named(quantiles * np.r_[1 / scale, np.ones(5), scale][:, None])
    scaled = mo.RegressionProblem(table, "y", max_variables=2).solve()
    assert (scaled.selected, len(scaled.certificate.parts)) == (result.selected, 1)
    assert mo.verify(scaled.certificate, table).value == pytest.approx(result.value * scale**2)


def test_repeated_and_constant_points_need_few_solves():
    points = np.random.default_rng(1).normal(size=(60, 21, 1))
    points[:, 0], points[:, 1] = 7, 1 - 3 * points[:, 2]
    points[:, 3], points[:, 4:7, 0] = points[:, 2] / 7, np.eye(3)[np.arange(60) % 3]
    points[:, -1] += points[:, 2] + points[:, 4]
    found = mo.RegressionProblem(named(points + 0 * LEVELS), "y", max_variables=4).solve()
    assert found.status == "optimal"
    assert len(found.certificate.parts) <= 10


def test_no_tampering_makes_a_false_claim_hold(quantiles, table, result):
    """The proof of each wrong claim is otherwise whole: it is a true one about other data or a smaller limit."""
    certificate = result.certificate
    wider = replace(certificate, arrays={**certificate.arrays, "most": np.array(3)})
    narrower = replace(certificate, arrays={**certificate.arrays, "most": np.array(1)})
    assert not any(mo.verify(forged, table) for forged in (wider, narrower))
    for j in range(6):
        other = quantiles.copy()
        other[:, j] = other[:, -1] / 2
        assert not mo.verify(certificate, named(other))

    least, _ = enumerated(quantiles, 2)
    best = table.variables.index(result.selected[0])
    hidden = quantiles.copy()
    hidden[:, best] = 0
    worse = mo.RegressionProblem(named(hidden), "y", max_variables=2).solve().certificate
    assert worse.bound > least
    assert mo.verify(worse)
    assert not mo.verify(worse, table)
    assert not mo.verify(certificate, table, model=mo.RegressionProblem(table, "y").solve().model)


def test_the_time_limit_leaves_a_fit_and_a_proved_bound():
    table, start = noise_table(200, 80), time.monotonic()
    found = mo.RegressionProblem(table, "y", max_variables=15).solve(time_limit=1)
    assert time.monotonic() - start < 10
    assert (found.status, len(found.selected)) == ("feasible", 15)
    assert 0 < mo.verify(found.certificate, table).bound < found.value


def test_ctrl_c_leaves_the_best_fit_so_far():
    def press(_):
        raise KeyboardInterrupt

    table = noise_table(200, 80)
    found = mo.RegressionProblem(table, "y", max_variables=15).solve(callback=press)
    assert found.interrupted
    assert mo.verify(found.certificate, table).status == "feasible"


def test_the_path_has_the_best_subset_of_each_size(quantiles, table):
    path = mo.RegressionProblem(table, "y").path(3)
    assert path.values == pytest.approx([enumerated(quantiles, most)[0] for most in (1, 2, 3)])


def test_the_pyomo_model_holds_the_limit(table, result):
    pe = pytest.importorskip("pyomo.environ")
    problem = mo.RegressionProblem(table, "y", max_variables=2)
    model, formulation = problem.to_pyomo(), problem.formulate(problem.added(), True)

    def allows(x):
        z = np.linalg.solve(formulation.readout.toarray(), x - formulation.offsets)
        sizes = abs(formulation.readout).max(axis=1).toarray()
        model.z.set_values(dict(zip(model.z, z, strict=True)))
        model.coefficients.set_values(dict(enumerate((x / sizes)[:-1])))
        rules = list(model.component_data_objects(pe.Constraint))
        for count in (2, 6):
            for subset in combinations(range(6), count):
                model.used.set_values({j: int(j in subset) for j in range(6)})
                if min(rule.slack() for rule in rules) > -1e-9:
                    return True
        return False

    assert not allows(mo.RegressionProblem(table, "y").solve().x)
    assert allows(result.x)
    assert pe.value(model.squares) * model.objective_unit == pytest.approx(result.value)
    assert problem.from_export(model) == pytest.approx(result.x)
    assert problem.to_cvxpy().solve() < result.value


@pytest.mark.parametrize("most", [0, -1, 1.5, "two", True])
def test_a_bad_limit_is_refused(table, most):
    with pytest.raises(mo.InputError, match="max_variables must be a whole number"):
        mo.WassersteinRegression(max_variables=most).fit(table, "y")


def test_cross_validation_is_that_of_refitting_each_fold(quantiles):
    """With five groups, the folds are the groups."""
    quantiles, groups, weights = quantiles[:, 3:], np.arange(30) % 5, np.arange(30) % 4
    table = named(quantiles)
    fitted = mo.WassersteinRegression(max_variables="cv").fit(
        table, "y", sample_weight=weights, groups=groups
    )
    errors = dict.fromkeys([1, 2, 3], 0.0)
    for most in errors:
        for group in range(5):
            held = groups == group
            model = (
                mo.RegressionProblem(table, "y", weights=weights * ~held, max_variables=most).solve().model
            )
            errors[most] += (weights * held) @ model.residuals(table) ** 2 / weights.sum()
    assert fitted.cv_errors_ == pytest.approx(errors)
    assert errors[fitted.max_variables_] == pytest.approx(min(errors.values()))


def test_cross_validation_tries_no_size_that_any_subset_fits_exactly():
    """A fold trains on four or five units, and three points with the intercept would pass through four."""
    fitted = mo.WassersteinRegression(max_variables="cv").fit(noise_table(6, 6), "y")
    assert list(fitted.cv_errors_) == [1, 2]


def test_the_smallest_size_wins_a_tie():
    x = np.random.default_rng(0).normal(size=(20, 4))
    fitted = mo.WassersteinRegression(max_variables="cv").fit(x, x[:, 1] - x[:, 3])
    assert fitted.max_variables_ == 2
    assert fitted.coef_[0] - fitted.coef_[1] == pytest.approx([0, 1, 0, -1])


@pytest.mark.parametrize("limit", ["1", "cv"])
def test_the_command_proves_its_subset(limit, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    mo.write(mo.datasets.flights(), "flights.csv")
    command = ["regress", "flights.csv", "--response", "arr_delay", "--max-variables", limit]
    assert (
        main(
            [
                *command,
                "--certificate",
                "proof.npz",
                "--save",
                "model.npz",
                "--path",
                "2",
                "--report",
                "fit.html",
                "--json",
            ]
        )
        == 0
    )
    printed = json.loads(capsys.readouterr().out)
    assert "dep_delay" in printed["selected"]
    assert len(printed["selected"]) <= printed["max_variables"]
    assert [step["selected"] for step in printed["path"]] == [["dep_delay"], ["air_time", "dep_delay"]]
    assert ("cv_errors" in printed) == (limit == "cv")
    assert mo.verify("proof.npz", mo.read("flights.csv"), model="model.npz").status == "optimal"


def test_a_long_search_is_bounded_by_the_fit_on_all_variables_without_solving_it(monkeypatch):
    monkeypatch.setattr(tree, "SUBSETS_AT_THE_ROOT", 0)
    monkeypatch.setattr(SubsetSearch, "relax", lambda *_: pytest.fail("All the variables were solved."))
    monkeypatch.setattr(tree.Tree, "grow", lambda _: None)
    quantiles = random_quantiles(np.random.default_rng(0), 30, ["histogram"] * 6, noise=1)
    table = named(quantiles)
    result = mo.RegressionProblem(table, "y", max_variables=2).solve()
    least, _ = enumerated(quantiles, 6)
    assert 0.998 * least < result.bound <= least
    assert mo.verify(result.certificate, table[::-1]).bound == pytest.approx(result.bound)
