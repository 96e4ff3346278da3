"""How named vectors and matrices look in a notebook."""

from collections.abc import Sequence

from modalopt_solvers.arrays import Floats
from modalopt_solvers.display import MOST_ROWS, html_table, notebook_html

MOST_COLUMNS = 10
"""As many numbers as fit side by side in a notebook's cell."""


def array_html(values: Floats, names: Sequence[Sequence[str]]) -> str:
    """The top left corner of a vector or a matrix, under the names of its axes."""
    corner = values.reshape(len(values), -1)[:MOST_ROWS, :MOST_COLUMNS]
    header = names[1][:MOST_COLUMNS] if values.ndim == 2 else [""]
    rows = ([name, *row] for name, row in zip(names[0], corner.tolist(), strict=False))
    note = ""
    if corner.size < values.size:
        note = f"The first {_shape_text(corner.shape[: values.ndim])} of {_shape_text(values.shape)}"
    return notebook_html(html_table(["", *header], rows, note))


def _shape_text(shape: Sequence[int]) -> str:
    return " \N{MULTIPLICATION SIGN} ".join(f"{size:,}" for size in shape)
