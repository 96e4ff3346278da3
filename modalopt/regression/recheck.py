"""The account of a regression.

Beside the claim, its certificate supplies the name of the response and the constraints. A response that was no
variable of the table is in the certificate too.
"""

from dataclasses import replace
from typing import Any

from modalopt.data.table import ModalTable
from modalopt.problems.quadratic import Added
from modalopt.rechecks.account import Strictness, UnitAccount, cell_arrays, rounding_remark
from modalopt.rechecks.notes import as_names, read_table
from modalopt.regression.problem import RegressionProblem
from modalopt.regression.response import response_table, split_response
from modalopt_solvers.certificate import Certificate
from modalopt_solvers.checker import Verdict, wording
from modalopt_solvers.checker.tree import demand


class RegressionAccount(UnitAccount):
    kind = "quadratic"

    def __init__(self, certificate: Certificate, strictness: Strictness) -> None:
        super().__init__(certificate, strictness)
        (self.response,) = as_names([self.notes.get("response")], "responses")
        self.own: ModalTable | None = None
        """The response, if the certificate holds it."""
        self.total = 0.0
        """The responses' summed squared distances to their overall mean, once they have been rechecked."""
        self.predictors = self.variables
        if "lower" in self.arrays:
            self.own = read_table(self.arrays, self.units, (self.response,))
        else:
            demand(self.response in self.variables, "the response is not among the variables")
            self.predictors = tuple(name for name in self.variables if name != self.response)

    def statement(self) -> list[str]:
        response = wording.name(self.response)
        if self.own is not None:
            cells = wording.fingerprint(self.roster(), *cell_arrays(self.own))
            response = f"{response}, which is held apart from the table ({cells}),"
        entries = [f"{side}[{wording.name(name)}]" for side in "ab" for name in self.predictors]
        entries.append("intercept")
        return [
            f"regression of {response} on {wording.names(self.predictors)}",
            f"on {wording.counted(len(self.units), 'unit')}",
            "subject to a >= 0, b >= 0",
            *Added.read(self.arrays, len(entries)).stated(entries),
        ]

    def comparand(self, labels: Any, table: ModalTable) -> ModalTable:
        return response_table(labels, table)

    def recheck(self, table: ModalTable, given: ModalTable | None) -> Verdict:
        problem = RegressionProblem(
            table, self.response if self.own is None else replace(self.own, units=table.units)
        )
        if problem.table.variables != self.predictors:
            return Verdict(False, reason="the response is one of the predictors")
        demand(
            given is None or given.columns == problem.response.columns, "the proof is about another response"
        )
        demand(
            given is None or self.own is None or split_response(table, given)[0].variables == self.predictors,
            "the given response is one of the proof's predictors",
        )
        self.total = problem.total
        verdict, formulation, x = problem.reproved(self.certificate, self.strictness.exact)
        if not verdict.valid:
            return verdict
        supplied, solution = {}, {}
        lines = ["from the data: the response", "from the certificate: the constraints"]
        if self.own is not None and given is None:
            supplied = {"response": problem.response}
            lines = ["from the certificate: the constraints, and the response as the certificate holds it"]
        for name, column in zip(self.predictors, problem.table.columns, strict=True):
            if column == problem.response.columns[0]:
                lines.append(
                    f"caution: the predictor {wording.name(name)} has the very cells of the response"
                )
        if x is not None:
            model = problem.fitted(x, formulation)
            solution = model.coefficients()
            lines += rounding_remark(problem.magnified_rounding(model))
        return replace(verdict, claim="\n".join(lines), solution=solution, supplied=supplied)
