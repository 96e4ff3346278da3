"""k-means in a Wasserstein metric, as a problem whose solution comes with a lower bound."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
from numpy.typing import ArrayLike

from modalopt.data.labels import PerUnit
from modalopt.data.table import ModalTable
from modalopt.geometry.metric import METRICS
from modalopt.geometry.observations import Observations
from modalopt.kmeans.assignment import stated_sizes
from modalopt.kmeans.cells import WithCells
from modalopt.kmeans.frame import LabelFrame
from modalopt.kmeans.search import cluster_sizes, search_until
from modalopt.kmeans.space import GRAM_LIMIT, UnitSpace
from modalopt.problems.base import Line, Problem, with_account
from modalopt.problems.rows import Row
from modalopt_solvers.arrays import Floats, Ints, as_count
from modalopt_solvers.checker.kmeans.claim import HEAVIEST, LIGHTEST, MOST_UNITS
from modalopt_solvers.checker.wording import counted
from modalopt_solvers.clock import Callback, Clock
from modalopt_solvers.errors import InputError, check_choice
from modalopt_solvers.forms.links import Links, Sizes
from modalopt_solvers.interrupts import interruptible
from modalopt_solvers.kmeans.bounds.relaxation import Relaxation
from modalopt_solvers.kmeans.local.bounded import renumbered
from modalopt_solvers.kmeans.solve import KMeansResult as KMeansResult
from modalopt_solvers.kmeans.solve import solve
from modalopt_solvers.options import Options, SolveOptions

if TYPE_CHECKING:
    import cvxpy as cp

    from modalopt.problems.linear import NamedVariable

Pairs = Iterable[tuple[int | str, int | str]] | None


class KMeansProblem(Problem):
    """Find the partition into k clusters with the least sum of squared distances to their barycenters.

    Parameters
    ----------
    table : ModalTable
        The units to cluster.
    k : int
        The number of clusters.
    metric : {"wasserstein", "standardized", "mahalanobis"}, default "wasserstein"
        The distance between units, with the scales of `table`.
    weights : array-like, mapping or str, optional
        One for each unit. A unit of weight 3 counts as three copies that stay together, in the metric too. One of
        weight 0 counts as none, and gets the label of its nearest prototype.
    min_size : int or array-like, optional
        The fewest units of every cluster, or of each one. Each unit of positive weight counts once.
    max_size : int or array-like, optional
        The most units of every cluster, or of each one.
    must_link : iterable of pairs, default ()
        Units, by name or position, that must share a cluster.
    cannot_link : iterable of pairs, default ()
        Units that must not share a cluster.

    Examples
    --------
    >>> import modalopt as mo
    >>> table = mo.ModalTable.from_points([[0], [1], [10], [11]])
    >>> result = mo.KMeansProblem(table, 2).solve()
    >>> print(result.status, round(result.value, 6))
    optimal 1.0
    >>> round(mo.KMeansProblem(table, 2, weights=[2, 2, 1, 1]).solve().value, 6)
    1.5
    >>> mo.KMeansProblem(table, 2, max_size=[1, 3]).solve().labels.tolist().count(0)
    1
    """

    def __init__(
        self,
        table: ModalTable,
        k: int,
        metric: str = "wasserstein",
        *,
        weights: PerUnit | None = None,
        min_size: ArrayLike | None = None,
        max_size: ArrayLike | None = None,
        must_link: Pairs = (),
        cannot_link: Pairs = (),
    ) -> None:
        super().__init__()
        check_choice("metric", metric, METRICS)
        self.observations = Observations.of(table, weights)
        self._counted = _counted_units(self.observations)
        n = len(self._counted)
        if as_count(k, "k") > n:
            which = "units" if n == len(table) else "units of positive weight"
            raise InputError(f"Cannot make k = {k} clusters of {n} {which}; ask for at most {n}.")
        bounds = cluster_sizes(n, int(k), min_size, max_size)
        self._sizes = None if bounds is None else Sizes.of(*bounds)
        self.table = table
        self.k = int(k)
        self.metric = metric
        self._must = _positions(table, must_link, "must_link")
        self._cannot = _positions(table, cannot_link, "cannot_link")
        self.registry.declare("together", (len(table), len(table)), table.units, table.units)

    @cached_property
    def space(self) -> UnitSpace:
        """The units under the metric."""
        return UnitSpace(self.observations, self.metric)

    @property
    def together(self) -> "NamedVariable":
        """1 for two units in one cluster, and 0 otherwise. `together[i, j] == 1` is a must-link."""
        self._check_size("The variable `together`")
        return self.registry["together"]

    @property
    def variables(self) -> "tuple[cp.Variable, ...]":
        return (self.together,)

    def refusal(self, row: Row) -> str | None:
        if len(row.columns) == 1 and (row.holds_at(0) or row.holds_at(1)):
            return None
        return (
            "the bounds take only links, written together[i, j] == 1 or together[i, j] == 0; for bounds on "
            "cluster sizes, give min_size and max_size"
        )

    def links(self) -> tuple[Ints, Ints]:
        """All must-links and cannot-links, as pairs of positions."""
        rows = [row for row in self.rows() if row.holds_at(0) != row.holds_at(1)]
        added = np.array([divmod(row.columns[0], len(self.table)) for row in rows], np.int64).reshape(-1, 2)
        joined = np.array([row.holds_at(1) for row in rows], bool)
        return np.vstack([self._must, added[joined]]), np.vstack([self._cannot, added[~joined]])

    def _counted_links(self) -> tuple[Ints, Ints]:
        """The links as pairs of positions among the units of positive weight."""
        must, cannot = self.links()
        ends = np.concatenate([must, cannot]).ravel()
        if len(absent := ends[self.observations.weights[ends] == 0]):
            raise InputError(
                f"The unit {self.table.units[absent[0]]!r} has the weight 0, so it cannot be linked. Drop the link, "
                "or give the unit a weight."
            )
        return self._counted.searchsorted(must), self._counted.searchsorted(cannot)

    def _partitions(self) -> Links:
        return Links.of(len(self.space), self.k, *self._counted_links(), self.space.weights, self._sizes)

    def statement(self) -> list[Line]:
        n, p = self.table.shape
        plain, latex = ("w_i ", r"w_i \, ") if self.observations.is_weighted else ("", "")
        lines = [
            Line(f"KMeansProblem: {counted(n, 'unit')}, {counted(p, 'variable')}, {self.metric} metric", ""),
            Line(
                f"minimize   sum_c sum_{{i in C_c}} {plain}d^2(x_i, barycenter(C_c))",
                rf"\text{{minimize}} \quad & \sum_c \sum_{{i \in C_c}} {latex}d^2(x_i, \bar x_c)",
            ),
            Line(
                f"C_1, ..., C_{self.k} partition the units",
                rf"C_1, \dots, C_{{{self.k}}} \text{{ partition the units}}",
            ),
        ]
        if self._sizes is not None:
            least, most = stated_sizes(self._sizes.least), stated_sizes(self._sizes.most)
            lines.append(Line(f"{least} <= |C_c| <= {most}", rf"{least} \le |C_c| \le {most}"))
        if len(self._must) or len(self._cannot):
            links = f"{len(self._must)} must-links and {len(self._cannot)} cannot-links"
            lines.append(Line(links, rf"\text{{{links}}}"))
        return lines

    @interruptible
    def solve(
        self,
        *,
        gap: float = 1e-4,
        time_limit: float | None = 60,
        method: str = "auto",
        seed: int = 0,
        n_jobs: int | None = -1,
        callback: Callback | None = None,
        start: Any = None,
        **options: Unpack[SolveOptions],
    ) -> KMeansResult:
        """Search for the best partition, and prove how good it is.

        Parameters
        ----------
        gap : float, default 1e-4
            The relative gap between value and bound within which the status is `optimal`.
        time_limit : float or None, default 60
            In seconds. At the limit, the best solution and bound so far are returned.
        method : {"auto", "spectral", "sdp", "admm", "lowrank", "subsets"}, default "auto"
            How the lower bound is sought.
        seed : int, default 0
            The seed of the random starts and of the subsets.
        n_jobs : int or None, default -1
            The number of workers that bound the subsets of a large table. -1 uses every core.
        callback : callable, optional
            Called with a `Progress` at each improvement of the value or the bound.
        start : array-like, mapping or str, optional
            Labels from which the search also descends, unless there are links.
        **options
            Those of `SolveOptions`, such as `verbose`, `warm_start`, `node_limit` and `hooks`.

        Returns
        -------
        KMeansResult
            The `labels`, their inertia, the bound and the certificate.
        """
        frame = LabelFrame(self, self.observations)
        clock = Clock(gap, time_limit, callback, options=Options.of(options, frame))
        first = None if start is None else frame.counted(start, "starting labels")
        sizes = None if self._sizes is None else (self._sizes.least, self._sizes.most)

        def heuristic(
            restarts: int, deadline: float, start: Ints | None, keep: Callable[[Ints], None]
        ) -> tuple[Ints, float]:
            start = first if start is None else start
            return search_until(self.space, self.k, sizes, seed, restarts, deadline, start, keep)

        result = solve(
            self.space,
            self.k,
            *self._counted_links(),
            heuristic,
            clock,
            sizes=self._sizes,
            method=method,
            seed=seed,
            n_jobs=n_jobs,
        )
        labels = None if result.labels is None else self._adopted(result.labels)
        arrays = {"weights": self.observations.weights} if self.observations.is_weighted else {}
        notes = {
            "model": "kmeans",
            "metric": self.metric,
            "variables": list(self.table.variables),
            "units": self.table.units,
        }
        certificate = with_account(result.certificate, notes, arrays)
        if "distances" not in certificate.arrays:
            certificate = replace(certificate, arrays=WithCells(certificate.arrays, self.space.cells))
        return replace(result, labels=labels, certificate=certificate, seconds=clock.elapsed)

    def to_cvxpy(self) -> "cp.Problem":
        """The Peng-Wei relaxation. Its Z has one row for each group of must-linked units."""
        from modalopt_solvers.kmeans.bounds import sdp

        self._check_size("The relaxation")
        return sdp.model(Relaxation(self.space.squared_distances(), self._partitions()))

    def to_pyomo(self) -> Any:
        """The problem itself, as a convex mixed-integer program with binaries `member[unit, cluster]`."""
        from modalopt_solvers.kmeans.formats import to_pyomo

        self._check_size("The Pyomo model", MOST_UNITS if self.space.exact else GRAM_LIMIT)
        space = self.space
        return to_pyomo(
            space.points, self.k, *self._counted_links(), space.table.units, space.weights, self._sizes
        )

    def from_pyomo(self, model: Any) -> Ints:
        from modalopt_solvers.kmeans.formats import pyomo_labels

        return self._adopted(pyomo_labels(model, len(self.space), self.k))

    def from_array(self, values: Floats) -> Ints:
        from modalopt_solvers.kmeans.formats import relaxed_labels

        return self._adopted(relaxed_labels(values, self._partitions()))

    def _adopted(self, partition: Ints) -> Ints:
        """The labels of all units, from those of the units of positive weight."""
        if self._sizes is not None:
            partition = renumbered(partition, self._sizes)
        partition = self.space.for_all_units(partition)
        if len(partition) <= MOST_UNITS:
            self.registry.assign("together", partition[:, None] == partition)
        return partition

    def _check_size(self, what: str, limit: int = MOST_UNITS) -> None:
        if len(self.table) > limit:
            raise InputError(
                f"{what} takes at most {limit:,} units, not {len(self.table):,}. solve() has no such limit, "
                "and takes links as must_link and cannot_link."
            )


def _counted_units(observations: Observations) -> Ints:
    """The positions of the units of positive weight."""
    weights = observations.weights
    if len(extreme := np.flatnonzero((weights > HEAVIEST) | ((weights > 0) & (weights < LIGHTEST)))):
        raise InputError(
            f"The unit {observations.table.units[extreme[0]]!r} has the weight {weights[extreme[0]]:g}, but a proof "
            f"takes weights from {LIGHTEST:g} to {HEAVIEST:g}. Rescale the weights, or set the least to 0."
        )
    return np.flatnonzero(weights)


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
