"""Bins that follow a scipy.stats distribution to a given Wasserstein distance."""

from collections.abc import Callable
from numbers import Real
from typing import Any, TypeAlias

import numpy as np

from modalopt.data import foreign
from modalopt_solvers.arrays import Floats
from modalopt_solvers.errors import InputError

Quantile: TypeAlias = Callable[[Any], Any]

MAX_BINS = 1_000_000
_TOO_FINE = "This law cannot be followed to that tolerance. Raise the tolerance, or truncate the law."


def approximate(law: Any, tolerance: float) -> tuple[Floats, Floats, Floats, float]:
    """Lower bounds, upper bounds, weights, and their distance from `law` as quadrature estimates it."""
    if not (isinstance(tolerance, Real) and 1e-9 <= tolerance <= 1):
        raise InputError(f"tolerance must lie between 1e-9 and 1; got {tolerance!r}.")
    if foreign.is_scipy_histogram(law):
        return *foreign.bins_of(law), 0.0
    try:
        std, support, halves = float(law.std()), law.support(), (law.ppf, law.isf)
    except (AttributeError, TypeError) as error:
        raise InputError(
            "Give one frozen scipy.stats distribution, such as scipy.stats.norm(0, 1)."
        ) from error
    if not np.isfinite(std):
        raise InputError("This law has no finite variance. Check its parameters, or truncate it.")
    budget = (tolerance * std) ** 2
    if hasattr(law, "pmf"):
        return _atoms(law, support, budget)
    low, high = (_half(quantile, end, budget / 2) for quantile, end in zip(halves, support, strict=True))
    edges = np.maximum.accumulate(np.concatenate([low[0], high[0][-2::-1]]))
    return edges[:-1], edges[1:], np.concatenate([low[1], high[1][::-1]]), float(np.sqrt(low[2] + high[2]))


def _tail(quantile: Quantile, budget: float) -> tuple[Floats, float]:
    """Levels that fall from 1/2 until the rest may become an atom, and the squared error allowed for it."""
    levels, median = [0.5], quantile(0.5)
    while levels[-1] > 1e-100:
        levels.append(levels[-1] / 4)
        # The factor covers power tails down to an exponent of 2.04.
        error = (
            50
            * levels[-1]
            * max((quantile(levels[-1]) - median) ** 2, (quantile(levels[-1] / 1e3) - median) ** 2 / 1e3)
        )
        if error <= budget and levels[-1] < 1e-6:
            return np.array(levels[::-1]), error
    raise InputError(_TOO_FINE)


def _half(quantile: Quantile, end: float, budget: float) -> tuple[Floats, Floats, float]:
    """Edges from one end to the median, the weights between them, and the squared error."""
    levels, tail = (np.linspace(0, 0.5, 5), 0.0) if np.isfinite(end) else _tail(quantile, budget / 8)
    nodes, shares = np.polynomial.legendre.leggauss(8)
    nodes = (nodes + 1) / 2
    for _ in range(200):
        edges, widths = quantile(levels), np.diff(levels)
        lines = edges[:-1, None] + np.diff(edges)[:, None] * nodes
        errors = (
            widths * (np.square(quantile(levels[:-1, None] + widths[:, None] * nodes) - lines) @ shares) / 2
        )
        if errors.sum() + tail <= 0.9 * budget:
            return np.append(edges[0], edges), np.append(levels[0], widths), errors.sum() + tail
        if len(levels) > MAX_BINS / 2 or not np.isfinite(errors).all():
            break
        levels = np.union1d(levels, (levels[:-1] + widths / 2)[errors >= errors.mean() / 2])
    raise InputError(_TOO_FINE)


def _atoms(law: Any, support: tuple[float, float], budget: float) -> tuple[Floats, Floats, Floats, float]:
    listed = getattr(law, "dist", law)
    if hasattr(listed, "xk"):
        values = listed.xk + (support[0] - listed.xk[0])
        return values, values, listed.pk, 0.0
    mean, reach = law.mean(), 8 * law.std() + 1
    while True:
        middle = law.median()
        first, last = max(support[0], middle - np.ceil(reach)), min(support[1], middle + np.ceil(reach))
        if last - first > MAX_BINS:
            raise InputError(_TOO_FINE)
        values = first + np.arange(round(last - first) + 1)
        weights = law.pmf(values)
        # Moving the tails onto the last atoms costs less than the variance that they hold.
        error = (
            0.0 if (first, last) == tuple(support) else max(law.var() - weights @ (values - mean) ** 2, 0.0)
        )
        if error <= budget:
            weights[0], weights[-1] = law.cdf(first), weights[-1] + law.sf(last)
            return values, values, weights, float(np.sqrt(error))
        reach *= 2
