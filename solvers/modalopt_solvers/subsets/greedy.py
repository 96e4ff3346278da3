"""The first solutions: forward selection, and then exchanges of one variable for another."""

import numpy as np

from modalopt_solvers.arrays import Floats, Ints
from modalopt_solvers.forms.subsets import Members
from modalopt_solvers.subsets.search import SubsetSearch
from modalopt_solvers.tolerances import SAME_RATIO

TRIES_UNDER_CONSTRAINTS = 4
"""The screen knows too little of constraints to rule candidates out, so only the most promising are solved."""
NARROW_BEAM = 12
WIDE_BEAM = 48
"""A guess keeps so many subsets of each size. The narrow beam finds most best subsets of three variables."""
BEAM_ENTRIES = 5000
"""Large subsets take long, so it keeps only about this number over the square of their size."""
STEPS_IN_A_BEAM = 2
"""The faces that are tried on each subset."""
TIE = 1e-9
"""A candidate that promises a smaller share more than the best so far is not solved."""


def guess(search: SubsetSearch, is_thorough: bool) -> None:
    """Forward selection that keeps several subsets of each size, by estimates, with one solve at its end."""
    ascent, problem = search.ascent, search.problem
    width = min(WIDE_BEAM if is_thorough else NARROW_BEAM, 1 + BEAM_ENTRIES // problem.most**2)
    with search.clock.phase("search"):
        points = ascent.climbed(np.arange(problem.count)[:, None], 1).best(2 * width)
        for _ in range(problem.most - 1):
            points = ascent.extended(points, width, STEPS_IN_A_BEAM)
        while is_thorough and problem.most > 1:
            exchanged = ascent.exchanged(points.best(max(width // problem.most, 1)), width, STEPS_IN_A_BEAM)
            value = points.values.max()
            if not exchanged.values.max() > value + TIE * abs(value):
                break
            points = exchanged
    search.solve(tuple(sorted(points.best(1).sets[0].tolist())))


def forward_by_promise(search: SubsetSearch) -> None:
    """Forward selection with one solve at its end, where the promise of a set is its optimum."""
    problem = search.problem
    chosen: Members = ()
    with search.clock.phase("search"):
        for _ in range(problem.most):
            candidates = _additions(chosen, problem.count)
            chosen = tuple(candidates[search.promise(candidates).argmax()].tolist())
    search.solve(chosen)


def forward(search: SubsetSearch) -> None:
    """Add the variable that gains most, until the subset is full."""
    problem = search.problem
    chosen: Members | None = ()
    while chosen is not None and len(chosen) < problem.most and search.incumbent.value < np.inf:
        search.clock.note("forward selection has %d variables", len(chosen))
        chosen = _best_of(search, _additions(chosen, problem.count), -np.inf)


def exchange(search: SubsetSearch) -> None:
    """Improve the incumbent for as long as an exchange does."""
    incumbent, count = search.incumbent, search.problem.count
    while incumbent.solution is not None and incumbent.value < np.inf:
        members, value = incumbent.solution.members, incumbent.value
        kept = [members[:k] + members[k + 1 :] for k in range(len(members))]
        if len(members) < search.problem.most:
            kept = [members]
        candidates = np.vstack([_additions(own, count, but=members) for own in kept])
        _best_of(search, candidates, value)
        if incumbent.value <= value + SAME_RATIO * abs(value):
            return


def leading(search: SubsetSearch, influence: Floats) -> Members:
    """The variables that weigh most, as many as are allowed."""
    return tuple(sorted(np.argsort(-influence, kind="stable")[: search.problem.most].tolist()))


def _additions(chosen: Members, count: int, but: Members = ()) -> Ints:
    others = np.setdiff1d(np.arange(count), np.array(chosen + but, np.int64))
    return np.sort(np.column_stack([np.tile(np.array(chosen, np.int64), (len(others), 1)), others]))


def _best_of(search: SubsetSearch, candidates: Ints, value: float) -> Members | None:
    """The best subset that beats `value`. With no solution at all, the most promising one."""
    with search.clock.phase("search"):
        promise = search.promise(candidates)
    left = np.flatnonzero(promise > value)
    left = left[search.may_pass(candidates[left], value)]
    if not len(left) and value == -np.inf:  # A larger subset may yet meet the equalities.
        return tuple(candidates[promise.argmax()].tolist())
    with search.clock.phase("search"):
        worth = promise[left] if search.is_constrained else search.estimates(candidates[left])
    left = left[np.argsort(-worth, kind="stable")]
    if search.is_constrained:
        left = left[:TRIES_UNDER_CONSTRAINTS]
    best: Members | None = None
    while len(left):
        members, left = tuple(candidates[left[0]].tolist()), left[1:]
        found = search.value_of(search.solve(members))
        if found > value or (best is None and value == -np.inf):
            best, value = members, found
            to_beat = value + TIE * abs(value) if np.isfinite(value) else value
            left = left[promise[left] > to_beat]
            left = left[search.may_pass(candidates[left], to_beat)]
        search.clock.tick()
    return best
