"""The exact reductions from a ratio problem to the cone that its proof is about.

The certificate's `steps` choose them. Whatever they choose, every ratio that the problem attains is attained on
the cone too, so a bound on the cone is a bound on the problem.
"""

import numpy as np

from modalopt_solvers.arrays import Bools, Floats, Ints
from modalopt_solvers.checker.arithmetic import Enclosure
from modalopt_solvers.checker.ratio.cone import Cone
from modalopt_solvers.checker.rational import Rational
from modalopt_solvers.checker.tree import Arrays, demand, read, read_indices
from modalopt_solvers.forms.ratio import Ratio, cone_normals


def reduce(ratio: Ratio, steps: Arrays, number: type[Enclosure]) -> tuple[Cone, Floats | None]:
    """The cone, and a matrix that lifts its points to the problem's. That is None if it is only `ratio.scale`."""
    scale = ratio.scale
    if not {"kept", "pivots", "basis"} & steps.keys():
        between, within = (number.of(form) * scale * scale[:, None] for form in (ratio.B, ratio.W))
        return Cone(between, within, _normalised(number.of(ratio.G) * scale), ratio.signed), None

    kept = np.ones(len(scale), bool)
    if "kept" in steps:
        ratio, kept = _without_null_directions(ratio, steps)
    exact_lift, remaining = _solved_equalities(ratio, scale[kept], steps)

    # The sign of a coordinate that is no longer one of the cone's own becomes a row.
    lift: Enclosure
    if "basis" in steps:
        # Ill-conditioned matrices keep their digits only if the products below are exact.
        lift = exact_lift = exact_lift @ _read_basis(steps, len(remaining))
        signed = np.zeros(len(remaining), bool)
        signs_as_rows = ratio.signed
    else:
        lift = number.of(exact_lift)
        signed = ratio.signed[remaining]
        signs_as_rows = ratio.signed.copy()
        signs_as_rows[remaining] = False

    between, within = (number.of(lift.T @ form @ lift) for form in (ratio.B, ratio.W))
    rows = Rational.of(cone_normals(signs_as_rows, ratio.G)) @ exact_lift
    rows = rows[rows.mid.any(axis=1)]
    rounded_lift = np.zeros((len(kept), len(remaining)))
    rounded_lift[kept] = exact_lift.mid
    return Cone(between, within, _normalised(number.of(rows)), signed), rounded_lift


def _without_null_directions(ratio: Ratio, steps: Arrays) -> tuple[Ratio, Bools]:
    """Give up some constraints, then drop columns that are exact combinations of others in all that is left.

    A point can then trade its dropped coordinates for the others and keep its ratio and its constraints.
    """
    n = len(ratio.B)
    kept = read(steps, "kept", n, dtype=np.bool_)
    involved = read(steps, "involved", n, dtype=np.bool_)
    signed = ratio.signed & read(steps, "signs", n, dtype=np.bool_)
    G = ratio.G[read(steps, "inequalities", len(ratio.G), dtype=np.bool_)]
    demand((kept | involved) & ~(involved & signed), "a dropped direction touches a signed coordinate")

    span = Rational.of(np.vstack([ratio.B, ratio.W, ratio.A, G])[:, involved]).echelon()
    kept_rank = len(span[:, kept[involved]].echelon().values)
    demand(kept_rank == len(span.values), "a dropped direction is not null")
    square = np.ix_(kept, kept)
    return Ratio(ratio.B[square], ratio.W[square], ratio.A[:, kept], G[:, kept], signed[kept]), kept


def _solved_equalities(ratio: Ratio, scale: Floats, steps: Arrays) -> tuple[Rational, Ints]:
    """Solve some equalities for the pivots, exactly. Leaving the other equalities out only widens the cone.

    Returns the matrix that gives x from its remaining coordinates, scaled, and the positions of those.
    """
    n = len(scale)
    pivots = read_indices(steps, "pivots", n, None) if "pivots" in steps else np.zeros(0, int)
    remaining = np.setdiff1d(np.arange(n), pivots)
    demand(len(pivots) + len(remaining) == n, "a pivot is repeated")
    lift = Rational.of(np.diag(scale)[:, remaining])
    if len(pivots):
        rows = Rational.of(ratio.A[read_indices(steps, "equalities", len(ratio.A), len(pivots))])
        lift.values[pivots] = -rows[:, pivots].solve(rows[:, remaining] * scale[remaining]).values
    return lift, remaining


def _read_basis(steps: Arrays, size: int) -> Floats:
    """A change of basis, which loses no point because it is triangular with no zero on its diagonal."""
    basis = read(steps, "basis", size, size)
    invertible = basis.diagonal().all() and not np.tril(basis, -1).any()
    demand(invertible, "the change of basis is not triangular and invertible")
    return basis


def _normalised(rows: Enclosure) -> Enclosure:
    size = np.abs(rows.mid).max(axis=1, keepdims=True, initial=0)
    return rows * (1 / np.where(size > 0, size, 1))
