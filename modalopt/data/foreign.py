"""The bins of other libraries' histogram objects. None of those libraries is imported here."""

import inspect
import sys
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np

from modalopt_solvers.arrays import Floats, as_floats
from modalopt_solvers.errors import InputError

_NORMALISED = 1e-6
"""Shares, or the areas of a density, sum to 1 this closely, even in single precision."""


class RawBins(NamedTuple):
    """The bins of one distribution, not yet checked. An open end is an infinite bound."""

    lower: Floats
    upper: Floats
    weight: Floats


def is_histogram(value: object) -> bool:
    """Whether this is a `numpy.histogram` pair, a `scipy.stats.rv_histogram` or a UHI histogram."""
    return _is_pair(value) or is_scipy_histogram(value) or _is_plottable(value)


def is_scipy_histogram(law: object) -> bool:
    """Whether this is a `scipy.stats.rv_histogram`, frozen or not."""
    stats = sys.modules.get("scipy.stats")
    return stats is not None and isinstance(getattr(law, "dist", law), stats.rv_histogram)


def bins_of(value: Any) -> RawBins:
    """The bins that hold mass, of a number, a pandas interval or a histogram."""
    if isinstance(value, Real):
        return _one_bin(value, value)
    if "pandas" in sys.modules and isinstance(value, sys.modules["pandas"].Interval):
        return _one_bin(value.left, value.right)
    if _is_pair(value):
        bins = _of_pair(*value)
    elif is_scipy_histogram(value):
        bins = _of_scipy(value)
    elif _is_plottable(value):
        bins = _of_plottable(value)
    else:
        raise InputError(
            "Expected a Distribution, a number, a pandas Interval, the (counts, edges) of numpy.histogram, a "
            f"scipy.stats.rv_histogram or a UHI histogram; got {type(value).__name__}. Build a Distribution "
            "with interval, discrete, from_samples or from_scipy."
        )
    filled = bins.weight != 0
    return RawBins(bins.lower[filled], bins.upper[filled], bins.weight[filled])


def _one_bin(lower: Any, upper: Any) -> RawBins:
    if not (isinstance(lower, Real) and isinstance(upper, Real)):
        raise InputError(f"The interval from {lower} to {upper} is not one of numbers. Convert its bounds.")
    return RawBins(as_floats([lower], "lower", 1), as_floats([upper], "upper", 1), np.ones(1))


def _is_pair(value: object) -> bool:
    if not isinstance(value, tuple | list) or len(value) != 2:
        return False
    return all(isinstance(part, list | tuple) or getattr(part, "ndim", 0) > 0 for part in value)


def _of_pair(heights: Any, edges: Any) -> RawBins:
    """numpy gives counts, or with `density=True` heights whose areas sum to 1. Only that sum tells them apart."""
    are_whole = all(isinstance(height, Integral) for height in heights)
    heights = as_floats(heights, "counts", 1)
    edges = as_floats(edges, "edges", 1)
    if len(edges) != len(heights) + 1:
        raise InputError(
            f"Got {len(heights)} counts and {len(edges)} edges. Give (counts, edges) as numpy.histogram does, "
            "with one more edge than counts."
        )
    with np.errstate(invalid="ignore"):  # An empty bin of infinite width.
        areas = np.where(heights == 0, 0, heights * np.diff(edges))
    is_density = not are_whole and abs(areas.sum() - 1) <= _NORMALISED
    if is_density and abs(heights.sum() - 1) <= _NORMALISED and not np.allclose(areas, heights):
        raise InputError(
            "These values may be shares or densities, which differ because the bins have unequal widths. Say "
            "which with Distribution.histogram(edges, values, density=...)."
        )
    return RawBins(edges[:-1], edges[1:], areas if is_density else heights)


def _of_scipy(law: Any) -> RawBins:
    histogram = getattr(law, "dist", law)
    shift, scale = _placement(*getattr(law, "args", ()), **getattr(law, "kwds", {}))
    # scipy has no public name for the edges. Its densities have a 0 before and after the bins.
    edges = np.asarray(histogram._hbins, dtype=np.float64)
    weight = histogram._hpdf[1:-1] * np.diff(edges)
    edges = shift + scale * edges
    return RawBins(edges[:-1], edges[1:], weight)


def _placement(loc: Any = 0, scale: Any = 1) -> tuple[float, float]:
    """The arguments with which a scipy law was frozen, whether they were given by position or by name."""
    if np.ndim(loc) or np.ndim(scale) or not scale > 0:
        raise InputError(f"Got loc={loc} and scale={scale}; give one number and one positive number.")
    return float(loc), float(scale)


def _is_plottable(value: object) -> bool:
    """The PlottableHistogram protocol of UHI, which boost-histogram, hist and uproot follow."""
    return all(hasattr(value, name) for name in ("kind", "axes", "values", "counts", "variances"))


def _of_plottable(histogram: Any) -> RawBins:
    if len(histogram.axes) != 1:
        raise InputError(f"The histogram has {len(histogram.axes)} axes. Project it onto one of them.")
    if histogram.kind != "COUNT":
        raise InputError(
            "The histogram is a profile: its bins hold means of another quantity, not counts. For the "
            "distribution along its axis, give (h.counts(), h.axes[0].edges)."
        )
    axis = histogram.axes[0]
    inner = as_floats(histogram.values(), "The histogram's values", 1)
    below, above = _flow(histogram, len(inner))
    if axis.traits.discrete:
        lower = upper = _atoms(axis)
        first = lower[0] - 1
        last = upper[-1] + 1
        has_ends = getattr(axis.traits, "ordered", False)
    else:
        edges = as_floats([tuple(axis[k]) for k in range(len(axis))], "The histogram's edges", 2)
        lower, upper = edges.min(axis=1), edges.max(axis=1)
        first, last = lower.min(), upper.max()
        has_ends = not axis.traits.circular
        if edges[0, 0] > edges[-1, 1]:  # A descending axis underflows at its high end.
            below, above = above, below
    for weight, edge in ((below, first), (above, last)):
        if weight and (not has_ends or np.isinf(edge)):
            raise InputError(
                f"The histogram has a weight of {weight:g} in a flow bin that has no place on its axis, such "
                "as NaN or an unlisted category. Fill it without those values."
            )
    return RawBins(
        lower=np.r_[-np.inf, lower, last],
        upper=np.r_[first, upper, np.inf],
        weight=np.r_[below, inner, above],
    )


def _atoms(axis: Any) -> Floats:
    labels = [axis[k] for k in range(len(axis))]
    if not labels or not all(isinstance(label, Real | np.bool_) for label in labels):
        raise InputError(
            "The histogram's categories are not numbers. Give each a value, and use Distribution.discrete."
        )
    return np.array(labels, dtype=np.float64)


def _flow(histogram: Any, bins: int) -> tuple[float, float]:
    """The weights of the underflow and overflow bins. The protocol leaves them optional."""
    if "flow" not in inspect.signature(histogram.values).parameters:
        return 0.0, 0.0
    values = as_floats(histogram.values(flow=True), "The histogram's values", 1)
    extra = len(values) - bins
    if extra == 2:
        return values[0], values[-1]
    if extra != 1:
        return 0.0, 0.0
    if getattr(histogram.axes[0].traits, "underflow", False):
        return values[0], 0.0
    return 0.0, values[-1]
