"""Summarise a Dask frame: a shuffle brings each group to one partition, which is then summarised locally."""

from collections import Counter
from typing import Any

from modalopt.files.names import find
from modalopt.files.rows.grouping import Summary, summarise
from modalopt.files.rows.sources import Reader
from modalopt_solvers.errors import require


def summarise_dask(frame: Any, reader: Reader) -> list[Summary]:
    """Runs on the current Dask scheduler. Tasks are pure, so those of a lost worker are simply run again."""
    dask = require("dask", "dask")
    if frame.index.name is not None and frame.index.name not in frame.columns:
        frame = frame.reset_index()
    header = list(map(str, frame.columns))
    chosen = [frame.columns[find(header, name, "The frame")] for name in reader.request.columns]
    keys = chosen[: reader.request.by]
    partitions = frame[list(dict.fromkeys(chosen))].shuffle(on=keys, ignore_index=True).to_delayed()
    task = dask.delayed(_summarise_partition)
    blank = dask.delayed(Reader(reader.request, reader.decimal), traverse=False)
    summaries = []
    for found, skipped in dask.compute(*(task(partition, blank) for partition in partitions)):
        summaries += found
        reader.skipped.update(skipped)
    return summaries


def _summarise_partition(partition: Any, like: Reader) -> tuple[list[Summary], Counter[str]]:
    reader = Reader(like.request, like.decimal)
    return [summarise(part, like.request) for part in reader.parts(partition) if len(part)], reader.skipped
