"""Branch on directions: build the cover that `checker.directions` describes."""

import numpy as np

from modalopt_solvers.arrays import EPS, Floats, Ints
from modalopt_solvers.certificate import Node
from modalopt_solvers.checker.directions import MOST_DIRECTIONS, ONE, bisected, negative_part, orthants
from modalopt_solvers.fractional.pencil import Shield, definite_factor
from modalopt_solvers.fractional.projection import Projector
from modalopt_solvers.fractional.search import Search

MOST_ENTRIES = 2**26
"""A cover is given up when its witnesses, or its open cones, would hold more numbers than this."""


def count(shield: Shield, level: float) -> int:
    """The number of directions in which M = W - B / level is negative, or nearly."""
    return max(1, int(np.sum(shield.spectrum.values > level * (1 - 1e-4))))


def prove(search: Search, gap: float, budget: float = np.inf) -> bool | None:
    """Whether the checker accepts the cover, or None if that needs over `budget` cones."""
    level, shield = search.level(gap), search.pencil.shield(min(gap / 4, 0.5))
    if count(shield, level) > MOST_DIRECTIONS:
        return None
    begun, vertices = search.clock.elapsed, _Vertices(search, shield, level)
    k = len(vertices.factor)
    slack = min(gap, 1) / (50 * k)
    start, cones = orthants(k)
    vertices.add(start, None)
    ends, middles = list[Ints](), list[Ints]()
    margins = vertices.margins(np.arange(2 * k), np.tile(np.arange(2 * k), (2 * k, 1)))[
        cones[:, None], cones[..., None]
    ]
    while len(cones):
        if (
            sum(map(len, ends)) + len(cones) > budget
            or max(vertices.size * search.pencil.size, cones.size * k) > MOST_ENTRIES
        ):
            return None
        search.clock.tick(reserve=1.5 * (search.clock.elapsed - begun))  # For this generation and the check.
        edges = _edges_to_split(margins - 4 * slack)
        if edges is None:
            return False
        split = edges[:, 0] != edges[:, 1]
        pairs = np.take_along_axis(cones[split], edges[split], axis=1)
        total = vertices.coordinates[pairs].sum(axis=1)
        if (total % 2).any():
            return False
        ends.append(edges)
        middles.append(np.zeros(len(cones), np.int64))
        middles[-1][split] = vertices.add(total // 2, pairs)
        # A half differs from its parent in one vertex, so in one row and column of the margins.
        row = vertices.margins(
            middles[-1][split], np.column_stack([cones[split], middles[-1][split]])
        ).repeat(2, axis=0)
        cones, margins = (
            bisected(cones[split], edges[split], middles[-1][split]),
            margins[split].repeat(2, axis=0),
        )
        half, place = np.arange(len(cones)), edges[split].ravel()
        row[half, place] = row[:, -1]
        margins[half, place], margins[half, :, place] = row[:, :-1], row[:, :-1]
    arrays = {
        "level": np.array(level),
        "slack": np.array(slack),
        "directions": vertices.factor,
        "vertices": vertices.coordinates,
        "witnesses": vertices.points,
        "multipliers": vertices.multipliers,
        "ends": np.concatenate(ends),
        "middles": np.concatenate(middles),
    }
    if shield.arrays:
        # Half the largest multiple of the shield that P can take and stay definite.
        term, multiple = search.pencil.within - shield.within, 4 / min(gap, 2)
        while multiple > 1 and definite_factor(vertices.metric - multiple * term) is None:
            multiple /= 8
        arrays["firmness"] = np.array(multiple / 2 if multiple > 1 else 0.0)
    return search.accept(Node("directions", shield.arrays | arrays), "directions")


def _edges_to_split(margins: Floats) -> Ints | None:
    """Each cone's worst edge, or (0, 0) where it is closed. None if a vertex itself has no margin."""
    diagonal = margins.diagonal(axis1=1, axis2=2)
    if not np.all(diagonal > 0):
        return None
    worst = margins.reshape(len(margins), -1).argmin(axis=1)
    weights = np.linalg.solve(negative_part(margins), np.sqrt(diagonal)[..., None])[..., 0] * np.sqrt(
        diagonal
    )
    worst[((weights > 0) & (weights < 1e6)).all(axis=1)] = 0
    return np.column_stack(np.divmod(worst, margins.shape[1]))


class _Vertices:
    """The directions tried so far, each with the solution of its QP."""

    def __init__(self, search: Search, shield: Shield, level: float) -> None:
        pencil, k = search.pencil, count(shield, level)
        values, directions = shield.spectrum.values[:k], shield.spectrum.directions[:k]
        # In each direction R'R makes up M's deficit and a little more: less closes sooner, but must stay definite.
        deficit = np.maximum(values / level - 1, 0)
        self.factor = directions * np.sqrt((1.1 * deficit + 0.02) / np.maximum(values, EPS * level))[:, None]
        self.mirror, self.parity = pencil.mirror, np.zeros(k, np.int64)
        if self.mirror:
            image = self.mirror(self.factor)
            self.parity[:] = np.where((image * self.factor).sum(axis=1) < 0, -1, 1)
            image *= self.parity[:, None]
            if np.abs(image - self.factor).max() < 1e-6 * np.abs(image).max():
                self.factor = (self.factor + image) / 2
            else:
                self.mirror = None
        self.metric = shield.within - pencil.between / level + self.factor.T @ self.factor
        self.project, self.search = Projector(self.metric, pencil.rows, pencil.signed), search
        n, rows = pencil.size, len(pencil.rows)
        self.index: dict[bytes, int] = {}
        self.coordinates = np.zeros((0, k), np.int64)
        self.points, self.images = np.zeros((0, n)), np.zeros((0, n))
        self.multipliers, self.states = np.zeros((0, rows)), np.zeros((0, n + rows))

    @property
    def size(self) -> int:
        return len(self.index)

    def add(self, coordinates: Ints, parents: Ints | None) -> Ints:
        """The index of each vertex. New ones are solved from their parents' states, or mirrored."""
        known, search, signed = self.size, self.search, self.search.pencil.signed
        distinct, where, place = np.unique(
            coordinates.view(f"V{8 * coordinates.shape[1]}").ravel(), True, True
        )
        order = np.argsort(where)
        indices = np.empty(len(distinct), np.int64)
        indices[order] = [self.index.setdefault(key, len(self.index)) for key in distinct[order].tolist()]
        first = np.sort(where[indices >= known])
        self.coordinates = np.concatenate([self.coordinates, coordinates[first]])
        self.points, self.multipliers, self.states = (
            np.concatenate([old, np.empty((len(first), old.shape[1]))])
            for old in (self.points, self.multipliers, self.states)
        )
        slopes = coordinates[first] / ONE @ self.factor
        # A slight push keeps the dual slacks clear of the rounding that the checker must allow for.
        slopes += signed * (4 * EPS * len(signed) ** 1.5)
        for i, (at, slope) in enumerate(zip(first, slopes, strict=True), known):
            twin = self.index.get((coordinates[at] * self.parity).tobytes(), i)
            if self.mirror and twin < i:
                self.points[i], self.states[i] = (
                    self.mirror(self.points[twin]),
                    self.mirror(self.states[twin]),
                )
                continue
            search.clock.tick()
            guess = None if parents is None else self.states[parents[at, 0]] + self.states[parents[at, 1]]
            self.points[i], self.multipliers[i], self.states[i] = self.project(slope, guess)
        new = self.points[known:]
        self.images = np.concatenate([self.images, new @ self.metric])
        self._look_for_better(new)
        return indices[place]

    def _look_for_better(self, points: Floats) -> None:
        search = self.search
        top = np.square(points @ search.pencil.factor.T).sum(axis=1)
        bottom = (points @ search.pencil.regular * points).sum(axis=1)
        gains = top - bottom * search.summit * (1 + 1e-10)
        if gains.max(initial=0) > 0:
            search.consider(points[gains.argmax()])

    def margins(self, first: Ints, others: Ints) -> Floats:
        """y_i'y_j - w_i'P w_j for each i of `first` and each j in its row of `others`."""
        pairs, place = np.unique(first[:, None] * self.size + others, return_inverse=True)
        margins, step = np.empty(len(pairs)), 1 + 2**15 // len(self.metric)
        for at in range(0, len(pairs), step):
            i, j = np.divmod(pairs[at : at + step], self.size)
            inner = np.vecdot(self.coordinates[i] / ONE, self.coordinates[j] / ONE)
            margins[at : at + step] = inner - np.vecdot(self.images[i], self.points[j])
        return margins[place].reshape(others.shape)
