"""The bounds that need no search: the top eigenvalue, and the proof that a cone is empty."""

import numpy as np
from scipy.linalg import eigh

from modalopt_solvers.arrays import Floats
from modalopt_solvers.certificate import Node
from modalopt_solvers.fractional.pencil import cross_products, inner_dual, product_arrays
from modalopt_solvers.fractional.projection import Projector
from modalopt_solvers.fractional.search import Search


def prove(search: Search, gap: float) -> bool:
    """The ratio is at most the top generalized eigenvalue of (B, W), whatever the constraints."""
    shield = search.pencil.shield(min(gap / 4, 0.5))
    level = max(search.level(gap), shield.spectrum.values[0] * (1 + gap / 4), gap * search.floor / 2)
    return search.accept(Node("products", {**shield.arrays, "level": np.array(level)}), "spectral")


def leaf(search: Search, gap: float, normals: Floats, products: Floats) -> tuple[Node, float]:
    """The leaf for any multipliers N >= 0, and its level: the top eigenvalue of (B + H'NH, W), or a little more."""
    pencil, options = search.pencil, []
    raised, top = pencil.between + normals.T @ products @ normals, [pencil.size - 1] * 2
    for loss in (gap / 4, 1e-4, 1e-2, 0.5) if pencil.singular else (0,):
        shield = pencil.shield(min(loss, 0.5))
        options.append((eigh(raised, shield.within, eigvals_only=True, subset_by_index=top)[0], shield))
    value, shield = min(options, key=lambda option: option[0])
    level = max(search.level(gap), value * (1 + gap / 8))
    products = products / level
    if shield.arrays:
        products[np.ix_(shield.arrays["among"], shield.arrays["among"])] += shield.arrays["products"]
    return Node("products", {"level": np.array(level), **product_arrays(products)}), level


def find_point_or_prove_empty(search: Search) -> None:
    """Farkas: either H'q = 0 for some q > 0, so that Hx >= 0 forces Hx = 0, or the cone has a point."""
    pencil = search.pencil
    project = Projector(np.eye(pencil.size), pencil.rows, pencil.signed)
    q, point = inner_dual(project, pencil.normals)
    values, vectors = np.linalg.eigh(pencil.normals.T * q**2 @ pencil.normals)
    if values[0] > 0 and search.accept(
        Node("products", product_arrays(cross_products(q) * (4 / values[0]))), "farkas"
    ):
        return
    if not search.climb(point):
        search.climb(project(vectors[:, 0]).point)
