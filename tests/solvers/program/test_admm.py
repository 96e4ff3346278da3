"""The parts of the alternating direction method, each against a plain way to the same answer."""

from itertools import combinations

import numpy as np
import pytest

from modalopt_solvers.program.cuts import broken_triangles
from modalopt_solvers.program.projections import Moments


@pytest.mark.parametrize("ranges", [3, 7, 52])
def test_the_broken_triangles_are_the_lowest_of_all(ranges):
    # These are the products of the sides (1 + u) / 2 and (1 - u) / 2, if each u has the mean 0.
    moments = np.triu(np.random.default_rng(ranges).uniform(-1, 1, (ranges, ranges)), 1)
    moments[0, 1:3] = moments[1, 2] = -0.5
    products = (1 + np.kron(moments + moments.T + np.eye(ranges), [[1, -1], [-1, 1]])) / 4

    def values(triangles):
        a, c, d = np.array(triangles).T
        return products[a, c] + products[a ^ 1, d] - products[c, d]

    triples = combinations(range(0, 2 * ranges, 2), 3)
    every = np.sort(values([(i, j + p, k + q) for i, j, k in triples for p in (0, 1) for q in (0, 1)]))
    expected = every[every < -1e-3][:20]
    assert len(expected)
    assert values(broken_triangles(products, 20, 1e-3)) == pytest.approx(expected)


@pytest.mark.parametrize("precision", [np.float32, np.float64])
def test_the_nearest_moments_are_right_when_their_rank_jumps(precision):
    size = 40
    axes = np.linalg.qr(np.random.default_rng(0).normal(size=(size, size)))[0]
    moments = Moments(np.eye(size), np.eye(size), precision)
    for rank in (1, 2, 12, 1):
        # Equal eigenvalues that stand well above the others share the trace of 1.
        target = (axes * np.r_[np.full(rank, 2), np.linspace(0, -1, size - rank)] @ axes.T).astype(precision)
        factor = moments.nearest(target, np.zeros_like(target))
        assert factor @ factor.T == pytest.approx(axes[:, :rank] @ axes[:, :rank].T / rank, abs=1e-5)
