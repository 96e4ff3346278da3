"""The bound of the doubly non-negative relaxation, on the whole cone or with branching on hyperplanes."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.linalg import eigh

from modalopt_solvers.arrays import Floats
from modalopt_solvers.certificate import Node
from modalopt_solvers.incumbent import Outcome
from modalopt_solvers.ratio.bounds import spectral
from modalopt_solvers.ratio.bounds.hyperplanes import Subcone, explore, split
from modalopt_solvers.ratio.mirror import Mirror
from modalopt_solvers.ratio.pencil import Pencil
from modalopt_solvers.ratio.search import RatioSearch

MOST_ENTRIES = 2e7
"""Products of dense rows fill the conic problem in. With more entries it would take gigabytes."""
ROOT_DOUBT = 0.01
NODE_DOUBT = 1
"""A relaxation is left once its uncertainty is below this share of what it misses the threshold by. With no
branching its bound is the final answer, so it is refined for longer."""
ACCURATE = 1e-7
"""If SCS puts the optimum below the threshold with a finer accuracy than this, only rounding is in the way."""
ROUNDING_RANK = 8
ROUNDING_DRAWS = 4
"""The local search starts from this many draws, of either sign, from the moments' leading eigenvectors."""
LEAST_MASS = 1e-12
"""Keeps moments that are nearly 0 from being divided by."""


class _Relaxed(NamedTuple):
    leaf: Node
    bound: float
    """What the leaf should prove."""
    estimate: float
    moments: Floats
    accuracy: float

    def falls_short(self, threshold: float, doubt: float) -> bool:
        """Whether the relaxation's optimum is above the threshold by much more than it is uncertain."""
        excess = self.estimate - threshold
        uncertainty = abs(self.bound - self.estimate)
        return uncertainty < doubt * excess and excess > self.accuracy * threshold


def prove(search: RatioSearch, gap: float) -> Outcome:
    """Tighten the relaxation on the whole cone until it closes the gap or clearly cannot."""
    incumbent = search.incumbent
    for relaxed in _relax(search, gap, np.zeros((0, search.pencil.size))):
        if relaxed.bound < incumbent.bound:
            search.submit(relaxed.leaf, "sdp")
        if not incumbent.closed:
            _round_moments(search, relaxed.moments)
        if incumbent.closed:
            return Outcome.PROVED
        if relaxed.falls_short(search.threshold(gap), ROOT_DOUBT):
            break
    return Outcome.GAVE_UP


def prove_by_branching(search: RatioSearch, gap: float) -> Outcome:
    """Branch on hyperplanes, with the products of a node's inequalities in its relaxation."""

    def expand(node: Subcone) -> Sequence[Subcone]:
        relaxed = None
        for relaxed in _relax(search, gap, node.region):
            node.offer(relaxed.leaf, relaxed.bound)
            if node.bound > search.threshold(gap):
                _round_moments(search, relaxed.moments)  # A better solution raises the threshold.
            if node.bound <= search.threshold(gap):
                return ()
            if relaxed.falls_short(search.threshold(gap), NODE_DOUBT):
                break
        if relaxed is None:
            return ()
        if relaxed.accuracy < ACCURATE and relaxed.estimate <= search.threshold(gap):
            return ()  # What is left is rounding, which no split removes.
        return split(node, *_hyperplane(search.pencil, node.region, relaxed.moments))

    return explore(search, expand, "hyperplanes")


def _relax(search: RatioSearch, gap: float, branches: Floats) -> Iterator[_Relaxed]:
    """Ever more accurate solutions on the cone cut down by the rows of `branches`."""
    from modalopt_solvers.ratio.bounds.doubly_nonnegative import Relaxation  # Loads SCS and scipy.sparse.

    pencil = search.pencil
    normals = np.vstack([pencil.normals, branches])
    entries = float(np.count_nonzero(normals)) ** 2
    if entries > MOST_ENTRIES or not search.clock.allows(_setup_seconds(entries, pencil.size)):
        return
    mirror = None if len(branches) else pencil.mirror
    relaxation = Relaxation(pencil, normals, mirror, search.incumbent.magnitude)
    for solution in relaxation.solutions(search.clock):
        leaf, bound = spectral.leaf(search, gap, normals, solution.products)
        yield _Relaxed(leaf, bound, solution.estimate, solution.moments, solution.accuracy)


def _setup_seconds(entries: float, size: int) -> float:
    """A rough figure for one core, of the time in which SCS cannot be stopped."""
    building_and_factoring = 4e-6 * entries
    first_projections = 3e-9 * size**3
    return building_and_factoring + first_projections


def _round_moments(search: RatioSearch, moments: Floats) -> None:
    """Search locally from normal draws whose covariance is the moment matrix."""
    values, vectors = np.linalg.eigh(moments)
    root = vectors[:, -ROUNDING_RANK:] * np.sqrt(np.maximum(values[-ROUNDING_RANK:], 0))
    draws = search.random.normal(size=(ROUNDING_DRAWS, root.shape[1])) @ root.T
    slopes = draws @ search.pencil.between
    for slope in np.vstack([slopes, -slopes]):
        search.climb(search.step(slope))


def _hyperplane(pencil: Pencil, branches: Floats, moments: Floats) -> tuple[Floats, Mirror | None]:
    """Read the moments as a cloud of points, and cut through its mean across its longest axis.

    Also returns the mirror, if it maps one side of the cut to the other.
    """
    inner = np.vstack([pencil.normals, branches]).sum(axis=0)
    mean = moments @ inner
    mass = max(inner @ mean, LEAST_MASS)
    spread = moments - np.outer(mean, mean) / mass
    metric, last = pencil.regular, pencil.size - 1
    _, axes = eigh(metric @ spread @ metric, metric, subset_by_index=[last, last])
    normal = metric @ axes[:, 0]
    normal -= inner * (normal @ mean) / mass
    normal /= np.abs(normal).max()

    mirror = pencil.mirror
    if mirror and not len(branches) and mirror(normal) @ normal < 0:
        return (normal - mirror(normal)) / 2, mirror
    return normal, None
