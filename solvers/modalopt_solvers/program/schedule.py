"""The order of the work: for each case a first point and a local search, then bounds until the gap is closed."""

import numpy as np

from modalopt_solvers.arrays import Floats
from modalopt_solvers.incumbent import Outcome
from modalopt_solvers.options import DEFAULTS
from modalopt_solvers.program import proposals, sweeps
from modalopt_solvers.program.direct import by_faces, by_few_faces, by_multipliers
from modalopt_solvers.program.first import find_point_or_prove_empty, solve_linear
from modalopt_solvers.program.goal import Goal
from modalopt_solvers.program.plain import is_plain_ratio, solve_plain
from modalopt_solvers.program.search import CaseSearch, Run
from modalopt_solvers.program.tree import Tree
from modalopt_solvers.ratio.methods import QUICK_FACES
from modalopt_solvers.tolerances import SMALLEST_GAP, WIDENING, WIDEST_GAP

BRANCHING_METHODS = ("auto", "hyperplanes")
PLAIN_METHODS = ("dinkelbach", "directions", "pyomo")
"""Those that only the solver of plain ratios has."""
METHODS = (*BRANCHING_METHODS, "sdp", "faces", *PLAIN_METHODS)
QUICK = 100
"""With more variables, the first feasible point is offered at once, in case the time runs out in the local search."""
AMPLE_SECONDS = 1.0
"""With no more variables than that, the first round of the relaxation takes a small part of this time."""
STARTS = 4
"""How many random starts are tried if the denominator is not positive near the first."""


def search_and_prove(run: Run, method: str, rounded: bool) -> None:
    """Leave the best solution and the best bound with the run's incumbent."""
    incumbent = run.incumbent
    given = run.clock.options.start
    start = None if given is None else proposals.offer(run, given, "warm_start")
    with run.clock.phase("presolve"):
        for search in run.searches:
            find_point_or_prove_empty(search)
    live = [search for search in run.searches if search.inner is not None]
    may_be_plain = method in PLAIN_METHODS or (method == "auto" and run.clock.options.hooks == DEFAULTS.hooks)
    for search in live:
        left_over = None
        if may_be_plain and is_plain_ratio(search.case):
            with run.clock.phase("bound"):
                left_over = solve_plain(search, method, rounded)
        # A warm start can close the gap although only a ray reaches the optimum, which the status must then say.
        if incumbent.value < np.inf and (left_over is not None or not search.closes(run.clock.gap)):
            with run.clock.phase("search"):
                _search_locally(search, [y for y in (start, left_over) if y is not None])
        if incumbent.value == np.inf:
            return
    gap = asked = max(run.clock.gap, SMALLEST_GAP)
    while gap <= max(asked, WIDEST_GAP) and gap < incumbent.gap:
        vacant = [search.best is None for search in live]
        outcomes = [_prove(search, gap, method) for search in live]
        if incumbent.value == np.inf or incumbent.closed:
            return
        if vacant != [search.best is None for search in live]:
            continue
        spoiled = [
            s for s, outcome in zip(live, outcomes, strict=True) if outcome is Outcome.SPOILED_BY_ROUNDING
        ]
        if not spoiled or run.clock.out_of_nodes:
            return
        recentred = [search.recentre() for search in spoiled if not run.met_rounding]
        run.met_rounding = True
        if not any(recentred):
            gap *= WIDENING


def _search_locally(search: CaseSearch, starts: list[Floats]) -> None:
    assert search.inner is not None
    run, case = search.run, search.case
    if run.incumbent.solution is None and len(search.inner) > QUICK:
        run.points.offer(search.inner, np.abs(search.inner))
    if not search.reduced.size:
        return
    if case.top.is_affine and case.bottom.is_affine:
        solve_linear(search)
        if search.closes(run.clock.gap):
            return
    for start in starts:
        search.climb_from(start)
    inner = search.reduced.coordinates(search.inner)
    if search.can_sweep:
        search.sweep([inner, *sweeps.random_starts(search.reduced, run.random)])
    else:
        search.climb(inner)
    for _ in range(STARTS):
        if search.best is not None:
            break
        search.climb(inner + run.random.normal(size=len(inner)))
    if run.clock.options.hooks.heuristic:
        proposals.try_heuristic(search, proposals.hooks_at(search, run.clock.gap))
    _seek_pole(run)


def _seek_pole(run: Run) -> None:
    """Between a point with a positive denominator and one with a negative one, the ratio is usually unbounded."""
    if len(run.searches) < 2 or run.searches[0].case.root_sign:
        return
    first, second = run.searches
    if first.best is not None and second.best is not None:
        run.points.offer_end(first.point(first.best), second.point(second.best), first.reduced.steps["scale"])


def _prove(search: CaseSearch, gap: float, method: str) -> Outcome:
    run = search.run
    if search.closes(gap) or run.incumbent.value == np.inf:
        return Outcome.PROVED
    if search.best is not None and run.incumbent.solution is None:
        return Outcome.GAVE_UP
    goal = Goal(search, gap)
    try:
        with run.clock.phase("bound"):
            outcome = _try_bounds(goal, method)
    except np.linalg.LinAlgError:
        outcome = Outcome.SPOILED_BY_ROUNDING
    if goal.vacant:
        _seek_pole(run)
    return outcome


def _try_bounds(goal: Goal, method: str) -> Outcome:
    search = goal.search
    hooks = goal.run.clock.options.hooks
    if hooks.bound:
        proposals.prove(goal)
    if method == "sdp":
        return Tree(goal, branching=False).prove()
    if search.closes(goal.gap):
        return Outcome.PROVED
    # The faces give no bound until they are all done, so a long run of them waits for that of the multipliers.
    is_short = goal.reduced.size <= QUICK_FACES
    if method == "faces" and is_short:
        by_faces(goal, np.inf)
    if not search.closes(goal.gap):
        by_multipliers(goal, only_if_closing=method in BRANCHING_METHODS and _relaxation_is_near(search))
    if method == "faces" and not (is_short or search.closes(goal.gap) or goal.is_moot):
        by_faces(goal, np.inf)
    if method == "auto" and not (hooks.branch or search.closes(goal.gap) or goal.is_moot):
        by_few_faces(goal)
    if search.closes(goal.gap):
        return Outcome.PROVED
    return Tree(goal, branching=True).prove() if method in BRANCHING_METHODS else Outcome.GAVE_UP


def _relaxation_is_near(search: CaseSearch) -> bool:
    """Whether a loose bound would be outdone at once. On a box, the multipliers seldom give another."""
    clock = search.run.clock
    is_unhurried = clock.left > AMPLE_SECONDS and clock.options.node_limit is None
    return is_unhurried and search.reduced.size <= QUICK and search.can_sweep
