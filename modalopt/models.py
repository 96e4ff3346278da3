"""Saved models."""

from typing import TYPE_CHECKING

from modalopt.fitted.model import MODEL_VERSION
from modalopt_solvers import archive
from modalopt_solvers.errors import InputError

if TYPE_CHECKING:
    from modalopt.discriminant.model import Classifier
    from modalopt.kmeans.model import KMeansModel


def load_model(path: archive.PathLike) -> "Classifier | KMeansModel":
    """The classifier or the k-means model that its `save` wrote."""
    header, arrays = archive.load(path, "model", MODEL_VERSION)
    try:
        if header["kind"] == "discriminant":
            from modalopt.discriminant.model import Classifier

            return Classifier.restore(header, arrays)
        if header["kind"] == "kmeans":
            from modalopt.kmeans.model import KMeansModel

            return KMeansModel.restore(header, arrays)
        raise ValueError(f"{header['kind']!r} is not a kind of model")
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path} is a damaged model ({error}). Fit and save it again.") from error
