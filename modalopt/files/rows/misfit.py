"""How far any cells are from the rows that they summarise."""

import numpy as np

from modalopt.data.column import Column
from modalopt.files.rows.groups import Groups
from modalopt_solvers.arrays import Floats, Ints
from modalopt_solvers.deferred import kernel


def misfit(groups: Groups, column: Column) -> tuple[Floats, Floats]:
    """For each group, the Wasserstein distance from its cell to its rows, and the rows' standard deviation."""
    distances, stds, means = np.empty(len(groups)), np.empty(len(groups)), column.means()

    def measure(start: int, stop: int) -> None:
        rows = groups.values, groups.weights, groups.running, groups.starts[start : stop + 1]
        cells = column.lower, column.upper, column.weight, column.starts[start : stop + 1]
        _measure(*rows, *cells, means[start:stop], distances[start:stop], stds[start:stop])

    groups.run(measure)
    return distances, stds


@kernel(error_model="numpy")
def _measure(
    values: Floats,
    weights: Floats | None,
    running: Floats | None,
    starts: Ints,
    lower: Floats,
    upper: Floats,
    weight: Floats,
    cell_starts: Ints,
    cell_means: Floats,
    distances: Floats,
    stds: Floats,
) -> None:
    for group in range(len(starts) - 1):
        start, stop = starts[group], starts[group + 1]
        total = float(stop - start) if running is None else running[stop - 1]
        origin = min(max(cell_means[group], values[start]), values[stop - 1])
        at, last_bin, filled = cell_starts[group], cell_starts[group + 1] - 1, 0.0
        squared_distance, mean, square = 0.0, 0.0, 0.0
        for i in range(start, stop):
            mass = (1.0 if weights is None else weights[i]) / total
            mean += mass * (values[i] - origin)
            square += mass * (values[i] - origin) ** 2
            # The row's mass is poured into the bins in order. On each piece, a constant faces a line.
            while True:
                overflows = at < last_bin and filled + mass > weight[at]
                piece = weight[at] - filled if overflows else mass
                slope = (upper[at] - lower[at]) / weight[at]
                offset = (lower[at] - values[i]) + slope * (filled + piece / 2)
                squared_distance += piece * (offset**2 + (slope * piece) ** 2 / 12)
                if not overflows:
                    filled += piece
                    break
                at, filled, mass = at + 1, 0.0, mass - piece
        distances[group] = np.sqrt(squared_distance)
        stds[group] = np.sqrt(max(square - mean**2, 0.0))
