"""Least squares in the Mallows distance: Dias and Brito's DSD model, with a free intercept.

With u = a - b and v = a + b, the score is u times the even parts of the quantile functions plus v times their
odd parts, under |u| <= v. The two parts and the overall mean are orthogonal, so each has its own squares.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import sparse
from scipy.linalg import block_diag, solve_triangular

from modalopt.data.column import Column
from modalopt.data.packing import pack
from modalopt.data.points import is_points
from modalopt.data.table import ModalTable
from modalopt.discriminant.coordinates import Classes
from modalopt.geometry.scatter import ClassMoments
from modalopt.problems.base import Line
from modalopt.problems.quadratic import Added, Formulation, QuadraticProblem, power_of_two
from modalopt.regression.model import Regression, shifted
from modalopt.regression.response import split_response
from modalopt_solvers.arrays import Array, Bools, Floats, Ints
from modalopt_solvers.convex.quadratic import QuadraticResult
from modalopt_solvers.forms.polyhedron import Polyhedron
from modalopt_solvers.forms.quadratic import Quadratic

if TYPE_CHECKING:
    import cvxpy as cp

    from modalopt.problems.linear import NamedVariable


@dataclass(frozen=True, eq=False, kw_only=True)
class RegressionResult(QuadraticResult):
    """`x` is (a, b, intercept). The coefficients are also in `a` and `b`, by the predictors' names."""

    a: Mapping[str, float] = field(default_factory=dict)
    b: Mapping[str, float] = field(default_factory=dict)
    intercept: float = np.nan
    fit_index: float = np.nan
    """1 less the value over the responses' summed squared distances to their overall mean."""
    model: Regression | None = field(default=None, repr=False)


class RegressionProblem(QuadraticProblem):
    """The fit intercept + sum_j a_j Q_j(t) - b_j Q_j(1 - t), with a, b >= 0, that is nearest to the response.

    `response` names a variable of `table`, whose other variables are the predictors, or is a table of one.
    """

    def __init__(self, table: ModalTable, response: str | ModalTable) -> None:
        super().__init__()
        self.table, self.response = split_response(table, response)
        self._named = self.table.shape != table.shape

    @cached_property
    def variables(self) -> "tuple[NamedVariable, ...]":
        from modalopt.problems.linear import NamedVariable

        a, b = (NamedVariable(self.table.shape[1:], name, self.table.variables) for name in "ab")
        return a, b, NamedVariable((), "intercept")

    @property
    def a(self) -> "NamedVariable":
        """The coefficients of the quantile functions, by variable name or position."""
        return self.variables[0]

    @property
    def b(self) -> "NamedVariable":
        """The coefficients of the mirrored quantile functions."""
        return self.variables[1]

    @property
    def intercept(self) -> "cp.Variable":
        return self.variables[2]

    @property
    def size(self) -> int:
        return 2 * self.table.shape[1] + 1

    def implied(self) -> tuple[Bools, Ints]:
        return np.arange(self.size) < self.size - 1, np.zeros((0, 2), np.int64)

    def statement(self) -> list[Line]:
        n, p = self.table.shape
        return [
            Line(f"RegressionProblem: {self.response.variables[0]} on {p} variables, {n} units", ""),
            Line(
                "minimize   sum_i d^2(y_i, intercept + sum_j a_j Q_ij(t) - b_j Q_ij(1 - t))",
                r"\text{minimize} \quad & \sum_i d^2 \Big(y_i, \text{intercept} + "
                r"\sum_j a_j Q_{ij}(t) - b_j Q_{ij}(1 - t) \Big)",
            ),
            Line("a, b >= 0", r"a, b \ge 0"),
        ]

    def solve(self, **options: Any) -> RegressionResult:
        """Takes the options of `QuadraticProblem.solve`."""
        return super().solve(**options)  # type: ignore[return-value]

    @cached_property
    def _factors(self) -> tuple[Floats, Floats, Floats, Floats]:
        """Matrices whose columns have the inner products of the even parts, about the overall means, and of
        the odd parts; those means; and the norm of each variable's rounding. The response comes last."""
        columns, n = (*self.table.columns, *self.response.columns), len(self.table)
        both = replace(self.table, columns=columns, variables=("",) * len(columns))
        noise = np.sqrt(n) * Classes(both, np.zeros(n, np.int64)).noise
        origins = np.array([column.means().mean() for column in columns])
        near = [shifted(column, -origin) for column, origin in zip(columns, origins, strict=True)]
        means, shapes = np.column_stack([column.means() for column in near]), []
        for column, own in zip(near, means.T, strict=True):
            first = column.take(np.zeros(1, np.int64))
            zero = replace(first, lower=0 * first.lower, upper=0 * first.upper)
            shapes.append(Column.concatenate([shifted(column, -np.repeat(own, column.counts)), zero]))
        # With a unit of zeros in a class of its own, the between part gives the products about 0.
        padded = ModalTable(tuple(shapes), ("",) * (n + 1), both.variables)
        between, within = ClassMoments(padded, np.arange(n + 1) == n).scatter()
        even, odd = (_root(gram, noise) for gram in within + (n + 1) * between)
        # The cells' means are factored directly, since nearly collinear points lose their digits in products.
        even = _triangle(np.vstack([means - means.mean(axis=0), even]))
        even *= np.linalg.norm(even, axis=0) > noise
        return even, odd, origins + means.mean(axis=0), noise

    def formulate(self, added: Added, whole: bool) -> Formulation:
        (even, odd, means, noise), (n, p) = self._factors, self.table.shape
        points = np.flatnonzero(~odd[:, :p].any(axis=0))
        even, spanning, shares = _points_first(even, points, noise)
        unit = power_of_two(np.hypot(np.linalg.norm(even[:, p]), np.linalg.norm(odd[:, p])))
        factor = block_diag(even[:, :p], odd[:, :p], np.sqrt(n))
        sizes = np.linalg.norm(factor, axis=0)
        # A part that is 0 takes the unit of the variable's other part, and u needs no larger unit than v.
        twins = np.r_[sizes[p:-1], sizes[:p], 0]
        units = unit / power_of_two(np.where(sizes > 0, sizes, twins))
        units[:p] = np.where(np.isin(np.arange(p), points), units[:p], np.minimum(units[:p], units[p:-1]))
        back, factor, signed = np.diag(units), factor * units, np.ones(p, bool)
        # A repeat's coordinate trades it for the points that it repeats, which leaves the fit as it is.
        factor[:, repeats := np.setdiff1d(points, spanning)] = 0
        if np.isin(added.used, np.r_[points, p + points, 2 * p]).any():
            back[np.ix_(spanning, repeats)] = -shares[np.ix_(spanning, repeats)] * units[repeats]
        else:
            # Nothing bounds a point's u, so repeats can go and the rest can be made orthogonal.
            signed[points], back[:, np.r_[points, p + points]] = False, 0
            lead = np.eye(len(spanning)) * unit
            back[np.ix_(spanning, spanning)] = solve_triangular(even[: len(lead), spanning], lead)
            factor[: len(lead), spanning] = lead
        u, v, level = back[:p], back[p:-1], back[-1]
        shifts = means[:p] @ u
        shifts *= np.sqrt(n) * np.abs(shifts) > 4 * noise[:p] @ np.abs(u)
        readout = np.vstack([(v + u) / 2, (v - u) / 2, level - shifts])
        signs = readout[:-1][np.tile(signed, 2)]
        signs /= power_of_two(np.abs(signs).max(axis=1, keepdims=True))
        target, explained = np.r_[even[:, p], odd[:, p], 0], factor.any(axis=1)
        problem = Quadratic(
            float(np.square(target[~explained]).sum()),
            np.zeros(2 * p + 1),
            np.zeros(2 * p + 1),
            sparse.csr_array(factor[explained]),
            target[explained],
            Polyhedron(sparse.csr_array(signs), np.zeros(len(signs)), np.zeros(len(signs), bool)),
        )
        # Odd parts all rise, so raising every v raises the slope along each, which a >= 0 and b >= 0 share.
        step = np.r_[np.zeros(p), np.ones(p), 0]
        slopes = np.maximum(factor.T @ (factor @ step), 0)[p:-1][signed]
        inward = step, np.tile(slopes, 2) / (signs @ step)
        return Formulation(
            problem, sparse.csr_array(readout), np.r_[np.zeros(2 * p), means[p]], inward=inward
        )

    def account(self) -> tuple[dict[str, Any], dict[str, Array]]:
        (name,) = self.response.variables
        variables = [*self.table.variables, *[name] * self._named]
        notes = {"model": "regression", "variables": variables, "response": name, "units": self.table.units}
        return notes, {} if self._named else pack(self.response.columns)

    def fitted(self, x: Floats, formulation: Formulation) -> Regression:
        """The model that a point of the QP stands for."""
        means = self._factors[2]
        a, b = np.split((formulation.readout @ x)[:-1], 2)
        a, b = np.maximum(a, 0) + np.maximum(-b, 0), np.maximum(b, 0) + np.maximum(-a, 0)
        a, b = a * (a > 1e-14 * b), b * (b > 1e-14 * a)
        level = float(means[-1] + formulation.readout[-1, -1] * x[-1])
        names, (response,) = self.table.variables, self.response.variables
        return Regression(
            names, response, a, b, means[:-1], level, self.table.recipe, is_points(self.table.columns)
        )

    @property
    def total(self) -> float:
        """The responses' summed squared distances to their overall mean."""
        even, odd, _, _ = self._factors
        return float(np.square(even[:, -1]).sum() + np.square(odd[:, -1]).sum())

    def magnified_rounding(self, model: Regression) -> float:
        """How far the rounding in the predictors can move the fit, as a share of the responses' spread."""
        noise = self._factors[3][:-1]
        return float((model.a + model.b) @ noise / np.sqrt(self.total)) if self.total else 0.0

    def interpret(self, result: QuadraticResult, formulation: Formulation) -> RegressionResult:
        if result.x is None:
            return RegressionResult(**vars(result))
        model = self.fitted(result.x, formulation)
        return RegressionResult(
            **vars(result) | {"x": np.r_[model.a, model.b, model.intercept]},
            **model.coefficients(),
            fit_index=explained_share(result.value, self.total),
            model=model,
        )


def explained_share(misfit: float, total: float) -> float:
    """1 less the misfit over the total. Against a total of 0, that is 1 for a perfect fit and 0 for any other."""
    return 1 - misfit / total if total else float(misfit == 0)


def _triangle(matrix: Floats) -> Floats:
    """The R of its QR factorisation, with no negative entry on the diagonal."""
    triangle = np.asarray(np.linalg.qr(matrix, mode="r"), float)
    return np.asarray(triangle * np.where(triangle.diagonal() < 0, -1, 1)[:, None])


def _root(gram: Floats, noise: Floats) -> Floats:
    """A triangle whose columns have these inner products, with zeros for those no larger than their noise."""
    sizes = np.sqrt(np.maximum(gram.diagonal(), 0))
    kept, root = sizes > noise, np.zeros(gram.shape)
    values, vectors = np.linalg.eigh(gram[kept][:, kept] / sizes[kept] / sizes[kept, None])
    root[: len(values), kept] = np.sqrt(np.maximum(values, 0))[:, None] * vectors.T * sizes[kept]
    return _triangle(root)


def _points_first(even: Floats, points: Ints, noise: Floats) -> tuple[Floats, Ints, Floats]:
    """`even`, turned so that its first rows hold the point variables; those of them that span the others to
    rounding; and the others' coefficients on those, by column, with the rounding taken out."""
    spanning, sizes, shares = points[:0], np.linalg.norm(even, axis=0), np.zeros((len(noise), len(noise)))
    for j in points:
        found = np.linalg.lstsq(even[:, spanning] / sizes[spanning], even[:, j])[0] / sizes[spanning]
        rounding = 4 * (noise[j] + np.abs(found) @ noise[spanning])
        if np.linalg.norm(even[:, j] - even[:, spanning] @ found) > rounding:
            spanning = np.append(spanning, j)
        else:
            digits, exponents = np.frexp(found * (np.abs(found) * sizes[spanning] > rounding))
            shares[spanning, j] = np.ldexp(np.round(digits * 2**44), exponents - 44)
    order = np.r_[spanning, np.setdiff1d(np.arange(len(noise)), spanning)]
    return _triangle(even[:, order])[:, np.argsort(order)], spanning, shares
