"""A ratio problem in other systems' terms. In all of them x is in units that give W a unit diagonal."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from modalopt_solvers.archive import PathLike, replacing
from modalopt_solvers.arrays import Floats
from modalopt_solvers.checker.cone import Ratio
from modalopt_solvers.export import pyomo
from modalopt_solvers.fractional.pencil import is_singular

if TYPE_CHECKING:
    import cvxpy as cp


def to_cvxpy(ratio: Ratio) -> "cp.Problem":
    """The doubly non-negative relaxation, in which X stands for xx'."""
    import cvxpy as cp
    from scipy import sparse

    B, W, A, G = ratio.scaled()
    lifted = cp.Variable(B.shape, PSD=True, name="X")
    normals = sparse.csr_array(np.vstack([np.eye(len(B))[ratio.signed], G]))
    rules = [cp.sum(cp.multiply(W, lifted)) == 1]
    rules += [normals @ lifted @ normals.T >= 0] if normals.shape[0] else []
    rules += [A @ lifted == 0] if len(A) else []
    return cp.Problem(cp.Maximize(cp.sum(cp.multiply(B, lifted))), rules)


def to_pyomo(ratio: Ratio) -> Any:
    """Maximise z'Bz subject to z'Wz <= 1 and the cone, with the box around that ellipsoid. x is `ratio.scale` z."""
    pe, (B, W, A, G) = pyomo(), ratio.scaled()
    reach = np.full(len(W), np.inf) if is_singular(W) else np.linalg.inv(W).diagonal() ** 0.5 * (1 + 1e-6)
    bounds = np.column_stack([np.where(ratio.signed, 0, -reach), reach]).tolist()
    model = pe.ConcreteModel(name="ratio")
    model.z = pe.Var(range(len(B)), bounds=lambda _, i: tuple(bounds[i]))

    def linear(row: Floats) -> Any:
        return pe.quicksum(float(row[i]) * model.z[i] for i in np.flatnonzero(row).tolist())

    def quadratic(form: Floats) -> Any:
        terms = np.triu(form) + np.triu(form, 1)
        pairs = np.argwhere(terms).tolist() or [[0, 0]]
        return pe.quicksum(float(terms[i, j]) * model.z[i] * model.z[j] for i, j in pairs)

    model.between = pe.Objective(expr=quadratic(B), sense=pe.maximize)
    model.within = pe.Constraint(expr=quadratic(W) <= 1)
    model.equalities = pe.Constraint(range(len(A)), rule=lambda _, i: linear(A[i]) == 0)
    model.inequalities = pe.Constraint(range(len(G)), rule=lambda _, i: linear(G[i]) >= 0)
    return model


def pyomo_solution(ratio: Ratio, model: Any) -> Floats:
    """x from the values in a model of `to_pyomo`."""
    x: Floats = np.array([variable.value or 0.0 for variable in model.z.values()]) * ratio.scale
    return x


def write_sdpa(ratio: Ratio, path: PathLike) -> None:
    """The doubly non-negative relaxation in SDPA's sparse format, as the maximisation over X and the slacks."""
    B, W, A, G = ratio.scaled()
    normals = np.vstack([np.eye(len(B))[ratio.signed], G])
    first, second = np.triu_indices(len(normals), 1)

    def entries(number: int, left: Floats, right: Floats | None = None) -> Iterator[str]:
        used = np.arange(len(B)) if right is None else np.flatnonzero((left != 0) | (right != 0))
        matrix = (
            left if right is None else np.outer(left[used], right[used]) + np.outer(right[used], left[used])
        )
        for i, j in np.argwhere(np.triu(matrix)):
            yield f"{number} 1 {used[i] + 1} {used[j] + 1} {float(matrix[i, j])!r}\n"

    count, blocks = 1 + len(A) + len(first), [len(B), -len(first)][: 1 + bool(len(first))]
    with replacing(path) as scratch, scratch.open("w") as file:
        file.write(f"{count}\n{len(blocks)}\n{' '.join(map(str, blocks))}\n1{' 0' * (count - 1)}\n")
        file.writelines([*entries(0, B), *entries(1, W)])
        for number, row in enumerate(A, 2):
            file.writelines(entries(number, row, row))
        for slack, (i, j) in enumerate(zip(first, second, strict=True), 1):
            number = 1 + len(A) + slack
            file.writelines([*entries(number, normals[i], normals[j]), f"{number} 2 {slack} {slack} -1\n"])
