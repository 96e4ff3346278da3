"""The shares of the mass that fitted bins stand for. They are the same in every cell, and finer in the tails."""

import numpy as np

from modalopt_solvers.arrays import Floats

_QUARTIC, _LINEAR = 97, 3
"""In the lower half, the level at the even step v in [0, 1] is (0.97 v^4 + 0.03 v) / 2.

The fourth power is near the best spacing for tails from normal to log-normal. The linear part keeps every share
above 3% of an equal one, however many bins there are.
"""
_SAME_SHARE = 1e-6
"""Shares that agree this closely in proportion are the same, even after a file held them in single precision."""


def fitted_shares(bins: int) -> Floats:
    """The weights of `bins` fitted bins. They are exactly symmetric."""
    ends, whole = _lower_ends(bins)
    outer = np.diff(ends)
    middle = [whole - 2 * ends[-1]] if bins % 2 else []
    shares: Floats = np.concatenate([outer, middle, outer[::-1]]) / whole
    return shares


def fitted_levels(bins: int) -> Floats:
    """The `bins + 1` quantile levels from 0 to 1 that bound those bins."""
    ends, whole = _lower_ends(bins)
    mirrored = ends if bins % 2 else ends[:-1]
    return np.concatenate([ends, whole - mirrored[::-1]]) / whole


def are_fitted_shares(weights: Floats) -> bool:
    """Whether these are the weights of fitted bins, as they still are in a file, a barycenter or a score.

    One or two fitted bins have equal weights, and so cannot be told from other bins.
    """
    return len(weights) > 2 and np.allclose(weights, fitted_shares(len(weights)), rtol=_SAME_SHARE, atol=0)


def _lower_ends(bins: int) -> tuple[Floats, float]:
    """The levels up to 1/2 as whole numbers, and the number that stands for 1, so that shares round only once."""
    steps = 2.0 * np.arange(bins // 2 + 1)
    size = float(bins)
    squares = steps * steps
    cube = size * size * size
    ends = _QUARTIC * squares * squares + _LINEAR * steps * cube
    whole = 2 * (_QUARTIC + _LINEAR) * cube * size
    if bins % 2 == 0:
        ends[-1] = whole / 2  # With thousands of bins, the two products round differently.
    return ends, whole
