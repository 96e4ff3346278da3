"""The default binning keeps the data."""

from fractions import Fraction

import numpy as np
import polars as pl
import pytest

import modalopt as mo
from modalopt.data.shares import are_fitted_shares, fitted_levels, fitted_shares

SAMPLERS = {
    "normal": lambda rng, n: rng.normal(3, 1, n),
    "log-normal": lambda rng, n: rng.lognormal(0, 2, n),
    "negative": lambda rng, n: -rng.lognormal(size=n),
    "ties": lambda rng, n: rng.geometric(0.6, n) / 10,
    "mostly zero": lambda rng, n: rng.exponential(size=n) * (rng.random(n) < 0.2),
    "offset": lambda rng, n: 1e9 + rng.normal(size=n),
}
SIZES = [1, 2, 3, 4, 5, 10, 64, 65, 500]


def rows_of(kind, sizes=SIZES):
    rng, n = np.random.default_rng(0), sum(sizes)
    columns = {
        "g": np.repeat(np.arange(len(sizes)), sizes),
        "x": SAMPLERS[kind](rng, n),
        "whole": rng.integers(1, 5, n),
        "uneven": rng.lognormal(0, 8, n),
        "tenths": np.full(n, 0.1),
    }
    return pl.DataFrame(columns).sample(fraction=1, shuffle=True, seed=0)


def bounds(table):
    return np.array([table.columns[0].lower, table.columns[0].upper])


@pytest.mark.parametrize("bins", [*range(1, 40), 255, 1000, 100_001, 1_000_000])
def test_shares_are_symmetric_and_finer_in_the_tails(bins):
    shares, levels = fitted_shares(bins), fitted_levels(bins)
    assert len(shares) == bins and np.array_equal(shares, shares[::-1])
    assert (levels[0], levels[-1]) == (0, 1) and np.diff(levels) == pytest.approx(shares, abs=1e-15)
    assert shares[0] == shares.min() >= 0.03 / bins and (bins < 3 or shares[0] < 0.5 / bins)
    assert are_fitted_shares(shares) == (bins > 2) and not are_fitted_shares(np.full(bins, 1 / bins))


def test_a_case_worked_by_hand():
    # On [0, 1/2] the rows 0 and 1 have the best line 1/2 +- 3/4, which the minimum flattens to 1/2 +- 1/2.
    # On [1/2, 1] the rows 10 and 10 are an atom. The error on the first half is a saw of height 1/2.
    cell = mo.aggregate(pl.DataFrame({"g": [0] * 4, "x": [10, 0, 1, 10]}), "g", "x", bins=2)[0, 0]
    assert cell == mo.Distribution.from_bins([0, 10], [1, 10], [1, 1])
    assert cell.error == pytest.approx((1 / 24) ** 0.5)


@pytest.mark.parametrize("kind", SAMPLERS)
@pytest.mark.parametrize("bins", [1, 2, 3, 10, 101])
@pytest.mark.parametrize("weight", [None, "uneven"])
def test_cells_keep_the_mean_and_the_range(kind, bins, weight):
    rows = rows_of(kind)
    table = mo.aggregate(rows, "g", "x", bins, weight=weight)
    assert np.array_equal(table.columns[0].shared_weights, fitted_shares(bins))
    for (g,), group in rows.group_by("g"):
        values = list(map(Fraction, group["x"]))
        weights = list(map(Fraction, group[weight])) if weight else [1] * len(values)
        mean = sum(w * x for w, x in zip(weights, values, strict=True)) / sum(weights)
        cell = table[g, 0]
        assert cell.mean() == pytest.approx(float(mean), rel=1e-12, abs=0)
        edges = np.r_[group["x"].min(), np.column_stack([cell.lower, cell.upper]).ravel(), group["x"].max()]
        assert np.all(np.diff(edges) >= 0)


def test_a_long_sum_and_a_light_outlier_keep_the_mean():
    n = 2_000_000
    rows = pl.DataFrame({"g": np.zeros(n, int), "x": np.arange(n) + 1.0, "w": np.full(n, 0.1)})
    for weight in (None, "w"):
        assert mo.aggregate(rows, "g", "x", weight=weight)[0, 0].mean() == pytest.approx(
            (n + 1) / 2, rel=1e-14
        )
    for outlier in (-1e20, 1e20):
        rows = pl.DataFrame({"g": [0, 0, 0], "x": [outlier, 2, 4], "w": [2e-20, 1, 1]})
        assert mo.aggregate(rows, "g", "x", weight="w")[0, 0].mean() == pytest.approx(
            3 + outlier / 1e20, rel=1e-12
        )


@pytest.mark.parametrize("kind", SAMPLERS)
def test_weights_are_relative(kind):
    rows = rows_of(kind)

    def scaled(weight, factor):
        return mo.aggregate(rows.with_columns(pl.col(weight) * factor), "g", "x", weight=weight)

    assert scaled("whole", 1000) == scaled("whole", 1)
    close = {"rtol": 0, "atol": 1e-11 * rows["x"].abs().max()}
    np.testing.assert_allclose(bounds(scaled("tenths", 1)), bounds(mo.aggregate(rows, "g", "x")), **close)
    for factor in (1000, 1e-9):
        np.testing.assert_allclose(bounds(scaled("uneven", factor)), bounds(scaled("uneven", 1)), **close)


@pytest.mark.parametrize("kind", SAMPLERS)
def test_mirrored_rows_give_the_mirrored_cell(kind):
    rows = rows_of(kind)
    table, mirror = (mo.aggregate(frame, "g", "x") for frame in (rows, rows.with_columns(-pl.col("x"))))
    for unit in table.units:
        assert mo.distance(table[unit, "x"], -mirror[unit, "x"]) <= 1e-12 * rows["x"].abs().max()


@pytest.mark.parametrize(
    ("law", "deviation", "distance"), [("normal", 0.003, 0.03), ("lognormal", 0.015, 0.11)]
)
def test_cells_are_near_their_rows(law, deviation, distance):
    values = getattr(np.random.default_rng(0), law)(size=(40, 2000))
    table = mo.aggregate(pl.DataFrame({"g": np.arange(40).repeat(2000), "x": values.ravel()}), "g", "x")
    stds = np.array([table[i, 0].std() for i in range(40)])
    assert np.median(np.abs(stds / values.std(axis=1) - 1)) < deviation
    assert np.median(table.aggregation.relative_distances) < distance


@pytest.mark.parametrize("bins", [1, 3, 7, 10, 33, 200])
def test_a_table_reads_back_equal(bins, tmp_path):
    table = mo.aggregate(rows_of("ties"), "g", "x", bins)
    for form in ("long", "cells"):
        mo.write(table, tmp_path / "table.csv", form=form)
        assert mo.read(tmp_path / "table.csv") == table
