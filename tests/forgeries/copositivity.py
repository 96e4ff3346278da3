"""Forged leaves of the kinds "products" and "faces"."""

import numpy as np

from forgeries.building import CONTRAST, ONES, node, ratio, spectral
from guards import arguments, forgery, malformed
from modalopt_solvers.checker.ratio.faces import MOST_COORDINATES


@forgery
def negative_level():
    """W - B / level is positive definite for any negative level. The optimum is 2, not -1."""
    return arguments(spectral(ONES, -1))


@forgery
def indefinite_remainder():
    """W - B / 1.5 has a negative eigenvalue, since the optimum is 2."""
    return arguments(spectral(ONES, 1.5))


@forgery
def asymmetric_products():
    """The lower triangle of one product of two rows is negative at (1, 1). The optimum is 2, not 1.9."""
    proof = node("products", level=1.9, among=[2, 3], products=[[0, 0.25], [0, 0]])
    return arguments(ratio(ONES, bound=1.9, proof=proof, G=[[0, 1], [-1, 1]]))


@malformed
def repeated_row_of_products():
    """Two rows of N belong to one coordinate, and one would overwrite the other."""
    proof = node("products", level=3, among=[0, 0], products=np.zeros((2, 2)))
    return arguments(ratio(ONES, bound=3, proof=proof))


def _faces(B, level, witnesses, **arrays):
    return arguments(ratio(B, bound=level, proof=node("faces", level=level, witnesses=witnesses), **arrays))


@forgery
def faces_of_free_coefficients():
    """The faces of the orthant give 1.5. With free coefficients the optimum is 2."""
    return _faces(CONTRAST, 1.5, np.eye(2), signed=[False, False])


@malformed
def too_many_faces():
    """The table of faces doubles with each coordinate."""
    n = MOST_COORDINATES + 1
    return _faces(-np.ones((n, n)), 1, np.eye(n))


@malformed
def faces_of_no_coordinate():
    """The cone has no coordinate, so a file could hold any number of witnesses in no room at all."""
    return _faces([[1]], 2, np.zeros((0, 0)), A=[[1]], pivots=[0], equalities=[0])


@forgery
def witness_with_no_positive_entry():
    """M u >= 0 holds for u = (-1, -1) just because M is not copositive. The optimum is 2, not 1.5."""
    return _faces(ONES, 1.5, [[1, 0], [0, 1], [-1, -1]])


@forgery
def witness_that_falls():
    """M u is negative for u = (1, 1). The optimum is 2, not 1.5."""
    return _faces(ONES, 1.5, [[1, 0], [0, 1], [1, 1]])


@forgery
def missing_face():
    """Only the axes have witnesses. The optimum is 2, between them, and not 1.5."""
    return _faces(ONES, 1.5, np.eye(2))
