"""The coordinates in which a discriminant problem is solved and certified.

With u = a - b and v = a + b, the score is u times the even parts of the quantile functions plus v times their
odd parts, under |u| <= v. A variable enters in one of four ways:

- as a and b, which is the rule;
- as u and v, if its odd part varies so much less than its even part that a and b would round it away;
- as a free u, if its odd part does not vary, and through an orthogonal basis if such variables are collinear;
- not at all, if it is constant or repeats other free variables.

"Does not vary" means by no more than a few units in the last place of its bounds.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.linalg import qr, solve_triangular

from modalopt.data.table import ModalTable
from modalopt.geometry.scatter import ClassMoments, cell_means
from modalopt_solvers.arrays import EPS, Array, Bools, Floats, Ints
from modalopt_solvers.checker.cone import Ratio
from modalopt_solvers.checker.tree import demand, read, read_indices
from modalopt_solvers.fractional.model import check_size, constrained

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
    spanning: Ints
    """The free variables that were orthogonalised. They stand for the columns of `basis` instead."""
    basis: Floats

    @classmethod
    def of(
        cls,
        classes: Classes,
        groups: Groups,
        A: Floats,
        G: Floats,
        ridge: float,
        saved: Mapping[str, Array] | None = None,
    ) -> Self:
        """For constraints A and G on (a, b). A certificate's `saved` basis is checked and used, not chosen anew."""
        rows = np.flatnonzero(np.isin(classes.codes, np.concatenate(groups)))
        floor = len(rows) * classes.noise**2
        between, within = _denoised(*classes.moments.scatter(groups), floor)
        p, total = len(floor), _diagonals(between) + _diagonals(within)
        touched = np.vstack([A, G]).reshape(-1, 2, p).any(axis=(0, 1))
        absent = (total.sum(axis=0) == 0) & ~touched
        absent[0] &= not absent.all()
        free = (total[1] == 0) & (total[0] > 0) & ~touched & (ridge == 0)

        spanning, basis = np.zeros(0, np.int64), np.zeros((0, 0))
        if "spanning" in saved if saved is not None else _collinear((between[0] + within[0])[free][:, free]):
            table = classes.table.select(rows)
            given = cell_means(table)
            means = given - given[0]
            means -= means.mean(axis=0)
            shifts = np.flatnonzero(free & (np.square(means).sum(axis=0) >= total[0] * (1 - 1e-12) - floor))
            spanning, basis = _orthogonal_basis(means, classes.noise, shifts, saved)
            absent[np.setdiff1d(shifts, spanning)] = True
            between, within = _rescattered(
                table, classes.codes[rows], groups, spanning, _in_basis(given[:, spanning], basis), floor
            )

        thin = (total[1] > 0) & (_diagonals(within)[1] < 1e-6 * _diagonals(within)[0]) & (ridge == 0)
        pairs, frees, thins = (np.flatnonzero(kind & ~absent) for kind in (~free & ~thin, free, thin))
        kinds = [(pairs, 1, 1), (pairs, -1, 1), (frees, 1, 0), (thins, 1, 0), (thins, 0, 1)]
        source = np.concatenate([variables for variables, _, _ in kinds])
        even, odd = np.repeat(
            [kind[1:] for kind in kinds], [len(kind[0]) for kind in kinds], axis=0
        ).T.astype(float)
        B, W = (
            blocks[0][source][:, source] * even * even[:, None]
            + blocks[1][source][:, source] * odd * odd[:, None]
            for blocks in (between, within)
        )
        W[np.diag_indices_from(W)] += ridge * (B.diagonal() + W.diagonal())

        def mapped(on_a_and_b: Floats) -> Floats:
            result: Floats = (
                on_a_and_b[:, source] * (odd + even) + on_a_and_b[:, p + source] * (odd - even)
            ) / 2
            return result

        signs = (np.r_[thins, p + thins][:, None] == np.arange(2 * p)).astype(float)
        empty = np.zeros((0, len(B)))
        problem = Ratio(B, W, empty, empty, np.arange(len(B)) < 2 * len(pairs))
        problem = constrained(problem, mapped(A), mapped(np.vstack([G, signs])))
        return cls(problem, source, even, odd, np.sqrt(total.sum(axis=0)), spanning, basis)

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
        u[self.spanning] = self.basis @ u[self.spanning]
        v = np.maximum(v, np.abs(u))
        coefficients: Floats = np.r_[v + u, v - u] / 2
        coefficients[(self.source + p * (self.even < 0))[signed]] = x[signed]
        return coefficients

    def oriented(self, x: Floats) -> Floats:
        """Of x and its mirror image, the one whose score rises with its most influential variable."""
        a, b = np.split(self.coefficients(x), 2)
        influence = (a - b) * self.spread
        if influence[np.abs(influence).argmax()] >= 0:
            return x
        pairs = int(self.problem.signed.sum())
        return np.concatenate([np.roll(x[:pairs], pairs // 2), np.where(self.even, -x, x)[pairs:]])


def _diagonals(blocks: Floats) -> Floats:
    return blocks.diagonal(axis1=1, axis2=2)


def _denoised(between: Floats, within: Floats, floor: Floats) -> tuple[Floats, Floats]:
    """With exact zeros for the parts that are constant throughout, or within classes that plainly differ."""
    constant = _diagonals(between) + _diagonals(within) <= floor
    separating = (_diagonals(within) <= floor) & (_diagonals(between) > 1e4 * floor)

    def cleared(blocks: Floats, parts: Bools) -> Floats:
        return blocks * ~(parts[:, None] | parts[:, :, None]) if parts.any() else blocks

    return cleared(between, constant), cleared(within, constant | separating)


def _collinear(scatter: Floats) -> bool:
    scale = scatter.diagonal() ** -0.5
    return len(scatter) > 1 and bool(np.linalg.eigvalsh(scatter * scale * scale[:, None])[0] < 1e-4)


def _orthogonal_basis(
    means: Floats, noise: Floats, shifts: Ints, saved: Mapping[str, Array] | None
) -> tuple[Ints, Floats]:
    """Among variables whose cells differ by a shift alone, some that span the rest, and a basis for those."""
    in_ulps, rounding = means[:, shifts] / noise[shifts], np.sqrt(len(means) * len(shifts))
    if saved is None:
        triangle, order = qr(in_ulps, mode="r", pivoting=True)
        rank = min(int(np.sum(np.abs(triangle.diagonal()) > rounding)), len(means) - 1)
        spanning = shifts[order[:rank]]
        return spanning, solve_triangular(triangle[:rank, :rank], np.eye(rank)) / noise[spanning, None]
    spanning = read_indices(saved, "spanning", len(noise), None)
    basis = read(saved, "orthogonal", len(spanning), len(spanning))
    demand(
        np.isin(spanning, shifts).all() and len(set(spanning)) == len(spanning),
        "the basis has the wrong variables",
    )
    demand(
        basis.diagonal().all() and not np.tril(basis, -1).any(), "the basis is not triangular and invertible"
    )
    columns = means[:, spanning] @ basis
    demand(
        np.abs(columns.T @ columns - np.eye(len(basis))) < 0.5 / max(len(basis), 1),
        "the basis does not fit the data",
    )
    rest = in_ulps[:, ~np.isin(shifts, spanning)]
    rest -= columns @ np.linalg.lstsq(columns, rest)[0]
    demand(
        np.linalg.norm(rest, axis=0) <= 4 * rounding, "a variable that was left out is not a repeat of others"
    )
    return spanning, basis


def _in_basis(points: Floats, basis: Floats) -> Floats:
    """(points - points[0]) @ basis with 20 more bits than usual, since the basis makes large terms cancel."""
    moved = points - points[0]
    part = moved - points
    error = (points - (moved - part)) - (points[0] + part)
    scale = 2.0 ** np.frexp(np.abs(moved).max(axis=0))[1]
    moved, error, basis = moved / scale, error / scale, basis * scale[:, None]
    unit = 2.0 ** (np.frexp(np.abs(basis).max(axis=0, initial=0))[1] - 20)
    # Products of these leading parts, and their sums, are exact.
    head, lead = np.round(moved * 2**20) / 2**20, np.round(basis / unit) * unit
    product: Floats = head @ lead + (head @ (basis - lead) + (moved - head + error) @ basis)
    return product


def _rescattered(
    table: ModalTable, codes: Ints, groups: Groups, spanning: Ints, points: Floats, floor: Floats
) -> tuple[Floats, Floats]:
    """The scatter with `points` in the place of the `spanning` variables."""
    columns, floor = list(table.columns), floor.copy()
    for j, column in zip(
        spanning, ModalTable.from_points(points).columns if points.size else (), strict=True
    ):
        columns[j], floor[j] = column, 16 * EPS**2
    merged = np.argmax([np.isin(codes, group) for group in groups], axis=0)
    return _denoised(*ClassMoments(replace(table, columns=tuple(columns)), merged).scatter(), floor)
