"""A discriminant problem on redrawn or relabelled units."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from modalopt.curves.points import points_of
from modalopt.curves.rows import Rows, rows_of
from modalopt.data.labels import PerUnit
from modalopt.discriminant.classes import EVEN, Groups, Scatter
from modalopt.discriminant.problem import DiscriminantProblem
from modalopt.discriminant.result import DiscriminantResult
from modalopt.geometry.observations import Observations
from modalopt.geometry.scatter import PARTS, ClassMoments
from modalopt.problems.rows import dense
from modalopt.uncertainty.design import Design, Draw
from modalopt.uncertainty.repeating import uninterrupted
from modalopt_solvers.arrays import Floats
from modalopt_solvers.errors import InputError

SLACK = 1e-7
"""A mirror image meets a constraint if it misses by less than this share of the terms, as the solution may."""
EQUAL = 1e-9
"""An a and b that are within this share of each other differ by rounding, whose sign must not turn a resample."""


class _SharedMoments(ClassMoments):
    """From even and odd parts that were split once for all the draws."""

    def __init__(self, parts: Sequence[Rows], draw: Draw) -> None:
        self.counts = np.bincount(draw.codes, draw.weights).astype(float)
        self._blocks = [part.take(draw.rows).moments(draw.codes, draw.weights) for part in parts]
        self._scatter = super().scatter()

    def scatter(self, groups: Groups | None = None) -> tuple[Floats, Floats]:
        """Computed once, since the problem of a draw tells all its classes apart."""
        return self._scatter


class Discriminants:
    """The classes of the `design` are the sides that the function tells apart, each of which may join several."""

    measure = "ratio"
    least_separation = 0.0

    def __init__(self, problem: DiscriminantProblem, groups: PerUnit | None) -> None:
        if problem._earlier:
            raise InputError(
                "This function must be uncorrelated with earlier ones, which would change with the data. "
                "Give the problem of the first function."
            )
        coded = problem.classes.observations
        sides = np.full(len(problem.labels), -1)
        for side, classes in enumerate(problem.groups):
            sides[list(classes)] = side
        self.design = Design.of(replace(coded, labels=sides[np.asarray(coded.labels)]), groups)
        self.problem = problem.variant(observations=self.design.observations)
        columns = self.problem.table.columns
        self._parts = [] if points_of(columns) else [rows_of(columns, part) for part in PARTS]
        self._rows = problem.rows()

    @staticmethod
    def remarks() -> tuple[str, ...]:
        return ()

    def on(self, draw: Draw) -> DiscriminantProblem | None:
        """None if the draw lacks a class."""
        if np.count_nonzero(np.bincount(draw.codes)) < len(self.problem.labels):
            return None
        table = self.design.observations.unnamed(draw.rows).table
        problem = self.problem.variant(observations=Observations(table, draw.weights, draw.codes))
        if self._parts:
            problem.classes.moments = _SharedMoments(self._parts, draw)
        problem.classes.rounding = self.problem.classes.rounding
        return problem

    @staticmethod
    def solved(problem: DiscriminantProblem, options: Mapping[str, Any]) -> DiscriminantResult:
        return uninterrupted(problem.solve(**options))

    def coefficients(self, result: DiscriminantResult) -> Floats | None:
        """(a, b) at x'Wx = 1, unless an equality fixes their scale. An unbounded ratio has none on that scale."""
        if result.value == np.inf:
            return None
        return result.x if any(row.equality and row.constant for row in self._rows) else result.normalised

    def separation(self, problem: DiscriminantProblem, x: Floats) -> float:
        """log(1 + ratio) of these coefficients on the data of a problem."""
        scatter = self._scatter if problem is self.problem else problem.classes.scatter(problem.groups)
        a, b = np.split(x, 2)
        parts = np.array([a - b, a + b])
        between, within = (
            np.einsum("ki,kij,kj", parts, form, parts) for form in (scatter.between, scatter.within)
        )
        within += problem.ridge * scatter.total_squares.sum(axis=0) @ (a**2 + b**2)
        if between <= 0:
            return 0.0
        return float(np.log1p(between / within)) if within > 0 else np.inf

    @staticmethod
    def attained(result: DiscriminantResult) -> float:
        return result.value

    @staticmethod
    def measured(separation: float) -> float:
        return float(np.expm1(separation))

    def is_mirrored(self, x: Floats, fitted: Floats) -> bool:
        """Whether swapping a and b is allowed, and raises the correlation of the score with the fitted one.

        The swap negates the even part of the score and keeps the odd part, so the even parts decide. If the fit
        has none, each resample keeps the side that its solve chose.
        """
        (a, b), (fitted_a, fitted_b) = np.split(x, 2), np.split(fitted, 2)
        even = fitted_a - fitted_b
        even[np.abs(even) <= EQUAL * (fitted_a + fitted_b)] = 0
        total = self._scatter.between[EVEN] + self._scatter.within[EVEN]
        return bool((a - b) @ total @ even < 0) and self._is_feasible(np.r_[b, a])

    @cached_property
    def _scatter(self) -> Scatter:
        return self.problem.classes.scatter(self.problem.groups)

    def _is_feasible(self, x: Floats) -> bool:
        """For some values of any auxiliary entries."""
        rows = self._rows
        if not rows:
            return True
        size = max(len(x), *(int(row.columns.max(initial=0)) + 1 for row in rows))
        own, auxiliary = np.hsplit(dense(rows, size), [len(x)])
        values = own @ x + [row.constant for row in rows]
        slack = SLACK * np.abs(own) @ np.abs(x)
        equal = np.array([row.equality for row in rows])
        room = np.r_[slack + values, (slack - values)[equal]]
        if not auxiliary.size:
            return bool(np.all(room >= 0))
        from scipy.optimize import linprog

        # Its tolerance is absolute, so x is brought to a size of 1.
        sides = np.vstack([-auxiliary, auxiliary[equal]])
        return bool(linprog(np.zeros(sides.shape[1]), sides, room / x.max(), bounds=(None, None)).success)
