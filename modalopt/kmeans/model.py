"""A fitted k-means model: prototypes under a metric."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from modalopt.data.column import Column
from modalopt.data.packing import pack, unpack
from modalopt.data.points import is_points
from modalopt.data.recipe import Recipe
from modalopt.data.table import ModalTable
from modalopt.fitted.model import FittedModel, restore_recipe
from modalopt.geometry.distances import check_fits
from modalopt.geometry.huygens import InertiaSplit
from modalopt.geometry.metric import METRICS, Metric
from modalopt.geometry.named import NamedArray, named
from modalopt.geometry.prototypes import squared_distances
from modalopt.kmeans.search import Partition
from modalopt.kmeans.space import UnitSpace
from modalopt_solvers import archive
from modalopt_solvers.arrays import Array, Ints, as_finite
from modalopt_solvers.parallel import in_threads


@dataclass(frozen=True, eq=False)
class KMeansModel(FittedModel):
    """`prototypes` has one unit per cluster. `sizes` and `split` describe the table that was clustered.

    Its methods take a table or, if it has a `recipe`, raw rows. See `FittedModel.units_of`.
    """

    prototypes: ModalTable
    metric: Metric
    sizes: Ints
    split: InertiaSplit
    recipe: Recipe | None = None

    @classmethod
    def of(cls, space: UnitSpace, partition: Partition) -> Self:
        sizes, variables = np.bincount(partition.labels), space.table.variables
        names = tuple(map(str, range(len(sizes)))), variables
        split = InertiaSplit.of(
            partition.centres, partition.scatters, sizes.astype(float), space.metric, names
        )
        bins = in_threads(partition.centres.bins, range(len(variables)), space.table.nbytes / 24)
        columns = tuple(Column(*arrays) for arrays in bins)
        return cls(ModalTable(columns, *names), space.metric, sizes, split, space.table.recipe)

    @property
    def variables(self) -> tuple[str, ...]:
        return self.prototypes.variables

    @property
    def fitted_on_points(self) -> bool:
        """Only points have a barycenter that is a point."""
        return is_points(self.prototypes.columns)

    def transform(self, table: object, *, allow_points: bool = False) -> NamedArray:
        """The distance from each unit to each prototype, (n, k). Variables are matched by name."""
        table = self.units_of(table, allow_points=allow_points)
        check_fits(len(table), len(self.sizes))
        squares = squared_distances(table.columns, self.prototypes.columns, self.metric.root)
        return named(np.sqrt(squares), table.units, self.prototypes.units)

    def predict(self, table: object, *, allow_points: bool = False) -> Ints:
        """The nearest prototype of each unit."""
        labels: Ints = np.asarray(self.transform(table, allow_points=allow_points)).argmin(1)
        return labels

    def save(self, path: archive.PathLike) -> None:
        arrays = pack(self.prototypes.columns)
        arrays |= {"root": self.metric.root, "sizes": self.sizes}
        arrays |= {"by_cluster": self.split.by_cluster, "by_cell": self.split.by_cell}
        header = {"kind": "kmeans", "metric": self.metric.name, "variables": self.variables}
        self._write(path, header, arrays)

    @classmethod
    def restore(cls, header: Mapping[str, Any], arrays: Mapping[str, Array]) -> Self:
        """From what `save` wrote. Damage raises KeyError, TypeError or ValueError."""
        variables, k = tuple(map(str, header["variables"])), len(arrays["sizes"])
        p, clusters, metric = len(variables), tuple(map(str, range(k))), header["metric"]
        shapes: dict[str, tuple[int, ...]] = {"sizes": (k,), "by_cluster": (2, k)}
        shapes |= {"by_cell": (2, k, p), "root": (p, p) if metric == "mahalanobis" else (p,)}
        if metric not in METRICS or any(
            as_finite(arrays[name], name).shape != shapes[name] for name in shapes
        ):
            raise ValueError("its arrays do not fit its header")
        prototypes = ModalTable(unpack(arrays, [k] * p), clusters, variables)
        split = InertiaSplit(clusters, variables, arrays["by_cluster"], arrays["by_cell"])
        scale = Metric(metric, as_finite(arrays["root"], "root"))
        return cls(prototypes, scale, arrays["sizes"], split, restore_recipe(header, variables))
