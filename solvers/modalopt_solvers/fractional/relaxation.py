"""The doubly non-negative relaxation, in SCS: the least t for which some N >= 0 makes tW - B - H'NH semidefinite."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import scs
from scipy import sparse
from scipy.linalg import eigh

from modalopt_solvers.arrays import Floats, Ints
from modalopt_solvers.certificate import Node
from modalopt_solvers.fractional import spectral
from modalopt_solvers.fractional.hyperplanes import Wedge, explore, split
from modalopt_solvers.fractional.pencil import Mirror
from modalopt_solvers.fractional.search import Search

MOST_ENTRIES = 2e7


class Relaxed(NamedTuple):
    leaf: Node
    level: float
    """What the leaf should prove."""
    estimate: float
    """What SCS takes the relaxation's optimum to be."""
    moments: Floats
    """The relaxation's stand-in for xx'."""
    accuracy: float


def relax(search: Search, gap: float, branches: Floats) -> Iterator[Relaxed]:
    """Ever more accurate solutions on the cone cut down by the rows of `branches`."""
    pencil, unit = search.pencil, max(search.value, search.floor)
    normals = np.vstack([pencil.normals, branches])
    # Products of dense rows fill the conic problem in, and SCS cannot be stopped while it is set up.
    entries = float(np.count_nonzero(normals)) ** 2
    if entries > MOST_ENTRIES or not search.clock.allows(4e-6 * entries + 3e-9 * pencil.size**3):
        return
    bases, twin = _blocks(search, branches)
    first, second = np.triu_indices(len(normals), 1)
    rank = np.minimum(twin[first], twin[second]) * len(normals) + np.maximum(twin[first], twin[second])
    first, second = (index[first * len(normals) + second <= rank] for index in (first, second))

    # SCS solves min c'v subject to b - Av in its cones. Here v is t, then N's upper triangle.
    count = len(first)
    columns = [sparse.hstack([sparse.csc_array((count, 1)), -sparse.eye_array(count)])]
    for basis in bases:
        within = sparse.csc_array(-_packed(basis.T @ pencil.within @ basis)[:, None])
        columns.append(sparse.hstack([within, _products(normals @ basis, first, second)]))
    data = {
        "A": sparse.csc_matrix(sparse.vstack(columns)),
        "b": np.concatenate(
            [np.zeros(count), *(-_packed(basis.T @ pencil.between @ basis) / unit for basis in bases)]
        ),
        "c": np.r_[1.0, np.zeros(count)],
    }
    cones, start, scale = {"l": count, "s": [basis.shape[1] for basis in bases]}, dict[str, Any](), 0.1
    for accuracy in (1e-3, 1e-4, 1e-5, 1e-6, 1e-7, 1e-8, 1e-9, 1e-10):
        search.clock.tick()
        limits = {
            "eps_abs": accuracy,
            "eps_rel": accuracy,
            "time_limit_secs": max(0.9 * search.clock.left, 1e-3),
        }
        solver = scs.SCS(data, cones, verbose=False, scale=scale, max_iters=20_000, **limits)
        solution = solver.solve(warm_start=bool(start), **start)
        info = solution["info"]
        if info["status_val"] == scs.SIGINT:
            raise KeyboardInterrupt
        if info["status_val"] not in (scs.SOLVED, scs.SOLVED_INACCURATE):
            return
        start, scale = {name: solution[name] for name in "xys"}, info["scale"]
        products = np.zeros((len(normals), len(normals)))
        products[first, second] = np.maximum(solution["x"][1:], 0) * unit
        products += products.T
        products = (products + products[twin][:, twin]) / 2
        moments, rest = np.zeros((pencil.size,) * 2), solution["y"][count:]
        for basis in bases:
            part, rest = np.split(rest, [basis.shape[1] * (basis.shape[1] + 1) // 2])
            moments += basis @ _unpacked(part, basis.shape[1]) @ basis.T
        yield Relaxed(*spectral.leaf(search, gap, normals, products), info["pobj"] * unit, moments, accuracy)
        if info["status_val"] != scs.SOLVED:
            return


def round_moments(search: Search, moments: Floats) -> None:
    """Search locally from the columns of the moment matrix that lie furthest apart, which are near the cone."""
    pencil = search.pencil
    values, vectors = np.linalg.eigh(moments)
    root = vectors[:, -8:] * np.sqrt(np.maximum(values[-8:], 0))
    slopes = search.random.normal(size=(4, root.shape[1])) @ root.T @ pencil.between
    for slope in (*slopes, *-slopes):
        search.climb(search.step(slope))


def prove(search: Search, gap: float) -> None:
    """Tighten the root relaxation until it closes the gap or clearly cannot."""
    for relaxed in relax(search, gap, np.zeros((0, search.pencil.size))):
        if relaxed.level < search.bound:
            search.accept(relaxed.leaf, "sdp")
        if not search.closed:
            round_moments(search, relaxed.moments)
        if search.closed or _falls_short(relaxed, search.level(gap), 0.01):
            return


def branch(search: Search, gap: float) -> None:
    """Branch on hyperplanes, with the products of a node's inequalities in its relaxation."""

    def expand(node: Wedge) -> Sequence[Wedge]:
        relaxed = None
        for relaxed in relax(search, gap, node.region):
            node.offer(relaxed.leaf, relaxed.level)
            if node.level > search.level(gap):
                round_moments(search, relaxed.moments)
            if node.level <= search.level(gap):
                return ()
            if _falls_short(relaxed, search.level(gap), 1):
                break
        if relaxed is None or (relaxed.accuracy < 1e-7 and relaxed.estimate <= search.level(gap)):
            return ()  # What is left is rounding, which no split removes.
        return split(node, *_hyperplane(search, node, relaxed.moments))

    explore(search, expand, "hyperplanes")


def _falls_short(relaxed: Relaxed, target: float, doubt: float) -> bool:
    """Whether the relaxation's optimum is above the target by much more than it is uncertain."""
    excess = relaxed.estimate - target
    return abs(relaxed.level - relaxed.estimate) < doubt * excess and excess > relaxed.accuracy * target


def _hyperplane(search: Search, node: Wedge, moments: Floats) -> tuple[Floats, Mirror | None]:
    """Read the moments as a cloud of points, and cut through its mean across its longest axis."""
    pencil = search.pencil
    inner = np.vstack([pencil.normals, node.region]).sum(axis=0)
    mean = moments @ inner
    spread = moments - np.outer(mean, mean) / max(inner @ mean, 1e-12)
    axis = eigh(
        pencil.regular @ spread @ pencil.regular, pencil.regular, subset_by_index=[pencil.size - 1] * 2
    )[1]
    normal = pencil.regular @ axis[:, 0]
    normal -= inner * (normal @ mean) / max(inner @ mean, 1e-12)
    normal /= np.abs(normal).max()
    if pencil.mirror and not len(node.region) and pencil.mirror(normal) @ normal < 0:
        return (normal - pencil.mirror(normal)) / 2, pencil.mirror
    return normal, None


def _blocks(search: Search, branches: Floats) -> tuple[list[Floats], Ints]:
    """Orthonormal bases of the even and the odd vectors if the problem is symmetric, and each normal's image."""
    pencil, identity = search.pencil, np.eye(search.pencil.size)
    if pencil.mirror is None or len(branches):
        return [identity], np.arange(len(pencil.normals) + len(branches))
    leading = pencil.mirror.order >= np.arange(pencil.size)
    parts = [(identity + sign * pencil.mirror(identity))[:, leading] for sign in (1, -1)]
    parts = [part[:, part.any(axis=0)] for part in parts]
    signs = len(pencil.normals)
    return [part / np.linalg.norm(part, axis=0) for part in parts if part.size], np.roll(
        np.arange(signs), signs // 2
    )


def _triangle(size: int) -> tuple[Ints, Ints, Floats]:
    """SCS stores a symmetric matrix as its lower triangle by columns, with sqrt(2) off the diagonal."""
    rows, columns = np.triu_indices(size)
    return rows, columns, np.where(rows == columns, 1, np.sqrt(2))


def _packed(matrix: Floats) -> Floats:
    rows, columns, weights = _triangle(len(matrix))
    packed: Floats = matrix[rows, columns] * weights
    return packed


def _unpacked(packed: Floats, size: int) -> Floats:
    rows, columns, weights = _triangle(size)
    matrix = np.zeros((size, size))
    matrix[rows, columns] = matrix[columns, rows] = packed / weights
    return matrix


def _products(normals: Floats, first: Ints, second: Ints) -> Any:
    """One packed column h g' + g h' for each pair of normals."""
    count, size = normals.shape
    pairs = sparse.kron(sparse.csr_array(normals), sparse.csr_array(normals), format="csr")
    rows, columns, weights = _triangle(size)
    summed = (pairs[first * count + second] + pairs[second * count + first]).tocsc()
    return (summed[:, rows * size + columns] @ sparse.diags_array(weights)).T
