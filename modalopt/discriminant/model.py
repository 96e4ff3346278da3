"""A fitted classifier: discriminant functions, their class barycenters, and the rule that combines them."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar, Self

import numpy as np

from modalopt.curves.points import point_sums, points_of
from modalopt.data.column import Column
from modalopt.data.packing import pack, unpack
from modalopt.data.points import is_points
from modalopt.data.recipe import Recipe
from modalopt.data.table import ModalTable
from modalopt.discriminant.classes import LEFT_OUT, Classes, Groups
from modalopt.discriminant.priors import Priors, are_usable, class_priors
from modalopt.discriminant.probabilities import led_by, normalised_logs
from modalopt.discriminant.rule import Distances, Rule, chosen
from modalopt.discriminant.screen import is_worth_screening, screened
from modalopt.fitted.model import (
    Arrays,
    FittedModel,
    Header,
    restore_fitted_on_points,
    restore_numbers,
    restore_recipe,
    restore_variables,
)
from modalopt.geometry.prototypes import group_barycenters, squared_distances
from modalopt.geometry.scatter import score, score_of
from modalopt_solvers.arrays import Array, Floats, Ints

STRATEGIES = ("single", "ovo", "ova", "cldf")

PERFECT_IMPORTANCE = 1e12
"""A function that separates its classes perfectly outweighs the others, which then only break its ties."""
NEGLIGIBLE_RATIO = 1e-12
"""A consecutive function's ratio is only rounding below this share of the first one's, or of 1."""


@dataclass(frozen=True, eq=False)
class Function:
    """A score with unit variance within classes or, if it has none there, between them."""

    a: Floats
    b: Floats
    groups: Ints
    """For each class, its cell in `barycenters`, or `LEFT_OUT`."""
    barycenters: Column
    importance: float
    """1, or `PERFECT_IMPORTANCE`."""

    @classmethod
    def of(cls, classes: Classes, groups: Groups, x: Floats | None, unbounded: bool, centre: Floats) -> Self:
        """The function of a solution x = (a, b) between these groups, with the barycenters of its scores."""
        group_of_class = classes.group_of_class(groups)
        a, b = coefficients_of(classes, groups, x)
        if moments := classes.moments.of_points:  # A class's mean score is the score of its mean.
            means, sizes = (a - b) @ moments.means_less(centre), classes.sizes
            of_groups = [_mean(means[group], sizes[group]) for group in map(list, groups)]
            barycenters = Column.of_points(np.array(of_groups))
        else:
            rows = classes.rows(groups)
            scores = score_of(
                classes.table.columns, a, b, centre, None if len(rows) == len(classes.codes) else rows
            )
            barycenters = group_barycenters(
                scores, group_of_class[classes.codes[rows]], classes.weights[rows]
            )
        return cls(a, b, group_of_class, barycenters, importance_of(unbounded))

    def distances(self, table: ModalTable, centre: Floats) -> Distances:
        """From the scores of the table's units to the barycenters."""
        scores = score(table, self.a, self.b, centre)
        return Distances(self.groups, squared_distances([scores], [self.barycenters]).T * self.importance)


def _mean(values: Floats, weights: Floats) -> float:
    """Measured from the heaviest, so that equal values give that very value."""
    origin = values[weights.argmax()]
    return float(origin + (values - origin) @ weights / weights.sum())


def distances_of(table: ModalTable, functions: Sequence[Function], centre: Floats) -> Iterator[Distances]:
    """Those of each function. If the cells and the barycenters are points, one pass serves all the functions."""
    points = points_of(table.columns)
    barycenters = points_of([function.barycenters for function in functions])
    if points is None or barycenters is None:
        yield from (function.distances(table, centre) for function in functions)
        return
    sums = point_sums(points, np.array([function.a - function.b for function in functions]), centre)
    for function, scores, centres in zip(functions, sums, barycenters, strict=True):
        squares = scores - centres[:, None]
        squares *= squares
        squares *= function.importance
        yield Distances(function.groups, squares)


def coefficients_of(classes: Classes, groups: Groups, x: Floats | None) -> tuple[Floats, Floats]:
    """The a and b of the function with the solution x, whose scatter of 1 becomes a variance of 1."""
    p = classes.table.shape[1]
    scaled = np.zeros(2 * p) if x is None else x * np.sqrt(classes.size(groups))
    return scaled[:p], scaled[p:]


def importance_of(unbounded: bool) -> float:
    return PERFECT_IMPORTANCE if unbounded else 1


def unit_draw(table: ModalTable, seed: int, unit: int) -> int:
    """A random number that depends only on the seed and on the unit's cells."""
    by_name = sorted(range(len(table.variables)), key=table.variables.__getitem__)
    columns = [table.columns[j] for j in by_name]
    bounds = np.concatenate([each.upper[each.starts[unit] : each.starts[unit + 1]] for each in columns])
    return int.from_bytes(hashlib.sha256(str(seed).encode() + bounds.tobytes()).digest())


def separates(ratio: float, first: float) -> bool:
    """Whether a consecutive function of this ratio is of use, after a first one of that ratio."""
    return ratio > NEGLIGIBLE_RATIO * min(max(first, 0), 1)


def useful_count(ratios: Sequence[float]) -> int:
    """How many consecutive functions of these ratios a classifier uses. It always has the first."""
    return max(1, sum(separates(ratio, ratios[0]) for ratio in ratios))


@dataclass(frozen=True, eq=False)
class Classifier(FittedModel):
    """A fitted classifier, which gives a unit the class whose barycenter is nearest to its scores.

    It is the `model_` of a `WassersteinDiscriminant`.

    Attributes
    ----------
    strategy : {"single", "ovo", "ova", "cldf"}
        How the functions are combined.
    variables : tuple of str
        The p variables that new data must have.
    classes : ndarray
        The sorted labels.
    centre : ndarray of shape (p,)
        What is subtracted from the variables before they are scored.
    functions : tuple of Function
        Each has the coefficients `a` and `b`, and the `barycenters` of its classes' scores.
    seed : int
        The seed that breaks ties.
    recipe : Recipe or None
        How the table was made from raw rows.
    fitted_on_points : bool
        Whether every cell of the table was a single number.
    priors : ndarray or None
        How likely each class is before a unit is seen. None means that they are equally likely.

    Examples
    --------
    >>> import modalopt as mo
    >>> table = mo.ModalTable.from_points([[0], [1], [10], [11]])
    >>> model = mo.WassersteinDiscriminant().fit(table, ["low", "low", "high", "high"]).model_
    >>> model.predict(mo.ModalTable.from_points([[2], [9]])).tolist()
    ['low', 'high']
    """

    kind: ClassVar[str] = "discriminant"

    strategy: str
    variables: tuple[str, ...]
    classes: Array
    centre: Floats
    functions: tuple[Function, ...]
    seed: int
    recipe: Recipe | None = None
    fitted_on_points: bool = False
    priors: Floats | None = None

    def with_priors(self, priors: Priors) -> Self:
        """Make the same classifier for a population with other shares of the classes.

        Parameters
        ----------
        priors : array-like, mapping or None
            Positive numbers, in the order of `classes` or under their labels. None makes them equal.

        Returns
        -------
        Classifier
            The new classifier. This one is unchanged.
        """
        return replace(self, priors=class_priors(priors, self.classes))

    def transform(self, table: object, *, allow_points: bool = False) -> ModalTable:
        """Each unit's score distributions, one variable per function. The arguments are those of `predict`."""
        table = self.units_of(table, allow_points=allow_points)
        scores = tuple(score(table, function.a, function.b, self.centre) for function in self.functions)
        names = tuple(f"score{i + 1}" for i in range(len(scores)))
        return ModalTable(scores, table.units, names, table.annotations, origins=table.origins)

    def decision(self, table: object, *, allow_points: bool = False) -> Floats:
        """Of shape (n, classes), and largest for a unit's class. The arguments are those of `predict`."""
        return self._rule.decision(self._distances(self.units_of(table, allow_points=allow_points))).T

    def predict(self, table: object, *, allow_points: bool = False) -> Array:
        """Predict the class of each unit.

        Ties are broken at random. The choice depends on `seed`, not on the order of the units.

        Parameters
        ----------
        table : ModalTable or raw rows
            The new data. Raw rows need a `recipe`.
        allow_points : bool, default False
            Accept a table of single numbers, although the model was fitted on distributions.

        Returns
        -------
        ndarray of shape (n,)
            One of `classes` for each unit.
        """
        table = self.units_of(table, allow_points=allow_points)
        if not is_worth_screening(table):
            return self.classes[self._winners(table)]
        winners = screened(table, self.functions, self.centre, self._rule)
        doubtful = np.flatnonzero(winners < 0)
        if len(doubtful):
            winners[doubtful] = self._winners(table.select(doubtful))
        return self.classes[winners]

    def predict_proba(self, table: object, *, allow_points: bool = False) -> Floats:
        """Estimate each unit's probability of being in each class.

        The largest is that of the class which `predict` gives. In a tie, it leads by one unit in the last place.
        For 1,000 or more units whose cells have their own weights, a shortcut may move a probability by a few
        millionths of itself at most. It never changes the class.

        Parameters
        ----------
        table : ModalTable or raw rows
            The new data. Raw rows need a `recipe`.
        allow_points : bool, default False
            Accept a table of single numbers, although the model was fitted on distributions.

        Returns
        -------
        ndarray of shape (n, classes)
            In the order of `classes`. Each row adds up to 1.
        """
        winners, logs = self._posterior(self.units_of(table, allow_points=allow_points))
        return led_by(winners, np.exp(logs))

    def predict_log_proba(self, table: object, *, allow_points: bool = False) -> Floats:
        """The logarithms of `predict_proba`, which stay finite where those round to 0."""
        return led_by(*self._posterior(self.units_of(table, allow_points=allow_points)))

    @property
    def _rule(self) -> Rule:
        on_points = is_points(function.barycenters for function in self.functions)
        return Rule(self.strategy, len(self.classes), self.priors, on_points)

    def _distances(self, table: ModalTable) -> Iterator[Distances]:
        return distances_of(table, self.functions, self.centre)

    def _winners(self, table: ModalTable) -> Ints:
        """Each unit's position among the classes."""
        return chosen(self._rule.decision(self._distances(table)), partial(unit_draw, table, self.seed))

    def _posterior(self, table: ModalTable) -> tuple[Ints, Floats]:
        """Each unit's position among the classes, and its log probabilities."""
        if not is_worth_screening(table):
            return self._exact_posterior(table)
        from modalopt.discriminant.margins import posterior  # It loads the ragged form.

        winners, logs = posterior(table, self.functions, self.centre, self._rule)
        doubtful = np.flatnonzero(winners < 0)
        if len(doubtful):
            winners[doubtful], logs[doubtful] = self._exact_posterior(table.select(doubtful))
        return winners, logs

    def _exact_posterior(self, table: ModalTable) -> tuple[Ints, Floats]:
        decision, logs = self._rule.posterior(self._distances(table))
        return chosen(decision, partial(unit_draw, table, self.seed)), normalised_logs(logs.T)

    def stored(self) -> tuple[Header, Arrays]:
        header = {"strategy": self.strategy, "seed": self.seed, "fitted_on_points": self.fitted_on_points}
        arrays = {
            "a": np.array([function.a for function in self.functions]),
            "b": np.array([function.b for function in self.functions]),
            "groups": np.array([function.groups for function in self.functions]),
            "importance": np.array([function.importance for function in self.functions]),
            "classes": self.classes,
            "centre": self.centre,
        }
        if self.priors is not None:
            arrays["priors"] = self.priors
        return header, arrays | pack([function.barycenters for function in self.functions])

    @classmethod
    def restore(cls, header: Header, arrays: Arrays) -> Self:
        variables = restore_variables(header)
        classes, groups = arrays["classes"], arrays["groups"]
        count, p = len(groups), len(variables)
        if header["strategy"] not in STRATEGIES or classes.ndim != 1 or groups.shape != (count, len(classes)):
            raise ValueError("its arrays do not fit its header")
        if groups.dtype != np.int64 or groups.min() < LEFT_OUT or groups.max(axis=1).min() < 1:
            raise ValueError("a function has fewer than two classes")
        a = restore_numbers(arrays, "a", count, p)
        b = restore_numbers(arrays, "b", count, p)
        importance = restore_numbers(arrays, "importance", count)
        barycenters = unpack(arrays, (groups.max(axis=1) + 1).tolist())
        # Version 1 does not say what it was fitted on, but only the scores of points are points.
        on_points = is_points(barycenters) if header["version"] == 1 else restore_fitted_on_points(header)
        priors = restore_numbers(arrays, "priors", len(classes)) if "priors" in arrays else None
        if priors is not None and not are_usable(priors):
            raise ValueError("a prior is not positive")
        return cls(
            strategy=header["strategy"],
            variables=variables,
            classes=classes,
            centre=restore_numbers(arrays, "centre", p),
            functions=tuple(map(Function, a, b, groups, barycenters, importance)),
            seed=int(header["seed"]),
            recipe=restore_recipe(header),
            fitted_on_points=on_points,
            priors=priors,
        )
