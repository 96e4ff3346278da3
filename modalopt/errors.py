"""The errors that users catch. They are apart from `results`, so that catching one loads no library."""

from modalopt_solvers.errors import InputError, MissingExtraError, ModaloptError

__all__ = ["InputError", "MissingExtraError", "ModaloptError"]
