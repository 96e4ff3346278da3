"""Whatever is done to a certificate, what the checker accepts is true of the problem that it states."""

from dataclasses import replace
from fractions import Fraction
from itertools import product

import numpy as np
import pytest
from scipy.sparse import csr_array

from modalopt_solvers.certificate import Certificate, Node
from modalopt_solvers.checker import check
from modalopt_solvers.checker.arithmetic import Ball
from modalopt_solvers.checker.polyhedron import times
from modalopt_solvers.checker.quadratic import read_quadratic
from modalopt_solvers.checker.rational import Rational
from modalopt_solvers.clock import Clock
from modalopt_solvers.convex import assignment, quadratic
from modalopt_solvers.forms.polyhedron import Polyhedron
from modalopt_solvers.forms.quadratic import Quadratic
from tampering import damaged_arrays, damaged_proof


def nearest(centre, rows, constants, equality, diagonal=1.0):
    """The QP of the squared distance to `centre`."""
    n = len(centre)
    feasible = Polyhedron(csr_array(np.array(rows, float)), np.array(constants, float), np.array(equality))
    return Quadratic(
        0.0, np.full(n, diagonal), np.array(centre, float), csr_array((0, n)), np.zeros(0), feasible
    )


def random_qp(seed):
    rng = np.random.default_rng(seed)
    rows = rng.normal(size=(4, 3))
    rows[3] = -rows[2] if seed % 3 == 0 else rows[3]
    constants = -np.abs(rng.normal(size=4))
    problem = nearest(rng.normal(size=3), rows, constants, [True, False, False, False], seed % 2 * 1.0)
    return replace(
        problem, constant=0.5, factor=csr_array(rng.normal(size=(3, 3))), target=rng.normal(size=3)
    )


def minimum(problem):
    """Over every set of active rows."""
    rows, b, equality = problem.feasible.rows.toarray(), problem.feasible.constants, problem.feasible.equality
    factor, b, best = problem.factor.toarray(), b + rows @ problem.centre, np.inf
    for active in map(np.array, product([False, True], repeat=len(b))):
        tight = rows[active]
        system = np.block(
            [[factor.T @ factor + np.diag(problem.diagonal), tight.T], [tight, 0 * tight @ tight.T]]
        )
        step = np.linalg.lstsq(system, np.r_[factor.T @ problem.target, -b[active]])[0][: len(problem.centre)]
        if np.all(np.where(equality, np.abs(rows @ step + b), -rows @ step - b) <= 1e-9):
            best = min(best, problem.diagonal @ step**2 + np.square(factor @ step - problem.target).sum())
    return problem.constant + best


def cheapest(arrays):
    n, k = arrays["cost"].shape
    labels = np.array(list(product(range(k), repeat=n)))
    sizes = (labels[:, :, None] == np.arange(k)).sum(axis=1)
    allowed = labels[((sizes >= arrays["least"]) & (sizes <= arrays["most"])).all(axis=1)]
    return arrays["cost"][np.arange(n), allowed].sum(axis=1).min(initial=np.inf)


def assert_sound(certificate, truth, rng, trials=60):
    rejected = 0
    for trial in range(trials):
        changes = [
            {"arrays": damaged_arrays(certificate.arrays, rng)},
            {"proof": damaged_proof(certificate.proof, rng)},
        ][trial % 2]
        damaged = replace(certificate, **changes)
        if verdict := check(damaged, exact=trial % 4 > 1):
            least = truth(damaged.arrays)
            assert verdict.bound <= least * (1 + 1e-9) and least <= verdict.value * (1 + 1e-9)
        rejected += not verdict
    assert rejected > trials / 4
    if np.isfinite(certificate.value):
        for value, bound in (
            (0.999, 0.99),
            (1.001, 1),
            (1, 1.001),
            (np.nan, 1),
            (1, np.nan),
            (np.inf, np.inf),
        ):
            assert not check(
                replace(certificate, value=certificate.value * value, bound=certificate.bound * bound)
            )


@pytest.mark.parametrize("seed", range(12))
def test_qp(seed):
    result = quadratic.solve(problem := random_qp(seed), Clock(1e-6, 10))
    assert result.status == ("optimal" if minimum(problem) < np.inf else "infeasible")
    assert [result.value, result.bound] == pytest.approx([minimum(problem)] * 2)
    assert_sound(
        result.certificate, lambda arrays: minimum(read_quadratic(arrays)), np.random.default_rng(seed)
    )


@pytest.mark.parametrize("seed", range(6))
def test_assignment(seed):
    rng = np.random.default_rng(seed)
    least, most = np.array([2.0, 1, seed % 3 + 1]), np.array([2.0, 5, 3])
    result = assignment.solve(rng.random((5, 3)) + np.array([1, 0, 0.5]), least, most, Clock(1e-6, 10))
    assert result.status == ("infeasible" if seed % 3 == 2 else "optimal")
    assert_sound(result.certificate, cheapest, rng)


@pytest.mark.parametrize("exact", [False, True])
def test_a_small_residual_proves_nothing(exact):
    # The two equalities leave only x = 0, which is at a squared distance of 2 from (1, 1).
    problem = nearest([1, 1], [[1, -1], [1, -1 + 1e-10]], [0, 0], [True, True])
    claim = Certificate("quadratic", 0.0, 0.0, problem.arrays() | {"x": np.ones(2)})
    assert "no exactly feasible point" in check(claim, exact=exact).reason
    # These rows are nearly opposite, and both hold at (1e16, 1e16).
    problem = nearest([0, 0], [[1, -1], [-1, 1 + 1e-15]], [0, -1], [False, False])
    claim = Certificate(
        "quadratic", np.inf, np.inf, problem.arrays(), Node("farkas", {"multipliers": np.ones(2)})
    )
    assert not check(claim, exact=exact)


def test_sparse_products_enclose_the_exact_ones():
    rng = np.random.default_rng(0)
    matrix, x = rng.normal(size=(30, 9)) * (rng.random((30, 9)) < rng.random((30, 1))), rng.normal(size=9)
    truth = [sum(Fraction(a) * Fraction(b) for a, b in zip(row, x, strict=True)) for row in matrix]
    for number in (Ball, Rational):
        found = times(csr_array(matrix), number.of(x))
        assert all(
            low <= true <= high for low, true, high in zip(found.lower, truth, found.upper, strict=True)
        )
        assert np.all(found.upper - found.lower < 1e-13)
