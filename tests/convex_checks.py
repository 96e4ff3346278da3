"""What every solve of a convex model must satisfy."""

import numpy as np

import modalopt as mo


def assert_proved(result, table, labels=None, status="optimal"):
    """The certificate holds alone and on the data, with the units in any order, in both arithmetics."""
    assert result.status == status, result
    shuffled = table.select(np.random.default_rng(0).permutation(len(table)))
    for data in ((), (table, labels), (shuffled, labels)):
        for exact in (False, True):
            verdict = mo.verify(result.certificate, *data, exact=exact)
            assert verdict.valid, verdict.reason
            assert verdict.bound == result.bound <= result.value
    return result


def summed_squares(table, fitted, weights=None):
    """Between the cells of two tables of one shape, a pair at a time."""
    squares = [
        sum(mo.distance(table[i, j], fitted[i, j]) ** 2 for j in range(table.shape[1]))
        for i in range(len(table))
    ]
    return float(np.dot(squares, np.ones(len(table)) if weights is None else weights))
