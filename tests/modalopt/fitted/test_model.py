"""The recipe goes from `aggregate` through tables into models, which apply it to new rows."""

import copy
import pickle
from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import modalopt as mo
from modalopt.data.points import is_points
from modalopt.fitted.model import MODEL_VERSION
from modalopt_solvers import archive

EDGES = (-50.0, 0.0, 5.0, 50.0)


def rows_of(seed, units):
    rng, unit = np.random.default_rng(seed), np.repeat(units, 30)
    x, y = rng.normal(6 * (unit % 2), size=(2, len(unit)))
    return pl.DataFrame({"unit": unit, "kind": unit % 2, "x": x, "y": y})


@pytest.fixture(scope="module")
def table():
    return mo.aggregate(
        rows_of(0, range(12)), "unit", ["x", "y"], 5, edges={"y": EDGES}, min_rows=3, label="kind"
    )


@pytest.fixture(params=["discriminant", "kmeans"])
def fit(request, tmp_path):
    """Fits a model, and gives it back as it is read from its file."""

    def fit(table):
        estimator = (
            mo.WassersteinDiscriminant() if request.param == "discriminant" else mo.WassersteinKMeans(2)
        )
        estimator.fit(table, np.arange(len(table)) % 2).model_.save(tmp_path / "model.npz")
        return mo.load_model(tmp_path / "model.npz")

    return fit


def test_the_recipe_follows_a_selection(table):
    part = table[[7, 2], ["y"]]
    assert part.recipe == replace(table.recipe, values=("y",))
    assert part.aggregation.distances.tolist() == table.aggregation.distances[[7, 2], 1:].tolist()
    assert table[:, "x"].recipe.edges == {}
    assert mo.aggregate(rows_of(0, range(12)), **part.recipe.options())[[7, 2]].columns == part.columns
    for same in (pickle.loads(pickle.dumps(table)), copy.deepcopy(table), replace(table, annotations={})):
        assert same[:3].recipe == replace(same).recipe == table.recipe


def test_the_recipe_is_dropped_with_the_cells_and_is_no_part_of_equality(table):
    for changed in (mo.standardize(table), mo.simplify(table, 2)[0], table[:, ["x", "x"]]):
        assert changed.recipe is None and changed[0, 0].error == 0
    assert mo.read(mo.to_pandas(table)) == table


def test_a_model_applies_its_recipe_to_raw_rows(table, fit):
    model, new = fit(table), rows_of(1, [23, 20, 21]).drop("kind")
    grouped = mo.aggregate(new, "unit", ["x", "y"], 5, edges={"y": EDGES})
    assert model.recipe == table.recipe and model.aggregate(new) == grouped
    assert model.predict(new).tolist() == model.predict(table[[0, 1, 1]]).tolist()
    assert model.aggregate(new, binning="interval") == mo.aggregate(
        new, "unit", ["x", "y"], binning="interval"
    )


def test_renamed_variables_still_come_from_their_columns(table, fit):
    model, new = fit(replace(table, variables=("y", "x"))), rows_of(1, [20, 21])
    assert model.aggregate(new)[:, "y"].columns == mo.aggregate(new, "unit", "x", 5).columns


def test_predictions_from_raw_rows_skip_no_unit_unseen(table, fit):
    model, new = fit(table), rows_of(1, [20, 21, 22])[28:]
    with pytest.raises(mo.InputError, match="group under 3 rows"):
        model.predict(new)
    assert model.aggregate(new).units == ("21", "22")


def test_a_model_without_a_recipe_refuses_raw_rows(table, fit):
    with pytest.raises(mo.InputError, match="no recipe"):
        fit(mo.standardize(table)).predict(rows_of(1, [20]))


def test_points_are_refused_only_by_a_model_of_distributions(table, fit):
    means = np.column_stack([column.means() for column in table.columns])
    points, model = mo.ModalTable.from_points(means, variables=["x", "y"]), fit(table)
    for method in filter(None, (model.predict, model.transform, getattr(model, "decision", None))):
        with pytest.raises(mo.InputError, match=r"aggregate.*allow_points=True"):
            method(points)
        assert len(method(points, allow_points=True)) == 12
    assert model.predict(points, allow_points=True).tolist() == model.predict(table).tolist()
    assert len(set(fit(points).predict(points))) == 2


def test_single_rows_are_points_in_any_number_of_bins(fit):
    single = mo.aggregate(rows_of(0, range(12)).gather_every(30), "unit", ["x", "y"])
    assert is_points(single.columns) and len(set(fit(single).predict(single))) == 2
    assert not is_points([mo.Distribution.discrete([0, 1]).column])


@pytest.mark.parametrize(
    "damage",
    [{"bins": 0}, {"by": []}, {"binning": 3}, {"values": ["y"]}, {"edges": {"y": [1, 0]}}, {"encoding": "x"}],
)
def test_a_damaged_recipe_is_refused(table, fit, tmp_path, damage):
    fit(table)
    header, arrays = archive.load(tmp_path / "model.npz", "model", MODEL_VERSION)
    header["recipe"] |= damage
    archive.save(tmp_path / "model.npz", "model", MODEL_VERSION, header, arrays)
    with pytest.raises(mo.InputError, match="damaged model"):
        mo.load_model(tmp_path / "model.npz")
