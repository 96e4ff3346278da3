"""Forgeries against the reading of arrays and the walk over a proof, which all kinds of claim share."""

from dataclasses import replace

import numpy as np

from forgeries.building import ONES, OPEN, PAIR, node, partition, ratio, transport
from guards import arguments, forgery, malformed


@malformed
def unknown_kind_of_claim():
    """No module checks a claim of this kind."""
    return arguments(replace(ratio(ONES), kind="knapsack"))


@forgery
def overflowing_floor():
    """The total inertia overflows, so an inertia of 18 passes as optimal. The optimum is 2."""
    distances = 1e308 * (1 - np.eye(6))
    distances[:3, :3] = [[0, 4, 36], [4, 0, 16], [36, 16, 0]]
    return arguments(partition(distances, 5, value=18, labels=[0, 1, 0, 2, 3, 4]))


@malformed
def missing_array():
    """The problem has no matrices."""
    return arguments(replace(ratio(ONES), arrays={}))


@forgery
def array_of_the_wrong_shape():
    """One label serves two units but fills one place, for a cost of 0. The optimum is 1."""
    return arguments(transport([[0, 1], [0, 1]], value=0, labels=[0], most=[1, 1]))


@forgery
def array_of_the_wrong_type():
    """Integers in the place of a mask pick x[1] twice, which frees x[0]. The optimum is 1, not 2."""
    return arguments(ratio([[1, -1], [-1, 1]], value=2, x=[-1, 1], signed=np.array([1, 1])))


@malformed
def array_that_is_not_finite():
    """NaN has no rational value."""
    return arguments(ratio(ONES, value=2, x=[1, 1], A=[[np.nan, 1]]))


@forgery
def negative_multiplier():
    """A negative multiple of x[0] x[1] hides the optimum of 2 behind a bound of 1.5."""
    proof = node("products", level=1.5, among=[0, 1], products=[[0, -0.6], [-0.6, 0]])
    return arguments(ratio(ONES, bound=1.5, proof=proof))


@malformed
def negative_index():
    """The cut for a = 0, b = -1 and c = 2 has places before the start of its matrix."""
    proof = node(
        "peng-wei", y=[0, 0], t=-3, factor=[[], []], entries=[0], cuts=[[0, -1, 2]], weights=[1], unit=1
    )
    return arguments(partition(PAIR, 1, proof=proof))


@forgery
def index_past_the_end():
    """The label 1 opens a second cluster, for an inertia of 0. With k = 1 the optimum is 1."""
    return arguments(partition(PAIR, 1, value=0, labels=[0, 1]))


@malformed
def missing_branch():
    """A hyperplane has only one of its two sides."""
    return arguments(ratio(ONES, proof=node("hyperplane", OPEN, normal=[1, -1])))


@malformed
def unknown_step():
    """No rule checks a step of this kind."""
    return arguments(ratio(ONES, proof=node("lemma")))


@malformed
def leaf_with_children():
    """Nothing would check the steps below a leaf."""
    return arguments(ratio(ONES, bound=3, proof=node("products", node("lemma"), level=3)))


@malformed
def bound_that_is_not_a_number():
    """The prices overflow, and `max` would pass over the NaN that they give."""
    proof = node("prices", rewards=[1e308], tolls=[1e308])
    return arguments(transport([[1], [1]], proof=proof, least=[2]))
