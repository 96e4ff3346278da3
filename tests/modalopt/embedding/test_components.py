"""Principal components and linkages against those of the exact distances."""

import numpy as np
import pytest
from scipy.cluster import hierarchy as scipy_hierarchy
from scipy.spatial.distance import pdist, squareform
from sklearn.decomposition import PCA, KernelPCA

import modalopt as mo
from modalopt.embedding import components, hierarchy, lines


def kernel_pca(table, new, metric, count):
    """The variances, and the scores of the new units."""
    fitted = KernelPCA(count, kernel="precomputed", eigen_solver="dense")
    fitted.fit(-mo.pairwise_distances(table, metric, squared=True) / 2)
    return fitted.eigenvalues_ / len(table), fitted.transform(
        -mo.cross_distances(new, table, metric, True) / 2
    )


def test_variances_and_new_scores_are_those_of_the_gram_matrix(make, table, metric):
    new = make("ragged", 5, seed=1)
    variances, scores = kernel_pca(table, new, metric, 2)
    pca = mo.WassersteinPCA(metric=metric)
    assert pca.fit_transform(table) == pytest.approx(pca.transform(table), abs=1e-12)
    assert pca.explained_variance_ == pytest.approx(variances, rel=1e-12)
    assert pca.total_variance_ == pytest.approx(mo.inertia(table, metric=metric) / len(table))
    found = pca.transform(new)
    assert found @ found.T == pytest.approx(scores @ scores.T, abs=1e-10)  # Signs and ties do not matter.
    assert pca.error_ == 0


@pytest.mark.parametrize("count", [2, None])
def test_the_components_of_many_units_come_from_another_routine_unchanged(make, count, monkeypatch):
    table = make("ragged", 30)
    expected = mo.WassersteinPCA(count).fit_transform(table)
    monkeypatch.setattr(components, "_MOST_UNSTOPPABLE", 0)
    monkeypatch.delattr(components, "eigh")
    assert mo.WassersteinPCA(count).fit_transform(table) == pytest.approx(expected, abs=1e-8)


def test_all_components_keep_every_distance(table):
    scores = mo.WassersteinPCA(None).fit_transform(table)
    assert pdist(scores) == pytest.approx(squareform(mo.pairwise_distances(table)))
    assert scores.std(axis=0).min() > 1e-4


def test_all_components_give_cells_on_shared_levels_back(make, metric):
    table = make("shared")
    pca = mo.WassersteinPCA(None, metric=metric)
    back = pca.inverse_transform(pca.fit_transform(table))
    assert mo.cross_distances(back, table).diagonal() == pytest.approx(0, abs=1e-12)


def test_on_points_it_is_ordinary_pca():
    x = np.random.default_rng(0).normal(size=(30, 4)) * [1, 5, 2, 3]
    ours, theirs = mo.WassersteinPCA(3), PCA(3)
    assert ours.fit_transform(x) == pytest.approx(theirs.fit_transform(x))
    assert np.asarray(ours.contributions_) == pytest.approx(theirs.components_**2)


def test_a_large_ragged_table_is_within_its_stated_error(make, monkeypatch):
    table = make("ragged", 60)
    exact = mo.WassersteinPCA(4).fit(table)
    monkeypatch.setattr(components, "MOST_GRAM_UNITS", 59)
    monkeypatch.setattr(components, "_FULL_SVD_STEPS", 0)
    projected = mo.WassersteinPCA(4).fit(table)
    shortfall = exact.explained_variance_ratio_ - projected.explained_variance_ratio_
    assert shortfall.min() > 0 and shortfall.sum() < projected.error_ < 0.01


def test_a_mode_of_widths():
    widths = np.array([[1], [3]])
    mode = (
        mo.WassersteinPCA().fit(mo.ModalTable.from_intervals(5 - widths, 5 + widths)).mode(0, [-1, 0.5, -9])
    )
    assert mode.units == ("-1 sd", "+0.5 sd", "-9 sd")
    ends = np.array([mode[i, 0].quantile([0, 1]) for i in range(3)])
    assert ends == pytest.approx(np.array([[4, 6], [2.5, 7.5], [5, 5]]))


def test_components_that_the_table_lacks():
    table = mo.ModalTable.from_points([[0], [1], [5]])
    assert not mo.WassersteinPCA().fit_transform(table)[:, 1].any()
    with pytest.raises(mo.InputError, match="at most the number of units"):
        mo.WassersteinPCA(4).fit(table)
    with pytest.raises(mo.InputError, match="from 0 to 1"):
        mo.WassersteinPCA().fit(table).mode(2)


@pytest.mark.parametrize("kind", ["points", "shared", "ragged"])
@pytest.mark.parametrize("method", ["ward", "average"])
def test_a_linkage_is_that_of_the_exact_distances(make, kind, metric, method, monkeypatch):
    monkeypatch.setattr(hierarchy, "_BLOCK_UNITS", 7)
    table = make(kind)
    expected = scipy_hierarchy.linkage(squareform(mo.pairwise_distances(table, metric)), method)
    assert mo.linkage(table, method, metric=metric) == pytest.approx(expected, rel=1e-12)


def test_wards_heights_add_up_to_the_inertia_but_for_the_stated_error(make, metric, monkeypatch):
    monkeypatch.setattr(hierarchy, "MOST_WALK_STEPS", 0)
    table = make("ragged")
    inertia = mo.inertia(table, metric=metric)
    merges, error = hierarchy.grow_tree(table, "ward", metric, exact=False)
    assert error > 0 and merges[:, 2] @ merges[:, 2] / 2 == pytest.approx(inertia * (1 - error), rel=1e-12)
    with pytest.warns(UserWarning, match=f"loses {error:.2g}"):
        mo.linkage(table, metric=metric)
    heights = mo.linkage(table, metric=metric, exact=True)[:, 2]
    assert heights @ heights / 2 == pytest.approx(inertia, rel=1e-12)


@pytest.mark.filterwarnings("error")
def test_few_levels_stay_exact_in_a_large_linkage(make, monkeypatch):
    monkeypatch.setattr(hierarchy, "MOST_WALK_STEPS", 0)
    table = make("samples")
    expected = scipy_hierarchy.linkage(squareform(mo.pairwise_distances(table)), "single")
    assert mo.linkage(table, "single")[:, 2] == pytest.approx(expected[:, 2])


@pytest.mark.parametrize("method", ["single", "centroid"])
def test_a_cut_has_k_clusters_despite_ties(method):
    merges = mo.linkage(mo.ModalTable.from_points(np.arange(6)[:, None]), method)
    for k in range(1, 7):
        assert list(dict.fromkeys(mo.cut_linkage(merges, k))) == list(range(k))


def test_a_large_linkage_in_its_own_process_is_the_same(make, monkeypatch):
    table = make("shared")
    expected = mo.linkage(table)
    monkeypatch.setattr(hierarchy, "MOST_IN_PROCESS", 0)
    assert mo.linkage(table) == pytest.approx(expected)


def test_a_cut_is_scipys(make):
    merges = mo.linkage(make("shared"))
    assert np.array_equal(mo.cut_linkage(merges, 4), scipy_hierarchy.cut_tree(merges, 4).ravel())


def test_what_a_linkage_refuses():
    for n, message in [(1, "two or more"), (20_001, "at most 20,000")]:
        with pytest.raises(mo.InputError, match=message):
            mo.linkage(mo.ModalTable.from_points(np.zeros((n, 1))))
    with pytest.raises(mo.InputError, match="no linkage matrix"):
        mo.cut_linkage(np.ones((3, 3)), 2)


@pytest.mark.parametrize("kind", ["ragged", "tails"])
@pytest.mark.parametrize("metric", ["wasserstein", "standardized"])
def test_contributions_are_those_of_each_variables_gram_matrix(make, kind, metric):
    table = make(kind)
    pca = mo.WassersteinPCA(3, metric=metric)
    scores = pca.fit_transform(table)
    squares = [mo.pairwise_distances(table[:, name], metric, squared=True) for name in table.variables]
    parts = np.einsum("ik,jil,lk->kj", scores, np.array(squares), scores)
    assert np.asarray(pca.contributions_) == pytest.approx(parts / parts.sum(axis=1, keepdims=True), abs=1e-8)


def test_mixed_contributions_do_not_depend_on_the_way_to_them(make, monkeypatch):
    table = make("ragged", 3)
    from_coordinates = mo.WassersteinPCA(metric="mahalanobis").fit(table)
    monkeypatch.setattr(lines, "_MOST_ENDS", 0)
    from_gram = mo.WassersteinPCA(metric="mahalanobis").fit(table)
    assert from_coordinates.model_.expansion is None and from_gram.model_.expansion is not None
    assert np.asarray(from_gram.contributions_) == pytest.approx(np.asarray(from_coordinates.contributions_))


def test_a_mode_follows_a_thin_tail(make):
    pca = mo.WassersteinPCA(1).fit(make("tails"))
    steps = pca.transform(pca.mode(0))[:, 0] / np.sqrt(pca.explained_variance_)
    assert steps == pytest.approx([-1, 0, 1], abs=0.1)


@pytest.mark.parametrize("merges", [[[0, 5, 1, 2]], [[0, 0, 1, 2]], [[0, 1.5, 1, 2], [2, 3, 2, 3]]])
def test_merges_of_nodes_that_do_not_exist_are_refused(merges):
    with pytest.raises(mo.InputError, match="no linkage matrix"):
        mo.cut_linkage(merges, 2)
