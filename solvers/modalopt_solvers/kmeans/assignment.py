"""The assignment of units to clusters of bounded size: a linear program, solved as a min-cost flow."""

import heapq
from dataclasses import dataclass

import numpy as np
from numba import njit
from numpy.typing import ArrayLike

from modalopt_solvers.arrays import Floats, Ints, as_finite, as_sizes
from modalopt_solvers.errors import InputError


@dataclass(frozen=True, eq=False)
class Assignment:
    """Optimal labels, and the dual prices that show it.

    Each label minimises `cost[i] - prices`. A price is positive only for a cluster at its least size, and
    negative only for one at its greatest.
    """

    labels: Ints
    prices: Floats


def size_bounds(n: int, k: int, min_size: ArrayLike | None, max_size: ArrayLike | None) -> tuple[Ints, Ints]:
    """The least and greatest size of each of k clusters, checked to admit n units."""

    def checked(given: ArrayLike, name: str) -> Ints:
        return np.minimum(as_sizes(given, name, k), n + 1).astype(np.int64)

    least = checked(0 if min_size is None else min_size, "min_size")
    most = np.minimum(checked(n if max_size is None else max_size, "max_size"), n)
    if (least > most).any() or not least.sum() <= n <= most.sum():
        raise InputError(
            f"{n} units do not fit in {k} clusters with min_size={min_size!s} and max_size={max_size!s}. "
            "Widen the bounds."
        )
    return least, most


def assign(
    cost: ArrayLike,
    min_size: ArrayLike | None = None,
    max_size: ArrayLike | None = None,
    prices: Floats | None = None,
) -> Assignment:
    """Minimise the sum of `cost[i, labels[i]]`, for a cost (n, k). Earlier `prices` warm-start it."""
    cost = np.ascontiguousarray(as_finite(cost, "cost", 2))
    if not cost.size:
        raise InputError(f"cost needs at least one unit and one cluster; got shape {cost.shape}.")
    n, k = cost.shape
    least, most = size_bounds(n, k, min_size, max_size)
    prices = np.zeros(k) if prices is None else prices
    labels = (cost - prices).argmin(1)
    counts = np.bincount(labels, minlength=k)
    sizes = np.where(prices > 0, least, np.where(prices < 0, most, counts.clip(least, most)))
    if (sizes != counts).any():
        prices = _rebalance(cost, labels, np.append(prices, 0), sizes, least, most)
        prices = np.where(prices > 0, sizes == least, sizes == most) * prices
    return Assignment(labels, prices)


@njit(cache=True, nogil=True)
def _rebalance(cost: Floats, labels: Ints, prices: Floats, sizes: Ints, least: Ints, most: Ints) -> Floats:
    """Successive shortest paths among the clusters and a sink, which is node k.

    The arc from c to d moves the unit of c that minds least, kept on top of a heap. Arcs to and from the
    sink change a cluster's planned size. `labels` and `sizes` are updated in place.
    """
    n, k = cost.shape
    excess = np.append(np.bincount(labels, minlength=k) - sizes, sizes.sum() - n)
    heaps = [[(np.inf, -1)] for _ in range(k * k)]
    for i in range(n):
        for d in range(k):
            if d != labels[i]:
                heaps[labels[i] * k + d].append((cost[i, d] - cost[i, labels[i]], i))
    for heap in heaps:
        heapq.heapify(heap)
    distance, settled = np.empty(k + 1), np.empty(k + 1, np.bool_)
    parent, mover = np.empty(k + 1, np.int64), np.empty(k + 1, np.int64)
    while excess.max() > 0:
        for c in range(k + 1):
            distance[c], settled[c], parent[c] = 0.0 if excess[c] > 0 else np.inf, False, -1
        while True:
            c = -1
            for d in range(k + 1):
                if not settled[d] and (c < 0 or distance[d] < distance[c]):
                    c = d
            settled[c] = True
            if excess[c] < 0:
                break
            for d in range(k + 1):
                if settled[d]:
                    continue
                if c == k or d == k:
                    free = sizes[d] > least[d] if c == k else sizes[c] < most[c]
                    length, unit = 0.0 if free else np.inf, -1
                else:
                    heap = heaps[c * k + d]
                    while heap[0][1] >= 0 and labels[heap[0][1]] != c:
                        heapq.heappop(heap)
                    length, unit = heap[0]
                length = distance[c] + max(length + prices[c] - prices[d], 0.0)
                if length < distance[d]:
                    distance[d], parent[d], mover[d] = length, c, unit
        for d in range(k):
            prices[d] += min(distance[d], distance[c]) - min(distance[k], distance[c])
        excess[c] += 1
        while parent[c] >= 0:
            if c == k:
                sizes[parent[c]] += 1
            elif parent[c] == k:
                sizes[c] -= 1
            else:
                unit = mover[c]
                labels[unit] = c
                for d in range(k):
                    if d != c:
                        heapq.heappush(heaps[c * k + d], (cost[unit, d] - cost[unit, c], unit))
            c = parent[c]
        excess[c] -= 1
    return prices[:k]
