"""Make inexact multipliers agree with the solution, which the local search knows to full precision.

Where the relaxation is tight at w, only the cuts that are tight at w have multipliers, and the remainder sends w
to 0. A conic solver meets both only roughly, and its error goes straight into the bound. Once they hold exactly,
the error that is left meets the remainder's positive eigenvalues, and usually does no harm.
"""

import numpy as np
from scipy.linalg import lstsq

from modalopt_solvers.arrays import EPS, Floats
from modalopt_solvers.background import waited_for
from modalopt_solvers.checker.arithmetic import LARGEST_WHOLE, matrix_product
from modalopt_solvers.program.ascent import TIGHT
from modalopt_solvers.program.cuts import Multipliers, Ranges


def polished(
    given: Multipliers, normals: Floats, ranges: Ranges, matrix: Floats, w: Floats
) -> Multipliers | None:
    """`matrix` is M at the ratio of w. None if w is outside the cone."""
    w = w / np.abs(w).max()
    slack = normals @ w
    if (slack < -TIGHT).any():
        return None
    slack[slack < TIGHT] = 0
    products = np.where(np.outer(slack, slack) > 0, 0, given.products)

    sides = ranges.sides(normals)
    a, c, d = given.triangles.T
    at, each = sides @ w, np.arange(len(a))
    # Half the gradient of each triangle, first as a sum of sides.
    halves = np.zeros((len(a), len(sides)))
    for i, j, sign in ((a, c, 0.5), (a ^ 1, d, 0.5), (c, d, -0.5)):
        halves[each, i] += sign * at[j]
        halves[each, j] += sign * at[i]
    gradients = halves @ sides
    of_triangles = np.where(np.abs(gradients @ w) < TIGHT, given.of_triangles, 0)

    # Each multiplier changes in proportion to itself, by the least that removes the residual.
    residual = matrix @ w - normals.T @ (products @ slack) - of_triangles @ gradients
    reach = (
        matrix_product(normals.T * (products @ slack**2), normals) + gradients.T * of_triangles @ gradients
    )
    step = _least_squares(reach, residual)
    changes = np.outer(normals @ step, slack)
    products *= np.maximum(1 + (changes + changes.T), 0)
    return Multipliers(products, given.triangles, of_triangles * np.maximum(1 + gradients @ step, 0))


def _least_squares(matrix: Floats, right: Floats) -> Floats:
    """scipy's routine is the quicker, but it holds the interpreter lock and so cannot be stopped."""
    if len(matrix) > LARGEST_WHOLE:
        return np.asarray(waited_for(lambda: np.linalg.lstsq(matrix, right)[0]))
    return np.asarray(lstsq(matrix, right, EPS * len(matrix), check_finite=False, lapack_driver="gelsy")[0])
