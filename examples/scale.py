"""Time and proven gaps on large tables, and start-up time: the figures that have no peer in `modalopt bench`."""

import subprocess
import sys
import tempfile
import time
import tracemalloc
from pathlib import Path

import numpy as np

import modalopt as mo
from modalopt.bench import generators


def table_of(n, k=5):
    return mo.ModalTable.from_quantiles(*generators.histograms(0, n, k=k)[:2])


def seconds(job, *arguments, repeats=1):
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        job(*arguments)
        times.append(time.perf_counter() - start)
    return float(np.median(times))


def growth():
    jobs = {
        "covariance": mo.covariance,
        "barycenter": mo.barycenter,
        "B and W": lambda table: mo.DiscriminantProblem(table, np.arange(len(table)) % 5).ratio(),
        "k-means step": mo.WassersteinKMeans(n_init=1, max_iter=1).fit,
        "Mahalanobis step": mo.WassersteinKMeans(metric="mahalanobis", n_init=1, max_iter=1).fit,
    }
    small, large = table_of(10_000), table_of(100_000)
    for name, job in jobs.items():
        times = seconds(job, small, repeats=3), seconds(job, large, repeats=3)
        tracemalloc.start()
        job(large)
        peak = tracemalloc.get_traced_memory()[1] / large.nbytes
        tracemalloc.stop()
        print(f"{name}: {times[0]:.2f} s, then {times[1]:.2f} s; peak memory {peak:.1f} times the table")


def gaps():
    for n, limit in [(1000, 10), (10_000, 10), (10_000, 60), (100_000, 60)]:
        result = mo.KMeansProblem(table_of(n, 3), 3).solve(time_limit=limit)
        print(f"k-means, {n:,} units, limit {limit} s: gap {result.gap:.2%} after {result.seconds:.1f} s")


def wide():
    problem = generators.discriminant(0, 1000)
    result = mo.FractionalProblem(*problem).solve()
    print(f"two classes, 1,000 variables: {result.status} after {result.seconds:.1f} s")


def start_up():
    with tempfile.TemporaryDirectory() as folder:
        mo.write(mo.datasets.flights(), path := Path(folder, "flights.csv"))
        for words in (
            ["-c", "import pandas, cvxpy"],
            ["-m", "modalopt", "discriminant", path, "--labels", "class"],
        ):
            taken = seconds(subprocess.check_output, [sys.executable, *words], repeats=7)
            print(f"python {' '.join(map(str, words[:3]))}: {taken:.2f} s")


if __name__ == "__main__":
    for part in (growth, gaps, wide, start_up):
        part()
