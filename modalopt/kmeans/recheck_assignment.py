"""The account of an assignment.

Beside the claim, with its size bounds, the certificate supplies the prototypes and the metric.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from modalopt.data.labels import aligned_labels
from modalopt.data.table import ModalTable
from modalopt.geometry.metric import METRICS
from modalopt.kmeans.space import prototype_costs
from modalopt.rechecks.account import Strictness, UnitAccount, cell_arrays
from modalopt.rechecks.notes import read_choice, read_names, read_table
from modalopt_solvers.arrays import Array
from modalopt_solvers.certificate import Certificate
from modalopt_solvers.checker import Verdict, check, wording
from modalopt_solvers.checker.tree import demand, read


class AssignmentAccount(UnitAccount):
    kind = "transport"

    def __init__(self, certificate: Certificate, strictness: Strictness) -> None:
        super().__init__(certificate, strictness)
        self.metric = read_choice(self.notes, "metric", METRICS)
        self.prototypes = read_table(self.arrays, read_names(self.notes, "clusters"), self.variables)

    def statement(self) -> list[str]:
        clusters = self.prototypes.units
        least, most = (read(self.arrays, name, len(clusters)) for name in ("least", "most"))
        return [
            f"assignment to the prototypes {wording.names(clusters)} "
            f"({wording.fingerprint(*cell_arrays(self.prototypes))}), in the {self.metric} metric",
            self.subject(),
            *wording.size_bounds(least, most, map(wording.name, clusters)),
        ]

    def comparand(self, labels: Any, table: ModalTable) -> Array:
        return aligned_labels(labels, table)

    def recheck(self, table: ModalTable, given: Array | None) -> Verdict:
        cost = prototype_costs(table, self.prototypes, self.metric)
        rebuilt = replace(self.certificate, arrays={**self.arrays, "cost": cost})
        verdict = check(rebuilt, exact=self.strictness.exact)
        if not verdict.valid:
            return verdict
        lines = ["from the certificate: the prototypes, the metric and the size bounds"]
        positions = verdict.solution.get("labels", [])
        names = [self.prototypes.units[position] for position in positions]
        if given is not None:
            # Numbers are the prototypes' positions, as in a result. A file gives them as text.
            texts = list(map(str, given.tolist()))
            as_positions = given.dtype.kind != "U" or not np.isin(texts, self.prototypes.units).all()
            demand(
                texts == (list(map(str, positions)) if as_positions else names),
                "the labels are not the certified assignment",
            )
            lines.append("the given labels are the solution")
        return replace(
            verdict,
            claim="\n".join(lines),
            solution={"labels": dict(zip(table.units, names, strict=True))} if names else {},
            supplied={"prototypes": self.prototypes},
        )
