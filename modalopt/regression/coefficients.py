"""What a regression's a and b say about its predictors."""

from collections.abc import Sequence

import numpy as np

from modalopt.problems.scores import named_coefficients
from modalopt.regression.factors import Factors
from modalopt_solvers.arrays import Floats

NEGLIGIBLE = 1e-14
"""a and b come from a sum and a difference, so one that is below this share of the other is only rounding."""
UNUSED = 1e-10
"""A predictor whose terms are below this share of the responses' size has only the solver's rounding for them."""


def nonnegative(a: Floats, b: Floats) -> tuple[Floats, Floats]:
    """With the same a - b. Only points, for which a + b does not matter, have more than rounding to move."""
    moved_a = np.maximum(a, 0) + np.maximum(-b, 0)
    moved_b = np.maximum(b, 0) + np.maximum(-a, 0)
    return (
        np.where(moved_a > NEGLIGIBLE * moved_b, moved_a, 0),
        np.where(moved_b > NEGLIGIBLE * moved_a, moved_b, 0),
    )


def selected(factors: Factors, a: Floats, b: Floats, variables: Sequence[str]) -> tuple[str, ...]:
    """The predictors whose terms are more than rounding."""
    sizes = np.hypot(np.linalg.norm(factors.even, axis=0), np.linalg.norm(factors.odd, axis=0))
    # A constant has a coefficient only for a constraint's sake, which is measured by its value, or else by 1.
    sizes = np.where(
        sizes > 0, sizes, np.sqrt(factors.count) * np.where(factors.means, abs(factors.means), 1)
    )
    in_use = (a + b) * sizes[:-1] > UNUSED * sizes[-1]
    return tuple(variables[j] for j in np.flatnonzero(in_use).tolist())


def standardized(
    factors: Factors, a: Floats, b: Floats, variables: Sequence[str]
) -> dict[str, dict[str, float]]:
    """Each coefficient times its predictor's standard deviation, over that of the response."""
    spreads = np.sqrt(factors.inertias)
    scales = spreads[:-1] / (spreads[-1] or np.nan)
    return named_coefficients(np.concatenate([a * scales, b * scales]), variables)
