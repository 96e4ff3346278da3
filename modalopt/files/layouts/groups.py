"""What a wide layout is: a rule that claims groups of columns by their headers, each as one variable."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

from modalopt.data.bins import Bins
from modalopt.files.layouts.parsing.bands import Label, parse_band
from modalopt.files.layouts.parsing.fused import fused_bands
from modalopt.files.layouts.request import Request
from modalopt.files.marks import Place
from modalopt_solvers.arrays import Floats

Numbers: TypeAlias = Callable[[Sequence[int]], Floats]
"""Gives the numbers of some columns, with a row per unit and NaN where one is missing."""


@dataclass(frozen=True)
class Group:
    """The columns of one variable."""

    name: str
    columns: list[int]
    description: str
    bins: Callable[[Numbers, Place], Bins]
    """Makes the bins. Its second argument names a unit's cell in an error."""
    aside: list[int] = field(default_factory=list)
    """Columns that belong to it and are no part of it, such as a total. They become annotations."""


@dataclass(frozen=True)
class Hint:
    """Columns that stay points, although they could be read in another way."""

    columns: list[int]
    text: str
    asks: bool = False
    """Whether the user must decide, if the columns rise in every row as percentiles do."""


@dataclass
class Header:
    """The columns of numbers that no layout has claimed yet, by position."""

    free: dict[int, str]
    request: Request = field(default_factory=Request)
    origin: str = "The table"
    separator: str = ""
    _bands: dict[int, Label] | None = None

    def bands(self) -> dict[int, Label]:
        """Those whose names are labels of bands."""
        if self._bands is None:
            self._bands = {j: label for j, name in self.free.items() if (label := parse_band(name))}
            if self.request.layout == "bins":
                self._bands |= fused_bands(self._bands)
        return {j: label for j, label in self._bands.items() if j in self.free}


@dataclass(frozen=True)
class WideLayout:
    name: str
    """The value of the option `layout` that asks for it."""
    claim: Callable[[Header, bool], Sequence[Group | Hint]]
    """Its second argument says whether the user asked for this layout."""
    is_notation: bool = False
    """Whether it is one of the package's own forms, which `layout="points"` leaves in force."""


def claims(header: Header, layouts: Sequence[WideLayout]) -> list[tuple[WideLayout, Group | Hint]]:
    """What each layout makes of the columns that those before it left. One that was asked for goes first."""
    found = []
    for layout in sorted(layouts, key=lambda layout: layout.name != header.request.layout):
        for claim in layout.claim(header, layout.name == header.request.layout):
            found.append((layout, claim))
            if isinstance(claim, Group):
                for j in (*claim.columns, *claim.aside):
                    header.free.pop(j, None)
    return found
