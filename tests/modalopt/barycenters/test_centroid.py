import numpy as np
import pytest

import modalopt as mo
from convex_checks import assert_proved
from modalopt.geometry.huygens import huygens
from modalopt.geometry.metric import METRICS, Metric
from modalopt.geometry.prototypes import squared_distances
from rationals import awkward_table

NAMES = np.array(list("baabbca"))
LABELS = dict(enumerate(NAMES))


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("kind", ["points", "by variable", "ragged", "tails"])
def test_both_routes_give_the_within_inertia_and_constraints_cost_what_they_should(kind, metric):
    problem = mo.CentroidProblem(table := awkward_table(kind), LABELS, metric)
    closed, solved = (assert_proved(problem.solve(method=m), table, LABELS) for m in ("auto", "cvxpy"))
    assert closed.method == "closed form" and closed.prototypes.units == ("a", "b", "c")
    assert [closed.value, solved.value] == pytest.approx([huygens(table, NAMES, metric=metric).within] * 2)
    assert mo.distance(solved.prototypes["b", 1], mo.barycenter(table[NAMES == "b"])[1]) < 1e-6

    problem.subject_to(problem.mean["a", "x1"] >= problem.mean["b", "x1"] + 3, problem.maximum[:, "x2"] <= -1)
    result = assert_proved(problem.solve(), table, LABELS)
    distances = squared_distances(table.columns, result.prototypes.columns, Metric.of(table, metric).root)
    assert result.value == pytest.approx(
        distances[np.arange(7), np.unique(NAMES, return_inverse=True)[1]].sum()
    )
    assert result.prototypes["a", 0].mean() - result.prototypes["b", 0].mean() >= 3 - 1e-9
    assert result.prototypes.columns[1].upper.max() <= -1 + 1e-9
    assert problem.to_cvxpy().solve("CLARABEL") == pytest.approx(result.value, rel=1e-6)


def test_the_mahalanobis_metric_moves_a_correlated_variable_along():
    x = np.random.default_rng(0).normal(size=(30, 2)) @ [[1, 1], [0, 0.5]]
    problem = mo.CentroidProblem(mo.ModalTable.from_points(x), np.zeros(30), "mahalanobis")
    result = problem.subject_to(problem.mean[0, "x1"] == 2).solve()
    assert result.prototypes[0, "x2"].mean() == pytest.approx(np.polyval(np.polyfit(*x.T, 1), 2))


def test_other_labels_contradictions_and_weightless_clusters():
    problem = mo.CentroidProblem(table := awkward_table("shared"), LABELS)
    assert "other clusters" in mo.verify(problem.solve().certificate, table, NAMES[::-1]).reason
    problem.subject_to(
        problem.minimum["a"] >= problem.maximum["b"] + 1, problem.mean["a"] == problem.mean["b"]
    )
    assert assert_proved(problem.solve(), table, status="infeasible").prototypes is None
    with pytest.raises(mo.InputError, match="'c' has no weight"):
        mo.CentroidProblem(table, LABELS, weights=NAMES != "c")
