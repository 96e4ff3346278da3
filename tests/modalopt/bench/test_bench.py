import json
import threading

import numpy as np
import pytest

import modalopt as mo
from modalopt.bench import discriminants, generators, ours, peers, registry, suites
from modalopt.bench.isolation import Worker
from modalopt.bench.scoring import lead, score
from modalopt.cli import main
from ratios import HARD

ours.register_all()
peers.register_all()


PLUGIN = """
import os, time
from modalopt.bench import Answer, TooLarge, register

def real(data):
    return len(data.B) == 13

def refuse(data, limits):
    raise TooLarge("at most 3 coefficients")

def hoard(data, limits):
    held = real(data) and b"x" * 2**30
    time.sleep(real(data) * 60)

register("boast", lambda data, limits: Answer(bound=8.5))
register("hang", lambda data, limits: time.sleep(real(data) * 60))
register("crash", lambda data, limits: os._exit(3))
register("hoard", hoard)
register("small", refuse)
register("ghost", refuse, needs=("no_such_module",))
"""


def test_every_way_to_fail_is_recorded_and_a_run_resumes(bench_extra, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    np.savez("<b>paley.npz", B=HARD["paley13"][0], W=HARD["paley13"][1])
    (tmp_path / "mine.py").write_text(PLUGIN)
    verdicts = {"boast": "contradiction", "hang": "out of time", "crash": "crashed", "hoard": "out of memory"}
    verdicts |= {"small": "too large", "ghost": "absent", "scs": "open"}
    line = "bench --folder . --plugin mine.py --time-limit 1 --memory-limit 0.8 --json --report page.html"
    line = [*line.split(), *(f"--solver={name}" for name in verdicts)]
    assert main(line) == 0
    first = json.loads(capsys.readouterr().out)
    assert {run["solver"]: run["verdict"] for run in first["runs"]} == verdicts | {"modalopt": "solved"}
    assert "<b>paley" not in (tmp_path / "page.html").read_text()

    *kept, last = (tmp_path / "bench.jsonl").read_text().splitlines(keepends=True)
    (tmp_path / "bench.jsonl").write_text("".join(kept) + last[:40])
    assert main(line) == 0
    assert json.loads(capsys.readouterr().out)["runs"][0] == first["runs"][0]
    _, *added = (tmp_path / "bench.jsonl").read_text().splitlines()[len(kept) :]
    assert {json.loads(run)["solver"] for run in added} == {"crash", "small", json.loads(last)["solver"]}


def test_another_file_is_not_appended_to(tmp_path, capsys):
    (tmp_path / "notes.txt").write_text("mine")
    assert main(["bench", "--quick", "--results", str(tmp_path / "notes.txt")]) == 2
    assert "no benchmark result" in capsys.readouterr().err and (tmp_path / "notes.txt").read_text() == "mine"


def test_a_solver_that_cannot_be_sent_to_its_process_is_refused(bench_extra):
    lock = threading.Lock()
    with Worker(memory_limit=2**30) as worker, pytest.raises(mo.InputError, match="its own process"):
        worker.submit(lambda report: lock)


def test_an_optimum_of_zero_is_solved_without_a_relative_gap():
    run = {"suite": "s", "instance": "i", "kind": "ratio", "solver": "modalopt", "outcome": "finished"}
    run |= {"seed": 0, "seconds": 1, "time_limit": 2, "value": 0}
    solved = [score([run | {"bound": bound}])["s"]["i"][0]["modalopt"].solved for bound in (1e-300, 1e-3)]
    assert solved == [True, False]


def test_a_peer_that_did_not_run_is_not_beaten():
    def record(instance, solver, outcome="finished", **figures):
        return {
            "suite": "s",
            "instance": instance,
            "kind": "ratio",
            "solver": solver,
            "outcome": outcome,
            "time_limit": 64,
            "seed": 0,
            **figures,
        }

    records = [record(name, "modalopt", value=1, bound=1, seconds=1) for name in "abcd"]
    records += [
        record("a", "peer", bound=1, seconds=4),
        record("b", "peer", "too large"),
        record("c", "peer", bound=2, seconds=0.1),
        record("d", "peer", "not run"),
    ]
    table = score(records)["s"]
    assert (lead(table).factor, lead(table, solved_only=True).factor) == pytest.approx((16, 4))


@pytest.mark.parametrize("solver", list(registry.SOLVERS.values()), ids=lambda s: f"{s.kind}-{s.name}")
def test_solvers_agree(solver):
    if solver.missing:
        pytest.skip(f"{solver.name} needs {', '.join(solver.missing)}")
    small = {
        "ratio": discriminants.seeded(0, 2),
        "subsets": discriminants.seeded(0, 2, max_variables=1),
        "kmeans": generators.mixture(0, 7, 3, 1),
        "large": generators.clustered_table(0, 12, "own"),
    }
    data = small.get(solver.kind) or suites.WARM_UP[solver.kind](0)
    answers = [
        one.solve(data, registry.Limits(1e-5, 30))
        for one in (solver, registry.SOLVERS[solver.kind, "modalopt"])
    ]
    theirs, own = ([x() if callable(x) else x for x in answer if x is not None] for answer in answers)
    assert (
        theirs == pytest.approx([own[0]] * len(theirs), rel=0.01 if solver.kind == "search" else 1e-3)
        and theirs
    )


def test_a_ratio_that_the_peers_would_misread_is_left_out(tmp_path):
    forms = {"B": np.array([[1.0, -1], [-1, 1]]), "W": np.eye(2)}
    for name, extra in {"plain": {}, "free": {"free": True}, "sparse": {"max_nonzeros": 1}}.items():
        np.savez(tmp_path / name, **forms, **extra)
    (tmp_path / "damaged.npz").write_text("no arrays")
    (instance,), left_out = suites.from_folder(tmp_path)
    assert instance.name.startswith("plain") and list(left_out) == ["damaged.npz", "free.npz", "sparse.npz"]


def test_export_tells_what_it_leaves_out(tmp_path, capsys):
    assert main(["bench", "--suite", "boxqp", "--quick", "--export", str(tmp_path)]) == 0
    assert "1 left out" in capsys.readouterr().out


def test_exported_instances_have_their_optimum(tmp_path):
    assert main(["bench", "--suite", "copositive", "--export", str(tmp_path)]) == 0
    assert mo.FractionalProblem.load(tmp_path / "copositive-paley-17.npz").solve().value == pytest.approx(11)
