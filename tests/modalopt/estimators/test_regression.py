import pickle

import numpy as np
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import cross_val_score

import modalopt as mo
from rationals import awkward_table


def test_numbers_give_linear_regression():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(30, 3))
    y = x @ [1, -2, 0.5] + rng.normal(size=30)
    ours, theirs = mo.WassersteinRegression().fit(x, y), LinearRegression().fit(x, y)
    assert ours.predict(x) == pytest.approx(theirs.predict(x))
    assert ours.coef_[:3] - ours.coef_[3:] == pytest.approx(theirs.coef_)
    assert [ours.fit_index_, ours.score(x, y)] == pytest.approx([theirs.score(x, y)] * 2)


def test_tables_are_predicted_by_name_and_cross_validated():
    table = awkward_table("ragged", n=12, p=3)
    x, y = table[:, :2], table[:, 2]
    fitted = pickle.loads(pickle.dumps(mo.WassersteinRegression().fit(x, y)))
    assert fitted.predict(x[:, ::-1]) == fitted.predict(x)
    assert fitted.score(x, y) == pytest.approx(fitted.fit_index_)
    assert mo.WassersteinRegression().fit(table, "x3").score(table, "x3") == pytest.approx(fitted.fit_index_)
    assert mo.verify(fitted.certificate_, x, y)
    assert np.all(cross_val_score(mo.WassersteinRegression(), x, y, cv=2, error_score="raise") < 1)
    with pytest.raises(mo.InputError, match="lacks 'x2'"):
        fitted.predict(x[:, 0])
    with pytest.raises(mo.ModaloptError, match="not fitted"):
        mo.WassersteinRegression().predict(x)
