"""The shortcuts for cells with their own levels give what the general code gives."""

import math
import pickle
import time
from types import SimpleNamespace

import numpy as np
import pytest

import modalopt as mo
from modalopt.curves.rows import ragged_rows
from modalopt.geometry.observations import Observations
from modalopt.kmeans import ragged, search, space
from modalopt_solvers.kmeans import solve

N = 600


def _table(kind, offset=0.0):
    random = np.random.default_rng(0)
    values = offset + random.normal(size=(N, 2, 1)) + random.random((N, 2, 12)).cumsum(axis=2)
    weights = random.integers(1, 9, (N, 2, 12)).astype(float)  # Many cells share some level.
    weights[..., 0] = 0
    if kind == "gaps":
        weights[..., 2:-1] *= random.random((N, 2, 9)) < 0.6
    elif kind == "atoms":
        values, weights[..., ::2] = values[..., ::2].repeat(2, axis=2), 0
    elif kind == "thin":
        weights[..., 1] = 1e-14
    elif kind == "tail":
        values[..., -2:], weights[..., -2:] = 1e6, weights[..., :-2].sum(axis=2, keepdims=True) * [0, 1]
    levels = weights.cumsum(axis=2)
    return mo.ModalTable.from_quantiles(values, levels / levels[..., -1:])


@pytest.mark.parametrize("offset", [0, 1e9])
@pytest.mark.parametrize("kind", ["plain", "gaps", "atoms"])
def test_the_sorted_knots_give_the_scatters(kind, offset):
    random, columns = np.random.default_rng(1), _table(kind, offset).columns
    labels, weights = random.integers(3, size=N), random.lognormal(size=N)
    labels[0] = 3
    _, expected = ragged_rows(columns).moments(labels, weights, diagonal=True)
    assert ragged.scatters(columns, labels, weights) == pytest.approx(expected.sum(axis=0), rel=1e-12)


@pytest.mark.parametrize("kind", ["thin", "tail"])
def test_the_barycenters_take_over_where_rounding_could_matter(kind, monkeypatch):
    table, labels = _table(kind), np.arange(N) % 3
    expected = space.UnitSpace(table).inertia(labels)
    monkeypatch.setattr(space, "PLAIN_UNITS", 1)
    assert ragged.scatters(table.columns, labels, np.ones(N)) is None
    assert space.UnitSpace(table).inertia(labels) == expected


@pytest.mark.parametrize("kind", ["plain", "gaps", "atoms", "thin", "tail"])
def test_the_projection_is_within_its_stated_errors(kind):
    units = space.UnitSpace(_table(kind, 0 if kind == "tail" else 1e9))
    rows, origin = units.rows, np.array([units.typical])
    expected = rows.projection(rows.take(origin), space.PROOF_ENDS, np.ones(2))
    found, errors = units.projected(np.arange(N))
    assert np.all(np.linalg.norm(found - found[origin] - expected, axis=1) <= errors / 10)
    coarse = rows.projection(rows.take(origin), space.BLOCK_ENDS, np.ones(2))
    assert np.all(np.linalg.norm(units.points - coarse, axis=1) <= errors / 10)
    assert np.all(np.square(found - found[0]).sum(axis=1) <= units.squared_distances()[0])


@pytest.mark.parametrize("metric", ["wasserstein", "standardized", "mahalanobis"])
def test_a_solve_in_place_is_confirmed_by_the_general_code(metric, monkeypatch):
    table = _table("gaps")
    weights = np.random.default_rng(2).integers(1, 4, N)
    with monkeypatch.context() as patch:
        patch.setattr(space, "PLAIN_UNITS", 1)
        patch.setattr("modalopt_solvers.kmeans.search.MOST_STORED", 0)
        problem = mo.KMeansProblem(table, 3, metric, weights=weights)
        result = problem.solve(time_limit=0, method="subsets")
        assert ("rows" in vars(problem.space)) == (metric == "mahalanobis")
    general = space.UnitSpace(Observations.of(table, weights), metric)
    assert result.value == pytest.approx(general.inertia(result.labels), rel=1e-12)
    assert mo.verify(pickle.loads(pickle.dumps(result.certificate))).valid


def test_the_quality_of_each_k_rests_on_the_exact_total(monkeypatch):
    monkeypatch.setattr(space, "PLAIN_UNITS", 1)
    table = _table("gaps")
    choice = mo.choose_k(table, [2], time_limit=0, sample_size=20)
    assert choice.quality[2] == pytest.approx(mo.huygens(table, choice.best.labels).quality, rel=1e-10)


def test_a_pickle_holds_the_table_once(monkeypatch, tmp_path):
    monkeypatch.setattr("modalopt_solvers.kmeans.search.MOST_STORED", 0)
    certificate = mo.KMeansProblem(_table("plain"), 2).solve(time_limit=0).certificate
    size = len(pickle.dumps(certificate))
    certificate.save(tmp_path / "proof.npz")
    assert len(pickle.dumps(certificate)) == size


def test_a_search_without_time_for_barycenters_descends_on_the_finer_projection(monkeypatch):
    monkeypatch.setattr(space, "PLAIN_UNITS", 1)
    monkeypatch.setattr(search, "BARYCENTERS_TO_FINISH", math.inf)
    units = space.UnitSpace(_table("gaps"))
    labels, inertia = search.search_until(units, 12, None, 0, 1, time.monotonic() + 600, None, lambda _: None)
    assert "rows" not in vars(units)
    assert inertia == pytest.approx(mo.huygens(units.table, labels).within, rel=1e-12)
    points = units.projection(space.PROOF_ENDS)
    centres = np.array([points[labels == c].mean(axis=0) for c in range(12)])
    assert np.array_equal(np.square(points[:, None] - centres).sum(axis=2).argmin(axis=1), labels)


@pytest.mark.parametrize(
    ("n", "limit", "seconds"),
    [(10**5, 60, 18), (10**7, 60, 18), (10**6, 25, 5), (10**6, 20, 1.4), (10**6, 5, 1), (10**6, 1, 0.3)],
)
def test_only_a_limit_that_is_short_for_the_table_cuts_the_search(n, limit, seconds):
    links = SimpleNamespace(count=n, k=5, apart=(), sizes=None)
    state = SimpleNamespace(links=links, space=range(n), clock=SimpleNamespace(left=limit))
    assert (1 - solve._proof_share(state)) * limit == pytest.approx(seconds)
