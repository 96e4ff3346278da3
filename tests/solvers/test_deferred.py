"""A small ragged table or a few raw rows need no compiler, and get the answers that the compiled kernels give."""

import subprocess
import sys

SCRIPT = """
import sys
import numpy as np
import polars as pl
import modalopt as mo
from modalopt.discriminant.fitting import fit
from modalopt.embedding.pushforward import Increasing, pushforward
from modalopt_solvers import deferred

def answers(n):
    random = np.random.default_rng(0)
    levels = np.sort(random.random((n, 2, 5)))
    levels[..., 0], levels[..., -1] = 0, 1
    table = mo.ModalTable.from_quantiles(1e6 + random.random((n, 2, 5)).cumsum(-1), levels)
    fitted = fit(mo.DiscriminantProblem(table, np.arange(n) % 2), "ovo", {})
    figures = fitted.results[0].value, fitted.classifier.decision(table).tolist(), mo.covariance(table).tolist()
    image, errors = pushforward(table.columns[0], Increasing(lambda x: np.sqrt(x - 1e6), "root"), 1e-2, str)
    values = random.integers(0, 9, 9 * n) / 7 + 1e6
    rows = pl.DataFrame({"key": np.arange(9 * n) % 5, "value": values, "weight": random.random(9 * n)})
    binned = [
        mo.aggregate(rows, "key", "value", binning=binning, weight=weight)
        for binning in ("fitted", "equal-weight")
        for weight in (None, "weight")
    ]
    return figures, image, errors.tolist(), binned, [each.aggregation.distances.tolist() for each in binned]

deferred.MOST_SECONDS = 100
interpreted = answers(12)
assert "numba" not in sys.modules
answers(2000)
assert "numba" in sys.modules
assert answers(12) == interpreted
"""


def test_small_work_is_interpreted_and_large_work_is_compiled():
    run = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, text=True, check=False)
    assert run.returncode == 0, run.stderr
