"""The search for a `LeastSquares`, in which the screen's optimum on a set and its multipliers have closed forms."""

from typing import NamedTuple

import numpy as np

from modalopt_solvers.arrays import Array, Bools, Floats, Ints
from modalopt_solvers.checker.subsets.branches import Branch
from modalopt_solvers.forms.least_squares import LeastSquares
from modalopt_solvers.forms.subsets import Members
from modalopt_solvers.subsets import greedy, least_squares, tree
from modalopt_solvers.subsets.ascent import set_blocks
from modalopt_solvers.subsets.proof import Node
from modalopt_solvers.subsets.search import STEPS_ON_A_SUBSET, SubsetSearch

DOUBT = 1e-8
"""An estimated misfit may be off by this much, at a total near 1."""
MOST_UNSCREENED_FITS = 3
"""Under constraints a node is split sooner, since a whole set costs little more to solve than a subset."""
LEAST_UNEXPLAINED = 0.02
"""If the best fit leaves a smaller share of the total, the perspective bound finds no room for its margins,
and the closed forms are quicker."""


class Estimate(NamedTuple):
    """Of the optimum on a set, without the constraints that the screen leaves out."""

    value: float
    influence: Floats


class RegressionSearch(SubsetSearch):
    problem: LeastSquares

    @property
    def is_constrained(self) -> bool:
        return self.problem.has_constraints

    @property
    def most_unscreened(self) -> int:
        return MOST_UNSCREENED_FITS if self.is_constrained else super().most_unscreened

    def estimate(self, members: Members) -> Estimate:
        """In doubt, the value is too low."""
        screen, sets = self.screen, np.array([members])
        with self.clock.phase("bound"):
            grams, signed = self._grams(screen.slots(sets))
            fit = least_squares.fits(grams, signed)
            losses = least_squares.losses(grams[0], fit.x[0])
        influence = np.zeros(self.problem.count)
        influence[sets[0]] = losses.reshape(-1, screen.width).sum(axis=1)
        return Estimate(-(fit.misfits[0] + DOUBT) / screen.within[0, 0], influence)

    def promise(self, sets: Ints) -> Floats:
        """The optima under the signs."""
        misfits = np.empty(len(sets))
        for block in set_blocks(self.screen, sets):
            misfits[block] = least_squares.fits(*self._grams(self.screen.slots(sets[block]))).misfits
        values: Floats = -misfits / self.screen.within[0, 0]
        return values

    def estimates(self, sets: Ints) -> Floats:
        return self.promise(sets)

    def _multipliers(self, matrices: Floats, signed: Bools, steps: int) -> tuple[Bools, Array]:
        return least_squares.sign_multipliers(matrices, signed)

    def _grams(self, slots: Ints) -> tuple[Floats, Bools]:
        """B on each set, and the signs there."""
        return -self.screen.between[slots[:, :, None], slots[:, None, :]], self.screen.signed[slots]


class RegressionTree(tree.Tree):
    search: RegressionSearch
    first_steps = STEPS_ON_A_SUBSET  # They are in closed form, and hold however small the misfit is.

    def start(self) -> None:
        search, branch = self.search, self.root.branch
        if branch.size == 1:
            return
        greedy.forward_by_promise(search)
        if search.is_constrained:
            super().start()
        elif tree.effort(branch) > tree.SUBSETS_AT_THE_ROOT:
            greedy.exchange(search)
            if not search.incumbent.closed:
                self._bound_by_all()

    def _bound_by_all(self) -> None:
        """The fit on all the variables bounds the root. It is solved only if the screen cannot prove it."""
        search, members = self.search, self.root.branch.members
        if not search.screened(np.array([members]), self.first_steps)[0]:
            search.bound_by_promise(members, self.first_steps)
        self._bound_root(None if members in search.proved else tree.ROOT_GAP)
        self.root.influence = None  # Its estimate tells better where to split.

    def _may_attempt(self, branch: Branch) -> bool:
        screen = self.search.screen
        misfit, total = -self.search.level * screen.within[0, 0], -screen.between[0, 0]
        return misfit > LEAST_UNEXPLAINED * total and super()._may_attempt(branch)

    def _closed_whole(self, node: Node) -> bool:
        search, members = self.search, node.branch.members
        value, node.influence = search.estimate(members)
        if value >= search.level and not search.is_constrained:
            return False
        if value < search.level and search.screened(np.array([members]), STEPS_ON_A_SUBSET)[0]:
            self._rest_on(node, members)
            return True
        return super()._closed_whole(node)

    def _tighten(self, members: Members, value: float) -> None:
        """A convex solve has already proved all that there is."""
