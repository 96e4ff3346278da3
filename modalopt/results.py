"""The solvers' types that every result is made of. The package's stub can export only from inside the package."""

from modalopt_solvers.certificate import Certificate
from modalopt_solvers.checker import Verdict
from modalopt_solvers.clock import Progress
from modalopt_solvers.result import Result, Status

__all__ = ["Certificate", "Progress", "Result", "Status", "Verdict"]
