"""The public names: the stub lists them, each is documented, and they load no more than they need."""

import ast
import inspect
import re
import subprocess
import sys
from pathlib import Path

import pytest

import modalopt as mo

STUB = ast.parse(Path(mo.__file__).with_suffix(".pyi").read_text("utf-8"))
EXPORTS = [alias for node in STUB.body if isinstance(node, ast.ImportFrom) for alias in node.names]
MODULES = {"bench", "datasets", "plots"}
NAMES = sorted(set(mo.__all__) - MODULES)


def undocumented(function, docstring):
    """The parameters with no numpydoc entry."""
    entries = re.findall(r"^([\w*, ]+?)(?: : .*)?$", docstring, re.MULTILINE)
    documented = {name.strip(" *") for entry in entries for name in entry.split(",")}
    return set(inspect.signature(function).parameters) - documented - {"self"}


def test_the_stub_and_the_runtime_agree():
    # A type checker takes a name as exported only in the form `name as name`.
    assert sorted(alias.asname for alias in EXPORTS) == sorted(mo.__all__)
    assert {name for name in mo.__all__ if inspect.ismodule(getattr(mo, name))} == MODULES
    with pytest.raises(AttributeError):
        _ = mo.DiscriminantProblm


@pytest.mark.parametrize("name", NAMES)
def test_every_name_has_an_example_and_explains_its_parameters(name):
    public = getattr(mo, name)
    docstring = inspect.cleandoc(public.__doc__ or "")
    assert "Examples\n--------\n" in docstring and ">>> " in docstring
    if inspect.isfunction(public) or name.startswith("Wasserstein") or name.endswith("Problem"):
        assert not undocumented(public, docstring)


@pytest.mark.parametrize("name", [name for name in NAMES if name.endswith("Problem") and name != "Problem"])
def test_every_solve_names_and_explains_its_options(name):
    solve = getattr(mo, name).solve
    assert {"gap", "time_limit", "method", "seed", "callback"} <= set(inspect.signature(solve).parameters)
    assert not undocumented(solve, inspect.getdoc(solve))


def test_a_discriminant_on_shared_levels_loads_no_heavy_library(tmp_path):
    script = """
import sys
import modalopt as mo
assert "numpy" not in sys.modules
import numpy as np
from modalopt.discriminant.fitting import fit
table = mo.ModalTable.from_quantiles(np.sort(np.random.default_rng(0).normal(size=(12, 2, 3))), [0, 0.5, 1])
labels = np.arange(12) % 3
fitted = fit(mo.DiscriminantProblem(table, labels), "ovo", {})
fitted.classifier.save("model.npz")
assert mo.verify(fitted.certificate, table, labels, model="model.npz").valid
print(sorted({"cvxpy", "numba", "pandas", "sklearn"} & sys.modules.keys()))
"""
    run = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert run.stdout.strip() == "[]", run.stderr


def test_the_import_paths_of_the_first_release_stay_real():
    from modalopt_solvers.checker.polyhedron import Polyhedron
    from modalopt_solvers.checker.quadratic import Quadratic
    from modalopt_solvers.forms import polyhedron, quadratic

    assert (Polyhedron, Quadratic) == (polyhedron.Polyhedron, quadratic.Quadratic)
