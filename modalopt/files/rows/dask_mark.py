"""The one decimal mark of a Dask frame, from the evidence of all its partitions."""

from dataclasses import replace
from typing import Any

from modalopt.files.marks import Survey, merged
from modalopt.files.rows import streams
from modalopt.files.rows.sources import Reader
from modalopt_solvers.errors import require


def decimal_mark(frame: Any, reader: Reader) -> str | None:
    """The mark to read every partition with. Only a frame with values as text is computed to find it."""
    dask = require("dask", "dask")
    kinds = dict(zip(map(str, frame.columns), frame.dtypes, strict=True))
    layout = streams.of_frame(frame._meta)
    asked = reader.numbers_in(layout)
    columns = [kinds.get(layout.header[j], frame.index.dtype) for j in asked.values()]
    if reader.decimal is not None or all(column.kind in "biufm" for column in columns):
        return reader.decimal
    wanted = {name: layout.header[j] for name, j in asked.items()}
    tasks = (dask.delayed(_survey)(part, k, wanted) for k, part in enumerate(frame.to_delayed()))
    parts = dask.compute(*tasks)
    whole = Survey(
        {name: merged(part.asked[name] for part in parts) for name in asked},
        [merged(column) for column in zip(*(part.others for part in parts), strict=True)],
    )
    return whole.decide()[0] or "."


def _survey(partition: Any, k: int, wanted: dict[str, str]) -> Survey:
    stream = replace(streams.of_frame(partition), row=lambda i: f"Partition {k}, row {i}")
    return stream.survey(dict(zip(wanted, stream.find(list(wanted.values())), strict=True)))
