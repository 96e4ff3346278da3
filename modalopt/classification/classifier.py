"""A fitted classifier: discriminant functions, their class barycenters, and the rule that combines them."""

import hashlib
from dataclasses import dataclass
from typing import Self

import numpy as np

from modalopt.data.column import Column
from modalopt.data.table import ModalTable
from modalopt.geometry.prototypes import squared_distances
from modalopt.geometry.scatter import score
from modalopt_solvers import archive
from modalopt_solvers.arrays import Array, Floats, Ints

STRATEGIES = ("single", "ovo", "ova", "cldf")


@dataclass(frozen=True, eq=False)
class Function:
    """A score with unit variance within classes or, if it has none there, between them."""

    a: Floats
    b: Floats
    groups: Ints
    """For each class, its cell in `barycenters`, or -1 if the function does not concern it."""
    barycenters: Column
    weight: float
    """1, or large for a function that separates its classes perfectly and so should outweigh the others."""


@dataclass(frozen=True, eq=False)
class Classifier:
    strategy: str
    variables: tuple[str, ...]
    classes: Array
    centre: Floats
    """Subtracted from the variables before they are scored."""
    functions: tuple[Function, ...]
    seed: int

    def transform(self, table: ModalTable) -> ModalTable:
        """Each unit's score distributions, one variable per function."""
        table = table.select(variables=list(self.variables))
        scores = tuple(score(table, function.a, function.b, self.centre) for function in self.functions)
        return ModalTable(
            scores, table.units, tuple(f"score{i + 1}" for i in range(len(scores))), table.annotations
        )

    def decision(self, table: ModalTable) -> Floats:
        """Of shape (n, classes). A unit goes to the class with the largest entry."""
        total, votes = np.zeros((2, len(table), len(self.classes)))
        for function, scores in zip(self.functions, self.transform(table).columns, strict=True):
            distances = squared_distances([scores], [function.barycenters]) * function.weight
            if self.strategy in ("single", "cldf"):
                total -= distances[:, function.groups]
                continue
            margin = distances[:, 1] - distances[:, 0]
            margin[np.abs(margin) <= 1e-13 * distances[:, 0]] = 0
            for side, sign in ((0, 1), (1, -1)) if self.strategy == "ovo" else ((0, 1),):
                total[:, function.groups == side] += sign * margin[:, None]
                votes[:, function.groups == side] += sign * np.sign(margin)[:, None]
        return votes + np.arctan(total) / np.pi if self.strategy == "ovo" else total

    def predict(self, table: ModalTable) -> Array:
        """The class of each unit. Ties are drawn from the seed and the unit's own cells, wherever it stands."""
        decision = self.decision(table)
        best = decision.max(axis=1, keepdims=True)
        tied, chosen = decision >= best - 1e-14 * np.abs(best), decision.argmax(axis=1)
        columns = table.select(variables=sorted(self.variables)).columns
        for unit in np.flatnonzero(tied.sum(axis=1) > 1):
            cells = hashlib.sha256(str(self.seed).encode())
            for column in columns:
                cells.update(column.upper[column.starts[unit] : column.starts[unit + 1]].tobytes())
            options = np.flatnonzero(tied[unit])
            chosen[unit] = options[int.from_bytes(cells.digest()) % len(options)]
        return self.classes[chosen]

    def save(self, path: archive.PathLike) -> None:
        """Write one self-contained .npz file, atomically."""
        header = {
            "kind": "discriminant",
            "strategy": self.strategy,
            "variables": self.variables,
            "seed": self.seed,
        }
        arrays = {
            name: np.array([getattr(f, name) for f in self.functions])
            for name in ("a", "b", "groups", "weight")
        }
        barycenters = Column.concatenate([function.barycenters for function in self.functions])
        arrays |= {"classes": self.classes, "centre": self.centre, **barycenters.packed("barycenters")}
        archive.save(path, "model", 1, header, arrays)

    @classmethod
    def restore(cls, header: dict[str, object], arrays: dict[str, Array]) -> Self:
        """From what `save` wrote."""
        raise NotImplementedError
