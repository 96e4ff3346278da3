import numpy as np
import pytest
from scipy import stats

from modalopt.data.distribution import Distribution
from modalopt.data.outline import Outline, View, end_labels, view_of
from modalopt.data.shares import fitted_shares
from modalopt.datasets import flights
from modalopt.geometry.statistics import barycenter


def bars(cell):
    outline = Outline.of(cell.column)
    return outline.bars(view_of([outline]))


def test_atoms_and_gaps_are_exact():
    cell = Distribution.from_bins([0, 1, 5], [1, 1, 7], [1, 2, 1])
    outline, drawn = Outline.of(cell.column), bars(cell)
    assert outline.levels.tolist() == [0, 0.25, 0.75, 0.75, 1]
    assert outline.values.tolist() == drawn.edges.tolist() == [0, 1, 1, 5, 7]
    assert drawn.heights.tolist() == [0.25, 0, 0, 0.125]
    assert (drawn.places.tolist(), drawn.masses.tolist()) == ([1], [0.5])


def test_seams_between_fitted_bins_are_no_holes():
    lower, upper = [0, 2, 7, 50], [1, 5, 7, 51]
    fitted = bars(Distribution.from_bins(lower, upper, fitted_shares(4)))
    assert fitted.edges.tolist() == [0, 1.25, 7, 7, 50, 51]
    assert fitted.places.tolist() == [7] and fitted.heights[3] == 0
    assert bars(Distribution.from_bins(lower, upper, [1] * 4)).edges.tolist() == [0, 1, 2, 5, 7, 7, 50, 51]


def test_one_extreme_row_does_not_set_the_scale_of_fitted_bins():
    edges = np.array([0, 0, 0.01, 2, 4, 6, 8, 10, 12, 500, 500])
    cell = Distribution.histogram(edges, fitted_shares(10))
    drawn = bars(cell)
    assert not len(drawn.places) and drawn.heights.max() == pytest.approx(fitted_shares(10)[4] / 2)
    assert drawn.heights @ np.diff(drawn.edges) == pytest.approx(1)
    assert view_of([Outline.of(cell.column)]).high < 30


def test_the_flights_barycenters_have_no_holes():
    for cell in barycenter(flights()):
        assert np.any(cell.lower[1:] > cell.upper[:-1]) and bars(cell).heights.all()


def test_a_thin_bin_is_an_atom():
    drawn = bars(Distribution.histogram([0, 1, 1 + 1e-9, 2], [1, 2, 1]))
    assert drawn.heights.max() == pytest.approx(0.25)
    assert (*drawn.places, *drawn.masses) == pytest.approx((1, 0.5))


def test_a_million_bins_keep_their_density_atom_and_gap():
    edges = stats.norm.ppf(np.linspace(1e-4, 1 - 1e-4, 10**6 + 1))
    weights = np.r_[np.full(10**6, 0.8e-6), np.full(1000, 0.2e-3)]
    cell = Distribution.from_bins(np.r_[edges[:-1], [6] * 1000], np.r_[edges[1:], [6] * 1000], weights)
    drawn = bars(cell)
    middles = (drawn.edges[1:] + drawn.edges[:-1]) / 2
    assert len(drawn.edges) < 200
    assert drawn.heights == pytest.approx(0.8 * stats.norm.pdf(middles), abs=1e-3)
    assert drawn.edges[-3:].tolist() == [edges[-1], 6, 6]
    assert (*drawn.places, *drawn.masses) == pytest.approx((6, 0.2))


@pytest.mark.parametrize("size", [1, 50, 300, 100_000])
def test_samples_keep_their_mass_and_their_quantiles(size):
    cell = Distribution.from_samples(np.random.default_rng(size).gamma(2, size=size))
    outline, drawn = Outline.of(cell.column), bars(cell)
    assert drawn.heights @ np.diff(drawn.edges) + drawn.masses.sum() == pytest.approx(1, abs=2e-3)
    assert drawn.heights.any() == (size > 120)
    levels = np.linspace(0.013, 0.987, 40)
    error = np.interp(levels, outline.levels, outline.values) - cell.quantile(levels)
    assert np.abs(error).max() <= np.ptp(cell.lower) / 30 + 1e-12


def test_the_view_cuts_a_long_tail_but_no_atom():
    tail = Outline.of(Distribution.histogram([0, 9, 1000], [9, 1]).column)
    atom = Outline.of(Distribution.from_bins([0, 1000], [9, 1000], [95, 5]).column)
    assert view_of([tail]) == pytest.approx((0, 17))
    assert view_of([tail], whole=True) == view_of([atom]) == (0, 1000)


@pytest.mark.parametrize(
    ("view", "labels"), [((-0.0, 272.4), ("0", "272")), ((1e8, 1e8 + 1), ("100000000", "100000001"))]
)
def test_end_labels_differ(view, labels):
    assert end_labels(View(*view)) == labels
