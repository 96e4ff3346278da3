"""Neither a small certificate of best subsets nor a search can fill the memory."""

import tracemalloc

import cvxpy as cp
import numpy as np
import pytest

import modalopt as mo
from forgeries.subsets import part, region, subsets, together
from modalopt_solvers.checker.subsets.branches import Step
from modalopt_solvers.checker.subsets.claim import MOST_AUXILIARIES
from modalopt_solvers.clock import Clock
from modalopt_solvers.forms.ratio import Ratio
from modalopt_solvers.forms.subsets import Subsets
from modalopt_solvers.subsets.search import SubsetSearch


def with_peak(work, *arguments):
    """Its outcome, and the most bytes that it held."""
    tracemalloc.start()
    try:
        return work(*arguments), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_a_certificate_with_too_many_auxiliary_entries_is_rejected():
    forged = subsets(sets=[(0,)], parts=[part()], **region(3 + MOST_AUXILIARIES + 1))
    assert mo.verify(forged).reason == "an index in columns is out of range"


def test_a_solve_with_too_many_auxiliary_entries_is_refused():
    problem = mo.FractionalProblem(np.eye(2), np.eye(2), max_nonzeros=1)
    steps = cp.Variable(MOST_AUXILIARIES + 1)
    problem.subject_to(steps >= problem.x[0], steps <= 1, cp.sum(steps) >= problem.x[1])
    with pytest.raises(mo.InputError, match="auxiliary variables, and a search"):
        problem.solve()


def test_a_factor_with_more_columns_than_rows_is_rejected():
    forged = together(np.ones((3, 3)), 2, 4, factor=[0] * 12)
    assert mo.verify(forged).reason == "a branch's multipliers have the wrong size"


@pytest.mark.parametrize(("level", "holds"), [(119.5, True), (118.5, False)])
def test_nearly_full_subsets_are_enumerated_in_little_memory(level, holds):
    """With B of ones, the optimum on a subset is its size."""
    proof = subsets(np.ones((120, 120)), most=119, bound=level, tree=[(Step.EACH, 0)], each_levels=[level])
    verdict, peak = with_peak(mo.verify, proof)
    assert verdict.valid == holds and peak < 10e6


def test_exceptions_with_many_chosen_variables_are_listed_in_little_memory():
    """Each of the 19,900 pairs is an exception, and all share 100 variables."""
    tree = [*((Step.SPLIT, variable) for variable in range(100)), (Step.EACH, 0)]
    verdict, peak = with_peak(
        mo.verify, subsets(np.ones((300, 300)), 102, bound=1, tree=tree, each_levels=[1])
    )
    assert verdict.reason == "a subset passes the level, and has no proof"
    assert peak < 20e6


def test_candidates_are_screened_in_little_memory():
    """Their matrices would take 16 MB at once. With B of ones, the optimum on a subset is its size."""
    none = np.zeros((0, 400))
    problem = Subsets(
        Ratio(np.ones((400, 400)), np.eye(400), none, none, np.ones(400, bool)), np.arange(400), 100
    )
    search = SubsetSearch(problem, solve_part=None, keywords={}, clock=Clock(1e-6, None))
    candidates = np.array([[*range(99), added] for added in range(200, 400)])
    may_pass, peak = with_peak(search.may_pass, candidates, 101)
    assert not may_pass.any() and peak < 8e6
    promise, peak = with_peak(search.promise, candidates)
    assert promise == pytest.approx(100) and peak < 16e6
