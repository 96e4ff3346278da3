"""The order of work in one solve: presolve, a local search, then bounds until the gap is closed."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import numpy as np

from modalopt_solvers.arrays import Floats
from modalopt_solvers.certificate import Node
from modalopt_solvers.clock import Clock, until
from modalopt_solvers.forms.ratio import Ratio
from modalopt_solvers.incumbent import Incumbent, Outcome
from modalopt_solvers.ratio import dinkelbach
from modalopt_solvers.ratio.bounds import proposals, sdp, spectral
from modalopt_solvers.ratio.methods import Prove, is_complete, plan
from modalopt_solvers.ratio.mirror import Mirror
from modalopt_solvers.ratio.reductions.presolve import Presolved
from modalopt_solvers.ratio.search import Ascent, Improved, RatioSearch, Solvers, offer_best_axis, submit
from modalopt_solvers.result import NO_EXACT_POINT, UncheckedRelaxation
from modalopt_solvers.tolerances import OVERTIME, SMALLEST_GAP, WIDENING, WIDEST_GAP

ROUNDING_GAP = 1e-8
"""A gap that stays open below this is put down to rounding, and not to a weak bound."""
WORTH_SPECTRAL = 1e-3
"""A solve that ends with a bound this share above the top eigenvalue falls back on that."""
MOST_WHITENED = 200
"""Whitening multiplies whole matrices in rationals, which is too slow for more coefficients."""
WHITENING_SECONDS = 1e-7
LONGEST_WHITENING = 5
"""Whitening takes about the first figure times the size cubed, and as much again for each equality. Its few calls
cannot be stopped, so it is not begun if they would take more seconds than the second."""
LONG_CLIMB = 500
"""With more coefficients a climb is worth reporting on, so a first solution and a first bound come before it."""
LONG_PRESOLVE = 150
"""With more coefficients, null directions are sought only once they are seen to stand in the way of a bound."""


class Run:
    """The attempts of one solve, which share its incumbent."""

    def __init__(self, clock: Clock, seed: int, method: str, solvers: Solvers) -> None:
        self.clock, self.method, self.solvers = clock, method, solvers
        self.random = np.random.default_rng(seed)
        self.incumbent: Incumbent[Ascent] = Incumbent(
            maximise=True, tolerance=clock.gap, value=-np.inf, bound=np.inf, floor=1.0, report=clock.report
        )
        self.hints: list[Floats] = []
        """Unchecked x from outside, to start from."""
        self.searches: list[RatioSearch] = []
        self.building_seconds = clock.elapsed
        """What the matrices took. The first solution and the first bound may make up for it."""

    def solve(self, ratio: Ratio, mirror: Mirror | None, rounded: bool) -> None:
        """If the matrices are `rounded` from data, no proof may rest on their last digits."""
        size, start = len(ratio.B), self.clock.options.start
        with self._stoppable(), self.clock.phase("presolve"):
            if start is not None:
                self.hints.append(proposals.offer(self.incumbent, ratio, start, self.clock, "warm_start"))
            if size > LONG_PRESOLVE:
                offer_best_axis(self.incumbent, ratio)
                presolved = Presolved.plain(ratio, mirror)
            else:
                presolved = Presolved.of(ratio, mirror)
            search = self._searched(presolved)
            if search and size > LONG_PRESOLVE and self._held_up_by_null_directions(search):
                dropped = presolved.without_null_directions(mirror, self.clock)
                search = self._searched(dropped) if dropped else search
            if search:
                search.may_whiten = not rounded and size <= MOST_WHITENED
                self._bound(search)
                self._try_whitening(search, presolved)
                self._finish_relaxation(search)
        if self.searches and not self.incumbent.closed:
            with self._stoppable():
                self._fall_back(self.searches[-1])

    def relaxation(self) -> UncheckedRelaxation | None:
        """That of the last reduction which has one."""
        solved = [search.relaxation for search in self.searches if search.relaxation]
        return solved[-1]() if solved else None

    def _finish_relaxation(self, search: RatioSearch) -> None:
        """The method sdp owes its caller the relaxation, even where a cheaper bound has closed the gap."""
        is_owed = self.method == "sdp" and not any(each.relaxation for each in self.searches)
        if is_owed and self.incumbent.closed and np.isfinite(self.incumbent.value):
            with self.clock.phase("bound"):
                sdp.prove(search, max(self.clock.gap, SMALLEST_GAP))

    @contextmanager
    def _stoppable(self) -> Iterator[None]:
        """Long steps are cut short a little after the time limit, or after Ctrl-C. A failed one ends the work too."""
        clock = self.clock
        end = time.monotonic() if clock.interrupted else clock.deadline + self.building_seconds
        with clock.stoppable(), until(end + OVERTIME), suppress(np.linalg.LinAlgError):
            yield

    def _searched(self, presolved: Presolved) -> RatioSearch | None:
        """The search on one reduction of the problem, after its climbs. None if the cone holds only 0."""
        if not len(presolved.problem.cone.signed):
            submit(self.incumbent, presolved.problem, Node("products"), "farkas")
            return None
        search = RatioSearch(presolved, self.incumbent, self.clock, self.random, self.solvers)
        self.searches.append(search)
        is_small = search.pencil.size <= LONG_PRESOLVE
        self.clock.note("reduced to %d coordinates and %d further rows", *search.pencil.rows.shape[::-1])
        with self.clock.phase("search"):
            thorough = self.method == "dinkelbach" or (presolved.singular and is_small)
            _search_locally(search, self.hints, thorough)
            if self.clock.options.hooks.heuristic:
                proposals.try_heuristic(search, proposals.hooks_at(search, self.clock.gap))
        return search

    def _held_up_by_null_directions(self, search: RatioSearch) -> bool:
        """A feasible direction on which both forms vanish leaves no finite bound."""
        if not search.pencil.singular or self.incumbent.closed:
            return False
        with self.clock.phase("bound"):
            spectral.secure(search)
        return self.incumbent.bound == np.inf

    def _bound(self, search: RatioSearch) -> None:
        if not np.isfinite(self.incumbent.value):
            return
        for prove in plan(search, self.method):
            if self.incumbent.closed:
                return
            if _tighten(search, prove) and _rounding_stops_all(search, prove):
                return

    def _try_whitening(self, search: RatioSearch, presolved: Presolved) -> None:
        if self.incumbent.closed or not search.may_whiten or not search.pencil.ill_conditioned:
            return
        self._fall_back(search)
        ratio = presolved.problem.ratio
        seconds = WHITENING_SECONDS * len(ratio.B) ** 3 * (1 + len(ratio.A))
        whitened = (
            presolved.whitened() if seconds < LONGEST_WHITENING and self.clock.allows(seconds) else None
        )
        if whitened and (further := self._searched(whitened)):
            self._bound(further)
        if search.postponed and not self.incumbent.closed:
            search.may_whiten = False
            self._bound(search)

    def _fall_back(self, search: RatioSearch) -> None:
        """The spectral bound, if nothing better has been proved."""
        if search.pencil.singular:
            with self.clock.phase("bound"):
                spectral.secure(search)
        if self.incumbent.bound > search.pencil.spectrum.values[0] * (1 + WORTH_SPECTRAL):
            _tighten(search, spectral.prove)

    def obstacle(self) -> str:
        """What kept the gap open, if time did not."""
        if self.incumbent.solution is None or not self.searches:
            return NO_EXACT_POINT
        if self.searches[-1].pencil.singular:
            return (
                "W is singular to rounding in a feasible direction, so no tighter bound could be proved. Use fewer "
                "variables or, for a discriminant, a ridge."
            )
        if any(
            search.unattained > search.threshold(max(self.clock.gap, ROUNDING_GAP))
            for search in self.searches
        ):
            return (
                "A better point misses the constraints by little more than rounding, so no bound could rule it out. "
                "State constraints that are meant to be tight as equalities."
            )
        method, within_rounding = self.method, self.incumbent.gap <= ROUNDING_GAP
        if not is_complete(method) and not within_rounding:
            return f"The method {method} has no tighter bound for this problem. Use the method auto, which branches."
        if within_rounding or any(search.widened for search in self.searches):
            return "Rounding errors did not let the proof reach this gap. Ask for a wider one."
        return (
            f"The proof outgrew the size that the method {method} allows. Try another method, or a wider gap."
        )


def _search_locally(search: RatioSearch, hints: list[Floats], thorough: bool) -> None:
    """Climb from every start if `thorough`, else from the most promising: a bound will expose what that misses."""
    pencil = search.pencil
    with suppress(np.linalg.LinAlgError):
        for hint in hints:
            search.climb_from(hint)
        points = []
        for slope in dinkelbach.starts(pencil, thorough):
            points.append(search.step(slope))
            if pencil.size > LONG_CLIMB or (pencil.singular and not thorough):
                search.climb(points[-1], most_points=1)
            if pencil.size > LONG_CLIMB:
                spectral.secure(search)
            if thorough and search.incumbent.value < np.inf:
                search.climb(points[-1])
            if search.incumbent.value == np.inf:
                return
        if not thorough:
            search.climb(max(points, key=pencil.ratio))
    if search.incumbent.solution is None:
        spectral.find_point_or_prove_empty(search)


def _rounding_stops_all(search: RatioSearch, prove: Prove) -> bool:
    """Whether the rounding that widened this bound's gap would stop the others too, after a longer search."""
    if prove is spectral.prove:
        # Multipliers can make up for an ill-conditioned W, but they add no room along the solution itself.
        return not search.pencil.ill_conditioned
    return search.pencil.ill_conditioned


def _tighten(search: RatioSearch, prove: Prove) -> bool:
    """Prove the gap that was asked for, or the least of some wider ones. True if rounding forced a wider one."""
    incumbent = search.incumbent
    gap = asked = max(search.clock.gap, SMALLEST_GAP)
    while gap < incumbent.gap and gap <= max(asked, WIDEST_GAP) and not incumbent.closed:
        try:
            with search.clock.phase("bound"):
                outcome = prove(search, gap)
        except Improved:
            continue
        except np.linalg.LinAlgError:
            outcome = Outcome.SPOILED_BY_ROUNDING
        if outcome is not Outcome.SPOILED_BY_ROUNDING or search.clock.out_of_nodes:
            break
        gap *= WIDENING
        search.widened = True
        search.clock.note("rounding spoiled a proof, so it aims at the gap %.1e", gap)
    return gap > asked
