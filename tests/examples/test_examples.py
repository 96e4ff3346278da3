import runpy
import sys
from pathlib import Path

import pytest

import modalopt as mo

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"


def run(name, monkeypatch, *arguments):
    monkeypatch.setattr(sys, "argv", [name, *arguments])
    return runpy.run_path(str(EXAMPLES / name), run_name="__main__")


def test_networks(monkeypatch, capsys):
    pytest.importorskip("igraph")
    script = run("networks.py", monkeypatch)
    rows = {line.split()[0]: line for line in capsys.readouterr().out.splitlines()}
    assert rows["OVO"].endswith(" 18 optimal") and rows["OVA"].endswith(" 18 optimal")
    assert rows["CLDF"].endswith(" optimal, 6 infeasible") and rows["CLDF"].count("feasible") == 1
    table, means, labels = script["networks"](0)
    accuracy = mo.cross_validate(table, labels).accuracy
    assert table.shape == (168, 4) and accuracy >= 0.97
    assert rows["OVO"].split()[1] == f"{accuracy:.3f}"
    degrees = means[:, 0].reshape(3, 56)
    assert degrees == pytest.approx(degrees[[1, 1, 1]], rel=0.05)


def test_flights_figure(monkeypatch, tmp_path):
    run("flights_figure.py", monkeypatch, str(tmp_path / "flights.png"))
    assert 10_000 < (tmp_path / "flights.png").stat().st_size < 100_000
