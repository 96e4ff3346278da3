"""The bound by batches of small subsets."""

from dataclasses import replace
from itertools import product
from types import SimpleNamespace

import numpy as np
import pytest

import modalopt as mo
from modalopt.bench.generators import histograms
from modalopt.geometry.observations import Observations
from modalopt.kmeans.space import UnitSpace
from modalopt_solvers.certificate import Node
from modalopt_solvers.checker.arithmetic import Ball
from modalopt_solvers.checker.kmeans.batch import check_leaf
from modalopt_solvers.checker.kmeans.claim import MOST_UNITS
from modalopt_solvers.checker.rational import Rational
from modalopt_solvers.checker.tree import Rejected
from modalopt_solvers.clock import Clock
from modalopt_solvers.kmeans.bounds import stacked
from modalopt_solvers.kmeans.bounds.anticlustering import resembling_subsets
from modalopt_solvers.kmeans.bounds.stacked import checked_leaf


def _optimum(points, weights, k):
    """The least inertia and its labels, by enumeration."""
    labels = np.array(list(product(range(k), repeat=len(points))))
    members = (labels[..., None] == np.arange(k)) * weights[:, None]
    centres = members.mT @ points / np.maximum(members.sum(axis=1), 1e-300)[..., None]
    inertias = np.square(points - np.take_along_axis(centres, labels[..., None], 1)).sum(axis=2) @ weights
    return inertias.min(), labels[inertias.argmin()]


def _exact_units(points, weights=None):
    return SimpleNamespace(projected=lambda rows: (points[rows], np.zeros(len(rows))), weights=weights)


def _leaf(seed, k, is_weighted, separation=3):
    random = np.random.default_rng(seed)
    points = random.normal(size=(16, 2)) + separation * (np.arange(16) % k)[:, None]
    weights = random.lognormal(size=16) if is_weighted else np.ones(16)
    rows = np.arange(16).reshape(2, 8)
    optima, labels = zip(*(_optimum(points[own], weights[own], k) for own in rows), strict=True)
    units = _exact_units(points, weights)
    arrays, bound = checked_leaf(units, rows, np.array(labels), k, sum(optima) / weights.sum(), 60, random)
    assert bound == pytest.approx(check_leaf(units, arrays["rows"], k, arrays, Ball), rel=1e-12)
    return units, arrays, sum(optima)


@pytest.mark.parametrize("separation", [3, 1000])
@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.parametrize("k", [2, 3])
def test_the_bound_lies_just_below_the_optima_of_the_subsets(k, is_weighted, separation):
    units, arrays, optimum = _leaf(k, k, is_weighted, separation)
    bound = check_leaf(units, arrays["rows"], k, arrays, Ball)
    assert 0.85 * optimum < bound <= optimum
    assert check_leaf(units, arrays["rows"], k, arrays, Rational) == bound


@pytest.mark.parametrize("number", [Ball, Rational])
def test_changed_multipliers_are_rejected_or_stay_below_the_optimum(number):
    units, arrays, optimum = _leaf(0, 2, True, separation=8)
    random, bounds = np.random.default_rng(0), []
    for name in 15 * ["y", "t", "factor", "caps"]:
        changed = arrays | {name: arrays[name] * random.uniform(0.7, 1)}
        try:
            bounds.append(check_leaf(units, arrays["rows"], 2, changed, number))
        except Rejected:
            bounds.append(np.nan)
    assert np.isnan(bounds).any()
    assert np.nanmax(bounds) <= optimum


@pytest.mark.parametrize("cells", ["points", "weighted", "intervals", "ragged"])
def test_a_large_table_gets_a_bound_that_survives_saving(cells, tmp_path):
    random, n = np.random.default_rng(1), 10_007
    x = random.normal(size=(n, 3)) + 4 * np.eye(3)[random.integers(3, size=n)]
    quantiles = x[..., None] + random.random((n, 3, 3)).cumsum(axis=2)
    levels = np.stack(np.broadcast_arrays(0, random.uniform(0.2, 0.8, (n, 3)), 1), axis=2)
    if cells == "ragged":
        table = mo.ModalTable.from_quantiles(quantiles, levels)
    elif cells == "intervals":
        table = mo.ModalTable.from_quantiles(quantiles[..., :2], [0, 1])
    else:
        table = mo.ModalTable.from_points(x)
    weights = random.integers(4, size=2 * n) if cells == "weighted" else None
    if cells == "weighted":
        table = mo.ModalTable.from_points(np.vstack([x, x + 0.1]))

    result = mo.KMeansProblem(table, 3, weights=weights).solve(gap=0.05)
    assert result.status == "optimal"
    assert {leaf.kind for leaf in result.certificate.proof.children} == {"batch"}
    result.certificate.save(tmp_path / "proof.npz")
    assert mo.verify(tmp_path / "proof.npz").valid


def test_an_estimate_of_t_that_is_too_small_is_replaced(monkeypatch):
    monkeypatch.setattr(stacked, "ESTIMATE_MARGIN", -4)
    units, arrays, optimum = _leaf(0, 2, True)
    assert 0.85 * optimum < check_leaf(units, arrays["rows"], 2, arrays, Ball) <= optimum


def test_subsets_share_the_centroids_and_the_scatters():
    """By chance, 64 units would be off by 1/8 in their means and their covariances."""
    random = np.random.default_rng(0)
    points, labels = random.normal(size=(4096, 3)), np.zeros(4096, np.int64)
    dealt = points[np.array(resembling_subsets(points, None, labels, 64, random, Clock(0, None)))]
    assert dealt.mean(axis=1).std(axis=0).max() < 0.02
    assert (dealt.mT @ dealt / 64).std(axis=0).max() < 0.04


def test_overlapping_clusters_get_a_gap_under_a_tenth():
    cells = histograms(40, 10_000)
    table = mo.ModalTable.from_quantiles(cells.quantiles, cells.levels)
    assert mo.KMeansProblem(table, 5).solve(gap=0.1).status == "optimal"


@pytest.mark.parametrize("scale", [1e-40, 1e40])
def test_the_bound_does_not_depend_on_the_scale(scale):
    points, rows = np.random.default_rng(0).normal(size=(64, 3)), np.arange(64)[None]
    labels = (points[None, :, 0] > 0).astype(np.int64)
    plain, scaled = (
        checked_leaf(_exact_units(s * points), rows, labels, 2, 2 * s**2, 20, np.random.default_rng(0))[1]
        / s**2
        for s in (1.0, scale)
    )
    assert scaled == pytest.approx(plain, rel=1e-3)


def test_many_clusters_keep_the_steps_stable():
    random = np.random.default_rng(0)
    labels = np.arange(256).reshape(2, 128) % 20
    deviations = random.normal(size=(256, 6))
    points = deviations + random.normal(0, 2, (20, 6))[labels.ravel()]
    _, bound = checked_leaf(_exact_units(points), np.arange(256).reshape(2, 128), labels, 20, 6.0, 40, random)
    assert 0.7 < bound / np.square(deviations).sum() < 1


def _checked(space, rows, number=Ball):
    """The bound for two clusters on one subset, from multipliers that take the projection for exact."""
    weights = space.masses[rows]
    points = space.projected(np.arange(len(space)))[0]
    optimum, labels = _optimum(points[rows] - points[rows[0]], weights, 2)
    units, random = _exact_units(points, space.masses), np.random.default_rng(0)
    arrays, _ = checked_leaf(units, rows[None], labels[None], 2, optimum / weights.sum(), 60, random)
    return check_leaf(space, arrays["rows"], 2, arrays, number)


def test_the_rounding_of_a_tail_that_all_units_share_is_no_distance():
    """The atoms near 2^-13 lie on both sides of a tie when their areas are added to that of the tail."""
    random, n = np.random.default_rng(0), 600
    atoms = 2.0**-13 * (1 + 1e-3 * random.normal(size=(n, 4)))
    quantiles = np.dstack(np.broadcast_arrays(0, 0, 0, atoms, atoms, 2.0**40, 2.0**40))
    own = random.integers(1, 2**19, (n, 4)) / 2**20
    levels = np.dstack(np.broadcast_arrays(0, own, 63 / 64, 63 / 64, 127 / 128, 127 / 128, 1))
    space = UnitSpace(mo.ModalTable.from_quantiles(quantiles, levels))
    optimum, _ = _optimum(atoms[:8], np.full(8, 1 / 128), 2)
    assert _checked(space, np.arange(8)) <= optimum


def test_the_rounding_that_a_metric_magnifies_is_no_distance():
    """The first unit weighs nothing, but all coordinates are measured from it."""
    random = np.random.default_rng(0)
    x = random.normal(size=(400, 1)) + 5e-5 * random.normal(size=(400, 2))
    x[0] = 2.0**46 * 1.01
    x[1:9] = 2.0**-7 + 1e-9 * random.normal(size=(8, 2))
    weights = np.r_[1e-55, np.ones(399)]
    space = UnitSpace(Observations.of(mo.ModalTable.from_points(x), weights), "mahalanobis")
    optimum, _ = _optimum((x[1:9] - x[1]) @ space.metric.root.T, np.ones(8), 2)
    assert _checked(space, np.arange(1, 9)) <= optimum


@pytest.mark.parametrize("lightest", [1e-6, 1e-30])
def test_the_exact_check_accepts_very_unequal_weights(lightest):
    table = mo.ModalTable.from_points(np.random.default_rng(0).normal(size=(8, 2)))
    space = UnitSpace(Observations.of(table, np.r_[lightest, np.ones(7)]))
    assert _checked(space, np.arange(8), Rational) == _checked(space, np.arange(8)) > 0


def test_the_exact_check_refuses_a_subset_that_would_take_gigabytes():
    table = mo.ModalTable.from_points(np.arange(MOST_UNITS + 1.0)[:, None])
    honest = mo.KMeansProblem(table, 2).solve(time_limit=0).certificate
    proof = Node("subsets", children=(Node("open", {"rows": np.arange(len(table))}),))
    certificate = replace(honest, bound=0.0, proof=proof)
    assert mo.verify(certificate, table).valid
    assert "too many for an exact check" in mo.verify(certificate, table, exact=True).reason
