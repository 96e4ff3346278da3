"""The shortcuts for large tables give what the general code gives."""

import numpy as np
import pytest

import modalopt as mo
from modalopt.geometry.observations import Observations
from modalopt.kmeans import space
from modalopt.kmeans.model import KMeansModel


@pytest.mark.parametrize("metric", ["wasserstein", "standardized", "mahalanobis"])
@pytest.mark.parametrize("levels", [None, [0, 1], [0, 0.1, 0.7, 1]])
def test_the_shortcuts_agree(metric, levels, monkeypatch):
    random = np.random.default_rng(0)
    values = 1e9 + random.random((600, 3, 4)).cumsum(axis=2)
    if levels is None:
        table = mo.ModalTable.from_points(values[..., 0])
    else:
        table = mo.ModalTable.from_quantiles(values[..., : len(levels)], levels)
    data, labels = Observations.of(table, random.lognormal(size=600)), random.integers(4, size=600)
    general = space.UnitSpace(data, metric)
    assert general.total_inertia > 0
    monkeypatch.setattr(space, "PLAIN_UNITS", 1)
    quick = space.UnitSpace(data, metric)

    rows = np.array([5, 599, 0, 7])
    squares = general.squared_distances(rows)
    assert quick.squared_distances(rows) == pytest.approx(squares, rel=1e-12)
    points = quick.points[rows]
    assert np.square(points[:, None] - points).sum(axis=2) == pytest.approx(squares, rel=1e-12)
    assert quick.inertia(labels) == pytest.approx(general.inertia(labels), rel=1e-12)
    assert quick.total_inertia == pytest.approx(general.total_inertia, rel=1e-12)
    own, expected = (KMeansModel.of(each, space.Partition.of(each, labels)) for each in (quick, general))
    assert own.split.by_cell == pytest.approx(expected.split.by_cell, rel=1e-10)
    assert own.prototypes.columns[1].upper == pytest.approx(expected.prototypes.columns[1].upper, rel=1e-15)
