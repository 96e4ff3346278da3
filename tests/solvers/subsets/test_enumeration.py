"""The factorisation of all principal submatrices at once, against their eigenvalues one at a time."""

from itertools import combinations

import numpy as np
import pytest

from modalopt_solvers.checker.subsets import enumeration


@pytest.mark.parametrize("seed", range(48))
def test_the_failures_are_the_indefinite_submatrices(seed, monkeypatch):
    monkeypatch.setattr(enumeration, "SUBSETS_AT_ONCE", [3, 50, 8192][seed % 3])
    rng = np.random.default_rng(seed)
    width, fixed, count = 1 + seed % 2, int(rng.integers(4)), int(rng.integers(2, 11))
    size = int(rng.integers(1, count + 1))
    order = fixed + width * count
    noise = rng.normal(size=(order, order))
    matrix = np.eye(order) * 2.4 * np.sqrt(fixed + width * size) + noise + noise.T

    def is_indefinite(subset):
        kept = [*range(fixed), *(fixed + width * variable + k for variable in subset for k in range(width))]
        return np.linalg.eigvalsh(matrix[np.ix_(kept, kept)])[0] < 0

    with np.errstate(invalid="ignore"):
        batches = list(enumeration.indefinite_subsets(matrix, fixed, width, size))
    found = [tuple(sorted(subset)) for batch in batches for subset in batch.tolist()]
    assert sorted(found) == list(filter(is_indefinite, combinations(range(count), size)))
