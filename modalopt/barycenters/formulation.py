"""The QP over quantile functions that are linear between given levels and never fall.

By Huygens' theorem, a group's inertia about any Q is that about its barycenter, plus its weight times
d^2(Q, barycenter). So the QP needs only the barycenters, whatever the number of units.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from modalopt.curves.rows import distances_across
from modalopt.data.column import Column
from modalopt.data.distribution import Distribution
from modalopt.problems.quadratic import Formulation, power_of_two
from modalopt_solvers.arrays import EPS, Floats, Ints
from modalopt_solvers.forms.polyhedron import Polyhedron
from modalopt_solvers.forms.quadratic import Quadratic

PIECE = np.array([[2, 1], [1, 2]]) / 6
"""The integral of the square of a line on [0, 1], as a form in its two ends."""


@dataclass(frozen=True, eq=False)
class Block:
    """Quantile functions of one group that share their levels and are tied by the metric.

    Cell `cells[j]` is `origins[j] + units[j] * x`, and `ends[j]` (bins, 2) is the x nearest its barycenter,
    which may fall. The objective is `rest` plus the integral of D' `form` D, with D = x - `ends`.
    """

    cells: Ints
    widths: Floats
    origins: Floats
    units: Floats
    ends: Floats
    form: Floats
    rest: float

    @classmethod
    def of(
        cls, cells: Ints, barycenters: Sequence[Column], root: Floats, spreads: Floats, levels: Floats | None
    ) -> Self:
        """`root` (q, q) includes the group's weight. `spreads` are sizes that are typical of the variables."""
        middles = np.array([cell.means()[0] for cell in barycenters])
        sizes = spreads + [cell.upper[-1] - cell.lower[0] for cell in barycenters]
        units = power_of_two(np.where(sizes > 0, sizes, np.abs(middles)))
        origins = np.round(middles / (16 * units)) * 16 * units
        scaled = [
            Column((cell.lower - origin) / unit, (cell.upper - origin) / unit, cell.weight, cell.starts)
            for cell, origin, unit in zip(barycenters, origins, units, strict=True)
        ]
        root, rest = root * units, 0.0
        if levels is None and all(np.array_equal(cell.weight, scaled[0].weight) for cell in scaled):
            widths, ends = scaled[0].weight, np.array([np.c_[cell.lower, cell.upper] for cell in scaled])
        elif levels is None:
            knots = merged_levels(scaled)
            widths, ends = np.diff(knots), np.array([_refined(cell, knots) for cell in scaled])
        else:
            widths, ends = np.diff(levels), np.array([_projected(cell, levels) for cell in scaled])
            rising = np.maximum.accumulate(ends.reshape(len(ends), -1), axis=1).reshape(ends.shape)
            ends = rising if (rising - ends).max() <= 1e-13 else ends
            lines = [_cell(end.ravel(), widths) for end in ends]
            rest = float(distances_across(scaled, lines, root)[0, 0])
        return cls(cells, widths, origins, units, ends, root.T @ root, rest)

    def objective(self) -> tuple[Floats, sparse.csr_array]:
        """A positive diagonal, and a factor of what is left of the form."""
        q, bins, _ = self.ends.shape
        scale = np.sqrt(self.form.diagonal())
        correlation = self.form / scale / scale[:, None]
        least = np.linalg.eigvalsh(correlation)[0] / 12
        piece = np.linalg.cholesky(np.kron(correlation, PIECE) - least * np.eye(2 * q)).T * np.repeat(
            scale, 2
        )
        factor = sparse.kron(sparse.diags_array(np.sqrt(self.widths)), sparse.csr_array(piece), format="csr")
        order = np.arange(self.ends.size).reshape(bins, q, 2).swapaxes(0, 1).ravel()
        return least * np.outer(scale**2, np.repeat(self.widths, 2)).ravel(), factor[:, order]

    def functional(self, level: float) -> tuple[Ints, Floats]:
        """Positions among one cell's ends, and weights that sum to exactly 1: the mean for a level of -1."""
        bins = len(self.widths)
        if level < 0:
            reached = np.minimum(np.round(self.widths.cumsum()[:-1] / EPS) * EPS, 1)
            return np.arange(2 * bins), np.repeat(np.diff(np.r_[0, reached, 1]) / 2, 2)
        steps = _cell(np.arange(2 * bins, dtype=float), self.widths)
        at, share = divmod(float(Distribution(steps).quantile(level)), 2)
        share = round(share * 2**40) / 2**40
        return 2 * int(at) + np.arange(2), np.array([1 - share, share])

    def columns(self, x: Floats) -> list[Column]:
        values = self.origins[:, None] + self.units[:, None] * x.reshape(len(self.cells), -1)
        return [_cell(row, self.widths) for row in np.maximum.accumulate(values, axis=1)]


@dataclass(frozen=True, eq=False)
class Quantiles(Formulation):
    blocks: Sequence[Block]

    @classmethod
    def of(cls, blocks: Sequence[Block], inertia: float, cells: Ints, levels: Floats) -> Self:
        """Entry i of the model's variables is the functional `levels[i]` of the cell `cells[i]`."""
        centre = np.concatenate([np.zeros(0), *(block.ends.ravel() for block in blocks)])
        size, start, offsets = len(centre), 0, np.zeros(len(cells))
        rising, readout = np.ones(size, bool), sparse.lil_array((len(cells), size))
        for block in blocks:
            for cell, origin, unit in zip(block.cells, block.origins, block.units, strict=True):
                for entry in np.flatnonzero(cells == cell):
                    places, weights = block.functional(levels[entry])
                    readout[entry, start + places], offsets[entry] = unit * weights, origin
                rising[start], start = False, start + 2 * len(block.widths)
        identity, later = sparse.eye_array(size, format="csr"), np.flatnonzero(rising)
        steps = Polyhedron(
            identity[later] - identity[later - 1], np.zeros(len(later)), np.zeros(len(later), bool)
        )
        diagonals, factors = zip((np.zeros(0), identity[:0, :0]), *map(Block.objective, blocks), strict=True)
        constant, factor = inertia + sum(block.rest for block in blocks), sparse.block_diag(factors, "csr")
        problem = Quadratic(constant, np.concatenate(diagonals), centre, factor, np.zeros(size), steps)
        return cls(problem, readout.tocsr(), offsets, blocks)

    def columns(self, x: Floats) -> dict[int, Column]:
        """The distributions that x stands for, by cell."""
        parts = np.split(x, np.cumsum([block.ends.size for block in self.blocks], dtype=int))
        return {
            int(cell): column
            for block, part in zip(self.blocks, parts, strict=False)
            for cell, column in zip(block.cells, block.columns(part), strict=True)
        }


def merged_levels(cells: Sequence[Column]) -> Floats:
    """The levels of all the cells, with those that differ by rounding alone taken as one."""
    inner = np.unique(np.concatenate([cell.weight.cumsum() for cell in cells]))
    return np.concatenate([[0], inner[(np.diff(inner, prepend=0) > 1e-14) & (inner < 1 - 1e-14)], [1]])


def _cell(ends: Floats, widths: Floats) -> Column:
    return Column(ends[::2].copy(), ends[1::2].copy(), widths, np.array([0, len(widths)]))


def _refined(cell: Column, levels: Floats) -> Floats:
    """The quantile function at both ends of each piece, for levels that include its own."""
    own = np.r_[0, cell.weight.cumsum()[:-1]]
    at = own.searchsorted((levels[:-1] + levels[1:]) / 2, "right")[:, None] - 1
    shares = (np.c_[levels[:-1], levels[1:]] - own[at]) / cell.weight[at]
    ends: Floats = np.clip(
        cell.lower[at] + shares * (cell.upper - cell.lower)[at], cell.lower[at], cell.upper[at]
    )
    return ends


def _projected(cell: Column, levels: Floats) -> Floats:
    """The ends of the least-squares line through the quantile function between each two levels."""
    own = np.minimum(np.r_[0, cell.weight.cumsum()[:-1]], 1)
    knots = np.union1d(levels, own)
    at, piece = (edges.searchsorted(knots[:-1], "right") - 1 for edges in (own, levels))
    widths, spans, lengths = np.diff(knots), (cell.upper - cell.lower)[at], np.diff(levels)[piece]
    mass, shares = np.maximum(cell.weight[at], widths), widths / lengths
    values = cell.lower[at] + spans * np.minimum((knots[:-1] - own[at] + widths / 2) / mass, 1)
    centres = np.bincount(piece, shares * values)
    arms = (knots[:-1] - levels[piece] + widths / 2) / lengths - 0.5
    radii = np.bincount(
        piece, shares * (6 * (values - centres[piece]) * arms + spans * widths / mass * shares / 2)
    )
    return np.column_stack([centres - radii, centres + radii])
