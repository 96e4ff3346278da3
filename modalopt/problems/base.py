"""What every model offers: variables, `subject_to`, `solve`, a statement and `to_cvxpy`."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from modalopt_solvers.arrays import Floats
from modalopt_solvers.checker.tree import Arrays, demand, read
from modalopt_solvers.result import Result

if TYPE_CHECKING:
    import cvxpy as cp

    from modalopt.problems.linear import Row

ROW_SIZES = (1e-100, 1e100)
"""The range of a constraint's largest coefficient, within which the models' scaling is exact."""


class Line(NamedTuple):
    """One line of a model's statement, for the terminal and for LaTeX."""

    text: str
    latex: str


class Problem(ABC):
    """A model. Subclasses name their variables, state themselves, and say which linear rows they can certify."""

    def __init__(self) -> None:
        self.constraints: list[cp.Constraint] = []

    @property
    @abstractmethod
    def variables(self) -> "tuple[cp.Variable, ...]":
        """The cvxpy variables that constraints may use."""

    @abstractmethod
    def statement(self) -> list[Line]:
        """A title, the objective, then the model's own constraints."""

    @abstractmethod
    def solve(self, **options: Any) -> Result:
        """Solve, and put the proof through the checker."""

    @abstractmethod
    def to_cvxpy(self) -> "cp.Problem":
        """The model or, if it is not convex, its relaxation."""

    def refusal(self, row: "Row") -> str | None:
        """Why the model cannot certify this linear constraint, if it cannot."""
        return None

    def subject_to(self, *constraints: Any) -> Self:
        """Add linear cvxpy constraints, singly or in lists. If one is refused, none is added."""
        given = [one for item in constraints for one in (item if isinstance(item, list | tuple) else [item])]
        list(self._rows(given))
        self.constraints += given
        return self

    def rows(self) -> "list[Row]":
        """The added constraints as linear rows, at the present values of any cvxpy parameters."""
        return list(self._rows(self.constraints))

    def _rows(self, constraints: list[Any]) -> "Iterator[Row]":
        for constraint in constraints:
            from modalopt.problems.linear import ConstraintError, linear_rows

            for row in linear_rows(constraint, self.variables):
                if reason := self.refusal(row):
                    raise ConstraintError(constraint, reason)
                yield row

    def _lines(self) -> list[Line]:
        if not self.constraints:
            return self.statement()
        from modalopt.problems.linear import describe

        rows = self.rows()
        more = (
            [Line(f"and {len(rows) - 12} more", rf"\text{{and {len(rows) - 12} more}}")]
            if len(rows) > 12
            else []
        )
        return [*self.statement(), *(describe(row, self.variables) for row in rows[:12]), *more]

    def __repr__(self) -> str:
        title, objective, *rules = (line.text for line in self._lines())
        lead = ["subject to"] + [""] * len(rules)
        return "\n".join(
            [
                title,
                f"  {objective}",
                *(f"  {word:10} {rule}" for word, rule in zip(lead, rules, strict=False)),
            ]
        )

    def _repr_latex_(self) -> str:
        _, objective, *rules = (line.latex for line in self._lines())
        body = r" \\ & ".join(rules)
        subject = rf" \\ \text{{subject to}} \quad & {body}" if rules else ""
        return rf"$$\begin{{aligned}} {objective}{subject} \end{{aligned}}$$"


def read_rows(arrays: Arrays, name: str, columns: int) -> Floats:
    """A certificate's coefficients of constraints, of a size that scaling can neither overflow nor round away."""
    rows = read(arrays, name, None, columns)
    sizes, (least, most) = np.abs(rows).max(axis=1), ROW_SIZES
    demand((sizes == 0) | ((least <= sizes) & (sizes <= most)), f"a constraint in {name} is out of range")
    return rows
