"""Sparse linear constraints, and points that satisfy them exactly."""

import heapq
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
from scipy.sparse import csr_array

from modalopt_solvers.arrays import Array, Bools, Floats
from modalopt_solvers.checker.arithmetic import Enclosure
from modalopt_solvers.checker.rational import Rational
from modalopt_solvers.checker.tree import Arrays, demand, read, read_indices

Number = TypeVar("Number", bound=Enclosure)
ROUNDS = 8


def stored(name: str, matrix: csr_array) -> dict[str, Array]:
    """The arrays that `read_sparse` takes."""
    entries = matrix.sorted_indices().tocoo()
    places = entries.row.astype(np.int64) * matrix.shape[1] + entries.col
    return {name: entries.data, f"{name}_places": places}


def read_sparse(arrays: Arrays, name: str, rows: int, columns: int) -> csr_array:
    """A matrix from its entries and their rising positions in C order."""
    entries = read(arrays, name, None)
    places = read_indices(arrays, f"{name}_places", rows * columns, len(entries))
    demand(np.diff(places) > 0, f"the entries of {name} are out of order")
    return csr_array((entries, np.divmod(places, max(columns, 1))), shape=(rows, columns))


def times(matrix: csr_array, vector: Number) -> Number:
    """The product. Rows are padded with zeros to a power of 2, and those of one length are summed together."""
    counts, total = np.diff(matrix.indptr), vector.of(np.zeros(matrix.shape[0]))
    lengths = np.where(counts, 2 ** np.ceil(np.log2(np.maximum(counts, 1))), 0).astype(int)
    for length in np.unique(lengths[lengths > 0]):
        chosen = lengths == length
        inside = np.arange(length) < counts[chosen, None]
        at = (matrix.indptr[:-1][chosen, None] + np.arange(length)) * inside
        sums = (vector[matrix.indices[at]] * (matrix.data[at] * inside)).sum()
        total = total + sums[chosen.cumsum() - 1] * chosen
    return total


@dataclass(frozen=True, eq=False)
class Polyhedron:
    """The x for which `rows` x + `constants` is 0 wherever `equality`, and at least 0 elsewhere."""

    rows: csr_array
    constants: Floats
    equality: Bools

    def point_near(self, x: Floats, ease: Floats) -> tuple[Rational, bool]:
        """x moved exactly onto the rows that it breaks or touches, and whether that is in the polyhedron.

        Coordinates with more `ease` move first. Only the test of `broken` needs to be trusted.
        """
        point = given = Rational.of(x)
        active, failures = self.equality.copy(), np.zeros(len(self.equality))
        slack = first = (times(self.rows, point) + self.constants).values
        for attempt in range(ROUNDS):
            broken = np.where(self.equality, slack != 0, slack < 0)
            if not broken.any():
                return point, True
            failures += broken & active & (attempt > 0)
            active |= broken
            if attempt:
                active |= self.rows @ x + self.constants <= 1e-14 * (abs(self.rows) @ np.abs(x))
            order = np.lexsort((np.diff(self.rows.indptr), -failures))
            order = order[active[order]]
            point = given + Rational(_eliminate(self.rows[order], -first[order], ease))
            slack = (times(self.rows, point) + self.constants).values
        return point, False


def _eliminate(matrix: csr_array, targets: Array, ease: Floats) -> Array:
    """A sparse rational solution of `matrix` x = `targets`. A row that depends on earlier ones is skipped."""
    entries, columns, eases = Rational.of(matrix.data).values, matrix.indices.tolist(), ease.tolist()
    steps: list[tuple[int, dict[int, Any], Any]] = []
    step_of: dict[int, int] = {}
    for start, stop, target in zip(matrix.indptr, matrix.indptr[1:], targets, strict=False):
        row = dict(zip(columns[start:stop], entries[start:stop], strict=True))
        waiting = sorted(step_of[column] for column in row if column in step_of)
        while waiting:
            pivot, rest, value = steps[heapq.heappop(waiting)]
            if factor := row.pop(pivot):
                target -= factor * value
                for column, entry in rest.items():
                    if column in step_of and column not in row:
                        heapq.heappush(waiting, step_of[column])
                    row[column] = row.get(column, 0) - factor * entry
        if row := {column: entry for column, entry in row.items() if entry}:
            pivot = max((abs(float(entry)) * eases[column], column) for column, entry in row.items())[1]
            step_of[pivot], size = len(steps), row.pop(pivot)
            steps.append((pivot, {column: entry / size for column, entry in row.items()}, target / size))
    x = Rational.of(np.zeros(len(ease))).values
    for pivot, rest, value in reversed(steps):
        x[pivot] = value - sum(entry * x[column] for column, entry in rest.items())
    return x
