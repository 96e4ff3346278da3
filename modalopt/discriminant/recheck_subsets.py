"""The account of a discriminant function with a limit on its variables.

Its certificate also supplies that limit, and the `coefficients` by which a later function names this one.
"""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from modalopt.discriminant.classes import Classes
from modalopt.discriminant.coordinates import Coordinates
from modalopt.discriminant.recheck import DiscriminantAccount
from modalopt.discriminant.recheck_basis import checked_basis
from modalopt.discriminant.recheck_general import GeneralAccount
from modalopt.discriminant.recheck_rounding import demand_no_exact_step, demand_resemblance
from modalopt.discriminant.subsets import Formulation, SubsetDiscriminant
from modalopt.rechecks.account import ON_DATA, Strictness
from modalopt.rechecks.fitted import ROUNDING
from modalopt.rechecks.notes import distrusting
from modalopt_solvers.arrays import Floats
from modalopt_solvers.certificate import Certificate
from modalopt_solvers.checker import Verdict, check, wording
from modalopt_solvers.checker.subsets.claim import read_sets, read_subsets
from modalopt_solvers.checker.tree import demand, read
from modalopt_solvers.forms.subsets import Members, stated

SAME_FUNCTION = 1e-6
"""The stated coefficients may differ from the checked ones by this share, both in their terms and in their score."""


def discriminant_account(certificate: Certificate, strictness: Strictness) -> DiscriminantAccount:
    """The account that suits the kind of claim, and the kind of constraints."""
    if certificate.kind == SubsetAccount.kind:
        is_conic = "model_A" in certificate.arrays
        return (
            SubsetAccount(certificate, strictness)
            if is_conic
            else GeneralSubsetAccount(certificate, strictness)
        )
    if certificate.kind == GeneralAccount.kind:
        return GeneralAccount(certificate, strictness)
    return DiscriminantAccount(certificate, strictness)


class SubsetAccount(DiscriminantAccount):
    kind = "subsets"

    def __init__(self, certificate: Certificate, strictness: Strictness) -> None:
        super().__init__(certificate, strictness)
        self.most = int(read(self.arrays, "most", dtype=np.int64))
        self.earlier = read(self.arrays, "earlier", None, len(self.entries))

    def shared_statement(self) -> list[str]:
        limit = f"with at most {wording.counted(self.most, 'variable')} in a function"
        return [*super().shared_statement(), limit]

    def on_classes(self, classes: Classes) -> Verdict:
        """Run the proof on the matrices that the data give, for the whole problem and for each restated set."""
        self.data = classes
        stored = read_subsets(self.arrays)
        with distrusting():
            limited = SubsetDiscriminant(
                classes, self.group_codes, self.constraints, self.ridge, self.earlier, self.most
            )
            problem = limited.problem
        demand(limited.covariances.any(axis=1), "an earlier function's score does not vary")
        demand_resemblance(problem.ratio, stored.ratio.B, stored.ratio.W)

        # Without its `columns`, a region of the certificate's own is not read.
        arrays = {name: array for name, array in self.arrays.items() if name != "columns"} | problem.arrays()
        read_subsets(arrays)  # A problem that is too large is refused before its parts are built.
        sets = read_sets(self.arrays, problem)
        restated = read(self.arrays, "restated", len(self.certificate.parts), dtype=np.bool_)
        parts = [
            _rebuilt_part(limited, sets[k], part, restated[k])
            for k, part in enumerate(self.certificate.parts)
        ]
        rebuilt = replace(self.certificate, arrays=arrays, parts=tuple(parts))
        verdict = check(rebuilt)  # Its margins cover the rounding of the rebuilt matrices.
        if verdict.valid and self.strictness.exact:
            verdict = check(rebuilt, exact=True)
        if not verdict.valid:
            return verdict

        best = limited.whole
        if verdict.solution:
            x = np.array(verdict.solution["x"])
            if restated[0]:
                best = limited.on(sets[0], partial(checked_basis, parts[0].arrays))
            else:
                best = limited.on(sets[0])
                x = x[problem.entries(sets[0])]
            verdict = replace(verdict, solution={**verdict.solution, "x": x})
            self._adopt(best)
        return self.judged(self._by_name(verdict, classes, best.coordinates), ON_DATA)

    def _adopt(self, best: Formulation) -> None:
        """Take the best subset's problem as the one that the solution is about."""

    def _earlier_coefficients(self, coordinates: Coordinates) -> list[Floats]:
        return list(self.earlier)

    def _solution(self, verdict: Verdict, coordinates: Coordinates) -> tuple[Floats, dict[str, Any]]:
        x, solution = super()._solution(verdict, coordinates)
        assert self.data is not None
        difference = read(self.arrays, "coefficients", len(x)) - x
        spread = np.tile(coordinates.spread, 2)
        terms = x @ spread
        # Where the terms cancel, a small share of them is a wholly different score.
        even, odd = np.add(*self.data.moments.scatter(self.group_codes))
        a, b = np.split(difference, 2)
        size = np.sqrt(1 + verdict.value) if verdict.value < np.inf else 1
        allowed = SAME_FUNCTION * size + ROUNDING * terms
        demand(
            np.all(np.abs(difference) * spread <= SAME_FUNCTION * terms)
            and (a - b) @ even @ (a - b) + (a + b) @ odd @ (a + b) <= allowed**2,
            "the stated coefficients are not those of the solution",
        )
        return x, solution


class GeneralSubsetAccount(SubsetAccount, GeneralAccount):
    def _adopt(self, best: Formulation) -> None:
        assert best.general is not None
        self.general = best.general
        self.form = best.general.form(np.zeros((0, len(best.coordinates.source))))
        self.solved = self.certificate.parts[0]


def _rebuilt_part(
    limited: SubsetDiscriminant, members: Members, part: Certificate, is_restated: bool
) -> Certificate:
    """With any problem of its own made again from the data. A set of collinear variables must have one."""
    demand_no_exact_step(part)
    with distrusting():
        if not is_restated:
            checked_basis({}, limited.shifts(members))
            return part
        kind, arrays = stated(limited.on(members, partial(checked_basis, part.arrays)).problem)
    # The file must hold a matrix as large as ours, or a small one could fill the memory with parts.
    name = "B" if kind == "ratio" else "numerator"
    read(part.arrays, name, *arrays[name].shape)
    return replace(part, kind=kind, arrays={**part.arrays, **arrays})
