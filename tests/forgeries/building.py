"""Certificates built by hand. They name no model, so only the checker sees them."""

import numpy as np

from modalopt_solvers.certificate import Certificate, Node

OPEN = Node("open")
INTEGERS = {"among", "cannot", "clique", "cuts", "ends", "equalities", "k", "labels", "middles", "must"}
INTEGERS |= {"factor_places", "pair", "pivots", "rows_places", "vertices", "weights"}
BOOLEANS = {"equality", "inequalities", "involved", "kept", "signed", "signs"}

ONES = [[1, 1], [1, 1]]
"""As B, with W = I, its optimum is 2, at (1, 1)."""
CONTRAST = [[1, -1], [-1, 1]]
"""As B, with W = I, its optimum is 1 over x >= 0, and 2 at (1, -1) if a coefficient is free."""
PAIR = [[0, 2], [2, 0]]
"""The squared distances of two units, whose inertia in one cluster is 1."""


def typed(arrays):
    """Lists and numbers as arrays of the type that the format gives their names. Arrays stay as they are."""

    def convert(name, values):
        if isinstance(values, np.ndarray):
            return values
        if name in INTEGERS:
            return np.array(values, np.int64)
        return np.array(values, bool if name in BOOLEANS else float)

    return {name: convert(name, values) for name, values in arrays.items()}


def node(kind, *children, **arrays):
    return Node(kind, typed(arrays), children)


def ratio(B, value=-np.inf, bound=np.inf, proof=OPEN, **arrays):
    """Unless `arrays` say otherwise, W = I and the only constraint is x >= 0."""
    n = len(B)
    usual = {"B": B, "W": np.eye(n), "A": np.zeros((0, n)), "G": np.zeros((0, n)), "signed": [True] * n}
    return Certificate("ratio", value, bound, typed(usual | arrays), proof)


def spectral(B, level, **arrays):
    """The claim that W - B / level is positive definite after any reductions, so that no ratio passes the level."""
    return ratio(B, bound=level, proof=node("products", level=level), **arrays)


def partition(distances, k, value=np.inf, bound=0.0, proof=OPEN, **arrays):
    no_links = np.zeros((0, 2), np.int64)
    usual = {"distances": distances, "k": k, "must": no_links, "cannot": no_links}
    return Certificate("partition", value, bound, typed(usual | arrays), proof)


def transport(cost, value=np.inf, bound=0.0, proof=OPEN, **arrays):
    """Unless `arrays` say otherwise, a cluster may have any size."""
    n, k = np.shape(cost)
    usual = {"cost": cost, "least": [0] * k, "most": [n] * k}
    return Certificate("transport", value, bound, typed(usual | arrays), proof)


def nearest(centre, matrix=(), value=np.inf, bound=0.0, proof=OPEN, **arrays):
    """Minimise |x - centre|^2 where `matrix` x + `constants` >= 0, unless `arrays` say otherwise."""
    usual = {
        "constant": 0,
        "diagonal": [1] * len(centre),
        "centre": centre,
        "factor": [],
        "factor_places": [],
        "target": [],
        "rows": np.ravel(matrix).astype(float),
        "rows_places": np.arange(np.size(matrix), dtype=np.int64),
        "constants": [0] * len(matrix),
        "equality": [False] * len(matrix),
    }
    return Certificate("quadratic", value, bound, typed(usual | arrays), proof)
