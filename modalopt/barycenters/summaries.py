"""The figures of a distribution that constraints may use: its mean, its ends and its quantiles."""

from collections.abc import Sequence
from typing import NamedTuple


class Summary(NamedTuple):
    """One of the variables of a barycenter problem."""

    name: str
    level: float | None
    """Of the quantile. The mean is no quantile, and has none."""

    @classmethod
    def quantile(cls, level: float) -> "Summary":
        return cls(f"quantile({level!r})", level)


MEAN = Summary("mean", None)
MINIMUM = Summary("minimum", 0.0)
MAXIMUM = Summary("maximum", 1.0)


def summaries(levels: Sequence[float]) -> list[Summary]:
    """In the order of a problem's variables, for one that has quantiles at these levels."""
    return [MEAN, MINIMUM, MAXIMUM, *map(Summary.quantile, levels)]
