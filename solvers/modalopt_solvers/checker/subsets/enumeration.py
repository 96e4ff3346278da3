"""Cholesky's method on all the principal submatrices of one size at once.

Subsets that begin with the same variables share the first rows of their factors. The last entries of the factor of
(..., i, j, k) follow from those of (..., i, j), (..., i, k) and (..., j, k), so a subset costs a few operations on
long arrays. These are the sums of Cholesky's method in one of its orders, so its backward error holds for each subset.

A pivot that is not positive leaves NaN or -inf in every later one, so only the last is looked at.
"""

import math
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import numpy as np

from modalopt_solvers.arrays import Floats, Ints
from modalopt_solvers.checker.arithmetic import shifted_cholesky
from modalopt_solvers.clock import checkpoint

SUBSETS_AT_ONCE = 40_000
"""The arrays of about this many subsets stay in the processor's cache."""


class Table(NamedTuple):
    """For each subset (..., i, j, k), its last variable, and where it stands without i, j or k among the shorter ones.

    Variables are counted from the end, so that the subsets of the last n variables come first, whatever n.
    """

    k: Ints
    without_i: Ints
    without_j: Ints
    without_k: Ints


def indefinite_subsets(matrix: Floats, fixed: int, width: int, size: int) -> Iterator[Ints]:
    """The subsets of this `size` whose submatrices have no computed factor, as the rows of some batches.

    Every submatrix has the first `fixed` coordinates. Each variable then has `width` coordinates in a row.
    A subset may owe its factor to that of a larger set, up to the whole matrix.
    """
    rest = _eliminated(matrix, fixed)
    order = np.arange(len(rest) // width)
    if size > 2 and len(order) > _most_variables(size, SUBSETS_AT_ONCE) and np.isfinite(rest).all():
        order = _worst_first(rest, width)
        coordinates = (width * order[:, None] + np.arange(width)).ravel()
        rest = rest.take(coordinates, 0).take(coordinates, 1)
    for from_the_end in _failures(rest, width, size):
        yield order[::-1][from_the_end]


def _worst_first(matrix: Floats, width: int) -> Ints:
    """The variables by their weight in the negative eigenvalues, so that what follows the first few is definite."""
    values, vectors = np.linalg.eigh(matrix)
    weights = np.square(vectors) @ np.minimum(values, 0)
    return np.argsort(weights.reshape(-1, width).sum(axis=1), kind="stable")


def _failures(matrix: Floats, width: int, size: int) -> Iterator[Ints]:
    """Those with the first variable, and then the others, until few are left or all the rest has a factor."""
    for count in range(len(matrix) // width, size - 1, -1):
        checkpoint()
        rest = matrix[-width * count :, -width * count :]
        if size > 2 and shifted_cholesky(rest, 0) is not None:
            return
        if size <= 2 or count <= _most_variables(size, SUBSETS_AT_ONCE):
            yield from _tabulated(rest, width, size)
            return
        for others in _failures(_eliminated(rest, width), width, size - 1):
            yield np.column_stack([np.full(len(others), count - 1), others])


def _eliminated(matrix: Floats, leading: int) -> Floats:
    """The Schur complement of the first coordinates."""
    rest = matrix
    for _ in range(leading):
        checkpoint()
        column = rest[1:, 0] / np.sqrt(rest[0, 0])
        rest = rest[1:, 1:] - column[:, None] * column
    return rest


def _tabulated(matrix: Floats, width: int, size: int) -> Iterator[Ints]:
    """Factor all the subsets of each length in turn. The arrays have the shape (width, width, subsets).

    Once the earlier variables are eliminated, `block` is what is left between j and k, where the factor has
    `solved`. With j eliminated too, `corner` is what is left of k's own block.
    """
    count = len(matrix) // width
    blocks = matrix.reshape(count, width, count, width)[::-1, :, ::-1].transpose(1, 3, 0, 2)
    block = solved = blocks.reshape(width, width, count**2)
    corner = block[..., :: count + 1].copy()
    tables = [_table(length, count) for length in range(2, size + 1)]
    for table in tables:
        if table is tables[0]:
            block = block.take(table.without_k * count + table.k, -1)
        else:
            block = block.take(table.without_i, -1)
            for row in solved:
                block -= row.take(table.without_k, -1)[:, None] * row.take(table.without_j, -1)
        factor, corner = corner, corner.take(table.without_j, -1)
        _factor_in_place(factor)
        np.sqrt(factor[-1, -1], out=factor[-1, -1])
        solved = block if table is tables[-1] else block.copy()
        for place, row in enumerate(solved):
            for before in range(place):
                row -= factor[place, before].take(table.without_k) * solved[before]
            row /= factor[place, place].take(table.without_k)
            corner -= row[:, None] * row
    _factor_in_place(corner)

    positions = np.flatnonzero(~(corner[-1, -1] > 0))
    if len(positions):
        members = []
        for table in reversed(tables):
            members.append(table.k[positions])
            positions = table.without_k[positions]
        yield np.column_stack([positions, *reversed(members)])


def _factor_in_place(corners: Floats) -> None:
    """The lower factors of small blocks, short of the last pivot's root. Above the diagonals, nothing has a meaning."""
    for place in range(len(corners) - 1):
        np.sqrt(corners[place, place], out=corners[place, place])
        column = corners[place + 1 :, place]
        column /= corners[place, place]
        corners[place + 1 :, place + 1 :] -= column[:, None] * column


@cache
def _most_variables(size: int, subsets: int) -> int:
    """Among which there are at most so many subsets of this size, and of each smaller one."""
    count = 1
    while math.comb(count + 1, min(size, (count + 1) // 2)) <= subsets:
        count += 1
    return count


def _table(size: int, count: int) -> Table:
    most = _most_variables(size, SUBSETS_AT_ONCE)
    if count > most:
        return _new_table(size, count)
    length = math.comb(count, size)
    return Table(*(column[:length] for column in _kept_table(size, most)))


def _new_table(size: int, count: int) -> Table:
    """Each first variable in turn, with each `tail` of later ones."""
    tails = np.array([math.comb(first, size - 1) for first in range(count)])
    tail = np.arange(tails.sum()) - np.repeat(np.cumsum(tails) - tails, tails)
    start = np.repeat(tails, tails)  # Where the shorter subsets with the same first variable begin.
    if size == 2:  # A pair has no i.
        return Table(tail, tail, tail, start)
    shorter = _table(size - 1, count)
    without_i = tail if size == 3 else start + shorter.without_i[tail]
    return Table(shorter.k[tail], without_i, start + shorter.without_j[tail], start + shorter.without_k[tail])


_kept_table = cache(_new_table)
"""They take about 15 MB in all."""
