import threading

import joblib
import numpy as np
import pytest

import modalopt as mo


def work(n_jobs):
    rng, labels = np.random.default_rng(0), np.arange(1200) % 4
    x = rng.normal(size=(1200, 3)) + 4 * rng.normal(size=(4, 3))[labels]
    table = mo.ModalTable.from_intervals(x, x + rng.uniform(size=x.shape))
    pairs = mo.WassersteinDiscriminant(n_jobs=n_jobs).fit(table, labels)
    folds = mo.cross_validate(table, labels, folds=3, n_jobs=n_jobs)
    subsets = mo.KMeansProblem(table, 4).solve(gap=0.02, method="subsets", n_jobs=n_jobs)
    return (
        [result.bound for result in pairs.results_],
        folds.predictions.tolist(),
        subsets.value,
        subsets.bound,
    )


@pytest.fixture(scope="module")
def serial():
    return work(1)


def test_local_workers_give_the_serial_results(serial):
    assert work(2) == serial


def test_a_dask_cluster_that_loses_a_worker_gives_the_serial_results(serial):
    distributed = pytest.importorskip("distributed")
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with distributed.LocalCluster(**options) as cluster, distributed.Client(cluster) as client:
        lost = threading.Event()

        def lose_a_worker_once_it_is_busy():
            for _ in range(3000):
                busy = [worker for worker, tasks in client.processing().items() if tasks]
                if busy:
                    client.restart_workers(busy[:1], raise_for_error=False)
                    return lost.set()
                lost.wait(0.01)

        saboteur = threading.Thread(target=lose_a_worker_once_it_is_busy)
        saboteur.start()
        with joblib.parallel_config(backend="dask"):
            assert work(-1) == serial
        saboteur.join()
        assert lost.is_set()
