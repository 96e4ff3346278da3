"""The manual's examples run and print what it shows, and its links lead somewhere.

What a `python` block prints stands in the `text` block that follows it. In a `console` block, a command's output
stands below the command, or is left out if it has timings. `make docs-outputs` rewrites both from a real run.
"""

import io
import os
import re
import shlex
from contextlib import redirect_stdout
from pathlib import Path

import matplotlib
import pytest

from modalopt.cli import main

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
FENCED = r"(?:(?!```).*\n)*"
EXAMPLE = re.compile(rf"^```(python|console)\n({FENCED})```\n(?:\n```text\n{FENCED}```\n)?", re.MULTILINE)
COMMAND = re.compile(r"^\$ modalopt ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", re.MULTILINE)


def printed(function, *arguments):
    """What the call returns, and what it prints, without spaces at the ends of lines."""
    with redirect_stdout(io.StringIO()) as stream:
        returned = function(*arguments)
    return returned, "".join(line.rstrip() + "\n" for line in stream.getvalue().splitlines())


def run_command(match):
    command, shown = match.groups()
    code, output = printed(main, shlex.split(command.replace("\\\n", "")))
    assert code == 0, command
    return f"$ modalopt {command}\n{output if shown else ''}"


def with_real_outputs(text):
    """The page as it is after its examples have run, in order and in one namespace."""
    names = {"__name__": "manual"}

    def run_example(match):
        language, block = match.groups()
        if language == "console":
            return f"```console\n{COMMAND.sub(run_command, block)}```\n"
        _, output = printed(exec, block, names)
        shown = f"\n```text\n{output}```\n" if output else ""
        return f"```python\n{block}```\n{shown}"

    return EXAMPLE.sub(run_example, text)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_print_what_is_shown(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "100")
    monkeypatch.delenv("FORCE_COLOR", raising=False)
    matplotlib.use("Agg")
    real = with_real_outputs(page.read_text("utf-8"))
    if os.environ.get("REWRITE_DOCS"):
        page.write_text(real, "utf-8")
    assert page.read_text("utf-8") == real, "If the new output is right, run `make docs-outputs`."


@pytest.mark.parametrize("shown", ["", "\n```text\n3\n```\n"], ids=["missing", "wrong"])
def test_a_stale_output_is_replaced(shown):
    example = "```python\nprint(1 + 1)\n```\n"
    assert with_real_outputs(example + shown) == example + "\n```text\n2\n```\n"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for link in re.findall(r"\]\(((?!https?:)[^)\s]+)\)", page.read_text("utf-8")):
        target, _, heading = link.partition("#")
        linked = page.parent / target if target else page
        assert linked.exists(), link
        if heading:
            titles = re.findall(r"^#+ (.*)", linked.read_text("utf-8"), re.MULTILINE)
            anchors = [re.sub(r"[^\w\- ]", "", title).lower().replace(" ", "-") for title in titles]
            assert heading in anchors, link
