"""A fitted classifier: discriminant functions, their class barycenters, and the rule that combines them."""

import hashlib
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
from modalopt.geometry.prototypes import squared_distances
from modalopt.geometry.scatter import score
from modalopt_solvers import archive
from modalopt_solvers.arrays import Array, Floats, Ints, as_finite

STRATEGIES = ("single", "ovo", "ova", "cldf")


@dataclass(frozen=True, eq=False)
class Function:
    """A score with unit variance within classes or, if it has none there, between them."""

    a: Floats
    b: Floats
    groups: Ints
    """For each class, its cell in `barycenters`, or -1 if the function does not concern it."""
    barycenters: Column
    importance: float
    """1, or large for a function that separates its classes perfectly and so should outweigh the others."""


@dataclass(frozen=True, eq=False)
class Classifier(FittedModel):
    """Its methods take a table or, if it has a `recipe`, raw rows. See `FittedModel.units_of`."""

    strategy: str
    variables: tuple[str, ...]
    classes: Array
    centre: Floats
    """Subtracted from the variables before they are scored."""
    functions: tuple[Function, ...]
    seed: int
    recipe: Recipe | None = None
    fitted_on_points: bool = False

    def transform(self, table: object, *, allow_points: bool = False) -> ModalTable:
        """Each unit's score distributions, one variable per function."""
        table = self.units_of(table, allow_points=allow_points)
        scores = tuple(score(table, function.a, function.b, self.centre) for function in self.functions)
        names = tuple(f"score{i + 1}" for i in range(len(scores)))
        return ModalTable(scores, table.units, names, table.annotations, origins=table.origins)

    def decision(self, table: object, *, allow_points: bool = False) -> Floats:
        """Of shape (n, classes). A unit goes to the class with the largest entry."""
        scored = self.transform(table, allow_points=allow_points)
        total, votes = np.zeros((2, len(scored), len(self.classes)))
        for function, scores in zip(self.functions, scored.columns, strict=True):
            distances = squared_distances([scores], [function.barycenters]) * function.importance
            if self.strategy in ("single", "cldf"):
                total -= distances[:, function.groups]
                continue
            margin = distances[:, 1] - distances[:, 0]
            margin[np.abs(margin) <= 1e-13 * distances[:, 0]] = 0
            for side, sign in ((0, 1), (1, -1)) if self.strategy == "ovo" else ((0, 1),):
                total[:, function.groups == side] += sign * margin[:, None]
                votes[:, function.groups == side] += sign * np.sign(margin)[:, None]
        return votes + np.arctan(total) / np.pi if self.strategy == "ovo" else total

    def predict(self, table: object, *, allow_points: bool = False) -> Array:
        """The class of each unit. Ties are drawn from the seed and the unit's own cells, wherever it stands."""
        table = self.units_of(table, allow_points=allow_points)
        decision = self.decision(table, allow_points=True)
        best = decision.max(axis=1, keepdims=True)
        tied, chosen = decision >= best - 1e-14 * np.abs(best), decision.argmax(axis=1)
        columns = table.select(variables=sorted(self.variables)).columns
        for unit in np.flatnonzero(tied.sum(axis=1) > 1):
            cells = hashlib.sha256(str(self.seed).encode())
            for column in columns:
                cells.update(column.upper[column.starts[unit] : column.starts[unit + 1]].tobytes())
            options = np.flatnonzero(tied[unit])
            chosen[unit] = options[int.from_bytes(cells.digest()) % len(options)]
        labels: Array = self.classes[chosen]
        return labels

    def save(self, path: archive.PathLike) -> None:
        """Write one self-contained .npz file, atomically."""
        header = {
            "kind": "discriminant",
            "strategy": self.strategy,
            "variables": self.variables,
            "seed": self.seed,
            "fitted_on_points": self.fitted_on_points,
        }
        arrays = {
            name: np.array([getattr(f, name) for f in self.functions])
            for name in ("a", "b", "groups", "importance")
        }
        arrays |= {"classes": self.classes, "centre": self.centre} | pack(
            [f.barycenters for f in self.functions]
        )
        self._write(path, header, arrays)

    @classmethod
    def restore(cls, header: Mapping[str, Any], arrays: Mapping[str, Array]) -> Self:
        """From what `save` wrote. Damage raises KeyError, TypeError or ValueError."""
        variables, strategy, classes = (
            tuple(map(str, header["variables"])),
            header["strategy"],
            arrays["classes"],
        )
        a, b, weights, centre = (as_finite(arrays[name], name) for name in ("a", "b", "importance", "centre"))
        groups, count = arrays["groups"], len(weights)
        shapes = [(count, len(variables))] * 2 + [
            (count,),
            (len(variables),),
            (count, len(classes)),
            (len(classes),),
        ]
        if (
            strategy not in STRATEGIES
            or [array.shape for array in (a, b, weights, centre, groups, classes)] != shapes
        ):
            raise ValueError("its arrays do not fit its header")
        if groups.dtype != np.int64 or groups.min() < -1 or groups.max(axis=1).min() < 1:
            raise ValueError("a function has fewer than two classes")
        barycenters = unpack(arrays, (groups.max(axis=1) + 1).tolist())
        # Version 1 does not say what it was fitted on, but only the scores of points are points.
        on_points = is_points(barycenters) if header["version"] == 1 else header["fitted_on_points"]
        if not isinstance(on_points, bool):
            raise ValueError("it does not say what it was fitted on")
        functions = tuple(map(Function, a, b, groups, barycenters, weights))
        recipe = restore_recipe(header, variables)
        return cls(strategy, variables, classes, centre, functions, int(header["seed"]), recipe, on_points)
