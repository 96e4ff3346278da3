"""The feasible cone of a ratio problem, and the reductions that remove its equalities and null directions."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from modalopt_solvers.arrays import Bools, Floats
from modalopt_solvers.checker.arithmetic import Enclosure
from modalopt_solvers.checker.rational import Rational
from modalopt_solvers.checker.tree import Arrays, demand, read, read_indices


@dataclass(frozen=True, eq=False)
class Ratio:
    """Maximise x'Bx / x'Wx over x'Wx > 0, Ax = 0, Gx >= 0, and x_i >= 0 wherever `signed`."""

    B: Floats
    W: Floats
    A: Floats
    G: Floats
    signed: Bools

    @classmethod
    def read(cls, arrays: Arrays) -> Self:
        signed = read(arrays, "signed", None, dtype=np.bool_)
        demand(n := len(signed), "there is no coefficient")
        B, W = read(arrays, "B", n, n), read(arrays, "W", n, n)
        demand(np.array_equal(B, B.T) and np.array_equal(W, W.T), "B or W is not symmetric")
        return cls(B, W, read(arrays, "A", None, n), read(arrays, "G", None, n), signed)

    @property
    def scale(self) -> Floats:
        """Units for x in which W has a unit diagonal, or B where W's is zero."""
        b, w = self.B.diagonal(), self.W.diagonal()
        scale: Floats = np.where(w > 0, w, np.where(b > 0, b, 1)) ** -0.5
        return scale

    def scaled(self) -> tuple[Floats, Floats, Floats, Floats]:
        """B, W, A and G in those units and with rows of size 1, to rounding. No proof rests on these."""
        scale = self.scale
        A, G = (rows * scale / np.abs(rows * scale).max(axis=1, keepdims=True) for rows in (self.A, self.G))
        return self.B * scale * scale[:, None], self.W * scale * scale[:, None], A, G


@dataclass(frozen=True, eq=False)
class Cone:
    """A ratio problem with no equalities: `rows` x >= 0, and x_i >= 0 wherever `signed`."""

    between: Enclosure
    within: Enclosure
    rows: Enclosure
    signed: Bools

    def split(self, arrays: Arrays) -> list[Self]:
        """The two sides of a hyperplane through the origin."""
        normal = read(arrays, "normal", len(self.signed))
        padded = self.rows.rearranged(lambda rows: np.pad(rows, ((0, 1), (0, 0))))
        last = np.zeros((len(self.rows.mid) + 1, len(normal)))
        last[-1] = normal
        return [replace(self, rows=padded + side) for side in (last, -last)]


def reduce(ratio: Ratio, steps: Arrays, number: type[Enclosure]) -> tuple[Cone, Floats | None]:
    """A cone on which every ratio that the problem attains is attained too, by the optional `steps`.

    Also returns a matrix that maps the cone's points back, unless that is only `ratio.scale`.
    """
    scale = ratio.scale
    if not {"kept", "pivots", "basis"} & steps.keys():
        between, within = (number.of(form) * scale * scale[:, None] for form in (ratio.B, ratio.W))
        return Cone(between, within, _normalised(number.of(ratio.G) * scale), ratio.signed), None

    kept = np.ones(len(scale), bool)
    if "kept" in steps:
        ratio, kept = _without_null_directions(ratio, steps)
    scale, signed = scale[kept], ratio.signed
    pivots = read_indices(steps, "pivots", len(scale), None) if "pivots" in steps else np.zeros(0, int)
    rest = np.setdiff1d(np.arange(len(scale)), pivots)
    demand(len(pivots) + len(rest) == len(scale), "a pivot is repeated")

    # Solve some equalities for the pivots, exactly. Leaving the others out only widens the cone.
    back = Rational.of(np.diag(scale)[:, rest])
    if len(pivots):
        solved = Rational.of(ratio.A[read_indices(steps, "equalities", len(ratio.A), len(pivots))])
        back.values[pivots] = -solved[:, pivots].solve(solved[:, rest] * scale[rest]).values
    as_rows = signed & np.isin(np.arange(len(scale)), pivots)
    signed = signed[rest]
    working: Enclosure = number.of(back)
    if "basis" in steps:
        # Ill-conditioned matrices keep their digits only if this product is exact.
        basis = read(steps, "basis", len(rest), len(rest))
        demand(_is_triangular(basis), "the change of basis is not triangular and invertible")
        working = back = back @ basis
        as_rows, signed = ratio.signed, np.zeros(len(rest), bool)
    rows = Rational.of(np.vstack([np.eye(len(scale))[as_rows], ratio.G])) @ back
    between, within = (number.of(working.T @ form @ working) for form in (ratio.B, ratio.W))
    lift = np.zeros((len(kept), len(rest)))
    lift[kept] = back.mid
    return Cone(between, within, _normalised(number.of(rows[rows.mid.any(axis=1)])), signed), lift


def _without_null_directions(ratio: Ratio, steps: Arrays) -> tuple[Ratio, Bools]:
    """Give up some constraints, then drop columns that are exact combinations of others in all that is left.

    A point can then trade its dropped coordinates for the others and keep its ratio and its constraints.
    """
    kept, involved, signs = (
        read(steps, name, len(ratio.B), dtype=np.bool_) for name in ("kept", "involved", "signs")
    )
    G, signed = ratio.G[read(steps, "inequalities", len(ratio.G), dtype=np.bool_)], ratio.signed & signs
    demand((kept | involved) & ~(involved & signed), "a dropped direction touches a signed coordinate")
    span = Rational.of(np.vstack([ratio.B, ratio.W, ratio.A, G])[:, involved]).echelon()
    demand(
        len(span[:, kept[involved]].echelon().values) == len(span.values), "a dropped direction is not null"
    )
    square = np.ix_(kept, kept)
    return Ratio(ratio.B[square], ratio.W[square], ratio.A[:, kept], G[:, kept], signed[kept]), kept


def _is_triangular(basis: Floats) -> bool:
    return bool(basis.diagonal().all() and not np.tril(basis, -1).any())


def _normalised(rows: Enclosure) -> Enclosure:
    size = np.abs(rows.mid).max(axis=1, keepdims=True, initial=0)
    return rows * (1 / np.where(size > 0, size, 1))
