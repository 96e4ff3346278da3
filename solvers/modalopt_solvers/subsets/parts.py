"""The solve of the problem on one set of variables, whose certificate becomes a part of the whole proof."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from modalopt_solvers.arrays import Floats
from modalopt_solvers.certificate import Certificate
from modalopt_solvers.checker import findings_of
from modalopt_solvers.checker.ratio.claim import read_ratio
from modalopt_solvers.checker.ratio.solution import gap_floor
from modalopt_solvers.forms.ratio import Ratio
from modalopt_solvers.forms.subsets import Members, Subsets, stated
from modalopt_solvers.ratio import solve as ratio
from modalopt_solvers.ratio.mirror import recognised_mirror
from modalopt_solvers.result import Result

if TYPE_CHECKING:
    from modalopt_solvers.forms.program import Program


@dataclass(frozen=True, eq=False)
class Part:
    members: Members
    result: Result
    x: Floats | None
    """The solution in the coordinates of the whole problem. It only guides the search."""
    stored: Certificate
    """The result's certificate, less any arrays that the checker takes from the whole problem."""
    restated: bool
    """Whether the problem has coordinates of its own."""

    def floor(self) -> float:
        """The checker's, for the gap at this solution. A ratio's takes no second check."""
        certificate = self.result.certificate
        if certificate.kind == "ratio":
            return gap_floor(read_ratio(certificate.arrays), certificate.arrays["x"])
        return findings_of(certificate).floor


SolvePart = Callable[[Members, Mapping[str, Any]], Part]
"""Takes the keywords of `solve_form`."""


def solve_form(form: "Ratio | Program", keywords: Mapping[str, Any], rounded: bool) -> Result:
    """The keywords are `gap`, `time_limit`, `method`, `seed`, `solver` and `options`."""
    if isinstance(form, Ratio):
        return ratio.solve(form, **keywords, rounded=rounded, mirror=recognised_mirror(form))
    from modalopt_solvers.program import solve as program  # A plain ratio has no need of it.

    return program.solve(
        form, **{name: keywords[name] for name in keywords if name != "solver"}, rounded=rounded
    )


def solve_part(problem: Subsets, rounded: bool, members: Members, keywords: Mapping[str, Any]) -> Part:
    """On the whole problem's own coordinates."""
    form = problem.on(members)
    result = solve_form(form, keywords, rounded)
    certificate = result.certificate
    x = None
    if "x" in certificate.arrays:
        size = problem.coordinates(members).sum()  # Any auxiliary entries follow.
        x = problem.filled(members, certificate.arrays["x"][:size])
    _, known = stated(form)
    own = {name: array for name, array in certificate.arrays.items() if name not in known}
    return Part(members, result, x, replace(certificate, arrays=own), restated=False)
