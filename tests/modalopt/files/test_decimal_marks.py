"""A file has one decimal mark, or an error."""

from dataclasses import replace
from itertools import permutations

import numpy as np
import pandas as pd
import polars as pl
import pytest

from modalopt.data.distribution import Distribution
from modalopt.data.table import ModalTable
from modalopt.files.aggregation import aggregate
from modalopt.files.reading import read
from modalopt.files.rows import sources
from modalopt.files.writing import write
from modalopt_solvers.errors import InputError


@pytest.fixture
def saved(tmp_path):
    def saved(rows, separator="\t", name="rows.txt"):
        lines = (separator.join(f'"{cell}"' if separator in cell else cell for cell in row) for row in rows)
        (tmp_path / name).write_text("\n".join(lines) + "\n")
        return tmp_path / name

    return saved


def split(text):
    return [line.split() for line in text.split("/")]


def atoms(source, values, name, **options):
    table = aggregate(source, "k", values, binning="distinct", **options)
    return table.columns[table.variables.index(name)].lower.tolist()


@pytest.mark.parametrize("batch", [1, 2, 1000])
@pytest.mark.parametrize("values", [["v"], ["v", "u"], ["u", "v"]])
@pytest.mark.parametrize(
    ("text", "separator", "expected"),
    [
        ("k v u / a 1.234 1,5 / a 999 2,5", "\t", [999, 1234]),
        ("k u v / a 1 1.234 / a 2 5 / a 2,5 999", "\t", [5, 999, 1234]),
        ("k v u / a 1.234 1 / a 7 2 / a 2,5 3", "|", [2.5, 7, 1234]),
        ("k v u / a 2,5 1 / a 7 2 / a 1.234 3", ",", [2.5, 7, 1234]),
        ("k v u / a 1,234 1.5 / a 999 2.5", "\t", [999, 1234]),
        ("k v u / a 1,234 1 / a 999 2 / a 5 2.5", ",", [5, 999, 1234]),
        ("k v u / a 1.234 1 / a 999 2,5", ";", [999, 1234]),
        ("k v u / a 1,234 1 / a 999 2", ";", [1.234, 999]),
        ("k v u / a 1.234 1 / a 999 2", "\t", [1.234, 999]),
        ("k v u / a 1.234e-3 1 / a 9.876 2", ";", [0.001234, 9.876]),
    ],
)
def test_order_and_batches_change_nothing(saved, monkeypatch, text, separator, expected, values, batch):
    monkeypatch.setattr(sources, "_BATCH_ROWS", batch)
    assert atoms(saved(split(text), separator), values, "v") == expected


@pytest.mark.parametrize("batch", [1, 1000])
@pytest.mark.parametrize("values", list(permutations("vu")))
@pytest.mark.parametrize(
    "text", ["k v u / a 1.5 1 / a 2 2,5", "k v u / a 1.5 1 / a 2,5 1", "k v u / a 2,5 1 / a 1.5 1"]
)
def test_two_marks_are_an_error_that_names_both_cells(saved, monkeypatch, text, values, batch):
    monkeypatch.setattr(sources, "_BATCH_ROWS", batch)
    with pytest.raises(InputError, match="Use one mark") as caught:
        atoms(saved(split(text)), values, "v")
    assert all(part in str(caught.value) for part in ("'1.5'", "'2,5'", "row 2", "row 3"))


def test_a_mark_far_down_a_column_counts(saved):
    rows = [["k", "v"], *[["a", "1.234"]] * 500, ["a", "2,5"]]
    assert atoms(saved(rows), "v", "v") == [2.5, 1234]
    rows = [["k", "v", "u"], *[["a", "1", "1"]] * 500, ["a", "1.5", "2,5"]]
    with pytest.raises(InputError, match="different decimal marks"):
        atoms(saved(rows), ["v", "u"], "v")


def test_codes_do_not_change_the_numbers(saved):
    assert atoms(saved(split("k v version / a 2,5 1.5 / a 1.234 1.6"), ";"), "v", "v") == [2.5, 1234]
    assert atoms(saved(split("k v answers / a 1.234 1,2 / a 5 1,2,3")), "v", "v") == [1.234, 5]
    path = saved(split("k v answers / a 1.234 1,2 / a 5 3"), ",")
    with pytest.raises(InputError, match=r"'1\.234'.*'1,2'.*option decimal"):
        atoms(path, "v", "v")
    assert atoms(path, "v", "v", decimal=".") == [1.234, 5]


def test_each_file_has_its_own_mark(saved):
    german = saved(split("k v / a 1.234 / a 2,5"), name="de.tsv")
    english = saved(split("k v / a 1.234 / a 3.5"), name="en.tsv")
    for files in permutations([german, english]):
        assert atoms(files, "v", "v") == [1.234, 2.5, 3.5, 1234]


def test_random_files_are_read_right_or_refused(saved, monkeypatch):
    rng, answered = np.random.default_rng(0), 0
    forms = {"1.234": 1234, "12.500": 12500, "2,5": 2.5, "1,250": 1.25, "7": 7, "1.234,5": 1234.5}
    for _ in range(40):
        cells = rng.choice(list(forms), (3, 3), p=[0.25, 0.2, 0.1, 0.1, 0.3, 0.05])
        cells[rng.integers(3), rng.integers(3)] = "2,5"
        expected = sorted({forms[cell] for cell in cells[:, 0]})
        if rng.random() < 0.5:
            cells = np.char.translate(cells, str.maketrans(".,", ",."))
        path = saved([["k", *"vuw"], *(["a", *row] for row in cells)], rng.choice([*"\t|;,"]))
        monkeypatch.setattr(sources, "_BATCH_ROWS", int(rng.integers(1, 4)))
        assert atoms(path, rng.permutation([*"vuw"]).tolist(), "v") == expected
        try:
            assert atoms(path, "v", "v") == expected
            answered += 1
        except InputError as error:
            assert "option decimal" in str(error)
    assert answered > 30


def test_frames_and_parquet_with_numbers_as_text(tmp_path, monkeypatch):
    monkeypatch.setattr(sources, "_BATCH_ROWS", 1)
    columns = {"k": ["a", "a"], "v": ["1.234", "999"], "u": ["1", "2,5"], "lists": [[1], [2]]}
    pl.DataFrame(columns).write_parquet(tmp_path / "rows.parquet")
    for source in (pd.DataFrame(columns), pl.DataFrame(columns), pl.LazyFrame(columns), tmp_path):
        for values in ("v", ["v", "u"], ["u", "v"]):
            assert atoms(source, values, "v") == [999, 1234]


def test_dask_partitions_share_one_mark():
    dd = pytest.importorskip("dask.dataframe")
    rows = pd.DataFrame({"k": [*"abcdefgh"], "v": ["1.234"] * 7 + ["2,5"], "u": ["1.234"] * 8})
    frame = dd.from_pandas(rows, npartitions=4)
    assert atoms(frame, "v", "v") == [1234] * 7 + [2.5]
    assert atoms(frame, "u", "u") == [1234] * 8
    with pytest.raises(InputError, match="different decimal marks"):
        atoms(dd.from_pandas(rows.assign(v=["1.5"] * 7 + ["2,5"]), npartitions=4), "v", "v")


@pytest.mark.parametrize("order", list(permutations(range(3))))
def test_the_long_form_has_one_mark(order):
    numbers = [("lower", [1]), ("upper", ["1.234"]), ("weight", ["0,5"])]
    frame = pl.DataFrame({"unit": ["a"], "variable": ["x"], **dict(numbers[j] for j in order)})
    assert read(frame)[0, 0] == Distribution.interval(1, 1234)


@pytest.mark.parametrize(
    ("cells", "separator", "options", "first"),
    [
        (["1.234", "[1,5; 2]"], "\t", {}, Distribution.point(1234)),
        (["1.234", "[1.5; 2]"], ";", {}, Distribution.point(1.234)),
        (["1,5", "[1,5; 2]"], "\t", {}, Distribution.point(1.5)),
        (["{1,5; 2,5}", "[1,5; 2]"], "\t", {}, Distribution.discrete([1.5, 2.5])),
        (["{1,5; 2,5}", "3,2"], ";", {}, Distribution.discrete([1.5, 2.5])),
        (["{1,5; 2,5}", "3.2"], ";", {}, Distribution.discrete([1, 2])),
        (["{1,2,5}"], "\t", {"decimal": ","}, Distribution.discrete([1, 2, 5])),
        (["[1,5]"], "\t", {"decimal": ","}, Distribution.interval(1, 5)),
        (["[1,5,2,5]"], "\t", {}, Distribution.interval(1.5, 2.5)),
    ],
)
def test_notation_shares_the_mark(saved, cells, separator, options, first):
    for names in ("xy", "yx"):
        row = dict(zip("xy", [*cells, "1"], strict=False))
        path = saved([["unit", *names], ["a", *(row[name] for name in names)]], separator)
        assert read(path, **options)["a", "x"] == first


def test_a_decimal_comma_among_intervals_is_a_number(saved):
    table = read(saved([["unit", "x", "y"], ["a", "1,5", "2,5"], ["b", "[1; 2]", "3"]], ";"))
    assert table["a", "x"] == Distribution.point(1.5)


@pytest.mark.parametrize(
    ("cells", "options", "message"),
    [
        (["[1.5; 2]", "[1,5; 2]"], {}, r"'\[1\.5; 2\]'.*'\[1,5; 2\]'.*different decimal marks"),
        (["2.5", "[1,5; 2]"], {}, r"'2\.5'.*'\[1,5; 2\]'.*different decimal marks"),
        (["[1.234; 2]"], {"decimal": ","}, "not written with the decimal mark ','"),
        (["[1,5; 2]"], {"decimal": "."}, "not written with the decimal mark '.'"),
        (["[1,5; 2.5]"], {}, "is not a number, an interval"),
        (["[1,5,7]"], {}, "is not a number, an interval"),
        (["{1,5; 2,5}"], {}, "option decimal"),
        (["1,5", "[1; 2]"], {}, "interval, or one number"),
    ],
)
def test_notation_with_no_one_mark_is_refused(saved, cells, options, message):
    with pytest.raises(InputError, match=message):
        read(saved([["unit", "x"], *([f"u{i}", cell] for i, cell in enumerate(cells))], ";"), **options)


def test_the_option_ambiguous_holds_among_intervals(saved):
    path = saved([["unit", "x"], ["a", "1,5"], ["b", "[1; 2]"]], ";")
    assert read(path, ambiguous="number")["a", "x"] == Distribution.point(1.5)
    assert read(path, ambiguous="interval")["a", "x"] == Distribution.interval(1, 5)


def test_a_column_kept_as_labels_still_shows_the_mark(saved):
    path = saved(split("k v u / a 1.234 3,2 / b 999 2,5"))
    assert read(path, labels="u")["a", "v"] == read(path)["a", "v"] == Distribution.point(1234)


@pytest.mark.parametrize("form", ["long", "cells"])
@pytest.mark.parametrize("suffix", ["csv", "tsv", "parquet"])
def test_names_with_commas_do_not_change_a_written_table(tmp_path, form, suffix):
    table = ModalTable.from_points([[1.125]], units=["1,5"], variables=["2,5"])
    table = replace(table, annotations={"dose": ("3,5",)})
    write(table, tmp_path / f"table.{suffix}", form=form)
    assert read(tmp_path / f"table.{suffix}") == table
