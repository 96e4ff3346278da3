"""What is to be proved of a case for one gap, and the leaves that inexact multipliers make of it."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, TypeAlias

import numpy as np

from modalopt_solvers.arrays import Array, Floats
from modalopt_solvers.branching import Branch
from modalopt_solvers.certificate import Node
from modalopt_solvers.checker.program.reduction import reduce
from modalopt_solvers.checker.ratio import products
from modalopt_solvers.checker.ratio.claim import check_proof
from modalopt_solvers.checker.ratio.cone import Cone, split
from modalopt_solvers.checker.rational import Rational
from modalopt_solvers.checker.tree import Rejected
from modalopt_solvers.conic import ConicChoice
from modalopt_solvers.program import sweeps
from modalopt_solvers.program.admm import State
from modalopt_solvers.program.cuts import Multipliers, Ranges
from modalopt_solvers.program.flats import Flats, exact_flats, flats_of_moments, rounded_flats
from modalopt_solvers.program.polish import polished
from modalopt_solvers.program.relaxation import MOST_FOR_CLARABEL, Relaxation, Start
from modalopt_solvers.program.room import Room, find_room
from modalopt_solvers.program.search import CaseSearch
from modalopt_solvers.program.splitting import draws
from modalopt_solvers.ratio.pencil import eigenvalues_exceed

HIGH = 10
"""A room's level is this many times the ratio's size above the solution."""
SPARE = 1.02
LEAST_SPARE = 1e-9
"""A bound that does not close the gap takes this much more room than it needs, and this share of M's size."""
MOST_EXACT = 250
"""Flat rays need whole matrices in fractions, which is too slow for more coordinates."""
EXACT_SECONDS = 8e-7
"""Times the size cubed, a rough figure for the exact eliminations of a proof with flat rays. They cannot be stopped."""
MOST_FOR_DRAWS = 150
"""With more coordinates, a climb from a random draw takes longer than a round of the relaxation. Only the moments'
mean is then climbed, and only if they pass the threshold."""
TOUCHING = 1e-7
"""A relaxation whose surplus is within this share of M's size of 0 has met a flat ray."""


@dataclass(eq=False)
class Region:
    """A node's cone, with its normals in floating point and the state of its parent's relaxation."""

    cone: Cone
    normals: Floats
    ranges: Ranges
    start: Start | State | None = None


Subcone: TypeAlias = Branch[Region]


class Proposal(NamedTuple):
    """Multipliers under which the remainder is nearly semidefinite at this level."""

    multipliers: Multipliers
    level: float


class Goal:
    """That M = threshold W - B is copositive or, if the case is `vacant` of known points, that M = -W is."""

    def __init__(self, search: CaseSearch, gap: float) -> None:
        self.search, self.gap = search, gap
        self.reduced, self.run = search.reduced, search.run
        self.vacant = search.best is None
        self.room: Room | None = None
        self.flats: Flats | None = None
        self.blocked = False
        """Whether the cone has flat rays that cannot be handled exactly, so that no proof can be found."""
        self._prepared_at: float | None = None

    @property
    def threshold(self) -> float:
        return -np.inf if self.vacant else self.search.threshold(self.gap)

    @property
    def is_moot(self) -> bool:
        """Whether the search has found the objective unbounded, or a point in a case that seemed to have none."""
        return self.run.incumbent.value == np.inf or self.vacant != (self.search.best is None)

    def matrix(self, level: float) -> Floats:
        return -self.reduced.within if self.vacant else level * self.reduced.within - self.reduced.between

    def claim(self, level: float) -> dict[str, Array]:
        return {"negative": np.array(True)} if self.vacant else {"threshold": np.array(level)}

    def root(self) -> Subcone:
        return Branch(Region(self.reduced.cone, self.reduced.normals, self.reduced.ranges))

    def ranges(self, region: Region) -> Ranges:
        """An exact leaf has no triangles, so with flat rays there are no ranges."""
        return Ranges.none() if self.flats else region.ranges

    def prepare(self) -> None:
        """Find a room or, failing that, flat rays. At too low a level there is no room, so this may be repeated."""
        if self.room or self.flats or self.blocked or self.is_moot or self._prepared_at == self.threshold:
            return
        self._prepared_at = self.threshold
        reduced, clock = self.reduced, self.run.clock
        if rounded := rounded_flats(reduced, clock):
            if reduced.size <= MOST_EXACT and clock.allows(EXACT_SECONDS * reduced.size**3):
                self.flats = exact_flats(reduced, self._exact_cone, *rounded)
            self.blocked = self.search.has_unproved_flats = self.flats is None
        elif self.search.best is not None and not self.vacant:
            self.room = find_room(reduced, self.search.best, self._high_level(), clock, self.run.conic)
        if not self.room:
            self.search.climb_beside_zero()
        if not (self.room or self.blocked or self.is_moot) and reduced.size <= MOST_FOR_CLARABEL:
            self._seek_further_flats()

    def search_from(self, moments: Floats) -> bool:
        """Search locally from points that the moments suggest, and say whether the goal has changed."""
        search, reduced, random = self.search, self.reduced, self.run.random
        is_promising = self.vacant or bool(np.sum(self.matrix(self.threshold) * moments) < 0)
        if search.can_sweep and not self.vacant:
            starts = draws(moments, reduced, random, sweeps.STARTS)
            # A sweep is too rough to tell two nearly equal maxima apart, so a promising mean is climbed too.
            return search.sweep(starts) or (is_promising and search.climb(starts[0]))
        starts = draws(moments, reduced, random)
        if reduced.size > MOST_FOR_DRAWS and not (self.vacant or self.room is None):
            starts = starts[: int(is_promising)]
        improved = False
        for start in starts:
            improved |= search.climb(start)
            if self.is_moot:
                return True
        return improved

    def offer(self, node: Subcone, proposal: Proposal) -> bool:
        """Give the node the best leaf that the multipliers make, and say whether that closes it."""
        if self._offer(node, proposal):
            return True
        better = self._polished(node, proposal.multipliers)
        return better is not None and self._offer(node, better)

    def offer_if_it_closes(self, node: Subcone, multipliers: Multipliers) -> bool:
        """A quick trial, which leaves the node as it is unless the polished multipliers close it."""
        better = self._polished(node, multipliers)
        return better is not None and self.offer_with_room(node, better)

    def offer_with_room(self, node: Subcone, proposal: Proposal) -> bool:
        """The same without polish. The multipliers get as much of the room as the threshold allows."""
        multipliers, level = proposal
        if self.room is not None and self.room.of_within > self.room.of_between * self.threshold:
            multipliers = self.room.added(multipliers, self.room.amount(level, self.threshold))
        return self.offer_as_it_is(node, multipliers)

    def offer_as_it_is(self, node: Subcone, multipliers: Multipliers) -> bool:
        """The same without a room or flat rays, which take some work to find."""
        remainder = self.matrix(self.threshold) - self._sum_of_cuts(node, multipliers)
        return eigenvalues_exceed(remainder, 0) and self._close(
            node, self._leaf(node, multipliers, self.threshold)
        )

    def _polished(self, node: Subcone, multipliers: Multipliers) -> Proposal | None:
        w, region = self.search.best, node.region
        if w is None:
            return None
        level = self.search.ascent.ratio(w)
        better = polished(multipliers, region.normals, self.ranges(region), self.matrix(level), w)
        return None if better is None else Proposal(better, level)

    def _offer(self, node: Subcone, proposal: Proposal) -> bool:
        multipliers, level = proposal
        if self.flats is not None:
            return self._offer_exactly(node, multipliers, self.flats)
        room, threshold = self.room, self.threshold
        if room is None:
            return self.offer_as_it_is(node, multipliers)

        cuts = self._sum_of_cuts(node, multipliers)
        needed = max(room.shortfall(self.matrix(level) - cuts), 0)
        if room.level(level, needed) < threshold:
            mended = room.added(multipliers, room.amount(level, threshold))
            if self._close(node, self._leaf(node, mended, threshold)):
                return True
        if self.offer_as_it_is(node, multipliers):
            return True
        size = np.abs(self.matrix(level)).max() + np.abs(cuts).max()
        needed = SPARE * needed + LEAST_SPARE * size / np.abs(room.matrix).max()
        bound = room.level(level, needed)
        if bound > threshold:
            node.offer(self._leaf(node, room.added(multipliers, needed), bound), bound)
        return False

    def _offer_exactly(self, node: Subcone, multipliers: Multipliers, flats: Flats) -> bool:
        remainder = self.matrix(self.threshold) - self._sum_of_cuts(node, multipliers)
        if not eigenvalues_exceed(remainder[np.ix_(flats.kept, flats.kept)], 0):
            return False
        cone = self._exact_cone
        for normal in node.region.normals[len(self.reduced.normals) :]:
            cone, _ = split(cone, {"normal": normal})
        claim = self.claim(self.threshold)
        _, matrix = products.goal(cone, claim)
        try:
            arrays = flats.leaf_arrays(cone, Rational.of(matrix), multipliers.products)
        except ZeroDivisionError:
            return False
        return self._close(node, Node("semidefinite", claim | arrays), cone)

    def _close(self, node: Subcone, leaf: Node, cone: Cone | None = None) -> bool:
        """A closing leaf is checked at once, since one that the checker rejects would spoil the whole tree."""
        try:
            with self.run.clock.phase("check"):
                node.offer(leaf, check_proof(cone or node.region.cone, leaf))
        except (Rejected, np.linalg.LinAlgError):
            return False
        return True

    def _sum_of_cuts(self, node: Subcone, multipliers: Multipliers) -> Floats:
        return multipliers.form(node.region.normals, self.ranges(node.region))

    def _leaf(self, node: Subcone, multipliers: Multipliers, level: float) -> Node:
        return Node("products", self.claim(level) | multipliers.arrays(self.ranges(node.region)))

    def _high_level(self) -> float:
        usual = np.abs(self.reduced.between).max() / np.abs(self.reduced.within).max()
        return float(self.threshold + HIGH * max(abs(self.threshold), usual))

    def _seek_further_flats(self) -> None:
        """Far above the optimum, only flat rays keep M from being strictly copositive, and the moments lie on them."""
        reduced = self.reduced
        matrix = self.matrix(self._high_level())
        relaxation = Relaxation(
            reduced.normals, Ranges.none(), np.eye(reduced.size), self.run.clock, ConicChoice()
        )
        found = relaxation.round(matrix)
        if found is None:
            return
        if (
            found.surplus < -TOUCHING * np.abs(matrix).max()
        ):  # Some point may pass even that level, as near a pole.
            self.search_from(found.moments)
        if abs(found.surplus) > TOUCHING * np.abs(matrix).max():
            return
        further = flats_of_moments(reduced, self._exact_cone, found.moments)
        if further and (self.flats is None or further.kept.sum() < self.flats.kept.sum()):
            self.flats = further

    @cached_property
    def _exact_cone(self) -> Cone:
        cone, _ = reduce(self.reduced.case, self.reduced.steps, Rational)
        return cone
