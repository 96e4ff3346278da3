"""The certificates of the convex models, against their data."""

from dataclasses import replace

import numpy as np
import pytest

import modalopt as mo
from modalopt import verification
from rationals import awkward_table
from tampering import damaged_arrays

TABLE = awkward_table("by variable", p=3)


def barycenter():
    problem = mo.BarycenterProblem(TABLE, np.arange(7.0), levels=[0, 0.4, 1])
    return problem.subject_to(problem.quantile("x1", 0.5) >= 4)


def centroid():
    problem = mo.CentroidProblem(TABLE, list("aabbbcc"), "mahalanobis")
    return problem.subject_to(problem.maximum["a"] <= 1)


def assignment():
    return mo.AssignmentProblem(TABLE, TABLE[:2], "standardized", min_size=3)


def regression():
    problem = mo.RegressionProblem(TABLE, awkward_table("ragged", p=1))
    return problem.subject_to(problem.a["x1"] >= 1)


@pytest.mark.parametrize("model", [barycenter, centroid, assignment, regression])
def test_damage_is_rejected_or_changes_no_figure(model):
    certificate, rng, rejected = model().solve().certificate, np.random.default_rng(0), 0
    for _ in range(80):
        verdict = mo.verify(replace(certificate, arrays=damaged_arrays(certificate.arrays, rng)), TABLE)
        assert not verdict or verdict.value == pytest.approx(certificate.value, rel=1e-8)
        rejected += not verdict
    assert rejected > 20
    for name in certificate.notes:
        notes = {key: note for key, note in certificate.notes.items() if key != name}
        assert not mo.verify(replace(certificate, notes=notes), TABLE)
    assert not mo.verify(certificate, awkward_table("by variable", p=3, seed=1))


def test_only_registered_models_are_rechecked(monkeypatch):
    monkeypatch.setattr(verification, "REGISTERED", dict(verification.REGISTERED))
    certificate = barycenter().solve().certificate
    renamed = replace(certificate, notes={**certificate.notes, "model": "modalopt.barycenters.problem"})
    assert "known model" in mo.verify(renamed, TABLE).reason
    mo.register_model("modalopt.barycenters.problem", lambda proof, table, *_: mo.verify(certificate, table))
    assert mo.verify(renamed, TABLE)
    with pytest.raises(mo.InputError, match="built-in"):
        mo.register_model("barycenter", print)
