"""Check a certificate, and that it is about the data and the fitted model at hand.

The checker proves claims about matrices. This package ties such a claim to a table. Each model has an `Account`,
which validates all that a certificate says of its problem, states that problem by name, and runs the proof again
on the matrices that the data give. Nothing here takes a certificate's word, and nothing here chooses a solution.
"""

import os
from typing import Any

import numpy as np

from modalopt.barycenters.recheck import BarycenterAccount, CentroidAccount
from modalopt.data.table import ModalTable
from modalopt.discriminant.recheck import DiscriminantAccount
from modalopt.discriminant.recheck_bundle import BundleAccount
from modalopt.kmeans.recheck import KMeansAccount
from modalopt.kmeans.recheck_assignment import AssignmentAccount
from modalopt.rechecks.account import Account, Matrices, Recheck, Registered, Strictness
from modalopt.rechecks.fitted import confirmed, fitted_model
from modalopt.regression.recheck import RegressionAccount
from modalopt_solvers.archive import PathLike
from modalopt_solvers.arrays import as_amount
from modalopt_solvers.certificate import Certificate
from modalopt_solvers.checker import Verdict
from modalopt_solvers.checker.tree import Rejected
from modalopt_solvers.errors import InputError

ACCOUNTS: dict[str, type[Account]] = {
    "discriminant": DiscriminantAccount,
    "kmeans": KMeansAccount,
    "assignment": AssignmentAccount,
    "barycenter": BarycenterAccount,
    "centroid": CentroidAccount,
    "regression": RegressionAccount,
}
"""By the name of the model in a certificate's notes."""
MODELS: dict[str, Recheck] = {}
"""The users' own models."""


def register_model(name: str, recheck: Recheck) -> None:
    """Have `verify` call `recheck` for certificates whose notes name this model, when it is given a table."""
    if not (isinstance(name, str) and callable(recheck)) or name in ACCOUNTS:
        raise InputError(
            f"Give a name that no built-in model has, and a function; got {name!r}, {recheck!r}."
        )
    MODELS[name] = recheck


def verify(
    certificate: Certificate | PathLike,
    table: ModalTable | None = None,
    labels: Any = None,
    *,
    exact: bool = False,
    model: Any = None,
    gap: float | None = None,
) -> Verdict:
    """Check a certificate or its file without a solver.

    Args:
        table: the data. The matrices are then built from it, and the proof is run on those.
        labels: a discriminant's classes. For other models, the clusters or the response to compare with.
        exact: use rational arithmetic.
        model: a fitted model or its file, to confirm that it is the certified one. It needs `table`.
        gap: the relative gap within which the status is `optimal`. By default, that of the model's `solve`.

    Returns:
        A verdict. It is not `valid` if anything in the certificate is false or malformed.

    Raises:
        InputError: if a file cannot be read, or the labels do not fit the table.
    """
    if isinstance(certificate, str | os.PathLike):
        certificate = Certificate.load(certificate)
    if not isinstance(certificate, Certificate):
        raise InputError(
            f"Give a result's certificate, or the path of one; got {type(certificate).__name__}."
        )
    if not isinstance(table, ModalTable) and any(given is not None for given in (table, labels, model)):
        raise InputError(
            "Labels and models are checked with their data, which must be a ModalTable, as modalopt.read "
            f"gives; got {type(table).__name__}."
        )
    fitted = None if model is None else fitted_model(model)
    strictness = Strictness(exact, None if gap is None else as_amount(gap, "gap"))
    try:
        with np.errstate(all="ignore"):
            account = _account(certificate, strictness)
            if table is None:
                return account.alone()
            verdict = account.against(table, labels)
            if fitted is not None and verdict.valid:
                verdict = confirmed(fitted, account, verdict, table, labels)
            return verdict
    except Rejected as rejection:
        return Verdict(False, reason=str(rejection))
    except InputError:
        raise
    except (ArithmeticError, LookupError, TypeError, ValueError) as error:
        return Verdict(False, reason=f"the certificate's account of its data is damaged ({error!r})")


def _account(certificate: Certificate, strictness: Strictness) -> Account:
    name = str(certificate.notes.get("model"))
    if certificate.kind == "bundle":
        return BundleAccount(certificate, strictness)
    if name in MODELS:
        return Registered(certificate, strictness, MODELS[name])
    return ACCOUNTS.get(name, Matrices)(certificate, strictness)
