"""The account of a regression.

Beside the claim, its certificate supplies the name of the response, the constraints and any weights. A response
that was no variable of the table is in the certificate too.
"""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from modalopt.data.table import ModalTable
from modalopt.problems.quadratic import Added
from modalopt.problems.wording import coefficient_names
from modalopt.rechecks.account import Strictness, UnitAccount, cell_arrays, rounding_remark
from modalopt.rechecks.fitted import (
    ROUNDING,
    SAME,
    Confirming,
    certified_coefficients,
    demand_centred,
    variable_ranges,
)
from modalopt.rechecks.notes import as_names, read_table
from modalopt.rechecks.weights import CertifiedWeights
from modalopt.regression.factors import Factors
from modalopt.regression.model import Regression
from modalopt.regression.problem import RegressionProblem
from modalopt.regression.response import response_table, split_response
from modalopt.regression.subsets import LimitedRegression
from modalopt_solvers.certificate import Certificate
from modalopt_solvers.checker import Verdict, check, wording
from modalopt_solvers.checker.subsets.claim import read_sets
from modalopt_solvers.checker.tree import demand, read


class RegressionAccount(UnitAccount, Confirming[Regression]):
    kind = "quadratic"
    model_class = Regression

    def __init__(self, certificate: Certificate, strictness: Strictness) -> None:
        super().__init__(certificate, strictness)
        (self.response,) = as_names([self.notes.get("response")], "responses")
        self.own: ModalTable | None = None
        """The response, if the certificate holds it."""
        self.weights = CertifiedWeights.read(self.arrays, self.units).values
        self.problem: RegressionProblem | None = None
        """The problem on the user's data, once it has been rechecked."""
        if "lower" in self.arrays:
            self.own = read_table(self.arrays, self.units, (self.response,))
        else:
            demand(self.response in self.variables, "the response is not among the variables")

    @property
    def predictors(self) -> tuple[str, ...]:
        if self.own is not None:
            return self.variables
        return tuple(name for name in self.variables if name != self.response)

    def statement(self) -> list[str]:
        response = wording.name(self.response)
        if self.own is not None:
            cells = wording.fingerprint(self.roster(), *cell_arrays(self.own))
            response = f"{response}, which is held apart from the table ({cells}),"
        entries = [*coefficient_names(self.predictors), "intercept"]
        weights = CertifiedWeights(self.units, self.weights)
        return [
            f"regression of {response} on {wording.names(self.predictors)}",
            f"on {wording.counted(len(self.units), 'unit')}",
            *([weights.stated()] if weights.is_weighted else []),
            "subject to a >= 0, b >= 0",
            *Added.read(self.arrays, len(entries)).stated(entries),
        ]

    def comparand(self, labels: Any, table: ModalTable) -> ModalTable:
        return response_table(labels, table)

    def recheck(self, table: ModalTable, given: ModalTable | None) -> Verdict:
        response = self.response if self.own is None else replace(self.own, units=table.units)
        problem = RegressionProblem(table, response, weights=self.weights)
        if problem.table.variables != self.predictors:
            return Verdict(False, reason="the response is one of the predictors")
        demand(
            given is None or given.columns == problem.response.columns, "the proof is about another response"
        )
        demand(
            given is None or self.own is None or split_response(table, given)[0].variables == self.predictors,
            "the given response is one of the proof's predictors",
        )
        self.problem = problem
        verdict, model = self.reproved(problem)
        if not verdict.valid and problem.factors.in_blocks:  # The proof may rest on the other rounding.
            problem.factors = Factors.of_cells(problem.observations.counted())
            verdict, model = self.reproved(problem)
        if not verdict.valid:
            return verdict
        supplied: dict[str, Any] = {}
        solution = {}
        held = "the constraints"
        if problem.observations.is_weighted:
            supplied |= CertifiedWeights(table.units, self.weights).supplied()
            held = "the weights and the constraints"
        lines = ["from the data: the response", f"from the certificate: {held}"]
        if self.own is not None and given is None:
            supplied["response"] = problem.response
            lines = [f"from the certificate: {held}, and the response as the certificate holds it"]
        *predictors, responses = problem.observations.counted().table.columns
        for name, column in zip(self.predictors, predictors, strict=True):
            if column == responses:
                lines.append(
                    f"caution: the predictor {wording.name(name)} has the very cells of the response"
                )
        if model is not None:
            solution = model.coefficients()
            lines += rounding_remark(_magnified_rounding(model, problem.factors))
        return replace(verdict, claim="\n".join(lines), solution=solution, supplied=supplied)

    def reproved(self, problem: RegressionProblem) -> tuple[Verdict, Regression | None]:
        """The verdict of the proof on the problem's own matrices, and the fit that has the value."""
        verdict, formulation, x = problem.reproved(self.certificate, self.strictness.exact)
        if not verdict.valid and len(problem.factors.span.repeats):
            # The proof may be in coordinates that keep one of the repeats.
            problem.factors = replace(problem.factors, by_svd=True)
            with suppress(np.linalg.LinAlgError):
                verdict, formulation, x = problem.reproved(self.certificate, self.strictness.exact)
        return verdict, None if x is None else problem.fitted(x, formulation)

    def confirm(self, model: Regression, verdict: Verdict, table: ModalTable) -> None:
        demand(model.response == self.response, "the model has another response")
        assert self.problem is not None
        # Unlike `table`, these are in the order of the weights, and lack the units of weight 0.
        counted, factors = self.problem.observations.counted(), self.problem.factors
        table = counted.table.select(variables=slice(-1))
        demand_centred(model.centres, table, counted.weights)
        x = certified_coefficients(verdict)
        a, b = np.split(x, 2)
        means = factors.means[:-1]
        ranges = np.tile(variable_ranges(table), 2)

        # The fits are compared at the predictors' means, since an intercept far from the data has few digits.
        at_means = verdict.solution["intercept"] + (a - b) @ means
        own_at_means = model.baseline + (model.a - model.b) @ (means - model.centres)
        difference = np.abs(np.r_[model.a, model.b] - x) @ ranges + abs(own_at_means - at_means)
        spread = np.sqrt((factors.inertias[-1] + verdict.value) / factors.count)
        terms = x @ (ranges + np.tile(np.abs(means), 2)) + abs(at_means)
        demand(difference <= SAME * spread + ROUNDING * terms, "the model has other coefficients")


class SubsetRegressionAccount(RegressionAccount):
    """With a limit on the predictors. Only that limit is taken from the certificate's statement of its claim."""

    kind = "subsets"

    def __init__(self, certificate: Certificate, strictness: Strictness) -> None:
        super().__init__(certificate, strictness)
        self.most = int(read(self.arrays, "most", dtype=np.int64))

    def statement(self) -> list[str]:
        return [*super().statement(), f"with at most {wording.counted(self.most, 'predictor')} in use"]

    def reproved(self, problem: RegressionProblem) -> tuple[Verdict, Regression | None]:
        problem.variant(max_variables=self.most).check_size()
        limited = LimitedRegression(problem.factors, Added.read(self.arrays, problem.size), self.most)
        stored = self.certificate.parts
        arrays = {**self.arrays, **limited.screen.arrays(), "restated": np.ones(len(stored), bool)}
        sets = read_sets(arrays, limited.screen)
        parts = tuple(
            replace(
                part,
                kind="quadratic",
                arrays={**part.arrays, **limited.on(members).constrained.problem.arrays()},
            )
            for part, members in zip(stored, sets, strict=False)
        )
        verdict = check(replace(self.certificate, arrays=arrays, parts=parts), exact=self.strictness.exact)
        if not verdict.solution:
            return verdict, None
        best = limited.on(sets[0]).free
        return verdict, problem.fitted(np.array(verdict.solution["x"][: len(best.problem.centre)]), best)


def regression_account(certificate: Certificate, strictness: Strictness) -> RegressionAccount:
    account = SubsetRegressionAccount if certificate.kind == "subsets" else RegressionAccount
    return account(certificate, strictness)


def _magnified_rounding(model: Regression, factors: Factors) -> float:
    """How far the rounding in the predictors can move the fit, as a share of the responses' spread."""
    if not factors.total:
        return 0.0
    return float((model.a + model.b) @ factors.noise[:-1] / np.sqrt(factors.total))
