"""A masked entry is missing, whatever number lies under the mask."""

import numpy as np
import pytest

import modalopt as mo

X = np.random.default_rng(0).normal(size=(8, 2))
LABELS = np.arange(8) % 2
TABLE = mo.ModalTable.from_points(X)
CALLS = {
    "points": lambda hide: mo.ModalTable.from_points(hide(X)),
    "intervals": lambda hide: mo.ModalTable.from_intervals(X, hide(X + 1)),
    "quantiles": lambda hide: mo.ModalTable.from_quantiles(hide(np.sort(X)[:, None]), [0, 1]),
    "atoms": lambda hide: mo.Distribution.discrete(hide(X[:, 0])),
    "samples": lambda hide: mo.Distribution.from_samples(hide(X[:, 0])),
    "labels": lambda hide: mo.DiscriminantProblem(TABLE, hide(LABELS)),
    "text labels": lambda hide: mo.DiscriminantProblem(TABLE, hide(np.array(list("abababab")))),
    "weights": lambda hide: mo.DiscriminantProblem(TABLE, LABELS, weights=hide(LABELS + 1)),
    "matrix": lambda hide: mo.FractionalProblem(hide(np.eye(2)), np.eye(2)),
    "fit": lambda hide: mo.WassersteinDiscriminant().fit(hide(X), LABELS),
    "fit labels": lambda hide: mo.WassersteinDiscriminant().fit(X, hide(LABELS)),
    "fit response": lambda hide: mo.WassersteinRegression().fit(X, hide(X[:, 0] ** 2)),
    "predict": lambda hide: mo.WassersteinDiscriminant().fit(X, LABELS).predict(hide(X)),
}


def without_the_first(values):
    return np.ma.array(values, mask=np.arange(values.size).reshape(values.shape) == 0)


@pytest.mark.parametrize("name", CALLS)
def test_a_masked_entry_is_refused_and_an_empty_mask_is_not(name):
    CALLS[name](np.ma.array)
    with pytest.raises(mo.InputError, match=r"(?i)nan|missing|no label"):
        CALLS[name](without_the_first)
