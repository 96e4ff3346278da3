"""A cvxpy problem as a `Program`, with the way back from its entries to the user's variables."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np
from scipy import sparse

from modalopt.problems.expressions.region import Region, translated_region, written_rows
from modalopt.problems.expressions.terms import AFFINE, MARKS, Columns, Kind, Terms
from modalopt.problems.expressions.translation import MOST_ENTRIES, Translation, Unsupported
from modalopt.problems.expressions.wording import distinct_names, quoted
from modalopt.programs.origins import is_inside, origins
from modalopt_solvers.arrays import Floats
from modalopt_solvers.checker.program.claim import MOST_NUMBERS
from modalopt_solvers.errors import InputError
from modalopt_solvers.forms.program import Form, Program
from modalopt_solvers.tightness import CONSTANT_ROUNDING

CLASS = "The objective must be a quadratic, a ratio of quadratic or affine terms, or an affine term over a 2-norm."
QUADRATIC = (*AFFINE, Kind.PRODUCT)
MOST_FACTOR_NUMBERS = 50_000_000
"""The factors of products that stay unexpanded are dense, and each side then takes 400 MB."""


@dataclass(frozen=True, eq=False)
class Canonical:
    """A program whose x begins with the entries of `variables`, each in C order, and ends with auxiliary ones."""

    program: Program
    variables: tuple[Any, ...]
    region: Region

    def split(self, x: Floats) -> list[Floats]:
        """Each variable's part of x, in its own shape."""
        ends = np.cumsum([variable.size for variable in self.variables])
        parts = zip(self.variables, np.split(x, ends), strict=False)
        return [part.reshape(variable.shape).copy() for variable, part in parts]

    def by_name(self, x: Floats) -> dict[str, Any]:
        """The same as JSON values under the variables' names. A vector whose entries have names is a mapping."""
        named = {}
        for name, variable, part in zip(
            distinct_names(self.variables), self.variables, self.split(x), strict=True
        ):
            named[name] = listed(variable, part)
        return named


def listed(variable: Any, value: Floats) -> Any:
    """A variable's value as a number, as nested lists, or by the names of its entries."""
    if variable.ndim == 1 and (names := getattr(variable, "names", [None])[0]):
        return dict(zip(names, value.tolist(), strict=True))
    return value.tolist()


class _Ratio(NamedTuple):
    numerator: Terms
    denominator: Terms
    root: bool = False


def program_of(problem: Any) -> Program:
    """The program of a cvxpy problem, at the present values of its parameters."""
    return canonical(problem).program


def canonical(problem: Any) -> Canonical:
    """Translate a cvxpy problem, or raise an `InputError` that names what is outside the class."""
    if not isinstance(problem, cp.Problem):
        raise InputError(
            f"Give a cvxpy problem, such as cp.Problem(cp.Maximize(...), [...]); got {type(problem).__name__}."
        )
    variables = tuple(problem.variables())
    if not any(variable.size for variable in variables):
        raise InputError(
            "The problem has no variables, so there is nothing to solve. Use a cp.Variable in it."
        )
    translation = Translation(variables)
    objective = problem.objective.expr
    maximise = isinstance(problem.objective, cp.Maximize)

    with translation.within("The objective", objective, CLASS):
        ratio = _ratio(objective, translation)
        _check_piecewise_linear(ratio, maximise, translation.columns)
        if not ratio.denominator.is_constant and (measured := _from_origins(problem, variables)):
            translation, ratio = measured
    region = translated_region(problem.constraints, translation)
    rows, columns = region.polyhedron.rows.shape
    if (rows + 1) * (columns + 1) > MOST_NUMBERS:
        raise InputError(
            f"The problem has {rows:,} linear constraints on {columns:,} entries, and their product may be at most "
            f"{MOST_NUMBERS:,}. Use fewer of either."
        )
    with translation.within("The objective", objective, CLASS):
        numerator = _form(ratio.numerator, translation.columns, objective)
        denominator = _form(ratio.denominator, translation.columns, objective)
    return Canonical(
        Program(numerator, denominator, region.polyhedron, maximise, ratio.root), variables, region
    )


def _ratio(objective: Any, translation: Translation) -> _Ratio:
    """The objective over one denominator."""
    columns = translation.columns
    whole = translation.terms(objective)
    quotients = columns.used(whole, Kind.QUOTIENT)
    if not len(quotients):
        if len(roots := columns.used(whole, Kind.ROOT)):
            remedy = f"{CLASS} If a norm is the whole objective, its square has the same solutions."
            raise Unsupported(columns.source(roots[0]), "is a root that is not a denominator", remedy)
        return _Ratio(whole, Terms.constant(1))

    denominators = columns.part(quotients, 1)
    denominator = denominators.take(0)
    if (denominators.rows != denominators.take(np.zeros(len(quotients), int)).rows).nnz:
        raise Unsupported(objective, "is a sum of ratios with different denominators")
    weights = whole.on(quotients)
    numerator = columns.part(quotients, 0).combined(weights)
    ratios = Terms.of_columns(0, quotients[-1] + 1).take(quotients).combined(weights)
    rest = Terms.total([whole, -ratios])

    if len(columns.used(denominator, Kind.ROOT)) == denominator.rows.nnz == 1:
        if rest.rows.nnz:
            remedy = "Leave a constant out, since it does not move the solution."
            raise Unsupported(objective, "adds a term to a ratio over a norm", f"{CLASS} {remedy}")
        if (term := columns.stranger(numerator, AFFINE + MARKS)) is not None:
            raise Unsupported(term, "stands over a norm, and is not affine")
        numerator = numerator.scaled(denominator.rows.data, np.divide)
        return _Ratio(numerator, columns.part(denominator.rows.indices, 0), root=True)

    if not rest.is_constant and any(
        columns.stranger(part, AFFINE) is not None for part in (rest, denominator)
    ):
        raise Unsupported(objective, "adds a term to a ratio, and is not quadratic over one denominator")
    return _Ratio(Terms.total([numerator, translation.product(rest, denominator, objective)]), denominator)


def _from_origins(problem: Any, variables: tuple[Any, ...]) -> tuple[Translation, _Ratio] | None:
    """The ratio in terms of the variables less their `origins`, if its denominator is 0 there.

    That rounds the constraints' constants at the origin's size, so it is not done for an origin outside the region.
    """
    objective = problem.objective.expr
    found = origins(objective)
    if not found:
        return None
    translation = Translation(variables, most_entries=np.inf)
    for variable, origin in found:
        translation.measure_from(variable, origin)
    ratio = _ratio(objective, translation)
    if not _is_zero_at_zero(ratio.denominator, translation.columns):
        return None
    ratio = ratio._replace(numerator=_without_rounding(ratio.numerator))
    written, _ = written_rows(problem.constraints, translation)
    inside = is_inside(written.polyhedron, variables, found)
    if inside is None:  # Only 0 / 0 has no proof otherwise, and is worth the doubt.
        inside = _is_zero_at_zero(ratio.numerator, translation.columns)
    if not inside:
        return None
    translation.limit_entries(MOST_ENTRIES)
    return translation, ratio


def _without_rounding(terms: Terms) -> Terms:
    """One entry, without a constant that is only what rounding left of parts that cancel."""
    if abs(terms.constants[0]) > CONSTANT_ROUNDING * terms.magnitudes[0]:
        return terms
    return Terms.total([terms, -Terms.constant(terms.constants)])


def _is_zero_at_zero(terms: Terms, columns: Columns) -> bool:
    """Whether a quadratic has no constant, and each of its products has a factor with none."""
    products = columns.used(terms, Kind.PRODUCT)
    left, right = (columns.part(products, which).constants != 0 for which in (0, 1))
    return not terms.constants.any() and not (left & right).any()


def _check_piecewise_linear(ratio: _Ratio, maximise: bool, columns: Columns) -> None:
    """Auxiliary variables stand for such a term only if the objective gains nothing from their error."""
    if (term := columns.stranger(ratio.denominator, QUADRATIC)) is not None:
        raise Unsupported(term, "is in a denominator, and is not quadratic")
    sign_is_known = ratio.root or ratio.denominator.is_constant
    if (
        term := columns.stranger(ratio.numerator, QUADRATIC + MARKS if sign_is_known else QUADRATIC)
    ) is not None:
        raise Unsupported(term, "is in a numerator, and is not quadratic")
    if (term := columns.overstated(ratio.numerator if maximise else -ratio.numerator)) is not None:
        shape, sense = ("convex", "maximised") if term.is_convex() else ("concave", "minimised")
        raise Unsupported(
            term,
            f"is {shape} and piecewise linear, and would be {sense}",
            f"Solve one problem for each linear piece of {quoted(term)}, or check its sign.",
        )


def _form(terms: Terms, columns: Columns, objective: Any) -> Form:
    """A product with a factor of one term goes into the matrix, where none of its terms is a rounded sum."""
    coordinates = np.append(columns.all_of(Kind.ENTRY), 0)
    products = columns.used(terms, Kind.PRODUCT)
    matrix, factors = np.zeros((len(coordinates),) * 2), np.zeros((0, len(coordinates)))
    unexpanded = factors, factors, np.zeros(0)
    if len(products):
        weights = terms.on(products).toarray()[0]
        left, right = (columns.part(products, which).on(coordinates) for which in (0, 1))
        plain = np.minimum(np.diff(left.indptr), np.diff(right.indptr)) <= 1
        if np.count_nonzero(~plain) * len(coordinates) > MOST_FACTOR_NUMBERS:
            fault = f"has {np.count_nonzero(~plain):,} products of affine terms, which is too many to keep"
            raise Unsupported(objective, fault, "Multiply them out, and give their matrix to quad_form.")
        if not plain.all():
            unexpanded = left[~plain].toarray(), right[~plain].toarray(), weights[~plain]
            left, right, weights = left[plain], right[plain], weights[plain]
        matrix = (left.T @ sparse.diags_array(weights) @ right).toarray()
    matrix[-1] += terms.on(coordinates).toarray()[0]
    form = Form(np.ascontiguousarray(matrix + matrix.T) / 2, *unexpanded)
    if not all(np.isfinite(array).all() for array in form.arrays("form").values()):
        raise Unsupported(objective, "holds a number that is not finite", "Check its data, or rescale it.")
    return form
