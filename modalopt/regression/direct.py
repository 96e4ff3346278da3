"""A regression with no constraints of the user's, solved as nonnegative least squares and without a certificate.

It is for resamples, whose certificates nobody keeps. A whole solve takes some fifty times as long.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from modalopt.regression.coefficients import nonnegative, selected, standardized
from modalopt.regression.factors import SPARE, Factors
from modalopt_solvers.arrays import Floats
from modalopt_solvers.result import Status

MOST_PREDICTORS = 200
"""Up to this many, the library call ends in a moment, and so need not answer to the clock or to Ctrl-C."""
LEAST_SINGULAR_VALUE = 1e-4
"""Of the predictors' parts at unit length. Below it, the solution may not be unique, or keeps too few digits."""


class Estimate(NamedTuple):
    """These fields are as in a `RegressionResult`."""

    x: Floats
    selected: tuple[str, ...]
    standardized: Mapping[str, Mapping[str, float]]
    status: Status = Status.OPTIMAL


def estimate(factors: Factors, variables: Sequence[str], gap: float) -> Estimate | None:
    """The one best fit. None unless it is well determined, and duality shows it to be within the relative gap."""
    from scipy.optimize import nnls  # It is slow to load, and a discriminant's bootstrap does without it.

    p = len(variables)
    if factors.is_stiff or p > MOST_PREDICTORS:
        return None
    even, odd = factors.even[:, :p], factors.odd[:, :p]
    has_spread = odd.any(axis=0)
    # Each u = a - b and each v = a + b must be determined, but for the v of a point.
    design = np.block([[even, -even], [odd, odd]])
    sizes = np.linalg.norm(design[:, :p], axis=0)
    target = np.concatenate([factors.even[:, p], factors.odd[:, p]])
    scale = np.linalg.norm(target)
    if not (scale and sizes.all()):
        return None
    parts = even / sizes, (odd / sizes)[:, has_spread]
    least = min(
        np.linalg.svd(part, compute_uv=False).min(initial=1) if len(part) >= part.shape[1] else 0
        for part in parts
    )
    # Far from 0, the rounding of the cells can be all that tells a repeat from the predictors that it repeats.
    if least <= max(LEAST_SINGULAR_VALUE, SPARE * np.linalg.norm(factors.noise[:p] / sizes)):
        return None

    design, target = design / np.tile(sizes, 2), target / scale
    try:
        x, residual = nnls(design, target)
    except RuntimeError:  # It ran out of iterations.
        return None
    # The misfit is strongly convex in u and v, so the slopes that break optimality bound what is left to gain.
    slopes = design.T @ (design @ x - target)
    broken = np.where(x > 0, slopes, np.minimum(slopes, 0))
    if not broken @ broken <= gap * (least * residual) ** 2:
        return None

    a, b = np.split(x * (scale / np.tile(sizes, 2)), 2)
    a, b = nonnegative(np.where(has_spread, a, a - b), np.where(has_spread, b, 0))
    intercept = factors.means[p] - (a - b) @ factors.means[:p]
    described = selected(factors, a, b, variables), standardized(factors, a, b, variables)
    return Estimate(np.concatenate([a, b, [intercept]]), *described)
