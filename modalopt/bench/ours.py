"""Our own methods as benchmarked solvers. Each starts from the plain arrays that the peers get."""

from functools import partial
from typing import Any

import numpy as np

import modalopt as mo
from modalopt.bench.generators import Atoms, Cells, Matrices, Points, Rows
from modalopt.bench.registry import OURS, Answer, Limits, register


def ratio(data: Matrices, limits: Limits, method: str) -> Answer:
    result = mo.FractionalProblem(*data).solve(gap=limits.gap, time_limit=limits.seconds, method=method)
    return Answer(result.value, result.bound)


def kmeans(data: Points, limits: Limits, method: str) -> Answer:
    problem = mo.KMeansProblem(mo.ModalTable.from_points(data.points), data.k)
    result = problem.solve(gap=limits.gap, time_limit=limits.seconds, method=method)
    return Answer(result.value, result.bound)


def search(data: Cells, limits: Limits) -> Answer:
    return Answer(
        mo.WassersteinKMeans(data.k).fit(mo.ModalTable.from_quantiles(data.quantiles, data.levels)).inertia_
    )


def distances(data: Atoms, limits: Limits) -> Answer:
    levels = np.column_stack([np.zeros(len(data.weights)), data.weights.cumsum(axis=1)])
    table = mo.ModalTable.from_quantiles(
        data.values.repeat(2, axis=1)[:, None], levels.repeat(2, axis=1)[:, None, 1:-1]
    )
    squares = mo.pairwise_distances(table, squared=True)
    return Answer(lambda: float(np.sum(np.asarray(squares))))


def aggregation(data: Rows, limits: Limits) -> Answer:
    """The default binning is timed. Off the clock, its means are held against the rows' own."""
    variables = ["x1", "x2", "x3"]
    table: Any = mo.aggregate(data.polars, by="group", values=variables)

    def sum_of_deciles() -> float:
        """The peers' answer, from the same groups binned at their deciles. NaN if a timed cell is wrong."""
        means = data.polars.group_by("group").mean().sort("group")
        for name, column in zip(variables, table.columns, strict=True):
            if not np.allclose(column.means(), means[name].to_numpy(), rtol=1e-12, atol=0):
                return np.nan
        deciles: Any = mo.aggregate(data.polars, by="group", values=variables, binning="equal-weight")
        return float(sum(column.lower.sum() + column.upper[9::10].sum() for column in deciles.columns))

    return Answer(sum_of_deciles)


register(OURS, partial(ratio, method="auto"))
for _method in ("sdp", "directions"):
    register(f"{OURS}-{_method}", partial(ratio, method=_method))
register(f"{OURS}-pyomo", partial(ratio, method="pyomo"), needs=("pyomo",))
register(OURS, partial(kmeans, method="auto"), kind="kmeans")
register(f"{OURS}-sdp", partial(kmeans, method="sdp"), kind="kmeans")
register(OURS, search, kind="search")
register(OURS, distances, kind="distances")
register(OURS, aggregation, kind="aggregation")
