"""What the models that reduce to a convex QP share."""

import sys
from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from fractions import Fraction
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
from scipy import sparse

from modalopt.problems.base import Problem, read_rows
from modalopt_solvers.arrays import Array, Bools, Floats, Ints, as_count
from modalopt_solvers.certificate import Certificate
from modalopt_solvers.checker import Verdict, check, wording
from modalopt_solvers.checker.tree import read
from modalopt_solvers.clock import Callback, Clock
from modalopt_solvers.convex.quadratic import QuadraticResult, solve
from modalopt_solvers.forms.polyhedron import Polyhedron
from modalopt_solvers.forms.quadratic import Quadratic
from modalopt_solvers.tightness import Constraints, as_meant

if TYPE_CHECKING:
    import cvxpy as cp


class Added(NamedTuple):
    """The constraints from `subject_to`, on the entries of all the model's cvxpy variables."""

    rows: Floats
    constants: Floats
    equality: Bools

    @classmethod
    def read(cls, arrays: Mapping[str, Array], size: int) -> Self:
        rows = read_rows(arrays, "model_rows", size)
        equality = read(arrays, "model_equality", len(rows), dtype=np.bool_)
        return cls(rows, read(arrays, "model_constants", len(rows)), equality)

    def stated(self, entries: wording.Entries) -> list[str]:
        """One line for each constraint, on the entries of these names."""
        return [
            wording.constraint(row, entries, bool(equality), float(constant))
            for row, constant, equality in zip(*self, strict=True)
        ]

    @property
    def used(self) -> Ints:
        """The entries that some constraint mentions."""
        return np.unique(self.rows.nonzero()[1])


@dataclass(frozen=True, eq=False)
class Formulation:
    """A model as a QP in coordinates x of size near 1. Its cvxpy variables are `readout` x + `offsets`."""

    problem: Quadratic
    readout: sparse.csr_array
    offsets: Floats
    inward: tuple[Floats, Floats] | None = field(default=None, kw_only=True)
    """As in `modalopt_solvers.convex.quadratic.solve`."""

    def constrained(self, added: Added) -> "Formulation":
        """With a further coordinate for each entry in use, so that the user's coefficients stay exact."""
        own, used, count = self.problem, added.used, len(added.used)
        units = power_of_two(abs(self.readout[used]).sum(axis=1))
        definitions = sparse.diags_array(1 / units) @ self.readout[used]
        given = added.rows[:, used] * units
        sizes = power_of_two(np.abs(given).max(axis=1, initial=0))
        constants = [
            float(Fraction(b) + sum(Fraction(row[i]) * Fraction(self.offsets[i]) for i in row.nonzero()[0]))
            for row, b in zip(added.rows, added.constants, strict=True)
        ]

        def widened(matrix: sparse.csr_array) -> sparse.csr_array:
            return sparse.hstack([matrix, sparse.csr_array((matrix.shape[0], count))], format="csr")

        new = [[definitions, -sparse.eye_array(count)], [None, sparse.csr_array(given / sizes[:, None])]]
        feasible = Polyhedron(
            sparse.vstack([widened(own.feasible.rows), sparse.block_array(new)], format="csr"),
            np.r_[own.feasible.constants, np.zeros(count), constants / sizes],
            np.r_[own.feasible.equality, np.ones(count, bool), added.equality],
        )
        diagonal, centre = np.pad(own.diagonal, (0, count)), np.r_[own.centre, definitions @ own.centre]
        problem = Quadratic(own.constant, diagonal, centre, widened(own.factor), own.target, feasible)
        inward = self.inward and (
            np.pad(self.inward[0], (0, count)),
            np.pad(self.inward[1], (0, count + len(sizes))),
        )
        return Formulation(problem, widened(self.readout), self.offsets, inward=inward)


class QuadraticProblem(Problem):
    """A model that gives its QP in `formulate`. Any linear constraint on its variables can be certified."""

    @abstractmethod
    def formulate(self, added: Added, whole: bool) -> Formulation:
        """The QP without the `added` constraints. Unless `whole`, it may leave out what they do not affect."""

    @abstractmethod
    def account(self) -> tuple[dict[str, Any], dict[str, Array]]:
        """The certificate's notes, and the arrays from which the model is made again on the data."""

    def interpret(self, result: QuadraticResult, formulation: Formulation) -> QuadraticResult:
        """The result in the model's own terms. By default its `x` holds the entries of the variables."""
        return (
            result
            if result.x is None
            else replace(result, x=formulation.readout @ result.x + formulation.offsets)
        )

    def solve(  # type: ignore[override]
        self,
        *,
        gap: float = 1e-6,
        time_limit: float | None = 60,
        method: str = "auto",
        seed: int = 0,
        callback: Callback | None = None,
    ) -> QuadraticResult:
        """Find the minimum and prove it to the relative `gap`, within `time_limit` seconds.

        The `method` "cvxpy" skips the closed form. Nothing is random, so `seed` has no effect.
        """
        clock, added = Clock(gap, time_limit, callback), self.added()
        as_count(seed, "seed", 0)
        formulation = self.formulate(added, method == "cvxpy")
        full = formulation.constrained(added)
        result = solve(full.problem, clock, method, full.inward)
        notes, arrays = self.account()
        arrays |= {f"model_{name}": array for name, array in added._asdict().items()}
        certificate = replace(
            result.certificate,
            arrays={**result.certificate.arrays, **arrays},
            notes=notes | {"whole": method == "cvxpy"},
        )
        x = None if result.x is None else result.x[: len(formulation.problem.centre)]
        result = self.interpret(replace(result, certificate=certificate, x=x), formulation)
        if result.x is not None and "cvxpy" in sys.modules:  # Without it, no variable has been made.
            ends = np.cumsum([variable.size for variable in self.variables])
            for variable, values in zip(self.variables, np.split(result.x, ends[:-1]), strict=True):
                variable.value = values.reshape(variable.shape)
        return replace(result, seconds=clock.elapsed)

    def to_cvxpy(self) -> "cp.Problem":
        """The QP in scaled coordinates. Its solution also gives this model's variables their values."""
        import cvxpy as cp

        from modalopt_solvers.convex.interior import model

        formulation = self.formulate(self.added(), True)
        own = model(formulation.problem)
        entries = cp.hstack([cp.vec(variable, order="C") for variable in self.variables])
        link = entries == formulation.readout @ own.variables()[0] + formulation.offsets
        return cp.Problem(own.objective, [*own.constraints, link, *self.constraints])

    @property
    def size(self) -> int:
        """The number of entries in `variables`."""
        return sum(variable.size for variable in self.variables)

    def implied(self) -> tuple[Bools, Ints]:
        """What the model itself says of the entries of `variables`: which are at least 0, and pairs of
        which the first is at most the second."""
        return np.zeros(self.size, bool), np.zeros((0, 2), np.int64)

    def added(self) -> Added:
        """The constraints from `subject_to`, with those that are tight up to rounding as equalities."""
        rows, size = self.rows(), self.size
        given = Constraints(
            np.array([row.dense(size) for row in rows]).reshape(-1, size),
            np.array([row.constant for row in rows], float),
            np.array([row.equality for row in rows], bool),
        )
        terms = np.array([row.terms for row in rows])
        return Added(*as_meant(given, *self.implied(), terms)) if rows else Added(*given)

    def reproved(self, certificate: Certificate, exact: bool) -> tuple[Verdict, Formulation, Floats | None]:
        """Run a certificate's proof on the QP that this model's data and the certificate's constraints give.

        Also returns that QP without the constraints and, for a valid claim, the point of it that has the value.
        """
        added = Added.read(certificate.arrays, self.size)
        formulation = self.formulate(added, bool(certificate.notes["whole"]))
        ours = formulation.constrained(added).problem
        verdict = check(replace(certificate, arrays={**certificate.arrays, **ours.arrays()}), exact=exact)
        x = np.array(verdict.solution["x"][: len(formulation.problem.centre)]) if verdict.solution else None
        return verdict, formulation, x

    def recheck(self, certificate: Certificate, exact: bool, claim: str) -> Verdict:
        """The verdict of `reproved`, which states the problem as `claim` and the constraints by name."""
        from modalopt.problems.linear import entry_names

        verdict, formulation, x = self.reproved(certificate, exact)
        if not verdict.valid:
            return verdict
        entries = entry_names(self.variables)
        constraints = Added.read(certificate.arrays, self.size).stated(entries)
        values = [] if x is None else (formulation.readout @ x + formulation.offsets).tolist()
        return replace(
            verdict,
            claim="\n".join([claim, *constraints, "from the certificate: the constraints"]),
            solution=dict(zip(entries, values, strict=False)),
        )


def power_of_two(sizes: Floats) -> Floats:
    """Exact units for numbers of these sizes: within a factor of 2 of them, and 1 for 0."""
    units: Floats = np.ldexp(1.0, np.frexp(sizes * 0.7)[1])
    return units
