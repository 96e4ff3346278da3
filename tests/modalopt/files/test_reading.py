import gzip
import subprocess
import sys
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pytest

from modalopt.data.distribution import Distribution
from modalopt.data.table import ModalTable
from modalopt.files import workbook
from modalopt.files.r import objects
from modalopt.files.reading import read
from modalopt_solvers.errors import InputError, ModaloptError

LONG = "unit,variable,lower,upper,weight\n007,é,2.5,4,3\nNA,é,-1,1,1\n007,é,0,2.5,1\n"
EXPECTED = ModalTable.from_cells(
    [[Distribution.histogram([0, 2.5, 4], [1, 3])], [Distribution.interval(-1, 1)]],
    units=["007", "NA"],
    variables=["é"],
)


@pytest.fixture
def load(tmp_path):
    def load(text, **options):
        path = tmp_path / "table [1].csv"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return read(path, **options)

    return load


@pytest.mark.parametrize(
    "text",
    [
        LONG,
        "\ufeff" + LONG,
        LONG.replace("\n", "\r\n"),
        LONG.replace("\n", "\r"),
        LONG.replace("é", "e\u0301", 1),
        LONG.replace(",", "\t"),
        LONG.replace(",", ";"),
        LONG.replace(",", ";").replace(".", ","),
        LONG.replace("2.5", '"2,5"'),
        LONG.replace(",", " , "),
        LONG.replace("\n", ",\n"),
        LONG.replace("\n", "\n\n,,,,\n"),
        LONG.replace("-", "\u2212"),
        LONG.replace("unit,variable", "Unit,VARIABLE"),
        'unit, é\n007, "{[0, 2.5), 1; [2.5, 4], 3}" \n "NA" , "[-1, 1]"\n',
        "Survey, 2024\n\n" + LONG,
        '"A title\non two lines",,,,\n' + LONG,
        '"","é"\n"007","{[0, 2.5), 25; [2.5, 4], 75}"\n"NA","[-1, 1]"\n',
        '"é"\t"k"\n"007"\t{[0, 2.5), 1; [2.5, 4], 3}\tx\n"NA"\t[-1, 1]\tx\n',
        'unit;é\n007;"{[0; 2,5), 0,25; [2,5; 4], 0,75}"\nNA;"[-1; 1]"\n',
    ],
)
def test_files_as_people_save_them(load, text):
    table = load(text)
    assert (table.columns, table.units, table.variables) == (EXPECTED.columns, EXPECTED.units, ("é",))


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_other_encodings_need_the_option(load, encoding):
    with pytest.raises(InputError, match="encoding"):
        load(LONG.encode(encoding))
    assert load(LONG.encode(encoding), encoding=encoding) == EXPECTED


@pytest.mark.parametrize(
    ("cells", "options", "first"),
    [
        (["3.2", "4"], {}, Distribution.point(3.2)),
        (["155.00,157.00"], {}, Distribution.interval(155, 157)),
        (["155,157", "1.5,2.5"], {}, Distribution.interval(155, 157)),
        (["155,157", "3,2"], {}, Distribution.point(155.157)),
        (["155,157"], {"decimal": ","}, Distribution.point(155.157)),
        (["155,157"], {"ambiguous": "interval"}, Distribution.interval(155, 157)),
        (["155,157"], {"ambiguous": "number", "decimal": "."}, Distribution.point(155157)),
        (["{1, 2}", "{1, 2, 3}"], {}, Distribution.discrete([1, 2])),
        (["{1, 2}", "{0, 0.77; 1, 0.23}"], {}, Distribution.point(1)),
        (["{1, 2}"], {"ambiguous": "set"}, Distribution.discrete([1, 2])),
        (["{3, .25; 1, .75}"], {}, Distribution.discrete([1, 3], [3, 1])),
        (["{[0,1): 1; 5: 1;}"], {}, Distribution.from_bins([0, 5], [1, 5], [1, 1])),
    ],
)
def test_cell_notation(load, cells, options, first):
    text = "unit,x\n" + "".join(f'u{i},"{cell}"\n' for i, cell in enumerate(cells))
    assert load(text, **options)[0, 0] == first


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('unit,x\na,"{1, 2}"', "set of two values, or an atom"),
        ('unit,x\na,"155,157"', "interval, or one number"),
        ("unit;x\na;1.234", "thousands separator"),
        ("unit;x;y\na;1.5;2\nb;3;4,5", "interval, or one number"),
        ("unit,x\na,1.5\nb,2.o\nc,3", "row 3. Unit 'b', variable 'x': '2.o'"),
        ("x,y\n1.5,1\n2.o,2\n3,3", "variable 'x': '2.o'"),
        ("unit,x,y\na,1,5%\nb,2,7%", "'5%'"),
        ('unit,x\na,"[2, 1]"', "Unit 'a', variable 'x'.*reversed"),
        ('unit,x\na,"[2, inf)"', "unbounded"),
        ('unit,x\na,"{[0, 2), 1; [1, 3), 1}"', "overlaps"),
        ("unit,x\na,1\nb,NA", "Unit 'b', variable 'x'.*drop_incomplete"),
        ("unit,x_min,x_max\na,1,2\nb,1,", "Unit 'b', variable 'x'"),
        ("unit,x\na,1\na,2", "'a' is repeated"),
        ("unit,x,x\na,1,2", "'x' is repeated"),
        ("unit,x\n,1\nb,2", "row 2.*blank"),
        ("unit,x\na,[1, 2]", "double quotes"),
        ("unit,x\na,1\nb,2\nTotal,3", "row 4.*sum of the rows"),
        ("1,2\n3,4", "Add a header"),
        ("unit,x\n", "no rows"),
        ("", "empty"),
        (LONG.replace("weight", "mass"), "no column 'weight'.*weight=mass"),
        (LONG.replace("upper", "top"), "no column 'upper'"),
        (LONG.replace("-1", "-l"), "row 3. Unit 'NA', variable 'é': '-l'"),
    ],
)
def test_errors_name_the_cause(load, text, message):
    with pytest.raises(InputError, match=message):
        load(text)


def test_column_pairs(load):
    table = load("id,a_min,LB_b,a_max,UB_b,c.Upper,c.Lower,d_min\n7,1,2,3,4,6,5,0")
    expected = ModalTable.from_intervals(
        [[1, 2, 5, 0]], [[3, 4, 6, 0]], units="7", variables=[*"abc", "d_min"]
    )
    assert table == expected


@pytest.mark.parametrize(
    ("text", "units", "variables"),
    [
        ("x,y\n5,1\n6,2", "01", "xy"),
        ("x\n5\n6", "01", "x"),
        ("x,unit\n1,5\n2,6", "56", "x"),
        (",x\n5,1\n6,2", "56", "x"),
        ("city,x\na,1\nb,2", "ab", "x"),
        ("kind,x\na,1\na,2", "01", "x"),
        ("code,x\n007,1\n12,2", ["007", "12"], "x"),
    ],
)
def test_which_column_names_the_units(load, text, units, variables):
    table = load(text)
    assert (table.units, table.variables) == (tuple(units), tuple(variables))


def test_annotations(load):
    text = "unit,x,carrier,grade\na,1,9E,1\nb,2,AA,02\nc,,AA,3"
    assert load(text, drop_incomplete=True).annotations == {"carrier": ("9E", "AA")}
    assert load(text, drop_incomplete=True, labels="Grade").annotations["grade"] == ("1", "02")
    text = "unit,variable,lower,upper,kind,note\na,x,0,1,1,p\na,y,0,1,,q\n"
    assert load(text).annotations == {"kind": ("1",)}
    with pytest.raises(InputError, match="unit 'a' has more than one"):
        load(text, labels=["note"])


def test_frames():
    expected = ModalTable.from_points([[1, 0.1], [2, 0.2]], units="ab", variables="xy")
    numbers = {"x": [1, 2], "y": [0.1, 0.2]}
    assert read(pd.DataFrame(numbers, index=["a", "b"])) == expected
    assert read(pd.DataFrame(numbers, index=["a", "b"]).convert_dtypes()) == expected
    assert read(pl.LazyFrame({"unit": ["a", "b"], **numbers})) == expected
    assert read(pd.DataFrame({"x": [pd.Interval(0, 1.5)]}))[0, 0] == Distribution.interval(0, 1.5)
    with pytest.raises(InputError, match="got ndarray"):
        read(np.ones((2, 2)))


def test_workbooks(tmp_path, monkeypatch):
    book, path = openpyxl.Workbook(), tmp_path / "book.xlsx"
    for row in (["A title"], [], [None, "unit", "x"], [None, "007", 1.23456789012e-12], [None, 8, "[1, 2]"]):
        book.active.append(row)
    book.create_sheet("empty")
    book.save(path)
    bounds = [[1.23456789012e-12], [1]], [[1.23456789012e-12], [2]]
    expected = ModalTable.from_intervals(*bounds, units=["007", "8"], variables="x")
    assert read(path) == expected
    book.create_sheet("notes").append(["text"])
    book.save(path)
    with pytest.raises(InputError, match=r"'notes'.*option sheet"):
        read(path)
    assert read(path, sheet="sheet") == expected
    monkeypatch.setattr(workbook, "MAX_CELLS", 5)
    with pytest.raises(InputError, match="limit"):
        read(path, sheet="sheet")


def test_files_that_unpack_to_a_huge_size(tmp_path, monkeypatch):
    with zipfile.ZipFile(tmp_path / "a.xlsx", "w", zipfile.ZIP_DEFLATED) as packed:
        packed.writestr("xl/sharedStrings.xml", bytes(2**27 + 1))
    monkeypatch.setattr(objects, "MAX_UNPACKED", 10_000)
    (tmp_path / "a.RData").write_bytes(gzip.compress(bytes(10_001)))
    (tmp_path / "a.zip").write_bytes((tmp_path / "a.xlsx").read_bytes())
    for name in ("a.xlsx", "a.RData", "a.zip"):
        with pytest.raises(InputError, match="unpacks to"):
            read(tmp_path / name)


@pytest.mark.parametrize("suffix", ["csv", "csv.gz", "zip", "parquet", "xlsx", "xls", "RData"])
def test_damaged_and_absent_files(tmp_path, suffix):
    path = tmp_path / f"table.{suffix}"
    with pytest.raises(InputError, match="Cannot read"):
        read(path)
    path.write_bytes(np.random.default_rng(0).bytes(500))
    with pytest.raises(InputError, match="table"):
        read(path)


def test_random_text_raises_only_our_errors(load):
    rng = np.random.default_rng(0)
    valid = ["{[80, 100), 0.25; [100, 120], 0.75}", "{0, 0.77; 1, 0.23}", "[1.5, 2]", "155.00,157.00", "3.2"]
    pieces = [*"{}[](),;:.-+e 019\"'\n\t\r", "", "", "", "inf", "nan", "1e999", "\u0663", "\u2212"]

    def damaged(text):
        for at in rng.integers(len(text), size=rng.integers(3)):
            text = text[:at] + rng.choice(pieces) + text[at + 1 :]
        return text

    tables = 0
    for trial in range(400):
        cells = [damaged(str(cell)) for cell in rng.choice(valid, 2)]
        try:
            table = read(pl.DataFrame({"x": cells})) if trial % 3 else load(damaged(LONG))
        except ModaloptError:
            continue
        tables += 1
        (column, *_) = table.columns
        assert np.all(column.lower <= column.upper)
        assert np.allclose(np.add.reduceat(column.weight, column.starts[:-1]), 1)
    assert 50 < tables < 350


def test_reading_a_csv_loads_no_heavy_library():
    code = "import sys, modalopt.datasets as d; d.flights(); print({'pandas', 'numba'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_public_files(public_data):
    shapes = {
        path.stem: read(path, drop_incomplete=True).shape
        for path in public_data.glob("*.csv")
        if not path.stem.endswith(".labels")
    }
    assert [shapes[name] for name in ("glass", "faces_pairs", "ozone_missing")] == [
        (214, 9),
        (27, 6),
        (78, 4),
    ]
    assert read(public_data / "blood_cells.csv") == read(public_data / "blood.csv")
    with pytest.raises(InputError, match="6 cells are missing") as caught:
        read(public_data / "ozone_missing.csv")
    assert str(caught.value).count("Unit ") == 6


def test_r_objects(public_data):
    stations = read(public_data / "china_stations.csv")
    months = read(public_data / "HData.RData", sheet="China_Month")[stations.units, stations.variables]
    for ours, theirs in zip(months.columns, stations.columns, strict=True):
        for name in ("starts", "lower", "upper", "weight"):
            np.testing.assert_allclose(getattr(ours, name), getattr(theirs, name), rtol=1e-12)
