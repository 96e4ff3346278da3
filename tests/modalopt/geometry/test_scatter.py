import subprocess
import sys
from fractions import Fraction

import numpy as np
import pytest

from modalopt import Distribution, ModalTable, RegressionProblem
from modalopt.geometry import edges
from modalopt.geometry.edges import edge_moments
from modalopt.geometry.prototypes import group_barycenters, squared_distances
from modalopt.geometry.scatter import ClassMoments, cell_means, score
from rationals import KINDS, awkward_table, embed, scatter


def assert_blocks(table, codes, groups, tolerance):
    values, measure = embed(table)
    found = [ClassMoments(table, codes, by_edges=way).scatter(groups) for way in (False, True)]
    for block, sign in enumerate((1, -1)):
        part = (values + sign * values[..., ::-1]) / 2
        within = sum(scatter(part[np.isin(codes, group)], measure) for group in groups)
        total = scatter(part[np.isin(codes, np.concatenate(groups))], measure)
        for matrices in found:
            for ours, exact in zip(matrices, (total - within, within), strict=True):
                assert np.array_equal(ours[block], ours[block].T)
                assert np.abs(ours[block] - exact.astype(float)).max() <= tolerance * float(total.max())


@pytest.mark.parametrize("offset", [0, 1e9])
@pytest.mark.parametrize("kind", KINDS)
def test_blocks_match_rationals(kind, offset):
    groups = [[0, 3], [1]] if offset else [[0], [1], [2], [3]]
    assert_blocks(awkward_table(kind, offset=offset), np.arange(7) % 4, groups, 1e-10)


@pytest.mark.parametrize("ragged", [False, True])
@pytest.mark.parametrize(("location", "width"), [(1e9, 1), (1, 1e9)])
def test_each_block_is_accurate_at_its_own_size(location, width, ragged):
    rng = np.random.default_rng(0)
    centres, radii = location * rng.normal(size=6), width * rng.random(6)
    weights = [[1, 2 ** (i * ragged + 1) - 2 + 2 * (not ragged), 1] for i in range(1, 7)]
    atoms = zip(centres, radii, weights, strict=True)
    table = ModalTable.from_cells([[Distribution.discrete([c - r, c, c + r], w)] for c, r, w in atoms])
    assert_blocks(table, np.arange(6) % 2, [[0], [1]], 1e-12)


@pytest.mark.parametrize("offset", [0, 1e9])
@pytest.mark.parametrize(
    "levels",
    [[0, 1], [0, 0.25, 0.5, 0.75, 1], [0, 0.125, 0.25, 1], [0, 2**-30, 0.75, 1], [0, 0.5, 0.5 + 2**-53, 1]],
)
def test_histograms_between_shared_levels_match_rationals(levels, offset):
    quantiles = offset + np.random.default_rng(0).exponential(size=(8, 2, len(levels))).cumsum(axis=2)
    table = ModalTable.from_quantiles(quantiles, levels)
    assert_blocks(table, np.arange(8) % 3, [[0, 2], [1]], 1e-13)


@pytest.mark.parametrize(("location", "width"), [(1e9, 1), (1, 1e9), (100, 1)])
def test_each_block_of_intervals_is_accurate_at_its_own_size(location, width):
    rng = np.random.default_rng(0)
    centres, radii = location * rng.normal(size=(8, 1)), width * rng.random((8, 1))
    table = ModalTable.from_intervals(centres - radii, centres + radii)
    assert_blocks(table, np.arange(8) % 2, [[0], [1]], 1e-12)


def test_weights_of_intervals_count_as_repeats():
    rng = np.random.default_rng(0)
    table = ModalTable.from_quantiles(np.sort(rng.normal(size=(9, 3, 2))), [0, 1])
    codes, counts = np.arange(9) % 2, rng.integers(4, size=9)
    repeats = np.repeat(np.arange(9), counts)
    expected = ClassMoments(table[repeats], codes[repeats]).scatter()
    found = ClassMoments(table, codes, counts.astype(float), by_edges=True).scatter()
    assert np.allclose(found, expected, rtol=1e-12)


@pytest.mark.parametrize("levels", [[0, 1], [0, 0.05, 0.3, 1]])
@pytest.mark.parametrize(("n", "classes"), [(1, 1), (5, 5), (21, 5), (20_000, 3)])
def test_edges_give_the_moments_that_rows_give(levels, n, classes):
    rng = np.random.default_rng(0)
    quantiles = 1e6 + rng.exponential(size=(n, 3, len(levels))).cumsum(axis=2)
    quantiles[:, 1] = quantiles[0, 1]
    table = ModalTable.from_quantiles(quantiles, levels)
    codes, weights = np.arange(n) % classes, 10 ** rng.uniform(-3, 3, n)
    moments = ClassMoments(table, codes, weights, by_edges=True)
    assert edge_moments(table.columns, codes, weights) is not None
    found = np.array(moments.scatter())
    expected = ClassMoments(table, codes, weights).scatter()
    assert np.abs(found - expected).max() <= 1e-13 * np.abs(expected).max()
    assert not found[..., 1].any()


@pytest.mark.parametrize("width", [0, 0.1])
def test_a_sample_shows_that_a_variable_has_no_odd_part(width, monkeypatch):
    bounds = np.sort(np.random.default_rng(0).normal(size=(20_000, 2, 2)))
    bounds[:, 1, 1] = bounds[:, 1, 0] + width
    table = ModalTable.from_quantiles(bounds, [0, 1])
    monkeypatch.setattr(edges, "members", lambda _: pytest.fail("All units were read."))
    assert edges.edge_moments(table.columns, np.arange(20_000) % 2, np.ones(20_000)) is None


@pytest.mark.parametrize("weights", [None, np.arange(1, 10)])
def test_a_regression_keeps_the_rounding_that_saved_certificates_rest_on(weights, monkeypatch):
    quantiles = np.sort(np.random.default_rng(0).normal(size=(9, 3, 4)))
    table = ModalTable.from_quantiles(quantiles, [0, 0.3, 0.5, 1])
    monkeypatch.setattr("modalopt.geometry.scatter.edge_moments", lambda *_: pytest.fail("Edges were used."))
    assert RegressionProblem(table, "x3", weights=weights).solve().status == "optimal"


def test_a_constant_variable_gives_exact_zeros():
    ragged, constant = awkward_table("ragged"), Distribution.histogram([0.1, 0.7, 3.3], [3, 7])
    table = ModalTable.from_cells([[ragged[i, 0], constant] for i in range(7)])
    for part in (table, table[:, [1]]):
        assert not np.array(ClassMoments(part, np.arange(7) % 3).scatter([[0, 1], [2]]))[..., -1].any()


@pytest.mark.parametrize("kind", KINDS)
def test_scores_and_means(kind):
    table, a, b = awkward_table(kind, n=3, offset=1e9), [2, 0], [1, 3]
    values, measure = embed(table)
    assert cell_means(table) == pytest.approx((values @ measure).astype(float), rel=1e-15)
    column = score(table, a, b, [1e9, 1e9])
    values, measure = embed(table, ModalTable((column, column), table.units, table.variables))
    shifted = values[:3] - Fraction(10**9)
    error = np.array(a) @ shifted - np.array(b) @ shifted[..., ::-1] - values[3:, 0]
    assert ((error * error) @ measure).max() < 1e-13
    assert abs(error @ measure).max() < 1e-13


@pytest.mark.parametrize("root", [np.array([1.0, 2]), np.array([[1.0, 0], [-2, 3]])])
@pytest.mark.parametrize("kind", ["ragged", "tails"])
def test_distances_to_long_prototypes_agree_with_direct_merges(kind, root):
    table = awkward_table(kind, n=600, offset=1e9)
    prototypes = [group_barycenters(column, np.arange(600) % 2) for column in table.columns]
    direct = squared_distances(table[:20].columns, prototypes, root)
    assert squared_distances(table.columns, prototypes, root)[:20] == pytest.approx(direct, rel=1e-11)


def test_shared_levels_need_no_compiler():
    script = """
import sys, numpy as np, modalopt as mo
from modalopt.geometry.prototypes import *
from modalopt.geometry.scatter import *
table = mo.ModalTable.from_quantiles(np.arange(132.0).reshape(6, 2, 11) ** 2, np.linspace(0, 1, 11))
codes = np.arange(6) % 2
ClassMoments(table, codes).scatter()
scores = score(table, [1, 0], [0, 1])
squared_distances([scores], [group_barycenters(scores, codes)])
assert not {"numba", "pandas", "scipy.stats"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)
