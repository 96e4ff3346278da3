"""The barycenters of given clusters, as a model."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import permutations
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from modalopt.barycenters.formulation import Block, Quantiles, merged_levels
from modalopt.curves.rows import rows_of
from modalopt.data.column import LARGEST, Column
from modalopt.data.distribution import Distribution
from modalopt.data.labels import aligned_labels
from modalopt.data.packing import pack
from modalopt.data.table import ModalTable
from modalopt.geometry.metric import METRICS, Metric, unit_weights
from modalopt.problems.base import Line
from modalopt.problems.quadratic import Added, Formulation, QuadraticProblem
from modalopt_solvers.arrays import Array, Bools, Floats, Ints, as_finite
from modalopt_solvers.convex.quadratic import QuadraticResult
from modalopt_solvers.errors import InputError, check_choice

if TYPE_CHECKING:
    import cvxpy as cp

    from modalopt.problems.linear import NamedVariable

FEW_BINS = 2_000
"""Up to this many bins in all, the QP also holds the barycenters that no constraint affects."""
MOST_BINS = 25_000


class QuantileProblem(QuadraticProblem):
    """The distributions nearest to groups of units. `axes` names the entries of `mean` and its like."""

    def __init__(
        self,
        table: ModalTable,
        codes: Ints,
        axes: tuple[tuple[str, ...], ...],
        metric: str,
        weights: ArrayLike | None,
        levels: ArrayLike | None,
    ) -> None:
        super().__init__()
        check_choice("metric", metric, METRICS)
        self.table, self.codes, self.axes, self.metric = table, codes, axes, metric
        self.weights, self.levels = unit_weights(table, weights).copy(), _checked_levels(levels)
        if not 1 / LARGEST <= self.weights.max() <= LARGEST:
            raise InputError(
                f"The largest weight must be from {1 / LARGEST:g} to {LARGEST:g}. Rescale the weights."
            )
        self._summaries = {"mean": -1.0, "minimum": 0.0, "maximum": 1.0}
        self._variables: dict[str, NamedVariable] = {}

    @property
    def mean(self) -> "NamedVariable":
        return self._variable("mean")

    @property
    def minimum(self) -> "NamedVariable":
        """The lower end of the support."""
        return self._variable("minimum")

    @property
    def maximum(self) -> "NamedVariable":
        """The upper end of the support."""
        return self._variable("maximum")

    def quantiles(self, level: float) -> "NamedVariable":
        """The quantiles at `level`, shaped as `mean`. At a jump, a quantile is the lower value."""
        return self._variable(self.summarise(level))

    def summarise(self, level: float) -> str:
        """Count the quantiles at `level` among the model's entries, and return their name."""
        if not (isinstance(level, Real) and 0 <= level <= 1):
            raise InputError(f"A quantile's level must be a number between 0 and 1; got {level!r}.")
        self._summaries[name := f"quantile({float(level)!r})"] = float(level)
        return name

    def quantile(self, entry: Any, level: float) -> "cp.Expression":
        """The same as `quantiles(level)[entry]`."""
        found: cp.Expression = self.quantiles(level)[entry]
        return found

    def _variable(self, name: str) -> "NamedVariable":
        from modalopt.problems.linear import NamedVariable

        if name not in self._variables:
            self._variables[name] = NamedVariable(tuple(map(len, self.axes)), name, *self.axes)
        return self._variables[name]

    @property
    def variables(self) -> "tuple[cp.Variable, ...]":
        return tuple(map(self._variable, self._summaries))

    @property
    def size(self) -> int:
        return len(self._summaries) * int(np.prod(list(map(len, self.axes))))

    def implied(self) -> tuple[Bools, Ints]:
        """A quantile is at most those of higher levels, and the mean lies between the minimum and the maximum."""
        levels = list(self._summaries.values())
        entries = np.arange(self.size).reshape(len(levels), -1)
        mean, minimum, maximum = range(3)
        pairs = [(minimum, mean), (mean, maximum)]
        pairs += [(i, j) for i, j in permutations(range(1, len(levels)), 2) if levels[i] <= levels[j]]
        return np.zeros(self.size, bool), np.vstack([np.c_[entries[i], entries[j]] for i, j in pairs])

    def shape_rule(self) -> Line:
        where = "the units' levels" if self.levels is None else f"{len(self.levels)} given levels"
        return Line(
            f"Q never falls, and is linear between {where}",
            rf"Q \text{{ never falls, and is linear between {where}}}",
        )

    @cached_property
    def _moments(self) -> tuple[list[Column], Floats, Floats, float]:
        """The barycenters by group and then variable, the metric's root, each variable's spread, the inertia."""
        rows, p = rows_of(self.table.columns), self.table.shape[1]
        metric = Metric.of(self.table, self.metric, self.weights, rows)
        centres, scatters = rows.moments(self.codes, self.weights, metric.diagonal)
        cells = [Column(*centres.take(np.array([c])).bins(j)) for c in range(len(centres)) for j in range(p)]
        squares = scatters.sum(0) if metric.diagonal else scatters.sum(0).diagonal()
        spreads = np.sqrt(np.maximum(squares, 0) / self.weights.sum())
        return cells, metric.root, spreads, float(metric.trace(scatters).sum())

    def formulate(self, added: Added, whole: bool) -> Formulation:
        (cells, root, spreads, inertia), p = self._moments, self.table.shape[1]
        entries = np.arange(self.size) % len(cells)
        groups = list(np.arange(len(cells)).reshape(-1, 1 if root.ndim == 1 else p))

        def bins(group: Ints) -> int:
            if self.levels is None and len(group) == 1:
                return len(cells[group[0]].weight)
            levels = merged_levels([cells[i] for i in group]) if self.levels is None else self.levels
            return len(group) * (len(levels) - 1)

        few = sum(len(cell.weight) for cell in cells) <= FEW_BINS and sum(map(bins, groups)) <= FEW_BINS
        if not (whole or few or self.levels is not None):
            groups = [group for group in groups if np.isin(group, entries[added.used]).any()]
        if (count := sum(map(bins, groups))) > MOST_BINS:
            raise InputError(
                f"This QP would have {count:,} bins, and the limit is {MOST_BINS:,}. Fix fewer levels, as with "
                "levels=numpy.linspace(0, 1, 101)."
            )
        masses, blocks = np.bincount(self.codes, self.weights), []
        for group in groups:
            scale = np.sqrt(masses[group[0] // p]) * (root[group % p, None] if root.ndim == 1 else root)
            blocks.append(Block.of(group, [cells[i] for i in group], scale, spreads[group % p], self.levels))
        return Quantiles.of(blocks, inertia, entries, np.repeat(list(self._summaries.values()), len(cells)))

    def account(self) -> tuple[dict[str, Any], dict[str, Array]]:
        notes = {"metric": self.metric, "variables": list(self.table.variables), "units": self.table.units}
        arrays = {"weights": self.weights, "quantiles": np.array(list(self._summaries.values())[3:], float)}
        return notes, arrays | ({} if self.levels is None else {"levels": self.levels})

    def solve(self, **options: Any) -> QuadraticResult:
        result = super().solve(**options)
        arrays = result.certificate.arrays
        if len(arrays["centre"]):
            return result
        # The QP is then a bare number, so the table goes with it.
        return replace(
            result, certificate=replace(result.certificate, arrays={**arrays, **pack(self.table.columns)})
        )

    def distributions(self, x: Floats, formulation: Formulation, names: tuple[str, ...]) -> ModalTable:
        """Those that a point of the QP stands for, as units of these names."""
        assert isinstance(formulation, Quantiles)
        moved, p = formulation.columns(x), self.table.shape[1]
        cells = [moved.get(i, cell) for i, cell in enumerate(self._moments[0])]
        columns = cells if len(names) == 1 else [Column.concatenate(cells[j::p]) for j in range(p)]
        return ModalTable(tuple(columns), names, self.table.variables)

    def solution(
        self, result: QuadraticResult, formulation: Formulation, names: tuple[str, ...]
    ) -> tuple[dict[str, Any], ModalTable | None]:
        """The result's fields with the variables' entries as x, and the distributions as units of these names."""
        if result.x is None:
            return vars(result), None
        table = self.distributions(result.x, formulation, names)
        levels = np.array(list(self._summaries.values())[3:])
        cells = [column.take(np.array([unit])) for unit in range(len(table)) for column in table.columns]
        x = np.transpose([_summaries(cell, levels) for cell in cells])
        return vars(result) | {"x": x.ravel()}, table


@dataclass(frozen=True, eq=False, kw_only=True)
class CentroidResult(QuadraticResult):
    prototypes: ModalTable | None = field(repr=False)
    """One unit for each cluster, in the order of the sorted labels."""


class CentroidProblem(QuantileProblem):
    """The prototypes with the least weighted sum of squared distances to the units of their clusters.

    `labels` are as in `DiscriminantProblem`. `levels` fixes the prototypes' cumulative weights, from 0 to 1.
    `mean`, `minimum`, `maximum` and `quantiles(level)` are indexed by cluster and then by variable.
    """

    def __init__(
        self,
        table: ModalTable,
        labels: Any,
        metric: str = "wasserstein",
        *,
        weights: ArrayLike | None = None,
        levels: ArrayLike | None = None,
    ) -> None:
        names, codes = np.unique(aligned_labels(labels, table), return_inverse=True)
        self.clusters = tuple(map(str, names))
        super().__init__(table, codes, (self.clusters, table.variables), metric, weights, levels)
        if not (masses := np.bincount(codes, self.weights)).all():
            raise InputError(
                f"Cluster {self.clusters[masses.argmin()]!r} has no weight. Leave its units out."
            )

    def statement(self) -> list[Line]:
        (n, p), k = self.table.shape, len(self.clusters)
        return [
            Line(f"CentroidProblem: {n} units, {p} variables, {k} clusters, {self.metric} metric", ""),
            Line(
                "minimize   sum_c sum_{i in C_c} w_i d^2(x_i, Q_c)",
                r"\text{minimize} \quad & \sum_c \sum_{i \in C_c} w_i \, d^2(x_i, Q_c)",
            ),
            self.shape_rule(),
        ]

    def solve(self, **options: Any) -> CentroidResult:
        """Takes the options of `QuadraticProblem.solve`."""
        return super().solve(**options)  # type: ignore[return-value]

    def account(self) -> tuple[dict[str, Any], dict[str, Array]]:
        notes, arrays = super().account()
        return notes | {"model": "centroid", "clusters": self.clusters}, arrays | {"codes": self.codes}

    def interpret(self, result: QuadraticResult, formulation: Formulation) -> CentroidResult:
        fields, prototypes = self.solution(result, formulation, self.clusters)
        return CentroidResult(**fields, prototypes=prototypes)


def _summaries(cell: Column, levels: Floats) -> Floats:
    quantiles = Distribution(cell).quantile(levels) if len(levels) else []
    return np.concatenate([cell.means(), cell.lower[:1], cell.upper[-1:], quantiles])


def _checked_levels(levels: ArrayLike | None) -> Floats | None:
    if levels is None:
        return None
    given = as_finite(levels, "levels", 1)
    if (
        len(given) < 2
        or np.abs(given[[0, -1]] - [0, 1]).max() > 1e-9
        or np.diff(fixed := np.r_[0, given[1:-1], 1]).min() <= 0
    ):
        raise InputError("levels must rise from 0 to 1, as numpy.linspace(0, 1, 11) does.")
    return np.asarray(fixed, float)
