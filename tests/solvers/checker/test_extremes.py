"""The checker on numbers and trees that no honest solve gives."""

import tracemalloc

import numpy as np
import pytest

from forgeries.building import ONES, OPEN, node, ratio
from modalopt_solvers.checker import check
from modalopt_solvers.checker.arithmetic import Ball
from modalopt_solvers.checker.rational import Rational


def test_products_of_huge_and_subnormal_factors_are_enclosed():
    rng = np.random.default_rng(0)
    huge, subnormal = rng.normal(size=(20, 50)) * 1e307, rng.normal(size=50) * 1e-310
    ball, exact = Ball.of(huge) @ subnormal, Rational.of(huge) @ subnormal
    assert np.all(Rational.of(ball.lower).values <= exact.values)
    assert np.all(exact.values <= Rational.of(ball.upper).values)


@pytest.mark.parametrize("side", [1, -1])
def test_a_deep_proof_takes_memory_in_proportion_to_its_depth(side):
    depth, proof = 1000, OPEN
    fork = node("hyperplane", OPEN, OPEN, normal=[1, 0])
    for _ in range(depth):
        proof = node("hyperplane", *[fork, proof][::side], normal=[1, -1])
    tracemalloc.start()
    verdict = check(ratio(ONES, proof=proof))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert verdict.valid
    # If every fork waited with its own copy of the rows, they would take 16 depth^2 bytes.
    assert peak < 2000 * depth
