"""The coordinates in which a discriminant problem is solved and certified.

With u = a - b and v = a + b, the score is u times the even parts of the quantile functions plus v times their
odd parts, under |u| <= v. A variable enters in one of four ways:

- as a and b, which is the rule;
- as u and v, if its odd part varies so much less than its even part that a and b would round it away;
- as a free u, if its odd part does not vary and no constraint names it;
- not at all, if it is constant or repeats other free variables.

Where the variables with little or no odd part are collinear, their difference may hold the signal. They then all
enter as u, with v where a constraint needs it, and through a basis that is orthogonal on the data.

"Does not vary" means by no more than a few units in the last place of its bounds.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from modalopt.data.table import ModalTable
from modalopt.discriminant.basis import BasisRule, Shifts, chosen_basis
from modalopt.geometry.scatter import ClassMoments
from modalopt_solvers.arrays import EPS, Bools, Floats, Ints
from modalopt_solvers.forms.ratio import Ratio
from modalopt_solvers.ratio.inputs import check_size, constrained
from modalopt_solvers.ratio.mirror import Mirror

Groups = Sequence[Sequence[int]]


class Classes:
    """A table with class codes, and the moments that all its discriminant problems share."""

    def __init__(self, table: ModalTable, codes: Ints) -> None:
        check_size(2 * table.shape[1])
        self.table, self.codes = table, codes

    @cached_property
    def moments(self) -> ClassMoments:
        return ClassMoments(self.table, self.codes)

    @cached_property
    def noise(self) -> Floats:
        """Per variable, the size of the rounding in its cells."""
        squares = [
            np.einsum("i,i,i", column.weight, bounds, bounds)
            for column in self.table.columns
            for bounds in (column.lower, column.upper)
        ]
        noise: Floats = 2 * EPS * np.sqrt(np.reshape(squares, (-1, 2)).max(axis=1) / len(self.table))
        return noise


@dataclass(frozen=True, eq=False)
class Coordinates:
    """Coordinate i adds `even[i]` to u and `odd[i]` to v of the variable `source[i]`, before the basis."""

    problem: Ratio
    source: Ints
    even: Floats
    odd: Floats
    spread: Floats
    """Per variable, the root of its total scatter."""
    shifts: Ints
    """The variables whose u were orthogonalised. Their coordinates stand for the columns of `basis`."""
    basis: Floats

    @classmethod
    def of(
        cls,
        classes: Classes,
        groups: Groups,
        A: Floats,
        G: Floats,
        ridge: float,
        rule: BasisRule = chosen_basis,
    ) -> Self:
        """For constraints A and G on (a, b). The `rule` gives the basis for collinear variables."""
        rows = np.flatnonzero(np.isin(classes.codes, np.concatenate(groups)))
        floor = len(rows) * classes.noise**2
        between, within = _denoised(*classes.moments.scatter(groups), floor)
        p, total = len(floor), _diagonals(between) + _diagonals(within)
        touched = np.vstack([A, G]).reshape(-1, 2, p).any(axis=(0, 1))
        absent = (total.sum(axis=0) == 0) & ~touched
        absent[0] &= not absent.all()
        thin = (total[1] > 0) & (_diagonals(within)[1] < 1e-6 * _diagonals(within)[0]) & (ridge == 0)
        flat = thin | ((total[1] == 0) & (total[0] > 0) & (ridge == 0))
        free, spread = flat & ~thin & ~touched, np.sqrt(total.sum(axis=0))

        shifts, basis = np.zeros(0, np.int64), np.zeros((0, 0))
        if found := rule(Shifts(classes.table, rows, flat, between[0] + within[0], classes.noise)):
            shifts, basis = found.order, found.matrix
            absent[shifts[found.rank :]] = free[shifts].all()
            points = np.where(np.arange(len(shifts)) < found.rank, found.points, 0)
            table = classes.table.select(rows)
            between[0], within[0] = _even_scatter(table, classes.codes[rows], groups, shifts, points, floor)

        split = (thin | np.isin(np.arange(p), shifts)) & ~free
        pairs, frees, splits = (np.flatnonzero(kind & ~absent) for kind in (~free & ~split, free, split))
        kinds = [(pairs, 1, 1), (pairs, -1, 1), (frees, 1, 0), (splits, 1, 0), (splits, 0, 1)]
        source = np.concatenate([variables for variables, _, _ in kinds])
        even, odd = np.repeat(
            [kind[1:] for kind in kinds], [len(kind[0]) for kind in kinds], axis=0
        ).T.astype(float)
        # A v that adds nothing to the score is measured like its u, which it has to bound.
        odd[len(odd) - len(splits) :] /= np.where(thin, 1, spread)[splits]
        B, W = (
            blocks[0][source][:, source] * even * even[:, None]
            + blocks[1][source][:, source] * odd * odd[:, None]
            for blocks in (between, within)
        )
        W[np.diag_indices_from(W)] += ridge * (B.diagonal() + W.diagonal())

        def mapped(on_a_and_b: Floats) -> Floats:
            on_a, on_b = np.hsplit(on_a_and_b / 2, 2)
            on_u = on_a - on_b
            turned, size = on_u[:, shifts] @ basis, np.abs(on_u[:, shifts]) @ np.abs(basis)
            on_u[:, shifts] = np.where(np.abs(turned) > 1e-14 * size, turned, 0)
            result: Floats = on_u[:, source] * even + (on_a + on_b)[:, source] * odd
            result[:, : 2 * len(pairs)] = on_a_and_b[:, np.r_[pairs, p + pairs]]  # With no rounding.
            return result

        signs = (np.r_[splits, p + splits][:, None] == np.arange(2 * p)).astype(float)
        empty = np.zeros((0, len(B)))
        problem = Ratio(B, W, empty, empty, np.arange(len(B)) < 2 * len(pairs))
        problem = constrained(problem, mapped(A), mapped(np.vstack([G, signs])))
        return cls(problem, source, even, odd, spread, shifts, basis)

    def uncorrelated_with(self, earlier: Floats) -> Self:
        """With the scores of the solutions in the rows of `earlier`."""
        problem = self.problem
        return replace(self, problem=constrained(problem, earlier @ (problem.B + problem.W), problem.G[:0]))

    def coefficients(self, x: Floats) -> Floats:
        """(a, b) for a solution in these coordinates."""
        p, signed = len(self.spread), self.problem.signed
        u, v = (
            np.bincount(self.source[~signed], (x * part)[~signed], p).astype(float)
            for part in (self.even, self.odd)
        )
        u[self.shifts] = self.basis @ u[self.shifts]
        v = np.maximum(v, np.abs(u))
        coefficients: Floats = np.r_[v + u, v - u] / 2
        coefficients[(self.source + p * (self.even < 0))[signed]] = x[signed]
        return coefficients

    @property
    def mirror(self) -> Mirror:
        """Swapping a and b negates u and keeps v. It mirrors every score, so B and W do not change."""
        signed = self.problem.signed
        return Mirror.swapping(paired=signed, negated=~signed & (self.even != 0))

    def oriented(self, x: Floats) -> Floats:
        """Of x and its mirror image, the one whose score rises with its most influential variable."""
        a, b = np.split(self.coefficients(x), 2)
        influence = (a - b) * self.spread
        if influence[np.abs(influence).argmax()] >= 0:
            return x
        return self.mirror(x)


def _diagonals(blocks: Floats) -> Floats:
    return blocks.diagonal(axis1=1, axis2=2)


def _denoised(between: Floats, within: Floats, floor: Floats) -> tuple[Floats, Floats]:
    """With exact zeros for the parts that are constant throughout, or within classes that plainly differ."""
    constant = _diagonals(between) + _diagonals(within) <= floor
    separating = (_diagonals(within) <= floor) & (_diagonals(between) > 1e4 * floor)

    def cleared(blocks: Floats, parts: Bools) -> Floats:
        return blocks * ~(parts[:, None] | parts[:, :, None]) if parts.any() else blocks

    return cleared(between, constant), cleared(within, constant | separating)


def _even_scatter(
    table: ModalTable, codes: Ints, groups: Groups, shifts: Ints, points: Floats, floor: Floats
) -> tuple[Floats, Floats]:
    """The even blocks of B and W, with `points` in the place of the variables `shifts`."""
    columns, floor = list(table.columns), floor.copy()
    for j, column in zip(shifts, ModalTable.from_points(points).columns if points.size else (), strict=True):
        columns[j], floor[j] = column, 16 * EPS**2
    merged = np.argmax([np.isin(codes, group) for group in groups], axis=0)
    between, within = _denoised(
        *ClassMoments(replace(table, columns=tuple(columns)), merged).scatter(), floor
    )
    return between[0], within[0]
