"""The claim of k-means: the labels are feasible and have the value, and no partition has less than the bound."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial

import numpy as np

from modalopt_solvers.arrays import Floats, Ints
from modalopt_solvers.certificate import Certificate, Node
from modalopt_solvers.checker import wording
from modalopt_solvers.checker.arithmetic import Ball, Enclosure
from modalopt_solvers.checker.figures import agrees
from modalopt_solvers.checker.kmeans import batch, peng_wei
from modalopt_solvers.checker.kmeans.links import check_empty, split
from modalopt_solvers.checker.kmeans.sizes import place, read_sizes, split_size
from modalopt_solvers.checker.kmeans.units import DistanceMatrix, Units, weights_of
from modalopt_solvers.checker.tree import Arrays, demand, leaf_bounds, read, read_indices, read_multipliers
from modalopt_solvers.checker.verdict import Findings
from modalopt_solvers.forms.links import Links, Sizes

INERTIA_TOLERANCE = 1e-9
"""How far a stated inertia may be from the recomputed one, relatively."""
MOST_CHECKED = 4500
"""The most units in one relaxation, whose check takes cubic time and a dozen square matrices."""
MOST_UNITS = 2000
"""The most units in a relaxation that is exported, solved with all its eigenvectors, or checked in rationals."""
FLOOR_SAMPLE = 50
"""This many units are enough to estimate the median distance."""
INERTIA_FLOOR = 1e-7
"""Gaps are relative to the value, or to this fraction of the total inertia if that is larger."""
LIGHTEST, HEAVIEST = 1e-60, 1e60
"""The range of a positive weight, within which products of weights and distances stay far from underflow."""

CheckLeaf = Callable[[Enclosure, Links, Arrays], float]

LEAVES: dict[str, CheckLeaf] = {
    "peng-wei": peng_wei.check_leaf,
}
"""Each kind of leaf that reads the squared distances, with the function that returns its bound or rejects it."""


def check(certificate: Certificate, number: type[Enclosure], units: Units | None = None) -> Findings:
    """Check the claim on the stored distances or, for a certificate too large to hold them, on `units`.

    The claim is about the units of positive weight alone, so `units` must be those, with the claim's weights.
    """
    arrays, proof, stated = certificate.arrays, certificate.proof, certificate.value
    source = "with the distances between the given units"
    if units is None:
        demand(proof.kind != "subsets", "subsets add up only for units that are known to be Euclidean")
        units = _read_distances(arrays)
        source = f"with the certificate's squared distances ({wording.fingerprint(units.distances)})"
    n = len(units)
    k = int(read_indices(arrays, "k", n + 1))
    must = read_indices(arrays, "must", n, None, 2)
    cannot = read_indices(arrays, "cannot", n, None, 2)
    demand(k > 0, "k is not positive")
    sizes = read_sizes(arrays, n, k)

    floor = INERTIA_FLOOR * units.inertia_scale
    value, solution = np.inf, {}
    if "labels" in arrays:
        labels = read_indices(arrays, "labels", k, n)
        value = _check_labels(units, labels, k, must, cannot)
        demand(sizes is None or sizes.hold_for(labels), "the labels break a bound on a size")
        solution = {"labels": labels.tolist()}
    demand(
        agrees(value, stated, floor, INERTIA_TOLERANCE), f"the labels' inertia is {value!r}, not {stated!r}"
    )

    if proof.kind == "subsets":
        bound = _check_subsets(units, k, proof, number)
    else:
        distances = _block(units, np.arange(n), number) if needs_distances(proof) else np.zeros((0, 0))
        bound = check_proof(distances, Links.of(n, k, must, cannot, units.weights, sizes), proof, number)
    demand(bound >= certificate.bound, f"the proof gives the bound {bound!r}, not {certificate.bound!r}")
    demand(certificate.bound <= min(value, stated), "the value lies beyond the bound")

    problem = [
        f"minimise the inertia of {wording.counted(n, 'unit')} within {wording.counted(k, 'cluster')}",
        source,
        *wording.links(must, cannot, "unit {}".format),
    ]
    if units.weights is not None:
        weights = units.weights
        listed = wording.abbreviated(n, lambda i: wording.number(weights[i]), weights)
        problem.append(f"with the weights {listed}")
    if sizes is not None:
        problem += size_lines(sizes)
    return Findings(value, certificate.bound, gap_floor(units), solution, problem)


def size_lines(sizes: Sizes) -> list[str]:
    """One line if all clusters have the same bounds, and otherwise one for each."""
    if np.ptp(sizes.least) == np.ptp(sizes.most) == 0:
        return [f"subject to {sizes.least[0]} <= the number of units in each cluster <= {sizes.most[0]}"]
    clusters = map(str, range(len(sizes.least)))
    return wording.size_bounds(sizes.least.astype(float), sizes.most.astype(float), clusters)


def counted_weights(arrays: Arrays) -> Floats | None:
    """The claim's positive weights, or None if it has no weights."""
    if "weights" not in arrays:
        return None
    weights = read_multipliers(arrays, "weights", None)
    positive: Floats = weights[weights > 0]
    demand((positive >= LIGHTEST) & (positive <= HEAVIEST), "a weight is too small or too large")
    return positive


def gap_floor(units: Units) -> float:
    """The gap is relative to the value, or to this if it is larger.

    A few far units would raise the total inertia until any partition of the others passed as optimal. So the
    floor is also at most its share of the inertia that the median distance would give.
    """
    sample = np.arange(0, len(units), math.ceil(len(units) / FLOOR_SAMPLE))
    distances = units.squared_distances(sample)
    apart = distances[distances > 0]
    if not len(apart):
        typical = math.inf
    elif units.weights is None:
        typical = len(units) * float(np.quantile(apart, 0.5, method="lower")) / 2
    else:
        pairs = np.outer(units.weights[sample], units.weights[sample])[distances > 0]
        median = np.quantile(apart, 0.5, method="inverted_cdf", weights=pairs)
        typical = float(units.weights.sum() * median) / 2
    return INERTIA_FLOOR * min(units.inertia_scale, typical)


def needs_distances(proof: Node) -> bool:
    """Whether any leaf reads the distances. A proof about links alone holds for any number of units."""
    return any(node.kind in LEAVES for node in proof)


def check_proof(
    distances: Floats,
    links: Links,
    proof: Node,
    number: type[Enclosure],
    checks: Mapping[str, CheckLeaf] = LEAVES,
) -> float:
    """The bound that a tree of links gives on the units with these squared distances."""
    demand(distances == distances.T, "the distances are not symmetric")
    enclosed = number.of(distances)
    leaves: dict[str, Callable[[Links, Arrays], float]] = {"empty": check_empty, "open": lambda *_: 0.0}
    leaves |= {kind: partial(check_leaf, enclosed) for kind, check_leaf in checks.items()}
    splits: dict[str, Callable[[Links, Arrays], Sequence[Links]]] = {"link": split}
    if links.sizes is not None:
        splits |= {"place": place, "size": split_size}
    return min(leaf_bounds(proof, links, splits, leaves))


def summed(bounds: list[float]) -> float:
    """The sum, rounded down. A cluster has at least the inertia of its pieces in disjoint subsets."""
    return max(float(np.nextafter(math.fsum(bounds), -np.inf)), 0.0)


def _read_distances(arrays: Arrays) -> DistanceMatrix:
    weights = counted_weights(arrays)
    n = len(read(arrays, "distances", None, None) if weights is None else weights)
    distances = read(arrays, "distances", n, n)
    demand(distances >= 0, "a squared distance is negative")
    return DistanceMatrix(distances, weights)


def _check_labels(units: Units, labels: Ints, k: int, must: Ints, cannot: Ints) -> float:
    """The inertia of labels that use every cluster and obey the links."""
    demand(np.bincount(labels, minlength=k) > 0, "a cluster is empty")
    joined = labels[must[:, 0]] == labels[must[:, 1]]
    parted = labels[cannot[:, 0]] != labels[cannot[:, 1]]
    demand(joined.all() and parted.all(), "the labels break a link")
    value = units.inertia(labels)
    demand(np.isfinite(value), "the labels' inertia is not finite")
    return value


def _check_subsets(units: Units, k: int, proof: Node, number: type[Enclosure]) -> float:
    """The sum of the children's bounds, each on a subset of its own."""
    subsets = [read_indices(child.arrays, "rows", len(units), None) for child in proof.children]
    demand(all(len(rows) > 0 for rows in subsets), "a subset is empty")
    covered = np.concatenate([np.zeros(0, np.int64), *subsets])
    demand(np.bincount(covered) <= 1, "the subsets overlap")
    bounds = [
        batch.check_leaf(units, rows, k, child.arrays, number)
        if child.kind == "batch"
        else check_proof(
            _block(units, rows, number), Links.of_subset(len(rows), k, weights_of(units, rows)), child, number
        )
        for rows, child in zip(subsets, proof.children, strict=True)
    ]
    return summed(bounds)


def _block(units: Units, rows: Ints, number: type[Enclosure]) -> Floats:
    # In rationals, the check takes about 750 bytes for each entry of the matrix.
    most, job = (MOST_CHECKED, "a check") if number is Ball else (MOST_UNITS, "an exact check")
    demand(len(rows) <= most, f"a relaxation has over {most} units, which is too many for {job}")
    return units.squared_distances(rows)
