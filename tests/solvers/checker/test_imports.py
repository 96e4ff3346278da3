import subprocess
import sys
from pathlib import Path

SAVED = Path(__file__).parents[2] / "saved"


def test_checking_a_ratio_loads_neither_scipy_nor_a_solver():
    code = (
        "import sys; from modalopt_solvers.certificate import Certificate; from modalopt_solvers.checker import check;"
        "assert check(Certificate.load(sys.argv[1])).valid; print(*sys.modules)"
    )
    command = [sys.executable, "-c", code, str(SAVED / "certificate-1-directions.npz")]
    loaded = subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()
    assert not {"scipy", "cvxpy", "numba", "scs", "modalopt_solvers.ratio"} & set(loaded)
