"""What the saved kinds of model share: how new data becomes units like those that they were fitted on."""

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from modalopt.data.points import check_not_points
from modalopt.data.recipe import Recipe
from modalopt.data.table import ModalTable
from modalopt.geometry.metric import aligned
from modalopt_solvers import archive
from modalopt_solvers.arrays import Array
from modalopt_solvers.errors import InputError

MODEL_VERSION = 2
"""Of the file format. Version 1 has no recipe."""


class FittedModel:
    """A model of `variables`. Its `recipe` is that of the table that it was fitted on."""

    if TYPE_CHECKING:

        @property
        def variables(self) -> tuple[str, ...]: ...
        @property
        def recipe(self) -> Recipe | None: ...
        @property
        def fitted_on_points(self) -> bool: ...

    def aggregate(self, rows: object, **options: Any) -> ModalTable:
        """New raw rows as a table, made as the model's own table was. They need no label column.

        `options` are those of `modalopt.aggregate`, and take the place of the recipe's.
        """
        from modalopt.files.aggregation import aggregate  # It loads the compiler, which tables do not need.

        if self.recipe is None:
            raise InputError(
                f"Expected a ModalTable; got {type(rows).__name__}. This model has no recipe for raw rows, since "
                "its table did not come straight from aggregate. Make the table with aggregate or read."
            )
        recipe = self.recipe.options()
        if "binning" in options:
            del recipe["edges"]  # They would take the place of the binning that is asked for.
        table = aggregate(rows, **recipe | options)
        # The variables may have been renamed since they were aggregated.
        names = dict(zip(self.recipe.values, self.variables, strict=True))
        return replace(table, variables=tuple(names.get(name, name) for name in table.variables))

    def units_of(self, data: object, *, allow_points: bool = False) -> ModalTable:
        """`data` as a table of the model's variables.

        A table is matched by name. Anything else is raw rows, whose units come in the order of their keys, as in
        `aggregate`. A model that was fitted on distributions refuses a table of single numbers, unless
        `allow_points` is set.
        """
        table = aligned(data, self.variables) if isinstance(data, ModalTable) else self._every_group(data)
        if not (allow_points or self.fitted_on_points):
            check_not_points(table)
        return table

    def _every_group(self, rows: object) -> ModalTable:
        """Predictions carry no names, so a group that was left out would shift all that follow it unseen."""
        skipped: dict[str, int] = {}
        table = self.aggregate(rows, skipped=skipped)
        if small := [reason for reason in skipped if reason.startswith("group under ")]:
            raise InputError(
                f"The model's recipe leaves out each {small[0]}, and these rows have one. Predict from the table "
                "model.aggregate(rows), which names its units, or from model.aggregate(rows, min_rows=1)."
            )
        return table

    def _write(self, path: archive.PathLike, header: Mapping[str, Any], arrays: Mapping[str, Array]) -> None:
        recipe = None if self.recipe is None else self.recipe.options()
        archive.save(path, "model", MODEL_VERSION, {**header, "recipe": recipe}, arrays)


def restore_recipe(header: Mapping[str, Any], variables: tuple[str, ...]) -> Recipe | None:
    """The recipe in a saved model's header, checked. Damage raises KeyError, TypeError or ValueError."""
    if header["version"] == 1 or header["recipe"] is None:
        return None
    recipe = Recipe.of(**header["recipe"])
    if len(recipe.values) != len(variables):
        raise ValueError("its recipe does not fit its variables")
    return recipe
