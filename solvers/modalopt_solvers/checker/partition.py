"""The claim of k-means: the labels obey the links and have the value, and no partition has less than the bound."""

import math
from typing import Protocol

import numpy as np

from modalopt_solvers.arrays import Floats, Ints
from modalopt_solvers.certificate import Certificate, Node
from modalopt_solvers.checker import peng_wei, wording
from modalopt_solvers.checker.arithmetic import Enclosure
from modalopt_solvers.checker.links import Links
from modalopt_solvers.checker.tree import demand, leaf_bounds, read, read_indices
from modalopt_solvers.checker.verdict import Findings

NEAR = 1e-9
"""How far a stated value may be from the recomputed one, relatively."""
MOST_UNITS = 2000
"""In one relaxation."""
ZERO_LEVEL = 1e-7
"""Gaps are relative to the value, or to this fraction of the total inertia if that is larger."""


class Units(Protocol):
    """Points of a Euclidean space, of which any small block of squared distances can be had."""

    @property
    def total_inertia(self) -> float:
        """The inertia about their mean."""

    def __len__(self) -> int: ...

    def squared_distances(self, rows: Ints) -> Floats: ...

    def inertia(self, labels: Ints) -> float: ...


class Matrix:
    """Units given by all their squared distances."""

    def __init__(self, distances: Floats) -> None:
        self.distances = distances

    @property
    def total_inertia(self) -> float:
        return self.inertia(np.zeros(len(self), np.int64))

    def __len__(self) -> int:
        return len(self.distances)

    def squared_distances(self, rows: Ints) -> Floats:
        return self.distances[np.ix_(rows, rows)]

    def inertia(self, labels: Ints) -> float:
        within = (self.distances * (labels[:, None] == labels)).sum(axis=1)
        return float((within / np.bincount(labels)[labels]).sum() / 2)


def check(certificate: Certificate, number: type[Enclosure], units: Units | None = None) -> Findings:
    """On the stored distances or, for a certificate too large to hold them, on `units`."""
    arrays, source = certificate.arrays, "with the distances between the given units"
    if units is None:
        demand(
            certificate.proof.kind != "subsets",
            "subsets add up only for units that are known to be Euclidean",
        )
        units = Matrix(read(arrays, "distances", *[len(read(arrays, "distances", None, None))] * 2))
        demand(units.distances >= 0, "a squared distance is negative")
        source = f"with the certificate's squared distances ({wording.fingerprint(units.distances)})"
    n = len(units)
    k, (must, cannot) = (
        int(read_indices(arrays, "k", n + 1)),
        (read_indices(arrays, name, n, None, 2) for name in ("must", "cannot")),
    )
    demand(k > 0, "k is not positive")
    value, floor, solution = np.inf, ZERO_LEVEL * units.total_inertia, {}
    if "labels" in arrays:
        labels = read_indices(arrays, "labels", k, n)
        demand(np.bincount(labels, minlength=k), "a cluster is empty")
        demand(np.r_[np.equal(*labels[must].T), np.not_equal(*labels[cannot].T)], "the labels break a link")
        value, solution = units.inertia(labels), {"labels": labels.tolist()}
        demand(np.isfinite(value), "the labels' inertia is not finite")
    close = value < np.inf and abs(value - certificate.value) <= NEAR * max(value, floor)
    demand(
        close or value == certificate.value, f"the labels' inertia is {value!r}, not {certificate.value!r}"
    )

    if certificate.proof.kind == "subsets":
        subsets = [read_indices(child.arrays, "rows", n, None) for child in certificate.proof.children]
        demand(all(map(len, subsets)), "a subset is empty")
        demand(np.bincount(np.concatenate([np.zeros(0, np.int64), *subsets])) <= 1, "the subsets overlap")
        parts = zip(subsets, certificate.proof.children, strict=True)
        bound = summed(
            [proven(_block(units, rows), Links.of_subset(len(rows), k), node, number) for rows, node in parts]
        )
    else:
        wanted = any(node.kind == "peng-wei" for node in certificate.proof)
        distances = _block(units, np.arange(n)) if wanted else np.zeros((0, 0))
        bound = proven(distances, Links.of(n, k, must, cannot), certificate.proof, number)
    demand(bound >= certificate.bound, f"the proof gives the bound {bound!r}, not {certificate.bound!r}")
    demand(certificate.bound <= min(value, certificate.value), "the value lies beyond the bound")
    problem = [
        f"minimise the inertia of {wording.counted(n, 'unit')} within {wording.counted(k, 'cluster')}",
        source,
        *wording.links(must, cannot, "unit {}".format),
    ]
    return Findings(value, certificate.bound, floor, solution, problem)


def _block(units: Units, rows: Ints) -> Floats:
    demand(len(rows) <= MOST_UNITS, f"a relaxation has over {MOST_UNITS} units")
    return units.squared_distances(rows)


def proven(distances: Floats, links: Links, proof: Node, number: type[Enclosure]) -> float:
    """The bound that a tree of links gives on the units with these squared distances."""
    demand(distances == distances.T, "the distances are not symmetric")
    enclosed = number.of(distances)
    leaves = {
        "peng-wei": lambda region, arrays: max(peng_wei.prove(enclosed, region, arrays), 0.0),
        "empty": Links.prove_empty,
        "open": lambda *_: 0.0,
    }
    return min(leaf_bounds(proof, links, {"link": Links.split}, leaves))


def summed(bounds: list[float]) -> float:
    """The sum, rounded down. A cluster has at least the inertia of its pieces in disjoint subsets."""
    return max(float(np.nextafter(math.fsum(bounds), -np.inf)), 0.0)
