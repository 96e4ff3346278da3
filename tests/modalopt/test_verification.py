"""A verdict says what was proved, and about which problem."""

import json
from dataclasses import replace

import cvxpy as cp
import numpy as np
import pytest

import modalopt as mo
from modalopt.cli import main
from modalopt_solvers.certificate import Node
from rationals import awkward_table

TABLE = replace(awkward_table("shared", n=16), units=tuple("abcdefghijklmnop"))
CLASSES = np.array(list("xyz"))[np.arange(16) % 3]


def under(problem, rule):
    return problem.subject_to(rule(problem))


def last_weight(weight):
    return np.r_[np.ones(15), weight]


PROBLEMS = {
    "with no ridge": lambda: mo.DiscriminantProblem(TABLE, CLASSES),
    "with ridge 0.1": lambda: mo.DiscriminantProblem(TABLE, CLASSES, ridge=0.1),
    "with ridge 0.1000001": lambda: mo.DiscriminantProblem(TABLE, CLASSES, ridge=0.1000001),
    "subject to b[x1] = 0": lambda: under(mo.DiscriminantProblem(TABLE, CLASSES), lambda p: p.b["x1"] == 0),
    "subject to b[x2] = 0": lambda: under(mo.DiscriminantProblem(TABLE, CLASSES), lambda p: p.b["x2"] == 0),
    "subject to a[x1] - 2.5 b[x2] >= 0": lambda: under(
        mo.DiscriminantProblem(TABLE, CLASSES), lambda p: p.a["x1"] >= 2.5 * p.b["x2"]
    ),
    "without the units of z": lambda: mo.DiscriminantProblem(TABLE, CLASSES).variant(groups=[[0], [1]]),
    "subject to a and c in one cluster": lambda: mo.KMeansProblem(TABLE, 2, must_link=[("a", "c")]),
    "subject to a and d in one cluster": lambda: mo.KMeansProblem(TABLE, 2, must_link=[("a", "d")]),
    "subject to a and c in different clusters": lambda: mo.KMeansProblem(TABLE, 2, cannot_link=[("a", "c")]),
    "k-means with 2 clusters, in the standardized metric": lambda: mo.KMeansProblem(TABLE, 2, "standardized"),
    "subject to 3 <= sizes[a] <= 16": lambda: mo.AssignmentProblem(TABLE, TABLE[:2], min_size=[3, 5]),
    "subject to 5 <= sizes[a] <= 16": lambda: mo.AssignmentProblem(TABLE, TABLE[:2], min_size=[5, 3]),
    "with equal weights of 1": lambda: mo.BarycenterProblem(TABLE),
    "of which 1 are 0": lambda: mo.BarycenterProblem(TABLE, last_weight(0)),
    "with the weights a: 1, b: 1": lambda: mo.BarycenterProblem(TABLE, last_weight(2)),
    "and 4 more (fingerprint": lambda: mo.BarycenterProblem(TABLE, last_weight(3)),
    "on the fixed levels 0, 0.3, 1": lambda: mo.BarycenterProblem(TABLE, levels=[0, 0.3, 1]),
    "subject to quantile(0.9)[x2] <= 1": lambda: under(
        mo.BarycenterProblem(TABLE), lambda p: p.quantile(1, 0.9) <= 1
    ),
    "subject to mean[y, x1] = 2": lambda: under(
        mo.CentroidProblem(TABLE, CLASSES), lambda p: p.mean["y", 0] == 2
    ),
    "regression of x2 on x1": lambda: mo.RegressionProblem(TABLE, "x2"),
    "subject to intercept >= 7": lambda: under(mo.RegressionProblem(TABLE, "x2"), lambda p: p.intercept >= 7),
}


def data_for(result):
    return (TABLE, CLASSES) if result.certificate.kind == "ratio" else (TABLE,)


def test_each_problem_is_stated_by_name_and_no_two_alike():
    on_data, alone = set(), set()
    for words, make in PROBLEMS.items():
        result = make().solve()
        verdict, stored = mo.verify(result.certificate, *data_for(result)), mo.verify(result.certificate)
        assert words in verdict.claim and "not checked" not in verdict.claim
        assert "from the data: the cells" in verdict.claim and "from the certificate: " in verdict.claim
        assert any(words in line and "not checked" in line for line in stored.claim.splitlines())
        assert verdict.status == stored.status == result.status == "optimal"
        assert verdict.gap == pytest.approx(result.gap, abs=1e-12)
        on_data.add(verdict.claim), alone.add(stored.claim)
    assert len(on_data) == len(alone) == len(PROBLEMS)


def test_plain_matrices_are_told_apart_and_their_constraints_listed():
    given = [(np.eye(2), [1, -1]), (np.eye(2), [-1, 1]), (2 * np.eye(2), [1, -1])]
    claims = [
        mo.verify(mo.FractionalProblem(B, np.eye(2), None, G).solve().certificate).claim for B, G in given
    ]
    assert len(set(claims)) == 3 and "subject to x[0] - x[1] >= 0" in claims[0]


def test_the_solution_is_that_of_the_result():
    shuffled = TABLE[::-1, ::-1]
    for problem in (mo.DiscriminantProblem(TABLE, CLASSES), mo.RegressionProblem(TABLE, "x2")):
        result = problem.solve()
        labels = CLASSES[::-1] if result.certificate.kind == "ratio" else None
        solution = mo.verify(result.certificate, shuffled, labels).solution
        assert solution["a"] == pytest.approx(result.a) and solution["b"] == pytest.approx(result.b)
    result = mo.KMeansProblem(TABLE, 3).solve()
    assert mo.verify(result.certificate, shuffled).solution["labels"] == dict(
        zip(TABLE.units, result.labels, strict=True)
    )
    result = under(mo.CentroidProblem(TABLE, CLASSES), lambda p: p.mean["y"] == 2).solve()
    verdict = mo.verify(result.certificate, shuffled)
    assert mo.cross_distances(verdict.solution["prototypes"], result.prototypes).diagonal().max() < 1e-9
    assert verdict.supplied["labels"]["b"] == "y"


def test_the_solution_is_the_point_that_has_the_value():
    """A huge coordinate that is in neither form makes every other one "near" its constraint."""
    honest = mo.FractionalProblem(np.diag([1, 9, 0]), np.diag([1, 1, 0]), [1, -1, 0]).solve().certificate
    verdict = mo.verify(replace(honest, arrays={**honest.arrays, "x": np.array([0.5, 1.5, 1e9])}))
    assert verdict.value == 5 and verdict.solution["x"] == [1, 1, 1e9]


def test_each_status_has_its_words():
    honest = mo.FractionalProblem(np.diag([1.0, 2]), np.eye(2)).solve(gap=1e-3).certificate
    unsolved = replace(honest, value=-np.inf, arrays={k: v for k, v in honest.arrays.items() if k != "x"})
    unproved = {"bound": np.inf, "proof": Node("open")}
    cases = [
        (honest, "feasible", "is above 1e-06"),
        (replace(honest, **unproved), "feasible", "no bound is proved"),
        (unsolved, "unknown", "no solution, and proves only the bound 2.00"),
        (replace(unsolved, **unproved), "unknown", "nothing is proved"),
        (mo.FractionalProblem([[1]], [[1]], [1]).solve().certificate, "infeasible", "has no solution"),
        (mo.FractionalProblem([[1]], [[0]]).solve().certificate, "unbounded", "infinite"),
    ]
    for certificate, status, words in cases:
        verdict = mo.verify(certificate)
        assert verdict.status == status and words in verdict.reason and words in str(verdict)
    assert mo.verify(honest, gap=1e-3).status == "optimal"


def test_a_gap_that_is_not_relative_to_the_value_says_so():
    points = mo.ModalTable.from_points([[0], [1], [1e9], [1e9 + 1]])
    verdict = mo.verify(mo.KMeansProblem(points, 2).solve().certificate)
    assert "the optimum lies between 1 and 0" in verdict.reason


def test_a_far_unit_does_not_make_a_bad_partition_optimal():
    points = mo.ModalTable.from_points([[0], [1], [10], [11], [1e9]])
    result = mo.KMeansProblem(points, 3).solve()
    assert (result.status, result.value) == ("feasible", 1) and "Rounding" in result.reason
    honest = result.certificate
    mixed = replace(honest, value=100.0, arrays={**honest.arrays, "labels": np.array([0, 1, 0, 1, 2])})
    assert mo.verify(mixed, points).status == "feasible"


def test_a_far_prototype_does_not_make_a_bad_assignment_optimal():
    points = mo.ModalTable.from_points([[0], [1], [1e9]])
    honest = mo.AssignmentProblem(points[:2], points).solve().certificate
    swapped = replace(honest, value=2.0, arrays={**honest.arrays, "labels": np.array([1, 0])})
    assert mo.verify(swapped, points[:2]).status == "feasible"


def test_weights_that_belong_to_other_units_give_another_claim():
    orders = range(16), [*range(14), 15, 14]
    certificates = [
        mo.BarycenterProblem(TABLE[list(order)], last_weight(9)).solve().certificate for order in orders
    ]
    assert len({mo.verify(certificate, TABLE).claim for certificate in certificates}) == 2


def test_a_name_cannot_pose_as_a_line_of_the_claim():
    table = replace(TABLE, variables=("x1\nwith no ridge", "x2"))
    certificate = mo.DiscriminantProblem(table, CLASSES, ridge=1).solve().certificate
    assert "with no ridge" not in mo.verify(certificate, table, CLASSES).claim.splitlines()


def test_a_large_barycenter_is_proved_on_the_table_that_it_holds():
    table = awkward_table("ragged", n=600)
    certificate = mo.BarycenterProblem(table).solve().certificate
    verdict = mo.verify(certificate)
    assert not len(certificate.arrays["centre"]) and "on the table in the certificate" in verdict.reason
    assert verdict.value == pytest.approx(mo.inertia(table)) and verdict.status == "optimal"
    other = replace(
        certificate, value=123.0, bound=123.0, arrays={**certificate.arrays, "constant": np.array(123.0)}
    )
    assert not mo.verify(other) and not mo.verify(other, table)


def test_what_is_given_beside_the_table_is_compared_or_refused():
    clusters = mo.KMeansProblem(TABLE, 3).solve()
    assert mo.verify(clusters.certificate, TABLE[::-1], np.array(list("qrp"))[clusters.labels[::-1]])
    assignment = mo.AssignmentProblem(TABLE, TABLE[:3]).solve()
    for labels in (
        assignment.labels,
        assignment.labels.astype(str),
        np.array(list("abc"))[assignment.labels],
    ):
        assert mo.verify(assignment.certificate, TABLE, labels)
    numbers = np.arange(16.0)
    regression = mo.WassersteinRegression().fit(TABLE, numbers).certificate_
    assert "from the data: the response" in mo.verify(regression, TABLE, numbers.astype(str)).claim
    assert not mo.verify(regression, TABLE, numbers[::-1])
    assert not mo.verify(mo.RegressionProblem(TABLE, "x2").solve().certificate, TABLE, "x1")
    with pytest.raises(mo.InputError, match="no labels"):
        mo.verify(mo.BarycenterProblem(TABLE).solve().certificate, TABLE, CLASSES)


def test_a_response_among_the_predictors_is_rejected_however_the_notes_are_edited():
    certificate = mo.RegressionProblem(TABLE, replace(TABLE[:, "x2"], variables=("y",))).solve().certificate
    named = {k: v for k, v in certificate.arrays.items() if k not in ("lower", "upper", "weight", "counts")}
    for response in ("x2", "X2"):
        edited = replace(certificate, notes={**certificate.notes, "response": response})
        assert "one of the predictors" in mo.verify(edited, TABLE).reason
        assert not mo.verify(replace(edited, arrays=named), TABLE)


def test_the_public_forged_basis_is_rejected(public_data):
    cases = public_data.parent / "cases"
    words = [cases / "forged_basis.npz", "--data", cases / "forged_basis.csv", "--labels", "cls", "--exact"]
    assert main(["verify", *map(str, words)]) == 1


def test_coefficients_that_lean_on_rounding_are_pointed_out():
    x, signal = np.random.default_rng(0).normal(size=(2, 16))
    for size, remarked in ((1e-3, False), (1e-13, True)):
        table = mo.ModalTable.from_points(np.c_[x, x + size * (signal + (CLASSES == "x"))])
        verdict = mo.verify(mo.DiscriminantProblem(table, CLASSES).solve().certificate, table, CLASSES)
        assert verdict.valid and ("caution" in verdict.claim) == remarked


@pytest.mark.parametrize("strategy", ["single", "ovo", "ova", "cldf"])
@pytest.mark.parametrize("kind", ["points", "intervals", "ragged"])
@pytest.mark.parametrize("offset", [0, 1e9])
def test_a_saved_classifier_is_confirmed(strategy, kind, offset, tmp_path):
    table, path = awkward_table(kind, n=16, p=3, offset=offset), tmp_path / "model.npz"
    fitted = mo.WassersteinDiscriminant(strategy).fit(table, CLASSES)
    fitted.model_.save(path)
    verdict = mo.verify(fitted.certificate_, table[::-1, ::-1], CLASSES[::-1], model=path)
    assert "the model is the certified one" in verdict.reason
    other = mo.WassersteinDiscriminant(strategy, ridge=1).fit(table, CLASSES)
    assert not mo.verify(fitted.certificate_, table, CLASSES, model=other)


@pytest.mark.parametrize("kind", ["points", "ragged"])
@pytest.mark.parametrize("offset", [0, 1e9])
def test_clusters_and_regressions_are_confirmed(kind, offset):
    table = awkward_table(kind, n=16, p=3, offset=offset)
    clusters = mo.WassersteinKMeans(3, metric="mahalanobis", certify=True).fit(table)
    assert mo.verify(clusters.result_.certificate, table[::-1, ::-1], model=clusters)
    regression = mo.WassersteinRegression().fit(table, "x2")
    assert mo.verify(regression.certificate_, table[::-1, ::-1], model=regression)
    with pytest.raises(mo.InputError, match="with their data"):
        mo.verify(regression.certificate_, model=regression)


def test_the_command_confirms_a_model_and_prints_the_whole_verdict(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    mo.write(replace(TABLE, annotations={"kind": tuple(CLASSES)}), "t.csv")
    for name, options in (("plain", []), ("ridge", ["--ridge", "1"])):
        main(
            [
                "discriminant",
                "t.csv",
                "--labels",
                "kind",
                "--save",
                f"{name}.npz",
                "--certificate",
                "p.npz",
                *options,
            ]
        )
    check = ["verify", "p.npz", "--data", "t.csv", "--labels", "kind", "--model"]
    assert main([*check, "plain.npz"]) == 1 and main([*check, "ridge.npz"]) == 0
    assert "with ridge 1" in capsys.readouterr().out
    assert main([*check, "ridge.npz", "--json"]) == 0
    printed = json.loads(capsys.readouterr().out)
    assert printed["status"] == "optimal" and printed["parts"][2]["solution"]["a"].keys() == {"x1", "x2"}
    assert main(["verify", "p.npz", "--model", "ridge.npz"]) == 2
    mo.BarycenterProblem(TABLE).solve().certificate.save("b.npz")
    assert (
        main(["verify", "b.npz", "--data", "t.csv"])
        == main(["verify", "b.npz", "--data", "t.csv", "--json"])
        == 0
    )
    printed = json.loads(capsys.readouterr().out.splitlines()[-1])
    assert printed["solution"]["barycenter"]["barycenter"]["x1"]["lower"] == pytest.approx(
        mo.barycenter(TABLE)[0].lower
    )


def test_an_unfinished_solve_says_why_it_stopped():
    def interrupt(_):
        raise KeyboardInterrupt

    cycle = np.roll(np.eye(5), 1, axis=0)
    horn = mo.FractionalProblem(5 * np.eye(5) - 1 + 2 * (cycle + cycle.T), np.eye(5))
    budget = under(mo.BarycenterProblem(TABLE), lambda p: cp.sum(p.mean) <= -50)
    clusters = mo.KMeansProblem(TABLE, 4)
    results = {
        "method sdp": [horn.solve(method="sdp")],
        "method spectral": [clusters.solve(method="spectral")],
        "Rounding": [horn.solve(gap=0, method="faces")],
        "not accurate enough": [budget.solve(gap=0)],
        "time limit of 0 s": [problem.solve(time_limit=0) for problem in (horn, budget, clusters)],
        "Ctrl-C": [clusters.solve(callback=interrupt)],
    }
    for words, unfinished in results.items():
        for result in unfinished:
            assert result.status in ("feasible", "unknown") and words in result.reason, result
            assert result.summary()["reason"] == result.reason
    assert horn.solve().reason == ""


def test_swapped_prototypes_are_rejected_beside_a_far_unit():
    table = mo.ModalTable.from_points([[0], [0.1], [1], [1.1], [1e7]])
    fitted = mo.WassersteinKMeans(3, certify=True).fit(table)
    order = np.arange(3)
    order[fitted.labels_[[0, 2]]] = fitted.labels_[[2, 0]]
    swapped = replace(fitted.model_, prototypes=fitted.prototypes_[order])
    assert "other prototypes" in mo.verify(fitted.result_.certificate, table, model=swapped).reason


def test_a_bundle_states_its_sources_and_its_parts_cautions():
    x, signal = np.random.default_rng(0).normal(size=(2, 16))
    table = mo.ModalTable.from_points(np.c_[x, x + 1e-13 * (signal + (CLASSES == "x"))])
    claim = mo.verify(mo.WassersteinDiscriminant().fit(table, CLASSES).certificate_, table, CLASSES).claim
    assert "from the data: the cells" in claim and "times its spread, in part 1" in claim


def test_consecutive_functions_whose_terms_cancel_are_confirmed():
    table, labels = awkward_table("nearly equal", n=9, p=10, seed=1), np.arange(9) % 3
    fitted = mo.WassersteinDiscriminant("cldf", time_limit=1).fit(table, labels)
    assert mo.verify(fitted.certificate_, table[::-1], labels[::-1], model=fitted).valid
