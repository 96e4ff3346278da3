"""Branch on directions: build the cover that `checker.ratio.directions` describes."""

import numpy as np

from modalopt_solvers.arrays import Floats, Ints
from modalopt_solvers.certificate import Node
from modalopt_solvers.checker.ratio.directions import MOST_DIRECTIONS, bisected, negative_part, orthants
from modalopt_solvers.incumbent import Outcome
from modalopt_solvers.ratio.bounds.spectral import REGULARISATION_SHARE
from modalopt_solvers.ratio.bounds.vertices import Vertices
from modalopt_solvers.ratio.pencil import eigenvalues_exceed
from modalopt_solvers.ratio.search import RatioSearch

MOST_ENTRIES = 2**26
"""A cover is given up when its witnesses, or its open cones, would hold more numbers than this."""
NEARLY_NEGATIVE = 1e-4
"""An eigenvalue within this share of the threshold gets a direction too, or P would be barely definite."""
GAP_PER_SLACK = 50
"""The slack is the gap over this many times the number of directions, so it takes little of any margin."""
SLACKS_SPARED = 4
"""The checker takes 3 slacks from each margin. One more covers its rounding."""
RESERVE = 1.5
"""The next generation of cones and the check take about this many times as long as all the work so far."""
LARGEST_WEIGHT = 1e6
"""A cone whose test of copositivity needs larger weights is too nearly singular for the checker, and is split."""


def prove(search: RatioSearch, gap: float, budget: float = np.inf) -> Outcome:
    """Bisect cones of directions until all are closed. Give up if that takes over `budget` cones."""
    pencil, clock = search.pencil, search.clock
    threshold = search.threshold(gap)
    regularisation = pencil.regularised(REGULARISATION_SHARE * gap)
    # The directions are those in which M = W - B / threshold is negative.
    k = max(1, int(np.sum(regularisation.spectrum.values > threshold * (1 - NEARLY_NEGATIVE))))
    if k > MOST_DIRECTIONS:
        return Outcome.GAVE_UP

    begun = clock.elapsed
    slack = min(gap, 1) / (GAP_PER_SLACK * k)
    vertices = Vertices(search, regularisation, threshold, k)
    cover = _Cover(vertices, k)
    while len(cover.cones):
        entries = max(vertices.size * pencil.size, cover.cones.size * k)
        if cover.size > budget or entries > MOST_ENTRIES:
            return Outcome.GAVE_UP
        clock.tick(reserve=RESERVE * (clock.elapsed - begun))
        if not cover.refine(slack):
            return Outcome.SPOILED_BY_ROUNDING

    arrays = {
        **regularisation.arrays,
        "level": np.array(threshold),
        "slack": np.array(slack),
        "directions": vertices.factor,
        "vertices": vertices.coordinates,
        "witnesses": vertices.witnesses,
        "multipliers": vertices.multipliers,
        "ends": np.concatenate(cover.ends),
        "middles": np.concatenate(cover.middles),
    }
    if regularisation.arrays:
        products = pencil.within - regularisation.within
        arrays["firmness"] = np.array(_spare_multiple(vertices.metric, products, gap))
    return search.submit(Node("directions", arrays), "directions")


class _Cover:
    """The open simplicial cones with their margins, and the record of how the earlier ones were split."""

    def __init__(self, vertices: Vertices, k: int) -> None:
        self.vertices = vertices
        axes, self.cones = orthants(k)
        indices = vertices.add(axes, parents=None)
        between_axes = vertices.margins(indices, np.tile(indices, (len(indices), 1)))
        self.margins = between_axes[self.cones[:, None], self.cones[..., None]]
        self.ends: list[Ints] = []
        self.middles: list[Ints] = []

    @property
    def size(self) -> int:
        """The number of cones in all generations."""
        return sum(len(generation) for generation in self.ends) + len(self.cones)

    def refine(self, slack: float) -> bool:
        """Close each open cone or bisect its worst edge. False if no bisection can help."""
        edges = _edges_to_split(self.margins - SLACKS_SPARED * slack)
        if edges is None:
            return False
        split = edges[:, 0] != edges[:, 1]
        parents, cut_edges = self.cones[split], edges[split]
        corners = np.take_along_axis(parents, cut_edges, axis=1)
        doubled = self.vertices.coordinates[corners].sum(axis=1)
        if (doubled % 2).any():  # The edge is too short to have an exact middle.
            return False
        middles = self.vertices.add(doubled // 2, corners)
        self.ends.append(edges)
        self.middles.append(np.zeros(len(edges), np.int64))
        self.middles[-1][split] = middles

        # A half differs from its parent in one vertex, so in one row and one column of the margins.
        with_middle = self.vertices.margins(middles, np.column_stack([parents, middles])).repeat(2, axis=0)
        new_row, new_diagonal = with_middle[:, :-1], with_middle[:, -1]
        self.cones = bisected(parents, cut_edges, middles)
        self.margins = self.margins[split].repeat(2, axis=0)
        half, place = np.arange(len(self.cones)), cut_edges.ravel()
        new_row[half, place] = new_diagonal
        self.margins[half, place] = new_row
        self.margins[half, :, place] = new_row
        return True


def _edges_to_split(margins: Floats) -> Ints | None:
    """Each cone's worst edge, or (0, 0) where it is closed. None if a vertex itself has no margin."""
    diagonal = margins.diagonal(axis1=1, axis2=2)
    if not np.all(diagonal > 0):
        return None
    roots = np.sqrt(diagonal)
    weights = np.linalg.solve(negative_part(margins), roots[..., None])[..., 0] * roots
    closed = ((weights > 0) & (weights < LARGEST_WEIGHT)).all(axis=1)
    worst = margins.reshape(len(margins), -1).argmin(axis=1)
    worst[closed] = 0
    return np.column_stack(np.divmod(worst, margins.shape[1]))


def _spare_multiple(metric: Floats, products: Floats, gap: float) -> float:
    """Half the largest multiple of the regularisation's products that P can lose and stay definite, roughly."""
    multiple = max(1 / (REGULARISATION_SHARE * gap), 2)  # This many would take all of W.
    while multiple > 1:
        if eigenvalues_exceed(metric - multiple * products, 0):
            return multiple / 2
        multiple /= 8
    return 0.0
