import numpy as np
import pytest
from sklearn.datasets import load_iris

from modalopt_solvers.kmeans.local.lloyd import kmeans


@pytest.mark.parametrize("init", ["k-means++", "random"])
@pytest.mark.parametrize(("k", "optimum"), [(3, 78.851441426146), (6, 39.0399872460872)])
def test_published_iris_optima(k, optimum, init):
    assert kmeans(load_iris().data, k, restarts=200, init=init).inertia == pytest.approx(optimum, rel=1e-12)


@pytest.mark.parametrize("seed", range(5))
def test_no_single_move_improves_a_weighted_result(seed):
    rng = np.random.default_rng(seed)
    points, weights = rng.normal(size=(40, 3)), rng.integers(1, 9, 40).astype(float)

    def inertia(labels):
        parts = [(points[labels == c], weights[labels == c]) for c in set(labels)]
        return sum(w @ np.square(x - w @ x / w.sum()).sum(1) for x, w in parts)

    found = kmeans(points, 4, weights=weights, restarts=1, seed=seed)
    assert found.inertia == pytest.approx(inertia(found.labels))
    for i, c in np.ndindex(40, 4):
        assert inertia(np.where(np.arange(40) == i, c, found.labels)) >= found.inertia * (1 - 1e-12)


def test_empty_clusters_are_repaired():
    found = kmeans(np.repeat([[0.1], [0.7]], 3, axis=0), 4, start=np.zeros(6, int), restarts=0)
    assert set(found.labels) == {0, 1, 2, 3}
    assert found.inertia < 1e-30


def test_a_passed_deadline_still_gives_labels():
    found = kmeans(load_iris().data, 3, deadline=0)
    assert (found.sweeps, set(found.labels)) == (0, {0, 1, 2})


def test_threads_do_not_change_the_result():
    points = np.random.default_rng(0).normal(size=(21_000, 2))
    assert np.array_equal(*(kmeans(points, 3, restarts=4).labels for _ in range(2)))


def test_starts_on_samples_find_a_small_far_cluster():
    rng = np.random.default_rng(0)
    truth = np.r_[np.zeros(40_000, int), np.ones(40_000, int), 2, 2]
    points = rng.normal(size=(len(truth), 2)) + np.array([[0, 0], [20, 0], [0, 2000]])[truth]
    labels = kmeans(points, 3).labels
    assert len(set(zip(labels, truth, strict=True))) == 3
