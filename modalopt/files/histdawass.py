"""`MatH` objects of the R package HistDAWass, from .RData and .rds files."""

import bz2
import gzip
import lzma
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from modalopt.data.table import place
from modalopt.files.assembly import Bins, Contents
from modalopt.files.names import listed
from modalopt.files.sheet import check_size, reporting
from modalopt_solvers.errors import InputError

SUFFIXES = (".rdata", ".rda", ".rds")
MAX_UNPACKED = 2**27
_OPENERS: dict[bytes, Callable[..., Any]] = {b"\x1f\x8b": gzip.open, b"BZ": bz2.open, b"\xfd7": lzma.open}


def read_math(path: Path, name: str | None) -> Contents:
    """The object called `name`, or the only `MatH` in the file."""
    import rdata

    data = _unpacked(path)
    try:
        with warnings.catch_warnings(action="ignore"):  # About R classes that have no Python counterpart.
            parsed = rdata.parser.parse_data(data, expand_altrep=True, extension=path.suffix)
            converter = rdata.conversion.SimpleConverter(default_encoding=parsed.extra.encoding or "utf_8")

            def convert(node: Any) -> Any:
                return converter.convert(rdata.parser.RData(parsed.versions, parsed.extra, node))

            def members(node: Any) -> dict[str, Any]:
                return {str(convert(tag)): value for tag, value in _pairs(node)}

            top = parsed.object
            objects = members(top) if top.info.type.name == "LIST" else {path.stem: top}
            slots = {key: members(value.attributes) for key, value in objects.items()}
            tables = [
                key for key, found in slots.items() if "M" in found and "MatH" in convert(found["class"])
            ]
            matrix = slots[_chosen(tables, name, path)]["M"]
            shape = members(matrix.attributes)
            n, p = convert(shape["dim"]).tolist()
            given = (
                [convert(side) for side in shape["dimnames"].value] if "dimnames" in shape else [None, None]
            )
            units = [f"I{i + 1}" for i in range(n)] if given[0] is None else list(map(str, given[0]))
            variables = [f"X{j + 1}" for j in range(p)] if given[1] is None else list(map(str, given[1]))
            cells = [members(cell.attributes) for cell in matrix.value]
            curves = [
                [np.ma.filled(cell[slot].value, np.nan) for slot in "xp"] if cell else [] for cell in cells
            ]
            return Contents(_bins(curves, units, variables), units, variables, {})
    except InputError:
        raise
    except Exception as error:  # rdata has no error class, and fails on damaged bytes with any built-in one.
        raise InputError(f"{path} is damaged or is not an R data file ({error!r}). Save it again.") from error


def _unpacked(path: Path) -> bytes:
    with reporting(path):
        check_size(path, MAX_UNPACKED)
        with path.open("rb") as stream:
            opener = _OPENERS.get(stream.read(2), open)
        with opener(path, "rb") as stream:
            data: bytes = stream.read(MAX_UNPACKED + 1)
    if len(data) > MAX_UNPACKED:
        raise InputError(
            f"{path} unpacks to over the limit of {MAX_UNPACKED >> 20} MiB. Save the one table by itself."
        )
    if data[:2] in _OPENERS:
        raise InputError(f"{path} is compressed twice. Unpack it once.")
    return data


def _pairs(node: Any) -> Iterator[tuple[Any, Any]]:
    """The tags and values of an R pairlist."""
    while node is not None and node.info.type.name == "LIST":
        yield node.tag, node.value[0]
        node = node.value[1]


def _chosen(tables: list[str], name: str | None, path: Path) -> str:
    if not tables:
        raise InputError(f"{path} holds no MatH object. Write other R tables with write.csv.")
    if name in tables or (name is None and len(tables) == 1):
        return name or tables[0]
    raise InputError(f"{path} holds the tables {listed(tables, 20)}. Set the option sheet to one of them.")


def _bins(curves: list[Any], units: list[str], variables: list[str]) -> Bins:
    """Each cell, in R's column order, has its quantiles `x` at the cumulative probabilities `p`."""
    cell, lower, upper, weight = [np.empty(0, np.int64)], [np.empty(0)], [np.empty(0)], [np.empty(0)]
    for at, curve in enumerate(curves):
        x, p = curve or ([], [])
        if len(x) != len(p):
            where = place(units[at % len(units)], variables[at // len(units)])
            raise InputError(
                f"{where}: x has {len(x)} entries but p has {len(p)}. Give one of each per edge."
            )
        if len(x):
            edges, mass = np.r_[x[0], x], np.diff(p, prepend=0)  # Mass at the first edge is an atom.
            cell.append(np.full(len(x), at))
            lower.append(edges[:-1])
            upper.append(edges[1:])
            weight.append(np.where(np.abs(mass) < 1e-15, 0, mass))  # R sums p with rounding.
    variable, unit = np.divmod(np.concatenate(cell), len(units))
    return Bins(unit, variable, np.concatenate(lower), np.concatenate(upper), np.concatenate(weight))
