"""What one would write with other tools, each in the best formulation that we know for it."""

import time
from functools import partial
from typing import Any

import numpy as np

import modalopt as mo
from modalopt.bench.generators import Atoms, Cells, Matrices, Points, Rows
from modalopt.bench.registry import Answer, Limits, TooLarge, register
from modalopt_solvers.arrays import Floats
from modalopt_solvers.errors import InputError
from modalopt_solvers.export import hand_over, pyomo
from modalopt_solvers.forms.ratio import Ratio
from modalopt_solvers.kmeans.formats import to_pyomo
from modalopt_solvers.ratio import formats

DECILES = np.linspace(0, 1, 11)


def _is_mirrored(data: Matrices) -> bool:
    """Whether swapping a and b keeps the problem."""
    half, odd = divmod(len(data.B), 2)
    same = all(np.allclose(form, np.roll(form, (half, half), (0, 1)), rtol=1e-9, atol=0) for form in data[:2])
    return same and not (odd or len(data.A) or len(data.G))


def _conic_options(solver: str, side: int, accuracy: float, seconds: float) -> dict[str, Any]:
    if solver == "SCS":
        return {"solver": solver, "eps": accuracy, "time_limit_secs": seconds}
    if side > 100:
        raise TooLarge("an interior-point step on a matrix over 100 x 100 needs gigabytes")
    return {"solver": solver, "time_limit": seconds}


def _converged(problem: Any, seconds: float) -> bool:
    """A solve that ended by itself counts even at reduced accuracy; its figure is judged like any other."""
    return bool(
        problem.status == "optimal"
        or (problem.status == "optimal_inaccurate" and problem.solver_stats.solve_time < 0.9 * seconds)
    )


def conic(data: Matrices, limits: Limits, solver: str) -> Answer:
    """The doubly non-negative relaxation at a unit diagonal, as two half-size blocks where the symmetry allows."""
    import cvxpy as cp

    ratio = Ratio(*data, np.ones(len(data.B), bool))
    if _is_mirrored(data):
        p, forms = len(data.B) // 2, ratio.scaled()[:2]
        even, odd = cp.Variable((p, p), PSD=True), cp.Variable((p, p), PSD=True)
        between, within = (
            cp.vdot(form[:p, :p] - form[:p, p:], even) + cp.vdot(form[:p, :p] + form[:p, p:], odd)
            for form in forms
        )
        upper = np.triu_indices(p)
        problem = cp.Problem(
            cp.Maximize(between), [within == 1, (odd + even)[upper] >= 0, (odd - even)[upper] >= 0]
        )
    else:
        problem = formats.to_cvxpy(ratio)
    problem.solve(**_conic_options(solver, problem.variables()[0].shape[0], limits.gap / 10, limits.seconds))
    return Answer(bound=problem.value if _converged(problem, limits.seconds) else None)


def _global(model: Any, solver: str, limits: Limits) -> Answer:
    try:
        solved, bound = hand_over(model, solver, limits.gap, limits.seconds)
    except InputError as error:
        if "licen" in str(error).lower():
            raise TooLarge(str(error)) from error
        raise
    objective = next(model.component_data_objects(pyomo().Objective))
    return Answer(pyomo().value(objective) if solved else None, bound)


def global_ratio(data: Matrices, limits: Limits, solver: str) -> Answer:
    """The scaled model with its box, and with only one of each two mirror images."""
    half = (
        [np.repeat([1.0, -1.0], len(data.B) // 2) * np.sqrt(data.W.diagonal())] if _is_mirrored(data) else []
    )
    ratio = Ratio(data.B, data.W, data.A, np.vstack([data.G, *half]), np.ones(len(data.B), bool))
    return _global(formats.to_pyomo(ratio), solver, limits)


def global_kmeans(data: Points, limits: Limits, solver: str) -> Answer:
    none = np.zeros((0, 2), np.int64)
    return _global(to_pyomo(data.points, data.k, none, none), solver, limits)


def conic_kmeans(data: Points, limits: Limits, solver: str) -> Answer:
    """scikit-learn's best of 100 starts, then the Peng-Wei relaxation with rounds of pair and triangle cuts."""
    from sklearn.cluster import KMeans

    from modalopt_solvers.forms.links import Links
    from modalopt_solvers.kmeans.bounds import cuts, sdp
    from modalopt_solvers.kmeans.bounds.relaxation import Relaxation

    stop, n = time.monotonic() + limits.seconds, len(data.points)
    value, bound = KMeans(data.k, n_init=100, random_state=0).fit(data.points).inertia_, None
    squares = np.square(data.points[:, None] - data.points).sum(axis=2)
    relaxation, chosen = Relaxation(squares, Links.of_subset(n, data.k)), np.zeros((0, 3), np.int64)
    while (bound or 0) < value * (1 - limits.gap) and (left := stop - time.monotonic()) > 0:
        problem = sdp.model(relaxation, chosen, value)
        problem.solve(**_conic_options(solver, n, limits.gap / 10, left))
        if not _converged(problem, left):
            break
        used = np.atleast_1d(problem.constraints[-1].dual_value > 1e-9) * 1.0 if len(chosen) else np.zeros(0)
        bound, chosen = (
            problem.value * value,
            cuts.refreshed(problem.variables()[0].value, chosen, used)[0],
        )
        if len(chosen) == used.sum():
            break
    return Answer(value, bound)


def sampled_kmeans(data: Cells, limits: Limits) -> Answer:
    """On the quantiles themselves if all cells share their levels, and else on 100 sampled ones."""
    from sklearn.cluster import KMeans

    points: Floats = data.quantiles * np.sqrt(np.r_[0.5, np.ones(data.quantiles.shape[2] - 2), 0.5])
    if data.levels.ndim > 1:
        # One call interpolates all cells, once they are laid end to end.
        offsets = 2.0 * np.arange(points[..., 0].size)[:, None]
        knots = (data.levels.reshape(len(offsets), -1) + offsets).ravel()
        points = np.interp((offsets + np.linspace(0.005, 0.995, 100)).ravel(), knots, data.quantiles.ravel())
    labels = KMeans(data.k, n_init=10, random_state=0).fit(points.reshape(len(data.quantiles), -1)).labels_
    return Answer(
        lambda: mo.huygens(mo.ModalTable.from_quantiles(data.quantiles, data.levels), labels).within
    )


def pot(data: Atoms, limits: Limits) -> Answer:
    """Each cell against all later ones in one batched call, with no sorting."""
    import ot

    total = 0.0
    for i in range(len(data.values) - 1):
        values, weights = (array[i + 1 :].T for array in data)
        one, its_weights = (np.broadcast_to(array[i, :, None], values.shape) for array in data)
        total += 2 * ot.wasserstein_1d(one, values, its_weights, weights, p=2, require_sort=False).sum()
    return Answer(total)


def pandas_quantiles(data: Rows, limits: Limits) -> Answer:
    table = data.pandas.groupby("group").quantile(DECILES)
    return Answer(lambda: float(table.to_numpy().sum()))


def polars_quantiles(data: Rows, limits: Limits) -> Answer:
    """Each group is sorted once for all its quantiles."""
    import polars as pl

    lists = data.polars.group_by("group").agg(pl.exclude("group").sort(), pl.len())
    places = [(pl.col("len") - 1) * level for level in DECILES.tolist()]

    def quantile(name: str, place: pl.Expr) -> pl.Expr:
        below, above = (pl.col(name).list.get(end.cast(pl.Int64)) for end in (place.floor(), place.ceil()))
        return below + (above - below) * (place - place.floor())

    table = lists.select(
        quantile(f"x{j}", place).alias(f"{j} {i}") for j in (1, 2, 3) for i, place in enumerate(places)
    )
    return Answer(lambda: float(table.to_numpy().sum()))


for _name in ("SCS", "CLARABEL"):
    register(_name.lower(), partial(conic, solver=_name), needs=(_name.lower(),))
    register(_name.lower(), partial(conic_kmeans, solver=_name), kind="kmeans", needs=(_name.lower(),))
for _name, _need in {"scip": "pyscipopt", "gurobi": "gurobipy", "baron": "baron"}.items():
    register(_name, partial(global_ratio, solver=_name), needs=("pyomo", _need))
    register(_name, partial(global_kmeans, solver=_name), kind="kmeans", needs=("pyomo", _need))
register("scikit-learn", sampled_kmeans, kind="search")
register("pot", pot, kind="distances", needs=("ot",))
register("pandas", pandas_quantiles, kind="aggregation")
register("polars", polars_quantiles, kind="aggregation")
