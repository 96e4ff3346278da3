"""A leaf that goes through every face of a small orthant (after Dickinson's certificate of copositivity).

Suppose x >= 0 has x'Mx < 0 and the smallest possible support S. Let u have a positive entry, be zero outside S,
and have Mu >= 0 on S. Then y = x - tu reaches a smaller face for some t > 0, and y'My = x'Mx - t (x + y)'Mu < 0,
a contradiction. So M is copositive if every non-empty S has such a u.
"""

from collections.abc import Sequence

import numpy as np

from modalopt_solvers.arrays import Bools
from modalopt_solvers.checker.ratio.cone import Cone
from modalopt_solvers.checker.ratio.products import remainder
from modalopt_solvers.checker.tree import Arrays, demand, read

MOST_COORDINATES = 24
"""The table of faces takes a byte for each, so 16 MiB at this size."""


def check_leaf(cone: Cone, arrays: Arrays) -> float:
    bound, matrix = remainder(cone, arrays)
    n = len(cone.signed)
    demand(1 <= n <= MOST_COORDINATES and cone.signed.all(), "faces need a small cone within the orthant")
    witnesses = read(arrays, "witnesses", None, n)
    supports = witnesses != 0
    rising = (matrix.of(witnesses) @ matrix).lower >= 0
    demand((witnesses > 0).any(axis=1) & (rising | ~supports).all(axis=1), "a face's witness fails")

    covered = np.zeros((2,) * n, bool)
    for support, allowed in zip(supports.tolist(), rising.tolist(), strict=True):
        mark(covered, support, allowed)
    demand(covered.ravel()[1:], "a face is missing")  # The first is the empty set.
    return bound


def mark(covered: Bools, support: Sequence[bool], rising: Sequence[bool]) -> None:
    """In an array with one axis of length 2 per coordinate, mark the sets between `support` and `rising`."""
    index: list[int | slice] = []
    for required, allowed in zip(support, rising, strict=True):
        if required:
            index.append(1)
        elif allowed:
            index.append(slice(None))
        else:
            index.append(0)
    covered[tuple(index)] = True
