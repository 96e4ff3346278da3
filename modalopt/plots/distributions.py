"""Histograms and quantile functions, of one distribution or of several on common axes."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, TypeAlias

from matplotlib.axes import Axes

from modalopt.data.distribution import Distribution
from modalopt.data.outline import Outline
from modalopt.data.table import ModalTable
from modalopt.plots.canvas import LITERAL, Style, Target, add_legend, add_note, evenly, one_axes, wrapped
from modalopt.plots.drawing import MOST_CURVES, draw_histograms, draw_quantiles, styles_for
from modalopt_solvers.errors import InputError

Cells: TypeAlias = Distribution | Sequence[Distribution] | Mapping[str, Distribution] | ModalTable

AXIS_LABEL_LENGTH = 36
"""The characters that fit along the shorter side of a plot."""


class _Curves(NamedTuple):
    outlines: list[Outline]
    styles: list[Style]
    names: Sequence[str]
    """Empty if the distributions have none."""
    variable: str
    given: int
    """How many distributions there were, of which some may be left out."""


def histogram(cells: Cells, *, ax: Target = None, whole: bool = False) -> Axes:
    """Draw densities as bars, and atoms as stems with their own scale of probability.

    Parameters
    ----------
    cells : Distribution, list or dict of Distribution, or ModalTable with one variable
        What to draw. The keys of a dict, or the units of a table, make the legend. Of more than 200
        distributions, 200 are taken at even steps.
    ax : matplotlib Axes, empty Figure or None, default None
        Where to draw. An empty figure is sized and filled, and None makes a new pyplot figure.
    whole : bool, default False
        Show every tail to its end. Otherwise a long tail runs off the axes, where an arrowhead marks it.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that hold the plot.

    Examples
    --------
    >>> import modalopt as mo
    >>> from matplotlib.figure import Figure
    >>> table = mo.datasets.flights()
    >>> months = {"January": table["UA_1", "air_time"], "July": table["UA_7", "air_time"]}
    >>> ax = mo.plots.histogram(months, ax=Figure())
    >>> ax.get_ylabel()
    'density'
    """
    curves = _curves(cells)
    ax = _axes_with_legend(ax, curves)
    ax.set_ylabel(draw_histograms(ax, curves.outlines, curves.styles, whole))
    ax.set_xlabel(curves.variable, **LITERAL)
    return ax


def quantiles(cells: Cells, *, ax: Target = None, whole: bool = False) -> Axes:
    """Draw quantile functions, which are flat at an atom and upright at a gap.

    Parameters
    ----------
    cells : Distribution, list or dict of Distribution, or ModalTable with one variable
        What to draw. The keys of a dict, or the units of a table, make the legend. Of more than 200
        distributions, 200 are taken at even steps.
    ax : matplotlib Axes, empty Figure or None, default None
        Where to draw. An empty figure is sized and filled, and None makes a new pyplot figure.
    whole : bool, default False
        Show every tail to its end. Otherwise a long tail runs off the axes, where an arrowhead marks it.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that hold the plot.

    Examples
    --------
    >>> import modalopt as mo
    >>> from matplotlib.figure import Figure
    >>> table = mo.datasets.flights()
    >>> ax = mo.plots.quantiles(table[:3, "air_time"], ax=Figure())
    >>> ax.get_xlabel(), ax.get_ylabel()
    ('quantile level', 'air_time')
    """
    curves = _curves(cells)
    ax = _axes_with_legend(ax, curves)
    ax.set_xlabel(draw_quantiles(ax, curves.outlines, curves.styles, whole))
    ax.set_ylabel(curves.variable, **LITERAL)
    return ax


def _curves(cells: Cells) -> _Curves:
    if isinstance(cells, ModalTable):
        return _curves_of_table(cells)
    names = []
    if isinstance(cells, Mapping):
        names = [str(name) for name in cells]
        cells = list(cells.values())
    given = cells if isinstance(cells, Sequence) else [cells]
    if not given or not all(isinstance(cell, Distribution) for cell in given):
        raise InputError("Give a Distribution, a list or a dict of them, or a table with one variable.")
    outlines = [Outline.of(given[i].column) for i in evenly(len(given), MOST_CURVES).tolist()]
    return _Curves(outlines, styles_for(len(outlines)), names, "value", len(given))


def _curves_of_table(table: ModalTable) -> _Curves:
    if len(table.variables) > 1:
        raise InputError(
            f"The table has {len(table.variables)} variables. Choose one, as in "
            f"table[:, {table.variables[0]!r}], or draw all with plots.profiles."
        )
    outlines = [Outline.of(table.columns[0], i) for i in evenly(len(table), MOST_CURVES).tolist()]
    variable = wrapped(table.variables[0], AXIS_LABEL_LENGTH, lines=2)
    return _Curves(outlines, styles_for(len(outlines)), table.units, variable, len(table))


def _axes_with_legend(target: Target, curves: _Curves) -> Axes:
    ax = one_axes(target)
    add_legend(ax, dict(zip(curves.names, curves.styles, strict=False)))
    if curves.given > MOST_CURVES:
        add_note(ax, f"{MOST_CURVES} of {curves.given:,} distributions")
    return ax
