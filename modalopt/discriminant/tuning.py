"""One fold of the cross-validation that compares settings.

Only the final fit needs a proof, so a fold's functions come from the local search alone. All its settings and
functions share the moments of the classes, and the coordinates of the held-out units.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import NamedTuple

import numpy as np

from modalopt.curves.dense import DenseRows
from modalopt.curves.rows import rows_of
from modalopt.data.points import is_points
from modalopt.data.table import ModalTable
from modalopt.discriminant.classes import Classes, Groups
from modalopt.discriminant.climbing import Degenerate, LocalSearch
from modalopt.discriminant.fitting import SolveOptions, finished, fit, groupings, strategy_for
from modalopt.discriminant.model import Function, coefficients_of, distances_of, importance_of, unit_draw
from modalopt.discriminant.priors import Priors, class_priors
from modalopt.discriminant.problem import DiscriminantProblem
from modalopt.discriminant.rule import Distances, Rule, chosen
from modalopt.geometry.scatter import PARTS
from modalopt_solvers.arrays import Array, Floats, as_amount
from modalopt_solvers.parallel import blas_threads
from modalopt_solvers.result import Status

TUNING_NODES = 1
"""Where a fold does need a whole solve for a subset, that search does not branch."""
TUNING_GAP = 0.01
"""Nor does a whole solve prove more than this. Rounding can keep a weak consecutive function from any narrow gap."""
FEW_FUNCTIONS = 15
"""With up to this many, one function at a poor local maximum can decide the choice, so each climb also starts
afresh. Among more, it is outvoted."""


class Setting(NamedTuple):
    ridge: float
    max_variables: int | None


class _Solution(NamedTuple):
    x: Floats | None
    """(a, b), scaled to x'Wx = 1."""
    unbounded: bool = False


class Fold:
    """The `problem` on the training units, and the `unseen` units."""

    def __init__(
        self,
        problem: DiscriminantProblem,
        unseen: ModalTable,
        strategy: str,
        options: SolveOptions,
        priors: Priors,
    ) -> None:
        self.problem, self.unseen, self.options, self.priors = problem, unseen, options, priors
        self.strategy = strategy_for(strategy, len(problem.labels))

    def predictions(self, settings: Sequence[Setting]) -> Iterator[Array]:
        """The labels of the unseen units under each setting."""
        problem = self.problem
        if self.strategy == "cldf":  # Each function rests on the certificates of those before it.
            for ridge, most in settings:
                variant = problem.variant(ridge=ridge, max_variables=most)
                fitted = fit(variant, self.strategy, self._options(most), priors=self.priors)
                yield finished(fitted).predict(self.unseen, allow_points=True)
            return
        classes, count = problem.classes, len(problem.labels)
        all_groups = groupings(self.strategy, count)
        afresh = len(all_groups) <= FEW_FUNCTIONS
        with blas_threads(problem.size):
            solutions = [self._solutions(groups, settings, afresh) for groups in all_groups]
        held_out = _HeldOut(classes, self.unseen)
        priors = class_priors(self.priors, problem.labels, classes.sizes)
        draw = partial(unit_draw, self.unseen, self.options.get("seed", 0))
        for of_setting in zip(*solutions, strict=True):
            rule = Rule(self.strategy, count, priors, held_out.scores_are_points(of_setting))
            yield problem.labels[chosen(rule.decision(held_out.distances(all_groups, of_setting)), draw)]

    def _options(self, most: int | None) -> SolveOptions:
        options = {**self.options, "gap": max(as_amount(self.options.get("gap", 0), "gap"), TUNING_GAP)}
        return {**options, "node_limit": TUNING_NODES} if most else options

    def _solutions(self, groups: Groups, settings: Sequence[Setting], afresh: bool) -> list[_Solution]:
        """One function under each setting. What the local search cannot take gets a whole solve."""
        search = LocalSearch(self.problem.classes, groups, self.options.get("time_limit"), afresh)
        solutions = []
        for ridge, most in settings:
            with suppress(Degenerate):
                solutions.append(_Solution(search.solution(ridge, most)))
                continue
            variant = self.problem.variant(groups=groups, ridge=ridge, max_variables=most)
            result = variant.solve(**self._options(most))
            if result.interrupted:
                raise KeyboardInterrupt
            solutions.append(_Solution(result.normalised, result.status == Status.UNBOUNDED))
        return solutions


class _HeldOut:
    """The distances of the unseen units' scores to the barycenters of the training units' scores.

    A score is linear in the cells. So on a shared grid both follow from coordinates that are found only once.
    """

    def __init__(self, classes: Classes, unseen: ModalTable) -> None:
        self.classes, self.unseen = classes, unseen
        self.spreads = np.array([not is_points([column]) for column in classes.table.columns])
        self.parts = None if classes.moments.of_points else _coordinates(classes, unseen)

    def scores_are_points(self, solutions: Sequence[_Solution]) -> bool:
        return not any(x is not None and x.reshape(2, -1)[:, self.spreads].any() for x, _ in solutions)

    def distances(self, all_groups: Sequence[Groups], solutions: Sequence[_Solution]) -> Iterator[Distances]:
        """Those of each function."""
        classes, pairs = self.classes, zip(all_groups, solutions, strict=True)
        if self.parts is not None:
            return (self._on_grid(groups, solution, self.parts) for groups, solution in pairs)
        functions = [Function.of(classes, groups, *solution, classes.centre) for groups, solution in pairs]
        return distances_of(self.unseen, functions, classes.centre)

    def _on_grid(self, groups: Groups, solution: _Solution, parts: list[tuple[Floats, Floats]]) -> Distances:
        classes = self.classes
        a, b = coefficients_of(classes, groups, solution.x)
        group_of_class = classes.group_of_class(groups)
        shares = (group_of_class == np.arange(len(groups))[:, None]) * classes.sizes
        shares /= shares.sum(axis=1, keepdims=True)
        squares = np.zeros((len(groups), len(self.unseen)))
        for factors, (units, centres) in zip((a - b, a + b), parts, strict=True):
            scores = factors @ units
            for total, barycenter in zip(squares, shares @ (factors @ centres), strict=True):
                total += np.square(scores - barycenter).sum(axis=1)
        return Distances(group_of_class, squares * importance_of(solution.unbounded))


def _coordinates(classes: Classes, unseen: ModalTable) -> list[tuple[Floats, Floats]] | None:
    """For the even and the odd part, those of the units (n, p, d) and of the classes' barycenters (c, p, d)."""
    p = unseen.shape[1]
    parts = []
    for part, centres in zip(PARTS, classes.moments.centres, strict=True):
        if not isinstance(centres, DenseRows):
            return None
        units = rows_of(unseen.columns, part)
        if not isinstance(units, DenseRows) or not np.array_equal(units.widths, centres.widths):
            return None
        of_units, of_classes = (rows.points(np.ones(p), centres) for rows in (units, centres))
        parts.append((of_units.reshape(len(units), p, -1), of_classes.reshape(len(centres), p, -1)))
    return parts
