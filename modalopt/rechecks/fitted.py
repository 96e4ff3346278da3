"""Confirm that a fitted model is the one that a certificate proves.

All that decides a model's predictions is compared with what the certified solution and the data give. The
exceptions are the seed that breaks exact ties, and a user's free choices, which the verdict states. This module has
the steps that all kinds of model share.
"""

from abc import ABC, abstractmethod
from dataclasses import replace
from typing import Generic, TypeVar, cast

import numpy as np

from modalopt.data.table import ModalTable
from modalopt.fitted.model import FittedModel
from modalopt.geometry.scatter import cell_means
from modalopt.rechecks.account import Account
from modalopt.rechecks.notes import distrusting
from modalopt_solvers.arrays import EPS, Floats
from modalopt_solvers.checker import Verdict
from modalopt_solvers.checker.tree import demand

SAME = 1e-6
"""Two models are the same if they differ by less than this share of the spread of what they compute."""
ROUNDING = 64 * EPS
"""They may also differ by this share of the terms that they add up, which matters where those cancel."""

Model = TypeVar("Model", bound=FittedModel)


class Confirming(ABC, Generic[Model]):
    """What an `Account` adds if its solution can be a fitted model."""

    model_class: type[Model]

    @property
    @abstractmethod
    def predictors(self) -> tuple[str, ...]:
        """The variables that the model must have, in order."""

    @abstractmethod
    def confirm(self, model: Model, verdict: Verdict, table: ModalTable) -> None:
        """Reject a model that is not the solution in this valid verdict. `table` holds only the predictors."""

    def choices(self, model: Model) -> list[str]:
        """Lines for what changes the model's predictions, but follows neither from the data nor from the proof."""
        return []


def confirmed(model: FittedModel, account: Account, verdict: Verdict, table: ModalTable) -> Verdict:
    """The account's valid `verdict` on the data, with the further claim that `model` is its solution."""
    demand(
        isinstance(account, Confirming) and isinstance(model, account.model_class),
        "the model is of another kind than the certificate",
    )
    confirming = cast(Confirming[FittedModel], account)
    demand(model.variables == confirming.predictors, "the model has other variables")
    first = verdict.parts[0] if verdict.parts else verdict
    demand(first.solution != {}, "the certificate holds no solution")
    data = table.select(variables=[table.variables.index(name) for name in confirming.predictors])
    with distrusting():
        confirming.confirm(model, verdict, data)

    lines = [verdict.claim, "the given model is the certified solution", *confirming.choices(model)]
    if model.recipe is not None and data.recipe is None:
        lines.append(
            "not checked: the model's recipe for raw rows, since the data did not come from raw rows"
        )
    elif model.recipe is not None:
        demand(model.recipe == data.recipe, "the model aggregates raw rows in another way than the data were")
    return replace(
        verdict, claim="\n".join(lines), reason=f"{verdict.reason}; the model is the certified one"
    )


def demand_centred(centre: Floats, table: ModalTable, weights: Floats | None = None) -> None:
    """A model subtracts its centre from the data, which a far one would round away.

    Leave out the units of weight 0, which would widen the variables' ranges.
    """
    cells = cell_means(table)
    rough = np.average(cells, axis=0, weights=weights)  # The rounding errors of equal values add up.
    means = rough + np.average(cells - rough, axis=0, weights=weights)
    allowed = SAME * variable_ranges(table) + ROUNDING * np.abs(means)
    demand(np.abs(centre - means) <= allowed, "the model has another centre")


def certified_coefficients(verdict: Verdict) -> Floats:
    """(a, b), from a verdict that has them by name."""
    return np.array([*verdict.solution["a"].values(), *verdict.solution["b"].values()])


def variable_ranges(table: ModalTable) -> Floats:
    """Each variable's range or, for a constant one, its size or 1: new data may differ there."""
    ranges = []
    for column in table.columns:
        width = column.upper.max() - column.lower.min()
        ranges.append(width or abs(column.lower[0]) or 1)
    return np.array(ranges)
