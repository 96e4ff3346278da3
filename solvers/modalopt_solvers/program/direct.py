"""The bounds that need no relaxation."""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from modalopt_solvers.certificate import Node
from modalopt_solvers.checker.ratio.products import goal as claimed
from modalopt_solvers.program.cuts import Multipliers, Ranges
from modalopt_solvers.program.goal import Goal, Proposal
from modalopt_solvers.ratio.bounds import faces
from modalopt_solvers.ratio.pencil import eigenvalues_exceed

ROUNDING = 1e-10
"""A remainder whose eigenvalues fall short of 0 by less than this share of M is semidefinite but for rounding."""


def by_multipliers(goal: Goal, only_if_closing: bool = False) -> None:
    """A convex problem, or one that is convex in disguise, needs only the multipliers of its solution.

    `only_if_closing` spares the work of a bound that would leave the gap open.
    """
    search, normals = goal.search, goal.reduced.normals
    proposals = list(_guesses(goal))
    _try(goal, proposals, only_if_closing)
    if search.closes(goal.gap) or goal.is_moot or goal.vacant:
        return
    # If only rounding is in the way, the cause is often a loose bound, which a convex problem can do without.
    multipliers, level = proposals[0]
    matrix = goal.matrix(level)
    remainder = matrix - multipliers.form(normals, Ranges.none())
    if eigenvalues_exceed(remainder, -ROUNDING * np.abs(matrix).max()):
        relaxed = search.around(with_loose_rows=False)
        if relaxed is not None:
            wider = Goal(relaxed, goal.gap)
            _try(wider, list(_guesses(wider)))
            search.submit(relaxed.proof, "multipliers")


def _try(goal: Goal, proposals: list[Proposal], only_if_closing: bool = False) -> None:
    root = goal.root()
    if not any(goal.offer_as_it_is(root, proposal.multipliers) for proposal in proposals):
        goal.prepare()
        offer = goal.offer_with_room if only_if_closing else goal.offer
        for proposal in proposals:
            goal.run.clock.tick()
            if goal.is_moot or offer(root, proposal) or not goal.run.clock.left > 0:
                break
    if root.leaf:
        goal.search.submit_on_cone(root.leaf, "multipliers")


def _guesses(goal: Goal) -> Iterator[Proposal]:
    reduced, w, ascent = goal.reduced, goal.search.best, goal.search.ascent
    normals, case = reduced.normals, reduced.case
    level = goal.threshold if w is None else ascent.ratio(w)
    products = np.zeros((len(normals), len(normals)))
    if w is not None and len(normals):
        # If Mw = H'q, the products of q'H with one row that is positive at w make the remainder vanish at w.
        form = case.root_sign * case.top.left[0] @ reduced.lift if case.root_sign else reduced.unit
        row = reduced.normal_along(form)
        if normals[row] @ w > 0:
            products[row] = ascent.multipliers(w) / (normals[row] @ w)
    yield Proposal(Multipliers(products + products.T), level)

    # On an orthant, the positive entries of M are products themselves.
    signed = np.flatnonzero(reduced.cone.signed)
    if len(signed) > 1:
        entries = np.triu(np.maximum(goal.matrix(level)[np.ix_(signed, signed)], 0), 1)
        yield Proposal(Multipliers(np.pad(entries + entries.T, (0, len(normals) - len(signed)))), level)


def by_few_faces(goal: Goal) -> None:
    """Go through the faces, if that is likely to be quicker than a relaxation. A tiny relaxation is quick enough."""
    size = goal.reduced.size
    if size > faces.FEW_COORDINATES and not goal.vacant:
        by_faces(goal, faces.supports_worth_a_relaxation(size))


def by_faces(goal: Goal, budget: float) -> None:
    """Go through the faces, if the cone is an orthant and they take no more than `budget` supports."""
    if not _is_orthant(goal):
        return
    with suppress(np.linalg.LinAlgError):
        while _faces_improve_solution(goal, budget) and not goal.is_moot:
            pass


def _faces_improve_solution(goal: Goal, budget: float) -> bool:
    """Submit a proof of the present threshold, unless a better solution turns up."""
    search, claim = goal.search, goal.claim(goal.threshold)
    _, matrix = claimed(goal.reduced.cone, claim)
    above_value = 0 if goal.vacant else goal.threshold - search.threshold(0)
    for found in faces.attempts(matrix, above_value * goal.reduced.within, goal.run.clock, budget):
        if found.violator is None:
            if search.submit_on_cone(Node(found.kind, claim | found.arrays), "faces"):
                break
        elif search.climb(found.violator):
            return True
        if goal.is_moot:
            break
    return False


def _is_orthant(goal: Goal) -> bool:
    """Rows with no negative entry hold throughout the orthant."""
    return bool(goal.reduced.cone.signed.all() and (goal.reduced.rows >= 0).all())
