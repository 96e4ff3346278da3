"""Local search for a quadratic on a box, one coordinate at a time and from many starts at once.

A move goes to the best point of a coordinate's whole range, past any dip. It costs so little that dozens of starts
take less time than one ascent, and the relaxation is quickest if it begins at the optimum.
"""

import numpy as np

from modalopt_solvers.arrays import Floats
from modalopt_solvers.clock import checkpoint
from modalopt_solvers.program.presolve import Reduced
from modalopt_solvers.program.scaling import limits
from modalopt_solvers.ratio.pencil import eigenvalues_exceed

STARTS = 64
GRADIENT_STEPS = 12
"""These come first, and take most coordinates to an end at once."""
STEP = 1.0
"""Over the typical length of a row of the form, on the unit box."""
MOST_MOVES = 200
"""Of single coordinates. A few dozen are usual."""
LEAST_GAIN = 1e-3
"""A move must gain this share of the median quadratic term, which a few loose bounds do not inflate. The ascent is
quicker at the last digits."""
ROUNDING = 1e-8
"""A curvature below this share of the form's largest entry does not count."""


def applies(reduced: Reduced) -> bool:
    """Whether the region is a box, and the objective a quadratic with some direction in which it is convex."""
    quadratic = reduced.between[:-1, :-1]
    return bool(
        reduced.is_bounded
        and reduced.case.bottom.is_constant
        and np.count_nonzero(reduced.normals[:, :-1], axis=1).max() == 1
        and quadratic.any()
        and not eigenvalues_exceed(-quadratic, -ROUNDING * np.abs(quadratic).max())
    )


def best_of(starts: Floats, reduced: Reduced) -> Floats:
    """The highest w that is reached from the rows of `starts`, which have t = 1 and are first moved into the box."""
    lower, upper = limits(reduced.normals)
    form = reduced.between
    curvatures = form.diagonal()[:-1]
    is_concave = curvatures < 0
    # Along a convex coordinate the best point is the end that the slope at the middle points to.
    reach = np.where(is_concave, -1 / np.where(is_concave, curvatures, -1), 0)

    points = starts.copy()
    x, each = points[:, :-1], np.arange(len(points))
    np.clip(x, lower, upper, out=x)
    widths = upper - lower
    scaled = form[:-1, :-1] * widths * widths[:, None]
    moving = form[:, :-1] * widths**2 * STEP * np.sqrt(len(widths)) / np.linalg.norm(scaled)
    for _ in range(GRADIENT_STEPS):
        np.clip(x + points @ moving, lower, upper, out=x)
    slopes = points @ form[:, :-1]
    least = LEAST_GAIN * np.median(np.abs(scaled[scaled != 0]))
    for _ in range(MOST_MOVES):
        checkpoint()
        ends = np.where(slopes + curvatures * ((lower + upper) / 2 - x) > 0, upper, lower)
        moves = np.where(is_concave, np.clip(x + reach * slopes, lower, upper), ends) - x
        gains = moves * (2 * slopes + curvatures * moves)
        chosen = gains.argmax(axis=1)
        if not gains[each, chosen].max() > least:
            break
        moves = moves[each, chosen]
        x[each, chosen] += moves
        slopes += moves[:, None] * form[chosen, :-1]
    best: Floats = points[(points @ form * points).sum(axis=1).argmax()]
    return best


def random_starts(reduced: Reduced, random: np.random.Generator) -> list[Floats]:
    lower, upper = limits(reduced.normals)
    return list(np.column_stack([random.uniform(lower, upper, (STARTS, len(lower))), np.ones(STARTS)]))
