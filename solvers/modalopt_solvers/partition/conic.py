"""The relaxation as a cvxpy model, and its solution by SCS with rounds of cuts and warm starts."""

import warnings
from collections.abc import Iterator
from typing import Any

import cvxpy as cp
import numpy as np
import scs

from modalopt_solvers.arrays import Ints
from modalopt_solvers.clock import Clock
from modalopt_solvers.partition.cuts import refreshed
from modalopt_solvers.partition.duals import Iterate, Relaxation


def model(relaxation: Relaxation, cuts: Ints | None = None, unit: float = 1) -> cp.Problem:
    """Peng and Wei's relaxation, with the inertia in multiples of `unit`. The last two constraints are Z >= 0,
    and the `cuts` if there are any."""
    size, sizes = relaxation.size, relaxation.sizes
    z = cp.Variable((size, size), PSD=True, name="Z")
    objective = cp.Minimize(cp.sum(cp.multiply(relaxation.costs / unit, z)))
    rules = [z @ sizes == 1, cp.diag(z) @ sizes == relaxation.k]
    if relaxation.apart.any():
        rules.append(z[np.nonzero(np.triu(relaxation.apart))] == 0)
    rules.append(z[np.triu_indices(size, 1)] >= 0)
    if cuts is not None and len(cuts):
        (a, b, c), padded = cuts.T, cp.hstack([z, np.zeros((size, 1))])
        rules.append(z[a, b] + padded[a, c] <= z[a, a] + padded[b, c])
    return cp.Problem(objective, rules)


def iterate(relaxation: Relaxation, start: Iterate, value: float, clock: Clock) -> Iterator[Iterate]:
    """One solve by SCS for each round of cuts, loose at first."""
    size, now, accuracy = relaxation.size, start, 1e-3
    pairs, last = np.triu_indices(size, 1), dict[str, Any]()
    while True:
        clock.tick()
        cuts, _ = refreshed(now.z, now.cuts, now.weights, 20 * size)
        problem = model(relaxation, cuts, value)
        data, chain, inverse = problem.get_problem_data(cp.SCS)
        dims = data["dims"]
        first = dims.zero + len(pairs[0])  # The cuts' rows follow the equalities and Z >= 0.
        for name in ("y", "s") if last else ():
            head, old, tail = np.split(last[name], [first, first + len(now.cuts)])
            kept = old[now.weights > 0]
            last[name] = np.r_[head, kept, np.zeros(len(cuts) - len(kept)), tail]
        limits = {"eps_abs": accuracy, "eps_rel": accuracy, "time_limit_secs": max(0.8 * clock.left, 1e-3)}
        cones = {"z": dims.zero, "l": dims.nonneg, "s": dims.psd}
        solver = scs.SCS({name: data[name] for name in "Abc"}, cones, verbose=False, max_iters=3000, **limits)
        solution = solver.solve(warm_start=bool(last), **last)
        if solution["info"]["status_val"] == scs.SIGINT:
            raise KeyboardInterrupt
        if solution["info"]["status_val"] not in (scs.SOLVED, scs.SOLVED_INACCURATE):
            return
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # Inexact multipliers only give a weaker bound.
            problem.unpack_results(solution, chain, inverse)
        last, accuracy = {name: solution[name] for name in "xys"}, max(accuracy / 3, 1e-6)
        # A multiplier of one entry is shared by its two places in the matrix, and an equality's has the other sign.
        duals = [np.atleast_1d(rule.dual_value) * value / 2 for rule in problem.constraints[2:]]
        entries = np.zeros((size, size))
        if relaxation.apart.any():
            entries[np.nonzero(np.triu(relaxation.apart))] = -duals.pop(0)
        entries[pairs] += duals[0]
        weights = np.where(duals[1] > 1e-9 * value, duals[1], 0) if len(cuts) else np.zeros(0)
        yield (now := Iterate(problem.variables()[0].value, entries + entries.T, cuts, weights))
