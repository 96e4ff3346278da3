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
    return level, matrix - multiplied(cone, arrays) if "products" in arrays else matrix


def multiplied(cone: Cone, arrays: Arrays) -> Enclosure:
    """H'NH, which is copositive on the cone."""
    # N is given `among` some rows of H. Coordinates come first, and the free ones take no multiplier.
    n, signs = len(cone.signed), np.flatnonzero(cone.signed)
    among = read_indices(arrays, "among", len(signs) + len(cone.rows.mid), None)
    products = read_multipliers(arrays, "products", len(among), len(among))
    demand(len(set(among)) == len(among), "a row of N is repeated")
    demand(products == products.T, "N is not symmetric")
    axes, rows = among < len(signs), cone.rows[among[among >= len(signs)] - len(signs)]
    spread, square = np.zeros((n, len(among))), np.zeros((n, n))
    spread[signs[among[axes]]] = products[axes]
    square[:, signs[among[axes]]] = spread[:, axes]
    total = cone.within.of(square)
    if not axes.all():
        cross = total.of(spread[:, ~axes]) @ rows
        total = total + cross + cross.T + rows.T @ products[~axes][:, ~axes] @ rows
    return total


def prove(cone: Cone, arrays: Arrays) -> float:
    level, matrix = remainder(cone, arrays)
    demand(matrix.exceeds(0), "the matrix left by the multipliers is not positive definite")
    return level
