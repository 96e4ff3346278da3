"""The account of k-means. Beside the claim, with its k and its links, the certificate supplies the metric."""

from dataclasses import replace
from typing import Any

import numpy as np

from modalopt.data.labels import aligned_labels
from modalopt.data.table import ModalTable
from modalopt.geometry.metric import METRICS
from modalopt.geometry.scatter import cell_means
from modalopt.kmeans.space import UnitSpace
from modalopt.rechecks.account import Strictness, UnitAccount
from modalopt.rechecks.notes import read_choice, read_table
from modalopt_solvers.arrays import Array
from modalopt_solvers.certificate import Certificate
from modalopt_solvers.checker import Verdict, check, wording
from modalopt_solvers.checker.tree import demand, read, read_indices

RESEMBLANCE = 1e-9
"""How far what is stored may be from what the data give, relatively. No proof rests on this."""


class KMeansAccount(UnitAccount):
    kind = "partition"

    def __init__(self, certificate: Certificate, strictness: Strictness) -> None:
        super().__init__(certificate, strictness)
        self.metric = read_choice(self.notes, "metric", METRICS)

    @property
    def holds_table(self) -> bool:
        return "distances" not in self.arrays

    def statement(self) -> list[str]:
        k = int(read_indices(self.arrays, "k", len(self.units) + 1))
        must, cannot = (
            read_indices(self.arrays, name, len(self.units), None, 2) for name in ("must", "cannot")
        )
        return [
            f"k-means with {wording.counted(k, 'cluster')}, in the {self.metric} metric",
            self.subject(),
            *wording.links(must, cannot, self.unit),
        ]

    def comparand(self, labels: Any, table: ModalTable) -> Array:
        return aligned_labels(labels, table)

    def recheck(self, table: ModalTable, given: Array | None) -> Verdict:
        space = UnitSpace(table, self.metric)
        demand(self._resembles(space), "the proof is about other data: the distances or the cells differ")
        verdict = check(self.certificate, exact=self.strictness.exact, units=space)
        if not verdict.valid:
            return verdict
        lines = ["from the certificate: the number of clusters, the metric and the links"]
        labels = verdict.solution.get("labels")
        if given is not None:
            demand(
                labels is not None and _same_partition(given.tolist(), labels),
                "the labels are not the certified partition",
            )
            lines.append("the given labels are the solution, up to the names of its clusters")
        solution = {} if labels is None else {"labels": dict(zip(table.units, labels, strict=True))}
        return replace(verdict, claim="\n".join(lines), solution=solution)

    def _resembles(self, space: UnitSpace) -> bool:
        if self.holds_table:
            stored = cell_means(read_table(self.arrays, self.units, self.variables))
            return np.allclose(stored, cell_means(space.table), rtol=RESEMBLANCE, atol=0)
        stored, rebuilt = read(self.arrays, "distances", len(space), len(space)), space.squared_distances()
        return bool(np.all(np.abs(stored - rebuilt) <= RESEMBLANCE * (rebuilt + rebuilt.mean())))


def _same_partition(labels: list[Any], others: list[Any]) -> bool:
    return len(set(labels)) == len(set(others)) == len(set(zip(labels, others, strict=True)))
