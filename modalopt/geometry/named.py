"""Arrays whose axes carry the names of units, variables or clusters."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from modalopt.data.selection import UnknownNameError
from modalopt.geometry.display import array_html

if TYPE_CHECKING:
    import pandas as pd


class NamedArray(np.ndarray[Any, np.dtype[np.float64]]):
    """A numpy array of floats that can also be indexed by the names of units, variables or clusters.

    Indexing and arithmetic give plain arrays, without names.

    Attributes
    ----------
    names : tuple of tuple of str
        The names along each axis. It is empty for an array that was derived from a named one.

    Examples
    --------
    >>> import modalopt as mo
    >>> variances = mo.variance(mo.ModalTable.from_points([[0, 1], [2, 7]], variables=["age", "income"]))
    >>> variances.names
    (('age', 'income'),)
    >>> float(variances["income"].round(4))
    9.0
    """

    names: tuple[tuple[str, ...], ...] = ()

    def __getitem__(self, key: Any) -> Any:
        parts = key if isinstance(key, tuple) else (key,)
        return np.asarray(self)[tuple(self._position(part, axis) for axis, part in enumerate(parts))]

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False, /) -> Any:
        return array[()] if return_scalar else np.asarray(array)

    def __reduce__(self) -> tuple[Any, ...]:
        return named, (np.asarray(self), *self.names)

    def __repr__(self) -> str:
        return repr(self.to_pandas() if self.names else np.asarray(self))

    def __str__(self) -> str:
        return repr(self) if self.names else str(np.asarray(self))

    def _repr_html_(self) -> str | None:
        return array_html(np.asarray(self), self.names) if self.names else None

    def to_pandas(self) -> "pd.Series[float] | pd.DataFrame":
        """Convert to pandas, with the names as labels.

        Returns
        -------
        pandas.Series or pandas.DataFrame
            A Series for a vector, and a DataFrame for a matrix.

        Examples
        --------
        >>> import modalopt as mo
        >>> table = mo.ModalTable.from_points([[0, 1], [2, 7]], variables=["age", "income"])
        >>> mo.variance(table).to_pandas().round(4).to_dict()
        {'age': 1.0, 'income': 9.0}
        """
        import pandas as pd

        values = np.asarray(self)
        labels = [list(names) for names in self.names]
        index = labels[0] if labels else None
        if self.ndim == 1:
            return pd.Series(values, index=index)
        return pd.DataFrame(values, index=index, columns=labels[1] if labels else None)

    def _position(self, key: Any, axis: int) -> Any:
        if isinstance(key, list):
            return [self._position(item, axis) for item in key]
        if not isinstance(key, str):
            return key
        if axis >= len(self.names) or key not in self.names[axis]:
            raise UnknownNameError(f"Axis {axis} has no name {key!r}; see the `names` attribute.")
        return self.names[axis].index(key)


def named(values: ArrayLike, *names: Sequence[str]) -> NamedArray:
    """`values` with names for each axis."""
    array = np.asarray(values).view(NamedArray)
    array.names = tuple(map(tuple, names))
    return array
