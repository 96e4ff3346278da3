"""The division of a system of constraints into the blocks that may be tight, and what becomes of each."""

from functools import partial

import numpy as np
from scipy import sparse

from modalopt_solvers.arrays import Bools, Floats, Ints
from modalopt_solvers.background import waited_for
from modalopt_solvers.checker.elimination import linked_groups
from modalopt_solvers.errors import InputError
from modalopt_solvers.forms.polyhedron import Polyhedron
from modalopt_solvers.linalg import independent_rows
from modalopt_solvers.tightness.combinations import Block
from modalopt_solvers.tightness.screening import may_be_tight, may_cancel

FEW_ROWS = 100
"""A block of up to this many rows is searched as it is. A larger one is screened first."""
SHORT = 2
"""Rows of up to this many entries, such as bounds, are settled among themselves before longer ones join them."""
MOST_ENTRIES = 25_000_000
"""Of the dense matrix of a block that screening leaves, which then takes 200 MB in each of several copies."""


def restated(given: Polyhedron, signed: Bools, ordered: Ints, terms: Floats) -> Polyhedron:
    """See `as_meant`."""
    size = given.rows.shape[1]
    used = np.bincount(given.rows.indices, minlength=size) > 0
    ordered = ordered[used[ordered].all(axis=1)]
    system = _System(given, signed, terms)
    if len(ordered):
        orders = _unit_rows(ordered[:, 1], size) - _unit_rows(ordered[:, 0], size)
        system.append(orders, equality=False, own=True)

    blocks = system.blocks(np.arange(len(system.kept)), signed)
    system.settle([block for block in blocks if len(block[0]) <= FEW_ROWS])
    for members, _ in blocks:
        if len(members) > FEW_ROWS:
            _settle_large(system, members)

    stated = system.kept & (system.equality | ~system.own)
    return Polyhedron(system.rows[stated], system.constants[stated], system.equality[stated])


def _settle_large(system: "_System", members: Ints) -> None:
    part = Polyhedron(system.rows[members], system.constants[members], system.equality[members])
    suspects = may_be_tight(part, system.signed)
    if suspects is None:
        return
    members = members[suspects.rows]

    # Many small combinations are found far sooner apart than in the one block that a long row makes of them.
    count = len(system.kept)
    short = members[np.diff(system.rows.indptr)[members] <= SHORT]
    system.settle([block for block in system.blocks(short, suspects.signs) if len(block[0]) <= FEW_ROWS])
    new_zeros = np.arange(count, len(system.kept))
    blocks = system.blocks(np.r_[members[system.kept[members]], new_zeros], suspects.signs)
    for members, columns in blocks:
        if len(members) * len(columns) > MOST_ENTRIES:
            raise InputError(
                f"{len(members):,} constraints on {len(columns):,} entries are equalities or hold each other "
                f"tight, and the product of these counts may be at most {MOST_ENTRIES:,}. Leave out those that "
                "follow from others, and state as equalities those that can hold in no other way."
            )
    system.settle([block for block in blocks if not system.is_plainly_loose(*block, suspects.signs)])


class _System:
    """The user's rows, then the model's `own`, then the zeros that combinations force."""

    def __init__(self, given: Polyhedron, signed: Bools, terms: Floats) -> None:
        self.rows = given.rows
        self.constants, self.equality = given.constants, given.equality.copy()
        self.signed, self.terms = signed, terms
        self.own = np.zeros(len(terms), bool)
        self.kept = np.ones(len(terms), bool)

    def append(self, rows: sparse.csr_array, *, equality: bool, own: bool) -> None:
        """Add rows that have no constants."""
        count = rows.shape[0]
        self.rows = sparse.vstack([self.rows, rows], format="csr")
        self.constants = np.r_[self.constants, np.zeros(count)]
        self.terms = np.r_[self.terms, np.zeros(count)]
        self.equality = np.r_[self.equality, np.full(count, equality)]
        self.own = np.r_[self.own, np.full(count, own)]
        self.kept = np.r_[self.kept, np.ones(count, bool)]

    def blocks(self, members: Ints, signed: Bools) -> list[tuple[Ints, Ints]]:
        """The rows and the columns of each group of two or more `members` that may cancel each other."""
        members = members[may_cancel(self.rows[members], self.equality[members], signed)]
        if len(members) < 2:
            return []
        groups = linked_groups(self.rows[members])
        return [(members[rows], columns) for rows, columns in groups if len(rows) > 1]

    def is_plainly_loose(self, members: Ints, columns: Ints, may_be_zero: Bools) -> bool:
        """Whether the block is only independent equalities that force no coordinate to 0. None of them cancel."""
        if not self.equality[members].all() or may_be_zero[columns].any():
            return False
        rows = self._dense(members, columns)
        return len(waited_for(partial(independent_rows, rows), rows.size * len(rows))) == len(rows)

    def settle(self, blocks: list[tuple[Ints, Ints]]) -> None:
        """Restate what is tight in each of these blocks."""
        zeros = np.zeros(len(self.signed), bool)
        for members, columns in blocks:
            # The constants are the coefficients of one more coordinate, which is 1 and so is signed.
            block = Block(
                np.c_[self._dense(members, columns), self.constants[members]],
                self.terms[members],
                self.equality[members],
                self.own[members],
                np.r_[self.signed[columns], True],
            )
            if block.settle():
                self.kept[members] = block.kept
                self.equality[members] = block.equality
                zeros[columns] = block.zeros[:-1]
        if zeros.any():
            self.append(_unit_rows(np.flatnonzero(zeros), len(zeros)), equality=True, own=False)

    def _dense(self, members: Ints, columns: Ints) -> Floats:
        """Rows whose entries all lie in these rising columns. The time does not grow with the other columns."""
        rows = self.rows[members]
        places = columns.searchsorted(rows.indices)
        dense: Floats = sparse.csr_array(
            (rows.data, places, rows.indptr), (len(members), len(columns))
        ).toarray()
        return dense


def _unit_rows(columns: Ints, size: int) -> sparse.csr_array:
    return sparse.csr_array(
        (np.ones(len(columns)), columns, np.arange(len(columns) + 1)), (len(columns), size)
    )
