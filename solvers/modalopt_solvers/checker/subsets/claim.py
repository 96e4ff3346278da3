"""The claim about best subsets: the first part has the value, and no subset of the variables passes the bound.

The proof has a list of *proved sets*, each with a bound that holds on all its subsets. The first are the `parts`,
which are certificates of their own. The others pass the `Screen`. A tree then covers every subset with these.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from modalopt_solvers.arrays import Floats
from modalopt_solvers.certificate import Certificate
from modalopt_solvers.checker import wording
from modalopt_solvers.checker.arithmetic import Enclosure, shifted_cholesky
from modalopt_solvers.checker.figures import agrees
from modalopt_solvers.checker.ratio.claim import read_ratio, stated_signs
from modalopt_solvers.checker.subsets.branches import Branch, Step
from modalopt_solvers.checker.subsets.screen import Multipliers, Screen, triangle_size
from modalopt_solvers.checker.tree import Arrays, demand, read, read_indices, read_multipliers
from modalopt_solvers.checker.verdict import Findings
from modalopt_solvers.clock import blocks
from modalopt_solvers.forms.subsets import UNCOUNTED, Members, Subsets, stated

MOST_ENUMERATED = 10**9
"""One leaf may have this many subsets, which take about a minute if each has few variables."""
MOST_AUXILIARIES = 3000
"""Each part's problem has dense matrices over the auxiliary entries, which the file does not hold."""
NEGATIVITY = 1e-8
"""W may have eigenvalues this far below 0, at a unit diagonal, since it is rounded."""
STEPS_PER_ENTRY = 100
"""About what the screen spends on one entry of a matrix."""


class _Leaf(NamedTuple):
    """The level of a branch, and the entries of its N and its F, either of which may have none."""

    level: float
    products: Floats
    factor: Floats


def check(
    certificate: Certificate, number: type[Enclosure], check_part: Callable[[Certificate], Findings]
) -> Findings:
    """Recompute both the value and the bound."""
    arrays = certificate.arrays
    problem = read_subsets(arrays)
    sets = read_sets(arrays, problem)
    parts = [check_part(part) for part in whole_parts(certificate, problem, sets)]
    demand([part.maximise == problem.maximise for part in parts], "a part has the opposite sense")

    sign = problem.sign
    value, floor, solution = -sign * np.inf, 1.0, {}
    if parts and parts[0].solution:
        demand(len(sets[0]) <= problem.most, "the solution has too many variables")
        value, floor = parts[0].value, parts[0].floor
        solution = _solution(parts[0], problem, sets[0], bool(arrays["restated"][0]))
    demand(
        agrees(value, certificate.value, floor),
        f"the solution's value is {value!r}, not {certificate.value!r}",
    )

    screen = Screen(problem, read(arrays, "penalties", len(problem.ratio.A)), number)
    bounds = [sign * part.bound for part in parts] + _screened(screen, sets[len(parts) :], arrays)
    # The value is rounded, and may pass an exact bound by that much.
    bound = sign * max(sign * value, *_leaf_bounds(problem, screen, sets, bounds, arrays))
    within = sign * bound <= sign * certificate.bound or bound == value
    demand(
        within and sign * certificate.value <= sign * certificate.bound,
        f"the proof gives the bound {bound!r}, not {certificate.bound!r}",
    )
    return Findings(value, bound, floor, solution, _stated(certificate, problem, sets), problem.maximise)


def read_subsets(arrays: Arrays) -> Subsets:
    ratio = read_ratio(arrays)
    owners = read(arrays, "owners", len(ratio.B), dtype=np.int64)
    variables, widths = np.unique(owners[owners != UNCOUNTED], return_counts=True)
    demand(
        len(variables) > 0 and np.array_equal(variables, np.arange(len(variables))) and widths.max() <= 2,
        "the variables are not numbered in order, with one or two coordinates each",
    )
    most = int(read(arrays, "most", dtype=np.int64))
    demand(most > 0, "no variable is allowed")
    region = None
    if "columns" in arrays:
        from modalopt_solvers.checker.polyhedron import read_polyhedron  # It loads scipy.sparse.

        columns = int(read_indices(arrays, "columns", len(owners) + MOST_AUXILIARIES + 1))
        demand(columns >= len(owners), "the constraints have too few columns")
        region = read_polyhedron(arrays, columns)
        # The screen says nothing of a point with x'Wx < 0, which a program would count.
        scale = ratio.scale
        is_semidefinite = shifted_cholesky(ratio.W * scale * scale[:, None], -NEGATIVITY) is not None
        demand(is_semidefinite, "W is not semidefinite")
    maximise = bool(read(arrays, "maximise", dtype=np.bool_))
    rounding = float(read_multipliers(arrays, "rounding")) if "rounding" in arrays else 0
    return Subsets(ratio, owners, most, region, maximise, rounding=rounding)


def read_sets(arrays: Arrays, problem: Subsets) -> list[Members]:
    """The proved sets."""
    sizes = read_indices(arrays, "sizes", problem.count + 1, None)
    members = read_indices(arrays, "members", problem.count, int(sizes.sum())).tolist()
    demand(sizes > 0, "a set is empty")
    return [tuple(members[start:stop]) for start, stop in pairwise([0, *np.cumsum(sizes).tolist()])]


def whole_parts(certificate: Certificate, problem: Subsets, sets: list[Members]) -> Iterator[Certificate]:
    """Each part with its problem, which is the whole one on its set unless the part is `restated`."""
    restated = read(certificate.arrays, "restated", len(certificate.parts), dtype=np.bool_)
    demand(len(restated) <= len(sets), "a part has no set")
    for part, members, is_restated in zip(certificate.parts, sets, restated, strict=False):
        if is_restated:
            yield part
        else:
            kind, arrays = stated(problem.on(members))
            yield replace(part, kind=kind, arrays={**part.arrays, **arrays})


def _solution(best: Findings, problem: Subsets, members: Members, is_restated: bool) -> dict[str, Any]:
    """That of the first part, with a 0 for each entry that it lacks."""
    solution = {**best.solution, "subset": list(members)}
    entries = problem.entries(members)
    for name in ("x", "ray"):
        if name in solution and not is_restated:
            whole = np.zeros(len(entries))
            whole[entries] = solution[name]
            solution[name] = whole.tolist()
    return solution


def _read_levels(arrays: Arrays, name: str, count: int | None) -> Floats:
    """Like `read`, but a level may be -inf."""
    levels = np.asarray(arrays.get(name, np.nan))
    is_empty = levels == -np.inf
    finite = read({name: np.where(is_empty, np.zeros((), levels.dtype), levels)}, name, count)
    return np.where(is_empty, -np.inf, finite)


def _screened(screen: Screen, sets: list[Members], arrays: Arrays) -> list[float]:
    """The levels of the sets that pass the screen. Those that are `multiplied` have their N in `products`."""
    levels = _read_levels(arrays, "levels", len(sets))
    multiplied = read(arrays, "multiplied", len(sets), dtype=np.bool_)
    orders = screen.fixed + screen.width * np.array(list(map(len, sets)), np.int64)
    lengths = np.where(multiplied, orders * (orders - 1) // 2, 0)
    products = read(arrays, "products", int(lengths.sum()), dtype=np.float32)
    demand(products >= 0, "a multiplier in products is negative")
    starts = np.cumsum(lengths) - lengths

    alike = defaultdict(list)
    for position, shape in enumerate(zip(orders.tolist(), multiplied.tolist(), strict=True)):
        alike[shape].append(position)
    for (order, has_products), positions in alike.items():
        for block in blocks(len(positions), STEPS_PER_ENTRY * order**2):
            batch = positions[block]
            triangles: Floats | None = None
            if has_products:
                triangles = products[starts[batch, None] + np.arange(triangle_size(order))]
            holds = screen.proves(np.array([sets[k] for k in batch]), levels[batch], triangles)
            demand(holds, "the matrix left on a set is not positive definite")
    return list(levels.tolist())


def _read_leaves(arrays: Arrays) -> list[_Leaf]:
    levels = _read_levels(arrays, "each_levels", None).tolist()
    if "each_lengths" not in arrays:
        return [_Leaf(level, np.zeros(0), np.zeros(0)) for level in levels]
    numbers = read(arrays, "each_multipliers", None, dtype=np.float32)
    lengths = read_indices(arrays, "each_lengths", len(numbers) + 1, len(levels), 2)
    pieces = np.split(numbers, np.cumsum(lengths))
    products, factors = pieces[::2], pieces[1::2]
    return list(map(_Leaf, levels, products, factors))


def _leaf_on(branch: Branch, screen: Screen, leaves: list[_Leaf], operand: int) -> tuple[float, Multipliers]:
    """The level and the multipliers that an operand numbers."""
    demand(0 <= operand < len(leaves) and branch.size > 1, "a branch has no level, or only one subset")
    level, products, factor = leaves[operand]
    rows = screen.width * len(branch.undecided)
    columns, extra = divmod(len(factor), rows)
    triangle = triangle_size(screen.order(len(branch.members)))
    fits = len(products) in (0, triangle) and columns <= rows and not extra
    demand(fits, "a branch's multipliers have the wrong size")
    demand(products >= 0, "a multiplier of a branch is negative")
    return level, Multipliers(
        products if len(products) else None, factor.reshape(rows, columns) if columns else None
    )


def _leaf_bounds(
    problem: Subsets, screen: Screen, sets: list[Members], bounds: list[float], arrays: Arrays
) -> Iterator[float]:
    """Walk the tree, whose steps stand with parents first. A split's rule says which branches cover its own."""
    steps = read_indices(arrays, "steps", len(Step), None).tolist()
    operands = read(arrays, "operands", len(steps), dtype=np.int64).tolist()
    leaves = _read_leaves(arrays)
    bound_of: dict[Members, float] = {}
    for members, bound in zip(sets, bounds, strict=True):
        bound_of[members] = min(bound, bound_of.get(members, np.inf))

    waiting = [Branch.root(problem.count, problem.most)]
    for step, operand in zip(steps, operands, strict=True):
        demand(len(waiting) > 0, "the tree has a step too many")
        branch = waiting.pop()
        if step == Step.SPLIT:
            demand(operand in branch.undecided, "a split is on a variable that is not undecided")
            waiting += reversed(branch.split(operand))
        elif step == Step.WITHIN:
            holds = 0 <= operand < len(sets) and set(branch.members) <= set(sets[operand])
            demand(holds, "a branch is not within its set")
            yield bounds[operand]
        elif step == Step.TOGETHER:
            level, multipliers = _leaf_on(branch, screen, leaves, operand)
            holds = screen.proves_together(branch, level, multipliers)
            demand(holds, "the matrix left on a branch is not positive definite")
            yield level
        elif step == Step.EACH:
            level, multipliers = _leaf_on(branch, screen, leaves, operand)
            demand(branch.size <= MOST_ENUMERATED, "a branch has too many subsets to enumerate")
            yield level
            for batch in screen.exceptions(branch, level, multipliers):
                exceptions = list(map(tuple, batch.tolist()))
                demand([own in bound_of for own in exceptions], "a subset passes the level, and has no proof")
                yield max(bound_of[own] for own in exceptions)
        else:
            yield np.inf
    demand(len(waiting) == 0, "a branch is missing")


def _stated(certificate: Certificate, problem: Subsets, sets: list[Members]) -> list[str]:
    ratio = problem.ratio
    entries = [f"x[{i}]" for i in range(len(ratio.B))]
    is_plain = np.array_equal(problem.owners, np.arange(len(entries)))
    variables = "coefficients" if is_plain else f"variables ({wording.fingerprint(problem.owners)})"
    sense = "maximise" if problem.maximise else "minimise"
    lines = [
        f"{sense} x'Bx / x'Wx in {wording.counted(len(entries), 'coefficient')}",
        f"with the certificate's B and W ({wording.fingerprint(ratio.B, ratio.W)})",
        f"with at most {problem.most:,} of the {problem.count:,} {variables} other than 0",
        stated_signs(ratio),
        *wording.cone(ratio.A, ratio.G, entries),
    ]
    if problem.region is not None and len(problem.region.constants):
        further = wording.counted(len(problem.region.constants), "further constraint")
        lines.append(f"subject to {further} ({wording.fingerprint(*problem.arrays().values())})")
    restated = np.flatnonzero(certificate.arrays["restated"])
    if len(restated):
        own = [np.array(sets[k]) for k in restated]
        own += [array for k in restated for _, array in sorted(certificate.parts[k].arrays.items())]
        lines.append(
            f"but with a problem of its own on each of {wording.counted(len(restated), 'set')} of variables, which "
            f"only the data can tie to the whole ({wording.fingerprint(*own)})"
        )
    return lines
