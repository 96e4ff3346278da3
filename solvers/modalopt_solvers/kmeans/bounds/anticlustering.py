"""Deal a partition's units into subsets that each resemble the whole.

What a subset's centroids are off by is lost from the bound. So is much of what its clusters' scatters are off by,
since the relaxation cuts a cluster across wherever it is widest.
"""

from itertools import pairwise

import numpy as np

from modalopt_solvers.arrays import Array, Floats, Ints
from modalopt_solvers.clock import Clock
from modalopt_solvers.compiled import kernel
from modalopt_solvers.kmeans.local.lloyd import centroids

AXES = 16
SAMPLE = 4000
"""The centroids are balanced along this many principal axes within the clusters, which a sample shows well enough."""
SCATTER_AXES = 7
NARROW = 0.5
"""The scatters are balanced along this many, but not along one with less than this share of the first's deviation."""
SCATTER_WEIGHT = 0.4
"""What the scatters count beside the centroids, in standard deviations. Anything from 0.25 to 0.5 does as well."""
SKETCH = 48
"""With more coordinates than this, the axes are sought within a random subspace of this size."""
LARGEST_TRAIT = 1e12
"""Single precision holds the square of a sum of such."""
LANES = 8
"""The traits are padded to a multiple of this, which the processor takes in one step."""
MOST_PASSES = 100
PARTNERS = 4
"""In each pass, every unit is tried against this many others of its cluster."""
TIME_KEPT = 0.9
"""The share of the time that is left for bounding the subsets."""


def resembling_subsets(
    points: Floats,
    weights: Floats | None,
    labels: Ints,
    count: int,
    random: np.random.Generator,
    clock: Clock,
) -> list[Ints]:
    """Subsets with an even share of each cluster, and with about its centroid and its scatter."""
    traits = Traits(points, weights, labels, random)
    return dealt(traits.of(np.arange(len(points))), labels, count, random, clock, MOST_PASSES)


class Traits:
    """What the subsets are to share: weighted deviations along the principal axes, and the products of those.

    Each cluster is dealt evenly, so it does little harm that its centroid is known only from a sample.
    """

    def __init__(
        self, points: Floats, weights: Floats | None, labels: Ints, random: np.random.Generator
    ) -> None:
        self.points, self.labels = points, labels
        self.shares = None if weights is None else weights / weights.mean()
        _, firsts = np.unique(labels, return_index=True)
        sample = np.union1d(firsts, random.choice(len(points), min(SAMPLE, len(points)), replace=False))
        own_weights = None if weights is None else weights[sample]
        self.centres = centroids(points[sample], labels[sample], len(firsts), own_weights)
        residuals = points[sample] - self.centres[labels[sample]]
        axes = _principal_axes(residuals, random)
        deviations = np.sqrt(np.square(residuals @ axes).mean(axis=0))
        self.axes = axes / (deviations[0] or 1)
        self.wide = int(np.count_nonzero(deviations[:SCATTER_AXES] >= NARROW * deviations[0]))

    def of(self, rows: Ints) -> Array:
        """In single precision, which makes the exchanges faster."""
        residuals = self.points[rows] @ self.axes - (self.centres @ self.axes)[self.labels[rows]]
        first, second = np.triu_indices(self.wide)
        factors = SCATTER_WEIGHT * np.where(first == second, 1, np.sqrt(2))
        traits = np.hstack([residuals, residuals[:, first] * residuals[:, second] * factors])
        if self.shares is not None:
            traits *= self.shares[rows, None]
        return traits.clip(-LARGEST_TRAIT, LARGEST_TRAIT).astype(np.float32)


def dealt(
    traits: Array, labels: Ints, count: int, random: np.random.Generator, clock: Clock, passes: int
) -> list[Ints]:
    """Deal the units out in turn, by cluster and along the first axis. Then improve on that by exchanges."""
    sizes = np.bincount(labels)
    order = np.lexsort((traits[:, 0], labels))
    padded = np.zeros((len(order), -(-traits.shape[1] // LANES) * LANES), np.float32)
    padded[:, : traits.shape[1]] = traits[order]
    subset = np.arange(len(order)) % count
    starts = np.unique(np.r_[0, sizes.cumsum()])
    kept = TIME_KEPT * clock.left
    for _ in range(passes):
        if clock.left <= max(kept, 0):
            break
        for start, end in pairwise(starts):
            partners = random.integers(end - start, size=(PARTNERS, end - start))
            _exchange(padded[start:end], subset[start:end], count, partners)
    by_subset = order[np.argsort(subset, kind="stable")]
    return np.split(by_subset, np.bincount(subset).cumsum()[:-1])


def _principal_axes(residuals: Floats, random: np.random.Generator) -> Floats:
    """A full decomposition would take cubic time in the number of coordinates."""
    if min(residuals.shape) > SKETCH:
        sketch = residuals @ (residuals.T @ random.normal(size=(len(residuals), SKETCH)))
        basis, _ = np.linalg.qr(sketch)
        residuals = basis.T @ residuals
    _, _, directions = np.linalg.svd(residuals, full_matrices=False)
    return directions[:AXES].T


@kernel(fastmath=True)
def _exchange(traits: Array, subset: Ints, count: int, partners: Ints) -> None:
    """Exchange each unit's subset with its partners' where that shortens the subsets' sums of traits."""
    size, dimensions = traits.shape
    sums = np.zeros((count, dimensions), np.float32)
    for i in range(size):
        for d in range(dimensions):
            sums[subset[i], d] += traits[i, d]
    for row in partners:
        for i in range(size):
            j = row[i]
            own, other = subset[i], subset[j]
            change = np.float32(0)
            for d in range(dimensions):
                step = traits[j, d] - traits[i, d]
                change += step * (sums[own, d] - sums[other, d] + step)
            if change < 0:
                subset[i], subset[j] = other, own
                for d in range(dimensions):
                    step = traits[j, d] - traits[i, d]
                    sums[own, d] += step
                    sums[other, d] -= step
