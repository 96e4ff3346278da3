"""Commands on a file of pupils, whose units are schools."""

import html
import re
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import modalopt as mo

RECIPE = "--by school --values maths --values weight"


def pupils(seed, schools):
    """Odd schools differ from even ones in their spread alone, so no single pupil tells which one it is."""
    rng, school = np.random.default_rng(seed), np.repeat(schools, 60)
    return pl.DataFrame(
        {
            "school": school,
            "kind": np.where(school % 2, "mixed", "even"),
            "town": school // 4,
            "maths": rng.normal(50, 4 + 10 * (school % 2)),
            "weight": rng.normal(40, 3, len(school)),
            "copies": rng.integers(1, 3, len(school)),
        }
    )


@pytest.fixture(autouse=True)
def files(run):
    pupils(0, range(16)).write_csv("pupils.csv")
    pupils(1, range(100, 104)).drop("kind", "town").write_csv("new.csv")


def test_a_model_of_schools_labels_schools(run):
    fit = run(
        f"discriminant pupils.csv {RECIPE} --bins 6 --labels kind --cv 2 --groups town --save m.npz --json"
    )
    assert (fit["status"], fit["cv_accuracy"], fit["recipe"]["bins"]) == ("optimal", 1, 6)
    run(f"aggregate new.csv {RECIPE} --bins 6 -o long.csv")
    run(f"aggregate new.csv {RECIPE} --bins 6 -o cells.csv --form cells")
    pl.read_csv("new.csv").write_parquet("new.parquet")
    pl.read_csv("new.csv").rename({"school": "id"}).write_csv("renamed.csv")
    for source in ("new.csv", "new.parquet", "long.csv", "cells.csv", "renamed.csv --by id"):
        predicted = run(f"predict m.npz {source} --json")
        assert predicted["units"] == ["100", "101", "102", "103"]
        assert predicted["labels"] == ["even", "mixed"] * 2
    assert run("predict m.npz new.csv --json")["recipe"] == fit["recipe"]


def test_commands_give_what_they_give_on_the_aggregated_table(run):
    recipe = f"{RECIPE} --weight copies --binning equal-width --bins 4 --min-rows 5"
    made = run(f"aggregate pupils.csv {recipe} -o schools.csv --json")
    raw, table = run(f"describe pupils.csv {recipe} --json"), run("describe schools.csv --json")
    assert raw == table | {key: made[key] for key in ("recipe", "distances", "skipped", "reading")}
    clustered = run(f"cluster pupils.csv {recipe} -k 2 --save m.npz --json")
    assert clustered["value"] == run("cluster schools.csv -k 2 --json")["value"]
    assert run("predict m.npz pupils.csv --json")["labels"] == clustered["labels"]


def test_aggregate_tells_how_far_the_cells_are_from_their_rows(run):
    Path("rows.csv").write_text("g,x\na,0\na,1\nb,5\nc,7\n")
    line = "aggregate rows.csv --by g --values x -o t.csv"
    # Two atoms at 0 and 1 have the deviation 1/2, and lie 12^-1/2 from the uniform law between them.
    found = run(f"{line} --binning interval --json")["distances"]
    assert found == {"x": {"median": 0, "largest": pytest.approx(3**-0.5), "unit": "a"}}
    assert re.search(r"x +0\.000 +0\.577 +a", run(f"{line} --binning interval"))
    assert run(f"{line} --edges 0 9 --json")["distances"]["x"]["largest"] is None


def test_a_model_without_a_recipe_refuses_pupils(run):
    run(f"aggregate pupils.csv {RECIPE} --label kind -o schools.csv")
    run("discriminant schools.csv --labels kind --save m.npz")
    pl.read_csv("new.csv").drop("school").write_csv("nameless.csv")
    assert re.search("--by.*--allow-points", run("predict m.npz nameless.csv", 2))
    assert len(run("predict m.npz nameless.csv --allow-points --json")["units"]) == 240
    assert run("predict m.npz new.csv --by school --json")["labels"] == ["even", "mixed"] * 2


def test_rows_that_do_not_fit_the_recipe_are_refused(run):
    run(f"cluster pupils.csv {RECIPE} --min-rows 2 -k 2 --save m.npz")
    new = pl.read_csv("new.csv")
    new.drop("school").write_csv("nameless.csv")
    assert re.search("no column 'school'.*--allow-points", run("predict m.npz nameless.csv", 2))
    new.group_by("school").mean().write_csv("means.csv")
    assert "--allow-points" in run("predict m.npz means.csv --min-rows 1", 2)
    new.with_columns(maths=pl.when(pl.col("school") != 101).then("maths")).write_csv("gaps.csv")
    assert "Unit '101', variable 'maths'" in run("predict m.npz gaps.csv", 2)
    kept = run("predict m.npz gaps.csv --drop-incomplete --json")
    assert kept["units"] == ["100", "102", "103"] and kept["skipped"]["incomplete unit"] == 60


@pytest.mark.parametrize(
    ("options", "message"),
    [("--by school", "--values"), ("--bins 3", "--by"), (f"{RECIPE} --unit school", "--unit is for a table")],
)
def test_half_a_recipe_is_refused(run, options, message):
    assert message in run(f"describe pupils.csv {options}", 2)


@pytest.mark.parametrize(
    "line",
    [
        "discriminant pupils.csv --labels kind --cv 2 --groups town --bins 5 --weight copies --min-rows 3",
        "cluster pupils.csv -k 2 --edges -100 -0.00001 40 50.5 60 200 --drop-incomplete",
    ],
)
def test_a_reports_own_command_verifies_it(run, line):
    run(f"{line} {RECIPE} --certificate p.npz --report page.html")
    command = re.search("<pre><code>modalopt (.*)</code>", Path("page.html").read_text())[1]
    assert run(f"{html.unescape(command)} --json")["valid"]
    pupils(2, range(16)).write_csv("pupils.csv")
    assert not run(f"{html.unescape(command)} --json", 1)["valid"]


def test_a_model_from_python_has_its_recipe_too(run):
    table = mo.aggregate("pupils.csv", "school", "maths", label="kind")
    mo.WassersteinDiscriminant().fit(table, "kind").model_.save("m.npz")
    assert run("predict m.npz new.csv --json")["labels"] == ["even", "mixed"] * 2
