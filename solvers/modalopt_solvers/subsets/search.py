"""What the steps of a search for best subsets share: the incumbent, the proved sets, and the ways to prove one."""

from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np

from modalopt_solvers.arrays import Array, Bools, Floats, Ints
from modalopt_solvers.checker.subsets.branches import Step
from modalopt_solvers.checker.subsets.screen import Multipliers, Screen
from modalopt_solvers.checker.tree import Rejected
from modalopt_solvers.clock import Clock
from modalopt_solvers.forms.subsets import UNCOUNTED, Members, Subsets
from modalopt_solvers.incumbent import Incumbent
from modalopt_solvers.options import DEFAULTS
from modalopt_solvers.subsets.ascent import Ascent, set_blocks
from modalopt_solvers.subsets.multipliers import are_definite, find_multipliers
from modalopt_solvers.subsets.parts import Part, SolvePart
from modalopt_solvers.subsets.proof import Node, Proved
from modalopt_solvers.tolerances import GAP_USED, SMALLEST_GAP

PENALTY = 1000
"""An equality is penalised this many times as much as the numerator could gain along it."""
STEPS_ON_A_SUBSET = 12
"""The most steps to seek multipliers for. A subset that needs more is solved."""
STEPS_ON_A_CANDIDATE = 4
"""The same for a candidate of the greedy search, whose level may soon be out of date."""
MOST_UNSCREENED = 32
"""If the screen leaves more of one batch of exceptions, it is too weak here, and their node is split."""
CLIMBING_STEPS = 3
"""So many faces are tried for the estimate of a subset."""
PROMISE_ROOM = 1e-3
"""A bound by a set's promise stays this share above it, so that the screen finds a definite matrix."""


class SubsetSearch:
    """All figures here are those of the objective times its sign, which is maximised."""

    def __init__(
        self, problem: Subsets, solve_part: SolvePart, keywords: Mapping[str, Any], clock: Clock
    ) -> None:
        """`keywords` are for the solve of each subset."""
        self.problem, self.clock = problem, clock
        self._solve_part, self._keywords = solve_part, keywords
        self.penalties = _penalties(problem)
        self.screen = Screen(problem, self.penalties)
        self.incumbent: Incumbent[Part] = Incumbent(
            maximise=True,
            tolerance=clock.gap,
            value=-np.inf,
            bound=np.inf,
            floor=1.0,
            report=lambda value, bound: clock.report(problem.sign * value, problem.sign * bound),
        )
        self.proved: dict[Members, Proved] = {}
        self.solved: dict[Members, Part] = {}
        """The subsets that are small enough, and have been solved to the full gap."""
        self.stored_numbers = 0
        """About how many the certificate holds for the proved sets."""

    @cached_property
    def ascent(self) -> Ascent:
        return Ascent(self.screen)

    @property
    def is_constrained(self) -> bool:
        """Whether there are constraints that the screen leaves out, or takes only as a penalty."""
        ratio, region = self.problem.ratio, self.problem.region
        return bool(len(ratio.A) or len(ratio.G) or (region is not None and len(region.constants)))

    @property
    def most_unscreened(self) -> int:
        return MOST_UNSCREENED

    @property
    def level(self) -> float:
        """The bound that closes a node."""
        incumbent = self.incumbent
        if incumbent.solution is None:
            return -np.inf
        return incumbent.value + GAP_USED * max(self.clock.gap, SMALLEST_GAP) * incumbent.magnitude

    def is_closed(self, members: Members) -> bool:
        """Whether nothing more is to be proved of a set."""
        return members in self.solved or (members in self.proved and self.closes(self.proved[members].bound))

    def closes(self, bound: float) -> bool:
        incumbent = self.incumbent
        if incumbent.solution is None:
            return bound == -np.inf
        return bound <= incumbent.value + self.clock.gap * incumbent.magnitude

    def solve(self, members: Members) -> Part:
        """Solve a subset that is small enough, and offer its solution."""
        if members in self.solved:
            return self.solved[members]
        with self.clock.phase("search"):
            part = self._kept(members, {**self._keywords, "gap": self.clock.gap}, self.clock.left)
        self.solved[members] = part
        if self.value_of(part) > self.incumbent.value:
            with suppress(Rejected):
                self.incumbent.floor = part.floor()
                self.incumbent.offer_solution(part, self.value_of(part))
        return part

    def relax(self, members: Members, gap: float, seconds: float) -> Part:
        """Solve a set of any size, for its bound and for the variables that matter in it."""
        usual = {"method": "auto", "solver": None, "options": DEFAULTS}
        with self.clock.phase("bound"):
            return self._kept(members, {**self._keywords, **usual, "gap": gap}, seconds)

    def close(
        self, node: Node, step: Step, level: float, multipliers: Multipliers, exceptions: list[Members]
    ) -> None:
        """Make a node a leaf with a level. The step comes last, so that Ctrl-C cannot leave it without its proof."""
        self.stored_numbers += sum(own.size for own in multipliers if own is not None)
        node.level, node.multipliers, node.exceptions = level, multipliers, exceptions
        node.step = step

    def value_of(self, part: Part) -> float:
        return self.problem.sign * part.result.value

    def influence(self, x: Floats | None) -> Floats:
        """Each variable's weight in a solution."""
        problem = self.problem
        counted = problem.owners != UNCOUNTED
        if x is None:
            return np.zeros(problem.count)
        sizes = np.abs(x) * np.sqrt(np.abs(problem.ratio.B.diagonal()) + problem.ratio.W.diagonal())
        return np.bincount(problem.owners[counted], sizes[counted], problem.count).astype(float)

    def promise(self, sets: Ints) -> Floats:
        """For each set, about the optimum of the screen's relaxation or more. It is no proof."""
        return self.ascent.ceilings(sets)

    def estimates(self, sets: Ints) -> Floats:
        """The same, but about that optimum or less."""
        return self.ascent.climbed(sets, CLIMBING_STEPS).values

    def bound_by_promise(self, members: Members, steps: int = 0) -> None:
        """Give a set a bound that takes no solve, if the screen proves it with multipliers of so many steps."""
        sets = np.array([members])
        with self.clock.phase("bound"):
            top = float(self.promise(sets)[0])
        self._screened_at(max(top + PROMISE_ROOM * abs(top), self.level), sets, steps)

    def may_pass(self, sets: Ints, level: float) -> Bools:
        """Which sets the screen cannot keep below a level. It is no proof."""
        if not self.can_screen(level) or not len(sets):
            return np.full(len(sets), level < 0)
        found = np.empty(len(sets), bool)
        with self.clock.phase("search"):
            for block in set_blocks(self.screen, sets, STEPS_ON_A_CANDIDATE):
                slots = self.screen.slots(sets[block])
                matrices = self.screen.matrices(slots, level).mid
                found[block], _ = self._multipliers(matrices, self.screen.signed[slots], STEPS_ON_A_CANDIDATE)
        return ~found

    def screened(self, sets: Ints, steps: int) -> Bools:
        """Try to close sets of one size by the screen, with multipliers that take up to so many steps."""
        return self._screened_at(self.level, sets, steps)

    def can_screen(self, level: float) -> bool:
        """With no solution to beat, only equalities can show that a set has none."""
        return bool(np.isfinite(level) or (level < 0 and self.screen.penalty is not None))

    def _screened_at(self, level: float, sets: Ints, steps: int) -> Bools:
        screen = self.screen
        if not self.can_screen(level) or not len(sets):
            return np.zeros(len(sets), bool)
        with self.clock.phase("bound"):
            slots = screen.slots(sets)
            matrices = screen.matrices(slots, level).mid
            if steps:
                found, products = self._multipliers(matrices, screen.signed[slots], steps)
            else:
                found, products = are_definite(matrices), None
        if not found.any():
            return found
        kept = None if products is None else products[found]
        with self.clock.phase("check"):
            if not screen.proves(sets[found], level, kept):
                return np.zeros(len(sets), bool)
        for k, members in enumerate(sets[found].tolist()):
            self._record(tuple(members), Proved(level, products=None if kept is None else kept[k]))
        self.stored_numbers += sets[found].size + (0 if kept is None else kept.size)
        return found

    def _multipliers(self, matrices: Floats, signed: Bools, steps: int) -> tuple[Bools, Array]:
        return find_multipliers(self.screen, matrices, signed, steps)

    def _kept(self, members: Members, keywords: Mapping[str, Any], seconds: float) -> Part:
        part = self._solve_part(members, {**keywords, "time_limit": max(seconds, 0)})
        self._record(members, Proved(self.problem.sign * part.result.bound, part))
        if part.restated:  # Its matrices are in double precision, and have their places beside them.
            self.stored_numbers += 2 * sum(array.size for array in part.stored.arrays.values())
        return part

    def _record(self, members: Members, proved: Proved) -> None:
        if members not in self.proved or proved.bound < self.proved[members].bound:
            self.proved[members] = proved


def _penalties(problem: Subsets) -> Floats:
    """For each equality."""
    ratio = problem.ratio
    scale = ratio.scale
    gain = np.abs(ratio.B.diagonal() * scale**2).max() or 1
    squares = np.square(ratio.A * scale).max(axis=1, initial=0)
    penalties: Floats = PENALTY * gain / np.where(squares > 0, squares, 1)
    return penalties
