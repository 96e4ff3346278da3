"""Users' names in messages, shortened so that a message stays readable."""

from collections.abc import Sequence

_LONGEST_TEXT = 80
"""One line of a terminal. A longer name is usually a whole row that was read as one cell."""
_ELLIPSIS = "..."


def listed(names: Sequence[str], most: int = 8) -> str:
    """The first `most` names in quotes, and a count of the others.

    >>> listed(["a", "b", "c"], most=2)
    "'a', 'b' and 1 more"
    """
    shown = ", ".join(quoted(name) for name in names[:most])
    if len(names) > most:
        return f"{shown} and {len(names) - most:,} more"
    return shown


def quoted(text: str) -> str:
    """The text in quotes, cut short if it would fill more than a line."""
    if len(text) > _LONGEST_TEXT:
        text = text[: _LONGEST_TEXT - len(_ELLIPSIS)] + _ELLIPSIS
    return repr(text)
