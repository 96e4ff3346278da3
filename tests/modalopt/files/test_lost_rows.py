"""No row is lost, and no unit is split, on the way from several files to one table."""

import polars as pl
import pytest

import modalopt as mo


def test_a_linked_partition_is_read_and_one_with_no_suffix_is_named(tmp_path):
    for folder, value in ((tmp_path / "set" / "part=1", 1), (tmp_path / "elsewhere", 100)):
        folder.mkdir(parents=True)
        pl.DataFrame({"key": ["a"], "x": [value]}).write_parquet(folder / "rows.parquet")
    (tmp_path / "set" / "part=2").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "set" / "README").write_text("Two parts.")
    assert mo.aggregate(tmp_path / "set", "key", "x")[0, 0].mean() == pytest.approx(50.5)
    (tmp_path / "elsewhere" / "rows.parquet").rename(tmp_path / "elsewhere" / "000000_0")
    with pytest.raises(mo.InputError, match="000000_0 is a Parquet file"):
        mo.aggregate(tmp_path / "set", "key", "x")


def test_a_key_that_one_file_writes_as_a_float_is_refused(tmp_path):
    (tmp_path / "january.csv").write_text("key,x\n1,5\n2,6\n")
    (tmp_path / "february.csv").write_text("key,x\n1.0,7\n,8\n")
    with pytest.raises(mo.InputError, match=r"both the key '1\.0' and the key '1'"):
        mo.aggregate(tmp_path / "*.csv", "key", "x")
