"""One HTML file with tables, figures and the way to verify them. It has no script and loads nothing."""

import base64
import io
import shlex
import warnings
from collections.abc import Iterable, Iterator, Sequence
from html import escape
from itertools import groupby
from pathlib import Path
from typing import Protocol, TypeAlias

import matplotlib
from matplotlib.figure import Figure

from modalopt import __version__
from modalopt_solvers.archive import PathLike, replacing
from modalopt_solvers.display import html_table

Captioned: TypeAlias = tuple[str, Figure]

MOST_ROWS, MOST_COLUMNS, MOST_ALIKE = 200, 60, 6
LINE = 105
"""The characters that fit across a printed page."""
_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"


class Section(Protocol):
    """A title over a table whose first row is its header, or a sentence if there are no cells."""

    @property
    def title(self) -> str: ...

    def cells(self) -> list[list[str]]: ...


def write_page(
    path: PathLike,
    title: str,
    sections: Iterable[Section],
    figures: Iterable[Captioned] = (),
    *,
    verify: Sequence[str] | None = None,
    certified: bool = False,
) -> None:
    """Write the page atomically. `verify` holds the words of the command that checks the run's certificate.

    If the run is `certified` but there is no such command, the page says how to get one.
    """
    parts = {
        "Result": "\n".join(_sections(sections)),
        "Figures": "\n".join(_figure(number, *figure) for number, figure in enumerate(figures, 1)),
        "How to verify": _verification(verify) if verify or certified else "",
    }
    parts = {heading: body for heading, body in parts.items() if body}
    links = "".join(f'<a href="#part{i}">{heading}</a>' for i, heading in enumerate(parts))
    lines = [
        '<!DOCTYPE html>\n<html lang="en">\n<head>\n<meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">',
        f"<title>{escape(title)}</title>",
        f"<style>\n{Path(__file__).with_suffix('.css').read_text('utf-8')}</style>\n</head>\n<body>",
        f"<h1>{escape(title)}</h1>\n<nav>{links}</nav>",
        *(f'<h2 id="part{i}">{heading}</h2>\n{body}' for i, (heading, body) in enumerate(parts.items())),
        f"<footer>Written by modalopt {__version__}.</footer>\n</body>\n</html>\n",
    ]
    with replacing(path) as scratch:
        scratch.write_text("\n".join(lines), "utf-8", "backslashreplace")


def _sections(sections: Iterable[Section]) -> Iterator[str]:
    """Of a long run of tables with one header, such as the coefficients of many functions, only the first."""
    filled = ((section.title, section.cells()) for section in sections)
    for header, run in groupby(filled, key=lambda section: section[1][:1]):
        alike = list(run)
        if not header:
            yield from (f"<p>{escape(title)}</p>" for title, _ in alike)
            continue
        shown = alike if len(alike) <= 2 * MOST_ALIKE else alike[:MOST_ALIKE]
        yield f'<div class="tables">{"".join(_section(*section) for section in shown)}</div>'
        if len(shown) < len(alike):
            yield f"<p>{len(alike) - len(shown):,} more tables like these are in the command's output.</p>"


def _section(title: str, cells: list[list[str]]) -> str:
    limits = (len(cells) - 1, MOST_ROWS, "rows"), (len(cells[0]) - 1, MOST_COLUMNS, "columns")
    notes = (
        f"<p>The first {most} of {count:,} {kind} are shown.</p>"
        for count, most, kind in limits
        if count > most
    )
    return f"<section><h3>{escape(title)}</h3>\n{''.join([*_blocks(cells), *notes])}</section>\n"


def _blocks(cells: list[list[str]]) -> Iterator[str]:
    """A table in parts that fit a page, each of which repeats the first column."""
    first, *others = zip(*(row[: MOST_COLUMNS + 1] for row in cells[: MOST_ROWS + 1]), strict=True)

    def width(column: Sequence[str]) -> int:
        return 2 + min(max(map(len, [*column[0].split(), *column[1:], ""])), 45)

    blocks = [[first]]
    for column in others:
        if len(blocks[-1]) > 1 and sum(map(width, [*blocks[-1], column])) > LINE:
            blocks.append([first])
        blocks[-1].append(column)
    for block in blocks:
        header, *rows = zip(*block, strict=True)
        yield html_table(header, rows)


def _figure(number: int, caption: str, figure: Figure) -> str:
    picture = io.BytesIO()
    with (
        matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "modalopt"}),
        warnings.catch_warnings(),
    ):
        warnings.filterwarnings("ignore", "Glyph .* missing")  # The browser sets the text, in its own fonts.
        figure.savefig(picture, format="svg", metadata={"Date": None})
    source = f"data:image/svg+xml;base64,{base64.b64encode(picture.getvalue()).decode()}"
    return (
        f'<figure><img alt="Figure {number}" src="{source}">\n'
        f"<figcaption><b>Figure {number}.</b> {escape(caption)}</figcaption></figure>"
    )


def _verification(command: Sequence[str] | None) -> str:
    if not command:
        return (
            "<p>This run wrote no certificate. Run it again with <code>--certificate proof.npz</code>, and check "
            "that file with <code>modalopt verify proof.npz</code>.</p>"
        )
    return (
        "<p>The certificate holds the solution and the proof of its bound. This command recomputes the value and "
        "checks the proof, with no solver:</p>\n"
        f"<pre><code>{escape(shlex.join(command))}</code></pre>\n"
        "<p>Run it in the folder where the run was started. It exits with 0 if the proof holds, and with 1 if not.</p>"
    )
