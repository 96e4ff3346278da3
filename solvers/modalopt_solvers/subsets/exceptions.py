"""Close a node by enumeration: each subset that the screen leaves gets multipliers of its own, or a solve."""

import numpy as np

from modalopt_solvers.arrays import Ints
from modalopt_solvers.checker.subsets.branches import Step
from modalopt_solvers.checker.subsets.screen import Multipliers
from modalopt_solvers.forms.subsets import Members
from modalopt_solvers.subsets.multipliers import SPARE
from modalopt_solvers.subsets.proof import Node
from modalopt_solvers.subsets.search import STEPS_ON_A_SUBSET, SubsetSearch

EXCEPTION_ENTRIES = 36_000
SUBSETS_PER_EXCEPTION = 2000
"""An enumeration is given up once the matrices of its exceptions have the first number of entries, with one more
matrix for so many subsets, since each needs multipliers of its own."""
EXCEPTIONS_AT_ONCE = 1024
EXCEPTIONS_ESTIMATED = 48
"""Where there are too many, a sample of this size is searched for a better subset."""
QUICK_STEPS = 2
"""The exceptions that get no multipliers in so many steps may hold a better subset."""


def enumerated(search: SubsetSearch, node: Node, multipliers: Multipliers) -> bool:
    """False if the screen leaves too many exceptions. After a better solution, there will be fewer."""
    while search.can_screen(level := search.level):
        exceptions, is_complete = _exceptions(search, node, level, multipliers)
        if not is_complete:
            _improve_from(search, np.array(exceptions[:: 1 + len(exceptions) // EXCEPTIONS_ESTIMATED]))
        elif settle(search, exceptions):
            search.close(node, Step.EACH, level, multipliers, exceptions)
            return True
        if search.level == level:
            break
    return False


def _exceptions(
    search: SubsetSearch, node: Node, level: float, multipliers: Multipliers
) -> tuple[list[Members], bool]:
    """The subsets that need multipliers, and whether those are all of them or it has stopped at too many."""
    screen, branch = search.screen, node.branch
    most = node.patience * EXCEPTION_ENTRIES // screen.order(len(branch.chosen) + branch.room) ** 2
    most += 1 + branch.size // SUBSETS_PER_EXCEPTION
    exceptions: dict[Members, None] = {}
    with search.clock.phase("check"):
        for batch in screen.exceptions(branch, level, multipliers, SPARE):
            exceptions |= dict.fromkeys(map(tuple, batch[: most + 1].tolist()))
            if len(exceptions) > most:
                return list(exceptions), False
    return list(exceptions), True


def _improve_from(search: SubsetSearch, subsets: Ints) -> None:
    """Solve the most promising one, if it seems better than the incumbent."""
    with search.clock.phase("search"):
        estimates = search.estimates(subsets)
    if estimates.max() > search.level:
        search.solve(tuple(subsets[estimates.argmax()].tolist()))


def settle(search: SubsetSearch, subsets: list[Members]) -> bool:
    """Close subsets that are small enough. False if it has given up, since too many would have to be solved."""
    unsettled = np.array([members for members in subsets if not search.is_closed(members)])
    for start in range(0, len(unsettled), EXCEPTIONS_AT_ONCE):
        left = unsettled[start : start + EXCEPTIONS_AT_ONCE]
        left = left[~search.screened(left, QUICK_STEPS)]
        if len(left) > 1:
            with search.clock.phase("search"):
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
            elif len(left) > search.most_unscreened:
                return False
            if len(left):
                search.clock.tick()
    return True
