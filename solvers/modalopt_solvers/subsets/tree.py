"""Branch on the variables. A node is closed by one matrix, by a solve of its whole set, or by enumeration."""

import heapq
import math
from itertools import count

import numpy as np

from modalopt_solvers.checker.subsets.branches import Branch, Step
from modalopt_solvers.checker.subsets.claim import MOST_ENUMERATED
from modalopt_solvers.checker.subsets.screen import Multipliers
from modalopt_solvers.forms.subsets import Members
from modalopt_solvers.subsets import greedy, perspective
from modalopt_solvers.subsets.exceptions import enumerated, settle
from modalopt_solvers.subsets.proof import Node
from modalopt_solvers.subsets.search import SubsetSearch

SUBSETS_PER_SOLVE = 40_000
SUBSETS_PER_CUBE = 0.15
"""An attempt on a whole set takes as long as enumerating the first number of subsets, plus the second times the cube
of its number of coordinates."""
LARGEST_SMALL = 6
"""A subset of fewer variables takes about the same time whatever their number."""
SOLVES_PER_SPLIT = 4
"""A node is not split if it can be enumerated in the time of this many attempts."""
MOST_PATIENCE = 8
"""A split may not thin out the exceptions, so it doubles the number that is allowed, up to this factor."""
SUBSETS_AT_THE_ROOT = 3_000_000
"""So few are settled within hundredths of a second, with no first bound."""
SUBSETS_PER_GUESS = 200_000
"""With more, a thorough guess is worth its time."""
LARGEST_GUESSED = 12
"""With more variables in a subset, a guess takes longer than the first bound, which may make it needless."""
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

    def start(self) -> None:
        """Find the first solutions. A long search first gets a bound, from the problem on all the variables."""
        search, root = self.search, self.root
        if root.branch.size == 1:
            return
        subsets = effort(root.branch)
        is_short = subsets <= SUBSETS_AT_THE_ROOT and root.branch.room <= LARGEST_GUESSED
        if is_short and not search.is_constrained:
            greedy.guess(search, is_thorough=subsets > SUBSETS_PER_GUESS)
            return
        value = self._relax(root, LOOSE_GAP, self.clock.left)
        assert root.influence is not None
        search.solve(greedy.leading(search, root.influence))
        search.bound_by_promise(root.branch.members, self.first_steps)
        self._bound_root()
        if -np.inf < value < search.level:  # The best of all may have few enough variables.
            self._bound_root(self.clock.gap)
        elif subsets > SUBSETS_IN_DOUBT:
            self._bound_root(ROOT_GAP)
        if search.incumbent.closed:
            return

        if not search.is_constrained:
            greedy.guess(search, is_thorough=True)
        if search.is_constrained or subsets > SUBSETS_OUT_OF_REACH:
            greedy.forward(search)
            greedy.exchange(search)
        if subsets > SUBSETS_IN_DOUBT and np.isfinite(search.level) and not search.incumbent.closed:
            self._find_ceiling()

    def grow(self) -> None:
        search = self.search
        while self._waiting and search.incumbent.value < np.inf and not self.is_too_large:
            node = self._waiting[0][2]
            if not search.closes(node.bound(search.proved)):
                if self.clock.nodes:
                    self.clock.tick()
                if not self.clock.take_nodes():
                    self._secure_root()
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

    def _secure_root(self) -> None:
        """Give a first bound to a search that seemed too short to need one."""
        root = self.root
        if root.step == Step.OPEN:
            self.search.bound_by_promise(root.branch.members, self.first_steps)
            self._rest_on(root, root.branch.members)

    def _find_ceiling(self) -> None:
        """Seek the lowest level at which one matrix closes the root."""
        incumbent, state = self.search.incumbent, None
        low = self.search.level
        high = min(incumbent.bound, low + WIDEST_TRIAL * incumbent.magnitude)
        for _ in range(ROOT_TRIALS if self._may_attempt(self.root.branch) else 0):
            self.clock.tick()
            level = (low + high) / 2
            trial = Node(self.root.branch)
            state = self._attempt(trial, level, state).state
            if trial.has_level:
                self._ceiling, high = trial, level
                incumbent.offer_bound(level, incumbent.proof, "subsets")
            else:
                low = level

    def _offer_bound(self) -> None:
        incumbent = self.search.incumbent
        weakest = -self._waiting[0][0] if self._waiting else -np.inf
        incumbent.offer_bound(max(weakest, self._closed_bound, incumbent.value), incumbent.proof, "subsets")

    def _work_on(self, node: Node) -> None:
        """Try the ways to close a node, the cheapest first, and split it if none does."""
        search, branch = self.search, node.branch
        if branch.size == 1:
            settle(search, [branch.members])
            self._rest_on(node, branch.members)
            return
        start = self._starts.pop(node, None)
        is_new, whole = node.influence is None, np.array([branch.members])
        if is_new and node is not self.root and search.screened(whole, self.first_steps)[0]:
            self._rest_on(node, branch.members)
            return
        worth = SUBSETS_PER_SOLVE + SUBSETS_PER_CUBE * search.screen.order(len(branch.members)) ** 3
        is_quick = effort(branch) <= min(worth, MOST_ENUMERATED)
        if is_quick and enumerated(search, node, Multipliers()):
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
            if attempt and enumerated(search, node, Multipliers(attempt.multipliers.products)):
                return
            if not is_quick and enumerated(search, node, Multipliers()):
                return
            node.patience = min(2 * node.patience, MOST_PATIENCE)
        self._split(node, attempt.state if attempt else None)

    def _may_attempt(self, branch: Branch) -> bool:
        search = self.search
        order = search.screen.order(len(branch.members))
        return order <= LARGEST_MULTIPLIED and search.can_screen(search.level)

    def _attempt(self, node: Node, level: float, start: perspective.State | None) -> perspective.Attempt:
        """Try to close the node by one matrix."""
        search, screen = self.search, self.search.screen
        with self.clock.phase("bound"):
            attempt = perspective.attempt(screen, node.branch, level, start)
        with self.clock.phase("check"):
            if attempt.is_definite and screen.proves_together(node.branch, level, attempt.multipliers):
                search.close(node, Step.TOGETHER, level, attempt.multipliers, [])
        return attempt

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
        self._secure_root()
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
