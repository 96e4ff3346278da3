"""k-means as a mixed-integer model for Pyomo."""

from typing import Any

import numpy as np
from scipy.spatial.distance import cdist

from modalopt_solvers.arrays import Floats, Ints
from modalopt_solvers.export import pyomo


def to_pyomo(points: Floats, k: int, must: Ints, cannot: Ints) -> Any:
    """A convex model with binaries `member[i, c]`. A unit pays its squared distance to its own cluster's centre."""
    pe = pyomo()
    n, dimensions = points.shape
    units, clusters, axes = range(n), range(k), range(dimensions)
    centred = points - points.mean(axis=0)
    variance = float(np.square(centred).sum() / n) or 1.0
    scaled = centred / np.sqrt(variance)
    x = scaled.tolist()
    farthest = cdist(scaled, scaled, "sqeuclidean").max(axis=1).tolist()  # The big M of each unit.

    model = pe.ConcreteModel(name="kmeans")
    # Clusters are numbered by their first units, so unit i is in one of the first i + 1.
    model.member = pe.Var(units, clusters, within=pe.Binary, bounds=lambda _, i, c: (0, 1 if c <= i else 0))
    model.centre = pe.Var(
        clusters, axes, bounds=lambda _, c, d: (float(scaled[:, d].min()), float(scaled[:, d].max()))
    )
    model.cost = pe.Var(units, within=pe.NonNegativeReals)
    model.inertia = pe.Objective(expr=variance * pe.quicksum(model.cost.values()))
    model.one_cluster = pe.Constraint(units, rule=lambda m, i: sum(m.member[i, c] for c in clusters) == 1)
    model.not_empty = pe.Constraint(clusters, rule=lambda m, c: sum(m.member[i, c] for i in units) >= 1)
    model.pays = pe.Constraint(
        units,
        clusters,
        rule=lambda m, i, c: (
            sum((m.centre[c, d] - x[i][d]) ** 2 for d in axes)
            <= m.cost[i] + farthest[i] * (1 - m.member[i, c])
        ),
    )
    model.links = pe.ConstraintList()
    for c in clusters:
        for i, j in must.tolist():
            model.links.add(model.member[i, c] - model.member[j, c] == 0 if i != j else pe.Constraint.Skip)
        for i, j in cannot.tolist():
            model.links.add(model.member[i, c] + model.member[j, c] <= 1)
    return model
