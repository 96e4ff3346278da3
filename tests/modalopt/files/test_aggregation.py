import os
import time

import numpy as np
import pandas as pd
import polars as pl
import pytest

from modalopt.data.distribution import Distribution
from modalopt.files.aggregation import aggregate
from modalopt.files.rows import sources
from modalopt_solvers.errors import InputError

BY, VALUES = ["shop", "month"], ["x", "y"]


@pytest.fixture(scope="module")
def rows():
    rng, n = np.random.default_rng(0), 2000
    return pd.DataFrame(
        {
            "shop": rng.choice(["007", "NA", "b"], n),
            "month": rng.geometric(0.4, n),
            "x": np.where(rng.random(n) < 0.02, np.nan, rng.normal(size=n)),
            "y": rng.integers(6, size=n),
            "copies": rng.integers(4, size=n),
            "share": rng.random(n),
        }
    )


def histogram(values, bins):
    counts, edges = np.histogram(values, bins)
    constant = np.ptp(values) == 0 and isinstance(bins, int)
    return Distribution.point(values[0]) if constant else Distribution.histogram(edges, counts)


MODES = [
    ({"bins": 7}, lambda v: Distribution.histogram(np.quantile(v, np.linspace(0, 1, 8)), np.ones(7))),
    ({"binning": "equal-width", "bins": 5}, lambda v: histogram(v, 5)),
    ({"edges": [-9, 0, 2, 5]}, lambda v: histogram(v, [-9, 0, 2, 5])),
    ({"binning": "interval"}, lambda v: Distribution.interval(v.min(), v.max())),
    ({"binning": "distinct"}, lambda v: Distribution.discrete(*np.unique(v, return_counts=True))),
]


@pytest.mark.parametrize(("options", "expected"), MODES)
def test_bins_equal_numpys(rows, options, expected):
    table, groups = aggregate(rows, BY, VALUES, **options), rows.dropna().groupby(BY)
    assert table.units == tuple(f"{shop}_{month}" for (shop, month), _ in groups)
    for i, (_, group) in enumerate(groups):
        for name in VALUES:
            assert table[i, name] == expected(group[name].to_numpy())


@pytest.mark.parametrize("options", [options for options, _ in MODES])
def test_a_weight_repeats_its_row(rows, options):
    weighted = aggregate(rows, BY, VALUES, weight="copies", **options)
    repeated = aggregate(rows.loc[rows.index.repeat(rows.copies)], BY, VALUES, **options)
    assert weighted == repeated


def test_equal_fractional_weights_change_nothing(rows):
    weighted, plain = aggregate(rows.assign(w=0.125), BY, "x", weight="w"), aggregate(rows, BY, "x")
    np.testing.assert_allclose(weighted.columns[0].upper, plain.columns[0].upper, atol=1e-12)


@pytest.mark.parametrize("budget", [2**30, 40_000])
def test_every_source_gives_the_same_table(rows, tmp_path, monkeypatch, budget):
    monkeypatch.setattr(sources, "MEMORY_BYTES", budget)
    monkeypatch.setattr(sources, "_BATCH_ROWS", 300)
    frame = pl.DataFrame(rows.to_dict("list"))
    for name in ("rows.csv", "rows.csv.gz", "rows.zip"):
        rows.to_csv(tmp_path / name, index=False)
    rows.to_csv(tmp_path / "german.txt", sep=";", decimal=",")
    for k, part in enumerate(frame.iter_slices(700)):
        part.write_parquet(tmp_path / f"part{k}.parquet")
    paths = [tmp_path / name for name in ("rows.csv", "rows.csv.gz", "rows.zip", "german.txt", "*.parquet")]
    categories = frame.with_columns(pl.col("shop").cast(pl.Categorical)).lazy()
    expected = aggregate(rows, BY, VALUES, weight="share", label="shop")
    for source in (*paths, tmp_path, frame, categories, rows.set_index("shop"), rows[::-1]):
        assert aggregate(source, BY, VALUES, weight="share", label="shop") == expected


def test_skipped_rows_are_counted_once():
    frame = pl.DataFrame(
        {
            "g": ["a", "a", None, "a", "a", "a", "b"],
            "x": [1, 2, None, None, np.inf, 3, 4],
            "w": [1, 1, 1, 1, 1, 0, 9],
        },
        strict=False,
    )
    skipped = {}
    table = aggregate(frame, "g", "x", 1, weight="w", min_rows=2, skipped=skipped)
    assert (table.units, table[0, 0], table.annotations) == (("a",), Distribution.interval(1, 2), {})
    assert skipped == dict.fromkeys(
        ["missing g", "missing x", "infinite x", "zero w", "group under 2 rows"], 1
    )


@pytest.mark.parametrize(
    ("keys", "units"),
    [
        ({"a": ["x_y", "x"], "b": ["z", "y_z"]}, ('x_"y_z"', '"x_y"_z')),
        ({"a": [2**62, -(2**62)], "b": [True, False]}, (f"{-(2**62)}_false", f"{2**62}_true")),
        ({"a": [10.0, 2.5]}, ("2.5", "10")),
        ({"a": [0.0, -0.0]}, ("0",)),
        ({"a": ["7", "007"]}, ("007", "7")),
        ({"a": [60_000, 0], "b": [0, 60_000], "c": [-5, 60_000]}, ("0_60000_60000", "60000_0_-5")),
    ],
)
def test_unit_names(keys, units):
    assert aggregate(pl.DataFrame({**keys, "x": [1, 2]}), list(keys), "x").units == units


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("g,x\na,1\na,2o", {}, "row 3, column 'x': '2o'"),
        ("g,x\na,1\na,2\na,2,5", {}, "more fields"),
        ("g,x\na,1\na,2\nTotal,3", {}, "column sums"),
        ("g,y\na,1", {}, "no column 'x'"),
        ("g,x\na,NA", {}, "no usable row; 1 with missing x"),
        ("g,x\n", {}, "no usable row"),
        ("g,x,k\na,1,p\na,2,q", {"label": "k"}, "Unit 'a' has both 'p' and 'q'"),
        ("g,x,w\na,1,-1", {"weight": "w"}, "negative"),
        ("g,x\na,5", {"edges": {"x": [0, 1]}}, "Widen the edges"),
        ("g,x\na,5", {"edges": [1, 0]}, "increasing"),
        ("g,x\na,5", {"min_rows": 2}, "the largest has 1"),
        ("g,x\na,5", {"bins": 0}, "at least 1"),
        ("g,x\na,5", {"bins": 10**12}, "limit"),
    ],
)
def test_errors_name_the_cause(tmp_path, text, options, message):
    (tmp_path / "rows.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        aggregate(tmp_path / "rows.csv", "g", "x", **options)


def test_dask_equals_local_even_if_a_worker_is_lost(rows, tmp_path):
    distributed, dd = pytest.importorskip("distributed"), pytest.importorskip("dask.dataframe")
    options, local, remote = {"weight": "share", "label": "shop", "min_rows": 3}, {}, {}
    expected = aggregate(rows, BY, VALUES, skipped=local, **options)
    marker = tmp_path / "lost"

    def lose_a_worker(partition, partition_info=None):

        if partition_info["number"] == 4 and not marker.exists():
            marker.touch()
            time.sleep(0.2)
            os._exit(1)
        return partition

    with (
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False},
            local_directory=tmp_path,
        ) as cluster,
        distributed.Client(cluster),
    ):
        frame = dd.from_pandas(rows, npartitions=6)
        assert aggregate(frame, BY, VALUES, skipped=remote, **options) == expected
        assert remote == local
        assert (
            aggregate(frame.map_partitions(lose_a_worker, meta=frame._meta), BY, VALUES, **options)
            == expected
        )
    assert marker.exists()
