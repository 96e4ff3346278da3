"""What the user has said about a table, for the layouts to go by."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from modalopt.data.ends import Ends
from modalopt.data.options import pasted
from modalopt.files.sheet import Sheet
from modalopt_solvers.errors import InputError, check_choice

ROLES = ("variable", "bin", "lower", "upper", "le", "level", "value", "weight")
AS_POINTS = f"If they are ordinary columns, set {pasted(layout='points')}."


@dataclass(frozen=True)
class Request:
    """The options of `read`, with columns as their positions in the sheet."""

    layout: str | None = None
    units: list[int] | None = None
    """The columns that name the units, if the user has said which. With none, the units are numbered."""
    roles: Mapping[str, list[int]] = field(default_factory=dict)
    labels: frozenset[int] = frozenset()
    """The columns that are annotations, whatever they hold."""
    index: int = 0
    """How many of the first columns are the named index of a pandas frame."""
    ends: Ends = field(default_factory=Ends)
    drop_incomplete: bool = False
    decimal: str | None = None
    ambiguous: str | None = None
    label_names: tuple[str, ...] = ()
    """The option `labels` as it was given."""

    def labels_with(self, names: Sequence[str]) -> str:
        """The option `labels` with these columns added, ready to paste."""
        return pasted(labels=[*self.label_names, *names])


def found_columns(sheet: Sheet, names: Any) -> list[int]:
    """The positions of one column or of a list of them. A number, such as a year, counts as its name."""
    several = isinstance(names, list | tuple)
    return list(dict.fromkeys(sheet.find(str(name)) for name in (names if several else [names])))


def found_roles(sheet: Sheet, columns: Any) -> dict[str, list[int]]:
    """The option `columns`, with positions for names."""
    if columns is None:
        return {}
    if not isinstance(columns, Mapping):
        example = pasted(columns={"bin": "age", "weight": "count"})
        raise InputError(f"columns must map roles to column names, as in {example}; got {columns!r}.")
    roles = {}
    taken: dict[int, str] = {}
    for role, names in columns.items():
        check_choice("A role in columns", role, ROLES)
        roles[role] = found_columns(sheet, names)
        if len(roles[role]) != 1 and (role not in ("weight", "value") or not roles[role]):
            raise InputError(f"The role {role!r} takes one column; got {names!r}.")
        for j in roles[role]:
            if taken.setdefault(j, role) != role:
                raise InputError(
                    f"Column {sheet.header[j]!r} is both {taken[j]!r} and {role!r}. Give it one role."
                )
    return roles
