"""The root of a metric: the matrix R for which a squared distance is the integral of |R D(t)|^2.

A root has shape (p, p), or (p,) if it is diagonal.
"""

import numpy as np

from modalopt_solvers.arrays import Floats


def quadratic_form(root: Floats) -> Floats:
    """R'R, in the shape of `root`."""
    return root**2 if root.ndim == 1 else root.T @ root


def whitened(coordinates: Floats, root: Floats) -> Floats:
    """Coordinates of shape (n, p, d) with their variables mixed by `root`, as points (n, p d)."""
    if root.ndim == 2:
        mixed = root @ coordinates
    elif np.all(root == 1):
        mixed = coordinates
    else:
        mixed = coordinates * root[:, None]
    return mixed.reshape(len(mixed), -1)
