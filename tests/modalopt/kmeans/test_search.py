import numpy as np
import pytest
from scipy.spatial.distance import cdist

from modalopt.kmeans.search import search
from modalopt.kmeans.space import GRAM_LIMIT, UnitSpace
from rationals import KINDS, awkward_table


@pytest.fixture(scope="module")
def large():
    return awkward_table("ragged", n=GRAM_LIMIT + 100, offset=1e9)


@pytest.mark.parametrize("kind", KINDS)
def test_small_tables_embed_exactly(kind):
    space = UnitSpace(awkward_table(kind, offset=1e9), "mahalanobis")
    squares = space.squared_distances()
    assert space.exact
    assert cdist(space.points, space.points, "sqeuclidean") == pytest.approx(squares)
    assert space.squared_distances([4, 1])[0, 1] == pytest.approx(squares[4, 1])
    assert space.total_inertia == pytest.approx(7 * 2)


@pytest.mark.parametrize("metric", ["wasserstein", "mahalanobis"])
@pytest.mark.parametrize("in_place", [False, True])
def test_the_finish_leaves_no_improving_move(large, metric, in_place, monkeypatch):
    if in_place:
        monkeypatch.setattr("modalopt.kmeans.space.PLAIN_UNITS", 1)
    space = UnitSpace(large, metric)
    squares, found = space.squared_distances(), search(space, 12, restarts=1)
    assert not space.exact
    assert (cdist(space.points, space.points, "sqeuclidean") <= squares * (1 + 1e-9)).all()
    member = np.eye(12)[found.labels]
    sizes = member.sum(0)
    inertias = ((squares @ member) * member).sum(0) / (2 * sizes)
    assert found.inertia == pytest.approx(inertias.sum(), rel=1e-11)
    to_centres = (squares @ member - inertias) / sizes
    leaving = (to_centres * member * sizes / (sizes - 1)).sum(1)
    assert (np.where(member, np.inf, to_centres * sizes / (sizes + 1)).min(1) >= leaving - 1e-9).all()


def test_size_bounds_hold_after_the_finish(large):
    found = search(UnitSpace(large), 3, restarts=2, min_size=[300, 0, 0], max_size=[600, 20, 600])
    sizes = np.bincount(found.labels)
    assert sizes[0] >= 300
    assert 1 <= sizes[1] <= 20
