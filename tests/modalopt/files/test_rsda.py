"""RSDA's tables with marker columns, in every container."""

import openpyxl
import pandas as pd
import pytest

import modalopt as mo
from modalopt import Distribution, InputError

TEXT = """\
$C;age;$I;pulse;pulse;$H;size;[0 : 2];[2 : 6];$M;fuel;1;2;$S;zone;1;2;$I;Pulse;Pulse
ash;$C;41.125;$I;60;80.125;$H;2;0.25;0.75;$M;2;0.5;0.5;$S;2;0;1;$I;1;2
elm;$C;35;$I;55;72;$H;2;1;0;$M;2;1;0;$S;2;1;1;$I;3;4
"""
ROWS = [line.split(";") for line in TEXT.splitlines()]


def check(table):
    assert (table.units, table.variables) == (("ash", "elm"), ("age", "pulse", "size", "Pulse"))
    assert [table["ash", name] for name in table.variables] == [
        Distribution.point(41.125),
        Distribution.interval(60, 80.125),
        Distribution.histogram([0, 2, 6], [1, 3]),
        Distribution.interval(1, 2),
    ]
    assert table["elm", "size"] == Distribution.interval(0, 2)
    assert dict(table.annotations) == {"fuel": ("1: 0.5; 2: 0.5", "1"), "zone": ("2", "1, 2")}


@pytest.fixture
def saved(tmp_path):
    def save(text):
        (tmp_path / "table.csv").write_text(text)
        return tmp_path / "table.csv"

    return save


@pytest.mark.parametrize("separator", ";,|\t")
@pytest.mark.parametrize("corner", [[], [""], ["name"]])
@pytest.mark.parametrize("quote", ["", '"'])
def test_separators_corners_and_quotes(saved, separator, corner, quote):
    rows = [corner + ROWS[0], *ROWS[1:]]
    check(mo.read(saved("\n".join(separator.join(quote + cell + quote for cell in row) for row in rows))))


@pytest.mark.parametrize(
    "text",
    [
        TEXT.replace(".", ","),
        TEXT.replace("$I", "$i"),
        TEXT.replace("$H;2;", "$H;2.0;"),
        "Trees\n\n" + TEXT,
        TEXT.replace(";", " ; "),
    ],
)
def test_as_people_save_it(saved, text):
    check(mo.read(saved(text)))


def test_frames_parquet_and_workbooks(saved, tmp_path):
    frame = pd.read_csv(saved(TEXT.replace("zone;1;2", "zone;a;b")), sep=";")
    frame = frame.set_axis([{"a": "1", "b": "2"}.get(name, name) for name in frame.columns], axis=1)
    check(mo.read(frame))
    plain = "$C;age;$I;x;x;$I;y;y\na;$C;1;$I;2;3.5;$I;4;5\n"
    pd.read_csv(saved(plain), sep=";").to_parquet(tmp_path / "table.parquet")
    assert mo.read(tmp_path / "table.parquet") == mo.read(saved(plain))
    book = openpyxl.Workbook()
    for row in ROWS:
        book.active.append([float(cell) if cell[0].isdigit() else cell for cell in row])
    book.save(tmp_path / "table.xlsx")
    check(mo.read(tmp_path / "table.xlsx"))


def test_named_shares_and_listed_sets_are_annotations(saved):
    table = mo.read(saved("$C;x;$H;y;M1;M2;$S;z;E1;E2;kind\na;$C;1;$H;2;0.1;0.9;$S;2;4;3;oak\n"))
    assert table.variables == ("x",)
    assert dict(table.annotations) == {"y": ("M1: 0.1; M2: 0.9",), "z": ("3, 4",), "kind": ("oak",)}


def test_a_continuous_variable_may_be_a_label(saved):
    table = mo.read(saved("$C;kind;$I;x;x\na;$C;1;$I;2;3\nb;$C;2;$I;2;3\n"), labels="kind")
    assert dict(table.annotations) == {"kind": ("1", "2")}


def test_missing_cells(saved):
    assert mo.read(saved(TEXT.replace("55;72", "55;NA")), drop_incomplete=True).units == ("ash",)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("$I;55", "$C;55", r"row 3: '\$C' is in a column of \$I"),
        ("$H;2;", "$H;3;", r"\$H in column 7 calls for 3 columns of values, but has 2"),
        ("$H;2;1", "$H;3;1", "'size' must give the same number"),
        ("[2 : 6]", "large", "'size': The bin 'large' is not a range"),
        ("55;72", "55;high", "row 3.*'high' is not a number"),
        ("55;72", "75;72", "Unit 'elm', variable 'pulse'.*reversed"),
    ],
)
def test_refusals(saved, old, new, message):
    with pytest.raises(InputError, match=message):
        mo.read(saved(TEXT.replace(old, new)))
