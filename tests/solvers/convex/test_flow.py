from itertools import product

import numpy as np
import pytest

from modalopt_solvers.convex.flow import assign
from modalopt_solvers.errors import InputError


@pytest.mark.parametrize("seed", range(40))
def test_labels_and_prices_match_enumeration(seed):
    rng = np.random.default_rng(seed)
    cost = (rng.integers(0, 4, (7, 3)) if seed % 2 else rng.normal(size=(7, 3))) + np.arange(3.0)
    sizes = rng.multinomial(7, [1 / 3] * 3)
    least, most = np.maximum(sizes - rng.integers(0, 2, 3), 0), sizes + rng.integers(0, 2, 3)
    every = np.array(list(product(range(3), repeat=7)))
    counts = (every[..., None] == np.arange(3)).sum(1)
    allowed = every[((counts >= least) & (counts <= most)).all(1)]
    optimum = cost[np.arange(7), allowed].sum(1).min()

    found = assign(cost, least, most, rng.normal(size=3) if seed % 3 else None)
    assert found.labels.tolist() in allowed.tolist()
    assert cost[np.arange(7), found.labels].sum() == pytest.approx(optimum)
    dual = (cost - found.prices).min(1).sum() + np.minimum(found.prices * least, found.prices * most).sum()
    assert dual == pytest.approx(optimum)


@pytest.mark.parametrize("bounds", [(3, None), (None, 2), (1.5, None), ([1, 1, 1], None), (-1, None)])
def test_impossible_sizes_are_refused(bounds):
    with pytest.raises(InputError, match="_size"):
        assign(np.zeros((5, 2)), *bounds)
