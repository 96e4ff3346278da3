"""The McCormick and RLT relaxation on a box of the simplex, as a Pyomo model that HiGHS solves again and again."""

from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from modalopt_solvers.arrays import Floats
from modalopt_solvers.export import pyomo

ELASTIC = 1e3
"""The price of breaking the products. It keeps the LP of an empty box feasible, so that it has multipliers."""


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
        model.x, model.X, model.slack = pe.Var(axes), pe.Var(self.pairs), pe.Var(within=pe.NonNegativeReals)
        model.M = pe.Param(self.pairs, mutable=True, initialize=0)
        model.lower, model.upper = (pe.Param(axes, mutable=True, initialize=end) for end in (0, 1))
        model.aim = pe.Param(axes, mutable=True, initialize=0)
        model.weight, model.cutoff = (pe.Param(mutable=True, initialize=1) for _ in range(2))

        form = (
            sum((1 + (i != j)) * model.M[i, j] * model.X[i, j] for i, j in self.pairs) + ELASTIC * model.slack
        )
        model.objective = pe.Objective(
            expr=model.weight * form + sum(model.aim[i] * model.x[i] for i in axes)
        )
        model.better = pe.Constraint(expr=form <= model.cutoff)
        model.simplex = pe.Constraint(expr=sum(model.x.values()) == 1)
        model.rlt = pe.Constraint(axes, rule=lambda _, i: sum(self._entry(i, j) for j in axes) == model.x[i])
        # Each factor is a sum of coefficients times x, and a constant. Two bounds make a McCormick inequality.
        factors = [({i: 1}, -model.lower[i]) for i in axes] + [({i: -1}, model.upper[i]) for i in axes]
        factors += [({i: value for i, value in enumerate(row) if value}, 0) for row in rows.tolist()]
        self.products = list(combinations(range(self.factors), 2))
        model.products = pe.Constraint(
            self.products, rule=lambda _, a, b: self._times(factors[a], factors[b]) + model.slack >= 0
        )
        model.squares = pe.ConstraintList()
        for i in axes:
            self.add_square(np.eye(size)[i])

        from pyomo.contrib.appsi.solvers import Highs

        self.solver = Highs()
        self.solver.config.load_solution = False
        self.solver.highs_options = {
            "dual_feasibility_tolerance": 1e-9,
            "primal_feasibility_tolerance": 1e-9,
            "output_flag": False,
        }
        for check in ("update_constraints", "update_vars", "update_named_expressions", "update_objective"):
            setattr(self.solver.update_config, check, False)

    def _entry(self, i: int, j: int) -> Any:
        return self.model.X[min(i, j), max(i, j)]

    def _times(self, first: tuple[dict[int, Any], Any], second: tuple[dict[int, Any], Any]) -> Any:
        (p, c), (q, d), x = first, second, self.model.x
        square = sum(u * v * self._entry(i, j) for i, u in p.items() for j, v in q.items())
        return (
            square + d * sum(u * x[i] for i, u in p.items()) + c * sum(v * x[j] for j, v in q.items()) + c * d
        )

    def add_square(self, v: Floats) -> None:
        """(v'x)^2 >= 0, a tangent of the convex part that holds in every box."""
        terms = dict(enumerate(v.tolist()))
        self.model.squares.add(self._times((terms, 0), (terms, 0)) >= 0)

    def drop_idle_squares(self, keep: int) -> None:
        """All but the last `keep` of those that the last solve did not use."""
        duals = self.solver.get_duals()
        for index in list(self.model.squares)[self.size : -keep]:
            if duals.get(self.model.squares[index]) == 0:
                del self.model.squares[index]

    def set_box(self, matrix: Floats, lower: Floats, upper: Floats) -> None:
        self.model.M.store_values({pair: float(matrix[pair]) for pair in self.pairs})
        self.model.lower.store_values(dict(enumerate(lower.tolist())))
        self.model.upper.store_values(dict(enumerate(upper.tolist())))

    def bound(self) -> Solution | None:
        value = self._solve(np.zeros(self.size))
        if value is None:
            return None
        primals, duals = self.solver.get_primals(), self.solver.get_duals()
        moments, products = np.zeros((self.size, self.size)), np.zeros((self.factors, self.factors))
        for i, j in self.pairs:
            moments[i, j] = moments[j, i] = primals[self.model.X[i, j]]
        for a, b in self.products:
            products[a, b] = products[b, a] = max(duals[self.model.products[a, b]], 0) / 2
        return Solution(value, moments.sum(axis=1), moments, products)

    def extreme(self, axis: int, sign: int) -> float | None:
        """The least (sign 1) or the greatest (sign -1) coordinate of a point that could pass the level."""
        value = self._solve(sign * np.eye(self.size)[axis])
        return None if value is None else sign * value

    def _solve(self, aim: Floats) -> float | None:
        self.model.aim.store_values(dict(enumerate(aim.tolist())))
        self.model.weight, self.model.cutoff = (0, 0) if aim.any() else (1, 1e9)
        results = self.solver.solve(self.model)
        return (
            float(results.best_feasible_objective)
            if results.termination_condition.name == "optimal"
            else None
        )
