"""Our own methods as benchmarked solvers. Each starts from the plain arrays that the peers get."""

from functools import partial
from typing import Any

import numpy as np

import modalopt as mo
from modalopt.bench.discriminants import Discriminant
from modalopt.bench.generators import (
    RESTARTS,
    ROW_VARIABLES,
    Atoms,
    Cells,
    LabelledPoints,
    Matrices,
    Points,
    Rows,
)
from modalopt.bench.programs import Written
from modalopt.bench.registry import OURS, SOLVERS, Answer, Limits, Solver, register
from modalopt.bench.suites import LARGE
from modalopt.data.table import ModalTable
from modalopt.discriminant.problem import DiscriminantProblem
from modalopt.geometry.distances import pairwise_distances
from modalopt.kmeans.problem import KMeansProblem
from modalopt.problems.fractional import FractionalProblem
from modalopt_solvers.arrays import Floats

MEAN_TOLERANCE = 1e-12
"""The default binning keeps each cell's mean, so only the rounding of a long sum may differ."""


def register_all() -> None:
    register(OURS, partial(ratio, method="auto"))
    for method in ("sdp", "directions"):
        register(f"{OURS}-{method}", partial(ratio, method=method))
    register(f"{OURS}-pyomo", partial(ratio, method="pyomo"), needs=("pyomo",))
    register(OURS, partial(kmeans, method="auto"), kind="kmeans")
    register(f"{OURS}-sdp", partial(kmeans, method="sdp"), kind="kmeans")
    register(OURS, kmeans_without_proof, kind="search")
    register(OURS, partial(ratio, method="auto"), kind="subsets")
    register(OURS, kmeans_of_points, kind="points")
    register(OURS, classification, kind="classification")
    register(OURS, distances, kind="distances")
    register(OURS, aggregation, kind="aggregation")
    register(OURS, program, kind="program")
    SOLVERS[LARGE, OURS] = Solver(OURS, LARGE, large_kmeans, needs=())  # No plugin can register this kind.


def ratio(data: Matrices | Discriminant, limits: Limits, method: str) -> Answer:
    problem = _discriminant(data) if isinstance(data, Discriminant) else FractionalProblem(*data)
    result = problem.solve(gap=limits.gap, time_limit=limits.seconds, method=method)
    return Answer(result.value, result.bound)


def _discriminant(data: Discriminant) -> DiscriminantProblem:
    table = ModalTable.from_quantiles(data.quantiles, data.levels)
    problem = DiscriminantProblem(table, data.labels, max_variables=data.max_variables)

    def product(rows: Floats) -> Any:
        on_a, on_b = np.hsplit(rows, 2)
        return on_a @ problem.a + on_b @ problem.b

    if len(data.A):
        problem.subject_to(product(data.A) == 0)
    if len(data.G):
        problem.subject_to(product(data.G) >= 0)
    return problem


def program(data: Written, limits: Limits) -> Answer:
    result = mo.solve(data.unsolved(), gap=limits.gap, time_limit=limits.seconds)
    return Answer(result.value, result.bound)


def kmeans(data: Points, limits: Limits, method: str) -> Answer:
    problem = KMeansProblem(ModalTable.from_points(data.points), data.k)
    result = problem.solve(gap=limits.gap, time_limit=limits.seconds, method=method)
    return Answer(result.value, result.bound)


def large_kmeans(data: tuple[ModalTable, int], limits: Limits) -> Answer:
    result = KMeansProblem(*data).solve(gap=limits.gap, time_limit=limits.seconds)
    return Answer(result.value, result.bound)


def kmeans_without_proof(data: Cells, limits: Limits) -> Answer:
    table = ModalTable.from_quantiles(data.quantiles, data.levels)
    return Answer(mo.WassersteinKMeans(data.k, n_init=RESTARTS).fit(table).inertia_)


def kmeans_of_points(data: Points, limits: Limits) -> Answer:
    return Answer(mo.WassersteinKMeans(data.k, n_init=RESTARTS).fit(data.points).inertia_)


def classification(data: LabelledPoints, limits: Limits) -> Answer:
    predicted = mo.WassersteinDiscriminant().fit(*data).predict(data.points)
    return Answer(lambda: float(np.mean(predicted == data.labels)))


def distances(data: Atoms, limits: Limits) -> Answer:
    """The quantile function of atoms is a staircase, so each value and each inner level comes twice."""
    levels = np.column_stack([np.zeros(len(data.weights)), data.weights.cumsum(axis=1)])
    stair_values = data.values.repeat(2, axis=1)
    stair_levels = levels.repeat(2, axis=1)[:, 1:-1]
    table = ModalTable.from_quantiles(stair_values[:, None], stair_levels[:, None])
    squares = pairwise_distances(table, squared=True)
    return Answer(lambda: float(np.sum(np.asarray(squares))))


def aggregation(data: Rows, limits: Limits) -> Answer:
    """The default binning is timed. Off the clock, its means are held against the rows' own."""
    from modalopt.files.aggregation import aggregate  # Loads polars and numba.

    table = aggregate(data.polars, by="group", values=ROW_VARIABLES)

    def sum_of_deciles() -> float:
        """The peers' answer, from the same groups binned at their deciles. NaN if a timed cell is wrong."""
        means = data.polars.group_by("group").mean().sort("group")
        for name, column in zip(ROW_VARIABLES, table.columns, strict=True):
            if not np.allclose(column.means(), means[name].to_numpy(), rtol=MEAN_TOLERANCE, atol=0):
                return np.nan
        deciles = aggregate(data.polars, by="group", values=ROW_VARIABLES, binning="equal-weight")
        total = 0.0
        for column in deciles.columns:
            maxima = column.upper[column.starts[1:] - 1]
            total += column.lower.sum() + maxima.sum()
        return float(total)

    return Answer(sum_of_deciles)
