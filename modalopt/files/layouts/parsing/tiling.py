"""How bands fit together: which are neighbours, which are subtotals of others, and where each bin ends."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from itertools import pairwise

from modalopt.files.layouts.parsing.bands import Form
from modalopt.files.layouts.parsing.edges import Band


@dataclass(frozen=True)
class Tiling:
    """Bands go by their positions in the list that was given."""

    bins: dict[int, tuple[float, float]]
    """The bounds of the bands that are bins, from low to high. The other bands are subtotals."""
    gaps: list[tuple[int, int]]
    is_stepped: bool
    """Whether a band takes in all of its last value, as `0-4` does beside `5-9`."""


def follows(first: Band, second: Band) -> bool:
    """Whether `second` starts where `first` ends, or at the next whole number or last digit after that."""
    if not (first.high.is_finite() and second.low.is_finite()):
        return False
    gap = second.low - first.high
    if gap == 0:
        shares_edge = first.label.includes_high and second.label.includes_low
        has_single = first.is_single or second.is_single
        is_zero_apart = first.is_single and not second.is_single and first.low == 0  # As in `0`, `0-10`.
        return not (shares_edge and has_single) or is_zero_apart
    is_exact = second.label.form == Form.INTERVAL and not second.label.includes_low
    return gap in (first.step, second.step) and first.label.includes_high and not is_exact


def longest_chains(bands: Sequence[Band], starts: Sequence[bool]) -> dict[int, tuple[int, int | None]]:
    """For each band that a chain of neighbours reaches from a start: its length, and the band before."""
    steps = {Decimal(0), *(band.step for band in bands)}
    chains: dict[int, tuple[int, int | None]] = {}
    ending_at: defaultdict[Decimal, list[int]] = defaultdict(list)
    for k in _ordered(bands):
        band = bands[k]
        if band.low > band.high:
            continue
        near = (
            (i for step in steps for i in ending_at.get(band.low - step, ())) if band.low.is_finite() else ()
        )
        before = max((i for i in near if follows(bands[i], band)), key=lambda i: chains[i][0], default=None)
        if before is not None or starts[k]:
            chains[k] = (1, None) if before is None else (chains[before][0] + 1, before)
            ending_at[band.high].append(k)
    return chains


def first_overlap(bands: Sequence[Band]) -> tuple[int, int] | None:
    for i, k in pairwise(_ordered(bands)):
        if bands[k].low <= bands[i].high and not follows(bands[i], bands[k]):
            return i, k
    return None


def tile(bands: Sequence[Band], is_stepped: bool = False) -> Tiling | None:
    """The finest bins that the bands make, or None if they overlap and no choice of them covers the whole.

    `is_stepped` says that other bands of the same variable have shown a step between neighbours.
    """
    order = _ordered(bands) if first_overlap(bands) is None else _finest_cover(bands)
    if not order:
        return None
    links = {i: k for i, k in pairwise(order) if follows(bands[i], bands[k])}
    steps = {i for i, k in links.items() if bands[k].low > bands[i].high}
    shared = {i for i, k in links.items() if i not in steps and _share_an_edge(bands[i], bands[k])}
    if shared:  # Among `0-1` and `1-2`, the band `3-4` comes after one that is left out.
        for i in [i for i in steps if bands[i].high - bands[i].low == bands[i].step]:
            steps.remove(i)
            del links[i]
    is_stepped = (is_stepped or bool(steps)) and len(steps) >= len(shared)
    is_stepped = is_stepped or any(bands[k].is_single and bands[k].low != 0 for k in order)

    bins, start = {}, None
    for i in order:
        band, after = bands[i], bands[links[i]] if i in links else None
        takes_last_value = is_stepped and band.label.includes_high
        if after is None or (i not in steps and not after.label.includes_low):
            end = band.high + band.step if takes_last_value else band.high
        else:
            end = after.low
        bins[i] = float(band.low if start is None else start), float(end)
        start = None if after is None else end
    return Tiling(bins, [(i, k) for i, k in pairwise(order) if i not in links], is_stepped)


def described(bands: Sequence[Band], order: Sequence[int]) -> str:
    """The bins at these positions, in words."""
    first, last = bands[order[0]].label.text, bands[order[-1]].label.text
    return f"1 bin, {first!r}" if len(order) == 1 else f"{len(order):,} bins from {first!r} to {last!r}"


def _share_an_edge(first: Band, second: Band) -> bool:
    is_closed = first.low.is_finite() and second.high.is_finite() and not first.is_single
    return is_closed and first.label.includes_high and second.label.includes_low


def _ordered(bands: Sequence[Band]) -> list[int]:
    return sorted(range(len(bands)), key=lambda k: (bands[k].low, bands[k].high))


def _finest_cover(bands: Sequence[Band]) -> list[int]:
    """The longest chain that spans all bands. `0-4` may start it although there is an `under 18`."""
    lowest, highest = min(band.low for band in bands), max(band.high for band in bands)
    least = min((band.low for band in bands if band.low.is_finite()), default=lowest)
    chains = longest_chains(bands, [band.low == lowest or band.low == least == 0 for band in bands])
    at = max((k for k in chains if bands[k].high == highest), key=lambda k: chains[k][0], default=None)
    order = []
    while at is not None:
        order.append(at)
        at = chains[at][1]
    return order[::-1] if len(order) > 1 else []
