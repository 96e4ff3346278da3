"""The independent checker. It trusts nothing in a certificate and calls no solver."""

from dataclasses import dataclass

import numpy as np

from modalopt_solvers.certificate import Certificate
from modalopt_solvers.checker import ratio
from modalopt_solvers.checker.arithmetic import Ball
from modalopt_solvers.checker.rational import Rational
from modalopt_solvers.checker.tree import Rejected, demand

CLAIMS = {"ratio": ratio.check}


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


def check(certificate: Certificate, *, exact: bool = False) -> Verdict:
    """Check a claim about the matrices that the certificate stores, in rational arithmetic if `exact`."""
    try:
        demand(certificate.kind in CLAIMS, f"{certificate.kind!r} is not a known kind of claim")
        with np.errstate(all="ignore"):
            value, bound, claim = CLAIMS[certificate.kind](certificate, Rational if exact else Ball)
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
