"""Tables whose cells share their levels are built at once. That must equal building them cell by cell."""

import pickle
import tracemalloc

import numpy as np
import pytest

from modalopt import Distribution, InputError, ModalTable

LEVELS = [0, 0.1, 0.7, 1]


@pytest.fixture
def quantiles():
    return np.sort(np.random.default_rng(0).normal(size=(5, 3, 4)))


@pytest.mark.parametrize("levels", [LEVELS, [0, 0.5, 0.5, 1], [1e-10, 0.1, 0.7, 1 - 1e-10]])
@pytest.mark.parametrize("order", "CF")
def test_shared_levels_give_the_cells_that_own_levels_give(quantiles, levels, order):
    table = ModalTable.from_quantiles(np.asarray(quantiles, order=order), levels)
    expected = ModalTable.from_quantiles(quantiles, np.broadcast_to(levels, quantiles.shape))
    assert table == expected == pickle.loads(pickle.dumps(table))
    for column, other in zip(table.columns, expected.columns, strict=True):
        assert column.is_gapless == other.is_gapless == (levels[1] != levels[2])
        assert np.array_equal(column.shared_weights, other.shared_weights)


@pytest.mark.parametrize("units", [1, 5])
def test_a_table_does_not_follow_later_changes_to_its_array(quantiles, units):
    given = quantiles[:units, :1].copy()
    tables = ModalTable.from_quantiles(given, LEVELS), ModalTable.from_intervals(given[..., 0], given[..., 3])
    given += 1
    assert tables[0][0, 0] == Distribution.histogram(quantiles[0, 0], np.diff(LEVELS))
    assert tables[1][0, 0] == Distribution.interval(*quantiles[0, 0, [0, 3]])


@pytest.mark.parametrize(
    ("level", "value", "message"),
    [
        (1, np.nan, "missing"),
        (1, 50, "cross"),
        (3, np.inf, "unbounded"),
        (0, -1e61, "beyond"),
        (2, np.inf, "cross"),
    ],
)
def test_a_bad_quantile_is_named(quantiles, level, value, message):
    quantiles[3, 1, level] = value
    with pytest.raises(InputError, match=f"Unit '3', variable 'x2'.*{message}"):
        ModalTable.from_quantiles(quantiles, LEVELS)


def test_a_variable_of_tiny_values_and_bounds_for_an_unknown_one_are_refused(quantiles):
    with pytest.raises(InputError, match="bounds names 'price'"):
        ModalTable.from_quantiles(quantiles, LEVELS, bounds={"price": (0, 1)})
    quantiles[:, 2] *= 1e-70
    with pytest.raises(InputError, match=r"variable 'x3'.*Rescale"):
        ModalTable.from_quantiles(quantiles, LEVELS)


def test_intervals_are_built_in_little_more_memory_than_they_keep():
    lower = np.random.default_rng(0).normal(size=(1000, 100))
    upper = lower + 1
    tracemalloc.start()
    try:
        table = ModalTable.from_intervals(lower, upper)
        kept, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert table.shape == lower.shape
    assert peak < 1.25 * kept
