"""The bounds on a whole branch, against its subsets one at a time and against the benchmark's enumeration."""

from itertools import combinations

import numpy as np
import pytest
from scipy.linalg import eigh

import modalopt as mo
from forgeries.subsets import together
from modalopt.bench.discriminants import seeded
from modalopt.bench.enumeration import best_subset
from modalopt.bench.registry import Limits
from modalopt_solvers.checker.rational import Rational
from modalopt_solvers.checker.subsets.branches import Branch, Step
from modalopt_solvers.checker.subsets.screen import Multipliers, Screen, above_diagonal
from modalopt_solvers.forms.ratio import Ratio
from modalopt_solvers.forms.subsets import Subsets
from modalopt_solvers.subsets import perspective, tree
from modalopt_solvers.subsets.proof import Node, Proved, prune


def paired(B, W, signed=True):
    """Coordinates j and p + j are those of the variable j."""
    none = np.zeros((0, len(B)))
    return Subsets(Ratio(B, W, none, none, np.full(len(B), signed)), np.tile(np.arange(len(B) // 2), 2), 4)


def exceptions(screen, branch, level, multipliers):
    with np.errstate(all="ignore"):
        return {
            tuple(row) for batch in screen.exceptions(branch, level, multipliers) for row in batch.tolist()
        }


def problem_of(data):
    table = mo.ModalTable.from_quantiles(data.quantiles, data.levels)
    return mo.DiscriminantProblem(table, data.labels, max_variables=data.max_variables)


@pytest.mark.parametrize("is_mirrored", [True, False])
def test_the_exceptions_are_those_of_rational_arithmetic(is_mirrored):
    B, W, _, _ = seeded(0, p=8, classes=3)
    noise = np.random.default_rng(0).uniform(0, 0.02, (16, 16))
    swapped = np.arange(16) ^ 1
    products = noise + noise.T
    products += products[np.ix_(swapped, swapped)] if is_mirrored else 0
    multipliers = Multipliers(products[above_diagonal(16)])
    branch = Branch((5,), (0, 1, 2, 3, 4, 6, 7), 3)
    quick = exceptions(Screen(paired(B, W), np.zeros(0)), branch, 0.6, multipliers)
    assert 0 < len(quick) < branch.size
    assert quick == exceptions(Screen(paired(B, W), np.zeros(0), Rational), branch, 0.6, multipliers)


def test_a_slight_asymmetry_is_charged_to_the_halves():
    """In a - b and a + b, M is definite by 2e-13, and the terms between the two are twice that."""
    M = np.diag([6e-13, 6e-13, -2e-13, -2e-13])
    screen = Screen(paired(np.eye(4) - M, np.eye(4)), np.zeros(0))
    assert exceptions(screen, Branch.root(2, 1), 1, Multipliers()) == {(0,), (1,)}


@pytest.mark.parametrize("exact", [False, True])
def test_the_perspective_bound_on_ones_is_the_limit(exact):
    """With B of ones, the optimum on a subset is its size, and that on all five variables is 5."""
    for level, holds in (2.01, True), (1.99, False):
        assert mo.verify(together(np.ones((5, 5)), 2, level, factor=[0.5] * 5), exact=exact).valid == holds


@pytest.mark.parametrize("seed", range(3))
def test_one_matrix_closes_a_branch_only_above_its_best_subset(seed):
    B, W, _, _ = seeded(seed, p=10, classes=2 + seed)
    screen, branch = (
        Screen(paired(B, W, signed=False), np.zeros(0)),
        Branch((3,), (0, 1, 2, 4, 5, 6, 7, 8, 9), 2),
    )

    def top(members):
        kept = np.ix_(*[[*members, *(10 + j for j in members)]] * 2)
        return eigh(B[kept], W[kept])[0][-1]

    best, whole = max(top((3, *others)) for others in combinations(branch.undecided, 2)), top(range(10))
    between = (best + whole) / 2
    multipliers = perspective.attempt(screen, branch, between, None).multipliers
    assert screen.proves_together(branch, between, multipliers)
    assert not screen.proves_together(branch, 0.999 * best, multipliers)


@pytest.mark.parametrize(("form", "classes"), [("intervals", 2), ("histograms", 4), ("collinear", 3)])
def test_a_tree_of_such_bounds_finds_what_enumeration_does(form, classes, monkeypatch):
    monkeypatch.setattr(tree, "SUBSETS_PER_SOLVE", 50)
    monkeypatch.setattr(tree, "SUBSETS_PER_CUBE", 0)
    data = seeded(10, p=14, classes=classes, form=form, max_variables=4)
    problem = problem_of(data)
    result = problem.solve()
    assert result.status == "optimal" and Step.TOGETHER in result.certificate.arrays["steps"]
    assert result.value == pytest.approx(best_subset(data, Limits(1e-6, 60)).value, rel=2e-6)
    assert (
        mo.verify(result.certificate, problem.table[::-1], data.labels[::-1], exact=True).status == "optimal"
    )


def test_a_stopped_search_has_a_bound_that_knows_of_the_limit():
    data = seeded(15, p=60, max_variables=8)
    problem = problem_of(data)
    stopped, best = problem.solve(node_limit=0), problem.solve()
    assert (stopped.status, best.status) == ("feasible", "optimal")
    assert (
        best.value <= stopped.bound < 0.7 * mo.DiscriminantProblem(problem.table, data.labels).solve().value
    )
    for result in stopped, best:
        assert mo.verify(result.certificate, problem.table, data.labels).bound == pytest.approx(result.bound)


def test_multipliers_beyond_single_precision_stay_out_of_a_certificate(monkeypatch):
    monkeypatch.setattr(tree, "SUBSETS_PER_SOLVE", 2)
    monkeypatch.setattr(tree, "SUBSETS_PER_CUBE", 0)
    B = np.diag([1.0, 2, 3, 4])
    B[0, 1] = B[1, 0] = -1e45
    result = mo.FractionalProblem(B, np.eye(4), max_nonzeros=1).solve()
    assert result.value == pytest.approx(4)
    assert mo.verify(result.certificate).status == "optimal"


def test_an_exception_that_was_cut_short_does_not_cost_a_node_its_bound():
    proved = {(0, 1, 2): Proved(5), (0, 1): Proved(np.inf)}
    node = Node(Branch.root(3, 2), Step.EACH, within=(0, 1, 2), level=3, exceptions=[(0, 1)])
    assert node.bound(proved) == 5
    prune(node, proved, 5)
    assert node.sets == [(0, 1, 2)]
