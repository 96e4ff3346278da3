"""The named suites."""

import hashlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from modalopt.bench import generators as make
from modalopt_solvers.errors import InputError


@dataclass(frozen=True)
class Instance:
    suite: str
    name: str
    kind: str
    size: int
    """Coefficients, units or rows."""
    build: Callable[[int], Any]
    """From a seed to the data."""
    quick: bool = False


WARM_UP: dict[str, Callable[[int], Any]] = {
    "ratio": partial(make.clique, graph="paley-5"),
    "kmeans": partial(make.mixture, n=30, k=6, dimensions=2),
    "search": partial(make.histograms, n=600),
    "distances": partial(make.atoms, n=9, size=4),
    "aggregation": partial(make.raw_rows, n=1000, groups=5),
}
"""Solved before the clock starts, so that no solver is timed on its imports and its compilation."""
GAPS = {"ratio": 1e-6, "kmeans": 1e-4, "search": 1e-4, "distances": 1e-9, "aggregation": 1e-9}


def _instances() -> Iterator[Instance]:
    def table(suite: str, p: int, classes: int, form: str, rules: int = 0, quick: bool = False) -> Instance:
        name = f"{p} {form}" + f", {classes} classes" * (classes > 2) + f", {2 * rules} rows" * bool(rules)
        return Instance(
            suite,
            name,
            "ratio",
            2 * p,
            partial(make.discriminant, p=p, classes=classes, form=form, rules=rules),
            quick,
        )

    two = [
        (10, "histograms"),
        (25, "shapes"),
        (50, "histograms"),
        (50, "intervals"),
        (100, "unbalanced"),
        (100, "collinear"),
        (250, "histograms"),
    ]
    for p, form in two:
        yield table("two-class", p, 2, form, quick=(p, form) in (two[0], two[2]))
    for p, classes, form in [
        (25, 3, "histograms"),
        (25, 12, "intervals"),
        (40, 20, "histograms"),
        (50, 6, "shapes"),
        (100, 5, "histograms"),
    ]:
        yield table("multiclass", p, classes, form, quick=classes == 3)
    for p, classes, rules in [(10, 2, 1), (25, 3, 2), (50, 2, 3), (100, 2, 2)]:
        yield table("constrained", p, classes, "histograms", rules, quick=p == 25)
    for graph, size in {
        "paley-5": 5,
        "paley-13": 13,
        "paley-17": 17,
        "johnson-8": 28,
        "hamming-6": 64,
    }.items():
        yield Instance("copositive", graph, "ratio", size, partial(make.clique, graph=graph), size == 13)
    for k in (3, 6, 10):
        yield Instance("k-means", f"iris, k = {k}", "kmeans", 150, partial(make.iris, k=k))
    for n, k in [(40, 3), (100, 5), (250, 4)]:
        yield Instance(
            "k-means", f"{n} points, k = {k}", "kmeans", n, partial(make.mixture, n=n, k=k), n == 40
        )
    for n, size in [(500, 10), (1000, 50)]:
        yield Instance(
            "geometry",
            f"distances, {n:,} x {size} atoms",
            "distances",
            n,
            partial(make.atoms, n=n, size=size),
            n == 500,
        )
    for n, own in [(10_000, True), (100_000, True), (100_000, False)]:
        name = f"k-means, {n:,} x 5, {'own' if own else 'equal'} weights"
        yield Instance(
            "geometry", name, "search", n, partial(make.histograms, n=n, own_weights=own), n == 10_000
        )
    for n, groups in [(2_000_000, 1000), (20_000_000, 100), (20_000_000, 10_000), (5_000_000, 200_000)]:
        name = f"{n // 10**6} million rows, {groups:,} groups"
        yield Instance(
            "aggregation", name, "aggregation", n, partial(make.raw_rows, n=n, groups=groups), groups == 1000
        )


INSTANCES = tuple(_instances())
SUITES = tuple(dict.fromkeys(instance.suite for instance in INSTANCES))


def from_folder(folder: str) -> list[Instance]:
    """Each .npz problem. Its name ends in a digest, so that results are not resumed across a change to the file."""
    paths = sorted(Path(folder).glob("*.npz"))
    if not paths:
        raise InputError(f"{folder} holds no .npz file. Save each problem with numpy.savez(path, B=B, W=W).")
    instances = []
    for path in paths:
        build = partial(make.from_file, path=str(path.resolve()))
        size, digest = len(build(0).B), hashlib.sha256(path.read_bytes()).hexdigest()[:6]
        instances.append(Instance("folder", f"{path.stem} {digest}", "ratio", size, build))
    return instances
