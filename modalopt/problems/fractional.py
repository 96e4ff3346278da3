"""The ratio of two quadratic forms over a cone, as a model."""

from abc import abstractmethod
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike

from modalopt.problems.base import Line, Problem
from modalopt_solvers.archive import PathLike, read_arrays, replacing
from modalopt_solvers.arrays import Floats
from modalopt_solvers.clock import Callback
from modalopt_solvers.errors import InputError, check_choice
from modalopt_solvers.export import FORMATS, write_model
from modalopt_solvers.forms.ratio import Ratio
from modalopt_solvers.ratio import formats
from modalopt_solvers.ratio.inputs import as_ratio, checked
from modalopt_solvers.ratio.mirror import recognised_mirror
from modalopt_solvers.ratio.solve import FractionalResult, solve

if TYPE_CHECKING:
    import cvxpy as cp

    from modalopt.problems.linear import NamedVariable, Row

OBJECTIVE = Line("maximize   x'Bx / x'Wx", r"\text{maximize} \quad & \frac{x^\top B x}{x^\top W x}")


class RatioProblem(Problem):
    """What the models that reduce to a `Ratio` share."""

    @abstractmethod
    def ratio(self) -> Ratio:
        """The matrices and constraints that the solver and the certificate see."""

    def refusal(self, row: "Row") -> str | None:
        if row.constant:
            return (
                "the ratio ignores the scale of x, so a constraint may have no constant term; compare "
                "coefficients with each other, as in x[0] >= 0.1 * sum(x)"
            )
        return None

    def solve(  # type: ignore[override]
        self,
        *,
        gap: float = 1e-6,
        time_limit: float | None = 60,
        method: str = "auto",
        seed: int = 0,
        solver: str | None = None,
        callback: Callback | None = None,
    ) -> FractionalResult:
        """Find the global maximum and prove it to the relative `gap`, within `time_limit` seconds.

        `solver` names the cvxpy solver of the Dinkelbach steps or, with the method "pyomo", an outside global
        solver: scip, gurobi or baron. `callback` gets each improvement.
        """
        options = {"gap": gap, "time_limit": time_limit, "method": method, "seed": seed}
        return self._solve(options | {"solver": solver, "callback": callback})

    @abstractmethod
    def _solve(self, options: dict[str, Any]) -> FractionalResult: ...

    def to_cvxpy(self) -> "cp.Problem":
        """The doubly non-negative relaxation. X stands for xx', with x in units that give W a unit diagonal."""
        return formats.to_cvxpy(self.ratio())

    def to_pyomo(self) -> Any:
        """The model itself, as the maximum of z'Bz under z'Wz <= 1 in the same units. See `from_pyomo`."""
        return formats.to_pyomo(self.ratio())

    def from_pyomo(self, model: Any) -> Floats:
        """The x that a solver has left in a model of `to_pyomo`. Nothing checks it."""
        return formats.pyomo_solution(self.ratio(), model)

    def write(self, path: PathLike) -> None:
        """Export by suffix: .npz (for `modalopt solve`), .dat-s (the relaxation), .nl, .lp, .gms or .bar."""
        suffix, ratio = Path(path).suffix, self.ratio()
        check_choice("The file's suffix", suffix, [".npz", ".dat-s", *FORMATS])
        if suffix == ".dat-s":
            formats.write_sdpa(ratio, path)
        elif suffix == ".npz":
            # The format has no free coordinates, so each becomes a difference of two.
            lift = np.hstack([np.eye(len(ratio.B)), -np.eye(len(ratio.B))[:, ~ratio.signed]])
            with replacing(path) as scratch:
                np.savez(
                    scratch,
                    B=lift.T @ ratio.B @ lift,
                    W=lift.T @ ratio.W @ lift,
                    A=ratio.A @ lift,
                    G=ratio.G @ lift,
                )
        else:
            write_model(formats.to_pyomo(ratio), path)

    def _added(self, size: int) -> tuple[Floats, Floats]:
        """The equalities and the inequalities from `subject_to`."""
        rows = self.rows()
        equalities, inequalities = (
            np.array([row.dense(size) for row in rows if row.equality == kind]).reshape(-1, size)
            for kind in (True, False)
        )
        return equalities, inequalities


class FractionalProblem(RatioProblem):
    """Maximise x'Bx / x'Wx subject to x >= 0, `equalities` x = 0 and `inequalities` x >= 0.

    B and W are symmetric and positive semidefinite, of shape (n, n); the constraints have n columns.
    """

    def __init__(
        self,
        B: ArrayLike,
        W: ArrayLike,
        equalities: ArrayLike | None = None,
        inequalities: ArrayLike | None = None,
    ) -> None:
        super().__init__()
        self._B, self._W, self._A, self._G = checked(B, W, equalities, inequalities)

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """From an .npz file with the arrays B and W, and optionally A and G."""
        arrays = read_arrays(path)
        if not {"B", "W"} <= arrays.keys() <= {"B", "W", "A", "G"}:
            raise InputError(
                f"{path} holds the arrays {', '.join(arrays) or '(none)'}. It needs B and W, may have A and G, "
                "and nothing else: save it with numpy.savez(path, B=B, W=W)."
            )
        return cls(arrays["B"], arrays["W"], arrays.get("A"), arrays.get("G"))

    @cached_property
    def x(self) -> "NamedVariable":
        from modalopt.problems.linear import NamedVariable

        return NamedVariable((len(self._B),), "x")

    @property
    def variables(self) -> "tuple[cp.Variable, ...]":
        return (self.x,)

    def statement(self) -> list[Line]:
        lines = [
            Line(f"FractionalProblem: {len(self._B)} coefficients", ""),
            OBJECTIVE,
            Line("x >= 0", r"x \ge 0"),
        ]
        if len(self._A):
            lines.append(Line(f"Ax = 0 ({len(self._A)} rows)", "Ax = 0"))
        if len(self._G):
            lines.append(Line(f"Gx >= 0 ({len(self._G)} rows)", r"Gx \ge 0"))
        return lines

    def ratio(self) -> Ratio:
        A, G = self._added(len(self._B))
        return as_ratio(self._B, self._W, np.vstack([self._A, A]), np.vstack([self._G, G]))

    def _solve(self, options: dict[str, Any]) -> FractionalResult:
        ratio = self.ratio()
        result = solve(ratio, **options, mirror=recognised_mirror(ratio))
        if "x" in vars(self):
            self.x.value = result.x
        return result
