"""Cover the faces of a small orthant with the witnesses that `checker.faces` describes."""

import numpy as np

from modalopt_solvers.arrays import Floats
from modalopt_solvers.certificate import Node
from modalopt_solvers.checker.faces import MOST_COORDINATES, mark
from modalopt_solvers.fractional.search import Search


def prove(search: Search, gap: float, budget: float = np.inf) -> bool | None:
    """Whether the checker accepts the witnesses, or None if the cone is no small orthant or needs over `budget`.

    Faces come after their own faces. For one not yet covered, solve Mu = 1 on it: either u has a positive
    entry and is a witness, or -u is a feasible point above the level.
    """
    level, n = search.level(gap), search.pencil.size
    if n > MOST_COORDINATES or not search.pencil.signed.all() or len(search.pencil.rows):
        return None
    matrix = search.pencil.within - search.pencil.between / level
    covered = np.zeros((2,) * n, bool)
    flat, bits, face, witnesses = covered.reshape(-1), 1 << np.arange(n)[::-1], 0, list[Floats]()
    flat[0] = True
    while not flat[face := face + int(flat[face:].argmin())]:
        search.clock.tick()
        if len(witnesses) > budget:
            return None
        support, u = face & bits > 0, np.zeros(n)
        u[support] = np.linalg.solve(matrix[support][:, support], np.ones(support.sum()))
        if not (u > 0).any():
            search.consider(-u)
            return False
        mark(
            covered,
            (u != 0).tolist(),
            (support | (matrix @ u > 1e-13 * (np.abs(matrix) @ np.abs(u)))).tolist(),
        )
        witnesses.append(u)
    return search.accept(Node("faces", {"level": np.array(level), "witnesses": np.array(witnesses)}), "faces")
