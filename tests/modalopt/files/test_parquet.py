"""Folders of Parquet files, their partitions and schemas, and pandas' index."""

import datetime as dt
from decimal import Decimal

import pandas as pd
import polars as pl
import pytest

from modalopt.files.aggregation import aggregate
from modalopt.files.labels import read_labels
from modalopt.files.reading import read
from modalopt.files.rows import sources
from modalopt_solvers.errors import InputError


def save(path, **columns):
    path.parent.mkdir(parents=True, exist_ok=True)
    frame = pl.DataFrame(columns)
    frame.write_csv(path) if path.suffix == ".csv" else frame.write_parquet(path)


def groups(source, by="k", **options):
    table = aggregate(source, by, "x", binning="distinct", **options)
    return {unit: table[[unit], ["x"]].columns[0].lower.tolist() for unit in table.units}


def test_folders_above_the_named_one_give_no_keys(tmp_path):
    folder = tmp_path / "year=2024" / "k=z"
    save(folder / "a.parquet", year=[2019, 2020], x=[1, 2])
    for source in (folder, folder / "a.parquet", folder / "*.parquet", tmp_path):
        assert groups(source, "year") == {"2019": [1], "2020": [2]}
    for source in (folder, folder / "a.parquet", folder / "*.parquet"):
        with pytest.raises(InputError, match=r"no column 'k'.*name the folder above"):
            groups(source)
    assert groups(folder.parent) == groups(folder.parent / "*" / "*.parquet") == {"z": [1, 2]}


def test_partition_keys_are_text(tmp_path):
    for x, key in enumerate(["007", "7", "8.0", "a%2Fb", "__HIVE_DEFAULT_PARTITION__"]):
        save(tmp_path / f"k={key}" / "part.parquet", x=[x])
    skipped = {}
    assert groups(tmp_path, skipped=skipped) == {"007": [0], "7": [1], "8.0": [2], "a/b": [3]}
    assert skipped == {"missing k": 1}


def test_a_partition_as_a_value(tmp_path):
    save(tmp_path / "x=2.125" / "part.parquet", k=["a", "b"])
    assert groups(tmp_path, decimal=",") == {"a": [2.125], "b": [2.125]}


@pytest.mark.parametrize(("suffix", "pattern"), [("parquet", ""), ("parquet", "**/*"), ("csv", "**/*.csv")])
def test_hidden_and_temporary_files_are_skipped(tmp_path, suffix, pattern):
    folder = tmp_path / ".cache" / "_data"
    save(folder / "_day=1" / f"a.{suffix}", k=["a"], x=[1])
    for hidden in ("_temporary/0/a", ".trash/a", "_day=1/._a", "__MACOSX/a"):
        save(folder / f"{hidden}.{suffix}", k=["a"], x=[2])
    (folder / "_SUCCESS").touch()
    assert groups(folder / pattern) == {"a": [1]}
    assert groups(folder / "_temp*" / "*" / "*") == groups(folder / f".trash/a.{suffix}") == {"a": [2]}


def test_a_csv_may_start_with_an_underscore(tmp_path):
    save(tmp_path / "_a.csv", k=["a"], x=[1])
    save(tmp_path / "b.csv", k=["a"], x=[2])
    assert groups(tmp_path / "*.csv") == {"a": [1, 2]}


def test_a_delta_table_is_refused(tmp_path):
    save(tmp_path / "a.parquet", k=["a"], x=[1])
    (tmp_path / "_delta_log").mkdir()
    with pytest.raises(InputError, match="scan_delta"):
        groups(tmp_path)


@pytest.mark.parametrize("budget", [2**30, 1])
@pytest.mark.parametrize(
    ("one", "other", "name"),
    [
        (pl.Series([7], dtype=pl.Int8), pl.Series([7], dtype=pl.UInt64), "7"),
        (pl.Series([10**16]), pl.Series([1e16]), str(10**16)),
        (pl.Series([0.1], dtype=pl.Float32), pl.Series([0.1]), "0.1"),
        (pl.Series([Decimal("7.00")]), pl.Series([Decimal("7")]), "7"),
        (pl.Series(["007"], dtype=pl.Categorical), pl.Series(["007"]), "007"),
        (pl.Series(["a"], dtype=pl.Enum(["a"])), pl.Series(["a"], dtype=pl.Enum(["b", "a"])), "a"),
        (pl.Series([dt.date(2024, 1, 2)]), pl.Series([dt.datetime(2024, 1, 2)]), "2024-01-02"),
    ],
)
def test_schemas_may_differ_harmlessly(tmp_path, monkeypatch, one, other, name, budget):
    monkeypatch.setattr(sources, "MEMORY_BYTES", budget)
    save(tmp_path / "a.parquet", k=one, x=pl.Series([1], dtype=pl.Int16))
    save(tmp_path / "b.parquet", extra=[[1]], x=[2.5], k=other)
    save(tmp_path / "c.parquet", k=[None], x=[None])
    save(tmp_path / "d.parquet", k=one.clear(), x=pl.Series(dtype=pl.String))
    assert groups(tmp_path) == {name: [1, 2.5]}


def test_a_float_key_in_one_file_does_not_round_those_of_another(tmp_path):
    save(tmp_path / "a.parquet", k=[2**53, 2**53 + 1], x=[1, 2])
    save(tmp_path / "b.parquet", k=[1.0], x=[3])
    assert groups(tmp_path) == {"1": [3], str(2**53): [1], str(2**53 + 1): [2]}


def test_a_blank_category_in_one_file(tmp_path):
    save(tmp_path / "a.parquet", k=pl.Series(["a"], dtype=pl.Categorical), x=[1])
    save(tmp_path / "b.parquet", k=pl.Series(["a", ""], dtype=pl.Categorical), x=[2, 3])
    assert groups(tmp_path) == {"a": [1, 2]}


def test_errors_name_the_file(tmp_path):
    save(tmp_path / "a.parquet", k=["a"], x=[1])
    save(tmp_path / "b.parquet", k=["a", "a"], x=["1", "2o"])
    with pytest.raises(InputError, match=r"b\.parquet, row 2, column 'x'"):
        groups(tmp_path)
    save(tmp_path / "b.parquet", k=["a"], y=[1])
    with pytest.raises(InputError, match=r"b\.parquet has no column 'x'"):
        groups(tmp_path)


@pytest.mark.parametrize("stored", [None, True])
@pytest.mark.parametrize(
    "index",
    [
        pd.Index(["b", "a"], name="city"),
        pd.Index(["b", "a"]),
        pd.Index([5, 3], name="id"),
        pd.Index([5, 3], name="x"),
        pd.RangeIndex(2),
        pd.RangeIndex(2, name="id"),
        pd.RangeIndex(9, 3, -3, name="unit"),
        pd.RangeIndex(4, 6),
        pd.MultiIndex.from_tuples([("a", 1), ("b", 1)], names=["city", "year"]),
        pd.CategoricalIndex(["b", "a"], name="city"),
        pd.date_range("2024-01-01", periods=2, freq="12h", name="day"),
        pd.date_range("2024-01-01", periods=2, tz="Europe/Oslo", name="day"),
        pd.period_range("2024-01", periods=2, freq="M", name="month"),
        pd.interval_range(0, 2, name="id"),
    ],
)
def test_a_pandas_index_reads_as_in_the_frame(tmp_path, index, stored):
    pytest.importorskip("pyarrow")
    frame, path = pd.DataFrame({"kind": ["p", "q"], "x": [1.5, 2.5]}, index=index), tmp_path / "a.parquet"
    frame.to_parquet(path, index=stored)
    table = read(frame)
    assert read(path) == table
    if by := [name for name in index.names if name]:
        assert groups(path, by) == groups(frame, by)
    if index.name in ("city", "id", "unit"):
        assert table.units == tuple(map(str, index))
        frame[["kind"]].to_parquet(path, index=stored)
        assert read_labels(path, table).tolist() == ["p", "q"]


def test_a_range_index_across_batches(tmp_path, monkeypatch):
    pytest.importorskip("pyarrow")
    monkeypatch.setattr(sources, "_BATCH_ROWS", 2)
    monkeypatch.setattr(sources.streams, "_SMALL_FILE_BYTES", 0)
    frame = pd.DataFrame({"x": range(7)}, index=pd.RangeIndex(10, 17, name="k"))
    frame.to_parquet(tmp_path / "a.parquet", row_group_size=3)
    assert groups(tmp_path) == {str(10 + x): [x] for x in range(7)}
