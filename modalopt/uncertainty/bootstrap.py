"""Bootstrap intervals for the coefficients and the fit, and how often each variable is selected."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from numbers import Real
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from modalopt.data.labels import PerUnit
from modalopt.discriminant.problem import DiscriminantProblem
from modalopt.discriminant.result import DiscriminantResult
from modalopt.regression.problem import RegressionProblem, RegressionResult
from modalopt.uncertainty.discriminants import Discriminants
from modalopt.uncertainty.intervals import Interval, limits_of_maximum, percentiles, tail_rank
from modalopt.uncertainty.regressions import Regressions
from modalopt.uncertainty.repeating import for_refits, keeping_values, repeated, uninterrupted
from modalopt_solvers.arrays import Floats, as_count
from modalopt_solvers.errors import InputError
from modalopt_solvers.result import Status

if TYPE_CHECKING:
    import pandas as pd

NO_CLASS = "lacking a class"
"""The outcome of a resample of groups that drew no unit of some class."""
AGREEMENT = 1e-3
"""The fit's measure, made again from the moments, differs by more than this only if they have lost its digits."""

Fitted = DiscriminantResult | RegressionResult


@dataclass(frozen=True, eq=False)
class Bootstrap:
    """What `bootstrap` found. An `Interval` has an `estimate`, a `lower` limit and an `upper` one.

    Attributes
    ----------
    result : DiscriminantResult or RegressionResult
        The fit to the data as they are, with its certificate.
    level : float
        The confidence level of each interval on its own.
    intervals : mapping of str to mapping of str to Interval
        By variable, under "a", "b", "a - b" and "a + b", and under each of these after "standardized ".
    intercept : Interval or None
        That of a regression.
    measure : {"ratio", "r_squared"}
        What `fit` is about.
    fit : Interval
        For the best ratio, or R^2, in the population. Its estimate is the sample's, which is biased upward.
    selection : mapping of str to float
        For each variable, the share of all resamples whose solution uses it.
    samples : mapping of str to ndarray of shape (resamples, p)
        Each resample's aligned coefficients, under the keys of `intervals`. They are NaN where it has none.
    outcomes : mapping of str to int
        How many resamples ended in each status, or "lacking a class".
    resamples : int
        How many were done.
    drawn : str
        What each resample drew.
    interrupted : bool
        Whether Ctrl-C stopped the work early.
    remarks : tuple of str
        What a reader of the intervals must know.

    Examples
    --------
    >>> import modalopt as mo
    >>> problem = mo.DiscriminantProblem(mo.datasets.flights(), "class")
    >>> mo.bootstrap(problem, resamples=40).outcomes
    {'optimal': 40}
    """

    result: Fitted = field(repr=False)
    level: float
    intervals: Mapping[str, Mapping[str, Interval]] = field(repr=False)
    intercept: Interval | None = field(repr=False)
    measure: str
    fit: Interval
    selection: Mapping[str, float]
    samples: Mapping[str, Floats] = field(repr=False)
    outcomes: Mapping[str, int]
    resamples: int
    drawn: str
    interrupted: bool
    remarks: tuple[str, ...]

    @property
    def ranked(self) -> tuple[str, ...]:
        """The variables: those of the fit first, and then by how often they were selected."""
        used = self.result.selected
        return tuple(sorted(self.selection, key=lambda name: (name not in used, -self.selection[name])))

    def to_pandas(self) -> "pd.DataFrame":
        """The `intervals`, with a row for each coefficient and variable."""
        import pandas as pd

        rows = {(kind, name): one for kind, named in self.intervals.items() for name, one in named.items()}
        index = pd.MultiIndex.from_tuples(list(rows), names=["coefficient", "variable"])
        return pd.DataFrame(list(rows.values()), index)

    def summary(self) -> dict[str, Any]:
        """The figures as JSON values, with None for those that are not finite."""
        intervals = {
            kind: {name: _as_json(one) for name, one in named.items()}
            for kind, named in self.intervals.items()
        }
        return {
            "resamples": self.resamples,
            "level": self.level,
            "drawn": self.drawn,
            self.measure: _as_json(self.fit),
            "intervals": intervals,
            **({"intercept": _as_json(self.intercept)} if self.intercept else {}),
            "selection": dict(self.selection),
            "outcomes": dict(self.outcomes),
            "interrupted": self.interrupted,
            "remarks": list(self.remarks),
        }


class _Refit(NamedTuple):
    """What is kept of one fit. The separations are on the scale of `Discriminants.separation`."""

    outcome: str
    selected: tuple[str, ...] = ()
    x: Floats | None = None
    standardized: Floats | None = None
    optimism: float = math.nan
    """The separation of its solution on the resample, less that on the sample."""
    fixed: float = math.nan
    """The separation of the sample's solution on the resample."""


def bootstrap(
    problem: DiscriminantProblem | RegressionProblem,
    *,
    resamples: int = 999,
    groups: PerUnit | None = None,
    level: float = 0.95,
    seed: int = 0,
    n_jobs: int | None = None,
    on_resample: Callable[[], None] | None = None,
    **options: Any,
) -> Bootstrap:
    """Solve a problem again on resampled data, for confidence intervals and selection frequencies.

    Each resample keeps the constraints and the ridge, and selects its own variables. After Ctrl-C, the resamples
    that are done are used.

    Parameters
    ----------
    problem : DiscriminantProblem or RegressionProblem
        Without `groups`, any weights must be whole, and count independent copies of their units.
    resamples : int, default 999
        How many times the data are drawn again.
    groups : array-like, mapping or str, optional
        Given as labels are. Whole groups are then drawn, and their units keep their weights. By default units are
        drawn, within their classes.
    level : float, default 0.95
        The confidence level of each interval.
    seed : int, default 0
        The seed of the draws and the solves. The draws depend neither on `n_jobs` nor on the order of the units.
    n_jobs : int, optional
        The number of workers that share the resamples. -1 uses every core.
    on_resample : callable, optional
        Called without arguments, in this process, after each resample.
    **options
        Those of the problem's `solve`, for each solve.

    Returns
    -------
    Bootstrap
        The intervals, the selection frequencies, and how each resample ended.

    Examples
    --------
    >>> import modalopt as mo
    >>> problem = mo.RegressionProblem(mo.datasets.flights(), "arr_delay", max_variables=1)
    >>> mo.bootstrap(problem, resamples=5).selection
    {'air_time': 0.0, 'dep_delay': 1.0}
    """
    resamples, seed = as_count(resamples, "resamples"), as_count(seed, "seed", 0)
    if not isinstance(level, Real) or not 0 < float(level) < 1:
        raise InputError(f"level must lie between 0 and 1, as 0.95 does; got {level!r}.")
    family = _family(problem, groups)
    drawn = family.design.resampling
    if max(copies.sum() for _, copies in family.design.strata) < 2:
        raise InputError(
            f"Every resample of these {drawn} would be the same. The bootstrap needs more of them."
        )
    options["seed"] = seed
    result = uninterrupted(problem.solve(**options))
    x = family.coefficients(result)
    if x is None:
        remedy = (
            "Give it a ridge, or fewer variables." if result.status == Status.UNBOUNDED else result.reason
        )
        raise InputError(
            f"The fit is {result.status}, so it has no coefficients to bootstrap. {remedy}".strip()
        )
    with keeping_values(problem):
        refits = repeated(
            partial(_refit, family, x, for_refits(options)), resamples, seed, n_jobs, on_resample
        )

    variables = problem.table.variables
    figures = np.full((len(refits), len(x) + 2 * len(variables)), np.nan)
    for row, refit in zip(figures, refits, strict=True):
        if refit.x is not None:
            row[:] = np.r_[refit.standardized, refit.x]
    samples = _coefficients(figures, len(variables))
    estimates = _coefficients(np.r_[_standardized(result), x], len(variables))
    intercept = None
    if isinstance(result, RegressionResult):
        intercept = Interval(result.intercept, *map(float, percentiles(figures[:, -1], level)))
    fit = _fit_interval(family, result, refits, level)
    uses = Counter(name for refit in refits for name in refit.selected)
    return Bootstrap(
        result=result,
        level=level,
        intervals={
            kind: dict(zip(variables, _intervals(kind, estimates[kind], samples[kind], level), strict=True))
            for kind in samples
        },
        intercept=intercept,
        measure=family.measure,
        fit=fit,
        selection={name: uses[name] / len(refits) for name in variables},
        samples=samples,
        outcomes=dict(Counter(refit.outcome for refit in refits).most_common()),
        resamples=len(refits),
        drawn=drawn,
        interrupted=len(refits) < resamples,
        remarks=tuple(_remarks(family, result, refits, resamples, level, fit)),
    )


def _family(problem: object, groups: PerUnit | None) -> Any:
    """`Discriminants` or `Regressions`, each of which takes only its own problems and results."""
    if isinstance(problem, DiscriminantProblem):
        return Discriminants(problem, groups)
    if isinstance(problem, RegressionProblem):
        return Regressions(problem, groups)
    raise InputError(f"Expected a DiscriminantProblem or a RegressionProblem; got {type(problem).__name__}.")


def _refit(family: Any, fitted: Floats, options: Mapping[str, Any], random: np.random.Generator) -> _Refit:
    problem = family.on(family.design.resampled(random))
    if problem is None:
        return _Refit(NO_CLASS)
    result = family.solved(problem, options)
    refit = _Refit(str(result.status), result.selected, fixed=family.separation(problem, fitted))
    x = family.coefficients(result)
    if x is None:
        return refit
    standardized = _standardized(result)
    if family.is_mirrored(result.x, fitted):
        x, standardized = np.roll(x, len(x) // 2), np.roll(standardized, len(x) // 2)
    optimism = family.separation(problem, x) - family.separation(family.problem, x)
    return refit._replace(x=x, standardized=standardized, optimism=optimism)


def _standardized(result: Fitted) -> Floats:
    return np.array([*result.standardized["a"].values(), *result.standardized["b"].values()])


def _coefficients(figures: Floats, p: int) -> dict[str, Floats]:
    """By kind, from a last axis that holds the standardized a and b, and then a and b."""
    kinds: dict[str, Floats] = {}
    for prefix, start in (("", 2 * p), ("standardized ", 0)):
        a, b = np.split(figures[..., start : start + 2 * p], 2, axis=-1)
        kinds |= {f"{prefix}a": a, f"{prefix}b": b, f"{prefix}a - b": a - b, f"{prefix}a + b": a + b}
    return kinds


def _intervals(kind: str, estimates: Floats, samples: Floats, level: float) -> Iterator[Interval]:
    lower, upper = percentiles(samples, level)
    if not kind.endswith("a - b"):
        lower = np.maximum(lower, 0)
    return map(Interval, estimates.tolist(), lower.tolist(), upper.tolist())


def _fit_interval(family: Any, result: Fitted, refits: list[_Refit], level: float) -> Interval:
    attained = family.attained(result)
    maximum = family.separation(family.problem, family.coefficients(result))
    if not math.isclose(family.measured(maximum), attained, rel_tol=AGREEMENT, abs_tol=AGREEMENT):
        return Interval(attained, math.nan, math.nan)
    optimisms, fixed = np.array([(refit.optimism, refit.fixed) for refit in refits]).T
    lower, upper = limits_of_maximum(maximum, optimisms, fixed, level)
    lower, upper = family.measured(max(lower, family.least_separation)), family.measured(upper)
    return Interval(attained, min(lower, attained), max(upper, attained))  # Only rounding could leave it out.


def _remarks(
    family: Any, result: Fitted, refits: list[_Refit], asked: int, level: float, fit: Interval
) -> Iterator[str]:
    count = len(refits)
    if count < asked:
        yield f"Ctrl-C stopped the bootstrap after {count:,} of {asked:,} resamples."
    if not tail_rank(count, level):
        yield f"{count:,} resamples are too few for the level {level:g}, so the intervals are too short."
    for outcome, times in Counter(refit.outcome for refit in refits if refit.x is None).items():
        yield (
            f"{times:,} of {count:,} resamples are {outcome}, and have no coefficients. "
            "They count as lying beyond both limits of each interval."
        )
    if unproved := sum(refit.outcome == Status.FEASIBLE for refit in refits):
        yield f"{unproved:,} of {count:,} resamples were not proved optimal. Their best solutions are used."
    if result.status == Status.FEASIBLE:
        yield "The fit itself was not proved optimal, so the estimates may not be those of the best fit."
    yield from family.design.resampling_remarks()
    yield from family.remarks()
    if math.isnan(fit.lower):
        yield "The fit has no interval, since the variables are nearly collinear or the response is constant."


def _as_json(interval: Interval) -> dict[str, float | None]:
    return {name: figure if math.isfinite(figure) else None for name, figure in interval._asdict().items()}
