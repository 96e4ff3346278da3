"""Bins that follow a scipy.stats distribution to a given Wasserstein distance."""

from collections.abc import Callable
from numbers import Real
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from modalopt.data import foreign
from modalopt_solvers.arrays import Floats
from modalopt_solvers.errors import InputError

Quantile: TypeAlias = Callable[[Any], Any]

MAX_BINS = 1_000_000
"""A law that needs more bins than this is refused, which bounds the time and the memory."""
_FINEST_TOLERANCE = 1e-9
"""Below this, the error of scipy's own quantile functions would pass for that of the bins."""
_TOO_FINE = "This law cannot be followed to that tolerance. Raise the tolerance, or truncate the law."

_QUADRATURE_NODES = 8
"""Gauss-Legendre nodes in each bin, which integrate the squared error exactly up to degree 15."""
_SAFE_SHARE = 0.9
"""The share of the budget that the estimated error may use. The rest covers the error of the estimate."""
_MOST_REFINEMENTS = 200
"""Each round halves the worst bins, so after this many a further round cannot help."""
_FIRST_BINS = 4
"""The equal bins with which a bounded half starts."""

_TAIL_SHARE = 1 / 8
"""The share of a half's budget that goes to cutting off an unbounded tail."""
_TAIL_STEP = 4
"""Each level towards an unbounded end is this many times smaller than the last."""
_HEAVIEST_TAIL = 1e-6
"""A tail is followed at least to this level, since a law may show its long tail only late."""
_LIGHTEST_TAIL = 1e-100
"""A tail that still matters at this level has all but infinite variance."""
_TAIL_FACTOR = 50
"""A tail holds at most this many times its mass times its first squared deviation, for exponents down to 2.04."""
_LOOK_AHEAD = 1e3
"""The estimate is repeated at a level this many times smaller, in case the tail grows heavier there."""

_FIRST_REACH = 8
"""The standard deviations around the median that the atoms of a discrete law cover at first."""


class Approximation(NamedTuple):
    """Bins, and their Wasserstein distance from a law."""

    lower: Floats
    upper: Floats
    weights: Floats
    error: float


class _Half(NamedTuple):
    """The bins from one end of a law to its median."""

    edges: Floats
    weights: Floats
    squared_error: float


def approximate(law: Any, tolerance: float) -> Approximation:
    """Bins within `tolerance` standard deviations of `law`, as far as quadrature can tell.

    The lower half follows `ppf` and the upper half `isf`, so that levels near 1 lose no precision.
    """
    if not (isinstance(tolerance, Real) and _FINEST_TOLERANCE <= tolerance <= 1):
        raise InputError(f"tolerance must lie between 1e-9 and 1; got {tolerance!r}.")
    if foreign.is_scipy_histogram(law):
        return Approximation(*foreign.bins_of(law), error=0.0)
    try:
        std = float(law.std())
        least, most = law.support()
        from_below = law.ppf
        from_above = law.isf
    except (AttributeError, TypeError) as error:
        raise InputError(
            "Give one frozen scipy.stats distribution, such as scipy.stats.norm(0, 1)."
        ) from error
    if not np.isfinite(std):
        raise InputError("This law has no finite variance. Check its parameters, or truncate it.")
    budget = (tolerance * std) ** 2
    if hasattr(law, "pmf"):
        return _atoms(law, least, most, budget)

    low = _half(from_below, least, budget / 2)
    high = _half(from_above, most, budget / 2)
    above_median = high.edges[:-1][::-1]
    edges = np.maximum.accumulate(np.concatenate([low.edges, above_median]))
    weights = np.concatenate([low.weights, high.weights[::-1]])
    return Approximation(
        edges[:-1], edges[1:], weights, float(np.sqrt(low.squared_error + high.squared_error))
    )


def _tail(quantile: Quantile, budget: float) -> tuple[Floats, float]:
    """Levels from where the tail may become an atom up to 1/2, and the squared error allowed for that atom."""
    median = quantile(0.5)
    level = 0.5
    levels = [level]
    while level > _LIGHTEST_TAIL:
        level /= _TAIL_STEP
        levels.append(level)
        here = (quantile(level) - median) ** 2
        further = (quantile(level / _LOOK_AHEAD) - median) ** 2 / _LOOK_AHEAD
        error = _TAIL_FACTOR * level * max(here, further)
        if error <= budget and level < _HEAVIEST_TAIL:
            return np.array(levels[::-1]), error
    raise InputError(_TOO_FINE)


def _half(quantile: Quantile, end: float, budget: float) -> _Half:
    """Chords of the quantile function. Those with the larger errors are halved until the sum fits the budget."""
    if np.isfinite(end):
        levels = np.linspace(0, 0.5, _FIRST_BINS + 1)
        tail_error = 0.0
    else:
        levels, tail_error = _tail(quantile, budget * _TAIL_SHARE)
    nodes, node_weights = np.polynomial.legendre.leggauss(_QUADRATURE_NODES)
    nodes = (nodes + 1) / 2  # From [-1, 1] to [0, 1], which also halves the weights below.
    for _ in range(_MOST_REFINEMENTS):
        edges = quantile(levels)
        widths = np.diff(levels)
        chords = edges[:-1, None] + np.diff(edges)[:, None] * nodes
        exact = quantile(levels[:-1, None] + widths[:, None] * nodes)
        errors = widths * (np.square(exact - chords) @ node_weights) / 2
        total = errors.sum() + tail_error
        if total <= _SAFE_SHARE * budget:
            # The mass before the first level is an atom on the first edge.
            return _Half(np.append(edges[0], edges), np.append(levels[0], widths), total)
        if len(levels) > MAX_BINS / 2 or not np.isfinite(errors).all():
            break
        middles = levels[:-1] + widths / 2
        levels = np.union1d(levels, middles[errors >= errors.mean() / 2])
    raise InputError(_TOO_FINE)


def _atoms(law: Any, least: float, most: float, budget: float) -> Approximation:
    """The atoms of a discrete law, in a window around its median that doubles until the tails fit the budget."""
    unfrozen = getattr(law, "dist", law)
    if hasattr(unfrozen, "xk"):  # It was made from a list of values, and may have been shifted since.
        values = unfrozen.xk + (least - unfrozen.xk[0])
        return Approximation(values, values, unfrozen.pk, 0.0)
    mean = law.mean()
    median = law.median()
    reach = _FIRST_REACH * law.std() + 1
    while True:
        first = max(least, median - np.ceil(reach))
        last = min(most, median + np.ceil(reach))
        if last - first > MAX_BINS:
            raise InputError(_TOO_FINE)
        values = first + np.arange(round(last - first) + 1)
        weights = law.pmf(values)
        squared_error = 0.0
        if first > least or last < most:
            # Moving the tails onto the last atoms costs less than the variance that they hold.
            squared_error = max(law.var() - weights @ (values - mean) ** 2, 0.0)
        if squared_error <= budget:
            weights[0] = law.cdf(first)
            weights[-1] += law.sf(last)
            return Approximation(values, values, weights, float(np.sqrt(squared_error)))
        reach *= 2
