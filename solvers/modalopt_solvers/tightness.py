"""Constraints that hold each other tight, restated as the equalities that their author meant.

In floats, the three caps x_i <= (x_1 + x_2 + x_3) / 3 admit only 0, because 1 / 3 is rounded down. Their rows
add up to zero to within rounding, so each of them can hold only with equality. Two of the three equalities say
what was meant, and they have an exact solution.

In general, by Gordan's theorem, inequalities are tight if a positive combination of them, with any multiples of
the equalities, vanishes. Such combinations are found one at a time by non-negative least squares.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from modalopt_solvers.arrays import EPS, Bools, Floats, Ints
from modalopt_solvers.linalg import equilibrated, independent_rows

ROUNDING = 16 * EPS
"""A coefficient may be off by this share of the largest in its row, as 1 - 0.999 is."""
MOST_RELATIVE_ERROR = 1e-12
"""But by no more than this share of itself, so that a small coefficient on a large variable keeps its meaning."""
CONSTANT_ROUNDING = 4 * EPS
"""A constant may be off by this share of the terms that it is the sum of."""
NEARLY_ZERO = 1e-9
"""A combination of balanced rows that is longer than this is not examined further."""
LEAST_MULTIPLIER = 1e-8
"""A row with less than this share in a combination is there by rounding, and is not held tight by it."""
LARGEST_CHANGE = 0.5
"""A refinement that changes a multiplier by this share has found another combination, and does not count."""


class Constraints(NamedTuple):
    """`rows` x + `constants` is 0 wherever `equality`, and at least 0 elsewhere."""

    rows: Floats
    constants: Floats
    equality: Bools


def as_meant(
    given: Constraints, signed: Bools, ordered: Ints | None = None, terms: Floats | None = None
) -> Constraints:
    """The constraints, with those that are tight up to rounding as independent equalities.

    The model's own constraints take part, and may come back as equalities: x_i >= 0 wherever `signed`, and
    x_i <= x_j for each pair (i, j) in `ordered`. Constraints that plainly force coordinates to 0, or that
    plainly contradict each other, stay as they are, for the checker to draw that conclusion.

    `terms` is the size of what was added up to give each constant, whose rounding that constant carries.
    """
    used = np.asarray(given.rows.any(axis=0))
    ordered = np.zeros((0, 2), np.int64) if ordered is None else ordered[used[ordered].all(axis=1)]
    rises = np.zeros((len(ordered), len(used)))
    np.put_along_axis(rises, ordered, np.array([[-1.0, 1.0]]), axis=1)
    rows = np.vstack([given.rows, rises])
    constants = np.r_[given.constants, np.zeros(len(rises))]
    equality = np.r_[given.equality, np.zeros(len(rises), bool)]
    terms = np.abs(constants) if terms is None else np.r_[terms, np.zeros(len(rises))]
    own = np.arange(len(rows)) >= len(given.rows)

    kept = np.ones(len(rows), bool)
    zeros = np.zeros(len(used), bool)
    for members, columns in _linked(rows, _may_cancel(rows, equality, signed)):
        # The constants are the coefficients of one more coordinate, which is 1 and so is signed.
        block = _Block(
            np.c_[rows[np.ix_(members, columns)], constants[members]],
            terms[members],
            equality[members],
            own[members],
            np.r_[signed[columns], True],
        )
        if block.settle():
            kept[members] = block.kept
            equality[members] = block.equality
            zeros[columns] = block.zeros[:-1]
    kept &= equality | ~own
    stated_zeros = (np.flatnonzero(zeros)[:, None] == np.arange(len(used))).astype(float)
    return Constraints(
        np.vstack([rows[kept], stated_zeros]),
        np.r_[constants[kept], np.zeros(len(stated_zeros))],
        np.r_[equality[kept], np.ones(len(stated_zeros), bool)],
    )


def _may_cancel(rows: Floats, equality: Bools, signed: Bools) -> Bools:
    """The rows that are left once those with an entry that nothing can cancel are set aside. Usually none is."""
    candidates = np.asarray(rows.any(axis=1))
    while True:
        either = rows[candidates & equality].any(axis=0)
        above = either | signed | (rows[candidates] > 0).any(axis=0)
        below = either | (rows[candidates] < 0).any(axis=0)
        alone = (np.count_nonzero(rows[candidates], axis=0) == 1) & ~signed
        stuck = candidates & rows[:, alone | ~(above & below)].any(axis=1)
        if not stuck.any():
            return candidates
        candidates = candidates & ~stuck


def _linked(rows: Floats, candidates: Bools) -> Iterator[tuple[Ints, Ints]]:
    """The rows and the columns of each group of two or more candidates that share variables."""
    if np.count_nonzero(candidates) < 2:
        return
    from scipy import sparse
    from scipy.sparse.csgraph import connected_components

    members = np.flatnonzero(candidates)
    incidence = sparse.csr_array(rows[members] != 0)
    count, group = connected_components(incidence @ incidence.T, directed=False)
    for chosen in (members[group == number] for number in range(count)):
        if len(chosen) > 1:
            yield chosen, np.flatnonzero(rows[chosen].any(axis=0))


class _Block:
    """Homogeneous constraints that share variables. The last coordinate stands for the constant 1."""

    def __init__(self, rows: Floats, terms: Floats, equality: Bools, own: Bools, signed: Bools) -> None:
        self.rows, self.equality, self.own, self.signed = rows, equality, own, signed
        sizes = np.abs(rows[:, :-1])
        errors = np.minimum(ROUNDING * sizes.max(axis=1, keepdims=True), MOST_RELATIVE_ERROR * sizes)
        self.errors = np.c_[errors, CONSTANT_ROUNDING * terms]
        self.kept = np.ones(len(rows), bool)
        self.zeros = np.zeros(len(signed), bool)
        """The coordinates that are 0 by a combination that holds to rounding, which must then be stated."""
        self.open_rows = np.ones(len(rows), bool)
        self.open_columns = np.asarray(rows.any(axis=0))
        """What is still searched for combinations."""

    def settle(self) -> bool:
        """Restate what is tight. False if the constraints plainly contradict each other."""
        while True:
            self._close_plain_zeros()
            self._drop_dependent_equalities()
            found = self._combination()
            if found is None:
                return True
            multipliers, forced = found
            members = np.flatnonzero(multipliers)
            touched = self.rows[members].any(axis=0) & self.open_columns
            # More constraints than coordinates cancel whatever the rounding, and leave each coordinate only 0.
            plain = len(members) + forced.sum() > touched.sum()
            if forced[-1] or (plain and touched[-1]):
                return False
            if not self._vanishes(multipliers, touched & ~forced):
                self.open_rows[members[-1]] = False
            elif plain and self.signed[touched].all():
                self.open_columns &= ~touched
            else:
                self._restate(multipliers, forced)

    def _restate(self, multipliers: Floats, forced: Bools) -> None:
        """Make equalities of a combination's rows. One of them follows from the others, and is left out: one of
        the user's, an inequality if there is any, and of those the one with the largest share."""
        members = np.flatnonzero(multipliers)
        shares = np.abs(multipliers[members]) * np.abs(self.rows[members]).max(axis=1)
        preference = np.lexsort((shares, ~self.equality[members], ~self.own[members]))
        redundant = members[preference[-1]]
        self.equality[members] = True
        self.kept[redundant] = self.open_rows[redundant] = False
        self.zeros |= forced
        self.open_columns &= ~forced

    def _close_plain_zeros(self) -> None:
        """Set aside the coordinates that one row forces to 0, as b == 0 does, and the rows that hold no other."""
        while True:
            rows = np.where(self.open_columns, self.rows, 0)
            self.open_rows &= rows.any(axis=1)
            falls, rises = (rows <= 0).all(axis=1), (rows >= 0).all(axis=1)
            forcing = self.open_rows & (falls | (rises & self.equality))
            forcing &= ~rows[:, ~self.signed].any(axis=1) & (rows[:, -1] == 0)
            if not forcing.any():
                return
            self.open_columns &= ~rows[forcing].any(axis=0)

    def _drop_dependent_equalities(self) -> None:
        equalities = np.flatnonzero(self.open_rows & self.equality)
        dependent = np.delete(equalities, independent_rows(self.rows[np.ix_(equalities, self.open_columns)]))
        self.kept[dependent] = self.open_rows[dependent] = False

    def _combination(self) -> tuple[Floats, Bools] | None:
        """Multipliers of the rows whose sum is nearly 0, except on the signed coordinates that it forces to 0."""
        from scipy.optimize import nnls

        members = np.flatnonzero(self.open_rows)
        if len(members) < 2:
            return None
        columns = np.flatnonzero(self.rows[members].any(axis=0) & self.open_columns)
        rows, equality = self.rows[np.ix_(members, columns)], self.equality[members]
        balanced = equilibrated(rows)
        signs = np.eye(len(columns))[self.signed[columns]]
        # An equality enters with either sign. The multipliers of the inequalities sum to 1.
        terms = np.vstack([balanced, signs, -balanced[equality]])
        counted = np.r_[~equality, np.ones(len(signs)), np.zeros(equality.sum())]
        try:
            shares, length = nnls(np.c_[terms, counted].T, np.r_[np.zeros(len(columns)), 1])
        except RuntimeError:
            return None
        if length > NEARLY_ZERO:
            return None
        of_rows, of_signs, of_negatives = np.split(shares, [len(rows), len(rows) + len(signs)])
        of_rows[equality] -= of_negatives
        least = LEAST_MULTIPLIER * np.abs(of_rows).max()
        multipliers = np.zeros(len(self.rows))
        multipliers[members] = np.where(np.abs(of_rows) > least, of_rows, 0) / np.abs(rows).max(axis=1)
        forced = np.zeros(len(self.signed), bool)
        forced[columns[self.signed[columns]]] = of_signs > least
        return multipliers, forced

    def _vanishes(self, multipliers: Floats, columns: Bools) -> bool:
        """Whether the combination, once refined, is 0 to within the rounding of each of these columns."""
        members = np.flatnonzero(multipliers)
        if not columns.any():
            return True
        block = np.ix_(members, np.flatnonzero(columns))
        terms = self.rows[block] * multipliers[members, None]
        errors = self.errors[block] * multipliers[members, None]
        terms /= np.abs(errors).sum(axis=0)
        # The first multiplier is held fixed, and the others change by these factors.
        changes = np.linalg.lstsq(terms[1:].T, -terms.sum(axis=0))[0]
        rest = terms.sum(axis=0) + changes @ terms[1:]
        return bool(np.all(np.abs(rest) <= 1) and np.all(np.abs(changes) < LARGEST_CHANGE))
