"""The reading of a certificate's untrusted notes, and of the arrays that describe its problem."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from modalopt.data.packing import unpack
from modalopt.data.table import ModalTable
from modalopt_solvers.checker.tree import Arrays, demand
from modalopt_solvers.errors import InputError


@contextmanager
def distrusting() -> Iterator[None]:
    """In this block, input that a problem refuses is the certificate's fault, and not the user's."""
    try:
        yield
    except InputError as error:
        raise ValueError(str(error)) from error


def read_names(notes: Mapping[str, Any], key: str) -> tuple[str, ...]:
    return as_names(notes.get(key), key)


def as_names(names: Any, what: str) -> tuple[str, ...]:
    """One or more names, none of them repeated."""
    listed = isinstance(names, list | tuple) and len(names) > 0
    demand(listed and all(isinstance(name, str) for name in names), f"the {what} are not a list of names")
    demand(len(set(names)) == len(names), f"a name is repeated among the {what}")
    return tuple(names)


def read_choice(notes: Mapping[str, Any], key: str, choices: Collection[str]) -> str:
    choice = notes.get(key)
    demand(isinstance(choice, str) and choice in choices, f"the {key} is not one of {', '.join(choices)}")
    return str(choice)


def read_table(arrays: Arrays, units: tuple[str, ...], variables: tuple[str, ...]) -> ModalTable:
    """The cells that a certificate holds, checked as any input is."""
    with distrusting():
        return ModalTable(unpack(arrays, [len(units)] * len(variables)), units, variables)
