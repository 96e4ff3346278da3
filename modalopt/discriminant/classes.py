"""A table's classes, and the scatter between and within them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from modalopt.data.table import ModalTable
from modalopt.geometry.observations import Observations
from modalopt.geometry.scatter import ClassMoments
from modalopt.problems.scores import Rounding
from modalopt_solvers.arrays import EPS, Array, Bools, Floats, Ints
from modalopt_solvers.errors import InputError
from modalopt_solvers.ratio.inputs import check_size

Groups = Sequence[Sequence[int]]
"""The sets of class codes that a function tells apart."""

EVEN, ODD = 0, 1
"""The blocks of a scatter: those of the even parts of the quantile functions, and of their odd parts."""

LEFT_OUT = -1
"""In `Function.groups`, and so in saved files, a class that the function does not concern."""

PLAINLY_APART = 1e4
"""Classes plainly differ in a part if its scatter between them is this many times that of its rounding."""
BASIS_ROUNDING = 16 * EPS**2
"""The scatter of the rounding in a column of a basis, which has a norm of 1."""
LARGEST_WEIGHT = 1e50
"""Beyond this, or below its inverse, a weighted sum of squares could leave the range of floats."""


def coded_classes(observations: Observations) -> tuple[Array, Observations]:
    """`Observations.coded`, for two or more classes."""
    labels, coded = observations.coded()
    if len(labels) < 2:
        units = "units" if observations.weights.all() else "units of positive weight"
        raise InputError(
            f"All {units} are in one class, {labels.tolist()[0]!r}; a discriminant needs two or more."
        )
    return labels, coded


class Classes:
    """Observations whose labels are class codes, and the moments that all their discriminant problems share.

    The `table`, the `codes` and the `weights` are those of the units that count. The `observations` keep the
    units of weight 0 too, whose codes mean nothing.
    """

    def __init__(self, observations: Observations) -> None:
        check_size(2 * observations.table.shape[1])
        counted = observations.counted()
        if not np.all((counted.weights >= 1 / LARGEST_WEIGHT) & (counted.weights <= LARGEST_WEIGHT)):
            raise InputError(
                f"A weight must be 0, or from {1 / LARGEST_WEIGHT:g} to {LARGEST_WEIGHT:g}. Rescale the weights, "
                "or set the smallest to 0."
            )
        self.observations = observations
        self.table = counted.table
        self.codes: Ints = np.asarray(counted.labels)
        self.weights = counted.weights
        self._latest: tuple[list[list[int]], Scatter] | None = None

    @cached_property
    def centre(self) -> Floats:
        """The mean of each variable."""
        if moments := self.moments.of_points:
            return moments.mean(self.sizes)
        total = self.weights.sum()
        return np.array([(self.weights * column.means()).sum() / total for column in self.table.columns])

    @cached_property
    def moments(self) -> ClassMoments:
        return ClassMoments(self.table, self.codes, self.weights, by_edges=True)

    @cached_property
    def rounding(self) -> Rounding:
        if moments := self.moments.of_points:
            return Rounding.of_points(moments, self.sizes)
        return Rounding.of(self.table.columns, self.weights if self.observations.is_weighted else None)

    @cached_property
    def sizes(self) -> Floats:
        """Each class's total weight."""
        return np.bincount(self.codes, self.weights).astype(float)

    def size(self, groups: Groups) -> float:
        """The total weight of the groups."""
        return float(self.sizes[np.concatenate(groups)].sum())

    def rows(self, groups: Groups) -> Ints:
        """The units that are in one of the groups."""
        return np.flatnonzero((self.group_of_class(groups) != LEFT_OUT)[self.codes])

    def group_of_class(self, groups: Groups) -> Ints:
        """For each class, the position of its group, or `LEFT_OUT`."""
        positions = np.full(len(self.sizes), LEFT_OUT)
        for position, group in enumerate(groups):
            positions[list(group)] = position
        return positions

    def scatter(self, groups: Groups) -> "Scatter":
        """Between and within the groups. The latest is kept, since a series of solves often asks for it again."""
        key, latest = [list(group) for group in groups], self._latest
        if latest is None or latest[0] != key:
            floor = self.rounding.squares(self.size(groups))
            latest = self._latest = key, Scatter(*self.moments.scatter(groups)).denoised(floor)
        return latest[1]

    def scatter_in_basis(self, groups: Groups, variables: Ints, points: Floats) -> "Scatter":
        """The same with the columns of `points`, one row for each unit of the groups, in the place of `variables`."""
        rows = self.rows(groups)
        table = self.table.select(rows)
        columns = list(table.columns)
        floor = self.rounding.squares(self.size(groups))
        if len(variables):
            for j, column in zip(variables, ModalTable.from_points(points).columns, strict=True):
                columns[j] = column
            floor[variables] = BASIS_ROUNDING
        group_of_unit = self.group_of_class(groups)[self.codes[rows]]
        moments = ClassMoments(replace(table, columns=tuple(columns)), group_of_unit, self.weights[rows])
        return Scatter(*moments.scatter()).denoised(floor)


@dataclass(frozen=True, eq=False)
class Scatter:
    """Each matrix has the shape (2, p, p): the `EVEN` block and the `ODD` one."""

    between: Floats
    within: Floats

    @property
    def within_squares(self) -> Floats:
        """The diagonals of `within`, (2, p)."""
        return _diagonals(self.within)

    @property
    def total_squares(self) -> Floats:
        """The diagonals of the total scatter, (2, p)."""
        return _diagonals(self.between) + _diagonals(self.within)

    def denoised(self, floor: Floats) -> Self:
        """With exact zeros for the parts that are constant throughout, or within classes that plainly differ."""
        constant = self.total_squares <= floor
        separating = (self.within_squares <= floor) & (_diagonals(self.between) > PLAINLY_APART * floor)
        between = _cleared(self.between, constant)
        within = _cleared(self.within, constant | separating)
        return replace(self, between=between, within=within)

    def with_even_blocks(self, other: "Scatter") -> Self:
        between = np.stack([other.between[EVEN], self.between[ODD]])
        within = np.stack([other.within[EVEN], self.within[ODD]])
        return replace(self, between=between, within=within)


def _diagonals(blocks: Floats) -> Floats:
    return blocks.diagonal(axis1=1, axis2=2)


def _cleared(blocks: Floats, parts: Bools) -> Floats:
    """With zeros in the rows and columns of these parts."""
    if not parts.any():
        return blocks
    return np.where(parts[:, None, :] | parts[:, :, None], 0, blocks)
