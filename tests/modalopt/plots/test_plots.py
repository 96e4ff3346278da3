import io
from dataclasses import replace

import matplotlib
import numpy as np
import pytest
from matplotlib.figure import Figure

import modalopt as mo
from modalopt import plots
from modalopt.plots.canvas import MOST_NAMED, style, wrapped
from modalopt_solvers.clock import Progress
from pages import NAMES, Page, named_table

pytestmark = pytest.mark.filterwarnings("error")
TABLE, LABELS = named_table(6)


@pytest.fixture(scope="module")
def model():
    return mo.WassersteinDiscriminant("single").fit(TABLE, LABELS)


def texts(figure):
    picture = io.StringIO()
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        figure.savefig(picture, format="svg")
    return set(Page(picture.getvalue()).texts)


@pytest.mark.parametrize(
    "draw",
    [
        lambda _, ax: plots.histogram(TABLE[:6, 0], ax=ax),
        lambda _, ax: plots.quantiles({name: TABLE[name, 0] for name in NAMES}, ax=ax),
        lambda _, ax: plots.table(TABLE, ax=ax),
        lambda _, ax: plots.barycenters(TABLE, kind="histogram", ax=ax),
        lambda _, ax: plots.barycenters(TABLE[:, :1], LABELS, ax=ax),
        lambda _, ax: plots.correlation(TABLE, ax=ax),
        lambda model, ax: plots.scores(model, TABLE, LABELS, ax=ax),
    ],
)
def test_names_stay_text_and_settings_stay(draw, model):
    figure, settings = Figure(), matplotlib.rcParams.copy()
    draw(model, figure)
    assert set(NAMES) <= texts(figure)
    assert matplotlib.rcParams.copy() == settings


def test_barycenters_are_mean_quantiles_on_the_given_axes():
    given = Figure().subplots(2, 3)
    assert plots.barycenters(TABLE, LABELS, ax=given).tolist() == given.ravel().tolist()
    for line, label in zip(given[0, 1].lines, sorted(NAMES), strict=True):
        cells = [TABLE[int(i), 1] for i in np.flatnonzero(label == LABELS)]
        assert line.get_ydata() == pytest.approx(
            np.mean([c.quantile(line.get_xdata()) for c in cells], axis=0)
        )


@pytest.mark.parametrize(
    ("strategy", "units", "other"), [("ovo", 16, sorted(NAMES)[1]), ("ova", 48, "the rest")]
)
def test_scores_show_the_units_that_the_function_concerns(strategy, units, other):
    fitted_model = mo.WassersteinDiscriminant(strategy).fit(TABLE, LABELS)
    ax = plots.scores(fitted_model, TABLE, LABELS, ax=Figure())
    assert [text.get_text() for text in ax.get_legend().get_texts()] == [sorted(NAMES)[0], other]
    assert len(ax.lines) == units + 2
    first = fitted_model.transform(TABLE)[int(np.argmax(sorted(NAMES)[0] == LABELS)), 0]
    assert ax.lines[1].get_ydata() == pytest.approx(first.quantile(ax.lines[1].get_xdata()))


def test_a_long_tail_is_cut_unless_whole():
    cell = mo.Distribution.histogram([0, 9, 1000], [9, 1])
    assert plots.histogram(cell, ax=Figure()).get_xlim()[1] < 20
    assert plots.quantiles(cell, ax=Figure(), whole=True).get_ylim()[1] >= 1000


@pytest.mark.parametrize(
    "record",
    [
        [(0.1, 1, np.inf), (0.2, 2, 1e6), (0.3, 2, 2)],
        [(0.001, np.inf, 0), (0.2, 5, 0), (30, 4, 3)],
        [(0.1, np.inf, np.inf)],
        [(0.0, -np.inf, -np.inf)],
    ],
)
def test_progress_draws_what_is_finite(record, model):
    *earlier, last = (Progress(*step) for step in record)
    ax = plots.progress(replace(model.results_[0], progress=tuple(earlier), **last._asdict()), ax=Figure())
    texts(ax.figure)
    drawn = [y for line in ax.lines for y in line.get_ydata() if not np.isnan(y)]
    assert drawn == [step[side] for side in (1, 2) for step in record if np.isfinite(step[side])]


def test_coefficients_are_the_results(model):
    result = model.results_[0]
    widths = [bar.get_width() for bar in plots.coefficients(result, ax=Figure()).patches]
    assert list(filter(None, widths)) == list(filter(None, result.x))


def test_many_units_are_sampled():
    ax = plots.quantiles(mo.ModalTable.from_points(np.arange(100_000.0)[:, None]), ax=Figure())
    assert (len(ax.lines), ax.get_title("right")) == (200, "200 of 100,000 distributions")


def test_long_names_keep_both_ends_and_styles_differ():
    assert wrapped("mean.pressure_Winter", 15, 2) == "mean.pressure_\nWinter"
    assert wrapped("start" + "-" * 99 + "end", 11) == "start…--end"
    assert len({str(style(i)) for i in range(MOST_NAMED)}) == MOST_NAMED


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda _: plots.histogram(TABLE), "Choose one"),
        (lambda _: plots.quantiles([1, 2]), "Give a Distribution"),
        (lambda _: plots.histogram(TABLE[0, 0], ax="left"), "ax must be"),
        (lambda _: plots.profiles(TABLE, ax=Figure().subplots(2)), "6 matplotlib axes"),
        (lambda _: plots.profiles(TABLE, kind="pie"), "kind must be"),
        (lambda _: plots.profiles(mo.ModalTable.from_points(np.ones((1, 121)))), "at most 120"),
        (lambda _: plots.correlation(2 * np.eye(2)), "from -1 to 1"),
        (lambda _: plots.scores(mo.WassersteinDiscriminant(), TABLE, LABELS), "fitted"),
        (lambda model: plots.scores(model, TABLE, LABELS, function=1), "below 1"),
        (lambda model: plots.scores(model, TABLE, range(len(TABLE))), "No label"),
    ],
)
def test_bad_input_names_the_remedy(call, message, model):
    with pytest.raises(mo.InputError, match=message):
        call(model)
