"""The kinds of fitted model, and the opening of saved ones."""

from typing import get_args

from modalopt.discriminant.model import Classifier
from modalopt.fitted.model import MODEL_VERSION
from modalopt.kmeans.model import KMeansModel
from modalopt.regression.model import Regression
from modalopt_solvers import archive
from modalopt_solvers.errors import InputError

AnyModel = Classifier | KMeansModel | Regression
"""Every class of fitted model. A new one is added here."""

KINDS: dict[str, type[AnyModel]] = {model.kind: model for model in get_args(AnyModel)}
"""By the kind that a saved file names."""


def load_model(path: archive.PathLike) -> AnyModel:
    """Open a fitted model that its `save` wrote, in this release or an earlier one.

    Parameters
    ----------
    path : str or path
        The .npz file. Nothing in it is run.

    Returns
    -------
    Classifier, KMeansModel or Regression
        The model, ready to predict.

    Raises
    ------
    InputError
        If the file is no model, is damaged, or comes from a later release.

    Examples
    --------
    >>> import modalopt as mo
    >>> table = mo.ModalTable.from_points([[0], [1], [10], [11]])
    >>> mo.WassersteinDiscriminant().fit(table, ["low", "low", "high", "high"]).model_.save("model.npz")
    >>> mo.load_model("model.npz").predict(mo.ModalTable.from_points([[2], [9]])).tolist()
    ['low', 'high']
    """
    header, arrays = archive.load(path, "model", MODEL_VERSION)
    try:
        if header["kind"] not in KINDS:
            raise ValueError(f"{header['kind']!r} is not a kind of model")
        return KINDS[header["kind"]].restore(header, arrays)
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path} is a damaged model ({error}). Fit and save it again.") from error
