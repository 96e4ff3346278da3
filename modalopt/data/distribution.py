"""One distribution with a piecewise linear quantile function."""

from dataclasses import dataclass, field
from numbers import Real
from typing import Any, Self, overload

import numpy as np
from numpy.typing import ArrayLike

from modalopt.curves.rows import weighted_sum
from modalopt.data import foreign, summaries
from modalopt.data.column import Column
from modalopt.data.continuous import approximate
from modalopt.data.display import distributions_html
from modalopt.data.ends import Pair, close_bins
from modalopt_solvers.arrays import Floats, as_count, as_finite, as_floats
from modalopt_solvers.errors import InputError

_MOST_BINS_SHOWN = 6
"""A repr with more bins than this would not fit a line, and shows only the first and the last."""


@dataclass(frozen=True, repr=False)
class Distribution:
    """A mixture of uniform bins and atoms. Build one with the class methods.

    `+` adds quantile functions, or shifts by a number. `*` scales the quantile function, and a negative factor
    mirrors the distribution.

    Attributes
    ----------
    column : Column
        The bins, as a column of one cell. `lower`, `upper` and `weights` give its arrays.
    error : float
        The Wasserstein distance from the law that `from_scipy` approximated, or from the rows that `aggregate`
        summarised. Otherwise it is 0.

    Examples
    --------
    >>> import modalopt as mo
    >>> cell = mo.Distribution.histogram([0, 10, 30], [3, 1])
    >>> cell.mean()
    8.75
    >>> 2 * cell + 1
    Distribution([1, 21]: 0.75, [21, 61]: 0.25)
    """

    column: Column
    error: float = field(default=0.0, compare=False)

    __array_ufunc__ = None  # Makes numpy's scalars defer to the operators below.

    @classmethod
    def of(cls, value: object, bounds: Pair | None = None, *, tails: str | None = None) -> Self:
        """Convert a number, an interval or another library's histogram.

        Parameters
        ----------
        value : Distribution, float, pandas.Interval or histogram
            A histogram is the `(counts, edges)` of `numpy.histogram`, a `scipy.stats.rv_histogram`, or an object
            with one axis and the UHI protocol, as from boost-histogram, hist and uproot.
        bounds : (float or None, float or None), optional
            The low and the high end of open bins, such as an overflow bin that holds mass.
        tails : {"clip", "extend"}, optional
            For an open bin that `bounds` does not close. "clip" puts its mass on its edge, and "extend" continues
            the density of the next bin.

        Returns
        -------
        Distribution
            `value` itself, if it already is one.

        Examples
        --------
        >>> import modalopt as mo
        >>> mo.Distribution.of(([3, 1], [0, 10, float("inf")]), bounds=(None, 50))
        Distribution([0, 10]: 0.75, [10, 50]: 0.25)
        """
        if isinstance(value, cls):
            return value
        lower, upper, weights = foreign.bins_of(value)
        lower, upper = close_bins(lower, upper, weights, bounds=bounds, tails=tails)
        return cls.from_bins(lower, upper, weights)

    @classmethod
    def from_bins(cls, lower: ArrayLike, upper: ArrayLike, weights: ArrayLike) -> Self:
        """Make a distribution from bins in any order. They may leave gaps, but must not overlap.

        Parameters
        ----------
        lower : array-like of shape (bins,)
            The lower bound of each bin.
        upper : array-like of shape (bins,)
            The upper bound of each bin. A bin of zero width is an atom.
        weights : array-like of shape (bins,)
            Counts or proportions. They are scaled to sum to 1, and bins of weight 0 are dropped.

        Returns
        -------
        Distribution

        Examples
        --------
        >>> import modalopt as mo
        >>> mo.Distribution.from_bins([5, 0], [5, 2], [1, 4])
        Distribution([0, 2]: 0.8, 5: 0.2)
        """
        lower = as_floats(lower, "lower", 1).copy()
        upper = as_floats(upper, "upper", 1).copy()
        weights = as_floats(weights, "weights", 1).copy()
        if not len(lower) == len(upper) == len(weights):
            raise InputError(
                f"Got {len(lower)} lower bounds, {len(upper)} upper bounds and {len(weights)} weights; "
                "give one of each for every bin."
            )
        cell = np.zeros(len(lower), np.int64)
        return cls(Column.from_bins(cell, lower, upper, weights, 1, lambda _: "Distribution"))

    @classmethod
    def point(cls, value: float) -> Self:
        """Put all mass at one value.

        Parameters
        ----------
        value : float
            A finite number.

        Returns
        -------
        Distribution

        Examples
        --------
        >>> import modalopt as mo
        >>> mo.Distribution.point(3)
        Distribution(3: 1)
        """
        return cls.from_bins([value], [value], [1])

    @classmethod
    def interval(cls, lower: float, upper: float) -> Self:
        """Make the uniform distribution on an interval.

        Parameters
        ----------
        lower : float
            The least value.
        upper : float
            The greatest value.

        Returns
        -------
        Distribution

        Examples
        --------
        >>> import modalopt as mo
        >>> mo.Distribution.interval(2, 6)
        Distribution([2, 6]: 1)
        """
        return cls.from_bins([lower], [upper], [1])

    @classmethod
    def discrete(cls, values: ArrayLike, weights: ArrayLike | None = None) -> Self:
        """Make a distribution of atoms.

        Parameters
        ----------
        values : array-like of shape (atoms,)
            Where the atoms lie, in any order.
        weights : array-like of shape (atoms,), optional
            Counts or proportions. By default the atoms are equally likely.

        Returns
        -------
        Distribution

        Examples
        --------
        >>> import modalopt as mo
        >>> mo.Distribution.discrete([1, 0], [3, 7])
        Distribution(0: 0.7, 1: 0.3)
        """
        values = as_floats(values, "values", 1)
        if weights is None:
            weights = np.ones(len(values))
        return cls.from_bins(values, values, weights)

    @classmethod
    def histogram(cls, edges: ArrayLike, weights: ArrayLike, *, density: bool = False) -> Self:
        """Make a distribution of adjacent bins.

        Parameters
        ----------
        edges : array-like of shape (bins + 1,)
            The bounds of the bins, in rising order.
        weights : array-like of shape (bins,)
            Counts or proportions.
        density : bool, default False
            Whether `weights` are the heights of the bars instead.

        Returns
        -------
        Distribution

        Examples
        --------
        >>> import modalopt as mo
        >>> mo.Distribution.histogram([0, 1, 4], [1, 1], density=True)
        Distribution([0, 1]: 0.25, [1, 4]: 0.75)
        """
        edges = as_floats(edges, "edges", 1)
        weights = as_floats(weights, "weights", 1)
        if len(edges) != len(weights) + 1:
            raise InputError(
                f"Got {len(edges)} edges and {len(weights)} weights; give one more edge than weights."
            )
        if density:
            weights = weights * np.abs(np.diff(edges))
        return cls.from_bins(edges[:-1], edges[1:], weights)

    @classmethod
    def from_samples(cls, values: ArrayLike, bins: int | None = None) -> Self:
        """Make the empirical distribution of a sample, or a histogram of it.

        Parameters
        ----------
        values : array-like of shape (size,)
            Finite numbers.
        bins : int, optional
            The number of bins of equal weight, which lie between numpy's default quantiles. By default each
            distinct value is an atom.

        Returns
        -------
        Distribution

        Notes
        -----
        Equal weights spread the top share of the values evenly up to the maximum, which inflates the mean and the
        deviation of a long tail. `simplify` of the empirical distribution keeps the mean, and so does `aggregate`.

        Examples
        --------
        >>> import modalopt as mo
        >>> mo.Distribution.from_samples([1, 2, 2, 7])
        Distribution(1: 0.25, 2: 0.5, 7: 0.25)
        >>> mo.Distribution.from_samples([1, 2, 2, 7], bins=2)
        Distribution([1, 2]: 0.5, [2, 7]: 0.5)
        """
        values = as_finite(values, "values", 1)
        if not len(values):
            raise InputError("values is empty; give at least one sample.")
        if bins is None:
            atoms, counts = np.unique(values, return_counts=True)
            return cls.discrete(atoms, counts)
        levels = np.linspace(0, 1, as_count(bins, "bins") + 1)
        edges = np.sort(np.quantile(values, levels))  # Rounding may leave close quantiles out of order.
        return cls.histogram(edges, np.ones(bins))

    @classmethod
    def from_scipy(cls, law: Any, tolerance: float = 1e-3) -> Self:
        """Approximate a distribution of scipy.stats.

        Parameters
        ----------
        law : frozen scipy.stats distribution
            Continuous or discrete, with a finite variance. A `scipy.stats.rv_histogram` is taken exactly.
        tolerance : float, default 1e-3
            The Wasserstein distance allowed, in standard deviations of `law`, from 1e-9 to 1.

        Returns
        -------
        Distribution
            Its `error` estimates the distance that was reached.

        Examples
        --------
        >>> import modalopt as mo
        >>> from scipy import stats
        >>> cell = mo.Distribution.from_scipy(stats.norm(10, 2))
        >>> round(cell.mean(), 2), round(cell.std(), 2), cell.tolerance <= 1e-3
        (10.0, 2.0, True)
        """
        lower, upper, weights, error = approximate(law, tolerance)
        return cls._with_error(lower, upper, weights, error)

    @property
    def tolerance(self) -> float:
        """The tolerance that was reached: `error` in standard deviations, or `error` itself for a point."""
        if self.error == 0:
            return 0.0
        deviation = self.std()
        return self.error / deviation if deviation > 0 else self.error

    @property
    def lower(self) -> Floats:
        """The lower bound of each bin, in rising order. The array is read-only."""
        return self.column.lower

    @property
    def upper(self) -> Floats:
        """The upper bound of each bin, in rising order. The array is read-only."""
        return self.column.upper

    @property
    def weights(self) -> Floats:
        """The probability of each bin. The array is read-only."""
        return self.column.weight

    @overload
    def quantile(self, level: float) -> float: ...
    @overload
    def quantile(self, level: ArrayLike) -> Floats: ...
    def quantile(self, level: ArrayLike) -> float | Floats:
        """Find the least value whose cdf reaches a level.

        Parameters
        ----------
        level : float or array-like of any shape
            Probabilities from 0 to 1. Level 0 gives the minimum.

        Returns
        -------
        float or ndarray
            The quantiles, in the shape of `level`.

        Examples
        --------
        >>> import modalopt as mo
        >>> mo.Distribution.interval(0, 8).quantile([0.25, 0.5]).tolist()
        [2.0, 4.0]
        """
        levels = as_floats(level, "level")
        if not np.all((levels >= 0) & (levels <= 1)):
            raise InputError("A quantile's level must lie between 0 and 1.")
        return summaries.quantiles(self.column, levels)[()]  # The empty index unwraps a single number.

    @overload
    def cdf(self, x: float) -> float: ...
    @overload
    def cdf(self, x: ArrayLike) -> Floats: ...
    def cdf(self, x: ArrayLike) -> float | Floats:
        """Find the probability of a value of at most `x`.

        Parameters
        ----------
        x : float or array-like of any shape
            Values, which may be infinite but not NaN.

        Returns
        -------
        float or ndarray
            The probabilities, in the shape of `x`.

        Examples
        --------
        >>> import modalopt as mo
        >>> mo.Distribution.interval(0, 8).cdf([2, 100]).tolist()
        [0.25, 1.0]
        """
        values = as_floats(x, "x")
        if np.isnan(values).any():
            raise InputError("x holds NaN; give numbers.")
        return summaries.cdf(self.column, values)[()]

    def sample(self, size: int | tuple[int, ...], seed: int | np.random.Generator | None = None) -> Floats:
        """Draw independent values.

        Parameters
        ----------
        size : int or tuple of int
            The shape of the result.
        seed : int or numpy.random.Generator, optional
            The source of randomness. By default each call gives other values.

        Returns
        -------
        ndarray of shape `size`

        Examples
        --------
        >>> import modalopt as mo
        >>> mo.Distribution.interval(0, 8).sample(3, seed=0).round(2).tolist()
        [5.1, 2.16, 0.33]
        """
        lengths = size if isinstance(size, tuple) else (size,)
        shape = [as_count(length, "size", 0) for length in lengths]
        levels = np.random.default_rng(seed).random(shape)
        return np.asarray(self.quantile(levels))

    def mean(self) -> float:
        """Compute the mean.

        Returns
        -------
        float

        Examples
        --------
        >>> import modalopt as mo
        >>> mo.Distribution.interval(2, 6).mean()
        4.0
        """
        return summaries.mean(self.column)

    def std(self) -> float:
        """Compute the standard deviation, which includes the spread within the bins.

        Returns
        -------
        float

        Examples
        --------
        >>> import modalopt as mo
        >>> round(mo.Distribution.interval(0, 1).std(), 4)
        0.2887
        """
        return summaries.std(self.column)

    def skewness(self) -> float:
        """Compute the third standardised moment.

        Returns
        -------
        float
            NaN for a point.

        Examples
        --------
        >>> import modalopt as mo
        >>> round(mo.Distribution.discrete([0, 1], [4, 1]).skewness(), 4)
        1.5
        """
        return summaries.skewness(self.column)

    def kurtosis(self) -> float:
        """Compute the excess kurtosis, which is 0 for a normal law.

        Returns
        -------
        float
            NaN for a point.

        Examples
        --------
        >>> import modalopt as mo
        >>> round(mo.Distribution.interval(0, 1).kurtosis(), 4)
        -1.2
        """
        return summaries.excess_kurtosis(self.column)

    def __add__(self, other: "Distribution | float") -> Self:
        if isinstance(other, Real):
            shift = float(other)
            return self._with_error(self.lower + shift, self.upper + shift, self.weights, self.error)
        if not isinstance(other, Distribution):
            return NotImplemented
        columns = [self.column, other.column]
        lower, upper, weights, _ = weighted_sum(columns, a=np.ones(2), b=np.zeros(2), centre=np.zeros(2))
        return self._with_error(lower, upper, weights, self.error + other.error)

    def __mul__(self, factor: float) -> Self:
        if not isinstance(factor, Real):
            return NotImplemented
        scale = float(factor)
        lower = scale * self.lower
        upper = scale * self.upper
        error = abs(scale) * self.error
        if scale < 0:
            return self._with_error(upper[::-1], lower[::-1], self.weights[::-1], error)
        return self._with_error(lower, upper, self.weights, error)

    __radd__ = __add__
    __rmul__ = __mul__

    def __neg__(self) -> Self:
        return self * -1

    def __sub__(self, shift: float) -> Self:
        if not isinstance(shift, Real):
            return NotImplemented
        return self + -float(shift)

    def __truediv__(self, divisor: float) -> Self:
        return self * (1 / divisor)

    def __repr__(self) -> str:
        count = len(self.weights)
        if count <= _MOST_BINS_SHOWN:
            parts = [self._bin_text(at) for at in range(count)]
        else:
            parts = [self._bin_text(0), f"... {count - 2} more ...", self._bin_text(-1)]
        return f"Distribution({', '.join(parts)})"

    def _repr_html_(self) -> str:
        return distributions_html("", ["Distribution"], [self.column])

    def _bin_text(self, at: int) -> str:
        low, high = self.lower[at], self.upper[at]
        place = f"{low:.10g}" if low == high else f"[{low:.10g}, {high:.10g}]"
        return f"{place}: {self.weights[at]:.4g}"

    @classmethod
    def _with_error(cls, lower: Floats, upper: Floats, weights: Floats, error: float) -> Self:
        return cls(cls.from_bins(lower, upper, weights).column, error)
