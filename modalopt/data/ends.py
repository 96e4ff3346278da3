"""The one place where open bins and missing tails are closed, by the user's `bounds` and `tails`.

`close_bins` serves one distribution, and `Ends.close` the variables of a table. No bound is ever made up.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import Enum
from functools import cached_property
from typing import Any, Self, TypeAlias

import numpy as np

from modalopt.data.bins import Bins
from modalopt.data.listing import listed
from modalopt.data.options import pasted
from modalopt_solvers.arrays import Floats, Ints
from modalopt_solvers.errors import InputError, check_choice

Pair: TypeAlias = tuple[float | None, float | None]
Bounds: TypeAlias = Pair | Mapping[str, Pair] | None

TAILS = ("clip", "extend")


class _Side(Enum):
    """An end of a distribution. Its value is the outward direction."""

    LOW = -1
    HIGH = 1

    @property
    def word(self) -> str:
        return "below" if self is _Side.LOW else "above"

    def outer(self, bins: Bins) -> Floats:
        """The bounds on this side."""
        return bins.lower if self is _Side.LOW else bins.upper

    def inner(self, bins: Bins) -> Floats:
        """The bounds on the other side."""
        return bins.upper if self is _Side.LOW else bins.lower

    def with_outer(self, bins: Bins, bounds: Floats) -> Bins:
        return replace(bins, lower=bounds) if self is _Side.LOW else replace(bins, upper=bounds)


class OpenEndError(InputError):
    """A bin or a tail that has mass, and that no option closes."""


def close_bins(
    lower: Floats, upper: Floats, weight: Floats, *, bounds: Pair | None = None, tails: str | None = None
) -> tuple[Floats, Floats]:
    """The bounds of one distribution's bins, with the infinite ones replaced."""
    bins = Bins(np.zeros(len(lower), np.int64), lower, upper, weight)
    (closed,), _ = Ends.of(bounds, tails).close([""], [bins], lambda *_: "Distribution")
    return closed.lower, closed.upper


@dataclass(frozen=True)
class Ends:
    """How to close open ends. Where both apply to an end, `bounds` goes before `tails`."""

    bounds: Bounds = None
    tails: str | None = None

    @classmethod
    def of(cls, bounds: Any, tails: str | None) -> Self:
        """From the options as a user gave them."""
        if tails is not None:
            check_choice("tails", tails, TAILS)
        if isinstance(bounds, Mapping):
            return cls({str(name): _pair(pair) for name, pair in bounds.items()}, tails)
        return cls(None if bounds is None else _pair(bounds), tails)

    @property
    def are_given(self) -> bool:
        """Whether the user gave any way to close an end."""
        return self.bounds not in (None, (None, None)) or self.tails is not None

    def close(
        self, variables: Sequence[str], bins: Sequence[Bins], place: Callable[[int, str], str]
    ) -> tuple[list[Bins], dict[str, str]]:
        """Each variable's bins with finite bounds, and, in words, what was done to those that had open ends.

        `place(cell, variable)` names a cell in an error. Closed bins stay as they are, wherever they lie.
        """
        self.check_names(variables)
        closed = []
        done = {}
        examples: dict[str, Pair] = {}
        first_problem = None
        for name, given in zip(variables, bins, strict=True):
            low, high = self.pair_of(name)
            bounds = {_Side.LOW: low, _Side.HIGH: high}
            found = given
            steps = []
            for side in _Side:
                at = _open(found, side)
                if not len(at):
                    continue
                try:
                    found, step = _close_side(found, side, at, bounds[side], self.tails)
                except _Unclosed as problem:
                    # Go on, so that the remedy can show bounds for every variable that needs them.
                    if first_problem is None:
                        first_problem = f"{place(problem.cell, name)}: {problem}."
                    bounds[side] = _example(given, side, at)
                    examples[name] = (bounds[_Side.LOW], bounds[_Side.HIGH])
                    continue
                if step is not None:
                    steps.append(step)
            closed.append(found)
            if steps:
                done[name] = " and ".join(steps)
        if examples:
            raise OpenEndError(f"{first_problem} {self._remedy(examples, len(variables))}")
        return closed, done

    def check_names(self, variables: Sequence[str]) -> None:
        """Refuse bounds for a variable that the table does not have."""
        if not isinstance(self.bounds, Mapping):
            return
        folded = set(map(str.casefold, variables))
        if unknown := [name for name in self.bounds if name.casefold() not in folded]:
            known = listed(variables, most=20)
            raise InputError(f"bounds names {unknown[0]!r}, but the variables are {known}. Use one of those.")

    def pair_of(self, variable: str) -> Pair:
        """The bounds of a variable, under its exact name or else under that name in any letter case."""
        if not isinstance(self.bounds, Mapping):
            return self.bounds or (None, None)
        return self.bounds.get(variable) or self._folded.get(variable.casefold(), (None, None))

    @cached_property
    def _folded(self) -> dict[str, Pair]:
        named = self.bounds if isinstance(self.bounds, Mapping) else {}
        return {name.casefold(): pair for name, pair in named.items()}

    def _remedy(self, examples: dict[str, Pair], variables: int) -> str:
        bounds: Bounds
        if variables == 1:
            (bounds,) = examples.values()
        elif isinstance(self.bounds, Mapping):
            bounds = {**self.bounds, **examples}
        else:
            bounds = examples
        remedy = f"Say where the values end, with your own figures in {pasted(bounds=bounds)}."
        if self.are_given:
            return remedy
        return f"{remedy} Or put the open mass on the nearest known value, with {pasted(tails='clip')}."


class _Unclosed(Exception):
    """Why the options do not close an end of a cell."""

    def __init__(self, bins: Bins, side: _Side, at: int, problem: str) -> None:
        lower, upper = float(bins.lower[at]), float(bins.upper[at])
        if not bins.are_quantiles:
            label = bins.labels.get((lower, upper))
            subject = f"the bin {label!r}" if label else f"the bin [{lower:.15g}, {upper:.15g}]"
        elif side is _Side.HIGH:
            subject = f"the tail after {lower:.15g}, which is percentile {100 * (1 - bins.weight[at]):.6g},"
        else:
            subject = f"the tail before {upper:.15g}, which is percentile {100 * bins.weight[at]:.6g},"
        super().__init__(f"{subject} {problem}")
        self.cell = int(bins.cell[at])


def _pair(given: Any) -> Pair:
    usage = f"such as {pasted(bounds=(0, 100))}; got {given!r}"
    try:
        if isinstance(given, str):
            raise TypeError("Two characters would pass for two numbers.")
        low, high = (None if side is None else float(side) for side in given)
    except (TypeError, ValueError) as error:
        raise InputError(f"bounds must be a low and a high number, either of them None, {usage}.") from error
    if not all(side is None or math.isfinite(side) for side in (low, high)):
        raise InputError(f"bounds must be finite, or None, {usage}.")
    if low is not None and high is not None and low >= high:
        raise InputError(f"bounds must have the smaller number first, {usage}.")
    return low, high


def _open(bins: Bins, side: _Side) -> Ints:
    """The bins that are open on this side. An infinite point is none of them."""
    outer = side.outer(bins)
    at = np.flatnonzero(outer == side.value * np.inf)
    found: Ints = at[side.inner(bins)[at] != outer[at]]
    return found


def _close_side(
    bins: Bins, side: _Side, at: Ints, bound: float | None, tails: str | None
) -> tuple[Bins, str | None]:
    """Close the open bins `at`, and say what was done, unless they were all empty."""
    inner = side.inner(bins)
    outer = side.outer(bins).copy()
    outer[at] = inner[at]  # That is all that an empty bin needs, and what "clip" asks for.
    at = at[bins.weight[at] > 0]
    if not len(at):
        step = None
    elif bound is not None:
        is_past = side.value * (inner[at] - bound) > 0
        # A bound may suit most cells of a table of percentiles and not all. One that suits none is a mistake.
        if is_past.all() or (is_past.any() and not bins.are_quantiles):
            raise _Unclosed(bins, side, at[is_past][0], f"lies {side.word} the bound {bound:.15g}")
        outer[at[~is_past]] = bound
        step = f"closed {side.word} at {bound:.15g}"
        if is_past.any():
            step += f" (clipped in {is_past.sum():,} of {len(at):,} units, whose percentiles pass that)"
    elif tails is None or np.isinf(inner[at]).any():
        raise _Unclosed(bins, side, at[0], "is unbounded")
    elif tails == "extend":
        outer[at] += side.value * _extension(bins, side, at)
        step = f"extended {side.word}"
    else:
        step = f"clipped {side.word}"
    return side.with_outer(bins, outer), step


def _extension(bins: Bins, side: _Side, at: Ints) -> Floats:
    """The widths at which the open bins have the density of their neighbours."""
    order = np.lexsort((bins.upper, bins.lower, bins.cell))
    rank = np.empty_like(order)
    rank[order] = np.arange(len(order))
    one_inward = (rank[at] - side.value).clip(0, len(order) - 1)
    beside = order[one_inward]
    width = bins.upper[beside] - bins.lower[beside]
    has_slope = (bins.cell[beside] == bins.cell[at]) & np.isfinite(width) & (bins.weight[beside] > 0)
    if not has_slope.all():
        raise _Unclosed(bins, side, at[~has_slope][0], "has no filled bin beside it whose slope could go on")
    extension: Floats = width * bins.weight[at] / bins.weight[beside]
    return extension


def _example(bins: Bins, side: _Side, at: Ints) -> float:
    """A round figure beyond the open bins. It only shows the form of the option, and is never applied."""
    outward = float(side.value)
    inner = side.inner(bins)[at]
    known = inner[np.isfinite(inner)]
    if not len(known):
        return outward
    edge = float(np.max(outward * known))
    if edge < 0:
        return 0.0
    step = 10.0 ** math.floor(math.log10(edge)) if edge > 0 else 1.0
    next_round = (math.floor(edge / step) + 1) * step
    return outward * float(f"{next_round:.2g}")
