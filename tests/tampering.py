"""Random damage to certificates."""

from dataclasses import replace

import numpy as np

from modalopt_solvers.certificate import Node


def damaged_array(array, rng):
    array = np.array(array)
    flat = array.reshape(-1)
    if not flat.size:
        return array
    at, how = rng.integers(flat.size), rng.integers(7)
    if array.dtype == bool:
        flat[at] ^= True
    elif how == 0 and array.ndim:
        return array[:-1]
    elif array.dtype.kind == "i":
        flat[at] = [0, flat[at] + 1, -1, flat[rng.integers(flat.size)]][how % 4]
    elif how < 5:
        flat[at] = [0, np.nan, -abs(flat[at]) - 1, np.inf, flat[at] * rng.uniform(0, 2)][how]
    else:
        flat *= [0, rng.uniform(0.5, 1.5)][how - 5]
    if array.ndim == 2 and array.shape[0] == array.shape[1] and rng.random() < 0.8:
        array = np.triu(array) + np.triu(array, 1).T
    return array


def damaged_arrays(arrays, rng):
    arrays = dict(arrays)
    if arrays:
        name = rng.choice(sorted(arrays))
        arrays[name] = damaged_array(arrays[name], rng)
        if rng.random() < 0.1:
            del arrays[name]
    return arrays


def damaged_proof(node, rng):
    if not node.children or rng.random() < 0.2:
        return replace(node, arrays=damaged_arrays(node.arrays, rng))
    children, at = list(node.children), rng.integers(len(node.children))
    how = rng.integers(8)
    if how == 0:
        return children[at]
    children[at : at + 1] = (
        [] if how == 1 else [children[at - 1]] if how == 2 else [damaged_proof(children[at], rng)]
    )
    return Node(node.kind, node.arrays, tuple(children))


def with_levels(node, level):
    arrays = {**node.arrays, "level": np.array(level)} if "level" in node.arrays else node.arrays
    return Node(node.kind, arrays, tuple(with_levels(child, level) for child in node.children))
