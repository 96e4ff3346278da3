"""The files of Stata, SPSS and SAS."""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pyreadstat
import pytest

import modalopt as mo
from modalopt import Distribution, InputError
from modalopt.files import statistical

SURVEY = pd.DataFrame(
    {"school": [1, 1, 2, 2, 3, 3], "liking": [1, 2, 2, 9, 1, 1], "age": [0, 90, 30, 99, 20, 40]}
)
LABELS = {
    "school": {1: "North", 2: "South", 3: "South"},
    "liking": {1: "Low", 2: "High", 9: "Don't know"},
    "age": {90: "90 or older", 99: "Refused"},
}


def write(frame, path, labels=None):
    if path.suffix == ".dta":
        frame.to_stata(path, write_index=False, value_labels=labels)
    elif path.suffix == ".xpt":
        pyreadstat.write_xport(frame, path, file_format_version=5)
    else:
        pyreadstat.write_sav(frame, path, variable_value_labels=labels, compress=path.suffix == ".zsav")
    return path


def means(table, variable):
    return {unit: table[unit, variable].mean() for unit in table.units}


@pytest.mark.parametrize("suffix", [".dta", ".sav", ".zsav", ".xpt"])
def test_a_table_equals_its_frame(tmp_path, suffix):
    frame = pd.DataFrame(
        {"town": ["a", "b", "c"], "x_min": [0, -1.5, 2], "x_max": [1, 0, 2.25], "note": ["", "", " " * 16]}
    )
    frame.loc[0, "note"] = "sixteen letters."
    table = mo.read(write(frame, tmp_path / f"table{suffix}"))
    assert table.units == ("a", "b", "c")
    assert table.columns == mo.read(frame).columns


def test_sas():
    path = Path(__file__).parent / "samples" / "towns.sas7bdat"
    table = mo.read(path, drop_incomplete=True)
    assert table.units == ("Umea",)
    assert table["Umea", "x"] == Distribution.interval(0, 2.5)


@pytest.mark.parametrize("suffix", [".dta", ".sav"])
def test_labels_name_groups_and_codes_are_values(tmp_path, suffix):
    path = write(SURVEY, tmp_path / f"survey{suffix}", LABELS)
    table = mo.aggregate(path, by="school", values=["liking", "age"])
    assert means(table, "liking") == pytest.approx({"North": 1.5, "South (2)": 2, "South (3)": 1})
    assert means(table, "age") == pytest.approx({"North": 45, "South (2)": 30, "South (3)": 30})
    assert set(mo.aggregate(path, by="liking", values=["school"]).units) == {"Low", "High", "Don't know"}


@pytest.mark.parametrize("suffix", [".dta", ".sav"])
def test_labelled_codes_are_annotations_of_a_table(tmp_path, suffix):
    table = mo.read(write(SURVEY.iloc[[1, 3, 4]], tmp_path / f"a{suffix}", LABELS), drop_incomplete=True)
    assert table.variables == ("age",)
    assert means(table, "age") == {"North": 90, "South (3)": 20}
    assert dict(table.annotations) == {"liking": ("High", "Low")}


def test_declared_missing_codes(tmp_path):
    frame = pd.DataFrame({"town": ["a", "b", "c"], "x": [1.5, -7, 12345.0]})
    ranges = {"x": [{"lo": -9, "hi": -1}, 12345]}
    pyreadstat.write_sav(frame, tmp_path / "a.sav", missing_ranges=ranges)
    coded = frame.assign(x=[1.5, "a", "z"])
    pyreadstat.write_dta(coded, tmp_path / "a.dta", missing_user_values={"x": ["a", "z"]})
    for name in ("a.sav", "a.dta"):
        assert means(mo.read(tmp_path / name, drop_incomplete=True), "x") == {"a": 1.5}


@pytest.mark.parametrize("suffix", [".dta", ".sav", ".xpt"])
def test_the_size_limit(tmp_path, monkeypatch, suffix):
    path = write(SURVEY, tmp_path / f"a{suffix}")
    monkeypatch.setattr(statistical, "MAX_CELLS", SURVEY.size)
    assert len(mo.aggregate(path, by="school", values=["age"]).units) == 3
    monkeypatch.setattr(statistical, "MAX_CELLS", SURVEY.size - 1)
    with pytest.raises(InputError, match="over the limit of 17 cells"):
        mo.read(path)


@pytest.mark.parametrize("suffix", statistical.SUFFIXES)
@pytest.mark.parametrize("size", [0, 2000])
def test_damaged_files(tmp_path, suffix, size):
    (tmp_path / f"a{suffix}").write_bytes(np.random.default_rng(0).bytes(size))
    with pytest.raises(InputError, match="damaged"):
        mo.read(tmp_path / f"a{suffix}")


@pytest.mark.parametrize("suffix", [".dta", ".sav"])
def test_a_file_that_was_cut_short(tmp_path, suffix):
    path = write(pd.DataFrame({"x": np.arange(1000) / 3}), tmp_path / f"a{suffix}")
    path.write_bytes(path.read_bytes()[:-800])
    with pytest.raises(InputError, match="damaged"):
        mo.read(path)


def test_spss_names_its_extra(tmp_path, monkeypatch):
    path = write(SURVEY, tmp_path / "a.sav")
    monkeypatch.setitem(sys.modules, "pyreadstat", None)
    with pytest.raises(mo.ModaloptError, match=r"pip install .*readstat"):
        mo.read(path)


def test_text_in_another_encoding(tmp_path):
    path = write(pd.DataFrame({"town": ["Ume?", "Lund"], "x": [1.5, 2]}), tmp_path / "a.xpt")
    path.write_bytes(path.read_bytes().replace(b"Ume?", b"Ume\xe5"))
    with pytest.raises(InputError, match="option encoding"):
        mo.read(path)
    with pytest.raises(InputError, match="Unknown encoding"):
        mo.read(path, encoding="swedish")
    assert mo.read(path, encoding="latin-1").units == ("Ume\u00e5", "Lund")
