"""Forged solutions and figures of ratio problems."""

import numpy as np

from forgeries.building import CONTRAST, ONES, node, ratio
from guards import arguments, forgery

FIRST, SECOND = [[1, 0], [0, 0]], [[0, 0], [0, 1]]
"""The forms x[0]^2 and x[1]^2."""


@forgery
def overstated_value():
    """The solution is said to attain 3. The optimum is 2."""
    return arguments(ratio(ONES, value=3, x=[1, 1]))


@forgery
def value_without_a_solution():
    """A value of 3 is stated with no x. The optimum is 2."""
    return arguments(ratio(ONES, value=3))


@forgery
def understated_bound():
    """The proof gives 3, but 1.5 is stated. The optimum is 2."""
    return arguments(ratio(ONES, bound=1.5, proof=node("products", level=3)))


@forgery
def stated_value_beyond_the_bound():
    """The stated value is within the tolerance of the optimum of 2, but above the proven bound."""
    level = 2 + 1e-10
    return arguments(ratio(ONES, value=2 + 1e-8, bound=level, proof=node("products", level=level), x=[1, 1]))


@forgery
def infinite_value_beside_a_finite_bound():
    """x'Wx is zero to rounding at (1, 1), but the exact proof shows that the optimum, 2^48, is finite."""
    within = [[1, -1 + 2.0**-48], [-1 + 2.0**-48, 1]]
    proof = node("products", level=2.0**52)
    return arguments(ratio(np.eye(2), np.inf, np.inf, proof, W=within, x=[1, 1]), exact=True)


@forgery
def solution_too_large_to_be_near_anything():
    """The size of x overflows, so any distance is small beside it. It breaks x[0] = 0 by 1e308."""
    return arguments(ratio(np.eye(2), value=1, x=[1e308, 1], W=[[1e10, 0], [0, 1]], A=[[1, 0]]))


@forgery
def negative_coefficient():
    """(1, -1) attains 2. Over x >= 0 the optimum is 1."""
    return arguments(ratio(CONTRAST, value=2, x=[1, -1]))


@forgery
def broken_equality():
    """x = (1, 2) is far from x[0] = x[1], and the value of 2 is that of another point."""
    return arguments(ratio(ONES, value=2, x=[1, 2], A=[[1, -1]]))


@forgery
def broken_inequality():
    """x = (0, 1) is far from x[0] >= x[1], and the value of 2 is that of another point."""
    return arguments(ratio(ONES, value=2, x=[0, 1], G=[[1, -1]]))


@forgery
def overflowing_allowance_for_rounding():
    """|x|'|W||x| overflows, so any x'Wx is zero to rounding. The only ratio is about 2.5e-308."""
    within = [[1, 1e308, -4e307], [1e308, 1, 0], [-4e307, 0, 1]]
    equal = [[1, -1, 0], [1, 0, -1]]
    return arguments(ratio(np.eye(3), value=np.inf, x=[0.9] * 3, W=within, A=equal), exact=True)


@forgery
def negative_denominator():
    """A negative x'Wx passes as zero, for an infinite ratio. No x has x'Wx > 0."""
    return arguments(ratio([[1]], value=np.inf, x=[1], W=[[-1]]))


@forgery
def zero_over_zero():
    """Both forms vanish at x, which passes as an infinite ratio. The optimum is 1."""
    return arguments(ratio(FIRST, value=np.inf, x=[0, 1], W=FIRST))


@forgery
def overflowing_ratio():
    """The quotient overflows, and passes as an infinite ratio. The optimum is 1e314."""
    return arguments(ratio([[1e308, 0], [0, 1]], value=np.inf, x=[1, 1], W=[[1, -1], [-1, 1 + 1e-6]]))


@forgery
def underflowing_denominator():
    """Both forms round to multiples of the least float, and their quotient to 2. The optimum is 1.6."""
    return arguments(ratio([[0, 0], [0, 1.6]], value=2, x=[0.5, 2.0**-537], W=SECOND))


@forgery
def allowance_for_rounding_inflated_by_the_solution():
    """x[1] is 1e-9 where the constraint makes it 1e-18, so x'Wx looks like rounding. The optimum is 1e36."""
    return arguments(ratio(FIRST, value=np.inf, x=[1, 1e-9], W=SECOND, A=[[1e-18, -1]]))


@forgery
def small_denominator_passed_off_as_zero():
    """x'Wx is 1e-140, with no cancellation. The optimum is 1e140, not infinite."""
    return arguments(ratio(FIRST, value=np.inf, x=[1, 1e-70], W=SECOND, A=[[1e-70, -1]]))
