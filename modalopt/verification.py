"""Check a certificate, and that it is about the data at hand."""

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

MODELS = {"discriminant": "modalopt.problems.discriminant"}
"""For each model, the module whose `rebuild(certificate, table, labels)` makes its matrices from data,
and says in the note "claim" what they model."""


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
    if not isinstance(certificate, Certificate):
        certificate = Certificate.load(certificate)
    if table is None and labels is not None:
        raise InputError("Labels are checked with their table: give that too.")
    if certificate.kind == "bundle":
        return _verify_bundle(certificate, table, labels, exact)
    verdict = check(certificate, exact=exact)
    if table is None or not verdict.valid:
        return verdict
    try:
        rebuilt = _rebuilt(certificate, table, labels)
    except Rejected as rejection:
        return Verdict(False, reason=str(rejection))
    verdict = check(rebuilt, exact=exact)
    claim = f"{rebuilt.notes['claim']}: {verdict.claim}"
    return replace(verdict, reason=f"on the matrices rebuilt from the data, {verdict.reason}", claim=claim)


def _rebuilt(certificate: Certificate, table: ModalTable, labels: Any) -> Certificate:
    notes = certificate.notes
    demand(str(notes.get("model")) in MODELS, "the proof is about matrices that were not built from a table")
    try:
        demand(sorted(notes["variables"]) == sorted(table.variables), "the proof is about other variables")
        ordered = table.select(variables=list(notes["variables"]))
        rebuilt: Certificate = import_module(MODELS[notes["model"]]).rebuild(certificate, ordered, labels)
    except InputError:
        raise
    except (IndexError, KeyError, TypeError, ValueError) as error:
        raise Rejected(f"the certificate's account of its data is damaged ({error!r})") from error
    return rebuilt


def _verify_bundle(bundle: Certificate, table: ModalTable | None, labels: Any, exact: bool) -> Verdict:
    parts = tuple(verify(part, table, labels, exact=exact) for part in bundle.parts)
    for i, part in enumerate(parts, 1):
        if not part.valid:
            return Verdict(False, reason=f"part {i}: {part.reason}", parts=parts)
    for i, certificate in enumerate(bundle.parts):
        earlier = certificate.arrays.get("earlier", ())
        if np.size(earlier) and not np.array_equal(
            earlier, [part.arrays.get("x", ()) for part in bundle.parts[:i]]
        ):
            return Verdict(
                False, reason=f"part {i + 1} does not follow from the parts before it", parts=parts
            )
    if not parts or len(parts) != bundle.notes.get("count"):
        return Verdict(False, reason="a part is missing", parts=parts)
    return Verdict(True, reason=f"all {len(parts)} parts are valid", parts=parts)
