from itertools import product

import cvxpy as cp
import numpy as np
import pytest

import modalopt as mo
from convex_checks import assert_proved
from modalopt.geometry.metric import METRICS
from rationals import awkward_table

TABLE, PROTOTYPES = awkward_table("ragged"), awkward_table("shared", n=3, seed=1)


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize(("least", "most"), [(None, None), (2, None), (None, 3), ([0, 4, 1], [1, 7, 2])])
def test_both_routes_match_enumeration(metric, least, most):
    problem = mo.AssignmentProblem(TABLE, PROTOTYPES, metric, min_size=least, max_size=most)
    labels = np.array(list(product(range(3), repeat=7)))
    sizes = (labels[:, :, None] == np.arange(3)).sum(axis=1)
    allowed = labels[((sizes >= (least or 0)) & (sizes <= (most or 7))).all(axis=1)]
    costs = problem.cost[np.arange(7), allowed].sum(axis=1)
    for method in ("auto", "cvxpy"):
        result = assert_proved(problem.solve(method=method), TABLE)
        assert result.value == pytest.approx(costs.min())
        assert result.labels.tolist() == allowed[costs.argmin()].tolist()
    assert problem.to_cvxpy().solve("HIGHS") == pytest.approx(costs.min())
    assert (problem.solve().method == "closed form") == (
        costs.min() == problem.cost[np.arange(7), labels].sum(axis=1).min()
    )


def test_constraints_on_sizes_are_rounded_to_whole_units():
    problem = mo.AssignmentProblem(TABLE, PROTOTYPES)
    problem.subject_to(problem.sizes["0"] == 3, problem.sizes[1:] >= 1.5, 0.1 * problem.sizes <= 0.3)
    assert assert_proved(problem.solve(), TABLE).sizes.tolist() == problem.sizes.value.tolist() == [3, 2, 2]
    assert "sizes[0] = 3" in repr(problem)
    with pytest.raises(mo.InputError, match="single sizes"):
        problem.subject_to(cp.sum(problem.sizes[:2]) <= 4)


@pytest.mark.parametrize(
    ("options", "rules"),
    [
        ({"min_size": 3}, lambda sizes: []),
        ({"max_size": 2}, lambda sizes: []),
        ({"min_size": 1}, lambda sizes: [sizes[0] <= 0]),
        ({}, lambda sizes: [sizes[0] == 2.5]),
        ({}, lambda sizes: [sizes[2] >= 1e300]),
    ],
)
def test_contradictions_are_proved(options, rules):
    problem = mo.AssignmentProblem(TABLE, PROTOTYPES, **options)
    assert (
        assert_proved(problem.subject_to(rules(problem.sizes)).solve(), TABLE, status="infeasible").labels
        is None
    )


def test_units_that_are_their_own_prototypes_cost_nothing():
    assert assert_proved(mo.AssignmentProblem(TABLE, TABLE, max_size=1).solve(), TABLE).value == 0


def test_other_data_and_bad_input():
    certificate = mo.AssignmentProblem(TABLE, PROTOTYPES, min_size=2).solve().certificate
    assert not mo.verify(certificate, awkward_table("ragged", seed=5))
    for prototypes, options in ((PROTOTYPES[:, :1], {}), (PROTOTYPES, {"min_size": 1.5}), (np.eye(2), {})):
        with pytest.raises(mo.InputError):
            mo.AssignmentProblem(TABLE, prototypes, **options)
