"""The manual's code runs, and its links lead somewhere."""

import re
import shlex
from pathlib import Path

import matplotlib
import pytest

from modalopt.cli import main

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page(page, tmp_path, monkeypatch):
    """Blocks marked python, and the modalopt lines of blocks marked console, run in order."""
    monkeypatch.chdir(tmp_path)
    matplotlib.use("Agg")
    text, names = page.read_text("utf-8"), {"__name__": "manual"}
    for language, block in re.findall(r"^```(python|console)\n(.*?)^```", text, re.DOTALL | re.MULTILINE):
        if language == "python":
            exec(block, names)
        for line in re.findall(r"^\$ modalopt (.*)", block.replace("\\\n", ""), re.MULTILINE):
            assert main(shlex.split(line)) == 0, line
    for target, _, heading in (
        link.partition("#") for link in re.findall(r"\]\(((?!https?:)[^)\s]+)\)", text)
    ):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        titles = re.findall(r"^#+ (.*)", linked.read_text("utf-8"), re.MULTILINE) if heading else [""]
        assert heading in [re.sub(r"[^\w\- ]", "", title).lower().replace(" ", "-") for title in titles]
