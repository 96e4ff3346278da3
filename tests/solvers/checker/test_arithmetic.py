import numpy as np
import pytest

from modalopt_solvers.checker.arithmetic import Ball
from modalopt_solvers.checker.rational import Rational


@pytest.mark.parametrize("seed", range(20))
def test_balls_enclose_the_exact_result(seed):
    rng = np.random.default_rng(seed)
    a, b, c = rng.normal(size=(3, 6, 6)) * 10.0 ** rng.integers(-170 if seed % 2 else -2, 3, (3, 6, 6))

    def formula(number):
        product = number.of(a) @ b
        return ((product - a @ b) * c + product.T @ (number.of(c) * 0.1 + b)).sum()

    ball, exact = formula(Ball), formula(Rational)
    assert np.all(Rational.of(ball.lower).values <= exact.values)
    assert np.all(exact.values <= Rational.of(ball.upper).values)
    assert np.all(ball.upper - ball.lower <= 1e-6)


@pytest.mark.parametrize("number", [Ball, Rational])
def test_a_singular_matrix_is_never_definite(number):
    rng, fooled = np.random.default_rng(0), 0
    for _ in range(100):
        factor = rng.integers(-9, 10, (4, 5)).astype(float)
        singular = factor.T @ factor
        assert not number.of(singular).exceeds(0)
        assert number.of(singular).exceeds(-1e-9)
        try:
            fooled += np.linalg.cholesky(singular).all(where=np.eye(5, dtype=bool))
        except np.linalg.LinAlgError:
            continue
    assert fooled, "plain Cholesky should accept some of these"


def test_radii_and_nan_count_against_definiteness():
    assert not Ball(np.eye(2), np.ones((2, 2))).exceeds(0)
    assert not Ball(np.diag([1, np.nan])).exceeds(0)
    assert not Ball(np.eye(2)).exceeds(np.nan)
