"""Ctrl-C and the time limit in the middle of an enumerated leaf."""

import signal

import numpy as np
import pytest

import modalopt as mo
from forgeries.subsets import subsets
from modalopt_solvers.checker.subsets import enumeration
from modalopt_solvers.checker.subsets.branches import Step
from modalopt_solvers.clock import OutOfTime, until
from modalopt_solvers.subsets import tree


@pytest.fixture
def batches(monkeypatch):
    """Those that an enumeration has begun. Ctrl-C is pressed in the second."""
    begun, tabulated = [], enumeration._tabulated

    def pressing(*arguments):
        begun.append(arguments)
        if len(begun) == 2:
            signal.raise_signal(signal.SIGINT)
        return tabulated(*arguments)

    monkeypatch.setattr(enumeration, "SUBSETS_AT_ONCE", 3)
    monkeypatch.setattr(enumeration, "_tabulated", pressing)
    before = signal.signal(
        signal.SIGINT, signal.default_int_handler
    )  # A runner in the background ignores it.
    yield begun
    signal.signal(signal.SIGINT, before)


def test_ctrl_c_stops_a_check(batches):
    proof = subsets(np.ones((12, 12)), most=4, bound=4.5, tree=[(Step.EACH, 0)], each_levels=[4.5])
    with pytest.raises(KeyboardInterrupt):
        mo.verify(proof)
    assert len(batches) == 2


def test_ctrl_c_leaves_a_solve_its_solution_and_its_first_bound(batches, monkeypatch):
    """With B of ones, the optimum on a subset is its size."""
    monkeypatch.setattr(tree, "SUBSETS_AT_THE_ROOT", 0)
    result = mo.FractionalProblem(np.ones((12, 12)), np.eye(12), max_nonzeros=4).solve()
    assert result.interrupted and len(batches) == 2
    assert (result.value, result.bound) == pytest.approx((4, 12), rel=0.01)
    assert mo.verify(result.certificate).bound == pytest.approx(result.bound)


def test_the_time_limit_is_looked_at_between_batches(monkeypatch):
    monkeypatch.setattr(enumeration, "SUBSETS_AT_ONCE", 3)
    with np.errstate(invalid="ignore"):
        failures = enumeration.indefinite_subsets(3.5 * np.eye(12) - 1, fixed=0, width=1, size=4)
        next(failures)
        with until(-np.inf), pytest.raises(OutOfTime):
            next(failures)
