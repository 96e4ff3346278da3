"""A row per band, with its label and its weight: `France, 0-4, 3710`."""

from functools import partial

import numpy as np
import polars as pl

from modalopt.data.bins import Bins
from modalopt.data.listing import listed
from modalopt.data.options import pasted
from modalopt.files.layouts.parsing.bands import Form, Label, parse_band
from modalopt.files.layouts.parsing.edges import Band, resolve
from modalopt.files.layouts.parsing.tiling import described, first_overlap, longest_chains, tile
from modalopt.files.layouts.parsing.words import is_total, is_unknown
from modalopt.files.layouts.request import AS_POINTS
from modalopt.files.layouts.roles import WEIGHTS, LongLayout, Match, Rows, Table
from modalopt.files.layouts.units import encode
from modalopt_solvers.arrays import Floats, Ints
from modalopt_solvers.errors import InputError

_GENERIC = "bin|bins|band|class|interval|range|bracket|bucket|index|rownames"
_OBSERVATIONS = "value|obs value|observation|estimate"
"""What an office calls its one column of figures."""


def match(table: Table, asked: bool) -> Match | None:
    found = table.given("bin") or _band_columns(table, asked)
    if not found:
        return None
    sheet, j = table.sheet, found[0]
    name, others = sheet.header[j], table.quantities(found)
    weights = table.role("weight", f"{WEIGHTS}|{_OBSERVATIONS}", found)
    if not asked and (table.has_a_row_per_unit([*found, *others]) or not (weights or others)):
        return None
    more = "" if asked else _other_reading(table, found)
    if len(found) > 1:
        problem = f"{listed([sheet.header[k] for k in found])} all hold bands."
        raise table.question(problem, {"bin": [j], "weight": weights or others[-1:]}, more)
    # Beside other measurements, a column called `weight` or `size` may well be one more.
    is_among_others = any(k not in table.named(f"{WEIGHTS}|{_OBSERVATIONS}") for k in others)
    if not table.given("weight") and (not weights or (is_among_others and not asked)):
        if not others:
            raise table.lacking("weight")
        if not asked or len(others) > 1:
            has_names = table.request.units or any(table.is_key(k) for k in table.free if k != j)
            example = weights or (others[-1:] if has_names else others)
            problem = f"{name!r} holds bands, but it is unclear which column counts them."
            raise table.question(problem, {"bin": [j], "weight": example}, more)
        weights = others

    code, texts = encode(sheet.text(j).fill_null("NA"))
    labels = list(map(parse_band, texts))
    for k, text in enumerate(texts):
        if labels[k] is None and not (is_total(text) or is_unknown(text)):
            raise InputError(
                f"{sheet.row(int(np.argmax(code == k)))}: {text!r} under {name!r} is no band, such as '5-9', "
                "'under 5' or '85+'. Correct it, or delete the row."
            )
    if not any(labels):
        raise InputError(f"{sheet.origin}: {name!r} holds no band, such as '5-9'. Name another column.")
    left = [text for text, label in zip(texts, labels, strict=True) if label is None]
    notes = [f"Left out: the rows for {listed(left, 4)}."] if left else []
    kept = np.array([label is not None for label in labels])[code]
    bins = partial(_bins, table, labels)
    return Match([j], weights, table.variable_name(j, _GENERIC), bins, code.astype(float), kept, notes)


def _other_reading(table: Table, found: list[int]) -> str:
    j, names = found[0], [table.sheet.header[k] for k in found]
    if table.sheet.columns[j].n_unique() == len(table.sheet.rows) and table.sheet.header[j]:
        return f"If each band is a unit, set {pasted(unit=table.sheet.header[j])}."
    return f"If each row is a unit, set {table.request.labels_with(names)}." if all(names) else AS_POINTS


def _band_columns(table: Table, asked: bool) -> list[int]:
    """The columns in which most cells are labels of bands, some of them neighbours."""
    found = []
    for j, sample in table.texts():
        named = [text for text in sample if not (is_total(text) or is_unknown(text))]
        labels = [label for label in map(parse_band, named) if label is not None]
        ranges = [label for label in labels if label.form != Form.SINGLE and not label.is_period]
        prefixes = {label.prefix.casefold() for label in labels} - {""}
        if not ranges or 2 * len(labels) <= len(named) or len(prefixes) > 1:
            continue
        bands = resolve(labels, table.request.decimal, table.sheet.separator)[0]
        longest = max((size for size, _ in longest_chains(bands, [True] * len(bands)).values()), default=0)
        # Intervals may be cells, and `1_2` a name. They are bands only if none overlap.
        if all(label.form in (Form.INTERVAL, Form.JOINED) for label in ranges):
            is_plain = first_overlap(bands) is None and bool(table.role("weight", WEIGHTS))
        else:
            is_plain = all(band.low <= band.high for band in bands)
        if (longest > 1 and is_plain) or (asked and len(ranges) > 1):
            found.append(j)
    return found


def _bins(table: Table, labels: list[Label | None], rows: Rows) -> tuple[Bins, str]:
    label_code = rows.positions[0].astype(np.int64)
    is_present = np.bincount(label_code) > 0
    present, code = np.flatnonzero(is_present), (is_present.cumsum() - 1)[label_code]
    own = [label for k in present if (label := labels[k])]
    bands, problem = resolve(own, table.request.decimal, table.sheet.separator)
    if problem:
        raise InputError(f"{table.sheet.origin}: {problem}")
    whole = tile(bands)
    is_stepped = whole is not None and whole.is_stepped
    if whole is not None and len(whole.bins) == len(bands):
        edges = np.array([whole.bins[k] for k in range(len(bands))]).take(code, axis=0)
    else:
        edges = _edges_by_cell(bands, code, rows, is_stepped)
    is_bin = ~np.isnan(edges[:, 0])
    first = np.full(len(bands), len(code))
    np.minimum.at(first, code[is_bin], np.flatnonzero(is_bin))
    used = np.flatnonzero(first < len(code))
    bounds = {
        k: (low, high) for k, (low, high) in zip(used.tolist(), edges[first[used]].tolist(), strict=True)
    }
    description = described(bands, sorted(bounds, key=bounds.__getitem__))
    if subtotals := [band.label.text for k, band in enumerate(bands) if k not in bounds]:
        description += f", without the subtotals {listed(subtotals, 3)}"
    if whole is not None and whole.gaps:
        description += f", with nothing between {' and '.join(repr(own[k].text) for k in whole.gaps[0])}"
    texts = {pair: own[k].text for k, pair in bounds.items()}
    return Bins(rows.cell, edges[:, 0], edges[:, 1], rows.measure, labels=texts).take(is_bin), description


def _edges_by_cell(bands: list[Band], code: Ints, rows: Rows, is_stepped: bool) -> Floats:
    """Each row's bounds, NaN for a subtotal. Units may differ in their bands, so each set is tiled by itself."""
    frame = pl.DataFrame({"cell": rows.cell, "code": code}).with_row_index("row").sort("cell", "code")
    cells = frame.group_by("cell", maintain_order=True).agg("code", "row")
    sets = cells.group_by("code", maintain_order=True).agg(pl.col("cell").first(), pl.col("row").explode())
    edges = np.full((len(code), 2), np.nan)
    for codes, cell, at in sets.iter_rows():
        own = [bands[k] for k in codes]
        tiling = tile(own, is_stepped)
        if tiling is None:
            one, other = (own[k].label.text for k in first_overlap(own) or ())
            raise InputError(
                f"{rows.place(cell)}: the bands {one!r} and {other!r} overlap. Delete the rows of subtotals."
            )
        bounds = [tiling.bins.get(k, (np.nan, np.nan)) for k in range(len(own))]
        edges[np.reshape(at, (-1, len(own)))] = bounds
    return edges


LAYOUT = LongLayout("bins", frozenset({"bin", "weight"}), match)
