import subprocess
import sys

import numpy as np
import pytest

import modalopt as mo
from pages import NAMES, Page, named_table


@pytest.mark.parametrize("view", [lambda table: table, mo.barycenter, mo.correlation, mo.variance])
def test_names_stay_text(view):
    page = Page(view(named_table()[0])._repr_html_())
    assert set(NAMES) <= set(page.texts)
    assert "b" not in page.tags


def test_a_result_shows_its_claim_and_coefficients():
    result = mo.DiscriminantProblem(*named_table()).solve()
    page = Page(result._repr_html_())
    assert {"optimal", f"{result.value:.9g}", f"{result.bound:.9g}"} <= set(page.texts)
    assert set(NAMES) & set(page.texts) == {name for name in NAMES if result.a[name] or result.b[name]}


def test_large_things_are_cut_and_say_so():
    table = mo.ModalTable.from_points(np.random.default_rng(0).normal(size=(1000, 60)))
    assert Page(table._repr_html_()).tags.count("svg") == 80
    assert "1,000 units" in table._repr_html_()
    assert Page(mo.covariance(table)._repr_html_()).tags.count("td") == 200
    assert "20 of 60 variables" in mo.barycenter(table)._repr_html_()
    assert mo.covariance(table).T._repr_html_() is None


def test_a_point_displays_without_matplotlib():
    code = (
        "import sys, modalopt; html = modalopt.Distribution.point(0)._repr_html_();"
        "sys.exit('nan' in html or '<svg' not in html or 'matplotlib' in sys.modules)"
    )
    subprocess.run([sys.executable, "-W", "error", "-c", code], check=True)
