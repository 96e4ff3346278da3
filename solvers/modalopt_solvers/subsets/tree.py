"""Branch on the variables. A node is closed by one matrix, by a solve of its whole set, or by enumeration."""

import heapq
import math
from itertools import count

import numpy as np

from modalopt_solvers.arrays import Ints
from modalopt_solvers.checker.subsets.branches import Branch, Step
from modalopt_solvers.checker.subsets.claim import MOST_ENUMERATED
from modalopt_solvers.checker.subsets.screen import Multipliers
from modalopt_solvers.forms.subsets import Members
from modalopt_solvers.subsets import greedy, perspective
from modalopt_solvers.subsets.multipliers import SPARE
from modalopt_solvers.subsets.proof import Node
from modalopt_solvers.subsets.search import STEPS_ON_A_SUBSET, SubsetSearch

SUBSETS_PER_SOLVE = 40_000
SUBSETS_PER_CUBE = 0.15
"""An attempt on a whole set takes as long as enumerating the first number of subsets, plus the second times the cube
of its number of coordinates."""
LARGEST_SMALL = 6
"""A subset of fewer variables takes about the same time whatever their number."""
SOLVES_PER_SPLIT = 4
"""A node is not split if it can be enumerated in the time of this many attempts."""
EXCEPTION_ENTRIES = 36_000
SUBSETS_PER_EXCEPTION = 2000
"""An enumeration is given up once the matrices of its exceptions have the first number of entries, with one more
matrix for so many subsets, since each needs multipliers of its own."""
MOST_PATIENCE = 8
"""A split may not thin them out, so the nodes below then get twice the entries, up to this factor."""
SUBSETS_AT_THE_ROOT = 3_000_000
"""So few are settled within hundredths of a second, with no first bound."""
SUBSETS_PER_GUESS = 200_000
"""With more, a thorough guess is worth its time."""
EXCEPTIONS_AT_ONCE = 1024
EXCEPTIONS_ESTIMATED = 48
"""Where there are too many, a sample of this size is searched for a better subset."""
QUICK_STEPS = 2
"""The exceptions that get no multipliers in so many steps may hold a better subset."""
MOST_UNSCREENED = 32
"""If the screen leaves more of one batch, it is too weak here, and the node is split rather than enumerated."""
LARGEST_MULTIPLIED = 600
"""With more coordinates, a branch's multipliers would take too much time and room."""
LOOSE_GAP = 1e6
"""A solve to this gap ends after its local search and its first bound."""
ROOT_GAP = 0.01
ROOT_SHARE = 0.15
"""Where the tree may stay open, the bound on all the variables is worth this gap and this share of the time."""
SUBSETS_IN_DOUBT = 1e9
SUBSETS_OUT_OF_REACH = 1e11
"""From the first number the tree may stay open. From the second it seldom closes, so the solutions get more care."""
ROOT_TRIALS = 6
WIDEST_TRIAL = 8
"""So many levels are tried on the root, by bisection, from at most so many times the value above it."""
ATTEMPT_SHARE = 0.05
"""The share of the time left that the solve of one larger set may take."""
MOST_NUMBERS = 50_000_000
"""The search stops before its multipliers take more than 200 MB."""


def effort(branch: Branch) -> int:
    """What its enumeration costs, in small subsets. Large ones have longer rows, and more prefixes each."""
    prefixes = math.comb(len(branch.undecided) + 1, branch.room)
    return max(branch.size, prefixes * branch.room // LARGEST_SMALL)


class Tree:
    """Takes the node with the weakest bound first and, among equals, the newest."""

    first_steps = 0
    """Those that a node's whole set gets for its multipliers, before any other work on it."""

    def __init__(self, search: SubsetSearch) -> None:
        self.search, self.clock = search, search.clock
        self.root = Node(Branch.root(search.problem.count, search.problem.most))
        self._serials = count(0, -1)
        self._waiting: list[tuple[float, int, Node]] = []
        self._closed_bound = -np.inf
        self._ceiling = Node(self.root.branch)
        """The root as a leaf of its own, at a higher level."""
        self._starts: dict[Node, perspective.State] = {}
        """Where the parents' attempts stopped, for the newest nodes."""
        self._push(self.root)

    @property
    def is_too_large(self) -> bool:
        return self.search.stored_numbers > MOST_NUMBERS

    @property
    def most_unscreened(self) -> int:
        return MOST_UNSCREENED

    def start(self) -> None:
        """Find the first solutions. A long search first gets a bound, from the problem on all the variables."""
        search, root = self.search, self.root
        if root.branch.size == 1:
            return
        if effort(root.branch) <= SUBSETS_AT_THE_ROOT and not search.is_constrained:
            greedy.guess(search, is_thorough=effort(root.branch) > SUBSETS_PER_GUESS)
            return
        value = self._relax(root, LOOSE_GAP, self.clock.left)
        assert root.influence is not None
        search.solve(greedy.leading(search, root.influence))
        search.bound_by_eigenvalue(root.branch.members)
        self._bound_root()
        is_in_doubt = effort(root.branch) > SUBSETS_IN_DOUBT
        if -np.inf < value < search.level:  # The best of all may have few enough variables.
            self._bound_root(self.clock.gap)
        elif is_in_doubt:
            self._bound_root(ROOT_GAP)
        if not search.incumbent.closed and not search.is_constrained:
            greedy.guess(search, is_thorough=True)
        if not search.incumbent.closed and (
            search.is_constrained or effort(root.branch) > SUBSETS_OUT_OF_REACH
        ):
            greedy.forward(search)
            greedy.exchange(search)
        if not search.incumbent.closed and is_in_doubt and search.incumbent.solution is not None:
            self._find_ceiling()

    def grow(self) -> None:
        search = self.search
        while self._waiting and search.incumbent.value < np.inf and not self.is_too_large:
            node = self._waiting[0][2]
            if not search.closes(node.bound(search.proved)):
                if self.clock.nodes:
                    self.clock.tick()
                if not self.clock.take_nodes():
                    return
                self._work_on(node)
            heapq.heappop(self._waiting)
            for child in reversed(node.children):
                self._push(child)
            if not node.children:
                self._closed_bound = max(self._closed_bound, node.bound(search.proved))
            self._offer_bound()
            self.clock.note("%d open nodes", len(self._waiting))

    def conclude(self) -> float:
        """The bound. The tree gives way to the root's own proof if that is better."""
        proved = self.search.proved
        bounds = {
            root: max(node.bound(proved) for node in root if not node.children)
            for root in (self.root, self._ceiling)
        }
        self.root = min(bounds, key=bounds.__getitem__)
        return bounds[self.root]

    def _push(self, node: Node) -> None:
        heapq.heappush(self._waiting, (-node.bound(self.search.proved), next(self._serials), node))

    def _bound_root(self, gap: float | None = None) -> None:
        """Take the best bound on all the variables, after a solve to this gap if one is given."""
        if gap is not None:
            self._relax(self.root, gap, ROOT_SHARE * self.clock.left)
        self._rest_on(self.root, self.root.branch.members)
        self._waiting.clear()
        self._push(self.root)
        self._offer_bound()

    def _find_ceiling(self) -> None:
        """Seek the lowest level at which one matrix closes the root."""
        incumbent, state = self.search.incumbent, None
        low = self.search.level
        high = min(incumbent.bound, low + WIDEST_TRIAL * incumbent.magnitude)
        for _ in range(ROOT_TRIALS if self._may_attempt(self.root.branch) else 0):
            self.clock.tick()
            level = (low + high) / 2
            state = self._attempt(self._ceiling, level, state).state
            if self._ceiling.level == level:
                high = level
                incumbent.offer_bound(level, incumbent.proof, "subsets")
            else:
                low = level

    def _offer_bound(self) -> None:
        incumbent = self.search.incumbent
        weakest = -self._waiting[0][0] if self._waiting else -np.inf
        incumbent.offer_bound(max(weakest, self._closed_bound, incumbent.value), incumbent.proof, "subsets")

    def _work_on(self, node: Node) -> None:
        search, branch = self.search, node.branch
        if branch.size == 1:
            self._settle([branch.members])
            self._rest_on(node, branch.members)
            return
        start = self._starts.pop(node, None)
        is_new = node.influence is None
        if (
            is_new
            and node is not self.root
            and search.screened(np.array([branch.members]), self.first_steps)[0]
        ):
            self._rest_on(node, branch.members)
            return
        worth = SUBSETS_PER_SOLVE + SUBSETS_PER_CUBE * search.screen.order(len(branch.members)) ** 3
        is_quick = effort(branch) <= min(worth, MOST_ENUMERATED)
        if is_quick and self._enumerated(node, Multipliers()):
            return

        attempt = self._attempt(node, search.level, start) if self._may_attempt(branch) else None
        if node.has_level:
            return
        if attempt and not search.is_constrained:
            node.influence = np.zeros(search.problem.count)
            node.influence[list(branch.members)] = attempt.influence
        elif is_new and self._closed_whole(node):
            return
        if effort(branch) <= min(SOLVES_PER_SPLIT * worth, MOST_ENUMERATED):
            if attempt and self._enumerated(node, Multipliers(attempt.multipliers.products)):
                return
            if not is_quick and self._enumerated(node, Multipliers()):
                return
            node.patience = min(2 * node.patience, MOST_PATIENCE)
        self._split(node, attempt.state if attempt else None)

    def _may_attempt(self, branch: Branch) -> bool:
        search = self.search
        return (
            search.can_screen(search.level) and search.screen.order(len(branch.members)) <= LARGEST_MULTIPLIED
        )

    def _attempt(self, node: Node, level: float, start: perspective.State | None) -> perspective.Attempt:
        """Try to close the node by one matrix."""
        screen = self.search.screen
        with self.clock.phase("bound"):
            attempt = perspective.attempt(screen, node.branch, level, start)
        with self.clock.phase("check"):
            if attempt.is_definite and screen.proves_together(node.branch, level, attempt.multipliers):
                self._close(node, Step.TOGETHER, level, attempt.multipliers, [])
        return attempt

    def _close(
        self, node: Node, step: Step, level: float, multipliers: Multipliers, exceptions: list[Members]
    ) -> None:
        node.close(step, level, multipliers, exceptions)
        self.search.stored_numbers += sum(own.size for own in multipliers if own is not None)

    def _enumerated(self, node: Node, multipliers: Multipliers) -> bool:
        """False if the screen leaves too many exceptions. After a better solution, there will be fewer."""
        search = self.search
        while search.can_screen(level := search.level):
            exceptions, is_complete = self._exceptions(node, level, multipliers)
            if not is_complete:
                self._improve_from(np.array(exceptions[:: 1 + len(exceptions) // EXCEPTIONS_ESTIMATED]))
            elif self._settle(exceptions):
                self._close(node, Step.EACH, level, multipliers, exceptions)
                return True
            if search.level == level:
                break
        return False

    def _exceptions(self, node: Node, level: float, multipliers: Multipliers) -> tuple[list[Members], bool]:
        """The subsets that need multipliers, and whether those are all of them or it has stopped at too many."""
        screen, branch = self.search.screen, node.branch
        most = node.patience * EXCEPTION_ENTRIES // screen.order(len(branch.chosen) + branch.room) ** 2
        most += 1 + branch.size // SUBSETS_PER_EXCEPTION
        exceptions: dict[Members, None] = {}
        with self.clock.phase("check"):
            for batch in screen.exceptions(branch, level, multipliers, SPARE):
                exceptions |= dict.fromkeys(map(tuple, batch[: most + 1].tolist()))
                if len(exceptions) > most:
                    return list(exceptions), False
        return list(exceptions), True

    def _improve_from(self, subsets: Ints) -> None:
        """Solve the most promising one, if it seems better than the incumbent."""
        search = self.search
        with self.clock.phase("search"):
            estimates = search.estimates(subsets)
        if estimates.max() > search.level:
            search.solve(tuple(subsets[estimates.argmax()].tolist()))

    def _settle(self, subsets: list[Members]) -> bool:
        """Close subsets that are small enough. False if it has given up, since too many would have to be solved."""
        search = self.search
        unsettled = np.array([members for members in subsets if not search.is_closed(members)])
        for start in range(0, len(unsettled), EXCEPTIONS_AT_ONCE):
            left = unsettled[start : start + EXCEPTIONS_AT_ONCE]
            left = left[~search.screened(left, QUICK_STEPS)]
            if len(left) > 1:
                with self.clock.phase("search"):
                    estimates = search.estimates(left)
                left = left[np.argsort(-estimates, kind="stable")]
                if not estimates.max() > search.level:
                    left = left[~search.screened(left, STEPS_ON_A_SUBSET)]
            while len(left):
                before = search.incumbent.value
                search.solve(tuple(left[0].tolist()))
                left = left[1:]
                if search.incumbent.value == np.inf:
                    return False
                if search.incumbent.value > before:
                    left = left[~search.screened(left, STEPS_ON_A_SUBSET)]
                elif len(left) > self.most_unscreened:
                    return False
                if len(left):
                    self.clock.tick()
        return True

    def _closed_whole(self, node: Node) -> bool:
        """Try to prove that no use of all the node's variables passes the level."""
        search, members = self.search, node.branch.members
        value = self._relax(node, LOOSE_GAP, ATTEMPT_SHARE * self.clock.left)
        if search.is_constrained and search.incumbent.solution is None:
            assert node.influence is not None
            search.solve(greedy.leading(search, node.influence))
        if not search.is_closed(members) and value < search.level:
            self._tighten(members, value)
        self._rest_on(node, members)
        return search.is_closed(members)

    def _tighten(self, members: Members, value: float) -> None:
        """Prove the level on a set whose best known `value` is below it."""
        search = self.search
        if value > -np.inf:
            room = (search.level - value) / max(abs(value), search.incumbent.magnitude)
            search.relax(members, room, ATTEMPT_SHARE * self.clock.left)

    def _relax(self, node: Node, gap: float, seconds: float) -> float:
        part = self.search.relax(node.branch.members, gap, seconds)
        node.influence = self.search.influence(part.x)
        self._rest_on(node, part.members)
        return self.search.value_of(part)

    def _rest_on(self, node: Node, members: Members) -> None:
        """If the bound on that set is the best that the node has."""
        proved = self.search.proved
        if members in proved and proved[members].bound < node.bound(proved):
            node.step, node.within = Step.WITHIN, members

    def _split(self, node: Node, state: perspective.State | None) -> None:
        """On the variable that weighs most. The child that holds it has the same set, and so the same solution."""
        assert node.influence is not None
        if node.step == Step.OPEN and node is self.root:  # The search is longer than it seemed.
            self.search.bound_by_eigenvalue(node.branch.members)
            self._rest_on(node, node.branch.members)
        undecided = node.branch.undecided
        variable = undecided[int(node.influence[list(undecided)].argmax())]
        holding, lacking = (
            Node(branch, node.step, node.within, patience=node.patience)
            for branch in node.branch.split(variable)
        )
        holding.influence = node.influence
        node.step, node.variable, node.children = Step.SPLIT, variable, (holding, lacking)
        if state:
            # Depth first, no more nodes wait than a subset has variables.
            starts = [*self._starts.items(), (lacking, state), (holding, state)]
            self._starts = dict(starts[-self.search.problem.most - 1 :])
