"""The protocol of fitted models: how they are saved, and how new data becomes units like their own."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any, ClassVar, Self

from modalopt.data.points import check_not_points
from modalopt.data.recipe import Recipe
from modalopt.data.table import ModalTable
from modalopt.geometry.metric import aligned
from modalopt_solvers import archive
from modalopt_solvers.arrays import Array, Floats, as_finite
from modalopt_solvers.errors import InputError

MODEL_VERSION = 2
"""Of the file format. Version 1 has no recipe, and no regressions."""

Header = Mapping[str, Any]
Arrays = Mapping[str, Array]


class FittedModel(ABC):
    """What every fitted model offers: `predict` for new data, and `save`.

    Attributes
    ----------
    kind : str
        The name of the model's class in a saved file.
    variables : tuple of str
        The variables that new data must have.
    recipe : Recipe or None
        How the model's table was made from raw rows, if it came straight from `aggregate`.
    fitted_on_points : bool
        Whether every cell of that table was a single number.

    Examples
    --------
    >>> import modalopt as mo
    >>> table = mo.ModalTable.from_points([[0], [1], [10], [11]], variables=["depth"])
    >>> model = mo.WassersteinKMeans(2).fit(table).model_
    >>> isinstance(model, mo.FittedModel), model.kind, model.variables
    (True, 'kmeans', ('depth',))
    """

    kind: ClassVar[str]

    # A subclass gives these as fields or as properties. Real properties here would block the fields.
    if TYPE_CHECKING:

        @property
        def variables(self) -> tuple[str, ...]: ...
        @property
        def recipe(self) -> Recipe | None: ...
        @property
        def fitted_on_points(self) -> bool: ...

    @abstractmethod
    def predict(self, table: object, *, allow_points: bool = False) -> Array | ModalTable:
        """One prediction for each unit. The arguments are those of `units_of`."""

    @abstractmethod
    def stored(self) -> tuple[Header, Arrays]:
        """What a file holds of the model, beside its kind, its variables and its recipe."""

    @classmethod
    @abstractmethod
    def restore(cls, header: Header, arrays: Arrays) -> Self:
        """The model from what `save` wrote. Damage raises KeyError, TypeError or ValueError."""

    def save(self, path: archive.PathLike) -> None:
        """Write one self-contained .npz file, which `load_model` opens.

        Parameters
        ----------
        path : str or path
            The file. An earlier one is replaced only once the new one is whole.
        """
        header, arrays = self.stored()
        recipe = None if self.recipe is None else self.recipe.options()
        shared = {"kind": self.kind, "variables": self.variables, "recipe": recipe}
        archive.save(path, "model", MODEL_VERSION, {**shared, **header}, arrays)

    def aggregate(self, rows: object, **options: Any) -> ModalTable:
        """Make a table of new raw rows, as the model's own table was made.

        Parameters
        ----------
        rows : data frame, path or other source of `modalopt.aggregate`
            The raw rows. They need no label column.
        **options
            Options of `modalopt.aggregate`, which take the place of the recipe's.

        Returns
        -------
        ModalTable
            One unit for each group of rows.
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
        """Turn new data into a table of the model's variables.

        Parameters
        ----------
        data : ModalTable or raw rows
            A table's variables are matched by name. Anything else is raw rows, whose units come in the order
            of their keys, as in `aggregate`.
        allow_points : bool, default False
            Accept a table of single numbers, although the model was fitted on distributions.

        Returns
        -------
        ModalTable
            The units, with the variables in the model's order.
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


def restore_variables(header: Header) -> tuple[str, ...]:
    """The names of the variables in a saved model's header."""
    return tuple(map(str, header["variables"]))


def restore_recipe(header: Header) -> Recipe | None:
    """The recipe in a saved model's header, checked."""
    if header["version"] == 1 or header["recipe"] is None:
        return None
    recipe = Recipe.of(**header["recipe"])
    if len(recipe.values) != len(header["variables"]):
        raise ValueError("its recipe does not fit its variables")
    return recipe


def restore_fitted_on_points(header: Header) -> bool:
    """Whether a saved model's header says that it was fitted on single numbers."""
    on_points = header["fitted_on_points"]
    if not isinstance(on_points, bool):
        raise ValueError("it does not say what it was fitted on")
    return on_points


def restore_numbers(arrays: Arrays, name: str, *shape: int) -> Floats:
    """A saved model's array, which must be finite and of this shape."""
    numbers = as_finite(arrays[name], name)
    if numbers.shape != shape:
        raise ValueError("its arrays do not fit its header")
    return numbers
