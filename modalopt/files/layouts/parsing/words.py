"""The words around the numbers of a label: a variable's name, and the labels of totals and of unknown values."""

import re

UNNAMED = "value"
"""The name of a variable whose labels give it none."""
LONGEST_LABEL = 300
"""Longer text is no label, which keeps every search short."""

_TOTAL = re.compile(r"(grand |sub )?(totals?|all|sum|insgesamt|gesamt|ensemble)( \D+)?")
_UNKNOWN = re.compile(
    r"(\D+ )?(unknown|unk|unspecified|missing|refused|na|nan|n a|dk|dont know|don t know|do not know|"
    r"no (answer|response)|prefer not to \w+|"
    r"not (stated|known|reported|specified|applicable|available|computed|recorded|classified))( \D+)?"
)
_SPELLINGS = {"aged": "age", "ages": "age"}


def words(text: str) -> tuple[str, ...]:
    """The words in lower case, without their punctuation."""
    return tuple(_SPELLINGS.get(word, word) for word in re.findall(r"[^\W_]+", text.casefold()))


def variable_name(before: str, after: str = "") -> str:
    """The text on both sides of a label's numbers, as one name. It is empty if there is none."""
    parts = (re.sub(r"^[\W_]+|[\W_]+$", "", re.sub(r":?!!|[()\[\]]", " ", part)) for part in (before, after))
    return " ".join(" ".join(parts).split())


def without(text: str, name: str) -> str | None:
    """The words of `text` that are not those of `name`, or None if it lacks one of those."""
    left = list(words(text))
    for word in words(name):
        if word not in left:
            return None
        left.remove(word)
    return " ".join(left)


def is_total(text: str) -> bool:
    return bool(_TOTAL.fullmatch(" ".join(words(text))))


def is_unknown(text: str) -> bool:
    """Whether this labels the people or things whose value is not known."""
    return bool(_UNKNOWN.fullmatch(" ".join(words(text))))
