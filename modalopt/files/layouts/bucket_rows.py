"""A row per upper bound `le`, with the count of all values up to it, as Prometheus keeps histograms."""

import numpy as np

from modalopt.data.bins import Bins
from modalopt.files.layouts.parsing.words import UNNAMED
from modalopt.files.layouts.roles import COUNTS, LongLayout, Match, Rows, Table
from modalopt.files.marks import Place
from modalopt_solvers.arrays import Floats, Ints
from modalopt_solvers.errors import InputError

_CUMULATIVE = rf"{COUNTS}|cum\w*( \w+)?|value|.*bucket"


def match(table: Table, asked: bool) -> Match | None:
    bound = table.role("le", "le|less than or equal( to)?")
    if not bound:
        return None
    counts = table.role("weight", _CUMULATIVE, bound)
    if not asked:  # `le` may also be a life expectancy.
        has_infinity = any("inf" in text.casefold() for text in table.sample(bound[0]))
        if not has_infinity and (not counts or table.has_a_row_per_unit([*bound, *counts])):
            return None
    counts = counts or table.quantities(bound)
    if not counts:
        raise table.lacking("weight")
    if len(counts) > 1 and not table.given("weight"):
        raise table.question("several columns may hold the counts.", {"le": bound, "weight": counts[-1:]})
    return Match(bound, counts, UNNAMED, _bins)


def _bins(rows: Rows) -> tuple[Bins, str]:
    (upper,) = rows.positions
    order = np.lexsort((upper, rows.cell))
    bins = from_cumulative(rows.cell[order], upper[order], rows.measure[order], rows.place)
    return bins, f"cumulative buckets with {len(np.unique(upper)):,} upper bounds"


def from_cumulative(cell: Ints, upper: Floats, count: Floats, place: Place) -> Bins:
    """From upper bounds and their cumulative counts, in order of cell and bound. The first bin is open."""
    is_first = np.r_[True, cell[1:] != cell[:-1]]
    weight = np.where(is_first, count, count - np.roll(count, 1))
    if len(falling := np.flatnonzero((weight < 0) & ~is_first)):
        at = falling[0]
        raise InputError(
            f"{place(int(cell[at]))}: the count falls from {count[at - 1]:.15g} at {upper[at - 1]:.15g} to "
            f"{count[at]:.15g} at {upper[at]:.15g}, but buckets are cumulative. Correct it, or give each bin "
            "its own count under the headers 'lower', 'upper' and 'weight'."
        )
    return Bins(cell, np.where(is_first, -np.inf, np.roll(upper, 1)), upper, weight)


LAYOUT = LongLayout("buckets", frozenset({"le", "weight"}), match)
