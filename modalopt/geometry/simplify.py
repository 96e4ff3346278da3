"""Fewer bins for long distributions, such as the barycenters of large tables."""

from dataclasses import replace

import numpy as np

from modalopt.data.distribution import Distribution
from modalopt.data.table import ModalTable
from modalopt.geometry.distances import distance
from modalopt.geometry.named import NamedArray, named
from modalopt_solvers.arrays import Floats, as_count


def simplify(table: ModalTable, bins: int = 50) -> tuple[ModalTable, NamedArray]:
    """Reduce the number of bins in each cell, and keep its mean.

    Parameters
    ----------
    table : ModalTable
        A table of n units and p variables.
    bins : int, default 50
        The most bins that a cell may have. A longer cell gets this many bins of equal weight.

    Returns
    -------
    simplified : ModalTable
        The table with the shorter cells.
    errors : NamedArray of shape (n, p)
        The Wasserstein distance by which each cell moved.

    Examples
    --------
    >>> import modalopt as mo
    >>> table = mo.ModalTable.from_cells([[mo.Distribution.discrete([0, 2, 4, 6])]])
    >>> simplified, errors = mo.simplify(table, bins=1)
    >>> simplified[0, 0]
    Distribution([0, 6]: 1)
    >>> errors.round(4).tolist()
    [[0.7071]]
    """
    bins = as_count(bins, "bins")
    cells = []
    errors = np.zeros(table.shape)
    for i, unit in enumerate(table):
        exact = [Distribution(column) for column in unit.columns]
        coarse = [_coarse(cell, bins) for cell in exact]
        errors[i] = list(map(distance, exact, coarse))
        cells.append(coarse)
    simplified = replace(table, columns=ModalTable.from_cells(cells).columns)
    return simplified, named(errors, table.units, table.variables)


def _coarse(cell: Distribution, bins: int) -> Distribution:
    """The least-squares line on each of `bins` equal shares, flattened where it would leave the share's range.

    A line is flattened about its centre, so each share keeps its mean, and the new bins cannot overlap. Values
    are measured from the cell's mean, so an offset costs no precision.
    """
    if len(cell.weights) <= bins:
        return cell
    levels = np.linspace(0, 1, bins + 1)
    origin = cell.mean()
    centres, radii = _least_squares_lines(cell, levels, origin)
    edges = cell.quantile(levels) - origin
    centres = centres.clip(edges[:-1], edges[1:])
    room = np.minimum(centres - edges[:-1], edges[1:] - centres)
    radii = radii.clip(0, room)
    bounds = origin + np.column_stack([centres - radii, centres + radii]).ravel()
    bounds = np.maximum.accumulate(bounds)  # Rounding must not make bins overlap either.
    return Distribution.from_bins(bounds[::2], bounds[1::2], np.ones(bins))


def _least_squares_lines(cell: Distribution, levels: Floats, origin: float) -> tuple[Floats, Floats]:
    """The centre, less `origin`, and the radius of the line nearest to the quantiles between equal `levels`.

    On a share of width h, the centre is the area over h, and the radius is 6 / h^2 times the moment about the
    middle of the share. Both are summed exactly over the pieces that the cell's bins and the shares cut out.
    """
    shares = len(levels) - 1
    ends = np.minimum(cell.weights.cumsum(), 1)
    starts = np.append(0, ends[:-1])
    knots = np.union1d(levels, ends)
    widths = np.diff(knots)
    middles = (knots[:-1] + knots[1:]) / 2
    own_bin = starts.searchsorted(knots[:-1], "right") - 1
    own_share = levels.searchsorted(knots[:-1], "right") - 1

    rises = (cell.upper - cell.lower)[own_bin]
    mass = np.maximum(cell.weights[own_bin], widths)  # A rounded piece may be wider than its bin.
    into_bin = np.minimum((middles - starts[own_bin]) / mass, 1)
    values = (cell.lower[own_bin] - origin) + rises * into_bin
    levers = middles - (own_share + 0.5) / shares
    moments = widths * (values * levers + rises * widths**2 / mass / 12)
    centres = shares * np.bincount(own_share, widths * values).astype(float)
    radii = 6 * shares**2 * np.bincount(own_share, moments).astype(float)
    return centres, radii
