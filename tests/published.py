"""Small tables as they are published, and the remedies that messages show for them."""

import ast
import re
import shlex

_OPTION = re.compile(
    r"\b((?:layout|bounds|tails|columns|unit|labels|decimal|ambiguous|drop_incomplete)=.*?) \((--.*?)\)[.,\s]"
)


def remedies(message):
    """Each set of options that a message shows, as keywords for `read` and as words of a command."""
    found = []
    for python, shell in _OPTION.findall(f"{message} "):
        call = ast.parse(f"read({python})", mode="eval").body
        found.append(({word.arg: ast.literal_eval(word.value) for word in call.keywords}, shlex.split(shell)))
    return found


def bins(table, unit=0, variable=-1):
    """The bounds of one cell's bins."""
    cell = table[unit, variable]
    return list(zip(cell.lower.tolist(), cell.upper.tolist(), strict=True))
