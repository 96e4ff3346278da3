"""A leaf that goes through every face of a small orthant (after Dickinson's certificate of copositivity).

Suppose x >= 0 has x'Mx < 0 and the smallest possible support S. Let u have a positive entry, be zero outside S,
and have Mu >= 0 on S. Then y = x - tu reaches a smaller face for some t > 0, and y'My = x'Mx - t (x + y)'Mu < 0,
a contradiction. So M is copositive if every non-empty S has such a u.
"""

import numpy as np

from modalopt_solvers.arrays import Bools
from modalopt_solvers.checker.cone import Cone
from modalopt_solvers.checker.products import remainder
from modalopt_solvers.checker.tree import Arrays, demand, read

MOST_COORDINATES = 24


def mark(covered: Bools, support: Bools, rising: Bools) -> None:
    """In an array with one axis of length 2 per coordinate, mark the sets between `support` and `rising`."""
    covered[
        tuple(1 if inside else slice(None) if may else 0 for inside, may in zip(support, rising, strict=True))
    ] = True


def prove(cone: Cone, arrays: Arrays) -> float:
    level, matrix = remainder(cone, arrays)
    n = len(cone.signed)
    demand(1 <= n <= MOST_COORDINATES and cone.signed.all(), "faces need a small cone within the orthant")
    witnesses = read(arrays, "witnesses", None, n)
    rising = (matrix.of(witnesses) @ matrix).lower >= 0
    demand((witnesses > 0).any(axis=1) & (rising | (witnesses == 0)).all(axis=1), "a face's witness fails")
    covered = np.zeros((2,) * n, bool)
    for support, allowed in zip((witnesses != 0).tolist(), rising.tolist(), strict=True):
        mark(covered, support, allowed)
    demand(covered.ravel()[1:], "a face is missing")
    return level
