"""Forged proofs of best subsets. Unless one says otherwise, B = diag(1, 2, 3), W = I and one entry may be used."""

from dataclasses import replace

import numpy as np

import modalopt as mo
from forgeries.building import node, ratio, transport, typed
from guards import arguments, forgery, malformed
from modalopt_solvers.certificate import Certificate
from modalopt_solvers.checker.subsets.branches import Step

DIAGONAL = np.diag([1.0, 2, 3])
OPEN_TREE = [(Step.OPEN, 0)]


def whole(entries):
    return np.array(entries, np.int64)


def subsets(B=DIAGONAL, most=1, value=-np.inf, bound=np.inf, tree=OPEN_TREE, sets=(), parts=(), **arrays):
    """The first `sets` are those of the parts, and the others are screened at the level `bound`."""
    screened = len(sets) - len(parts)
    usual = {
        "owners": whole(range(len(B))),
        "most": whole(most),
        "maximise": np.array(True),
        "penalties": [],
        "sizes": whole([len(members) for members in sets]),
        "members": whole([variable for members in sets for variable in members]),
        "restated": np.zeros(len(parts), bool),
        "levels": [bound] * max(screened, 0),
        "multiplied": np.zeros(max(screened, 0), bool),
        "products": np.zeros(0, np.float32),
        "steps": whole([step for step, _ in tree]),
        "operands": whole([operand for _, operand in tree]),
        "each_levels": [],
    }
    arrays = {**ratio(B).arrays, **typed(usual | arrays)}
    return Certificate("subsets", value, bound, arrays, parts=tuple(parts))


def part(value=-np.inf, bound=np.inf, **arrays):
    proof = node("open") if bound == np.inf else node("products", level=bound)
    return Certificate("ratio", value, bound, typed(arrays), proof)


def region(columns, **arrays):
    none = {"rows": [], "rows_places": [], "constants": [], "equality": []}
    return none | {"columns": whole(columns)} | arrays


@forgery
def maximum_as_a_part_of_a_minimum():
    """The part shows that no ratio is above 4, which is passed off as none being below it."""
    forged = subsets(value=np.inf, bound=4, tree=[(Step.WITHIN, 0)], sets=[(0, 1, 2)], parts=[part(bound=4)])
    return arguments(replace(forged, arrays={**forged.arrays, "maximise": np.array(False)}))


@forgery
def solution_on_too_many_variables():
    """With B of ones, one entry gives 1 and two give 2."""
    return arguments(subsets(np.ones((2, 2)), value=2, sets=[(0, 1)], parts=[part(2, x=[1, 1])]))


@forgery
def overstated_value():
    return arguments(subsets(value=4, sets=[(2,)], parts=[part(3, x=[1])]))


@forgery
def understated_bound():
    return arguments(subsets(bound=2.5, tree=[(Step.EACH, 0)], each_levels=[4]))


@forgery
def variable_of_three_coordinates():
    """Padding every variable to the widest could take memory without limit."""
    return arguments(subsets(np.eye(4), owners=whole([0, 0, 0, 1])))


@forgery
def no_variable_allowed():
    return arguments(subsets(most=0))


@forgery
def constraints_on_too_few_entries():
    return arguments(subsets(**region(1)))


@forgery
def negative_denominator():
    """x[0] alone has the ratio 5, but the screen sees only 1 * W - B = diag(4, 1)."""
    forged = subsets(np.diag([-5.0, 0]), bound=1, tree=[(Step.EACH, 0)], each_levels=[1], **region(2))
    return arguments(replace(forged, arrays={**forged.arrays, "W": np.diag([-1.0, 1])}))


@malformed
def empty_set():
    return arguments(subsets(sets=[()], levels=[1]))


@malformed
def part_without_a_set():
    return arguments(subsets(parts=[part()]))


@forgery
def part_of_another_kind():
    other = transport([[0.0]])
    forged = subsets(value=np.inf, bound=-np.inf, sets=[(0,)], parts=[other], restated=np.ones(1, bool))
    return arguments(replace(forged, arrays={**forged.arrays, "maximise": np.array(False)}))


@forgery
def negative_multiplier():
    """With B of ones, the optimum on both entries is 2, and a negative N hides the cross term."""
    products = {"multiplied": np.ones(1, bool), "products": np.array([-0.25], np.float32)}
    tree = [(Step.WITHIN, 0)]
    return arguments(subsets(np.ones((2, 2)), most=2, bound=1.5, tree=tree, sets=[(0, 1)], **products))


@forgery
def set_above_its_level():
    return arguments(subsets(bound=2.5, tree=[(Step.WITHIN, 0)], sets=[(0, 1, 2)]))


@malformed
def step_after_the_end():
    return arguments(subsets(tree=OPEN_TREE * 2))


@forgery
def split_on_a_chosen_variable():
    """Choosing variable 0 twice would use up the room for a second variable."""
    B = [[1, 1, 0], [1, 1, 0], [0, 0, 1]]
    tree = [(Step.SPLIT, 0), (Step.SPLIT, 0), (Step.WITHIN, 0), (Step.OPEN, 0), (Step.OPEN, 0)]
    return arguments(subsets(B, most=2, tree=tree, sets=[(0,)], levels=[1.5]))


@forgery
def branch_beyond_its_set():
    return arguments(subsets(bound=2.5, tree=[(Step.WITHIN, 0)], sets=[(0, 1)]))


@malformed
def enumeration_without_a_level():
    return arguments(subsets(tree=[(Step.EACH, 0)]))


@forgery
def enumeration_without_an_end():
    """Here it would end at once, since the whole matrix is definite."""
    return arguments(subsets(np.eye(40), most=20, bound=2, tree=[(Step.EACH, 0)], each_levels=[2]))


def together(B, most, level, products=(), factor=()):
    numbers = np.array([*products, *factor], np.float32)
    leaf = {"each_levels": [level], "each_lengths": whole([[len(products), len(factor)]])}
    return subsets(B, most, bound=level, tree=[(Step.TOGETHER, 0)], each_multipliers=numbers, **leaf)


@forgery
def branch_above_its_level():
    """With B of ones, the optimum on a subset is its size. This F would prove any level above 2."""
    return arguments(together(np.ones((3, 3)), 2, 1.9, factor=[0.5] * 3))


@malformed
def factor_of_another_branch():
    return arguments(together(np.ones((3, 3)), 2, 2.5, factor=[0.5] * 4))


@forgery
def negative_multiplier_of_a_branch():
    return arguments(together(np.ones((3, 3)), 2, 1.5, products=[-0.25] * 3))


@malformed
def exception_without_a_proof():
    return arguments(subsets(bound=2.5, tree=[(Step.EACH, 0)], each_levels=[2.5]))


@forgery
def missing_branch():
    return arguments(subsets(bound=1.5, tree=[(Step.SPLIT, 0), (Step.WITHIN, 0)], sets=[(0,)]))


@forgery
def part_with_matrices_of_its_own():
    """The problem's optimum is 3, and the part is about a smaller B."""
    small = ratio(np.eye(3), bound=1.5, proof=node("products", level=1.5))
    tree = [(Step.WITHIN, 0)]
    forged = subsets(bound=1.5, tree=tree, sets=[(0, 1, 2)], parts=[small], restated=np.ones(1, bool))
    return arguments(forged, problem=mo.FractionalProblem(DIAGONAL, np.eye(3), max_nonzeros=1))
