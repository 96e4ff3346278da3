"""The claim of a ratio problem: a feasible point near x has the value, and no point passes the bound."""

import numpy as np

from modalopt_solvers.arrays import EPS, Floats, Ints
from modalopt_solvers.certificate import Certificate, Node
from modalopt_solvers.checker import directions, faces, products, wording
from modalopt_solvers.checker.arithmetic import TINY, Ball, Enclosure
from modalopt_solvers.checker.cone import Cone, Ratio, reduce
from modalopt_solvers.checker.rational import Rational
from modalopt_solvers.checker.tree import demand, leaf_bounds, read
from modalopt_solvers.checker.verdict import Findings

NEAR = 1e-8
"""How far x may be from an exactly feasible point, and a stated value from the true one, relatively."""
LEAVES = {
    "products": products.prove,
    "directions": directions.prove,
    "faces": faces.prove,
    "open": lambda *_: np.inf,
}


def check(certificate: Certificate, number: type[Enclosure]) -> Findings:
    """The value and the bound are both recomputed."""
    ratio = Ratio.read(certificate.arrays)
    value, floor, solution = -np.inf, 1.0, {}
    if "x" in certificate.arrays:
        value, point = attained(ratio, read(certificate.arrays, "x", len(ratio.B)), number)
        floor, solution = zero_level(ratio, point), {"x": point.tolist()}
    close = np.isfinite(value) and abs(value - certificate.value) <= NEAR * max(abs(value), floor)
    demand(
        close or value == certificate.value, f"the solution's value is {value!r}, not {certificate.value!r}"
    )
    bound = np.inf
    if certificate.proof.kind != "open":
        bound = proven(reduce(ratio, certificate.arrays, number)[0], certificate.proof)
    demand(bound <= certificate.bound, f"the proof gives the bound {bound!r}, not {certificate.bound!r}")
    demand(max(value, certificate.value) <= bound, "the value lies beyond the bound")
    return Findings(value, bound, floor, solution, _stated(ratio))


def _stated(ratio: Ratio) -> list[str]:
    entries = [f"x[{i}]" for i in range(len(ratio.B))]
    signs = "subject to x >= 0"
    if not ratio.signed.all():
        signs += f", except for {', '.join(entries[i] for i in np.flatnonzero(~ratio.signed))}"
    return [
        f"maximise x'Bx / x'Wx in {wording.counted(len(entries), 'coefficient')}",
        f"with the certificate's B and W ({wording.fingerprint(ratio.B, ratio.W)})",
        signs,
        *wording.cone(ratio.A, ratio.G, entries),
    ]


def proven(cone: Cone, proof: Node) -> float:
    """The bound that a proof gives on a reduced cone."""
    return max(leaf_bounds(proof, cone, {"hyperplane": Cone.split}, LEAVES))


def zero_level(ratio: Ratio, x: Floats) -> float:
    """Gaps are relative to the value, or to this if it is larger: a millionth of what the ratio at x would be
    if no terms cancelled, or else of the least ratio on an axis."""
    x, support = x / np.abs(x / ratio.scale).max(), np.flatnonzero(x)
    top, bottom = (np.abs(x[support]) @ np.abs(form[support]) @ np.abs(x) for form in (ratio.B, ratio.W))
    b, w = ratio.B.diagonal(), ratio.W.diagonal()
    axes = b[(b > 0) & (w > 0)] / w[(b > 0) & (w > 0)]
    return 1e-6 * max(
        float(top / bottom) if bottom > 0 and top < np.inf else 0, float(axes.min()) if len(axes) else 1
    )


def attained(ratio: Ratio, x: Floats, number: type[Enclosure]) -> tuple[float, Floats]:
    """The ratio at an exactly feasible point near x, and that point rounded to floats.

    The ratio is infinite if x'Wx is zero to rounding and x'Bx is not.
    """
    size = np.abs(x / ratio.scale).max()
    demand(0 < size < np.inf, "the solution is zero or out of range")
    exponent = np.frexp(size)[1]
    x = np.ldexp(x, -exponent)
    support = np.flatnonzero(x)
    demand(x[ratio.signed] >= 0, "the solution has a negative coefficient")
    exact, feasible = _projected(ratio, x, support)
    if not feasible:  # Rounding in the constraints can move a feasible point just off x's face.
        support = np.arange(len(x))
        exact, feasible = _projected(ratio, x, support)
    demand(feasible, "no exactly feasible point lies near the solution")
    rounded = Ball.of(exact).mid
    found = np.zeros(len(x))
    found[support] = np.ldexp(rounded, exponent)
    forms = [form[np.ix_(support, support)] for form in (ratio.B, ratio.W)]
    # What counts as rounding is measured at the feasible point: the small entries of x may be far from it.
    top_size, bottom_size = (np.abs(rounded) @ np.abs(form) @ np.abs(rounded) for form in forms)
    demand(top_size + bottom_size < np.inf, "the solution is out of range")
    rounding = 4 * (len(x) + 10) * EPS * bottom_size
    for arithmetic in (number, Rational):
        point = arithmetic.of(exact)
        top, bottom = (point @ form @ point for form in forms)
        if bottom.upper <= rounding:
            demand(bottom.lower >= -1e-8 * bottom_size - rounding, "x'Wx is negative")
            demand(top.lower > NEAR * top_size + 2.0**-100, "the solution's score has no variance")
            return np.inf, found
        if all(part.upper - part.lower <= NEAR / 4 * abs(part.mid) for part in (top, bottom)):
            break
    value = float(top.mid / bottom.mid)
    # Where x'Wx underflows, its float has too few digits to divide by.
    demand(bottom.lower > TINY and np.isfinite(value), "the solution is out of range")
    return value, found


def _projected(ratio: Ratio, x: Floats, support: Ints) -> tuple[Rational | Floats, bool]:
    """Within the support, x's exact projection on the equalities and the inequalities that it breaks.

    Also returns whether that point is feasible and near x.
    """
    if not ratio.A[:, support].any() and not ratio.G[:, support].any():
        return x[support], True
    scale, given = ratio.scale[support], Rational.of(x[support])
    rows = np.vstack([ratio.G[:, support], np.eye(len(support))[ratio.signed[support]]])
    active = np.zeros(len(rows), bool)
    for _ in range(len(rows) + 1):
        span = Rational.of(np.vstack([ratio.A[:, support], rows[active]])).echelon()
        moves = span * scale**2
        point: Rational = given - (moves @ span.T).solve((span @ given)[:, None])[:, 0] @ moves
        near = np.abs((point - given).mid / scale).max() <= NEAR * np.abs(x[support] / scale).max()
        if not near:
            break
        broken = np.r_[
            (Rational.of(rows[: len(ratio.G)]) @ point).values < 0, point.values[ratio.signed[support]] < 0
        ]
        if not broken.any():
            return point, True
        active |= broken
    return point, False
