"""One distribution with a piecewise linear quantile function."""

from dataclasses import dataclass, field
from numbers import Real
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from modalopt.curves.rows import weighted_sum
from modalopt.data import foreign
from modalopt.data.column import Column
from modalopt.data.continuous import approximate
from modalopt.data.display import distributions_html
from modalopt.data.ends import Pair, close_bins
from modalopt_solvers.arrays import EPS, Floats, as_count, as_finite, as_floats
from modalopt_solvers.errors import InputError


@dataclass(frozen=True, repr=False)
class Distribution:
    """A mixture of uniform bins and atoms. Build one with the class methods.

    `+` adds quantile functions, and `*` scales one; a negative factor mirrors the distribution. `error` is
    the Wasserstein distance from the law that `from_scipy` approximated or from the rows that `aggregate`
    summarised, and otherwise 0.
    """

    column: Column
    error: float = field(default=0.0, compare=False)

    __array_ufunc__ = None  # Makes numpy's scalars defer to the operators below.

    @classmethod
    def of(cls, value: Any, bounds: Pair | None = None, *, tails: str | None = None) -> Self:
        """A distribution, a number, a pandas Interval, or another library's histogram.

        Args:
            value: a histogram is the `(counts, edges)` of `numpy.histogram`, a `scipy.stats.rv_histogram`, or
                an object with one axis and the UHI protocol, as from boost-histogram, hist and uproot.
            bounds: `(low, high)`, which closes open bins, such as an overflow bin that holds mass.
            tails: "clip" puts the mass of an open bin on its edge, and "extend" continues the next bin's density.
        """
        if isinstance(value, cls):
            return value
        lower, upper, weights = foreign.bins_of(value)
        lower, upper = close_bins(lower, upper, weights, bounds=bounds, tails=tails)
        return cls.from_bins(lower, upper, weights)

    @classmethod
    def from_bins(cls, lower: ArrayLike, upper: ArrayLike, weights: ArrayLike) -> Self:
        """Bins in any order, with relative weights. Gaps, empty bins and zero-width bins are ordinary."""
        given = {"lower": lower, "upper": upper, "weights": weights}
        lower, upper, weights = (as_floats(values, name, 1).copy() for name, values in given.items())
        if not len(lower) == len(upper) == len(weights):
            raise InputError(
                f"Got {len(lower)} lower bounds, {len(upper)} upper bounds and {len(weights)} weights; "
                "give one of each for every bin."
            )
        cell = np.zeros(len(lower), np.int64)
        return cls(Column.from_bins(cell, lower, upper, weights, 1, lambda _: "Distribution"))

    @classmethod
    def point(cls, value: float) -> Self:
        """All mass at one value."""
        return cls.from_bins([value], [value], [1])

    @classmethod
    def interval(cls, lower: float, upper: float) -> Self:
        """Uniform on an interval."""
        return cls.from_bins([lower], [upper], [1])

    @classmethod
    def discrete(cls, values: ArrayLike, weights: ArrayLike | None = None) -> Self:
        """Atoms in any order, equally likely unless `weights` are given."""
        values = as_floats(values, "values", 1)
        return cls.from_bins(values, values, np.ones(len(values)) if weights is None else weights)

    @classmethod
    def histogram(cls, edges: ArrayLike, weights: ArrayLike, *, density: bool = False) -> Self:
        """Adjacent bins. `weights` are counts or proportions, or bar heights if `density` is set."""
        edges, weights = as_floats(edges, "edges", 1), as_floats(weights, "weights", 1)
        if len(edges) != len(weights) + 1:
            raise InputError(
                f"Got {len(edges)} edges and {len(weights)} weights; give one more edge than weights."
            )
        return cls.from_bins(edges[:-1], edges[1:], weights * np.abs(np.diff(edges)) if density else weights)

    @classmethod
    def from_samples(cls, values: ArrayLike, bins: int | None = None) -> Self:
        """The empirical distribution, or `bins` bins of equal weight between numpy's default quantiles.

        Equal weights spread the top share of the values evenly up to the maximum, which inflates the mean and the
        deviation of a long tail. `simplify` of the empirical distribution keeps the mean, and so does `aggregate`.
        """
        values = as_finite(values, "values", 1)
        if not len(values):
            raise InputError("values is empty; give at least one sample.")
        if bins is None:
            return cls.discrete(*np.unique(values, return_counts=True))
        edges = np.quantile(values, np.linspace(0, 1, as_count(bins, "bins") + 1))
        return cls.histogram(np.sort(edges), np.ones(bins))

    @classmethod
    def from_scipy(cls, law: Any, tolerance: float = 1e-3) -> Self:
        """A frozen scipy.stats distribution, to a distance of `tolerance` times its standard deviation.

        A `scipy.stats.rv_histogram` is taken exactly.
        """
        lower, upper, weights, error = approximate(law, tolerance)
        return cls(cls.from_bins(lower, upper, weights).column, error)

    @property
    def tolerance(self) -> float:
        """The tolerance that was reached: `error` in standard deviations."""
        return self.error and self.error / (self.std() or 1)

    @property
    def lower(self) -> Floats:
        """The lower bound of each bin."""
        return self.column.lower

    @property
    def upper(self) -> Floats:
        """The upper bound of each bin."""
        return self.column.upper

    @property
    def weights(self) -> Floats:
        """The probability of each bin."""
        return self.column.weight

    def quantile(self, level: ArrayLike) -> Any:
        """The least value whose cdf reaches `level`, for a number or an array in [0, 1]."""
        level = as_floats(level, "level")
        if not np.all((level >= 0) & (level <= 1)):
            raise InputError("A quantile's level must lie between 0 and 1.")
        rising, falling = np.append(0, self.weights.cumsum()), np.append(0, self.weights[::-1].cumsum())
        last, rest = len(self.weights) - 1, 1 - level
        # The upper half is counted from the top. A level within rounding of a jump counts as at the jump.
        below = (rising.searchsorted(level * (1 - 4 * EPS)) - 1).clip(0, last)
        above = (falling.searchsorted(rest + np.minimum(2 * EPS, 1e-9 * rest), "right") - 1).clip(0, last)
        at, widths = np.where(level <= 0.5, below, last - above), self.upper - self.lower
        upward = self.lower[at] + widths[at] * ((level - rising[below]) / self.weights[at])
        downward = self.upper[at] - widths[at] * ((rest - falling[above]) / self.weights[at])
        return np.where(level <= 0.5, upward, downward).clip(self.lower[at], self.upper[at])[()]

    def cdf(self, x: ArrayLike) -> Any:
        """The probability of a value of at most `x`, for a number or an array."""
        x = as_floats(x, "x")
        if np.isnan(x).any():
            raise InputError("x holds NaN; give numbers.")
        passed = self.upper.searchsorted(x, "right")
        at = np.minimum(passed, len(self.weights) - 1)
        low, high = self.lower[at], self.upper[at]
        share = (x.clip(low, high) - low) / np.where(high > low, high - low, 1)
        reached = np.append(0, self.weights.cumsum())[at] + share * self.weights[at]
        return np.where(passed > at, 1, np.minimum(reached, 1))[()]

    def sample(self, size: int | tuple[int, ...], seed: int | np.random.Generator | None = None) -> Floats:
        """Independent draws."""
        shape = [as_count(length, "size", 0) for length in (size if isinstance(size, tuple) else [size])]
        return np.asarray(self.quantile(np.random.default_rng(seed).random(shape)))

    def mean(self) -> float:
        return float(self.column.means()[0])

    def std(self) -> float:
        """The standard deviation."""
        centres, radii = self._centred()
        scale = (np.abs(centres) + radii).max()
        return float(
            scale and scale * np.sqrt(self.weights @ ((centres / scale) ** 2 + (radii / scale) ** 2 / 3))
        )

    def skewness(self) -> float:
        """The third standardised moment; NaN for a point."""
        centres, radii = np.divide(self._centred(), self.std() or np.nan)
        return float(self.weights @ (centres * (centres**2 + radii**2)))

    def kurtosis(self) -> float:
        """The excess kurtosis, which is 0 for a normal law; NaN for a point."""
        centres, radii = np.divide(self._centred(), self.std() or np.nan)
        return float(self.weights @ (centres**4 + 2 * (centres * radii) ** 2 + radii**4 / 5) - 3)

    def __add__(self, other: "Distribution | float") -> Self:
        if isinstance(other, Real):
            return self._mapped(
                self.lower + float(other), self.upper + float(other), self.weights, self.error
            )
        if not isinstance(other, Distribution):
            return NotImplemented
        lower, upper, weights, _ = weighted_sum([self.column, other.column], np.ones(2), *np.zeros((2, 2)))
        return self._mapped(lower, upper, weights, self.error + other.error)

    def __mul__(self, factor: float) -> Self:
        if not isinstance(factor, Real):
            return NotImplemented
        scale = float(factor)
        low, high, step = (self.upper, self.lower, -1) if scale < 0 else (self.lower, self.upper, 1)
        return self._mapped(
            scale * low[::step], scale * high[::step], self.weights[::step], abs(scale) * self.error
        )

    __radd__, __rmul__ = __add__, __mul__

    def __neg__(self) -> Self:
        return self * -1

    def __sub__(self, shift: float) -> Self:
        if not isinstance(shift, Real):
            return NotImplemented
        return self + -float(shift)

    def __truediv__(self, divisor: float) -> Self:
        return self * (1 / divisor)

    def __repr__(self) -> str:
        def shown(at: int) -> str:
            low, high = self.lower[at], self.upper[at]
            place = f"{low:.10g}" if low == high else f"[{low:.10g}, {high:.10g}]"
            return f"{place}: {self.weights[at]:.4g}"

        count = len(self.weights)
        parts = map(shown, range(count)) if count < 7 else [shown(0), f"... {count - 2} more ...", shown(-1)]
        return f"Distribution({', '.join(parts)})"

    def _repr_html_(self) -> str:
        return distributions_html("", ["Distribution"], [self])

    def _mapped(self, lower: Floats, upper: Floats, weights: Floats, error: float) -> Self:
        return type(self)(self.from_bins(lower, upper, weights).column, error)

    def _centred(self) -> tuple[Floats, Floats]:
        """Each bin's centre, measured from the mean, and its radius."""
        mean = self.mean()
        centres = ((self.lower - mean) + (self.upper - mean)) / 2
        return centres - self.weights @ centres, (self.upper - self.lower) / 2
