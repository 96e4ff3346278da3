from dataclasses import replace

import pandas as pd
import pytest

from modalopt.data.table import ModalTable
from modalopt.files.labels import read_labels
from modalopt_solvers.errors import InputError

TABLE = ModalTable.from_points([[1], [2]], units=["007", "NA"])


def labels(tmp_path, text):
    (tmp_path / "labels.csv").write_text(text)
    return read_labels(tmp_path / "labels.csv", TABLE).tolist()


@pytest.mark.parametrize(
    "text",
    [
        "unit,label\nNA,b\nother,\n007,01\n007,01\nother,c\nother,d",
        "Label;Unit;note\n b ;NA;x\n01;007;y",
        "station,region\nNA,b\n007,01",
        '"","x"\n"NA","b"\n"007","01"',
    ],
)
def test_labels_are_matched_by_name(tmp_path, text):
    assert labels(tmp_path, text) == ["01", "b"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("unit,label\n7,a\nNA,b", "no label for the unit '007'"),
        ("unit,label\n007,a\nNA,", "no label for the unit 'NA'"),
        ("unit,label\nx,a", "units '007', 'NA'"),
        ("unit,label\n007,a\nNA,b\n007,c", "row 4: unit '007' has two"),
        ("label\na\nb", "'unit' and 'label'"),
    ],
)
def test_errors_name_the_unit(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        labels(tmp_path, text)


def test_annotations_and_frames():
    table = replace(TABLE, annotations={"Class": ("a", "b")})
    assert read_labels("class", table).tolist() == ["a", "b"]
    assert read_labels(pd.DataFrame({"label": [2, 1]}, index=["NA", "007"]), table).tolist() == ["1", "2"]
    with pytest.raises(InputError, match=r"neither a file.*'Class'"):
        read_labels("kind", table)
