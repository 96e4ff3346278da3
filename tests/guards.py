"""Find every guard of the checker and the rechecks, and switch them off one at a time.

A guard is a call of `demand`. A forgery is a function that returns the arguments of `modalopt.verify`.
"""

import ast
import sys
from collections.abc import Callable
from contextlib import contextmanager
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

import pytest

import modalopt
import modalopt_solvers
from modalopt_solvers.checker import tree

PACKAGES = [Path(package.__file__).parent for package in (modalopt, modalopt_solvers)]


class Guard(NamedTuple):
    module: str
    lines: range

    def __repr__(self):
        return f"{self.module}:{self.lines.start}"


class Forgery(NamedTuple):
    make: Callable
    malformed: bool


FORGERIES = {}


def forgery(make):
    """Register a false or misleading certificate that would be accepted but for one guard."""
    FORGERIES[f"{make.__module__}.{make.__name__}"] = Forgery(cache(make), malformed=False)
    return make


def malformed(make):
    """Register a certificate on which the check would break down, or be accepted, but for one guard."""
    FORGERIES[f"{make.__module__}.{make.__name__}"] = Forgery(cache(make), malformed=True)
    return make


def arguments(certificate, table=None, labels=None, **options):
    return {"certificate": certificate, "table": table, "labels": labels, **options}


@cache
def calls(function):
    """Every call of a function of this name in the source."""
    found = []
    for package in PACKAGES:
        for path in sorted(package.rglob("*.py")):
            module = ".".join(path.relative_to(package.parent).with_suffix("").parts)
            for node in ast.walk(ast.parse(path.read_text("utf-8"))):
                if isinstance(node, ast.Call) and ast.unparse(node.func).split(".")[-1] == function:
                    found.append(
                        Guard(module.removesuffix(".__init__"), range(node.lineno, node.end_lineno + 1))
                    )
    return found


@contextmanager
def watching(without):
    """Yield the list of the guards that reject, while the guard `without` lets everything pass."""
    rejecting, demand = [], tree.demand

    def watched(holds, reason):
        caller = sys._getframe(1)
        (guard,) = (
            guard
            for guard in calls("demand")
            if guard.module == caller.f_globals["__name__"] and caller.f_lineno in guard.lines
        )
        try:
            demand(holds, reason)
        except tree.Rejected:
            if guard != without:
                rejecting.append(guard)
                raise

    modules = [import_module(name) for name in {guard.module for guard in calls("demand")}]
    with pytest.MonkeyPatch.context() as patch:
        for module in modules:
            patch.setattr(module, "demand", watched)
        yield rejecting


def rejecting_guard(name):
    """The guard that rejects the forgery of this name."""
    given = FORGERIES[name].make()
    with watching(None) as rejecting:
        verdict = modalopt.verify(**given)
    assert not verdict.valid, f"{name} is accepted"
    assert rejecting, f"no guard rejects {name}: {verdict.reason}"
    return rejecting[-1]
