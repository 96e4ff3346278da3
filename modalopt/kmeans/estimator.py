"""k-means for tables of distributions, as a scikit-learn estimator."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, ClusterMixin, TransformerMixin

from modalopt.fitted.inputs import check_passes_on, fit_table, fitted_model, predict_table, seed_of
from modalopt.kmeans.model import KMeansModel
from modalopt.kmeans.problem import KMeansProblem
from modalopt.kmeans.search import search
from modalopt.kmeans.space import Partition, UnitSpace
from modalopt_solvers.arrays import Floats, Ints
from modalopt_solvers.errors import InputError


class WassersteinKMeans(ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, BaseEstimator):  # type: ignore[misc]
    """Partition the units of a ModalTable, or the rows of a matrix, around barycenters.

    Parameters
    ----------
    n_clusters : how many clusters to make. None of them is left empty.
    metric : "wasserstein", "standardized" or "mahalanobis", scaled by the table given to `fit`.
    init : "k-means++" or "random".
    n_init : the number of starts.
    max_iter : the most sweeps in each phase of one start.
    min_size, max_size : bounds on cluster sizes in `fit`, as one number or one per cluster.
    random_state : the seed of the starts.
    certify : go on, as `KMeansProblem` does, to prove the relative `gap` within `time_limit` seconds.
    allow_points : let a model that was fitted on distributions predict for a table of single numbers.

    Attributes
    ----------
    labels_ : (n,) the cluster of each unit.
    inertia_ : the exact sum of squared distances to the barycenters of `labels_`.
    prototypes_ : those barycenters, as a table with one unit per cluster.
    quality_, quality_by_variable_, quality_by_cluster_ : the share Q of the inertia between clusters.
    n_iter_ : the sweeps that the best start took.
    result_ : the `KMeansResult` with the bound and the certificate, or None without `certify`.
    model_ : the fitted `KMeansModel`, which can be saved.
    """

    def __init__(
        self,
        n_clusters: int = 5,
        *,
        metric: str = "wasserstein",
        init: str = "k-means++",
        n_init: int = 10,
        max_iter: int = 300,
        min_size: ArrayLike | None = None,
        max_size: ArrayLike | None = None,
        random_state: Any = 0,
        certify: bool = False,
        gap: float = 1e-4,
        time_limit: float | None = 60,
        allow_points: bool = False,
    ) -> None:
        self.n_clusters = n_clusters
        self.metric = metric
        self.init = init
        self.n_init = n_init
        self.max_iter = max_iter
        self.min_size = min_size
        self.max_size = max_size
        self.random_state = random_state
        self.certify = certify
        self.gap = gap
        self.time_limit = time_limit
        self.allow_points = allow_points

    def fit(self, X: Any, y: object = None) -> Self:
        """Cluster the units of X; y is ignored."""
        if self.certify and not (self.min_size is None and self.max_size is None):
            raise InputError(
                "The proof cannot take bounds on cluster sizes: drop min_size and max_size, or certify."
            )
        space, random = UnitSpace(fit_table(self, X), self.metric), seed_of(self.random_state)
        partition = search(
            space,
            self.n_clusters,
            restarts=self.n_init,
            init=self.init,
            min_size=self.min_size,
            max_size=self.max_size,
            max_sweeps=self.max_iter,
            seed=random,
        )
        self.result_ = None
        if self.certify:
            problem = KMeansProblem(space.table, self.n_clusters, self.metric)
            problem.space, seed = space, int(random.integers(2**31))
            self.result_ = problem.solve(
                gap=self.gap, time_limit=self.time_limit, seed=seed, start=partition.labels
            )
            if self.result_.labels is not None:
                partition = Partition.of(space, self.result_.labels, partition.sweeps)
        self.model_ = KMeansModel.of(space, partition)
        self.labels_, self.inertia_, self.n_iter_ = partition.labels, partition.inertia, partition.sweeps
        self.prototypes_, self.quality_ = self.model_.prototypes, self.model_.split.quality
        self.quality_by_variable_ = self.model_.split.quality_by_variable
        self.quality_by_cluster_ = self.model_.split.quality_by_cluster
        self._n_features_out = len(self.prototypes_)
        return self

    def fit_transform(self, X: Any, y: object = None) -> Floats:
        """The distance from each unit to each prototype. A `y` with names must be in the order of the units."""
        check_passes_on(X, y, predict_table(self.fit(X), X))
        return self._distances(X)

    def transform(self, X: Any) -> Floats:
        """The distance from each unit to each prototype, (n, k)."""
        return self._distances(X)

    def predict(self, X: Any) -> Ints:
        """The nearest prototype of each unit, whatever the size bounds."""
        labels: Ints = self._distances(X).argmin(1)
        return labels

    def score(self, X: Any, y: object = None) -> float:
        """Minus the sum of squared distances to the nearest prototypes."""
        return -float(np.square(self._distances(X).min(1)).sum())

    def _distances(self, x: Any) -> Floats:
        return np.asarray(
            fitted_model(self).transform(predict_table(self, x), allow_points=self.allow_points)
        )
