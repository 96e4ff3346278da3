"""What a recheck makes of the rounding by which the stored B and W differ from those that the data give again."""

from contextlib import suppress

import numpy as np

from modalopt_solvers.arrays import EPS, Floats
from modalopt_solvers.certificate import Certificate
from modalopt_solvers.checker.arithmetic import Ball
from modalopt_solvers.checker.ratio.solution import check_solution
from modalopt_solvers.checker.tree import Rejected, demand, read
from modalopt_solvers.forms.ratio import Ratio

RESEMBLANCE = 1e-7
"""How far the stored B and W may be from the rebuilt ones, at a unit diagonal. No proof rests on this."""
SUM_ROUNDING = 256 * EPS
"""The share of its terms by which a covariance may differ when the units are summed in another order."""


def demand_no_exact_step(certificate: Certificate) -> None:
    """The rebuilt matrices are rounded. The margins of the check in floats cover that, but exact steps have none."""
    steps = [certificate.arrays, *(node.arrays for node in certificate.proof if node.kind == "ratio")]
    demand(["basis" not in step for step in steps], "the proof rests on digits of W that the data do not fix")


def demand_resemblance(ours: Ratio, B: Floats, W: Floats) -> None:
    size = _sizes(ours)
    allowed = RESEMBLANCE * np.outer(size, size)
    is_near = ours.B.shape == B.shape and np.all(
        (np.abs(ours.B - B) <= allowed) & (np.abs(ours.W - W) <= allowed)
    )
    demand(is_near, "the proof is about other data: B and W differ")


def covariances_as_stored(ours: Ratio, earlier: Floats, stored: Floats) -> Floats:
    """The row (B + W) y for an earlier function y, or the `stored` row that is a multiple of it to rounding.

    The data fix the row only to its rounding. A proof's margins cover that of B and W, but solving an equality
    for a coordinate can magnify this one past them.
    """
    row, size = earlier @ (ours.B + ours.W), _sizes(ours)
    scaled = np.divide(np.abs(row), size, out=np.zeros(len(row)), where=size > 0)
    largest = scaled.argmax()
    allowed = size * min(SUM_ROUNDING * np.abs(earlier) @ size, RESEMBLANCE * scaled[largest])
    if stored.shape[1] == len(row):
        for candidate in stored[stored[:, largest] != 0]:
            if np.all(np.abs(candidate / candidate[largest] * row[largest] - row) <= allowed):
                return np.asarray(candidate)
    return row


def value_on_data(ours: Ratio, certificate: Certificate) -> float:
    """The ratio at the certificate's solution, if only rounding parts it from the stated value. Otherwise that.

    Where the terms of a score cancel, their rounding moves the ratio by more than the checker allows.
    """
    stated = certificate.value
    if not np.isfinite(stated):
        return stated
    with suppress(Rejected):  # The checker gives the reason.
        value, x = check_solution(ours, read(certificate.arrays, "x", len(ours.B)), Ball)
        terms = (np.abs(x) @ _sizes(ours)) ** 2
        if np.isfinite(value) and abs(value - stated) * (x @ ours.W @ x) <= SUM_ROUNDING * terms * (
            1 + abs(stated)
        ):
            return value
    return stated


def _sizes(ratio: Ratio) -> Floats:
    """The root of each coordinate's total scatter."""
    return np.sqrt(ratio.B.diagonal() + ratio.W.diagonal())
