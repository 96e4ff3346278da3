"""Headers of two rows, fused numbers and other habits of publishers. Expected cells are worked out by hand."""

import csv

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pytest

import modalopt as mo
from modalopt import Distribution, InputError
from modalopt.files import typed
from published import remedies


@pytest.fixture(params=["csv", "xlsx"])
def saved(request, tmp_path):
    def saved(text):
        """A slash between spaces starts a new row."""
        rows = [line.split(",") for line in text.split(" / ")]
        path = tmp_path / f"table.{request.param}"
        if request.param == "csv":
            with path.open("w", newline="") as stream:
                csv.writer(stream).writerows(rows)
        else:
            book = openpyxl.Workbook()
            for row in rows:
                book.active.append([int(cell) if cell.isdecimal() else cell or None for cell in row])
            book.save(path)
        return path

    return saved


@pytest.mark.parametrize(
    "header",
    [
        "Town,Male,,,Female,, / ,0-4,5-9,10-14,0-4,5-9,10-14",
        ",Male,,,Female,, / Town,0-4,5-9,10-14,0-4,5-9,10-14",
        "People by age / Town,Male,,,Female,, / ,0-4,5-9,10-14,0-4,5-9,10-14",
        ",Male,,,Female,, / ,0-4,5-9,10-14,0-4,5-9,10-14 / Town",
    ],
)
def test_merged_cells_name_the_variables(saved, header):
    table = mo.read(saved(f"{header} / A,1,2,3,4,5,6 / B,1,1,1,2,2,2"))
    assert (table.units, table.variables) == (("A", "B"), ("Male", "Female"))
    assert table["A", "Female"] == Distribution.histogram([0, 5, 10, 15], [4, 5, 6])


def test_merged_cells_beside_ordinary_columns(saved):
    path = saved("Town,Area,temp,,Height / ,,min,max, / A,7,1,3,9 / B,8,2,x,9")
    with pytest.raises(InputError, match="row 4"):
        mo.read(path)
    table = mo.read(saved("Town,Area,temp,,Height / ,,min,max, / A,7,1,3,9 / B,8,2,5,9"))
    assert table.variables == ("Area", "temp", "Height")
    assert table["B", "temp"] == Distribution.interval(2, 5)


@pytest.mark.parametrize(
    "text",
    [
        ",,Male,,,Female, / Town,0-4,5-9,10-14,0-4,5-9,10-14 / A,1,2,3,4,5,6",
        ",a,b, / x,0,1,2 / y,0,3,4 / z,0,5,6",
        ",a,b, / x,red,old,NA / y,blue,old,4 / z,red,new,6",
    ],
)
def test_centred_names_and_rows_of_data_make_no_header(saved, text):
    with pytest.raises(InputError, match=r"repeated names|no header"):
        mo.read(saved(text))


def test_an_index_level_without_a_name(tmp_path):
    rows = pd.DataFrame({"shop": list("aaabbb"), "pay": [1, 2, 5, 2, 4, 6]})
    quantiles = rows.groupby("shop").quantile([0, 0.25, 0.5, 0.75, 1])
    pairs = pd.DataFrame({"x": [1.5, 2.5, 3.5]}, index=[["a", "a", "b"], [1, 2, 1]])
    for container in ("frame", "parquet"):
        sources = [quantiles, pairs]
        if container == "parquet":
            sources = [tmp_path / "q.parquet", tmp_path / "p.parquet"]
            quantiles.to_parquet(sources[0])
            pairs.to_parquet(sources[1])
        assert mo.read(sources[0])["a", "pay"] == Distribution.histogram([1, 1.5, 2, 3.5, 5], [1] * 4)
        table = mo.read(sources[1])
        assert (table.units, table.variables) == (("a_1", "a_2", "b_1"), ("x",))


def test_fused_bands_get_a_hint_that_works(saved):
    path = saved("land,m04,m514,m014,m1524,m25 / A,1,2,3,4,5")
    points = mo.read(path)
    assert len(points.variables) == 5
    ((options, _),) = remedies(points.reading)
    table = mo.read(path, bounds=(0, 50), **options)
    assert table["A", "m"] == Distribution.histogram([0, 5, 15, 25, 50], [1, 2, 4, 5])
    with pytest.raises(InputError, match=r'missing.*layout="bins"'):
        mo.read(saved("land,m014,m1524,m25 / A,1,,3"))


@pytest.mark.parametrize("names", ["x15,x16,x17", "y2019,y2020,y2021", "s1920,s2021,s2122"])
def test_numbered_names_are_not_fused_bands(saved, names):
    assert "bins" not in mo.read(saved(f"land,{names} / A,1,2,3")).reading


def test_initials_bound_an_interval(saved):
    path = saved("name,x_l,x_u / a,1,2 / b,3,5")
    assert (
        mo.read(path)["b", "x"] == mo.read(path, layout="intervals")["b", "x"] == Distribution.interval(3, 5)
    )
    assert mo.read(path, layout="points").variables == ("x_l", "x_u")


@pytest.mark.parametrize(
    ("header", "weights"),
    [("Min,P25th,Median,P75th,Max", [1, 1, 1, 1]), ("Min,Median,90% Line,99% Line,Max", [50, 40, 9, 1])],
)
def test_spellings_of_percentiles(saved, header, weights):
    table = mo.read(saved(f"job,{header} / a,1,2,3,5,8"))
    assert table.shape == (1, 1)
    assert table[0, 0].mean() == pytest.approx(np.average([1.5, 2.5, 4, 6.5], weights=weights))


def test_a_column_with_blanks_names_no_units(saved):
    path = saved("Type,Name,0-4,5-9 / GET,a,1,2 / GET,b,1,3 / ,c,5,5")
    with pytest.raises(InputError) as caught:
        mo.read(path)
    assert mo.read(path, **remedies(str(caught.value))[0][0]).units == ("a", "b", "c")


def test_row_names_are_no_variable_and_no_unit_of_a_long_table(saved):
    assert mo.read(saved("rownames,x / 1,5 / 2,7")).variables == ("x",)
    table = mo.read(saved("rownames,town,age,Freq / 1,A,0-4,1 / 2,B,0-4,1 / 3,A,5-9,3 / 4,B,5-9,1"))
    assert table["A", "age"] == Distribution.histogram([0, 5, 10], [1, 3])


@pytest.mark.parametrize("text", ["book,ratings_1,ratings_2,ratings_3 / a,1,0,3", "size,Freq / 1,1 / 3,3"])
def test_counts_that_stay_points_get_a_hint_that_works(saved, text):
    path = saved(text)
    ((options, _),) = remedies(mo.read(path).reading)
    assert mo.read(path, **options)[0, 0].mean() == 2.5


@pytest.mark.filterwarnings("error")
def test_only_a_file_as_write_saved_it_keeps_bare_points(tmp_path):
    text = "unit,0-4,5-9\na,1.0,3.0\n"
    others = {"titled.csv": f"Ages\n{text}", "ages.txt": text, "tabs.csv": text.replace(",", "\t")}
    for name, content in others.items():
        (tmp_path / name).write_text(content)
    frame = pl.DataFrame({"unit": ["a"], "0-4": ["1.0"], "5-9": ["3.0"]})
    for source in (frame, *(tmp_path / name for name in others)):
        assert mo.read(source)[0, 0] == Distribution.histogram([0, 5, 10], [1, 3])

    frame.write_parquet(tmp_path / "saved.parquet")
    (tmp_path / "saved.csv").write_text("unit,x_l,x_u,label:kind\na,1.0,3.0,b\n")
    for name in ("saved.parquet", "saved.csv"):
        with pytest.warns(UserWarning, match="once saved"):
            table = mo.read(tmp_path / name)
        assert table.shape == (1, 2)
        assert mo.read(tmp_path / name, **remedies(table.reading)[0][0]).shape == (1, 1)


def test_a_unit_with_a_faulty_object_can_be_left_out():
    cells = typed.intervals(np.array([1.0, 5.0, np.nan]), np.array([2.0, 4.0, np.nan]))
    frame = pl.DataFrame({"unit": ["a", "b", "c"], "x": cells})
    with pytest.raises(InputError, match=r"Unit 'b'.*from 5 to 4.*drop_incomplete=True"):
        mo.read(frame[:2])
    table = mo.read(frame, drop_incomplete=True)
    assert table.units == ("a",)
    assert "runs backwards: 'b'" in table.reading
    with pytest.raises(InputError, match="smaller bound first"):
        mo.read(frame[1:], drop_incomplete=True)


def test_a_unit_that_counts_nothing(saved):
    path = saved("tract,0-4,5-9 / a,0,0 / b,0,3")
    with pytest.raises(InputError, match=r"Unit 'a'.*drop_incomplete=True"):
        mo.read(path)
    assert mo.read(path, drop_incomplete=True).units == ("b",)
    with pytest.raises(InputError, match=r'indicators.*layout="points"'):
        mo.read(saved("school,r11_25,r26_40 / a,0,0 / b,0,1"), drop_incomplete=True)


def test_a_remedy_keeps_the_labels_that_were_given(saved):
    with pytest.raises(InputError) as caught:
        mo.read(saved("town,area,0-4,5-9,Total / a,7,10,20,900"), labels="area")
    assert remedies(str(caught.value))[0][0] == {"labels": ["area", "Total"]}


def test_bands_whose_dashes_became_spaces(saved):
    table = mo.read(saved("town,0 4,5 9,10+ / a,1,2,3"), bounds=(0, 20))
    assert table[0, 0] == Distribution.histogram([0, 5, 10, 20], [1, 2, 3])


def test_quartiles_beside_one_extreme(saved):
    table = mo.read(saved("job,min,q1,median,q3 / a,1,2,3,5"), bounds=(None, 9))
    assert table[0, 0] == Distribution.histogram([1, 2, 3, 5, 9], [1] * 4)


def test_codes_and_row_numbers_are_no_variables(saved):
    assert mo.read(saved("station,x / 501.0,1 / 502.0,2")).variables == ("x",)
    assert mo.read(saved("rownames,town,x / 1,a,5 / 2,b,7"), unit="town").variables == ("x",)


def test_a_closing_total_of_a_long_table(saved):
    with pytest.raises(InputError, match="row 5: 'Total' is the sum"):
        mo.read(saved("book,value,count / A,1,5 / A,2,9 / B,1,1 / Total,4,15"))


@pytest.mark.parametrize("title", ["Patients", "Patients;;;;", "Source;clinic\nYear;2020\n"])
def test_a_title_above_marked_columns(tmp_path, title):
    (tmp_path / "a.csv").write_text(f"{title}\n$C;age;$I;pulse;pulse\nA;$C;41;$I;60;80\nB;$C;35;$I;55;72\n")
    assert mo.read(tmp_path / "a.csv")["B", "pulse"] == Distribution.interval(55, 72)
