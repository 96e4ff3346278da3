"""Forged leaves of the kind "directions"."""

import numpy as np

from forgeries.building import ONES, node, ratio
from guards import arguments, forgery, malformed
from modalopt_solvers.checker.ratio.directions import MOST_DIRECTIONS, ONE

WHOLE = [0, 0]
"""The ends of a cone that is not bisected."""


def _claim(B, level, directions, vertices, witnesses, **arrays):
    """Unless `arrays` say otherwise, no orthant is bisected."""
    orthants = 2 ** len(directions)
    usual = {
        "multipliers": np.zeros((len(vertices), 0)),
        "slack": 1e-6,
        "ends": [WHOLE] * orthants,
        "middles": [0] * orthants,
    }
    proof = node(
        "directions",
        level=level,
        directions=directions,
        vertices=vertices,
        witnesses=witnesses,
        **(usual | arrays),
    )
    return arguments(ratio(B, bound=level, proof=proof))


def _on_a_line(vertices=((ONE,), (-ONE,)), witnesses=((2,), (0,)), **arrays):
    """The bound 1 on the ratio 4 x^2 / x^2, with R = 2 and so P = 1. The witness 2 is right for y = 1."""
    return _claim([[4]], 1, [[2]], vertices, witnesses, **arrays)


def _in_the_plane(middle=None, halves=2):
    """The bound 1.8 where the optimum is 2, with R = I. The positive quadrant alone cannot be closed.

    The vertex (`middle`, `middle`) bisects that quadrant, and the cover lists this many of its `halves`.
    If `middle` is negative, the halves close but miss the whole quadrant.
    """
    inverse = np.linalg.inv(2 * np.eye(2) - np.array(ONES) / 1.8)
    vertices = [[ONE, 0], [0, ONE], [-ONE, 0], [0, -ONE]]
    witnesses = [*inverse, [0, 0], [0, 0]]
    if middle is None:
        return _claim(ONES, 1.8, np.eye(2), vertices, witnesses)
    vertices.append([middle, middle])
    # For y < 0 a shortened witness still serves, and this length leaves both cones a margin.
    shortening = 0.75 if middle < 0 else 1
    witnesses.append(shortening * inverse @ [middle / ONE, middle / ONE])
    ends = [[0, 1]] + [WHOLE] * (3 + halves)
    return _claim(ONES, 1.8, np.eye(2), vertices, witnesses, ends=ends, middles=[4] * len(ends))


@malformed
def no_direction():
    """R has no row."""
    return _claim(ONES, 3, np.zeros((0, 2)), np.zeros((0, 0), np.int64), np.zeros((0, 2)))


@malformed
def too_many_directions():
    """The number of orthants doubles with each direction."""
    k = MOST_DIRECTIONS + 1
    axes = ONE * np.eye(k, dtype=np.int64)
    return _claim([[1]], 2, np.zeros((k, 1)), np.vstack([axes, -axes]), np.zeros((2 * k, 1)))


@forgery
def cover_of_one_side_only():
    """Both first vertices are -1, so y > 0 is never examined. The optimum is 4, not 1."""
    return _on_a_line(vertices=[[-ONE], [-ONE]], witnesses=[[0], [0]])


@forgery
def cover_that_stops_short():
    """No cone is listed after the first generation, so two halves are lost. The optimum is 2, not 1.8."""
    return _in_the_plane(middle=ONE // 2, halves=0)


@forgery
def middle_off_its_edge():
    """The positive quadrant is bisected at (-1/2, -1/2). The optimum is 2, not 1.8."""
    return _in_the_plane(middle=-ONE // 2)


@forgery
def middle_that_overflows():
    """Twice this negative vertex wraps round to the sum of the edge's ends. The optimum is 2, not 1.8."""
    return _in_the_plane(middle=ONE // 2 - 2**63)


@forgery
def cone_with_a_negative_diagonal():
    """The witness of y = 1 has the norm 2. The optimum is 4, not 1."""
    return _on_a_line()


@forgery
def cone_that_fails_between_its_vertices():
    """Each axis has a margin, but the positive quadrant has none at (1, 1). The optimum is 2, not 1.8."""
    return _in_the_plane()


@forgery
def negative_slack():
    """A negative slack adds to every margin. The optimum is 4, not 1."""
    return _on_a_line(slack=-2)


@forgery
def witness_with_a_large_residual():
    """0 stands as the witness of y = 1. The optimum is 4, not 1."""
    return _on_a_line(witnesses=[[0], [0]])


@forgery
def indefinite_metric():
    """P = [[1, 3], [3, 1]] is positive on the cone, but a witness has w'Pw < 0. The optimum is 4, not 1."""
    products = {"among": [0, 1], "products": [[0, 1], [1, 0]], "firmness": 3}
    witnesses = [[-0.25, 0.75], [0, 0]]
    return _claim([[4, -4], [-4, 0]], 1, [[2, 0]], [[ONE], [-ONE]], witnesses, **products)
