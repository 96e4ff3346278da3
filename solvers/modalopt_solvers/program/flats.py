"""Flat rays, along which the objective has no curvature, as when an unbounded variable enters it linearly.

On such a ray w'Mw is exactly 0 at every level, so no proof has room for rounding there. The multipliers must cancel
M exactly on the span of those rays. They are found in floating point, and then corrected in fractions.
"""

from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

import numpy as np
from flint import fmpq
from scipy.linalg import qr

from modalopt_solvers.arrays import Array, Bools, Floats, Ints
from modalopt_solvers.checker.fractions import fraction_bytes
from modalopt_solvers.checker.ratio.cone import Cone
from modalopt_solvers.checker.rational import Rational
from modalopt_solvers.clock import Clock
from modalopt_solvers.linalg import leading_columns, null_space
from modalopt_solvers.program.linear import loosest_ray
from modalopt_solvers.program.presolve import Reduced

NOISE = 1e-9
"""Singular values and entries below this, beside 1, are taken as 0. The fractions then test that exactly."""
PRESENT = 1e-5
SIMPLE_DENOMINATOR = 60
"""The range of degenerate moments is found to few digits, which tell only small fractions apart."""
NEGLIGIBLE = 1e-8
"""A multiplier below this share of M's size is taken as one that an exact solver would leave at 0."""


@dataclass(frozen=True, eq=False)
class Flats:
    directions: Rational
    """Columns that span the flat rays. They are the identity on the coordinates that are not `kept`."""
    kept: Bools

    @cached_property
    def basis(self) -> Floats:
        """The kept coordinates, then the flat directions."""
        return np.hstack([np.eye(len(self.kept))[:, self.kept], self.directions.mid])

    def moments(self, in_basis: Floats) -> Floats:
        """Moments in the `basis`, as those of the kept coordinates. The others say nothing of a point."""
        count = int(self.kept.sum())
        moments = np.zeros_like(in_basis)
        moments[np.ix_(self.kept, self.kept)] = in_basis[:count, :count]
        return moments

    def loose(self, normals: Floats) -> Bools:
        """The normals that are not 0 on all the flat rays."""
        return np.asarray((np.abs(normals @ self.directions.mid) > NOISE).any(axis=1))

    def allowed(self, normals: Floats, matrix: Floats) -> Bools:
        """The pairs of normals whose product can have a multiplier."""
        loose, directions = self.loose(normals), self.directions.mid
        noise = NOISE * np.abs(matrix).max()
        if np.abs(matrix @ directions).max() <= noise:
            return np.outer(~loose, ~loose)
        if np.abs(directions.T @ matrix @ directions).max() <= noise:
            return ~np.outer(loose, loose)
        return np.ones((len(loose), len(loose)), bool)

    def leaf_arrays(self, cone: Cone, matrix: Rational, products: Floats) -> dict[str, Array]:
        """The multipliers N as fractions, with those of the loose rows corrected."""
        normals = Rational.of(cone.normals)
        pairs = np.argwhere(np.triu(products, 1) > 0)
        given = products[tuple(pairs.T)]
        has_loose_row = np.asarray(self.loose(normals.mid)[pairs].any(axis=1))
        kept = ~has_loose_row | (given > NEGLIGIBLE * np.abs(matrix.mid).max())
        pairs, given = pairs[kept], given[kept]
        adjustable = np.flatnonzero(has_loose_row[kept])
        fractions = Rational.of(given)
        if len(adjustable):
            fractions.values[adjustable] += self._correction(
                normals, matrix, pairs[adjustable], given[adjustable]
            )
        return {"pairs": pairs, "fractions": fraction_bytes(fractions), "kept": self.kept}

    def _correction(self, normals: Rational, matrix: Rational, pairs: Array, given: Floats) -> Array:
        """Changes of as few multipliers as there are independent equations, the largest by preference."""
        on_flats = normals @ self.directions
        first, second = pairs.T
        half = (normals[first].T * given) @ on_flats[second] + (normals[second].T * given) @ on_flats[first]
        missing = (matrix @ self.directions - half).values.ravel()

        # Each equation is one entry of (M - H'NH) Z. Equal ones are many, so they are picked in floating point.
        rows, slopes = normals.mid, on_flats.mid
        equations = np.einsum("pi,pk->ikp", rows[first], slopes[second])
        equations += np.einsum("pi,pk->ikp", rows[second], slopes[first])
        equations = equations.reshape(-1, len(pairs))
        live = np.flatnonzero((np.abs(equations) > NOISE).any(axis=1))
        triangle, order = qr(equations[live].T, mode="r", pivoting=True)
        chosen = live[order[: np.count_nonzero(np.abs(triangle.diagonal()) > NOISE)]]
        moved = leading_columns(equations[chosen] * given)

        i, k = np.divmod(chosen, slopes.shape[1])
        square = normals[first[moved]][:, i] * on_flats[second[moved]][:, k]
        square = square + normals[second[moved]][:, i] * on_flats[first[moved]][:, k]
        correction = Rational.of(np.zeros(len(pairs))).values
        correction[moved] = square.T.solve(Rational(missing[chosen, None])).values[:, 0]
        return correction


def rounded_flats(reduced: Reduced, clock: Clock) -> tuple[bool, Bools] | None:
    """Whether the flat rays have t = 0, and the normals that are 0 on them all. None if there seem to be none.

    Either both forms vanish on a flat ray, or it has t = 0 and both are linear along it.
    """
    if reduced.is_bounded and reduced.case.bottom.is_constant:
        return None
    for at_infinity in (False, True) if reduced.unit.any() else (False,):
        equations = _flatness(reduced.between, reduced.within, reduced.unit if at_infinity else None)
        span = null_space(equations, NOISE)
        slopes = reduced.normals @ span
        slopes[np.abs(slopes) < NOISE] = 0
        _, loose = loosest_ray(slopes, np.zeros(len(slopes), bool), clock)
        if null_space(np.vstack([equations, reduced.normals[~loose]]), NOISE).size:
            return at_infinity, ~loose
    return None


def exact_flats(reduced: Reduced, cone: Cone, at_infinity: bool, tight: Bools) -> Flats | None:
    """The span of the flat rays of the exact `cone`. None if they are flat only to rounding."""
    normals = Rational.of(cone.normals)
    unit = normals.values[reduced.normal_along(reduced.unit)] if at_infinity else None
    equations = _flatness(Rational.of(cone.between).values, Rational.of(cone.within).values, unit)
    return spanning(Rational(np.vstack([equations, normals.values[tight]])))


def flats_of_moments(reduced: Reduced, cone: Cone, moments: Floats) -> Flats | None:
    """The range of a relaxation's moments, exactly: a face of the cone or, failing that, one of simple fractions."""
    values, vectors = np.linalg.eigh(moments)
    present = values > PRESENT * values[-1]
    tight = np.abs(reduced.normals @ vectors[:, present]).max(axis=1, initial=0) < np.sqrt(PRESENT)
    face = spanning(Rational.of(cone.normals)[tight])
    if face is None or np.count_nonzero(~face.kept) <= np.count_nonzero(present):
        return face
    equations = vectors[:, ~present].T
    equations = np.linalg.solve(equations[:, leading_columns(equations)], equations)
    return spanning(simple_fractions(equations, SIMPLE_DENOMINATOR))


def simple_fractions(values: Floats, largest_denominator: int) -> Rational:
    fractions = (Fraction(value).limit_denominator(largest_denominator) for value in values.ravel().tolist())
    entries = np.array([fmpq(*fraction.as_integer_ratio()) for fraction in fractions], object)
    return Rational(entries.reshape(values.shape))


def spanning(equations: Rational) -> Flats | None:
    """The flats on which these rows vanish, if there are any."""
    size = equations.values.shape[1]
    # An echelon form solves for its first independent columns, so the best conditioned ones go first.
    order = _by_independence(equations.mid)
    rows = equations[:, order].echelon()
    if len(rows.values) == size:
        return None
    pivots = order[(rows.values != 0).argmax(axis=1)]
    kept = np.zeros(size, bool)
    kept[pivots] = True
    directions = Rational.of(np.eye(size)[:, ~kept])
    directions.values[pivots] = -rows[:, np.argsort(order)[~kept]].values
    return Flats(directions, kept)


def _by_independence(rows: Floats) -> Ints:
    """All the columns, each as far as it can be from the span of those before it."""
    rows = rows[rows.any(axis=1)]
    if not len(rows):
        return np.arange(rows.shape[1])
    _, order = qr(rows / np.abs(rows).max(axis=1, keepdims=True), mode="r", pivoting=True)
    return np.asarray(order, np.int64)


def _flatness(between: Array, within: Array, unit: Array | None) -> Array:
    """Rows that vanish on a flat ray: those of both forms or, if it has t = 0, t and what they have beside t.

    The arrays hold floats or fractions.
    """
    forms = [form / np.abs(form).max() for form in (between, within) if (form != 0).any()]
    if unit is None:
        return np.vstack(forms)
    pivot = int(np.abs(unit).argmax())
    unit = unit / unit[pivot]
    return np.vstack([unit, *(form - np.outer(unit, form[pivot]) for form in forms)])
