"""Every guard has a forged certificate that it alone rejects, so that none can be deleted unnoticed."""

import pkgutil
from importlib import import_module

import pytest

import forgeries
import modalopt as mo
from guards import FORGERIES, calls, rejecting_guard, watching

for module in pkgutil.iter_modules(forgeries.__path__):
    import_module(f"forgeries.{module.name}")


@pytest.mark.parametrize("name", FORGERIES)
def test_one_guard_alone_rejects(name):
    guard, forged = rejecting_guard(name), FORGERIES[name]
    with watching(guard) as others:
        try:
            accepted = mo.verify(**forged.make()).valid
        except Exception:
            accepted = False
    assert not others, f"without {guard}, {others[0]} rejects it too"
    assert accepted or forged.malformed, f"without {guard}, the check breaks down"


def test_every_guard_has_a_forgery():
    covered = set(map(rejecting_guard, FORGERIES))
    assert [guard for guard in calls("demand") if guard not in covered] == []


def test_only_guards_reject():
    assert [call.module for call in calls("Rejected")] == ["modalopt_solvers.checker.tree"]
