"""A column per band, with counts, shares or percentages: `0-4`, `5-9`, `10+`."""

import re
from collections.abc import Sequence
from itertools import groupby

import numpy as np

from modalopt.data.bins import Bins
from modalopt.data.listing import listed
from modalopt.data.options import pasted
from modalopt.files.layouts.amounts import empty_as_missing
from modalopt.files.layouts.families import Family, companions, families
from modalopt.files.layouts.groups import Group, Header, Hint, Numbers, WideLayout
from modalopt.files.layouts.parsing.bands import Form
from modalopt.files.layouts.parsing.edges import Band
from modalopt.files.layouts.parsing.fused import fused_bands
from modalopt.files.layouts.parsing.levels import Style, parse_level
from modalopt.files.layouts.parsing.tiling import described, first_overlap, longest_chains, tile
from modalopt.files.layouts.parsing.words import UNNAMED, without, words
from modalopt.files.layouts.request import AS_POINTS, Request
from modalopt.files.marks import Place
from modalopt_solvers.arrays import Floats
from modalopt_solvers.errors import InputError

ROUNDING = 0.02
"""Bands may miss their total by this share of it, and by half a unit each, since offices round them apart."""
_AS_BINS = pasted(layout="bins")
_MARGIN = re.compile(r"\b(margin of error|moe|standard error)\b")
"""Surveys print the error of each band beside it. Those errors are no distribution."""
_LIKE_A_BAND = re.compile(r"(?!(1[89]|20)\d\d\b)\d.*|(none|zero|nil|no \w+|loss|negative|more|older|other)")


def claim(header: Header, asked: bool) -> Sequence[Group | Hint]:
    found = families(header)
    chosen = [(family, _without_lone_numbers(family.bands)) for family in found]
    if asked:  # Bare numbers are bands too, unless other columns have a better claim.
        ranges = [(family, bands) for family, bands in chosen if len(bands) > 1]
        bare = [family for family in found if not family.name]
        chosen = ranges or [(family, family.bands) for family in bare or found]
    else:
        chosen = [(family, bands) for family, bands in chosen if _are_plain(list(bands.values()))]
    for _, bands in chosen:
        for j in bands:
            del header.free[j]
    margins = [family for family, _ in chosen if _MARGIN.search(" ".join(words(family.name)))]
    margins = margins if len(margins) < len(chosen) else []
    counted = [(family, bands) for family, bands in chosen if family not in margins]
    groups = [_group(header, family, bands, asked, len(counted) == 1) for family, bands in counted]
    for family in margins:
        totals, _ = companions(header, family.name, list(family.bands))
        groups[0].aside.extend([*family.bands, *totals])
    others = (family for family in found if not asked and all(j in header.free for j in family.bands))
    hints = [*(_doubt(header, family) for family in others), _fused_hint(header)]
    return [*groups, *filter(None, hints)]


def _fused_hint(header: Header) -> Hint | None:
    fused = fused_bands(header.bands())
    if not fused:
        return None
    first, second, *_ = fused.values()
    return Hint(
        list(fused),
        f"If {first.text!r} and {second.text!r} are the bands {first.low}-{first.high} and "
        f"{second.low}-{second.high}, set {_AS_BINS}.",
    )


def _without_lone_numbers(bands: dict[int, Band]) -> dict[int, Band]:
    """Single numbers are bands where a run of them adjoins a range, as `1`, `2` and `3` do `4+`."""
    kept = {j: band for j, band in bands.items() if not band.is_single}
    edges = {edge for band in kept.values() for edge in (band.low, band.high)}
    singles = sorted((band.low, j) for j, band in bands.items() if band.is_single)
    for _, members in groupby(enumerate(singles), key=lambda entry: entry[1][0] - entry[0]):
        run = [single for _, single in members]
        first, last = run[0][0], run[-1][0]
        if not edges.isdisjoint((first - 1, first, last, last + 1)):
            kept |= {j: bands[j] for _, j in run}
    return kept


def _are_plain(bands: list[Band]) -> bool:
    """Whether the labels can only be bins: some are neighbours, and they are no periods or ordinary names."""
    ranges = [band for band in bands if not band.is_single]
    if all(band.label.is_period for band in ranges):
        return False
    longest = max((length for length, _ in longest_chains(bands, [True] * len(bands)).values()), default=0)
    if any(band.label.form != Form.JOINED for band in ranges):
        return longest > 1
    wide = sum(band.high - band.low > 1 for band in ranges)
    return longest > 1 and 2 * longest > len(bands) and 2 * wide > len(ranges)


def _doubt(header: Header, family: Family) -> Hint | None:
    """A hint for periods, and an error for ranges that make no histogram as they stand."""
    labels = [band.label for band in family.bands.values()]
    ranges = [label for label in labels if label.form not in (Form.SINGLE, Form.JOINED)]
    shown = listed([label.text for label in labels], 3)
    if ranges and all(label.is_period for label in ranges):
        return Hint(list(family.bands), f"If {shown} are bins and no periods, set {_AS_BINS}.")
    sound = [band for band in family.bands.values() if band.label in ranges[:9] and band.low < band.high]
    closed = [band for band in sound if band.label.form != Form.OPEN]
    if len(closed) < 2 and not (sound and len(labels) > 2):
        return None
    if all(label.low is None for label in labels):
        remedy = f"If they hold cumulative counts, set {pasted(layout='buckets')}."
    elif first_overlap(list(family.bands.values())) is None:
        remedy = f"If nothing lies between them, set {_AS_BINS}."
    else:
        remedy = "Name them as bands that do not overlap, such as '0-4' and '5-9'."
    raise InputError(
        f"{header.origin}: the columns {shown} look like bands, but none starts where another ends. "
        f"{remedy} {AS_POINTS}"
    )


def _group(header: Header, family: Family, members: dict[int, Band], asked: bool, is_alone: bool) -> Group:
    family.check(header)
    positions, bands = list(members), list(members.values())
    texts = [band.label.text for band in bands]
    if reversed_ := [band.label.text for band in bands if band.low > band.high]:
        raise InputError(f"{header.origin}: the band {reversed_[0]!r} runs backwards. Rename it. {AS_POINTS}")
    if len(set(texts)) < len(texts):
        raise InputError(
            f"{header.origin}: the bands {listed(texts, 3)} have repeated names. Put each variable's name "
            "before its bands, as in 'male 0-4'."
        )
    tiling = tile(bands)
    if tiling is None:
        one, other = (texts[k] for k in first_overlap(bands) or ())
        raise InputError(
            f"{header.origin}: the bands {one!r} and {other!r} overlap. Leave out those that are subtotals, "
            f"as with {header.request.labels_with([other])}. {AS_POINTS}"
        )
    totals, unknown = companions(header, family.name, positions)
    if not asked:
        _check_neighbours(header, family.name, positions, [*totals, *unknown])
    if tiling.gaps and not asked:
        one, other = (texts[k] for k in tiling.gaps[0])
        raise InputError(
            f"{header.origin}: no band lies between {one!r} and {other!r}. Add it, or, if it is empty, set "
            f"{_AS_BINS}. {AS_POINTS}"
        )
    columns = [positions[k] for k in tiling.bins]
    lower, upper = np.array(list(tiling.bins.values())).T
    labels = {bounds: texts[k] for k, bounds in tiling.bins.items()}
    own_totals = {
        j: header.free[j] for j in totals if is_alone or without(header.free[j], family.name) is not None
    }

    def bins(numbers: Numbers, place: Place) -> Bins:
        weights = numbers(columns)
        if own_totals:
            _check_totals(
                weights,
                numbers(unknown),
                numbers(list(own_totals)),
                list(own_totals.values()),
                header.request,
                place,
            )
        rows = Bins.of_rows(lower, upper, empty_as_missing(weights, header.request, place))
        return Bins(rows.cell, rows.lower, rows.upper, rows.weight, labels=labels)

    subtotals = [j for k, j in enumerate(positions) if k not in tiling.bins]
    description = described(bands, list(tiling.bins))
    return Group(family.name or UNNAMED, columns, description, bins, [*subtotals, *totals, *unknown])


def _check_neighbours(header: Header, name: str, columns: list[int], known: list[int]) -> None:
    """Refuse a column beside the bands that looks like one more, since its mass would be lost."""
    beside = {k for j in columns for k in (j - 1, j + 1) if k in header.free}.difference(known)
    for j in sorted(beside):
        text = header.free[j]
        level = parse_level(text)
        if _LIKE_A_BAND.fullmatch(without(text, name) or "") and (level is None or level.style == Style.BARE):
            raise InputError(
                f"{header.origin}: the column {text!r} stands beside bands, but does not fit them. If it is "
                f"one, name it as they are, such as '0', '5-9' or '85+'. Otherwise set {_AS_BINS} to keep it "
                f"as a variable, or {header.request.labels_with([text])}."
            )


def _check_totals(
    weights: Floats, unknown: Floats, totals: Floats, names: list[str], request: Request, place: Place
) -> None:
    """Refuse bands that do not add up to any of their totals, unless they are shares of one."""
    known = weights.sum(axis=1, keepdims=True)
    whole = known + np.nansum(unknown, axis=1, keepdims=True)
    slack = 0.5 * weights.shape[1] if np.all(known == known.round()) else 0
    fits = np.isnan(known) | np.isnan(totals)
    for found in (known, whole):
        fits |= np.abs(found - totals) <= ROUNDING * np.abs(totals) + slack
        fits |= (np.abs(found - 1) <= ROUNDING) | (np.abs(found - 100) <= 100 * ROUNDING + slack)
    if len(wrong := np.flatnonzero(~fits.any(axis=1))):
        i = int(wrong[0])
        raise InputError(
            f"{place(i)}: the bands add up to {whole[i, 0]:.15g}, but {names[0]!r} is {totals[i, 0]:.15g}. Add "
            f"the band that is missing, or, if that column is not their total, set "
            f"{request.labels_with(names)}."
        )


LAYOUT = WideLayout("bins", claim)
