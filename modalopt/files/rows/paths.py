"""The files that paths, folders and glob patterns name, and the partition keys of their folders."""

import glob
from dataclasses import dataclass
from fnmatch import fnmatch
from itertools import takewhile
from os import PathLike
from pathlib import Path
from urllib.parse import unquote

from modalopt.files.names import matches
from modalopt.files.sheet import PARQUET, reporting
from modalopt_solvers.errors import InputError

_HIDDEN = (".", "_", "~$")
"""How the names of hidden files, of a job's unfinished output and of Excel's lock files start."""
_MISSING_KEY = "__HIVE_DEFAULT_PARTITION__"
_PARQUET_MAGIC = b"PAR1"


@dataclass(frozen=True)
class File:
    """A file, and the keys that folders such as `year=2024` give to all its rows."""

    path: Path
    partitions: dict[str, str | None]


def files(source: object) -> list[File]:
    """The files of a path, a folder of Parquet files, a glob pattern or a list of these, each once."""
    found: dict[Path, File] = {}
    for entry in source if isinstance(source, list | tuple) else [source]:
        if not isinstance(entry, str | PathLike):
            raise InputError(f"Expected paths, or one frame; got a list with {type(entry).__name__} in it.")
        matched = _named_by(Path(entry))
        if not matched:
            raise InputError(f"Cannot read {entry}: no such file, and no file matches it.")
        for file in matched:
            known = found.setdefault(file.path.resolve(), file)
            known.partitions.update(file.partitions)
    if not found:
        raise InputError("The list of files is empty. Give at least one path.")
    return list(found.values())


def check_partitions(file: File, header: list[str], wanted: list[str]) -> None:
    """Say what to name instead, if a wanted column is the key of a folder that was not looked into."""
    for name in wanted:
        if not matches(header, name) and matches(list(_partitions(file.path.absolute())), name):
            raise InputError(
                f"{file.path} has no column {name!r}. To take it from the folders {name}=..., name the folder "
                "above them, or put a glob pattern in quotes."
            )


def _named_by(entry: Path) -> list[File]:
    if entry.is_file():
        return [File(entry, {})]
    if entry.is_dir():
        root, patterns = entry, []
        # Unlike Path.rglob, this follows links to folders.
        names = glob.glob("**", root_dir=entry, recursive=True)  # noqa: PTH207
        paths = [entry / name for name in names]
    else:
        root = Path(*takewhile(lambda part: glob.escape(part) == part, entry.parts))
        patterns = [part for part in entry.parts[len(root.parts) :] if part.startswith(_HIDDEN)]
        paths = list(map(Path, glob.glob(str(entry), recursive=True)))  # noqa: PTH207
    if (root / "_delta_log").is_dir():
        raise InputError(f"{root} is a Delta table, whose files include deleted rows. Use polars.scan_delta.")
    found = []
    for path in sorted(filter(Path.is_file, paths)):
        below = path.relative_to(root)
        # A pattern such as `_*` asks for hidden names.
        if all(any(fnmatch(name, pattern) for pattern in patterns) for name in _hidden_names(below)):
            found.append(File(path, _partitions(below)))
    return [file for file in found if _is_parquet(file.path)] if entry.is_dir() else found


def _is_parquet(path: Path) -> bool:
    """By its suffix. A Parquet file without one is refused, since leaving it out would lose its rows."""
    if path.suffix.lower() in PARQUET:
        return True
    with reporting(path), path.open("rb") as stream:
        if stream.read(len(_PARQUET_MAGIC)) == _PARQUET_MAGIC:
            raise InputError(
                f"{path} is a Parquet file. End its name in .parquet, or move it out of the folder."
            )
    return False


def _hidden_names(path: Path) -> list[str]:
    """An underscore hides no partition such as `_day=1`, and no file that people name, like `_a.csv`."""
    folders = [name for name in path.parent.parts if not (name.startswith("_") and "=" in name)]
    named_by_hand = path.name.startswith("_") and path.suffix.lower() not in ("", *PARQUET)
    candidates = folders if named_by_hand else [*folders, path.name]
    return [name for name in candidates if name.startswith(_HIDDEN) and name != ".."]


def _partitions(path: Path) -> dict[str, str | None]:
    pairs = (name.split("=", 1) for name in path.parent.parts if "=" in name)
    return {unquote(key): None if value == _MISSING_KEY else unquote(value) for key, value in pairs}
