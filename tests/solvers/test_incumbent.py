import numpy as np
import pytest

from modalopt_solvers.certificate import Node
from modalopt_solvers.incumbent import Incumbent


def start(sign, report=None):
    """A maximisation for the sign 1, and its mirror image for -1."""
    return Incumbent(
        maximise=sign > 0, tolerance=0.1, value=-sign * np.inf, bound=sign * np.inf, floor=1.0, report=report
    )


@pytest.mark.parametrize("sign", [1, -1])
def test_only_improvements_are_kept_and_reported(sign):
    reports = []
    incumbent = start(sign, lambda value, bound: reports.append((sign * value, sign * bound)))
    assert incumbent.status == "unknown"
    assert incumbent.offer_solution("good", sign * 10)
    assert not incumbent.offer_solution("worse", sign * 9)
    incumbent.offer_bound(sign * 12, Node("a"), "loose")
    incumbent.offer_bound(sign * 13, Node("b"), "looser")
    assert (incumbent.status, incumbent.solution, incumbent.method) == ("feasible", "good", "loose")
    incumbent.offer_bound(sign * 11, Node("c"), "tight")
    assert (incumbent.status, incumbent.gap, incumbent.proof.kind) == ("optimal", 0.1, "c")
    assert reports == [(10, np.inf), (10, 12), (10, 11)]


@pytest.mark.parametrize("sign", [1, -1])
def test_a_bound_that_no_solution_reaches_is_infeasibility(sign):
    incumbent = start(sign)
    incumbent.offer_bound(-sign * np.inf, Node("farkas"), "farkas")
    assert incumbent.status == "infeasible"
