"""cvxpy variables whose entries have names, and cvxpy constraints as linear rows."""

from collections.abc import Iterator, Sequence
from itertools import product
from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np
from cvxpy.atoms.affine.affine_atom import AffAtom
from scipy import sparse

from modalopt.data.table import UnknownNameError
from modalopt.problems.base import ROW_SIZES, Line
from modalopt_solvers.arrays import Floats, Ints
from modalopt_solvers.checker import wording
from modalopt_solvers.errors import InputError
from modalopt_solvers.tightness import CONSTANT_ROUNDING


class ConstraintError(InputError):
    def __init__(self, constraint: object, reason: str) -> None:
        super().__init__(f"The constraint {constraint} cannot be certified: {reason}.")


class NamedVariable(cp.Variable):  # type: ignore[misc, name-defined, unused-ignore]
    """A variable that takes names as well as positions. `names` has a sequence or None for each axis."""

    def __init__(self, shape: tuple[int, ...], name: str, *names: Sequence[str] | None) -> None:
        super().__init__(shape, name=name)
        self.names = [*names, *[None] * (len(shape) - len(names))]

    def __getitem__(self, key: Any) -> Any:
        keys = key if isinstance(key, tuple) else (key,)
        found = [self._position(part, names) for part, names in zip(keys, self.names, strict=False)]
        return super().__getitem__((*found, *keys[len(found) :]))

    def _position(self, key: Any, names: Sequence[str] | None) -> Any:
        if isinstance(key, list):
            return [self._position(part, names) for part in key]
        if not isinstance(key, str):
            return key
        if key not in (names or ()):
            known = ", ".join(map(repr, names[:8])) if names else "positions only"
            raise UnknownNameError(f"{self.name()} has no entry {key!r}. It takes {known}.")
        return (names or ()).index(key)


class Row(NamedTuple):
    """`coefficients` @ x[`columns`] + `constant` is 0 if `equality`, and at least 0 otherwise.

    x is all the variables one after another, each flattened in C order.
    """

    columns: Ints
    coefficients: Floats
    constant: float
    equality: bool
    terms: float
    """The sum of the sizes of the terms of `constant`, whose rounding it carries."""

    def dense(self, size: int) -> Floats:
        row = np.zeros(size)
        row[self.columns] = self.coefficients
        return row


def linear_rows(constraint: Any, variables: Sequence[Any]) -> Iterator[Row]:
    kinds = cp.constraints
    if not isinstance(constraint, kinds.Equality | kinds.Zero | kinds.Inequality | kinds.NonNeg):
        raise ConstraintError(constraint, "write it with ==, <= or >= on the problem's own variables")
    expression = -constraint.expr if isinstance(constraint, kinds.Inequality) else constraint.expr
    if not {variable.id for variable in expression.variables()} <= {variable.id for variable in variables}:
        names = ", ".join(variable.name() for variable in variables)
        raise ConstraintError(constraint, f"it uses a variable other than this problem's {names}")
    if not expression.is_affine() or expression.is_complex():
        raise ConstraintError(constraint, "it is not linear; state it as linear inequalities")
    if any(parameter.value is None for parameter in expression.parameters()):
        raise ConstraintError(constraint, "one of its parameters has no value; set it first")

    values = [variable.value for variable in variables]
    try:
        for variable in variables:
            variable.value = np.zeros(variable.shape)
        constants = np.ravel(expression.value, order="F")
        terms = np.ravel(_magnitude(expression), order="F")
        slopes = {variable.id: slope for variable, slope in expression.grad.items()}
    finally:
        for variable, value in zip(variables, values, strict=True):
            variable.value = value
    blocks = []
    for variable in variables:
        slope = slopes.get(variable.id, sparse.csr_array((variable.size, len(constants))))
        block = sparse.csr_array(slope if sparse.issparse(slope) else np.reshape(slope, (variable.size, -1)))
        blocks.append(block[np.arange(variable.size).reshape(variable.shape, order="F").ravel()])
    matrix = sparse.csc_array(sparse.vstack(blocks))
    matrix.eliminate_zeros()
    if not (np.isfinite(matrix.data).all() and np.isfinite(constants).all()):
        raise ConstraintError(constraint, "it holds a number that is not finite")
    sizes, (least, most) = abs(matrix).max(axis=0).data, ROW_SIZES
    if np.any((sizes < least) | (sizes > most)):
        raise ConstraintError(
            constraint, f"its largest coefficient is not from {least:g} to {most:g}; rescale it"
        )
    equality = isinstance(constraint, kinds.Equality | kinds.Zero)
    constants = np.where(np.abs(constants) > CONSTANT_ROUNDING * terms, constants, 0)
    for start, stop, constant, size in zip(matrix.indptr, matrix.indptr[1:], constants, terms, strict=False):
        columns = matrix.indices[start:stop].astype(np.int64)
        yield Row(columns, matrix.data[start:stop], float(constant), equality, float(size))


def _magnitude(expression: Any) -> Any:
    """The value that an affine expression would have if none of its terms cancelled."""
    if not isinstance(expression, AffAtom):
        return abs(expression.value)
    return abs(expression.numeric(list(map(_magnitude, expression.args))))


def entry_names(variables: Sequence[Any]) -> list[str]:
    """The name of each entry of x, such as a[height]."""
    entries = []
    for variable in variables:
        known = getattr(variable, "names", [None] * variable.ndim)
        axes = [
            names or list(map(str, range(size))) for names, size in zip(known, variable.shape, strict=True)
        ]
        for place in product(*axes):
            entries.append(f"{variable.name()}[{wording.names(place)}]" if place else variable.name())
    return entries


def describe(row: Row, variables: Sequence[NamedVariable]) -> Line:
    """The row with its entries' names."""
    starts = np.cumsum([0, *(variable.size for variable in variables)])
    text = latex = ""
    for column, coefficient in zip(row.columns[:8], row.coefficients, strict=False):
        variable = variables[which := int(np.searchsorted(starts, column, side="right")) - 1]
        place = np.unravel_index(column - starts[which], variable.shape)
        entry = ", ".join(
            names[i] if names else str(i) for i, names in zip(place, variable.names, strict=True)
        )
        factor = f" {'-' if coefficient < 0 else '+'} " + (
            "" if abs(coefficient) == 1 else f"{abs(coefficient):g} "
        )
        text += f"{factor}{variable.name()}" + (f"[{entry}]" if place else "")
        latex += rf"{factor}{variable.name()}_{{\text{{{_latex_text(entry)}}}}}"
    tail, right = " + ..." * (len(row.columns) > 8), f"{0 - row.constant:g}"
    text, latex = (side.removeprefix(" + ").strip() or "0" for side in (text, latex))
    relation = ("=", "=") if row.equality else (">=", r"\ge")
    return Line(f"{text}{tail} {relation[0]} {right}", f"{latex}{tail} {relation[1]} {right}")


def _latex_text(text: str) -> str:
    """Inside \\text{}. Jupyter's MathJax reads no escapes there, so special characters are set as mathematics."""
    special = {c: "\\" + c for c in "#$%&_{}"} | {
        "\\": r"\backslash",
        "^": r"\hat{}",
        "~": r"\sim",
        "<": r"\lt",
        ">": r"\gt",
    }
    return "".join(rf"}}{special[c]}\text{{" if c in special else c for c in text)
