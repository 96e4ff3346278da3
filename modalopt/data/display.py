"""How distributions and tables look in a notebook: tiny histograms in inline SVG."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from modalopt.data import summaries
from modalopt.data.column import Column
from modalopt.data.outline import Outline, View, end_labels, silhouette, view_of
from modalopt_solvers.display import MOST_ROWS, Markup, html_table, notebook_html


class _Size(NamedTuple):
    """Of a picture, in pixels."""

    width: int
    height: int


MOST_UNITS = 10
MOST_VARIABLES = 8
MOST_ANNOTATIONS = 3
"""This much of a table fits a notebook's cell without scrolling."""
_IN_TABLE = _Size(90, 26)
_IN_SUMMARY = _Size(180, 40)
_MARGIN = 2
"""The pixels beside and above a histogram, which keep the stroke of an atom inside the picture."""
_COLOUR = "#2b8cbe"
_TIMES = "\N{MULTIPLICATION SIGN}"


def table_html(
    columns: Sequence[Column],
    units: Sequence[str],
    variables: Sequence[str],
    annotations: Mapping[str, Sequence[str]],
) -> str:
    """The first units and variables. The cells of a column share their horizontal scale, which stands below."""
    shown_units = units[:MOST_UNITS]
    shown_variables = variables[:MOST_VARIABLES]
    shown_annotations = list(annotations)[:MOST_ANNOTATIONS]

    contents: list[Sequence[str]] = [[*shown_units, ""]]
    for column in columns[:MOST_VARIABLES]:
        outlines = [Outline.of(column, i) for i in range(len(shown_units))]
        view = view_of(outlines)
        pictures = [_picture(outline, view, _IN_TABLE) for outline in outlines]
        contents.append([*pictures, _scale(view, _IN_TABLE)])
    for name in shown_annotations:
        contents.append([*annotations[name][:MOST_UNITS], ""])

    note = f"{len(units):,} units {_TIMES} {len(variables):,} variables"
    if len(units) > MOST_UNITS or len(variables) > MOST_VARIABLES:
        note += f"; the first {len(shown_units)} {_TIMES} {len(shown_variables)} are shown"
    header = ["", *shown_variables, *shown_annotations]
    return notebook_html(html_table(header, zip(*contents, strict=True), note))


def distributions_html(title: str, names: Sequence[str], cells: Sequence[Column]) -> str:
    """A row for each of the first cells, with its histogram and its summary. Each column is one cell."""
    rows = []
    for name, cell in zip(names[:MOST_ROWS], cells, strict=False):
        outline = Outline.of(cell)
        view = view_of([outline])
        picture = Markup(_picture(outline, view, _IN_SUMMARY) + _scale(view, _IN_SUMMARY))
        quantiles = summaries.quantiles(cell, np.array([0, 0.5, 1]))
        bins = f"{len(cell.weight):,}"
        rows.append([name, picture, summaries.mean(cell), summaries.std(cell), *quantiles, bins])
    note = f"The first {MOST_ROWS} of {len(names):,} variables" if len(names) > MOST_ROWS else ""
    return notebook_html(html_table([title, "", "mean", "std", "min", "median", "max", "bins"], rows, note))


def _picture(outline: Outline, view: View, size: _Size) -> Markup:
    width, height = size
    baseline = height - 1
    stretch = [width - 2 * _MARGIN, _MARGIN - baseline]  # In SVG, y runs downwards.
    origin = [_MARGIN, baseline]
    corners, tips = silhouette(outline, view)
    polygon = " ".join(f"{x:.1f},{y:.1f}" for x, y in corners * stretch + origin)
    stems = "".join(f"M{x:.1f} {baseline}V{y:.1f}" for x, y in tips * stretch + origin)
    return Markup(
        f'<svg width="{width}" height="{height}" role="img" aria-label="histogram" stroke="{_COLOUR}" '
        'style="display:block;margin-left:auto">'
        f'<path d="M{_MARGIN} {baseline}H{width - _MARGIN}" stroke="#8886"/>'
        f'<polygon points="{polygon}" fill="{_COLOUR}" fill-opacity=".5" stroke-width=".6"/>'
        f'<path d="{stems}" stroke-width="2.5" stroke-linecap="round"/></svg>'
    )


def _scale(view: View, size: _Size) -> Markup:
    low, high = end_labels(view)
    box = f"width:max-content;min-width:{size.width}px;margin-left:auto;font-size:80%;opacity:.7"
    ends = f"<span>{low}</span><span>{high}</span>"
    return Markup(f'<div style="{box};display:flex;justify-content:space-between;gap:.5em">{ends}</div>')
