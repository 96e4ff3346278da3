"""A command's output on a terminal, in rich's tables. Pipes and files get `Output.text` instead."""

import re
from collections.abc import Sequence

from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.table import Table
from rich.text import Text

from modalopt.cli.output import Output, Section, printable

MOST_CELLS = 1000
"""rich lays out each cell by itself, which takes a noticeable time for more than this. Such a table stays plain."""
COLUMN_GAP = 2
"""The padding before a cell, and the blank rule between two."""
_FIGURE = re.compile(r"[\d\s.,e+>-]*|-?inf|nan")


def show(output: Output) -> None:
    console = Console(markup=False, emoji=False, highlight=False)
    for number, section in enumerate(output.sections):
        if number:
            print()
        if _suits_rich(section, console.width):
            console.print(Text(printable(section.title), style="bold"), soft_wrap=True)
            console.print(_table(section.cells()))
        else:
            print("\n".join(section.lines()), flush=True)


def _suits_rich(section: Section, terminal_width: int) -> bool:
    """Whether the section is a small table that fits. rich would cut the names and figures of a wider one."""
    if not section.rows or len(section.rows) * len(section.rows[0]) > MOST_CELLS:
        return False
    widths = [max(map(cell_len, column)) for column in zip(*section.cells(), strict=True)]
    if len(widths) == 1:  # Sentences, which may be wrapped.
        return True
    return sum(widths) + COLUMN_GAP * len(widths) <= terminal_width


def _table(cells: list[list[str]]) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, padding=(0, 0, 0, 1), header_style="none")
    for heading, *column in zip(*cells, strict=True):
        table.add_column(Text(heading), justify="right" if _are_figures(column) else "left", overflow="fold")
    for row in cells[1:]:
        table.add_row(*map(Text, row))
    return table


def _are_figures(column: Sequence[str]) -> bool:
    return all(_FIGURE.fullmatch(cell) for cell in column)
