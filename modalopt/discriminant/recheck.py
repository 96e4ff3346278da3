"""The account of one discriminant function.

Beside the claim, its certificate supplies the classes and their groups, the ridge, the constraints, the earlier
functions that the score must be uncorrelated with, a basis for collinear variables, and any weights of the units.
"""

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from modalopt.data.labels import encode_labels
from modalopt.data.table import ModalTable
from modalopt.discriminant.classes import Classes
from modalopt.discriminant.coordinates import ConeRows, Coordinates
from modalopt.discriminant.model import Classifier
from modalopt.discriminant.recheck_basis import checked_basis
from modalopt.discriminant.recheck_model import Proved, confirm_classifier, stated_priors
from modalopt.discriminant.recheck_rounding import (
    covariances_as_stored,
    demand_no_exact_step,
    demand_resemblance,
    value_on_data,
)
from modalopt.geometry.observations import Observations
from modalopt.problems.rows import read_rows
from modalopt.problems.scores import named_coefficients
from modalopt.problems.wording import coefficient_names
from modalopt.rechecks.account import (
    ON_DATA,
    ProblemAccount,
    Strictness,
    rounding_remark,
    rows_of_units,
    with_variables,
)
from modalopt.rechecks.fitted import Confirming
from modalopt.rechecks.notes import as_names, distrusting, read_names
from modalopt.rechecks.weights import WEIGHTS, CertifiedWeights
from modalopt_solvers.arrays import Floats
from modalopt_solvers.certificate import Certificate
from modalopt_solvers.checker import Verdict, check, wording
from modalopt_solvers.checker.arithmetic import Ball
from modalopt_solvers.checker.ratio.solution import check_solution
from modalopt_solvers.checker.tree import demand, read
from modalopt_solvers.errors import InputError
from modalopt_solvers.forms.ratio import Ratio
from modalopt_solvers.ratio.inputs import constrained

if TYPE_CHECKING:
    from modalopt.problems.added import Added

VIOLATION = 1e-7
"""How far (a, b) may miss a constraint, as a share of its terms or of coefficients that would make the score alone."""


class DiscriminantAccount(ProblemAccount, Confirming[Classifier]):
    kind = "ratio"
    model_class = Classifier

    def __init__(self, certificate: Certificate, strictness: Strictness) -> None:
        super().__init__(certificate, strictness)
        self.classes = read_names(self.notes, "classes")
        self.groups = [as_names(group, "classes of a group") for group in self.notes["groups"]]
        members = [name for group in self.groups for name in group]
        demand(len(set(members)) == len(members), "two groups share a class")
        demand(len(self.groups) > 1, "there are fewer than two groups")
        demand(set(members) <= set(self.classes), "a group has an unknown class")
        self.left_out = [name for name in self.classes if name not in members]
        self.ridge = float(read(self.arrays, "ridge"))
        demand(self.ridge >= 0, "the ridge is negative")
        self.entries = coefficient_names(self.variables)
        self._read_constraints()
        self.earlier = read(self.arrays, "earlier", None, None)
        self.weights: CertifiedWeights | None = None
        if WEIGHTS in self.arrays:
            self.weights = CertifiedWeights.read(self.arrays, read_names(self.notes, "units"))
        self.data: Classes | None = None
        """The classified table with its moments, once the proof has been run on it."""

    def statement(self) -> list[str]:
        sides = " | ".join(" + ".join(map(wording.name, group)) for group in self.groups)
        lines = [f"discriminant of {sides}"]
        if self.left_out:
            lines.append(f"without the units of {wording.names(self.left_out)}")
        lines += self.shared_statement()
        if len(self.earlier):
            functions = wording.counted(len(self.earlier), "earlier function")
            lines.append(f"subject to x'(B + W)y = 0 for {functions} y ({wording.fingerprint(self.earlier)})")
        return lines

    def shared_statement(self) -> list[str]:
        """The lines that all functions of one classifier have in common."""
        return [
            f"on the variables {wording.names(self.variables)}",
            *([] if self.weights is None else [self.weights.stated()]),
            f"with ridge {wording.number(self.ridge)}" if self.ridge else "with no ridge",
            "subject to a >= 0, b >= 0",
            *self._stated_constraints(),
        ]

    def classified(self, table: ModalTable, labels: Any) -> Classes:
        """The data, with the classes numbered as in the certificate."""
        if labels is None:
            raise InputError(
                "This certificate is about a discriminant function: give the labels with the table."
            )
        found, codes = encode_labels(labels, table)
        weights = np.ones(len(table))
        if self.weights is not None:
            weights[rows_of_units(table, tuple(self.weights.units))] = self.weights.values
        present, coded = Observations(table, weights, codes).coded()
        names = list(map(str, found[present]))
        demand(sorted(names) == sorted(self.classes), "the proof is about other classes")
        places = np.array(list(map(self.classes.index, names)))
        with distrusting():
            return Classes(Observations(with_variables(table, self.variables), weights, places[coded.labels]))

    @property
    def group_codes(self) -> list[list[int]]:
        return [list(map(self.classes.index, group)) for group in self.groups]

    def against(self, table: ModalTable, labels: Any) -> Verdict:
        return self.on_classes(self.classified(table, labels))

    @property
    def predictors(self) -> tuple[str, ...]:
        return self.variables

    def confirm(self, model: Classifier, verdict: Verdict, table: ModalTable) -> None:
        # By itself, only a first function over all the classes is a classifier.
        whole = len(self.groups) == len(self.classes) and not len(self.earlier)
        proved = [Proved(self.group_codes, verdict)]
        assert self.data is not None
        confirm_classifier(model, "cldf" if whole else None, proved, self.classes, self.data)

    def choices(self, model: Classifier) -> list[str]:
        return stated_priors(model)

    def on_classes(self, classes: Classes) -> Verdict:
        """Run the proof on the matrices that the data give, which the stored ones must resemble."""
        self.data = classes
        stored = self.stored()
        if not stored.valid:
            return stored
        demand_no_exact_step(self.certificate)
        with distrusting():
            coordinates = self._coordinates(classes)
            rebuilt = self._rebuilt(coordinates)
        demand_resemblance(coordinates.problem, *self._stored_matrices())
        verdict = check(rebuilt)
        if verdict.valid and self.strictness.exact:
            verdict = check(rebuilt, exact=True)
        if not verdict.valid:
            return verdict
        return self.judged(self._by_name(verdict, classes, coordinates), ON_DATA)

    def _read_constraints(self) -> None:
        self.A = read_rows(self.arrays, "model_A", len(self.entries))
        self.G = read_rows(self.arrays, "model_G", len(self.entries))
        self.constraints: ConeRows | Added = ConeRows(self.A, self.G)

    def _stated_constraints(self) -> list[str]:
        return wording.cone(self.A, self.G, self.entries)

    def _coordinates(self, classes: Classes) -> Coordinates:
        rule = partial(checked_basis, self.arrays)
        return Coordinates.of(classes, self.group_codes, self.A, self.G, self.ridge, rule)

    def _rebuilt(self, coordinates: Coordinates) -> Certificate:
        """The certificate with the problem that the data give."""
        problem = coordinates.problem
        rows = [covariances_as_stored(problem, y, self.arrays["A"]) for y in self._checked_earlier(problem)]
        problem = constrained(problem, np.reshape(rows, (-1, len(problem.B))), problem.G[:0])
        value = value_on_data(problem, self.certificate)
        return replace(self.certificate, value=value, arrays={**self.arrays, **problem.arrays()})

    def _stored_matrices(self) -> tuple[Floats, Floats]:
        """The certificate's B and W, which the checker has read."""
        return self.arrays["B"], self.arrays["W"]

    def _solution(self, verdict: Verdict, coordinates: Coordinates) -> tuple[Floats, dict[str, Any]]:
        """(a, b) for a score of size 1, and the verdict's solution by name."""
        point = _normalised(coordinates.problem, verdict.value, np.array(verdict.solution["x"]))
        x = coordinates.coefficients(point)
        self._demand_constraints(x, coordinates.spread, np.vstack([self.A, -self.A, self.G]))
        return x, self._named(x)

    def _checked_earlier(self, problem: Ratio) -> Floats:
        """Each earlier function must be a solution whose score varies, or its constraint would be only rounding."""
        earlier = read(self.arrays, "earlier", None, len(problem.B))
        checked = [_normalised(problem, *check_solution(problem, x, Ball)) for x in earlier]
        return np.reshape(checked, earlier.shape)

    def _earlier_coefficients(self, coordinates: Coordinates) -> list[Floats]:
        return [coordinates.coefficients(x) for x in self.earlier]

    def _by_name(self, verdict: Verdict, classes: Classes, coordinates: Coordinates) -> Verdict:
        sizes = np.bincount(classes.codes)
        members = ", ".join(
            f"{size:,} in {wording.name(name)}" for size, name in zip(sizes, self.classes, strict=True)
        )
        earlier = self._earlier_coefficients(coordinates)
        weighted = "" if self.weights is None else "the weights, "
        lines = [
            *self.statement(),
            *(f"where earlier function {i} has {self._listed(x)}" for i, x in enumerate(earlier, 1)),
            f"from the data: the cells and the labels of {len(classes.codes):,} units, {members}",
            f"from the certificate: {weighted}the groups, the ridge, the constraints and any earlier functions",
        ]
        solution: dict[str, Any] = {}
        if verdict.solution:
            x, solution = self._solution(verdict, coordinates)
            count = classes.size(self.group_codes)
            lines += rounding_remark(np.sqrt(count) * x @ np.tile(classes.rounding.noise, 2))
        supplied: dict[str, Any] = {"earlier": list(map(self._named, earlier))} if earlier else {}
        if self.weights is not None:
            supplied |= CertifiedWeights(
                classes.observations.table.units, classes.observations.weights
            ).supplied()
        return replace(verdict, claim="\n".join(lines), solution=solution, supplied=supplied)

    def _demand_constraints(
        self,
        x: Floats,
        spread: Floats,
        rows: Floats,
        offsets: Floats | float = 0,
        offset_terms: Floats | float = 0,
    ) -> None:
        """The stated `rows` x + `offsets` >= 0 must hold, whatever was made of that on the way to the checker."""
        # a and b come from their sum and difference, and through a basis from all the other coefficients.
        own = np.sum(np.split(x, 2), axis=0)
        score = 1 + VIOLATION * own @ spread
        sizes = own + np.divide(score, spread, out=np.zeros(len(own)), where=spread > 0)
        terms = np.abs(rows) @ np.tile(sizes, 2) + offset_terms
        demand(rows @ x + offsets >= -VIOLATION * terms, "the coefficients break a constraint")

    def _named(self, x: Floats) -> dict[str, dict[str, float]]:
        return named_coefficients(x, self.variables)

    def _listed(self, x: Floats) -> str:
        return ", ".join(f"{self.entries[i]} = {x[i]:.9g}" for i in np.flatnonzero(x))


def _normalised(problem: Ratio, value: float, x: Floats) -> Floats:
    """A point of this value, scaled to x'Wx = 1, or to x'Bx = 1 if the value is infinite."""
    x = x / np.abs(x / problem.scale).max()
    scaled: Floats = x / np.sqrt(x @ (problem.W if value < np.inf else problem.B) @ x)
    return scaled
