"""Summarise a Dask frame: a shuffle brings each group to one partition, which is then summarised locally."""

from collections import Counter
from typing import Any

from modalopt.files import marks
from modalopt.files.names import find
from modalopt.files.rows import streams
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
    decimal = reader.decimal or _decimal_mark(dask, frame, chosen[len(reader.request.keys) :])
    blank = dask.delayed(Reader(reader.request, decimal), traverse=False)
    summaries = []
    for found, skipped in dask.compute(*(task(partition, blank) for partition in partitions)):
        summaries += found
        reader.skipped.update(skipped)
    return summaries


def _decimal_mark(dask: Any, frame: Any, numbers: list[Any]) -> str | None:
    """The whole frame's mark, if some of the columns `numbers` hold text. One partition may not show it."""

    def evidence(columns: list[Any]) -> list[marks.Evidence]:
        found = dask.compute(*map(dask.delayed(_examine_partition), frame[columns].to_delayed()))
        return [marks.merged(parts) for parts in zip(*found, strict=True)]

    textual = [name for name in frame.columns if frame[name].dtype.kind in "OU"]
    asked = [name for name in textual if name in numbers]
    if not asked:
        return None
    shown = dict(zip(map(str, asked), evidence(asked), strict=True))
    others = [name for name in textual if name not in asked]
    undecided = any(column.undecided for column in shown.values())
    return marks.Survey(shown, evidence(others) if undecided and others else []).decide()[0]


def _examine_partition(partition: Any) -> list[marks.Evidence]:
    """What each column says about the decimal mark."""
    return streams.of_frame(partition.reset_index(drop=True)).survey({}).others


def _summarise_partition(partition: Any, like: Reader) -> tuple[list[Summary], Counter[str]]:
    reader = Reader(like.request, like.decimal)
    return [summarise(part, like.request) for part in reader.parts(partition) if len(part)], reader.skipped
