"""How named vectors and matrices look in a notebook."""

from collections.abc import Sequence

from modalopt_solvers.arrays import Floats
from modalopt_solvers.display import MOST_ROWS, html_table, notebook_html

MOST_COLUMNS = 10


def array_html(values: Floats, names: Sequence[Sequence[str]]) -> str:
    """The top left corner of a vector or a matrix, under the names of its axes."""
    corner = values.reshape(len(values), -1)[:MOST_ROWS, :MOST_COLUMNS]
    header = names[1][:MOST_COLUMNS] if values.ndim == 2 else [""]
    rows = ([name, *row] for name, row in zip(names[0], corner.tolist(), strict=False))
    shown, whole = (
        " \N{MULTIPLICATION SIGN} ".join(f"{size:,}" for size in array.shape[: values.ndim])
        for array in (corner, values)
    )
    return notebook_html(html_table(["", *header], rows, f"The first {shown} of {whole}" * (shown != whole)))
