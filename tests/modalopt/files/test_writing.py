import csv
from dataclasses import replace

import numpy as np
import pytest

from modalopt.data.distribution import Distribution
from modalopt.data.table import ModalTable
from modalopt.files.reading import read
from modalopt.files.writing import to_pandas, write, write_results
from modalopt_solvers.errors import InputError

NAMES = [
    "e\u0301",
    "=1+1",
    "'=1",
    "@a",
    "-1",
    "-x",
    "007",
    "NA",
    " a ",
    "a '",
    "a;b",
    'a,"b"',
    "a\nb",
    "<b>é",
    "'",
]


@pytest.fixture(params=[NAMES, ["007", "NA", "1.5"]])
def table(request):
    names, rng = request.param, np.random.default_rng(0)

    def cell(kind):
        edges = np.sort(rng.normal(size=4)) * 10.0 ** rng.integers(-30, 30)
        return [
            Distribution.point(edges[0]),
            Distribution.interval(*edges[:2]),
            Distribution.discrete(edges, rng.random(4)),
            Distribution.histogram(edges, rng.random(3)),
        ][kind]

    cells = [[cell(0), cell(0), *map(cell, rng.integers(4, size=len(names)))] for _ in names]
    table = ModalTable.from_cells(cells, units=names, variables=["t_min", "t_max", *names])
    return replace(table, annotations={"=k": tuple(names), "weight": ("", *"1" * (len(names) - 1))})


@pytest.mark.parametrize("form", ["long", "cells"])
def test_everything_reads_back_equal(table, form, tmp_path):
    for suffix in ("csv", "tsv", "parquet"):
        write(table, tmp_path / f"table.{suffix}", form=form)
        assert read(tmp_path / f"table.{suffix}") == table
    assert read(to_pandas(table, form=form)) == table


def test_cells_longer_than_a_line_of_text(tmp_path):
    cells = [[Distribution.discrete(np.arange(20_000) / 7)], [Distribution.point(1)]]
    write(ModalTable.from_cells(cells), tmp_path / "table.csv", form="cells")
    assert read(tmp_path / "table.csv") == ModalTable.from_cells(cells)


def test_no_text_is_a_formula(tmp_path):
    write_results(
        tmp_path / "out.csv", {"=unit": ["=1+1", "b"], "label": np.array(["@a", "-1"]), "score": [-1.5, 2.0]}
    )
    with (tmp_path / "out.csv").open() as stream:
        assert list(csv.reader(stream)) == [
            ["'=unit", "label", "score"],
            ["'=1+1", "'@a", "-1.5"],
            ["b", "-1", "2.0"],
        ]


def test_a_refused_write_leaves_the_file(tmp_path):
    path, table = tmp_path / "table.csv", ModalTable.from_points([[1, 2]], variables=["lower", "upper"])
    path.write_text("kept")
    with pytest.raises(InputError, match="long form"):
        write(table, path, form="cells")
    with pytest.raises(InputError, match=r"\.parquet"):
        write(table, tmp_path / "table.doc")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["kept"]
