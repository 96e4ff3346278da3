"""The account of a discriminant function whose constraints have constants or auxiliary entries."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from modalopt.discriminant.classes import Classes
from modalopt.discriminant.coordinates import Coordinates
from modalopt.discriminant.general import GeneralDiscriminant
from modalopt.discriminant.recheck import DiscriminantAccount
from modalopt.discriminant.recheck_basis import checked_basis
from modalopt.problems.added import Added
from modalopt.problems.general_ratio import GeneralRatio
from modalopt_solvers.arrays import Floats
from modalopt_solvers.certificate import Certificate
from modalopt_solvers.checker import Verdict
from modalopt_solvers.forms.program import program_arrays


class GeneralAccount(DiscriminantAccount):
    kind = "program"
    general: GeneralDiscriminant
    form: GeneralRatio
    solved: Certificate
    """That of the `form`."""

    def _read_constraints(self) -> None:
        self.constraints = self.added = Added.read(self.arrays, len(self.entries))

    def _stated_constraints(self) -> list[str]:
        return self.added.stated(self.entries)

    def _coordinates(self, classes: Classes) -> Coordinates:
        rule = partial(checked_basis, self.arrays)
        self.general = GeneralDiscriminant.of(classes, self.group_codes, self.added, self.ridge, rule)
        return self.general.coordinates

    def _rebuilt(self, coordinates: Coordinates) -> Certificate:
        self._checked_earlier(coordinates.problem)
        self.form, self.solved = self.general.form(self.earlier), self.certificate
        return replace(self.certificate, arrays={**self.arrays, **program_arrays(self.form.program)})

    def _stored_matrices(self) -> tuple[Floats, Floats]:
        own = slice(-1 - self.added.auxiliaries)
        return self.arrays["numerator"][own, own], self.arrays["denominator"][own, own]

    def _solution(self, verdict: Verdict, coordinates: Coordinates) -> tuple[Floats, dict[str, Any]]:
        point = self.form.point(np.array(verdict.solution["x"]), self.solved.arrays)
        x, normalised = coordinates.coefficients(point.x), self.general.normalised(point, verdict.value)

        # The constraints are checked at the scale at which the score has a size of 1.
        added, ratio = self.added, coordinates.problem
        size = np.sqrt(point.x @ (ratio.B + ratio.W) @ point.x)
        rows, rest = added.rows[:, : added.size].toarray(), added.rows[:, added.size :]
        offsets = (rest @ point.auxiliaries + added.constants) / size
        terms = (abs(rest) @ np.abs(point.auxiliaries) + np.abs(added.constants)) / size
        both_ways = np.r_[np.arange(len(rows)), np.flatnonzero(added.equality)]
        signs = np.where(np.arange(len(both_ways)) < len(rows), 1, -1)
        self._demand_constraints(
            x / size,
            coordinates.spread,
            signs[:, None] * rows[both_ways],
            signs * offsets[both_ways],
            terms[both_ways],
        )

        solution: dict[str, Any] = {**self._named(x), "normalised": self._named(normalised)}
        if (ray := self.general.ray(point)) is not None:
            solution["ray"] = self._named(ray)
        if "limit" in verdict.solution:
            solution["limit"] = verdict.solution["limit"]
        return normalised, solution

    def _by_name(self, verdict: Verdict, classes: Classes, coordinates: Coordinates) -> Verdict:
        verdict = super()._by_name(verdict, classes, coordinates)
        proofs = [part.proof for part in (self.certificate, *self.certificate.parts)]
        if not any(node.kind == "semidefinite" for proof in proofs for node in proof):
            return verdict
        caution = (
            "caution: a step of the proof is exact about B and W, and leaves no margin for their rounding"
        )
        return replace(verdict, claim=f"{verdict.claim}\n{caution}")
