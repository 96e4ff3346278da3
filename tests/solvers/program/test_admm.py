"""The parts of the alternating direction method, each against a plain way to the same answer."""

from itertools import combinations

import numpy as np
import pytest
from scipy.optimize import nnls

from modalopt_solvers.clock import OutOfTime, until
from modalopt_solvers.options import Options
from modalopt_solvers.program import ascent, polish
from modalopt_solvers.program.cuts import broken_triangles, congruent
from modalopt_solvers.program.projections import Moments
from modalopt_solvers.program.solve import solve
from modalopt_solvers.ratio.factors import stoppable_eigenvalues
from programs_by_hand import form, program


@pytest.mark.parametrize("ranges", [3, 7, 52])
def test_the_broken_triangles_are_the_lowest_of_all(ranges):
    # These are the products of the sides (1 + u) / 2 and (1 - u) / 2, if each u has the mean 0.
    moments = np.triu(np.random.default_rng(ranges).uniform(-1, 1, (ranges, ranges)), 1)
    moments[0, 1:3] = moments[1, 2] = -0.5
    products = (1 + np.kron(moments + moments.T + np.eye(ranges), [[1, -1], [-1, 1]])) / 4

    def values(triangles):
        a, c, d = np.array(triangles).T
        return products[a, c] + products[a ^ 1, d] - products[c, d]

    triples = combinations(range(0, 2 * ranges, 2), 3)
    every = np.sort(values([(i, j + p, k + q) for i, j, k in triples for p in (0, 1) for q in (0, 1)]))
    expected = every[every < -1e-3][:20]
    assert len(expected)
    assert values(broken_triangles(products, 20, 1e-3)) == pytest.approx(expected)


@pytest.mark.parametrize("precision", [np.float32, np.float64])
def test_the_nearest_moments_are_right_when_their_rank_jumps(precision):
    size = 40
    axes = np.linalg.qr(np.random.default_rng(0).normal(size=(size, size)))[0]
    moments = Moments(np.eye(size), np.eye(size), precision)
    for rank in (1, 2, 12, 1):
        # Equal eigenvalues that stand well above the others share the trace of 1.
        target = (axes * np.r_[np.full(rank, 2), np.linspace(0, -1, size - rank)] @ axes.T).astype(precision)
        factor = moments.nearest(target, np.zeros_like(target))
        assert factor @ factor.T == pytest.approx(axes[:, :rank] @ axes[:, :rank].T / rank, abs=1e-5)


def nearly_concave(symmetric):
    square = symmetric @ symmetric
    return (1e-3 + np.linalg.eigvalsh(square)[0]) * np.eye(len(square)) - square


def penalised(symmetric):
    members = symmetric[0] > 0
    return symmetric - 1e6 * np.outer(members, members)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("curvature", [nearly_concave, penalised])
def test_a_box_with_little_convexity_is_proved_in_two_rounds(curvature, seed, monkeypatch):
    size, rng = 30, np.random.default_rng(seed)
    half = rng.normal(size=(size, size))
    matrix = np.pad(curvature(half + half.T), (0, 1))
    matrix[-1, :-1] = matrix[:-1, -1] = rng.normal(size=size)
    rows = np.block([[np.eye(size), np.zeros((size, 1))], [-np.eye(size), np.ones((size, 1))]])
    monkeypatch.setattr("modalopt_solvers.program.tree.MOST_ROUNDS", 2)
    result = solve(program(form(matrix), rows=rows), options=Options(node_limit=1))
    assert (result.status, result.method) == ("optimal", "sdp")


@pytest.mark.parametrize("kind", ["independent", "repeated", "both signs", "too many"])
def test_many_multipliers_leave_the_least_residual(kind, monkeypatch):
    rng = np.random.default_rng(0)
    rows, gradient = rng.normal(size=(300, 400)), rng.normal(size=400)
    more = {"repeated": rows[:20], "both signs": -rows[:20], "too many": rng.normal(size=(200, 400))}
    rows = np.vstack([rows, more.get(kind, rows[:0])])
    monkeypatch.setattr(ascent, "MOST_FOR_NNLS", 0)
    found = ascent.least_multipliers(rows, gradient)
    assert found.min() >= 0
    assert found @ rows == pytest.approx(nnls(rows.T, gradient)[0] @ rows, abs=1e-6)


@pytest.mark.parametrize(
    "step",
    [
        lambda matrix: ascent.least_multipliers(matrix, matrix[0]),
        lambda matrix: polish._least_squares(matrix, matrix[0]),
        lambda matrix: congruent(matrix, matrix),
        lambda matrix: congruent(matrix, matrix + 1),
        stoppable_eigenvalues,
    ],
)
def test_a_long_step_is_not_begun_after_the_cutoff(step):
    with until(0), pytest.raises(OutOfTime):
        step(np.eye(1600))
