"""Multipliers that close a whole branch: N >= 0 and Z = FF' that leave M - N - (r D - Z) positive definite.

The last term makes use of the limit on the variables, as the perspective relaxation does. Douglas-Rachford iterates
between the pairs (S, Z) of semidefinite matrices, and those with S + (r D - Z) at most M. It goes on from where the
parent's iteration stopped, and then takes a few steps.
"""

from typing import NamedTuple

import numpy as np

from modalopt_solvers.arrays import Floats, Ints
from modalopt_solvers.checker.subsets.branches import Branch
from modalopt_solvers.checker.subsets.screen import Multipliers, Screen, above_diagonal
from modalopt_solvers.clock import checkpoint
from modalopt_solvers.subsets.multipliers import RELAXATION, SPARE, Spectra, falling_entries

FIRST_MARGIN = 0.04
MARGIN_DECAY = 0.9
"""The eigenvalues of S are raised to a margin, on a diagonal near 1, which shrinks with each step."""
FACTOR_STEP = 0.2
"""How readily Z moves, against S."""
LEAST_STEPS = 3
LEAST_COLD_STEPS = 6
"""The pace is not judged sooner. With no parent, the first steps say little of it."""
MOST_STEPS = 30
PATIENCE = 8
"""The iteration goes on while so many more steps at its present pace would close the branch."""


class State(NamedTuple):
    """Where an iteration stands: S - M and Z, on these slots of the screen."""

    slots: Ints
    change: Floats
    squares: Floats

    def on(self, slots: Ints) -> tuple[Floats, Floats]:
        """The two on some of the slots."""
        kept = np.searchsorted(self.slots, slots)
        return self.change.take(kept, 0).take(kept, 1), self.squares.take(kept, 0).take(kept, 1)


class Attempt(NamedTuple):
    """It is no proof. If the matrix is not definite, its N still spares an enumeration most exceptions."""

    is_definite: bool
    multipliers: Multipliers
    influence: Floats
    """Each member's weight in the negative eigenvalues that are left."""
    state: State


def attempt(screen: Screen, branch: Branch, level: float, start: State | None) -> Attempt:
    """The `start` is that of a branch with all these variables."""
    (slots,) = screen.slots(np.array([branch.members]))
    matrix, weights = screen.matrices(slots[None], level).mid[0], screen.weights(branch)
    may_fall, spectra = falling_entries(screen.signed[slots]), Spectra.of(screen, matrix)
    shares = 1 / (1 + FACTOR_STEP * weights**2)
    change, squares = start.on(slots) if start else np.zeros((2, *matrix.shape))
    is_undecided = weights.any(axis=1)
    squares *= np.outer(is_undecided, is_undecided)

    lowest, least_steps = -np.inf, LEAST_STEPS if start else LEAST_COLD_STEPS
    for step in range(MOST_STEPS):
        checkpoint()
        excess = change + weights * squares
        excess = shares * np.where(may_fall, np.maximum(excess, 0), excess)
        push = FACTOR_STEP * weights * excess
        definite = spectra.raised(matrix + change - 2 * excess, FIRST_MARGIN * MARGIN_DECAY**step)
        factor = spectra.factor(squares - 2 * push)
        semidefinite = factor @ factor.T
        change += RELAXATION * (definite - matrix - change + excess)
        squares += RELAXATION * (semidefinite - squares + push)

        left = matrix - weights * semidefinite
        products = may_fall * np.maximum(left - definite, 0)
        left -= products
        before, lowest = lowest, spectra.lowest(left)
        if lowest > SPARE or (step + 1 >= least_steps and lowest + PATIENCE * (lowest - before) < 0):
            break

    is_definite, influence = bool(lowest > SPARE), np.zeros(len(branch.members))
    if not is_definite:
        influence = (spectra.raised(left, 0) - left).diagonal()[screen.fixed :]
        influence = influence.reshape(-1, screen.width).sum(axis=1)
    undecided = factor[is_undecided]
    multipliers = Multipliers(
        np.nan_to_num(products[above_diagonal(len(slots))].astype(np.float32)),  # Any finite N >= 0 is valid.
        undecided.astype(np.float32) if is_definite and undecided.size else None,
    )
    return Attempt(is_definite, multipliers, influence, State(slots, change, squares))
