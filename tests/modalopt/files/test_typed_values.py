"""Values that come with a type keep it, in every container."""

import datetime as dt
import re
import zipfile
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pytest

from modalopt.data.distribution import Distribution
from modalopt.data.table import ModalTable
from modalopt.files.aggregation import aggregate
from modalopt.files.labels import read_labels
from modalopt.files.reading import read
from modalopt_solvers.errors import InputError

DECIMALS = [Decimal("2.125"), Decimal("3.500")]
DURATIONS = [dt.timedelta(seconds=2.125), dt.timedelta(seconds=3.5)]


def workbook(path, rows, *edits):
    """Save rows, and then apply (pattern, replacement) pairs to the XML, to write what other programs do."""
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.save(path)
    with zipfile.ZipFile(path) as packed:
        parts = {name: packed.read(name).decode() for name in packed.namelist()}
    with zipfile.ZipFile(path, "w") as packed:
        for name, text in parts.items():
            for pattern, replacement in edits:
                text = re.sub(pattern, replacement, text)
            packed.writestr(name, text)
    return path


def aggregated(source, **options):
    return aggregate(source, "unit", "x", binning="distinct", **options)


@pytest.mark.parametrize("decimal", [None, ".", ","])
@pytest.mark.parametrize(
    "column",
    [
        pd.Series(DECIMALS),
        pd.Series([2.125, 3.5], dtype=object),
        pd.Series([np.float32(2.125), Decimal("3.5")]),
        pd.Series([2.125, 3.5], dtype="category"),
        pd.Series([2.125, 3.5], dtype="Float32"),
        pd.Series(DURATIONS),
        pd.Series(DURATIONS, dtype=object),
        pd.Series(DURATIONS, dtype="category"),
        pl.Series(DECIMALS),
        pl.Series(DECIMALS, dtype=pl.Object),
        pl.Series(DURATIONS),
        pl.Series(DURATIONS, dtype=pl.Duration("ms")),
    ],
)
def test_typed_columns_need_no_mark(tmp_path, column, decimal):
    frame = (pd if isinstance(column, pd.Series) else pl).DataFrame({"unit": ["a", "b"], "x": column})
    sources = [frame]
    if isinstance(column, pl.Series) and column.dtype != pl.Object:
        frame.write_parquet(tmp_path / "x.parquet")
        sources += [frame.lazy(), tmp_path / "x.parquet"]
    expected = ModalTable.from_points([[2.125], [3.5]], units="ab", variables="x")
    for source in sources:
        assert read(source, decimal=decimal) == expected
        assert aggregated(source, decimal=decimal).columns == expected.columns


@pytest.mark.parametrize("decimal", [None, ","])
@pytest.mark.parametrize("number", [2.125, Decimal("2.125"), dt.timedelta(seconds=2.125)])
def test_a_typed_number_beside_text(tmp_path, number, decimal):
    rows = [["unit", "x"], ["a", number], ["b", "3,2"], ["c", "1.234"]]
    expected = ModalTable.from_points([[2.125], [3.2], [1234]], units="abc", variables="x")
    for source in (workbook(tmp_path / "wide.xlsx", rows), pd.DataFrame(rows[1:], columns=rows[0])):
        assert read(source, decimal=decimal) == expected
        assert aggregated(source, decimal=decimal).columns == expected.columns
    rows = [["unit", "variable", "lower", "upper"], *([unit, "x", x, x] for unit, x in rows[1:])]
    assert read(workbook(tmp_path / "long.xlsx", rows), decimal=decimal) == expected


def test_decimals_are_rounded_once():
    rng = np.random.default_rng(0)
    values = [Decimal(int(digits)).scaleb(-12) for digits in rng.integers(10**18, size=300)]
    assert read(pl.DataFrame({"x": values})).columns[0].lower.tolist() == list(map(float, values))


def test_pandas_intervals_are_typed():
    frame = pd.DataFrame({"x": [pd.Interval(0, 1.125)], "y": ["3,2"]})
    for decimal in (None, ","):
        table = read(frame, decimal=decimal)
        assert (table[0, 0], table[0, 1]) == (Distribution.interval(0, 1.125), Distribution.point(3.2))


@pytest.mark.parametrize("dtype", ["boolean", "Int8", "UInt64", object, "category", "bool[pyarrow]"])
def test_booleans_and_integers_with_gaps(dtype):
    values = [1, 0, None, 1] if "Int" in str(dtype) else [True, False, None, True]
    table = aggregated(pd.DataFrame({"unit": "a", "x": pd.Series(values, dtype=dtype)}))
    assert table[0, 0] == Distribution.discrete([0, 1], [1, 2])


def test_a_workbooks_booleans_and_clock_times(tmp_path):
    rows = [["unit", "x"], ["a", True], ["a", False], ["a", "NA"]]
    assert aggregated(workbook(tmp_path / "a.xlsx", rows))[0, 0] == Distribution.discrete([0, 1])
    rows = [["unit", "x", "ok"], ["a", dt.time(1, 30), True], ["b", dt.timedelta(hours=25), "unknown"]]
    table = read(workbook(tmp_path / "a.xlsx", rows))
    assert table.columns[0].lower.tolist() == [5400, 90000]
    assert table.annotations == {"ok": ("true", "unknown")}


@pytest.mark.parametrize(
    ("keys", "names"),
    [
        (pd.Series([2**53 + 1, 2**53], dtype="Int64"), [2**53 + 1, 2**53]),
        (pd.Series([2**64 - 1, 2**64 - 2], dtype="UInt64"), [2**64 - 1, 2**64 - 2]),
        (pd.Series([2**53 + 1, 2**53], dtype="category"), [2**53 + 1, 2**53]),
        (pd.Series([10**40 + 1, 10**40], dtype=object), [10**40 + 1, 10**40]),
        (pd.Series([2**53 + 1, 0.5], dtype=object), [2**53 + 1, 0.5]),
        (pd.Series([Decimal(10**20 + 1), Decimal("1E+20")]), [10**20 + 1, 10**20]),
        (pl.Series([Decimal(10**20), Decimal("2.50")]), [10**20, 2.5]),
        (pd.Series([1e16, 7.0]), [10**16, 7]),
        (pd.Series([7.0, "007"]), [7, "007"]),
        (pd.Series([1, True]), [1, "true"]),
        (pd.Series([True, False], dtype="boolean"), ["true", "false"]),
        (
            pl.Series([dt.datetime(2024, 1, 2), dt.datetime(2024, 1, 2, 3)]),
            ["2024-01-02", "2024-01-02 03:00:00"],
        ),
    ],
)
def test_keys_keep_their_identity(keys, names):
    library, names = pd if isinstance(keys, pd.Series) else pl, list(map(str, names))
    frame = library.DataFrame({"unit": keys, "x": [1, 2]})
    table = read(frame)
    assert table.units == tuple(names)
    assert aggregated(frame)[names, ["x"]].columns == table.columns
    assert read_labels(library.DataFrame({"unit": keys, "label": ["p", "q"]}), table).tolist() == ["p", "q"]


def test_errors_in_a_workbook_name_the_row_that_the_user_sees(tmp_path):
    rows = [["unit", "x"], ["a", 1], [], [], ["a", "2o"]]
    with pytest.raises(InputError, match="row 5, column 'x': '2o'"):
        aggregated(workbook(tmp_path / "a.xlsx", rows))


FORMULAS = [["unit", "x"], ["a", 1], ["b", "=B2+1"]]
CELL = r'<c r="B3".*?</c>'


@pytest.mark.parametrize(
    "cell",
    [
        '<c r="B3"><f>B2+1</f><v/></c>',
        '<c r="B3" t="str"><f>B2+1</f></c>',
        '<c r="B3"><f>B2+1</f><v>0</v></c>',
    ],
)
def test_a_formula_that_was_never_computed_is_an_error(tmp_path, cell):
    path = workbook(tmp_path / "a.xlsx", FORMULAS, (CELL, cell))
    table = ModalTable.from_points([[1]], units="a")
    for use in (
        lambda: read(path, drop_incomplete=True),
        lambda: aggregated(path),
        lambda: read_labels(path, table),
    ):
        with pytest.raises(InputError, match=r"cell B3: the formula has no saved value.*save it"):
            use()


@pytest.mark.parametrize(
    ("cell", "values"),
    [
        ('<c r="B3"><f>B2+1</f><v>2</v></c>', [1, 2]),
        ('<c r="B3"><f>B2-1</f><v>0</v></c>', [1, 0]),
        ('<c r="B3" t="str"><f>""</f><v></v></c>', [1]),
    ],
)
def test_computed_formulas_give_their_values(tmp_path, cell, values):
    path = workbook(tmp_path / "a.xlsx", FORMULAS, (CELL, cell), (' fullCalcOnLoad="1"', ""))
    assert read(path, drop_incomplete=True).columns[0].lower.tolist() == values
