"""How time grows with the table, and start-up time: figures that `modalopt bench` does not measure.

Run with: python examples/scale.py
"""

import subprocess
import sys
import tempfile
import time
import tracemalloc
from pathlib import Path

import numpy as np

import modalopt as mo
from modalopt.bench import discriminants, generators


def seconds(job, *arguments, repeats=1):
    """The median time of the job."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        job(*arguments)
        times.append(time.perf_counter() - start)
    return float(np.median(times))


def growth():
    """Ten times the units should take about ten times as long."""
    jobs = {
        "covariance": mo.covariance,
        "barycenter": mo.barycenter,
        "B and W": lambda table: mo.DiscriminantProblem(table, np.arange(len(table)) % 5).ratio(),
        "k-means step": mo.WassersteinKMeans(n_init=1, max_iter=1).fit,
        "Mahalanobis step": mo.WassersteinKMeans(metric="mahalanobis", n_init=1, max_iter=1).fit,
    }
    small, _ = generators.clustered_table(seed=0, n=10_000, cells="own")
    large, _ = generators.clustered_table(seed=0, n=100_000, cells="own")
    for name, job in jobs.items():
        short = seconds(job, small, repeats=3)
        long = seconds(job, large, repeats=3)
        tracemalloc.start()
        job(large)
        _, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        print(
            f"{name}: {short:.2f} s, then {long:.2f} s; peak memory {peak / large.nbytes:.1f} times the table"
        )


def wide():
    """A discriminant of many variables."""
    matrices = discriminants.seeded(seed=0, p=1000)
    result = mo.FractionalProblem(*matrices).solve()
    print(f"two classes, 1,000 variables: {result.status} after {result.seconds:.1f} s")


def start_up():
    """A whole small fit, beside the time that pandas and cvxpy need only to load."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "flights.csv")
        mo.write(mo.datasets.flights(), path)
        for words in (
            ["-c", "import pandas, cvxpy"],
            ["-m", "modalopt", "discriminant", path, "--labels", "class"],
        ):
            taken = seconds(subprocess.check_output, [sys.executable, *words], repeats=7)
            print(f"python {' '.join(map(str, words[:3]))}: {taken:.2f} s")


if __name__ == "__main__":
    for part in (growth, wide, start_up):
        part()
