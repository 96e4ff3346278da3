"""The claim of a convex QP: a feasible point near x has the value, and weak duality gives the bound.

For any z, |s|^2 >= 2 z's - z'z, and for multipliers y of the right signs, y'(Ax + b) >= 0 at every feasible x.
So with r = 2 F'z - A'y, the objective is at least

    constant - 2 z't - z'z - y'(Ac + b) + sum_i [d_i (x_i - c_i)^2 + r_i (x_i - c_i)].

Each term of the sum is at least -r_i^2 / 4 d_i. Where d_i is 0, r_i must be exactly 0.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from modalopt_solvers.arrays import Array, Bools, Floats
from modalopt_solvers.certificate import Certificate, Node
from modalopt_solvers.checker import wording
from modalopt_solvers.checker.arithmetic import Enclosure
from modalopt_solvers.checker.polyhedron import Polyhedron, read_sparse, stored, times
from modalopt_solvers.checker.ratio import NEAR
from modalopt_solvers.checker.rational import Rational
from modalopt_solvers.checker.tree import Arrays, demand, leaf_bounds, read, read_multipliers
from modalopt_solvers.checker.verdict import Findings


@dataclass(frozen=True, eq=False)
class Quadratic:
    """Minimise constant + sum_i d_i (x_i - c_i)^2 + |F (x - c) - t|^2 over the polyhedron `feasible`.

    d is `diagonal`, c is `centre`, F is `factor` and t is `target`. The constant and d are at least 0.
    """

    constant: float
    diagonal: Floats
    centre: Floats
    factor: sparse.csr_array
    target: Floats
    feasible: Polyhedron

    @classmethod
    def read(cls, arrays: Arrays) -> Self:
        centre, target, b = (read(arrays, name, None) for name in ("centre", "target", "constants"))
        equality = read(arrays, "equality", len(b), dtype=np.bool_)
        return cls(
            float(read_multipliers(arrays, "constant")),
            read_multipliers(arrays, "diagonal", len(centre)),
            centre,
            read_sparse(arrays, "factor", len(target), len(centre)),
            target,
            Polyhedron(read_sparse(arrays, "rows", len(b), len(centre)), b, equality),
        )

    def arrays(self) -> dict[str, Array]:
        return {
            "constant": np.array(self.constant, float),
            "diagonal": self.diagonal,
            "centre": self.centre,
            "target": self.target,
            "constants": self.feasible.constants,
            "equality": self.feasible.equality,
            **stored("factor", self.factor),
            **stored("rows", self.feasible.rows),
        }

    @property
    def zero_level(self) -> float:
        """Gaps are relative to the value, or to this if it is larger: a millionth of the data's squares."""
        return 1e-6 * float(self.constant + self.target @ self.target + self.diagonal @ self.centre**2)


def check(certificate: Certificate, number: type[Enclosure]) -> Findings:
    """The value is recomputed. The bound is the stated one, which the proof must reach."""
    problem, value, solution = Quadratic.read(certificate.arrays), np.inf, {}
    if "x" in certificate.arrays:
        value, point = attained(problem, read(certificate.arrays, "x", len(problem.centre)), number)
        solution = {"x": point.tolist()}
    check_figures(certificate, value, proven(problem, certificate.proof, number), problem.zero_level)
    return Findings(value, certificate.bound, problem.zero_level, solution, _stated(problem))


def _stated(problem: Quadratic) -> list[str]:
    rows, columns = problem.feasible.rows.shape
    return [
        f"minimise a constant plus a sum of squares in {wording.counted(columns, 'variable')}, "
        f"under {wording.counted(rows, 'linear constraint')}",
        f"with the certificate's constant {wording.number(problem.constant)} and its matrices "
        f"({wording.fingerprint(*problem.arrays().values())})",
    ]


def check_figures(certificate: Certificate, value: float, bound: float, floor: float) -> None:
    """Compare the figures that a minimisation states with those that were found."""
    close = np.isfinite(value) and abs(value - certificate.value) <= NEAR * max(value, floor)
    demand(
        close or value == certificate.value, f"the solution's value is {value!r}, not {certificate.value!r}"
    )
    demand(certificate.bound <= bound, f"the proof gives the bound {bound!r}, not {certificate.bound!r}")
    demand(certificate.bound <= certificate.value, "the value lies beyond the bound")


def attained(problem: Quadratic, x: Floats, number: type[Enclosure]) -> tuple[float, Floats]:
    """The objective at an exactly feasible point near x, and that point rounded to floats."""
    exact, feasible = problem.feasible.point_near(x, np.ones(len(x)))
    near = np.all(np.abs(exact.mid - x) <= NEAR * np.abs(x).max(initial=1))
    demand(feasible and near, "no exactly feasible point lies near the solution")
    step = number.of(exact - problem.centre)
    misfit = times(problem.factor, step) - problem.target
    value = (step * problem.diagonal) @ step + misfit @ misfit + problem.constant
    demand(np.isfinite(value.upper), "the solution's value is not finite")
    if (
        value.upper - value.lower > NEAR / 4 * max(float(value.mid), problem.zero_level)
        and number is not Rational
    ):
        return attained(problem, x, Rational)
    return float(value.mid), exact.mid


def proven(problem: Quadratic, proof: Node, number: type[Enclosure]) -> float:
    """The lower bound that a proof gives, which is infinite if no point is feasible."""
    leaves = {
        "open": lambda *_: problem.constant,
        "dual": lambda _, arrays: _dual(problem, arrays, number),
        "farkas": lambda _, arrays: _farkas(problem.feasible, arrays),
    }
    return min(leaf_bounds(proof, problem, {}, leaves))


def _dual(problem: Quadratic, arrays: Arrays, number: type[Enclosure]) -> float:
    rows, curved = problem.feasible, problem.diagonal > 1e-14 * problem.diagonal.max(initial=0)
    y = read(arrays, "multipliers", len(rows.constants))
    z = problem.factor @ (read(arrays, "point", len(curved)) - problem.centre) - problem.target
    demand(np.isfinite(z), "the dual point is too large")
    slopes = sparse.hstack([problem.factor.T, -rows.rows.T], format="csr")
    signed = np.r_[np.zeros(len(z), bool), ~rows.equality]
    both = number.of(_balanced(slopes[~curved], np.r_[2 * z, y], signed))
    r, half, multipliers = times(slopes[curved], both), both[: len(z)] * 0.5, both[len(z) :]
    slack = times(rows.rows, number.of(problem.centre)) + rows.constants
    loss = half @ (half + problem.target + problem.target) + multipliers @ slack
    loss = loss + (r * np.nextafter(0.25 / problem.diagonal[curved], np.inf)) @ r
    return float((-loss + problem.constant).lower)


def _farkas(rows: Polyhedron, arrays: Arrays) -> float:
    """If A'y = 0 and y'b < 0, then y'(Ax + b) < 0 for every x."""
    y = _balanced(rows.rows.T.tocsr(), read(arrays, "multipliers", len(rows.constants)), ~rows.equality)
    demand((y @ rows.constants).values < 0, "the multipliers show no contradiction")
    return np.inf


def _balanced(equations: sparse.csr_array, given: Floats, signed: Bools) -> Rational:
    """Multipliers that are at least 0 where `signed`, and on which `equations` vanish. Any such are valid."""
    rows = sparse.vstack([equations, sparse.eye_array(len(given), format="csr")[signed]], format="csr")
    cone = Polyhedron(rows, np.zeros(rows.shape[0]), np.arange(rows.shape[0]) < equations.shape[0])
    free = 1 / (np.abs(equations[:, ~signed].data).max(initial=0) or 1)
    exact, balanced = cone.point_near(given, np.where(signed, np.where(given > 0, 16, 0.5), free))
    demand(balanced, "the multipliers do not balance")
    return exact
