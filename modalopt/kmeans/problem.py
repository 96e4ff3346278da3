"""k-means in a Wasserstein metric, as a model whose solution comes with a lower bound."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from modalopt.data.labels import aligned_labels
from modalopt.data.packing import pack
from modalopt.data.table import ModalTable, as_table
from modalopt.geometry.metric import METRICS
from modalopt.kmeans.search import search
from modalopt.kmeans.space import GRAM_LIMIT, UnitSpace
from modalopt.problems.base import Line, Problem
from modalopt_solvers.archive import PathLike
from modalopt_solvers.arrays import Ints, as_count
from modalopt_solvers.checker.kmeans.claim import MOST_UNITS
from modalopt_solvers.clock import Callback, Clock
from modalopt_solvers.errors import InputError, check_choice
from modalopt_solvers.export import write_model
from modalopt_solvers.forms.links import Links
from modalopt_solvers.kmeans.bounds.relaxation import Relaxation
from modalopt_solvers.kmeans.solve import KMeansResult, solve

if TYPE_CHECKING:
    import cvxpy as cp

    from modalopt.problems.linear import NamedVariable, Row

Pairs = Iterable[tuple[int | str, int | str]] | None


class KMeansProblem(Problem):
    """The partition into k clusters with the least sum of squared distances to their barycenters.

    `must_link` and `cannot_link` are pairs of units, by name or position, that must or must not share a cluster.
    """

    def __init__(
        self,
        table: ModalTable,
        k: int,
        metric: str = "wasserstein",
        *,
        must_link: Pairs = (),
        cannot_link: Pairs = (),
    ) -> None:
        super().__init__()
        check_choice("metric", metric, METRICS)
        if as_count(k, "k") > len(as_table(table)):
            raise InputError(
                f"Cannot make k = {k} clusters of {len(table)} units; ask for at most {len(table)}."
            )
        self.table, self.k, self.metric = table, int(k), metric
        self._given = _positions(table, must_link, "must_link"), _positions(table, cannot_link, "cannot_link")

    @cached_property
    def space(self) -> UnitSpace:
        return UnitSpace(self.table, self.metric)

    @cached_property
    def together(self) -> "NamedVariable":
        """1 for two units in one cluster, and 0 otherwise. `together[i, j] == 1` is a must-link."""
        from modalopt.problems.linear import NamedVariable

        self._check_size("The variable `together`")
        return NamedVariable((len(self.table),) * 2, "together", self.table.units, self.table.units)

    @property
    def variables(self) -> "tuple[cp.Variable, ...]":
        return (self.together,)

    def refusal(self, row: "Row") -> str | None:
        if len(row.columns) == 1 and row.equality and row.constant in (0, -row.coefficients[0]):
            return None
        return (
            "the bounds take only links, written together[i, j] == 1 or together[i, j] == 0; for bounds on "
            "cluster sizes, WassersteinKMeans searches without a proof"
        )

    def links(self) -> tuple[Ints, Ints]:
        """All must-links and cannot-links, as pairs of positions."""
        rows = self.rows()
        added = np.array([divmod(row.columns[0], len(self.table)) for row in rows], np.int64).reshape(-1, 2)
        joined = np.array([row.constant != 0 for row in rows], bool)
        return np.vstack([self._given[0], added[joined]]), np.vstack([self._given[1], added[~joined]])

    def statement(self) -> list[Line]:
        (n, p), (must, cannot) = self.table.shape, map(len, self._given)
        links = f"{must} must-links and {cannot} cannot-links"
        return [
            Line(f"KMeansProblem: {n} units, {p} variables, {self.metric} metric", ""),
            Line(
                "minimize   sum_c sum_{i in C_c} d^2(x_i, barycenter(C_c))",
                r"\text{minimize} \quad & \sum_c \sum_{i \in C_c} d^2(x_i, \bar x_c)",
            ),
            Line(
                f"C_1, ..., C_{self.k} partition the units",
                rf"C_1, \dots, C_{{{self.k}}} \text{{ partition the units}}",
            ),
            *[Line(links, rf"\text{{{links}}}")] * bool(must + cannot),
        ]

    def solve(  # type: ignore[override]
        self,
        *,
        gap: float = 1e-4,
        time_limit: float | None = 60,
        method: str = "auto",
        seed: int = 0,
        n_jobs: int | None = -1,
        callback: Callback | None = None,
        start: Any = None,
    ) -> KMeansResult:
        """Search for the best partition and prove it to the relative `gap`, within `time_limit` seconds.

        `n_jobs` workers bound the subsets of a large table, and `callback` gets each improvement. The search
        also descends from the labels `start`, unless there are links.
        """
        clock = Clock(gap, time_limit, callback)
        first = None if start is None else aligned_labels(start, self.table, "starting labels")
        # A large certificate holds the table. It is packed first, so that the time limit covers that too.
        cells = pack(self.table.columns)

        def heuristic(restarts: int, deadline: float) -> tuple[Ints, float]:
            found = search(self.space, self.k, restarts=restarts, start=first, seed=seed, deadline=deadline)
            return found.labels, found.inertia

        result = solve(
            self.space, self.k, *self.links(), heuristic, clock, method=method, seed=seed, n_jobs=n_jobs
        )
        if result.labels is not None and "together" in vars(self):
            self.together.value = (result.labels[:, None] == result.labels).astype(float)
        arrays = {**result.certificate.arrays, **({} if "distances" in result.certificate.arrays else cells)}
        notes = {
            "model": "kmeans",
            "metric": self.metric,
            "variables": list(self.table.variables),
            "units": self.table.units,
        }
        return replace(
            result, certificate=replace(result.certificate, arrays=arrays, notes=notes), seconds=clock.elapsed
        )

    def to_cvxpy(self) -> "cp.Problem":
        """The Peng-Wei relaxation. Its Z has one row for each group of must-linked units."""
        from modalopt_solvers.kmeans.bounds import sdp

        self._check_size("The relaxation")
        return sdp.model(
            Relaxation(self.space.squared_distances(), Links.of(len(self.table), self.k, *self.links()))
        )

    def to_pyomo(self) -> Any:
        """The model itself, as a convex mixed-integer program with binaries `member[unit, cluster]`."""
        from modalopt_solvers.kmeans.formats import to_pyomo

        self._check_size("The Pyomo model", MOST_UNITS if self.space.exact else GRAM_LIMIT)
        return to_pyomo(self.space.points, self.k, *self.links())

    def write(self, path: PathLike) -> None:
        """Export the Pyomo model by suffix: .nl, .lp, .gms or .bar."""
        write_model(self.to_pyomo(), path)

    def _check_size(self, what: str, limit: int = MOST_UNITS) -> None:
        if len(self.table) > limit:
            raise InputError(
                f"{what} takes at most {limit:,} units, not {len(self.table):,}. solve() has no such limit, "
                "and takes links as must_link and cannot_link."
            )


def _positions(table: ModalTable, pairs: Pairs, name: str) -> Ints:
    def position(end: object) -> int:
        found = table.position(end) if isinstance(end, str) else end
        if not (isinstance(found, int | np.integer) and 0 <= found < len(table)):
            raise ValueError(f"no unit {end!r}")
        return int(found)

    try:
        found = [(position(first), position(second)) for first, second in (() if pairs is None else pairs)]
    except (TypeError, ValueError) as error:
        raise InputError(
            f"{name} takes pairs of unit names, or of positions below {len(table)} ({error})."
        ) from error
    return np.array(found, np.int64).reshape(-1, 2)
