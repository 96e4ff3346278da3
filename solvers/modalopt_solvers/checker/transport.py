"""The claim of an assignment: labels within the size bounds have the value, and prices give the bound.

For any `rewards` and `tolls` of at least 0, an assignment with least <= sizes <= most, even a fractional one,
costs at least sum_i min_c (cost_ic - rewards_c + tolls_c) + rewards'least - tolls'most. If that is positive
for a cost of 0, there is no such assignment.
"""

import numpy as np

from modalopt_solvers.arrays import Floats
from modalopt_solvers.certificate import Certificate, Node
from modalopt_solvers.checker import wording
from modalopt_solvers.checker.arithmetic import Enclosure
from modalopt_solvers.checker.quadratic import check_figures
from modalopt_solvers.checker.tree import Arrays, demand, leaf_bounds, read, read_indices, read_multipliers
from modalopt_solvers.checker.verdict import Findings


def check(certificate: Certificate, number: type[Enclosure]) -> Findings:
    """The value is recomputed. The bound is the stated one, which the proof must reach."""
    arrays, value, solution = certificate.arrays, np.inf, {}
    cost = read(arrays, "cost", None, None)
    demand(cost.size > 0 and cost.min() >= 0, "the costs are empty or negative")
    n, k = cost.shape
    least, most = read(arrays, "least", k), read(arrays, "most", k)
    if "labels" in arrays:
        labels = read_indices(arrays, "labels", k, n)
        sizes = np.bincount(labels, minlength=k)
        demand((least <= sizes) & (sizes <= most), "a cluster's size is out of bounds")
        value = float(number.of(cost[np.arange(n), labels]).sum().mid)
        demand(np.isfinite(value), "the labels' cost is not finite")
        solution = {"labels": labels.tolist()}
    bound = proven(cost, least, most, certificate.proof, number)
    check_figures(certificate, value, bound, zero_level(cost))
    problem = [
        f"minimise the cost of assigning {wording.counted(n, 'unit')} to {wording.counted(k, 'cluster')}",
        f"with the certificate's costs ({wording.fingerprint(cost)})",
        *wording.size_bounds(least, most, map(str, range(k))),
    ]
    return Findings(value, certificate.bound, zero_level(cost), solution, problem)


def zero_level(cost: Floats) -> float:
    """Gaps are relative to the value, or to this if it is larger: a millionth of the cost if each unit paid the
    median of the units' second-lowest costs. No far prototype or unit can raise that."""
    second = min(1, cost.shape[1] - 1)
    return 1e-6 * len(cost) * float(np.median(np.partition(cost, second, axis=1)[:, second]))


def proven(cost: Floats, least: Floats, most: Floats, proof: Node, number: type[Enclosure]) -> float:
    """The lower bound that a proof gives, which is infinite if the sizes cannot be met."""

    def priced(costs: Floats, arrays: Arrays) -> float:
        rewards, tolls = (
            number.of(read_multipliers(arrays, name, len(least))) for name in ("rewards", "tolls")
        )
        cheapest = (tolls - rewards + costs).lower.min(axis=1)
        return float((number.of(cheapest).sum() + rewards @ least - tolls @ most).lower)

    def farkas(costs: Floats, arrays: Arrays) -> float:
        demand(priced(np.zeros(costs.shape), arrays) > 0, "the multipliers show no contradiction")
        return np.inf

    return max(
        0.0, *leaf_bounds(proof, cost, {}, {"open": lambda *_: 0.0, "prices": priced, "farkas": farkas})
    )
