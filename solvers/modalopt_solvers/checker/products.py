"""A leaf for the spectral, doubly non-negative and RLT bounds.

With H the cone's signed coordinates followed by its rows, and N >= 0, x'H'NHx >= 0 on the cone. So if
M - H'NH is positive definite then x'Mx >= 0 there, and with M = W - B / level no ratio passes the level.
"""

import numpy as np

from modalopt_solvers.checker.arithmetic import Enclosure
from modalopt_solvers.checker.cone import Cone
from modalopt_solvers.checker.tree import Arrays, demand, read, read_indices, read_multipliers


def remainder(cone: Cone, arrays: Arrays) -> tuple[float, Enclosure]:
    """The leaf's level, and a symmetric matrix which proves that level if it is copositive on the cone.

    A leaf with no level claims that the cone holds only 0, which is so if -I is copositive on it.
    """
    number = type(cone.within)
    if "level" in arrays:
        level = float(read(arrays, "level"))
        demand(level > 0, "a level is not positive")
        matrix = cone.within + cone.between * -np.nextafter(1 / level, np.inf)
    else:
        level, matrix = -np.inf, number.of(-np.eye(len(cone.signed)))
    if "products" in arrays:
        n, rows = len(cone.signed), len(cone.rows.mid)
        # N is given `among` some rows of H, and is laid out here by coordinate, with zeros for the free ones.
        place = np.r_[np.flatnonzero(cone.signed), n : n + rows]
        place = place[read_indices(arrays, "among", len(place), None)]
        spread = np.zeros((n + rows, n + rows))
        spread[np.ix_(place, place)] = read_multipliers(arrays, "products", len(place), len(place))
        demand(spread == spread.T, "the products' multipliers are not symmetric")
        matrix = matrix - spread[:n, :n]
        if rows:
            cross = number.of(spread[:n, n:]) @ cone.rows
            matrix = matrix - cross - cross.T - cone.rows.T @ spread[n:, n:] @ cone.rows
    return level, matrix


def prove(cone: Cone, arrays: Arrays) -> float:
    level, matrix = remainder(cone, arrays)
    demand(matrix.exceeds(0), "the matrix left by the multipliers is not positive definite")
    return level
