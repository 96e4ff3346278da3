import cvxpy as cp
import numpy as np
import pytest

import modalopt as mo
from convex_checks import assert_proved, summed_squares
from rationals import KINDS, awkward_table


def intervals():
    """Their barycenter is U[1, 3], and their inertia is 2."""
    return mo.ModalTable.from_intervals([[0.0], [2.0]], [[2.0], [4.0]], variables=["x"])


def inertia_about(table, result, weights=None):
    return summed_squares(table, result.barycenter.table.select([0] * len(table)), weights)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("offset", [0, 1e9])
def test_the_closed_form_and_cvxpy_agree(kind, offset):
    table, weights = awkward_table(kind, offset=offset), np.arange(7.0)
    problem = mo.BarycenterProblem(table, weights)
    closed, solved = (assert_proved(problem.solve(method=method), table) for method in ("auto", "cvxpy"))
    assert (closed.method, solved.method) == ("closed form", "cvxpy")
    assert closed.value == pytest.approx(mo.inertia(table, weights), rel=1e-12)
    assert solved.value == pytest.approx(closed.value, rel=1e-9)
    for known, first, second in zip(
        mo.barycenter(table, weights), closed.barycenter, solved.barycenter, strict=True
    ):
        assert max(mo.distance(known, first), mo.distance(known, second)) < 1e-7 + 1e-15 * offset


@pytest.mark.parametrize(
    ("rules", "ends", "added"),
    [
        (lambda p: [p.mean["x"] == 5], (4, 6), 9),
        (lambda p: [p.mean["x"] <= 5], (1, 3), 0),
        (lambda p: [p.maximum <= 2], (1.5, 2), 1 / 4),
        (lambda p: [p.minimum >= 2, p.maximum <= 2], (2, 2), 1 / 3),
        (lambda p: [p.minimum == 0.1, p.maximum == 0.1, p.mean == 0.1], (0.1, 0.1), 1.9**2 + 1 / 3),
        (lambda p: [p.quantile("x", 0.5) >= 3], (2, 4), 1),
        (lambda p: [p.maximum - p.minimum >= 4], (0, 4), 1 / 3),
        (lambda p: [p.mean >= 1e6 + 2], (1e6 + 1, 1e6 + 3), 1e12),
    ],
)
def test_constraints_worked_by_hand(rules, ends, added):
    problem = mo.BarycenterProblem(table := intervals())
    result = assert_proved(problem.subject_to(rules(problem)).solve(), table)
    assert result.barycenter["x"].quantile([0, 1]) == pytest.approx(ends, abs=1e-7)
    assert result.value == pytest.approx(2 + 2 * added)
    assert problem.mean.value == pytest.approx([np.mean(ends)])
    if added < 100:
        assert problem.to_cvxpy().solve("CLARABEL") == pytest.approx(result.value)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("seed", range(3))
def test_constraints_hold_and_the_value_is_the_inertia(kind, seed):
    offset = 1e9 * (seed == 2)
    table = awkward_table(kind, seed=seed, offset=offset)
    first, second = mo.barycenter(table)
    problem = mo.BarycenterProblem(table, levels=[0, 0.1, 0.3, 0.75, 1] if seed == 1 else None)
    top, median = first.quantile(0.6) - 0.1, second.quantile(0.5) + 0.7
    problem.subject_to(problem.maximum["x1"] <= top, problem.quantile("x2", 0.5) >= median)
    result = assert_proved(problem.subject_to(problem.mean["x2"] - problem.mean["x1"] == 2.3).solve(), table)
    first, second = result.barycenter
    slack = 1e-9 + 1e-15 * offset
    assert first.upper[-1] <= top + slack and second.quantile(0.5) >= median - slack
    assert second.mean() - first.mean() == pytest.approx(2.3, abs=slack)
    assert result.value == pytest.approx(inertia_about(table, result), rel=1e-6 if offset else 1e-10)


def test_fixed_levels_give_the_nearest_lines_that_do_not_fall():
    table = mo.ModalTable.from_cells([[mo.Distribution.discrete([0, 1], [1, 3])]])
    result = assert_proved(mo.BarycenterProblem(table, levels=[0, 0.5, 1]).solve(), table)
    # The free line on the lower half would end at 1.25, above the atom at 1.
    assert result.barycenter[0].weights.tolist() == [0.5, 0.5]
    assert result.barycenter[0].upper[0] == pytest.approx(result.barycenter[0].lower[1])
    t = (np.arange(4000) + 0.5) / 4000
    basis = np.array([np.interp(t, [0, 0.5, 1], np.r_[row, row[-1]]) for row in np.eye(2)]).T
    assert result.value == pytest.approx(np.linalg.lstsq(basis, 1.0 * (t > 0.25))[1][0] / 4000, rel=1e-5)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    "rules",
    [
        lambda p: [0.3 * p.mean[0] >= 3, p.mean[0] <= 4],
        lambda p: [p.mean[0] >= 5, p.maximum[0] <= 4.9],
        lambda p: [p.quantile(0, 0.3) == 5, p.quantile(0, 0.7) == 4],
        lambda p: [cp.sum(p.mean) == 1, p.minimum >= 0.6],
        lambda p: [0 * p.mean[0] >= 1],
    ],
)
def test_contradictions_are_proved(kind, rules):
    problem = mo.BarycenterProblem(table := awkward_table(kind))
    result = assert_proved(problem.subject_to(rules(problem)).solve(), table, status="infeasible")
    assert result.barycenter is None and result.certificate.proof.kind == "farkas"


def test_variables_of_very_different_sizes_are_each_solved():
    table = mo.ModalTable.from_intervals([[0, 0], [2e-8, 2e8]], [[2e-8, 2e8], [4e-8, 4e8]])
    problem = mo.BarycenterProblem(table)
    result = assert_proved(problem.subject_to(problem.maximum <= [2e-8, 2e8]).solve(), table)
    assert [cell.lower[0] for cell in result.barycenter] == pytest.approx([1.5e-8, 1.5e8], rel=1e-8, abs=0)


def test_a_long_barycenter_stays_out_of_the_qp_until_its_levels_are_fixed():
    rng = np.random.default_rng(0)
    levels = np.pad(rng.dirichlet(np.ones(10), (3000, 2)).cumsum(-1), ((0, 0), (0, 0), (1, 0)))
    table = mo.ModalTable.from_quantiles(rng.random((3000, 2, 11)).cumsum(-1), levels)
    problem = mo.BarycenterProblem(table)
    result = assert_proved(problem.solve(), table)
    assert result.value == pytest.approx(mo.inertia(table), rel=1e-12)
    assert result.barycenter == mo.barycenter(table)
    with pytest.raises(mo.InputError, match="Fix fewer levels"):
        problem.subject_to(problem.minimum[0] >= 1).solve()
    problem = mo.BarycenterProblem(table, levels=np.linspace(0, 1, 101))
    assert assert_proved(problem.subject_to(problem.minimum[0] >= 1).solve(), table).value > result.value


def test_a_saved_proof_is_rejected_on_other_data(tmp_path):
    problem = mo.BarycenterProblem(table := awkward_table("ragged"))
    problem.subject_to(problem.quantile("x1", 0.25) >= 4).solve().certificate.save(tmp_path / "proof.npz")
    assert mo.verify(tmp_path / "proof.npz", table.select(variables=[1, 0]))
    for other in (awkward_table("ragged", seed=1), awkward_table("ragged", offset=1e-3), table[:6]):
        assert not mo.verify(tmp_path / "proof.npz", other)


def test_no_time_gives_no_solution_and_a_valid_bound():
    problem = mo.BarycenterProblem(table := intervals())
    result = assert_proved(problem.subject_to(problem.mean == 5).solve(time_limit=0), table, status="unknown")
    assert result.bound == pytest.approx(2)


def test_statement_and_refusals():
    problem = mo.BarycenterProblem(intervals())
    problem.subject_to(problem.quantile("x", 0.5) >= 3)
    assert "quantile(0.5)[x] >= 3" in repr(problem) and "minimize" in problem._repr_latex_()
    with pytest.raises(mo.InputError, match="not linear"):
        problem.subject_to(cp.square(problem.mean) <= 1)
    with pytest.raises(mo.InputError, match="between 0 and 1"):
        problem.quantiles(50)
    for options in ({"levels": [0, 0.5]}, {"levels": [0, 0.5, 0.5, 1]}, {"weights": [1]}, {"metric": "l1"}):
        with pytest.raises(mo.InputError):
            mo.BarycenterProblem(intervals(), **options)
