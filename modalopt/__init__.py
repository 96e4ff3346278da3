"""Optimization models for distribution-valued data, with certificates that anyone can check.

Names are imported on first use, so that `import modalopt` loads no heavy library.
"""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

_HOMES = {
    "modalopt.data.distribution": ["Distribution"],
    "modalopt.data.table": ["ModalTable"],
    "modalopt_solvers.errors": ["InputError", "ModaloptError"],
}
_MODULES = {name: module for module, names in _HOMES.items() for name in names}
__all__ = sorted(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'modalopt' has no attribute {name!r}")
    return getattr(import_module(_MODULES[name]), name)


def __dir__() -> list[str]:
    return __all__
