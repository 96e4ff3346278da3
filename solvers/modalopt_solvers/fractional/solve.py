"""The methods, as sequences of a local search and bounds."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np

from modalopt_solvers.arrays import Floats, as_count
from modalopt_solvers.certificate import Node
from modalopt_solvers.checker.cone import Ratio
from modalopt_solvers.clock import Callback, Clock
from modalopt_solvers.errors import check_choice
from modalopt_solvers.export import hand_over, pyomo
from modalopt_solvers.fractional import dinkelbach, directions, faces, spectral
from modalopt_solvers.fractional.pencil import Pencil, definite_factor, is_singular
from modalopt_solvers.fractional.presolve import Reduction
from modalopt_solvers.fractional.search import Improved, Search
from modalopt_solvers.result import NO_EXACT_POINT, Result, Status
from modalopt_solvers.workers import blas_threads

METHODS = ("auto", "dinkelbach", "sdp", "directions", "hyperplanes", "faces", "pyomo")
SMALLEST_GAP = 1e-13
ROUNDING_GAP = 1e-8
"""A gap that stays open below this is put down to rounding, and not to a weak bound."""

Bound = Callable[[Search, float], bool | None]
"""Tries to prove the level for a gap: True if it did, False if rounding got in the way, None if it gave up."""


@dataclass(frozen=True, eq=False, kw_only=True)
class FractionalResult(Result):
    x: Floats | None
    """Scaled to x'Wx = 1, or to x'Bx = 1 if the ratio is unbounded."""
    history: tuple[float, ...] = field(repr=False)
    """The ratio at each Dinkelbach iteration of the run that found x."""
    claim: float | None = field(default=None, repr=False)
    """The bound that an outside solver claims. Nothing has checked it, and `bound` owes it nothing."""

    def summary(self) -> dict[str, Any]:
        return super().summary() | (
            {} if self.claim is None else {"claim": self.claim if np.isfinite(self.claim) else None}
        )


def solve(
    ratio: Ratio,
    *,
    gap: float = 1e-6,
    time_limit: float | None = 60,
    method: str = "auto",
    seed: int = 0,
    solver: str | None = None,
    callback: Callback | None = None,
    started: float | None = None,
    rounded: bool = False,
) -> FractionalResult:
    """`started` is the `time.monotonic` from which the limit counts, if the matrices took time to build.
    If they are `rounded` from data, no proof may rest on their last digits."""
    check_choice("method", method, METHODS)
    clock = Clock(gap, time_limit, callback, started)
    search = Search(ratio, clock, as_count(seed, "seed", 0))
    claim = None
    if method in ("dinkelbach", "sdp"):
        solver = solver or "CLARABEL"
    elif method == "pyomo" and solver:
        search.hint, claim = _ask(ratio, solver, clock)
        method, solver = "auto", None
    elif method == "pyomo":
        pyomo()
    with blas_threads(len(ratio.B)), np.errstate(all="ignore"), clock.stoppable():
        reduction = Reduction.of(ratio)
        if singular := is_singular(reduction.cone.within.mid):
            reduction = reduction.without_null_directions()
        _attempt(search, reduction, singular, method, solver)
        unsettled = not search.closed and clock.left > 0 and len(ratio.B) <= 200 and not rounded
        if unsettled and _ill_conditioned(search) and (whitened := reduction.whitened()):
            _attempt(search, whitened, is_singular(whitened.cone.within.mid), method, solver)
    certificate = search.certificate()
    status = Status.UNBOUNDED if search.value == np.inf else Status.of(search.x is not None, search.closed)
    solution = {"x": certificate.arrays.get("x"), "history": tuple(search.history), "claim": claim}
    return FractionalResult.of(
        status, search.gap, search.method, certificate, clock, _obstacle(search, method), **solution
    )


def _obstacle(search: Search, method: str) -> str:
    """What kept the gap open, if time did not."""
    if search.x is None:
        return NO_EXACT_POINT
    if (
        method not in ("auto", "directions", "hyperplanes", "pyomo")
        and search.gap > ROUNDING_GAP
        and not search.singular
    ):
        return (
            f"The method {method} has no tighter bound for this problem. Use the method auto, which branches."
        )
    if search.singular:
        return (
            "W is singular to rounding in a feasible direction, so no tighter bound could be proved. Use fewer "
            "variables or, for a discriminant, a ridge."
        )
    if search.widened or search.gap <= ROUNDING_GAP:
        return "Rounding errors did not let the proof reach this gap. Ask for a wider one."
    return f"The proof outgrew the size that the method {method} allows. Try another method, or a wider gap."


def _ask(ratio: Ratio, solver: str, clock: Clock) -> tuple[Floats | None, float]:
    """An outside solver's solution and its claim. It gets most of the time, and the proof gets the rest."""
    from modalopt_solvers.fractional.formats import pyomo_solution, to_pyomo

    model = to_pyomo(ratio)
    solved, claim = hand_over(model, solver, clock.gap, max(0.8 * clock.left, 0.01))
    return pyomo_solution(ratio, model) if solved else None, claim


def _attempt(search: Search, reduction: Reduction, singular: bool, method: str, solver: str | None) -> None:
    if not len(reduction.cone.signed):
        search.reduction = reduction
        search.accept(Node("products"), "farkas")
        return
    pencil, clock = Pencil(reduction.cone, singular), search.clock
    search.singular = singular
    search.work_on(reduction, pencil, dinkelbach.cvxpy_step(pencil, solver) if solver else None)
    with clock.stoppable():
        _search_locally(search, thorough=method == "dinkelbach" or singular)
        if np.isfinite(search.value):
            for bound in _bounds(search, method):
                widened = not search.closed and _tighten(search, bound)
                if widened and bound is not spectral.prove and _ill_conditioned(search):
                    break  # The same rounding would stop the other bounds, after a longer search.
    if not search.closed and search.bound > pencil.spectrum.values[0] * (1 + 1e-3):
        _tighten(search, spectral.prove)


def _ill_conditioned(search: Search) -> bool:
    return definite_factor(search.reduction.cone.within.mid, -1e-5) is None


def _search_locally(search: Search, thorough: bool) -> None:
    """From every start if `thorough`, else from the most promising: a bound will expose what that misses."""
    pencil = search.pencil
    with suppress(np.linalg.LinAlgError):
        if search.hint is not None:
            search.climb(search.step(search.reduction.slope(search.ratio.B @ search.hint)))
        points = map(search.step, dinkelbach.starts(pencil, thorough))
        for point in points if thorough else [max(points, key=pencil.ratio)]:
            search.climb(point)
    if search.x is None:
        spectral.find_point_or_prove_empty(search)


def _bounds(search: Search, method: str) -> list[Bound]:
    """The bounds to try, in order."""
    pencil, level = search.pencil, search.level(search.clock.gap)
    plan: list[Bound] = [spectral.prove] if pencil.spectrum.values[0] < level else []
    named: dict[str, Bound] = {
        "sdp": _deferred("relaxation", "prove"),
        "directions": directions.prove,
        "hyperplanes": _deferred("relaxation", "branch"),
        "pyomo": _deferred("spatial", "branch"),
        "faces": faces.prove,
    }
    if method in named:
        plan.append(named[method])
    elif method == "auto":
        k = int(np.sum(pencil.spectrum.values > level))
        # A cover grows exponentially in k, faces in the size, and a relaxation as the cube of the size.
        cones = 2000 + 10 * pencil.size**2
        if 5**k <= cones:
            plan.append(partial(directions.prove, budget=cones))
        plan += [partial(faces.prove, budget=20_000), named["hyperplanes"], directions.prove]
    return plan


def _deferred(module: str, name: str) -> Bound:
    """A bound whose solver is imported only if it is reached."""
    return lambda search, gap: getattr(import_module(f"{__package__}.{module}"), name)(search, gap)


def _tighten(search: Search, bound: Bound) -> bool:
    """Prove the gap that was asked for or the least of some wider ones. True if rounding forced a wider one."""
    gap = asked = max(search.clock.gap, SMALLEST_GAP)
    while gap < search.gap and gap <= max(asked, 100) and not search.closed:
        try:
            if bound(search, gap) is not False:
                break
        except Improved:
            continue
        except np.linalg.LinAlgError:
            pass
        gap *= 30
        search.widened = True
    return gap > asked
