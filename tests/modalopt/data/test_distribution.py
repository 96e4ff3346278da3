import pickle

import numpy as np
import pytest
from scipy import stats

from modalopt import Distribution, InputError
from modalopt.geometry.distances import distance


def test_heights_are_counts_unless_said_otherwise():
    assert Distribution.histogram([0, 2, 10], [1, 1]).mean() == 3.5
    assert Distribution.histogram([0, 2, 10], [1, 1], density=True).mean() == pytest.approx(5)
    with pytest.raises(InputError, match="one more edge"):
        Distribution.histogram([0, 1, 2], [1, 1, 1])


def test_atoms_inside_histograms():
    assert Distribution.from_bins([2, 2], [2, 4], [0.4, 0.6]).cdf([1.9, 2, 3, 4, np.inf]) == pytest.approx(
        [0, 0.4, 0.7, 1, 1]
    )
    cell = Distribution.from_bins([0, 1, 1], [1, 1, 2], [0.25, 0.25, 0.5])
    assert cell.quantile(0.75) == 1.5
    assert cell.quantile([0, 0.125, 0.4, 1]).tolist() == [0, 0.5, 1, 2]


def test_quantiles_take_the_lower_side_of_a_jump():
    cell = Distribution.discrete(np.arange(10))
    assert cell.quantile(np.arange(1, 11) / 10).tolist() == list(range(10))
    assert Distribution.discrete([0, 1, 2], [1e-20, 1, 1e-20]).quantile([0, 0.5, 1]).tolist() == [0, 1, 2]


def test_moments_match_scipy_at_any_offset():
    edges, counts = np.array([0.0, 1, 3, 4, 9]), [2, 5, 0, 1]
    mean, variance, skewness, kurtosis = stats.rv_histogram((counts, edges), density=False).stats(
        moments="mvsk"
    )
    cell = Distribution.histogram(edges + 1e9, counts)
    assert cell.mean() == pytest.approx(mean + 1e9, rel=1e-15)
    assert [cell.std() ** 2, cell.skewness(), cell.kurtosis()] == pytest.approx(
        [variance, skewness, kurtosis], rel=1e-12
    )
    assert Distribution.point(0.1).std() == 0
    assert np.isnan(Distribution.point(0.1).skewness())


def test_arithmetic_acts_on_quantile_functions():
    cell, other = Distribution.histogram([0, 1, 5], [3, 1]), Distribution.discrete([1, 4], [1, 2])
    levels = np.linspace(0.01, 0.99, 20)
    combined = np.float64(2) * cell + -3 * other + 1
    assert combined.quantile(levels) == pytest.approx(
        2 * cell.quantile(levels) - 3 * other.quantile(1 - levels) + 1
    )
    assert sum([Distribution.interval(0, 1), Distribution.interval(2, 4)]) == Distribution.interval(2, 5)
    assert (0 * cell).std() == 0
    assert len({cell, -1 * -cell, pickle.loads(pickle.dumps(cell))}) == 1
    with pytest.raises(InputError):
        cell * np.nan


def test_samples_in_and_out():
    assert Distribution.from_samples([3, 1, 1, 1]) == Distribution.discrete([1, 3], [3, 1])
    cell = Distribution.from_samples([0, 1, 5], bins=2)
    assert repr(cell) == "Distribution([0, 1]: 0.5, [1, 5]: 0.5)"
    assert stats.kstest(cell.sample(2000, seed=0), cell.cdf).pvalue > 0.01


@pytest.mark.parametrize(
    "law",
    [
        stats.norm(3, 2),
        stats.lognorm(1),
        stats.t(3),
        stats.beta(0.5, 0.5),
        stats.uniform(),
        stats.poisson(3),
        stats.geom(0.1),
        stats.rv_discrete(values=([0.5, 2], [0.3, 0.7])),
    ],
)
def test_scipy_laws_meet_their_tolerance(law):
    rough, fine = Distribution.from_scipy(law, 1e-2), Distribution.from_scipy(law, 1e-5)
    assert rough.tolerance <= 1e-2
    assert distance(rough, fine) <= 1.05 * rough.error + fine.error + 1e-15
    assert [fine.mean(), fine.std()] == pytest.approx([law.mean(), law.std()], abs=1e-5 * law.std())


@pytest.mark.parametrize("law", [stats.cauchy(), stats.poisson(1e14), stats.gamma, "norm"])
def test_laws_that_cannot_be_followed_are_refused(law):
    with pytest.raises(InputError):
        Distribution.from_scipy(law)
