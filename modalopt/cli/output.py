"""What a command has to say, as text for people and as JSON."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from modalopt_solvers.clock import Progress


@dataclass
class Section:
    """A title over a table whose first row is its header, or a title alone."""

    title: str
    rows: Sequence[Sequence[object]] = ()

    def cells(self) -> list[list[str]]:
        return [[_shown(value) for value in row] for row in self.rows]

    def lines(self) -> Iterator[str]:
        yield printable(self.title)
        cells = self.cells()
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        for row in cells:
            yield (
                "  " + "  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip()
            )


@dataclass
class Output:
    data: dict[str, Any]
    sections: list[Section] = field(default_factory=list)
    code: int = 0

    def add(self, title: str, header: Sequence[str] = (), rows: Iterable[Sequence[object]] = ()) -> None:
        self.sections.append(Section(title, [header, *rows] if header else ()))

    def text(self) -> str:
        return "\n\n".join("\n".join(section.lines()) for section in self.sections)


def printable(text: str) -> str:
    """With control characters spelled out, so that a name cannot steer the terminal."""
    return text if text.isprintable() else "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def _shown(value: object) -> str:
    return f"{value:.9g}" if isinstance(value, float) else printable(str(value))


@contextmanager
def live(task: str) -> Iterator["Callable[[Progress], None] | None"]:
    """A callback that shows the value and the bound on standard error, or None where that is no terminal."""
    if not sys.stderr.isatty():
        yield None
        return
    from rich.console import Console
    from rich.progress import Progress as Display
    from rich.progress import SpinnerColumn, TextColumn, TimeElapsedColumn

    columns = SpinnerColumn(), TimeElapsedColumn(), TextColumn("{task.description}", markup=False)
    with Display(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as display:
        line = display.add_task(task, total=None)

        def show(now: "Progress") -> None:
            gap = f"  gap {abs(now.bound / now.value - 1):.2e}" if 0 < now.value < float("inf") else ""
            display.update(line, description=f"{task}  value {now.value:.9g}  bound {now.bound:.9g}{gap}")

        yield show
