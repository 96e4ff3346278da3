"""The linear discriminant function for distributions, as a model."""

import time
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from modalopt.data.labels import encode_labels
from modalopt.data.table import ModalTable
from modalopt.discriminant.coordinates import Classes, Coordinates, Groups
from modalopt.problems.base import Line
from modalopt.problems.fractional import OBJECTIVE, RatioProblem
from modalopt_solvers.arrays import Floats, as_amount
from modalopt_solvers.forms.ratio import Ratio
from modalopt_solvers.ratio.inputs import cone_as_meant
from modalopt_solvers.ratio.solve import FractionalResult, solve

if TYPE_CHECKING:
    import cvxpy as cp

    from modalopt.problems.linear import NamedVariable


@dataclass(frozen=True, eq=False, kw_only=True)
class DiscriminantResult(FractionalResult):
    """`x` is (a, b). The same coefficients are in `a` and `b` by the variables' names."""

    a: Mapping[str, float] = field(repr=False)
    b: Mapping[str, float] = field(repr=False)
    groups: tuple[tuple[str, ...], ...] = field(repr=False)
    """The classes that the function tells apart. Those in one group count as one."""


class DiscriminantProblem(RatioProblem):
    """The score sum_j a_j Q_j(t) - b_j Q_j(1 - t), with a, b >= 0, whose classes lie furthest apart.

    It maximises the ratio of the scores' between-class to their within-class inertia, over all classes.
    `labels` has one entry per unit, maps unit names to labels, or names an annotation of the table.
    `ridge` adds that multiple of each coefficient's total scatter to the diagonal of W.
    """

    def __init__(self, table: ModalTable, labels: Any, *, ridge: float = 0) -> None:
        super().__init__()
        self.labels, codes = encode_labels(labels, table)
        self.table, self.ridge, self.classes = table, as_amount(ridge, "ridge"), Classes(table, codes)
        self.groups: Groups = [[code] for code in range(len(self.labels))]
        self._earlier: list[Floats] = []

    def variant(
        self,
        *,
        groups: Groups | None = None,
        ridge: float | None = None,
        after: DiscriminantResult | None = None,
    ) -> Self:
        """A problem on the same moments and constraints: between other `groups` of positions in `labels`, with
        another `ridge`, or uncorrelated with the function that this problem gave in `after`."""
        other = object.__new__(type(self))
        vars(other).update(vars(self), constraints=list(self.constraints))
        other.groups = groups or self.groups
        other.ridge = self.ridge if ridge is None else as_amount(ridge, "ridge")
        other._earlier = self._earlier + ([after.certificate.arrays["x"]] if after else [])
        return other

    @cached_property
    def a(self) -> "NamedVariable":
        """The coefficients of the quantile functions, by variable name or position."""
        return self._variable("a")

    @cached_property
    def b(self) -> "NamedVariable":
        """The coefficients of the mirrored quantile functions."""
        return self._variable("b")

    def _variable(self, name: str) -> "NamedVariable":
        from modalopt.problems.linear import NamedVariable

        return NamedVariable(self.table.shape[1:], name, self.table.variables)

    @property
    def variables(self) -> "tuple[cp.Variable, ...]":
        return self.a, self.b

    def statement(self) -> list[Line]:
        n, p = self.table.shape
        ridge = f", ridge {self.ridge:g}" if self.ridge else ""
        return [
            Line(f"DiscriminantProblem: {n} units, {p} variables, {len(self.groups)} classes{ridge}", ""),
            OBJECTIVE,
            Line("x = (a, b) >= 0", r"x = (a, b) \ge 0"),
            *[Line("x'(B + W) x_s = 0 for each earlier x_s", r"x^\top (B + W) x_s = 0")]
            * bool(self._earlier),
        ]

    def ratio(self) -> Ratio:
        return self._formulate()[0].problem

    def from_pyomo(self, model: Any) -> Floats:
        return self._formulate()[0].coefficients(super().from_pyomo(model))

    def _formulate(self) -> tuple[Coordinates, dict[str, Any]]:
        """The coordinates, and the arrays from which `verify` makes them again."""
        A, G = cone_as_meant(*self._added(2 * self.table.shape[1]))
        coordinates = Coordinates.of(self.classes, self.groups, A, G, self.ridge)
        earlier = np.reshape(self._earlier, (-1, len(coordinates.source)))
        arrays = {"model_A": A, "model_G": G, "earlier": earlier, "ridge": np.array(self.ridge)}
        if len(coordinates.shifts):
            arrays |= {"shifts": coordinates.shifts, "orthogonal": coordinates.basis}
        return coordinates.uncorrelated_with(earlier), arrays

    def solve(self, **options: Any) -> DiscriminantResult:
        """Takes the options of `FractionalProblem.solve`."""
        return super().solve(**options)  # type: ignore[return-value]

    def _solve(self, options: dict[str, Any]) -> DiscriminantResult:
        started = time.monotonic()
        coordinates, arrays = self._formulate()
        result = solve(
            coordinates.problem, **options, started=started, rounded=True, mirror=coordinates.mirror
        )
        x, a, b = None, {}, {}
        if result.x is not None:
            arrays["x"] = result.x if self.constraints or self._earlier else coordinates.oriented(result.x)
            x = coordinates.coefficients(arrays["x"])
            a, b = (dict(zip(self.table.variables, half.tolist(), strict=True)) for half in np.split(x, 2))
            for name in {"a", "b"} & vars(self).keys():
                vars(self)[name].value = np.split(x, 2)[name == "b"]
        groups = tuple(tuple(str(self.labels[code]) for code in group) for group in self.groups)
        notes = {
            "model": "discriminant",
            "variables": list(self.table.variables),
            "groups": list(map(list, groups)),
        }
        notes["classes"] = [str(label) for label in self.labels]
        certificate = replace(result.certificate, arrays={**result.certificate.arrays, **arrays}, notes=notes)
        fields: dict[str, Any] = vars(result) | {"x": x, "certificate": certificate}
        return DiscriminantResult(**fields, a=a, b=b, groups=groups)
