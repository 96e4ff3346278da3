"""The strategies for several classes, each as a series of certified solves."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from itertools import combinations
from typing import Any

import numpy as np

from modalopt.data.points import is_points
from modalopt.discriminant.coordinates import Classes, Groups
from modalopt.discriminant.model import STRATEGIES, Classifier, Function
from modalopt.discriminant.problem import DiscriminantProblem, DiscriminantResult
from modalopt.geometry.prototypes import group_barycenters
from modalopt.geometry.scatter import cell_means, score
from modalopt_solvers.arrays import Floats
from modalopt_solvers.certificate import Certificate
from modalopt_solvers.errors import check_choice
from modalopt_solvers.parallel import limited_threads, run_jobs
from modalopt_solvers.result import Status

Solved = tuple[DiscriminantProblem, DiscriminantResult]


@dataclass(frozen=True, eq=False)
class Fit:
    classifier: Classifier
    results: tuple[DiscriminantResult, ...]
    """One per function and, for "cldf", the solve that proves that no further function separates the classes."""

    @property
    def certificate(self) -> Certificate:
        """The certificates of all solves, as one."""
        return Certificate.bundle([result.certificate for result in self.results])


def fit(
    problem: DiscriminantProblem, strategy: str, options: Mapping[str, Any], n_jobs: int | None = None
) -> Fit:
    """`options` go to each solve. After Ctrl-C, the functions that remain get only their first solution."""
    check_choice("strategy", strategy, STRATEGIES)
    with limited_threads(n_jobs):
        return _fit(problem, strategy, dict(options), n_jobs)


def _fit(problem: DiscriminantProblem, strategy: str, options: dict[str, Any], n_jobs: int | None) -> Fit:
    classes = range(len(problem.labels))
    if strategy == "cldf":
        solved = list(_consecutive(problem, options))
        used = [pair for pair in solved if separates(pair[1].value, solved[0][1].value)] or solved[:1]
    else:
        if len(classes) == 2 or strategy == "single":
            strategy, problems = "single", [problem]
        elif strategy == "ovo":
            problems = [problem.variant(groups=[[c], [d]]) for c, d in combinations(classes, 2)]
        else:
            problems = [problem.variant(groups=[[c], [d for d in classes if d != c]]) for c in classes]
        _ = problem.classes.moments, problem.classes.noise  # Computed here once, and not by each worker.
        solve = partial(_solve, options=options)
        results = run_jobs(solve, problems, n_jobs) if len(problems) > 1 else map(solve, problems)
        used = solved = list(zip(problems, results, strict=True))
    centre = cell_means(problem.table).mean(axis=0)
    functions = tuple(
        function_of(one.classes, one.groups, result.x, result.status == Status.UNBOUNDED, centre)
        for one, result in used
    )
    classifier = Classifier(
        strategy,
        problem.table.variables,
        problem.labels,
        centre,
        functions,
        options.get("seed", 0),
        problem.table.recipe,
        is_points(problem.table.columns),
    )
    return Fit(classifier, tuple(result for _, result in solved))


def _solve(problem: DiscriminantProblem, options: dict[str, Any]) -> DiscriminantResult:
    result = problem.solve(**options)
    if result.interrupted and result.x is None:
        raise KeyboardInterrupt
    if result.interrupted:
        options["time_limit"] = 0
    return result


def _consecutive(problem: DiscriminantProblem, options: dict[str, Any]) -> Iterator[Solved]:
    first = result = _solve(problem, options)
    yield problem, result
    while separates(result.value, first.value) and not result.interrupted:
        problem = problem.variant(after=result)
        yield problem, (result := _solve(problem, options))


def separates(value: float, first: float) -> bool:
    """Whether a consecutive function of this ratio is of use, after a first one of that ratio."""
    return value > 1e-12 * min(max(first, 0), 1)


def function_of(
    classes: Classes, groups: Groups, x: Floats | None, unbounded: bool, centre: Floats
) -> Function:
    """The function of a solution (a, b) between these groups, with the barycenters of its scores."""
    sides = np.full(classes.codes.max() + 1, -1)
    for side, group in enumerate(groups):
        sides[list(group)] = side
    codes = sides[classes.codes]
    table = classes.table if codes.min() >= 0 else classes.table.select(codes >= 0)
    a, b = np.split(np.zeros(2 * len(centre)) if x is None else x * np.sqrt(len(table)), 2)
    barycenters = group_barycenters(score(table, a, b, centre), codes[codes >= 0])
    return Function(a, b, sides, barycenters, 1e12 if unbounded else 1)
