import json

import pytest

import modalopt as mo
from modalopt.cli import main


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    mo.write(mo.datasets.flights()[::2], "flights.csv")

    def run(line, code=0):
        assert main(line.split()) == code
        out, err = capsys.readouterr()
        if code == 2:
            assert not out and len(err.splitlines()) == 1
            return err
        assert not err
        return json.loads(out) if "--json" in line else out

    return run
