"""The options of `read` as a user types them, so that a message can show its remedy ready to paste."""

import json
import shlex
from collections.abc import Mapping
from typing import Any

_FLAGS = {"columns": "--column", "labels": "--ignore"}
"""The options whose flag is not their own name."""


def pasted(**options: Any) -> str:
    """The options for Python and then for a shell, as in `bounds=(0, 25) (--bounds 0:25)`."""
    keywords = ", ".join(f"{name}={_literal(value)}" for name, value in options.items())
    words = []
    for flag, value in flags(options):
        if value is None:
            words.append(flag)
        elif value.startswith("-"):
            words.append(f"{flag}={shlex.quote(value)}")
        else:
            words.append(f"{flag} {shlex.quote(value)}")
    return f"{keywords} ({' '.join(words)})"


def flags(options: Mapping[str, Any]) -> list[tuple[str, str | None]]:
    """The flag and the value, if it takes one, of each word of the command line. Unset options have none."""
    found: list[tuple[str, str | None]] = []
    for name, value in options.items():
        flag = _FLAGS.get(name, "--" + name.replace("_", "-"))
        if value is True:
            found.append((flag, None))
        elif name == "unit" and value == []:
            found.append(("--no-unit", None))
        elif value is not None and value is not False:
            found += [(flag, text) for text in _values(value)]
    return found


def _values(value: Any) -> list[str]:
    """The value as a shell takes it: one text for each time that the flag is repeated."""
    if isinstance(value, Mapping):
        return [f"{key}={text}" for key, entry in value.items() for text in _values(entry)]
    if isinstance(value, tuple):
        return [":".join("" if side is None else _literal(side) for side in value)]
    if isinstance(value, list):
        return [str(entry) for entry in value]
    return [str(value)]


def _literal(value: Any) -> str:
    """The value as Python code, with double quotes and no needless `.0`."""
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{_literal(key)}: {_literal(entry)}" for key, entry in value.items()) + "}"
    if isinstance(value, tuple):
        return "(" + ", ".join(map(_literal, value)) + ")"
    if isinstance(value, float):
        return repr(float(value)).removesuffix(".0")
    if isinstance(value, str | list):
        return json.dumps(value, ensure_ascii=False)
    return repr(value)
