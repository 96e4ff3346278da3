"""The probabilities of many ragged units, from their distances but for a term that all of a function's groups share.

No strategy depends on that term. What is left is linear in the score x, and so in the cells:

    |x - g|^2 - |x - h|^2 = |g|^2 - |h|^2 - 2 <x, g - h>.

So no score is ever put together, and two barycenters need only one pass over the cells.

A barycenter of many cells has too many pieces for the processor's cache, but it is smooth. Let s be what its
projection on some thousands of lines leaves, and r what that of x leaves. The projection in its place moves <x, g> by
<r, s>. Since cells never fall, |r| is at most half their range times the root of the longest line's length.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from modalopt.curves.antiderivatives import long_products
from modalopt.curves.pieces import END, SLOPE, START, VALUE, allocate
from modalopt.curves.ragged import RaggedRows
from modalopt.curves.sums import combinations
from modalopt.data.column import Column
from modalopt.data.table import ModalTable
from modalopt.discriminant.probabilities import normalised_logs
from modalopt.discriminant.rule import Distances, Rule
from modalopt_solvers.arrays import Floats, Ints
from modalopt_solvers.clock import checkpoint
from modalopt_solvers.parallel import in_threads

if TYPE_CHECKING:
    from modalopt.discriminant.model import Function

ROUNDING = 1e-12
"""This share of a squared size is above the rounding in the products, and above what the rule takes for a tie."""
LARGEST_ERROR = 1e-6
"""Where the bound on the error in a unit's margins passes this, its probabilities come from its own scores."""
BLOCK_VALUES = 2**24
"""The units are taken in blocks of about this many distances, which is 128 MiB. Each block reads every barycenter."""
ENDS = np.linspace(0, 1, 2**13 + 1)[1:] ** 2 / 2
"""The levels at which the lines of each half end."""
LONG = 8
"""Barycenters are projected if they have this many times as many pieces as there are lines."""
SMOOTHING_ERROR = 1e-7
"""The projections are used if they provably move no distance by more than this."""
_ZERO = Column.of_points(np.zeros(1))


def posterior(
    table: ModalTable, functions: Sequence["Function"], centre: Floats, rule: Rule
) -> tuple[Ints, Floats]:
    """Each unit's position among the classes, and its log probabilities. Where the error matters, the first is -1."""
    rows = RaggedRows.of(table.columns)
    per_unit = sum(len(function.barycenters) + 1 for function in functions)
    winners, logs = np.empty(len(rows), np.int64), np.empty((len(rows), rule.class_count))
    size = 1 + BLOCK_VALUES // per_unit
    for start in range(0, len(rows), size):
        block = np.arange(start, min(start + size, len(rows)))
        units = rows.take(block)
        estimates = [_margins(units, function, centre) for function in functions]
        is_accurate = np.sum([errors for _, errors in estimates], axis=0) <= LARGEST_ERROR
        winners[block] = np.where(is_accurate, rule.sure_winners(estimates), -1)
        _, unscaled = rule.posterior(distances for distances, _ in estimates)
        logs[block] = normalised_logs(unscaled.T)
    return winners, logs


def _margins(rows: RaggedRows, function: "Function", centre: Floats) -> tuple[Distances, Floats]:
    """The squared distances less the least of each unit, and for each unit a bound on their error."""
    barycenters = RaggedRows.of([function.barycenters])
    norms = barycenters.gaps(RaggedRows.of([_ZERO]), diagonal=True)[:, 0]
    extremes = rows.pieces[rows.spans[..., START], VALUE] + (rows.base - centre)[..., None]
    factors = function.a + function.b
    errors = ROUNDING * (np.abs(extremes).max(axis=2) @ factors + np.sqrt(norms.max())) ** 2
    if barycenters.sizes.mean() > LONG * 2 * len(ENDS):
        smooth = _projected(barycenters)
        rests = np.sqrt(barycenters.squares(smooth, np.arange(len(smooth)), np.ones(1)))
        moved = np.ptp(extremes, axis=2) @ factors * np.sqrt(np.diff(ENDS, prepend=0).max()) * rests.max()
        if moved.max() * function.importance <= SMOOTHING_ERROR:
            barycenters, errors = smooth, errors + moved

    squares = np.zeros((len(barycenters), len(rows)))
    for group in range(1, len(barycenters)):
        checkpoint()
        products = _products(rows, function, centre, _less_first(barycenters, group))
        squares[group] = norms[group] - norms[0] - 2 * products
    squares -= squares.min(axis=0)
    return Distances(function.groups, squares * function.importance), errors * function.importance


def _projected(barycenters: RaggedRows) -> RaggedRows:
    """On the lines between the `ENDS`."""
    count, lengths = len(barycenters), np.diff(ENDS, prepend=0)
    coordinates = barycenters.projection(RaggedRows.of([_ZERO]), ENDS, np.ones(1)).reshape(2 * count, -1, 2)
    means, rises = coordinates[..., 0] / np.sqrt(lengths), coordinates[..., 1] * np.sqrt(12 / lengths)
    pieces, spans = allocate(np.full((count, 1, 2), len(ENDS)))
    pieces[:, END] = np.tile(ENDS, 2 * count)
    pieces[:, VALUE] = (means - rises / 2).ravel()
    pieces[:, SLOPE] = (rises / lengths).ravel()
    return RaggedRows(pieces, spans, np.zeros((count, 1)))


def _less_first(barycenters: RaggedRows, group: int) -> list[Floats]:
    """The pieces of each half of one barycenter less the first."""
    terms = barycenters.spans[[group, 0], 0].swapaxes(0, 1)
    pieces, spans = combinations(barycenters.pieces, terms, np.array([1.0, -1.0]))
    halves = [pieces[start:stop] for start, stop in spans]
    for half in halves:
        half[:, VALUE] += barycenters.base[group, 0] - barycenters.base[0, 0]
    return halves


def _products(rows: RaggedRows, function: "Function", centre: Floats, halves: list[Floats]) -> Floats:
    """The inner product of each unit's score with the curve that has these halves."""
    factors = np.append(function.a, -function.b)
    used = np.flatnonzero(factors)
    constants = (rows.base - centre) @ (function.a - function.b)

    def on_half(half: int) -> Floats:
        own, mirrored = rows.spans[:, :, half], rows.spans[:, :, 1 - half]
        terms = np.concatenate([own, mirrored], axis=1).take(used, axis=1)
        of_terms = long_products(rows.pieces, terms.reshape(-1, 2), halves[half])
        of_units = of_terms.reshape(len(rows), len(used)) @ factors[used]
        return np.asarray(of_units + constants * _area(halves[half]))

    lower, upper = in_threads(on_half, range(2), steps=len(rows.pieces) + len(halves[0]))
    return lower + upper


def _area(pieces: Floats) -> float:
    ends, values, slopes = pieces.T
    widths = np.diff(ends, prepend=0)
    return float(widths @ (values + slopes * widths / 2))
