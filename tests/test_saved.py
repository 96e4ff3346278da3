"""Files that earlier releases wrote open whole. `saved/write.py` makes those of the present version."""

from pathlib import Path

import numpy as np
import pytest

import modalopt as mo

SAVED = Path(__file__).with_name("saved")
VALUES = {
    "directions": 5,
    "faces": 5,
    "hyperplanes": 5,
    "kmeans": 546 / 9,
    "subsets": 1,
    "barycenter": 101 + 4 * 0.5**2,
    "assignment": 100 + 1,
}


@pytest.mark.parametrize("path", sorted(SAVED.glob("certificate-*.npz")), ids=lambda path: path.stem)
def test_certificates(path):
    name = path.stem.split("-")[-1]
    verdict = mo.verify(path, exact=True)
    assert verdict.valid
    if name == "bundle":
        assert mo.verify(path, mo.read(SAVED / "table-1.csv"), "class").valid and len(verdict.parts) > 2
    else:
        assert verdict.value == pytest.approx(VALUES[name])


@pytest.mark.parametrize("path", sorted(SAVED.glob("model-*.npz")), ids=lambda path: path.stem)
def test_models(path):
    table = mo.read(SAVED / "table-1.csv")
    predicted = mo.load_model(path).predict(table)
    assert len(set(predicted)) == len(set(zip(predicted, table.annotations["class"], strict=True))) == 3


@pytest.mark.parametrize("path", sorted(SAVED.glob("table-*")), ids=lambda path: path.name)
def test_tables(path):
    table = mo.read(path)
    assert table.shape == (12, 2) and table.units[:2] == ("=1+1", "007")
    assert table.annotations["class"] == tuple("abc" * 4)
    assert np.array_equal(table[11, "x2"].upper, [22, 25]) and table == mo.read(SAVED / "table-1.csv")
