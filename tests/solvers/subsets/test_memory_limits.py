"""A small certificate of best subsets cannot fill the memory."""

import tracemalloc

import cvxpy as cp
import numpy as np
import pytest

import modalopt as mo
from forgeries.subsets import part, region, subsets, together
from modalopt_solvers.checker.subsets.branches import Step
from modalopt_solvers.checker.subsets.claim import MOST_AUXILIARIES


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
    tracemalloc.start()
    try:
        assert mo.verify(proof).valid == holds
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 10e6
