"""The comparison of the figures that a certificate states with those that the checker finds."""

import numpy as np

from modalopt_solvers.certificate import Certificate
from modalopt_solvers.checker.tree import demand

NEAR = 1e-8
"""How far x may be from an exactly feasible point, and a stated value from the true one, relatively."""
WIDEST_ENCLOSURE = NEAR / 4
"""A value whose enclosure is relatively wider than this cannot be compared, and is found again in rationals."""


def agrees(found: float, stated: float, floor: float, tolerance: float = NEAR) -> bool:
    """Whether the stated value is the one that was found, relative to that or to `floor` if it is larger."""
    if found == stated:
        return True
    return bool(np.isfinite(found) and abs(found - stated) <= tolerance * max(abs(found), floor))


def check_minimum(certificate: Certificate, value: float, bound: float, floor: float) -> None:
    """Compare the figures that a convex minimisation states with those that were found."""
    stated = certificate.value
    demand(agrees(value, stated, floor), f"the solution's value is {value!r}, not {stated!r}")
    demand(certificate.bound <= bound, f"the proof gives the bound {bound!r}, not {certificate.bound!r}")
    demand(certificate.bound <= stated, "the value lies beyond the bound")
