"""General programs as instances: seeded box-constrained QPs, and files."""

from copy import deepcopy
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from scipy import sparse

import modalopt as mo
from modalopt_solvers.forms.polyhedron import Polyhedron
from modalopt_solvers.forms.program import Form, Program

if TYPE_CHECKING:
    import cvxpy as cp

LARGEST_QUADRATIC = 50
LARGEST_LINEAR = 100
"""The entries of Q and of c are whole numbers up to these sizes."""


class Written(NamedTuple):
    """One program twice: as its user writes it, which we get, and as matrices, which the peers get."""

    problem: "cp.Problem"
    program: Program

    def unsolved(self) -> "cp.Problem":
        """The problem with each expression made anew. What cvxpy caches in one would flatter a repeated run."""
        return deepcopy(self.problem)


def box(seed: int, n: int, density: int) -> Written:
    """Maximise x'Qx / 2 + c'x on the unit box, in the style of the spar instances. `density` is in percent.

    The matrices are not derived from the cvxpy form, so the peers also check our reading of that.
    """
    import cvxpy as cp

    rng = np.random.default_rng([seed, n, density])
    entries = rng.integers(-LARGEST_QUADRATIC, LARGEST_QUADRATIC, (n, n), endpoint=True).astype(float)
    entries[100 * rng.random((n, n)) >= density] = 0
    Q = np.triu(entries) + np.triu(entries, 1).T
    c = rng.integers(-LARGEST_LINEAR, LARGEST_LINEAR, n, endpoint=True).astype(float)

    x = cp.Variable(n, name="x")
    problem = cp.Problem(cp.Maximize(cp.quad_form(x, Q) / 2 + c @ x), [x >= 0, x <= 1])

    objective = Form.of(np.block([[Q, c[:, None]], [c, np.zeros(1)]]) / 2)
    rows = sparse.vstack([sparse.eye_array(n), -sparse.eye_array(n)], format="csr")
    region = Polyhedron(rows, np.repeat([0.0, 1.0], n), np.zeros(2 * n, bool))
    return Written(problem, Program(objective, Form.one(n), region, maximise=True))


def from_file(seed: int, path: str) -> Written:
    from modalopt.programs.canonical import program_of  # It loads cvxpy.

    problem = mo.read_problem(path)
    return Written(problem, program_of(problem))
