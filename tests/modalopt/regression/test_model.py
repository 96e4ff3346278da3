"""A regression is saved, opened and confirmed as the other fitted models are."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import modalopt as mo
from modalopt.fitted.model import MODEL_VERSION
from modalopt_solvers import archive

RANDOM = np.random.default_rng(0)
ROWS = pl.DataFrame({"unit": np.arange(200) // 20, **{name: RANDOM.normal(size=200) for name in "xyz"}})


@pytest.fixture(scope="module")
def table():
    return mo.aggregate(ROWS, "unit", ["x", "y", "z"], 4)


@pytest.fixture
def saved(table, tmp_path):
    result = mo.RegressionProblem(table, "y").solve()
    result.model.save(tmp_path / "model.npz")
    return result, tmp_path / "model.npz"


def test_it_predicts_the_same_from_its_file_and_from_rows_without_the_response(table, saved):
    result, path = saved
    model = mo.load_model(path)
    assert model.predict(table).columns == result.model.predict(table).columns
    assert model.predict(ROWS.drop("y")).columns == result.model.predict(table).columns


def test_its_file_is_confirmed_only_if_it_holds_the_certified_fit(table, saved):
    result, path = saved
    assert "the model is the certified one" in mo.verify(result.certificate, table, model=path).reason
    replace(result.model, a=result.model.a + 0.01).save(path)
    assert "other coefficients" in mo.verify(result.certificate, table, model=path).reason


@pytest.mark.parametrize(
    "damage",
    [
        {"a": np.ones(3)},
        {"b": -np.ones(2)},
        {"centres": np.full(2, np.nan)},
        {"baseline": np.ones(2)},
        {"response": 1},
        {"fitted_on_points": "no"},
        {"kind": ["regression"]},
    ],
    ids=lambda damage: next(iter(damage)),
)
def test_damage_is_refused(saved, damage):
    _, path = saved
    header, arrays = archive.load(path, "model", MODEL_VERSION)
    (arrays if damage.keys() <= arrays.keys() else header).update(damage)
    archive.save(path, "model", MODEL_VERSION, header, arrays)
    with pytest.raises(mo.InputError, match="damaged model"):
        mo.load_model(path)
