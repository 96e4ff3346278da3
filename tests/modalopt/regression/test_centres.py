"""The check of a model's centres, which a regression and a discriminant share."""

import numpy as np

import modalopt as mo


def test_a_model_verifies_beside_a_variable_that_is_constant_but_for_rounding():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(5_000, 3))
    x[:, 1] = rng.choice([0.3, 0.1 + 0.2], len(x))
    labels, table = x[:, 0] + rng.normal(size=len(x)) > 0, mo.ModalTable.from_points(x)
    regression = mo.WassersteinRegression().fit(x, labels)
    discriminant = mo.WassersteinDiscriminant().fit(x, labels)
    assert mo.verify(regression.certificate_, table, model=regression)
    assert mo.verify(discriminant.certificate_, table, labels, model=discriminant)
