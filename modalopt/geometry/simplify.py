"""Fewer bins for long distributions, such as the barycenters of large tables."""

from dataclasses import replace

import numpy as np

from modalopt.data.distribution import Distribution
from modalopt.data.table import ModalTable
from modalopt.geometry.distances import distance
from modalopt.geometry.named import NamedArray, named
from modalopt_solvers.arrays import as_count


def simplify(table: ModalTable, bins: int = 50) -> tuple[ModalTable, NamedArray]:
    """The table with at most `bins` bins per cell and the same means, and how far each cell moved."""
    bins, cells, errors = as_count(bins, "bins"), [], np.zeros(table.shape)
    for i, row in enumerate(table):
        exact = [Distribution(column) for column in row.columns]
        cells.append([_coarse(cell, bins) if len(cell.weights) > bins else cell for cell in exact])
        errors[i] = list(map(distance, exact, cells[-1]))
    return replace(table, columns=ModalTable.from_cells(cells).columns), named(
        errors, table.units, table.variables
    )


def _coarse(cell: Distribution, bins: int) -> Distribution:
    """The least-squares line on each of `bins` equal shares, flattened where it would leave its range."""
    grid, ends = np.linspace(0, 1, bins + 1), np.minimum(cell.weights.cumsum(), 1)
    knots = np.union1d(grid, ends)
    widths, middles, starts = np.diff(knots), (knots[:-1] + knots[1:]) / 2, np.append(0, ends[:-1])
    at, block = starts.searchsorted(knots[:-1], "right") - 1, grid.searchsorted(knots[:-1], "right") - 1
    origin, spans, mass = cell.mean(), (cell.upper - cell.lower)[at], np.maximum(cell.weights[at], widths)
    values = (cell.lower[at] - origin) + spans * np.minimum((middles - starts[at]) / mass, 1)
    centres = bins * np.bincount(block, widths * values)
    moments = widths * (values * (middles - (block + 0.5) / bins) + spans * widths**2 / mass / 12)
    edges = cell.quantile(grid) - origin
    centres = centres.clip(edges[:-1], edges[1:])
    radii = (6 * bins**2 * np.bincount(block, moments)).clip(
        0, np.minimum(centres - edges[:-1], edges[1:] - centres)
    )
    bounds = np.maximum.accumulate(origin + np.column_stack([centres - radii, centres + radii]).ravel())
    return Distribution.from_bins(bounds[::2], bounds[1::2], np.ones(bins))
