"""Awkward names, a table that bears them, and a reader for the HTML that shows them."""

from html.parser import HTMLParser

import numpy as np

from modalopt.data.table import ModalTable

NAMES = ("<b>", "$x$", "[red]", "_hidden", '"it\'s"', r"$\frac{$")


def named_table(classes=3):
    """Units, variables and classes all have awkward names."""
    codes = np.arange(8 * classes) % classes
    quantiles = (
        np.sort(np.random.default_rng(0).normal(size=(len(codes), len(NAMES), 5))) + codes[:, None, None]
    )
    units = [*NAMES, *range(len(NAMES), len(codes))]
    table = ModalTable.from_quantiles(quantiles, np.linspace(0, 1, 5), units=units, variables=NAMES)
    return table, np.array([*NAMES, *map(str, range(classes))])[codes]


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.texts, self.links = [], [], []
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self.links += [value for name, value in attrs if name in ("src", "href")]

    def handle_data(self, data):
        self.texts.append(data)
