"""Check a certificate, and that it is about the data at hand."""

import os
from collections.abc import Callable
from dataclasses import replace
from importlib import import_module
from typing import Any

import numpy as np

from modalopt.data.table import ModalTable
from modalopt_solvers.archive import PathLike
from modalopt_solvers.certificate import Certificate
from modalopt_solvers.checker import Verdict, check
from modalopt_solvers.checker.tree import Rejected, demand
from modalopt_solvers.errors import InputError

Recheck = Callable[[Certificate, ModalTable, Any, bool], Verdict]

KINDS = {"discriminant": "ratio", "kmeans": "partition", "assignment": "transport"}
KINDS |= dict.fromkeys(("barycenter", "centroid", "regression"), "quadratic")
"""The kind of claim that each of our models makes."""
MODELS: dict[str, Any] = {name: f"modalopt.problems.{name}" for name in KINDS}
"""For each model, its `recheck(certificate, table, labels, exact)` or the module that has it. That function
rebuilds the model's matrices from data and runs the checker on them."""


def register_model(name: str, recheck: Recheck) -> None:
    """Have `verify` call `recheck` for certificates whose notes name this model, when it is given a table."""
    if not (isinstance(name, str) and callable(recheck)) or isinstance(MODELS.get(name), str):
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
) -> Verdict:
    """Check a certificate or its file without a solver, in rational arithmetic if `exact`.

    Given a `table`, also rebuild the matrices from it and run the proof again on those.
    A file that cannot be read raises `InputError`.
    """
    if isinstance(certificate, str | os.PathLike):
        certificate = Certificate.load(certificate)
    if not isinstance(certificate, Certificate):
        raise InputError(
            f"Give a result's certificate, or the path of one; got {type(certificate).__name__}."
        )
    if not isinstance(table, ModalTable) and (table is not None or labels is not None):
        raise InputError(
            f"The data must be a ModalTable, as modalopt.read gives; got {type(table).__name__}."
        )
    if certificate.kind == "bundle":
        return _verify_bundle(certificate, table, labels, exact)
    holds_table = certificate.kind == "partition" and "distances" not in certificate.arrays
    if not holds_table:
        verdict = check(certificate, exact=exact)
        if table is None or not verdict.valid:
            return verdict
    try:
        verdict = _recheck(certificate, table, labels, exact)
    except Rejected as rejection:
        return Verdict(False, reason=str(rejection))
    return verdict if table is None else replace(verdict, reason=f"on the given data, {verdict.reason}")


def _recheck(certificate: Certificate, table: ModalTable | None, labels: Any, exact: bool) -> Verdict:
    notes = certificate.notes
    demand(
        str(notes.get("model")) in MODELS,
        "the proof is about matrices that were not built from a table by a known model",
    )
    demand(
        KINDS.get(notes["model"], certificate.kind) == certificate.kind,
        "the claim is not of its model's kind",
    )
    if certificate.kind == "ratio" and notes["model"] in KINDS and labels is None:
        raise InputError("This certificate is about a discriminant function: give the labels with the table.")
    try:
        if table is not None:
            demand(
                sorted(notes["variables"]) == sorted(table.variables), "the proof is about other variables"
            )
            table = table.select(variables=list(notes["variables"]))
        entry = MODELS[notes["model"]]
        recheck = import_module(entry).recheck if isinstance(entry, str) else entry
        verdict: Verdict = recheck(certificate, table, labels, exact)
    except (IndexError, KeyError, TypeError, ValueError) as error:
        if isinstance(error, InputError) and table is not None:
            raise
        raise Rejected(f"the certificate's account of its data is damaged ({error!r})") from error
    return verdict


def _verify_bundle(bundle: Certificate, table: ModalTable | None, labels: Any, exact: bool) -> Verdict:
    if any(part.kind == "bundle" for part in bundle.parts):
        return Verdict(False, reason="a bundle holds another")
    parts = tuple(verify(part, table, labels, exact=exact) for part in bundle.parts)
    for i, (certificate, part) in enumerate(zip(bundle.parts, parts, strict=True)):
        if not part.valid:
            return Verdict(False, reason=f"part {i + 1}: {part.reason}", parts=parts)
        earlier = certificate.arrays.get("earlier", np.zeros(0))
        if earlier.size and earlier.tobytes() != b"".join(
            one.arrays.get("x", np.zeros(0)).tobytes() for one in bundle.parts[:i]
        ):
            return Verdict(
                False, reason=f"part {i + 1} does not follow from the parts before it", parts=parts
            )
    if not parts or len(parts) != bundle.notes.get("count"):
        return Verdict(False, reason="a part is missing", parts=parts)
    return Verdict(True, reason=f"all {len(parts)} parts hold", parts=parts)
