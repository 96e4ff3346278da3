"""The work on one node of the method admm: rounds of `Splitting`, until its N is a proof or the margin says no."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from modalopt_solvers.arrays import EPS, Floats
from modalopt_solvers.clock import Clock
from modalopt_solvers.ratio.bounds import spectral
from modalopt_solvers.ratio.bounds.hyperplanes import Subcone
from modalopt_solvers.ratio.bounds.splitting import Splitting
from modalopt_solvers.ratio.pencil import Regularisation, eigenvalues_exceed
from modalopt_solvers.ratio.search import RatioSearch

STEPS_PER_ROUND = 10
"""An attempt at a proof costs about as much as this many steps."""
FIRST_STEPS = 5
"""A tight root is often done after so few, so its first round is cut in two."""
MOST_ROUNDS = 24
"""A node that is still undecided then has so little margin that its halves are done sooner."""
FIRST_FIT = 2
ROUNDS_PER_STEADYING = 4
ROUNDS_PER_RENEWAL = 8
"""The remedies for a positive margin that gives no proof. From the first of these rounds on, each step fits N to its
anchor. The trace shrinks at each multiple of the second. At each of the third, the eigenvectors are found anew."""
STRICT_ROUNDS = 8
"""A leaf that the checker rejects spoils its whole tree. One with next to no room is taken only after this many rounds,
and never with several anchors, since a cut between them gives more."""
FIRST_VERDICT = 3
"""The margin swings for this many rounds after a start, or after a change of the trace."""
LOOKAHEAD = 4
"""A node is given up if its margin, at its present pace, would still be negative after this many rounds."""
NOISE = 1e-5
"""A smaller margin, of either sign, says little in single precision. With no headroom, it does not split a node."""
HEADROOM_CUT = 5
"""A headroom of this many times a negative margin may be its cause, and is divided by this."""
WIDENING = 1.5
ROUNDS_PER_WIDENING = 2
"""A gap that is too narrow for a node is multiplied by the first figure, at the latest after so many rounds.
The share by which it grows is then multiplied by the same."""


class Target(NamedTuple):
    """A threshold, and the matrix that a leaf's multipliers must leave definite to prove it."""

    threshold: float
    regularisation: Regularisation
    goal: Floats

    @classmethod
    def of(cls, search: RatioSearch, gap: float) -> "Target":
        threshold = search.threshold(gap)
        regularisation = search.pencil.regularised(spectral.REGULARISATION_SHARE * gap)
        return cls(threshold, regularisation, regularisation.within - search.pencil.between / threshold)


class Rounds:
    """Runs the rounds of all the nodes of a tree, and counts them."""

    def __init__(self, clock: Clock) -> None:
        self.clock = clock
        self.count = 0

    def decide(self, node: Subcone, splitting: Splitting, target: Target, pause: Callable[[], None]) -> bool:
        """Give the node a leaf that proves the target, or return False once there seems to be none.

        `pause` is called after each round that leaves the node open, and may give it a leaf.
        """
        next_verdict, steps = FIRST_VERDICT, STEPS_PER_ROUND
        if not self.count:
            self._run(splitting, FIRST_STEPS)
            if _closes(node, splitting, target, strict=True):
                return True
            steps -= FIRST_STEPS
        for done in range(1, MOST_ROUNDS + 1):
            before = splitting.margin
            self._run(splitting, steps, renew=before > 0 and done % ROUNDS_PER_RENEWAL == 0)
            steps = STEPS_PER_ROUND
            if _closes(node, splitting, target, strict=done <= STRICT_ROUNDS or len(splitting.fits) > 1):
                return True
            pause()
            if node.bound <= target.threshold:
                return True
            margin = splitting.margin
            splitting.scale_headroom()
            if margin > 0:
                if done >= FIRST_FIT:
                    splitting.fit_each_step()
                if done % ROUNDS_PER_STEADYING == 0:
                    splitting.steady()
                    next_verdict = done + FIRST_VERDICT
            elif margin + min(done, LOOKAHEAD) * (margin - before) < 0:
                # A root whose margin was positive for some rounds may owe the loss to its headroom alone.
                has_relapsed = not node.depth and done >= next_verdict > FIRST_VERDICT
                if splitting.headroom and (
                    splitting.is_crowded or (has_relapsed and -margin < splitting.headroom)
                ):
                    splitting.headroom = 0
                    next_verdict = done + FIRST_VERDICT
                elif splitting.headroom > max(-HEADROOM_CUT * margin, NOISE):
                    splitting.headroom /= HEADROOM_CUT
                elif done >= next_verdict and (splitting.headroom or margin < -NOISE):
                    return False
        return False

    def widen(self, search: RatioSearch, node: Subcone, splitting: Splitting, gap: float) -> float:
        """Give the node a leaf for this gap or a wider one, and return that. It is infinite if none would be of use."""
        growth = WIDENING - 1
        while search.threshold(gap) < min(node.bound, search.incumbent.bound):
            target = Target.of(search, gap)
            splitting.aim_at(target.threshold)
            for _ in range(ROUNDS_PER_WIDENING):
                self._run(splitting)
                if _closes(node, splitting, target):
                    return gap
                splitting.scale_headroom()
                if splitting.margin < 0:
                    break
            gap += max(gap * growth, -splitting.margin)
            growth *= WIDENING
        return gap if node.bound < search.incumbent.bound else np.inf

    def _run(self, splitting: Splitting, steps: int = STEPS_PER_ROUND, renew: bool = False) -> None:
        for step in range(steps):
            self.clock.tick()
            splitting.step(renew=renew and not step)
        self.count += 1
        self.clock.note("admm: level %.9g, margin %.1e", splitting.level, splitting.margin)


def _closes(node: Subcone, splitting: Splitting, target: Target, strict: bool = False) -> bool:
    """The cheap tests come first. If `strict`, the matrix must leave room for the checker's rounding."""
    room = NOISE + target.threshold / splitting.level - 1
    if splitting.margin < -splitting.headroom - room or splitting.least_eigenvalue() < -room:
        return False
    pencil, products = splitting.scaled.pencil, splitting.products()
    regularisation = target.regularisation
    rest = target.goal - pencil.multiplied(products, node.region)
    rounding = EPS * pencil.size**2
    if not eigenvalues_exceed(rest, rounding if strict and not pencil.singular else 0):
        # Where N itself makes up for a singular W, the regularisation's products can take more than its margin.
        if not (
            regularisation.arrays
            and eigenvalues_exceed(rest + pencil.within - regularisation.within, rounding)
        ):
            return False
        regularisation = Regularisation(pencil.within, {}, pencil.spectrum)
    node.offer(spectral.leaf_at(target.threshold, products, regularisation), target.threshold)
    return True
