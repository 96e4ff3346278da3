"""The bound of the semidefinite relaxation, on a case's whole cone or with branching on hyperplanes."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from modalopt_solvers.arrays import Floats
from modalopt_solvers.branching import branch_and_bound
from modalopt_solvers.certificate import Node
from modalopt_solvers.checker.ratio.cone import split
from modalopt_solvers.incumbent import Outcome
from modalopt_solvers.program import admm, proposals
from modalopt_solvers.program.cuts import Ranges
from modalopt_solvers.program.direct import by_faces
from modalopt_solvers.program.goal import Goal, Proposal, Region, Subcone
from modalopt_solvers.program.relaxation import MOST_FOR_CLARABEL, Relaxation, Round, Start
from modalopt_solvers.program.search import Relaxed
from modalopt_solvers.program.splitting import hyperplane
from modalopt_solvers.ratio.bounds.faces import MOST_SUPPORTS

MOST_ROUNDS = 60
"""A relaxation that has not settled by then is converging too slowly to be worth more."""
PATIENCE = 5
LEAST_PROGRESS = 0.25
"""A node is split once this many rounds have together closed less than this share of what it misses by."""
MOST_FOR_ACCURACY = 40
"""If the alternating direction method has fallen short of the gap, Clarabel takes over up to this many coordinates."""
MOST_DEPTH = 60
"""After so many splits a cone is too thin for floats."""


class Tree:
    """Without `branching`, the root's relaxation is solved to the end, for those who want its own value."""

    def __init__(self, goal: Goal, branching: bool) -> None:
        self.goal, self.branching = goal, branching
        self.search, self.reduced, self.run = goal.search, goal.reduced, goal.run
        self.spoiled = False
        """Whether some node was left because only rounding kept it from closing."""

    def prove(self) -> Outcome:
        self.goal.prepare()
        if self.goal.blocked or self.goal.is_moot:
            return Outcome.GAVE_UP
        branch_and_bound(
            self.goal.root(), self._expand, self._submit, self.run.clock, shown=self.search.shown
        )
        if self.search.closes(self.goal.gap):
            return Outcome.PROVED
        return Outcome.SPOILED_BY_ROUNDING if self.spoiled else Outcome.GAVE_UP

    def _submit(self, proof: Node, bound: float) -> None:
        if self.search.case.objective(bound) < self.search.bound:
            self.search.submit_on_cone(proof, "hyperplanes" if proof.children else "sdp")

    def _expand(self, node: Subcone) -> Sequence[Subcone]:
        goal = self.goal
        if goal.is_moot or (self.branching and self.search.closes(goal.gap)):
            return ()
        if node.depth and proposals.try_bound(goal, node) and node.bound <= goal.threshold:
            return ()
        last = self._relax(node)
        if last is None:
            return ()
        hooks = proposals.hooks_at(self.search, goal.gap, node)
        proposals.try_heuristic(self.search, hooks, last.moments)
        if goal.is_moot or not self.branching or node.bound <= goal.threshold:
            return ()
        if not node.depth and goal.flats is None and not self.run.clock.options.hooks.branch:
            by_faces(goal, MOST_SUPPORTS)
        if goal.is_moot or self.search.closes(goal.gap):
            return ()
        return self._split(node, last.moments, hooks.normal(last.moments))

    def _relax(self, node: Subcone) -> Round | None:
        """Tighten the node's bound. Returns the last round if a split may help."""
        goal = self.goal
        last = None
        misses: list[float] = []
        for last, proposal, miss in self._rounds(node):
            settled = last.settled
            closed = (self.branching and node.bound <= goal.threshold) or goal.offer(node, proposal)
            # The local search runs after rounds 1, 2, 4, 8 and so on, since later moments rarely suggest anything new.
            time_to_search = settled or (len(misses) + 1).bit_count() == 1
            if not closed and time_to_search and goal.search_from(last.moments):
                if goal.is_moot:
                    return None
                goal.prepare()
                closed = goal.offer(node, proposal)
                settled, misses = False, []
            if not node.depth:
                self._submit(*node.proof())
            if closed and self.branching:
                return None
            misses.append(miss)
            stalled = len(misses) > PATIENCE and miss > (1 - LEAST_PROGRESS) * misses[-1 - PATIENCE] > 0
            # Moments of rank one have not converged yet, and no hyperplane would separate them.
            if settled or (stalled and self.branching and self._hyperplane(node, last.moments) is not None):
                break
        if last is None or node.bound <= goal.threshold:
            return None
        if (last.settled and misses[-1] <= 0) or node.depth >= MOST_DEPTH:
            self.spoiled = True
            return None
        return last

    def _rounds(self, node: Subcone) -> Iterator[tuple[Round, Proposal, float]]:
        """Each round, its multipliers, and a measure that is positive if the solver thinks that it cannot close."""
        goal, flats, region = self.goal, self.goal.flats, node.region
        relaxation, minimises_level = self._relaxation(node)
        level = goal.threshold
        for count in range(1, MOST_ROUNDS + 1):
            is_weighted = isinstance(relaxation, admm.Admm) and not relaxation.ranges.have_triangles
            has_old_weights = is_weighted and not node.depth and goal.threshold > level
            if has_old_weights:
                region.start = None
                relaxation, _ = self._relaxation(node)
            level = goal.threshold
            matrix = goal.matrix(level)
            found = relaxation.round(matrix if flats is None else flats.basis.T @ matrix @ flats.basis)
            if found is None:
                self.spoiled = not self.run.clock.ran_out
                return
            region.start = relaxation.start
            if flats is not None:
                found = found._replace(moments=flats.moments(found.moments))
            if minimises_level:
                level -= found.surplus
                if not node.depth:
                    self._record(found, level)
            self.run.clock.note(
                "relaxation: round %d, surplus %.1e, %d new cuts", count, found.surplus, found.added
            )
            yield found, Proposal(found.multipliers, level), -found.surplus

    def _relaxation(self, node: Subcone) -> tuple[Relaxation | admm.Admm, bool]:
        """Also whether its metric is W, so that it minimises the level itself. That needs a room that proves W > 0."""
        goal, clock, conic = self.goal, self.run.clock, self.run.conic
        room, flats, region = goal.room, goal.flats, node.region
        normals, ranges = region.normals, goal.ranges(region)
        if flats is not None:
            curved = int(flats.kept.sum())
            metric = np.diag(np.arange(self.reduced.size) < curved).astype(float)
            allowed = flats.allowed(normals, goal.matrix(goal.threshold))
            return Relaxation(
                normals @ flats.basis, ranges, metric, clock, conic, None, curved, allowed
            ), False
        is_large = self.reduced.size > (MOST_FOR_ACCURACY if self.run.met_rounding else MOST_FOR_CLARABEL)
        if is_large and self.branching and conic.solver is None and admm.applies(normals):
            if len(self.reduced.steps["pivots"]):  # Under equalities, weights gain more than triangles do.
                ranges = Ranges.none()
            state = region.start
            if not isinstance(state, admm.State):
                state = admm.first_state(normals, ranges, self.search.ascent, self.search.best)
            return admm.Admm(normals, ranges, clock, state, partial(goal.offer_if_it_closes, node)), False
        start = region.start if isinstance(region.start, Start) else None
        if room is None:
            return Relaxation(normals, ranges, np.eye(self.reduced.size), clock, conic, start), False
        relaxation = Relaxation(normals, ranges, self.reduced.within, clock, conic, start)
        # Under W the relaxation is bounded only if it holds the room's products.
        if not room.of_between and relaxation.hold(np.argwhere(np.triu(room.products))):
            return relaxation, True
        return Relaxation(normals, ranges, room.matrix, clock, conic, start), False

    def _split(self, node: Subcone, moments: Floats, normal: Floats | None) -> Sequence[Subcone]:
        """On the user's `normal`, if there is one."""
        region = node.region
        if normal is None:
            normal = self._hyperplane(node, moments)
        if normal is None:
            self.spoiled = True
            return ()
        arrays = {"normal": normal}
        sides = []
        for cone, side in zip(split(region.cone, arrays), (normal, -normal), strict=True):
            normals = np.vstack([region.normals, side])
            sides.append(Region(cone, normals, Ranges.of(normals, self.reduced.unit), region.start))
        return node.split(sides, lambda proofs: Node("hyperplane", arrays, proofs))

    def _hyperplane(self, node: Subcone, moments: Floats) -> Floats | None:
        return hyperplane(moments, node.region.normals, self.reduced, self.goal.matrix(self.goal.threshold))

    def _record(self, found: Round, level: float) -> None:
        search, products = self.search, found.multipliers.products
        figures = search.shown(level), found.moments, self.reduced.normals, products, found.settled
        search.relaxed = Relaxed(level, partial(search.chart().relaxation, *figures))
