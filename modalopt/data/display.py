"""How distributions and tables look in a notebook: tiny histograms in inline SVG."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from modalopt.data.outline import Outline, View, end_labels, silhouette, view_of
from modalopt_solvers.display import MOST_ROWS, Markup, html_table, notebook_html

if TYPE_CHECKING:
    from modalopt.data.distribution import Distribution
    from modalopt.data.table import ModalTable

MOST_UNITS, MOST_VARIABLES = 10, 8
_COLOUR = "#2b8cbe"


def table_html(table: "ModalTable") -> str:
    """The first units and variables. The cells of a column share their horizontal scale."""
    units, variables = table.units[:MOST_UNITS], table.variables[:MOST_VARIABLES]
    columns: list[Sequence[str]] = []
    for column in table.columns[:MOST_VARIABLES]:
        outlines = [Outline.of(column, i) for i in range(len(units))]
        view = view_of(outlines)
        columns.append([*(_picture(one, view, 90, 26) for one in outlines), _scale(view, 90)])
    notes = list(table.annotations.items())[:3]
    columns += [[*text[:MOST_UNITS], ""] for _, text in notes]
    size = f"{len(table):,} units \N{MULTIPLICATION SIGN} {len(table.variables):,} variables"
    cut = (len(units), len(variables)) != table.shape
    return notebook_html(
        html_table(
            ["", *variables, *(name for name, _ in notes)],
            zip([*units, ""], *columns, strict=True),
            size + f"; the first {len(units)} \N{MULTIPLICATION SIGN} {len(variables)} are shown" * cut,
        )
    )


def distributions_html(title: str, names: Sequence[str], cells: "Sequence[Distribution]") -> str:
    """A row for each of the first cells, with its histogram and its summary."""
    rows = []
    for name, cell in zip(names[:MOST_ROWS], cells, strict=False):
        outline = Outline.of(cell.column)
        view = view_of([outline])
        picture = Markup(_picture(outline, view, 180, 40) + _scale(view, 180))
        figures = cell.mean(), cell.std(), *cell.quantile([0, 0.5, 1])
        rows.append([name, picture, *figures, f"{len(cell.weights):,}"])
    note = f"The first {MOST_ROWS} of {len(names):,} variables" * (len(names) > MOST_ROWS)
    return notebook_html(html_table([title, "", "mean", "std", "min", "median", "max", "bins"], rows, note))


def _picture(outline: Outline, view: View, width: int, height: int) -> Markup:
    corners, tips = (
        points * [width - 4, 3 - height] + [2, height - 1] for points in silhouette(outline, view)
    )
    polygon = " ".join(f"{x:.1f},{y:.1f}" for x, y in corners)
    stems = "".join(f"M{x:.1f} {height - 1}V{y:.1f}" for x, y in tips)
    return Markup(
        f'<svg width="{width}" height="{height}" role="img" aria-label="histogram" stroke="{_COLOUR}" '
        f'style="display:block;margin-left:auto"><path d="M2 {height - 1}H{width - 2}" stroke="#8886"/>'
        f'<polygon points="{polygon}" fill="{_COLOUR}" fill-opacity=".5" stroke-width=".6"/>'
        f'<path d="{stems}" stroke-width="2.5" stroke-linecap="round"/></svg>'
    )


def _scale(view: View, width: int) -> Markup:
    low, high = end_labels(view)
    box = f"width:max-content;min-width:{width}px;margin-left:auto;font-size:80%;opacity:.7"
    ends = f"<span>{low}</span><span>{high}</span>"
    return Markup(f'<div style="{box};display:flex;justify-content:space-between;gap:.5em">{ends}</div>')
