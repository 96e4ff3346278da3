"""The tree and the proved sets as the search holds them, and the arrays in which a certificate does."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from modalopt_solvers.arrays import Array, Floats
from modalopt_solvers.certificate import parents_first
from modalopt_solvers.checker.subsets.branches import Branch, Step
from modalopt_solvers.checker.subsets.screen import Multipliers
from modalopt_solvers.forms.subsets import Members
from modalopt_solvers.subsets.parts import Part


class Proved(NamedTuple):
    """A bound on a set and all its subsets, from a `part`, or else from the screen with any `products`."""

    bound: float
    """On the objective times its sign."""
    part: Part | None = None
    products: Floats | None = None


@dataclass(eq=False)
class Node:
    """Until it is closed, a node is `WITHIN` the best proved set that holds it, or `OPEN` if there is none."""

    branch: Branch
    step: Step = Step.OPEN
    within: Members = ()
    variable: int = 0
    children: tuple["Node", ...] = ()
    level: float = np.inf
    multipliers: Multipliers = field(default_factory=Multipliers)
    exceptions: list[Members] = field(default_factory=list)
    patience: int = 1
    """How many times the usual number of exceptions it may have."""
    influence: Floats | None = None
    """Each variable's weight in what keeps this node's set open, if that set has been tried."""

    def __iter__(self) -> Iterator["Node"]:
        return parents_first(self)

    @property
    def has_level(self) -> bool:
        return self.step in (Step.EACH, Step.TOGETHER)

    @property
    def sets(self) -> list[Members]:
        """The proved sets that a leaf rests on."""
        if self.step == Step.EACH:
            return self.exceptions
        return [self.within] if self.step == Step.WITHIN else []

    def bound(self, proved: Mapping[Members, Proved]) -> float:
        """Of a leaf. If the solve of an exception was cut short, `prune` falls back on the set that holds it."""
        of_set = proved[self.within].bound if self.within else np.inf
        if not self.has_level:
            return of_set
        return min(of_set, max([self.level, *(proved[members].bound for members in self.exceptions)]))


def prune(root: Node, proved: Mapping[Members, Proved], bound: float) -> None:
    """Drop the work below each node whose own set proves the bound of the whole, which spares its check."""
    waiting = [root]
    while waiting:
        node = waiting.pop()
        if node.within and proved[node.within].bound <= bound:
            node.step, node.children = Step.WITHIN, ()
        elif bound == np.inf:
            node.step, node.children = Step.OPEN, ()
        waiting += node.children


def written(
    root: Node, proved: Mapping[Members, Proved], best: Part | None
) -> tuple[list[Part], dict[str, Array]]:
    """The parts, of which the first is the `best`, and the arrays. A set that no leaf rests on is left out."""
    nodes = list(root)
    used = list(dict.fromkeys(members for node in nodes for members in node.sets))
    parts = [best] if best else []
    parts += [part for members in used if (part := proved[members].part) and part is not best]
    screened = [members for members in used if not proved[members].part]
    sets = [part.members for part in parts] + screened
    position = {members: k for k, members in enumerate(sets)}

    operands: list[int] = []
    leaves: list[Node] = []
    for node in nodes:
        if node.has_level:
            operands.append(len(leaves))
            leaves.append(node)
        else:
            operands.append(position[node.within] if node.step == Step.WITHIN else node.variable)
    products = [proved[members].products for members in screened]
    multipliers = [own for leaf in leaves for own in leaf.multipliers]
    lengths = [0 if own is None else own.size for own in multipliers]
    return parts, {
        "sizes": np.array(list(map(len, sets)), np.int64),
        "members": np.array([variable for members in sets for variable in members], np.int64),
        "restated": np.array([part.restated for part in parts], bool),
        "levels": np.array([proved[members].bound for members in screened], float),
        "multiplied": np.array([own is not None for own in products], bool),
        "products": _joined(products),
        "steps": np.array([node.step for node in nodes], np.int64),
        "operands": np.array(operands, np.int64),
        "each_levels": np.array([leaf.level for leaf in leaves], float),
        "each_lengths": np.array(lengths, np.int64).reshape(-1, 2),
        "each_multipliers": _joined(multipliers),
    }


def _joined(arrays: list[Floats | None]) -> Array:
    return np.concatenate([np.zeros(0, np.float32), *(own.ravel() for own in arrays if own is not None)])
