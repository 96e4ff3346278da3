"""A recheck allows for the rounding of the data, and for no more."""

from dataclasses import replace

import numpy as np
import pytest

import modalopt as mo
from modalopt.discriminant.recheck_rounding import covariances_as_stored, value_on_data
from modalopt_solvers.checker.ratio.claim import read_ratio


def narrow_intervals(seed, n, p, classes):
    rng = np.random.default_rng(seed)
    labels = np.arange(n) % classes
    bounds = (
        rng.normal(size=(n, p, 1)) + labels[:, None, None] / 2 + rng.exponential(size=(n, p, 2)).cumsum(2)
    )
    bounds[:, -1] += bounds[:, 0]
    lower, upper = bounds[..., 0], bounds[..., 1]
    return mo.ModalTable.from_intervals(lower, lower + 8e-3 * (upper - lower)), labels


@pytest.mark.parametrize(
    ("seed", "n", "p", "classes"), [([11, 2, 6], 30, 4, 3), ([10, 2, 6], 30, 4, 3), ([11, 2, 10], 5, 7, 2)]
)
def test_consecutive_functions_on_narrow_cells_verify_in_any_order(seed, n, p, classes):
    table, labels = narrow_intervals(seed, n, p, classes)
    certificate = mo.WassersteinDiscriminant("cldf", time_limit=1).fit(table, labels).certificate_
    for order in (np.arange(n), np.arange(n)[::-1], np.random.default_rng(1).permutation(n)):
        verdict = mo.verify(certificate, table[order], labels[order])
        assert verdict.valid, verdict.reason


@pytest.fixture(scope="module")
def solved():
    certificate = mo.DiscriminantProblem(mo.datasets.flights(), "class").solve().certificate
    return read_ratio(certificate.arrays), certificate


@pytest.mark.parametrize(("error", "is_taken"), [(2e-16, True), (1e-10, False)])
def test_a_stored_equality_is_taken_only_within_rounding(solved, error, is_taken):
    ratio, certificate = solved
    x = certificate.arrays["x"]
    row = x @ (ratio.B + ratio.W)
    stored = -3 * row * (1 + error * (-1) ** np.arange(len(row)))
    found = covariances_as_stored(ratio, x, np.array([np.ones(len(row)), np.zeros(len(row)), stored]))
    assert np.array_equal(found, stored if is_taken else row)


@pytest.mark.parametrize(("error", "is_replaced"), [(1e-14, True), (1e-9, False)])
def test_a_stated_value_gives_way_only_within_rounding(solved, error, is_replaced):
    ratio, certificate = solved
    stated = certificate.value + error
    found = value_on_data(ratio, replace(certificate, value=stated))
    assert found == pytest.approx(certificate.value if is_replaced else stated, abs=1e-15, rel=0)
