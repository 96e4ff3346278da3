"""An R vector as a column: numbers, text, dates, or the cells of symbolic data."""

from collections.abc import Callable

import numpy as np
import polars as pl

from modalopt.data.foreign import RawBins
from modalopt.files import categories, symbolic, typed
from modalopt.files.names import LABEL_PREFIX
from modalopt.files.r.objects import RObject
from modalopt_solvers.errors import InputError

_SECONDS = {"secs": 1, "mins": 60, "hours": 3600, "days": 86400, "weeks": 604800}
"""The units of a `difftime`."""
_SUM_ROUNDING = 1e-15
"""R sums cumulative probabilities with rounding, so an empty bin may seem to have this much weight."""
_WEIGHT_NAMES = ("props", "probs", "counts")
"""What RSDA, its earlier versions and `hist` call the weights beside `breaks`."""


def convert(name: str, vector: RObject, place: Callable[[int], str]) -> tuple[str, pl.Series]:
    """The header and the column. `place(i)` names cell i in an error."""
    if vector.kind == "VEC":
        return _of_list(name, vector, place)
    if vector.kind == "CPLX":  # RSDA keeps an interval as lower + upper i.
        bounds = np.asarray(vector.node.value)
        return name, typed.intervals(bounds.real, bounds.imag)
    if vector.kind == "STR" or vector.inherits("factor"):
        texts = pl.Series(vector.texts(), dtype=pl.String)
        histograms = symbolic.open_histograms(texts, place)
        if histograms is not None:
            return name, histograms
        return name, texts if vector.kind == "STR" else texts.cast(pl.Categorical)
    if vector.is_numeric:
        return name, _of_numbers(vector)
    raise InputError(f"{place(0)} is neither a number nor text. Remove the column in R.")


def _of_numbers(vector: RObject) -> pl.Series:
    if vector.inherits("integer64"):  # The bits of each double are those of a whole number.
        whole = pl.Series(np.asarray(vector.node.value, dtype=np.float64).view(np.int64))
        return whole.replace(np.iinfo(np.int64).min, None)
    values = pl.Series(vector.numbers(), nan_to_null=True)
    if vector.kind == "LGL":
        return values.cast(pl.Boolean)
    if vector.inherits("Date"):
        return values.floor().cast(pl.Int32, strict=False).cast(pl.Date)
    if vector.inherits("POSIXct"):
        times = (values * 1e6).round().cast(pl.Int64, strict=False).cast(pl.Datetime("us", "UTC"))
        zone = next(iter(vector.attribute_texts("tzone")), "")
        if zone in ("", "UTC", "GMT"):
            return times.dt.replace_time_zone(None)
        return times.dt.convert_time_zone(zone)
    if vector.inherits("difftime"):
        return values * _SECONDS[vector.attribute_texts("units")[0]]
    if vector.inherits("haven_labelled", "labelled"):
        return _of_labelled(values, vector.attributes)
    return values.cast(pl.Int64) if vector.kind == "INT" else values


def _of_labelled(values: pl.Series, attributes: dict[str, RObject]) -> pl.Series:
    """A column that the haven package read from Stata or SPSS, with its value labels and missing codes."""
    if "na_values" in attributes:
        values = values.set(values.is_in(attributes["na_values"].numbers().tolist()), None)
    if "na_range" in attributes:
        values = values.set(values.is_between(*attributes["na_range"].numbers()), None)
    if "labels" not in attributes:
        return values
    codes = attributes["labels"]
    labels = dict(zip(codes.numbers().tolist(), codes.attribute_texts("names"), strict=True))
    return categories.labelled(values, labels)


def _of_list(name: str, vector: RObject, place: Callable[[int], str]) -> tuple[str, pl.Series]:
    """A list has distributions, or else sets or modal values, which are categories and not numbers."""
    cells = [None if _is_missing(cell) else cell for cell in vector.items()]
    filled = [cell for cell in cells if cell is not None]
    if vector.inherits("symbolic_set", "symbolic_modal") or (filled and all(map(_is_categorical, filled))):
        texts = [None if cell is None else _category_text(cell) for cell in cells]
        return LABEL_PREFIX + name, pl.Series(texts, dtype=pl.String)
    return name, typed.distributions(cells, _bins, place)


def _is_missing(cell: RObject) -> bool:
    if cell.kind == "NILVALUE":
        return True
    return cell.is_numeric and bool(np.isnan(cell.numbers()).all())


def _is_categorical(cell: RObject) -> bool:
    return cell.kind in ("STR", "LGL") or cell.inherits("factor") or {"var", "prop"} <= set(cell.members())


def _category_text(cell: RObject) -> str:
    if members := cell.members():
        return symbolic.modal_text(members["var"].names(), members["prop"].numbers().tolist())
    return symbolic.set_text(cell.names())


def _bins(cell: RObject) -> RawBins:
    if cell.kind == "S4" and {"x", "p"} <= set(cell.attributes):
        return _of_quantiles(cell.attributes["x"], cell.attributes["p"])
    if cell.is_numeric and len(cell) == 1 and not cell.inherits("factor"):
        return RawBins(cell.numbers(), cell.numbers(), np.ones(1))
    members = cell.members()
    weights = [members[name] for name in _WEIGHT_NAMES if name in members]
    if "breaks" in members and weights:
        return _of_breaks(members["breaks"], weights[0])
    if set(members) == {"min", "max"} and len(members["min"]) == len(members["max"]) == 1:
        return RawBins(members["min"].numbers(), members["max"].numbers(), np.ones(1))
    raise InputError(
        "This is neither a number, an interval nor a histogram. In R, make it list(min=, max=) or "
        "list(breaks=, props=), or remove the column."
    )


def _of_quantiles(quantiles: RObject, levels: RObject) -> RawBins:
    """HistDAWass' `distributionH` has its quantiles `x` at the cumulative probabilities `p`."""
    x, p = quantiles.numbers(), levels.numbers()
    if len(x) != len(p):
        raise InputError(f"x has {len(x)} entries but p has {len(p)}. Give one of each per edge.")
    edges, mass = np.r_[x[:1], x], np.diff(p, prepend=0)  # Mass at the first edge is an atom.
    return RawBins(edges[:-1], edges[1:], np.where(np.abs(mass) < _SUM_ROUNDING, 0, mass))


def _of_breaks(breaks: RObject, weights: RObject) -> RawBins:
    """`breaks` has the edges, or a label such as `[1.0 : 2.5]` for each bin."""
    if breaks.kind == "STR" or breaks.inherits("factor"):
        lower, upper = symbolic.ranges(breaks.names())
    else:
        lower, upper = breaks.numbers()[:-1], breaks.numbers()[1:]
    if len(lower) != len(weights):
        raise InputError(
            f"The histogram has {len(breaks)} breaks and {len(weights)} weights. Give one weight per bin."
        )
    return RawBins(lower, upper, weights.numbers())
