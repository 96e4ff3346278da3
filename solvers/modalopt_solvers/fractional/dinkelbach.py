"""Local search: Dinkelbach's iteration with the numerator linearised, so that each step is a convex QP."""

import warnings
from collections.abc import Callable, Iterator

import numpy as np
from scipy.linalg import blas, lapack

from modalopt_solvers.arrays import Bools, Floats
from modalopt_solvers.clock import Clock
from modalopt_solvers.errors import InputError
from modalopt_solvers.fractional.pencil import Pencil

Step = Callable[[Floats], Floats]
"""From c to the maximiser of 2 c'x - x'Wx over the cone."""


def active_set_step(pencil: Pencil) -> Step:
    state: Floats | None = None

    def step(c: Floats) -> Floats:
        nonlocal state
        warm = state is not None and np.maximum(state[: len(c)], 0) @ c > 0
        point, _, state = pencil.project(c, state if warm else None)
        return point

    return step


def cvxpy_step(pencil: Pencil, solver: str) -> Step:
    """The step as a parametrised cvxpy problem, which is compiled once."""
    import cvxpy as cp

    if not isinstance(solver, str) or solver.upper() not in cp.installed_solvers():
        raise InputError(
            f"solver must be one of cvxpy's {', '.join(cp.installed_solvers())}; got {solver!r}."
        )
    x, slope = cp.Variable(pencil.size), cp.Parameter(pencil.size)
    objective = cp.Maximize(
        2 * slope @ x - cp.quad_form(x, (pencil.regular + pencil.regular.T) / 2, assume_PSD=True)
    )
    problem = cp.Problem(objective, [pencil.normals @ x >= 0] if len(pencil.normals) else [])
    try:
        problem.get_problem_data(solver.upper())
    except cp.SolverError as error:
        raise InputError(
            f"{solver} cannot solve the QP step; choose a QP solver such as CLARABEL."
        ) from error

    def step(c: Floats) -> Floats:
        slope.value = c / (np.abs(c).max() or 1)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # An inexact step is judged by its ratio.
            try:
                problem.solve(solver=solver.upper(), warm_start=True)
            except cp.SolverError:
                return np.zeros(pencil.size)
        return np.zeros(pencil.size) if x.value is None else np.asarray(x.value)

    return step


def starts(pencil: Pencil, thorough: bool) -> Iterator[Floats]:
    """Slopes for a first step: both signs of the leading eigenvectors, less those that mirror another."""
    if thorough:  # First towards the sum of the variables, as a start that owes nothing to the spectrum.
        yield pencil.regular @ (np.arange(pencil.size) < pencil.size / 2)
    for direction in pencil.spectrum.directions[: 4 if thorough else 2]:
        yield direction
        if pencil.mirror is None or pencil.mirror(direction) @ direction > -0.99 * (direction @ direction):
            yield -direction


def ascend(pencil: Pencil, step: Step, x: Floats, clock: Clock) -> Iterator[tuple[float, Floats]]:
    """Feasible points of rising ratio, from the neighbourhood of x to a local maximum."""
    value = -np.inf
    for _ in range(1000):
        before = value
        for point in _polished(pencil, x):
            if (ratio := pencil.ratio(point)) > value:
                yield (value := ratio), (x := point)
        if not value > before * (1 + 1e-13):
            return
        clock.tick()
        x = step(pencil.between @ x / (value or 1))


def _polished(pencil: Pencil, x: Floats) -> Iterator[Floats]:
    """Those that are feasible of x, moved exactly onto its face, and the top eigenvector of a face near it."""
    rows, size = pencil.rows, np.abs(x).max()
    support, tight = (x > 1e-9 * size) | ~pencil.signed, rows @ x < 1e-9 * size
    for attempt in range(9 if size > 0 else 0):
        basis = _face(rows[tight][:, support]) if tight.any() else None
        if not support.any() or (basis is not None and not basis.size):
            return
        candidates = [] if attempt else [x[support] if basis is None else basis @ (x[support] @ basis)]
        for values in (*candidates, _top_eigenvector(pencil, support, basis, x)):
            point = np.zeros(pencil.size)
            point[support] = values
            negative, broken = pencil.signed & (point < 0), ~tight & (rows @ point < 0)
            if feasible := not (negative.any() or broken.any()):
                yield point
        if feasible:
            return
        support, tight = support & ~negative, tight | broken


def _face(tight: Floats) -> Floats:
    _, values, vectors = np.linalg.svd(tight)
    basis: Floats = vectors[np.sum(values > 1e-13) :].T
    return basis


def _top_eigenvector(pencil: Pencil, support: Bools, basis: Floats | None, like: Floats) -> Floats:
    """On the support, within the span of `basis`, and with the sign of `like`."""
    index = support.nonzero()[0]
    within, factor = pencil.regular.take(index, 0).take(index, 1), pencil.factor.take(index, 1)
    side = within @ like[index]
    if basis is not None:
        within, factor = basis.T @ within @ basis, factor @ basis
    root = lapack.dpotrf(within.T, lower=1, clean=0, overwrite_a=1)[0]
    whitened = blas.dtrsm(1.0, root, factor.T, lower=1)
    tall = len(whitened) > len(factor)
    gram = whitened.T @ whitened if tall else whitened @ whitened.T
    top = lapack.dsyevr(gram, range="I", il=len(gram), iu=len(gram))[1][:, 0]
    vector: Floats = blas.dtrsv(root, whitened @ top if tall else top, lower=1, trans=1)
    vector = vector if basis is None else basis @ vector
    return vector if vector @ side >= 0 else -vector
