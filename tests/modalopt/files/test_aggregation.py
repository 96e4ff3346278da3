import os
import time

import numpy as np
import pandas as pd
import polars as pl
import pytest

from modalopt.data.distribution import Distribution
from modalopt.files.aggregation import aggregate
from modalopt.files.rows import sources
from modalopt.geometry.distances import distance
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
    ).query("month < 8")


def histogram(values, bins):
    counts, edges = np.histogram(values, bins)
    constant = np.ptp(values) == 0 and isinstance(bins, int)
    return Distribution.point(values[0]) if constant else Distribution.histogram(edges, counts)


MODES = [
    (
        {"binning": "equal-weight", "bins": 7},
        lambda v: Distribution.histogram(np.quantile(v, np.linspace(0, 1, 8)), np.ones(7)),
    ),
    ({"binning": "equal-width", "bins": 5}, lambda v: histogram(v, 5)),
    ({"edges": [-9, 0, 2, 5]}, lambda v: histogram(v, [-9, 0, 2, 5])),
    ({"binning": "interval"}, lambda v: Distribution.interval(v.min(), v.max())),
    ({"binning": "distinct"}, lambda v: Distribution.discrete(*np.unique(v, return_counts=True))),
]


@pytest.mark.parametrize(("options", "expected"), MODES)
def test_bins_equal_numpys(rows, options, expected):
    table, groups = aggregate(rows, BY, VALUES, **options), rows.groupby(BY)
    assert table.units == tuple(f"{shop}_{month}" for (shop, month), _ in groups)
    for i, (_, group) in enumerate(groups):
        for name in VALUES:
            assert table[i, name] == expected(group[name].dropna().to_numpy())


@pytest.mark.parametrize("options", [{}, *(options for options, _ in MODES)])
@pytest.mark.parametrize("weight", [None, "share"])
def test_each_cell_knows_its_distance_from_its_rows(rows, options, weight):
    table = aggregate(rows, BY, VALUES, weight=weight, **options)
    for i, (_, group) in enumerate(rows.groupby(BY)):
        for j, name in enumerate(VALUES):
            present = group.dropna(subset=name)
            exact = Distribution.discrete(present[name], present[weight] if weight else None)
            moved = distance(table[i, j], exact)
            assert table.aggregation.counts[i, j] == len(present)
            assert table[i, j].error == table.aggregation.distances[i, j] == pytest.approx(moved, abs=1e-7)
            assert table.aggregation.stds[i, j] == pytest.approx(exact.std(), abs=1e-12)


@pytest.mark.parametrize("options", [{}, *(options for options, _ in MODES)])
def test_a_weight_repeats_its_row(rows, options):
    weighted = aggregate(rows, BY, VALUES, weight="copies", **options)
    repeated = aggregate(rows.loc[rows.index.repeat(rows.copies)], BY, VALUES, **options)
    assert weighted == repeated


def test_equal_fractional_weights_change_nothing(rows):
    weighted = aggregate(rows.assign(w=0.125), BY, "x", weight="w", binning="equal-weight")
    plain = aggregate(rows, BY, "x", binning="equal-weight")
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
    table = aggregate(frame, "g", "x", binning="interval", weight="w", min_rows=2, skipped=skipped)
    assert (table.units, table[0, 0], table.annotations) == (("a",), Distribution.interval(1, 2), {})
    assert skipped == dict.fromkeys(
        ["missing g", "missing x", "infinite x", "zero w", "group under 2 rows"], 1
    )


PATIENTS = pl.DataFrame(
    {
        "patient": ["a"] * 4 + ["b"] * 3 + ["c"],
        "pulse": [3.6, 20, 21.4, 25, 1, 2, 3, 7],
        "sparse": [1, None, None, None, 4, 5, float("inf"), None],
        "ward": ["north", None, "", "north", None, None, None, "south"],
    },
    strict=False,
)


def test_a_missing_value_leaves_its_row_in_the_other_variables():
    skipped = {}
    table = aggregate(PATIENTS, "patient", ["pulse", "sparse"], drop_incomplete=True, skipped=skipped)
    assert table["a", "pulse"].mean() == pytest.approx(17.5, rel=1e-14)
    assert table[:, "pulse"] == aggregate(PATIENTS, "patient", "pulse")[:2]
    assert table.aggregation.counts.tolist() == [[4, 1], [3, 2]]
    assert skipped == {"incomplete unit": 1, "infinite sparse": 1, "missing sparse": 4}


def test_a_missing_label_leaves_its_row_in_the_unit():
    table = aggregate(PATIENTS, "patient", "pulse", label="ward")
    assert table.columns == aggregate(PATIENTS, "patient", "pulse").columns
    assert table.annotations == {"ward": ("north", "", "south")}


@pytest.mark.parametrize("values", [["pulse", "sparse"], ["sparse"]])
def test_a_cell_with_no_value_is_missing(values):
    message = "1 cell is missing, with no value: Unit 'c', variable 'sparse'.*drop_incomplete.*1 of 3 units"
    with pytest.raises(InputError, match=message):
        aggregate(PATIENTS, "patient", values)


def test_a_thin_cell_does_not_slip_past_min_rows():
    options, skipped = {"by": "patient", "values": ["pulse", "sparse"], "min_rows": 2}, {}
    with pytest.raises(
        InputError, match=r"min_rows = 2 values: Unit 'a', variable 'sparse'\. .*1 of 2 units"
    ):
        aggregate(PATIENTS, **options)
    assert aggregate(PATIENTS, **options, drop_incomplete=True, skipped=skipped).units == ("b",)
    assert (skipped["group under 2 rows"], skipped["incomplete unit"]) == (1, 4)
    with pytest.raises(InputError, match="No unit is complete"):
        aggregate(PATIENTS, **options | {"min_rows": 3}, drop_incomplete=True)


def test_parts_with_incomplete_units_join_up(tmp_path, monkeypatch):
    rng, n = np.random.default_rng(1), 3000
    sparse = np.where(rng.random(n) < 0.8, np.nan, rng.random(n))
    frame = pl.DataFrame({"g": rng.integers(300, size=n), "x": rng.random(n), "y": sparse})
    options = {"by": "g", "values": VALUES, "min_rows": 2, "drop_incomplete": True}
    whole = aggregate(frame, **options)
    monkeypatch.setattr(sources, "MEMORY_BYTES", 20_000)
    in_parts = aggregate(frame.lazy(), **options)
    assert 100 < len(whole) < 250 and in_parts == whole
    assert np.array_equal(in_parts.aggregation.distances, whole.aggregation.distances)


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
        ("g,x\na,1e70", {}, "Rescale"),
        ("g,x\na,1e-70", {}, "Rescale"),
        ("g,x,w\na,1,1e308\na,2,1e308", {"weight": "w"}, "overflow"),
        ("g,x\na,5", {"bins": 0}, "at least 1"),
        ("g,x\na,5", {"bins": 10**12}, "limit"),
    ],
)
def test_errors_name_the_cause(tmp_path, text, options, message):
    (tmp_path / "rows.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        aggregate(tmp_path / "rows.csv", "g", "x", **options)


@pytest.mark.parametrize("witness", ["x", "other"])
def test_a_dask_frame_has_one_decimal_mark(witness):
    dd = pytest.importorskip("dask.dataframe")
    frame = pd.DataFrame({"g": list("abcdefgh"), "x": "1.234", "other": "2"})
    frame.loc[7, witness] = "1,5"
    table = aggregate(dd.from_pandas(frame, npartitions=4), "g", "x")
    assert table == aggregate(frame, "g", "x") and table["a", "x"].mean() == 1234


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
