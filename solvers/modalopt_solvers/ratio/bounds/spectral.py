"""The bounds that need no search: the top eigenvalue, and the proof that a cone is empty."""

from contextlib import suppress

import numpy as np

from modalopt_solvers.arrays import Floats
from modalopt_solvers.certificate import Node
from modalopt_solvers.checker.arithmetic import matrix_product
from modalopt_solvers.incumbent import Outcome
from modalopt_solvers.ratio.factors import eigenpairs, generalized_eigenvalues
from modalopt_solvers.ratio.pencil import (
    LARGEST_LOSS,
    Regularisation,
    cross_products,
    inner_dual,
    product_arrays,
)
from modalopt_solvers.ratio.projection import Projector
from modalopt_solvers.ratio.search import RatioSearch

REGULARISATION_SHARE = 1 / 4
"""The share of the gap that the regularisation of a singular W may cost."""
SPECTRAL_MARGIN = 1 / 4
LEAF_MARGIN = 1 / 8
"""The shares of the gap by which a bound stays above its eigenvalue, so that the checker finds a definite matrix."""
LARGER_LOSSES = (1e-4, 1e-2, LARGEST_LOSS)
"""Inexact multipliers may give a better bound with a stronger regularisation, so these are tried too."""
ROOMY_GAP = 1e-3
SINGULAR_GAP = 1.0
"""A first bound leaves this much room for rounding, if that of the gap is too little. A singular W needs more."""


def prove(search: RatioSearch, gap: float) -> Outcome:
    """The ratio is at most the top generalized eigenvalue of (B, W), whatever the constraints."""
    return _submit(search, gap, search.pencil.regularised(REGULARISATION_SHARE * gap))


def secure(search: RatioSearch) -> None:
    """Give the solve a finite bound before any long work. A singular W gets the ridge that bounds it best."""
    incumbent = search.incumbent
    if search.secured or incumbent.closed or not np.isfinite(incumbent.value):
        return
    with suppress(np.linalg.LinAlgError):
        regularisation = search.pencil.regularised(LARGEST_LOSS)
        if search.pencil.singular:
            gaps = [SINGULAR_GAP] if search.pencil.project.is_large else [ROOMY_GAP, SINGULAR_GAP]
        else:
            gaps = [min(search.clock.gap, ROOMY_GAP), ROOMY_GAP]
        if incumbent.bound > regularisation.spectrum.values[0] * (1 + ROOMY_GAP):
            for gap in gaps:
                if _submit(search, gap, regularisation) is Outcome.PROVED:
                    break
    search.secured = True


def _submit(search: RatioSearch, gap: float, regularisation: Regularisation) -> Outcome:
    above_eigenvalue = regularisation.spectrum.values[0] * (1 + SPECTRAL_MARGIN * gap)
    above_zero = gap * search.incumbent.floor / 2
    bound = max(search.threshold(gap), above_eigenvalue, above_zero)
    return search.submit(Node("products", {**regularisation.arrays, "level": np.array(bound)}), "spectral")


def leaf(search: RatioSearch, gap: float, normals: Floats, products: Floats) -> tuple[Node, float]:
    """The leaf for any multipliers N >= 0, and its bound: the top eigenvalue of (B + H'NH, W), or a little more."""
    pencil = search.pencil
    raised = pencil.between + matrix_product(matrix_product(normals.T, products), normals)
    losses = (REGULARISATION_SHARE * gap, *LARGER_LOSSES) if pencil.singular else (0,)
    options: list[tuple[float, Regularisation]] = []
    for loss in losses:
        regularisation = pencil.regularised(loss)
        # All of them are found, since LAPACK may fail to pick one of a tie.
        values = generalized_eigenvalues(raised, regularisation.within)
        options.append((values[-1], regularisation))
    top, regularisation = min(options, key=lambda option: option[0])

    bound = max(search.threshold(gap), top * (1 + LEAF_MARGIN * gap))
    return leaf_at(bound, products / bound, regularisation), bound


def leaf_at(level: float, products: Floats, regularisation: Regularisation) -> Node:
    """The leaf for multipliers that leave the regularised M definite. The regularisation's own are added in place."""
    if regularisation.arrays:
        among = regularisation.arrays["among"]
        products[np.ix_(among, among)] += regularisation.arrays["products"]
    return Node("products", {"level": np.array(level), **product_arrays(products)})


def find_point_or_prove_empty(search: RatioSearch) -> None:
    """Farkas: either H'q = 0 for some q > 0, so that Hx >= 0 forces Hx = 0, or the cone has a point."""
    pencil = search.pencil
    project = Projector(np.eye(pencil.size), pencil.rows, pencil.signed)
    q, point = inner_dual(project)
    values, vectors = eigenpairs(matrix_product(pencil.normals.T * q**2, pencil.normals))
    if values[0] > 0:
        # If H'q = 0, these products leave at least 4I, of which the leaf needs I.
        products = cross_products(q) * (4 / values[0])
        if search.submit(Node("products", product_arrays(products)), "farkas") is Outcome.PROVED:
            return
    if not search.climb(point):
        search.climb(project(vectors[:, 0]).point)
