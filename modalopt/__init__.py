"""Optimization models for distribution-valued data, with certificates that anyone can check.

Names are imported on first use, so that `import modalopt` loads no heavy library.
"""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

_HOMES = {
    "modalopt.discriminant.validation": ["cross_validate"],
    "modalopt.data.distribution": ["Distribution"],
    "modalopt.data.labels": ["align"],
    "modalopt.discriminant.estimator": ["WassersteinDiscriminant"],
    "modalopt.kmeans.estimator": ["WassersteinKMeans"],
    "modalopt.regression.estimator": ["WassersteinRegression"],
    "modalopt.files.aggregation": ["aggregate"],
    "modalopt.files.labels": ["read_labels"],
    "modalopt.files.reading": ["read"],
    "modalopt.files.writing": ["to_pandas", "write"],
    "modalopt.geometry.distances": [
        "cross_distances",
        "distance",
        "distance_parts",
        "pairwise_distances",
        "qq_correlation",
    ],
    "modalopt.geometry.huygens": ["huygens"],
    "modalopt.geometry.simplify": ["simplify"],
    "modalopt.geometry.statistics": [
        "barycenter",
        "correlation",
        "covariance",
        "inertia",
        "standardize",
        "std",
        "variance",
    ],
    "modalopt.models": ["load_model"],
    "modalopt.kmeans.assignment": ["AssignmentProblem"],
    "modalopt.barycenters.problem": ["BarycenterProblem"],
    "modalopt.barycenters.centroid": ["CentroidProblem"],
    "modalopt.discriminant.problem": ["DiscriminantProblem"],
    "modalopt.problems.fractional": ["FractionalProblem"],
    "modalopt.kmeans.problem": ["KMeansProblem"],
    "modalopt.regression.problem": ["RegressionProblem"],
    "modalopt.verification": ["register_model", "verify"],
    "modalopt_solvers.certificate": ["Certificate"],
    "modalopt_solvers.checker": ["Verdict"],
    "modalopt_solvers.result": ["Result", "Status"],
    "modalopt.data.table": ["ModalTable"],
    "modalopt_solvers.errors": ["InputError", "ModaloptError"],
}
_MODULES = {name: module for module, names in _HOMES.items() for name in names}
__all__ = sorted(_MODULES)


def __getattr__(name: str) -> Any:
    if name in ("bench", "datasets", "plots"):
        return import_module(f"modalopt.{name}")
    if name not in _MODULES:
        raise AttributeError(f"module 'modalopt' has no attribute {name!r}")
    return getattr(import_module(_MODULES[name]), name)


def __dir__() -> list[str]:
    return __all__
