"""The McCormick and RLT relaxation on a box of the simplex, as a Pyomo model that HiGHS solves again and again."""

from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from modalopt_solvers.arrays import Floats
from modalopt_solvers.export import pyomo

ELASTIC = 1e3
"""The price of breaking the products. It keeps the LP of an empty box feasible, so that it has multipliers."""
FEASIBILITY = 1e-9
"""HiGHS's tolerance. Its default of 1e-7 would use up much of the usual gap."""
NO_CUTOFF = 1e9
"""Far above any value of the form on the simplex. The constraint stays in the LP, so that its basis stays valid."""


class _Affine(NamedTuple):
    """The sum of coefficients times x, plus a constant. Either may hold Pyomo's parameters."""

    coefficients: dict[int, Any]
    constant: Any = 0


class Solution(NamedTuple):
    value: float
    x: Floats
    moments: Floats
    products: Floats
    """The symmetric N for which M - F'NF is a sum of squares plus `value` times 11', where the rows of F are
    x_i - lower_i sum(x), then upper_i sum(x) - x_i, then the cone's rows."""


class LinearRelaxation:
    """Minimise <M, X>, where X stands for xx' with sum(x) = 1, lower <= x <= upper and `rows` x >= 0."""

    def __init__(self, size: int, rows: Floats) -> None:
        pe, axes = pyomo(), range(size)
        self.pairs = [(i, j) for i in axes for j in axes if i <= j]
        self.size, self.factors = size, 2 * size + len(rows)
        model = self.model = pe.ConcreteModel()
        model.x = pe.Var(axes)
        model.X = pe.Var(self.pairs)
        model.slack = pe.Var(within=pe.NonNegativeReals)
        model.M = pe.Param(self.pairs, mutable=True, initialize=0)
        model.lower = pe.Param(axes, mutable=True, initialize=0)
        model.upper = pe.Param(axes, mutable=True, initialize=1)
        # One objective serves both to bound the form and, under a cutoff on it, to tighten the box.
        model.aim = pe.Param(axes, mutable=True, initialize=0)
        model.weight = pe.Param(mutable=True, initialize=1)
        model.cutoff = pe.Param(mutable=True, initialize=1)

        terms = ((1 if i == j else 2) * model.M[i, j] * model.X[i, j] for i, j in self.pairs)
        form = sum(terms) + ELASTIC * model.slack
        model.objective = pe.Objective(
            expr=model.weight * form + sum(model.aim[i] * model.x[i] for i in axes)
        )
        model.better = pe.Constraint(expr=form <= model.cutoff)
        model.simplex = pe.Constraint(expr=sum(model.x.values()) == 1)
        model.rlt = pe.Constraint(axes, rule=lambda _, i: sum(self._entry(i, j) for j in axes) == model.x[i])
        # Each factor is at least 0, and so is the product of two. Two bounds make a McCormick inequality.
        factors = [_Affine({i: 1}, -model.lower[i]) for i in axes]
        factors += [_Affine({i: -1}, model.upper[i]) for i in axes]
        factors += [_Affine({i: value for i, value in enumerate(row) if value}) for row in rows.tolist()]
        self.products = list(combinations(range(self.factors), 2))
        model.products = pe.Constraint(
            self.products, rule=lambda _, a, b: self._times(factors[a], factors[b]) + model.slack >= 0
        )
        model.squares = pe.ConstraintList()
        for i in axes:
            self.add_square(np.eye(size)[i])
        self.solver = _persistent_highs()

    def _entry(self, i: int, j: int) -> Any:
        return self.model.X[min(i, j), max(i, j)]

    def _times(self, first: _Affine, second: _Affine) -> Any:
        """The product, with X in the place of xx'."""
        left, right = first.coefficients.items(), second.coefficients.items()
        quadratic = sum(u * v * self._entry(i, j) for i, u in left for j, v in right)
        left_linear = sum(u * self.model.x[i] for i, u in left)
        right_linear = sum(v * self.model.x[j] for j, v in right)
        constant = first.constant * second.constant
        return quadratic + second.constant * left_linear + first.constant * right_linear + constant

    def add_square(self, v: Floats) -> None:
        """(v'x)^2 >= 0, a tangent of the convex part that holds in every box."""
        linear = _Affine(dict(enumerate(v.tolist())))
        self.model.squares.add(self._times(linear, linear) >= 0)

    def drop_idle_squares(self, keep: int) -> None:
        """Drop the tangents that the last solve did not use, except for the newest `keep`."""
        duals = self.solver.get_duals()
        for index in list(self.model.squares)[self.size : -keep]:
            if duals.get(self.model.squares[index]) == 0:
                del self.model.squares[index]

    def set_box(self, matrix: Floats, lower: Floats, upper: Floats) -> None:
        self.model.M.store_values({pair: float(matrix[pair]) for pair in self.pairs})
        self.model.lower.store_values(dict(enumerate(lower.tolist())))
        self.model.upper.store_values(dict(enumerate(upper.tolist())))

    def bound(self) -> Solution | None:
        """The least value of the form on the box, or None if HiGHS fails."""
        value = self._solve(np.zeros(self.size), weight=1, cutoff=NO_CUTOFF)
        if value is None:
            return None
        primals, duals = self.solver.get_primals(), self.solver.get_duals()
        moments = np.zeros((self.size, self.size))
        for i, j in self.pairs:
            moments[i, j] = moments[j, i] = primals[self.model.X[i, j]]
        products = np.zeros((self.factors, self.factors))
        for a, b in self.products:
            products[a, b] = products[b, a] = max(duals[self.model.products[a, b]], 0) / 2
        return Solution(value, moments.sum(axis=1), moments, products)

    def extreme(self, axis: int, sign: int) -> float | None:
        """The least (sign 1) or the greatest (sign -1) coordinate of a point that could pass the threshold."""
        value = self._solve(sign * np.eye(self.size)[axis], weight=0, cutoff=0)
        return None if value is None else sign * value

    def _solve(self, aim: Floats, weight: float, cutoff: float) -> float | None:
        self.model.aim.store_values(dict(enumerate(aim.tolist())))
        self.model.weight = weight
        self.model.cutoff = cutoff
        results = self.solver.solve(self.model)
        if results.termination_condition.name != "optimal":
            return None
        return float(results.best_feasible_objective)


def _persistent_highs() -> Any:
    """HiGHS, told that only parameters change between solves, and that constraints only come and go."""
    from pyomo.contrib.appsi.solvers import Highs

    solver = Highs()
    solver.config.load_solution = False
    solver.highs_options = {
        "dual_feasibility_tolerance": FEASIBILITY,
        "primal_feasibility_tolerance": FEASIBILITY,
        "output_flag": False,
    }
    solver.update_config.update_constraints = False
    solver.update_config.update_vars = False
    solver.update_config.update_named_expressions = False
    solver.update_config.update_objective = False
    return solver
