"""The solve of a problem of best subsets, from its options to its result."""

import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from modalopt_solvers.certificate import Certificate
from modalopt_solvers.clock import Clock, until
from modalopt_solvers.errors import InputError
from modalopt_solvers.forms.least_squares import LeastSquares
from modalopt_solvers.forms.subsets import Subsets
from modalopt_solvers.hooks import Hooks
from modalopt_solvers.options import Options
from modalopt_solvers.parallel import blas_threads
from modalopt_solvers.result import NO_EXACT_POINT, Result, Status
from modalopt_solvers.subsets import greedy
from modalopt_solvers.subsets.parts import Part, SolvePart
from modalopt_solvers.subsets.proof import prune, written
from modalopt_solvers.subsets.regression import RegressionSearch, RegressionTree
from modalopt_solvers.subsets.search import SubsetSearch
from modalopt_solvers.subsets.tree import Tree
from modalopt_solvers.tolerances import OVERTIME


@dataclass(frozen=True, eq=False, kw_only=True)
class SubsetsResult(Result):
    best: Part | None = field(repr=False)
    """The solve of the best subset."""


def solve(
    problem: Subsets, solve_part: SolvePart, clock: Clock, keywords: Mapping[str, Any]
) -> SubsetsResult:
    """Find the best subset, and prove it. The `keywords` are the `method`, `seed` and `solver` of each subset."""
    options = clock.options
    if options.hooks != Hooks():
        raise InputError("A search for best subsets takes no hooks. Leave them out, or give a warm_start.")
    of_parts = Options(conic_solver=options.conic_solver, solver_options=options.solver_options)
    clock.announce(f"choose {problem.most} of {problem.count} variables", keywords["method"])
    building_seconds = clock.elapsed
    with blas_threads(len(problem.owners)), np.errstate(all="ignore"):
        is_regression = isinstance(problem, LeastSquares)
        new_search, new_tree = (RegressionSearch, RegressionTree) if is_regression else (SubsetSearch, Tree)
        search = new_search(problem, solve_part, {**keywords, "options": of_parts}, clock)
        tree = new_tree(search)
        end = time.monotonic() if clock.interrupted else clock.deadline + building_seconds
        with clock.stoppable(), until(end + OVERTIME):
            if options.start is not None:
                search.solve(greedy.leading(search, search.influence(options.start[: len(problem.owners)])))
            tree.start()
            tree.grow()

    incumbent, sign = search.incumbent, problem.sign
    proved_bound = tree.conclude()
    bound = max(proved_bound, incumbent.value)
    incumbent.offer_bound(bound, incumbent.proof, "subsets")
    incumbent.bound = bound  # The value is rounded, and may have passed an earlier bound by that.
    prune(tree.root, search.proved, proved_bound)
    parts, arrays = written(tree.root, search.proved, incumbent.solution)
    certificate = Certificate(
        "subsets",
        sign * incumbent.value + 0.0,
        sign * incumbent.bound + 0.0,
        {**problem.arrays(), **arrays, "penalties": search.penalties},
        parts=tuple(part.stored for part in parts),
    )
    return SubsetsResult.of(
        _status(search),
        incumbent.gap,
        "subsets",
        certificate,
        clock,
        _obstacle(tree),
        best=incumbent.solution,
    )


def _status(search: SubsetSearch) -> Status:
    incumbent = search.incumbent
    if incumbent.value == np.inf:
        return Status.UNBOUNDED
    is_a_limit = incumbent.solution is not None and "end" in incumbent.solution.stored.arrays
    return Status.UNATTAINED if is_a_limit and incumbent.closed else incumbent.status


def _obstacle(tree: Tree) -> str:
    """What kept the gap open, if time did not."""
    search = tree.search
    if tree.is_too_large:
        return "The proof outgrew the size that is allowed. Allow fewer variables, or ask for a wider gap."
    if search.incumbent.solution is None or not search.solved:
        return NO_EXACT_POINT
    weakest = max(search.solved, key=lambda members: search.proved[members].bound)
    return search.solved[weakest].result.reason or "Rounding errors did not let the proof reach this gap."
