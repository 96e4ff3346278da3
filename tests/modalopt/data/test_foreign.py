"""Other libraries' histograms, alone and in the columns of frames."""

from types import SimpleNamespace

import boost_histogram as bh
import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import stats

import modalopt as mo
from modalopt import Distribution, InputError

VALUES, EDGES = [1, 3, 4, 5], [0, 2, 6]
EXPECTED = Distribution.histogram(EDGES, [1, 3])


def filled(axis, values, **options):
    return bh.Histogram(axis, **options).fill(values)


def assert_close(found, expected):
    for name in ("lower", "upper", "weights"):
        np.testing.assert_allclose(getattr(found, name), getattr(expected, name), rtol=1e-14)


class Axis(list):
    traits = SimpleNamespace(circular=False, discrete=False)


class Plottable:
    """The least that the protocol asks for."""

    kind, axes = "COUNT", (Axis([(0, 2), (2, 6)]),)

    def values(self):
        return np.array([1.0, 3.0])

    counts = variances = values


HISTOGRAMS = [
    EXPECTED,
    np.histogram(VALUES, EDGES),
    np.histogram(VALUES, EDGES, density=True),
    np.histogram(VALUES, EDGES, weights=np.full(4, 0.25)),
    ([1, 3], EDGES),
    stats.rv_histogram(np.histogram(VALUES, EDGES), density=False),
    stats.rv_histogram(np.histogram(VALUES, EDGES, density=True), density=True),
    filled(bh.axis.Variable(EDGES), VALUES),
    bh.Histogram(bh.axis.Variable(EDGES), storage=bh.storage.Weight()).fill([1, 3], weight=[0.5, 1.5]),
    Plottable(),
]


@pytest.mark.parametrize("histogram", HISTOGRAMS)
def test_every_kind_of_histogram(histogram):
    assert_close(Distribution.of(histogram), EXPECTED)


def test_numbers_and_intervals():
    assert Distribution.of(np.int32(3)) == Distribution.point(3)
    assert Distribution.of(pd.Interval(1, 2.5)) == Distribution.interval(1, 2.5)
    assert Distribution.of(pd.Interval(1, np.inf), bounds=(None, 4)) == Distribution.interval(1, 4)


def test_scipy_is_exact_with_loc_and_scale():
    law = stats.rv_histogram(([2, 0, 5, 1], [-1, 0, 0.5, 3, 10]), density=False)
    levels = np.linspace(0.01, 0.99, 30)
    for frozen in (law, law(), law(3, 2), law(scale=0.5, loc=-1)):
        found = Distribution.from_scipy(frozen)
        assert (found, found.error, len(found.weights)) == (Distribution.of(frozen), 0, 3)
        np.testing.assert_allclose(found.quantile(levels), frozen.ppf(levels), atol=1e-13)


@pytest.mark.parametrize(
    ("axis", "values", "lower", "upper"),
    [
        (bh.axis.Regular(1, 0, 2), [-5, 1, 7], [-10, 0, 2], [0, 2, 20]),
        (bh.axis.Regular(1, 0, 2, underflow=False), [1, 7], [0, 2], [2, 20]),
        (bh.axis.Regular(1, 0, 2, overflow=False), [-5, 1], [-10, 0], [0, 2]),
        (bh.axis.Regular(2, 4, 0), [1, 7], [0, 4], [2, 20]),
        (bh.axis.Variable([0, 2, np.inf]), [1, 7], [0, 2], [2, 20]),
        (bh.axis.Integer(0, 3), [1, 7], [1, 3], [1, 20]),
    ],
)
def test_mass_in_a_flow_bin_is_an_open_end(axis, values, lower, upper):
    histogram = filled(axis, values)
    with pytest.raises(InputError, match=r"unbounded.*bounds"):
        Distribution.of(histogram)
    expected = Distribution.from_bins(lower, upper, np.ones(len(lower)))
    assert Distribution.of(histogram, bounds=(-10, 20)) == expected


@pytest.mark.parametrize("axis", [bh.axis.Integer(0, 6), bh.axis.IntCategory([5, 0, 2])])
def test_discrete_axes_give_atoms(axis):
    assert Distribution.of(filled(axis, [0, 5, 5, 2])) == Distribution.discrete([0, 2, 5], [1, 1, 2])


@pytest.mark.parametrize(
    ("value", "message"),
    [
        (filled(bh.axis.StrCategory(["a"]), ["a"]), "categories are not numbers"),
        (filled(bh.axis.IntCategory([1, 2]), [1, 0]), "no place on its axis"),
        (filled(bh.axis.Variable([0, np.inf]), [1, np.nan]), "no place on its axis"),
        (bh.Histogram(bh.axis.Regular(2, 0, 1), storage=bh.storage.Mean()), "profile"),
        (bh.Histogram(bh.axis.Regular(2, 0, 1), bh.axis.Regular(2, 0, 1)), "2 axes"),
        (bh.Histogram(bh.axis.Regular(2, 0, 1)), "no bin has a positive weight"),
        (([1, -1], EDGES), "negative weight"),
        ((EDGES, [1, 3]), "3 counts and 2 edges"),
        (([0.5, 0.5], [0, 0.5, 2]), "shares or densities"),
        (stats.rv_histogram(([1], [0, 1]))(scale=-1), "scale=-1"),
        (pd.Interval(pd.Timestamp("2020"), pd.Timestamp("2021")), "not one of numbers"),
        (stats.norm(), "from_scipy"),
        ("[1, 2]", "got str"),
    ],
)
def test_refusals(value, message):
    with pytest.raises(InputError, match=message):
        Distribution.of(value, bounds=(-10, 20))


def pandas_frame(values):
    column = np.empty(len(values), dtype=object)
    for i, value in enumerate(values):
        column[i] = value
    return pd.DataFrame({"x": column})


def polars_frame(values):
    return pl.DataFrame({"x": pl.Series(values, dtype=pl.Object)})


@pytest.mark.parametrize("frame", [pandas_frame, polars_frame])
def test_a_column_of_objects_is_a_variable(frame):
    table = mo.read(frame([*HISTOGRAMS, 7, pd.Interval(1, 2)]))
    *histograms, point, interval = (table[unit, "x"] for unit in table.units)
    for histogram in histograms:
        assert_close(histogram, EXPECTED)
    assert (point, interval) == (Distribution.point(7), Distribution.interval(1, 2))
    for histogram in HISTOGRAMS:
        assert_close(mo.read(frame([histogram, histogram]))["1", "x"], EXPECTED)
    with pytest.raises(InputError, match=r"row 1, column 'x'.*got str"):
        mo.read(frame([EXPECTED, "many"]))


def test_a_column_takes_the_options_of_read():
    cells = [filled(bh.axis.Regular(1, 0, 2), [1, 7, 7, 7]), None, np.histogram([], EDGES)]
    frame = pandas_frame(cells).set_axis(["a", "b", "c"])
    table = mo.read(frame, bounds=(0, 6), drop_incomplete=True)
    assert (table.units, table["a", "x"]) == (("a",), EXPECTED)


def test_lists_of_bins_in_polars_and_parquet(tmp_path):
    bins = [{"weight": 1, "lower": 0, "upper": 2}, {"weight": 3, "lower": 2, "upper": 6}]
    pl.DataFrame({"unit": ["a", "b"], "x": [bins, []]}).write_parquet(tmp_path / "a.parquet")
    table = mo.read(tmp_path / "a.parquet", drop_incomplete=True)
    assert (table.units, table["a", "x"]) == (("a",), EXPECTED)


def test_distributions_are_no_raw_values():
    with pytest.raises(InputError, match="'x' holds distributions"):
        mo.aggregate(pandas_frame([EXPECTED, 1]).assign(g="a"), by="g", values=["x"])
