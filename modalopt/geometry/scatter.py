"""Between- and within-class matrices of the discriminant score, and the score itself.

With e(t) = (Q(t) + Q(1 - t)) / 2 and o(t) = (Q(t) - Q(1 - t)) / 2, the score is
sum_j (a_j - b_j) e_j + (a_j + b_j) o_j. Even and odd functions are orthogonal, so each matrix has two blocks.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from modalopt.curves.points import PointMoments, constant_rows, point_moments, point_sums, points_of
from modalopt.curves.rows import Part, Rows, rows_of, weighted_sum
from modalopt.data.column import Column
from modalopt.data.table import ModalTable
from modalopt.geometry.edges import edge_moments
from modalopt_solvers.arrays import Floats, Ints, as_finite
from modalopt_solvers.errors import InputError

PARTS: tuple[Part, ...] = ("even", "odd")
GATHERED_SHARE = 0.25
"""For more than this share of the units, it is quicker to score all points than to gather theirs first."""


class ClassMoments:
    """Each class's weight, barycenter and scatter. `codes` numbers the classes from 0, and each has some weight.

    `by_edges` allows the quicker `edge_moments`, which rounds in another way. That does not suit a regression: its
    certificates rest on a triangular root of the scatter, which rounding can turn if the scatter is singular.
    """

    of_points: PointMoments | None = None
    """The moments of the values themselves, if all cells are single numbers."""

    def __init__(
        self, table: ModalTable, codes: ArrayLike, weights: Floats | None = None, *, by_edges: bool = False
    ) -> None:
        codes = np.asarray(codes, np.int64)
        if weights is None:
            weights = np.ones(len(table))
        self.counts = np.bincount(codes, weights).astype(float)
        self._blocks: Sequence[tuple[Rows, Floats]]
        if points := points_of(table.columns):  # They have no odd part.
            centres, scatters = self.of_points = point_moments(points, codes, weights)
            zeros = np.zeros((len(points), len(centres)))
            self._blocks = [(centres, scatters), (constant_rows(zeros, zeros), np.zeros(scatters.shape))]
        elif by_edges and (blocks := edge_moments(table.columns, codes, weights)):
            self._blocks = blocks
        else:
            self._blocks = [rows_of(table.columns, part).moments(codes, weights) for part in PARTS]

    @property
    def centres(self) -> list[Rows]:
        """The even parts of the classes' barycenters, and their odd parts."""
        return [centres for centres, _ in self._blocks]

    def scatter(self, groups: Sequence[Sequence[int]] | None = None) -> tuple[Floats, Floats]:
        """(between, within) as weighted sums over units, each (2, p, p): the even block, then the odd one.

        Each of `groups` lists classes that count as one; unlisted classes are left out.
        """
        if groups is None:
            groups = [[code] for code in range(len(self.counts))]
        classes = np.concatenate(groups).astype(np.int64)
        merged = np.repeat(np.arange(len(groups)), [len(group) for group in groups])
        counts = self.counts[classes]
        between, within = [], []
        for all_centres, scatters in self._blocks:
            centres = all_centres.take(classes)
            inside = sum(scatters[code] for code in classes)
            if len(classes) > len(groups):  # The scatter among the classes of a group lies within that group.
                centres, among = centres.moments(merged, counts)
                inside = inside + among.sum(0)
            within.append(inside)
            between.append(_between(centres, np.bincount(merged, counts).astype(float)))
        return np.array(between), np.array(within)


def _between(centres: Rows, counts: Floats) -> Floats:
    """The scatter of weighted barycenters. That of two needs only their difference, which saves memory."""
    if len(counts) == 2:
        first = centres.take(np.array([0]))
        second = centres.take(np.array([1]))
        scatter = first.gaps(second)[0] * (counts.prod() / counts.sum())
    else:
        _, (scatter,) = centres.moments(np.zeros(len(counts), np.int64), counts)
    return np.asarray((scatter + scatter.T) / 2)


def cell_means(table: ModalTable) -> Floats:
    """The mean of every cell, of shape (n, p)."""
    return np.column_stack([column.means() for column in table.columns])


def score(table: ModalTable, a: ArrayLike, b: ArrayLike, centre: ArrayLike | None = None) -> Column:
    """Each unit's sum_j a_j Q_j(t) - b_j Q_j(1 - t), after `centre` is subtracted from the variables."""
    p = table.shape[1]
    a = as_finite(a, "a", 1)
    b = as_finite(b, "b", 1)
    centre = np.zeros(p) if centre is None else as_finite(centre, "centre", 1)
    if not len(a) == len(b) == len(centre) == p or min(a.min(), b.min()) < 0:
        raise InputError(f"a, b and centre need one entry for each of {p} variables, with a, b >= 0.")
    return score_of(table.columns, a, b, centre)


def score_of(
    columns: Sequence[Column], a: Floats, b: Floats, centre: Floats, rows: Ints | None = None
) -> Column:
    """`score` for arguments that are known to be right, of the units at `rows` or of all."""
    # A variable without weight would only add levels. If none has any, the first gives the sum its shape.
    used = np.flatnonzero(a + b).tolist() or [0]
    columns = [columns[j] for j in used]
    a, b, centre = a[used], b[used], centre[used]
    if points := points_of(columns):
        if rows is not None and len(rows) < GATHERED_SHARE * len(columns[0]):
            points, rows = [variable[rows] for variable in points], None
        (sums,) = point_sums(points, (a - b)[None], centre)
        return Column.of_points(sums if rows is None else sums[rows])
    if rows is not None:
        columns = [column.take(rows) for column in columns]
    return Column(*weighted_sum(columns, a, b, centre))
