"""The independent checker. It trusts nothing in a certificate and calls no solver."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from importlib import import_module

import numpy as np

from modalopt_solvers.certificate import Certificate
from modalopt_solvers.checker import partition, ratio
from modalopt_solvers.checker.arithmetic import Ball, Enclosure
from modalopt_solvers.checker.rational import Rational
from modalopt_solvers.checker.tree import Rejected, demand


@dataclass(frozen=True)
class Verdict:
    """What the checker found. `value` and `bound` are its own numbers, and NaN for a rejection or a bundle."""

    valid: bool
    value: float = np.nan
    bound: float = np.nan
    reason: str = ""
    claim: str = ""
    """The problem that the figures are about, with the constraints that the certificate brings to it."""
    parts: tuple["Verdict", ...] = ()

    def __bool__(self) -> bool:
        return self.valid


def check(certificate: Certificate, *, exact: bool = False, units: partition.Units | None = None) -> Verdict:
    """Check a claim about the matrices that the certificate stores, in rational arithmetic if `exact`.

    A claim about k-means is checked on `units` instead, if they are given.
    """
    claims: dict[str, Callable[[Certificate, type[Enclosure]], tuple[float, float, str]]] = {
        "ratio": ratio.check,
        "partition": partial(partition.check, units=units),
        # These two load scipy.sparse, which the others do without.
        "quadratic": lambda *given: import_module(f"{__name__}.quadratic").check(*given),
        "transport": lambda *given: import_module(f"{__name__}.transport").check(*given),
    }
    try:
        demand(certificate.kind in claims, f"{certificate.kind!r} is not a known kind of claim")
        with np.errstate(all="ignore"):
            value, bound, claim = claims[certificate.kind](certificate, Rational if exact else Ball)
    except Rejected as rejection:
        return Verdict(False, reason=str(rejection))
    except (ArithmeticError, np.linalg.LinAlgError) as error:
        return Verdict(False, reason=f"a step of the proof cannot be carried out ({error})")
    return Verdict(
        True,
        float(value),
        float(bound),
        "the solution attains the value and the proof gives the bound",
        claim,
    )
