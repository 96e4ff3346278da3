"""Arrays whose axes carry the names of units, variables or clusters."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from modalopt.data.table import UnknownNameError
from modalopt.geometry.display import array_html

if TYPE_CHECKING:
    import pandas as pd


class NamedArray(np.ndarray[Any, np.dtype[np.float64]]):
    """A numpy array that can also be indexed by `names`, one tuple per axis. Derived arrays have none."""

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
        """A Series or a DataFrame with the same names."""
        import pandas as pd

        kind: Any = pd.Series if self.ndim == 1 else pd.DataFrame
        frame: pd.Series[float] | pd.DataFrame = kind(np.asarray(self), *map(list, self.names))
        return frame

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
