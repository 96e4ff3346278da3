"""What only a terminal gets: rich's tables and progress bars."""

import io
import math
import re

import pytest
from rich.console import Console

from modalopt.cli.bars import Bars, FitBars
from modalopt.cli.output import Output
from modalopt.cli.terminal import show
from modalopt_solvers.clock import Progress

RULE = "\N{BOX DRAWINGS LIGHT HORIZONTAL}"


@pytest.fixture
def shown(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "60")

    def shown(title, header, rows):
        output = Output({})
        output.add(title, header, rows)
        show(output)
        return capsys.readouterr().out

    return shown


def test_names_stay_text(shown):
    names = ["[red]x", "[/]", ":smile:", "\x1b[2J"]
    text = shown("[bold]title", ["[b]name", "n"], [[name, 1] for name in names])
    assert RULE in text and "\x1b" not in text
    assert all(part in text for part in ["[bold]title", "[b]name", *names[:3], r"\x1b[2J"])


@pytest.mark.parametrize("length", range(35, 65))
def test_no_name_or_figure_is_cut_at_any_width(shown, length):
    name = "n" * length
    assert re.search(rf"{name} +0\.123456789", shown("", ["name", "value"], [[name, 0.123456789]]))


def test_a_long_table_is_plain_and_whole(shown):
    text = shown("units", ["unit", "label"], [[f"u{i}", i] for i in range(5000)])
    assert RULE not in text and len(text.splitlines()) == 5002


def test_bars_show_the_functions_done_and_the_figures_of_the_solve():
    bars = Bars()
    fit = FitBars(bars, functions=3, time_limit=100)
    for report in [(1, 0.5, math.inf), (2, 0.5, 0.6), (3, 2, math.inf), (50, 2, 2.5)]:
        fit.show(Progress(*report))
    console = Console(file=io.StringIO(), width=80)
    console.print(bars.get_renderable())
    text = console.file.getvalue()
    assert "1 of 3 functions" in text
    assert re.search(r"5\d% of 100 s", text)
    assert "value 2   bound 2.5   gap 2.5e-01" in text
