"""Cover the faces of a small orthant with the witnesses that `checker.ratio.faces` describes."""

import numpy as np

from modalopt_solvers.arrays import Floats
from modalopt_solvers.certificate import Node
from modalopt_solvers.checker.ratio.faces import MOST_COORDINATES, mark
from modalopt_solvers.incumbent import Outcome
from modalopt_solvers.ratio.search import RatioSearch

SURELY_POSITIVE = 1e-13
"""The checker will find a sum positive if it is above this share of its terms."""


def prove(search: RatioSearch, gap: float, budget: float = np.inf) -> Outcome:
    """Give up if the cone is no small orthant, or needs over `budget` witnesses.

    Faces come after their own faces. For one not yet covered, solve Mu = 1 on it: either u has a positive
    entry and is a witness, or -u is a feasible point above the threshold.
    """
    pencil, n = search.pencil, search.pencil.size
    if n > MOST_COORDINATES or not pencil.signed.all() or len(pencil.rows):
        return Outcome.GAVE_UP
    threshold = search.threshold(gap)
    matrix = pencil.within - pencil.between / threshold

    # A face is also a number, whose bits say which coordinates it has. The face 0 needs no witness.
    covered = np.zeros((2,) * n, bool)
    by_number = covered.reshape(-1)
    by_number[0] = True
    bits = 1 << np.arange(n)[::-1]
    witnesses: list[Floats] = []
    face = 0
    while True:
        face += int(by_number[face:].argmin())
        if by_number[face]:
            break
        search.clock.tick()
        if len(witnesses) > budget:
            return Outcome.GAVE_UP
        support = (face & bits) > 0
        u = np.zeros(n)
        u[support] = np.linalg.solve(matrix[support][:, support], np.ones(support.sum()))
        if not (u > 0).any():
            search.restart_if_better(-u)
            return Outcome.SPOILED_BY_ROUNDING
        rising = support | (matrix @ u > SURELY_POSITIVE * (np.abs(matrix) @ np.abs(u)))
        mark(covered, (u != 0).tolist(), rising.tolist())
        witnesses.append(u)
    leaf = Node("faces", {"level": np.array(threshold), "witnesses": np.array(witnesses)})
    return search.submit(leaf, "faces")
