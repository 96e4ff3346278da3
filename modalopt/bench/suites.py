"""The named suites."""

import hashlib
import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from modalopt.bench import discriminants, programs
from modalopt.bench import generators as make
from modalopt_solvers.errors import InputError

FOLDER = "folder"
"""The suite of a user's own files."""
LARGE_SUITE = "large-k-means"
LARGE = "large"
"""The suite and the kind of tables on which only the gap that we prove is measured. They have no peer."""
LARGE_UNITS = 1_000_000


@dataclass(frozen=True)
class Instance:
    suite: str
    name: str
    kind: str
    size: int
    """Coefficients, subsets, units or rows."""
    build: Callable[[int], Any]
    """From a seed to the data."""
    quick: bool = False
    """Whether --quick runs it."""
    maximise: bool | None = None
    """The sense of a program. That of any other instance follows from its kind."""
    limit_factor: int = 1
    """Its time limit, in multiples of the benchmark's."""


WARM_UP: dict[str, Callable[[int], Any]] = {
    "ratio": partial(discriminants.seeded, p=3, classes=3),
    "subsets": partial(discriminants.seeded, p=6, classes=3, max_variables=2),
    "points": partial(make.mixture, n=2000, k=3),
    "classification": partial(make.two_classes, n=2000, p=3),
    "kmeans": partial(make.mixture, n=30, k=6, dimensions=2),
    "search": partial(make.histograms, n=600),
    "distances": partial(make.atoms, n=9, size=4),
    "aggregation": partial(make.raw_rows, n=1000, groups=5),
    "program": partial(programs.box, n=12, density=100),
    LARGE: partial(make.clustered_table, n=25_000, cells="own"),
}
"""Solved before the clock starts, so that no solver is timed on its imports and its compilation."""
GAPS = {
    "ratio": 1e-6,
    "subsets": 1e-6,
    "points": 1e-4,
    "classification": 1e-4,
    "kmeans": 1e-4,
    "search": 1e-4,
    "distances": 1e-9,
    "aggregation": 1e-9,
    "program": 1e-4,
    LARGE: 1e-4,
}
"""The relative gap to prove or, for a computation, within which two results agree."""
PROGRAM_SUFFIXES = (".in", ".lp", ".mps", ".qplib")
DIGEST_LENGTH = 6
"""Hexadecimal digits, enough to tell the versions of one file apart."""


def _ratio(suite: str, p: int, form: str, classes: int = 2, rules: int = 0, quick: bool = False) -> Instance:
    name = f"{p} {form}"
    if classes > 2:
        name += f", {classes} classes"
    if rules:
        name += f", {2 * rules} rows"
    build = partial(discriminants.seeded, p=p, classes=classes, form=form, rules=rules)
    return Instance(suite, name, "ratio", 2 * p, build, quick)


def _clique(graph: str, vertices: int, quick: bool = False) -> Instance:
    return Instance("copositive", graph, "ratio", vertices, partial(make.clique, graph=graph), quick)


def _subsets(p: int, form: str, classes: int, most: int, quick: bool = False) -> Instance:
    build = partial(discriminants.seeded, p=p, classes=classes, form=form, max_variables=most)
    name = f"{most} of {p} {form}, {classes} classes"
    return Instance("subsets", name, "subsets", math.comb(p, most), build, quick)


def _bundled(name: str, n: int, k: int) -> Instance:
    build = partial(make.bundled, name=name, k=k)
    return Instance("k-means", f"{name.replace('_', ' ')}, k = {k}", "kmeans", n, build)


def _unstructured(n: int, k: int, dimensions: int) -> Instance:
    build = partial(make.unstructured, n=n, k=k, dimensions=dimensions)
    return Instance("k-means", f"{n} x {dimensions} unstructured, k = {k}", "kmeans", n, build)


def _points(n: int, k: int) -> Instance:
    return Instance("points", f"k-means, {n:,} x 4", "points", n, partial(make.mixture, n=n, k=k))


def _classification(n: int, p: int, quick: bool = False) -> Instance:
    build = partial(make.two_classes, n=n, p=p)
    return Instance("points", f"fit and predict, {n:,} x {p}", "classification", n, build, quick)


def _mixture(n: int, k: int, quick: bool = False) -> Instance:
    return Instance("k-means", f"{n} points, k = {k}", "kmeans", n, partial(make.mixture, n=n, k=k), quick)


def _distances(n: int, atoms: int, quick: bool = False) -> Instance:
    name = f"distances, {n:,} x {atoms} atoms"
    return Instance("geometry", name, "distances", n, partial(make.atoms, n=n, size=atoms), quick)


def _histograms(n: int, weights: str, quick: bool = False) -> Instance:
    build = partial(make.histograms, n=n, own_weights=weights == "own")
    return Instance("geometry", f"k-means, {n:,} x 5, {weights} weights", "search", n, build, quick)


def _rows(millions: int, groups: int, quick: bool = False) -> Instance:
    n = millions * 10**6
    name = f"{millions} million rows, {groups:,} groups"
    return Instance("aggregation", name, "aggregation", n, partial(make.raw_rows, n=n, groups=groups), quick)


def _box(n: int, density: int, quick: bool = False) -> Instance:
    build = partial(programs.box, n=n, density=density)
    return Instance("boxqp", f"{n} variables, {density}% dense", "program", n, build, quick, maximise=True)


def _large(name: str, cells: str) -> Instance:
    build = partial(make.clustered_table, n=LARGE_UNITS, cells=cells)
    return Instance(LARGE_SUITE, f"{LARGE_UNITS:,} {name}", LARGE, LARGE_UNITS, build, limit_factor=2)


# A slow peer is spared the larger instances that follow in its suite. So those that are hard for their size come last.
INSTANCES = (
    _ratio("two-class", 10, "histograms", quick=True),
    _ratio("two-class", 25, "shapes"),
    _ratio("two-class", 50, "histograms", quick=True),
    _ratio("two-class", 50, "intervals"),
    _ratio("two-class", 100, "unbalanced"),
    _ratio("two-class", 250, "histograms"),
    _ratio("two-class", 100, "collinear"),
    Instance("multiclass", "digits, 16 histograms, 10 classes", "ratio", 32, discriminants.digits),
    _ratio("multiclass", 25, "histograms", classes=3, quick=True),
    _ratio("multiclass", 25, "intervals", classes=12),
    _ratio("multiclass", 40, "histograms", classes=20),
    _ratio("multiclass", 50, "shapes", classes=6),
    _ratio("multiclass", 100, "histograms", classes=20),
    _ratio("multiclass", 150, "histograms", classes=8),
    _ratio("multiclass", 250, "histograms", classes=10),
    _ratio("multiclass", 250, "histograms", classes=5),
    _ratio("multiclass", 100, "histograms", classes=5),
    _ratio("constrained", 10, "histograms", rules=1),
    _ratio("constrained", 25, "histograms", classes=3, rules=2, quick=True),
    _ratio("constrained", 50, "histograms", rules=3),
    _ratio("constrained", 100, "histograms", rules=2),
    _clique("paley-13", 13, quick=True),
    _clique("paley-17", 17),
    _clique("johnson-8", 28),
    _clique("paley-29", 29),
    _clique("paley-37", 37),
    _clique("paley-41", 41),
    _clique("paley-53", 53),
    _clique("hamming-6", 64),
    _subsets(48, "intervals", classes=2, most=3, quick=True),
    _subsets(50, "histograms", classes=5, most=3),
    _subsets(48, "intervals", classes=2, most=5),
    _subsets(50, "histograms", classes=5, most=5),
    _subsets(60, "histograms", classes=2, most=8),
    _mixture(40, k=3, quick=True),
    _mixture(100, k=5),
    _bundled("iris", 150, k=3),
    _bundled("wine", 178, k=7),
    _mixture(250, k=4),
    _bundled("breast_cancer", 569, k=5),
    _bundled("iris", 150, k=10),
    _unstructured(60, k=4, dimensions=20),
    _unstructured(100, k=5, dimensions=10),
    _distances(500, atoms=10, quick=True),
    _distances(1000, atoms=50),
    _histograms(10_000, weights="own", quick=True),
    _histograms(100_000, weights="own"),
    _histograms(100_000, weights="equal"),
    _points(1_000_000, k=5),
    _classification(200_000, 20, quick=True),
    _rows(millions=2, groups=1000, quick=True),
    _rows(millions=20, groups=100),
    _rows(millions=20, groups=10_000),
    _rows(millions=5, groups=200_000),
    _box(20, density=100, quick=True),
    _box(30, density=60),
    _box(60, density=20),
    _box(40, density=60),
    _box(50, density=50),
    _box(40, density=100),
    _box(70, density=75),
)
SUITES = tuple(dict.fromkeys(instance.suite for instance in INSTANCES))
"""Those that have peers."""
LARGE_TABLES = (
    _large("points", "points"),
    _large("units of histograms with shared levels", "shared"),
    _large("units of histograms with their own levels", "own"),
)


def from_folder(folder: str) -> tuple[list[Instance], dict[str, str]]:
    """Each problem in the folder, and by file name the reason why one was left out.

    Such a folder often has models of other classes too, as the .lp files that `--export` writes.
    """
    instances = []
    left_out = {}
    for path in sorted(Path(folder).glob("*.*")):
        try:
            if path.suffix.lower() == ".npz":
                instances.append(_ratio_file(path))
            elif path.suffix.lower() in PROGRAM_SUFFIXES:
                instances.append(_program_file(path))
        except InputError as error:
            left_out[path.name] = str(error)
    if not instances:
        raise InputError(
            f"{folder} holds no problem to solve. Save each with numpy.savez(path, B=B, W=W), or as a file "
            f"with one of the suffixes {', '.join(PROGRAM_SUFFIXES)}. {next(iter(left_out.values()), '')}".strip()
        )
    return instances, left_out


def _ratio_file(path: Path) -> Instance:
    build = partial(make.from_file, path=str(path.resolve()))
    size = len(build(0).B)
    return Instance(FOLDER, _versioned(path), "ratio", size, build)


def _program_file(path: Path) -> Instance:
    build = partial(programs.from_file, path=str(path.resolve()))
    program = build(0).program
    return Instance(FOLDER, _versioned(path), "program", program.size, build, maximise=program.maximise)


def _versioned(path: Path) -> str:
    """The file's stem and a digest, so that results are not resumed across a change to the file."""
    return f"{path.stem} {hashlib.sha256(path.read_bytes()).hexdigest()[:DIGEST_LENGTH]}"
