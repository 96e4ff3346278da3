"""Huygens' theorem: the inertia of a table is that within its clusters plus that between them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from modalopt.curves.rows import Rows, rows_of
from modalopt.data.labels import per_unit
from modalopt.data.table import ModalTable
from modalopt.geometry.metric import Metric, unit_weights
from modalopt.geometry.named import NamedArray, named
from modalopt_solvers.arrays import Floats
from modalopt_solvers.errors import InputError


@dataclass(frozen=True, eq=False)
class InertiaSplit:
    """The two parts of the inertia. Each quality Q is between / (within + between), or 0 if both are 0.

    `by_cluster` (2, k) holds within and between in the metric. `by_cell` (2, k, p) holds them for each
    variable on its own, in its own scale, so the qualities of variables do not depend on the metric.
    """

    clusters: tuple[str, ...]
    variables: tuple[str, ...]
    by_cluster: Floats
    by_cell: Floats

    @classmethod
    def of(
        cls,
        centres: Rows,
        scatters: Floats,
        mass: Floats,
        metric: Metric,
        names: tuple[Sequence[str], Sequence[str]],
    ) -> Self:
        """From the clusters' moments and weights, and the names of clusters and variables."""
        gaps = centres.gaps(centres.centres(np.zeros(len(mass), np.int64), mass), metric.diagonal)
        parts = scatters, (gaps.T * mass).T
        by_cell = np.array(parts if metric.diagonal else [part.diagonal(0, 1, 2) for part in parts])
        return cls(tuple(names[0]), tuple(names[1]), np.array(list(map(metric.trace, parts))), by_cell)

    @property
    def within(self) -> float:
        return float(self.by_cluster[0].sum())

    @property
    def between(self) -> float:
        return float(self.by_cluster[1].sum())

    @property
    def total(self) -> float:
        return self.within + self.between

    @property
    def quality(self) -> float:
        return float(_quality(self.by_cluster.sum(1)))

    @property
    def quality_by_cluster(self) -> NamedArray:
        return named(_quality(self.by_cluster), self.clusters)

    @property
    def quality_by_variable(self) -> NamedArray:
        return named(_quality(self.by_cell.sum(1)), self.variables)

    @property
    def quality_by_cell(self) -> NamedArray:
        """Clusters by variables."""
        return named(_quality(self.by_cell), self.clusters, self.variables)

    def __repr__(self) -> str:
        return (
            f"InertiaSplit(within={self.within:.8g}, between={self.between:.8g}, quality={self.quality:.4f})"
        )


def huygens(
    table: ModalTable, labels: Any, weights: ArrayLike | None = None, *, metric: str = "wasserstein"
) -> InertiaSplit:
    """Split the inertia by one label per unit. Clusters are sorted by label; one of no weight is left out."""
    mass, labels = unit_weights(table, weights), per_unit(labels, table, "labels")
    kept = np.flatnonzero(mass)
    try:
        names, codes = np.unique(labels[kept], return_inverse=True)
        if any(name is None or name != name for name in names):
            raise TypeError("NaN")
    except TypeError as error:
        raise InputError("A label is missing, or labels mix text and numbers. Label every unit.") from error
    rows = rows_of(table.columns)
    scale = Metric.of(table, metric, mass, rows)
    moments = (rows if mass.all() else rows.take(kept)).moments(codes, mass[kept], scale.diagonal)
    return InertiaSplit.of(
        *moments,
        np.bincount(codes, mass[kept]).astype(float),
        scale,
        (list(map(str, names)), table.variables),
    )


def _quality(parts: Floats) -> Floats:
    total = parts.sum(0)
    return np.asarray(parts[1] / np.where(total > 0, total, 1))
