import json

import numpy as np
import pytest
from scipy import sparse

from modalopt.bench import program_peers, programs
from modalopt.bench.registry import Limits
from modalopt.bench.scoring import score
from modalopt.cli import main
from modalopt_solvers.forms.polyhedron import Polyhedron
from modalopt_solvers.forms.program import Form, Program

# 0 <= x <= 0.75, y >= 0 and x + y = 1.
SEGMENT = Polyhedron(
    sparse.csr_array([[1.0, 0], [-4, 0], [0, 1], [1, 1]]), np.array([0.0, 3, 0, -1]), np.arange(4) == 3
)
SQUARES = Form.of(np.diag([1.0, 1, 0]))
X = Form.affine(np.array([1.0, 0, 0]))
KNOWN = {
    "convex maximum": (Program(SQUARES, Form.one(2), SEGMENT, maximise=True), 1),
    "convex minimum": (Program(SQUARES, Form.one(2), SEGMENT, maximise=False), 0.5),
    "affine ratio": (Program(X, Form.affine(np.array([0.0, 1, 1])), SEGMENT, maximise=True), 0.6),
    "over a norm": (Program(X, SQUARES, SEGMENT, maximise=True, root=True), 3 / np.sqrt(10)),
}


@pytest.mark.parametrize("name", KNOWN)
@pytest.mark.parametrize(("peer", "module"), [("scip", "pyscipopt"), ("gurobi", "gurobipy")])
def test_a_peer_finds_a_known_optimum(peer, module, name):
    pytest.importorskip(module)
    program, optimum = KNOWN[name]
    answer = getattr(program_peers, peer)(programs.Written(None, program), Limits(1e-4, 30))
    assert answer == pytest.approx((optimum, optimum), rel=1e-3)


def test_both_forms_of_a_box_qp_are_one_function():
    problem, program = programs.box(0, 40, density=30)
    (x,) = problem.variables()
    x.value = np.random.default_rng(0).random(40)
    y = np.append(x.value, 1)
    assert y @ program.numerator.matrix @ y == pytest.approx(problem.objective.value)
    assert program.region.slack(x.value) == pytest.approx(np.r_[x.value, 1 - x.value])
    Q = 2 * program.numerator.matrix[:-1, :-1]
    assert np.abs(Q).max() == 50 and np.mean(Q != 0) == pytest.approx(0.3, abs=0.05)


def test_a_repeat_shares_no_expression_with_the_last():
    written = programs.box(0, 3, density=100)
    first, second = written.unsolved(), written.unsolved()
    first.variables()[0].value = np.ones(3)
    assert second.variables()[0].value is None
    assert first.objective.expr is not second.objective.expr


@pytest.mark.parametrize(("maximise", "verdict"), [(True, "open"), (False, "contradiction")])
def test_a_bound_is_judged_in_the_programs_sense(maximise, verdict):
    run = {"suite": "s", "instance": "i", "kind": "program", "outcome": "finished", "maximise": maximise}
    run |= {"seed": 0, "seconds": 1, "time_limit": 60}
    records = [run | {"solver": "modalopt", "value": -5, "bound": -5}, run | {"solver": "peer", "bound": -4}]
    assert score(records)["s"]["i"][0]["peer"].verdict == verdict


def test_a_folder_of_programs_is_run(bench_extra, tmp_path, monkeypatch, capsys):
    pytest.importorskip("pyscipopt")
    monkeypatch.chdir(tmp_path)
    (tmp_path / "saddle.in").write_text("2\n1 -1\n2 -6\n-6 8\n")  # The vertices give 0, 2, 3 and -1.
    (tmp_path / "notes.in").write_text("no problem")
    assert main(["bench", "--folder", ".", "--solver", "scip", "--json"]) == 0
    printed = json.loads(capsys.readouterr().out)
    assert [(run["verdict"], round(run["value"], 3)) for run in printed["runs"]] == [("solved", 3)] * 2
    assert list(printed["left_out"]) == ["notes.in"]
