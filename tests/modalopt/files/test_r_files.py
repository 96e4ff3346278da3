"""R's data files. R itself wrote the samples, from `samples/write.R`."""

import bz2
import gzip
import struct
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
import rdata

import modalopt as mo
from modalopt import Distribution, InputError
from modalopt.files import sheet

SAMPLES = Path(__file__).parent / "samples"
TABLES = SAMPLES / "tables.rds"
SIZES = [Distribution.histogram([0, 2, 6], [1, 3]), Distribution.interval(1, 3)]


def cells(table, variable):
    return [table[unit, variable] for unit in table.units]


def test_a_symbolic_tibble():
    table = mo.read(TABLES, sheet="symbolic")
    assert table.units == ("ash", "elm")
    assert table.variables == ("height", "size")
    assert cells(table, "height") == [Distribution.interval(1, 2), Distribution.point(-3)]
    assert cells(table, "size") == SIZES
    assert dict(table.annotations) == {"zone": ("2", "1, 3"), "soil": ("1: 0.5; 2: 0.5", "2")}


def test_lists_of_histograms_and_intervals():
    table = mo.read(TABLES, sheet="lists")
    assert cells(table, "counted") == SIZES
    assert cells(table, "labelled") == [SIZES[0], Distribution.point(2)]
    assert cells(table, "ranges") == [Distribution.interval(1, 2), Distribution.interval(3, 5)]


def test_histograms_as_text():
    with pytest.raises(InputError, match=r"'open'.*unbounded.*bounds"):
        mo.read(TABLES, sheet="texts")
    table = mo.read(TABLES, sheet="texts", bounds={"open": (0, 9)})
    assert table.variables == ("closed", "open", "pair")
    assert cells(table, "closed") == SIZES
    assert cells(table, "open") == [SIZES[0], Distribution.histogram([1, 3, 9], [1, 1])]
    assert cells(table, "pair") == [Distribution.interval(1.5, 2.5), Distribution.interval(3, 4)]
    assert list(table.annotations) == ["fuel"]


def test_a_factor_of_numbers_is_no_variable():
    table = mo.read(TABLES, sheet="pairs")
    assert (table.units, table.variables) == (("1", "2"), ("x",))
    assert cells(table, "x") == [Distribution.interval(1.5, 2.5), Distribution.interval(3, 4)]
    assert list(mo.read_labels("group", table)) == ["20", "10"]
    assert mo.read(TABLES, sheet="pairs", labels="group") == table
    assert mo.read(TABLES, sheet="pairs", unit="group").units == ("20", "10")


def test_the_types_of_columns():
    found = sheet.load(TABLES, sheet="types")
    assert {name: found.text(j).to_list() for j, name in enumerate(found.header)} == {
        "town": ["K\u00f6ln", "Malm\u00f6", "NA"],
        "rank": ["3", "2", "1"],
        "day": ["2024-02-29", None, "1969-12-31"],
        "noon": ["2024-07-01 12:00:00+02:00", None, "2024-01-01 12:00:00+01:00"],
        "wait": ["60", "120", "30"],
        "open": ["true", None, "false"],
        "label:code": ["7", None, "9"],
        "range.min": ["1", "2", "3"],
        "range.max": ["4", "5", "6"],
    }
    assert mo.read(TABLES, sheet="types").variables == ("rank", "wait", "range")


def test_na_is_missing():
    with pytest.raises(InputError, match="4 cells are missing"):
        mo.read(TABLES, sheet="gaps")
    assert mo.read(TABLES, sheet="gaps", drop_incomplete=True).units == ("a",)


@pytest.mark.parametrize(
    ("name", "units", "variables", "means"),
    [
        ("subset", ("3", "1"), ("x",), [[2.5], [0.5]]),
        ("matrix", ("ash", "elm"), ("x", "y", "z"), [[1, 3, 5], [2, 4, 6]]),
        ("sides", ("a", "b"), ("x", "volume_l"), [[1.5, 7], [4, 8]]),
        ("bare", ("1", "2"), ("V1", "V2"), [[0.5, 3], [2, 4]]),
        ("long", ("7", "9"), ("x",), [[3.25], [2]]),
    ],
)
def test_plain_tables(name, units, variables, means):
    table = mo.read(TABLES, sheet=name)
    assert (table.units, table.variables) == (units, variables)
    assert [[table[unit, variable].mean() for variable in variables] for unit in units] == means


def test_histdawass():
    with pytest.raises(InputError, match="1 cell is missing: Unit 'elm', variable 'y'"):
        mo.read(TABLES, sheet="math")
    table = mo.read(TABLES, sheet="math", drop_incomplete=True)
    assert [table["ash", name] for name in "xy"] == [SIZES[0], Distribution.interval(4, 5)]
    assert mo.read(TABLES, drop_incomplete=True) == table


def test_midpoints_and_log_ranges():
    table = mo.read(TABLES, sheet="idata")
    bounds = [(cell.lower[0], cell.upper[0]) for name in "xy" for cell in cells(table, name)]
    np.testing.assert_allclose(bounds, [(1, 2), (3, 5), (-2, 2), (7, 7)], rtol=1e-15)


def test_rsdas_older_class():
    table = mo.read(TABLES, sheet="old")
    assert (table.units, table.variables) == (("ash", "elm"), ("age", "pulse", "size"))
    assert cells(table, "pulse") == [Distribution.interval(60, 80), Distribution.interval(55, 72)]
    assert cells(table, "size") == [SIZES[0], Distribution.interval(0, 2)]
    assert dict(table.annotations) == {"soil": ("clay", "clay, sand")}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sheet": "reversed"}, "Unit 'elm', variable 'x'.*reversed"),
        ({"sheet": "uneven"}, "Unit 'elm', variable 'x'.*3 breaks and 1 weights"),
        ({"sheet": "vectors"}, "Unit 'ash', variable 'x'.*neither"),
        ({"sheet": "absent"}, "holds the tables.*option sheet"),
        ({"sheet": "symbolic", "unit": "size"}, "'size' holds distributions"),
        ({"sheet": "symbolic", "labels": "size"}, "'size' holds distributions"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(InputError, match=message):
        mo.read(TABLES, **options)


def test_a_sequence_counts_towards_the_size_limit():
    with pytest.raises(InputError, match="unpacks to over the limit"):
        sheet.load(SAMPLES / "sequence.rds")


def test_a_workspace_of_several_tables(tmp_path):
    path = tmp_path / "study.RData"
    values = pd.DataFrame({"x": [1.5, 2.5]}, index=pd.Index(["a", "b"], dtype=object))
    classes = pd.DataFrame({"label": pd.Categorical(["2", "1"])}, index=pd.Index(["b", "a"], dtype=object))
    rdata.write_rda(path, {"values": values, "classes": classes})
    with pytest.raises(InputError, match="'values', 'classes'"):
        mo.read(path)
    assert list(mo.read_labels(path, mo.read(path, sheet="values"), sheet="classes")) == ["1", "2"]
    rdata.write_rda(path, {"x": np.arange(3.0)})
    with pytest.raises(InputError, match="no data frame"):
        mo.read(path)


def test_raw_rows():
    table = mo.aggregate(SAMPLES / "workspace.rds", by="school", values=["score", "pay"])
    assert table.units == ("10", "20")
    assert [cell.mean() for cell in cells(table, "score")] == pytest.approx([2, 7])
    assert [cell.mean() for cell in cells(table, "pay")] == pytest.approx([2, 6])


def test_damaged_bytes_raise_only_our_errors(tmp_path):
    intact = gzip.decompress((SAMPLES / "workspace.rds").read_bytes())
    rng, refused = np.random.default_rng(0), 0
    for _ in range(200):
        data = bytearray(intact)
        data[rng.integers(len(data))] = rng.integers(20)
        (tmp_path / "a.rds").write_bytes(data)
        try:
            sheet.load(tmp_path / "a.rds")
        except InputError:
            refused += 1
    assert 0 < refused < 200


def assert_same_cells(table, other):
    for ours, theirs in zip(table.columns, other.columns, strict=True):
        for name in ("starts", "lower", "upper", "weight"):
            np.testing.assert_allclose(getattr(ours, name), getattr(theirs, name), rtol=1e-12, atol=1e-12)


@pytest.mark.parametrize(
    ("name", "csv"), [("blood.hist.rda", "blood.csv"), ("ChinaTemp.RData", "china_temp.csv")]
)
def test_published_files_equal_their_long_forms(public_data, name, csv):
    assert_same_cells(mo.read(public_data / "r" / name), mo.read(public_data / csv))


@pytest.mark.parametrize(
    ("name", "shape", "unit", "variable", "edges", "weights", "annotations"),
    [
        ("Cars.RData", (27, 4), "Alfa145", "Price", [27806, 33596], [1], ["class"]),
        ("iris.int.rda", (30, 4), "1", "sepal_length", [4.6, 5.1], [1], ["class"]),
        ("oils.rda", (8, 4), "L", "FRE", [-27, -18], [1], []),
    ],
)
def test_published_files(public_data, name, shape, unit, variable, edges, weights, annotations):
    table = mo.read(public_data / "r" / name)
    assert (len(table.units), len(table.variables)) == shape
    assert table[unit, variable] == Distribution.histogram(edges, weights)
    assert list(table.annotations) == annotations


def test_a_published_histogram_with_a_wrong_break(public_data, tmp_path):
    """RSDA's file has 14.4 where dataSDA's corrected copy has 24.4."""
    path = public_data / "r" / "hardwoodBrito.rda"
    with pytest.raises(InputError, match=r"Unit 'FRAXINUS', variable 'ANNT'.*fall from 22\.7 to 14\.4"):
        mo.read(path)
    others = mo.read(path, drop_incomplete=True)
    assert len(others.units) == 4
    assert "runs backwards: 'FRAXINUS'" in others.reading
    wrong, right = (struct.pack(">2d", 22.7, last) for last in (14.4, 24.4))
    (tmp_path / "a.rda").write_bytes(bz2.decompress(path.read_bytes()).replace(wrong, right))
    table = mo.read(tmp_path / "a.rda")
    assert (len(table.units), table.variables) == (5, ("ANNT", "JULT", "ANNP", "MITM"))
    assert table["FRAXINUS", "ANNT"] == Distribution.histogram([2.6, 17.2, 22.7, 24.4], [0.5, 0.4, 0.1])
    assert table["ALNUS", "ANNP"] == Distribution.histogram([170, 510, 1385, 4685], [0.5, 0.4, 0.1])


def test_published_labels(public_data):
    table = mo.read(public_data / "r" / "ChinaTemp.RData")
    expected = pl.read_csv(public_data / "china_temp.labels.csv")["label"].to_list()
    assert list(mo.read_labels("GeoReg", table)) == expected
