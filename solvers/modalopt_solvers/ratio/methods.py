"""The table of bounds, and the order in which each method tries them.

A new bound is a module in `bounds` with a function `prove`, and a line in `BOUNDS`. Its name is then a method.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from modalopt_solvers.incumbent import Outcome
from modalopt_solvers.ratio.bounds import admm, directions, faces, proposals, sdp, spatial, spectral
from modalopt_solvers.ratio.search import RatioSearch

Prove = Callable[[RatioSearch, float], Outcome]
"""Seeks a proof of `search.threshold(gap)`, and gives what it finds to `search.submit`."""


class Bound(NamedTuple):
    prove: Prove
    complete: bool = False
    """Whether it closes any gap if it has time and memory enough, as branching does."""


BOUNDS = {
    "sdp": Bound(sdp.prove),
    "directions": Bound(directions.prove, complete=True),
    "hyperplanes": Bound(sdp.prove_by_branching, complete=True),
    "admm": Bound(admm.prove, complete=True),
    "faces": Bound(faces.prove),
    "pyomo": Bound(spatial.prove, complete=True),
}
METHODS = ("auto", "dinkelbach", *BOUNDS)
"""The method dinkelbach searches from more starts, and proves only the spectral bound."""
BRANCHING_METHODS = ("auto", "hyperplanes")
"""Those that take a user's branching rule."""

CONES_PER_DIRECTION = 5
"""Roughly what each further direction multiplies the size of a cover by."""
QUICK_FACES = 12
"""The faces of up to this many coefficients are gone through too soon for a first bound to be of use."""
SMALL = 24
"""With no more coefficients, covers, faces and SCS are all quick, and the splitting gains nothing."""
TWO_CLASS_DIRECTIONS = 2
SHORT_COVER = 5000
"""A cover is quicker than the splitting with so few directions, or with so few cones times coefficients."""
ROUNDS_BEFORE_COVER = 100
"""Where a cover is within reach, it takes over from a splitting that needs more rounds."""
SCS_SECONDS_PER_CUBE = 2e-6
"""What SCS takes for a hard relaxation, over the cube of the size."""
LONG_RELAXATION = 300
NARROWING_SHARE = 0.02
"""With more coefficients, a relaxation waits for those covers of wider gaps that take this share of its time."""


def is_complete(method: str) -> bool:
    return method == "auto" or (method in BOUNDS and BOUNDS[method].complete)


def plan(search: RatioSearch, method: str) -> list[Prove]:
    """The bounds to try, in order. The spectral bound is nearly free, so it goes first wherever it suffices."""
    eigenvalues = search.pencil.spectrum.values
    threshold = search.threshold(search.clock.gap)
    bounds: list[Prove] = []
    if search.clock.options.hooks.bound:
        bounds.append(proposals.prove)
    if eigenvalues[0] < threshold:
        bounds.append(spectral.prove)
    if method in ("faces", "pyomo"):
        bounds.append(_secure)
    if method in BOUNDS:
        bounds.append(BOUNDS[method].prove)
    elif method == "auto" and search.clock.options.hooks.branch:
        bounds.append(sdp.prove_by_branching)
    elif method == "auto":
        may_split = search.conic.solver is None  # One that the user names gets the relaxations.
        bounds += _cheapest_first(search.pencil.size, int(np.sum(eigenvalues > threshold)), may_split)
    return bounds


def _cheapest_first(size: int, negative_directions: int, may_split: bool) -> list[Prove]:
    """A cover grows exponentially in the directions, faces in the size, and a relaxation as the size cubed.

    Our own splitting grows as the size squared, as long as the directions are a small share of it.
    """
    cones, cone_budget = CONES_PER_DIRECTION**negative_directions, _cones_worth_a_relaxation(size)
    may_split = may_split and size > SMALL
    is_short_cover = negative_directions <= TWO_CLASS_DIRECTIONS or cones * size <= SHORT_COVER
    splits_first = may_split and not is_short_cover and negative_directions <= faces.LOOSE_RELAXATION * size

    bounds: list[Prove] = []
    if splits_first:
        bounds.append(partial(_split, budget=ROUNDS_BEFORE_COVER if cones <= cone_budget else np.inf))
    if cones <= cone_budget:
        bounds.append(partial(directions.prove, budget=cone_budget))
    elif size > LONG_RELAXATION:
        bounds.append(partial(directions.narrow, budget=cone_budget * NARROWING_SHARE))
    if size > QUICK_FACES:
        bounds.append(_secure)
    bounds.append(faces.prove_if_promising)
    if may_split and (cones <= cone_budget or not splits_first):
        bounds.append(_split)
    return [*bounds, sdp.prove_by_branching, directions.prove]


def _split(search: RatioSearch, gap: float, budget: float = np.inf) -> Outcome:
    """If the splitting does badly, it gets about the time that SCS would take, and at most half of what is left.

    It gets all the time if SCS would not end within that.
    """
    seconds, left = SCS_SECONDS_PER_CUBE * search.pencil.size**3, search.clock.left
    patience = min(seconds, left / 2) if seconds < left else np.inf
    return admm.prove(search, gap, budget, patience)


def _secure(search: RatioSearch, gap: float) -> Outcome:
    spectral.secure(search)
    return Outcome.GAVE_UP


def _cones_worth_a_relaxation(size: int) -> int:
    """A rough count of the cones that can be covered in the time of one relaxation."""
    return 2000 + 10 * size**2
